"""Moments over the replicates, read a chunk at a time so that memory does not grow with their number."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.simulation.design import Chunks


@dataclass(frozen=True)
class Averages:
    """Of the finite values; each is (cell and quantity, column)."""

    count: Array
    mean: Array
    sd: Array
    error: Array  # the Monte Carlo standard error of the mean
    sd_error: Array  # that of the sd, from Var[s^2] = (m4 - m2^2) / n for the central moments m


def moments(chunks: Chunks, transform: Callable[[Array], Array] = lambda values: values) -> Averages:
    """Two passes over transform(chunk), whose last axis holds the columns."""

    def total(term: Callable[[Array], Array]) -> Array:
        parts = (transform(chunk) for chunk in chunks())
        flat = (part.reshape(len(part), -1, part.shape[-1]) for part in parts)
        return np.asarray(sum(np.where(np.isfinite(part), term(part), 0).sum(axis=1) for part in flat))

    count, sums = total(lambda x: np.stack([np.ones_like(x), x]))
    mean = sums / count
    second, fourth = total(lambda x: np.stack([(x - mean) ** 2, np.square((x - mean) ** 2)])) / count
    sd = np.sqrt(second * count / (count - 1))
    sd_error = np.sqrt(np.maximum(fourth - second**2, 0) / count) / (2 * sd)
    return Averages(count.astype(int), mean, sd, sd / np.sqrt(count), sd_error)
