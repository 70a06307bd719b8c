"""What a simulation study gives."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_uq.analysis.comparison import REFERENCE
from bayes_uq.simulation import replicates
from bayes_uq.simulation.design import FAILED, FAILED_CHECKS, MOST_FAILED, NO_DATA, Design, Summary

TROUBLES = {
    FAILED_CHECKS: "failed their own checks; they count in every figure",
    FAILED: "gave no result, so the figures rest on the others",
    NO_DATA: "were not run, since the model cannot take the simulated data",
}


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """`counts` has the fits by method and status, and `failures` the first case of each kind of trouble."""

    design: Design
    settings: dict[str, Any]
    summary: Summary
    counts: pd.DataFrame
    failures: pd.DataFrame
    path: Path  # of replicates.csv
    resumed: int  # the replicates that an earlier run had done
    title: str
    keeps: object  # a temporary folder, which lasts as long as the result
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
        """Whether NUTS failed, or failed its checks, too often to stand for the posterior."""
        if REFERENCE not in self.counts.index:
            return False
        own = self.counts.loc[REFERENCE]
        return bool(own[FAILED] + own[FAILED_CHECKS] > MOST_FAILED * (own.sum() - own[NO_DATA]))

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """replicates.csv, read on first use."""
        return replicates.read(self.path, self.design)

    def headline(self) -> str:
        name, count, seed = (self.settings[key] for key in ("design", "replicates", "seed"))
        truth = f" The truth: {self.settings['truth']}." if "truth" in self.settings else ""
        return f"{name.capitalize().replace('-', ' ')}: {count:,} replicates, seed {seed}.{truth}"

    def findings(self) -> dict[str, list[str]]:
        """Plain sentences under their questions."""
        fits = self.counts.sum(axis=1)
        troubles = [
            f"{method}: {count:,} of {fits[method]:,} fits {TROUBLES[status]}. "
            f"The first, in replicate {first}: {reason}"
            for method, status, count, first, reason in self.failures.itertuples(index=False)
        ]
        return {
            self.design.question: self.summary.findings,
            "Did any fit go wrong?": troubles or [f"No: all {fits.sum():,} fits ran, and none failed a check."],
        }

    def __repr__(self) -> str:
        parts = ["\n  ".join([question, *sentences]) for question, sentences in self.findings().items()]
        return "\n\n".join([self.headline(), *parts])
