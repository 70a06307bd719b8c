"""Results as the plain values that JSON holds. A figure that does not exist is null."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.grouping import icc, location_effects
from bayes_uq.analysis.linearised import linearised_values
from bayes_uq.analysis.recommendation import Recommendation
from bayes_uq.document import plain
from bayes_uq.fits.fit import Fit
from bayes_uq.modelling.parts import BaseModel, HasRows

ANSWER = ("flagged", "verdict", "checks")


def model_values(model: BaseModel) -> dict[str, Any]:
    stated: dict[str, Any] = {"family": "unknown", "response": model.response, "classes": ()}
    counts = {"rows": 0, "dropped_rows": 0}
    if isinstance(model, HasRows):
        stated |= {"family": model.family.name, "classes": model.family.classes}
        counts = {"rows": model.rows, "dropped_rows": model.dropped}
    stated |= {"statement": model.statement(), "priors": model.prior_lines(), "notes": model.notes}
    return plain(counts | {"model": stated | {"data": model.fingerprint}})


def fit_values(fit: Fit, summary: pd.DataFrame | None) -> dict[str, Any]:
    values: dict[str, Any] = {
        "draws": len(fit),
        "seed": fit.seed if fit.made_here else None,
        "passed": fit.passed,
        "checks": [asdict(c) for c in fit.checks],
    }
    values |= {"counts": fit.counts, "notes": fit.notes}
    if summary is not None and fit.model.population < len(fit.model.parameter_names):
        values["effects"] = {"count": len(fit.model.parameter_names) - fit.model.population}
        values["effects"]["listed"] = len(summary) - fit.model.population
    return plain(values | {"parameters": {} if summary is None else summary.to_dict("index")})


def comparison_values(
    result: Compared, advice: Recommendation | None, findings: dict[str, list[str]]
) -> dict[str, Any]:
    methods = {}
    for name, fit in result.fits.items():
        methods[name] = fit_values(fit, result.summaries.get(name)) | {"split": plain(result.splits.get(name, []))}
        if location_effects(fit.model):
            methods[name]["icc"] = plain(icc(fit, result.level).to_dict("index"))
        if result.estimands:
            methods[name]["estimands"] = plain(result.estimates[name].drop(columns="method"))
        if name in result.grades:
            methods[name]["grade"] = plain(result.grades[name])
        if scores := result.scores.get(name):
            kept = {key: getattr(scores, key) for key in ("source", *ANSWER, "calibration", "regions", "notes")}
            methods[name]["scores"] = plain(kept | scores.table.to_dict("index"))
    extra = {"level": result.level, "findings": findings, "skipped": result.skipped}
    extra["effect_table"] = plain(result.effect_tables[result.first.method])
    extra["recommendation"] = plain(advice)
    extra |= plain(linearised_values(result.first, result.level))
    answer = plain({key: getattr(result.model_fit, key) for key in ANSWER}) if result.model_fit else None
    return model_values(result.model) | extra | {"model_fit": answer, "methods": methods}
