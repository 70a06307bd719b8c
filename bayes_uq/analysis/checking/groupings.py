"""The groups into which rows fall: the model's own, and those of a column that the user names."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayes_uq.analysis.checking.signs import f_test
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.modelling.parts import BaseModel

FEWEST_LEFT = 3  # degrees of freedom after a test


@dataclass(frozen=True, eq=False)
class Grouping:
    columns: tuple[str, ...]
    codes: Array  # (row,), from 0
    modelled: bool = False  # whether the location has effects for these groups
    slopes: tuple[str, ...] = ()  # the columns whose effects vary between them

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @property
    def count(self) -> int:
        return len(np.unique(self.codes))

    def at(self, rows: Array) -> "Grouping":
        return replace(self, codes=pd.factorize(self.codes[rows])[0])

    def same_as(self, other: "Grouping") -> bool:
        return np.array_equal(pd.factorize(self.codes)[0], pd.factorize(other.codes)[0])


def own_groupings(model: BaseModel, rows: pd.DataFrame) -> list[Grouping]:
    """Those of the model's terms, in these rows, with the fewest groups first."""
    found: dict[tuple[str, ...], Grouping] = {}
    for own in (own for own in getattr(model, "effects", ()) if own.term.groups):
        key, located = own.term.groups, own.predictor < model.locations  # type: ignore[attr-defined]
        known = found.get(key) or Grouping(key, pd.factorize(own.term.design(rows)[0])[0])
        found[key] = replace(known, modelled=True, slopes=(*known.slopes, *own.term.columns)) if located else known
    return sorted(found.values(), key=lambda grouping: grouping.count)


def named_grouping(model: BaseModel, groups: object) -> Grouping:
    """From a column's name, one of the model's groupings such as "a:b", or a label for each training row."""
    own = own_groupings(model, model.data)
    if isinstance(groups, str) and (called := [grouping for grouping in own if grouping.name == groups]):
        return called[0]
    labels = model.labels(groups)
    codes, levels = pd.factorize(labels.ravel())
    if labels.shape != (model.rows,) or codes.min() < 0 or len(levels) < 2:
        raise InputError(
            f"The groups need a label for each of the model's {model.rows:,} rows, and two labels or more."
        )
    named = Grouping((groups if isinstance(groups, str) else "group",), codes)
    return next((grouping for grouping in own if grouping.same_as(named)), named)


def weighted_mean(values: pd.DataFrame, weights: Array) -> pd.Series:
    return values.mul(weights / weights.sum(), axis=0).sum(skipna=False)


def mean_error(values: pd.DataFrame, codes: Array | None = None, weights: Array | None = None) -> pd.Series:
    """The standard error of each column's mean over observations. With `codes`, only whole groups are independent."""
    weights = np.ones(len(values)) if weights is None else weights
    misses = values - weighted_mean(values, weights)
    if codes is None:
        return (weighted_mean(misses**2, weights) / (weights.sum() - 1)) ** 0.5
    sums = misses.mul(weights, axis=0).groupby(codes).sum(skipna=False)
    return sums.std(skipna=False) * np.sqrt(len(sums)) / weights.sum()


@dataclass(frozen=True, eq=False)
class DrawnEffects:
    """One draw of a term's effects. Under the model, these `white` ones are independent standard normals."""

    codes: Array  # (row,) among the groups that have rows
    design: Array  # (row, effect), of the white effects
    white: Array  # (group, effect)

    @classmethod
    def of(cls, model: BaseModel, theta: Array, rows: pd.DataFrame) -> list["DrawnEffects"]:
        found = []
        for own in getattr(model.density, "effects", ()):
            if own.term.groups and own.predictor == 0 and not model.nonlinear:  # type: ignore[attr-defined]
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
