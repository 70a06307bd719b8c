"""The known truth that makes a study's data: formulas for the mean and sd of y, or one theta of a fit."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from bayes_uq.analysis.inputs import with_dates
from bayes_uq.analysis.split import is_probability
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable, listing
from bayes_uq.families import Family
from bayes_uq.families.categorical import Categorical
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.fit import Fit
from bayes_uq.formulas.expressions import Expression
from bayes_uq.methods import registry
from bayes_uq.modelling.density import LatentEffects
from bayes_uq.modelling.draws_only import DrawsOnly
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.modelling.response import family_named
from bayes_uq.simulation.design import Experiment, Setup

NU = 4.0  # of Student-t noise, unless asked otherwise
SUMS_TO_ONE = 1e-6
AS_STATED = 1e-3  # of the mean and the variance, which a family may find by quadrature

type TrueValue = str | float
type Distributions = Callable[[pd.DataFrame], Predictive]
type Redraw = Callable[[np.random.Generator], "TrueModel"]


class TrueModel(DrawsOnly):
    """The truth, in the shape that estimands ask for: any parameters that it has, and its distributions of y."""

    def __init__(self, source: Distributions, names: Sequence[str] = (), values: Any = 0.0) -> None:
        self.source, self.parameter_names, self.size, self.response = source, tuple(names), len(names), "the truth"
        self.values = np.reshape(values, (1, 1, -1))

    def predict(self, theta: Array, frame: pd.DataFrame) -> Iterator[tuple[slice, Predictive]]:
        yield slice(0, len(frame)), self.source(frame)

    def fit(self, rng: np.random.Generator) -> Fit:
        return Fit(self.in_a_fit(), self.values, seed=int(rng.integers(2**63)))


@dataclass(frozen=True)
class Truth:
    """The true distribution of y, as a single draw, at the training rows and at the inputs."""

    training: Predictive
    inputs: Predictive
    text: str
    model: TrueModel
    redraw: Redraw | None = None  # where it has group effects; the two above are then those of a typical group

    @classmethod
    def of(
        cls,
        plan: Setup,
        truth: Fit | BaseModel | None = None,
        mean: TrueValue | Mapping[str, TrueValue] | None = None,
        sd: TrueValue | None = None,
        noise: str | None = None,
        nu: float | None = None,
    ) -> "Truth":
        """Without formulas or a fit, the truth is the model itself as NUTS fits it."""
        model = plan.model
        stated = [name for name, value in {"sd": sd, "noise": noise, "nu": nu}.items() if value is not None]
        if mean is None and stated:
            raise InputError(f"The truth has {listing(stated)} but no mean. Give a formula for the mean too.")
        if mean is not None and truth is not None:
            raise InputError("Give the truth as formulas (mean and sd) or as a fitted model, not both.")
        if mean is None:
            true, text, redraw = _fitted(model, model if truth is None else truth)
        else:
            source, text = _stated(model, mean, sd, noise, nu)
            true, redraw = TrueModel(source), None
            text += "; no group effects" * bool(model.groups)
        result = cls(true.source(model.data), true.source(plan.inputs.rows), text, true, redraw)
        ours, theirs = model.family, result.training.family
        if ours.classes != theirs.classes or ours.outputs != theirs.outputs:
            raise InputError(
                f"The truth is {_kind(theirs)} and the model is {_kind(ours)}, so one cannot make the other's data."
            )
        try:
            model.with_response(result.sample(np.random.default_rng(0)))
        except InputError as error:
            raise InputError(f"The model cannot take the data that this truth makes. {error}") from None
        return result

    def drawn(self, plan: Setup, rng: np.random.Generator) -> "Truth":
        """One replicate's truth, whose groups have effects of their own."""
        if self.redraw is None:
            return self
        true = self.redraw(rng)
        return replace(self, training=true.source(plan.model.data), inputs=true.source(plan.inputs.rows), model=true)

    def sample(self, rng: np.random.Generator, rows: Array | slice = slice(None)) -> Array:
        return self.training.at(rows).sample(rng)[0]

    @cached_property
    def digest(self) -> str:
        """Of its values, rounded so that another processor gives the same."""
        return hashlib.sha256(self.training.eta.astype(np.float32).tobytes()).hexdigest()[:16]


