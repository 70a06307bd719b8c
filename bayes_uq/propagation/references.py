"""Inputs as a file or a command line states them, where text may refer to a saved fit or a table of draws."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import bayes_uq
from bayes_uq.errors import InputError, unknown

FILE_INPUT = re.compile(
    r"(?P<file>.+?\.(?:nc|csv|tsv|txt|xlsx|ods|parquet|dta|sav|rds|rda|rdata))(?::(?P<part>.+))?", re.IGNORECASE
)
PREDICTION = re.compile(r"(?P<kind>new|mean)\((?P<row>.*)\)")


def resolve_inputs(given: Iterable[tuple[Mapping[str, Any], Path]], reading: Mapping[str, Any] = {}) -> dict[str, Any]:
    """Replace FILE, FILE:PART, FILE.nc:ESTIMAND, FILE.nc:new(x=2) and FILE.nc:mean(x=2) by what they name.

    Each set of inputs comes with the folder that its files lie in, and overrides those before it.
    Each file is read once, so that all inputs from one fit stay joint. `reading` holds for every table.
    """
    read = cache(
        lambda path: bayes_uq.load(path) if path.suffix.lower() == ".nc" else bayes_uq.read_table(path, **reading)
    )
    stated = {name: (value, folder) for inputs, folder in given for name, value in inputs.items()}
    resolved = {name: value for name, (value, _) in stated.items()}
    for name, (value, folder) in stated.items():
        if isinstance(value, str) and (match := FILE_INPUT.fullmatch(value.strip())):
            resolved[name] = _part(read, (folder / Path(match["file"]).expanduser()).resolve(), match["part"] or name)
    return resolved


def _part(read: Callable[[Path], Any], path: Path, part: str) -> Any:
    content = read(path)
    if path.suffix.lower() != ".nc":
        if part not in content:
            raise unknown(f"column in {path.name} called", part, content.columns)
        return content[part]
    if part in content.model.parameter_names:
        return bayes_uq.parameter_of(content, part)
    if not (match := PREDICTION.fullmatch(part)):
        return bayes_uq.estimate_of(content, part)
    cells = [cell.rpartition("=") for cell in match["row"].split(",") if cell.strip()]
    if not all(column.strip() for column, _, _ in cells):
        raise InputError(f"Write a prediction as new(x=2, g=b) or mean(x=2, g=b), not as {part!r}.")
    row = {column.strip(" `"): value.strip() for column, _, value in cells}
    return bayes_uq.prediction_of(content, row or None, noise=match["kind"] == "new")


def correlation_pairs(given: Mapping[str, Any]) -> dict[tuple[str, ...], float]:
    """{"a,b": "0.9"} as {("a", "b"): 0.9}."""
    try:
        return {tuple(name.strip(" `") for name in key.split(",")): float(value) for key, value in given.items()}
    except (TypeError, ValueError) as error:
        raise InputError(f"A correlation is a number, as in a,b=0.9 ({error}).") from None
