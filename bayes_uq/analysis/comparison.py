"""Several methods on one model, side by side with the reference."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from inspect import signature
from typing import Any

import pandas as pd

from bayes_uq.analysis import findings
from bayes_uq.analysis.checking.groupings import named_grouping
from bayes_uq.analysis.checking.scoring import checked_folds, score
from bayes_uq.analysis.checking.sensitivity import prior_findings
from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.estimands import Estimand, as_estimands
from bayes_uq.analysis.grading.evidence import Tolerance
from bayes_uq.analysis.grading.grades import Grade, Grading, as_tolerance, grade
from bayes_uq.analysis.grading.settling import Settling
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.analysis.naming import rewording
from bayes_uq.analysis.paragraph import paragraph
from bayes_uq.analysis.plain import comparison_values
from bayes_uq.analysis.recommendation import Recommendation, recommend
from bayes_uq.analysis.sections.outline import comparison_document
from bayes_uq.analysis.sections.paper import paper_tables
from bayes_uq.analysis.split import split
from bayes_uq.analysis.tidy import tidy_table
from bayes_uq.document import Document, Result, Table, reworded
from bayes_uq.errors import InputError, NotApplicable, unknown
from bayes_uq.fits.fit import Fit
from bayes_uq.methods import registry
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.wording import LEVEL, tails

REFERENCE = "nuts"


class Comparison(Compared, Result):
    """Fits of one model by several methods, with their splits, grades and scores."""

    def caveats(self, method: str) -> list[str]:
        """What whoever uses this method's fit by itself should be told."""
        return findings.caveats(self, method)

    @cached_property
    def recommendation(self) -> Recommendation | None:
        """The cheapest method that can stand in for the reference. None where nothing was compared with one."""
        return recommend(self)

    def table(self) -> pd.DataFrame:
        """A row for each method and each parameter, prediction and estimand, with its interval and its own verdict."""
        return tidy_table(self)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with no timing, date or path among them."""
        return comparison_values(self, self.recommendation, self.findings())

    def document(self) -> Document:
        return self._document

    @cached_property
    def _document(self) -> Document:
        """Kept, so that a page, its figures and its tables share what each part has computed."""
        return comparison_document(self, self.recommendation)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_document"}

    def findings(self) -> dict[str, list[str]]:
        advice = {findings.CHOICE: [self.recommendation.sentence]} if self.recommendation else {}
        return reworded(findings.answers(self) | advice, rewording(self.model))

    def tables(self) -> dict[str, Table]:
        """Those that a paper is likely to want, with all of their rows."""
        return reworded(paper_tables(self, self.recommendation), rewording(self.model))

    def methods_paragraph(self) -> str:
        """The model, priors, sampler, checks and versions, ready to paste."""
        return paragraph(self)


def compare(
    model: BaseModel,
    methods: Iterable[str] | None = None,
    at: Any = None,
    seed: int | None = 0,
    *,
    draws: int | Mapping[str, int] | None = None,
    level: float = LEVEL,
    tolerance: Tolerance | tuple[float, float] | None = None,
    test: Any = None,
    folds: int | None = None,
    groups: Any = None,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    estimands: Any = (),
) -> Comparison:
    """Fit a model by NUTS and by `methods`, split each one's predictions at `at`, and grade them.

    `estimands`, such as "exp(smoke)" or `Effect("smoke")`, each get a verdict of their own.
    `draws` is one number for every method or a number by method; where it is left out, more are drawn until the
    verdicts settle. `settings` gives each method's own options.
    NUTS is scored by PSIS-LOO; with `test` rows or `folds`, every method is scored on those.
    With `groups`, a column's name or a label for each row, folds and bootstraps take whole groups.
    """
    model = registry.as_model(model)
    asked = model.default_methods if methods is None else [methods] if isinstance(methods, str) else methods
    names = registry.with_companions([REFERENCE, *asked], model)
    counts = dict(draws) if isinstance(draws, Mapping) else dict.fromkeys(names if draws is not None else [], draws)
    settings, seed = settings or {}, registry.checked_seed(seed)
    counts = {name: counts[lead] for name, lead in names.items() if lead in counts} | counts
    settings = {name: settings[lead] for name, lead in names.items() if lead in settings} | dict(settings)
    # Everything that can be refused is refused before any fit takes its time.
    for name in (counts.keys() | settings.keys()) - set(names):
        raise unknown("method in this comparison called", name, names)
    for name, count in counts.items():
        registry.checked_draws(count, registry.method_named(name).fewest)
    inputs, tolerance = Inputs.of(model, at), as_tolerance(tolerance)
    estimands = tuple(as_estimands(model, estimands))
    tails(level)
    if test is not None and folds is not None:
        raise InputError("Give a test set or a number of folds, not both.")
    if test is not None:
        model.observed(test)
    if folds is not None or groups is not None:
        model.require_predictions()
        checked_folds(folds, int(model.count), None if groups is None else named_grouping(model, groups))

    def run(name: str, count: int | None) -> Fit:
        return fit_alone(model, name, count, seed, group_setting(name, groups) | dict(settings.get(name, {})))

    fits, skipped = {}, {}
    _ = model.density.plan  # loading the compiled code counts against no method
    for name in names:
        try:
            fits[name] = run(name, counts.get(name))
        except NotApplicable as reason:
            if name == REFERENCE:
                raise
            skipped[name] = str(reason)
    free = {name for name, fit in fits.items() if name not in counts and _has_default_draws(fit, model)}
    grading = partial(Grading, at=inputs, tolerance=tolerance, estimands=estimands, known={})
    settling = Settling(fits, free, run, grading, len(inputs.rows), estimands)
    grades = {name: own.grade() for name, own in settling.settled().items()}
    return _assembled(settling.fits, grades, inputs, level, estimands, skipped, (test, folds, groups))


def fit_alone(model: BaseModel, method: str, draws: int | None, seed: int | None, settings: Mapping[str, Any]) -> Fit:
    """From a copy that has forgotten the mode, so that each method's seconds include that search."""
    alone = copy.copy(model)
    fit = registry.fit(alone, method, draws, seed, **settings)
    return replace(fit, model=model) if fit.model is alone else fit


