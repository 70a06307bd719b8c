"""Checks on a computation, and the ones that NUTS must pass to serve as the reference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.numerics.chains import bfmi, mixing

type Status = Literal["passed", "failed", "not assessable"]

CHAINS = 4
RHAT_LIMIT = 1.01  # Vehtari et al. (2021)
ESS_LIMIT = 400  # the same
BFMI_LIMIT = 0.3  # Betancourt (2016)


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    value: float
    text: str  # the value beside its limit, in words

    @property
    def passed(self) -> bool:
        return self.status == "passed"


def at_most(name: str, value: float, limit: float, shown: str = ".4g", where: str = "") -> Check:
    return _check(name, value, value <= limit, f"{name} {value:{shown}}{where} (at most {limit:.3g})")


def at_least(name: str, value: float, limit: float, shown: str = ".4g", where: str = "") -> Check:
    return _check(name, value, value >= limit, f"{name} {value:{shown}}{where} (at least {limit:.3g})")


def _check(name: str, value: float, holds: bool, text: str) -> Check:
    if np.isnan(value):
        return Check(name, "not assessable", np.nan, f"{name} could not be computed")
    return Check(name, "passed" if holds else "failed", float(value), text)


def sampler_checks(names: Sequence[str], draws: Array, stats: dict[str, Array]) -> tuple[Check, ...]:
    """Judge (chain, draw, quantity) draws, and whichever of the sampler's (chain, draw) statistics exist."""
    mixed = mixing(np.moveaxis(draws, 2, 0))
    worst, bulk, tail = int(mixed.rhat.argmax()), int(mixed.ess_bulk.argmin()), int(mixed.ess_tail.argmin())
    checks = [
        at_most("R-hat", mixed.rhat[worst], RHAT_LIMIT, ".4f", f" for {names[worst]}"),
        at_least("bulk ESS", mixed.ess_bulk[bulk], ESS_LIMIT, ",.0f", f" for {names[bulk]}"),
        at_least("tail ESS", mixed.ess_tail[tail], ESS_LIMIT, ",.0f", f" for {names[tail]}"),
    ]
    if "energy" in stats:
        checks.append(at_least("E-BFMI", bfmi(stats["energy"]).min(), BFMI_LIMIT, ".2f"))
    for key, name in (("diverging", "divergences"), ("reached_max_treedepth", "saturated trees")):
        if key in stats:
            checks.append(at_most(name, stats[key].sum(), 0, ",.0f"))
    return tuple(checks)
