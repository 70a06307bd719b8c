"""`bayes-uq predict`: predictions from a saved fit."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bayes_uq.cli import options
from bayes_uq.errors import InputError


@options.reads_tables
def command(
    saved: Annotated[Path, typer.Argument(metavar="FIT.nc")],
    new: Annotated[Path | None, typer.Argument(metavar="[NEW]")] = None,
    at: options.At = None,
    level: options.Level = None,
    output: options.Csv = None,
    json: options.Json = False,
    model: options.PythonModel = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Predict at new rows from a saved fit."""
    import bayes_uq as uq
    from bayes_uq import files, folders
    from bayes_uq.analysis.inputs import Inputs
    from bayes_uq.analysis.sections.estimates import MOST_LINES, brief_split
    from bayes_uq.cli.answering import SavedFit
    from bayes_uq.cli.results import CSV_MARKER
    from bayes_uq.cli.terminal import say, show
    from bayes_uq.io.saved import load_with_context
    from bayes_uq.studies.tables import notes_on

    if (new is None) == (not at):
        raise InputError("Give the rows to predict once: a file after the fit, or --at x=1,2.")
    rows: Any = new or options.rows_at(at)
    if output is not None:
        if isinstance(rows, Path) and output.exists() and rows.exists() and output.samefile(rows):
            raise InputError(f"{str(output)!r} is the input. Choose another output.")
        files.check_writable(output, CSV_MARKER)
    if isinstance(rows, Path):
        rows = uq.read_table(rows, **reading)
    folders.settle(saved.parent)
    source = SavedFit(*load_with_context(saved, model))
    fit, level = source.fit, source.level(level)
    notes = notes_on({"The rows to predict": rows}, fit.model)
    inputs = Inputs.of(fit.model, rows)
    table = uq.split(fit, inputs, level)
    source.deliver("predictions", table, output)
    if not json:
        fitted = f"{fit.method}, fitted to {fit.model.rows_line()}."
        for line in (*fit.model.statement(), fitted, *fit.model.notes, *notes, *source.caveats, ""):
            say(line)
        show(*brief_split(table, inputs, level, MOST_LINES if output else None))
    facts = {"notes": [*notes, *filter(None, [inputs.filled_line()])], "level": level}
    source.finish({**facts, "rows": fit.model.rows, "dropped_rows": fit.model.dropped, "split": table}, output, json)
