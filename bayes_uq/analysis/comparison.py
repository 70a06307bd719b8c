"""Several methods on one model, side by side with the reference."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from inspect import signature
from typing import Any

from bayes_uq.analysis import findings
from bayes_uq.analysis.checking.groupings import named_grouping
from bayes_uq.analysis.checking.scores import checked_folds, score
from bayes_uq.analysis.checking.sensitivity import prior_findings
from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.grading.evidence import Tolerance
from bayes_uq.analysis.grading.grades import as_tolerance, grade, grade_matched
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.analysis.plain import comparison_values
from bayes_uq.analysis.sections.diagnostics import diagnostics_section
from bayes_uq.analysis.sections.estimates import MOST_LINES, brief_parts, cut_line, parameter_parts, split_parts
from bayes_uq.analysis.sections.groups import group_parts
from bayes_uq.analysis.sections.model_fit import fit_parts, prior_parts
from bayes_uq.analysis.sections.predictions import prediction_parts
from bayes_uq.analysis.sections.provenance import provenance_section
from bayes_uq.analysis.sections.verdicts import evidence_section, verdict_table
from bayes_uq.analysis.split import split
from bayes_uq.document import Alert, Brief, Bullets, Code, Document, Note, OnPage, Part, Result, Section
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

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with no timing, date or path among them."""
        return comparison_values(self, self.findings())

    def document(self) -> Document:
        model, failed = self.model, self.reference is not None and not self.reference.passed
        lead = [
            Alert(findings.reference_line(self.reference, self.reference_called)) if failed else None,
            Code(model.statement()),
            OnPage(lambda: [Note(" ".join([f"{model.rows_line()}.", *model.notes]))]),
            Brief(self._rows_and_priors),
        ]
        verdicts = OnPage(lambda: [verdict_table(self.fits, self.grades)])
        scores = Bullets([scores.headline() for scores in self.scores.values()])
        sections = [
            Section("Findings", [verdicts, *findings.answers(self), Brief(lambda: brief_parts(self))]),
            Section("Held-out scores", [Brief(lambda: [scores] if self.scores else [])]),
            Section.on_page("Predictions", prediction_parts, self),
            Section.on_page("The split", split_parts, self),
            evidence_section(self.fits, self.grades),
            Section.on_page("Parameters", parameter_parts, self),
            Section.on_page("Groups", group_parts, self),
            diagnostics_section(self.first, self.level),
            Section.on_page("Model fit", fit_parts, self),
            Section.on_page("The priors' part", prior_parts, self.first),
            provenance_section(self.fits.values()),
        ]
        return Document(f"{'A model of' if model.has_density else 'Draws from'} {model.response}", lead, sections)

    def _rows_and_priors(self) -> list[Part]:
        priors = [f"  {line}" for line in self.model.prior_lines()]
        listed = Code(["Priors:", *priors[:MOST_LINES]])
        return [self.model.rows_line(), *self.model.notes, listed, cut_line(len(priors), "priors")]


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
) -> Comparison:
    """Fit a model by NUTS and by `methods`, split each one's predictions at `at`, and grade them.

    `draws` is one number for every method or a number by method, and `settings` gives each method's own
    options. NUTS is scored by PSIS-LOO; with `test` rows or `folds`, every method is scored on those.
    With `groups`, a column's name or a label for each row, folds and bootstraps take whole groups.
    """
    model = registry.as_model(model)
    asked = model.default_methods if methods is None else [methods] if isinstance(methods, str) else methods
    names = list(dict.fromkeys([REFERENCE, *asked]))
    counts = dict(draws) if isinstance(draws, Mapping) else dict.fromkeys(names if draws is not None else [], draws)
    settings, seed = settings or {}, registry.checked_seed(seed)
    # Everything that can be refused is refused before any fit takes its time.
    for name in names:
        registry.method_named(name)
    for name in (counts.keys() | settings.keys()) - set(names):
        raise unknown("method in this comparison called", name, names)
    for name, count in counts.items():
        registry.checked_draws(count, registry.method_named(name).fewest)
    inputs, tolerance = Inputs.of(model, at), as_tolerance(tolerance)
    tails(level)
    if test is not None and folds is not None:
        raise InputError("Give a test set or a number of folds, not both.")
    if test is not None:
        model.observed(test)
    if folds is not None or groups is not None:
        model.require_predictions()
        checked_folds(folds, model.rows, None if groups is None else named_grouping(model, groups))
    fits, skipped = {}, {}
    _ = model.density.plan  # loading the compiled code counts against no method
    for name in names:
        try:
            alone = copy.copy(model)  # it has forgotten the mode, so that each method's seconds include that search
            fit = registry.fit(
                alone, name, counts.get(name), seed, **group_setting(name, groups) | dict(settings.get(name, {}))
            )
            fits[name] = replace(fit, model=model) if fit.model is alone else fit
        except NotApplicable as reason:
            if name == REFERENCE:
                raise
            skipped[name] = str(reason)
    return assemble(
        fits.values(), inputs, level=level, tolerance=tolerance, test=test, folds=folds, groups=groups, skipped=skipped
    )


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
    inputs = Inputs.of(model, at)
    splits = {name: split(fit, inputs, level) for name, fit in named.items() if model.predicts}
    others = {name: fit for name, fit in named.items() if fit is not reference}
    grades = (
        {name: grade(fit, reference, inputs, tolerance) for name, fit in others.items()}
        if reference is not None
        else {}
    )
    scores, unscored = {}, {}
    for name, fit in named.items():
        if test is not None or folds is not None or (fit is reference and fit.passed and model.predicts):
            try:
                scores[name] = score(fit, test, folds, groups)
            except NotApplicable as reason:
                unscored[name] = str(reason)
    result = Comparison(model, inputs, level, named, splits, grades, scores, dict(skipped or {}), unscored)
    if reference is None:
        return result
    notes = prior_findings(reference) if reference.passed and model.has_density else []
    return replace(result, reference=reference, prior_notes=tuple(notes))


def compare_draws(
    draws: Any, reference: Any, level: float = LEVEL, tolerance: Tolerance | tuple[float, float] | None = None
) -> Comparison:
    """`grade` for draws made elsewhere, as a comparison that can be printed and reported."""
    from bayes_uq.analysis.grading.matching import matched

    fit, exact = matched(draws, reference)
    exact, fit = replace(exact, method="reference"), replace(fit, method=fit.method.replace("reference", "draws"))
    graded = grade_matched(fit, exact, None, as_tolerance(tolerance))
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
    )
