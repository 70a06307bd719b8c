"""Estimands: what is asked of a fit. Each maps it to named (draw, quantity) values."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array, spread_out
from bayes_uq.families import Family
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.summary import draws_of
from bayes_uq.modelling.parts import BaseModel


class Estimand(ABC):
    title: str  # estimands with one title share a verdict
    variances: ClassVar[bool] = False  # whether the values are variances, of which only the mean matters

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """One for each quantity."""

    @abstractmethod
    def values(self, fit: Fit) -> Array:
        """(draw, quantity)"""


@dataclass(frozen=True)
class Parameters(Estimand):
    chosen: Sequence[str]
    title = "parameters"

    @classmethod
    def with_effects(cls, model: BaseModel, most: int) -> "Parameters":
        """The population's, then about `most` of the effects, of which each term has an equal share."""
        names, spans = model.parameter_names, [own.span for own in getattr(model, "effects", ())]
        places = [span.start + j for span in spans for j in spread_out(span.stop - span.start, -(-most // len(spans)))]
        return cls([*names[: model.population], *(names[j] for j in sorted(places))])

    @property
    def names(self) -> list[str]:
        return list(self.chosen)

    def values(self, fit: Fit) -> Array:
        places = {name: j for j, name in enumerate(fit.model.parameter_names)}
        return draws_of(fit, np.array([places[name] for name in self.chosen], int))


@dataclass(frozen=True, eq=False)
class Prediction(Estimand):
    """Something of y at complete `rows`, typed as the model's data. The quantities go output by output."""

    family: Family
    rows: pd.DataFrame
    labels: Sequence[str]  # of the rows
    title = "predictions"

    @property
    @abstractmethod
    def what(self) -> str: ...

    @abstractmethod
    def of(self, predictive: Predictive, rng: np.random.Generator) -> Array:
        """(output, draw, row)"""

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.family.outputs

    @property
    def names(self) -> list[str]:
        whats = [f"{self.what} of {output}" if output else self.what for output in self.outputs]
        return [f"{what} at {label}" for what in whats for label in self.labels]

    def values(self, fit: Fit) -> Array:
        rng = fit.stream(self.what, *self.labels)
        return np.hstack(list(np.concatenate([self.of(block, rng) for _, block in fit.predict(self.rows)], axis=2)))


class LinearPredictor(Prediction):
    what = "the linear predictor"

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.family.locations

    def of(self, predictive: Predictive, rng: np.random.Generator) -> Array:
        return predictive.linear


class MeanResponse(Prediction):
    """In a new group, that group's own mean: each draw has its effects drawn anew."""

    @property
    def what(self) -> str:
        return "the probability" if self.family.takes_classes else "the mean"

    def of(self, predictive: Predictive, rng: np.random.Generator) -> Array:
        return predictive.mean()


class PopulationMean(MeanResponse):
    """In a new group, the mean over all groups."""

    def of(self, predictive: Predictive, rng: np.random.Generator) -> Array:
        return predictive.over_groups().mean()


class NoiseVariance(Prediction):
    what = "the noise"
    variances = True

    def of(self, predictive: Predictive, rng: np.random.Generator) -> Array:
        return predictive.variance()


class NewObservation(Prediction):
    """Among more than two classes, 1 for the class that was drawn and 0 for the others."""

    what = "a new observation"

    def of(self, predictive: Predictive, rng: np.random.Generator) -> Array:
        y, outputs = predictive.sample(rng), len(self.outputs)
        return (y[None] if outputs == 1 else y == np.arange(outputs)[:, None, None]).astype(float)
