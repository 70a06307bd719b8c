"""Starts from which to look for a regression's other modes.

Least squares follows outliers, and a climb from there can end on a mode that holds none of the mass. These starts fit
parts of the rows instead, as least trimmed squares does (Rousseeuw and Van Driessen 2006).
"""

from typing import TYPE_CHECKING

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.numerics.modes import Mode, distinct_peaks, holding_last
from bayes_uq.numerics.newton import solve_each

if TYPE_CHECKING:
    from bayes_uq.modelling.regression.model import Model

MOST_ROWS = 1_500  # of a larger table, the search climbs on a part, and only its ends are taken to the whole
WORK = 3e7  # rows times parameters squared, over all the starts
FEWEST, MOST, MOST_ROBUST = 4, 8, 40
CENTRAL = (0.95, 0.8, 0.5)  # the shares of rows kept, by leverage
TRIMMINGS = 3
MEDIAN_SIZE = 0.6745  # of a standard normal


def other_starts(model: "Model", first: Mode) -> Array:
    rng, kept = np.random.default_rng(0), max(MOST_ROWS, 10 * model.size)
    if model.rows <= kept:
        return _starts(model, first, rng)
    rows = np.sort(rng.choice(model.rows, kept, replace=False))
    part = model.with_rows(rows)
    part = part.with_weights((1 if part.weights is None else part.weights) * np.full(kept, model.rows / kept))
    return distinct_peaks(
        holding_last(part.derivatives) if model.family.robust else part.derivatives, _starts(part, first, rng), []
    )


def _starts(model: "Model", first: Mode, rng: np.random.Generator) -> Array:
    family, matrix, count = model.family, model.table.matrix(0), len(model.family.locations)
    location = family.location(model.y, model.known, model.offset_of(model.data))
    target, present = location.working, np.ones(model.rows) if model.weights is None else 1.0 * (model.weights > 0)
    wanted = int(np.clip(WORK / model.rows / model.size**2, FEWEST, MOST_ROBUST if family.robust else MOST))
    fits = _trimmed_fits(matrix, target, present, wanted, rng)
    fits = np.vstack([np.tile(fits, count), _prior_centre(model, first)[: count * matrix.shape[1]]])
    sizes = np.median(np.abs(target - fits[:, : matrix.shape[1]] @ matrix.T)[:, present > 0], axis=1) / MEDIAN_SIZE
    sizes = np.maximum(sizes, 1e-6 * location.unit)
    levels = np.array([[s.start for s in family.scales(location, size)] for size in sizes])
    if family.robust:
        # A Cauchy's tails keep the rows set aside there; with few rows they must be lighter, or sigma would go to 0.
        levels[:, -1] = np.log(max(1, 2 * matrix.shape[1] / max(1, present.sum() - matrix.shape[1])))
    scales = []
    for k, predictor in enumerate(model.predictors[count:]):
        tilt = rng.standard_normal((len(fits), len(predictor.ones))) * (np.arange(len(fits)) % 2)[:, None]
        scales.append(np.outer(levels[:, k], predictor.ones) + tilt * (not predictor.positive))
    starts = np.hstack([fits, *scales])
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


def _prior_centre(model: "Model", first: Mode) -> Array:
    """The first mode, with each parameter that has a prior of its own moved to that prior's centre."""
    prior = model.prior
    own = np.array(
        [direct and part.proper and not part.positive for direct, part in zip(prior.direct, prior.parts, strict=True)]
    )
    if not own.any():
        return first.theta
    gaps = np.array([part.form.centre for part in prior.parts])[own] - prior.matrix[own] @ first.theta
    return first.theta + np.linalg.lstsq(prior.matrix[own], gaps)[0]
