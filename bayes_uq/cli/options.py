"""The options that several commands share."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from bayes_uq.errors import InputError
from bayes_uq.tables.options import READING

REFERENCE_FAILED = 3  # an exit status


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


Folder = Annotated[
    Path | None,
    typer.Option("-o", "--output", metavar="DIR", help="The folder for results.  [default: NAME-results]"),
]
Csv = Annotated[Path | None, typer.Option("-o", "--output", metavar="CSV", help="Write every column.")]
Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON, and nothing else.")]
NoReport = Annotated[bool, typer.Option("--no-report", help="Leave out the HTML report.")]
Tables = Annotated[str | None, option("tex|csv|md", "Also write tables/, and the methods paragraph.")]
Figures = Annotated[str | None, option("pdf|svg|png", "Also write each figure into figures/.")]
Seed = Annotated[int | None, option("N", "The seed of all random numbers.  [default: 0]")]
Level = Annotated[float | None, option("P", "The level of intervals.  [default: 0.95]")]
Tolerance = Annotated[str | None, option("MEAN,SD", "Of the grades.  [default: 0.25,0.15]")]
Cores = Annotated[int | None, option("N", "Local processes.  [default: all cores]")]
Scheduler = Annotated[str | None, option("ADDRESS", "Run on this Dask scheduler.")]
At = Annotated[
    list[str] | None,
    option("FILE|x=1,2", "Where to predict: a table, or one --at for each column, paired row by row."),
]
Estimates = Annotated[
    list[str] | None,
    typer.Option("--estimate", metavar="TEXT", help="Of parameters, such as 'exp(x)' or 'x > 0'. Repeat it."),
]
Effects = Annotated[
    list[str] | None,
    option("INPUT[,...]", "An average effect, such as x or 'x, scale=ratio, by=g'. Repeat it."),
]
Inverses = Annotated[
    list[str] | None,
    option("INPUT,y=Y[,...]", "The input that gives a mean; with new=true, a measurement."),
]
Quantiles = Annotated[list[str] | None, option("P,P[,...]", "Quantiles of y, such as '0.05, 0.95, at={x=[1, 2]}'.")]
PythonModel = Annotated[
    str | None,
    typer.Option("--model", metavar="FILE.py:FUNCTION", help="The code of a fit's PyMC model. It is run."),
]


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every option of `read_table`. Those that the user gave reach it as `reading`."""

    @wraps(command)
    def with_options(**values: Any) -> None:
        reading = given(**{name: values.pop(name) for name in READING})
        command(**values, reading=reading)

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    for name, own in READING.items():
        kind = Annotated[own.typed | None, typer.Option(metavar=own.metavar or None, help=own.help)]  # type: ignore[name-defined]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind))
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options


def given(**options: Any) -> dict[str, Any]:
    """The options that the user gave, as in `compare(model, **given(level=level, seed=seed))`."""
    return {name: value for name, value in options.items() if value is not None}


def estimands(texts: list[str] | None, *calls: list[str] | None) -> tuple[Any, ...] | None:
    """--estimate, then --effect, --inverse and --quantiles, each of which holds the inside of such a call."""
    from bayes_uq.studies.study import with_paths

    keys = ("effect", "inverse", "quantiles")
    called = [f"{key}({text})" for key, own in zip(keys, calls, strict=False) for text in own or ()]
    return with_paths([*(texts or ()), *called], Path()) or None


def results_folder(chosen: Path | None, name: str) -> Path:
    folder = chosen or Path(f"{name}-results")
    for path in (folder, *folder.parents):
        if path.is_file():
            raise InputError(f"The output must be a folder, but {str(path)!r} is a file.")
    return folder


def pairs(option: str, texts: Iterable[str], example: str) -> dict[str, str]:
    """A repeated NAME=VALUE option as a dict. A name may hold "=" inside brackets or backticks."""
    found: dict[str, str] = {}
    for text in texts:
        signs = [i for i, sign in enumerate(text) if sign == "=" and _closed(text[:i])]
        if not signs or not (name := text[: signs[0]].strip()):
            raise InputError(f"{option} takes NAME=VALUE, such as {example}, not {text!r}.")
        if name in found:
            raise InputError(f"{option} gives {name!r} twice.")
        found[name] = text[signs[0] + 1 :].strip()
    return found


def _closed(text: str) -> bool:
    return text.count("`") % 2 == 0 and all(text.count(a) <= text.count(b) for a, b in ("()", "[]"))


def numbers(option: str, text: str, example: str) -> tuple[float, ...]:
    """A list of numbers with commas between them."""
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"{option} takes numbers, such as {example}, not {text!r}.") from None


def tolerance(text: str | None) -> tuple[float, ...] | None:
    return None if text is None else numbers("--tolerance", text, "0.25,0.15")


def methods(text: str | None) -> tuple[str, ...] | None:
    """Names with commas or spaces between them."""
    return None if text is None else tuple(text.replace(",", " ").split())


def rows_at(texts: list[str] | None) -> Path | dict[str, list[str]] | None:
    """--at as a file, or as columns of text, which the model reads as it would a file's cells."""
    if not texts:
        return None
    if len(texts) == 1 and ("=" not in texts[0] or Path(texts[0][:255]).is_file()):
        return Path(texts[0])
    return {name.strip("`"): cells(text) for name, text in pairs("--at", texts, "x=-2,0,2").items()}


def cells(text: str) -> list[str]:
    """With commas between them. One that holds a comma is in double quotes."""
    import csv

    return next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
