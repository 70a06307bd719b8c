"""A term in its place in a model: its sds, its correlations and its effects.

theta holds each sd's logarithm, and the inverse tanh of each partial correlation. Under an LKJ prior those are
independent. The effects come after all of the population's parameters, as (effect, level) for each term.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.families import Family
from bayes_uq.formulas.terms import Term
from bayes_uq.modelling.regression.predictors import Predictor


@dataclass(frozen=True)
class Effects:
    term: Term
    predictor: int
    labels: tuple[str, ...]  # of the term's effects, in this predictor
    hyper: slice  # the sds, then any correlations
    span: slice
    default_scales: Array  # of the sds' priors

    @property
    def sd_names(self) -> list[str]:
        return [f"sd({label}{self.term.suffix})" for label in self.labels]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return [(i, k) for i in range(len(self.labels) * self.term.correlated) for k in range(i)]

    @property
    def hyper_names(self) -> list[str]:
        return self.sd_names + [f"cor({self.labels[k]}, {self.labels[i]}{self.term.suffix})" for i, k in self.pairs]

    @property
    def names(self) -> list[str]:
        return [f"{label}{self.term.suffix}[{level}]" for label in self.labels for level in self.term.levels]

    def root(self, hyper: Any, xp: Any = np) -> Any:
        """The lower-triangular root of a level's covariance, as (effect, effect, ...), from (hyper, ...) values."""
        count, partials = len(self.labels), {pair: hyper[len(self.labels) + n] for n, pair in enumerate(self.pairs)}
        rows = []
        for i in range(count):
            left, row = xp.exp(hyper[i]), [0 * hyper[i]] * count
            for k in range(i * self.term.correlated):
                row[k], left = left * xp.tanh(partials[i, k]), left / xp.cosh(partials[i, k])
            rows.append(xp.stack([*row[:i], left, *row[i + 1 :]]))
        return xp.stack(rows)

    def shown(self, root: Any, xp: Any = np) -> list[Any]:
        """The sds and correlations of a root."""
        sds = xp.sqrt((root**2).sum(axis=1))
        return [sds[i] for i in range(len(self.labels))] + [
            (root[i] * root[k]).sum(axis=0) / sds[i] / sds[k] for i, k in self.pairs
        ]

    def hyper_of(self, covariance: Array) -> Array:
        """(draw, hyper) from (draw, effect, effect)."""
        root = np.linalg.cholesky(covariance)
        left = np.sqrt(np.square(root)[..., ::-1].cumsum(axis=-1))[..., ::-1]
        return np.column_stack(
            [np.log(left[..., 0]), *(np.arcsinh(root[:, i, k] / left[:, i, k + 1]) for i, k in self.pairs)]
        )

    def values(self, theta: Array) -> Array:
        """(draw, effect, level)."""
        return theta[:, self.span].reshape(len(theta), len(self.labels), -1)


def place_effects(
    terms: Mapping[str, Sequence[Term]], family: Family, predictors: Sequence[Predictor], frame: pd.DataFrame
) -> tuple[Effects, ...]:
    """`terms` are by parameter, the location's under "". Each class has effects of its own."""
    wraps = [("", "{}" + f"[{label}]" * bool(label)) for label in family.locations]
    wraps += [(parameter.name, parameter.name + "_{}") for parameter in family.parameters[1:]]
    sizes = {id(term): term.learn(frame) for own in terms.values() for term in own}
    found = [(term, k, wrap) for k, (name, wrap) in enumerate(wraps) for term in terms.get(name, ())]
    counts = [len(t.effects) * (len(t.effects) + 1) // 2 if t.correlated else len(t.effects) for t, _, _ in found]
    counts += [len(term.effects) * len(term.levels) for term, _, _ in found]
    ends = (predictors[-1].span.stop + np.cumsum([0, *counts])).tolist()
    spans = [slice(*pair) for pair in zip(ends, ends[1:], strict=False)]
    return tuple(
        Effects(
            term,
            k,
            tuple(wrap.replace("{}", effect, 1) for effect in term.effects),
            spans[n],
            spans[len(found) + n],
            predictors[k].effect_scale / sizes[id(term)],
        )
        for n, (term, k, wrap) in enumerate(found)
    )
