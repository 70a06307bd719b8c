"""A deep ensemble: networks trained on the same rows from different starts (Lakshminarayanan et al. 2017)."""

from dataclasses import replace

import numpy as np

from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.methods.declaring import declares
from bayes_uq.methods.trained import as_network, trained, with_spread_checked
from bayes_uq.modelling.network.training import BATCH, BETA, RATE, STEPS, Training
from bayes_uq.modelling.parts import BaseModel

SEVERAL = "Members differ only in where training started, so they agree wherever the data leave one best fit."
SINGLE = "A single network learns the noise only, so the epistemic part is not estimated."


@declares(Traits(ensemble=True))
def deep_ensemble(
    model: BaseModel,
    draws: int,
    rng: np.random.Generator,
    steps: int = STEPS,
    rate: float = RATE,
    batch: int = BATCH,
    beta: float = BETA,
) -> Fit:
    network = as_network(model, "A deep ensemble")
    fit = replace(trained(network, Training(steps, rate, batch, beta), draws, rng), counts={"members": draws})
    return with_spread_checked(network, fit, SEVERAL) if draws > 1 else replace(fit, notes=(*fit.notes, SINGLE))
