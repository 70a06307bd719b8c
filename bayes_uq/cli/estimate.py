"""`bayes-uq estimate`: effects, probabilities and other estimands from a saved fit."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bayes_uq.cli import options
from bayes_uq.errors import InputError


@options.reads_tables
def command(
    saved: Annotated[Path, typer.Argument(metavar="FIT.nc")],
    texts: Annotated[list[str] | None, typer.Argument(metavar="[ESTIMAND]...", help="Such as 'exp(x) > 2'.")] = None,
    effect: options.Effects = None,
    inverse: options.Inverses = None,
    quantiles: options.Quantiles = None,
    level: options.Level = None,
    output: options.Csv = None,
    json: options.Json = False,
    model: options.PythonModel = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Estimate effects, probabilities and other quantities from a saved fit.

    For example: bayes-uq estimate nuts.nc "exp(smoke)" --effect "smoke, scale=ratio, by=race"
    """
    import bayes_uq as uq
    from bayes_uq import files, folders
    from bayes_uq.analysis.sections.estimates import estimate_parts
    from bayes_uq.cli.answering import SavedFit
    from bayes_uq.cli.results import CSV_MARKER
    from bayes_uq.cli.terminal import show
    from bayes_uq.io.saved import load_any
    from bayes_uq.studies.study import with_tables

    if output is not None:
        files.check_writable(output, CSV_MARKER)
    folders.settle(saved.parent)
    source = SavedFit(*load_any(saved, model))
    asked = options.estimands(texts, effect, inverse, quantiles) or source.context.get("estimands")
    if not asked:
        raise InputError("Give something to estimate, such as 'exp(x)' or --effect x.")
    fit, level = source.fit, source.level(level)
    table = uq.estimate(fit, with_tables(asked, lambda path: uq.read_table(path, **reading)), level)
    source.deliver("estimates", table.reset_index(), output, table.attrs["notes"])
    if not json:
        fitted = f"{fit.method}, fitted to {fit.model.rows_line()}." * fit.model.has_density
        show(*fit.model.statement(), fitted, *fit.model.notes, *source.caveats, *estimate_parts(table))
    source.finish({"notes": table.attrs["notes"], "level": level, "estimates": table.reset_index()}, output, json)
