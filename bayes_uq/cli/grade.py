"""`bayes-uq grade`: draws made elsewhere, against a reference."""

from pathlib import Path
from typing import Annotated, Any

import typer

import bayes_uq as uq
from bayes_uq.cli import options
from bayes_uq.cli.options import option
from bayes_uq.cli.results import Outputs


@options.reads_tables
def command(
    draws: Annotated[list[Path], typer.Argument(metavar="DRAWS...", help="A file, or CmdStan's for each chain.")],
    reference: Annotated[list[Path], option("DRAWS", "The same; repeat it for each chain.")],
    tolerance: Annotated[str | None, option("MEAN,SD", "In sds, and as a share.  [default: 0.25,0.15]")] = None,
    estimate: options.Estimates = None,
    level: options.Level = None,
    output: options.Folder = None,
    tables: options.Tables = None,
    figures: options.Figures = None,
    no_report: options.NoReport = False,
    json: options.Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Grade draws from ArviZ netCDF, CmdStan CSV or a plain table, by the names of their parameters."""
    folder = options.results_folder(output, draws[0].stem)
    outputs = Outputs(folder, not no_report, record="grade.json", page="grade.html", tables=tables, figures=figures)
    asked = options.given(level=level, tolerance=options.tolerance(tolerance), estimands=estimate)
    result = uq.compare_draws(*_read([draws, reference], reading), **asked)
    written = outputs.write(result, {"title": f"{draws[0].name} against {reference[0].name}"})
    written.finish(result, json=json, failed=not result.first.passed)


def _read(sides: list[list[Path]], reading: dict[str, Any]) -> list[Any]:
    """The options of reading hold for each side that is a plain table."""
    from bayes_uq.io.draws.cmdstan import is_cmdstan
    from bayes_uq.io.draws.reading import is_netcdf

    def is_table(side: list[Path]) -> bool:
        return len(side) == 1 and not is_netcdf(side[0]) and not is_cmdstan(side[0])

    return [uq.read_table(side[0], **reading) if reading and is_table(side) else side for side in sides]
