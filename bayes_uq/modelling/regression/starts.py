"""Starts from which to look for a regression's modes.

Least squares follows outliers, and a climb from there can end on a mode that holds none of the mass. The other starts
fit parts of the rows instead, as least trimmed squares does (Rousseeuw and Van Driessen 2006).
"""

from collections.abc import Sequence

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.modelling.observations import Observations
from bayes_uq.modelling.regression.packing import Packed
from bayes_uq.modelling.regression.predictors import Predictor, least_squares
from bayes_uq.numerics.newton import solve_each

WORK = 3e7  # rows times parameters squared, over all the starts
FEWEST, MOST, MOST_ROBUST = 4, 8, 40
CENTRAL = (0.95, 0.8, 0.5)  # the shares of rows kept, by leverage
TRIMMINGS = 3
MEDIAN_SIZE = 0.6745  # of a standard normal


def least_squares_start(predictors: Sequence[Predictor], packed: Packed, observations: Observations) -> Array:
    """Least squares on the link scale, and a constant scale to suit its residuals."""
    family, location, count = observations.family, observations.location, len(observations.family.locations)
    coefficients, residual = least_squares(packed.matrix(0), location.working)
    scales = zip(predictors[count:], family.scales(location, residual or location.unit), strict=True)
    return np.concatenate([*[coefficients] * count, *(predictor.ones * scale.start for predictor, scale in scales)])


def other_starts(
    predictors: Sequence[Predictor],
    packed: Packed,
    observations: Observations,
    centres: Array,
    rng: np.random.Generator,
) -> Array:
    """The last have the locations of `centres`."""
    family, location, weights = observations.family, observations.location, observations.weights
    matrix = packed.matrix(0)
    target, count = location.working, len(family.locations)
    present = np.ones(packed.rows) if weights is None else 1.0 * (weights > 0)
    wanted = int(np.clip(WORK / packed.rows / centres.shape[1] ** 2, FEWEST, MOST_ROBUST if family.robust else MOST))
    fits = centres[:, : count * matrix.shape[1]]
    if not (family.least_squares and predictors[1].positive):  # sums of squares can set no row aside
        fits = np.vstack([np.tile(_trimmed_fits(matrix, target, present, wanted, rng), count), fits])
    sizes = np.median(np.abs(target - fits[:, : matrix.shape[1]] @ matrix.T)[:, present > 0], axis=1) / MEDIAN_SIZE
    sizes = np.maximum(sizes, 1e-6 * location.unit)
    levels = np.array([[s.start for s in family.scales(location, size)] for size in sizes])
    if family.robust:
        # A Cauchy's tails keep the rows set aside there; with few rows they must be lighter, or sigma would go to 0.
        levels[:, -1] = np.log(max(1, 2 * matrix.shape[1] / max(1, present.sum() - matrix.shape[1])))
    scales = []
    for k, predictor in enumerate(predictors[count:]):
        tilt = rng.standard_normal((len(fits), len(predictor.ones))) * (np.arange(len(fits)) % 2)[:, None]
        scales.append(np.outer(levels[:, k], predictor.ones) + tilt * (not predictor.positive))
    starts = np.hstack([fits, *scales])
    if family.spreads_with_scale and not predictors[1].positive:
        # Where sigma spans many powers of ten, no fit with equal weights is near: start level, and fit sigma first.
        level = np.linalg.lstsq(matrix, np.full(packed.rows, np.median(target)))[0]
        logs = np.log(np.maximum(np.abs(target - matrix @ level), np.finfo(float).eps * sizes.min()) / MEDIAN_SIZE)
        both = np.append(level, np.linalg.lstsq(packed.matrix(1), logs)[0])
        starts = np.vstack([starts, np.append(both, starts[0, len(both) :])])
    return starts[np.isfinite(starts).all(axis=1)]


def _trimmed_fits(matrix: Array, target: Array, present: Array, wanted: int, rng: np.random.Generator) -> Array:
    """Least squares on the central rows, or on a few random ones, and then on the half that each fit leaves closest."""
    rows, width = matrix.shape
    leverage = np.einsum("ij,ij->i", matrix, matrix)
    order = np.where(present > 0, rng.random((max(1, wanted - len(CENTRAL)), rows)), 2)
    few = order <= np.partition(order, width - 1, axis=1)[:, width - 1, None]
    chosen = np.vstack([leverage <= np.quantile(leverage, CENTRAL)[:, None], few])
    half = min(int(present.sum() + width) // 2, rows - 1)
    for _ in range(1 + TRIMMINGS):
        weights = present * np.maximum(chosen, 1e-8)  # the other rows settle only what the chosen ones leave open
        fits = solve_each((matrix.T * weights[:, None]) @ matrix, weights * target @ matrix)
        sizes = np.where(present > 0, np.abs(target - fits @ matrix.T), np.inf)
        chosen = sizes <= np.partition(sizes, half, axis=1)[:, half, None]
    return fits[np.isfinite(fits).all(axis=1)]
