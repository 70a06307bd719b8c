"""NUTS, the reference: whitened by the Laplace fit, and run again more carefully until it passes its checks."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable
from bayes_uq.fits.checks import CHAINS, ESS_LIMIT, Check, at_least, sampler_checks
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.methods.declaring import declares
from bayes_uq.modelling.base import BaseModel, Effort, Stretch
from bayes_uq.native import sampler as nutpie_bridge
from bayes_uq.native.whitening import Whitening

# A standard normal turns back after pi, which three such steps just pass. Longer ones cost the tails their ESS.
# nutpie's `mindepth` would raise the bulk ESS further, but we have not shown that it keeps the chain reversible.
NEAR_NORMAL: dict[str, Any] = {"exact_normal_trajectory": True, "max_step_size": 1.2}


@declares(Traits(exact=True))
def nuts(
    model: BaseModel,
    draws: int,
    rng: np.random.Generator,
    tune: int | None = None,
    target_accept: float | None = None,
    max_depth: int | None = None,
    retry: bool = True,
) -> Fit:
    """A setting that is given holds in every attempt. `retry=False` stops after the first attempt."""
    given = {"tune": tune, "target_accept": target_accept, "max_depth": max_depth}
    given = {name: _checked(name, value) for name, value in given.items() if value is not None}
    length = -(-draws // CHAINS)
    efforts = model.efforts() if retry and draws >= ESS_LIMIT else model.efforts()[:1]
    notes: list[str] = []
    for attempt, effort in enumerate(efforts, 1):
        fit = _attempt(model, length, rng, replace(effort, **given))  # type: ignore[arg-type]
        if fit.passed or attempt == len(efforts):
            break
        notes.append(f"Attempt {attempt} failed ({'; '.join(fit.problems)}), so NUTS ran again more carefully.")
    if length * CHAINS != draws:
        notes.append(f"{draws:,} draws were rounded up to {length * CHAINS:,}, for {CHAINS} equal chains.")
    return replace(fit, notes=tuple(notes), counts={"attempts": attempt})


def _checked(name: str, value: float) -> float:
    most = {"tune": 1_000_000, "max_depth": 20}.get(name)
    if most and not (isinstance(value, Integral) and 1 <= int(value) <= most):
        raise InputError(f"{name} is a whole number from 1 to {most:,}, not {value!r}.")
    if not most and not (isinstance(value, float) and 0 < value < 1):
        raise InputError(f"{name} lies between 0 and 1, not {value!r}.")
    return value


def _visits(model: BaseModel, theta: Array) -> tuple[Check, ...]:
    """Where the search found several modes, every chain has to visit them all. R-hat misses those that none does."""
    if len(model.modes) < 2:
        return ()
    nearest = np.argmin([mode.distance(theta) for mode in model.modes], axis=0)
    return (
        at_least("modes that each chain visited", min(len(np.unique(chain)) for chain in nearest), len(model.modes)),
    )


def _attempt(model: BaseModel, length: int, rng: np.random.Generator, effort: Effort) -> Fit:
    mode = model.mode
    scale = mode.scale if effort.rotated else np.diag(np.linalg.norm(mode.scale, axis=1))
    whitening = Whitening(mode.theta, scale, model.stretch() if effort.stretched else Stretch())
    homes = [np.zeros(model.size), *(np.linalg.solve(scale, other.theta - mode.theta) for other in model.modes[1:])]

    def start(seed: int) -> Array:
        """Chains start apart, and at different modes where there are several."""
        own = np.random.default_rng(seed)
        return model.dispersed(own) + homes[own.integers(len(homes))]

    try:
        z, stats = nutpie_bridge.sample(
            whitening.density(model.compiled()),
            model.size,
            start,
            chains=CHAINS,
            draws=length * effort.thin,
            tune=effort.tune,
            seed=int(rng.integers(2**63)),
            adaptation="LowRank" if effort.low_rank else "Diag",
            target_accept=effort.target_accept,
            maxdepth=effort.max_depth,
            **(NEAR_NORMAL if effort.near_normal else {}),
        )
    except RuntimeError as error:
        raise NotApplicable(f"NUTS could not run on this model: {str(error).splitlines()[0]}") from None
    # A divergence or a saturated tree counts even if its own draw is thinned away.
    stats = {
        name: values.reshape(CHAINS, length, -1).any(axis=2) if values.dtype == bool else values[:, :: effort.thin]
        for name, values in stats.items()
    }
    z = z[:, :: effort.thin]
    theta = whitening.theta(z)
    stats["lp"] = stats["lp"] - whitening.log_jacobian(z)
    names, monitored = model.monitored(theta.reshape(-1, model.size))
    checks = sampler_checks(names, monitored.reshape(CHAINS, length, -1), stats) + _visits(model, theta)
    return Fit(model, theta, correlated=True, stats=stats, checks=checks, settings={"chains": CHAINS, **vars(effort)})
