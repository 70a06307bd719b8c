"""Whether the output has a mean and an sd at all, which no sample can show."""

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.propagation.function import Function
from bayes_uq.propagation.inputs import Uncertain
from bayes_uq.propagation.sources import DEPTHS

POWERS = {"mean": 1, "sd": 2}
NEGLIGIBLE = np.log(1e-12)  # of a tail's part in a moment, against the spread of the draws
LEVEL_SLOPE = 1e-3  # a Cauchy's terms stay exactly level, which rounding must not hide


def missing_moments(function: Function, inputs: Uncertain, typical: dict[str, float], spread: float) -> dict[str, str]:
    """For each of "mean" and "sd" that does not exist, the input whose tail is the cause.

    E|y|^r is finite only if p |y(x_p)|^r falls to 0 with p, x_p being an input's quantile at the tail
    probability p. Each input goes far out in turn, while the others stay at one `typical` draw.
    """
    with np.errstate(all="ignore"):
        extremes = {name: far for source in inputs.sources for name, far in source.extremes().items()}
        if not extremes or not spread:
            return {}
        far = np.array(list(extremes.values()))  # (input, side, depth)
        usable = np.isfinite(far)
        points = {name: np.full(far.shape, value) for name, value in typical.items()}
        for position, name in enumerate(extremes):
            np.copyto(points[name][position], far[position], where=usable[position])
        values = function.probe({name: np.append(grid, typical[name]) for name, grid in points.items()})
        distances = np.where(usable, np.log(np.abs(values[:-1] - values[-1]) / spread).reshape(far.shape), np.nan)
        causes = {moment: _diverges(distances, power) for moment, power in POWERS.items()}
    return {moment: list(extremes)[found.argmax()] for moment, found in causes.items() if found.any()}


def _diverges(log_distances: Array, power: int) -> Array:
    """By input, whether log(p |y|^r) fails to fall between two depths; overflow counts as a rise."""
    terms = np.log(DEPTHS) + power * log_distances
    rises = terms[..., 1:] - terms[..., :-1] >= LEVEL_SLOPE * np.diff(np.log(DEPTHS))
    return ((rises | np.isposinf(terms[..., 1:])) & (terms[..., 1:] > NEGLIGIBLE)).any(axis=(1, 2))
