"""What the methods that train networks share."""

from dataclasses import asdict, replace

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.methods.checks import at_most
from bayes_uq.methods.result import Fit
from bayes_uq.modelling.base import BaseModel
from bayes_uq.modelling.network.model import Network
from bayes_uq.modelling.network.training import RATE, Trainer, Training, train
from bayes_uq.threads import map_blocks

FURTHER_STEPS = 300
MOST_GAIN = 0.05  # nats a row; an sd that is 25% off costs about as much


def as_network(model: BaseModel, method: str) -> Network:
    if not isinstance(model, Network):
        raise NotApplicable(
            f"{method} works on the weights of a network, and this model is not one. State it with uq.Network, "
            "or with --hidden on the command line."
        )
    return model.plain()


def trained(network: Network, training: Training, members: int, rng: np.random.Generator) -> Fit:
    """Networks from random starts, checked by what the first of them would gain from training on."""

    def work(block: slice, rng: np.random.Generator) -> Array:
        return train(network, training, block.stop - block.start, rng)

    width = network.size * min(training.batch, network.rows) * 2
    theta = np.concatenate(map_blocks(work, members, width, "Training", rng))
    values = network.log_density(theta)
    if not np.isfinite(values).all():
        raise NotApplicable(f"Training overflowed at the rate {training.rate:g}. Try a lower `rate`.")
    rates = replace(training, rate=min(training.rate * 10, RATE)).rates(FURTHER_STEPS)
    further = Trainer(network, training, theta[:1], rng).climb(rates)
    gain = (network.log_density(further)[0] - values[0]) / network.rows
    check = at_most("gain a row from further training", max(gain, 0.0), MOST_GAIN, ".2g")
    notes = () if check.passed else ("Training has not converged; give it more `steps`.",)
    return Fit(network, theta[None], checks=(check,), notes=notes, settings=asdict(training))
