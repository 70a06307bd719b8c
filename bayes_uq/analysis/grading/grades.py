"""Grade an approximation: a verdict on its parameters, their joint posterior, its predictions and each estimand."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import InitVar, dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.analysis.estimands import (
    Estimand,
    LinearPredictor,
    MeanResponse,
    NoiseVariance,
    Parameters,
    Prediction,
    as_estimands,
)
from bayes_uq.analysis.grading import directions, evidence, reasons, sizes
from bayes_uq.analysis.grading.classes import ClassAgreement, class_chances
from bayes_uq.analysis.grading.evidence import ADVERSE, Pair, Tolerance, Verdict
from bayes_uq.analysis.grading.hardest import hardest_rows
from bayes_uq.analysis.grading.sandwich import Sandwich, sandwich
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.analysis.split import is_probability
from bayes_uq.arrays import Array
from bayes_uq.document import Document, Findings, Result
from bayes_uq.errors import InputError, NotApplicable, unknown
from bayes_uq.fits.fit import Fit
from bayes_uq.methods.importance import importance_weights
from bayes_uq.modelling.density import LatentEffects
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.numerics.pareto import khat_limit
from bayes_uq.wording import percent

MOST_INPUTS, FEWEST_INPUTS = 200, 21
GIVEN_CELLS, TRAINING_CELLS = 10_000_000, 200_000  # draws times the rows in the evidence
MOST_EFFECTS = 100
MOST_EACH, MOST_REDRAWN, REDRAWN_CELLS = 10, 8000, 5_000_000
WEIGHT_CELLS, FEWEST_WEIGHTS = 20_000_000, 1000  # draws times rows, for k-hat; each draw takes a pass over the rows
SHOWN = ["quantity", "measure", "value", "error", "floor_low", "floor_high", "tolerance", "verdict", "size", "holds"]
JOINT = "joint"
USUAL = (Parameters.title, JOINT, Prediction.title)  # every grade has a verdict on these


@dataclass(frozen=True, eq=False, repr=False)
class Grade(Result):
    """A verdict and evidence for each title among the estimands; docs/grades.md describes them.

    The fields are its JSON, which names those that every grade has.
    """

    method: str
    parameters: Verdict = field(init=False)
    joint: Verdict = field(init=False)
    predictions: Verdict = field(init=False)
    tolerance: Tolerance
    reasons: tuple[str, ...] = ()
    parameter_evidence: pd.DataFrame = field(init=False)
    joint_evidence: pd.DataFrame = field(init=False)
    prediction_evidence: pd.DataFrame = field(init=False)
    estimand_evidence: dict[str, pd.DataFrame] = field(init=False)
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    tables: InitVar[Mapping[str, pd.DataFrame] | None] = None
    worst: dict[str, str] = field(default_factory=dict)  # for each verdict, the figure that names it, in words
    holds: dict[str, float] = field(default_factory=dict)  # there, the posterior's share in the method's 95% interval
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
        held["parameters"], held["joint"], held["predictions"] = (self.verdicts[title] for title in USUAL)
        held["parameter_evidence"], held["joint_evidence"], held["prediction_evidence"] = map(self.evidence, USUAL)
        held["estimand_evidence"] = {title: self.evidence(title) for title in self.verdicts if title not in USUAL}

    def evidence(self, title: str) -> pd.DataFrame:
        """A row for each quantity and measure behind `verdicts[title]`."""
        if title not in self.verdicts:
            raise unknown("verdict on", title, self.verdicts)
        tables = vars(self)["tables"]
        return tables[title] if title in tables else pd.DataFrame(columns=SHOWN)

    def lines(self) -> list[str]:
        """The verdicts, the figures behind them and the reasons, a sentence each."""
        lines = [
            f"{sizes.heading(part)}: {verdict}" + (f" ({self.worst[part]})." if part in self.worst else ".")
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
    estimands: Any = (),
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
    return Grading(fit, reference, at, tolerance, as_estimands(reference.model, estimands)).grade()


@dataclass(frozen=True, eq=False)
class Grading:
    """Two fits of one model. Each verdict's table is made when it is asked for, and `grade` adds all that is shown."""

    fit: Fit
    reference: Fit
    at: Any
    tolerance: Tolerance
    estimands: Sequence[Estimand] = ()
    known: dict[tuple[Hashable, Fit], Array] = field(default_factory=dict)  # what gradings can share, by its name
    _tables: dict[str, Array | None] = field(default_factory=dict)

    @property
    def titles(self) -> list[str]:
        return list(dict.fromkeys([*USUAL, *(estimand.title for estimand in self.estimands)]))

    @property
    def possible(self) -> bool:
        return len(self.fit) > 1 and self.reference.passed

    def table(self, title: str) -> Array | None:
        """The judged rows of one verdict, unless it has none."""
        if title not in self._tables:
            with np.errstate(all="ignore"):
                rows = self._rows(title) if self.possible else []
            self._tables[title] = self.judged(rows, self._picked_from(title)) if rows else None
        return self._tables[title]

    def judged(self, rows: list[Array], picked_from: float = 1.0) -> Array:
        table, looks = np.concatenate(rows), "first_draws" in self.fit.counts
        with np.errstate(all="ignore"):
            return evidence.judge(table, self.tolerance, picked_from, looks)

    def _rows(self, title: str) -> list[Array]:
        fit, reference, model, rows = self.fit, self.reference, self.reference.model, []
        if self._of_parameters(title):
            table = Pair.of(Parameters.with_effects(model, MOST_EFFECTS), fit, reference).differences()
            table["effect"] = table["column"] >= model.population
            rows.append(table)
        if title == JOINT and model.identified and (pair := directions.worst_directions(fit, reference)):
            table = pair.differences()  # of which the first direction's shift counts, and the others' sd ratios
            rows.append(table[(table["measure"] == evidence.SHIFT) == (table["column"] == 0)])
        if title == Prediction.title:
            rows += prediction_rows(self._predicting, reference, *self._hardest[:2])
        for place, estimand in enumerate(self.estimands):
            with suppress(NotApplicable):
                if estimand.title == title:
                    values = [self._shared(place, estimand.values, each) for each in (fit, reference)]
                    rows.append(Pair.of(estimand, fit, reference, values=values).differences())
        return rows

    def _shared(self, name: Hashable, compute: Callable[[Fit], Array], fit: Fit) -> Array:
        if (name, fit) not in self.known:
            self.known[name, fit] = compute(fit)
        return self.known[name, fit]

    @cached_property
    def _predicting(self) -> Fit:
        """A member has one draw of the known groups' effects, whose noise fills its predictions. More are cheap."""
        fit = self.fit
        each = min(MOST_EACH, MOST_REDRAWN // len(fit), REDRAWN_CELLS // fit.theta.size)
        if each < 2 or not (fit.traits.draws_groups and "first_draws" in fit.counts):
            return fit
        if not isinstance(density := fit.model.density, LatentEffects) or density.clusters is None:
            return fit
        theta = density.with_own_groups(fit.draws, each, fit.stream("groups"))
        return replace(fit, theta=theta[None], correlated=True)

    @cached_property
    def _hardest(self) -> tuple[Inputs, Array, int]:
        """The inputs, the positions of those that are graded, and how many were searched for them."""
        inputs, draws = _graded_inputs(self.reference.model, self.at), max(len(self.fit), len(self.reference))
        most = min(MOST_INPUTS, 1 + GIVEN_CELLS // draws)
        most = most if inputs.given else min(most, max(FEWEST_INPUTS, TRAINING_CELLS // draws))
        return inputs, *hardest_rows(self._predicting, self.reference, inputs.rows, most)

    def _picked_from(self, title: str) -> float:
        return max(1, self._hardest[2]) / max(1, len(self._hardest[1])) if title == Prediction.title else 1

    def _shown(self, title: str, table: Array) -> pd.DataFrame:
        """The judged rows, then those that are never graded."""
        with np.errstate(all="ignore"):
            rows = [table["pair"][0].wasserstein()] if self._of_parameters(title) else []
            if title == Prediction.title:
                rows += prediction_rows(self._predicting, self.reference, *self._hardest[:2], graded=False)
        if rows:  # their noise floors are those of the graded rows' number
            shown = self.judged([table, *rows], self._picked_from(title))[-sum(map(len, rows)) :]
            table = np.concatenate([table, shown])
        return pd.DataFrame(
            {key: table[key] for key in SHOWN} | {"size": np.where(table["graded"], table["size"], np.nan)}
        )

    def _of_parameters(self, title: str) -> bool:
        return title == Parameters.title and self.reference.model.identified

    def grade(self) -> Grade:
        fit, reference = self.fit, self.reference
        verdicts: dict[str, Verdict] = dict.fromkeys(self.titles, "not assessable")
        tables = {title: evidence.with_holds(own) for title in self.titles if (own := self.table(title)) is not None}
        if not tables:
            why = () if self.possible else (reasons.ungraded(fit, reference),)
            return Grade(fit.method, self.tolerance, why, verdicts=verdicts)
        found = {title: evidence.overall(table) for title, table in tables.items()}
        worst = {title: row for title, (_, row) in found.items() if row is not None}
        verdicts |= {title: verdict for title, (verdict, _) in found.items()}
        graded = np.concatenate([table[table["graded"]] for table in tables.values()])
        needed, too_few = self._needed(verdicts, [tables[own] for own in worst if verdicts[own] == "inconclusive"])
        (gap, causes), (khat, limit) = self._causes(verdicts, worst), _khat(fit)
        notes = () if fit.model.has_density else fit.model.notes
        return Grade(
            fit.method,
            self.tolerance,
            (*reasons.caveats(fit, reference), *notes, *too_few, *causes),
            verdicts=verdicts,
            tables={title: self._shown(title, table) for title, table in tables.items()},
            worst={
                title: sizes.in_figures(row, tables[title], title != JOINT, self._of_parameters(title))
                for title, row in worst.items()
            },
            holds={title: float(row["holds"]) for title, row in worst.items()},
            error=float(np.fmax.reduce(graded["size"], initial=np.nan)),
            error_floor=float(np.fmax.reduce(graded["floor_size"], initial=np.nan)),
            draws_needed=needed,
            khat=khat,
            khat_limit=limit,
            classes=self._classes(),
            sandwich=gap,
        )

    def _classes(self) -> ClassAgreement | None:
        fits = self.fit.ordinary, self.reference.ordinary
        if not (fits[1].model.predicts and fits[1].model.family.takes_classes):
            return None
        (ours, _), (theirs, sd) = (self._shared("classes", class_chances, each) for each in fits)
        draws = [each.effective(directions.leading(each)).min() for each in fits]
        return ClassAgreement.of(ours, theirs, sd * math.sqrt(1 / draws[0] + 1 / draws[1]))

    def _needed(self, verdicts: Mapping[str, Verdict], open_tables: list[Array]) -> tuple[int | None, list[str]]:
        """The draws that would settle the inconclusive tables, and the sentence that says so."""
        if not open_tables:
            return None, []
        growth, reference_growth = np.max([evidence.growth_needed(table) for table in open_tables], axis=0)
        if len(self.fit) < directions.FEWEST_DRAWS and verdicts[Parameters.title] == "inconclusive":
            growth *= 2  # with more draws the worst directions are graded too, on half of them
        needed = _round_up(len(self.fit) * growth)
        also = _round_up(len(self.reference) * reference_growth) if reference_growth > 1 else None
        return needed, [reasons.too_few(self.fit, needed, also)]

    def _causes(
        self, verdicts: Mapping[str, Verdict], worst: Mapping[str, evidence.Row]
    ) -> tuple[Sandwich | None, list[str]]:
        model, given = self.reference.model, set(verdicts.values())
        if not (model.identified and model.has_density and given & {*ADVERSE, "inconclusive"}):
            return None, []
        gap = sandwich(self.fit, self.tolerance)
        adverse = {title: worst[title] for title in worst if verdicts[title] in ADVERSE}
        joint = [adverse.pop(JOINT)] if JOINT in adverse else []
        rows = [adverse[title] for title in sorted(adverse, key=USUAL.__contains__)]  # the user's own first
        causes = partial(reasons.causes, tolerance=self.tolerance, gap=gap, verdicts=given)
        return gap, causes(rows) or causes(joint)


def _khat(fit: Fit) -> tuple[float | None, float | None]:
    """And its limit, for draws that come with their density."""
    if "log_q" not in fit.stats:
        return None, None
    rows = max(fit.model.rows, 1) if fit.model.has_density else 1
    some = fit.thinned(max(FEWEST_WEIGHTS, WEIGHT_CELLS // rows))
    return importance_weights(some)[1], khat_limit(len(some))


def _graded_inputs(model: BaseModel, at: Any) -> Inputs:
    """The few rows that a split shows by default are too easy to stand for the rest."""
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


def _round_up(count: float) -> int:
    step = 10 ** max(0, math.floor(math.log10(count)) - 1)
    return min(math.ceil(count / step) * step, limits.DRAWS.most)


def prediction_rows(fit: Fit, reference: Fit, inputs: Inputs, chosen: Array, graded: bool = True) -> list[Array]:
    """The linear predictors are graded, and the noise of y unless y is a class. The rest is only shown."""
    if not len(chosen):
        return []
    family = reference.model.family
    linked = family.link != "identity"
    kinds: list[tuple[type[Prediction], bool]] = [(LinearPredictor, True)] if linked else []
    kinds += [(MeanResponse, not linked), (NoiseVariance, not is_probability(family))]
    where = family, inputs.rows.iloc[chosen], inputs.labels(chosen)
    return [Pair.of(kind(*where), fit, reference, graded).differences() for kind, own in kinds if own == graded]
