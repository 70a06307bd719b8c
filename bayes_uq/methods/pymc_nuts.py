"""NUTS as plain PyMC runs it, on the model's PyMC form. It shares no sampler, density or whitening with `nuts`."""

import warnings
from typing import Any

import numpy as np

from bayes_uq.errors import NotApplicable
from bayes_uq.fits.checks import CHAINS
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.methods.declaring import declares
from bayes_uq.methods.sampling import checked_chains, given_settings, theta_from_pymc, thinned_statistics, until_passed
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.progress import progress

EFFORTS = (
    {"tune": 1000, "target_accept": 0.8, "max_depth": 10, "thin": 1},  # PyMC's defaults
    {"tune": 1500, "target_accept": 0.95, "max_depth": 10, "thin": 2},
    {"tune": 2000, "target_accept": 0.99, "max_depth": 12, "thin": 4},
)
STATISTICS = ("lp", "energy", "diverging", "tree_depth", "reached_max_treedepth", "n_steps", "step_size")


@declares(Traits(exact=True))
def pymc_nuts(
    model: BaseModel,
    draws: int,
    rng: np.random.Generator,
    tune: int | None = None,
    target_accept: float | None = None,
    max_depth: int | None = None,
    retry: bool = True,
) -> Fit:
    """The settings are those of `nuts`."""
    given = given_settings(tune=tune, target_accept=target_accept, max_depth=max_depth)

    def attempt(length: int, effort: dict[str, Any]) -> Fit:
        thin = effort["thin"]
        result = _sample(model.to_pymc(), length * thin, effort, int(rng.integers(2**63)))
        theta = theta_from_pymc(model, result["posterior"].isel(draw=slice(None, None, thin)))
        stats = thinned_statistics({name: result["sample_stats"][name].to_numpy() for name in STATISTICS}, thin)
        return checked_chains(model, theta.reshape(CHAINS, length, -1), stats, effort)

    return until_passed(attempt, [effort | given for effort in EFFORTS], draws, retry)


def _sample(stated: Any, length: int, effort: dict[str, Any], seed: int) -> Any:
    """One chain after another, in this process. At Ctrl-C PyMC only goes on to the next chain, so draws are counted."""
    import pymc as pm

    from bayes_uq.modelling.pymc.compiling import LOCK, cause

    each, done = effort["tune"] + length, 0
    bar = progress("Sampling in PyMC", CHAINS * each)

    def count(trace: Any, draw: Any) -> None:
        nonlocal done
        if done != draw.chain * each + draw.draw_idx:
            raise InterruptedError
        update(done := done + 1)

    try:
        with LOCK, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), bar as update:
            result = pm.sample(
                length,
                tune=effort["tune"],
                chains=CHAINS,
                cores=1,
                model=stated,
                nuts_sampler="pymc",
                nuts={"target_accept": effort["target_accept"], "max_treedepth": effort["max_depth"]},
                random_seed=seed,
                quiet=True,
                compute_convergence_checks=False,
                callback=count,
            )
    except InterruptedError:
        pass
    except Exception as error:  # it runs the model's own code, which can raise anything
        raise NotApplicable(f"PyMC could not sample this model ({cause(error)}).") from error
    if done < CHAINS * each:
        raise KeyboardInterrupt
    return result
