"""Estimands: what is asked of a fit. Each maps it to named (draw, quantity) values."""

from bayes_uq.analysis.estimands.base import Estimand
from bayes_uq.analysis.estimands.parameters import Parameters
from bayes_uq.analysis.estimands.predictions import (
    LinearPredictor,
    MeanResponse,
    NoiseVariance,
    PopulationMean,
    Prediction,
)
from bayes_uq.analysis.estimands.stating import as_estimands
from bayes_uq.analysis.estimands.tables import summarised

__all__ = [
    "Estimand",
    "LinearPredictor",
    "MeanResponse",
    "NoiseVariance",
    "Parameters",
    "PopulationMean",
    "Prediction",
    "as_estimands",
    "summarised",
]
