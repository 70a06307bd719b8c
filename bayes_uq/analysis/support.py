"""Whether a row lies among the training data, judged from the inputs alone."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array, spread_out
from bayes_uq.modelling.parts import BaseModel

NEIGHBOUR = 5  # from 100 rows up; fewer rows use a nearer one, or a few points would vouch for a wide area
MARGIN = 1.5  # times the 99th percentile of the training rows' own distances to that neighbour
MOST_ROWS = 100_000
MOST_PROBES = 1_000
FARTHEST = 1.5  # times the training rows' largest Mahalanobis distance
FEWEST_STEPS = 5  # distinct values, from which a replicated input vouches for the values between them
SAME_POINT = 1e-9  # in sds
BEYOND = 0.2  # times the distance from the middle value to that end: a tenth of the range of symmetric values
FAR_BEYOND = 2.0  # the same in a column's own units, where the model sees it only through a transform


@dataclass(frozen=True)
class _Range:
    """Of one number over the training rows. The middle is the median of its distinct values."""

    low: float
    middle: float
    high: float

    @classmethod
    def of(cls, values: Array) -> "_Range":
        return cls(*np.quantile(np.unique(values), [0, 0.5, 1]))

    def holds(self, values: Array, margin: float = 0.0) -> Array:
        """Each end has its own margin, so that a long tail on one side does not widen the other."""
        rounding = 1e-12 * max(abs(self.low), abs(self.high))
        below, above = (margin * half + rounding for half in (self.middle - self.low, self.high - self.middle))
        return (values >= self.low - below) & (values <= self.high + above)


@dataclass(frozen=True)
class _Scales:
    """The ranges of the numeric inputs, and of the numbers that the model makes of its columns."""

    columns: dict[str, _Range]
    arguments: list[_Range]
    lone: list[bool]  # whether each argument is made of one input alone
    stand_ins: dict[str, int]  # the argument through which alone a column enters, if it keeps the column's order

    @classmethod
    def of(cls, model: BaseModel, data: pd.DataFrame) -> "_Scales":
        columns = {name: _Range.of(data[name].to_numpy(float)) for name in model.inputs if name not in model.factors}
        arguments, stand_ins = model.arguments(data), {}
        for name in columns:
            own = [k for k, (used, _) in enumerate(arguments) if name in used]
            if own and all(np.array_equal(arguments[k][1], arguments[own[0]][1]) for k in own):
                used, values = arguments[own[0]]
                steps = np.diff(values[np.unique(data[name], return_index=True)[1]])
                if used == (name,) and ((steps > 0).all() or (steps < 0).all()):
                    stand_ins[name] = own[0]
        lone = [len(used) == 1 and used[0] in columns for used, _ in arguments]
        return cls(columns, [_Range.of(values) for _, values in arguments], lone, stand_ins)

    def numbers(self, frame: pd.DataFrame, arguments: list[Array]) -> Array:
        """(row, numeric input), each on the model's scale."""
        lines = [arguments[self.stand_ins[n]] if n in self.stand_ins else frame[n] for n in self.columns]
        return np.array(lines, dtype=float).reshape(-1, len(frame)).T

    def spanned(self, frame: pd.DataFrame, arguments: list[Array]) -> Array:
        """Whether every number lies in its range. In a gap around 0, x**2 leaves its own, but not by far."""
        held = [span.holds(frame[name].to_numpy(float)) for name, span in self.columns.items()]
        held += [s.holds(v, FAR_BEYOND * lone) for s, v, lone in zip(self.arguments, arguments, self.lone, strict=True)]
        return np.all([np.ones(len(frame), bool), *held], axis=0)

    def near(self, frame: pd.DataFrame, arguments: list[Array]) -> Array:
        """Whether no number lies well beyond its range."""
        held = [span.holds(values, BEYOND) for span, values in zip(self.arguments, arguments, strict=True)]
        for name, span in self.columns.items():
            values = frame[name].to_numpy(float)
            held.append(span.holds(values, BEYOND))
            if (k := self.stand_ins.get(name)) is not None:
                # x**2 folds a far x back among the training values, and 1 / x squeezes any x up against them.
                held[-1] |= ~self.arguments[k].holds(arguments[k]) & span.holds(values, FAR_BEYOND)
        return np.all([np.ones(len(frame), bool), *held], axis=0)


