"""The rows of a latent model as a sparse design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, groupby, pairwise

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.formulas.processes import GaussianProcess
from bayes_uq.modelling.regression.effects import Effects
from bayes_uq.modelling.regression.latent import algebra
from bayes_uq.modelling.regression.latent.algebra import Rows
from bayes_uq.modelling.regression.packing import Packed


@dataclass(frozen=True, eq=False)
class Factor:
    """The effects that share their levels, as (effect, level) from `first` in theta.

    The weights of a basis whose sds differ count as the effects of a single level.
    """

    members: tuple[Effects, ...]
    first: int
    levels: int
    index: Array | None  # each row's level; None for a basis, whose columns are dense
    values: Array  # (effect, row)

    @cached_property
    def owners(self) -> list[int]:
        """Each effect's predictor."""
        return [own.predictor for own in self.members for _ in (own.term.levels if own.term.lengths else own.labels)]

    @cached_property
    def lengths(self) -> tuple[str, ...]:
        return self.members[0].term.lengths

    @cached_property
    def sds(self) -> Array:
        """Their places in theta."""
        return np.concatenate([own.sd_places for own in self.members])

    @cached_property
    def span(self) -> slice:
        return slice(self.first, self.first + len(self.owners) * self.levels)

    def root(self, theta: Array) -> tuple[Array, list[tuple[slice, slice, Array]]]:
        """The root of a level's covariance; and each member's hyperparameters, effects, and slopes in those."""
        root, slopes, first = np.zeros((len(self.owners),) * 2), [], 0
        for own in self.members:
            span, hyper = slice(first, first := first + len(own.labels)), theta[own.hyper]
            if own.term.lengths:
                sds, span = own.sds(hyper + 1e-20j * np.eye(len(hyper))), slice(0, len(root))
                root, slope = np.diag(sds[0].real), np.eye(len(root))[..., None] * sds.imag.T * 1e20
            elif len(hyper) == 1:
                root[span, span] = slope = np.exp(hyper)[:, None, None]
            else:
                stepped = own.root(hyper[:, None] + 1e-20j * np.eye(len(hyper)))  # a complex step is exact
                root[span, span], slope = stepped[..., 0].real, stepped.imag * 1e20
            slopes.append((own.hyper, span, slope))
        return root, slopes


