"""A formula model's joint prior: the user's where given, and weak defaults for the rest.

There is one independent distribution for each parameter, and each applies to one linear function of theta.
For a user's prior that function is the parameter itself. For a default it is an orthogonal coordinate.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable, unknown
from bayes_uq.modelling.distributions import Prior, known_arguments, read_call
from bayes_uq.modelling.predictors import Predictor

type Priors = str | Mapping[str, str] | None

_STANDARD = Prior("Normal", {"mu": 0.0, "sigma": 1.0})


@dataclass(frozen=True)
class JointPrior:
    """u = matrix @ theta + shift has the independent distributions `parts`."""

    matrix: Array
    shift: Array
    parts: tuple[Prior, ...]
    direct: tuple[bool, ...]  # whether u[j] is parameter j itself (its logarithm, if positive)
    lines: tuple[str, ...]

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


def needs_pymc(priors: Priors, positive: Collection[str]) -> bool:
    """Whether a prior is new to the compiled kernel; `positive` names the parameters that would be."""
    stated = priors if isinstance(priors, Mapping) else {}
    return any(known_arguments(*read_call(text, name), name in positive) is None for name, text in stated.items())


def joint_prior(predictors: tuple[Predictor, ...], priors: Priors) -> JointPrior:
    given = _given(predictors, priors)
    size = predictors[-1].span.stop
    matrix, shift, parts, lines = np.zeros((size, size)), np.zeros(size), [], []
    for predictor in predictors:
        rest = np.array([name not in given for name in predictor.names])
        rows = predictor.basis.to_user.copy()
        if rest.any():
            rows[rest] = _default_rows(predictor, rest)
            shift[predictor.span] = -(rows @ predictor.default_centre) * rest
            lines += _default_lines(predictor, rest)
        matrix[predictor.span, predictor.span] = rows
        parts += [given.get(name, _STANDARD) for name in predictor.names]
        lines += _given_lines({name: given[name] for name in predictor.names if name in given})
    direct = tuple(name in given for predictor in predictors for name in predictor.names)
    return JointPrior(matrix, shift, tuple(parts), direct, tuple(lines))


def _given(predictors: tuple[Predictor, ...], priors: Priors) -> dict[str, Prior]:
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
            prior = None if text is None else Prior.read(text, name, predictor.positive)
            if prior and prior.name == "Flat" and not predictor.may_be_flat:
                if name in stated:
                    raise InputError(f"A flat prior on {name!r} gives no proper posterior. Give it a proper one.")
                prior = None
            if prior is None and predictor.default_prior:
                prior = Prior.read(predictor.default_prior, name, predictor.positive)
            if prior:
                given[name] = prior
    return given


def _default_rows(predictor: Predictor, rest: Array) -> Array:
    """Rows that standardise the default prior's marginal on the parameters in `rest`.

    The intercept enters as the predictor's mean, so that no column's origin matters.
    """
    if rest.all():
        return np.diag(1 / predictor.default_sd)
    functions = predictor.basis.to_user.copy()
    if predictor.basis.design.has_intercept:
        functions[0] = np.eye(len(rest))[0]
    functions /= np.abs(functions).max(axis=1, keepdims=True)
    orthonormal, _ = np.linalg.qr((functions[rest] * predictor.default_sd).T)
    return orthonormal.T / predictor.default_sd


def _default_lines(predictor: Predictor, rest: Array) -> list[str]:
    unit, names = predictor.basis.unit, [n for n, left in zip(predictor.names, rest, strict=True) if left]
    centre, sd = predictor.default_centre * unit, predictor.default_sd * unit
    lines = []
    if predictor.basis.design.has_intercept and rest[0]:
        where = ", at the mean of the design's columns" if len(rest) > 1 else ""
        lines.append(f"{names.pop(0)} ~ Normal({centre[0]:.4g}, {sd[0]:.4g}){where} (default)")
    if names:
        level = "0" if predictor.basis.design.has_intercept else f"the fit to {predictor.default_level:.4g}"
        lines.append(f"{_names(names)} ~ Normal({level}, {sd[-1]:.4g}) on orthogonalised columns of sd 1 (default)")
    return lines


def _given_lines(given: dict[str, Prior]) -> list[str]:
    sharing: dict[str, list[str]] = {}
    for name, prior in given.items():
        sharing.setdefault(str(prior), []).append(name)
    return [f"{_names(names)} ~ {text}" for text, names in sharing.items()]


def _names(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 6 else f"{names[0]} to {names[-1]} ({len(names)} coefficients)"
