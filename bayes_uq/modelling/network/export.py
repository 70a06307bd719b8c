"""State a network in plain PyMC."""

from typing import TYPE_CHECKING

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_uq.modelling.names import variable_names

if TYPE_CHECKING:
    from bayes_uq.modelling.network.model import Network


def to_pymc(model: "Network") -> pm.Model:
    """The variables are `weights_1`, `biases_1` and so on, layer by layer."""
    perceptron = model.perceptron
    layers = perceptron.layers(model.prior_sd)
    own = [f"{part}_{i + 1}" for i in range(len(layers)) for part in ("weights", "biases")]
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
        eta[0] += model.offset_of(model.data)
        name, arguments = model.family.pymc(eta, model.known)
        y = model.y.astype(np.int64) if model.family.discrete else model.y
        if model.weights is None:
            getattr(pm, name)(response, **arguments, observed=y)
        else:
            pm.Potential(response, model.weights * pm.logp(getattr(pm, name).dist(**arguments), y))
    return stated
