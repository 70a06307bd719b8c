"""Run a study, and write a comparison or an Arrhenius fit into a folder, with all that rebuilds its report."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bayes_uq
from bayes_uq.analysis.comparison import Comparison
from bayes_uq.cli.packing import packed
from bayes_uq.cli.results import Outputs, Written
from bayes_uq.document import plain
from bayes_uq.io import saved as storage
from bayes_uq.modelling.origin import density_probe
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.streams import digest
from bayes_uq.studies import Study

if TYPE_CHECKING:
    from bayes_uq.kinetics.result import Kinetics


def run_study(
    study: Study, model: BaseModel, folder: Path, with_report: bool
) -> tuple[Comparison, dict[str, Any], Written]:
    """The comparison, its plain values, and the files written. A foreign file is refused before any fitting."""
    outputs = Outputs(folder, with_report, study.method_names(model))
    result = study.compare(model)
    page = {"title": study.title, "description": study.description}
    kept = {"tolerance": study.tolerance} | ({"at": None} if study.at is None else {})
    values = result.to_dict() | {"identity": digest(density_probe(model))}
    return result, values, _write(outputs, result, result, values, page, kept)


def write_kinetics(outputs: Outputs, result: "Kinetics", page: Mapping[str, Any]) -> Written:
    values = result.to_dict()
    return _write(outputs, result, result.comparison, values, page, {"arrhenius": values["arrhenius"]})


def _write(
    outputs: Outputs,
    result: "Comparison | Kinetics",
    comparison: Comparison,
    values: Mapping[str, Any],
    page: Mapping[str, Any],
    kept: Mapping[str, Any],
) -> Written:
    shared = {"level": comparison.level, "skipped": comparison.skipped, "at": plain(comparison.at.to_dict("list"))}
    fits = {}
    for name, fit in comparison.fits.items():
        own = {"caveats": result.caveats(name), "unscored": comparison.unscored.get(name)}
        own["scores"] = packed(comparison.scores.get(name))
        fits[name] = partial(storage.save, fit, context={**page, **shared, **kept, **own}, pointwise=fit.traits.exact)
    return outputs.write(values, lambda path: bayes_uq.report(result, path, **page), fits)
