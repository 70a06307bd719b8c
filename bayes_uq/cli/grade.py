"""`bayes-uq grade`: draws made elsewhere, against a reference."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bayes_uq.cli import options


@options.reads_tables
def command(
    draws: Annotated[list[Path], typer.Argument(metavar="DRAWS...", help="A file, or CmdStan's for each chain.")],
    reference: Annotated[list[Path], typer.Option(metavar="DRAWS", help="The same; repeat it for each chain.")],
    tolerance: Annotated[
        str | None, typer.Option(metavar="MEAN,SD", help="In sds, and as a share.  [default: 0.25,0.15]")
    ] = None,
    level: options.Level = None,
    output: options.Folder = None,
    no_report: options.NoReport = False,
    as_json: options.Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Grade draws from ArviZ netCDF, CmdStan CSV or a plain table, by the names of their parameters."""
    import bayes_uq as uq
    from bayes_uq.cli import results
    from bayes_uq.cli.terminal import show

    folder = options.results_folder(output, draws[0].stem)
    outputs = results.Outputs(folder, not no_report, record="grade.json", page="grade.html")
    allowed = options.numbers("--tolerance", tolerance, "0.25,0.15") if tolerance else None
    result = uq.compare_draws(*_read([draws, reference], reading), **options.given(level=level, tolerance=allowed))
    title, plain = f"{draws[0].name} against {reference[0].name}", result.to_dict()
    written = outputs.write(plain, lambda path: uq.report(result, path, title))
    if as_json:
        print(results.as_json(plain))
    else:
        show(result)
    written.show(as_json)
    if not result.first.passed:
        raise typer.Exit(options.REFERENCE_FAILED)


def _read(sides: list[list[Path]], reading: dict[str, Any]) -> list[Any]:
    """The options of reading hold for each side that is a plain table."""
    import bayes_uq as uq
    from bayes_uq.io.draws.reading import is_netcdf

    if not reading:
        return sides
    return [side if len(side) > 1 or is_netcdf(side[0]) else uq.read_table(side[0], **reading) for side in sides]
