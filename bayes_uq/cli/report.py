"""`bayes-uq report`: a report from saved fits."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayes_uq import files, folders
from bayes_uq.cli import options
from bayes_uq.cli.results import PAGE, RECORD, SIMULATED, Written, fit_files, read_record, replace_page
from bayes_uq.cli.terminal import say
from bayes_uq.document import Findings
from bayes_uq.errors import InputError, listing
from bayes_uq.files import PAGE_MARKER
from bayes_uq.reporting.exports import Exports

if TYPE_CHECKING:
    from bayes_uq.cli.rebuilding import Rebuilt

WITHOUT_FITS = {RECORD: "propagate or arrhenius --ea", SIMULATED: "simulate", "grade.json": "grade"}
WITHOUT_FITS |= {"by-label.json": "split-by-label", "ranking.json": "rank", "survey.json": "survey"}


def command(
    sources: Annotated[list[Path], typer.Argument(metavar="FIT.nc...|DIR")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE|DIR", help="[default: report.html beside the fits]")
    ] = None,
    model: options.PythonModel = None,
    tables: options.Tables = None,
    figures: options.Figures = None,
) -> None:
    """Build a report from saved fits, with no data file and no refit."""
    import bayes_uq as uq
    from bayes_uq.cli.rebuilding import is_recorded, rebuilt
    from bayes_uq.io.saved import load_any

    for source in sources:
        folders.settle(source if source.is_dir() else source.parent)
    paths = [path for source in sources for path in (_fits_in(source) if source.is_dir() else [source])]
    page = output or paths[0].parent
    if page.is_dir() or not page.suffix:
        page /= PAGE
    files.check_writable(page, PAGE_MARKER)
    (exports := Exports(tables, figures)).check(page.parent)
    loaded, record = [load_any(path, model) for path in paths], read_record(paths[0].parent / RECORD)
    strangers = [path for path, (fit, _) in zip(paths, loaded, strict=True) if not is_recorded(fit, record)]
    whole_folder = len(sources) == 1 and sources[0].is_dir() and "methods" in record
    if strangers and whole_folder:
        raise InputError(
            f"{listing(strangers)} and the {RECORD} there come from different runs, so no one report describes the "
            "folder. Run the analysis again, or name the fits to report."
        )
    found = rebuilt(loaded, {} if strangers else record)
    lacks = [] if strangers else found.lacks(record)
    lines = [*found.caveats, *(f"Beside the run that made these fits, this report lacks {what}." for what in lacks)]
    if cause := _would_lose(page, found, [fit for fit, _ in loaded]):
        if output or whole_folder:
            raise InputError(f"{cause} It stays as it is. Give -o another file, or run the analysis again.")
        page = page.with_name(f"report-{'-'.join(path.name.split('.')[0] for path in paths)[:100]}.html")
        say(f"{cause} It stays as it is.")
    description = " ".join([found.description, *lines]).strip()
    write, notes = partial(uq.report, found.result, title=found.title, description=description), []
    names = [page.name]
    if exports or (page.name == PAGE and page.exists()):  # one that comes out otherwise, as after an upgrade, is kept
        with folders.changing(page.parent) as change:
            replace_page(change, page.name, write, keep=page.name == PAGE)
            names += exports.write(found.result, change, beside_earlier=True)
        notes = change.notes
    else:
        write(page)
    findings = (Findings(*pair) for pair in found.result.findings().items())
    failed = (reference := found.comparison.reference) is not None and not reference.passed
    written = Written([page.parent / name for name in names], notes)
    written.finish(*found.comparison.model.notes, *lines, *findings, failed=failed)


def _fits_in(folder: Path) -> list[Path]:
    """Those of the folder's run; where it has no record of one, all."""
    record = read_record(folder / RECORD)
    names = fit_files(record) if record else sorted(path.name for path in folder.glob("*.nc"))
    if paths := [folder / name for name in names if (folder / name).exists()]:
        return paths
    for name, commands in WITHOUT_FITS.items():
        if not names and (folder / name).exists() and (record or name != RECORD):
            raise InputError(
                f"{str(folder)!r} holds the results of {commands}, and no saved fit to rebuild a report from. "
                "Run that command again."
            )
    raise InputError(f"There is no saved fit (a .nc file) in {str(folder)!r}.")


def _would_lose(page: Path, found: "Rebuilt", fits: list[Any]) -> str | None:
    """If the page is a run's own report and the new one would say less: what would be lost."""
    from bayes_uq.cli.rebuilding import is_recorded

    record = read_record(page.parent / RECORD)
    if page.name != PAGE or not page.exists() or not (record or (page.parent / SIMULATED).exists()):
        return None
    if not all(is_recorded(fit, record) for fit in fits):
        return f"{str(page)!r} is the report of another run."
    lacks = found.lacks(record)
    return f"A new report would lack what {str(page)!r} has: {'; '.join(lacks)}." if lacks else None