@dataclass(frozen=True)
class _Neighbourhood:
    centre: Array
    sd: Array
    levels: dict[str, pd.Index]

    def points(self, frame: pd.DataFrame, numbers: Array) -> Array:
        """Numbers in sds; another level of a factor lies 2 away, as the other value of a 0/1 column does."""
        numbers = np.nan_to_num((numbers - self.centre) / self.sd, nan=np.inf)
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


@dataclass(frozen=True)
class _Cells:
    """The combinations of levels that the training rows have, for each set of columns whose levels interact."""

    filled: list[pd.MultiIndex]

    @classmethod
    def of(cls, model: BaseModel, data: pd.DataFrame) -> "_Cells":
        crossed = [names for names in model.crossed() if names[1:]]
        levelled = {n for n in set().union(*crossed) if n in model.factors or model.data[n].nunique() == 2}
        sets = dict.fromkeys(tuple(name for name in names if name in levelled) for names in crossed)
        return cls([pd.MultiIndex.from_frame(data[list(names)].drop_duplicates()) for names in sets if names[1:]])

    def empty(self, frame: pd.DataFrame) -> Array:
        """Whether a row's levels each occur, but never together."""
        empty = np.zeros(len(frame), bool)
        for cells in self.filled:
            known = np.all([frame[name].isin(cells.unique(name)) for name in cells.names], axis=0)
            empty |= known & ~pd.MultiIndex.from_frame(frame[list(cells.names)]).isin(cells)
        return empty


type _Learnt = tuple[_Scales, _Cells, _Neighbourhood, _Cloud | None]

_KNOWN: WeakKeyDictionary[BaseModel, _Learnt] = WeakKeyDictionary()


def support(model: BaseModel, frame: pd.DataFrame) -> Array:
    """For each complete row: "inside", or else "gap" within the inputs' ranges and "outside" beyond them.

    A value well beyond its range is outside, however near the row's neighbours are in the other inputs.
    """
    if not model.needs or frame.empty:
        return np.full(len(frame), "inside", dtype=object)
    if model not in _KNOWN:
        _KNOWN[model] = _learn(model)
    (scales, cells, space, cloud), arguments = _KNOWN[model], _arguments(model, frame)
    inside = scales.near(frame, arguments) & ~cells.empty(frame)
    if cloud:
        inside &= cloud.holds(space.points(frame, scales.numbers(frame, arguments)))
    return np.select([inside, scales.spanned(frame, arguments)], ["inside", "gap"], "outside").astype(object)


def _arguments(model: BaseModel, frame: pd.DataFrame) -> list[Array]:
    return [values for _, values in model.arguments(frame)]


def _learn(model: BaseModel) -> _Learnt:
    data = model.data if model.weights is None else model.data[model.weights > 0]
    scales, levels = _Scales.of(model, data), {name: pd.Index(data[name].unique()) for name in model.factors}
    numbers, picks = scales.numbers(data, _arguments(model, data)), spread_out(len(data), MOST_ROWS)
    sd = numbers.std(axis=0)
    space = _Neighbourhood(numbers.mean(axis=0), np.where(sd > 0, sd, 1), levels)
    cloud = _cloud(space.points(data.iloc[picks], numbers[picks]), len(sd)) if model.inputs else None
    return scales, _Cells.of(model, data), space, cloud


def _cloud(points: Array, numbers: int) -> _Cloud:
    from scipy.spatial import KDTree

    tree, neighbour = KDTree(points, balanced_tree=False), int(np.clip(len(points) // 20, 1, NEIGHBOUR))
    own = tree.query(points[spread_out(len(points), MOST_PROBES)], [neighbour + 1])[0]
    numeric = points[:, :numbers]
    variances, axes = np.linalg.eigh(numeric.T @ numeric / len(numeric))
    whiten = axes / np.sqrt(np.maximum(variances, 1e-12))
    radius = FARTHEST * float(np.linalg.norm(numeric @ whiten, axis=1).max())
    steps = [np.median(np.diff(values)) for values in map(np.unique, numeric.T) if len(values) >= FEWEST_STEPS]
    reach = max(MARGIN * float(np.quantile(own, 0.99)), float(np.linalg.norm(steps)) / 2 + SAME_POINT)
    return _Cloud(tree, neighbour, reach, whiten, radius)
