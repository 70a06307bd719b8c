"""Train networks: the mean first, then by beta-NLL (Seitzer et al. 2022), then on the posterior itself.

beta-NLL keeps a growing sigma from excusing a poor mean, but its optimum is not the posterior's, so training
does not end with it. The log scales are bounded throughout.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.limits import whole
from bayes_uq.modelling.network import kernel
from bayes_uq.modelling.network.adam import climb
from bayes_uq.modelling.network.perceptron import UNTUNED
from bayes_uq.modelling.network.target import Target

STEPS = 2000
RATE = 0.03
BATCH = 512  # rows a step; smaller tables are taken whole
BETA = 0.5  # Seitzer et al. (2022)
WARM_UP = 0.2  # the share of the steps in which the scales stay at their start
WARM_WEIGHT = 10.0  # of the data then: the scales start so wide that the prior would switch most units off
BETA_UNTIL = 0.5  # the share of the steps after which beta is 0
BOUND = 7.0  # how far a log scale may move from its start: a factor of 1100
MOST_STEPS = 10_000_000


def number_in(name: str, value: object, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise InputError(f"{name} is a number from {least:g} to {most:g}, not {value!r}.")
    return float(value)


@dataclass(frozen=True)
class Training:
    steps: int = STEPS
    rate: float = RATE
    batch: int = BATCH
    beta: float = BETA
    dropout: float = 0.0
    to_mode: bool = True  # or else on the likelihood alone, at a constant rate and with no warm-up

    def __post_init__(self) -> None:
        whole("steps", self.steps, 1, MOST_STEPS)
        number_in("rate", self.rate, 1e-8, 1)
        whole("batch", self.batch, 1, 100_000)
        number_in("beta", self.beta, 0, 1)

    def rates(self, steps: int) -> Array:
        """On the way to a mode, half a cosine from `rate` down to 0."""
        return self.rate * 0.5 * (1 + np.cos(np.pi * np.arange(steps) / steps * self.to_mode))


class Trainer:
    """Members that climb from (member, size) `start`. `each` holds the slots of the plan that differ by member."""

    def __init__(
        self,
        target: Target,
        training: Training,
        start: Array,
        rng: np.random.Generator,
        each: Mapping[str, Array] = {},
    ) -> None:
        self._training, self._done, self._batch = training, 0, min(training.batch, target.plan["rows"])
        self._multiple = target.plan["rows"] / self._batch
        self._state = np.zeros((len(start), 3, start.shape[1]))
        self._state[:, 0] = start
        self._beta = training.beta * target.observations.family.spreads_with_scale
        self._tuning = UNTUNED.copy()
        self._tuning[[kernel.DROPOUT, kernel.BOUND]] = training.dropout, BOUND
        plan = target.plan.changed(tuning=self._tuning, precision=target.plan["precision"] * training.to_mode)
        own = {**each, "noise": rng.integers(2**62, size=len(start))}
        self._plans, self._kept_alive = plan.tables(np.arange(len(start)), own)

    def climb(self, rates: Array, scales_held: bool = False, beta: float = 0.0, adaptive: bool = True) -> Array:
        """Take a step of each size, and give the (member, size) weights after the last."""
        self._tuning[[kernel.HELD, kernel.BETA]] = scales_held, beta
        self._tuning[kernel.MULTIPLE] = self._multiple * (WARM_WEIGHT if scales_held else 1.0)
        climb(self._plans, self._state, rates, self._done, self._batch, adaptive)
        self._done += len(rates)
        return self._state[:, 0].copy()

    def train(self) -> Array:
        steps = self._training.steps
        ends = [int(WARM_UP * steps) * self._training.to_mode, int(BETA_UNTIL * steps)]
        warm, tempered, plain = np.split(self._training.rates(steps), ends)
        self.climb(warm, scales_held=True)
        self.climb(tempered, beta=self._beta)
        return self.climb(plain)


def train(
    target: Target,
    training: Training,
    members: int,
    rng: np.random.Generator,
    each: Mapping[str, Array] = {},
) -> Array:
    """(member, size) weights, each trained from a random start of its own."""
    return Trainer(target, training, target.initial(members, rng), rng, each).train()
