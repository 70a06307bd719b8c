"""Read a study file. It holds values only: no key can name Python code."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bayes_uq import files, limits
from bayes_uq.errors import InputError, unknown
from bayes_uq.studies.study import READING_KEYS, Study

STUDY_BYTES = limits.Limit("bytes in a study file", 2**22)

type Test = Callable[[Any], bool]


def _of(*kinds: type) -> Test:
    return lambda value: type(value) in kinds  # not isinstance, for which true is a whole number


def _list_of(test: Test) -> Test:
    return lambda value: type(value) is list and all(map(test, value))


def _table_of(test: Test) -> Test:
    return lambda value: type(value) is dict and all(map(test, value.values()))


def _either(*tests: Test) -> Test:
    return lambda value: any(test(value) for test in tests)


def _single(value: Any) -> bool:
    return type(value) not in (list, dict)


_TEXT = _of(str), "text in quotes"
_WHOLE = _of(int), "a whole number"
_FILE = _of(str), "a file's name in quotes"
_CELLS = _either(_single, _list_of(_single))
KEYS: dict[str, tuple[Test, str]] = {
    **dict.fromkeys(("title", "description", "formula", "family", "sigma", "alpha", "offset"), _TEXT),
    **dict.fromkeys(READING_KEYS, _TEXT),
    **dict.fromkeys(("data", "test"), _FILE),
    **dict.fromkeys(("seed", "draws", "members", "folds", "skip"), _WHOLE),
    **dict.fromkeys(("trials", "se", "sheet"), (_of(str, int, float), "text in quotes or a number")),
    "priors": (_either(_of(str), _table_of(_of(str))), '"flat", or a table such as {x = "Normal(0, 1)"}'),
    "reference": (_either(_single, _table_of(_single)), "a level, or a table of levels by column"),
    "methods": (_list_of(_of(str)), 'a list such as ["laplace", "bootstrap"]'),
    "at": (_either(_of(str), _table_of(_CELLS)), "a file's name, or a table such as {x = [1, 2]}"),
    "level": (_of(float, int), "a number such as 0.95"),
    "tolerance": (lambda v: _list_of(_of(int, float))(v) and len(v) == 2, "a pair such as [0.25, 0.15]"),
    "psis": (_of(bool), "true or false"),
    "network": (_table_of(_CELLS), "a table such as {hidden = [16]}"),
    "simulation": (_of(dict), "a table"),
}


def load_study(path: files.PathLike) -> Study:
    """The study in a TOML file. The files that it names lie relative to it."""
    path = Path(path).expanduser()
    try:
        if not path.is_file():
            raise InputError("There is no such file.")
        STUDY_BYTES.check(path.stat().st_size)
        return _study(tomllib.loads(path.read_text(encoding="utf-8-sig")), path)
    except UnicodeError:
        cause = "It is not UTF-8 text, which TOML requires. Save it as UTF-8."
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        cause = f"It is not valid TOML: {error}."
    except OSError as error:
        cause = f"{error.strerror}."
    except InputError as error:
        cause = str(error)
    raise InputError(f"Cannot read the study {path}. {cause}")


def _study(values: dict[str, Any], path: Path) -> Study:
    for key, value in values.items():
        if key not in KEYS:
            raise unknown("key", key, sorted(KEYS))
        test, expected = KEYS[key]
        if not test(value):
            raise InputError(f"{key} must be {expected}, not {value!r:.60}.")
    for key in ("data", "formula"):
        if key not in values:
            raise InputError(f'It has no {key}. A study needs data = "FILE" and formula = "y ~ x" above any table.')
    for key in ("data", "test", "at"):
        if isinstance(values.get(key), str):
            values[key] = path.parent / values[key]
    tuples = {key: tuple(value) for key, value in values.items() if isinstance(value, list)}
    values.setdefault("title", path.stem)
    values.update(tuples)
    return Study(**values)
