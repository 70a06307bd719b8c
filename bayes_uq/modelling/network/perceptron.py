"""A network's shape, and the calls of its compiled pass on arrays."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.modelling.network import kernel
from bayes_uq.native.plan import Plan

UNTUNED = np.array([0.0, 1.0, 0.0, 0.0, 0.0, 0.0])  # the kernel's `tuning`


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

    def plan(self, inputs: Array, **slots: Any) -> Plan:
        shape = {"locations": self.locations, "heads": self.heads, "units": sum(self.widths[1:]), "size": self.size}
        shape |= {"depth": len(self.widths) - 1, "bound": 2**31}
        own = {"inputs": inputs, "outputs": self.outputs, "widths": self.widths, "tuning": UNTUNED}
        return Plan(kernel.network_pass, kernel.LAYOUT, **shape | own | slots)

    def eta(self, theta: Array, inputs: Array) -> Array:
        """(predictor, draw, row), without any offset."""
        eta = np.empty((len(theta), len(self.outputs), inputs.shape[1]))
        self.plan(inputs).derivatives(theta, each={"eta": eta})
        return np.ascontiguousarray(eta.swapaxes(0, 1))

    def jacobian(self, theta: Array, inputs: Array) -> Array:
        """d eta / d theta as (predictor, row, size), at one theta."""
        shape = len(self.outputs), inputs.shape[1]
        predictor, row = np.indices(shape).reshape(2, -1)
        each = {"inputs": inputs.T[row, :, None], "selected": predictor}
        return (
            self.plan(inputs[:, :1]).derivatives(np.tile(theta, (len(row), 1)), each=each)[1].reshape(*shape, self.size)
        )
