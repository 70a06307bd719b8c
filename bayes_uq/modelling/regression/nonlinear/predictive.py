"""Predictions in groups that the fit never saw, where the effects are normal in the unknowns and not in the mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.families.base import Family
from bayes_uq.families.predictive import FEWEST_NODES, OverGroups, Predictive, normal_rule
from bayes_uq.modelling.regression.nonlinear.mean import NonlinearMean

MOST_NODES = 64  # on one axis; the rule itself has fewer on several


@dataclass(frozen=True)
class Bent(Predictive):
    """The first line of its `spread` is that of the linearised mean, which only says how much the groups matter."""

    curve: NonlinearMean = field(kw_only=True)
    parts: Array = field(kw_only=True)  # (line, draw, row): each predictor's centre, each one's sd, and the columns

    @classmethod
    def of(cls, family: Family, curve: NonlinearMean, columns: Array, known: Array, *arrays: Array) -> Self:
        """From the eta, centre and spread of the unknowns' predictors and then of the family's others."""
        (eta, centre, sds), count = arrays, len(curve.unknowns)
        with np.errstate(all="ignore"):
            moves = sum(
                np.square(s * sd) for s, sd in zip(curve.with_slopes(centre[:count], columns)[1:], sds, strict=False)
            )
        first = np.where(sds[:count].any(axis=0), np.fmax(np.sqrt(moves), 1e-300), 0)
        parts = np.concatenate([centre, sds, np.broadcast_to(columns[:, None], (len(columns), *eta.shape[1:]))])
        eta, centre = (curve.family_predictors(own, columns) for own in (eta, centre))
        return cls(family, eta, known, centre, np.concatenate([first[None], sds[count:]]), curve=curve, parts=parts)

    @classmethod
    def joined(cls, blocks: Sequence[Any]) -> Self:
        axes = {"eta": 2, "known": 0, "centre": 2, "spread": 2, "parts": 2}  # of the rows
        return replace(blocks[0], **{n: np.concatenate([getattr(own, n) for own in blocks], axes[n]) for n in axes})

    @property
    def _count(self) -> int:
        return len(self.curve.unknowns) + len(self.eta) - 1

    @property
    def sds(self) -> Array:
        """Of the effects on each predictor, the unknowns' first."""
        return self.parts[self._count : 2 * self._count]

    def displaced(self, z: Array) -> Array:
        """eta, with effects of so many sds; `z` is (predictor, ...)."""
        return self.curve.family_predictors(self.parts[: self._count] + z * self.sds, self.parts[2 * self._count :])

    def _mapped(self, change: Callable[[Array], Array], known: Array) -> Self:
        return replace(super()._mapped(change, known), parts=change(self.parts))

    def flattened(self) -> Self:
        """Each pair of a draw and a row as a row, under one draw."""
        return self._mapped(
            lambda part: part.reshape(len(part), 1, -1), np.concatenate([self.known] * len(self.eta[0]))
        )

    def averaged(self, of: Callable[[Predictive], Array]) -> Array:
        values, new = of(self.typical()).copy(), self.new
        if not new.any():
            return values
        part, total = self.at(new), 0.0
        axes, z = np.flatnonzero(part.sds.any(axis=(1, 2))), np.zeros((self._count, 1, 1))
        points, weights = normal_rule(len(axes), MOST_NODES if len(axes) == 1 else FEWEST_NODES)
        kept = weights > 1e-10  # further out, an unknown may leave the range in which the mean is defined
        with np.errstate(all="ignore"):
            for point, weight in zip(points[kept], weights[kept] / weights[kept].sum(), strict=True):
                z[axes, 0, 0] = point
                total = total + weight * of(Predictive(self.family, part.displaced(z), part.known))
        values[..., new] = total
        return values

    def moments(self) -> tuple[Array, Array, Array]:
        return self._averaged_moments()

    def over_groups(self) -> Predictive:
        return BentOverGroups(**vars(self))


class BentOverGroups(Bent, OverGroups):
    def sample(self, rng: np.random.Generator) -> Array:
        return Predictive(self.family, self.displaced(rng.standard_normal(self.sds.shape)), self.known).sample(rng)
