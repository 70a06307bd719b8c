"""The laws side by side on the same rates: how well each predicts a held-out row, and what each then says of k."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayes_uq.analysis.checking.ranking import rank_models
from bayes_uq.arrays import Array
from bayes_uq.document import Badge, Heading, Part, Table
from bayes_uq.fits.fit import Fit
from bayes_uq.kinetics.forecast import LogRate, exponential
from bayes_uq.kinetics.laws import LAWS
from bayes_uq.kinetics.rates import law_of, temperatures_of, under_law
from bayes_uq.kinetics.units import Units
from bayes_uq.methods import registry
from bayes_uq.wording import in_words, interval_texts, number, percent, tails


def fits_of(fit: Fit, units: Units) -> dict[str, Fit]:
    """By NUTS, under each law for which there are temperatures enough. `fit` stands for its own."""
    model, own = fit.model, law_of(fit.model)
    distinct = temperatures_of(model).nunique()
    return {
        key: fit if law is own else registry.fit(under_law(model, units, law), draws=len(fit), seed=fit.seed)
        for key, law in LAWS.items()
        if law is own or distinct > len(law.names) or len(law.names) <= len(own.names)
    }


def ranking(fits: Mapping[str, Fit], level: float) -> pd.DataFrame:
    """`rank_models`, with the quantiles of each law's energy and power of T."""
    table, shares = rank_models(fits).rename_axis("law"), [*tails(level), 0.5]
    for key, fit in fits.items():
        law = LAWS[key]
        for name, draws in {"energy": fit.parameters[law.energy], "n": fit.parameters.get("n", law.power)}.items():
            table.loc[key, [f"{name}_lower", f"{name}_upper", name]] = np.quantile(draws, shares)
    return table


def true_rates(fits: Mapping[str, Fit], units: Units, at: Array, level: float) -> pd.DataFrame:
    """For each law and exact temperature, the quantiles of the true k."""
    rows = [
        [key, place, *map(exponential, np.quantile(LogRate.at(fit, units, place, 0.0).true, [0.5, *tails(level)]))]
        for key, fit in fits.items()
        for place in at
    ]
    return pd.DataFrame(rows, columns=["law", "temperature", "median", "true_lower", "true_upper"])


def ranking_sentence(table: pd.DataFrame) -> str:
    best, *others = (LAWS[key].title for key in table.index)
    if (table["verdict"] == "not assessable").any():
        return "NUTS failed its checks under one of the laws, so they cannot be ranked."
    close = [title for title, verdict in zip(others, table["verdict"].iloc[1:], strict=True) if verdict != "worse"]
    if close:
        return f"By LOO, {best} predicts best, but these data cannot tell it from {in_words(close)}."
    doubt = " Some held-out scores are rough, as single rows sway the fits." * any(table["note"])
    return f"By LOO, {best} (law = {table.index[0]!r}) predicts clearly better than {in_words(others)}.{doubt}"


def rival_parts(table: pd.DataFrame, rates: pd.DataFrame, units: Units, level: float) -> list[Part]:
    def within(row: pd.Series, name: str) -> str:
        low, high = row[f"{name}_lower"], row[f"{name}_upper"]
        return f"{row[name]:g}" if low == high else "{} ({})".format(*interval_texts(row[name], low, high))

    rows = [row for _, row in table.iterrows()]
    ranks = {
        "law": table.index,
        "elpd less the best's": [
            f"{row['difference']:.1f}" + f" ± {row['difference_error']:.1f}" * bool(row["difference"]) for row in rows
        ],
        "verdict": map(Badge, table["verdict"]),
        f"Ea or dH ({units.energy})": [within(row, "energy") for row in rows],
        "n": [within(row, "n") for row in rows],
    }
    each = {"temperature": list(map(units.degrees, rates["temperature"][rates["law"] == table.index[0]]))}
    for key in table.index:
        own = rates[rates["law"] == key].itertuples()
        each[key] = [f"{number(k.median)} ({number(k.true_lower)} to {number(k.true_upper)})" for k in own]
    return [
        Table(ranks, f"Medians with {percent(level)} intervals. k grows as the power n of T, beside its energy."),
        *(f"Under {LAWS[key].title}: {note}" for key, note in table["note"].items() if note),
        Heading("The true k under each law"),
        Table(each, "At exact temperatures. LOO cannot say which law holds beyond the data.", len(rates)),
    ]
