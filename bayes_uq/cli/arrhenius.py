"""`bayes-uq arrhenius`: the posterior of Ea, and k at other temperatures."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bayes_uq
from bayes_uq.cli import options
from bayes_uq.cli.options import option
from bayes_uq.cli.results import NOT_GRADED, PAGE_KEYS, Outputs, Written
from bayes_uq.document import Heading
from bayes_uq.errors import InputError, listing

if TYPE_CHECKING:
    from bayes_uq.kinetics.result import Kinetics

NOT_KEYS = ("data", "no_scatter", "output", "tables", "figures", "no_report", "json")  # the rest are keys of a study


@options.reads_tables
def command(
    context: typer.Context,
    data: Annotated[
        Path | None, typer.Argument(metavar="DATA|STUDY.toml", help="Rate constants; leave it out with --ea.")
    ] = None,
    temperature_unit: Annotated[str | None, option("K|C", "Of the data and of every option. Required.")] = None,
    energy_unit: Annotated[str | None, option("UNIT", "J/mol, kJ/mol, kcal/mol or eV. Required.")] = None,
    temperature: Annotated[str | None, option("COLUMN", "[default: the one headed like T]")] = None,
    rate: Annotated[str | None, option("COLUMN", "[default: the one headed like k]")] = None,
    law: Annotated[str | None, option("NAME", "arrhenius, modified or eyring.  [default: arrhenius]")] = None,
    rate_unit: Annotated[str | None, option("TEXT", "A label for k, such as 1/s.")] = None,
    at: Annotated[list[str] | None, option("T,T", "The temperatures to predict at.")] = None,
    relative_to: Annotated[float | None, option("T", "Add the ratio of each k to k at this temperature.")] = None,
    temperature_sd: Annotated[float | None, option("SD", "The uncertainty of those temperatures.")] = None,
    rate_sd: Annotated[str | None, option("COLUMN", "Known sds of k.")] = None,
    log_rate_sd: Annotated[str | None, option("COLUMN|SD", "Known sds of ln k; 0.05 is about 5%.")] = None,
    no_scatter: Annotated[bool, typer.Option("--no-scatter", help="The known errors are all of the noise.")] = False,
    ea_prior: Annotated[str | None, option("'MEAN +- SD'", "A prior on Ea from the literature.")] = None,
    priors: Annotated[str | None, option("flat", "Flat priors in place of the defaults.")] = None,
    ea: Annotated[str | None, option("'MEAN +- SD'", "Ea itself, where there are no data.")] = None,
    known_rate: Annotated[float | None, option("K", "With --ea: the rate constant at --relative-to.")] = None,
    methods: Annotated[str | None, option("A,B", "Beside NUTS.  [default: laplace,bootstrap]")] = None,
    draws: Annotated[int | None, option("N", "[default: 4000; with --ea, 1000000]")] = None,
    members: Annotated[int | None, option("N", "Of a bootstrap.  [default: 1000]")] = None,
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
    """Fit ln k = ln A - Ea / RT, and bound k, its ratios and half-lives at other temperatures."""
    typed = {name: value for name, value in context.params.items() if name not in NOT_KEYS} | {
        "at": options.numbers("--at", ",".join(at), "298.15,310") if at else None,
        "log_rate_sd": _number_or_text(log_rate_sd),
        "scatter": False if no_scatter else None,
        "methods": options.methods(methods),
    }
    study = _study(data) | options.given(**typed)
    folder = options.results_folder(output, data.stem if data else "arrhenius")
    outputs = partial(Outputs, folder, not no_report, tables=tables, figures=figures)
    if "data" not in study:
        _without_data(study, outputs, json)
        return
    about = [Heading("About the study"), study["description"]] if study.get("description") else []
    result, written = _fit(study, outputs)
    written.finish(result, *about, json=json, failed=not result.fit.passed, alarm=NOT_GRADED)


def demo(folder: Path) -> Written:
    """Run the example study into `folder`."""
    from bayes_uq.studies import EXAMPLES

    return _fit(_study(EXAMPLES / "arrhenius.toml"), partial(Outputs, folder, True))[1]


def _study(path: Path | None) -> dict[str, Any]:
    from bayes_uq.studies.keys import read_rates

    return read_rates(path) if path and path.suffix.lower() == ".toml" else options.given(data=path)


def _number_or_text(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _refuse_others(study: dict[str, Any], function: Any, case: str) -> None:
    if others := sorted(study.keys() - signature(function).parameters.keys()):
        raise InputError(f"{listing('--' + key.replace('_', '-') for key in others)} cannot be used {case}.")


def _without_data(study: dict[str, Any], make_outputs: Callable[..., Outputs], json: bool) -> None:
    from bayes_uq.studies.reading import take

    if not {"ea", "at"} <= study.keys():
        raise InputError("Give a table of rate constants, or Ea and a temperature, as in --ea '80 +- 2' --at 300.")
    page = take(study, PAGE_KEYS)
    _refuse_others(study, bayes_uq.arrhenius_factor, "without data")
    outputs = make_outputs()
    result = bayes_uq.arrhenius_factor(**study)
    outputs.write(result, page).finish(result, json=json)


def _fit(study: dict[str, Any], make_outputs: Callable[..., Outputs]) -> tuple["Kinetics", Written]:
    from bayes_uq.cli.running import savers
    from bayes_uq.methods.registry import method_named
    from bayes_uq.studies.reading import take

    page, reading, members = take(study, PAGE_KEYS), take(study), study.pop("members", None)
    _refuse_others(study, bayes_uq.arrhenius, "with data; a prior on Ea is --ea-prior")
    names = ["nuts", *study.get("methods", bayes_uq.Model.default_methods)]
    counts = options.given(
        **{name: members if method_named(name).traits.ensemble else study.get("draws") for name in names}
    )
    outputs = make_outputs(names)
    study.update(data=bayes_uq.read_table(study["data"], **reading), draws=counts)
    result = bayes_uq.arrhenius(**study)
    values = result.to_dict()
    fits = savers(result.comparison, result.caveats, page | {"arrhenius": values["arrhenius"]})
    return result, outputs.write(result, page, values, fits)
