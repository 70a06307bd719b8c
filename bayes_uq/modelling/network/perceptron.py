"""A network's shape and prior, and the calls of its compiled pass on arrays."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.modelling.base import checked_theta
from bayes_uq.modelling.network import kernel
from bayes_uq.modelling.regression.kernel import evaluate_each
from bayes_uq.native.compiling import DOUBLE, address

UNTUNED = np.array([0.0, 1.0, 0.0, 0.0, 0.0, 0.0])  # the doubles at kernel.TUNING


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Inputs are standardised and (column, row); eta is (predictor, ...) in the family's order."""

    widths: tuple[int, ...]  # of the inputs, then of each hidden layer
    locations: int  # the first predictors; the others are log scales
    heads: int  # the first predictors, which depend on the inputs
    outputs: Array  # (predictor, 3): centre, unit and start

    @cached_property
    def _shapes(self) -> list[tuple[int, int, int]]:
        """For each layer: units with weights, inputs, biases."""
        hidden = [(units, inputs, units) for inputs, units in pairwise(self.widths)]
        return [*hidden, (self.heads, self.widths[-1], len(self.outputs))]

    @property
    def size(self) -> int:
        return sum(units * inputs + biases for units, inputs, biases in self._shapes)

    @property
    def last_layer(self) -> slice:
        return slice(self.size - self.heads * self.widths[-1] - len(self.outputs), self.size)

    def layers(self, theta: Array) -> list[tuple[Array, Array]]:
        """Views of each layer's (..., unit, input) weights and (..., unit) biases in (..., size) `theta`."""
        found, place = [], 0
        for units, inputs, biases in self._shapes:
            middle = place + units * inputs
            weights = theta[..., place:middle].reshape((*theta.shape[:-1], units, inputs))
            found.append((weights, theta[..., middle : middle + biases]))
            place = middle + biases
        return found

    def plan(self, inputs: Array) -> Array:
        """The plan for C-contiguous `inputs`, which the caller keeps alive, with no likelihood yet."""
        plan = np.array([0] * kernel.WIDTHS + list(self.widths), np.int64)
        plan[[kernel.ROWS, kernel.SPACING]] = inputs.shape[1]
        plan[[kernel.INPUTS, kernel.OUTPUTS, kernel.TUNING]] = [
            address(array) for array in (inputs, self.outputs, UNTUNED)
        ]
        plan[[kernel.PREDICTORS, kernel.LOCATIONS, kernel.HEADS]] = len(self.outputs), self.locations, self.heads
        plan[[kernel.UNITS, kernel.DEPTH]] = sum(self.widths[1:]), len(self.widths) - 1
        return plan

    def eta(self, theta: Array, inputs: Array) -> Array:
        """(predictor, draw, row), without any offset."""
        inputs = np.ascontiguousarray(inputs)
        eta = np.empty((len(theta), len(self.outputs), inputs.shape[1]))
        plans = np.tile(self.plan(inputs), (len(theta), 1))
        plans[:, kernel.ETA] = address(eta) + np.arange(len(theta)) * eta[:1].size * DOUBLE
        self.run(plans, theta)
        return np.ascontiguousarray(eta.swapaxes(0, 1))

    def jacobian(self, theta: Array, inputs: Array) -> Array:
        """d eta / d theta as (predictor, row, size), at one theta."""
        inputs = np.ascontiguousarray(inputs)
        shape = len(self.outputs), inputs.shape[1]
        predictor, row = np.indices(shape).reshape(2, -1)
        plans = np.tile(self.plan(inputs), (len(row), 1))
        plans[:, kernel.ROWS], plans[:, kernel.SELECTED] = 1, predictor
        plans[:, kernel.INPUTS] += row * DOUBLE
        return self.run(plans, np.tile(theta, (len(row), 1)))[1].reshape(*shape, self.size)

    def run(self, plans: Array, theta: Array) -> tuple[Array, Array]:
        """The pass's value and gradient for each row of `theta`, under that row's plan."""
        theta = checked_theta(theta, self.size)
        values, gradients = np.empty(len(theta)), np.empty((len(theta), 1, self.size))
        evaluate_each(kernel.network_pass(), plans, theta, np.zeros(len(theta), bool), values, gradients)
        return values, gradients[:, 0]
