"""A fit's parameters and predictions as inputs. All that come from one fit share its draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_uq.analysis.estimands import Estimand, MeanResponse, Parameters, PopulationMean, Prediction, as_estimands
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.analysis.support import support
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.fit import Fit, require_fit
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.propagation.sample import Batch
from bayes_uq.propagation.sources import Stored, student_extremes

FEW_DOF = 8


@dataclass(frozen=True, eq=False)
class FromFit:
    """One quantity of an estimand, and the fit that it is asked of."""

    fit: Fit
    estimand: Estimand
    noise: Predictive | None = None  # of a new observation, whose estimand is then its mean
    heavy: bool = False  # whether a fitted scale gives it Student's tails, or exp of those in a log family
    notes: tuple[str, ...] = ()
    column: int = 0  # among the estimand's quantities

    @cached_property
    def means(self) -> Array:
        """One for each draw."""
        return self.estimand.values(self.fit)[:, self.column]

    @property
    def description(self) -> str:
        if not isinstance(self.estimand, Prediction):
            return f"{self.estimand.names[self.column]} in a fit by {self.fit.method}"
        what = f"{'a new' if self.noise else 'the mean of'} {self.fit.model.response}"
        return f"{what} at {self.estimand.labels[0]}, by {self.fit.method}"


def parameter_of(fit: Fit, name: str) -> FromFit:
    """A parameter of a fit, as an input of `propagate`."""
    require_fit(fit, "parameter_of")
    model = fit.model
    if name not in model.parameter_names:
        raise unknown("parameter", name, model.parameter_names)
    heavy = model.predicts and _loosely_held(model) and not model.family.positive
    return FromFit(fit, Parameters([name]), heavy=heavy)


def estimate_of(fit: Fit, estimand: Any, quantity: str | None = None) -> FromFit:
    """Anything that `estimate` takes, as an input of `propagate`. `quantity` names one, where it has several."""
    require_fit(fit, "estimate_of")
    bound = as_estimands(fit.model, [estimand])[0]
    if quantity is None and len(bound.names) > 1:
        raise InputError(
            f"An input is one number, and the {bound.title} has several: {listing(bound.names)}. Name one as "
            "quantity=, or ask for less."
        )
    if quantity is not None and quantity not in bound.names:
        raise unknown("quantity", quantity, bound.names)
    part = FromFit(fit, bound, notes=tuple(bound.notes()), column=bound.names.index(quantity or bound.names[0]))
    if missing := np.count_nonzero(~np.isfinite(part.means)):
        raise InputError(
            f"{part.description} has no finite value in {missing:,} of {len(fit):,} draws. "
            "No draw is left out in silence."
        )
    return part


def prediction_of(fit: Fit, at: Any, noise: bool = True) -> FromFit:
    """A new observation at one row, with both kinds of uncertainty; with `noise=False`, the mean there.

    Predictions that name the same new group share its effects. Without a label the mean is the population's, and
    each new observation is from a group of its own.
    """
    require_fit(fit, "prediction_of")
    model = fit.model
    inputs = Inputs.of(model, at)
    if len(inputs.shown) != 1 or not inputs.complete.all():
        raise InputError("An input is a prediction at one complete row. Give each row its own name.")
    if len(model.family.outputs) > 1:
        raise InputError("A prediction among more than two classes is not a number, so it cannot be an input.")
    place, where = inputs.labels()[0], support(model, inputs.rows)[0]
    lies = {"gap": "in a gap of", "outside": "outside"}.get(where)
    named = any(new[0] and inputs.rows[list(groups)].notna().all(axis=None) for groups, new in inputs.new.items())
    predictive = next(fit.predict(inputs.rows))[1]
    return FromFit(
        fit,
        (MeanResponse if named else PopulationMean)(model.family, inputs.rows, [place]),
        (predictive if named else predictive.over_groups()) if noise else None,
        heavy=_loosely_held(model) or (model.family.spreads_with_scale and (noise or model.family.positive)),
        notes=(f"The prediction at {place} lies {lies} its fit's data.",) if lies else (),
    )


def _loosely_held(model: BaseModel) -> bool:
    """Whether the coefficients keep Student's tails: no prior cuts them, or it does so too far out to help."""
    return model.family.spreads_with_scale and (not model.density.proper or model.rows - model.population < FEW_DOF)


class Fitted(Stored):
    """The draws of one fit. Each new observation gets fresh noise whenever its draw is used."""

    def __init__(self, parts: Mapping[str, FromFit]) -> None:
        self._parts = list(parts.values())
        self.fit = self._parts[0].fit
        with np.errstate(all="ignore"):
            super().__init__(tuple(parts), np.array([part.means for part in self._parts]))
            noises = [part.noise.variance().mean() if part.noise else 0.0 for part in self._parts]
        self.covariance = self.covariance + np.diag(noises)
        self.descriptions = tuple(part.description for part in self._parts)
        self.fresh = any(part.noise for part in self._parts)

    def draw(self, batch: Batch, rng: np.random.Generator) -> Sequence[Array]:
        rows = self.rows(batch, rng)
        return [
            part.noise.taken(rows[:, None]).sample(rng)[:, 0].astype(float) if part.noise else values[rows]
            for part, values in zip(self._parts, self.values, strict=True)
        ]

    def extremes(self) -> dict[str, Array]:
        """Student's tails with the residual degrees of freedom, which are exact under flat priors."""
        model, found = self.fit.model, {}
        if not model.predicts:
            return {}
        df = max(1, model.rows - model.population + 1)
        for name, part, mean, variance in zip(
            self.names, self._parts, self.mean, np.diag(self.covariance), strict=True
        ):
            if part.heavy and model.family.heavy_tailed:
                far = student_extremes(np.log(mean), np.log1p(np.sqrt(variance) / mean), df)
                found[name] = np.exp(np.clip(far, -700, 700))
            elif part.heavy:
                found[name] = student_extremes(mean, np.sqrt(variance), df)
        return found

    def notes(self) -> list[str]:
        failed = f"The fit by {self.fit.method} FAILED its checks ({'; '.join(self.fit.problems)})."
        return [*[failed] * (not self.fit.passed), *(note for part in self._parts for note in part.notes)]
