"""A network replaced by its first-order expansion in the weights, as a Laplace fit predicts with it."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from bayes_uq.arrays import Array, blocks
from bayes_uq.modelling.network.model import Network
from bayes_uq.modelling.parts import Record


class Linearised(Network):
    """eta(theta) = eta(anchor) + J(anchor) (theta - anchor) (Immer, Korzepa and Bauer 2021)."""

    kind = "linearised-network"
    anchor: Array

    @classmethod
    def about(cls, network: Network, anchor: Array) -> Self:
        other = cls.__new__(cls)
        vars(other).update(network.__getstate__(), anchor=anchor)
        return other

    def plain(self) -> Any:
        network = Network.__new__(Network)
        vars(network).update(self.__getstate__())
        return network

    def _eta(self, theta: Array, inputs: Array) -> Array:
        perceptron, steps = self.perceptron, theta - self.anchor
        eta = np.repeat(perceptron.eta(self.anchor[None], inputs), len(theta), axis=1)
        for rows in blocks(inputs.shape[1], len(eta) * self.size):
            eta[:, :, rows] += steps @ perceptron.jacobian(self.anchor, inputs[:, rows]).swapaxes(1, 2)
        return eta

    def record(self) -> Record:
        record = super().record()
        return replace(record, settings=record.settings | {"anchor": self.anchor.tolist()})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        network = Network.from_record(record)
        return cls.about(network, np.array(record.settings["anchor"], float).reshape(network.size))
