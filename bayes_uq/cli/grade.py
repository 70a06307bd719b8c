"""`bayes-uq grade`: draws made elsewhere, against a reference."""

from pathlib import Path
from typing import Annotated

import typer

from bayes_uq.cli import options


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
) -> None:
    """Grade draws from ArviZ netCDF, CmdStan CSV or a plain table, by the names of their parameters."""
    import bayes_uq as uq
    from bayes_uq import files
    from bayes_uq.cli import results
    from bayes_uq.cli.showing import show_comparison, show_written
    from bayes_uq.reporting import PAGE_MARKER

    folder = options.results_folder(output, draws[0].stem)
    page, values = folder / "grade.html", folder / "grade.json"
    for path, marker in {values: results.JSON_MARKER, page: PAGE_MARKER}.items():
        files.check_writable(path, marker)
    allowed = options.numbers("--tolerance", tolerance, "0.25,0.15") if tolerance else None
    result = uq.compare_draws(draws, reference, **options.given(level=level, tolerance=allowed))
    written = [] if no_report else [uq.report(result, page, f"{draws[0].name} against {reference[0].name}")]
    written.append(results.write_json(values, plain := result.to_dict()))
    if no_report:
        files.set_aside(page, PAGE_MARKER)
    if as_json:
        print(results.as_json(plain))
    else:
        show_comparison(result)
        show_written(written)
    if not result.reference.passed:
        raise typer.Exit(options.REFERENCE_FAILED)
