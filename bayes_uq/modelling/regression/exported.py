"""A formula model with a prior that the compiled kernel does not know, fitted through its PyMC form."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.families.predictive import Predictive
from bayes_uq.modelling.base import Stretch
from bayes_uq.modelling.pymc.density import GraphModel
from bayes_uq.modelling.pymc.graphs import Graphs
from bayes_uq.modelling.regression.model import Model
from bayes_uq.modelling.regression.pymc_form import THETA, to_pymc


class ExportedModel(GraphModel, Model):
    """The density is PyMC's. Parameters and predictions are the formula's, at the orthogonal coordinates."""

    def _prepare(self) -> None:
        self.graphs = Graphs(to_pymc(self, with_theta=True))
        self.notes += ("A prior is new to the fast kernel, so the model is fitted through PyMC.", self.modes_note())

    def _orthogonal(self, theta: Array) -> Array:
        return self.graphs.named((THETA,))(theta)[0]

    def parameters(self, theta: Array) -> Array:
        return Model.parameters(self, self._orthogonal(theta))

    def predict(self, theta: Array, frame: pd.DataFrame) -> Iterator[tuple[slice, Predictive]]:
        return Model.predict(self, self._orthogonal(theta), frame)

    def from_pymc(self, values: dict[str, Array]) -> Array:
        return self.graphs.theta_of(values)

    def stretch(self) -> Stretch:
        return Stretch()

    def with_rows(self, positions: Array) -> Self:
        raise NotApplicable("A model that is fitted through PyMC cannot be moved to other rows.")

    def user_axes(self) -> Array:
        """PyMC holds the default priors' orthogonal coordinates, and then each parameter with a prior of its own.

        Moving one of the latter moves the former too; where PyMC transforms it, by the slope at the mode.
        """
        direct, axes, steps = np.array(self.prior.direct), np.eye(self.size), 1e-4 * np.eye(self.size)
        count, mode = int((~direct).sum()), self.mode.theta
        moves = (self._orthogonal(mode + steps) - self._orthogonal(mode - steps)) @ self.prior.matrix[direct].T / 2e-4
        in_user = (self.prior.matrix @ Model.user_axes(self))[~direct]
        axes[:count] = np.hstack([in_user[:, ~direct], in_user[:, direct] * np.diag(moves[count:])])
        return axes

    def coordinate_names(self) -> tuple[str, ...]:
        names = Model.coordinate_names(self)
        return tuple(names[j] for j in np.argsort(self.prior.direct, kind="stable"))
