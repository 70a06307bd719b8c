"""A formula model's designs and priors, laid out for its compiled log posterior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.families.kernel import BLOCK
from bayes_uq.formulas.basis import triangular_factor
from bayes_uq.modelling.observations import Observations
from bayes_uq.modelling.regression import kernel
from bayes_uq.modelling.regression.joint_prior import JointPrior
from bayes_uq.native.plan import Plan, aligned_zeros, bands_of

LONG_RUN = 24
ROUNDING = 64 * np.finfo(float).eps
_NO_GROUPS: dict[str, Any] = dict.fromkeys(["owners", "places", "values", "runs"])
_NO_PRIOR: dict[str, Any] = {
    "matrix": np.empty((0, 0)),
    "bands": np.empty((0, 2)),
    "forms": np.empty((0, kernel.FORM)),
    "constant": 0,
}


@dataclass(frozen=True)
class Packed:
    """Dense training matrices side by side, as (block, column, row)."""

    table: Array
    rows: int
    layout: Array  # a line for each matrix, as the kernel describes it
    levels: Array  # each one's first column, if that is constant; else 0

    @classmethod
    def of(cls, matrices: list[Array], predictors: Any = None, places: Any = None) -> "Packed":
        """Unless told otherwise, each is a predictor's, in the order of theta. A matrix given twice is held once."""
        distinct = {id(matrix): matrix for matrix in matrices}
        ends = dict(zip(distinct, np.cumsum([matrix.shape[1] for matrix in distinct.values()]), strict=True))
        rows, whole = len(matrices[0]), len(matrices[0]) // BLOCK
        table = aligned_zeros((whole + 1, max(ends.values()), BLOCK))
        for key, matrix in distinct.items():
            target = table[:, ends[key] - matrix.shape[1] : ends[key]].transpose(0, 2, 1)
            target[:whole] = matrix[: whole * BLOCK].reshape(whole, BLOCK, matrix.shape[1])
            target[whole, : rows % BLOCK] = matrix[whole * BLOCK :]
        widths = np.array([matrix.shape[1] for matrix in matrices])
        firsts = [ends[id(matrix)] for matrix in matrices] - widths
        if predictors is None:
            predictors, places = range(len(matrices)), np.cumsum(widths) - widths
        levels = np.array([own[0, 0] if own.size and (own[:, 0] == own[0, 0]).all() else 0.0 for own in matrices])
        return cls(table, rows, np.column_stack([predictors, firsts, widths, places]), levels)

    def taken(self, rows: Array) -> "Packed":
        predictors, firsts, _, places = self.layout.T
        own = {first: self.matrix(k)[rows] for k, first in enumerate(firsts)}
        return Packed.of([own[first] for first in firsts], predictors, places)

    def matrix(self, piece: int) -> Array:
        """(row, column)."""
        _, first, width, _ = self.layout[piece]
        return self.table[:, first : first + width].transpose(0, 2, 1).reshape(-1, width)[: self.rows]

    def times(self, theta: Array) -> Array:
        """(piece, draw, row) from (draw, size)."""
        parts = [
            theta[:, at : at + width] @ self.table[:, first : first + width] for _, first, width, at in self.layout
        ]
        return np.stack(parts).swapaxes(1, 2).reshape(len(parts), len(theta), -1)[..., : self.rows]

    def back(self, slopes: Array) -> Array:
        """The transpose of that, where the pieces are in the order of theta."""
        padded = np.pad(slopes, ((0, 0), (0, 0), (0, len(self.table) * BLOCK - self.rows)))
        pieces = zip(padded.reshape(*slopes.shape[:2], -1, BLOCK).swapaxes(1, 2), self.layout, strict=True)
        return np.hstack([(own @ self.table[:, a : a + width].mT).sum(axis=0) for own, (_, a, width, _) in pieces])

    @property
    def slots(self) -> dict[str, Any]:
        sizes = {"columns": self.table.shape[1], "bound": 2**31}
        return {"table": self.table, "layout": self.layout, "levels": self.levels, **sizes}


