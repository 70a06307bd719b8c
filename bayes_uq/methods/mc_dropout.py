"""MC dropout: one network, with hidden units dropped in training and in prediction (Gal and Ghahramani 2016)."""

from dataclasses import replace

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.fit import Fit
from bayes_uq.methods.trained import TRIAL_DRAWS, as_network, trained, tuned, with_spread_checked
from bayes_uq.modelling.network.model import Network
from bayes_uq.modelling.network.training import BATCH, BETA, RATE, STEPS, Training, number_in, train
from bayes_uq.modelling.parts import BaseModel

DROPOUTS = (0.1, 0.05, 0.01, 0.005)  # their code too chooses the rate by its held-out log score


def mc_dropout(
    model: BaseModel,
    draws: int,
    rng: np.random.Generator,
    dropout: float | None = None,
    steps: int = STEPS,
    rate: float = RATE,
    batch: int = BATCH,
    beta: float = BETA,
) -> Fit:
    """A draw is one choice of units for all rows, so it is a set of weights, and a whole curve."""
    network, training = as_network(model, "MC dropout"), Training(steps, rate, batch, beta)
    if not network.hidden:
        raise NotApplicable("MC dropout drops hidden units, and this network has none.")

    def trial(part: Network, dropout: float, rng: np.random.Generator) -> Array:
        return _dropped(part, train(part.target, replace(training, dropout=dropout), 1, rng), dropout, TRIAL_DRAWS, rng)

    dropout = tuned(network, DROPOUTS, trial) if dropout is None else number_in("dropout", dropout, 0.001, 0.9)
    fit = trained(network, replace(training, dropout=dropout), 1, rng)
    note = f"The spread comes from dropping {100 * dropout:g}% of the units, and follows that rate."
    return with_spread_checked(
        network, replace(fit, theta=_dropped(network, fit.draws, dropout, draws, rng)[None]), note
    )


def _dropped(network: Network, weights: Array, dropout: float, draws: int, rng: np.random.Generator) -> Array:
    theta = np.repeat(weights, draws, axis=0)
    for outgoing, _ in network.perceptron.layers(theta)[1:]:
        outgoing *= (rng.random((draws, 1, outgoing.shape[2])) >= dropout) / (1 - dropout)
    return theta
