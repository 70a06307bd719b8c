"""A deep ensemble: networks trained on the same rows from different starts (Lakshminarayanan et al. 2017).

As there, each climbs the likelihood alone, by Adam at a constant rate on its own batches, and stops short of a mode.
"""

from dataclasses import replace

import numpy as np

from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.methods.declaring import declares
from bayes_uq.methods.trained import as_network, trained_as_usual, with_spread_checked
from bayes_uq.modelling.parts import BaseModel

SEVERAL = "Members differ only in their starts and their batches, so their spread depends on how they were trained."
SINGLE = "A single network learns the noise only, so the epistemic part is not estimated."


@declares(Traits(ensemble=True))
def deep_ensemble(
    model: BaseModel,
    draws: int,
    rng: np.random.Generator,
    steps: int | None = None,
    rate: float | None = None,
    batch: int | None = None,
    beta: float | None = None,
    to_mode: bool = False,
) -> Fit:
    """Left out, `steps` is chosen by cross-validation. `to_mode` trains to a mode of the posterior instead."""
    network = as_network(model, "A deep ensemble")
    fit, _ = trained_as_usual(network, draws, rng, to_mode, steps=steps, rate=rate, batch=batch, beta=beta)
    fit = replace(fit, counts={"members": draws})
    return with_spread_checked(network, fit, SEVERAL) if draws > 1 else replace(fit, notes=(*fit.notes, SINGLE))
