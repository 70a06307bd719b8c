"""The Laplace approximation: a Gaussian at the mode, on the unconstrained scale.

It takes the exact Hessian, except where weights are not identified: a network has Gauss-Newton's.
"""

from collections.abc import Callable

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.checks import at_most
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.methods.declaring import declares
from bayes_uq.methods.mismatch import Mismatch
from bayes_uq.modelling.density import LatentEffects
from bayes_uq.modelling.parts import BaseModel

JOINT = (
    "The joint mode of the effects and their sds is not what lme4 or INLA use: they integrate the effects out first, "
    "as empirical-bayes and nested-laplace do."
)
AT_THE_MODE = 0.25  # the longest Newton step that is still taken for none, in sds


def _explain(miss: Mismatch) -> list[str]:
    who = "Laplace's Gaussian"
    if isinstance(miss.reference.model.density, LatentEffects):
        return [*miss.off_mode("It is centred on"), JOINT]
    return miss.skew(who) or miss.off_mode("Laplace is centred on") or miss.tails(who)


@declares(Traits(density=True, explain=_explain))
def laplace(model: BaseModel, draws: int, rng: np.random.Generator) -> Fit:
    if not model.identified:
        return _gauss_newton(model, draws, rng, last_layer=False)
    theta, log_q = gaussian_draws(model.centre(), model.mode.curvature.sample, draws, rng)
    return Fit(model, theta, stats={"log_q": log_q}, counts={"passes": 0})


def last_layer_laplace(model: BaseModel, draws: int, rng: np.random.Generator) -> Fit:
    """A network's hidden layers stay at the mode, and its outputs are linear in the rest."""
    return _gauss_newton(model, draws, rng, last_layer=True)


def gaussian_draws(
    mean: Array, scale: Callable[[Array], Array], draws: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """mean + scale(z) as one chain, and the draws' log density up to a constant."""
    z = rng.standard_normal((1, draws, len(mean)))
    return mean + scale(z), -0.5 * np.vecdot(z, z)


def _gauss_newton(model: BaseModel, draws: int, rng: np.random.Generator, last_layer: bool) -> Fit:
    """That curvature belongs to the linearised network, so the fit predicts with it, and has no PSIS."""
    from bayes_uq.methods.trained import as_network
    from bayes_uq.modelling.network.density import gauss_newton, require_small
    from bayes_uq.modelling.network.linearised import Linearised

    name = "Last-layer Laplace" if last_layer else "Laplace"
    network = as_network(model, name)
    span = network.perceptron.last_layer if last_layer else slice(0, network.size)
    require_small(name, span.stop - span.start)
    mode = network.centre()
    try:
        scale = np.linalg.inv(np.linalg.cholesky(gauss_newton(network.target, mode, span))).T
    except np.linalg.LinAlgError:
        raise NotApplicable("The curvature at the network's mode is too steep to be factorised.") from None
    theta = np.tile(mode, (1, draws, 1))
    theta[..., span] = gaussian_draws(mode[span], lambda z: z @ scale.T, draws, rng)[0]
    step = np.linalg.norm(network.derivatives(mode[None])[1][0, span] @ scale)
    checks = (at_most("sds left to the mode", float(step), AT_THE_MODE, ".2g"),)
    if last_layer:
        return Fit(network, theta, checks=checks, notes=("The hidden layers are held at one mode.",))
    note = "It describes one mode, by the Gauss-Newton curvature, and predicts with the network linearised there."
    return Fit(Linearised.about(network, mode), theta, checks=checks, notes=(note,))
