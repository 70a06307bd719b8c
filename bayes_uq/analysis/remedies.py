"""Where a comparison's uncertainty comes from, and what would reduce it, in plain sentences."""

import numpy as np
import pandas as pd

from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.split import ADVICE, is_probability
from bayes_uq.families import Family
from bayes_uq.wording import estimate, number, percent

MOST_NAMED = 3
TEMPLATES = {
    "noise": "At {places}, noise dominates{figure}. More rows would remove no more than that part; the rest takes "
    "better measurements or better predictors.",
    "lacking": "At {places}, data are lacking{figure}: measure there.",
    "outside": "At {places}, the inputs lie outside the data. Nothing vouches for the model there: do not use it.",
}
FOR_PROBABILITIES = {
    "noise": "At {places}, the probability is well known{figure}, so noise dominates: only better predictors would "
    "foretell an outcome much better.",
    "known": "At {places}, the probability is well known{figure}.",
}


def remedies(result: Compared) -> list[str]:
    """From the first fit, unless that failed its checks."""
    if not result.splits:
        return []
    name, table = next(iter(result.splits.items()))
    if not result.fits[name].passed:
        return []
    table = table[result.inputs.complete].assign(label=result.inputs.labels())
    family, sentences = result.model.family, []
    for kind, template in (TEMPLATES | (FOR_PROBABILITIES if is_probability(family) else {})).items():
        rows = table[table["advice"] == ADVICE[kind]]
        if len(rows):
            by_interval = is_probability(family) or (family.discrete and kind == "lacking")
            figure = _widest(rows, family, result.level) if by_interval else _shares(rows)
            gap = "a gap in the data, where " if (rows["support"] == "gap").all() else ""
            places = _places(list(rows["label"]), len(table))
            sentences.append(template.format(places=places, figure=f" ({gap}{figure})" if figure else ""))
    if unsteady := list(table["label"][table["unsteady"].astype(bool)]):
        sentences.append(
            f"At {_places(unsteady, len(table))}, a few draws dominate some figures, or they do not exist. "
            f"Rely on the {percent(result.level)} intervals there."
        )
    if empty := int((~result.inputs.complete).sum()):
        sentences.append(f"{empty:,} of the rows to predict have an empty cell, and so no result.")
    return sentences


def _places(labels: list[str], total: int) -> str:
    if len(labels) == total > 1:
        return "both inputs" if total == 2 else f"all {total:,} inputs"
    if len(labels) > MOST_NAMED:
        return f"{len(labels):,} of the {total:,} inputs"
    return " and ".join(f"({label})" if "," in label else label for label in labels)


def _shares(rows: pd.DataFrame) -> str:
    shares = (100 * rows["epistemic_share"]).dropna()
    if shares.empty:
        return ""
    span = dict.fromkeys(f"{number(share, 2)}%" for share in (shares.min(), shares.max()))
    return f"the epistemic part is {' to '.join(span)} of the variance"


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
    return f"{interval} {what} is {estimate(low, (high - low) / 2)} to {estimate(high, (high - low) / 2)}"
