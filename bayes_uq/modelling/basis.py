"""Orthogonal coordinates for a design, in which everything is optimised, sampled and saved."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import InputError, listing
from bayes_uq.tables.design import Design

# The share of a column that the earlier ones must leave unexplained. NIST's Filip leaves 5e-8.
INDEPENDENT = 1e-11


def triangular_factor(matrix: Array) -> Array:
    """R of matrix = Q R with a positive diagonal, taken in blocks of rows so that Q is never held."""
    width = matrix.shape[1]
    factor = np.zeros((width, width))
    for rows in blocks(len(matrix), width, cells=max(50_000, 8 * width**2)):
        factor = np.linalg.qr(np.concatenate([factor, matrix[rows]]), mode="r")
    return factor * np.where(np.diag(factor) < 0, -1, 1)[:, None]


@dataclass(frozen=True)
class Basis:
    """X @ to_user has orthogonal columns whose root mean square is `unit`, so that beta = to_user @ theta.

    An intercept comes first, so the other columns are centred and theta[0] is the predictor's mean.
    """

    design: Design
    unit: float
    to_user: Array
    from_user: Array

    @classmethod
    def of(cls, design: Design, matrix: Array, unit: float) -> "Basis":
        """From the design's training matrix; refuses dependent columns."""
        if len(matrix) < matrix.shape[1]:
            raise InputError(
                f"The formula has {matrix.shape[1]} coefficients ({listing(design.names)}) but the data have "
                f"only {len(matrix)} complete rows. Use fewer terms."
            )
        factor = triangular_factor(matrix)
        norms = np.hypot.reduce(factor, axis=0, initial=0.0)
        scaled = factor / np.where(norms > 0, norms, 1)
        _refuse_dependent(scaled, design.names)
        size = unit * np.sqrt(len(matrix))
        return cls(design, unit, np.linalg.inv(scaled) / norms[:, None] * size, factor / size)

    def matrix(self, frame: pd.DataFrame) -> Array:
        return self.design.matrix(frame) @ self.to_user


def _refuse_dependent(factor: Array, names: tuple[str, ...]) -> None:
    for j in np.flatnonzero(np.diag(factor) < INDEPENDENT):
        shares = np.abs(np.linalg.solve(factor[:j, :j], factor[:j, j]))
        partners = [name for name, share in zip(names, shares, strict=False) if share > 1e-6 * shares.max()]
        cause = f"is a combination of {listing(partners)}" if partners else "is 0 in every row"
        raise InputError(
            f"The design column {names[j]!r} {cause}, so the data cannot determine its coefficient. "
            "Remove a term or lower a degree; for high powers, use poly()."
        )
