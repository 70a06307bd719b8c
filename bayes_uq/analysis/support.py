"""Whether a row lies among the training data, judged from the inputs alone."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array, spread_out
from bayes_uq.modelling.base import BaseModel

NEIGHBOUR = 5  # from 100 rows up; fewer rows use a nearer one, or a few points would vouch for a wide area
MARGIN = 1.5  # times the 99th percentile of the training rows' own distances to that neighbour
MOST_ROWS = 100_000
MOST_PROBES = 1_000
SAME_POINT = 1e-9  # in sds


@dataclass(frozen=True)
class _Neighbourhood:
    centre: pd.Series
    sd: pd.Series
    low: pd.Series
    high: pd.Series
    levels: dict[str, pd.Index]

    def points(self, frame: pd.DataFrame) -> Array:
        """Numbers in sds; another level of a factor lies 2 away, as the other value of a 0/1 column does."""
        numbers = (frame[self.centre.index].to_numpy(float) - self.centre.to_numpy()) / self.sd.to_numpy()
        flags = [
            known.get_indexer(frame[name])[:, None] == np.arange(len(known)) for name, known in self.levels.items()
        ]
        return np.hstack([np.clip(numbers, -1e100, 1e100), *(np.sqrt(2) * flag for flag in flags)])


_KNOWN: WeakKeyDictionary[BaseModel, tuple[_Neighbourhood, Any, int, float]] = WeakKeyDictionary()


def support(model: BaseModel, frame: pd.DataFrame) -> Array:
    """For each complete row: "inside", or else "gap" within the inputs' ranges and "outside" beyond them."""
    if not model.inputs or frame.empty:
        return np.full(len(frame), "inside", dtype=object)
    if model not in _KNOWN:
        _KNOWN[model] = _learn(model)
    space, tree, neighbour, reach = _KNOWN[model]
    nearest, farthest = tree.query(space.points(frame), [1, neighbour], distance_upper_bound=2 * reach)[0].T
    numbers = frame[space.centre.index]
    within = ((numbers >= space.low) & (numbers <= space.high)).all(axis=1).to_numpy()
    inside = (farthest <= reach) | (nearest <= SAME_POINT)
    return np.where(inside, "inside", np.where(within, "gap", "outside")).astype(object)


def _learn(model: BaseModel) -> tuple[_Neighbourhood, Any, int, float]:
    from scipy.spatial import KDTree

    data = model.data if model.weights is None else model.data[model.weights > 0]
    numbers = data[[name for name in model.inputs if name not in model.factors]]
    levels = {name: pd.Index(data[name].unique()) for name in model.factors}
    space = _Neighbourhood(numbers.mean(), numbers.std(ddof=0).replace(0, 1), numbers.min(), numbers.max(), levels)
    points = space.points(data.iloc[spread_out(len(data), MOST_ROWS)])
    tree, neighbour = KDTree(points, balanced_tree=False), int(np.clip(len(points) // 20, 1, NEIGHBOUR))
    own = tree.query(points[spread_out(len(points), MOST_PROBES)], [neighbour + 1])[0]
    return space, tree, neighbour, max(MARGIN * float(np.quantile(own, 0.99)), SAME_POINT)
