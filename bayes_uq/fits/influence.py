"""How much the prior matters, from the rate at which the posterior changes when the prior is raised to a power.

For a standardised parameter z, its mean moves at the rate Cov(z, log prior), and its variance at Cov(z^2, log prior).
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.modelling.parts import BaseModel

MATTERS = 0.25  # a shift in sds, or a share of the precision; about where Kallioinen's measure reaches 0.05
CLEAR = 4.0  # Monte Carlo errors
LAPLACE_DRAWS = 2000


@dataclass(frozen=True)
class Influence:
    table: pd.DataFrame = field(default_factory=pd.DataFrame)  # by parameter: prior_shift and prior_share
    notes: tuple[str, ...] = ()  # only where it matters


def influence(model: BaseModel, theta: Array, error: Callable[[Array], Array]) -> Influence:
    """From the posterior's draws. `error` gives the Monte Carlo error of each column's mean."""
    names, values = model.parameter_names[: model.population], model.population_of(theta)
    with np.errstate(all="ignore"):
        z, prior = (values - values.mean(axis=0)) / values.std(axis=0), model.density.log_top_prior(theta)[:, None]
        prior = prior - prior.mean()
    shifts, shares, notes = z * prior, (1 - z**2) * prior, []
    shift, share = np.nan_to_num(shifts.mean(axis=0)), np.nan_to_num(shares.mean(axis=0)).clip(0, 1)
    if found := _clear(np.abs(shift), shifts, error):
        j, way = found[0], "up" if shift[found[0]] > 0 else "down"
        notes.append(f"The prior matters: it pulls {names[j]} {way} by about {abs(shift[j]):.1f} sd{_others(found)}.")
    if found := _clear(share, shares, error):
        j = found[0]
        notes.append(
            f"The prior matters: it gives about {share[j]:.0%} of the precision of {names[j]}{_others(found)}."
        )
    return Influence(pd.DataFrame({"prior_shift": shift, "prior_share": share}, names), tuple(notes))


def influence_at_mode(model: BaseModel, rng: np.random.Generator) -> Influence:
    """For a fit whose own draws are not the posterior's: by Laplace's approximation, where there is one."""
    if not (model.identified and (anchor := model.density.anchor).found):
        return Influence()
    z = rng.standard_normal((min(LAPLACE_DRAWS, 1 + 10_000_000 // model.size), model.size))
    return influence(model, anchor.theta + anchor.curvature.sample(z), lambda terms: terms.std(axis=0) / len(z) ** 0.5)


def _clear(sizes: Array, terms: Array, error: Callable[[Array], Array]) -> list[int]:
    """The columns whose means matter beyond their noise, the largest first."""
    large = np.flatnonzero(sizes > MATTERS)
    return sorted(large[sizes[large] > CLEAR * error(terms[:, large])], key=lambda j: -sizes[j])


def _others(found: list[int]) -> str:
    count = len(found) - 1
    return f", and it matters for {count:,} more parameter{'s' * (count > 1)}" if count else ""
