"""Build a PyMC model from a function in a Python file. This is the only place that runs a user's code."""

import inspect
import runpy
import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import pandas as pd
import pymc as pm

from bayes_uq.errors import InputError, unknown


def built_by(text: str, data: pd.DataFrame | None) -> pm.Model:
    path, _, name = text.rpartition(":")
    if not name.isidentifier() or not Path(path).is_file():
        raise InputError(
            f"{text!r} should name a Python file that exists and a function in it, as model.py:build does."
        )
    sys.path.insert(0, str(Path(path).resolve().parent))
    try:
        with redirect_stdout(sys.stderr):  # standard output may be JSON
            built = _call(runpy.run_path(path), name, data)
    except InputError:
        raise
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        where = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"{path!r} raised {type(error).__name__}{where}: {error}") from error
    finally:
        sys.path.pop(0)
    if not isinstance(built, pm.Model):
        raise InputError(f"{name} must return a pymc.Model, not {type(built).__name__}.")
    return built


def _call(names: dict[str, Any], name: str, data: pd.DataFrame | None) -> Any:
    if not callable(names.get(name)):
        raise unknown("function", name, [key for key, value in names.items() if inspect.isfunction(value)])
    arguments = [] if data is None else [data]
    try:
        inspect.signature(names[name]).bind(*arguments)
    except TypeError:
        fix = "needs a data file after it" if data is None else "must take the table as its one argument"
        raise InputError(f"The function {name} {fix}.") from None
    return names[name](*arguments)
