"""`bayes-uq survey`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import bayes_uq as uq
from bayes_uq.cli import options
from bayes_uq.cli.options import option
from bayes_uq.cli.results import Outputs, Written
from bayes_uq.cli.simulate import read_any_study, surviving_broken_pipes
from bayes_uq.errors import InputError

RECORD = "survey.json"


def command(
    studies: Annotated[
        list[str] | None, typer.Argument(metavar="[STUDY.toml]...", help="Or names in the suite.  [default: the suite]")
    ] = None,
    methods: Annotated[str | None, option("A,B", "Beside NUTS.  [default: eight of ours, and those loaded]")] = None,
    load: Annotated[list[str] | None, option("FILE.py", "Run this file, which registers methods. Repeat it.")] = None,
    rows: Annotated[str | None, option("N,N", "Rows to take from each study.  [default: the study's, or all]")] = None,
    seeds: Annotated[int | None, option("N", "How many, counted from --seed.  [default: the study's, or 1]")] = None,
    seed: options.Seed = None,
    draws: Annotated[int | None, option("N", "The draws or members of each fit.")] = None,
    tolerance: options.Tolerance = None,
    opened: Annotated[bool, typer.Option("--open", help="Write each data set as a full comparison instead.")] = False,
    output: options.Folder = None,
    cores: options.Cores = None,
    scheduler: options.Scheduler = None,
    tables: options.Tables = None,
    figures: options.Figures = None,
    no_report: options.NoReport = False,
    json: options.Json = False,
) -> None:
    """Grade every method on every study, at several numbers of rows. A stopped survey resumes from its folder."""
    from bayes_uq.surveys import planning, run

    folder = options.results_folder(output, "survey")
    outputs = Outputs(folder, not no_report, record=RECORD, tables=tables, figures=figures)
    loaded = [name for path in load or () for name in _registered_by(path)]
    names = [*planning.METHODS, *loaded] if (asked := options.methods(methods)) is None else list(asked)
    given = options.given(rows=None if rows is None else _rows(rows), seeds=seeds, seed=seed, draws=draws)
    given |= options.given(tolerance=options.tolerance(tolerance))
    named = planning.named(studies or None)
    named |= {name: read_any_study(Path(own), {})[0] for name, own in named.items() if Path(own).suffix}
    if opened:
        _open(planning.planned(named, names, given), outputs)
        return
    with surviving_broken_pipes():
        result = uq.survey(named, names, output=folder, cores=cores, scheduler=scheduler, **given)
    written = outputs.write(result, {})
    resumed = f"{result.resumed:,} of the data sets were done by an earlier run." * bool(result.resumed)
    paths = [*written.paths, *(folder / name for name in run.MARKERS)]
    written = Written(paths, [*result.kept, *written.notes], written.values)
    written.finish(result, resumed, json=json, failed=result.reference_failed)


def _registered_by(path: str) -> list[str]:
    from bayes_uq.methods.registry import METHODS
    from bayes_uq.python_files import running

    if not Path(path).is_file():
        raise InputError(f"--load takes a Python file that calls uq.register_method, and there is no file {path!r}.")
    before = dict(METHODS)
    with running(path):
        added = [name for name, method in METHODS.items() if before.get(name) is not method]
    if not added:
        raise InputError(f'{path!r} registered no method. End it with uq.register_method("NAME", function).')
    return added


def _rows(text: str) -> list[int | str]:
    parts = [part.strip() for part in text.split(",")]
    if not all(re.fullmatch("[0-9]{1,12}|all", part) for part in parts):
        raise InputError(f"--rows takes whole numbers or all, such as 30,300,all, not {text!r}.")
    return [part if part == "all" else int(part) for part in parts]


def _open(grid: Any, outputs: Outputs) -> None:
    """A folder of results for each data set, as `compare` writes one."""
    from bayes_uq.cli.running import run_study
    from bayes_uq.cli.terminal import say
    from bayes_uq.surveys.grid import Opened

    failed = False
    for name, rows, seed in grid.places:
        place, folder = f"{name}, {rows:,} rows, seed {seed}", outputs.folder / f"{name}-{rows}-{seed}"
        study = Opened.of(grid.subjects[name], grid.methods, seed)
        study = replace(study, title=f"{study.title} ({place})", tables=outputs.tables, figures=outputs.figures)
        try:
            result, written = run_study(study, grid.subjects[name].at_rows(rows, seed), folder, outputs.with_report)
        except uq.NotApplicable as reason:
            say(f"{place}: not run. {reason}")
            continue
        for line in (f"{place}: wrote {written.paths[0]}", *written.notes):
            say(line)
        failed |= not result.first.passed
    if failed:
        raise typer.Exit(options.REFERENCE_FAILED)
