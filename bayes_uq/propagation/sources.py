"""Sources of uncertainty. Each gives one input or several joint ones, and is independent of every other."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import stdtrit

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.propagation.sample import Batch
from bayes_uq.streams import digest, stream

DEPTHS = np.array([1e-25, 1e-50, 1e-100, 1e-300])  # tail probabilities, far beyond the reach of any sample
FEWEST_DRAWS = 100
PROBE = Batch(0, 4, 4)


class Source(ABC):
    names: tuple[str, ...]
    descriptions: tuple[str, ...]
    mean: Array  # (name,); not finite where there is none
    covariance: Array  # (name, name), as the linearisation takes it
    dof: float = math.inf  # of that covariance
    stored: int = 0  # the number of draws behind it, where that is finite
    fresh: bool = True  # whether drawing again gives new values

    @abstractmethod
    def draw(self, batch: Batch, rng: np.random.Generator) -> Sequence[Array]:
        """A new array of floats for each name."""

    @cached_property
    def identity(self) -> str:
        """A digest of what it is. Trial draws show its shape, and rounding on another machine is cut off."""
        with np.errstate(all="ignore"):
            figures = [*self.mean, *np.diag(self.covariance), *np.ravel(self.draw(PROBE, stream(0, "probe")))]
        return digest(self.names, self.stored, [f"{value:.10g}" for value in figures])

    def extremes(self) -> dict[str, Array]:
        """By name, the (side, depth) quantiles at the tail probabilities DEPTHS, where they are known."""
        return {}


@dataclass(frozen=True)
class Stated:
    distribution: Any
    u: float | None
    dof: float


def stated(distribution: Any, u: float | None = None, dof: float = math.inf) -> Stated:
    """A distribution whose linearised rows use a stated standard uncertainty `u`, in place of its sd.

    With `dof`, the degrees of freedom of u, their coverage factor is Student's (Welch-Satterthwaite).
    """
    if u is not None and not (isinstance(u, Real) and 0 < u < math.inf):
        raise InputError(f"A standard uncertainty u is a number above 0, not {u!r}.")
    if not (isinstance(dof, Real) and dof >= 1):
        raise InputError(f"The degrees of freedom dof are a number from 1 up, not {dof!r}.")
    return Stated(distribution, u, dof)


class Univariate(Source):
    """One of SciPy's distributions, frozen (`norm(0, 1)`) or new-style (`Normal(mu=0, sigma=1)`)."""

    def __init__(self, name: str, given: Stated, description: str | None = None) -> None:
        self.distribution = distribution = given.distribution
        self._frozen = hasattr(distribution, "rvs")
        self.names, self.dof = (name,), given.dof
        self.descriptions = (description or self._described(),)
        with np.errstate(all="ignore"):
            support = np.array(distribution.support(), dtype=float)
            if support.shape != (2,):
                raise InputError(f"The input {name!r} holds several distributions. Give each its own name.")
            if np.isnan(support).any():
                raise InputError(
                    f"The input {name!r} is {self.descriptions[0]}, whose parameters are not valid. A scale "
                    "must be above 0; give an exact value as a plain number."
                )
            mean, variance = (
                distribution.stats("mv") if self._frozen else (distribution.mean(), distribution.variance())
            )
        self._bounded = bool(np.isfinite(support).all())
        if variance == 0 and support[0] < support[1]:  # too small for a float, and not exact
            variance = math.nan
        if given.u is not None:
            mean, variance = mean if np.isfinite(mean) else distribution.median(), given.u**2
        self.mean, self.covariance = np.array([mean], dtype=float), np.array([[variance]], dtype=float)

    def _described(self) -> str:
        if not self._frozen:
            return " ".join(str(self.distribution).split())
        given = self.distribution
        arguments = [*map(str, given.args), *(f"{key}={value}" for key, value in given.kwds.items())]
        return f"{given.dist.name}({', '.join(arguments)})"

    def draw(self, batch: Batch, rng: np.random.Generator) -> Sequence[Array]:
        if self._frozen:
            return [np.asarray(self.distribution.rvs(size=len(batch), random_state=rng), dtype=float)]
        return [np.asarray(self.distribution.sample(len(batch), rng=rng), dtype=float)]

    def below(self, chance: Array) -> Array:
        return (self.distribution.ppf if self._frozen else self.distribution.icdf)(chance)

    def above(self, chance: Array) -> Array:
        return (self.distribution.isf if self._frozen else self.distribution.iccdf)(chance)

    def extremes(self) -> dict[str, Array]:
        if self._bounded:
            return {}
        with warnings.catch_warnings(action="ignore"):
            try:
                return {self.names[0]: np.array([self.below(DEPTHS), self.above(DEPTHS)], dtype=float)}
            except (ValueError, RuntimeError, OverflowError):  # SciPy's root finding does not reach so far
                return {}


