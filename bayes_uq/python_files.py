"""Run a Python file that the user named. This is the only place that runs a user's code."""

import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from bayes_uq.errors import InputError


@contextmanager
def running(path: str) -> Iterator[dict[str, Any]]:
    """The file's names. Meanwhile it can import the files beside it, and an error in it is given with its line."""
    sys.path.insert(0, beside := str(Path(path).resolve().parent))
    try:
        with redirect_stdout(sys.stderr):  # standard output may be JSON
            yield runpy.run_path(path)
    except InputError:
        raise
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        where = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"{path!r} raised {type(error).__name__}{where}: {error}") from error
    finally:
        if beside in sys.path:
            sys.path.remove(beside)
