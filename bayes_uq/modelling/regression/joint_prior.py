"""A formula model's joint prior: the user's where given, and weak defaults for the rest.

There is one independent distribution for each parameter, and each applies to one linear function of theta.
For a user's prior that function is the parameter itself. For a default it is a standard column's coefficient.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable, unknown
from bayes_uq.formulas.standard import Standard, commonest
from bayes_uq.modelling.priors.compiled import Prior, known_arguments, read_call
from bayes_uq.modelling.regression.predictors import Predictor

type Priors = str | Mapping[str, str] | None

FREEDOM = 3  # a tail this heavy lets the data have their way (Gelman et al. 2008)
STANDARD = f"StudentT({FREEDOM}, 0, 1)"
MOST_NAMED, MOST_LINES = 6, 12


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
        given: Mapping[str, str],
        standard: str,
        matrix: Array,
        shift: Array,
        lines: Sequence[str],
    ) -> "JointPrior":
        """`matrix` and `shift` make the parameters that are not `given` follow `standard`, as `lines` say."""
        size = predictors[-1].span.stop
        if matrix.shape != (size, size) or shift.shape != (size,):
            raise InputError(f"The prior is not one for {size:,} parameters.")
        matrix, shift, default = matrix.copy(), shift.copy(), Prior.read(standard, "the default", False)
        own: dict[str, Prior] = {}
        for predictor in predictors:
            for j, name in enumerate(predictor.names):
                if name in given:
                    own[name], place = Prior.read(given[name], name, predictor.positive), predictor.span.start + j
                    matrix[place], shift[place] = 0, 0
                    matrix[place, predictor.span] = predictor.basis.to_user[j]
        names = [name for predictor in predictors for name in predictor.names]
        texts, parts = tuple(given.get(name, standard) for name in names), tuple(own.get(n, default) for n in names)
        stated = [f"{listed(names)} ~ {text}" for text, names in _sharing({n: str(p) for n, p in own.items()}).items()]
        return cls(matrix, shift, texts, parts, tuple(name in own for name in names), (*lines, *stated))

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
        standard = next((text for text, own in zip(self.texts, self.direct, strict=True) if not own), STANDARD)
        lines = [line for line in self.lines if line.endswith("(default)")]
        return {"given": given, "standard": standard, "lines": lines}, {"matrix": self.matrix, "shift": self.shift}


def needs_pymc(priors: Priors, positive: Collection[str]) -> bool:
    """Whether a prior is new to the compiled kernel; `positive` names the parameters that would be."""
    stated = priors if isinstance(priors, Mapping) else {}
    return any(known_arguments(*read_call(text, name), name in positive) is None for name, text in stated.items())


def joint_prior(
    predictors: Sequence[Predictor], priors: Priors, frame: pd.DataFrame, matrices: list[Array], classes: pd.Series
) -> JointPrior:
    """`classes` counts the rows of each class, in their order."""
    given, size = given_priors(predictors, priors), predictors[-1].span.stop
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
    return JointPrior.of(predictors, given, STANDARD, matrix, shift, lines)


def given_priors(predictors: Sequence[Predictor], priors: Priors) -> dict[str, str]:
    """The prior of each parameter that has one of its own."""
    stated = {} if priors is None or priors == "default" else {"*": "Flat"} if priors == "flat" else priors
    if not isinstance(stated, Mapping):
        raise InputError(f"The priors are 'default', 'flat' or a dict such as {{'x': 'Normal(0, 1)'}}, not {priors!r}.")
    names = [name for predictor in predictors for name in predictor.names]
    for name in stated.keys() - {"*", *names}:
        raise unknown("parameter", name, names)
    given = {}
    for predictor in predictors:
        for name in predictor.names:
            text = stated.get(name, stated.get("*"))
            if text is not None and not predictor.may_be_flat and read_call(text, name)[0] == "Flat":
                if name in stated:
                    raise InputError(f"A flat prior on {name!r} gives no proper posterior. Give it a proper one.")
                text = None
            if (text := predictor.default_prior if text is None else text) is not None:
                given[name] = text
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
    centres, texts = rows @ (predictor.default_level * predictor.ones), []
    for width, meaning in standard.terms:
        span = range(len(texts), len(texts) + width)
        own = alone[span].all() and (len(standard.terms) <= MOST_LINES or "IQR" not in meaning)
        for j in span:
            scale = 1 / in_user[j, j] if own else scales[j]
            centre = centres[j] * scale if abs(centres[j]) > 1e-9 else 0.0
            texts.append(f"StudentT({FREEDOM}, {centre:.4g}, {abs(scale):.3g})" + ("" if own else f" {meaning}"))
    return texts


def _sharing(texts: Mapping[str, str]) -> dict[str, list[str]]:
    sharing: dict[str, list[str]] = {}
    for name, text in texts.items():
        sharing.setdefault(text, []).append(name)
    return sharing


def listed(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= MOST_NAMED else f"{names[0]} to {names[-1]} ({len(names)} coefficients)"