def _has_default_draws(fit: Fit, model: BaseModel) -> bool:
    """A setting can fix them too, as a bootstrap's own resamples do."""
    return fit.counts.get("members", len(fit)) == registry.method_named(fit.method).default_draws(model)


def group_setting(method: str, groups: Any) -> dict[str, Any]:
    """`groups` as a setting, for a method that takes it."""
    takes = groups is not None and "groups" in signature(registry.method_named(method).load()).parameters
    return {"groups": groups} if takes else {}


def assemble(
    fits: Iterable[Fit],
    at: Any = None,
    *,
    level: float = LEVEL,
    tolerance: Tolerance | tuple[float, float] | None = None,
    test: Any = None,
    folds: int | None = None,
    groups: Any = None,
    skipped: Mapping[str, str] | None = None,
    estimands: Any = (),
) -> Comparison:
    """The comparison of fits that exist already. Without one from a sampler, nothing is graded."""
    named: dict[str, Fit] = {}
    for fit in sorted(fits, key=lambda fit: (not fit.traits.exact, fit.method != REFERENCE)):
        if named.setdefault(fit.method, fit) is not fit:
            raise InputError(f"Two of the fits are by {fit.method}. Give one for each method.")
    if not named:
        raise InputError("There is no fit to compare.")
    first = next(iter(named.values()))
    model, reference = first.model, first if first.traits.exact else None
    if any(fit.model.fingerprint != model.fingerprint for fit in named.values()):
        raise InputError("The fits are of different data, so they cannot be compared.")
    inputs, estimands = Inputs.of(model, at), tuple(as_estimands(model, estimands))
    others = {name: fit for name, fit in named.items() if reference not in (None, fit)}
    grades = {name: grade(fit, reference, inputs, tolerance, estimands) for name, fit in others.items()}
    return _assembled(named, grades, inputs, level, estimands, dict(skipped or {}), (test, folds, groups))


def _assembled(
    named: dict[str, Fit],
    grades: dict[str, Grade],
    inputs: Inputs,
    level: float,
    estimands: tuple[Estimand, ...],
    skipped: dict[str, str],
    held_out: tuple[Any, int | None, Any],
) -> Comparison:
    first, (test, folds, groups) = next(iter(named.values())), held_out
    model, reference = first.model, first if first.traits.exact else None
    splits = {name: split(fit, inputs, level) for name, fit in named.items() if model.predicts}
    scores, unscored = {}, {}
    for name, fit in named.items():
        if test is not None or folds is not None or (fit is reference and fit.passed and model.predicts):
            try:
                scores[name] = score(fit, test, folds, groups)
            except NotApplicable as reason:
                unscored[name] = str(reason)
    result = Comparison(model, inputs, level, named, splits, grades, scores, skipped, unscored, estimands=estimands)
    if reference is None:
        return result
    notes = prior_findings(reference) if reference.passed and model.has_density else []
    return replace(result, reference=reference, prior_notes=tuple(notes))


def compare_draws(
    draws: Any,
    reference: Any,
    level: float = LEVEL,
    tolerance: Tolerance | tuple[float, float] | None = None,
    estimands: Any = (),
) -> Comparison:
    """`grade` for draws made elsewhere, as a comparison that can be printed and reported.

    `estimands`, such as "exp(b)" or "b > 0", each get a verdict of their own.
    """
    from bayes_uq.analysis.grading.matching import matched

    fit, exact = matched(draws, reference)
    exact, fit = replace(exact, method="reference"), replace(fit, method=fit.method.replace("reference", "draws"))
    estimands = tuple(as_estimands(exact.model, estimands))
    graded = Grading(fit, exact, None, as_tolerance(tolerance), estimands).grade()
    fits, inputs = {exact.method: exact, fit.method: fit}, Inputs.of(exact.model, None)
    return Comparison(
        exact.model,
        inputs,
        level,
        fits,
        {},
        {fit.method: graded},
        {},
        reference=exact,
        reference_called="The reference",
        estimands=estimands,
    )
