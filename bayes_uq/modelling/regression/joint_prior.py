"""A formula model's joint prior: the user's where given, and weak defaults for the rest.

There is one independent distribution for each parameter, and each applies to one linear function of theta.
For a user's prior that function is the parameter itself. For a default it is a standard column's coefficient.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable, unknown
from bayes_uq.formulas.standard import Standard, commonest
from bayes_uq.modelling.priors.compiled import Prior, read_call
from bayes_uq.modelling.regression.cuts import CutBasis
from bayes_uq.modelling.regression.effects import Effects
from bayes_uq.modelling.regression.predictors import FREEDOM, Predictor

type Priors = str | Mapping[str, str] | None

CORRELATIONS = "LKJ(1)"  # uniform over the correlation matrices
MOST_NAMED, MOST_LINES = 6, 12
CONFLICT, MOST_CHOICES = 2.0, 15  # in a prior's scales; and of the priors that prevail, to start a search from


@dataclass(frozen=True)
class JointPrior:
    """u = matrix @ theta + shift has the independent distributions that `texts` name."""

    matrix: Array
    shift: Array
    texts: tuple[str, ...]
    parts: tuple[Prior, ...]
    direct: tuple[bool, ...]  # whether u[j] is parameter j itself (its logarithm, if positive)
    lines: tuple[str, ...]

    @classmethod
    def of(
        cls,
        predictors: Sequence[Predictor],
        effects: Sequence[Effects],
        given: Mapping[str, str],
        standard: Sequence[str],
        matrix: Array,
        shift: Array,
        lines: Sequence[str],
    ) -> "JointPrior":
        """`matrix` and `shift` make the coefficients that are not `given` follow `standard`, as `lines` say."""
        names, positive = population_of(predictors, effects)
        if matrix.shape != (len(names),) * 2 or not len(shift) == len(standard) == len(names):
            raise InputError(f"The prior is not one for {len(names):,} parameters.")
        axes, direct = np.eye(len(names)), np.array([name in given for name in names])
        for predictor in predictors:
            axes[predictor.span, predictor.span] = predictor.basis.to_user
        texts = tuple(given.get(name, text) for name, text in zip(names, standard, strict=True))
        kinds = list(zip(texts, positive & direct, strict=True))
        read = {
            kind: Prior.read(kind[0], name, bool(kind[1]))
            for kind, name in dict(zip(kinds[::-1], names[::-1], strict=True)).items()
        }
        parts = tuple(read[kind] for kind in kinds)
        own = {name: str(part) for name, part in zip(names, parts, strict=True) if name in given}
        for held in (each for each in effects if each.term.to_user is not None):
            own[held.sd_names[0]] += f", at the mean of {listed(held.term.effects[1:])}"
        lines = (*lines, *(f"{listed(names)} ~ {text}" for text, names in _sharing(own).items()))
        return cls(
            np.where(direct[:, None], axes, matrix), shift * ~direct, texts, parts, tuple(direct.tolist()), lines
        )

    def first(self, count: int) -> "JointPrior":
        """That of the first parameters alone."""
        shift, texts, parts, direct = self.shift[:count], self.texts[:count], self.parts[:count], self.direct[:count]
        return JointPrior(self.matrix[:count, :count], shift, texts, parts, direct, self.lines)

    @property
    def compiled(self) -> bool:
        """Whether the kernel knows every part."""
        return all(isinstance(part, Prior) for part in self.parts)

    @cached_property
    def held(self) -> Array:
        """Which parameters have a proper prior of their own, on their own scale."""
        return np.array(self.direct) & [part.proper and not part.positive for part in self.parts]

    def centred(self, theta: Array, rng: np.random.Generator) -> Array:
        """The points nearest theta at which all of those parameters are at their priors' centres, or some of them.

        Each prior that theta conflicts with may prevail or give way, and each such choice can be a mode.
        """
        forms, rows = [self.parts[j].form for j in np.flatnonzero(self.held)], self.matrix[self.held]
        gaps = np.array([form.centre for form in forms]) - rows @ theta
        few = 2 ** len(gaps) - 1 <= MOST_CHOICES  # one that prevails can bring another into conflict
        far = np.flatnonzero(few | (np.abs(gaps) > [CONFLICT * form.scale for form in forms]))
        choices = [np.arange(len(gaps)), *(far[own] for own in _subsets(len(far), rng))]
        return theta + np.array([np.linalg.lstsq(rows[own], gaps[own])[0] for own in choices])

    @property
    def proper(self) -> bool:
        return all(part.proper for part in self.parts)

    @cached_property
    def inverse(self) -> Array:
        sizes = np.abs(self.matrix).max(axis=1)
        return np.linalg.inv(self.matrix / sizes[:, None]) / sizes

    def sample(self, draws: int, rng: np.random.Generator) -> Array:
        if not self.proper:
            raise NotApplicable("A flat prior cannot be drawn from. Use the defaults or proper priors.")
        values = np.column_stack([part.sample(draws, rng) for part in self.parts])
        return (values - self.shift) @ self.inverse.T

    def record(self, names: Sequence[str]) -> tuple[dict[str, Any], dict[str, Array]]:
        """The arguments of `of`, so that a saved fit keeps its prior whatever the defaults become."""
        given = {name: text for name, text, own in zip(names, self.texts, self.direct, strict=True) if own}
        lines = [line for line in self.lines if line.endswith("(default)")]
        return {"given": given, "standard": self.texts, "lines": lines}, {"matrix": self.matrix, "shift": self.shift}


def _subsets(count: int, rng: np.random.Generator) -> Array:
    """As (subset, item) flags: all but the empty one, or some at random."""
    if 2**count - 1 > MOST_CHOICES:
        return rng.random((MOST_CHOICES, count)) < rng.random((MOST_CHOICES, 1))
    return np.arange(1, 2**count)[:, None] >> np.arange(count) & 1 > 0


def population_of(predictors: Sequence[Predictor], effects: Sequence[Effects]) -> tuple[list[str], Array]:
    """The names of the population's parameters, and which of them are positive."""
    pairs = [(name, own.positive or name in own.logged) for own in predictors for name in own.names]
    pairs += [(name, name in own.positive_names) for own in effects for name in own.hyper_names]
    return [name for name, _ in pairs], np.array([positive for _, positive in pairs])


