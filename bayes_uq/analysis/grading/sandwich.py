"""Whether a bootstrap differs from the posterior because the model is wrong.

Resampling rows estimates the sandwich H^-1 J H^-1, and the posterior has the covariance H^-1. They are equal
when the model is right, but only on average, so the gap is set beside that of data simulated from the fit.
That explains a bootstrap's verdict. It gives none on the model, which is for `scores` alone.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayes_uq.analysis.grading.evidence import Tolerance
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable
from bayes_uq.fits.fit import Fit
from bayes_uq.modelling.density import RowScores
from bayes_uq.modelling.parts import BaseModel

SIMULATIONS = 99  # a gap above all of these has a chance of 1% under the model
FEWER_SIMULATIONS, LARGE = 39, 10_000_000  # where rows times parameters squared is large
FEWEST_SIMULATIONS, FAR = 19, 2.0  # which are enough for a gap this many times their largest
FEWEST_MEMBERS = 100
PRIOR_LED = 0.1  # the prior's share of the curvature from which a gap says nothing of the likelihood


@dataclass(frozen=True)
class Sandwich:
    """All in the direction where the sandwich is farthest from the posterior, in the posterior's sds."""

    ratio: float  # the sandwich's sd
    bootstrap_ratio: float
    followed: bool  # whether the bootstrap's sd is the sandwich's
    prior_share: float  # of the posterior's curvature, which no resampling varies
    gap: float  # the root sum of squares of the log sd ratios, over the directions that the data lead
    gap_by_chance: float  # the largest in the simulations
    simulations: int

    @property
    def blames_model(self) -> bool:
        return self.followed and self.gap > self.gap_by_chance


def sandwich(fit: Fit, tolerance: Tolerance) -> Sandwich | None:
    """None unless the fit resamples rows, and the sandwich lies near or past the tolerance."""
    model = fit.model
    if not follows_sandwich(fit) or len(fit) < FEWEST_MEMBERS:
        return None
    try:
        log_ratios, directions, shares = _log_ratios(model)
    except NotApplicable:
        return None
    worst = np.abs(log_ratios).argmax()
    if abs(log_ratios[worst]) < np.log1p(tolerance.sd) / 2:
        return None
    seen = float(np.std(fit.draws @ model.mode.factor @ directions[:, worst]))
    apart = abs(np.log(seen) - log_ratios[worst])
    followed = apart < np.log1p(tolerance.sd) + 2 / np.sqrt(2 * len(fit)) and apart < abs(np.log(seen))
    testable = followed and shares[worst] < PRIOR_LED
    gap = _gap(log_ratios, shares)
    gaps = _simulated_gaps(model, gap, fit.stream("sandwich")) if testable else []
    by_chance = max(gaps, default=np.inf)
    return Sandwich(
        float(np.exp(log_ratios[worst])), seen, bool(followed), float(shares[worst]), gap, by_chance, len(gaps)
    )


class Along(NamedTuple):
    """For one quantity, with sds as ratios to the reference's."""

    ratio: float  # the sandwich's sd
    with_prior: float  # the same, if resamples varied the prior as they do the rows
    prior_share: float


def sandwich_along(reference: Fit, values: Array) -> Along | None:
    """For the quantity that has these `values` in the reference's draws, taken as linear in theta."""
    model = reference.model
    if not (isinstance(model.density, RowScores) and model.mode.found and len(values) > 8 * model.size):
        return None
    white = reference.draws @ model.mode.factor
    slope = np.linalg.lstsq(white - white.mean(axis=0), (values - values.mean()) / values.std())[0]
    step = model.mode.scale @ slope
    variance = step @ model.density.score_products(model.centre()) @ step
    share = float(_prior_shares(model, step[None] / np.linalg.norm(slope))[0])
    return Along(np.sqrt(variance), np.sqrt(variance + share * slope @ slope), share)


def follows_sandwich(fit: Fit) -> bool:
    single_rows = fit.traits.resamples_rows and fit.options.get("groups") is None
    return single_rows and fit.model.predicts and not fit.model.groups


def _prior_shares(model: BaseModel, steps: Array) -> Array:
    """Of the curvature at the mode, along (step, size) `steps` of one sd."""
    logs = model.density.log_prior(model.centre() + 0.1 * np.vstack([0 * steps[:1], steps, -steps]))
    return (2 * logs[0] - logs[1:].reshape(2, -1).sum(axis=0)) / 0.1**2


def _log_ratios(model: BaseModel) -> tuple[Array, Array, Array]:
    """Along each principal direction: the log of the sandwich's sd over the posterior's, it, and the prior's share."""
    if not isinstance(model.density, RowScores):
        raise NotApplicable("This kind of model gives no gradient for each row.")
    products, scale = model.density.score_products(model.centre()), model.mode.scale
    variances, directions = np.linalg.eigh(scale.T @ products @ scale)
    return np.log(np.maximum(variances, 1e-12)) / 2, directions, _prior_shares(model, (scale @ directions).T)


def _gap(log_ratios: Array, shares: Array) -> float:
    return float(np.linalg.norm(log_ratios[shares < PRIOR_LED]))


def _simulated_gaps(model: BaseModel, seen: float, rng: np.random.Generator) -> list[float]:
    """Up to the first that is as large as the one `seen`, which settles the question."""
    try:
        model = model.unweighted()
    except NotApplicable:
        return []
    fitted = [predictive for _, predictive in model.predict(model.centre()[None], model.data)]
    gaps = []
    for _round in range(SIMULATIONS if model.rows * model.size**2 < LARGE else FEWER_SIMULATIONS):
        y = np.concatenate([predictive.sample(rng)[0] for predictive in fitted])
        try:
            other = model.with_response(y)
            other.density.skip_search(model.centre())
            log_ratios, _, shares = _log_ratios(other)
            gaps.append(_gap(log_ratios, shares))
        except InputError:  # data on which the model has no mode: as bad a gap as any
            gaps.append(np.inf)
        if gaps[-1] >= seen or (len(gaps) >= FEWEST_SIMULATIONS and seen > FAR * max(gaps)):
            break
    return gaps
