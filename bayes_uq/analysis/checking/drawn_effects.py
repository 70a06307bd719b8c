"""A missing term that shows in the groups' effects, and not in the residuals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_uq.analysis.checking.signs import FEWEST_LEFT, f_test
from bayes_uq.arrays import Array
from bayes_uq.modelling.density import LatentEffects
from bayes_uq.modelling.parts import BaseModel


@dataclass(frozen=True, eq=False)
class DrawnEffects:
    """One draw of a term's effects. Under the model, these `white` ones are independent standard normals."""

    codes: Array  # (row,) among the groups that have rows
    design: Array  # (row, effect), of the white effects
    white: Array  # (group, effect)

    @classmethod
    def of(cls, model: BaseModel, theta: Array, rows: pd.DataFrame) -> list["DrawnEffects"]:
        if model.nonlinear or not isinstance(model.density, LatentEffects):
            return []
        found = []
        for own in (own for own in model.effects if own.term.groups and own.predictor == 0):
            (index, values), root = own.term.design(rows), own.root(theta[own.hyper])
            if root.diagonal().min() > 1e-30:
                (codes, levels), white = pd.factorize(index), np.linalg.solve(root, own.values(theta[None])[0])
                found.append(cls(codes, values @ root, white.T[levels]))
        return found

    def test(self, held: Array, added: Array) -> float | None:
        """-log p for the part of (row, column) terms that the effects could absorb, as a group's own input is.

        The residuals hardly show such a term, but the effects follow it.
        """
        columns = np.hstack([held, added])
        gram, cross = (self._by_group(self.design[:, :, None] * each[:, None]) for each in (self.design, columns))
        coefficients = np.linalg.pinv(gram, 1e-12, hermitian=True) @ cross
        whole = columns.T @ columns
        sizes = np.sqrt(np.maximum(whole.diagonal(), 1e-300))
        outside = (whole - np.tensordot(cross, coefficients, ((0, 1), (0, 1)))) / np.outer(sizes, sizes)
        flat, white, fits = coefficients.reshape(-1, len(sizes)) / sizes, self.white.ravel(), []
        for width in (held.shape[1], len(sizes)):
            shares, axes = np.linalg.eigh(outside[:width, :width])
            absorbed = flat[:, :width] @ axes[:, shares < 1e-8]
            solved, _, rank, _ = np.linalg.lstsq(absorbed, white, 1e-8)
            fits.append((np.square(white - absorbed @ solved).sum(), int(rank)))
        (total, used), (rest, rank) = fits
        if rank <= used or len(white) - rank < FEWEST_LEFT:
            return None
        return f_test(max(total - rest, 0), total, rank - used, len(white) - rank)

    def _by_group(self, values: Array) -> Array:
        sums = [np.bincount(self.codes, column) for column in values.reshape(len(values), -1).T]
        return np.stack(sums, axis=1).reshape(-1, *values.shape[1:])