def joint_prior(
    predictors: Sequence[Predictor],
    effects: Sequence[Effects],
    priors: Priors,
    frame: pd.DataFrame,
    matrices: list[Array],
    classes: pd.Series,
) -> JointPrior:
    """`classes` counts the rows of each class, in their order."""
    given, size = given_priors(predictors, effects, priors), len(population_of(predictors, effects)[0])
    matrix, shift, lines = np.zeros((size, size)), np.zeros(size), []
    count = max(1, len(classes) - 1)
    for k in (0, *range(count, len(predictors))):
        first, *others = predictors[k : k + 1 if k else count]
        names = [name for predictor in (first, *others) for name in predictor.names]
        if all(name in given for name in names):
            continue
        standard = Standard.of(first.basis, frame, matrices[k])
        span = slice(first.span.start, first.span.start + len(names))
        rows = np.linalg.inv(standard.to_theta) / first.default_scales[:, None]
        contrasts, against = _class_contrasts(classes) if others else (np.eye(1), "")
        matrix[span, span] = np.kron(contrasts, rows)
        shift[span] = np.tile(-rows @ (first.default_level * first.ones), len(contrasts))
        texts = [text + against for text in _default_texts(first, standard, rows)] * len(contrasts)
        sharing = _sharing({name: text for name, text in zip(names, texts, strict=True) if name not in given})
        lines += [f"{listed(names)} ~ {text} (default)" for text, names in sharing.items()]
    standards = [f"StudentT({predictor.freedom}, 0, 1)" for predictor in predictors for _ in predictor.names]
    return JointPrior.of(predictors, effects, given, standards + [""] * (size - len(standards)), matrix, shift, lines)


def stated_priors(priors: Priors) -> Mapping[str, str]:
    stated = {} if priors is None or priors == "default" else {"*": "Flat"} if priors == "flat" else priors
    if not isinstance(stated, Mapping):
        raise InputError(f"The priors are 'default', 'flat' or a dict such as {{'x': 'Normal(0, 1)'}}, not {priors!r}.")
    return stated