@dataclass(frozen=True, eq=False)
class Structure:
    packed: Packed  # the fixed effects and the bases
    factors: tuple[Factor, ...]
    population: int

    @classmethod
    def of(cls, packed: Packed, effects: Sequence[Effects], frame: pd.DataFrame) -> "Structure":
        factors, bases = [], []
        ordered = sorted(effects, key=lambda own: own.span.start)
        for _, same in groupby(ordered, lambda own: own.term.groups or id(own)):
            members = tuple(same)
            designs = [own.term.design(frame) for own in members]
            index, values = designs[0][0], np.hstack([values for _, values in designs]).T
            leader = members[0]
            if index is None:
                bases.append((values.T, leader.predictor, leader.span.start))
                values = values[:0]
            levels = 1 if leader.process else len(leader.term.levels)
            factors.append(Factor(members, leader.span.start, levels, index, values))
        if bases:
            fixed = [(packed.matrix(k), predictor, place) for k, (predictor, _, _, place) in enumerate(packed.layout)]
            matrices, predictors, places = zip(*fixed, *bases, strict=True)
            packed = Packed.of(list(matrices), predictors, places)
        structure = cls(packed, tuple(factors), ordered[0].span.start)
        for one, other in combinations([factor for factor in factors if factor.index is not None], 2):
            alike = {own.labels for own in one.members} & {own.labels for own in other.members}
            if alike and one.levels == other.levels and is_nested(one.index, other.index):  # type: ignore[arg-type]
                labels = " and ".join(factor.members[0].term.label for factor in (one, other))
                raise InputError(f"{labels} have the same groups, so the data cannot tell them apart. Keep one.")
        limits.OTHER_EFFECTS.check(structure.rest)
        return structure

    @cached_property
    def size(self) -> int:
        return self.factors[-1].span.stop

    @cached_property
    def largest(self) -> Factor | None:
        return None if self.factors[-1].index is None else self.factors[-1]

    @cached_property
    def others(self) -> tuple[Factor, ...]:
        return self.factors if self.largest is None else self.factors[:-1]

    @cached_property
    def rest(self) -> int:
        return self.size if self.largest is None else self.largest.first

    @cached_property
    def shape(self) -> tuple[int, int]:
        """Of the largest factor's (level, effect) values."""
        return (1, 0) if self.largest is None else (self.largest.levels, len(self.largest.owners))

    @cached_property
    def processes(self) -> list[tuple[Effects, GaussianProcess]]:
        return [(own, own.process) for factor in self.factors for own in factor.members if own.process]

    def varying(self, inner: Array) -> Array:
        """Which of the rest vary: the population's parameters that are `inner`, and all effects."""
        return np.append(inner, np.ones(self.rest - len(inner), bool))

    @cached_property
    def units(self) -> list[float]:
        """Each predictor's, which is the root mean square of any column of its fixed effects."""
        firsts = self.packed.layout[: len(self.dense), 1]
        return [np.linalg.norm(self.packed.table[:, k]) / self.packed.rows**0.5 for k in firsts]

    @cached_property
    def sds(self) -> Array:
        """Their places in theta."""
        return np.concatenate([factor.sds for factor in self.factors])

    def sparse(self, factors: Sequence[Factor]) -> dict[str, Array]:
        """Their effects' predictors, and each one's place in theta and value in each row."""
        kept, rows = [factor for factor in factors if factor.index is not None], self.packed.rows
        places = [f.first + k * f.levels + f.index for f in kept for k in range(len(f.owners))]  # type: ignore[operator]
        return {
            "owners": np.array([owner for factor in kept for owner in factor.owners], np.int64),
            "places": np.array(places, np.int64).reshape(-1, rows),
            "values": np.vstack([np.empty((0, rows)), *(factor.values for factor in kept)]),
        }

    @cached_property
    def rows(self) -> Rows:
        pieces = np.argsort(self.packed.layout[:, 0], kind="stable")
        layout, count, largest = self.packed.layout[pieces], self.packed.rows, self.largest
        dense = np.hstack([self.packed.matrix(piece) for piece in pieces])
        dense_places = np.concatenate([place + np.arange(width) for _, _, width, place in layout])
        sparse, own = self.sparse(self.others), self.sparse(self.factors[-1:])
        level = np.zeros(count, np.int64) if largest is None or largest.index is None else largest.index
        levels, width = largest.levels if largest else 1, len(dense_places)
        # A level is coupled to every dense column, and then to the other effects that its rows touch.
        keys, entries = np.unique((level * self.rest + sparse["places"]).T, return_inverse=True)
        starts = np.append(0, np.cumsum(np.bincount(keys // self.rest, minlength=levels) + width))
        moved = np.arange(len(keys)) + (keys // self.rest + 1) * width
        columns = np.empty(starts[-1], np.int64)
        columns[starts[:-1, None] + np.arange(width)], columns[moved] = dense_places, keys % self.rest
        owners = np.repeat(layout[:, 0], layout[:, 2])
        low, high = (pick.outer(np.arange(owners[-1] + 1), owners) for pick in (np.minimum, np.maximum))
        arrays = (
            (dense, owners, dense_places, high * (high + 1) // 2 + low),
            (
                sparse["values"].T,
                sparse["owners"],
                sparse["places"].T,
                moved[entries].reshape(count, -1) if len(keys) else sparse["places"].T,
            ),
            (own["values"].T, own["owners"], level, starts, columns),
        )
        return Rows(*(np.require(array, None, ["C", "W"]) for group in arrays for array in group))

    @cached_property
    def dense(self) -> list[tuple[Array, Array]]:
        """Each predictor's dense (row, column) matrix, and its columns' places in theta."""
        rows, ends = self.rows, np.cumsum(np.bincount(self.rows.dense_owners)).tolist()
        return [(rows.dense[:, a:b], rows.dense_places[a:b]) for a, b in pairwise([0, *ends])]

    @cached_property
    def pairs(self) -> list[tuple[Array, Array, Array]]:
        """For each line of a row's Hessian: the two predictors' dense matrices, and their flat cells of the rest's."""
        return [
            (mine, theirs, here[:, None] * self.rest + there)
            for k, (mine, here) in enumerate(self.dense)
            for theirs, there in [*self.dense[:k], (mine, here)]
        ]

    def predict(self, rest: Array, effects: Array) -> Array:
        """The design times theta, as (predictor, row); the largest factor's `effects` are (level, effect)."""
        eta = np.array([matrix @ rest[places] for matrix, places in self.dense])
        if self.largest is not None:
            algebra.predict(self.rows, rest, effects, eta)
        return eta

    def gather(self, slopes: Array) -> tuple[Array, Array]:
        """The transpose of that."""
        rest, effects = np.zeros(self.rest), np.zeros(self.shape)
        if self.largest is not None:
            algebra.gather(self.rows, slopes, rest, effects)
        for (matrix, places), own in zip(self.dense, slopes, strict=True):
            rest[places] = own @ matrix
        return rest, effects

    def resampled(self, rows: Array, copies: Array, clusters: Array) -> "Structure":
        """On these rows, where each `copies` of a cluster has levels of its own in the factors that lie within it."""
        factors, first = [], self.population
        for factor in self.factors:
            index, levels = factor.index, factor.levels
            if index is not None:
                nested = is_nested(index, clusters)
                found, index = np.unique(index[rows] + factor.levels * copies * nested, return_inverse=True)
                levels = len(found)
            factors.append(replace(factor, first=first, levels=levels, index=index, values=factor.values[:, rows]))
            first = factors[-1].span.stop
        return Structure(self.packed.taken(rows), tuple(factors), self.population)


def is_nested(inner: Array, outer: Array) -> bool:
    """Whether each inner level lies in one outer level."""
    homes = np.zeros(inner.max() + 1, outer.dtype)
    homes[inner] = outer
    return bool((homes[inner] == outer).all())
