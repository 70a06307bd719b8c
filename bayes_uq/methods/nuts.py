"""NUTS, the reference: whitened by the Laplace fit, and run again more carefully until it passes its checks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_uq.errors import NotApplicable
from bayes_uq.fits.checks import CHAINS
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.methods.declaring import declares
from bayes_uq.methods.pymc_nuts import pymc_nuts
from bayes_uq.methods.sampling import checked_chains, given_settings, thinned_statistics, until_passed
from bayes_uq.modelling.density import Density
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.native import sampler as nutpie_bridge

# A standard normal turns back after pi, which three such steps just pass. Longer ones cost the tails their ESS.
# nutpie's `mindepth` would raise the bulk ESS further, but we have not shown that it keeps the chain reversible.
NEAR_NORMAL: dict[str, Any] = {"exact_normal_trajectory": True, "max_step_size": 1.2}
# In a normal, one step of pi / 2 gives an independent draw for a third of the gradients. A little more helps the means.
# That is split HMC with the Hessian for its metric (Casas, Sanz-Serna and Shaw 2022).
SINGLE_STEP: dict[str, Any] = NEAR_NORMAL | {"max_step_size": 1.8}
# It is for a gradient that stays close to the normal's at these draws, which are wider than the posterior to try its
# tails. The limits on the root mean square are from benchmarks/single_step.py.
PROBES, PROBE_SD = 128, 1.5
MOST_DEPARTURE, MOST_IN_ALL = 0.5, 1.0  # in any one coordinate, and in all together


@dataclass(frozen=True)
class Effort:
    """The settings of one attempt."""

    tune: int
    target_accept: float
    max_depth: int = 10
    thin: int = 1  # run this many times as long, and keep the same number of draws
    only_longer: bool = False  # than the attempt before: among many effects, chance alone can fail one
    low_rank: bool = False
    stretched: bool = True
    near_normal: bool = False  # integrate the Gaussian part exactly, which allows longer steps
    single_step: bool = False  # a tree is then whole after one step, so none is cut short
    rotated: bool = True  # false to use only the sds of the Laplace fit, and not its correlations


_SINGLE = Effort(100, 0.8, max_depth=1, near_normal=True, single_step=True)
_CAREFUL = (Effort(1000, 0.99, max_depth=12, thin=4), Effort(1000, 0.999, max_depth=13, thin=4))

# By the density's curves or else its geometry, in order until one passes the checks.
# Without a mode the first of three is left out.
EFFORTS = {
    "near normal": (
        Effort(100, 0.8, near_normal=True),
        Effort(600, 0.95, thin=2),
        Effort(1500, 0.99, max_depth=12, thin=4, low_rank=True, stretched=False),
    ),
    "unknown": (
        Effort(500, 0.85),
        Effort(1000, 0.95, thin=2, rotated=False),
        Effort(1500, 0.99, max_depth=12, thin=4, low_rank=True, rotated=False),
    ),
    "latent": (
        Effort(100, 0.8, near_normal=True),
        Effort(100, 0.8, near_normal=True, thin=2, only_longer=True),
        Effort(300, 0.9, thin=2),
        *_CAREFUL,  # the last for correlated slopes in a handful of groups
    ),
    "large curves": (
        Effort(100, 0.9, near_normal=True),
        Effort(100, 0.9, near_normal=True, thin=2, only_longer=True),
        Effort(100, 0.97, near_normal=True),
        Effort(300, 0.97, thin=2),
        *_CAREFUL,
    ),
    "small curves": (
        Effort(100, 0.88),
        Effort(100, 0.88, thin=3, only_longer=True),
        Effort(200, 0.96, thin=2),
        *_CAREFUL,
    ),
    "many modes": (Effort(500, 0.95, max_depth=12), Effort(1000, 0.99, max_depth=14)),  # 0.9 diverges now and then
}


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
    usual = EFFORTS[model.density.curves or model.density.geometry]
    efforts = [replace(effort, **given) for effort in usual[0 if model.density.anchor.found else -2 :]]
    if not given and _is_almost_normal(model.density):
        efforts.insert(0, _SINGLE)
    retry = retry and not model.density.unbounded  # no care makes an improper posterior pass
    try:
        return until_passed(
            lambda length, effort: _attempt(model, length, rng, effort), efforts, draws, retry, _may_help
        )
    except nutpie_bridge.UnexpectedNutpie as error:
        fit = pymc_nuts(model, draws, rng, retry=retry, **given)
        return replace(fit, notes=(f"{error} PyMC's own sampler ran instead, which is slower.", *fit.notes))


def _is_almost_normal(density: Density) -> bool:
    if not density.many_rows or density.unbounded or len(density.modes) > 1 or not density.modes[0].found:
        return False
    z = PROBE_SD * np.random.default_rng(0).standard_normal((PROBES, density.size))
    with np.errstate(all="ignore"):
        squares = np.square(density.coordinates(True, True).plan.derivatives(z)[1] + z).mean(axis=0)
    return bool(squares.max() <= MOST_DEPARTURE**2 and squares.sum() <= MOST_IN_ALL**2)


def _may_help(effort: Effort, failed: Fit) -> bool:
    """Longer chains with the same steps are no cure for divergences."""
    return not (effort.only_longer and failed.stats["diverging"].any())


def _attempt(model: BaseModel, length: int, rng: np.random.Generator, effort: Effort) -> Fit:
    coordinates = model.density.coordinates(effort.rotated, effort.stretched)
    try:
        z, stats = nutpie_bridge.sample(
            coordinates.plan,
            lambda seed: model.density.dispersed(coordinates, np.random.default_rng(seed)),
            chains=CHAINS,
            draws=length,
            thin=effort.thin,
            tune=effort.tune,
            seed=int(rng.integers(2**63)),
            adaptation="LowRank" if effort.low_rank else "Diag",
            target_accept=effort.target_accept,
            maxdepth=effort.max_depth,
            **(SINGLE_STEP if effort.single_step else NEAR_NORMAL if effort.near_normal else {}),
        )
    except RuntimeError as error:
        raise NotApplicable(f"NUTS could not run on this model: {str(error).splitlines()[0]}") from None
    if effort.single_step:
        stats["reached_max_treedepth"] = np.zeros_like(stats["diverging"])
    stats = thinned_statistics(stats, effort.thin)
    theta, excess = coordinates.theta(z, rng)
    stats["lp"] = stats["lp"] - excess
    return checked_chains(model, theta, stats, vars(effort))
