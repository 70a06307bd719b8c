"""What the exact samplers share: their settings, their checks, and running again until those pass."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_uq.arrays import Array, blocks, spread_out
from bayes_uq.errors import InputError
from bayes_uq.fits.checks import CHAINS, ESS_LIMIT, RHAT_LIMIT, Check, at_least, at_most, chance_rhat, sampler_checks
from bayes_uq.fits.fit import Fit
from bayes_uq.limits import whole
from bayes_uq.modelling.density import LatentEffects
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.numerics.chains import plain_rhat

# Among more effects than this, chance alone takes the largest R-hat past its usual limit.
MOST_CHECKED, SAMPLE_CHECKED = 5_000, 200


def until_passed[E](
    attempt: Callable[[int, E], Fit],
    efforts: Sequence[E],
    draws: int,
    retry: bool,
    may_help: Callable[[E, Fit], bool] = lambda effort, failed: True,
) -> Fit:
    """`attempt(draws in each chain, effort)` with one effort after another, unless it cannot help the last failure."""
    length = -(-draws // CHAINS)
    fit = attempt(length, efforts[0])
    notes: list[str] = []
    for effort in efforts[1:] if retry and draws >= ESS_LIMIT else ():
        if not fit.passed and may_help(effort, fit):
            problems = "; ".join(fit.problems)
            notes.append(f"Attempt {len(notes) + 1} failed ({problems}), so NUTS ran again more carefully.")
            del fit  # its draws may be most of the memory
            fit = attempt(length, effort)
    counts = {"attempts": len(notes) + 1}
    if length * CHAINS != draws:
        notes.append(f"{draws:,} draws were rounded up to {length * CHAINS:,}, for {CHAINS} equal chains.")
    return replace(fit, notes=tuple(notes), counts=counts)


def given_settings(**settings: float | None) -> dict[str, Any]:
    return {name: _checked(name, value) for name, value in settings.items() if value is not None}


def thinned_statistics(stats: dict[str, Array], thin: int) -> dict[str, Array]:
    """A divergence or a saturated tree counts even if its own draw is thinned away."""
    return {
        name: values.reshape(CHAINS, -1, thin).any(axis=2) if values.dtype == bool else values[:, ::thin]
        for name, values in stats.items()
    }


def theta_from_pymc(model: BaseModel, posterior: Any) -> Array:
    """(draw, size), chain after chain, from ArviZ's group of draws of the model's PyMC form."""
    return model.from_pymc({str(name): own.to_numpy().reshape(-1, *own.shape[2:]) for name, own in posterior.items()})


def checked_chains(model: BaseModel, theta: Array, stats: dict[str, Array], settings: dict[str, Any]) -> Fit:
    flat, kept = theta.reshape(-1, model.size), np.arange(len(model.parameter_names))
    extra, limits = _visits(model, theta), np.full(len(kept), RHAT_LIMIT)
    if (effects := len(kept) - model.population) > MOST_CHECKED:
        kept = np.append(kept[: model.population], model.population + spread_out(effects, SAMPLE_CHECKED))
        limits[model.population :] = chance_rhat(SAMPLE_CHECKED, len(flat))
        worst = max(plain_rhat(np.moveaxis(theta[..., part], 2, 0)).max() for part in blocks(model.size, len(flat)))
        where = f" among all {effects:,} effects, of which a random {SAMPLE_CHECKED} had the other checks"
        extra += (at_most("plain R-hat", worst, chance_rhat(effects, len(flat)), ".3f", where),)
    values = model.parameters_at(flat, kept).reshape(*theta.shape[:2], -1)
    checks = sampler_checks([model.parameter_names[j] for j in kept], values, stats, limits[kept]) + extra
    return Fit(model, theta, correlated=True, stats=stats, checks=checks, settings={"chains": CHAINS, **settings})


def _checked(name: str, value: float) -> float:
    if most := {"tune": 1_000_000, "max_depth": 20}.get(name):
        return whole(name, value, 1, most)
    if not (isinstance(value, float) and 0 < value < 1):
        raise InputError(f"{name} lies between 0 and 1, not {value!r}.")
    return value


def _visits(model: BaseModel, theta: Array) -> tuple[Check, ...]:
    """Where the search found several modes, every chain has to visit them all. R-hat misses those that none does."""
    if model.density.unbounded:
        return (at_most("directions in which the posterior is improper", model.density.unbounded, 0),)
    if model.density.out_of_reach:
        return (at_most("other modes that hold real mass", model.density.out_of_reach, 0),)
    if isinstance(model.density, LatentEffects) or len(model.density.modes) < 2:
        return ()
    nearest = np.argmin([mode.distance(theta) for mode in model.density.modes], axis=0)
    return (
        at_least(
            "modes that each chain visited", min(len(np.unique(chain)) for chain in nearest), len(model.density.modes)
        ),
    )
