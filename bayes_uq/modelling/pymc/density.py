"""The density of a model that PyMC states, and the search for its modes."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable, listing
from bayes_uq.modelling.base import BaseModel, CompiledDensity, Effort, Replicates
from bayes_uq.modelling.pymc.compiling import Raised
from bayes_uq.modelling.pymc.graphs import Graphs
from bayes_uq.native.compiling import address
from bayes_uq.numerics.modes import Mode, find_modes
from bayes_uq.numerics.newton import Objective

STARTS = 24
# The joint mode of a hierarchical model can lie far from its mass, so later attempts trust the Laplace fit less.
EFFORTS = (
    Effort(500, 0.85),
    Effort(1000, 0.95, thin=2, rotated=False),
    Effort(1500, 0.99, max_depth=12, thin=4, low_rank=True, rotated=False),
)


class GraphModel(BaseModel):
    """theta is PyMC's own unconstrained vector."""

    graphs: Graphs
    _starts: Array | None = None  # a copy climbs from the modes that the first search found

    def _data(self) -> tuple[Array, Array]:
        """The weights and the response, as the compiled functions take them."""
        weights = np.ones(self.graphs.rows) if self.weights is None else self.weights
        return weights, self.y if self.graphs.y.size else self.graphs.y

    def derivatives(self, theta: Array, curvature: Array | bool = False) -> tuple[Array, Array, Array]:
        return self._each(theta, curvature, [self._data()] * len(theta))

    def _each(self, theta: Array, curvature: Array | bool, data: list[Any]) -> tuple[Array, Array, Array]:
        theta, wanted = np.array(theta, float, order="C"), np.broadcast_to(curvature, len(theta))
        values, gradients = np.empty(len(theta)), np.empty_like(theta)
        hessians = np.empty((len(theta), self.size * wanted.any(), self.size))
        for m, (point, own) in enumerate(zip(theta, data, strict=True)):
            try:
                values[m], gradients[m] = self.graphs.gradient(point, *own)
                if wanted[m]:
                    hessians[m] = self.graphs.hessian(point, *own)
            except Raised:
                values[m], gradients[m] = -np.inf, np.nan
        return values, gradients, hessians

    def objective(self, replicates: Replicates) -> Objective:
        self.require_rows()
        given = replicates.weights, replicates.responses
        data = [
            tuple(
                own if arrays is None else np.array(arrays[m]) for own, arrays in zip(self._data(), given, strict=True)
            )
            for m in range(len(replicates))
        ]
        return lambda theta, members, curvature: self._each(theta, curvature, [data[m] for m in members])

    def require_rows(self) -> None:
        if self.graphs.no_rows:
            raise NotApplicable(f"{self.graphs.no_rows}, so its rows cannot be weighted or resampled.")
        if self.graphs.rows == 1 < self.graphs.observed[0].size:
            raise NotApplicable("The observed values lie in one row, so there are no rows to resample. Transpose them.")
        if hidden := [term.name for term in self.graphs.roles.data]:
            raise NotApplicable(
                f"The data in the Potential {listing(hidden)} cannot be weighted or resampled. State them as an "
                "observed variable, as pm.Censored and pm.CustomDist allow. If it is a prior, put 'prior' in its name."
            )

    def score_products(self, theta: Array) -> Array:
        weights, y = self._data()
        scores = self.graphs.scores(theta, weights, y)
        return (scores * weights) @ scores.T

    def compiled(self) -> CompiledDensity:
        weights, y = self._data()
        data = np.array([address(weights), len(weights), address(y), len(y)], np.int64)
        return CompiledDensity(self.graphs.entry_point[0], address(data), (self.graphs, weights, y, data))

    def log_prior(self, theta: Array) -> Array:
        return self.graphs.log_prior(theta)[0]

    def log_top_prior(self, theta: Array) -> Array:
        return self.graphs.log_prior(theta)[1]

    def sample_prior(self, draws: int, rng: np.random.Generator) -> Array:
        return self.graphs.sample_prior(draws, rng)

    def start(self) -> Array:
        return self.graphs.start

    @cached_property
    def modes(self) -> tuple[Mode, ...]:
        modes = find_modes(self.derivatives, self._dispersed_starts() if self._starts is None else self._starts)
        self._starts = np.array([mode.theta for mode in modes]) if self._starts is None else self._starts
        return modes

    @cached_property
    def mode(self) -> Mode:
        return self.modes[0]

    def _dispersed_starts(self) -> Array:
        """PyMC's initial point, points near it and far from it, and draws from the prior if there can be any."""
        rng = np.random.default_rng(0)
        try:
            value, _ = self.graphs.gradient(self.start(), *self._data())
        except Raised as error:
            raise InputError(f"{error}. That was at its initial point; model.debug() shows where.") from error
        if not np.isfinite(value):
            raise InputError("The model's log density is not finite at its initial point. model.debug() shows where.")
        reach = np.resize([0.5, 2, 20, 2, 6], STARTS)[:, None]
        starts = [self.start()[None], self.start() + reach * rng.uniform(-1, 1, (STARTS, self.size))]
        try:
            return np.concatenate([*starts, self.sample_prior(STARTS // 2, rng)])
        except NotApplicable:
            return np.concatenate(starts)

    def modes_note(self) -> str:
        count = len(self.modes) if self.mode.found else 0
        found = {0: "no usable mode", 1: "one mode"}.get(count, f"{count} modes that hold real mass")
        one = " Laplace and the bootstraps describe only the first." if count > 1 else ""
        return f"A search from {STARTS} or more dispersed points found {found}; unseen modes cannot be ruled out.{one}"

    def efforts(self) -> tuple[Effort, ...]:
        return EFFORTS if self.mode.found else EFFORTS[1:]

    def with_weights(self, weights: Array) -> Self:
        self.require_rows()
        return super().with_weights(weights)
