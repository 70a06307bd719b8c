"""Run a study, and write its results into a folder."""

from pathlib import Path
from typing import Any

import bayes_uq
from bayes_uq import files
from bayes_uq.analysis.comparison import Comparison
from bayes_uq.analysis.plain import plain
from bayes_uq.cli.results import JSON_MARKER, write_json
from bayes_uq.methods import registry, storage
from bayes_uq.methods.importance import CORRECTED
from bayes_uq.modelling.base import BaseModel
from bayes_uq.reporting import PAGE_MARKER
from bayes_uq.studies import Study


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
    for name, fit in result.fits.items():
        written.append(storage.save(fit, folder / f"{name}.nc", context | {"caveats": result.caveats(name)}))
    ours = {folder / f"{name}{end}.nc": storage.MARKER for name in registry.METHODS for end in ("", CORRECTED)}
    for path, marker in (ours | {page: PAGE_MARKER}).items():
        if path not in written:
            files.set_aside(path, marker)
    return result, values, written
