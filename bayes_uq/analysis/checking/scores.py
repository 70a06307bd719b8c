"""The answer to whether a model fits, with its scores and calibration, and how it is stated."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_uq.analysis.checking.patterns import FOUND, NOT_COUNTS, NOT_FOUND, UNCHECKED
from bayes_uq.analysis.checking.signs import FALSE_ALARM
from bayes_uq.document import (
    Alert,
    Badge,
    Document,
    Figure,
    Figures,
    Findings,
    Folded,
    Heading,
    Method,
    OnPage,
    Part,
    Result,
    Section,
    Table,
    WithError,
)
from bayes_uq.wording import estimate, in_words, number

MOST_REGIONS, MOST_MEASURES = 16, 4
MODEL = "Does the model fit the data?"
MISFIT, NO_MISFIT, INCONCLUSIVE = "misfit", "no misfit found", "inconclusive"
COVERAGE = "miscalibration"


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Result):
    method: str
    source: str  # how the rows were held out
    table: pd.DataFrame  # mean per row and its standard error: log score (higher is better), CRPS or Brier (lower)
    calibration: pd.DataFrame
    regions: pd.DataFrame
    pointwise: pd.DataFrame
    notes: tuple[str, ...]
    checks: pd.DataFrame  # all that was looked for, the clearest misfit first
    exact: bool  # whether the draws are the model's own posterior, so that a miss is the model's
    passed: bool  # whether the fit passed its own checks

    @property
    def flagged(self) -> bool:
        """The one answer: whether any check found a misfit."""
        return bool((self.checks["result"] == FOUND).any())

    @property
    def verdict(self) -> str:
        """Finding nothing counts only if the fit is sound and most of the checks could be made."""
        made = (self.checks["result"] == NOT_FOUND).sum()
        return MISFIT if self.flagged else NO_MISFIT if self.passed and 2 * made >= len(self.checks) else INCONCLUSIVE

    @property
    def complete(self) -> bool:
        return self.passed and not (self.checks["result"] == UNCHECKED).any()

    @property
    def sentences(self) -> list[str]:
        """The verdict with its remedy, then what limits it, a sentence or two each."""
        found, clear, unchecked = (self.checks[self.checks["result"] == r] for r in (FOUND, NOT_FOUND, UNCHECKED))
        gaps = [
            f"Not checked, as {reason}: {in_words(rows['pattern'])}."
            for reason, rows in unchecked.groupby("detail", sort=False)
        ]
        if self.flagged:
            return [*self._misfit(found), *self.notes]
        if self.verdict == INCONCLUSIVE:
            why = "The data are too few" if self.passed else "A fit that failed its checks is too unreliable"
            if (unchecked["detail"] == NOT_COUNTS).any():
                return [f"Whether the model fits was not checked, as {NOT_COUNTS}.", *self.notes]
            return [f"{why} to show whether the model fits.", *gaps, *self.notes]
        sought = clear["pattern"].replace(COVERAGE, f"{COVERAGE} of held-out rows (by {self.source})")
        return [f"No misfit was found. Looked for: {in_words(sought)}.", *gaps, *self.notes]

    @property
    def answer(self) -> Badge:
        """To whether the model fits. No check can show that it does."""
        if self.flagged:
            return Badge(f"No: {self.checks['pattern'][self.checks['result'] == FOUND].iloc[0]}", "bad")
        found = "No misfit found" + ", in part checked" * (not self.complete)
        return Badge(found if self.verdict == NO_MISFIT else "Cannot tell", self.badge.tone)

    def _misfit(self, found: pd.DataFrame) -> list[str]:
        first, others = found.iloc[0], found["pattern"].iloc[1:]
        who = "The model does" if self.exact else f"The model, as {self.method} fits it, does"
        chance = "p < 1e-15" if first["chance"] < 1e-15 else f"p = {number(first['chance'], 1)}"
        said = [
            f"{who} not fit everywhere. It shows {first['pattern']} ({chance}): {first['detail']}. {first['remedy']}"
        ]
        if len(others):
            said.append(
                f"There are also signs of {in_words(others)}, which may follow from it. Address it and check again."
            )
        return said

    def headline(self) -> str:
        cells = [f"{name} {cell.value} ± {cell.error}" for name, cell in self.means().items()]
        return f"{self.method}, by {self.source}: {', '.join(cells)} a row"

    def means(self) -> dict[str, WithError]:
        return {
            name: WithError(estimate(mean, error), number(error, 2)) for name, mean, error in self.table.itertuples()
        }

    @property
    def badge(self) -> Badge:
        """Green only if every check was made."""
        if self.verdict == NO_MISFIT and not self.complete:
            return Badge(f"{NO_MISFIT}, in part checked", "open")
        return Badge(self.verdict, "bad" if self.flagged else "good" if self.complete else "open")

    def check_table(self) -> Table:
        checks, tones = self.checks, {FOUND: "bad", NOT_FOUND: "good" if self.passed else "open"}
        columns = {
            "looked for": checks["pattern"],
            "result": [Badge(result, tones.get(result, "open")) for result in checks["result"]],
            "p": ["< 1e-15" if chance < 1e-15 else number(chance, 2) for chance in checks["chance"]],
            "detail": [f"{row.detail}. {row.remedy}" if row.remedy else row.detail for row in checks.itertuples()],
        }
        caption = (
            f"Each p allows for all the places where its pattern was sought, and is significant below {FALSE_ALARM}. "
            "One fault often shows as several patterns, so address the first and check again."
        )
        return Table(columns, caption)

    def by_region(self) -> list[Part]:
        checks = pd.concat([table for table in (self.calibration, self.regions) if len(table)], ignore_index=True)
        figures = []
        for measure in (self.regions if len(self.regions) else checks)["measure"].unique()[:MOST_MEASURES]:
            rows = checks[checks["measure"] == measure].nsmallest(MOST_REGIONS, "chance").sort_index()
            ends = np.clip([rows["expected"] + sign * 2 * rows["error"] for sign in (-1, 1)], 0, 1)
            values = {"method": self.method, "measure": measure, "rows": rows, "ends": ends}
            figures.append(
                Figure("regions", f"{measure}, observed and expected in each region", values, keys={"measure": measure})
            )
        caption = (
            f"Held-out rows under {self.method}. The dot is the observed share, and the bar the expected one with 2 "
            "standard errors. A red cross marks a difference that is significant, allowing for the number of regions."
        )
        if checks["measure"].value_counts().max() > MOST_REGIONS or self.regions["measure"].nunique() > MOST_MEASURES:
            caption += f" At most {MOST_MEASURES} measures are drawn, each in its {MOST_REGIONS} worst regions."
        listed = Folded("The figures by region", [Table(checks.drop(columns=["input", "chance"]))])
        return [Heading("Calibration by region"), Figures(figures, caption), listed]

    def document(self) -> Document:
        details = OnPage(lambda: [self.check_table(), score_table([self]), *self.by_region()])
        sections = [Section("Model fit", [Findings(MODEL, self.sentences), details])]
        banner = OnPage(lambda: [Alert(self.sentences[0])] * self.flagged)
        return Document(f"The scores of {self.method}", [banner, self.headline()], sections)


def score_table(scored: list[Scores]) -> Table:
    rows = [
        {"method": Method(own.method), "held out by": own.source, **own.means(), "its predictions": own.badge}
        for own in scored
    ]
    caption = (
        "Means over the rows, with standard errors. A higher log score is better, and a lower CRPS or Brier score."
    )
    return Table(pd.DataFrame(rows, dtype=object), caption)
