"""A family with the rows that it describes, as kernels take them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.families.base import Family, Location
from bayes_uq.families.kernel import evaluate
from bayes_uq.modelling.density import Replicates
from bayes_uq.native.compiling import EntryPoint
from bayes_uq.native.plan import Shaped

SLOTS = {
    "kernel": EntryPoint,
    "rows": int,
    "arrays": int,
    "response": Shaped("arrays rows"),
    "weights": Shaped("rows", optional=True),
    "offset": Shaped("rows", optional=True),
}


@dataclass(frozen=True)
class Observations:
    family: Family
    y: Array
    known: Array
    offset: Array
    weights: Array | None

    @cached_property
    def _encoded(self) -> tuple[Array, Array | float]:
        return self.family.response(self.y, self.known)

    @cached_property
    def slots(self) -> dict[str, Any]:
        offset = self.offset if self.offset.any() else None
        return {"kernel": self.family.kernel, "response": self._encoded[0], "weights": self.weights, "offset": offset}

    @cached_property
    def constant(self) -> float:
        """The part of the log likelihood that the kernel leaves out."""
        return float(np.sum(self._encoded[1] * (1 if self.weights is None else self.weights)))

    @cached_property
    def location(self) -> Location:
        return self.family.location(self.y, self.known, self.offset)

    def location_of(self, rows: Array | None) -> Location:
        """The same on these rows, which may repeat."""
        return self.location if rows is None else self.taken(rows).location

    def lines(self, eta: Array, count: int, **own: Array) -> Array:
        """The kernel's first lines of output at (predictor, row) eta, weighted. `own` replaces slots."""
        slots: dict[str, Any] = self.slots | own
        lines = evaluate(slots["kernel"], slots["response"], eta[:, None], count)[:, 0]
        return lines if (weights := slots["weights"]) is None else np.where(weights > 0, lines, 0) * weights

    def each(self, replicates: Replicates) -> dict[str, Array]:
        """The slots that differ by member."""
        own = {} if replicates.weights is None else {"weights": replicates.weights}
        with np.errstate(all="ignore"):
            y = replicates.responses
            return own if y is None else own | {"response": self.family.response(y, self.known)[0]}

    def taken(self, rows: Array, weight: float = 1.0) -> "Observations":
        weights = (
            None
            if self.weights is None and weight == 1
            else (np.ones(len(rows)) if self.weights is None else self.weights[rows]) * weight
        )
        return replace(self, y=self.y[rows], known=self.known[rows], offset=self.offset[rows], weights=weights)


def observe(observations: Observations, name: str, eta: list[Any]) -> None:
    """Add the likelihood to the current PyMC model, given the predictors without their offset."""
    import pymc as pm

    family, weights = observations.family, observations.weights
    distribution, arguments = family.pymc([eta[0] + observations.offset, *eta[1:]], observations.known)
    y = observations.y.astype(np.int64) if family.discrete else observations.y
    if weights is None:
        getattr(pm, distribution)(name, **arguments, observed=y)
    else:
        pm.Potential(name, weights * pm.logp(getattr(pm, distribution).dist(**arguments), y))
