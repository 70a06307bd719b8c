"""A term in its place in a model: its sds, its correlations and its effects.

theta holds the logarithm of each sd and length, and the inverse tanh of each partial correlation. Under an LKJ prior
those are independent. The effects come after all of the population's parameters, as (effect, level) for each term.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.families import Family
from bayes_uq.formulas.codings import Levels
from bayes_uq.formulas.groups import GroupTerm
from bayes_uq.formulas.processes import GaussianProcess
from bayes_uq.formulas.terms import Term
from bayes_uq.modelling.names import variable_names
from bayes_uq.modelling.regression.predictors import Predictor
from bayes_uq.streams import digest, stream

AT_ZERO = -300.0  # the logarithm that stands for an sd of exactly 0


@dataclass(frozen=True)
class Effects:
    term: Term
    predictor: int
    labels: tuple[str, ...]  # of the term's effects, in this predictor
    hyper: slice  # the sds, then any lengths or correlations
    span: slice
    default_scales: Array  # of the sds' priors

    @property
    def process(self) -> GaussianProcess | None:
        """Its term, if that is a Gaussian process."""
        return self.term if isinstance(self.term, GaussianProcess) else None

    @property
    def sd_places(self) -> Array:
        """Those of its log sds in theta."""
        return self.hyper.start + np.arange(len(self.labels))

    @property
    def length_places(self) -> Array:
        return self.hyper.start + len(self.labels) + np.arange(len(self.term.lengths))

    @property
    def sd_names(self) -> list[str]:
        return [f"sd({label}{self.term.suffix})" for label in self.labels]

    @property
    def length_names(self) -> list[str]:
        inputs = self.term.lengths
        return [f"length({self.labels[0]})" + f"[{name}]" * (len(inputs) > 1) for name in inputs]

    @property
    def positive_names(self) -> list[str]:
        return self.sd_names + self.length_names

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return [(i, k) for i in range(len(self.labels) * self.term.correlated) for k in range(i)]

    @property
    def hyper_names(self) -> list[str]:
        return self.positive_names + [
            f"cor({self.labels[k]}, {self.labels[i]}{self.term.suffix})" for i, k in self.pairs
        ]

    @property
    def matrix_name(self) -> str:
        """That of its correlation matrix."""
        return f"cor({':'.join(self.term.groups)})"

    @property
    def names(self) -> list[str]:
        return [f"{name}[{level}]" for name in self.variables for level in self.term.levels]

    @property
    def variables(self) -> list[str]:
        """A vector for each effect, along `dimension`."""
        return [label + self.term.suffix for label in self.labels]

    @property
    def dimension(self) -> str:
        return variable_names([f"{':'.join(self.term.groups) or self.term.label} level"])[0]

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

    def spread(self, hyper: Any, xp: Any = np) -> Any:
        """What multiplies that at each level, as (..., level) from (..., hyper) values; 1 unless it has lengths."""
        return self.process.spread(hyper[..., 1:], xp) if self.process else np.ones(1)

    def sds(self, hyper: Array) -> Array:
        """(..., level), of a term that has one effect."""
        return np.exp(hyper[..., :1]) * self.spread(hyper)

    def for_user(self, values: Any) -> Any:
        """(effect, ...) values in the user's coordinates."""
        if (change := self.term.to_user) is None:
            return values
        return sum(column.reshape(-1, *[1] * (values.ndim - 1)) * values[k] for k, column in enumerate(change.T))

    def shown(self, hyper: Any, xp: Any = np) -> list[Any]:
        """The sds and correlations."""
        root = self.for_user(self.root(hyper, xp))
        sds = xp.sqrt((root**2).sum(axis=1))
        lengths = [xp.exp(hyper[1 + k]) for k in range(len(self.term.lengths))]
        return (
            [sds[i] for i in range(len(self.labels))]
            + lengths
            + [(root[i] * root[k]).sum(axis=0) / sds[i] / sds[k] for i, k in self.pairs]
        )

    def hyper_of(self, shown: Array) -> Array:
        """The inverse of that, for (draw, hyper) values."""
        if not self.pairs:
            return np.log(shown)
        count = len(self.labels)
        covariance = np.eye(count) * np.ones((len(shown), 1, 1))
        for (i, k), column in zip(self.pairs, shown[:, count:].T, strict=True):
            covariance[:, i, k] = covariance[:, k, i] = column
        back = np.eye(count) if self.term.to_user is None else np.linalg.inv(self.term.to_user)
        root = np.linalg.cholesky(back @ (covariance * shown[:, :count, None] * shown[:, None, :count]) @ back.T)
        left = np.sqrt(np.square(root)[..., ::-1].cumsum(axis=-1))[..., ::-1]
        return np.column_stack(
            [np.log(left[..., 0]), *(np.arcsinh(root[:, i, k] / left[:, i, k + 1]) for i, k in self.pairs)]
        )

    def values(self, theta: Array) -> Array:
        """(draw, effect, level)."""
        return theta[:, self.span].reshape(len(theta), len(self.labels), -1)

    def add(self, eta: Array, theta: Array, index: Array | None, values: Array) -> None:
        """Add its part of the (draw, row) predictor, at rows whose levels are known."""
        if index is None:
            eta += theta[:, self.span] @ values.T
            return
        for k, column in enumerate(values.T):
            places = self.span.start + k * len(self.term.levels) + np.maximum(index, 0)
            eta += theta[:, places] * (column * (index >= 0))

    def add_beyond(self, eta: Array, theta: Array, frame: pd.DataFrame) -> None:
        """Add a Gaussian process's part at the rows that its basis does not reach."""
        if self.process and len(rows := self.process.outside(frame)):
            rng = stream(0, self._key(theta))
            eta[:, rows] += self.process.beyond(theta[:, self.hyper], theta[:, self.span], frame.iloc[rows], rng)

    def anew(self, theta: Array, values: Array, labels: Sequence[object]) -> tuple[Array, Array]:
        """In groups that the fit never saw: its part of the predictor, drawn for each label, and that part's sd."""
        loadings = np.einsum("ikd,ri->kdr", self.root(theta[:, self.hyper].T), values)
        key, shape = self._key(theta), loadings.shape[:2]
        z = {label: stream(0, key, label).standard_normal(shape) for label in dict.fromkeys(labels)}
        drawn = (loadings * np.stack([z[label] for label in labels], axis=2)).sum(axis=0)
        return drawn, np.linalg.norm(loadings, axis=0)

    def _key(self, theta: Array) -> str:
        """Of the random numbers that a prediction needs. They follow the draws, and so are the same at any rows."""
        return digest(theta[:8, : self.hyper.stop], self.variables)


