"""What every family provides.

Shapes: `eta` is (predictor, draw, row), the linear predictors on their link scales. `y` and `known` are
(row,); `known` holds a row's trials or its standard error, and ones in families that have neither.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.families import kernel

# With no event at all, the default prior is centred on this many, so that the data and not it set the upper limit.
UNSEEN_EVENTS = 10.0


@dataclass(frozen=True)
class Location:
    """Where the location predictor lies, as the data suggest; the default priors are scaled to it."""

    working: Array  # y on the link scale less the offset, for a least-squares start
    centre: float
    unit: float
    noise: float = 0.0  # the part of the scatter that is known


@dataclass(frozen=True)
class Scale:
    """A positive parameter beside the location, whose predictor is its logarithm."""

    name: str
    start: float  # on the log scale, as are the next two: the default prior of its level
    centre: float
    sd: float
    prior: str | None = None  # replaces that default where the parameter is constant
    may_be_flat: bool = True  # false where the likelihood levels off, so a flat prior gives no posterior
    slope: float = 1.0  # the scale of its formula's default priors; 2 for a precision, whose log is twice an sd's


@dataclass(frozen=True)
class Family(ABC):
    """One distribution for y given its predictors."""

    name: ClassVar[str]
    link: ClassVar[str]
    kernel: ClassVar[Callable[[], int]]
    scale_name: ClassVar[str | None] = None  # the scale parameter that takes a formula
    discrete: ClassVar[bool] = False
    positive: ClassVar[bool] = False
    takes_classes: ClassVar[bool] = False
    needs_residual: ClassVar[bool] = False  # an exact fit would send the scale to its limit
    spreads_with_scale: ClassVar[bool] = False  # the location's posterior sd is proportional to the scale
    least_squares: ClassVar[bool] = False  # at a constant scale, the data enter only through sums of squares
    robust: ClassVar[bool] = False  # it can set rows aside as outliers, and each choice of those can be a mode
    heavy_tailed: ClassVar[bool] = False  # posterior moments of y need not exist

    classes: tuple[str, ...] = ()  # y holds positions in these; the first is the reference

    @property
    def locations(self) -> tuple[str, ...]:
        """The label of each location predictor: one blank, or the classes after the reference."""
        return ("",)

    @property
    def outputs(self) -> tuple[str, ...]:
        """The labels along the first axis of `mean` and `variance`: one blank, or the classes."""
        return ("",)

    def check(self, y: Array, known: Array) -> None:
        """Refuse a response outside the family's support."""
        if self.positive:
            self._require(y > 0, y, "positive values")
        if self.discrete:
            self._require((y >= 0) & (y == np.round(y)), y, "whole numbers from 0 up")

    def check_known(self, known: Array) -> None:
        """Refuse impossible trials or standard errors."""
        self._require(known >= 0, known, "standard errors of 0 or more")

    def _require(self, fine: Array, values: Array, what: str) -> None:
        if not fine.all():
            raise InputError(
                f"The {self.name} family needs {what}, but {np.count_nonzero(~fine):,} of {len(fine):,} rows "
                f"break that, the first with the value {values[~fine][0]:g}. Mend them or choose another family."
            )

    def encode(self, y: Array, known: Array) -> tuple[Array, Array, Array | float]:
        """The two arrays that the kernel reads, and the part of the log density that only y sets."""
        return y, known, 0.0

    @abstractmethod
    def location(self, y: Array, known: Array, offset: Array) -> Location: ...

    def scales(self, location: Location, residual: float) -> tuple[Scale, ...]:
        """The scale parameters, given the location and the sd of the working residuals."""
        return ()

    @abstractmethod
    def mean(self, eta: Array, known: Array) -> Array:
        """E[y | eta] as (output, draw, row)."""

    @abstractmethod
    def variance(self, eta: Array, known: Array) -> Array:
        """Var[y | eta] as (output, draw, row)."""

    @abstractmethod
    def cdf(self, y: Array, eta: Array, known: Array) -> Array:
        """P(Y <= y | eta) as (draw, row). Counts extend it continuously between the integers, from -1 up."""

    @abstractmethod
    def sample(self, eta: Array, known: Array, rng: np.random.Generator) -> Array:
        """One y for each (draw, row)."""

    @abstractmethod
    def pymc(self, eta: list[Any], known: Array) -> tuple[str, dict[str, Any]]:
        """The name of the PyMC distribution and its arguments, from symbolic predictors."""

    def probabilities(self, eta: Array) -> Array:
        """The class probabilities as (class, draw, row), in families that take classes."""
        return np.stack([expit(-eta[0]), expit(eta[0])])

    def boundary(self, y: Array, known: Array) -> Array | None:
        """As (outcome, row), which outcomes occur in each row, where data can be separated; else None."""
        return None

    def log_density(self, y: Array, eta: Array, known: Array) -> Array:
        """log p(y | eta) as (draw, row)."""
        return self._evaluate(y, eta, known, 1)[0]

    def derivatives(self, y: Array, eta: Array, known: Array) -> tuple[Array, Array, Array]:
        """The log density, its (K, draw, row) gradient in eta and its (K, K, draw, row) Hessian."""
        count = len(eta)
        lines = self._evaluate(y, eta, known, 1 + count + count * (count + 1) // 2)
        larger, smaller = np.maximum.outer(*[range(count)] * 2), np.minimum.outer(*[range(count)] * 2)
        return lines[0], lines[1 : 1 + count], lines[1 + count + larger * (larger + 1) // 2 + smaller]

    def _evaluate(self, y: Array, eta: Array, known: Array, lines: int) -> Array:
        first, second, constant = self.encode(y, known)
        out = np.empty((lines, *eta.shape[1:]))
        arrays = [np.require(array, float, ["C", "W"]) for array in (first, second, eta)]
        kernel.evaluate(type(self).kernel(), *arrays, out)
        out[0] += constant
        return out


def linear_location(working: Array) -> Location:
    """For a location in the units of y (or of log y)."""
    return Location(working, float(working.mean()), float(working.std()) or 1.0)


def log_location(y: Array, offset: Array, nudge: float) -> Location:
    """For a log link. The unit is a factor of e, or more where y spans more."""
    working = np.log(y + nudge) - offset
    shift = offset.max()
    centre = np.log((y.sum() or UNSEEN_EVENTS) / np.exp(offset - shift).sum()) - shift
    return Location(working, float(centre), max(1.0, float(working.std())))
