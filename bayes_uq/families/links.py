"""The links of a probability. Each is the inverse of a distribution's CDF."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from bayes_uq.arrays import Array
from bayes_uq.families.base import UNSEEN_EVENTS, Family

RARE = (2.0, 4.0)  # overall log odds, between which the default prior's centre moves from 0 to them


@dataclass(frozen=True)
class Link:
    unit: float  # its distribution's sd over the logistic's, so that default priors say the same under each link
    quantile: Callable[[Any], Any]
    cdf: Callable[[Array], Array]
    rest: Callable[[Array], Array]  # 1 - cdf, with all of its digits
    log_odds: Callable[[Any], Any]  # of the cdf, at a tensor


def _probit_odds(x: Any) -> Any:
    import pymc as pm

    return pm.logcdf(pm.Normal.dist(), x) - pm.logcdf(pm.Normal.dist(), -x)


def _cloglog_odds(x: Any) -> Any:
    import pytensor.tensor as pt

    return pt.log1mexp(-pt.exp(x)) + pt.exp(x)


def _logistic(x: Array) -> Array:
    """NumPy's exp is vectorised, and SciPy's expit is not."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-x))


def _hazard(x: Array) -> Array:
    return np.exp(np.minimum(x, 700))


LINKS = {
    "logit": Link(1.0, logit, _logistic, lambda x: _logistic(-x), lambda x: x),
    "probit": Link(3**0.5 / np.pi, ndtri, ndtr, lambda x: ndtr(-x), _probit_odds),
    "cloglog": Link(
        0.5**0.5,
        lambda p: np.log(-np.log1p(-p)),
        lambda x: -np.expm1(-_hazard(x)),
        lambda x: np.exp(-_hazard(x)),
        _cloglog_odds,
    ),
}


@dataclass(frozen=True)
class Linked(Family):
    """A family whose link can be chosen."""

    links = tuple(LINKS)

    chosen: str = "logit"

    @property
    def curve(self) -> Link:
        return LINKS[self.chosen]

    def centre(self, events: float, others: float) -> float:
        """Even odds, unless one outcome is so rare that they would make a default prior a strong one."""
        overall = np.log((events + 0.5) / (others + 0.5))
        if not (events and others):
            overall = np.sign(overall) * np.log(max(1, (events + others) / UNSEEN_EVENTS))
        return float(self.curve.quantile(expit(np.interp(abs(overall), RARE, (0, 1)) * overall)))