class Multivariate(Source):
    """SciPy's frozen `multivariate_normal` or `multivariate_t`."""

    def __init__(self, names: tuple[str, ...], distribution: Any) -> None:
        if distribution.dim != len(names):
            raise InputError(f"{names!r} names {len(names)} inputs, but its distribution has {distribution.dim}.")
        self.names, self._df = names, getattr(distribution, "df", math.inf)
        normal = math.isinf(self._df)
        self._centre = np.array(distribution.mean if normal else distribution.loc, dtype=float)
        shape = np.array(distribution.cov if normal else distribution.shape, dtype=float)
        self._scales, self._root = np.sqrt(np.diag(shape)), square_root(shape)
        self.mean = self._centre if self._df > 1 else self._centre * np.nan
        self.covariance = shape / (1 - 2 / self._df) if self._df > 2 else shape * np.nan
        kind = "multivariate normal" if normal else f"multivariate t with {self._df:g} degrees of freedom"
        self.descriptions = (kind,) * len(names)

    def draw(self, batch: Batch, rng: np.random.Generator) -> Sequence[Array]:
        deviations = self._root @ rng.standard_normal((len(self.names), len(batch)))
        if math.isfinite(self._df):
            deviations /= np.sqrt(rng.chisquare(self._df, len(batch)) / self._df)
        return list(deviations + self._centre[:, None])

    def extremes(self) -> dict[str, Array]:
        each = zip(self.names, self._centre, self._scales, strict=True)
        return {name: student_extremes(centre, scale, self._df) for name, centre, scale in each}


class Stored(Source):
    """Joint draws as (name, draw). A batch takes its own stretch of them, so its error counts their number."""

    fresh = False

    def __init__(self, names: tuple[str, ...], values: Array) -> None:
        self.names, self.values, self.stored = names, values, values.shape[1]
        self.descriptions = (f"{self.stored:,} draws",) * len(names)
        self.mean, self.covariance = values.mean(axis=1), np.atleast_2d(np.cov(values))
        self.order: Array | None = None  # another one, which parts it from other stored draws

    def rows(self, batch: Batch, rng: np.random.Generator) -> Array:
        rows = np.arange(batch.start, batch.stop) * self.stored // batch.total
        if self.order is None:
            return rows
        if self.stored < FEWEST_DRAWS:  # a batch's stretch would be a single draw
            return rng.integers(self.stored, size=len(batch))
        return self.order[rng.permutation(rows)]

    def draw(self, batch: Batch, rng: np.random.Generator) -> Sequence[Array]:
        return list(self.values[:, self.rows(batch, rng)])


def square_root(covariance: Array) -> Array:
    """R with R R' = covariance. It is taken of the correlations, so that units do not matter."""
    sd = np.sqrt(np.diag(covariance))
    unit = np.where(sd > 0, sd, 1.0)
    values, vectors = np.linalg.eigh(covariance / np.outer(unit, unit))
    return sd[:, None] * vectors * np.sqrt(np.maximum(values, 0))


def student_extremes(centre: float, scale: float, df: float) -> Array:
    return centre + scale * np.outer([1, -1], stdtrit(df, DEPTHS))
