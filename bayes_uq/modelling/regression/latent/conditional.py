"""The Gaussian of the effects, and of some coefficients, given the other parameters."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from bayes_uq.arrays import Array, blocks
from bayes_uq.modelling.regression.latent import algebra
from bayes_uq.modelling.regression.latent.structure import Structure

CACHED_CELLS = 60_000


@dataclass(frozen=True)
class Precision:
    """Minus the Hessian of the log likelihood: A, C, and the rest's dense block."""

    own: Array
    coupling: Array
    rest: Array

    @classmethod
    def of(cls, structure: Structure, bends: Array) -> "Precision":
        rest = np.zeros((structure.rest, structure.rest))
        for own, (mine, theirs, cells) in zip(bends, structure.pairs, strict=True):
            rest.put(cells, block := _weighted(mine, theirs, own))
            if mine is not theirs:
                rest.T.put(cells, block)
        rows, (levels, count) = structure.rows, structure.shape
        own, coupling = np.zeros((levels, count, count)), np.zeros((len(rows.columns), count))
        if count:
            beside = np.zeros((len(rest) if len(rows.sparse_owners) else 0, len(rows.dense_places)))
            algebra.sparse_precision(rows, bends, own, coupling, rest, beside)
        return cls(own, coupling, rest)

    def times(self, structure: Structure, rest: Array, effects: Array) -> tuple[Array, Array]:
        top, bottom = self.rest @ rest, np.einsum("jik,jk->ji", self.own, effects, order="C")
        if structure.largest is not None:
            algebra.couple_back(structure.rows, self.coupling, effects, top)
            algebra.couple(structure.rows, self.coupling, rest[None], bottom[None])
        return top, bottom


def _weighted(mine: Array, theirs: Array, weights: Array) -> Array:
    """mine' diag(weights) theirs. Many rows go in blocks, and a matrix times itself then takes half the work."""
    if mine.size <= CACHED_CELLS:
        return (mine.T * weights) @ theirs
    parts = blocks(len(mine), mine.shape[1], CACHED_CELLS)
    if mine is theirs and weights.min() >= 0:
        return sum((scaled := mine[rows] * np.sqrt(weights[rows, None])).T @ scaled for rows in parts)  # type: ignore[return-value]
    return sum(_weighted(mine[rows], theirs[rows], weights[rows]) for rows in parts)  # type: ignore[return-value]


class Roots:
    """For each factor, the root of a level's covariance. The effects are held as v, with u = root @ v, so that an sd
    of 0 does no harm."""

    def __init__(self, structure: Structure, each: list[Array]) -> None:
        self.each, self.largest = each, each[-1] if structure.largest else np.zeros((0, 0))
        self._diagonal, self._blocks = np.ones(structure.rest), []
        for factor, root in zip(structure.others, each, strict=False):
            if len(root) == 1 or factor.index is None:
                self._diagonal[factor.span] = root.diagonal()
            else:
                self._blocks.append((factor.span, root))

    def times(self, v: Array, back: bool = False) -> Array:
        """The rest's block-diagonal root, or with `back` its transpose, along the last axis."""
        out = v * self._diagonal
        for span, root in self._blocks:
            parts = v[..., span].reshape(*v.shape[:-1], len(root), -1)
            out[..., span] = ((root.T if back else root) @ parts).reshape(*v.shape[:-1], -1)
        return out


class Conditional:
    """Of v. `inner` marks the population's parameters that vary with it; `prior` is their prior's precision."""

    def __init__(self, structure: Structure, precision: Precision, roots: Roots, inner: Array, prior: Array) -> None:
        self.structure, self.precision, self.roots, self.inner = structure, precision, roots, inner
        self.root, self.schur, count = roots.largest, precision.rest.copy(), len(inner)
        self._varies = 1.0 * structure.varying(inner)
        self.inverses, self.halves = out = np.zeros(precision.own.shape), np.zeros(precision.own.shape)
        self.scaled, self.log_determinant = np.zeros(precision.coupling.shape), 0.0
        if structure.largest is not None:
            given = structure.rows, precision.own, precision.coupling, self.root
            self.log_determinant = algebra.eliminate(*given, self.schur, out, self.scaled, np.zeros(self.root.shape))
        matrix = self.back(self.back(self.schur).T)
        matrix[:count, :count] += prior * inner * inner[:, None]
        added = np.ones(len(matrix))
        added[:count] = ~inner
        matrix.flat[:: len(matrix) + 1] += added
        self._factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
        self.definite = not failed and math.isfinite(self.log_determinant + self._factor.trace())
        if self.definite:
            self.log_determinant += 2 * np.log(self._factor.diagonal()).sum()

    def forth(self, v: Array, back: bool = False) -> Array:
        """(..., rest) values from v to theta's coordinates; the parameters that are not inner become 0."""
        out = self.roots.times(v, back)
        out *= self._varies
        return out

    def back(self, slopes: Array) -> Array:
        return self.forth(slopes, back=True)

    def solve(self, rest: Array, effects: Array) -> tuple[Array, Array]:
        """The inverse of the precision times a gradient in v, whose largest factor is (level, effect)."""
        if self.structure.largest is None:
            return lapack.dpotrs(self._factor, rest, lower=True)[0], effects
        rows, white = self.structure.rows, np.einsum("jik,jk->ji", self.inverses, effects, order="C")
        algebra.couple_back(rows, self.scaled, white, taken := np.zeros(len(rest)))
        step = lapack.dpotrs(self._factor, rest - self.back(taken), lower=True)[0]
        algebra.couple(rows, self.scaled, self.forth(-step)[None], white[None])
        return step, np.einsum("jki,jk->ji", self.inverses, white)

    @cached_property
    def inverse(self) -> Array:
        """The covariance of the rest, as v."""
        lower = lapack.dpotri(self._factor, lower=True)[0]
        whole = lower + lower.T
        whole.flat[:: len(whole) + 1] /= 2
        return whole

    @cached_property
    def covariance(self) -> Array:
        """The same in theta's coordinates."""
        return np.ascontiguousarray(self.forth(self.forth(self.inverse).T))

    def sample(self, z: Array, outer: Array | None = None) -> Array:
        """(draw, size) standard normals as deviations of theta. `outer` gives those of the other parameters."""
        size, count = self.structure.rest, len(self.inner)
        rest = self.forth(lapack.dtrtrs(self._factor, z[:, :size].T, lower=True, trans=1)[0].T)
        if outer is not None:
            rest -= outer @ (self.schur[:count] @ self.covariance)
            rest[:, :count] += outer
        return self._with_largest(rest, z[:, size:])

    def following(self, span: slice, moves: Array) -> Array:
        """(draw, size): how theta's mean follows (draw, span) moves of some bases' weights."""
        v = moves / self.forth(np.ones(self.structure.rest))[span]
        rest = self.forth(np.linalg.solve(self.inverse[span, span], v.T).T @ self.inverse[span])
        return self._with_largest(rest, np.zeros((len(rest), self.structure.size - self.structure.rest)))

    def _with_largest(self, rest: Array, z: Array) -> Array:
        """Deviations of the rest, and beside them those of the largest factor's effects, from standard normals."""
        if self.structure.largest is None:
            return rest
        white = z.reshape(len(z), *self.structure.shape[::-1]).mT.copy()
        algebra.couple(self.structure.rows, self.scaled, np.negative(rest, order="C"), white)
        return np.hstack([rest, np.einsum("jik,djk->dij", self.halves, white).reshape(len(z), -1)])
