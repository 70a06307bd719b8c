"""How a variable becomes columns, with what that needs from the training rows frozen.

A variable whose columns add up to a constant (levels, some splines) has a second, `reduced`
coding, for use where the design already holds that constant.
"""

import ast
from typing import Any

import numpy as np
import pandas as pd
from formulaic import transforms

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.formulas.expressions import Values, as_factor, evaluate, names_in
from bayes_uq.formulas.variables import Variable, with_constants
from bayes_uq.tables import cells
from bayes_uq.tables.frames import unseen_level


class Coding:
    """One column of numbers; the base of the other codings."""

    spans_intercept = False

    def __init__(self, variable: Variable, training: Values) -> None:
        self.label, self.options = variable.label, variable.options
        self.argument = with_constants(variable.argument, lambda tree, how: self._scaling(tree, how, training))

    def names(self, reduced: bool) -> list[str]:
        return [self.label]

    def learn(self, training: Values, reduced: bool) -> None:
        """The part of the set-up that takes memory, left until the design's size has been checked."""

    def columns(self, rows: Values, reduced: bool) -> Array:
        """(row, column)."""
        return self._finite(self.argument, rows)[:, None]

    def _finite(self, tree: ast.expr, rows: Values) -> Array:
        values = evaluate(tree, rows)
        refuse_not_finite(self.label, values, {name: rows[name] for name in names_in(tree)})
        return values

    def _scaling(self, tree: ast.expr, options: dict[str, Any], training: Values) -> tuple[float, float]:
        values = self._finite(tree, training)
        centre = float(values.mean()) if options.get("center", True) else 0.0
        if not options.get("scale", True):
            return centre, 1.0
        freedom = values.size - options.get("ddof", 1)
        if freedom < 1 or np.ptp(values) == 0:
            raise InputError(f"{self.label!r} cannot be scaled: it does not vary over the rows.")
        return centre, float(np.sqrt(np.square(values - centre).sum() / freedom))


def refuse_not_finite(term: str, values: Array, inputs: Values) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        row = int(finite.argmin())
        where = " and ".join(f"{name} = {cells.level_of(np.asarray(inputs[name])[row])}" for name in inputs)
        raise InputError(
            f"The term {term!r} is {values.flat[row]}{' where ' * bool(where)}{where}. "
            "Change the term, or leave out such rows."
        )


class Polynomial(Coding):
    def __init__(self, variable: Variable, training: Values) -> None:
        super().__init__(variable, training)
        self.degree, self.raw = self.options.get("degree", 1), self.options.get("raw", False)
        self.state: dict[str, Any] = {}
        if self.degree < 1:
            raise InputError(f"The degree in {self.label!r} must be at least 1.")

    def names(self, reduced: bool) -> list[str]:
        # formulaic counts raw powers from 0, and orthogonal polynomials from 1.
        return [f"{self.label}[{power - self.raw}]" for power in range(1, self.degree + 1)]

    def learn(self, training: Values, reduced: bool) -> None:
        x = self._finite(self.argument, training)
        count = len(pd.unique(x))
        if count <= self.degree and not self.raw:
            raise InputError(
                f"{self.label!r} needs at least {self.degree + 1} distinct values, but has {count}, "
                f"so {listing(self.names(reduced)[count - 1 :])} would depend on the other columns. "
                "Lower the degree."
            )
        # Orthonormal polynomials do not depend on x's origin and unit, but their norms can overflow.
        self.centre, self.spread = x.mean(), np.ptp(x)
        self.columns(training, reduced)

    def columns(self, rows: Values, reduced: bool) -> Array:
        x = self._finite(self.argument, rows)
        x = x if self.raw else (x - self.centre) / self.spread
        return np.asarray(transforms.poly(x, self.degree, raw=self.raw, _state=self.state))


