"""How well held-out rows are predicted, row by row: from a test set, from K folds, or by PSIS-LOO."""

from itertools import chain

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array, joined
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.fit import Fit
from bayes_uq.numerics.ordering import quantiles_of
from bayes_uq.numerics.pareto import log_total, smooth, systematic
from bayes_uq.threads import map_blocks

# Many rows pin the posterior down, so each needs fewer draws.
LOO_CELLS, FEWEST_DRAWS = 1_500_000, 1000
DOUBTFUL = 0.4  # the k-hat from which a row takes all the draws
CRPS_CELLS, CRPS_DRAWS = 100_000, (100, 1000)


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
    picks = 0 if only_log else int(np.clip(CRPS_CELLS // len(y), *CRPS_DRAWS))

    def scored(fit: Fit, chosen: Array) -> pd.DataFrame:
        def work(block: slice, rng: np.random.Generator) -> list[dict[str, Array]]:
            own = chosen[block]
            with np.errstate(all="ignore"):
                return [
                    _block(p, y[own[at]], rng, None if shares is None else shares[own[at]], picks)
                    for at, p in fit.predict(rows.iloc[own])
                ]

        return pd.DataFrame(
            joined(chain(*map_blocks(work, len(chosen), len(fit), "Scoring", fit.stream("scores")))), chosen
        )

    step = min(len(fit) * len(y) // LOO_CELLS, len(fit) // FEWEST_DRAWS) if leave_out else 1
    points = scored(fit.thinned(-(-len(fit) // step)) if step > 1 else fit, np.arange(len(y)))
    if step > 1 and len(again := np.flatnonzero(~(points["khat"] < DOUBTFUL))):
        points.loc[again] = scored(fit, again)
    return points.reset_index(drop=True)


def _block(
    predictive: Predictive, y: Array, rng: np.random.Generator, shares: Array | None, picks: int
) -> dict[str, Array]:
    """With no `picks` of the draws, only the log score. The weights are (row, draw)."""
    family, density = predictive.family, np.ascontiguousarray(predictive.log_density(y).T)
    columns, log_weights = {}, np.full(density.shape, -np.log(density.shape[1]))
    if shares is not None:
        log_weights, columns["khat"] = smooth(density * -shares[:, None])
    columns["log_score"] = log_total(density + log_weights)
    if not picks:
        return columns
    weights = np.exp(log_weights)
    if family.takes_classes:
        p = np.einsum("kdr,rd->kr", predictive.probabilities(), weights)
        misses = np.square(p - (y == np.arange(len(p))[:, None]))
        columns["brier"] = misses[1] if len(p) == 2 else misses.sum(axis=0)
        return columns | {f"p{k}": line for k, line in enumerate(p)}
    picked = predictive.taken(chosen := systematic(weights, picks).T)
    columns |= {"crps": crps(picked.sample(rng), y), "predicted": quantiles_of(picked.mean()[0], [0.5])[0]}
    columns["up_to"] = picked.cdf(y).mean(axis=0)
    if family.discrete:  # the chance of y itself is at hand, and costs less than another CDF
        itself = np.exp(np.take_along_axis(density, chosen.T, axis=1)).mean(axis=1)
        return columns | {"below": np.where(y > 0, np.maximum(columns["up_to"] - itself, 0), 0)}
    censored = family.sides(y, predictive.known).any()
    return columns | {"below": picked.below(y).mean(axis=0) if censored else columns["up_to"]}


def mean_and_error(values: Array, weights: Array, codes: Array | None = None) -> tuple[Array, Array]:
    """Of each column of (row, column) values, over observations. With `codes`, only whole groups are independent."""
    total = weights.sum()
    with np.errstate(all="ignore"):
        mean = np.average(values, axis=0, weights=weights)
        misses = values - mean
        if codes is None:
            return mean, np.sqrt(weights @ misses**2 / total / (total - 1))
        groups = pd.factorize(codes)[0]
        sums = np.array([np.bincount(groups, weights * line) for line in misses.T])
        count = sums.shape[1]
        return mean, np.sqrt(np.square(sums).sum(axis=1) * count / (count - 1)) / total


def crps(draws: Array, y: Array) -> Array:
    """E|X - y| - E|X - X'| / 2, without bias, from (draw, row) predictive draws."""
    count, ordered = len(draws), np.sort(draws - y, axis=0)
    return np.abs(ordered).mean(axis=0) - (2 * np.arange(count) - count + 1) @ ordered / (count * (count - 1))
