"""`bayes-uq rank`: models of the same data, by PSIS-LOO."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bayes_uq import folders
from bayes_uq.cli import options


@options.reads_tables
def command(
    sources: Annotated[list[Path], typer.Argument(metavar="STUDY.toml|FIT.nc...")],
    seed: options.Seed = None,
    json: options.Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Rank models of the same data by leave-one-out prediction."""
    import bayes_uq as uq
    from bayes_uq.cli.results import as_json
    from bayes_uq.cli.terminal import say, show
    from bayes_uq.document import Bullets, Table, plain
    from bayes_uq.studies import load_study

    models: dict[str, Any] = {}
    for path in sources:
        folders.settle(path.parent)
        stated = path.suffix.lower() == ".toml"
        models[str(path)] = load_study(path).read_with(reading).model() if stated else uq.load(path)
    notes = [f"{name}: {note}" for name, each in models.items() for note in getattr(each, "model", each).notes]
    table = uq.rank_models(models, seed or 0)
    if json:
        print(as_json({"models": plain(table.reset_index()), "notes": notes}))
    else:
        figures = {
            key: [f"{value:.1f} ± {error:.1f}" for value, error in zip(table[key], table[f"{key}_error"], strict=True)]
            for key in ("elpd", "difference")
        }
        show(Table({"model": table.index, **figures, "verdict": table["verdict"]}, most=len(table)))
        say("elpd is the summed log score of left-out rows, with its standard error. Higher is better.")
        show(Bullets([*(f"{name}: {note}" for name, note in table["note"].items() if note), *notes]))
    if (table["verdict"] == "not assessable").any():
        raise typer.Exit(options.REFERENCE_FAILED)
