"""The size of a verdict in the user's terms: what is off, by how much, and what the method's interval then holds."""

import re

import numpy as np

from bayes_uq.analysis.grading.evidence import ADVERSE, PROBIT, SHIFT, Row, without_effects
from bayes_uq.arrays import Array
from bayes_uq.modelling.regression.model import Model
from bayes_uq.wording import in_words, number

HEADINGS = {"parameters": "Parameters", "joint": "Joint", "predictions": "Predictions"}
SIZED = (*ADVERSE, "borderline")
MOST_NAMED = 3


def heading(title: str) -> str:
    """The user's own titles keep their case, as they may be the names of columns."""
    return HEADINGS.get(title, title)


def in_figures(row: Row, table: Array, signed: bool, parameters: bool) -> str:
    """The row that names the verdict of a judged `table`, as part of a sentence. A direction is not `signed`."""
    name = row["quantity"] if signed else re.sub(r"^the [a-z ]*direction", "a direction", row["quantity"])
    scale = " on normal scores" * bool(row["pair"].heavy[row["column"]])
    digits = 3 if row["error"] < 0.0095 else 2
    value, error = (
        f"{x:.{digits}f}" if 0.01 <= abs(row["value"]) < 100 else number(x, 2)
        for x in (abs(row["value"]), row["error"])
    )
    figure = f"{value} ± {error}" if np.isfinite(row["error"]) else value
    if row["measure"] == PROBIT:
        ours, theirs = (np.mean(side[:, row["column"]] == 1) for side in row["pair"].compared)
        found = f"it gives {name} the probability {ours:.3f}, where the posterior's is {theirs:.3f}"
    elif row["measure"] == SHIFT and not signed:
        found = f"{name} is off by {figure} sd{scale}"
    elif row["measure"] == SHIFT:
        found = f"{name} is {figure} sd too {'low' if row['value'] < 0 else 'high'}{scale}"
    elif row["value"] == 0:
        found = f"{name} is held at one value"
    else:
        found = f"the sd of {name} is {figure} times the posterior's{scale}"
    if row["verdict"] not in SIZED:
        return f"at worst, {found}"
    if not np.isnan(row["holds"]):
        found += f", and its 95% interval holds {share(row['holds'])} of the posterior"
    return found + (_the_others(table) if parameters else "")


def share(holds: float) -> str:
    """Never rounded to all or to none."""
    if np.isnan(holds):
        return "–"
    if 0 < min(holds, 1 - holds) < 0.0005:
        return "over 99.9%" if holds > 0.5 else "under 0.1%"
    return f"{holds:.1%}" if 0 < holds < 0.01 or 0.9 < holds < 1 else f"{holds:.0%}"


def _the_others(table: Array) -> str:
    """Among parameters, those that do agree."""
    model, rows = table["pair"][0].reference.model, without_effects(table)
    agree = set(rows["quantity"][rows["verdict"] == "agrees"])
    agree -= set(rows["quantity"][rows["graded"] & (rows["verdict"] != "agrees")])
    off = [name for name in dict.fromkeys(rows["quantity"]) if name not in agree]
    locations = model.predictors[: model.locations] if isinstance(model, Model) else ()
    coefficients = {name for predictor in locations for name in predictor.names}
    if coefficients and coefficients <= agree:
        alone = all(predictor.positive for predictor in model.predictors[len(locations) :])  # no others have any
        return f"; the coefficients{'' if alone else ' of the mean'} agree"
    if not off:
        return "; the population's parameters agree"
    return f"; all but {in_words(off)} agree" if len(off) <= min(MOST_NAMED, len(agree)) else ""
