"""Draws against their linearisations, as the values of a figure."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.propagation.linear import LINEAR

BINS = 90

type ByRow = Mapping[str, tuple[float, float]]  # by way of propagating


def normal_density(x: Array, mean: float, sd: float) -> Array:
    return np.exp(-np.square((x - mean) / sd) / 2) / (sd * np.sqrt(2 * np.pi))


def histogram(draws: Array, intervals: ByRow, normals: ByRow) -> dict[str, Any]:
    """For the figure `propagated`. `normals` has each linearisation's mean and sd, on its own scale."""
    ends = np.array([*intervals.values(), np.quantile(draws, [0.01, 0.99])])
    low, high = np.nanmin(ends), np.nanmax(ends)
    margin = 0.15 * (high - low) or abs(high) or 1.0
    grid = np.linspace(low - margin, high + margin, 400)
    counts, edges = np.histogram(draws, BINS, (max(grid[0], draws.min()), min(grid[-1], draws.max()) + margin * 1e-6))
    y = np.where(grid > 0, grid, np.nan)
    curves = {
        row: normal_density(grid, *normal) if row == LINEAR else normal_density(np.log(y), *normal) / y
        for row, normal in normals.items()
    }
    bars = {"heights": counts / len(draws) / np.diff(edges), "edges": edges}
    return bars | {"grid": grid, "curves": curves, "intervals": intervals, "impossible": low < 0 <= draws.min()}
