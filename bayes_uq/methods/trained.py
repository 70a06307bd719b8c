"""What the methods that train networks share."""

from dataclasses import asdict, replace

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.checks import at_least, at_most
from bayes_uq.fits.fit import Fit
from bayes_uq.modelling.network.kernel import UNIT
from bayes_uq.modelling.network.model import Network
from bayes_uq.modelling.network.training import RATE, Trainer, Training, train
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.threads import map_blocks

FURTHER_STEPS = 300
MOST_GAIN = 0.05  # nats a row; an sd that is 25% off costs about as much
LEAST_SPREAD = 0.001  # of the standard error of a plain mean; below it, draws differ by little but rounding
COLLAPSED = "All its networks predict the same, so their spread is no estimate of the epistemic part."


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
        return train(network.target, training, block.stop - block.start, rng)

    width = network.size * min(training.batch, network.rows) * 2
    theta = np.concatenate(map_blocks(work, members, width, "Training", rng))
    values = network.log_density(theta)
    if not np.isfinite(values).all():
        raise NotApplicable(f"Training overflowed at the rate {training.rate:g}. Try a lower `rate`.")
    rates = replace(training, rate=min(training.rate * 10, RATE)).rates(FURTHER_STEPS)
    further = Trainer(network.target, training, theta[:1], rng).climb(rates)
    gain = (network.log_density(further)[0] - values[0]) / network.rows
    check = at_most("gain a row from further training", max(gain, 0.0), MOST_GAIN, ".2g")
    notes = () if check.passed else ("Training has not converged; give it more `steps`.",)
    return Fit(network, theta[None], checks=(check,), notes=notes, settings=asdict(training))


def with_spread_checked(network: Network, fit: Fit, note: str) -> Fit:
    """Fail a fit whose draws coincide, as that would read as certainty. `note` explains a spread that is there."""
    largest = network.at_probes(fit.draws)[: network.perceptron.locations].std(axis=1).max()
    spread = float(largest / network.perceptron.outputs[0, UNIT] * np.sqrt(network.rows))
    check = at_least("spread of the predictions", spread, LEAST_SPREAD, ".2g")
    return replace(fit, checks=(*fit.checks, check), notes=(*fit.notes, note if check.passed else COLLAPSED))
