"""A few inputs at which a network's predictions stand in for parameters, as its weights have no meaning."""

from collections import Counter

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array, spread_out
from bayes_uq.wording import number

ROWS = 4
ROWS_BEYOND = 2
BEYOND = 4 / 3  # times an outermost row's distance from the centre
MOST_SEARCHED = 5_000
MOST_NAMED = 2  # with more inputs than this, a row goes by its position


def probes(inputs: Array, raw: pd.DataFrame) -> tuple[list[str], Array]:
    """Names and (column, probe) values: training rows far apart, the centre, and points beyond the data."""
    rows = _far_apart(inputs)
    places = [_place(raw, row) for row in rows]
    if max(Counter(places).values()) > 1:
        places = [f"row {row + 1}" for row in rows]
    names = [*(f"at {place}" for place in places), "at the centre"]
    names += [f"beyond {place}" for place in places[:ROWS_BEYOND]]
    centre = np.zeros((len(inputs), 1))
    return names, np.hstack([inputs[:, rows], centre, BEYOND * inputs[:, rows[:ROWS_BEYOND]]])


def _far_apart(inputs: Array) -> list[int]:
    """The row farthest from the centre, then each time the row farthest from all those before it."""
    candidates = spread_out(inputs.shape[1], MOST_SEARCHED)
    points = inputs[:, candidates].T
    chosen, distance = [int(np.square(points).sum(axis=1).argmax())], np.full(len(points), np.inf)
    while len(chosen) < ROWS:
        distance = np.minimum(distance, np.square(points - points[chosen[-1]]).sum(axis=1))
        if not distance.any():
            break
        chosen.append(int(distance.argmax()))
    return [int(row) for row in candidates[chosen]]


def _place(raw: pd.DataFrame, row: int) -> str:
    if raw.shape[1] > MOST_NAMED:
        return f"row {row + 1}"
    cells = raw.iloc[row].items()
    return ", ".join(f"{name} = {cell if isinstance(cell, str) else number(cell)}" for name, cell in cells)