class AgainstTruth(Experiment):
    """A design whose data a truth makes."""

    truth: Truth

    def origin(self) -> object:
        return self.truth.digest

    def options(self) -> dict[str, Any]:
        return {"truth": self.truth.text, "digest of the truth": self.truth.digest}


def _kind(family: Family) -> str:
    return family.name + (f" with the classes {listing(family.classes)}" if family.classes else "")


def _fitted(model: BaseModel, truth: Any) -> tuple[TrueModel, str, Redraw | None]:
    """The posterior mean; a mean of parameters that are not identified means nothing, so there, one draw."""
    if not isinstance(truth, Fit | BaseModel):
        raise InputError(f"truth is a fit or a model, not {type(truth).__name__}. Give formulas as mean= and sd=.")
    fit = truth if isinstance(truth, Fit) else registry.fit(truth)
    other = fit.model
    if missing := [name for name in other.needs if name not in model.needs]:
        raise InputError(f"The truth needs the columns {listing(missing)}, which the model does not use.")
    theta = fit.draws.mean(axis=0, keepdims=True) if other.identified else fit.draws[-1:]

    def source(frame: pd.DataFrame, theta: Array) -> Predictive:
        found = other.predict_whole(theta, frame if other is model else other.new_rows(with_dates(model, frame))[0])
        return found.taken(np.zeros((1, len(frame)), int))

    def true(theta: Array) -> TrueModel:
        return TrueModel(partial(source, theta=theta), other.parameter_names, other.parameters(theta[:1]))

    where = "the posterior mean" if other.identified else "one draw"
    text = f"{'; '.join(other.statement())}, at {where} by {fit.method}"
    if not other.groups:
        return true(theta), text, None
    if not isinstance(density := other.density, LatentEffects):
        raise NotApplicable("Group effects cannot be drawn anew for a truth that is fitted through PyMC.")

    def redraw(rng: np.random.Generator) -> TrueModel:
        # The effect of a label that the fit never saw is seeded by the draws, so a random second one renews it.
        own = density.with_new_effects(theta, rng, only_groups=True)
        return true(np.vstack([own, own + 1e-6 * rng.standard_normal(own.shape)]))

    for own in other.effects:
        if own.term.groups:
            theta[:, own.span] = 0
    return true(theta), f"{text}, with the groups' effects drawn anew in each replicate", redraw


def _stated(
    model: BaseModel, mean: Any, sd: TrueValue | None, noise: str | None, nu: float | None
) -> tuple[Distributions, str]:
    family = family_named(model.family.name if noise is None else noise)(model.family.classes)
    if family.takes_classes != model.family.takes_classes:
        raise InputError(f"{family.name} noise cannot make the data of a {model.family.name} model.")
    if family.extra_zeros:
        raise InputError(f"A mean and an sd do not settle a {family.name} truth. Choose other noise, or give a fit.")
    if sd is None and family.scale_name:
        raise InputError(f"A {family.name} truth needs an sd beside its mean, such as sd = '0.5'.")
    if sd is not None and not family.scale_name:
        raise InputError(f"The mean of a {family.name} truth sets its sd. Leave sd out, or choose other noise.")
    has_nu = any(parameter.name == "nu" for parameter in family.parameters)
    if nu is not None and not (has_nu and isinstance(nu, Real) and 2 < nu < np.inf):
        raise InputError(f"nu goes with noise = 'student-t' and lies above 2, for an sd to exist; not {nu!r}.")
    if len(family.outputs) > 1:
        return _classes(model, Categorical(family.classes), mean)
    nu = (nu or NU) if has_nu else None

    def source(frame: pd.DataFrame) -> Predictive:
        centre, known = _values(model, mean, frame), np.ones(len(frame))
        if is_probability(family) and isinstance(model.family, type(family)):  # the trials are the model's
            known = model.predict_whole(model.density.start[None], frame).known
        spread = None if sd is None else _values(model, sd, frame)
        eta, needs = _from_mean(family, centre / known) if spread is None else _from_moments(family, centre, spread, nu)
        found = _checked(family, eta, known, frame[list(model.needs)], needs)
        if len(eta) != len(family.parameters) or not _has_moments(found, centre, spread):
            raise InputError(f"A {family.name} truth cannot be stated by formulas. Choose other noise, or give a fit.")
        return found

    tails = f" with nu = {nu:g}" if nu else ""
    return source, f"{family.name}{tails}; mean = {mean}" + ("" if sd is None else f"; sd = {sd}")


