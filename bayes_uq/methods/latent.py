"""The approximations that integrate a model's effects out by Laplace's method: as INLA does, and as lme4 does."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp, stdtr, stdtrit

from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.checks import Check, at_least
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.formulas.processes import GaussianProcess
from bayes_uq.methods.declaring import declares
from bayes_uq.methods.mismatch import Mismatch
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.modelling.regression.effects import AT_ZERO
from bayes_uq.modelling.regression.latent.conditional import Conditional
from bayes_uq.modelling.regression.latent.density import LatentDensity
from bayes_uq.modelling.regression.latent.marginal import Marginal, Point, definite
from bayes_uq.progress import progress

POINTS_WORK, FEWEST_POINTS, POINTS_EACH = 3e6, 32, 128
USUAL_DRAWS, MOST_GROWTH = 4000, 4  # more draws get more points, or the error of those would be what is graded
FREEDOM = 5  # of the Student-t from which the points are spread
SMOOTHING = 0.12  # in sds: how far a draw's hyperparameters stray from its point, at no change in their variance
LEAST_SHARE = 0.15
LOWEST_START = 3.0  # below the usual start, in a log sd
NO_GAIN = 1e-5  # in log likelihood, over an sd of exactly 0


def _latent(model: BaseModel, method: str) -> LatentDensity:
    if not isinstance(model.density, LatentDensity):
        raise NotApplicable(
            f"{method} integrates out a formula's group effects and smooths, such as (1 | g) or s(x), under priors "
            "that the fast kernel knows. This model has none, so use laplace."
        )
    return model.density


def _explain_nested(miss: Mismatch) -> list[str]:
    return miss.thin_groups() or miss.skew("a mixture of Gaussians")


@declares(Traits(explain=_explain_nested))
def nested_laplace(model: BaseModel, draws: int, rng: np.random.Generator) -> Fit:
    """A mixture over hyperparameters, which are integrated by weighted quasi-random points.

    At each point the coefficients and effects are Gaussian. Its mean has the first-order correction for skewness,
    without which the coefficients of a logit or log model would be those of the joint mode, and biased.
    """
    density = _latent(model, "Nested Laplace")
    peak, outer = density.peak, ~density.coefficients
    marginal = replace(peak.marginal, tolerance=1e-6)
    wanted = min(POINTS_WORK / density.work, POINTS_EACH * outer.sum()) * np.clip(draws / USUAL_DRAWS, 1, MOST_GROWTH)
    count = int(max(wanted, FEWEST_POINTS, 8 * outer.sum()))
    centre, covariance = np.zeros(outer.sum()), np.linalg.inv(definite(density.around[0]))
    pilot = [count // 2] * int(covariance.diagonal().max() > 0.1**2)  # to find the mass, where it may be skewed
    for attempt, size in enumerate([*pilot, count, count, count]):
        steps, hyper, weights, parts = _weighted_points(marginal, peak, centre, covariance, size, rng)
        (centre, spread), share = _moments(steps, weights), 1 / (weights @ weights)
        covariance = (share * spread + len(centre) * covariance) / (share + len(centre))
        if attempt >= len(pilot) and share >= LEAST_SHARE * count:
            break
    centre, spread = _moments(hyper, weights)
    picks = rng.permutation(
        np.searchsorted(weights.cumsum(), (np.arange(draws) + rng.random()) / draws).clip(max=count - 1)
    )
    theta = np.empty((draws, model.size))
    for k in np.unique(picks):
        (mean, conditional), own = parts[k], np.flatnonzero(picks == k)
        theta[own] = mean + conditional.sample(rng.standard_normal((len(own), model.size)))
    stray = rng.multivariate_normal(0 * centre, spread, draws, check_valid="ignore")
    theta[:, np.flatnonzero(outer)] = centre + np.sqrt(1 - SMOOTHING**2) * (hyper[picks] - centre) + SMOOTHING * stray
    made = {"integrals": sum(pilot) + count * (attempt + 1 - len(pilot))}
    check = at_least("share of the points that count", share / count, LEAST_SHARE, ".2f")
    return Fit(model, theta[None], checks=(check,), counts=made, settings={"points": count})


def _moments(points: Array, weights: Array) -> tuple[Array, Array]:
    centre = weights @ points
    return centre, (points - centre).T * weights @ (points - centre)


def _weighted_points(
    marginal: Marginal, peak: Point, centre: Array, covariance: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array, Array, dict[int, tuple[Array, Conditional]]]:
    """Steps from the peak, their hyperparameters, their weights, and the mean and Gaussian of theta at each.

    A step down in an sd is a share of the sd itself. Its logarithm would have a long, bent tail towards 0.
    """
    outer = ~marginal.inner
    sds = np.isin(np.flatnonzero(outer), marginal.structure.sds)
    steps, logs = _lattice(centre, np.linalg.cholesky(covariance), np.where(sds, -1, -np.inf), count, rng)
    down = np.log1p(steps.clip(-1 + 1e-12, 0)) * sds
    moves, parts = np.where(down < 0, down, steps), {}
    with progress("Integrating", count) as update, np.errstate(all="ignore"):
        for k, move in enumerate(moves):
            if (point := marginal.moved(peak, move)) is not None:
                parts[k] = point.mean, point.conditional
            logs[k] = -np.inf if point is None else point.value - down[k].sum() - logs[k]
            update(k + 1)
    if not parts:
        raise NotApplicable("The effects have no peak at any of the hyperparameters that were tried.")
    return steps, peak.population[outer] + moves, np.exp(logs - logsumexp(logs)), parts


def _lattice(centre: Array, root: Array, lowest: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """A shifted Kronecker lattice as Student-t points that are cut off at `lowest`, and their log density."""
    ratio = np.roots([1, *[0] * (len(centre) - 1), -1, -1]).real.max()  # the golden ratio, in one dimension
    strides = ratio ** -np.arange(1.0, len(centre) + 1) if len(centre) > 1 else np.array([1 / count])
    t, logs = (rng.random(len(centre)) + np.arange(count)[:, None] * strides) % 1, np.zeros(count)
    for j, line in enumerate(root):
        kept = stdtr(FREEDOM, (centre[j] + t[:, :j] @ line[:j] - lowest[j]) / line[j])
        t[:, j] = -stdtrit(FREEDOM, kept * (1 - t[:, j]))
        logs -= np.log(kept) + (FREEDOM + 1) / 2 * np.log1p(t[:, j] ** 2 / FREEDOM)
    return centre + t @ root.T, logs


def _explain_empirical(miss: Mismatch) -> list[str]:
    return (miss.fixed_variances() or miss.no_prior()) + miss.thin_groups()


@declares(Traits(uses_prior=False, explain=_explain_empirical))
def empirical_bayes(model: BaseModel, draws: int, rng: np.random.Generator, reml: bool = True) -> Fit:
    """The hyperparameters stay at their estimate, and the rest is Gaussian about its own, with exactly that mean.

    The estimate is REML's in the normal family, unless `reml` is false, and otherwise maximises Laplace's marginal
    likelihood. Without groups, every coefficient is integrated out of that too, which is mgcv's REML.
    """
    density, inner = _latent(model, "Empirical Bayes"), np.zeros(model.population, bool)
    exact = density.observations.family.restricted  # which it is not at a nonlinear mean
    curves_only = density.clusters is None
    integrated = density.predictors if curves_only else density.predictors[:1]
    if not (reml and (curves_only or exact)):
        integrated = ()
    for predictor in integrated:
        inner[predictor.span] = density.coefficients[predictor.span]
    marginal = density.marginal(inner, prior=False)
    point = _first_point(density, marginal)
    point, converged = density.climbs(marginal, point)[0]
    converged = converged and point.settled
    point, zeros = _with_zeros(marginal, point, density.structure.sds)
    estimated, root = density.coefficients & ~inner, np.zeros((0, 0))
    if estimated.any():
        free = ~np.isin(np.arange(len(inner)), zeros)[~inner]
        covariance = np.linalg.inv(definite(marginal.around(point)[0][np.ix_(free, free)]))
        drawn = estimated[~inner][free]
        root = np.linalg.cholesky(covariance[np.ix_(drawn, drawn)])
    theta = rng.standard_normal((draws, model.size))
    theta -= theta.mean(axis=0)
    for block in blocks(draws, model.size):
        outer = np.zeros((block.stop - block.start, len(inner)))
        outer[:, estimated] = theta[block, np.flatnonzero(estimated)] @ root.T
        theta[block] = point.theta + point.conditional.sample(theta[block], outer if estimated.any() else None)
    units = sum(np.linalg.slogdet(own.basis.to_user)[1] for own in integrated if inner[own.span].any())
    likelihood, laplace = float(point.value + units), not (exact and (marginal.quadratic or not curves_only))
    kind = ("REML" if integrated else "maximum likelihood") + " under Laplace's approximation" * laplace
    notes = [f"It uses no prior. The variances are held at their estimate by {kind} (log likelihood {likelihood:.2f})."]
    notes += [f"It estimates {model.parameter_names[j]} as 0." for j in zeros]
    notes += [
        f"The likelihood does not settle {name}, which is held at the limit of its basis."
        for own in model.effects
        if isinstance(own.term, GaussianProcess)
        for k, name in enumerate(own.length_names)
        if not own.term.length_limits[0, k] < point.population[own.hyper][1 + k] < own.term.length_limits[1, k]
    ]
    check = Check(
        "convergence",
        "passed" if converged else "failed",
        float(converged),
        "the likelihood has " + ("a maximum" if converged else "no maximum that could be found"),
    )
    return Fit(
        model,
        theta[None],
        checks=(check,),
        notes=tuple(notes),
        counts={"integrals": 0},
        settings={"log_likelihood": likelihood},
    )


def _first_point(density: LatentDensity, marginal: Marginal) -> Point:
    """Curves have their peak already. A prior may have put an sd there so low that the likelihood is level."""
    outer, sds = ~marginal.inner, density.structure.sds
    if not density.curves and (outer != density.coefficients).all():
        return density.first_point(marginal)
    start = density.peak if density.curves else density.first_point(density.marginal(density.coefficients))
    step = np.zeros(len(outer))
    step[sds] = np.maximum(density.start[sds] - LOWEST_START - start.population[sds], 0)
    if (point := marginal.moved(start, step[outer])) is None:
        raise NotApplicable("Without a prior, the effects have no peak from which to start.")
    return point


def _with_zeros(marginal: Marginal, point: Point, sds: Array) -> tuple[Point, list[int]]:
    """A logarithm only creeps towards an sd of 0, so try 0 itself for those that the data hardly hold."""
    outer = np.flatnonzero(~marginal.inner)
    zeros: list[int] = []
    for j in np.intersect1d(sds, outer[point.rough_precision.diagonal() < 0.51]):
        trial = marginal.moved(point, (outer == j) * (AT_ZERO - point.population[j]))
        if trial is not None and trial.value > point.value - NO_GAIN:
            trial.population[j] = trial.theta_rest[j] = AT_ZERO
            point, zeros = trial, [*zeros, int(j)]
    return point, zeros