def given_priors(predictors: Sequence[Predictor], effects: Sequence[Effects], priors: Priors) -> dict[str, str]:
    """The prior of each parameter that has one of its own."""
    stated = stated_priors(priors)
    rules = {name: (p.default_prior, p.may_be_flat) for p in predictors for name in p.names}
    for own in effects:
        scales = zip(own.sd_names, own.default_scales.tolist(), strict=True)
        rules |= {name: (f"HalfStudentT({FREEDOM}, {scale!r})", False) for name, scale in scales}
    matrices = [own.matrix_name for own in effects if own.pairs]
    lengths = {
        name: f"LogNormal({math.log(usual)!r}, 1)"
        for own in effects
        if own.process
        for name, usual in zip(own.length_names, own.process.usual_lengths, strict=True)
    }
    rules |= {name: (default, False) for name, default in lengths.items()}
    for name in stated.keys() - {"*", *rules, *matrices}:
        error = unknown("parameter", name, [*rules, *matrices])
        if isinstance(predictors[0].basis, CutBasis) and (name == "Intercept" or str(name).startswith("cut[")):
            raise InputError(f"The cuts stay in order, so priors are on the middle one and on the gaps. {error}")
        raise error
    for name, text in stated.items():
        if (read_call(text, name)[0] == "LKJ") != (name in matrices):
            raise InputError(
                f"A correlation matrix, and nothing else, takes a prior such as 'LKJ(2)'; {name!r} has {text!r}."
            )
    given: dict[str, str] = {}
    for own in effects:
        if own.pairs:
            eta = Prior.read(stated.get(own.matrix_name, CORRELATIONS), own.matrix_name, False).arguments["eta"]
            cors = zip(own.hyper_names[len(own.labels) :], own.pairs, strict=True)
            given |= {name: f"LKJ({eta!r}, {len(own.labels) - 1 - k})" for name, (_, k) in cors}
    for name, (default, may_be_flat) in rules.items():
        own_text = stated.get(name, None if name in lengths else stated.get("*"))  # a length has its input's unit
        if own_text is not None and not may_be_flat and read_call(own_text, name)[0] == "Flat":
            if name in stated:
                raise InputError(f"A flat prior on {name!r} gives no proper posterior. Give it a proper one.")
            own_text = None
        if (own_text := default if own_text is None else own_text) is not None:
            given[name] = own_text
    return given


def _class_contrasts(classes: pd.Series) -> tuple[Array, str]:
    """From log odds against the reference to those against the commonest class, whose place the reference takes."""
    base = commonest(classes.to_numpy(), list(classes.index))
    contrasts = np.eye(len(classes) - 1)
    if base:
        contrasts[:, base - 1] = -1
    return contrasts, f", for each class against {classes.index[base]!r}"


def _default_texts(predictor: Predictor, standard: Standard, rows: Array) -> list[str]:
    """In the coefficient's own units where the prior is on it alone, unless there are too many for a line each."""
    basis, scales = predictor.basis, predictor.default_scales * predictor.basis.unit * standard.widths
    in_user = rows @ basis.from_user
    reach = np.abs(in_user) / np.linalg.norm(basis.from_user, axis=0)
    alone = (reach > 1e-8 * np.diag(reach)[:, None]).sum(axis=1) == 1
    centres = rows @ (predictor.default_level * predictor.ones)
    sign = -1 if isinstance(basis, CutBasis) else 1
    texts: list[str] = []
    for width, meaning in standard.terms:
        span = range(len(texts), len(texts) + width)
        own = alone[span].all() and (len(standard.terms) <= MOST_LINES or "IQR" not in meaning)
        for j in span:
            scale = 1 / in_user[j, j] if own else sign * scales[j]
            centre = centres[j] * scale if abs(centres[j]) > 1e-9 else 0.0
            texts.append(
                f"StudentT({predictor.freedom}, {centre:.4g}, {abs(scale):.3g})" + ("" if own else f" {meaning}")
            )
    return texts


def _sharing(texts: Mapping[str, str]) -> dict[str, list[str]]:
    sharing: dict[str, list[str]] = {}
    for name, text in texts.items():
        sharing.setdefault(text, []).append(name)
    return sharing


def listed(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= MOST_NAMED else f"{names[0]} to {names[-1]} ({len(names)} coefficients)"
