"""Read a study file of any kind. It holds values only: no key can name Python code."""

import tomllib
from collections.abc import Iterable, Mapping
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Annotated, Any

import msgspec

from bayes_uq import limits
from bayes_uq.errors import InputError, unknown
from bayes_uq.tables.options import READING

STUDY_BYTES = limits.Limit("bytes in a study file", 2**22)

# What a key takes: a type, which msgspec enforces, and the same in words.
Text = Annotated[str | None, "text in quotes"]
File = Annotated[str, "a file's name in quotes"]
Whole = Annotated[int | None, "a whole number"]
Number = Annotated[float, "a number"]
TextOrNumber = Annotated[str | int | float | None, "text in quotes or a number"]
Flag = Annotated[bool, "true or false"]
AnyTable = Annotated[Mapping[str, Any], "a table"]
Methods = Annotated[tuple[str, ...] | None, 'a list such as ["laplace", "bootstrap"]']
StatedPriors = Annotated[str | Mapping[str, str] | None, '"flat", or a table such as {x = "Normal(0, 1)"}']

_WORDS = {str: "text in quotes", int: "a whole number", list: "a list", bool: "true or false"}
_READING_KEYS: dict[str, Any] = {
    name: Annotated[reduce(or_, option.stated), " or ".join(map(_WORDS.__getitem__, option.stated))]
    for name, option in READING.items()
}


def read_study(path: Path, keys: Mapping[str, Any], required: Iterable[str] = ()) -> dict[str, Any]:
    """The file's values. Beside these keys, every study takes the options of `read_table`."""
    try:
        values = {key: _checked(key, value, {**keys, **_READING_KEYS}) for key, value in _parsed(path).items()}
        for key in (key for key in required if key not in values):
            raise InputError(f'It has no {key}. Write {key} = "..." above any table.')
        return values
    except UnicodeError:
        cause = "It is not UTF-8 text, which TOML requires. Save it as UTF-8."
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        cause = f"It is not valid TOML: {error}."
    except OSError as error:
        cause = f"{error.strerror}."
    except InputError as error:
        cause = str(error)
    raise InputError(f"Cannot read the study {path}. {cause}")


def has_key(path: Path, key: str) -> bool:
    """False too of a file that cannot be read, for `read_study` to say why."""
    try:
        return key in _parsed(path.expanduser())
    except (OSError, ValueError, RecursionError):
        return False


def _parsed(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError("There is no such file.")
    STUDY_BYTES.check(path.stat().st_size)
    return msgspec.to_builtins(tomllib.loads(path.read_text(encoding="utf-8-sig")))  # dates become text


def _checked(key: str, value: Any, keys: Mapping[str, Any]) -> Any:
    if key not in keys:
        raise unknown("key", key, sorted(keys))
    try:
        return msgspec.convert(value, keys[key])
    except msgspec.ValidationError:
        raise InputError(f"{key} must be {keys[key].__metadata__[0]}, not {value!r:.60}.") from None


def take(values: dict[str, Any], keys: Iterable[str] = READING) -> dict[str, Any]:
    """Remove these keys from a study's values, and give them; unless told, the options of `read_table`."""
    return {key: values.pop(key) for key in keys if key in values}
