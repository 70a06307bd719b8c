"""Where a comparison's uncertainty comes from, and what would reduce it, in plain sentences."""

import numpy as np
import pandas as pd

from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.grouping import icc, icc_sentence, location_effects, rows_or_groups
from bayes_uq.analysis.split import ADVICE, is_probability
from bayes_uq.families import Family
from bayes_uq.fits.fit import Fit
from bayes_uq.wording import chance_interval, number, percent, span_text

MOST_NAMED = 3
TEMPLATES = {
    "noise": "At {places}, noise dominates{figure}. More rows would remove no more than that part; the rest needs "
    "better measurements or better predictors.",
    "lacking": "At {places}, data are lacking{figure}: measure there.",
    "few groups": "At {places}, too little is known of the population{figure}: measure more groups.",
    "groups": "At {places}, groups differ widely{figure}. Only rows from the new group itself, or better predictors, "
    "would remove that part.",
    "outside": "At {places}, the inputs lie outside the data. The data cannot validate the model there: do not use it.",
}
FOR_PROBABILITIES = {
    "noise": "At {places}, the probability is well known{figure}, so noise dominates: only better predictors would "
    "predict an outcome much better.",
    "known": "At {places}, the probability is well known{figure}.",
}


def remedies(result: Compared) -> list[str]:
    """From the first fit, unless that failed its checks."""
    if not (result.splits and result.first.passed):
        return []
    table = result.splits[result.first.method][result.inputs.complete].assign(label=result.inputs.labels())
    family, sentences = result.model.family, []
    for kind, template in (TEMPLATES | (FOR_PROBABILITIES if is_probability(family) else {})).items():
        rows = table[table["advice"] == ADVICE[kind]]
        if len(rows):
            by_interval = is_probability(family) or (family.discrete and kind in ("lacking", "few groups"))
            figure = _widest(rows, family, result.level) if by_interval else _shares(rows["epistemic_share"])
            if kind == "groups":
                figure = _shares(np.square(rows["group_sd"] / rows["total_sd"]), "their spread")
            gap = "a gap in the data, where " if (rows["support"] == "gap").all() else ""
            places = _places(list(rows["label"]), len(table))
            if MOST_NAMED < len(rows) < len(table) and "new_group" in rows and rows["new_group"].nunique() == 1:
                places += ", all in new groups" if rows["new_group"].iloc[0] else ", all in known groups"
            sentences.append(template.format(places=places, figure=f" ({gap}{figure})" if figure else ""))
    if unsteady := list(table["label"][table["unsteady"].astype(bool) & (table["support"] != "outside")]):
        sentences.append(
            f"At {_places(unsteady, len(table))}, a few draws dominate some figures, or they do not exist. "
            f"Rely on the {percent(result.level)} intervals there."
        )
    if empty := int((~result.inputs.complete).sum()):
        sentences.append(f"{empty:,} of the rows to predict have an empty cell, and so no result.")
    return sentences + (_on_groups(result.first, result.level) if location_effects(result.model) else [])


def _on_groups(fit: Fit, level: float) -> list[str]:
    sentences = [icc_sentence(icc(fit, level))]
    if found := rows_or_groups(fit):
        share, term = found[0], found[1].term
        groups = f"groups of {':'.join(term.groups)}"
        if share < 0.5:
            helps = f"more {groups} would help more than more rows in the present {len(term.levels):,}"
        else:
            helps = f"more rows in each group would help, as would more {groups}"
        removed = f"about {100 * share:.0f}%" if share > 0.01 else "under 1%"
        sentences.append(
            f"For the population's average, {helps}. Rows alone could remove {removed} of its epistemic variance."
        )
    return sentences


def _places(labels: list[str], total: int) -> str:
    if len(labels) == total > 1:
        return "both inputs" if total == 2 else f"all {total:,} inputs"
    if len(labels) > MOST_NAMED:
        return f"{len(labels):,} of the {total:,} inputs"
    return " and ".join(f"({label})" if "," in label else label for label in labels)


def _shares(shares: pd.Series, part: str = "the epistemic part") -> str:
    shares = (100 * shares).dropna()
    if shares.empty:
        return ""
    span = dict.fromkeys(
        f"{number(share, 2)}%" if share >= 0.01 else "under 0.01%" for share in (shares.min(), shares.max())
    )
    return f"{part} is {' to '.join(span)} of the variance"


def _widest(rows: pd.DataFrame, family: Family, level: float) -> str:
    """The widest interval for a mean among the rows and the classes."""
    suffixes = [f"[{output}]" for output in family.outputs] if len(family.outputs) > 1 else [""]
    ends = np.vstack([rows[[f"mean_lower{suffix}", f"mean_upper{suffix}"]].dropna() for suffix in suffixes])
    if not len(ends):
        return ""
    low, high = ends[np.diff(ends).argmax()]
    what = "probability" if family.takes_classes else "expected count"
    interval = (
        f"the widest {percent(level)} interval for any" if len(ends) > 1 else f"the {percent(level)} interval for the"
    )
    span = chance_interval(low, high) if family.takes_classes else span_text(low, high, (high - low) / 2)
    return f"{interval} {what} is {span}"
