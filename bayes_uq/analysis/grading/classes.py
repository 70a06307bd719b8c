"""Whether two fits of a classifier pick the same classes."""

from dataclasses import dataclass

import numpy as np

from bayes_uq.arrays import Array, spread_out
from bayes_uq.fits.fit import Fit

CLASS_ROWS = 500


@dataclass(frozen=True)
class ClassAgreement:
    """Over training rows: how often the likeliest class is the same, and the mean total variation."""

    rows: int
    agreement: float
    agreement_floor: float
    total_variation: float
    total_variation_floor: float

    @classmethod
    def of(cls, ours: Array, theirs: Array, error: Array) -> "ClassAgreement":
        """From (class, row) chances, and the Monte Carlo error of their difference."""
        noise, (second, first) = 1.96 * error, np.sort(theirs, axis=0)[-2:]
        return cls(
            rows=ours.shape[1],
            agreement=float(np.mean(ours.argmax(axis=0) == theirs.argmax(axis=0))),
            agreement_floor=float(np.mean(first - second > 2 * noise.max(axis=0))),
            total_variation=float(np.abs(ours - theirs).sum(axis=0).mean() / 2),
            total_variation_floor=float(noise.sum(axis=0).mean() / 2),
        )


def class_chances(fit: Fit) -> Array:
    """The means and the sds of the probabilities at some training rows, as (2, class, row)."""
    parts, rows = [], fit.model.data.iloc[spread_out(fit.model.rows, CLASS_ROWS)]
    for _, predictive in fit.predict(rows):
        mean = (chances := predictive.mean()).mean(axis=1)
        parts.append([mean, np.einsum("kdr,kdr->kr", chances, chances) / len(fit) - np.square(mean)])
    mean, variance = np.concatenate(parts, axis=2)
    if len(mean) == 1:  # that of the second of two classes
        mean, variance = np.vstack([1 - mean, mean]), np.vstack([variance] * 2)
    return np.array([mean, np.sqrt(np.maximum(variance, 0))])
