"""Rank models of the same data by PSIS-LOO."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from bayes_uq.analysis.checking.groupings import mean_error, weighted_mean
from bayes_uq.analysis.checking.pointwise import pointwise
from bayes_uq.analysis.checking.scores import scored_rows, unreliable_rows
from bayes_uq.errors import InputError
from bayes_uq.fits.fit import Fit
from bayes_uq.methods import registry
from bayes_uq.modelling.origin import other_rows
from bayes_uq.modelling.parts import BaseModel

MOST_ROWS = 20_000
NEGLIGIBLE = 4.0  # a smaller difference in elpd means little, whatever its standard error (Sivula et al. 2020)


def rank_models(models: Mapping[str, Fit | BaseModel], seed: int = 0) -> pd.DataFrame:
    """Best first: elpd, its difference from the best's, their standard errors, and whether that gap is clear.

    A model is fitted by NUTS; a fit is used as it is.
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError("Ranking takes a dict of two or more models or fits, by name.")
    stated = {name: each.model if isinstance(each, Fit) else registry.as_model(each) for name, each in models.items()}
    for model in stated.values():
        model.require_predictions()
    first = _check_same_data(stated)
    fits = {
        name: each if isinstance(each, Fit) else registry.fit(stated[name], seed=seed) for name, each in models.items()
    }
    if others := [name for name, fit in fits.items() if not fit.traits.exact]:
        raise InputError(
            f"PSIS-LOO needs the exact posterior, but {others[0]!r} was fitted by {fits[others[0]].method}."
        )
    rows = scored_rows(first, MOST_ROWS)
    weights = np.ones(len(rows)) if first.weights is None else first.weights[rows]
    drawn = rows if first.weights is not None and len(rows) < np.count_nonzero(first.weights) else None
    points = {
        name: pointwise(fit, fit.model.data.iloc[rows], fit.model.y[rows], True, True, weights)
        for name, fit in fits.items()
    }
    scores = pd.DataFrame({name: table["log_score"] for name, table in points.items()})
    gaps = scores.sub(scores[scores.mean().idxmax()], axis=0)
    table = pd.DataFrame(index=pd.Index(list(fits), name="model"))
    for name, values in {"elpd": scores, "difference": gaps}.items():
        table[name], table[f"{name}_error"] = (
            first.count * weighted_mean(values, weights),
            first.count * mean_error(values, drawn, weights),
        )
    clear = -table["difference"] > np.maximum(NEGLIGIBLE, 2 * table["difference_error"])
    table["verdict"] = np.where(table["difference"] == 0, "best", np.where(clear, "worse", "too close to call"))
    sampled = [f"Estimated from a random {len(rows):,} of the rows."] if len(rows) == MOST_ROWS < first.rows else []
    sampled += ["The scores are for new rows in known groups."] * any(model.groups for model in stated.values())
    table["note"] = [
        " ".join(
            [
                *sampled,
                *unreliable_rows(fit, points[name]["khat"].to_numpy()),
                *[fit.headline()] * (not fit.passed),
            ]
        )
        for name, fit in fits.items()
    ]
    table.loc[[not fit.passed for fit in fits.values()], "verdict"] = "not assessable"
    return table.sort_values("elpd", ascending=False)


def _check_same_data(models: Mapping[str, BaseModel]) -> BaseModel:
    for (first_name, first), (name, model) in combinations(models.items(), 2):
        if not (np.array_equal(model.y, first.y) and np.array_equal(model.weights, first.weights)):  # type: ignore[arg-type]
            raise InputError(
                f"{first_name!r} ({first.response}, {first.rows_line()}) and {name!r} ({model.response}, "
                f"{model.rows_line()}) are of different data. LOO compares models only on the same response, "
                "rows and weights."
            )
        if model.family.discrete != first.family.discrete or not np.array_equal(model.sides, first.sides):
            raise InputError(f"One of {first_name!r} and {name!r} gives probabilities and the other densities.")
        if sign := other_rows(first, model):
            raise InputError(
                f"{first_name!r} and {name!r} have the same values of {model.response}, but {sign}. LOO compares "
                "models row by row. Fit both to one table, without the rows that have an empty cell in a column "
                "that either uses, as in data.dropna(subset=[...]), and give a changed column a name of its own."
            )
    return next(iter(models.values()))
