"""What a network is trained on: its shape, its rows and its prior, as one compiled log posterior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.modelling.network import kernel
from bayes_uq.modelling.network.perceptron import UNTUNED, Perceptron
from bayes_uq.modelling.observations import Observations
from bayes_uq.native.elementary import HALF_LOG_TWO_PI
from bayes_uq.native.plan import Plan


@dataclass(frozen=True, eq=False)
class Target:
    perceptron: Perceptron
    inputs: Array  # (column, row), standardised
    observations: Observations
    prior_sd: Array

    @cached_property
    def plan(self) -> Plan:
        tuning = UNTUNED.copy()
        tuning[kernel.CONSTANT] = self.observations.constant + self.log_prior(0 * self.prior_sd[None])[0]
        return self.perceptron.plan(
            self.inputs, **self.observations.slots, precision=self.prior_sd**-2.0, tuning=tuning
        )

    def eta(self, theta: Array) -> Array:
        """(predictor, draw, row) at its own rows, with their offset."""
        eta = self.perceptron.eta(theta, self.inputs)
        eta[0] += self.observations.offset
        return eta

    def log_prior(self, theta: Array) -> Array:
        return -(0.5 * np.square(theta / self.prior_sd) + np.log(self.prior_sd) + HALF_LOG_TWO_PI).sum(axis=1)

    @property
    def start(self) -> Array:
        """The network that predicts the same everywhere."""
        theta, outputs = np.zeros(len(self.prior_sd)), self.perceptron.outputs
        theta[-len(outputs) :] = outputs[:, kernel.START] - outputs[:, kernel.CENTRE]
        return theta

    def initial(self, members: int, rng: np.random.Generator) -> Array:
        """(member, size) starts for training: weights of variance 1 / inputs, and scales at their start."""
        theta = rng.standard_normal((members, len(self.prior_sd)))
        layers = self.perceptron.layers(theta)
        for weights, _ in layers:
            weights /= np.sqrt(weights.shape[-1])
        weights, biases = layers[-1]
        weights[:, self.perceptron.locations :], biases[:] = 0, 0
        return theta + self.start
