"""Rank models of the same data by PSIS-LOO."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.checking.pointwise import mean_and_error, pointwise
from bayes_uq.analysis.checking.scores import MODEL
from bayes_uq.analysis.checking.scoring import score, scored_rows, unreliable_rows
from bayes_uq.analysis.naming import rewording
from bayes_uq.analysis.sections.pictures import ranking_figure
from bayes_uq.document import (
    Abreast,
    Alert,
    Badge,
    Brief,
    Bullets,
    Document,
    Note,
    OnPage,
    Part,
    Reply,
    Result,
    Section,
    Table,
    WithError,
)
from bayes_uq.errors import InputError
from bayes_uq.fits.fit import Fit
from bayes_uq.methods import registry
from bayes_uq.modelling.origin import other_rows
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.wording import in_words

MOST_ROWS, MOST_CHECKED = 20_000, 3
BEST, UNRANKED = "Which model predicts best?", "not assessable"
ELPD = "elpd is the summed log score of left-out rows (PSIS-LOO), with its standard error. Higher is better."
NEGLIGIBLE = 4.0  # a smaller difference in elpd means little, whatever its standard error (Sivula et al. 2020)


class Ranking(Result, pd.DataFrame):
    """A DataFrame that also states itself. What is taken from it is a plain one."""

    _metadata = ["fits"]  # which pandas then takes for an attribute, and not a column
    fits: Mapping[str, Fit]

    def document(self) -> Document:
        failed = [str(name) for name in self.index[self["verdict"] == UNRANKED]]
        alert = f"The sampler FAILED its checks on {in_words(failed)}, so this ranking cannot be trusted."
        models = {name: self.fits[name].model for name in self.index}
        first = next(iter(models.values()))
        lead = [
            Alert(alert) if failed else None,
            Note(f"{len(self)} models of {first.response}, on {first.rows_line()}."),
        ]
        stated = {"model": map(str, models), "statement": ["; ".join(own.statement()) for own in models.values()]}
        shown = Abreast([OnPage(lambda: [ranking_figure(self)]), self._table()])
        sections = [
            Section(BEST, [Bullets(self.findings()[BEST]), shown, Brief(lambda: [ELPD])]),
            Section.on_page(MODEL, self._checks),
            Section.on_page("The models", lambda: [Table(stated, most=len(self))]),
        ]
        return Document("A ranking of models", lead, sections)

    def findings(self) -> dict[str, list[str]]:
        notes = [f"{name}: {rewording(self.fits[name].model)(note)}" for name, note in self["note"].items() if note]
        return {BEST: [self._sentence(), *notes]}

    def tables(self) -> dict[str, Table]:
        return {"ranking": self._table()}

    def _table(self) -> Table:
        columns: dict[str, Any] = {"model": map(str, self.index)}
        for key in ("elpd", "difference"):
            columns[key] = map(WithError, self[key].map("{:.1f}".format), self[f"{key}_error"].map("{:.1f}".format))
        tones = {"best": "good", "worse": "bad"}
        columns["verdict"] = [Badge(verdict, tones.get(verdict, "open")) for verdict in self["verdict"]]
        return Table(columns, ELPD, len(self), values=pd.DataFrame(self).reset_index())

    def _sentence(self) -> str:
        best, verdicts = self.index[0], self["verdict"].iloc[1:]
        if (self["verdict"] == UNRANKED).any():
            return "No model can be called the best, as not every fit passed its checks."
        close, worse = (list(verdicts.index[(verdicts == "worse") == clear]) for clear in (False, True))
        if not close:
            return f"{best} predicts left-out rows clearly better than {in_words(worse)}."
        behind = f" {in_words(worse)} predict{'s' * (len(worse) == 1)} clearly worse." if worse else ""
        return f"{best} has the highest score, but the data cannot tell it from {in_words(close)}.{behind}"

    def _checks(self) -> Iterator[Part]:
        """The best of several models may still be wrong."""
        yield Note("A ranking compares the models with each other. These checks compare the leaders with the data.")
        leaders = self.index[~self["verdict"].isin(["worse", UNRANKED])][:MOST_CHECKED]
        scores = {name: score(self.fits[name]) for name in leaders}
        yield Abreast([Reply(f"{name}:", own.answer, own.sentences[:1]) for name, own in scores.items()])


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
    scores = np.column_stack([own["log_score"] for own in points.values()])
    best = pd.Series(mean_and_error(scores, weights)[0]).idxmax()
    with np.errstate(invalid="ignore"):
        gaps = scores - scores[:, [best]]
    table = pd.DataFrame(index=pd.Index(list(fits), name="model"))
    for name, values in {"elpd": scores, "difference": gaps}.items():
        mean, error = mean_and_error(values, weights, drawn)
        table[name], table[f"{name}_error"] = first.count * mean, first.count * error
    clear = -table["difference"] > np.maximum(NEGLIGIBLE, 2 * table["difference_error"])
    table["verdict"] = np.where(table["difference"] == 0, "best", np.where(clear, "worse", "too close to call"))
    sampled = [f"Estimated from a random {len(rows):,} of the rows."] if len(rows) == MOST_ROWS < first.rows else []
    sampled += ["The scores are for new rows in known groups."] * any(model.groups for model in stated.values())
    notes = {name: [*sampled, *unreliable_rows(fit, points[name]["khat"].to_numpy())] for name, fit in fits.items()}
    table["note"] = [" ".join(notes[name] + [fit.headline()] * (not fit.passed)) for name, fit in fits.items()]
    table.loc[[not fit.passed for fit in fits.values()], "verdict"] = UNRANKED
    ranking = Ranking(table.sort_values("elpd", ascending=False))
    ranking.fits = fits
    return ranking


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
