"""MC dropout: one network, with hidden units dropped in training and in prediction (Gal and Ghahramani 2016)."""

from dataclasses import replace

import numpy as np

from bayes_uq.errors import NotApplicable
from bayes_uq.fits.fit import Fit
from bayes_uq.methods.trained import as_network, trained, with_spread_checked
from bayes_uq.modelling.network.training import BATCH, BETA, RATE, STEPS, Training, number_in
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.wording import percent

DROPOUT = 0.05  # Gal and Ghahramani's for small regressions


def mc_dropout(
    model: BaseModel,
    draws: int,
    rng: np.random.Generator,
    dropout: float = DROPOUT,
    steps: int = STEPS,
    rate: float = RATE,
    batch: int = BATCH,
    beta: float = BETA,
) -> Fit:
    """A draw is one choice of units for all rows, so it is a set of weights, and a whole curve."""
    network, dropout = as_network(model, "MC dropout"), number_in("dropout", dropout, 0.001, 0.9)
    if not network.hidden:
        raise NotApplicable("MC dropout drops hidden units, and this network has none.")
    fit = trained(network, Training(steps, rate, batch, beta, dropout), 1, rng)
    theta = np.repeat(fit.draws, draws, axis=0)
    for outgoing, _ in network.perceptron.layers(theta)[1:]:
        outgoing *= (rng.random((draws, 1, outgoing.shape[2])) >= dropout) / (1 - dropout)
    note = f"The spread comes from dropping {percent(dropout)} of the units, and more rows would not shrink it."
    return with_spread_checked(network, replace(fit, theta=theta[None]), note)
