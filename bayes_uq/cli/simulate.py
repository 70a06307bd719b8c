"""`bayes-uq simulate`."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import typer

import bayes_uq as uq
from bayes_uq import files, folders
from bayes_uq.cli import options
from bayes_uq.cli.options import option
from bayes_uq.cli.results import PAGE, RECORD, Written, replace_page
from bayes_uq.reporting.exports import Exports


@options.reads_tables
def command(
    study: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="A study file.")],
    design: Annotated[str, option("NAME", "calibration, coverage, sample-size or ensemble-size.")] = "calibration",
    output: options.Folder = None,
    replicates: Annotated[int | None, option("N", "The data sets.  [default: 1000, 500, 50 or 200, by design]")] = None,
    methods: Annotated[str | None, option("A,B", "[default: NUTS and the study's]")] = None,
    draws: Annotated[int | None, option("N", "The draws or members of each fit.")] = None,
    at: options.At = None,
    estimate: options.Estimates = None,
    effect: options.Effects = None,
    inverse: options.Inverses = None,
    quantiles: options.Quantiles = None,
    level: options.Level = None,
    seed: options.Seed = None,
    mean: Annotated[str | None, option("FORMULA", "The true mean of y, such as sin(x).")] = None,
    sd: Annotated[str | None, option("FORMULA", "The true sd of y.")] = None,
    noise: Annotated[str | None, option("FAMILY", "The truth's family, if not the model's.")] = None,
    nu: Annotated[float | None, option("N", "Of student-t noise.  [default: 4]")] = None,
    truth: Annotated[Path | None, option("FIT.nc", "A saved fit as the truth.")] = None,
    sizes: Annotated[str | None, option("N,N", "The numbers of rows, or of members.")] = None,
    precision: Annotated[float | None, option("P", "The relative error wanted of an ensemble.  [default: 0.1]")] = None,
    cores: options.Cores = None,
    scheduler: options.Scheduler = None,
    tables: options.Tables = None,
    figures: options.Figures = None,
    no_report: options.NoReport = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Run each method on many simulated data sets. A study that was stopped resumes from its folder."""
    from bayes_uq.studies import Study

    folder = options.results_folder(output, f"{study.stem}-{design}")
    if not no_report:
        files.check_writable(folder / PAGE, files.PAGE_MARKER)
    (exports := Exports(tables, figures, "simulation")).check(folder)
    source, title, given = read_any_study(study, reading)
    given |= options.given(replicates=replicates, draws=draws, level=level, seed=seed, precision=precision)
    given |= options.given(mean=mean, sd=sd, noise=noise, nu=nu, truth=None if truth is None else uq.load(truth))
    given |= options.given(sizes=None if sizes is None else _sizes(sizes), methods=options.methods(methods))
    reader = source if isinstance(source, Study) else Study()
    if rows := options.rows_at(at):
        given["at"] = replace(reader, at=rows).rows_at()
    if asked := options.estimands(estimate, effect, inverse, quantiles):
        given["estimands"] = replace(reader, estimands=asked).questions()
    with surviving_broken_pipes():
        result = uq.simulate(source, design, output=folder, cores=cores, scheduler=scheduler, **given)
    names = [result.path.name]
    with folders.changing(folder) as change:
        if not no_report:
            foreign = not result.resumed or (folder / RECORD).exists()  # an earlier report is then another command's
            replace_page(change, PAGE, lambda path: uq.report(result, path, title), keep=foreign)
            names.append(PAGE)
        if exports:
            names += exports.write(result, change, beside_earlier=True)
    resumed = f"{result.resumed:,} of the replicates were done by an earlier run." * bool(result.resumed)
    written = Written([folder / name for name in names], [*result.kept, *change.notes])
    written.finish(result, resumed, failed=result.reference_failed)


def read_any_study(path: Path, reading: dict[str, Any]) -> tuple[Any, str | None, dict[str, Any]]:
    """A study or a model, its title, and options for `simulate`. An Arrhenius study has keys of its own."""
    from bayes_uq.studies import load_study
    from bayes_uq.studies.keys import read_rates
    from bayes_uq.studies.reading import has_key, take

    if not has_key(path, "temperature_unit"):
        return load_study(path).read_with(reading), None, {}
    rates = read_rates(path, required=["data"])
    reading = take(rates) | reading
    stated = {key: value for key, value in rates.items() if key in signature(uq.arrhenius).parameters}
    stated.update(data=uq.read_table(rates["data"], **reading), methods=[])
    fitted = uq.arrhenius(**stated).comparison
    methods = ["nuts", *rates["methods"]] if "methods" in rates else None
    own = options.given(at=fitted.inputs, methods=methods, level=fitted.level, seed=rates.get("seed"))
    return fitted.model, rates.get("title"), own


def _sizes(text: str) -> list[float]:
    return [int(size) if size.is_integer() else size for size in options.numbers("--sizes", text, "20,100,500")]


@contextmanager
def surviving_broken_pipes() -> Iterator[None]:
    """Writing to a worker that has died must raise an error, and not end this process."""
    with ExitStack() as stack:
        if hasattr(signal, "SIGPIPE"):
            stack.callback(signal.signal, signal.SIGPIPE, signal.signal(signal.SIGPIPE, signal.SIG_IGN))
        yield
