"""Inputs with their own distributions and stated correlations, joined by a normal copula."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtr

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.propagation.sample import Batch
from bayes_uq.propagation.sources import Source, Univariate, square_root

NODES = 48  # of the Gauss-Hermite rule, on each axis
ROUNDING = 1e-9


class Copula(Source):
    """The normal scores' correlations are solved for, so that the inputs' own are the stated ones."""

    def __init__(self, parts: list[Univariate], pairs: Mapping[frozenset[str], float]) -> None:
        self._parts, self.names = parts, tuple(part.names[0] for part in parts)
        self.descriptions = tuple(part.descriptions[0] for part in parts)
        self.dof = min(part.dof for part in parts)
        wanted, scores = np.eye(len(parts)), np.eye(len(parts))
        for pair, value in pairs.items():
            if pair <= set(self.names):
                i, j = sorted(map(self.names.index, pair))
                wanted[i, j] = wanted[j, i] = value
                scores[i, j] = scores[j, i] = _score_correlation(parts[i], parts[j], value)
        if np.linalg.eigvalsh(scores)[0] < -ROUNDING:
            raise InputError(
                f"The correlations among {listing(self.names)} contradict each other. "
                "A pair that is not given counts as 0."
            )
        sd = np.sqrt([part.covariance[0, 0] for part in parts])
        self.mean, self.covariance = np.array([part.mean[0] for part in parts]), wanted * np.outer(sd, sd)
        self._root = square_root(scores)

    def draw(self, batch: Batch, rng: np.random.Generator) -> Sequence[Array]:
        scores = self._root @ rng.standard_normal((len(self.names), len(batch)))
        return [_at_scores(part, line) for part, line in zip(self._parts, scores, strict=True)]

    def extremes(self) -> dict[str, Array]:
        return {name: values for part in self._parts for name, values in part.extremes().items()}


def correlated(sources: list[Source], correlation: Any) -> list[Source]:
    """The same sources, with those that `correlation` links merged."""
    if not isinstance(correlation, Mapping):
        raise InputError(f"Give correlations by pair, as in {{('a', 'b'): 0.9}}, not as {correlation!r:.60}.")
    single = {source.names[0]: source for source in sources if isinstance(source, Univariate)}
    pairs: dict[frozenset[str], float] = {}
    groups: list[frozenset[str]] = []
    for key, value in correlation.items():
        if not isinstance(key, tuple) or len(key) != 2 or key[0] == key[1]:
            raise InputError(f"A correlation is between two different inputs, such as ('a', 'b'), not {key!r}.")
        if not isinstance(value, Real) or not -1 <= float(value) <= 1:
            raise InputError(f"The correlation of {listing(key)} lies between -1 and 1, not {value!r}.")
        for name in set(key) - single.keys():
            raise unknown("input with a distribution of its own called", name, single)
        pair = frozenset(key)
        if pairs.setdefault(pair, float(value)) != value:
            raise InputError(f"The correlation of {listing(key)} is given twice, with different values.")
        if value:
            linked = pair.union(*(group for group in groups if group & pair))
            groups = [*(group for group in groups if not group & pair), linked]
    merged = [Copula([part for name, part in single.items() if name in group], pairs) for group in groups]
    return [*merged, *(source for source in sources if not any(source.names[0] in group for group in groups))]


def _at_scores(part: Univariate, scores: Array) -> Array:
    """The quantiles at normal scores, each from its nearer tail."""
    values, low = np.empty(scores.shape), scores < 0
    values[low], values[~low] = part.below(ndtr(scores[low])), part.above(ndtr(-scores[~low]))
    return values


def _score_correlation(first: Univariate, second: Univariate, wanted: float) -> float:
    """The correlation of normal scores at which the two inputs' Pearson correlation is `wanted`."""
    from scipy.optimize import brentq

    names = listing([*first.names, *second.names])
    if not np.isfinite([first.covariance, second.covariance]).all():
        raise InputError(f"{names} can have no correlation, as one of them has no finite sd.")
    nodes, weights = np.polynomial.hermite_e.hermegauss(NODES)
    weights = np.outer(weights, weights).ravel()
    u, v = np.repeat(nodes, NODES), np.tile(nodes, NODES)
    x = _at_scores(first, np.clip(u, -8, 8))

    def pearson(rho: float) -> float:
        y = _at_scores(second, np.clip(rho * u + np.sqrt(1 - rho**2) * v, -8, 8))
        covariance = np.cov(x, y, aweights=weights)
        return covariance[0, 1] / np.sqrt(covariance[0, 0]) / np.sqrt(covariance[1, 1])

    least, most = pearson(-1), pearson(1)
    if not least - ROUNDING <= wanted <= most + ROUNDING:
        raise InputError(
            f"With their distributions, the correlation of {names} lies between {least:.3f} and {most:.3f}, "
            f"so it cannot be {wanted:g}."
        )
    return brentq(lambda rho: pearson(rho) - np.clip(wanted, least, most), -1, 1)
