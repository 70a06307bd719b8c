"""Importance sampling from an approximation that has a density: its k-hat, and its correction."""

from dataclasses import replace

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.checks import ESS_LIMIT, Check, at_least, at_most
from bayes_uq.fits.fit import Fit
from bayes_uq.numerics.pareto import khat_limit, smooth, systematic
from bayes_uq.threads import map_blocks

CORRECTED = "+psis"


def log_posterior(fit: Fit) -> Array:
    """The log density at each draw, which a sampler has recorded already."""
    if "lp" in fit.stats:
        return fit.stats["lp"].ravel()
    model, draws = fit.model, fit.draws
    return np.concatenate(map_blocks(lambda block, _: model.log_density(draws[block]), len(fit), model.rows, "Weights"))


def importance_weights(fit: Fit) -> tuple[Array, float]:
    """The Pareto-smoothed weights that turn the draws into the posterior's, and their k-hat."""
    target = log_posterior(fit)
    ratios = np.where(np.isnan(target), -np.inf, target) - fit.stats["log_q"].ravel()
    (logs,), (khat,) = smooth(ratios[None])
    return np.exp(logs), float(khat)


def resample(weights: Array, rng: np.random.Generator) -> Array:
    """As many positions as there are weights, which add up to 1, each picked in proportion to its weight.

    Systematic resampling keeps a draw's copies side by side, so their autocorrelation carries the lost
    precision into every Monte Carlo error.
    """
    return systematic(weights[None], len(weights), rng.random())[0]


def weight_checks(weights: Array) -> tuple[Check, ...]:
    """Of weights that came with another tool's draws. Counts of repeats have ties, and no tail to fit."""
    worth = at_least("effective draws under the weights", 1 / np.sum(weights**2), ESS_LIMIT, ",.0f")
    used = weights[weights > 0]
    if len(np.unique(used)) < len(used) / 10:
        return (worth,)
    khat = smooth(np.log(used)[None])[1][0]
    return worth, at_most("k-hat of the weights", max(khat, -1.0), khat_limit(max(len(used), 2)), ".2f")


def corrected(fit: Fit, rng: np.random.Generator) -> Fit:
    """Resample the draws by their weights."""
    if "log_q" not in fit.stats:
        raise NotApplicable(f"PSIS needs the density of the draws, and {fit.method} has none.")
    weights, khat = importance_weights(fit)
    if not np.isfinite(weights).all():
        raise NotApplicable(f"The posterior density is 0 or not finite at the draws of {fit.method}.")
    return replace(
        fit,
        method=fit.method + CORRECTED,
        theta=fit.draws[resample(weights, rng)][None],
        correlated=True,
        stats={},
        traits=replace(fit.traits, density=False, explain=None),  # its ways of failing are what the weights correct
        checks=(*fit.checks, at_most("PSIS k-hat", max(khat, -1.0), khat_limit(len(fit)), ".2f")),
        notes=(*fit.notes, f"Corrected by PSIS; the weights are worth {1 / np.sum(weights**2):,.0f} draws."),
    )
