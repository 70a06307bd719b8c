"""Priors that only PyMC knows: any of its continuous univariate distributions, given numbers."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions import continuous

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, unknown

NAMES = sorted(set(continuous.__all__) - {"Interpolated", "PolyaGamma"})


@dataclass(frozen=True)
class OtherPrior:
    """The counterpart of `Prior`, for what `to_pymc` and the printed model need."""

    name: str
    given: tuple[float, ...]
    named: dict[str, float]
    positive: bool
    truncated: bool
    proper: bool
    draws: Any = field(default=None, compare=False, repr=False)  # of u

    @classmethod
    def of(cls, name: str, given: list[float], named: dict[str, float], parameter: str, positive: bool) -> "OtherPrior":
        if name not in NAMES:
            raise unknown(f"distribution for the prior of {parameter!r} called", name, NAMES)
        if name == "HalfFlat" and not given and not named:
            return cls(name, (), {}, positive, truncated=False, proper=False)
        try:
            if named.keys() & {"size", "shape", "dims", "rng", "dtype"}:
                raise TypeError("a prior is for one value")
            with warnings.catch_warnings(action="ignore"):
                distribution = getattr(pm, name).dist(*given, **named)
                draws = pm.draw(pm.distributions.shape_utils.change_dist_size(distribution, 1000), random_seed=0)
                pm.logp(distribution, draws[0]).eval(mode="FAST_COMPILE")
        except (TypeError, ValueError, ArithmeticError, NotImplementedError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"PyMC's {name} does not take what the prior of {parameter!r} gives it: {cause}") from None
        if positive and not (draws > 0).any():
            raise InputError(f"{parameter!r} is positive, but its {name} prior has no mass above 0.")
        bounded = pm.distributions.transforms._default_transform(distribution.owner.op, distribution) is not None
        truncated = positive and (not bounded or bool(np.any(draws <= 0)))
        return cls(
            name, tuple(given), named, positive, truncated, True, np.log(draws[draws > 0]) if positive else draws
        )

    def exceeded(self, chance: Array) -> Array:
        """About the u that is exceeded with this chance."""
        return np.quantile(self.draws, 1 - chance)

    def to_pymc(self, name: str) -> Any:
        distribution = getattr(pm, self.name)
        if self.truncated:
            return pm.math.log(pm.Truncated(name, distribution.dist(*self.given, **self.named), lower=0))
        variable = distribution(name, *self.given, **self.named)
        return pm.math.log(variable) if self.positive else variable

    def __str__(self) -> str:
        numbers = [*(f"{value:.6g}" for value in self.given), *(f"{k}={v:.6g}" for k, v in self.named.items())]
        return f"{self.name}({', '.join(numbers)})" + (", cut off at 0" if self.truncated else "")
