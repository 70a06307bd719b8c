"""The figures of one fit's quantities, each with its own verdict."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_uq.analysis.estimands import Estimand
from bayes_uq.analysis.estimands.tables import summarised
from bayes_uq.analysis.grading.evidence import ADVERSE, PROBIT, SD_RATIO, SHIFT
from bayes_uq.analysis.grading.grades import Grade
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.fit import Fit

FIGURES = ["mean", "sd", "lower", "median", "upper", "mean_mcse"]
ORDER = {**dict.fromkeys(ADVERSE, 0), "inconclusive": 1, "borderline": 2, "agrees": 3}


def estimand_rows(
    fit: Fit, reference: Fit | None, grade: Grade | None, estimands: Sequence[Estimand], level: float
) -> pd.DataFrame:
    """The rows of the user's own estimands, with each one's `title`."""
    tables, notes = [], []
    for estimand in estimands:
        table, said = figures_of(fit, estimand, level)
        evidence = grade.evidence(estimand.title) if grade else None
        tables.append(with_verdicts(fit, reference, table, evidence).assign(title=estimand.title))
        notes += said
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    table.attrs["notes"] = tuple(dict.fromkeys(notes))
    return table


def figures_of(fit: Fit, estimand: Estimand, level: float) -> tuple[pd.DataFrame, list[str]]:
    try:
        table, notes = summarised(fit, estimand, level)
    except NotApplicable as reason:
        table, notes = pd.DataFrame(np.nan, estimand.names, FIGURES), [str(reason)]
    return table[FIGURES].reset_index(names="quantity"), notes


def with_verdicts(fit: Fit, reference: Fit | None, table: pd.DataFrame, rows: pd.DataFrame | None) -> pd.DataFrame:
    """Each quantity takes the verdict of its worst row of evidence."""
    table = table.assign(method=fit.method)
    if rows is None or rows.empty:
        return table.assign(verdict="reference" if fit is reference else "not assessable")
    rows = rows[rows["verdict"] != "not graded"]
    rows = rows.assign(order=rows["verdict"].map(ORDER)).sort_values(["order", "size"], ascending=[True, False])
    found = {"verdict": rows, "holds": rows[rows["measure"].isin([SHIFT, SD_RATIO])]}
    found |= {"shift": rows[rows["measure"].isin([SHIFT, PROBIT])], "sd_ratio": rows[rows["measure"] == SD_RATIO]}
    for column, own in found.items():
        first = own.drop_duplicates("quantity").set_index("quantity")
        table[column] = table["quantity"].map(first[column if column in first else "value"])
    return table.fillna({"verdict": "not graded"})
