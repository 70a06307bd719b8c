"""From saved fits back to the result that they were part of, and what that lacks beside the run's own record."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_uq.analysis.checking.scores import Scores
from bayes_uq.analysis.comparison import Comparison, assemble
from bayes_uq.analysis.estimands import Parameters
from bayes_uq.cli.options import given
from bayes_uq.cli.packing import unpacked
from bayes_uq.cli.results import Plain
from bayes_uq.errors import listing
from bayes_uq.fits.fit import Fit
from bayes_uq.kinetics.arrhenius import kinetics_of
from bayes_uq.kinetics.result import Kinetics

type Saved = tuple[Fit, dict[str, Any]]  # a fit and its context


@dataclass(frozen=True)
class Rebuilt:
    result: Comparison | Kinetics
    comparison: Comparison
    title: str | None
    description: str
    caveats: list[str]  # what was found then, and cannot be found again from these fits

    def lacks(self, record: Plain) -> list[str]:
        """What the recorded run had and this has not, each with its cause."""
        fits, scores, methods = self.comparison.fits, self.comparison.scores, record["methods"]
        if (record["rows"] and not self.comparison.model.has_density) or any(
            own["split"] and name in fits and name not in self.comparison.splits for name, own in methods.items()
        ):
            return ["all that needs the model, since a saved fit holds no code (give --model FILE.py:FUNCTION)"]
        absent = [name for name in methods if name not in fits]
        lost = {
            own["scores"]["source"]
            for name, own in methods.items()
            if name in fits and "scores" in own and getattr(scores.get(name), "source", "") != own["scores"]["source"]
        }
        return [
            *[f"the fit{'s' * (len(absent) > 1)} by {listing(absent)}"] * bool(absent),
            *(f"the scores by {source}, which these fits do not keep" for source in sorted(lost)),
        ]


def is_recorded(fit: Fit, record: Plain) -> bool:
    """Whether a fit is one of those that the record describes."""
    own = record.get("methods", {}).get(fit.method)
    if own is None or own["draws"] != len(fit):
        return False
    if not fit.model.has_density:
        return True  # only its draws were read, which `lacks` reports
    medians = {name: row["median"] for name, row in own["parameters"].items() if row["median"] is not None}
    return (
        (record["model"]["data"], own["seed"]) == (fit.model.fingerprint, fit.seed)
        and medians.keys() <= set(fit.model.parameter_names)
        and np.allclose(
            np.median(Parameters(list(medians)).values(fit), axis=0), list(medians.values()), rtol=1e-3, atol=1e-12
        )
    )


def rebuilt(loaded: Sequence[Saved], record: Plain) -> Rebuilt:
    """`record` is that of the fits' own run, or empty. It stands in for what older fits do not keep."""
    context = min(loaded, key=lambda pair: not pair[0].traits.exact)[1]
    kept = given(**{key: context.get(key) for key in ("at", "level", "tolerance", "skipped", "estimands")})
    comparison = _with_scores(assemble([fit for fit, _ in loaded], **kept), loaded)
    stated = context.get("arrhenius") or record.get("arrhenius")
    result = kinetics_of(comparison, stated) or comparison
    # Without the reference nothing can be graded or checked again, so what was found then has to stand.
    alarms = [check["text"] for check in (stated or {}).get("checks", {}).values() if check["flagged"]]
    earlier = [*alarms, *(str(line) for _, own in loaded for line in own.get("caveats", []))]
    caveats = [] if comparison.reference else list(dict.fromkeys(earlier))
    return Rebuilt(result, comparison, context.get("title"), context.get("description", ""), caveats)


def _with_scores(comparison: Comparison, loaded: Sequence[Saved]) -> Comparison:
    """Scores in folds or on a test set cannot be had again without refits or that file."""
    scores, unscored = dict(comparison.scores), dict(comparison.unscored)
    for fit, context in loaded:
        if context.get("unscored"):
            scores.pop(fit.method, None)
            unscored[fit.method] = context["unscored"]
        elif context.get("scores"):
            with suppress(LookupError, TypeError, ValueError):  # kept in another form, which `lacks` reports
                scores[fit.method] = unpacked(context["scores"], Scores)
                unscored.pop(fit.method, None)
    return replace(comparison, scores={n: scores[n] for n in comparison.fits if n in scores}, unscored=unscored)
