"""The binomial and Bernoulli families: one predictor, the log odds of a success."""

from typing import Any

import numpy as np
from scipy.special import betainc, expit, gammaln

from bayes_uq.arrays import Array
from bayes_uq.families.base import UNSEEN_EVENTS, Encoded, Family, Location, Parameter
from bayes_uq.families.kernel import store
from bayes_uq.native.compiling import entry_point
from bayes_uq.native.elementary import logistic_parts
from bayes_uq.native.memory import doubles

RARE = (2.0, 4.0)  # overall log odds, between which the default prior's centre moves from 0 to them


def _binomial(first: int, apart: int, table: int, rows: int, predictors: int, curvature: int) -> int:
    successes, failures, work = doubles(first), doubles(first + apart), doubles(table)
    for i in range(rows):
        eta = work[i]
        likely, unlikely, spread = logistic_parts(eta)
        trials = successes[i] + failures[i]
        against = failures[i] if eta > 0.0 else successes[i]
        pull = trials * unlikely - against
        store(work, 1, i, (-against * abs(eta) - trials * spread, pull if eta > 0.0 else -pull))
        if curvature:
            store(work, 3, i, (-trials * unlikely * likely,))
    return 0


class Binomial(Family):
    name = "binomial"
    parameters = (Parameter("p", "logit"),)
    kernel = entry_point(_binomial)
    discrete = True
    several_peaks = False

    def check_known(self, known: Array) -> None:
        self._require((known >= 1) & (known == np.round(known)), known, "whole numbers of trials from 1 up")

    def check(self, y: Array, known: Array) -> None:
        super().check(y, known)
        self._require(y <= known, y, "no more successes than trials")

    def encode(self, y: Array, known: Array) -> Encoded:
        return (y, known - y), gammaln(known + 1) - gammaln(y + 1) - gammaln(known - y + 1)

    def location(self, y: Array, known: Array, offset: Array) -> Location:
        """Even odds are the centre, unless one outcome is so rare that they would make the prior a strong one."""
        overall = np.log((y.sum() + 0.5) / ((known - y).sum() + 0.5))
        if not (y.any() and (known - y).any()):
            overall = np.sign(overall) * np.log(max(1, known.sum() / UNSEEN_EVENTS))
        centre = np.interp(abs(overall), RARE, (0, 1)) * overall - offset.mean()
        return Location(np.log((y + 0.5) / (known - y + 0.5)) - offset, 0.0 + float(centre), 1.0)

    def boundary(self, y: Array, known: Array) -> Array | None:
        return np.stack([y < known, y > 0])

    def mean(self, eta: Array, known: Array) -> Array:
        return known * expit(eta)

    def variance(self, eta: Array, known: Array) -> Array:
        return known * expit(eta) * expit(-eta)

    def cdf(self, y: Array, eta: Array, known: Array) -> Array:
        return np.where(y >= known, 1.0, np.where(y > -1, betainc(known - y, y + 1, expit(-eta[0])), 0.0))

    def sample(self, eta: Array, known: Array, rng: np.random.Generator) -> Array:
        return rng.binomial(known.astype(np.int64), expit(eta[0])).astype(float)

    def pymc(self, eta: list[Any], known: Array) -> tuple[str, dict[str, Any]]:
        return "Binomial", {"n": known.astype(np.int64), "logit_p": eta[0]}


class Bernoulli(Binomial):
    name = "bernoulli"
    takes_classes = True

    def encode(self, y: Array, known: Array) -> Encoded:
        return (y, 1 - y), 0.0

    def pymc(self, eta: list[Any], known: Array) -> tuple[str, dict[str, Any]]:
        return "Bernoulli", {"logit_p": eta[0]}
