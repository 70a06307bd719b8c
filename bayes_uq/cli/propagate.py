"""`bayes-uq propagate`: uncertain inputs through a formula."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bayes_uq.cli import options
from bayes_uq.cli.options import option
from bayes_uq.cli.results import PAGE_KEYS, Outputs


@options.reads_tables
def command(
    formula: Annotated[str, typer.Argument(metavar="FORMULA|FILE.toml", help="Arithmetic, such as 'a * exp(b)'.")],
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME=VALUE...",
            help="A number; '80 +- 2'; 'Uniform(1, 2)'; draws.csv:COLUMN; nuts.nc:PARAMETER; 'nuts.nc:new(x=2)'; "
            "'nuts.nc:effect(x)'.",
        ),
    ] = None,
    correlation: Annotated[list[str] | None, option("A,B=R", "Of two distributions.")] = None,
    name: Annotated[str | None, option("TEXT", "What to call the output.  [default: y]")] = None,
    draws: Annotated[int | None, option("N", "[default: 1000000]")] = None,
    digits: Annotated[int | None, option("N", "The digits of the sd that linearising must keep.  [default: 2]")] = None,
    level: options.Level = None,
    seed: options.Seed = None,
    output: options.Folder = None,
    tables: options.Tables = None,
    figures: options.Figures = None,
    no_report: options.NoReport = False,
    json: options.Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Carry uncertain inputs through a formula, by Monte Carlo and by linearisation."""
    from bayes_uq.propagation.engine import propagate
    from bayes_uq.propagation.references import correlation_pairs, resolve_inputs
    from bayes_uq.studies.keys import PROPAGATION
    from bayes_uq.studies.reading import read_study, take

    path = Path(formula).expanduser() if formula.lower().endswith(".toml") else None
    study: dict[str, Any] = read_study(path, PROPAGATION, ["formula"]) if path else {"formula": formula}
    outputs = Outputs(
        options.results_folder(output, path.stem if path else "propagate"),
        not no_report,
        tables=tables,
        figures=figures,
    )
    reading, page = take(study) | reading, take(study, PAGE_KEYS)
    typed = {key.strip("`"): text for key, text in options.pairs("An input", inputs or [], "a='1 +- 2'").items()}
    pairs = correlation_pairs(study.get("correlation", {}))
    for pair, value in correlation_pairs(options.pairs("--correlation", correlation or [], "a,b=0.9")).items():
        pairs.pop(pair[::-1], None)
        pairs[pair] = value
    given = [(study.get("inputs", {}), path.parent if path else Path()), (typed, Path())]
    study |= {"inputs": resolve_inputs(given, reading), "correlation": pairs}
    result = propagate(**study | options.given(name=name, draws=draws, digits=digits, level=level, seed=seed))
    outputs.write(result, page).finish(result, json=json, failed=not result.inputs.trusted)
