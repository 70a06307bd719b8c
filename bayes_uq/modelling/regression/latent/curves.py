"""What a fit says of its curves: how many of their weights the data use, and whether their bases are large enough."""

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.formulas.curves import Curve, Resolved
from bayes_uq.modelling.regression.effects import Effects
from bayes_uq.modelling.regression.latent.density import LatentDensity
from bayes_uq.modelling.regression.latent.marginal import Point, definite

PLAUSIBLE, FARTHEST = 1.0, 0.5  # sds from the hyperparameters' mode, and at most so far in a logarithm


def freedom(point: Point, own: Effects) -> float:
    """The effective number of a basis's weights: the share of each one's prior variance that the data remove."""
    return float((1 - point.conditional.inverse.diagonal()[own.span]).sum())


def wanted_resolutions(density: LatentDensity) -> dict[Curve, list[float]]:
    """For each curve whose size the user left open. One that serves several classes gets what any of them needs."""
    peak = density.peak
    found: dict[Curve, list[float]] = {}
    covariance = np.zeros((len(peak.population),) * 2)
    if any(own.term.lengths for own in density.effects):
        covariance[np.ix_(*[~peak.marginal.inner] * 2)] = np.linalg.inv(definite(density.around[0]))
    for own in density.effects:
        if isinstance(term := own.term, Curve) and "k" not in term.options:
            rows, (slopes, bends) = term.rows_of(density.frame), peak.of_rows(own.predictor)
            hypers = _plausible(peak.population[own.hyper], covariance[own.hyper, own.hyper])
            x = term.inputs(density.frame)[rows]
            wanted = term.finer(Resolved(x, slopes[rows], bends[rows].clip(0).sum(), freedom(peak, own), hypers))
            found[term] = np.maximum(wanted, found.get(term, 0)).tolist()
    return found


def _plausible(mode: Array, covariance: Array) -> Array:
    """The mode, then steps to either side along each of its axes."""
    variances, axes = np.linalg.eigh(covariance)
    steps = (axes * np.minimum(PLAUSIBLE * np.sqrt(variances.clip(0)), FARTHEST)).T
    return mode + np.vstack([0 * mode, steps, -steps])
