"""The Laplace approximation: a Gaussian at the mode, with the exact Hessian, on the unconstrained scale."""

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.methods.result import Fit
from bayes_uq.modelling.base import BaseModel


def laplace(model: BaseModel, draws: int, rng: np.random.Generator) -> Fit:
    theta, log_q = gaussian_draws(model.centre(), model.mode.scale, draws, rng)
    return Fit(model, theta, stats={"log_q": log_q})


def gaussian_draws(mean: Array, scale: Array, draws: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """mean + scale @ z as one chain, and the draws' log density up to a constant."""
    z = rng.standard_normal((1, draws, len(mean)))
    return mean + z @ scale.T, -0.5 * np.vecdot(z, z)