class Spline(Coding):
    """bs(), and the natural and cyclic cubic splines cr() and cc(), whose reduced coding is centred."""

    def __init__(self, variable: Variable, training: Values) -> None:
        super().__init__(variable, training)
        self.kind = variable.transform
        self.options = {"extrapolation": "extend", **variable.options}
        self.states: dict[bool, dict[str, Any]] = {False: {}, True: {}}
        if "knots" in self.options:
            self.options["knots"] = sorted(self.options["knots"])
        if self.options.get("df") == 0:
            raise InputError(f"df in {self.label!r} must be at least 1.")
        if self.kind == "bs":
            self.spans_intercept = self.options.get("include_intercept", False)
        else:
            self.spans_intercept = "constraints" not in self.options

    def names(self, reduced: bool) -> list[str]:
        df, knots = self.options.get("df"), len(self.options.get("knots", ()))
        if self.kind == "bs":
            last = df - self.spans_intercept if df else knots + self.options.get("degree", 3)
            first = 0 if self.spans_intercept and not reduced else 1
        else:
            first, last = 1, df or knots + (self.kind == "cr") + (self.spans_intercept and not reduced)
        return [f"{self.label}[{index}]" for index in range(first, last + 1)]

    def learn(self, training: Values, reduced: bool) -> None:
        x = self._finite(self.argument, training)
        low, high = self.options.get("lower_bound", x.min()), self.options.get("upper_bound", x.max())
        if not all(low < inner < high for inner in [(low + high) / 2, *self.options.get("knots", ())]):
            raise InputError(f"{self.label!r} needs a range with its knots inside, but has {low:g} to {high:g}.")
        if self.kind == "cc" and (x == np.round(x)).all() and not {"lower_bound", "upper_bound"} <= self.options.keys():
            raise InputError(
                f"{self.label!r} would take {low:g} and {high:g} for the same point of the cycle. Give its period, "
                "such as lower_bound=0.5, upper_bound=12.5 for months."
            )
        self.columns(training, reduced)

    def columns(self, rows: Values, reduced: bool) -> Array:
        x = self._finite(self.argument, rows)
        options = self.options | ({"constraints": "center"} if reduced and self.kind != "bs" else {})
        try:
            basis = transforms.TRANSFORMS[self.kind](x, **options, _state=self.states[reduced])
            return np.column_stack([column for index, column in basis.items() if index or not reduced])
        except (ValueError, IndexError, ArithmeticError) as error:
            raise InputError(f"Cannot build the spline {self.label!r}: {error}") from None


class Levels(Coding):
    spans_intercept = True

    def __init__(self, variable: Variable, training: Values) -> None:
        super().__init__(variable, training)
        self.column = variable.column
        factor = None if self.column is None else as_factor(self.column, training)
        found = factor.categories if factor is not None else np.unique(self._finite(self.argument, training))
        if not 2 <= len(found) <= limits.DESIGN_COLUMNS.most:
            raise InputError(
                f"{self.label!r} has {len(found):,} level(s), starting with {listing(found[:3])}, "
                f"where a factor needs from 2 to {limits.DESIGN_COLUMNS.most:,}, "
                "the limit on design columns. Leave it out of the formula."
            )
        self.levels = [cells.level_of(level) for level in found]
        if "levels" in self.options:
            self.levels = self._reordered(self.options["levels"])
        kind, base = self.options.get("contrasts", ("treatment", None))
        options = {} if base is None else {"base": self._level(base)}
        self.contrasts = getattr(transforms.ContrastsRegistry, kind)(**options)
        self.weights: dict[bool, Array] = {}

    def _level(self, value: object) -> str:
        if (position := cells.find_level(value, self.levels)) is None:
            raise unknown(f"level for {self.label!r} called", value, self.levels)
        return self.levels[position]

    def _reordered(self, order: object) -> list[str]:
        levels = [self._level(value) for value in order] if isinstance(order, list | tuple) else []
        if sorted(levels) != sorted(self.levels):
            raise InputError(f"levels in {self.label!r} must list each of {listing(self.levels)} once.")
        return levels

    def names(self, reduced: bool) -> list[str]:
        pattern = self.contrasts.get_factor_format(self.levels, reduced_rank=reduced)
        fields = self.contrasts.get_coding_column_names(self.levels, reduced_rank=reduced)
        return [pattern.format(name=self.label, field=field) for field in fields]

    def learn(self, training: Values, reduced: bool) -> None:
        self.weights[reduced] = np.asarray(self.contrasts.get_coding_matrix(self.levels, reduced), dtype=float)

    def columns(self, rows: Values, reduced: bool) -> Array:
        factor = None if self.column is None else as_factor(self.column, rows)
        if factor is None:
            found, codes = np.unique(self._finite(self.argument, rows), return_inverse=True)
        else:
            found, codes = factor.categories, factor.codes
        known = {level: position for position, level in enumerate(self.levels)}
        names = [*map(cells.level_of, found), ""]
        positions = np.array([known.get(name, -1) for name in names])[codes]
        if (positions < 0).any():
            raise unseen_level(self.column or self.label, names[codes[positions.argmin()]], self.levels)
        return self.weights[reduced][positions]


def coding_for(variable: Variable, training: Values) -> Coding:
    if not variable.transform:
        categorical = variable.column is not None and as_factor(variable.column, training) is not None
        return (Levels if categorical else Coding)(variable, training)
    return {"C": Levels, "poly": Polynomial}.get(variable.transform, Spline)(variable, training)
