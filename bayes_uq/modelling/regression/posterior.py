"""Lay a formula model's data and priors out in memory for the compiled log posterior, and call it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.families.kernel import BLOCK
from bayes_uq.formulas.basis import triangular_factor
from bayes_uq.modelling.base import CompiledDensity, checked_theta
from bayes_uq.modelling.regression import kernel
from bayes_uq.modelling.regression.joint_prior import JointPrior
from bayes_uq.native.compiling import DOUBLE, address, aligned_zeros


@dataclass(frozen=True)
class Table:
    """The predictors' orthogonal training matrices side by side, as (block, column, row)."""

    packed: Array
    rows: int
    layout: Array  # (predictor, 3): first column, columns, first place in theta

    @classmethod
    def of(cls, matrices: list[Array]) -> "Table":
        """Predictors that are given the same matrix share its columns."""
        distinct = {id(matrix): matrix for matrix in matrices}
        ends = dict(zip(distinct, np.cumsum([matrix.shape[1] for matrix in distinct.values()]), strict=True))
        rows, whole = len(matrices[0]), len(matrices[0]) // BLOCK
        packed = aligned_zeros((whole + 1, max(ends.values()), BLOCK))
        for key, matrix in distinct.items():
            target = packed[:, ends[key] - matrix.shape[1] : ends[key]].transpose(0, 2, 1)
            target[:whole] = matrix[: whole * BLOCK].reshape(whole, BLOCK, matrix.shape[1])
            target[whole, : rows % BLOCK] = matrix[whole * BLOCK :]
        widths = np.array([matrix.shape[1] for matrix in matrices])
        firsts = [ends[id(matrix)] for matrix in matrices] - widths
        return cls(packed, rows, np.column_stack([firsts, widths, np.cumsum(widths) - widths]))

    def taken(self, rows: Array) -> "Table":
        own = {first: self.matrix(k)[rows] for k, first in enumerate(self.layout[:, 0])}
        return Table.of([own[first] for first in self.layout[:, 0]])

    def matrix(self, predictor: int) -> Array:
        """One predictor's (row, column) matrix."""
        first, width, _ = self.layout[predictor]
        return self.packed[:, first : first + width].transpose(0, 2, 1).reshape(-1, width)[: self.rows]


@dataclass(frozen=True)
class PackedPrior:
    matrix: Array
    forms: Array
    constant: float

    @classmethod
    def of(cls, prior: JointPrior) -> "PackedPrior":
        kept = [j for j, part in enumerate(prior.parts) if part.name != "Flat"]
        forms = np.empty((len(kept), kernel.FORM))
        for line, j in zip(forms, kept, strict=True):
            part, used = prior.parts[j], np.flatnonzero(prior.matrix[j])
            form = part.form
            line[:] = (
                form.shape,
                prior.shift[j],
                form.centre,
                1 / form.scale,
                form.power,
                part.exponentiates,
                used[0],
                used[-1] + 1,
            )
        return cls(prior.matrix[kept], forms, sum(prior.parts[j].log_constant() for j in kept))


FLAT = PackedPrior(np.empty((0, 0)), np.empty((0, kernel.FORM)), 0.0)


@dataclass(frozen=True)
class Posterior:
    family_kernel: int
    table: Table
    first: Array
    second: Array
    weights: Array | None
    offset: Array | None
    constant: float
    prior: PackedPrior

    @cached_property
    def _constant(self) -> Array:
        return np.array([self.constant + self.prior.constant])

    @cached_property
    def _plan(self) -> Array:
        table, prior = self.table, self.prior
        sizes = table.layout[-1, 1:].sum(), table.rows, len(table.layout), table.packed.shape[1]
        arrays = table.packed, self.first, self.second, self.weights, self.offset, self._constant
        priors = len(prior.forms), address(prior.matrix), address(prior.forms)
        return np.array([self.family_kernel, *sizes, *map(address, arrays), *priors, *table.layout.flat], np.int64)

    def compiled(self) -> CompiledDensity:
        return CompiledDensity(kernel.log_posterior(), address(self._plan), self)

    def derivatives(
        self,
        theta: Array,
        curvature: Array | bool = False,
        own: dict[int, Array] | None = None,
        members: Array | None = None,
    ) -> tuple[Array, Array, Array]:
        """`own` gives (member, row) arrays for slots of the plan, and `members` each draw's row in them."""
        size = self.table.layout[-1, 1:].sum()
        draws = len(theta := checked_theta(theta, size))
        plans = np.tile(self._plan, (draws, 1))
        for slot, array in (own or {}).items():
            if array.shape[1] != self.table.rows or not 0 <= np.min(members) <= np.max(members) < len(array):
                raise InputError(f"Each member needs a value for each of the {self.table.rows:,} rows.")
            plans[:, slot] = address(array) + np.asarray(members) * self.table.rows * DOUBLE
        wanted = np.full(draws, curvature, dtype=bool)
        values, out = np.empty(draws), np.empty((draws, 1 + size * wanted.any(), size))
        kernel.evaluate_each(kernel.log_posterior(), plans, theta, wanted, values, out)
        return values, out[:, 0].copy(), np.ascontiguousarray(out[:, 1:])

    def only_prior(self) -> "Posterior":
        return replace(self, table=replace(self.table, rows=0), constant=0.0)

    def only_likelihood(self) -> "Posterior":
        return replace(self, prior=FLAT)

    def compressed(self) -> "Posterior":
        """The same function from p + 2 rows, for least squares on p columns at a constant scale.

        With [X y] = Q R, the p + 1 rows of R have the same sum of squared residuals at every beta. One row
        of zeros then carries the log sigma terms of all the rows that are gone.
        """
        target = self.first if self.offset is None else self.first - self.offset
        augmented = np.column_stack([self.table.matrix(0), target])
        if self.weights is not None:
            augmented *= np.sqrt(self.weights)[:, None]
        rows = np.pad(triangular_factor(augmented), ((0, 1), (0, 0)))
        weights = np.ones(len(rows))
        weights[-1] = (self.table.rows if self.weights is None else self.weights.sum()) - (len(rows) - 1)
        table = Table.of([rows[:, :-1], np.full((len(rows), 1), self.table.packed[0, -1, 0])])
        return replace(self, table=table, first=rows[:, -1].copy(), weights=weights, offset=None)
