"""State a network in plain PyMC."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_uq.modelling.names import variable_names
from bayes_uq.modelling.network.target import Target
from bayes_uq.modelling.observations import observe


def to_pymc(target: Target, own: list[str], response: str) -> pm.Model:
    """`own` names the weights and the biases, layer by layer."""
    perceptron = target.perceptron
    layers = perceptron.layers(target.prior_sd)
    response = variable_names([*own, response])[-1]
    with pm.Model() as stated:
        sds = (sd for layer in layers for sd in layer)
        *hidden, weights, biases = (pm.Normal(name, 0, sd) for name, sd in zip(own, sds, strict=True))
        values = target.inputs
        for w, b in zip(hidden[::2], hidden[1::2], strict=True):
            values = pt.tanh(pt.dot(w, values) + b[:, None])
        outputs = [pt.dot(weights[k], values) for k in range(perceptron.heads)]
        outputs += [np.zeros(target.inputs.shape[1])] * (len(perceptron.outputs) - perceptron.heads)
        eta = [centre + unit * (biases[k] + outputs[k]) for k, (centre, unit, _) in enumerate(perceptron.outputs)]
        observe(target.observations, response, eta)
    return stated
