"""What `predict` and `estimate` share: a table from one saved fit, which carries that fit's caveats with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from bayes_uq import files
from bayes_uq.cli.options import REFERENCE_FAILED
from bayes_uq.cli.results import CSV_MARKER, Plain, Written, as_json
from bayes_uq.document import harmless, plain
from bayes_uq.fits.fit import Fit
from bayes_uq.wording import LEVEL, inert


@dataclass(frozen=True)
class SavedFit:
    fit: Fit
    context: dict[str, Any]  # what its run kept beside it

    @property
    def caveats(self) -> list[str]:
        return [str(line) for line in self.context.get("caveats", [])]

    def level(self, asked: float | None) -> float:
        return self.context.get("level", LEVEL) if asked is None else asked

    def deliver(self, what: str, table: pd.DataFrame, output: Path | None, notes: Sequence[str] = ()) -> None:
        """Warn of a fit that failed. The CSV file's last column says which fit made it and what to beware of."""
        fit = self.fit
        if not fit.passed:
            typer.echo(harmless(f"{fit.headline()}. These {what} cannot be trusted."), err=True)
        if output is not None:
            label = " ".join([fit.method + " (FAILED its checks)" * (not fit.passed), *self.caveats, *notes])
            marked = table.assign(**{CSV_MARKER.decode(): label}).map(inert).rename(columns=inert)
            files.write(output, marked.to_csv(index=False).encode("utf-8-sig"), CSV_MARKER)

    def finish(self, values: Plain, output: Path | None, json: bool) -> None:
        """End the command with the values as JSON, or else with where the table went."""
        fit = self.fit
        if json:
            print(as_json(plain({"method": fit.method, "passed": fit.passed, "caveats": self.caveats, **values})))
        elif output is not None:
            Written([output]).finish()
        if fit.traits.exact and not fit.passed:
            raise typer.Exit(REFERENCE_FAILED)
