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
    second: Array  # central, as is the fourth
    fourth: Array

    @property
    def sd(self) -> Array:
        return np.sqrt(self.second * self.count / (self.count - 1))

    @property
    def error(self) -> Array:
        """The Monte Carlo standard error of the mean."""
        return self.sd / np.sqrt(self.count)

    @property
    def sd_error(self) -> Array:
        """That of the sd, from Var[s^2] = (m4 - m2^2) / n."""
        return np.sqrt(np.maximum(self.fourth - self.second**2, 0) / self.count) / (2 * self.sd)


def moments(chunks: Chunks, transform: Callable[[Array], Array] = lambda values: values) -> Averages:
    """Two passes over transform(chunk), whose last axis holds the columns."""

    def total(term: Callable[[Array], Array]) -> Array:
        parts = (transform(chunk) for chunk in chunks())
        flat = (part.reshape(len(part), -1, part.shape[-1]) for part in parts)
        return np.asarray(sum(np.where(np.isfinite(part), term(part), 0).sum(axis=1) for part in flat))

    count, sums = total(lambda x: np.stack([np.ones_like(x), x]))
    mean = sums / count
    second, fourth = total(lambda x: np.stack([(x - mean) ** 2, np.square((x - mean) ** 2)])) / count
    return Averages(count.astype(int), mean, second, fourth)
