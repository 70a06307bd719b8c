"""`bayes-uq report`: a report from saved fits."""

from pathlib import Path
from typing import Annotated

import typer

from bayes_uq.cli import options
from bayes_uq.errors import InputError


def command(
    sources: Annotated[list[Path], typer.Argument(metavar="FIT.nc...|DIR")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE|DIR", help="[default: report.html beside the fits]")
    ] = None,
    model: options.PythonModel = None,
) -> None:
    """Build a report from saved fits, with no data file and no refit."""
    import bayes_uq as uq
    from bayes_uq import files
    from bayes_uq.analysis.comparison import assemble
    from bayes_uq.cli.showing import show_written
    from bayes_uq.cli.terminal import say, show_findings
    from bayes_uq.methods.storage import load_any
    from bayes_uq.reporting import PAGE_MARKER

    paths = [path for source in sources for path in (sorted(source.glob("*.nc")) if source.is_dir() else [source])]
    if not paths:
        raise InputError(f"There is no saved fit (a .nc file) in {str(sources[0])!r}.")
    page = output or paths[0].parent
    if page.is_dir() or not page.suffix:
        page /= "report.html"
    files.check_writable(page, PAGE_MARKER)
    loaded = sorted((load_any(path, model) for path in paths), key=lambda pair: not pair[0].sampled)
    context = loaded[0][1]
    kept = options.given(**{key: context.get(key) for key in ("at", "level", "tolerance", "skipped")})
    result = assemble([fit for fit, _ in loaded], **kept)
    # Without the reference nothing can be graded again, so what was found then has to stand.
    earlier = [] if result.reference else [str(line) for _, own in loaded for line in own.get("caveats", [])]
    description = " ".join(dict.fromkeys([context.get("description", ""), *earlier])).strip()
    uq.report(result, page, context.get("title"), description=description)
    for line in dict.fromkeys(earlier):
        say(line)
    show_findings(result.findings())
    show_written([page])
    if result.reference is not None and not result.reference.passed:
        raise typer.Exit(options.REFERENCE_FAILED)
