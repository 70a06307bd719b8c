"""A network's log posterior: its mode, and its Gauss-Newton curvature."""

import itertools
import zlib
from functools import cached_property

import numpy as np

from bayes_uq import limits
from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import NotApplicable
from bayes_uq.families import Family
from bayes_uq.modelling.density import Coordinates, Density, Replicates
from bayes_uq.modelling.network.target import Target
from bayes_uq.modelling.network.training import Training, train
from bayes_uq.numerics.curvature import Dense
from bayes_uq.numerics.modes import Mode, climb, find_mode
from bayes_uq.progress import progress

STARTS = 4
POLISH_STEPS = 20_000
SIMULATED = 100  # responses a row; each row's error then averages out over the rows


class NetworkDensity(Density):
    def __init__(self, target: Target) -> None:
        self.target, self.plan, self._hidden = target, target.plan, len(target.perceptron.widths) > 1
        self.start = target.start
        self.geometry = "many modes" if self._hidden else "near normal"

    def derivatives(self, theta: Array, curvature: Array | bool = False) -> tuple[Array, Array, Array]:
        """The curvature is Gauss-Newton's."""
        values, gradients, none = self.plan.derivatives(theta)
        hessians = [-gauss_newton(self.target, each, slice(None)) for each in theta] if np.any(curvature) else []
        return values, gradients, np.tril(hessians) if hessians else none

    def log_prior(self, theta: Array) -> Array:
        return self.target.log_prior(theta)

    def sample_prior(self, draws: int, rng: np.random.Generator) -> Array:
        return self.target.prior_sd * rng.standard_normal((draws, self.size))

    def _find_modes(self) -> tuple[Mode, ...]:
        """Chains move between the many modes, so no single one whitens the posterior; the prior's sds do."""
        require_small("NUTS", self.size)
        if not self._hidden:
            return (find_mode(self.derivatives, self.start),)
        return (Mode(self.start, Dense(np.diag(1 / self.target.prior_sd)), "a network has many"),)

    @cached_property
    def _best(self) -> Array:
        """Train a few networks, and climb from the best of them to a mode of the posterior itself by L-BFGS."""
        trained = train(self.target, Training(), STARTS, np.random.default_rng(0))
        start, steps = trained[np.nan_to_num(self.derivatives(trained)[0], nan=-np.inf).argmax()], itertools.count()
        options = {"maxiter": POLISH_STEPS, "maxfun": 2 * POLISH_STEPS, "ftol": 1e-11, "maxcor": 30}
        with progress("Finding the mode", POLISH_STEPS) as update:
            return climb(self.derivatives, start, lambda _: update(next(steps)), **options)

    def centre(self) -> Array:
        return self._best if self._hidden else super().centre()

    def refit(self, replicates: Replicates) -> tuple[Array, Array]:
        """Each member is trained towards a mode, from a random start that its data seed."""
        data = replicates.weights if replicates.responses is None else replicates.responses
        rng = np.random.default_rng(zlib.crc32(np.asarray(data).tobytes()))
        theta = train(self.target, Training(), len(replicates), rng, self.target.observations.each(replicates))
        return theta, np.isfinite(theta).all(axis=1)

    def dispersed(self, coordinates: Coordinates, rng: np.random.Generator) -> Array:
        """With hidden layers, a random network, so that each chain has to find the data by its own road."""
        if not self._hidden:
            return super().dispersed(coordinates, rng)
        return (self.target.initial(1, rng)[0] - self.start) / self.target.prior_sd


def require_small(method: str, weights: int) -> None:
    if weights > limits.PARAMETERS.most:
        raise NotApplicable(
            f"{method} takes at most {limits.PARAMETERS.most:,} weights, not {weights:,}. Use fewer units, "
            "or fit the network by deep-ensemble, mc-dropout or swag."
        )


def gauss_newton(target: Target, theta: Array, span: slice) -> Array:
    """The sum over rows of J' F J, plus the prior's precision, for the weights in `span`.

    J is d eta / d theta. F is the information in eta, which unlike the observed curvature is never negative.
    With no hidden layer F is the observed curvature, so that the result is the exact Hessian.
    """
    perceptron, seen, rng = target.perceptron, target.observations, np.random.default_rng(0)
    count, precision = len(perceptron.outputs), np.diag(target.prior_sd[span] ** -2.0)
    for rows in blocks(len(seen.y), count * max(len(theta), count * SIMULATED)):
        inputs, known = target.inputs[:, rows], seen.known[rows]
        eta = perceptron.eta(theta[None], inputs)
        eta[0] += seen.offset[rows]
        if len(perceptron.widths) > 1:
            information = _information(seen.family, eta, known, rng)
        else:
            information = -seen.family.derivatives(seen.y[rows], eta, known)[2][:, :, 0].T
        if seen.weights is not None:
            information *= seen.weights[rows, None, None]
        jacobian = perceptron.jacobian(theta, inputs)[:, :, span].swapaxes(0, 1)
        precision += np.tensordot(jacobian, information @ jacobian, axes=([0, 1], [0, 1]))
    return precision


def _information(family: Family, eta: Array, known: Array, rng: np.random.Generator) -> Array:
    """-E[Hessian in eta] as (row, predictor, predictor), over responses simulated at one draw's `eta`."""
    copies = 1 if family.takes_classes else SIMULATED  # the curvature for a class does not depend on y
    eta, known = np.tile(eta, copies), np.tile(known, copies)
    y = family.sample(eta, known, rng)[0]
    hessian = family.derivatives(np.maximum(y, 1e-300) if family.positive else y, eta, known)[2]
    values, vectors = np.linalg.eigh(-hessian.reshape(len(eta), len(eta), copies, -1).mean(axis=2).T)
    return (vectors * np.maximum(values, 0)[:, None]) @ vectors.swapaxes(1, 2)
