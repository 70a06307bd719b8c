"""An outcome's weighted average over many rows, under each draw, with no array of draws by rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.estimands.outcomes import Measurand
from bayes_uq.arrays import Array, spread_out
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.threads import BLOCK_CELLS, map_blocks

TASK_CELLS, MOST_TASKS = 8_000_000, 64  # a task builds its rows' design once, and the model cuts it into blocks
WORTH_TRYING = 2_000_000  # draws times rows
SPARE_DRAWS = 32
EXACT = 1e-10  # in sds over the draws


@dataclass(frozen=True, eq=False)
class WeightedRows:
    """The rows are distinct, and in the order of their cells. The weights of a cell add up to 1."""

    outcome: Measurand
    rows: pd.DataFrame
    cells: Array
    weights: Array

    @classmethod
    def of(cls, outcome: Measurand, rows: pd.DataFrame, cells: Array, weights: Array) -> "WeightedRows":
        """Rows that repeat are predicted once."""
        keys = rows.groupby([cells, *(rows[name] for name in rows)], observed=True).ngroup().to_numpy()
        first = np.unique(keys, return_index=True)[1]
        shares = np.bincount(keys, weights) / np.bincount(cells, weights)[cells[first]]
        return cls(outcome, rows.iloc[first].reset_index(drop=True), cells[first], shares)

    def changed(self, name: str, values: Any) -> pd.DataFrame:
        """The rows with one column set to a value, or to one for each row."""
        return self.rows.assign(**{name: pd.Series(values, self.rows.index, self.rows[name].dtype)})

    def under(self, model: BaseModel, theta: Array, name: str, settings: Sequence[Any]) -> Array:
        """(draw, setting, output, cell), with the column `name` at each of the settings."""

        def averages(theta: Array) -> Array:
            return np.stack([self._sums(model, theta, self.changed(name, values)) for values in settings], axis=1)

        quick = through_linear_map(averages, theta) if len(theta) * len(self.rows) > WORTH_TRYING else None
        return averages(theta) if quick is None else quick

    def _sums(self, model: BaseModel, theta: Array, rows: pd.DataFrame) -> Array:
        def work(block: slice, _: object) -> tuple[int, Array]:
            cells, weights = self.cells[block] - self.cells[block.start], self.weights[block]
            sums = np.zeros((cells[-1] + 1, len(self.outcome.outputs), len(theta)))
            for part, predictive in model.predict(theta, rows.iloc[block]):
                values, own = self.outcome.values(predictive), cells[part]
                shares = weights[part] / self.outcome.trials(predictive)
                with np.errstate(all="ignore"):
                    for start, stop in pairwise(np.searchsorted(own, range(own[0], own[-1] + 2))):
                        sums[own[start]] += values[..., start:stop] @ shares[start:stop]
            return self.cells[block.start], sums

        total = np.zeros((self.cells[-1] + 1, len(self.outcome.outputs), len(theta)))
        width = BLOCK_CELLS // max(TASK_CELLS // len(theta), len(rows) // MOST_TASKS)
        for first, sums in map_blocks(work, len(rows), width, "Averaging"):
            total[first : first + len(sums)] += sums
        return total.T


def through_linear_map(function: Callable[[Array], Array], theta: Array) -> Array | None:
    """function(theta) from a few of the draws, if it is linear in them, as a linear model's means are; else None.

    The few include each coordinate's extremes, and are more than the map needs, so that they also test it.
    """
    if 4 * (2 * theta.shape[1] + SPARE_DRAWS) > len(theta):
        return None
    few = np.unique(
        [*theta.argmin(axis=0), *theta.argmax(axis=0), *spread_out(len(theta), theta.shape[1] + SPARE_DRAWS)]
    )
    varied = theta[:, np.ptp(theta, axis=0) > 0]
    design = np.column_stack([np.ones(len(theta)), (varied - varied.mean(axis=0)) / varied.std(axis=0)])
    values = function(theta[few])
    if not (np.isfinite(flat := values.reshape(len(few), -1)).all() and np.isfinite(design).all()):
        return None
    slopes, _, rank, _ = np.linalg.lstsq(design[few], flat - flat[0], rcond=1e-4)
    allowed = EXACT * flat.std(axis=0) + 1e-14 * np.abs(flat[0])
    if rank < design.shape[1] or (np.abs(design[few] @ slopes + flat[0] - flat) > allowed).any():
        return None
    return (design @ slopes + flat[0]).reshape(len(theta), *values.shape[1:])
