"""A nonlinear mean as a function of its unknowns' predictors, and the family that it makes with the user's."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.families.base import Family
from bayes_uq.formulas.calculus import Graph, Node, lowered
from bayes_uq.formulas.expressions import evaluate, names_in, spell
from bayes_uq.modelling.observations import Observations
from bayes_uq.modelling.regression.nonlinear import kernel
from bayes_uq.modelling.regression.nonlinear.unknowns import Unknown
from bayes_uq.native.compiling import EntryPoint
from bayes_uq.wording import cell_text


class NonlinearMean:
    """The family's location, on its link's scale. `eta` is (unknown, ...) and `columns` is (column, ...)."""

    def __init__(self, tree: ast.expr, unknowns: Sequence[Unknown]) -> None:
        graph, places = Graph(), dict[str, int]()
        self.unknowns, self.parts = tuple(unknowns), list[ast.expr]()  # the expression's parts that hold no unknown

        def column(part: ast.expr) -> Node:
            if places.setdefault(ast.dump(part), len(places)) == len(self.parts):
                self.parts.append(part)
            return graph.input((kernel.ROWS, places[ast.dump(part)]))

        inputs = [graph.input((kernel.WORK, k)) for k in range(len(unknowns))]
        named = {own.name: node("exp") if own.positive else node for own, node in zip(unknowns, inputs, strict=True)}
        location = lowered(tree, graph, named, column)
        slopes = graph.gradient(location, inputs)
        for own in (own for own, slope in zip(unknowns, slopes, strict=True) if slope.constant == 0):
            raise InputError(
                f"The expression has no slope in {own.name!r}, as where it only places a jump, so no method could "
                f"follow it. For a step at {own.name}, write a steep curve such as expit((x - {own.name}) / 0.1)."
            )
        self.function, self._with_slopes = graph.function([location]), graph.function([location, *slopes])
        self.linear: list[int] = []  # unknowns in which, taken together, it is linear
        for k, slope in enumerate(slopes):
            needed = graph.needed([slope])
            self.linear += [k] * all(inputs[j].place not in needed for j in (*self.linear, k))

    def columns(self, frame: pd.DataFrame) -> Array:
        """An infinite value is allowed, as the logarithm of a dose of 0 is."""
        values = np.empty((len(self.parts), len(frame)))
        for line, part in zip(values, self.parts, strict=True):
            line[:] = evaluate(part, frame)
            if len(bad := np.flatnonzero(np.isnan(line))):
                raise InputError(
                    f"The expression needs {spell(part)!r}, which is not a number in {len(bad):,} of {len(frame):,} "
                    f"rows, first at {first_at(frame, names_in(part), bad[0])}."
                )
        return values

    def __call__(self, eta: Any, columns: Any, xp: Any = np) -> Any:
        return self.function(_inputs(eta, columns), xp)[0]

    def with_slopes(self, eta: Any, columns: Any) -> list[Array]:
        """The location, and its slope in each unknown's predictor."""
        return self._with_slopes(_inputs(eta, columns))

    def family_predictors(self, eta: Array, columns: Any) -> Array:
        """From the unknowns' (predictor, draw, row) predictors and then those of the family's other parameters."""
        count = len(self.unknowns)
        return np.concatenate([np.broadcast_to(self(eta[:count], columns), eta.shape[1:])[None], eta[count:]])


def _inputs(eta: Any, columns: Any) -> dict[tuple[int, int], Any]:
    places = ((kernel.WORK, eta), (kernel.ROWS, columns))
    return {(place, k): line for place, lines in places for k, line in enumerate(lines)}


def first_at(frame: pd.DataFrame, names: Sequence[str], row: int) -> str:
    return ", ".join(f"{name} = {cell_text(frame[name].iloc[row])}" for name in names)


@dataclass(frozen=True, eq=False, kw_only=True)
class Composed(Family):
    """A family at a nonlinear mean in certain rows, as densities take it. No shortcut of a linear model applies."""

    inner: Family
    curve: NonlinearMean
    columns: Array = field(repr=False)

    @property
    def kernel(self) -> EntryPoint:
        return kernel.composed

    def response(self, y: Array, *others: Any) -> tuple[Array, Array | float]:
        inner, curve = self.inner, self.curve
        arrays, constant = inner.response(y, *others)
        sizes = len(curve.unknowns), len(self.columns), inner.kernel, len(inner.parameters)
        own = np.vstack([np.full(arrays.shape[-1], float(kernel.tape_address(curve.function, *sizes))), self.columns])
        return np.concatenate([np.broadcast_to(own, (*arrays.shape[:-2], *own.shape)), arrays], axis=-2), constant


@dataclass(frozen=True)
class ComposedRows(Observations):
    """Its offset is 0, as the mean holds it."""

    family: Composed

    @classmethod
    def of(cls, plain: Observations, mean: NonlinearMean, frame: pd.DataFrame) -> "ComposedRows":
        family = Composed(inner=plain.family, curve=mean, columns=mean.columns(frame))
        return cls(family, plain.y, plain.known, np.zeros(len(plain.y)), plain.weights)

    @property
    def plain(self) -> Observations:
        return Observations(self.family.inner, self.y, self.known, self.offset, self.weights)

    def taken(self, rows: Array, weight: float = 1.0) -> Any:
        return replace(super().taken(rows, weight), family=replace(self.family, columns=self.family.columns[:, rows]))
