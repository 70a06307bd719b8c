"""The density of a model that PyMC states, and the search for its modes."""

from functools import cached_property
from typing import Any, Literal

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable
from bayes_uq.modelling.density import Coordinates, Density, Replicates
from bayes_uq.modelling.pymc.compiling import Raised
from bayes_uq.modelling.pymc.differences import STEP
from bayes_uq.modelling.pymc.graphs import Graphs
from bayes_uq.native.plan import Plan, checked_theta
from bayes_uq.native.sampler import sample
from bayes_uq.numerics.modes import Mode, find_modes
from bayes_uq.numerics.newton import maximise
from bayes_uq.streams import stream

STARTS = 24
FAR = 0.1  # in sds
PROBES, NEAR_NORMAL = 15, 1.0
PILOT: dict[str, Any] = {"chains": 2, "tune": 100, "draws": 5, "thin": 1, "seed": 0, "maxdepth": 5}


class GraphDensity(Density):
    """theta is PyMC's own unconstrained vector."""

    geometry = "unknown"  # the joint mode of a hierarchical model can lie far from its mass

    def __init__(self, graphs: Graphs, weights: Array | None, y: Array) -> None:
        self.graphs, self.proper, self.start = graphs, graphs.proper, graphs.start
        self._data = np.ones(graphs.rows) if weights is None else weights, y if graphs.y.size else graphs.y

    @property
    def size(self) -> int:
        return len(self.start)

    @property
    def code(self) -> Literal["graph", "python"]:  # type: ignore[override]
        return "python" if self.graphs.gradient.runs_python else "graph"

    @cached_property
    def plan(self) -> Plan:  # type: ignore[override]
        return self.graphs.gradient.plan(self.size, *self._data)

    def derivatives(self, theta: Array, curvature: Array | bool = False) -> tuple[Array, Array, Array]:
        return self._each(theta, curvature, [self._data] * len(theta))

    def _each(
        self, theta: Array, curvature: Array | bool, data: list[Any], near: Mode | None = None
    ) -> tuple[Array, Array, Array]:
        theta, wanted = checked_theta(theta, self.size), np.broadcast_to(curvature, len(theta))
        values, gradients = np.empty(len(theta)), np.empty_like(theta)
        hessians = np.empty((len(theta), self.size * wanted.any(), self.size))
        for m, (point, own) in enumerate(zip(theta, data, strict=True)):
            try:
                values[m], gradients[m] = self.graphs.gradient(point, *own)
                if wanted[m]:
                    hessians[m] = self._hessian(point, gradients[m], own, near)
            except Raised:
                values[m], gradients[m] = -np.inf, np.nan
        return values, gradients, hessians

    def _hessian(self, theta: Array, gradient: Array, own: Any, near: Mode | None) -> Array:
        """While a refit is still far from its peak, one forward step along each axis of the Laplace fit steers it."""
        with np.errstate(all="ignore"):
            if near is not None and np.abs(gradient @ near.scale).max() > FAR:
                moved = self.graphs.gradient.each(theta + STEP * near.scale.T, *own)[1]
                whitened = (moved - gradient) @ near.scale / STEP
                if np.isfinite(whitened).all():
                    return near.factor @ (whitened + whitened.T) @ near.factor.T / 2
        return self.graphs.hessian(theta, *own)

    def refit(self, replicates: Replicates) -> tuple[Array, Array]:
        given, count = (replicates.weights, replicates.responses), len(replicates)
        each = [
            [own] * count if arrays is None else np.array(arrays, float)
            for own, arrays in zip(self._data, given, strict=True)
        ]
        data, start = list(zip(*each, strict=True)), np.tile(self.centre(), (count, 1))
        near = self.modes[0] if self.proper else None  # under a flat prior, a member may have no peak at all
        return maximise(
            lambda at, members, second: self._each(at, second, [data[m] for m in members], near),
            start,
            None if near is None else near.factor,
        )

    def score_products(self, theta: Array) -> Array:
        weights, y = self._data
        scores = self.graphs.scores(theta, weights, y)
        return (scores * weights) @ scores.T

    def log_prior(self, theta: Array) -> Array:
        return self.graphs.log_prior(theta)[0]

    def log_top_prior(self, theta: Array) -> Array:
        return self.graphs.log_prior(theta)[1]

    def sample_prior(self, draws: int, rng: np.random.Generator) -> Array:
        return self.graphs.sample_prior(draws, rng)

    def coordinates(self, rotated: bool, stretched: bool) -> Coordinates:
        """The correlations at a mode that lies far from the mass can do harm, so two short pilots decide."""
        plain = super().coordinates(False, stretched)
        if not rotated:
            return plain
        turned = super().coordinates(True, stretched)
        if np.array_equal(turned.plan["scale"], plain.plan["scale"]) or self._misfit(turned) < NEAR_NORMAL:
            return turned
        return max(turned, plain, key=self._pilot_step)

    def _misfit(self, coordinates: Coordinates) -> float:
        """The typical squared error of a standard normal's gradient, in each coordinate."""
        z = np.random.default_rng(0).standard_normal((PROBES, self.size))
        values, gradients, _ = coordinates.plan.derivatives(z)
        with np.errstate(all="ignore"):
            return float(np.median(np.where(np.isfinite(values), np.square(gradients + z).mean(axis=1), np.inf)))

    def _pilot_step(self, coordinates: Coordinates) -> float:
        """NUTS scales each coordinate for itself, so its step is longer where they are less correlated."""
        try:
            _, stats = sample(coordinates.plan, lambda seed: self.dispersed(coordinates, stream(seed)), **PILOT)
        except RuntimeError:  # no chain could start
            return 0.0
        return float(stats["step_size"].mean())

    def _find_modes(self) -> tuple[Mode, ...]:
        """On other data, it climbs from the modes that the first search found."""
        known = self.graphs.first_modes
        modes = find_modes(self.derivatives, self._dispersed_starts() if known is None else known)
        self.graphs.first_modes = np.array([mode.theta for mode in modes]) if known is None else known
        return modes

    def _dispersed_starts(self) -> Array:
        """PyMC's initial point, points near it and far from it, and draws from the prior if there can be any."""
        rng = np.random.default_rng(0)
        try:
            value, _ = self.graphs.gradient(self.start, *self._data)
        except Raised as error:
            raise InputError(f"{error}. That was at its initial point; model.debug() shows where.") from error
        if not np.isfinite(value):
            raise InputError("The model's log density is not finite at its initial point. model.debug() shows where.")
        reach = np.resize([0.5, 2, 20, 2, 6], STARTS)[:, None]
        starts = [self.start[None], self.start + reach * rng.uniform(-1, 1, (STARTS, self.size))]
        try:
            return np.concatenate([*starts, self.sample_prior(STARTS // 2, rng)])
        except NotApplicable:
            return np.concatenate(starts)

    def modes_note(self) -> str:
        count = len(self.modes) if self.modes[0].found else 0
        found = {0: "no usable mode", 1: "one mode"}.get(count, f"{count} modes that hold real mass")
        one = " Laplace and the bootstraps describe only the first." if count > 1 else ""
        return f"A search from {STARTS} or more dispersed points found {found}; unseen modes cannot be ruled out.{one}"
