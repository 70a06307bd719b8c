"""Quantiles of y at given rows, such as the centile curves of a growth chart."""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_uq.analysis.estimands.base import QUANTITIES, Bound, Question, numbers, once_for_each_fit
from bayes_uq.analysis.estimands.outcomes import complete_rows, transformed_line
from bayes_uq.analysis.support import support
from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import InputError
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.fit import Fit
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.modelling.regression.nonlinear.predictive import Bent
from bayes_uq.wording import percent

USUAL = (0.05, 0.5, 0.95)
FEWEST_NODES, MOST_NODES = 16, 256  # of the effects that stand for the population of groups
FARTHEST = 5.0  # in sds of those effects


@dataclass(frozen=True, eq=False)
class Quantiles(Question):
    """The values below which these shares of y lie, at each row of `at`; in a new group, over all groups."""

    key = "quantiles"

    probabilities: Any = USUAL
    at: Any = None
    title = "quantiles"

    def bound(self, model: BaseModel) -> "QuantileCurves":
        model.require_predictions()
        shares, inputs = numbers("probabilities", self.probabilities), complete_rows(model, self.at)
        if model.family.takes_classes:
            raise InputError(
                f"{model.response!r} holds classes, which have no quantiles. uq.split gives their probabilities."
            )
        if not all(0 < share < 1 for share in shares):
            raise InputError(f"A quantile's probability lies between 0 and 1, such as 0.95, unlike those in {shares}.")
        QUANTITIES.check(len(shares) * len(inputs.rows))
        names = [f"{percent(share)} quantile at {label}" for share, label in product(shares, inputs.labels())]
        where = pd.DataFrame({"support": support(model, inputs.rows)})
        quantities = pd.concat([inputs.beside(where.assign(probability=share)) for share in shares]).set_axis(names)
        meaning = [
            f"A quantile is the value below which that share of {model.response} lies, and its interval shows "
            "how well that is known.",
            "In a new group it is taken over the population of groups." * bool(inputs.new_group.any()),
            inputs.filled_line(),
            transformed_line(model),
        ]
        return QuantileCurves(f"quantiles of {model.response}", self, quantities, meaning, inputs.rows, shares)


@dataclass(frozen=True, eq=False, repr=False)
class QuantileCurves(Bound):
    rows: pd.DataFrame
    shares: list[float]

    @once_for_each_fit
    def values(self, fit: Fit) -> Array:
        parts = [[_under_each_draw(p, share) for share in self.shares] for _, p in fit.predict(self.rows)]
        return np.hstack(list(np.concatenate(parts, axis=2)))

    def described(self, fit: Fit) -> tuple[Array, pd.DataFrame, list[str]]:
        mixed = np.hstack([[p.quantile(share) for share in self.shares] for _, p in fit.predict(self.rows)])
        note = "predictive is the quantile of one new observation, which allows for the doubt about the parameters too."
        return self.values(fit), self.quantities.assign(predictive=mixed.ravel()), [note]


@dataclass(frozen=True)
class Mixture(Predictive):
    """Its draws count by their weights, whose mean is 1."""

    weights: Array = field(kw_only=True)

    def cdf(self, y: Array) -> Array:
        return super().cdf(y) * self.weights[:, None]


def _under_each_draw(predictive: Predictive, share: float) -> Array:
    """(draw, row). `quantile` mixes over draws, so each draw becomes a row, and new groups take the draws' place."""
    count, draws, rows = predictive.eta.shape
    flat = Predictive(
        predictive.family, predictive.typical().eta.reshape(count, 1, -1), np.tile(predictive.known, draws)
    )
    found, new = np.empty(draws * rows), np.tile(predictive.new, draws)
    found[~new] = flat.at(~new).quantile(share)
    if predictive.spread is not None and new.any():
        flat, spread = flat.at(new), predictive.spread.reshape(count, 1, -1)[..., new]
        bent = predictive.flattened().at(new) if isinstance(predictive, Bent) else None
        z, weights = _nodes(flat, spread, spread if bent is None else bent.sds)

        def displaced(own: slice) -> Array:
            if bent is None:
                return flat.eta[..., own] + z[..., None] * spread[..., own]
            return bent.at(own).displaced(z[..., None])

        parts = blocks(len(flat.known), len(weights))
        mixtures = (Mixture(flat.family, displaced(own), flat.known[own], weights=weights) for own in parts)
        found[new] = np.concatenate([mixture.quantile(share) for mixture in mixtures])
    return found.reshape(draws, rows)


def _nodes(typical: Predictive, spread: Array, sds: Array) -> tuple[Array, Array]:
    """(predictor, node) standard normal effects, and their weights. `sds` are theirs, and `spread` is eta's.

    For effects on one predictor, the trapezoid rule, with nodes that lie about one sd of the noise apart.
    """
    if sds.any(axis=(1, 2)).sum() > 1:
        from scipy.stats import qmc

        z = ndtri(qmc.Sobol(len(sds), scramble=False).random(MOST_NODES) + 0.5 / MOST_NODES).T
        return z / z.std(), np.ones(MOST_NODES)
    with np.errstate(all="ignore"):
        moved = replace(typical, eta=typical.eta + spread / 100).mean() - typical.mean()
        steepest = np.quantile(np.nan_to_num(100 * np.abs(moved) / np.sqrt(typical.variance())), 0.99)
    z = np.linspace(-FARTHEST, FARTHEST, int(np.clip(3 * FARTHEST * steepest, FEWEST_NODES, MOST_NODES)))
    return z[None], np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).mean()
