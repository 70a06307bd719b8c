"""Grade an approximation against the reference: a verdict on its parameters, its predictions and any other estimand."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.analysis.estimands import Estimand, LinearPredictor, MeanResponse, NoiseVariance, Parameters, Prediction
from bayes_uq.analysis.grading import evidence, reasons
from bayes_uq.analysis.grading.evidence import Pair, Tolerance, Verdict
from bayes_uq.analysis.grading.hardest import hardest_rows
from bayes_uq.analysis.grading.sandwich import Sandwich, sandwich
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.analysis.split import is_probability
from bayes_uq.arrays import Array, spread_out
from bayes_uq.document import Document, Findings, Result
from bayes_uq.errors import InputError, unknown
from bayes_uq.fits.fit import Fit
from bayes_uq.methods.importance import importance_weights
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.numerics.pareto import khat_limit
from bayes_uq.wording import number, percent

MOST_INPUTS = 200
MOST_EFFECTS = 100
CLASS_ROWS = 500
SHOWN = ["quantity", "measure", "value", "error", "floor_low", "floor_high", "tolerance", "verdict"]


USUAL = (Parameters.title, Prediction.title)  # every grade has a verdict on these


@dataclass(frozen=True)
class ClassAgreement:
    """Over training rows: how often the likeliest class is the same, and the mean total variation."""

    rows: int
    agreement: float
    agreement_floor: float
    total_variation: float
    total_variation_floor: float


@dataclass(frozen=True, eq=False, repr=False)
class Grade(Result):
    """A verdict and evidence for each title among the estimands; docs/grades.md describes them.

    The fields are its JSON, which names those of the parameters and the predictions.
    """

    method: str
    parameters: Verdict = field(init=False)
    predictions: Verdict = field(init=False)
    tolerance: Tolerance
    reasons: tuple[str, ...] = ()
    parameter_evidence: pd.DataFrame = field(init=False)
    prediction_evidence: pd.DataFrame = field(init=False)
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    tables: InitVar[Mapping[str, pd.DataFrame] | None] = None
    worst: dict[str, str] = field(default_factory=dict)  # for each verdict, the figure that names it, in words
    error: float = math.nan  # the largest graded difference, where 1 is the tolerance
    error_floor: float = math.nan  # the largest that chance could give
    draws_needed: int | None = None
    khat: float | None = None
    khat_limit: float | None = None
    classes: ClassAgreement | None = None
    sandwich: Sandwich | None = None

    def __post_init__(self, tables: Mapping[str, pd.DataFrame] | None) -> None:
        held = vars(self)
        held.update(tables=tables or {}, verdicts={**dict.fromkeys(USUAL, "not assessable"), **self.verdicts})
        held["parameters"], held["predictions"] = (self.verdicts[title] for title in USUAL)
        held["parameter_evidence"], held["prediction_evidence"] = map(self.evidence, USUAL)

    def evidence(self, title: str) -> pd.DataFrame:
        """A row for each quantity and measure behind `verdicts[title]`."""
        if title not in self.verdicts:
            raise unknown("verdict on", title, self.verdicts)
        return vars(self)["tables"].get(title, pd.DataFrame(columns=SHOWN))

    def lines(self) -> list[str]:
        """The verdicts, the figures behind them and the reasons, a sentence each."""
        lines = [
            f"{part[:1].upper()}{part[1:]}: {verdict}" + (f" ({self.worst[part]})." if part in self.worst else ".")
            for part, verdict in self.verdicts.items()
        ]
        if self.khat is not None:
            lines.append(reasons.khat_line(self.khat, self.khat_limit))
        return [*lines, *self.reasons]

    def document(self) -> Document:
        within = f"within {self.tolerance.mean:g} sd on a mean and {percent(self.tolerance.sd)} on an sd"
        title = f"{self.method} against the reference"
        return Document(title, [Findings(f"{title}, {within}", self.lines())])


def grade(
    fit: Any,
    reference: Any,
    at: Any = None,
    tolerance: Tolerance | tuple[float, float] | None = None,
    estimands: Sequence[Estimand] = (),
) -> Grade:
    """How far `fit` is from `reference`, above the Monte Carlo noise. It says nothing of whether the model fits.

    Each is a Fit, or draws from another tool in any form that `read_draws` takes. Predictions are graded
    at the rows of `at`, and without it over the training rows. Further `estimands` get verdicts of their own.
    """
    tolerance = as_tolerance(tolerance)
    if not all(isinstance(each, Fit) and each.model.has_density for each in (fit, reference)):
        from bayes_uq.analysis.grading.matching import matched

        fit, reference = matched(fit, reference)
    _check_comparable(fit, reference)
    return grade_matched(fit, reference, at, tolerance, estimands)


def grade_matched(fit: Fit, reference: Fit, at: Any, tolerance: Tolerance, estimands: Sequence[Estimand] = ()) -> Grade:
    inputs = _graded_inputs(reference.model, at)
    if len(fit) == 1:
        why = "One member does not estimate the epistemic part, so there is nothing to grade."
        return Grade(fit.method, tolerance, (why,))
    if not reference.passed:
        why = f"The reference failed its checks ({'; '.join(reference.problems)}), so nothing is graded against it."
        return Grade(fit.method, tolerance, (why,))
    most = min(MOST_INPUTS, 1 + 10_000_000 // max(len(fit), len(reference)))
    chosen, searched = hardest_rows(fit, reference, inputs.rows, most)
    with np.errstate(all="ignore"):
        rows = {
            Parameters.title: _parameter_rows(fit, reference),
            Prediction.title: _prediction_rows(fit, reference, inputs, chosen),
        }
        for estimand in estimands:
            rows.setdefault(estimand.title, []).append(Pair.of(estimand, fit, reference).differences())
        picked_from = {Prediction.title: max(1, searched) / max(1, len(chosen))}
        tables = {
            title: evidence.judge(pd.concat(own, ignore_index=True), tolerance, picked_from.get(title, 1))
            for title, own in rows.items()
            if own
        }
    verdicts = {part: evidence.overall(table) for part, table in tables.items()}
    graded = pd.concat([table[table["graded"]] for table in tables.values()])
    result = Grade(
        fit.method,
        tolerance,
        verdicts={part: verdict for part, (verdict, _) in verdicts.items()},
        tables={part: table[SHOWN] for part, table in tables.items()},
        worst={part: _in_words(row) for part, (_, row) in verdicts.items() if row is not None},
        error=float(graded["size"].max()),
        error_floor=float(graded["floor_size"].max()),
        classes=_class_agreement(fit, reference)
        if reference.model.predicts and reference.model.family.takes_classes
        else None,
    )
    if "log_q" in fit.stats:
        result = replace(result, khat=importance_weights(fit)[1], khat_limit=khat_limit(len(fit)))
    open_tables = [table for part, table in tables.items() if verdicts[part][0] == "inconclusive"]
    return _explained(result, fit, reference, open_tables)


def _graded_inputs(model: BaseModel, at: Any) -> Inputs:
    """The few rows that a split shows by default are too easy to vouch for the rest."""
    given = at.given if isinstance(at, Inputs) else at is not None
    return Inputs.training(model) if model.predicts and not given else Inputs.of(model, at)


def as_tolerance(tolerance: Tolerance | tuple[float, float] | None) -> Tolerance:
    if isinstance(tolerance, tuple | list) and len(tolerance) == 2:
        return Tolerance(*tolerance)
    if tolerance is None or isinstance(tolerance, Tolerance):
        return tolerance or Tolerance()
    raise InputError(f"A tolerance is a pair such as (0.25, 0.15), for means and for sds, not {tolerance!r}.")


def _check_comparable(fit: Fit, reference: Fit) -> None:
    ours, theirs = fit.model, reference.model
    if ours.fingerprint != theirs.fingerprint:
        raise InputError("The two fits are of different data, so one cannot be graded against the other.")
    if (ours.predicts and ours.family != theirs.family) or (
        theirs.identified and ours.parameter_names != theirs.parameter_names
    ):
        raise InputError("The two fits are of different models, so one cannot be graded against the other.")


def _explained(result: Grade, fit: Fit, reference: Fit, open_tables: list[pd.DataFrame]) -> Grade:
    found = reasons.caveats(fit, reference) + ([] if fit.model.has_density else list(fit.model.notes))
    needed = None
    if open_tables:
        growth, reference_growth = np.max([evidence.growth_needed(table) for table in open_tables], axis=0)
        if len(fit) < evidence.FEWEST_FOR_DIRECTIONS and result.parameters == "inconclusive":
            growth *= 2  # with more draws the worst directions are graded too, on half of them
        needed = _round_up(len(fit) * growth)
        found.append(
            reasons.too_few(fit, needed, _round_up(len(reference) * reference_growth) if reference_growth > 1 else None)
        )
    verdicts, gap = set(result.verdicts.values()), None
    if reference.model.identified and reference.model.has_density and verdicts - {"agrees", "not assessable"}:
        gap = sandwich(fit, result.tolerance)
        found += reasons.causes(fit, reference, result.tolerance, gap, verdicts)
    return replace(result, reasons=tuple(found), draws_needed=needed, sandwich=gap)


def _round_up(count: float) -> int:
    step = 10 ** max(0, math.floor(math.log10(count)) - 1)
    return min(math.ceil(count / step) * step, limits.DRAWS.most)


def _parameter_rows(fit: Fit, reference: Fit) -> list[pd.DataFrame]:
    if not reference.model.identified:
        return []
    model = reference.model
    pair = Pair.of(Parameters.with_effects(model, MOST_EFFECTS), fit, reference)
    effects = pair.names[model.population :]
    rows = [table.assign(effect=table["quantity"].isin(effects)) for table in (pair.moments(), pair.wasserstein())]
    ours, theirs = map(_leading, (fit, reference))
    if effects:  # what a method holds constant is named by itself, and not as a direction
        varies = np.ptp(ours, axis=0) > 0
        ours, theirs = ours[:, varies], theirs[:, varies]
    if directions := Pair(fit, reference, ours, theirs, pair.names[: model.population]).worst_directions():
        rows.append(directions.moments().iloc[[0, 4, 5]])  # the first one's shift, and the others' sd ratios
    return rows


def _leading(fit: Fit) -> Array:
    """The draws of theta without any effects."""
    effects = len(fit.model.parameter_names) - fit.model.population
    return fit.draws[:, : fit.model.size - effects]


def _prediction_rows(fit: Fit, reference: Fit, inputs: Inputs, chosen: Array) -> list[pd.DataFrame]:
    """The linear predictors are graded, and the noise of y unless y is a class. The rest is only shown."""
    if not len(chosen):
        return []
    family = reference.model.family
    linked = family.link != "identity"
    graded: list[tuple[type[Prediction], bool]] = [(LinearPredictor, True)] if linked else []
    graded += [(MeanResponse, not linked), (NoiseVariance, not is_probability(family))]
    where = family, inputs.rows.iloc[chosen], inputs.labels(chosen)
    return [Pair.of(kind(*where), fit, reference).differences(counts) for kind, counts in graded]


def _class_agreement(fit: Fit, reference: Fit) -> ClassAgreement:
    model = reference.model
    rows = model.data.iloc[spread_out(model.rows, CLASS_ROWS)]
    ours = np.hstack([p.probabilities().mean(axis=1) for _, p in fit.predict(rows)])
    blocks = (p.probabilities() for _, p in reference.predict(rows))
    theirs, sd = np.concatenate([[block.mean(axis=1), block.std(axis=1)] for block in blocks], axis=2)
    noise = 1.96 * sd * math.sqrt(sum(1 / each.effective(_leading(each)).min() for each in (fit, reference)))
    second, first = np.sort(theirs, axis=0)[-2:]
    return ClassAgreement(
        rows=len(rows),
        agreement=float(np.mean(ours.argmax(axis=0) == theirs.argmax(axis=0))),
        agreement_floor=float(np.mean(first - second > 2 * noise.max(axis=0))),
        total_variation=float(np.abs(ours - theirs).sum(axis=0).mean() / 2),
        total_variation_floor=float(noise.sum(axis=0).mean() / 2),
    )


def _in_words(row: pd.Series) -> str:
    if row["measure"] == evidence.SHIFT:
        return (
            f"worst: {row['quantity']} is off by {abs(row['value']):.2f} sd; chance gives up to {row['floor_high']:.2f}"
        )
    if row["value"] == 0:
        return f"worst: {row['quantity']} is held at one value"
    chance = f"chance gives {row['floor_low']:.2f} to {row['floor_high']:.2f}"
    return f"worst: the sd of {row['quantity']} is {number(row['value'])} times the reference's; {chance}"
