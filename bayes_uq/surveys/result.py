"""What a survey gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_uq.analysis.comparison import Comparison
from bayes_uq.analysis.estimands.base import listed
from bayes_uq.analysis.grading.grades import as_tolerance
from bayes_uq.document import (
    Abreast,
    Alert,
    Brief,
    Document,
    Findings,
    Note,
    OnPage,
    Part,
    Result,
    Section,
    Table,
    plain,
)
from bayes_uq.errors import InputError, unknown
from bayes_uq.simulation.design import FAILED, MOST_FAILED
from bayes_uq.simulation.worker import versions_line
from bayes_uq.surveys import outcomes, sections, sentences
from bayes_uq.surveys.grid import KEYS, Opened, SurveyGrid
from bayes_uq.surveys.measures import NO_SUBSET, REFERENCE_FAILED
from bayes_uq.surveys.sentences import counted
from bayes_uq.wording import in_words, percent

OVERALL, TROUBLES = "Which methods can be trusted?", "What went wrong?"


@dataclass(frozen=True, eq=False, repr=False)
class Survey(Result):
    """`table` has a row for each cell, and is the same in every run. `timings` has their seconds."""

    grid: SurveyGrid
    settings: dict[str, Any]
    table: pd.DataFrame
    timings: pd.DataFrame
    path: Path  # of cells.csv
    resumed: int  # the data sets that an earlier run had done
    kept: tuple[str, ...] = ()  # where another survey's files went

    @cached_property
    def trends(self) -> pd.DataFrame:
        """How each method's error on each study moves with the rows."""
        return outcomes.trends(self.table)

    @property
    def reference_failed(self) -> bool:
        """Whether that happened on more than 5% of the data sets."""
        statuses = self.table["status"][self.table["status"] != NO_SUBSET]
        return bool((statuses == REFERENCE_FAILED).sum() > MOST_FAILED * len(statuses))

    def compare(
        self, study: str, rows: int | None = None, seed: int | None = None, methods: str | Sequence[str] | None = None
    ) -> Comparison:
        """Open a data set's cells as a full comparison, which has the very same fits and grades.

        Left out, `rows` is the most that were run, `seed` the first, and `methods` all that did not fail.
        """
        if study not in self.grid.subjects:
            raise unknown("study in this survey called", study, self.grid.subjects)
        cells = self.table[self.table["study"] == study]
        run = cells["rows"][cells["status"] != NO_SUBSET]
        rows = (run if len(run) else cells["rows"]).max() if rows is None else rows
        seed = cells["seed"].min() if seed is None else seed
        for key, value in {"rows": rows, "seed": seed}.items():
            if value not in set(cells[key]):
                raise InputError(f"{study!r} was surveyed with {key} {in_words(cells[key].unique())}, not {value!r}.")
        cells = cells[(cells["rows"] == rows) & (cells["seed"] == seed) & (cells["status"] != FAILED)]
        names = listed(cells["method"] if methods is None else methods)
        for name in set(names) - set(self.grid.methods):
            raise unknown("method in this survey called", name, self.grid.methods)
        subject = self.grid.subjects[study]
        return Opened.of(subject, names, int(seed)).compare(subject.at_rows(int(rows), int(seed)))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with no timing among them."""
        return plain(
            {"settings": self.settings, "table": self.table, "trends": self.trends, "findings": self.findings()}
        )

    def document(self) -> Document:
        table, trends, pooled = self.table, self.trends, outcomes.over_seeds(self.table)
        ends, sets = outcomes.at_most_rows(pooled), table.drop_duplicates(list(KEYS[:3]))
        failures = counted(int((sets["status"] == REFERENCE_FAILED).sum()), "data set")
        lead: list[Part] = [
            Alert(f"NUTS failed on {failures} of {len(sets):,}, where nothing is graded.")
            if self.reference_failed
            else None,
            f"{counted(len(self.grid.methods), 'method')} against NUTS on {counted(len(self.grid.subjects), 'study')}, "
            f"in {counted(len(sets), 'data set')}. {self._tolerance()}",
        ]
        found = [Findings(OVERALL, sentences.overall(table, ends)), Findings(TROUBLES, sentences.troubles(table))]
        each = [
            Findings(name, sentences.of_method(*(own[own["method"] == name] for own in (table, ends, trends))))
            for name in self.grid.methods
        ]
        basis = (
            "These hold at the most rows on which each study was graded, under the worst seed. A figure in brackets is "
            "the error, in posterior sds. Agreement is with the posterior of the same model, and does not say that the "
            "model fits."
        )
        timed = table.join(self.timings.drop(columns=list(KEYS)))
        parts = [
            Section("Map", [Abreast([OnPage(lambda: sections.map_parts(table)), OnPage(lambda: found)])]),
            Section("Summary", [sections.method_table(table, ends), Brief(lambda: found)]),
            Section("Each method", [basis, *each]),
            Section.on_page("Errors", sections.error_table, pooled),
            Section.on_page("Error against rows", sections.row_parts, table, trends),
            Section.on_page("Error against seconds", sections.time_parts, timed),
            Section.on_page("Trends", sections.trend_parts, trends).fold("each error as a power of the rows"),
            Section.on_page("Reasons", sections.cell_parts, table).fold("why each cell does not agree"),
            Section.on_page("Studies", self._studies).fold("the models, their data and the versions"),
        ]
        return Document("Which approximation fails where", lead, parts)

    def findings(self) -> dict[str, list[str]]:
        ends = outcomes.at_most_rows(outcomes.over_seeds(self.table))
        first = {OVERALL: sentences.overall(self.table, ends), TROUBLES: sentences.troubles(self.table)}
        return {question: said for question, said in first.items() if said} | super().findings()

    def _tolerance(self) -> str:
        first, *others = {as_tolerance(own.study.tolerance) for own in self.grid.subjects.values()}
        within = f"{first.mean:g} posterior sd on each mean and {percent(first.sd)} on each sd"
        return f"A method agrees if it is shown to lie within {'the tolerance of its study' if others else within}."

    def _studies(self) -> list[Part]:
        subjects = self.grid.subjects.values()
        columns = {
            "study": list(self.grid.subjects),
            "model": ["; ".join(" ".join(line.split()) for line in own.model.statement()) for own in subjects],
            "rows": [in_words(f"{rows:,}" for rows in own.rows) for own in subjects],
            "about": [" ".join([own.study.description, *own.model.notes]).strip() for own in subjects],
        }
        parts = (
            "A smaller data set is a random part of the study's rows, in whole groups if it has any, and holds every "
            "level and class. Under one seed each lies within the next. Each is fitted as a model of its own."
        )
        return [
            Table(columns, parts, sections.MOST_ROWS),
            Note(f"Every cell is in {self.path.name}. {versions_line(self.settings)}"),
        ]
