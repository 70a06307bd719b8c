"""Read a study file of any kind. It holds values only: no key can name Python code."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bayes_uq import limits
from bayes_uq.errors import InputError, unknown

STUDY_BYTES = limits.Limit("bytes in a study file", 2**22)

type Test = Callable[[Any], bool]
type Keys = Mapping[str, tuple[Test, str]]  # each key's test, and what it asks for in words


def of(*kinds: type) -> Test:
    return lambda value: type(value) in kinds  # not isinstance, for which true is a whole number


TEXT = of(str), "text in quotes"
WHOLE = of(int), "a whole number"
NUMBER = of(float, int), "a number"
FLAG = of(bool), "true or false"
TABLE = of(dict), "a table"


def read_study(path: Path, keys: Keys, required: Sequence[str] = ()) -> dict[str, Any]:
    try:
        if not path.is_file():
            raise InputError("There is no such file.")
        STUDY_BYTES.check(path.stat().st_size)
        return _checked(tomllib.loads(path.read_text(encoding="utf-8-sig")), keys, required)
    except UnicodeError:
        cause = "It is not UTF-8 text, which TOML requires. Save it as UTF-8."
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        cause = f"It is not valid TOML: {error}."
    except OSError as error:
        cause = f"{error.strerror}."
    except InputError as error:
        cause = str(error)
    raise InputError(f"Cannot read the study {path}. {cause}")


def _checked(values: dict[str, Any], keys: Keys, required: Sequence[str]) -> dict[str, Any]:
    for key, value in values.items():
        if key not in keys:
            raise unknown("key", key, sorted(keys))
        test, expected = keys[key]
        if not test(value):
            raise InputError(f"{key} must be {expected}, not {value!r:.60}.")
    for key in required:
        if key not in values:
            raise InputError(f'It has no {key}. Write {key} = "..." above any table.')
    return values
