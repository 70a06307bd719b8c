"""Estimands that are something of y at given rows."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_uq.analysis.estimands.base import Estimand
from bayes_uq.arrays import Array
from bayes_uq.families import Family
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.fit import Fit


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
    def of(self, predictive: Predictive) -> Array:
        """(output, draw, row)"""

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.family.outputs

    @property
    def names(self) -> list[str]:
        whats = [f"{self.what} of {output}" if output else self.what for output in self.outputs]
        return [f"{what} at {label}" for what in whats for label in self.labels]

    def values(self, fit: Fit) -> Array:
        return np.hstack(list(np.concatenate([self.of(block) for _, block in fit.predict(self.rows)], axis=2)))


class LinearPredictor(Prediction):
    what = "the linear predictor"

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.family.locations

    def of(self, predictive: Predictive) -> Array:
        return predictive.linear


class MeanResponse(Prediction):
    """In a new group, that group's own mean: each draw has its effects drawn anew."""

    @property
    def what(self) -> str:
        return "the probability" if self.family.takes_classes else "the mean"

    def of(self, predictive: Predictive) -> Array:
        return predictive.mean()


class PopulationMean(MeanResponse):
    """In a new group, the mean over all groups."""

    def of(self, predictive: Predictive) -> Array:
        return predictive.over_groups().mean()


class NoiseVariance(Prediction):
    what = "the noise"
    variances = True

    def of(self, predictive: Predictive) -> Array:
        return predictive.variance()
