"""The directions of the joint posterior in which an approximation is worst, named by the parameters in them."""

from dataclasses import replace

import numpy as np

from bayes_uq.analysis.grading.evidence import Pair
from bayes_uq.arrays import Array
from bayes_uq.fits.fit import Fit
from bayes_uq.wording import in_words

FEWEST_DRAWS = 40
CHOOSING = 400  # draws for each parameter are enough to choose the directions
MADE_UP = 0.8  # the share of a direction's variance that the parameters in its name account for
MOST_NAMED = 4
KINDS = ("most shifted", "narrowest", "widest")


def worst_directions(fit: Fit, reference: Fit) -> Pair | None:
    """Projections on the directions of the largest shift, and of the smallest and largest sd ratio.

    The first part of the draws chooses them and the rest measures them. Measured on the same
    draws, the worst of many directions would look bad by chance alone.
    """
    model = reference.model
    if len(fit) < FEWEST_DRAWS or len(reference) < 8 * model.population:
        return None
    (ours, fit, our_rest), (theirs, reference, their_rest) = _parts(fit), _parts(reference)
    centre, sd = theirs.mean(axis=0), theirs.std(axis=0)
    varies = sd > 0
    if model.population < len(model.parameter_names):  # a variance that is held constant is named by itself
        varies &= np.ptp(ours, axis=0) > 0
    ours, scaled, our_rest, their_rest = (
        (v - centre)[:, varies] / sd[varies] for v in (ours, theirs, our_rest, their_rest)
    )
    if varies.sum() < 2 or not np.isfinite(ours).all():
        return None
    _, sizes, axes = np.linalg.svd(np.linalg.qr(scaled, mode="r"))
    whiten = (axes.T / sizes)[:, sizes > 1e-10 * sizes[0]]
    white = ours @ whiten
    extremes = np.linalg.eigh(np.atleast_2d(np.cov(white.T)))[1][:, [0, -1]]
    directions = whiten @ np.column_stack([white.mean(axis=0), extremes])
    weights = np.zeros((len(sd), len(KINDS)))
    weights[varies] = directions / sd[varies, None]
    made_of = _names(reference, theirs - centre, weights)
    names = [f"the {kind} direction ({parts})" for kind, parts in zip(KINDS, made_of, strict=True)]
    return Pair(fit, reference, our_rest @ directions, their_rest @ directions, names)


def leading(fit: Fit) -> Array:
    """The draws of theta without any effects."""
    effects = len(fit.model.parameter_names) - fit.model.population
    return fit.draws[:, : fit.model.size - effects]


def _parts(fit: Fit) -> tuple[Array, Fit, Array]:
    """theta in the first half of each chain, or in as little as a quarter of long ones; the rest's fit and theta."""
    values, (chains, length) = leading(fit), fit.theta.shape[:2]
    cut = int(np.clip(CHOOSING * max(values.shape[1], 10) // chains, length // 4, length // 2))
    first, second = np.split(values.reshape(chains, length, -1), [cut], axis=1)
    rest = replace(fit, theta=fit.theta[:, cut:], stats={})
    return first.reshape(-1, values.shape[1]), rest, second.reshape(-1, values.shape[1])


def _names(reference: Fit, centred: Array, weights: Array) -> list[str]:
    """For each column of (coordinate, direction) `weights`, the fewest of its weightiest parameters that make it up."""
    model, axes = reference.model, np.eye(len(weights))
    names, own = model.user_axes() if model.has_density else (model.parameter_names, axes)
    axes[: len(own), : len(own)] = own
    root = np.linalg.qr(centred, mode="r")  # it has the draws' sums of squares and products, in fewer rows
    users, found = np.linalg.solve(axes, root.T).T, []
    for weight in weights.T:
        order = np.argsort(-np.abs(axes.T @ weight) * np.linalg.norm(users, axis=0), kind="stable")
        explained = np.square((root @ weight) @ np.linalg.qr(users[:, order])[0]).cumsum()
        parts = [names[j] for j in order[: 1 + np.searchsorted(explained, MADE_UP * explained[-1])]]
        found.append(f"mostly {parts[0]}" if len(parts) == 1 else f"combining {in_words(parts, MOST_NAMED)}")
    return found
