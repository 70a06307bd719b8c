"""Whether the model fits: scores and coverage on rows that the fit has not seen."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.calibration import FEWEST_ROWS, by_region, calibration
from bayes_uq.analysis.pointwise import pointwise
from bayes_uq.arrays import Array, spread_out
from bayes_uq.errors import InputError, NotApplicable
from bayes_uq.methods.registry import refit
from bayes_uq.methods.result import Fit
from bayes_uq.numerics.pareto import khat_limit
from bayes_uq.wording import estimate, number

FOLDS = 10
MOST_ROWS = 5_000
MOST_NAMED = 3
SCORES = {"log_score": "log score", "crps": "CRPS", "brier": "Brier score"}


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    method: str
    source: str  # how the rows were held out
    table: pd.DataFrame  # mean per row and its standard error: log score (higher is better), CRPS or Brier (lower)
    calibration: pd.DataFrame
    regions: pd.DataFrame
    pointwise: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def flagged(self) -> bool:
        return bool(self.calibration["flagged"].any() or self.regions["flagged"].any())

    def findings(self) -> list[str]:
        """What the held-out rows say of the model, a sentence each."""
        checks = pd.concat([table for table in (self.calibration, self.regions) if len(table)])
        misses = checks[checks["flagged"]].sort_values("chance")
        if misses.empty and len(self.pointwise) < FEWEST_ROWS:
            return [f"{len(self.pointwise)} held-out rows are too few to show whether the model fits.", *self.notes]
        if misses.empty:
            scope = (
                "overall and in each region of the inputs"
                if len(self.regions)
                else "overall (there are no regions to check)"
            )
            return [
                f"No misfit was found: held-out rows fall where predicted, {scope}, by {self.source}.",
                *self.notes,
            ]
        named = [
            f"for {row.region}, the {row.measure} {'covers' if 'interval' in row.measure else 'is'} "
            f"{row.observed:.0%} where {row.expected:.0%} is expected (standard error {row.error:.0%})"
            for row in misses.iloc[:MOST_NAMED].itertuples()
        ]
        more = f"; and {len(misses) - MOST_NAMED} more" if len(misses) > MOST_NAMED else ""
        return [
            f"The model does not fit everywhere, by {self.source}: {'; '.join(named)}{more}.",
            *self.notes,
        ]

    def line(self) -> str:
        cells = [
            f"{name} {estimate(mean, error)} ± {number(error, 2)}" for name, (mean, error) in self.table.iterrows()
        ]
        return f"{', '.join(cells)} a row"

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.method}: {self.line()}", *self.findings()])


def score(fit: Fit, test: Any = None, folds: int | None = None) -> Scores:
    """Score a fit on `test` rows, or by refitting it in `folds`.

    With neither, NUTS is scored by PSIS-LOO, which needs no refit, and any other method in ten folds.
    """
    model = fit.model
    model.require_predictions()
    if test is not None and folds is not None:
        raise InputError("Give a test set or a number of folds, not both.")
    if test is not None:
        rows, y, dropped = model.observed(test)
        if not len(rows):
            raise InputError("The test set has no complete row.")
        notes = [f"{dropped:,} test rows with an empty cell were left out."] if dropped else []
        return _scores(fit, "a test set", rows, y, pointwise(fit, rows, y), notes)
    if model.weights is not None:
        raise NotApplicable("Weighted rows cannot be held out one by one. Score this fit on a test set.")
    chosen = spread_out(model.rows, MOST_ROWS)
    rows, y = model.data.iloc[chosen], model.y[chosen]
    notes = [f"A random {len(y):,} of the {model.rows:,} rows were scored."] if len(y) < model.rows else []
    if folds is None and fit.method == "nuts":
        points = pointwise(fit, rows, y, leave_out=True)
        return _scores(fit, "PSIS-LOO", rows, y, points, notes + unreliable_rows(fit, points["khat"].to_numpy()))
    folds = checked_folds(min(FOLDS, model.rows) if folds is None else folds, model.rows)
    points, failed = _cross_validated(fit, chosen, folds)
    if failed:
        notes.append(f"The refits of {failed} of the {folds} folds failed their checks, so these scores are in doubt.")
    return _scores(fit, f"{folds}-fold cross-validation", rows, y, points, notes)


def checked_folds(folds: object, rows: int) -> int:
    if not isinstance(folds, Integral) or not 2 <= int(folds) <= rows:
        raise InputError(f"The folds are a whole number from 2 to the {rows:,} rows, not {folds!r}.")
    return int(folds)


def unreliable_rows(fit: Fit, khat: Array) -> list[str]:
    limit = khat_limit(len(fit))
    count = int((~(khat <= limit)).sum())
    why = "are so influential that PSIS-LOO is unreliable for them"
    return [f"{count:,} of {len(khat):,} rows {why} (k-hat above {limit:.2f}); use folds instead."] if count else []


def _cross_validated(fit: Fit, chosen: Array, folds: int) -> tuple[pd.DataFrame, int]:
    """The design and priors stay as they are, and the folds are the same for every method."""
    model = fit.model
    fold_of = np.random.default_rng(0).permutation(model.rows) % folds
    parts, failed = [], 0
    for fold in np.unique(fold_of[chosen]):
        held = chosen[fold_of[chosen] == fold]
        without = refit(fit, model.with_weights(fold_of != fold), fit.seed + 1 + int(fold))
        failed += not without.passed
        parts.append(pointwise(without, model.data.iloc[held], model.y[held]).set_axis(held))
    return pd.concat(parts).sort_index().reset_index(drop=True), failed


def _scores(fit: Fit, source: str, rows: pd.DataFrame, y: Array, points: pd.DataFrame, notes: list[str]) -> Scores:
    values = points[[key for key in SCORES if key in points]].rename(columns=SCORES)
    with np.errstate(invalid="ignore"):
        table = pd.DataFrame({"mean": values.mean(skipna=False), "error": values.sem(skipna=False)})
    if lost := int((~np.isfinite(values)).any(axis=1).sum()):
        notes.append(f"{lost:,} rows have no finite score, as their predictions overflow.")
    if not fit.passed:
        notes.append(f"{fit.method} failed its checks, so these scores are in doubt.")
    tables = calibration(fit.model, points, y), by_region(fit.model, points, y, rows)
    return Scores(fit.method, source, table, *tables, points, tuple(notes))
