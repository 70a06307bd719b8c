"""The categorical (softmax) family: one predictor for each class after the first, its log odds against that."""

from typing import Any

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.families.base import Family, Location, Parameter
from bayes_uq.families.kernel import BLOCK, LINE
from bayes_uq.native.compiling import entry_point
from bayes_uq.native.elementary import exp, log
from bayes_uq.native.memory import DOUBLE, doubles, free, malloc


def _categorical(first: int, apart: int, table: int, rows: int, predictors: int, curvature: int) -> int:
    y, logp, gradient = doubles(first), doubles(table + predictors * LINE), table + (predictors + 1) * LINE
    scratch = malloc(3 * BLOCK * DOUBLE)
    top, others = doubles(scratch), doubles(scratch + BLOCK * DOUBLE)  # others: weights of unseen classes
    total = doubles(scratch + 2 * BLOCK * DOUBLE)
    for i in range(rows):
        top[i] = 0.0
    for k in range(predictors):
        eta = doubles(table + k * LINE)
        for i in range(rows):
            top[i] = eta[i] if eta[i] > top[i] else top[i]
    for i in range(rows):
        total[i], logp[i] = exp(-top[i]), -top[i]
        others[i] = 0.0 if y[i] == 0.0 else total[i]
    for k in range(predictors):
        eta, weight = doubles(table + k * LINE), doubles(gradient + k * LINE)
        for i in range(rows):
            weight[i] = exp(eta[i] - top[i])
            total[i] += weight[i]
        for i in range(rows):
            others[i] += 0.0 if y[i] == k + 1.0 else weight[i]
            logp[i] += eta[i] if y[i] == k + 1.0 else 0.0
    for i in range(rows):
        logp[i] -= log(total[i])
        total[i] = 1.0 / total[i]
    hessian = gradient + predictors * LINE
    for k in range(predictors if curvature else 0):
        weight = doubles(gradient + k * LINE)
        for j in range(k + 1):
            other, out = doubles(gradient + j * LINE), doubles(hessian + (k * (k + 1) // 2 + j) * LINE)
            for i in range(rows):
                out[i] = weight[i] * total[i] * (other[i] * total[i] - (1.0 if j == k else 0.0))
    for k in range(predictors):
        weight = doubles(gradient + k * LINE)
        for i in range(rows):
            weight[i] = (others[i] if y[i] == k + 1.0 else -weight[i]) * total[i]
    free(scratch)
    return 0


class Categorical(Family):
    name = "categorical"
    parameters = (Parameter("p", "softmax"),)
    kernel = entry_point(_categorical)
    discrete = True
    several_peaks = False
    takes_classes = True

    @property
    def locations(self) -> tuple[str, ...]:
        return self.classes[1:]

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.classes

    def location(self, y: Array, known: Array, offset: Array) -> Location:
        return Location(np.zeros(len(y)), 0.0, 1.0)

    def boundary(self, y: Array, known: Array) -> Array | None:
        return y == np.arange(len(self.classes))[:, None]

    def probabilities(self, eta: Array) -> Array:
        top = eta.max(axis=0, initial=0)
        chances = np.empty_like(eta, float, shape=(len(eta) + 1, *eta.shape[1:]))
        chances[0], chances[1:] = -top, eta - top
        np.exp(chances, out=chances)
        return np.divide(chances, chances.sum(axis=0), out=chances)

    def mean(self, eta: Array, known: Array) -> Array:
        return self.probabilities(eta)

    def variance(self, eta: Array, known: Array) -> Array:
        return self.moments(eta, known)[1]

    def moments(self, eta: Array, known: Array) -> tuple[Array, Array]:
        return (p := self.probabilities(eta)), p * (1 - p)

    def cdf(self, y: Array, eta: Array, known: Array) -> Array:
        return (self.probabilities(eta) * (np.arange(len(eta) + 1)[:, None, None] <= y)).sum(axis=0)

    def sample(self, eta: Array, known: Array, rng: np.random.Generator) -> Array:
        below = self.probabilities(eta)[:-1].cumsum(axis=0)
        return (rng.random(eta[0].shape) >= below).sum(axis=0).astype(float)

    def pymc(self, eta: list[Any], known: Array) -> tuple[str, dict[str, Any]]:
        import pytensor.tensor as pt

        return "Categorical", {"logit_p": pt.stack([pt.zeros_like(eta[0]), *eta], axis=1)}
