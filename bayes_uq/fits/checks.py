"""Checks on a computation, and the ones that NUTS must pass to serve as the reference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import chdtri

from bayes_uq.arrays import Array
from bayes_uq.numerics.chains import bfmi, mixing

type Status = Literal["passed", "failed", "not assessable"]

CHAINS = 4
RHAT_LIMIT = 1.01  # Vehtari et al. (2021)
ESS_LIMIT = 400  # the same
BFMI_LIMIT = 0.3  # Betancourt (2016)
ROUNDING = 16 * np.finfo(float).eps  # relative: values this close are one value, computed in different ways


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
    return _check(name, value, value <= limit, f"{name} {value:{shown}}{where} (at most {limit:.4g})")


def at_least(name: str, value: float, limit: float, shown: str = ".4g", where: str = "") -> Check:
    return _check(name, value, value >= limit, f"{name} {value:{shown}}{where} (at least {limit:.3g})")


def _check(name: str, value: float, holds: bool, text: str) -> Check:
    if np.isnan(value):
        return Check(name, "not assessable", np.nan, f"{name} could not be computed")
    return Check(name, "passed" if holds else "failed", float(value), text)


def varies(draws: Array) -> Array:
    """For each quantity along the last axis, whether its draws take more than one value. NaN counts as a value."""
    flat = draws.reshape(-1, draws.shape[-1])
    same = np.isclose(flat[-1], flat[0], rtol=ROUNDING, atol=0, equal_nan=True)  # which settles nearly all at once
    same[same] = np.isclose(flat[:, same], flat[0, same], rtol=ROUNDING, atol=0, equal_nan=True).all(axis=0)
    return ~same


def chance_rhat(quantities: int, draws: int) -> float:
    """What the largest R-hat of so many exceeds in 1 run of 100, if the chains mix well and a third of the draws count.

    The variance between 8 half chains is then chi-squared on 7 degrees of freedom.
    """
    halves = 2 * CHAINS
    between = chdtri(halves - 1, 0.01 / quantities) / (halves - 1) * 3
    return max(RHAT_LIMIT, float(np.sqrt(1 + (between - 1) * halves / draws)))


def sampler_checks(
    names: Sequence[str], draws: Array, stats: dict[str, Array], rhat_limits: Array | float = RHAT_LIMIT
) -> tuple[Check, ...]:
    """Judge (chain, draw, quantity) draws, and whichever of the sampler's (chain, draw) statistics exist.

    A quantity with one value in every draw of every chain says nothing about mixing, and is passed over unless
    nothing else moves. One that is stuck in some chain, or at a different value in each, fails.
    """
    judged = np.flatnonzero(moving if (moving := varies(draws)).any() else ~moving)
    names, values = [names[int(j)] for j in judged], _finite(np.moveaxis(draws, 2, 0)[judged])
    mixed, limits = mixing(values), np.broadcast_to(rhat_limits, moving.shape)[judged]
    worst, bulk, tail = int((mixed.rhat - limits).argmax()), int(mixed.ess_bulk.argmin()), int(mixed.ess_tail.argmin())
    checks = [
        at_most("R-hat", mixed.rhat[worst], limits[worst], ".4f", f" for {names[worst]}"),
        at_least("bulk ESS", mixed.ess_bulk[bulk], ESS_LIMIT, ",.0f", f" for {names[bulk]}"),
        at_least("tail ESS", mixed.ess_tail[tail], ESS_LIMIT, ",.0f", f" for {names[tail]}"),
    ]
    if (stuck := (values == values[..., :1]).all(axis=(1, 2))).any():
        checks[0] = Check("R-hat", "failed", np.nan, f"no chain ever moved in {names[stuck.argmax()]}")
    if "energy" in stats:
        checks.append(at_least("E-BFMI", bfmi(stats["energy"]).min(), BFMI_LIMIT, ".2f"))
    for key, name in (("diverging", "divergences"), ("reached_max_treedepth", "saturated trees")):
        if key in stats:
            checks.append(at_most(name, stats[key].sum(), 0, ",.0f"))
    return tuple(checks)


def _finite(values: Array) -> Array:
    """(quantity, chain, draw) floats. A quantity that is sometimes NaN or infinite becomes its ranks, NaN highest."""
    values = values.astype(float, copy=False)
    for j in np.flatnonzero(~np.isfinite(values).all(axis=(1, 2))):
        values[j] = np.unique(values[j], return_inverse=True)[1]
    return values
