"""The Gaussian of the effects, and of some coefficients, given the other parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from bayes_uq.arrays import Array
from bayes_uq.modelling.regression.latent import algebra
from bayes_uq.modelling.regression.latent.structure import Structure


@dataclass(frozen=True)
class Precision:
    """Minus the Hessian of the log likelihood: A, C, and the rest's dense block."""

    own: Array
    coupling: Array
    rest: Array

    @classmethod
    def of(cls, structure: Structure, bends: Array) -> "Precision":
        rows, rest = structure.rows, np.zeros((structure.rest, structure.rest))
        for line, mine, theirs, cells in structure.pairs:
            block = (rows.dense[:, mine].T * bends[line]) @ rows.dense[:, theirs]
            rest[cells], rest.T[cells] = block, block
        own, coupling = algebra.sparse_precision(rows, bends, rest)
        return cls(own, coupling, rest)


class Conditional:
    """The effects are held as v, with u = root @ v, so that an sd of 0 does no harm.

    `inner` marks the population's parameters that vary with them; `prior` is their prior's precision.
    """

    def __init__(
        self, structure: Structure, precision: Precision, roots: list[Array], inner: Array, prior: Array
    ) -> None:
        self.structure, self.precision, self.roots, self.inner = structure, precision, roots, inner
        self.root = roots[-1] if structure.largest else np.zeros((0, 0))
        self.schur, count = precision.rest.copy(), len(inner)
        found = algebra.eliminate(structure.rows, precision.own, precision.coupling, self.root, self.schur)
        self.inverses, self.halves, self.scaled, self.log_determinant = found
        matrix = self.back(self.back(self.schur).T)
        matrix[:count, :count] += prior * np.outer(inner, inner)
        matrix.flat[:: len(matrix) + 1] += np.append(~inner, np.ones(len(matrix) - count))
        self._factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
        self.definite = not failed and np.isfinite(self.log_determinant + self._factor.trace())
        if self.definite:
            self.log_determinant += 2 * np.log(self._factor.diagonal()).sum()

    def forth(self, v: Array, back: bool = False) -> Array:
        """(..., rest) values from v to theta's coordinates; the parameters that are not inner become 0."""
        return scaled(self.structure, self.roots, self.inner, v, back)

    def back(self, slopes: Array) -> Array:
        return self.forth(slopes, back=True)

    def solve(self, rest: Array, effects: Array) -> tuple[Array, Array]:
        """The inverse of the precision times a gradient in v, whose largest factor is (level, effect)."""
        rows, white = self.structure.rows, np.einsum("jik,jk->ji", self.inverses, effects)
        left = rest - self.back(algebra.couple_back(rows, self.scaled, white, len(rest)))
        step = lapack.dpotrs(self._factor, left, lower=True)[0]
        white -= algebra.couple(rows, self.scaled, self.forth(step)[None])[0]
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
        levels, effects = self.halves.shape[:2]
        white = z[:, size:].reshape(len(z), effects, levels)
        white = white - algebra.couple(self.structure.rows, self.scaled, np.ascontiguousarray(rest)).swapaxes(1, 2)
        return np.hstack([rest, np.einsum("jik,dkj->dij", self.halves, white).reshape(len(z), -1)])


def scaled(structure: Structure, roots: list[Array], inner: Array, v: Array, back: bool = False) -> Array:
    """The rest's block-diagonal root, or with `back` its transpose, along the last axis."""
    out = np.empty(v.shape)
    out[..., : len(inner)] = v[..., : len(inner)] * inner
    for factor, root in zip(structure.others, roots, strict=False):
        if len(root) == 1 or factor.index is None:
            np.multiply(v[..., factor.span], root.diagonal(), out=out[..., factor.span])
        else:
            parts = v[..., factor.span].reshape(*v.shape[:-1], len(root), -1)
            out[..., factor.span] = ((root.T if back else root) @ parts).reshape(*v.shape[:-1], -1)
    return out
