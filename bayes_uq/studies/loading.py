"""The keys of a study file for `compare`, and the Study that it states."""

from pathlib import Path
from typing import Any

from bayes_uq import files
from bayes_uq.studies.reading import FLAG, TABLE, TEXT, WHOLE, Keys, Test, of, read_study
from bayes_uq.studies.study import Study
from bayes_uq.studies.tables import READING_KEYS, take_reading


def _list_of(test: Test) -> Test:
    return lambda value: type(value) is list and all(map(test, value))


def _table_of(test: Test) -> Test:
    return lambda value: type(value) is dict and all(map(test, value.values()))


def _either(*tests: Test) -> Test:
    return lambda value: any(test(value) for test in tests)


def _single(value: Any) -> bool:
    return type(value) not in (list, dict)


_CELLS = _either(_single, _list_of(_single))
KEYS: Keys = {
    **dict.fromkeys(("title", "description", "formula", "family", "sigma", "alpha", "offset", "groups"), TEXT),
    **READING_KEYS,
    **dict.fromkeys(("data", "test"), (of(str), "a file's name in quotes")),
    **dict.fromkeys(("seed", "draws", "members", "folds"), WHOLE),
    **dict.fromkeys(("trials", "se"), (of(str, int, float), "text in quotes or a number")),
    "priors": (_either(of(str), _table_of(of(str))), '"flat", or a table such as {x = "Normal(0, 1)"}'),
    "reference": (_either(_single, _table_of(_single)), "a level, or a table of levels by column"),
    "methods": (_list_of(of(str)), 'a list such as ["laplace", "bootstrap"]'),
    "at": (_either(of(str), _table_of(_CELLS)), "a file's name, or a table such as {x = [1, 2]}"),
    "level": (of(float, int), "a number such as 0.95"),
    "tolerance": (lambda v: _list_of(of(int, float))(v) and len(v) == 2, "a pair such as [0.25, 0.15]"),
    "psis": FLAG,
    "network": (_table_of(_CELLS), "a table such as {hidden = [16]}"),
    "simulation": TABLE,
}


def load_study(path: files.PathLike) -> Study:
    """The study in a TOML file. The files that it names lie relative to it."""
    path = Path(path).expanduser()
    values = read_study(path, KEYS, required=("data", "formula"))
    for key in ("data", "test", "at"):
        if isinstance(values.get(key), str):
            values[key] = path.parent / values[key]
    values |= {key: tuple(values[key]) for key in ("methods", "tolerance") if key in values}
    values.setdefault("title", path.stem)
    reading = take_reading(values)
    return Study(**values, reading=reading)
