"""Where a comparison's uncertainty comes from, and what would reduce it, in plain sentences."""

from typing import TYPE_CHECKING

import pandas as pd

from bayes_uq.analysis.split import ADVICE
from bayes_uq.wording import number, percent

if TYPE_CHECKING:
    from bayes_uq.analysis.comparison import Comparison

MOST_NAMED = 3


def remedies(result: "Comparison") -> list[str]:
    """From the first fit, unless that failed its checks."""
    if not result.splits:
        return []
    name, table = next(iter(result.splits.items()))
    if not result.fits[name].passed:
        return []
    table = table[result.inputs.complete].assign(label=result.inputs.labels())
    templates = {
        "noise": "At {places}, noise dominates{share}. More rows would remove no more than that part; the rest takes "
        "better measurements or better predictors.",
        "lacking": "At {places}, data are lacking{share}: measure there.",
        "outside": "At {places}, the inputs lie outside the data. Nothing vouches for the model there: do not use it.",
    }
    sentences = []
    for kind, template in templates.items():
        rows = table[table["advice"] == ADVICE[kind]]
        if len(rows):
            sentences.append(template.format(places=_places(list(rows["label"]), len(table)), share=_shares(rows)))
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
    gap = "a gap in the data, where " if (rows["support"] == "gap").all() else ""
    return f" ({gap}the epistemic part is {' to '.join(span)} of the variance)"
