"""The code of a user's method: which modules must travel with it, and a digest that tells when it has changed."""

import hashlib
import inspect
import os
import site
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def own_modules(run: Any) -> list[ModuleType]:
    """A method's module, unless that is installed, and the modules that were loaded from beside it."""
    function, module = getattr(run, "func", run), inspect.getmodule(run)
    file = function.__code__.co_filename if isinstance(function, FunctionType) else _file(module)
    if not _is_own(file):
        return []
    folder = Path(file).absolute().parent
    beside = [own for own in list(sys.modules.values()) if _is_own(_file(own)) and Path(_file(own)).parent == folder]
    return [own for own in {*beside, module} if own and _is_own(_file(own)) and own.__name__ in sys.modules]


def _file(module: object) -> str:
    return (vars(module).get("__file__") or "") if isinstance(module, ModuleType) else ""


def _is_own(file: str) -> bool:
    package = f"{Path(__file__).parents[1]}{os.sep}"
    installed = (*site.getsitepackages(), site.getusersitepackages(), sys.base_prefix + "/lib/python", package)
    return bool(file) and not file.startswith((*installed, "<frozen"))


def code_digest(run: Any) -> str:
    """Of a method's code, the values bound to it, and the user's own functions and constants that it names."""
    parts = portable([getattr(run, "keywords", None), _parts(run, set())])
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _parts(value: Any, seen: set[int]) -> Any:
    """Lists and dicts are left out, since a method may keep its counts or a cache in them."""
    function = getattr(value, "func", value)
    if not isinstance(function, FunctionType):
        return None if isinstance(value, list | dict) else value
    if id(function) in seen or (seen and not _is_own(function.__code__.co_filename)):
        return function.__qualname__
    seen.add(id(function))
    names = sorted(set(_names(function.__code__)))
    named = [function.__globals__[name] for name in names if name in function.__globals__]
    named += [vars(own).get(name) for own in named if _is_own(_file(own)) for name in names]
    named += [cell.cell_contents for cell in function.__closure__ or ()]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, [_parts(own, seen) for own in named]]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    yield from (name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner))


def portable(value: Any) -> Any:
    """What JSON can hold of a value, the same in every process; of other objects, only their type."""
    if isinstance(value, Mapping):
        return {str(key): portable(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [portable(item) for item in value]
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, portable(value.co_consts)]
    return value if isinstance(value, str | int | float | None) else type(value).__name__
