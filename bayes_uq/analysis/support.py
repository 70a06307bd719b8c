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
FARTHEST = 1.5  # times the training rows' largest Mahalanobis distance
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


@dataclass(frozen=True)
class _Cloud:
    """The training rows as points."""

    tree: Any
    neighbour: int
    reach: float
    whiten: Array  # of the numeric inputs
    radius: float

    def holds(self, points: Array) -> Array:
        """Near enough to the training rows, and not in a corner that correlated inputs leave empty."""
        nearest, farthest = self.tree.query(points, [1, self.neighbour], distance_upper_bound=2 * self.reach)[0].T
        central = np.linalg.norm(points[:, : len(self.whiten)] @ self.whiten, axis=1) <= self.radius
        return ((farthest <= self.reach) & central) | (nearest <= SAME_POINT)


_KNOWN: WeakKeyDictionary[BaseModel, tuple[_Neighbourhood, _Cloud]] = WeakKeyDictionary()


def support(model: BaseModel, frame: pd.DataFrame) -> Array:
    """For each complete row: "inside", or else "gap" within the inputs' ranges and "outside" beyond them."""
    if not model.inputs or frame.empty:
        return np.full(len(frame), "inside", dtype=object)
    if model not in _KNOWN:
        _KNOWN[model] = _learn(model)
    space, cloud = _KNOWN[model]
    numbers = frame[space.centre.index]
    within = ((numbers >= space.low) & (numbers <= space.high)).all(axis=1).to_numpy()
    return np.where(cloud.holds(space.points(frame)), "inside", np.where(within, "gap", "outside")).astype(object)


def _learn(model: BaseModel) -> tuple[_Neighbourhood, _Cloud]:
    from scipy.spatial import KDTree

    data = model.data if model.weights is None else model.data[model.weights > 0]
    numbers = data[[name for name in model.inputs if name not in model.factors]]
    levels = {name: pd.Index(data[name].unique()) for name in model.factors}
    space = _Neighbourhood(numbers.mean(), numbers.std(ddof=0).replace(0, 1), numbers.min(), numbers.max(), levels)
    points = space.points(data.iloc[spread_out(len(data), MOST_ROWS)])
    tree, neighbour = KDTree(points, balanced_tree=False), int(np.clip(len(points) // 20, 1, NEIGHBOUR))
    own = tree.query(points[spread_out(len(points), MOST_PROBES)], [neighbour + 1])[0]
    numeric = points[:, : numbers.shape[1]]
    variances, axes = np.linalg.eigh(numeric.T @ numeric / len(numeric))
    whiten = axes / np.sqrt(np.maximum(variances, 1e-12))
    radius = FARTHEST * float(np.linalg.norm(numeric @ whiten, axis=1).max())
    return space, _Cloud(tree, neighbour, max(MARGIN * float(np.quantile(own, 0.99)), SAME_POINT), whiten, radius)
