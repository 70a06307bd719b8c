"""Run a study, and write its results into a folder."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import bayes_uq
from bayes_uq import files
from bayes_uq.analysis.comparison import Comparison
from bayes_uq.analysis.plain import plain
from bayes_uq.cli.results import JSON_MARKER, write_json
from bayes_uq.errors import InputError
from bayes_uq.methods import registry, storage
from bayes_uq.methods.importance import CORRECTED
from bayes_uq.modelling.base import BaseModel
from bayes_uq.reporting import PAGE_MARKER
from bayes_uq.studies import Study

STALE = ".stale"


def run_study(
    study: Study, model: BaseModel, folder: Path, with_report: bool
) -> tuple[Comparison, dict[str, Any], list[Path]]:
    """The comparison, its plain values, and the files written. A foreign file is refused before any fitting."""
    page, results = folder / "report.html", folder / "results.json"
    outputs = {results: JSON_MARKER} | {folder / f"{name}.nc": storage.MARKER for name in study.method_names(model)}
    for path, marker in (outputs | ({page: PAGE_MARKER} if with_report else {})).items():
        files.check_writable(path, marker)
    result = study.compare(model)
    values, written = result.to_dict(), []
    # The slow report comes first, so that Ctrl-C during it leaves the whole of an earlier run in place.
    if with_report:
        written.append(bayes_uq.report(result, page, study.title, description=study.description))
    context = {key: getattr(study, key) for key in ("title", "description", "level", "tolerance")}
    context |= {"skipped": result.skipped, "at": None if study.at is None else plain(result.at.to_dict("list"))}
    written.append(write_json(results, values))
    written += [storage.save(fit, folder / f"{name}.nc", context) for name, fit in result.fits.items()]
    ours = {folder / f"{name}{end}.nc": storage.MARKER for name in registry.METHODS for end in ("", CORRECTED)}
    for path, marker in (ours | {page: PAGE_MARKER}).items():
        if path not in written and path.is_file():
            _set_aside(path, marker)
    return result, values, written


def _set_aside(path: Path, marker: bytes) -> None:
    """Rename an earlier run's file, so that it is neither lost nor taken for this run's. Others' files stay."""
    stale = path.with_name(path.name + STALE)
    with suppress(InputError):
        files.check_writable(path, marker)
        files.check_writable(stale, marker)
        path.replace(stale)
