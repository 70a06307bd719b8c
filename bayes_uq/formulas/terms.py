"""Terms whose effects are normal about 0, with sds that are inferred.

A term is a design, that prior, and a rule for rows that the fit never saw. The fixed effects are the other kind of
term in a linear predictor; `Basis` holds those.
"""

import ast
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.formulas import expressions
from bayes_uq.formulas.codings import refuse_not_finite
from bayes_uq.formulas.variables import OPTIONS, constant


class Term(ABC):
    """It has an effect for each of `effects` at each of `levels`. The levels are independent and alike."""

    label: str
    columns: tuple[str, ...]  # the predictors that it reads
    effects: tuple[str, ...]
    levels: tuple[str, ...]
    suffix = ""  # follows an effect's name
    listed = True  # whether its effects mean enough, one by one, to be summarised and graded
    correlated = False  # whether a level's effects are
    groups: tuple[str, ...] = ()  # the columns whose labels make its levels, if each row has one level
    to_user: Array | None = None  # (effect, effect), where the effects are held in other coordinates than the user's
    factors: tuple[str, ...] = ()  # those of its columns that hold levels
    lengths: tuple[str, ...] = ()  # the inputs with a length scale, on which its levels' sds then depend
    arguments: tuple[ast.expr, ...] = ()  # the numbers that it is a function of

    def fixed(self, spelt: Mapping[tuple[bool, str], str]) -> list[str]:
        """The fixed effects that come with it.

        `spelt` has the formula's own codings of levels, and those that hold a line, by (is of levels, argument).
        """
        return []

    def parts(self, training: pd.DataFrame) -> list["Term"]:
        """The terms that it stands for on these rows."""
        return [self]

    @abstractmethod
    def learn(self, training: pd.DataFrame) -> Array:
        """Freeze the design on the training rows, and give the typical size of what multiplies each effect."""

    @abstractmethod
    def design(self, frame: pd.DataFrame) -> tuple[Array | None, Array]:
        """Each row's level and its (row, effect) values; or, if rows touch all levels, None and (row, level) values.

        Levels that the fit never saw are numbered from -1 down.
        """

    def keys(self, frame: pd.DataFrame) -> list[object]:
        """Rows at a new level share an effect if they share this key."""
        return list(frame.index)


class BasisTerm(Term):
    """A function of numbers, written as a call such as `ridge(x, z, degree=2)`: a basis whose weights share one sd."""

    def __init__(self, call: ast.Call, names: tuple[str, ...]) -> None:
        self.label, self.arguments = expressions.spell(call), tuple(call.args)
        self.effects, self.options = (self.label,), {str(item.arg): constant(item.value) for item in call.keywords}
        for argument in call.args:
            expressions.check(argument, names)
        self.columns = tuple(dict.fromkeys(name for argument in call.args for name in expressions.names_in(argument)))
        if not self.columns:
            raise InputError(f"The term {self.label!r} uses no column of the data.")

    @abstractmethod
    def basis(self, x: Array, state: dict[str, Any]) -> Array:
        """(row, weight) from (row, argument) values. The training rows come first, and can leave `state`."""

    def learn(self, training: pd.DataFrame) -> Array:
        self._state: dict[str, Any] = {}
        basis = self.design(training)[1]
        self.levels = tuple(str(j + 1) for j in range(basis.shape[1]))
        return np.linalg.norm(basis)[None] / np.sqrt(len(basis))

    def inputs(self, frame: pd.DataFrame) -> Array:
        """(row, argument)"""
        with np.errstate(all="ignore"):
            x = np.column_stack([expressions.evaluate(argument, frame) for argument in self.arguments])
        return self._finite(x, frame)

    def design(self, frame: pd.DataFrame) -> tuple[Array | None, Array]:
        with np.errstate(all="ignore"):
            return None, self._finite(np.asarray(self.basis(self.inputs(frame), self._state), float), frame)

    def _finite(self, values: Array, frame: pd.DataFrame) -> Array:
        if not np.isfinite(sums := values.sum(axis=1)).all():
            refuse_not_finite(self.label, sums, {name: frame[name] for name in self.columns})
        return values


TERMS: dict[str, type[BasisTerm]] = {}


def register_term(name: str, kind: type[BasisTerm]) -> None:
    """Add a kind of term of your own, which formulas then call by this name."""
    if not name.isidentifier() or name in (*OPTIONS, "s", "gp"):
        raise InputError(f"A term needs a plain name that formulas do not use already, not {name!r}.")
    TERMS[name] = kind