def _from_mean(family: Family, mean: Array) -> tuple[list[Array], str]:
    """The predictor that gives this mean for each trial, and what the mean has to satisfy."""
    if family.link == "logit":
        return [logit(mean)], f"a mean between 0 and {1 if family.takes_classes else 'the number of trials'}"
    return ([np.log(mean)], "a positive mean") if family.link == "log" else ([mean], "a finite mean")


def _from_moments(family: Family, mean: Array, sd: Array, nu: float | None) -> tuple[list[Array], str]:
    """The same from a mean and an sd."""
    sd = np.where(sd > 0, sd, np.nan)
    if (own := family.with_moments(mean, sd)) is not None:
        return own, f"a mean and an sd that a {family.name} y can have"
    if family.link == "identity":
        scales = [sd * np.sqrt(1 - 2 / nu), np.full_like(sd, nu)] if nu else [sd]
        return [mean, *np.log(scales)], "a finite mean and a positive sd"
    if family.discrete:  # Var[y] = mean + mean² / alpha
        return [np.log(mean), np.log(mean**2 / (sd**2 - mean))], "a positive mean, and an sd above its square root"
    if family.link == "log":  # Var[y] = mean² / alpha
        return [np.log(mean), 2 * np.log(mean / sd)], "a positive mean and sd"
    variance = np.log1p(np.square(sd / mean))  # the parameters are those of log y
    return [np.log(mean) - variance / 2, np.log(variance) / 2], "a positive mean and sd"


def _has_moments(found: Predictive, mean: Array, sd: Array | None) -> bool:
    """Links do not say what a parameter means: the scale of a user's family need not be its sd."""
    if sd is not None and not np.allclose(found.variance(), sd**2, AS_STATED, 0):
        return False
    return np.allclose(found.mean(), mean, AS_STATED, AS_STATED * np.sqrt(found.variance()))


def _classes(model: BaseModel, family: Family, mean: Any) -> tuple[Distributions, str]:
    if not isinstance(mean, Mapping) or set(map(str, mean)) != set(family.classes):
        raise InputError(f"mean is a table with a probability for each of the classes {listing(family.classes)}.")
    formulas = {str(name): formula for name, formula in mean.items()}

    def source(frame: pd.DataFrame) -> Predictive:
        p = np.array([_values(model, formulas[name], frame) for name in family.classes])
        logs = np.log(np.where(np.abs(p.sum(axis=0) - 1) < SUMS_TO_ONE, p, np.nan))
        needs = "positive probabilities that sum to 1"
        return _checked(family, logs[1:] - logs[0], np.ones(len(frame)), frame[list(model.needs)], needs)

    return source, "; ".join(f"P({name}) = {formulas[name]}" for name in family.classes)


def _values(model: BaseModel, formula: object, frame: pd.DataFrame) -> Array:
    if isinstance(formula, bool) or not isinstance(formula, str | Real):
        raise InputError(f"A truth's mean and sd are formulas or numbers, such as 'sin(x)', not {formula!r}.")
    return Expression(str(formula), model.needs).evaluate(frame)


def _checked(family: Family, eta: Any, known: Array, frame: pd.DataFrame, needs: str) -> Predictive:
    eta = np.array(eta)
    if len(bad := np.flatnonzero(~np.isfinite(eta).all(axis=0))):
        where = ", ".join(f"{name} = {value}" for name, value in frame.iloc[bad[0]].items())
        raise InputError(f"A {family.name} truth needs {needs}, and this one has not at {where or 'any row'}.")
    return Predictive(family, eta[:, None], known)
