"""The estimands that only simulation studies ask for, and how a study's tables name any estimand."""

from collections.abc import Iterable

import numpy as np

from bayes_uq.analysis.estimands import Estimand, LinearPredictor, Prediction
from bayes_uq.arrays import Array
from bayes_uq.families.predictive import Predictive

SD_OF = "epistemic sd of"  # a quantity whose input is the name of one of the user's own


class LocationPredictor(LinearPredictor):
    @property
    def what(self) -> str:  # type: ignore[override]
        return "the mean" if self.family.link == "identity" else LinearPredictor.what


class LogScale(Prediction):
    outputs = ("",)

    @property
    def what(self) -> str:
        return next((f"the {own.link} {own.name}" for own in self.family.parameters[1:]), "the log scale")

    def of(self, predictive: Predictive) -> Array:
        return predictive.eta[len(self.family.locations)][None]


class NoiseSd(Prediction):
    what = "the noise sd"
    outputs = ("",)

    def of(self, predictive: Predictive) -> Array:
        return np.sqrt(predictive.variance()[:1])


def at_inputs(what: str, outputs: Iterable[str], labels: Iterable[str]) -> list[tuple[str, str]]:
    """Each quantity's name and its input, in the order of an estimand's values."""
    return [(f"{what} of {output}" if output else what, label) for output in outputs for label in labels]


def sds_of(estimands: Iterable[Estimand]) -> list[tuple[str, str]]:
    return [(SD_OF, name) for each in estimands for name in each.names]


def labelled(estimands: Iterable[Estimand]) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = []
    for each in estimands:
        if isinstance(each, Prediction):
            found += at_inputs(each.what.removeprefix("the "), each.outputs, each.labels)
        else:
            found += [(name, "") for name in each.names]
    return found
