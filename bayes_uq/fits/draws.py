"""A fit's draws, where they came from, and the statistics that need nothing else."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.checks import Check
from bayes_uq.fits.influence import Influence, influence, influence_at_mode
from bayes_uq.fits.traits import Traits
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.numerics import chains
from bayes_uq.numerics.averages import averages
from bayes_uq.streams import digest, stream


@dataclass(frozen=True, eq=False, repr=False)
class Draws:
    model: BaseModel  # or a DrawsOnly: ask `has_density` or `predicts` before using more than its parameters
    theta: Array  # (chain, draw, size), in the model's own coordinates
    correlated: bool = False  # whether neighbouring draws depend on each other, as in a Markov chain
    stats: Mapping[str, Array] = field(default_factory=dict)  # (chain, draw); "log_q" is the draws' density
    checks: tuple[Check, ...] = ()  # whether the computation did what the method intends
    notes: tuple[str, ...] = ()
    counts: Mapping[str, int] = field(default_factory=dict)  # such as members that failed
    settings: Mapping[str, Any] = field(default_factory=dict)
    method: str = ""
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)  # what the user passed, for a refit
    seconds: float = 0.0
    versions: Mapping[str, str] = field(default_factory=dict)
    traits: Traits = Traits()

    @property
    def draws(self) -> Array:
        """theta as (draw, size), chain after chain."""
        return self.theta.reshape(-1, self.theta.shape[2])

    def __len__(self) -> int:
        return self.theta.shape[0] * self.theta.shape[1]

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """The draws in the user's units, a column for each parameter."""
        return pd.DataFrame(self.model.parameters(self.draws), columns=list(self.model.parameter_names), copy=False)

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def made_here(self) -> bool:
        """False for another tool's draws, whose seed and seconds are not known."""
        return bool(self.versions)

    @property
    def problems(self) -> list[str]:
        return [check.text for check in self.checks if not check.passed]

    @property
    def provenance(self) -> dict[str, Any]:
        facts = {"method": self.method, "seed": self.seed, "draws": len(self), "settings": dict(self.settings)}
        return facts | {"versions": dict(self.versions), "data": self.model.fingerprint}

    @cached_property
    def identity(self) -> str:
        """A digest of the model and the draws."""
        return digest(self.model.identity, self.method, self.theta.shape, self.theta[:, :8])

    def stream(self, *purpose: object, seed: int | None = None) -> np.random.Generator:
        """Random numbers of this fit's own, for one purpose."""
        return stream(self.seed if seed is None else seed, self.identity, *purpose)

    def predict(self, frame: pd.DataFrame) -> Iterator[tuple[slice, Predictive]]:
        """Predictions in blocks of rows, at complete rows typed as `model.data` is (see `model.new_rows`)."""
        return self.model.predict(self.draws, frame)

    def effective(self, values: Array) -> Array:
        """How many independent draws the mean of each column of (draw, column) `values` is worth."""
        if not self.correlated or not values.size:
            return np.full(values.shape[1], float(len(self)))
        ess = chains.ess(values.T.reshape(-1, *self.theta.shape[:2]))
        return np.where(np.isnan(ess), len(self), ess)

    def error(self, values: Array) -> Array:
        """The Monte Carlo standard error of the mean of each column of (draw, column) `values`."""
        if len(self) == 1:
            return np.full(values.shape[1], np.nan)
        return np.sqrt(averages(values).variance * len(values) / (len(values) - 1) / self.effective(values))

    @cached_property
    def influence(self) -> Influence:
        """Whether the prior matters. A sampler that failed its checks cannot tell."""
        if not (self.model.has_density and self.traits.uses_prior) or (self.traits.exact and not self.passed):
            return Influence()
        if self.traits.exact:
            return influence(self.model, self.draws, self.error)
        return influence_at_mode(self.model, self.stream("influence"))

    def thinned(self, most: int) -> Self:
        """About `most` of the draws, evenly spaced."""
        step = -(-len(self) // most)
        return replace(self, theta=self.theta[:, ::step], stats={k: v[:, ::step] for k, v in self.stats.items()})

    @property
    def first_draws(self) -> int:
        """How many draws the method made before `compare` drew more to settle a verdict."""
        return self.counts.get("first_draws", len(self))

    @cached_property
    def ordinary(self) -> Self:
        """Thinned to its first number of draws, for work that does not need the precision of a close verdict."""
        if len(self) <= self.first_draws:
            return self
        members = {"members": self.first_draws} if "members" in self.counts else {}
        return replace(self.thinned(self.first_draws), counts={**self.counts, **members})
