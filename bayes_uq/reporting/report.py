"""`report`: any result as one HTML page."""

from functools import singledispatch
from pathlib import Path
from typing import Any

from bayes_uq import files
from bayes_uq.analysis.comparison import assemble
from bayes_uq.document import Result
from bayes_uq.errors import InputError
from bayes_uq.fits.fit import Fit
from bayes_uq.reporting.page import write_document


@singledispatch
def report(result: Any, path: files.PathLike, title: str | None = None, **options: Any) -> Path:
    """Write a result as one HTML file that opens offline. Nothing is fitted again.

    A comparison also takes a `description`, and a single fit the `at` and `level` of `compare`.
    """
    if isinstance(result, Result):
        description = options.pop("description", "")
        return write_document(result.document(**options), path, title, description)
    raise InputError(f"There is no report for a {type(result).__name__}. Give it a fit or the result of compare.")


@report.register
def _fit(result: Fit, path: files.PathLike, title: str | None = None, description: str = "", **options: Any) -> Path:
    return report(assemble([result], **options), path, title, description=description)
