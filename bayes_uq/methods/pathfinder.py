"""Pathfinder (Zhang et al. 2022), as pymc-extras runs it on the model's PyMC form."""

import logging
import warnings

import numpy as np

from bayes_uq.errors import NotApplicable
from bayes_uq.fits.fit import Fit
from bayes_uq.limits import whole
from bayes_uq.methods.sampling import theta_from_pymc
from bayes_uq.modelling.parts import BaseModel


def pathfinder(model: BaseModel, draws: int, rng: np.random.Generator, paths: int = 4) -> Fit:
    """Its draws are already resampled by PSIS, so they have no density of their own."""
    paths = whole("paths", paths, 1)
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            from pymc_extras.inference import fit_pathfinder
    except ImportError:
        raise NotApplicable("Pathfinder needs pymc-extras: install bayes_uq with its extra 'pathfinder'.") from None
    from bayes_uq.modelling.pymc.compiling import cause

    stated, chatter = model.to_pymc(), logging.getLogger("pymc_extras")
    level = chatter.level
    chatter.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            seed, quiet = int(rng.integers(2**31)), {"progressbar": False, "parallel": False}
            result = fit_pathfinder(stated, paths, draws, draws, random_seed=seed, **quiet)
    except Exception as error:  # it runs the model's own code, which can raise anything
        raise NotApplicable(f"Pathfinder failed on this model ({cause(error)}).") from error
    finally:
        chatter.setLevel(level)
    return Fit(model, theta_from_pymc(model, result["posterior"])[None], settings={"paths": paths})
