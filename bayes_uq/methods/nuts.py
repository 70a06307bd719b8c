"""NUTS, the reference: whitened by the Laplace fit, and run again more carefully until it passes its checks."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.checks import CHAINS
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.methods.declaring import declares
from bayes_uq.methods.pymc_nuts import pymc_nuts
from bayes_uq.methods.sampling import checked_chains, given_settings, thinned_statistics, until_passed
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
    given = given_settings(tune=tune, target_accept=target_accept, max_depth=max_depth)
    efforts = [replace(effort, **given) for effort in model.efforts()]
    try:
        return until_passed(lambda length, effort: _attempt(model, length, rng, effort), efforts, draws, retry)
    except nutpie_bridge.UnexpectedNutpie as error:
        fit = pymc_nuts(model, draws, rng, retry=retry, **given)
        return replace(fit, notes=(f"{error} PyMC's own sampler ran instead, which is slower.", *fit.notes))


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
    stats = thinned_statistics(stats, effort.thin)
    z = z[:, :: effort.thin]
    theta = whitening.theta(z)
    stats["lp"] = stats["lp"] - whitening.log_jacobian(z)
    return checked_chains(model, theta, stats, vars(effort))
