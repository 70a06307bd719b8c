"""What the methods that train networks share."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable
from bayes_uq.fits.checks import at_least, at_most
from bayes_uq.fits.fit import Fit
from bayes_uq.modelling.network.kernel import UNIT
from bayes_uq.modelling.network.model import Network
from bayes_uq.modelling.network.training import RATE, Trainer, Training, train
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.streams import stream
from bayes_uq.threads import map_blocks

USUAL = Training(rate=0.01, batch=100, beta=0.0, to_mode=False)  # Lakshminarayanan et al.'s 0.1 predicts worse here
USUAL_STEPS = tuple(40 * 2**k for k in range(9))  # their 40 epochs are 40 steps on 100 rows
TRIAL_MEMBERS = 5
FURTHER_STEPS = 300
MOST_GAIN = 0.05  # nats a row; an sd that is 25% off costs about as much
LEAST_SPREAD = 0.001  # of the standard error of a plain mean; below it, draws differ by little but rounding
FOLDS, MOST_HELD = 5, 1000  # for choosing a setting; once so many rows have been held out, no more folds are run
AS_GOOD = 0.005  # nats a row
PATIENCE = 2  # candidates after the best so far, before the search ends
TRIAL_DRAWS = 200
FAR_OFF = -1e6
NOT_CONVERGED = "Training has not converged; give it more `steps`."
COLLAPSED = "All its networks predict the same, so their spread is no estimate of the epistemic part."


def as_network(model: BaseModel, method: str) -> Network:
    if not isinstance(model, Network):
        raise NotApplicable(
            f"{method} works on the weights of a network, and this model is not one. State it with uq.Network, "
            "or with --hidden on the command line."
        )
    return model.plain()


def tuned[T](network: Network, candidates: Sequence[T], draw: Callable[[Network, T, np.random.Generator], Array]) -> T:
    """The first candidate whose cross-validated log score is as good as the best, or within a standard error of it.

    `draw` gives the (draw, size) weights that a candidate leads to on some of the rows. The seed plays no part, so that
    fits under two seeds are of the same method.
    """
    rng = stream(0, network.identity, "tuning")
    order, size = rng.permutation(network.rows), min(-(-network.rows // FOLDS), MOST_HELD)
    folds = [
        (network.with_rows(held := order[first : first + size]), network.with_rows(np.setdiff1d(order, held)))
        for first in range(0, min(network.rows, MOST_HELD), size)
    ]
    scores: list[Array] = []
    for candidate in candidates:
        with np.errstate(all="ignore"):
            scores.append(np.concatenate([_log_scores(held, draw(rest, candidate, rng)) for held, rest in folds]))
        best = int(np.argmax(np.sum(scores, axis=1)))
        if len(scores) > best + PATIENCE and scores[best].min() > FAR_OFF:
            break
    behind = scores[best] - np.array(scores)
    # The error is capped, or one dreadful row would excuse itself.
    allowed = np.clip(behind.std(axis=1) / np.sqrt(behind.shape[1]), AS_GOOD, MOST_GAIN)
    return candidates[int(np.argmax(behind.mean(axis=1) <= allowed))]


def _log_scores(network: Network, theta: Array) -> Array:
    """Of each of its rows. A run that overflowed scores FAR_OFF."""
    seen, eta = network.observations, network.target.eta(theta)
    scores = logsumexp(seen.family.log_density(seen.y, eta, seen.known), axis=0) - np.log(len(theta))
    return np.fmax(scores * (1 if seen.weights is None else seen.weights), FAR_OFF)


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
    notes = () if check.passed else (NOT_CONVERGED,)
    return Fit(network, theta[None], checks=(check,), notes=notes, settings=asdict(training))


def trained_as_usual(
    network: Network, members: int, rng: np.random.Generator, to_mode: bool, **given: Any
) -> tuple[Fit, Training]:
    """Short of a mode, unless `to_mode`. `given` has the user's settings of training, and None for the others."""
    if not isinstance(to_mode, bool):
        raise InputError(f"to_mode is True or False, not {to_mode!r}.")
    training = replace(Training() if to_mode else USUAL, **{k: v for k, v in given.items() if v is not None})
    if to_mode or given["steps"] is not None:
        return trained(network, training, members, rng), training

    def trial(part: Network, steps: int, rng: np.random.Generator) -> Array:
        return train(part.target, replace(training, steps=steps), min(members, TRIAL_MEMBERS), rng)

    training = replace(training, steps=tuned(network, USUAL_STEPS, trial))
    fit = trained(network, training, members, rng)
    stopped = training.steps < USUAL_STEPS[-1]  # on purpose, as further steps would only fit the noise
    return replace(fit, checks=(), notes=()) if stopped else fit, training


def with_spread_checked(network: Network, fit: Fit, note: str) -> Fit:
    """Fail a fit whose draws coincide, as that would read as certainty. `note` explains a spread that is there."""
    largest = network.at_probes(fit.draws)[: network.perceptron.locations].std(axis=1).max()
    spread = float(largest / network.perceptron.outputs[0, UNIT] * np.sqrt(network.rows))
    check = at_least("spread of the predictions", spread, LEAST_SPREAD, ".2g")
    return replace(fit, checks=(*fit.checks, check), notes=(*fit.notes, note if check.passed else COLLAPSED))
