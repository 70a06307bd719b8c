"""`bayes-uq propagate`: uncertain inputs through a formula."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bayes_uq
from bayes_uq.cli import options
from bayes_uq.cli.results import Outputs, as_json
from bayes_uq.cli.terminal import show

if TYPE_CHECKING:
    from bayes_uq.analysis.by_label import LabelSplit
    from bayes_uq.propagation.result import Propagation

PAGE_KEYS = ("title", "description")


@options.reads_tables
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
    *,
    reading: dict[str, Any],
) -> None:
    """Carry uncertain inputs through a formula, by Monte Carlo and by linearisation."""
    from bayes_uq.propagation import studies
    from bayes_uq.propagation.engine import propagate
    from bayes_uq.propagation.references import correlation_pairs, resolve_inputs
    from bayes_uq.studies.reading import read_study, take

    path = Path(formula).expanduser() if formula.lower().endswith(".toml") else None
    study: dict[str, Any] = read_study(path, studies.PROPAGATION, ["formula"]) if path else {"formula": formula}
    outputs = Outputs(options.results_folder(output, path.stem if path else "propagate"), not no_report)
    reading, page = take(study) | reading, take(study, PAGE_KEYS)
    typed = {key.strip("`"): text for key, text in options.pairs("An input", inputs or [], "a='1 +- 2'").items()}
    pairs = correlation_pairs(study.get("correlation", {}))
    for pair, value in correlation_pairs(options.pairs("--correlation", correlation or [], "a,b=0.9")).items():
        pairs.pop(pair[::-1], None)
        pairs[pair] = value
    given = [(study.get("inputs", {}), path.parent if path else Path()), (typed, Path())]
    study |= {"inputs": resolve_inputs(given, reading), "correlation": pairs}
    result = propagate(**study | options.given(name=name, draws=draws, digits=digits, level=level, seed=seed))
    finish(result, outputs, page, json)
    if not result.inputs.trusted:
        raise typer.Exit(options.REFERENCE_FAILED)


def finish(result: "Propagation | LabelSplit", outputs: Outputs, page: dict[str, Any], json: bool) -> None:
    values = result.to_dict()
    written = outputs.write(values, lambda path: bayes_uq.report(result, path, **page))
    if json:
        print(as_json(values))
    else:
        show(result)
    written.show(json)
