"""`bayes-uq propagate`: uncertain inputs through a formula."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bayes_uq
from bayes_uq import files
from bayes_uq.cli import options
from bayes_uq.cli.results import JSON_MARKER, as_json, write_json
from bayes_uq.cli.terminal import heading, say, show_findings, show_table
from bayes_uq.errors import InputError
from bayes_uq.reporting import PAGE_MARKER

if TYPE_CHECKING:
    from bayes_uq.propagation.kinetics import Kinetics
    from bayes_uq.propagation.result import Propagation

PAGE_KEYS = ("title", "description")


def command(
    formula: Annotated[str, typer.Argument(metavar="FORMULA|FILE.toml", help="Arithmetic, such as 'a * exp(b)'.")],
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME=VALUE...",
            help="A number; '80 +- 2'; 'Uniform(1, 2)'; draws.csv:COLUMN; nuts.nc:PARAMETER; 'nuts.nc:new(x=2)'.",
        ),
    ] = None,
    correlation: Annotated[list[str] | None, typer.Option(metavar="A,B=R", help="Of two distributions.")] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="What to call the output.  [default: y]")] = None,
    draws: Annotated[int | None, typer.Option(metavar="N", help="[default: 1000000]")] = None,
    digits: Annotated[
        int | None, typer.Option(metavar="N", help="The digits of the sd that linearising must keep.  [default: 2]")
    ] = None,
    level: options.Level = None,
    seed: options.Seed = None,
    output: options.Folder = None,
    no_report: options.NoReport = False,
    json: options.Json = False,
) -> None:
    """Carry uncertain inputs through a formula, by Monte Carlo and by linearisation."""
    from bayes_uq.propagation import studies
    from bayes_uq.propagation.engine import propagate
    from bayes_uq.propagation.references import correlation_pairs, resolve_inputs
    from bayes_uq.studies.reading import read_study

    path = Path(formula).expanduser() if formula.lower().endswith(".toml") else None
    study: dict[str, Any] = read_study(path, studies.PROPAGATION) if path else {"formula": formula}
    if "formula" not in study:
        raise InputError(f'The study {path} has no formula. Put formula = "a * b" above any table.')
    folder = options.results_folder(output, path.stem if path else "propagate")
    check_outputs(folder, no_report)
    page = {key: study.pop(key) for key in PAGE_KEYS if key in study}
    typed = {key.strip("`"): text for key, text in options.pairs("An input", inputs or [], "a='1 +- 2'").items()}
    pairs = correlation_pairs(study.get("correlation", {}))
    for pair, value in correlation_pairs(options.pairs("--correlation", correlation or [], "a,b=0.9")).items():
        pairs.pop(pair[::-1], None)
        pairs[pair] = value
    given = [(study.get("inputs", {}), path.parent if path else Path()), (typed, Path())]
    study |= {"inputs": resolve_inputs(given), "correlation": pairs}
    result = propagate(**study | options.given(name=name, draws=draws, digits=digits, level=level, seed=seed))
    written = write_results(result, folder, no_report, page)
    show(result, [result.headline()], written, json)
    if not result.inputs.trusted:
        raise typer.Exit(options.REFERENCE_FAILED)


def check_outputs(folder: Path, no_report: bool) -> None:
    """Refuse to overwrite a foreign file before any work is done."""
    files.check_writable(folder / "results.json", JSON_MARKER)
    if not no_report:
        files.check_writable(folder / "report.html", PAGE_MARKER)


def write_results(result: "Propagation | Kinetics", folder: Path, no_report: bool, page: dict[str, Any]) -> list[Path]:
    """The slow report comes first, so that Ctrl-C during it leaves the whole of an earlier run in place."""
    values = result.to_dict()
    written = [] if no_report else [bayes_uq.report(result, folder / "report.html", **page)]
    written.append(write_json(folder / "results.json", values))
    set_aside([folder / "report.html"], written, PAGE_MARKER)
    return written


def set_aside(paths: Iterable[Path], written: list[Path], marker: bytes) -> None:
    """Those of an earlier run's files that this run did not replace."""
    from bayes_uq import files

    for path in paths:
        if path not in written:
            files.set_aside(path, marker)


def show(result: "Propagation | Kinetics", lead: Iterable[str], written: list[Path], json: bool) -> None:
    if json:
        print(as_json(result.to_dict()))
        return
    from bayes_uq.cli.showing import show_written

    for line in filter(None, lead):
        say(line)
    for title, table in result.readable().items():
        heading(title)
        show_table({"": table.index, **{str(name): column for name, column in table.items()}})
    show_findings(result.findings())
    show_written(written)
