"""A cell: one method on one study, at one number of rows and one seed. Its figures are all taken from its grade."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.grading.evidence import PROBIT, SD_RATIO, SHIFT
from bayes_uq.analysis.grading.grades import USUAL, Grade
from bayes_uq.analysis.grading.sizes import heading
from bayes_uq.analysis.grading.work import work
from bayes_uq.analysis.judged import ORDER
from bayes_uq.fits.fit import Fit
from bayes_uq.simulation.design import FAILED_CHECKS, NOT_ASSESSABLE, OK

NOT_APPLICABLE, REFERENCE_FAILED, NO_SUBSET = "not applicable", "reference failed", "rows not available"
VERDICTS = ("verdict", *USUAL)
TEXTS = ("status", *VERDICTS, "estimands", "quantity", "reason")
ERRORS = tuple(f"{part}error{suffix}" for part in ("", "prediction_") for suffix in ("", "_mcse", "_floor"))
COUNTS = ("rows_used", "groups", "draws")
FIGURES = (*COUNTS, *ERRORS, "holds", "work")
TIMES = ("seconds", "reference_seconds")


def graded(grade: Grade, fit: Fit, reference: Fit) -> dict[str, Any]:
    own = [verdict for title, verdict in grade.verdicts.items() if title not in USUAL]
    tables = [table for table in map(grade.evidence, grade.verdicts) if len(table)]
    evidence = pd.concat(tables or [grade.prediction_evidence])
    quantity, *error = largest_difference(evidence)
    return {
        "status": OK if fit.passed else FAILED_CHECKS,
        "verdict": worst_of(grade.verdicts.values()),
        **{title: grade.verdicts[title] for title in USUAL},
        "estimands": worst_of(own) if own else "",
        "quantity": quantity,
        "reason": " ".join(_grounds(grade, fit)),
        **dict(zip(ERRORS, [*error, *largest_difference(grade.prediction_evidence)[1:]], strict=True)),
        "holds": evidence["holds"].min(),
        "work": work_share(fit, reference),
    }


def _grounds(grade: Grade, fit: Fit) -> list[str]:
    """Failed checks come first, in one sentence."""
    problems, verdict = "; ".join(fit.problems), worst_of(grade.verdicts.values())
    title = next(title for title in grade.verdicts if grade.verdicts[title] == verdict)
    worst = [f"{heading(title)}: {grade.worst[title]}."] if verdict != "agrees" and title in grade.worst else []
    others = [reason for reason in grade.reasons if not (problems and problems in reason)]
    return [*[f"Failed: {problems}."] * bool(problems), *worst, *others]


def worst_of(verdicts: Iterable[str]) -> str:
    """The first that is adverse; it agrees only if all that can be assessed do."""
    return min((verdict for verdict in verdicts if verdict in ORDER), key=ORDER.__getitem__, default=NOT_ASSESSABLE)


def largest_difference(evidence: pd.DataFrame) -> tuple[str, float, float, float]:
    """Of any mean or sd, in posterior sds: its quantity, size, Monte Carlo error and noise floor.

    A difference that is outside its floor comes before any that chance could give.
    """
    rows = evidence[evidence["measure"].isin([SHIFT, SD_RATIO, PROBIT]) & evidence["size"].notna()]
    if rows.empty:
        return "", np.nan, np.nan, np.nan
    exact = (rows["measure"] == SD_RATIO).to_numpy()
    signed = rows["value"].to_numpy() - exact
    sizes, floors = np.abs(signed), np.abs(np.where(signed < 0, rows["floor_low"], rows["floor_high"]) - exact)
    place = np.lexsort([sizes, sizes > floors])[-1]
    return rows["quantity"].iloc[place], sizes[place], rows["error"].iloc[place], floors[place]


def work_share(fit: Fit, reference: Fit) -> float:
    own, exact = work(fit), work(reference)
    return own.of(fit.counts.get("members", len(fit))) / exact.of(len(reference)) if own and exact else np.nan
