"""The prior on a network's weights: independent normals about 0."""

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.families.base import Scale
from bayes_uq.modelling.network.perceptron import Perceptron
from bayes_uq.wording import number

LOCATION_SD, SCALE_SLOPE_SD = 2.5, 1.0
HEAVY_TAIL = 3**0.5  # the sd of the Student-t that those normals stand in for


def prior_sds(perceptron: Perceptron, scales: tuple[Scale, ...], multiple: float, widths: Array | None) -> Array:
    """sd 1 in the first layer and variance 1 / inputs after it (Neal 1996), all times `multiple`.

    With no hidden layer, `widths` gives the spread of a formula's default prior along the bias and each input.
    """
    sd = np.ones(perceptron.size)
    layers = perceptron.layers(sd)
    for weights, _ in layers[1:]:
        weights /= np.sqrt(weights.shape[1])
    weights, biases = layers[-1]
    if len(layers) == 1:
        weights[: perceptron.locations], weights[perceptron.locations :] = LOCATION_SD, SCALE_SLOPE_SD
    sd *= multiple
    biases[:] = [LOCATION_SD] * perceptron.locations + [scale.sd for scale in scales]
    if widths is not None:
        weights *= HEAVY_TAIL * widths[1:]
        biases[: perceptron.locations] *= HEAVY_TAIL * widths[0]
    return sd


def prior_lines(perceptron: Perceptron, sd: Array, predictors: list[str]) -> list[str]:
    *hidden, (weights, biases) = perceptron.layers(sd)
    lines = [f"inputs: centred and scaled to sd 1{'' if hidden else ', and orthogonalised'}"]
    lines += [
        f"hidden layer {i}: weights ~ Normal(0, {w[0, 0]:.3g}), biases ~ Normal(0, {b[0]:.3g})"
        for i, (w, b) in enumerate(hidden, 1)
    ]
    for k, (name, (centre, unit, _)) in enumerate(zip(predictors, perceptron.outputs, strict=True)):
        sds = (
            dict.fromkeys(number(unit * pick(weights[k])) for pick in (np.min, np.max)) if k < perceptron.heads else ()
        )
        slopes = f"weights ~ Normal(0, {' to '.join(sds)}), " if sds else ""
        lines.append(f"{name}: {slopes}bias ~ Normal({number(centre)}, {number(unit * biases[k])})")
    return lines
