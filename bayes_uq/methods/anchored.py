"""An anchored ensemble: each member is the mode under its own prior centre and its own perturbed data.

That is randomised maximum a posteriori (Bardsley et al. 2014; Pearce et al. 2020), and exact in a linear model with
known noise and normal priors. Noise added to y there adds a random linear term to the log likelihood, whose slope has
the likelihood's curvature as its covariance. That tilt is the perturbation here: every family has one, and it leaves
the residuals, from which the noise's own scale is learnt, as they are.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, replace

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.checks import at_most
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.methods.bootstrap import fit_of_members
from bayes_uq.methods.declaring import declares
from bayes_uq.methods.mismatch import Mismatch
from bayes_uq.methods.trained import MOST_GAIN, NOT_CONVERGED
from bayes_uq.modelling.density import LatentEffects
from bayes_uq.modelling.network.model import Network
from bayes_uq.modelling.network.training import Training, train
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.numerics.newton import Objective, maximise
from bayes_uq.threads import map_blocks

FADE = 2.0  # sds along its tilt, beyond where a Gaussian posterior would put a member, over which the tilt falls to 0
STEPS, RATE = 4000, 0.01  # slower than for a plain mode: at 0.03 the tilts throw a tenth of the members off
ASTRAY = 20.0  # a trained member this many sds of a Gaussian's log density below the median one has run away
RETRAINED = 5
NO_MODE = "did not reach a mode"
LATENT = (
    "An anchored member is a joint mode, and effects whose sds are inferred have none that stands for their "
    "posterior. Use nested-laplace or the bootstrap."
)

type Members = Callable[[int, np.random.Generator], tuple[Array, Array]]  # so many modes, and how each fared


def _explain(miss: Mismatch) -> list[str]:
    if miss.reference.model.density.geometry == "many modes":
        return [
            "Anchoring is exact only in a linear model, which a network with hidden units is not."
        ] * miss.fit.passed
    who = "an anchored ensemble"
    return miss.skew(who) or miss.tails(who)


@declares(Traits(ensemble=True, explain=_explain))
def anchored_ensemble(
    model: BaseModel, draws: int, rng: np.random.Generator, steps: int = STEPS, rate: float = RATE
) -> Fit:
    """`steps` and `rate` are those of training, which only a network with hidden layers needs."""
    training = Training(steps, rate)
    if isinstance(model.density, LatentEffects):
        raise NotApplicable(LATENT)
    if isinstance(model, Network) and model.hidden:
        return _of_networks(model, training, draws, rng)
    theta, found = _in_blocks(_climbed(model), draws, model.density.plan["rows"] + model.size**2, rng)
    return fit_of_members(model, theta, found, NO_MODE)


def _in_blocks(members: Members, count: int, width: int, rng: np.random.Generator) -> tuple[Array, Array]:
    parts = map_blocks(lambda block, rng: members(block.stop - block.start, rng), count, width, "Fitting members", rng)
    return np.vstack([theta for theta, _ in parts]), np.concatenate([found for _, found in parts])


def _climbed(model: BaseModel) -> Members:
    """Newton's method, first under each member's prior, and from there under its tilt too.

    A prior whose centre cannot be moved is tilted with the data, which for a normal prior is the same thing.
    """
    density, centre, mode = model.density, model.centre(), model.mode
    shares, directions = np.linalg.eigh(np.eye(model.size) - mode.scale.T @ density.movable_precision() @ mode.scale)
    root = np.sqrt(np.maximum(shares, 0))[:, None] * directions.T

    def members(count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        objective = density.recentred(count, rng)
        start, anchored = maximise(objective, np.tile(centre, (count, 1)), mode.factor)
        slopes = rng.standard_normal((count, model.size)) @ root  # in the posterior's sds
        reach = np.linalg.norm(slopes, axis=1)
        unit = slopes / np.maximum(reach, 1e-300)[:, None] @ mode.factor.T
        with np.errstate(over="ignore", invalid="ignore"):  # a trial step that overflows is shortened
            theta, found = maximise(_tilted(objective, start, unit, reach), start, mode.factor)
        return theta, anchored & found

    return members


def _tilted(objective: Objective, start: Array, unit: Array, reach: Array) -> Objective:
    """Add reach * u, where u = unit . (theta - start) in sds. A Gaussian posterior then peaks at u = reach.

    Beyond that the tilt fades. Otherwise a likelihood that levels off, as with a rare event or a scale on few rows,
    would leave many members without a mode.
    """

    def tilted(theta: Array, members: Array, second: Array) -> tuple[Array, Array, Array]:
        values, gradients, hessians = objective(theta, members, second)
        along, size = unit[members], reach[members]
        u = np.vecdot(theta - start[members], along)
        beyond = np.maximum(u - size, 0)
        if (bent := second & (beyond > 0)).any():  # the Hessians that were not asked for hold no numbers
            hessians[bent] -= (size[bent] / FADE)[:, None, None] * along[bent, :, None] * along[bent, None]
        return (
            values + size * (u - beyond**2 / (2 * FADE)),
            gradients + (size * (1 - beyond / FADE))[:, None] * along,
            hessians,
        )

    return tilted


def _of_networks(network: Network, training: Training, draws: int, rng: np.random.Generator) -> Fit:
    """Adam, from random starts. A few more members are trained twice, to see what longer training would gain."""
    tilts = _row_tilts(network)

    def members(count: int, rng: np.random.Generator, training: Training = training) -> tuple[Array, Array]:
        each = tilts(count, rng) | {"anchor": network.density.sample_prior(count, rng)}
        theta = train(network.target, training, count, rng, each)
        return theta, np.fmax(network.log_density(theta), -1e300)

    theta, values = _in_blocks(members, draws, 2 * network.size * min(network.rows, training.batch), rng)
    floor = np.quantile(values, 0.5, method="higher") - ASTRAY * np.sqrt(network.size / 2)
    fit = fit_of_members(network, theta, values > floor, NO_MODE)
    longer = replace(training, steps=training.steps + STEPS)
    before, after = (members(RETRAINED, deepcopy(rng), each)[1] for each in (training, longer))
    gain = max(float(np.median(after - before)), 0) / max(network.rows, network.size)
    check = at_most("gain a row from further training", gain, MOST_GAIN, ".2g")
    notes = fit.notes if check.passed else (NOT_CONVERGED, *fit.notes)
    return replace(fit, checks=(*fit.checks, check), notes=notes, settings=asdict(training))


def _row_tilts(network: Network) -> Callable[[int, np.random.Generator], dict[str, Array]]:
    """Each row is tilted by the score of a response drawn at the best mode, whose variance is its Fisher information.

    Subtracting that score asks the rows to be as far from a member as the drawn ones are from the mode, so a scale
    keeps its size. For the location of counts and classes it is added, which keeps their totals from going negative.
    """
    seen, locations = network.observations, network.perceptron.locations
    family, eta = seen.family, network.target.eta(network.centre()[None])
    factors = np.full(eta.shape, -1.0)
    factors[:locations] = 1 if family.discrete else -1
    scale = {"tilted_at": eta[1, 0], "spreads": family.spreads_with_scale} if len(eta) > locations else {}
    if seen.weights is not None:
        factors /= np.sqrt(np.where(seen.weights > 0, seen.weights, 1))

    def tilts(count: int, rng: np.random.Generator) -> dict[str, Array]:
        drawn = family.sample(eta.repeat(count, axis=1), seen.known, rng)
        drawn = np.maximum(drawn, 1e-300) if family.positive else drawn
        scores = np.hstack([family.derivatives(y, eta, seen.known)[1] for y in drawn])
        shared = {name: np.array([value] * count) for name, value in scale.items()}
        return {"tilt": (factors * scores).swapaxes(0, 1), **shared}

    return tilts
