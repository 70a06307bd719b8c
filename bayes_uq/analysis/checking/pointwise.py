"""How well held-out rows are predicted, row by row: from a test set, from K folds, or by PSIS-LOO."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayes_uq.arrays import Array
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.fit import Fit
from bayes_uq.numerics.pareto import smooth
from bayes_uq.threads import map_blocks

CRPS_DRAWS = 1000


def pointwise(
    fit: Fit,
    rows: pd.DataFrame,
    y: Array,
    leave_out: bool = False,
    only_log: bool = False,
    weights: Array | None = None,
) -> pd.DataFrame:
    """A row for each of `rows`. With `leave_out` they are training rows, and PSIS takes each out of the fit.
    Of a row that has one of the `weights`, it takes out one observation, or all if that is less.

    Columns: `log_score`, and `khat` with `leave_out`; for classes `brier` and `p0`, `p1`, ...; otherwise
    `crps`, `predicted`, and `below` and `up_to`, the predictive chances of y being less and of at most y.
    """

    shares = (np.ones(len(y)) if weights is None else np.minimum(weights, 1)) if leave_out else None

    def work(block: slice, rng: np.random.Generator) -> pd.DataFrame:
        with np.errstate(all="ignore"):
            parts = fit.predict(rows.iloc[block])
            own = (
                _block(p, y[block][at], rng, None if shares is None else shares[block][at], only_log) for at, p in parts
            )
            return pd.concat(own)

    blocks = map_blocks(work, len(rows), len(fit), "Scoring", fit.stream("scores"))
    return pd.concat(blocks, ignore_index=True)


def _block(
    predictive: Predictive, y: Array, rng: np.random.Generator, shares: Array | None, only_log: bool
) -> pd.DataFrame:
    family, density = predictive.family, predictive.log_density(y)
    columns, log_weights = {}, np.full(density.shape, -np.log(len(density)))
    if shares is not None:
        by_row, columns["khat"] = smooth(-np.ascontiguousarray((density * shares).T))
        log_weights = by_row.T
    columns["log_score"] = logsumexp(density + log_weights, axis=0)
    if only_log:
        return pd.DataFrame(columns)
    weights = np.exp(log_weights)
    if family.takes_classes:
        p = (predictive.probabilities() * weights).sum(axis=1)
        misses = np.square(p - (y == np.arange(len(p))[:, None]))
        columns["brier"] = misses[1] if len(p) == 2 else misses.sum(axis=0)
        return pd.DataFrame(columns | {f"p{k}": line for k, line in enumerate(p)})
    picked = predictive.taken(_resample(weights, CRPS_DRAWS))
    columns |= {"crps": crps(picked.sample(rng), y), "predicted": np.median(picked.mean()[0], axis=0)}
    columns["up_to"] = picked.cdf(y).mean(axis=0)
    stepped = family.discrete or family.sides(y, predictive.known).any()
    columns["below"] = picked.below(y).mean(axis=0) if stepped else columns["up_to"]
    return pd.DataFrame(columns)


def _resample(weights: Array, count: int) -> Array:
    """(count, row) draws chosen systematically by (draw, row) weights."""
    levels = (np.arange(count) + 0.5) / count
    picks = np.column_stack([np.searchsorted(column, levels) for column in weights.cumsum(axis=0).T])
    return np.minimum(picks, len(weights) - 1)


def crps(draws: Array, y: Array) -> Array:
    """E|X - y| - E|X - X'| / 2, without bias, from (draw, row) predictive draws."""
    count, ordered = len(draws), np.sort(draws - y, axis=0)
    return np.abs(ordered).mean(axis=0) - (2 * np.arange(count) - count + 1) @ ordered / (count * (count - 1))
