"""A comparison as one tidy table: a row for each method and quantity, with its own verdict."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.estimands import Parameters, PopulationMean
from bayes_uq.analysis.grading.evidence import with_holds
from bayes_uq.analysis.grading.grades import Grading, prediction_rows
from bayes_uq.analysis.judged import FIGURES, figures_of, with_verdicts
from bayes_uq.arrays import blocks
from bayes_uq.fits.fit import Fit

COLUMNS = ["method", "quantity", "kind", *FIGURES, "shift", "sd_ratio", "holds", "verdict"]
ROW_CELLS = 1_000_000  # draws times inputs, graded at once


def tidy_table(result: Compared) -> pd.DataFrame:
    tables = []
    for name, fit in result.fits.items():
        tables += [_parameters(result, name)] if name in result.summaries else []
        tables += [*_predictions(result, fit), result.estimates[name].assign(kind="estimand")]
    return pd.concat([table for table in tables if len(table)], ignore_index=True).reindex(columns=COLUMNS)


def _parameters(result: Compared, method: str) -> pd.DataFrame:
    grade, table = result.grades.get(method), result.summaries[method][FIGURES].reset_index(names="quantity")
    rows = grade.evidence(Parameters.title) if grade else None
    return with_verdicts(result.fits[method], result.reference, table, rows).assign(kind="parameter")


def _predictions(result: Compared, fit: Fit) -> Iterator[pd.DataFrame]:
    """The mean of y at each input, as the split has it. Its verdict is on all that a grade judges at that input."""
    inputs, reference, grade = result.inputs, result.reference, result.grades.get(fit.method)
    for block in blocks(len(inputs.rows) * result.model.predicts, max(map(len, result.fits.values())), ROW_CELLS):
        chosen, rows = np.arange(block.start, block.stop), None
        estimand = PopulationMean(result.model.family, inputs.rows.iloc[block], inputs.labels(block))
        table, _ = figures_of(fit, estimand, result.level)
        if grade and reference and grade.worst:
            with np.errstate(all="ignore"):
                tables = prediction_rows(fit, reference, inputs, chosen)
            grading = Grading(fit, reference, inputs, grade.tolerance)
            rows = pd.DataFrame(with_holds(grading.judged(tables, len(inputs.rows) / len(chosen))))
            at = rows["column"] % len(chosen)  # the quantities go output by output, and each takes its input's rows
            rows = pd.concat([rows.assign(quantity=first + at) for first in range(0, len(table), len(chosen))])
        by_place = table.assign(quantity=range(len(table)))  # since two inputs may read alike
        yield with_verdicts(fit, reference, by_place, rows).assign(quantity=table["quantity"], kind="prediction")
