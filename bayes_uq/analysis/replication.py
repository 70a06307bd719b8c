"""The data beside data simulated from the fit, and each row beside its prediction when left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayes_uq.analysis.slices import BIN_ROWS, MOST_BINS
from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.fit import Fit
from bayes_uq.modelling.weights import are_whole, observations
from bayes_uq.numerics.pareto import smooth

BAR, ALARM = (0.025, 0.975), 0.99  # the ends of one bar; the chance that a right model raises no alarm in a figure
PIT_POINTS, PIT_SAMPLES = 50, 1000


@dataclass(frozen=True)
class Replicas:
    """`y` is by row, and the next two by (draw, row). Another tool's file may lack either."""

    y: Array
    new: Array | None
    log_likelihood: Array | None
    rows: pd.DataFrame | None = None
    probabilities: Array | None = None  # (class, draw, row)


def replicas(fit: Fit, most: int) -> Replicas:
    """For a random `most` of the observations."""
    model = fit.model
    if not model.predicts:
        tree = fit.to_datatree(most, effects=False)
        y, new, log_likelihood = (
            next(iter(tree[name].data_vars.values())).to_numpy() if name in tree.children else None
            for name in ("observed_data", "posterior_predictive", "log_likelihood")
        )
        assert y is not None
        return Replicas(y, *(None if own is None else own.reshape(-1, len(y)) for own in (new, log_likelihood)))
    if model.weights is not None and not are_whole(model.weights):
        raise NotApplicable("It simulates each observation, and these weights are not whole numbers.")
    picks, rng = observations(model.rows, model.weights, most), fit.stream("replicated")
    rows, y, classes = model.data.iloc[picks], model.y[picks], model.family.takes_classes
    with np.errstate(all="ignore"):
        blocks = [
            (p.sample(rng), p.log_density(y[block]), *([p.probabilities()] if classes else []))
            for block, p in fit.predict(rows)
        ]
    new, log_likelihood, *probabilities = (np.concatenate(parts, axis=-1) for parts in zip(*blocks, strict=True))
    return Replicas(y, new, log_likelihood, rows, *probabilities)


def smoothed(histograms: Array, width: float) -> Array:
    """Along the last axis, by a normal kernel `width` bins wide. No mass leaves at the ends."""
    bins = np.arange(histograms.shape[-1])
    kernel = np.exp(-0.5 * np.square((bins[:, None] - bins) / width))
    return histograms @ (kernel / kernel.sum(axis=1, keepdims=True))


def densities(sets: Sequence[Array], edges: Array) -> Array:
    """(set, bin) smoothed histograms of sets of one size. Scott's rule gives the kernel's width from the first."""
    step, count = edges[1] - edges[0], len(sets[0])
    width = np.subtract(*np.quantile(sets[0], [0.84, 0.16])) / 2 * count**-0.2
    return smoothed(np.array([np.histogram(own, edges)[0] for own in sets]) / (count * step), max(width / step, 0.5))


@dataclass(frozen=True)
class LeftOut:
    weights: Array  # (draw, row), summing to 1 over the draws
    khat: Array
    elpd: Array  # by row
    parameters: float  # p_loo


@np.errstate(all="ignore")
def left_out(log_likelihood: Array) -> LeftOut:
    """PSIS-LOO, from (draw, row)."""
    log_weights, khat = smooth(-np.ascontiguousarray(log_likelihood.T, dtype=float))
    elpd = logsumexp(log_likelihood + log_weights.T, axis=0)
    fitted = logsumexp(log_likelihood, axis=0) - np.log(len(log_likelihood))
    return LeftOut(np.exp(log_weights.T), khat, elpd, float((fitted - elpd).sum()))


def interval_coverage(y: Array, new: Array, weights: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Predicted quantiles, the share of rows below each less the quantile, and a band that holds all of that at once.

    A tie is broken at random, so counts and censored rows are uniform too. `weights` are each row's for the draws.
    """
    pit = (weights * (new < y)).sum(axis=0) + rng.random(len(y)) * (weights * (new == y)).sum(axis=0)
    levels = np.linspace(0, 1, PIT_POINTS + 1)
    inner, sd = levels[1:-1], np.sqrt(levels * (1 - levels) / len(y) + 1 / len(y) ** 2)
    uniform = rng.multinomial(len(y), np.diff(levels), PIT_SAMPLES).cumsum(axis=1)[:, :-1] / len(y)
    reach = np.quantile(np.abs((uniform - inner) / sd[1:-1]).max(axis=1), ALARM) * sd
    return levels, np.pad((pit[:, None] <= inner).mean(axis=0) - inner, 1), np.array([-reach, reach])


@dataclass(frozen=True)
class Shares:
    """In each bin: the share observed, the bar of simulated ones, and the gap in their sds."""

    observed: Array
    bar: Array  # (end, bin)
    gap: Array
    simulated_gap: Array  # each simulation's largest

    @classmethod
    def of(cls, observed: Array, simulated: Array, rows: Array) -> "Shares":
        """`simulated` is (draw, bin). One case more in the variance keeps a rare one from alarming."""
        centre, sd = simulated.mean(axis=0), np.sqrt(simulated.var(axis=0) + 1 / np.square(rows))
        gaps = np.abs(simulated - centre) / sd
        return cls(observed, np.quantile(simulated, BAR, axis=0), np.abs(observed - centre) / sd, gaps.max(axis=1))


def alarm_gap(checks: list[Shares]) -> float:
    """The gap that a right model seldom exceeds in any bin of any of these."""
    return float(np.quantile(np.max([own.simulated_gap for own in checks], axis=0), ALARM))


def shares_by_bin(bins: Array, hit: Array, simulated: Array) -> Shares:
    """`bins` run from 0 with none empty, and -1 is in none. `hit` is by row and `simulated` by (draw, row)."""
    members = (bins[:, None] == np.arange(bins.max() + 1)).astype(float)
    rows = members.sum(axis=0)
    return Shares.of(hit @ members / rows, simulated @ members / rows, rows)


def shares_by_prediction(p: Array, hit: Array, simulated: Array, rng: np.random.Generator) -> tuple[Array, Shares]:
    """The mean probability in each bin of it, and the shares there. `p` and `simulated` are (draw, case).

    Each draw sorts the cases by its own probabilities. Their posterior mean has seen each case's outcome, and where
    groups are small, bins of it would miss under a right model.
    """
    shuffled = rng.permutation(len(hit))  # so that ties do not fall in the order of the file
    order = shuffled[np.argsort(p[:, shuffled], axis=1)]
    count = int(np.clip(len(hit) // BIN_ROWS, 2, MOST_BINS))
    starts = np.arange(count) * len(hit) // count
    rows = np.diff(starts, append=len(hit))
    predicted, observed, again = (
        np.add.reduceat(np.take_along_axis(np.broadcast_to(own, p.shape), order, axis=1), starts, 1, float) / rows
        for own in (p, hit, simulated)
    )
    return predicted.mean(axis=0), Shares.of(observed.mean(axis=0), again, rows)
