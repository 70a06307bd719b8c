"""Likelihoods of PyMC models that are none of our families, described by SciPy, or not at all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.families.base import Family, Parameter

# By the name of PyMC's distribution: SciPy's, from the parameters in the order that PyMC holds them.
SCIPY: dict[str, Callable[..., Any]] = {
    "Beta": lambda stats, a, b: stats.beta(a, b),
    "Exponential": lambda stats, scale: stats.expon(0, scale),
    "Gumbel": lambda stats, mu, beta: stats.gumbel_r(mu, beta),
    "HalfNormal": lambda stats, low, sigma: stats.halfnorm(low, sigma),
    "InvGamma": lambda stats, alpha, beta: stats.invgamma(alpha, 0, beta),
    "Laplace": lambda stats, mu, b: stats.laplace(mu, b),
    "Logistic": lambda stats, mu, s: stats.logistic(mu, s),
    "SkewNormal": lambda stats, mu, sigma, alpha: stats.skewnorm(alpha, mu, sigma),
    "WeibullBeta": lambda stats, alpha, beta: stats.weibull_min(alpha, 0, beta),
}


@dataclass(frozen=True)
class Opaque(Family):
    """The predictors are the mean of y, then the distribution's own parameters. It has no kernel."""

    parameters = (Parameter("mean"),)

    distribution: str = "unknown"

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.distribution

    def frozen(self, parameters: Array) -> Any:
        from scipy import stats

        return SCIPY[self.distribution](stats, *parameters)

    def predictors(self, parameters: Array) -> Array:
        return np.concatenate([self.frozen(parameters).mean()[None], parameters])

    def mean(self, eta: Array, known: Array) -> Array:
        return eta[:1]

    def variance(self, eta: Array, known: Array) -> Array:
        return self.frozen(eta[1:]).var()[None]

    def cdf(self, y: Array, eta: Array, known: Array) -> Array:
        return self.frozen(eta[1:]).cdf(y)

    def sample(self, eta: Array, known: Array, rng: np.random.Generator) -> Array:
        return self.frozen(eta[1:]).rvs(eta[0].shape, random_state=rng)

    def log_density(self, y: Array, eta: Array, known: Array) -> Array:
        return self.frozen(eta[1:]).logpdf(y)
