"""A network's mode, and the Gauss-Newton curvature of its log posterior."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from bayes_uq.arrays import Array, blocks
from bayes_uq.families import Family
from bayes_uq.modelling.network.training import Training, train
from bayes_uq.progress import progress

if TYPE_CHECKING:
    from bayes_uq.modelling.network.model import Network

STARTS = 4
POLISH_STEPS = 20_000
SIMULATED = 100  # responses a row; each row's error then averages out over the rows


def best_mode(network: "Network") -> Array:
    """Train a few networks, and climb from the best of them to a mode of the posterior itself by L-BFGS."""
    from scipy.optimize import minimize

    def loss(theta: Array) -> tuple[float, Array]:
        (value,), (gradient,), _ = network.derivatives(theta[None])
        return (-value, -gradient) if np.isfinite(value + gradient.sum()) else (1e100, theta)

    trained = train(network, Training(), STARTS, np.random.default_rng(0))
    start = trained[np.nan_to_num(network.log_density(trained), nan=-np.inf).argmax()]
    options = {"maxiter": POLISH_STEPS, "maxfun": 2 * POLISH_STEPS, "ftol": 1e-11, "maxcor": 30}
    with progress("Finding the mode", POLISH_STEPS) as update:
        steps = itertools.count()
        return minimize(
            loss, start, jac=True, method="L-BFGS-B", options=options, callback=lambda _: update(next(steps))
        ).x


def gauss_newton(network: "Network", theta: Array, span: slice) -> Array:
    """The sum over rows of J' F J, plus the prior's precision, for the weights in `span`.

    J is d eta / d theta. F is the information in eta, which unlike the observed curvature is never negative.
    With no hidden layer F is the observed curvature, so that the result is the exact Hessian.
    """
    perceptron, family, rng = network.perceptron, network.family, np.random.default_rng(0)
    count, precision = len(perceptron.outputs), np.diag(network.prior_sd[span] ** -2.0)
    offset = network.offset_of(network.data)
    for rows in blocks(network.rows, count * max(network.size, count * SIMULATED)):
        inputs, known = network.standardised[:, rows], network.known[rows]
        eta = perceptron.eta(theta[None], inputs)
        eta[0] += offset[rows]
        if network.hidden:
            information = _information(family, eta, known, rng)
        else:
            information = -family.derivatives(network.y[rows], eta, known)[2][:, :, 0].T
        if network.weights is not None:
            information *= network.weights[rows, None, None]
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
