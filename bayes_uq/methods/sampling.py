"""What the exact samplers share: their settings, their checks, and running again until those pass."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_uq.arrays import Array, blocks, spread_out
from bayes_uq.errors import InputError
from bayes_uq.fits.checks import CHAINS, ESS_LIMIT, Check, at_least, at_most, sampler_checks
from bayes_uq.fits.fit import Fit
from bayes_uq.limits import whole
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.numerics.chains import plain_rhat

# Among more effects than this, chance alone takes the largest R-hat past its limit.
MOST_CHECKED, SAMPLE_CHECKED, PLAIN_RHAT_LIMIT = 5_000, 200, 1.05
SHORT_CHAIN, SHORT_SAMPLE = 500, 10  # in shorter chains, it does so among a few dozen


def until_passed[E](attempt: Callable[[int, E], Fit], efforts: Sequence[E], draws: int, retry: bool) -> Fit:
    """`attempt(draws in each chain, effort)` with one effort after another."""
    length = -(-draws // CHAINS)
    efforts = efforts if retry and draws >= ESS_LIMIT else efforts[:1]
    notes: list[str] = []
    for count, effort in enumerate(efforts, 1):
        fit = attempt(length, effort)
        if fit.passed or count == len(efforts):
            break
        notes.append(f"Attempt {count} failed ({'; '.join(fit.problems)}), so NUTS ran again more carefully.")
    if length * CHAINS != draws:
        notes.append(f"{draws:,} draws were rounded up to {length * CHAINS:,}, for {CHAINS} equal chains.")
    return replace(fit, notes=tuple(notes), counts={"attempts": count})


def given_settings(**settings: float | None) -> dict[str, Any]:
    return {name: _checked(name, value) for name, value in settings.items() if value is not None}


def thinned_statistics(stats: dict[str, Array], thin: int) -> dict[str, Array]:
    """A divergence or a saturated tree counts even if its own draw is thinned away."""
    return {
        name: values.reshape(CHAINS, -1, thin).any(axis=2) if values.dtype == bool else values[:, ::thin]
        for name, values in stats.items()
    }


def checked_chains(model: BaseModel, theta: Array, stats: dict[str, Array], settings: dict[str, Any]) -> Fit:
    flat, kept = theta.reshape(-1, model.size), np.arange(len(model.parameter_names))
    extra = _visits(model, theta)
    if (effects := len(kept) - model.population) > MOST_CHECKED:
        sample = SHORT_SAMPLE if theta.shape[1] < SHORT_CHAIN else SAMPLE_CHECKED
        kept = np.append(kept[: model.population], model.population + spread_out(effects, sample))
        worst = max(plain_rhat(np.moveaxis(theta[..., part], 2, 0)).max() for part in blocks(model.size, len(flat)))
        where = f" among all {effects:,} effects, of which a random {sample} had the other checks"
        extra += (at_most("plain R-hat", worst, PLAIN_RHAT_LIMIT, ".3f", where),)
    values = model.parameters_at(flat, kept)
    checks = (
        sampler_checks([model.parameter_names[j] for j in kept], values.reshape(*theta.shape[:2], -1), stats) + extra
    )
    return Fit(model, theta, correlated=True, stats=stats, checks=checks, settings={"chains": CHAINS, **settings})


def _checked(name: str, value: float) -> float:
    if most := {"tune": 1_000_000, "max_depth": 20}.get(name):
        return whole(name, value, 1, most)
    if not (isinstance(value, float) and 0 < value < 1):
        raise InputError(f"{name} lies between 0 and 1, not {value!r}.")
    return value


def _visits(model: BaseModel, theta: Array) -> tuple[Check, ...]:
    """Where the search found several modes, every chain has to visit them all. R-hat misses those that none does."""
    if model.density.out_of_reach:
        return (at_most("other modes that hold real mass", model.density.out_of_reach, 0),)
    if model.density.geometry == "latent" or len(model.density.modes) < 2:
        return ()
    nearest = np.argmin([mode.distance(theta) for mode in model.density.modes], axis=0)
    return (
        at_least(
            "modes that each chain visited", min(len(np.unique(chain)) for chain in nearest), len(model.density.modes)
        ),
    )
