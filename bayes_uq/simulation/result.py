"""What a simulation study gives."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_uq.analysis.naming import rewording
from bayes_uq.document import (
    Alert,
    Code,
    Document,
    Findings,
    Method,
    Note,
    Part,
    Result,
    Section,
    Table,
    plain,
    reworded,
)
from bayes_uq.simulation import replicates
from bayes_uq.simulation.design import FAILED, FAILED_CHECKS, NO_DATA, Conclusion, Experiment, exact_methods
from bayes_uq.simulation.worker import versions_line

MOST_PRIORS = 60
TROUBLES = {
    FAILED_CHECKS: "failed their own checks; they count in every figure",
    FAILED: "gave no result, so the figures rest on the others",
    NO_DATA: "were not run, since the model cannot take the simulated data",
}


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result):
    """`counts` has the fits by method and status, and `failures` the first case of each kind of trouble."""

    design: Experiment
    settings: dict[str, Any]
    summary: Conclusion
    counts: pd.DataFrame
    failures: pd.DataFrame
    path: Path  # of replicates.csv
    resumed: int  # the replicates that an earlier run had done
    title: str
    kept: tuple[str, ...] = ()  # where another study's files went

    @property
    def table(self) -> pd.DataFrame:
        """A row for each method, size and quantity; docs/simulation.md describes the columns."""
        return self.summary.table

    @property
    def verdicts(self) -> dict[str, str]:
        """By method, for calibration and coverage."""
        return self.summary.verdicts

    @property
    def reference_failed(self) -> bool:
        """Whether an exact sampler failed, or failed its checks, too often to stand for the posterior."""
        return not all(exact_methods(self.counts).values())

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """replicates.csv, read on first use."""
        return replicates.read(self.path, self.design)

    def document(self) -> Document:
        name, count, seed = (self.settings[key] for key in ("design", "replicates", "seed"))
        truth = f" The truth: {self.settings['truth']}." if "truth" in self.settings else ""
        failed = "NUTS failed, or failed its checks, too often to stand for the posterior. See the findings."
        lead: list[Part] = [
            Alert(failed) if self.reference_failed else None,
            f"{name.capitalize().replace('-', ' ')}: {count:,} replicates, seed {seed}.{truth}",
            Code(self.design.plan.model.statement()),
            *map(Note, self.design.plan.model.notes),
            Note(line) if (line := self.design.plan.inputs.filled_line()) else None,
            *map(Note, self.design.plan.estimand_lines(self.design.takes_probabilities)),
        ]
        own = [Section.on_page(title, make, self.summary) for title, make in self.design.sections().items()]
        provenance = Section.on_page("Model and provenance", self._provenance)
        document = Document(self.title, lead, [Section("Findings", self._findings()), *own, provenance])
        return reworded(document, rewording(self.design.plan.model))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        values = {"settings": self.settings, "table": self.table, "verdicts": self.verdicts}
        return plain(values | {"counts": self.counts.to_dict("index"), "findings": self.findings()})

    def _findings(self) -> list[Part]:
        fits = self.counts.sum(axis=1)
        verdicts = {"verdict": [self.summary.badges[name] for name in fits.index]} if self.verdicts else {}
        troubles = [
            f"{method}: {count:,} of {fits[method]:,} fits {TROUBLES[status]}. "
            f"The first, in replicate {first}: {reason}"
            for method, status, count, first, reason in self.failures.itertuples(index=False)
        ]
        fine = f"No: all {fits.sum():,} fits ran, and none failed a check."
        counts = {"fits": fits, **self.counts.loc[:, self.counts.any()]}
        return [
            Table({"method": map(Method, fits.index), **verdicts, **counts}),
            Findings(self.design.question, self.summary.findings),
            *self.design.overview(self.summary),
            Findings("Did any fit go wrong?", troubles or [fine]),
        ]

    def _provenance(self) -> list[Part]:
        design, plan, settings = self.design, self.design.plan, self.settings
        runs = {
            "method": map(Method, plan.methods),
            "draws": [", ".join(dict.fromkeys(f"{design.draws(m, s):,}" for s in design.sizes)) for m in plan.methods],
            "settings": [", ".join(f"{k} {v}" for k, v in plan.settings[m].items()) or "default" for m in plan.methods],
        }
        return [
            f"{plan.model.rows_line()}. The fingerprint of the data is {settings['data']}. The design matrix and these "
            "priors stay as they are in every replicate:",
            Code(settings["priors"][:MOST_PRIORS]),
            Table(runs),
            Note(f"Every replicate is in {self.path.name}. {versions_line(settings)}"),
        ]