def place_effects(
    terms: Mapping[str, Sequence[Term]],
    family: Family,
    predictors: Sequence[Predictor],
    frame: pd.DataFrame,
    stated: Collection[str],
    unknowns: Sequence[tuple[str, str]] = (),
) -> tuple[Effects, ...]:
    """`terms` are by parameter, the location's under "". Each class has effects of its own.

    Correlated effects are centred, unless `stated` names a prior on them, which is then on them as the user sees them.
    `unknowns` take the location's place, each with the pattern of its effects' names.
    """
    wraps = [*unknowns] or [("", "{}" + f"[{label}]" * bool(label)) for label in family.locations]
    wraps += [(parameter.name, parameter.name + "_{}") for parameter in family.parameters[1:]]
    sizes = {id(term): term.learn(frame) for own in terms.values() for term in own}
    found, first = [], predictors[-1].span.stop
    for k, (name, wrap) in enumerate(wraps):
        for term in terms.get(name, ()):
            labels = tuple(wrap.replace("{}", effect, 1) for effect in term.effects)
            count = len(labels) * (len(labels) + 1 if term.correlated else 2) // 2 + len(term.lengths)
            hyper = slice(first, first := first + count)
            found.append(Effects(term, k, labels, hyper, hyper, np.zeros(0)))
    named = {id(own.term) for own in found if {"*", own.matrix_name, *own.sd_names} & set(stated)}
    for term in (term for own in terms.values() for term in own if id(term) not in named):
        if isinstance(term, GroupTerm) and term.correlated:
            sizes[id(term)] = term.centred(frame)
    # In theta, Gaussian processes come first. The effects of one grouping lie together, and the largest comes last.
    totals = Counter[tuple[str, ...]]()
    for own in found:
        totals[own.term.groups] += len(own.labels) * len(own.term.levels) * bool(own.term.groups)
    order = [(totals[own.term.groups], own.term.groups, not own.term.lengths) for own in found]
    for n, own in sorted(enumerate(found), key=lambda pair: order[pair[0]]):
        span = slice(first, first := first + len(own.labels) * len(own.term.levels))
        found[n] = replace(own, span=span, default_scales=predictors[own.predictor].effect_scale / sizes[id(own.term)])
    return tuple(found)


def check_groups(effects: Sequence[Effects], family: Family, predictors: Sequence[Predictor], rows: int) -> None:
    """Refuse group effects that the data cannot tell from something else in the model."""
    for own in (own for own in effects if own.term.groups):
        term, name, predictor = own.term, ":".join(own.term.groups), predictors[own.predictor]
        if len(term.levels) == rows and own.predictor == 0 and family.spreads_with_scale:
            raise InputError(
                f"Each group of {name!r} has one row, so {term.label} cannot be told from the noise. Leave it out, "
                "or group by a column whose labels repeat."
            )
        products = [
            {coding.column for coding, _ in block if isinstance(coding, Levels)}
            for block in predictor.basis.design.blocks
            if all(isinstance(coding, Levels) for coding, _ in block)
        ]
        if "Intercept" in term.effects and set(term.groups) in products:
            raise InputError(
                f"{name!r} is a fixed factor and also the groups of {term.label}, so the two would estimate the same "
                f"thing. Keep the fixed factor to compare just these groups, or {term.label} for groups in general."
            )
