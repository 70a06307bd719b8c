"""A deep ensemble: networks trained on the same rows from different starts (Lakshminarayanan et al. 2017)."""

from dataclasses import replace

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.methods.checks import at_least
from bayes_uq.methods.result import Fit
from bayes_uq.methods.trained import as_network, trained
from bayes_uq.modelling.base import BaseModel
from bayes_uq.modelling.network.kernel import UNIT
from bayes_uq.modelling.network.model import Network
from bayes_uq.modelling.network.training import BATCH, BETA, RATE, STEPS, Training

LEAST_SPREAD = 0.001  # of the standard error of a plain mean; below it, members differ by little but rounding
COLLAPSED = "All members ended as the same network, so their spread is no estimate of the epistemic part."
SEVERAL = "Members differ only in where training started, so they agree wherever the data leave one best fit."
SINGLE = "A single network learns the noise only, so the epistemic part is not estimated."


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
    if draws == 1:
        return replace(fit, notes=(*fit.notes, SINGLE))
    check = at_least("spread of the members", _spread(network, fit.draws), LEAST_SPREAD, ".2g")
    return replace(fit, checks=(*fit.checks, check), notes=(*fit.notes, SEVERAL if check.passed else COLLAPSED))


def _spread(network: Network, theta: Array) -> float:
    """The largest sd over members of a location at the probes, as a share of unit / sqrt(rows)."""
    locations = network.at_probes(theta)[: network.perceptron.locations]
    return float(locations.std(axis=1).max() / network.perceptron.outputs[0, UNIT] * np.sqrt(network.rows))
