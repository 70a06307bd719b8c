"""State a network in plain PyMC."""

from typing import TYPE_CHECKING

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_uq.modelling.names import variable_names
from bayes_uq.modelling.regression.pymc_form import observe

if TYPE_CHECKING:
    from bayes_uq.modelling.network.model import Network


def to_pymc(model: "Network") -> pm.Model:
    """The variables are `weights_1`, `biases_1` and so on, layer by layer."""
    perceptron = model.perceptron
    layers = perceptron.layers(model.prior_sd)
    own = layer_names(model)
    response = variable_names([*own, model.response])[-1]
    with pm.Model() as stated:
        sds = (sd for layer in layers for sd in layer)
        *hidden, weights, biases = (pm.Normal(name, 0, sd) for name, sd in zip(own, sds, strict=True))
        values = model.standardised
        for w, b in zip(hidden[::2], hidden[1::2], strict=True):
            values = pt.tanh(pt.dot(w, values) + b[:, None])
        outputs = [*(pt.dot(weights[k], values) for k in range(perceptron.heads))]
        outputs += [np.zeros(model.rows)] * (len(perceptron.outputs) - perceptron.heads)
        eta = [centre + unit * (biases[k] + outputs[k]) for k, (centre, unit, _) in enumerate(perceptron.outputs)]
        observe(model, response, eta)
    return stated


def layer_names(model: "Network") -> list[str]:
    return [f"{part}_{i + 1}" for i in range(len(model.hidden) + 1) for part in ("weights", "biases")]
