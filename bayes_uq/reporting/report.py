"""`report`: any result as one HTML page."""

from pathlib import Path
from typing import Any

from bayes_uq import files
from bayes_uq.analysis.comparison import assemble
from bayes_uq.document import Result
from bayes_uq.errors import InputError, listing
from bayes_uq.fits.fit import Fit
from bayes_uq.reporting.page import write_document


def report(
    result: Result, path: files.PathLike, title: str | None = None, description: str = "", **options: Any
) -> Path:
    """Write a result as one HTML file that opens offline. Nothing is fitted again.

    A single fit is shown as a comparison of one, and takes the `at` and `level` of `compare`.
    """
    if not isinstance(result, Result):
        raise InputError(f"There is no report for a {type(result).__name__}. Give it a fit or the result of compare.")
    if isinstance(result, Fit):
        result = assemble([result], **options)
    elif options:
        raise InputError(
            f"The report of a {type(result).__name__} takes a title and a description, not {listing(options)}."
        )
    return write_document(result.document(), path, title, description)