def prior_slots(prior: JointPrior) -> dict[str, Any]:
    kept = [j for j, part in enumerate(prior.parts) if part.name != "Flat"]
    forms, matrix = np.empty((len(kept), kernel.FORM)), prior.matrix[kept]
    for line, j in zip(forms, kept, strict=True):
        part, form = prior.parts[j], prior.parts[j].form
        line[:] = form.shape, prior.shift[j], form.centre, 1 / form.scale, form.power, part.exponentiates
    matrix = _without_rounding(matrix, np.where(np.array(prior.direct)[kept], 0, np.abs(matrix).max(axis=1)))
    constant = sum(prior.parts[j].log_constant() for j in kept)
    return {"matrix": matrix, "bands": bands_of(matrix), "forms": forms, "constant": constant}


def _without_rounding(matrix: Array, sizes: Array) -> Array:
    """With exact zeros where rounding alone, in rows of these sizes, has left something else."""
    return np.where(np.abs(matrix) < ROUNDING * sizes[:, None], 0, matrix)


def plan_of(packed: Packed, observations: Observations, prior: dict[str, Any] | None, size: int, **sparse: Any) -> Plan:
    """Without a prior, that of the likelihood alone."""
    prior = prior or _NO_PRIOR
    slots = packed.slots | observations.slots | prior | {"constant": [observations.constant + prior["constant"]]}
    if sparse:
        slots["sparse_pass"] = kernel.sparse_pass
    return Plan(
        kernel.log_posterior, kernel.LAYOUT, size=size, predictors=packed.layout[:, 0].max() + 1, **slots, **sparse
    )


def runs_of(places: Array) -> Array:
    """For each of (sparse, row) `places`, how many rows from there on share it; 0 in a column whose runs are short."""
    runs = np.zeros_like(places)
    for line, own in zip(runs, places, strict=True):
        ends = np.append(np.flatnonzero(np.diff(own)) + 1, len(own))
        if len(own) >= LONG_RUN * len(ends):
            line[:] = np.repeat(ends, np.diff(ends, prepend=0)) - np.arange(len(own))
    return runs


def without_rows(plan: Plan, prior: dict[str, Any]) -> Plan:
    """That of the prior alone."""
    return plan.changed(
        **_NO_GROUPS,
        sparse=0,
        size=plan["population"],
        rows=0,
        response=plan["response"][:, :0],
        weights=None,
        offset=None,
        constant=[prior["constant"]],
    )


def compressed(plan: Plan, packed: Packed, observations: Observations) -> Plan:
    """The same function from p + 2 rows, for least squares on p columns at a constant scale.

    With [X y] = Q R, the p + 1 rows of R have the same sum of squared residuals at every beta. One row
    of zeros then carries the log sigma terms of all the rows that are gone.
    """
    predictors, _, widths, places = packed.layout.T
    matrices, given = [packed.matrix(piece) for piece in np.flatnonzero(predictors == 0).tolist()], plan["weights"]
    augmented = np.column_stack([*matrices, plan["response"][0] - observations.offset])
    rows = np.pad(
        triangular_factor(augmented if given is None else augmented * np.sqrt(given)[:, None]), ((0, 1), (0, 0))
    )
    weights = np.ones(len(rows))
    weights[-1] = (packed.rows if given is None else given.sum()) - (len(rows) - 1)
    design = _without_rounding(rows[:, :-1], np.abs(rows[:, :-1]).max(axis=1))  # orthogonal columns leave a diagonal
    first, *others = np.split(design, np.cumsum(widths[predictors == 0])[:-1], axis=1)
    small = Packed.of([first, np.full((len(rows), 1), packed.matrix(1)[0, 0]), *others], predictors, places)
    data = {"rows": len(rows), "arrays": 1, "response": rows[None, :, -1], "weights": weights, "offset": None}
    data["first_bands"] = bands_of(small.table[:, : widths[0]])
    return plan.changed(**small.slots, blocks=len(small.table), **data, **_NO_GROUPS)
