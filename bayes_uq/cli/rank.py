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
    output: options.Folder = None,
    tables: options.Tables = None,
    figures: options.Figures = None,
    no_report: options.NoReport = False,
    json: options.Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Rank models of the same data by leave-one-out prediction."""
    import bayes_uq as uq
    from bayes_uq.cli.results import Outputs
    from bayes_uq.document import Bullets, plain
    from bayes_uq.studies import load_study

    folder = options.results_folder(output, "ranking")
    outputs = Outputs(folder, not no_report, (), "ranking.json", "ranking.html", tables, figures)
    models: dict[str, Any] = {}
    said = {}
    for path in sources:
        folders.settle(path.parent)
        if path.suffix.lower() == ".toml":
            model = models[str(path)] = load_study(path).read_with(reading).model()
        else:
            models[str(path)] = fit = uq.load(path)
            model = fit.model
        said[path] = model.notes
    notes = [f"{path}: {note}" for path, own in said.items() for note in own]
    table = uq.rank_models(models, seed or 0)
    written = outputs.write(table, {}, {"models": plain(table.reset_index()), "notes": notes})
    written.finish(table, Bullets(notes), json=json, failed="not assessable" in set(table["verdict"]))
