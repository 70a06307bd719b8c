"""A formula model's mean as a part of it: the linear one, whose methods a nonlinear mean replaces.

A model is copied to other rows together with its mean, so each method is given the rows that it works on.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.families.base import Family
from bayes_uq.families.predictive import Predictive
from bayes_uq.modelling.density import Density
from bayes_uq.modelling.observations import Observations
from bayes_uq.modelling.regression import identification
from bayes_uq.modelling.regression.cuts import Cuts
from bayes_uq.modelling.regression.density import FixedDensity
from bayes_uq.modelling.regression.joint_prior import JointPrior, Priors
from bayes_uq.modelling.regression.latent.density import LatentDensity
from bayes_uq.modelling.regression.nonlinear.unknowns import Unknown, check_linear
from bayes_uq.modelling.regression.packing import Packed
from bayes_uq.modelling.regression.predictors import Predictor, build_predictors
from bayes_uq.modelling.tabular import TabularModel

type PredictorBlocks = Iterable[tuple[slice, Array, Any, Any]]  # blocks of rows with eta, centre and spread
type Lazy[T] = Callable[[], T]


class Linear:
    unknowns: tuple[Unknown, ...] = ()
    factors: tuple[str, ...] = ()  # the columns that it takes as levels, beside those of the designs
    distinctions: tuple[str, ...] = ()  # what sets it apart, beside its parameters' names
    spare = 0  # lines of (draw, row) that a prediction needs, beside the predictors
    saved: Mapping[str, Any] = {}  # what it learnt from the rows, and a saved fit must keep

    def __init__(self, formula: str, columns: Iterable[str], names: Sequence[str] | None) -> None:
        check_linear(formula, columns)
        self.formula = formula  # a linear one, by which the rows are read
        self.settings: dict[str, Any] = {} if names is None else {"names": list(names)}

    def learn(self, model: TabularModel, priors: Priors, saved: Mapping[str, Any]) -> tuple[str, ...]:
        """Called once the rows are read. Gives notes."""
        return ()

    def rows(self, plain: Observations, frame: pd.DataFrame) -> Observations:
        """The observations, as functions of the predictors."""
        return plain

    def predictors(
        self, model: TabularModel, sides: Mapping[str, str], frame: pd.DataFrame, varying: Collection[str]
    ) -> tuple[tuple[Predictor, ...], list[Array]]:
        """Its own and then those of the family's other parameters, with each one's training matrix."""
        location = model.observations.location_of(model.counted)
        return build_predictors(model.family, location, sides, frame, self.settings.get("names"), varying)

    def priors(self, predictors: Sequence[Predictor], priors: Priors) -> Priors:
        """The user's, with any that it supplies."""
        return priors

    def stand_in(self, prior: JointPrior, defaults: Lazy[JointPrior]) -> JointPrior:
        """For a prior that only PyMC knows."""
        return defaults()

    def cuts(self, family: Family, names: Sequence[str]) -> Cuts | None:
        return Cuts.of(family, names)

    def fixed(
        self, predictors: tuple[Predictor, ...], packed: Packed, rows: Any, prior: JointPrior, fingerprint: str
    ) -> FixedDensity:
        return FixedDensity(predictors, packed, rows, prior)

    def latent(self, *parts: Any, fixed: Lazy[Any]) -> LatentDensity:
        return LatentDensity(*parts)

    def identified(self, fixed: Lazy[Any], whole: Density | None, frame: pd.DataFrame) -> tuple[str, ...]:
        """The notes on a model that has a posterior. `whole` is its density, unless only PyMC can give that."""
        return () if whole is None else identification.identified(fixed(), frame, alone=whole is fixed())

    def unbounded(self, fixed: Lazy[Any]) -> int:
        return 0

    def anchors(self, model: Any) -> dict[int, tuple[float, float]]:
        """By its place, a centre and a scale for each flat variable that PyMC must not start near 0."""
        return {}

    def for_pymc(self, rows: Any, eta: list[Any], xp: Any) -> tuple[Observations, list[Any]]:
        """The family's own observations and predictors."""
        return rows, eta

    def predict(
        self, model: TabularModel, frame: pd.DataFrame, lines: PredictorBlocks, new_groups: bool
    ) -> Iterator[tuple[slice, Predictive]]:
        offset, known = model.offset_of(frame), model.known_of(frame)
        for rows, eta, centre, spread in lines:
            for own in (own for own in (eta, centre) if model.offset and own is not None):
                own[0] += offset[rows]
            yield rows, Predictive(model.family, eta, known[rows], centre, spread)

    def arguments(self, training: pd.DataFrame, frame: pd.DataFrame) -> list[tuple[tuple[str, ...], Array]]:
        """The numbers that enter it at these rows beside the designs', each with its columns."""
        return []
