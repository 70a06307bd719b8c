"""What every family provides.

Shapes: `eta` is (predictor, draw, row), the linear predictors on their link scales. `y` and `known` are
(row,); `known` holds a row's trials or its standard error, and ones in families that have neither.
Censoring adds each row's limits to it (families/censored.py).
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, logit

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable
from bayes_uq.families import kernel
from bayes_uq.native.compiling import EntryPoint

type Encoded = tuple[tuple[Array, ...], Array | float]

# With no event at all, the default prior is centred on this many, so that the data and not it set the upper limit.
UNSEEN_EVENTS = 10.0


@dataclass(frozen=True)
class Parameter:
    """Its linear predictor is link(parameter)."""

    name: str
    link: str = "identity"  # or "log", "logit"
    levels_off: bool = False  # the likelihood does, far out, and yet a flat prior is allowed for the sake of its peak


@dataclass(frozen=True)
class Location:
    """Where the location predictor lies, as the data suggest; the default priors are scaled to it."""

    working: Array  # y on the link scale less the offset, for a least-squares start
    centre: float
    unit: float
    noise: float = 0.0  # the part of the scatter that is known
    starts: tuple[float, ...] = ()  # anything else of y that the family's `scales` needs


@dataclass(frozen=True)
class Scale:
    """The start and the default prior of a parameter beside the location."""

    name: str
    start: float  # on the link scale, as are the next two: the default prior of its level
    centre: float
    sd: float
    prior: str | None = None  # replaces that default where the parameter is constant
    may_be_flat: bool = True  # false where the likelihood levels off, so a flat prior gives no posterior
    slope: float = 1.5  # the scale of its formula's default priors; 3 for a precision, whose log is twice an sd's


@dataclass(frozen=True)
class Family:
    """One distribution for y given its predictors.

    `name`, `parameters` and `pymc` are enough to make one work, and the other defaults below are derived from them.
    A `kernel` of its own, and its moments in closed form, make it fast.
    """

    name: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]]  # the location first; each can have a formula
    discrete: ClassVar[bool] = False
    positive: ClassVar[bool] = False
    ceiling: ClassVar[float] = np.inf  # of a continuous y
    takes_classes: ClassVar[bool] = False
    ordered: ClassVar[bool] = False  # its classes are, and cuts between them take the intercept's place
    extra_zeros: ClassVar[bool] = False  # its last parameter is the chance that a count can only be 0
    links: ClassVar[tuple[str, ...]] = ()  # those to choose from, if there is a choice
    needs_residual: ClassVar[bool] = False  # an exact fit would send the scale to its limit
    spreads_with_scale: ClassVar[bool] = False  # the location's posterior sd is proportional to the scale
    least_squares: ClassVar[bool] = False  # at a constant scale, the data enter only through sums of squares
    several_peaks: ClassVar[bool] = True  # false where, with constant scales, the likelihood is known to have one
    restricted: ClassVar[bool] = False  # the location integrates out exactly, so variances have REML estimates
    robust: ClassVar[bool] = False  # it can set rows aside as outliers, and each choice of those can be a mode
    heavy_tailed: ClassVar[bool] = False  # posterior moments of y need not exist

    classes: tuple[str, ...] = ()  # y holds positions in these; the first is the reference

    @property
    def link(self) -> str:
        return self.parameters[0].link

    @property
    def bounded(self) -> bool:
        """Whether the mean of y lies between 0 and 1, or is a known multiple of one that does."""
        return self.link in ("logit", "probit", "cloglog", "softmax")

    @property
    def shifts(self) -> bool:
        """Whether the location only moves y, and leaves its spread as it is."""
        return self.link == "identity" and self.spreads_with_scale and not self.positive

    @property
    def sd_power(self) -> float:
        """The location's posterior sd is proportional to this power of the parameter after it."""
        return float(self.spreads_with_scale)

    @property
    def scale_name(self) -> str | None:
        """The parameter that sets the spread of y. It is the first after the location."""
        return self.parameters[1].name if self.parameters[1:] else None

    @property
    def kernel(self) -> EntryPoint:
        """As families/kernel.py specifies."""
        return _derived(self).kernel

    @property
    def censored_kernel(self) -> EntryPoint:
        """The same with a further array first: -1 where y is at most its value, 1 where at least, and otherwise 0."""
        return _derived(self).censored_kernel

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

    def _require(
        self, fine: Array, values: Array, what: str, advice: str = "Correct them or choose another family."
    ) -> None:
        if not fine.all():
            raise InputError(
                f"The {self.name} family needs {what}, but {np.count_nonzero(~fine):,} of {len(fine):,} rows "
                f"fail that, the first with the value {values[~fine][0]:g}. {advice}"
            )

    def sides(self, y: Array, known: Array) -> Array:
        """-1 where y is censored on the left, 1 where on the right, and otherwise 0."""
        return np.zeros(np.shape(y))

    def seen(self, y: Array, known: Array) -> Array:
        """What would be recorded of these values."""
        return y

    def uncensored(self, known: Array) -> tuple["Family", Array]:
        """The family of y itself, and its `known`."""
        return self, known

    def encode(self, y: Array, known: Array) -> Encoded:
        """The arrays that the kernel reads, and the part of the log density that only y sets."""
        return (y, known), 0.0

    def response(self, y: Array, known: Array) -> tuple[Array, Array | float]:
        """The same, with the arrays as (..., array, row)."""
        arrays, constant = self.encode(y, known)
        return np.stack(np.broadcast_arrays(*arrays), axis=-2, dtype=float), constant

    def location(self, y: Array, known: Array, offset: Array) -> Location:
        if self.link == "log":
            return log_location(y, offset, nudge=0.5 * self.discrete)
        if self.link == "logit":
            return Location(logit(np.clip(y / known, 0.01, 0.99)) - offset, -float(offset.mean()), 1.0)
        return linear_location(y - offset)

    def scales(self, location: Location, residual: float) -> tuple[Scale, ...]:
        """The other parameters, given the location and the sd of the working residuals."""
        own = {"log": np.log(location.unit)} if self.link == "identity" else {}  # it may be in y's units
        return tuple(Scale(p.name, own.get(p.link, 0.0), own.get(p.link, 0.0), 5.0) for p in self.parameters[1:])

    def mean(self, eta: Array, known: Array) -> Array:
        """E[y | eta] as (output, draw, row)."""
        return _derived(self).mean(eta, known)[None]

    def variance(self, eta: Array, known: Array) -> Array:
        """Var[y | eta] as (output, draw, row)."""
        return _derived(self).variance(eta, known, self.mean(eta, known)[0])[None]

    def moments(self, eta: Array, known: Array) -> tuple[Array, Array]:
        """Both, for a family in which they share their work."""
        return self.mean(eta, known), self.variance(eta, known)

    def with_moments(self, mean: Array, sd: Array) -> list[Array] | None:
        """The predictors that give this mean and sd, where the links alone do not show them."""
        return None

    def cdf(self, y: Array, eta: Array, known: Array) -> Array:
        """P(Y <= y | eta) as (draw, row). Counts extend it continuously between the integers, from -1 up."""
        if not self.discrete:
            return _derived(self).cdf(y, eta, known)
        low, high = (_derived(self).cdf(np.floor(y) + step, eta, known) for step in (0, 1))
        return low + (high - low) * (y % 1)

    def below(self, y: Array, eta: Array, known: Array) -> Array:
        """P(Y < y | eta)."""
        return self.cdf(y - self.discrete, eta, known)

    def sample(self, eta: Array, known: Array, rng: np.random.Generator) -> Array:
        """One y for each (draw, row)."""
        return _derived(self).sample(eta, known, rng)

    def pymc(self, eta: list[Any], known: Any) -> tuple[str, dict[str, Any]]:
        """The name of the PyMC distribution and its arguments, from symbolic predictors."""
        raise NotApplicable(f"The {self.name} family has no PyMC form.")

    def probabilities(self, eta: Array) -> Array:
        """The class probabilities as (class, draw, row), in families that take classes."""
        return np.stack([expit(-eta[0]), expit(eta[0])])

    def boundary(self, y: Array, known: Array) -> Array | None:
        """As (outcome, row), which outcomes occur in each row, where data can be separated; else None."""
        return None

    def log_density(self, y: Array, eta: Array, known: Array) -> Array:
        """log p(y | eta) as (draw, row)."""
        return self._evaluate(y, eta, known, 1)[0]

    def gradient(self, y: Array, eta: Array, known: Array) -> tuple[Array, Array]:
        """The same with its (K, draw, row) gradient in eta."""
        lines = self._evaluate(y, eta, known, 1 + len(eta))
        return lines[0], lines[1:]

    def derivatives(self, y: Array, eta: Array, known: Array) -> tuple[Array, Array, Array]:
        """The log density, its (K, draw, row) gradient in eta and its (K, K, draw, row) Hessian."""
        count = len(eta)
        lines = self._evaluate(y, eta, known, 1 + count + count * (count + 1) // 2)
        larger, smaller = np.maximum.outer(*[range(count)] * 2), np.minimum.outer(*[range(count)] * 2)
        return lines[0], lines[1 : 1 + count], lines[1 + count + larger * (larger + 1) // 2 + smaller]

    def _evaluate(self, y: Array, eta: Array, known: Array, lines: int) -> Array:
        response, constant = self.response(y, known)
        out = kernel.evaluate(self.kernel, response, eta, lines)
        out[0] += constant
        return out


@cache
def _derived(family: Family) -> Any:
    from bayes_uq.families.derived import Derived

    return Derived(family.name, family.pymc, len(family.parameters))


def once(eta: Array) -> Array:
    """Predictors with a single row, if all rows share them, so that what depends on them alone is worked out once."""
    return eta[..., :1] if (eta == eta[..., :1]).all() else eta


def linear_location(working: Array) -> Location:
    """For a location in the units of y (or of log y)."""
    return Location(working, float(working.mean()), float(working.std()) or 1.0)


def log_location(y: Array, offset: Array, nudge: float) -> Location:
    """For a log link. The unit is a factor of e, or more where y spans more."""
    working = np.log(y + nudge) - offset
    shift = offset.max()
    centre = np.log((y.sum() or UNSEEN_EVENTS) / np.exp(offset - shift).sum()) - shift
    return Location(working, float(centre), max(1.0, float(working.std())))
