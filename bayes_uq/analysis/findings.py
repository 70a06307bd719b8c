"""A comparison in plain sentences. Two questions stay apart: was the computation right, and is the model?"""

import math
from contextlib import suppress

from bayes_uq.analysis.checking.patterns import CLUSTERING, FOUND
from bayes_uq.analysis.checking.scores import MODEL
from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.grading.grades import JOINT, USUAL, Grade
from bayes_uq.analysis.grading.sizes import SIZED, heading
from bayes_uq.analysis.remedies import remedies
from bayes_uq.fits.fit import Fit
from bayes_uq.wording import in_words

COMPUTATION = "Did the computation match the posterior?"
UNCERTAINTY = "Where does the uncertainty come from?"
CHOICE = "Which method should be used?"


def answers(result: Compared) -> dict[str, list[str]]:
    said = {
        COMPUTATION: [*on_reference(result), *on_methods(result)],
        MODEL: [*on_model(result), *result.prior_notes],
        UNCERTAINTY: on_uncertainty(result),
    }
    return {question: sentences for question, sentences in said.items() if sentences}


def caveats(result: Compared, method: str) -> list[str]:
    grade, scores = result.grades.get(method), result.model_fit
    found = [f"Against the exact posterior, {_verdicts(grade)[0]}"] if grade else []
    found += _miscalibrated(result, method)
    found += scores.sentences[:1] if scores and scores.flagged else []
    return [*found, *result.prior_notes] if result.fits[method].traits.uses_prior else found


def reference_line(reference: Fit | None, called: str = "") -> str:
    if reference is None:
        return "There is no NUTS fit among these, so nothing is graded."
    who = called or (reference.method.upper() if reference.made_here else f"The sampler behind {reference.method}")
    if not reference.passed:
        return (
            f"{who} FAILED its checks ({'; '.join(reference.problems)}). Its figures cannot be trusted, and nothing "
            "is graded against it."
        )
    if not reference.traits.exact:
        return f"{who} has no chains to check, so it is taken on trust."
    if not reference.checks:
        return f"{who} made no checks of its own, so it is taken on trust."
    figures = {check.name: check.value for check in reference.checks}
    mixed = ""
    with suppress(KeyError):  # a sampler may have checks of its own
        effective = min(figures["bulk ESS"], figures["tail ESS"])
        rhat = math.ceil(1000 * figures["R-hat"]) / 1000
        mixed = f" (R-hat at most {rhat:.3f}, at least {int(effective):,} effective draws)"
    return f"{who} passed its checks{mixed}, so it can serve as the reference."


def on_reference(result: Compared) -> list[str]:
    reference = result.reference
    return [reference_line(reference, result.reference_called), *(reference.notes if reference else ())]


def on_methods(result: Compared) -> list[str]:
    sentences = []
    graded = result.reference is not None and result.reference.passed
    if graded and result.grades and not result.model.identified:
        sentences.append("The weights are not identified, so only predictions are graded.")
    sentences += _drawn_more(result)
    for name, fit in result.fits.items():
        if graded and name in result.grades:
            sentences.append(" ".join([*_verdicts(result.grades[name]), *fit.notes]))
            sentences += _on_estimands(result.grades[name])
        elif fit is not result.reference and (fit.notes or not fit.passed):
            sentences.append(" ".join([f"{fit.headline()}.", *fit.notes]))
        sentences += _miscalibrated(result, name)
    return sentences + [f"{name} does not apply. {reason}" for name, reason in result.skipped.items()]


def _drawn_more(result: Compared) -> list[str]:
    longer = [
        f"{name} was run with {len(fit):,} {'members' if fit.traits.ensemble else 'draws'}"
        for name, fit in result.fits.items()
        if len(fit) > fit.first_draws
    ]
    longer[1:] = [each.replace(" was run", "") for each in longer[1:]]
    return [f"To settle the verdicts, {in_words(longer)}."] if longer else []


def _miscalibrated(result: Compared, method: str) -> list[str]:
    """An approximation whose predictions miss where the exact posterior's do not."""
    own, exact = result.scores.get(method), result.model_fit
    if not (own and own.flagged and exact) or exact.flagged:
        return []
    blame = f" Those of {exact.method} are not, so the cause is {method}, not the model."
    blame *= exact.exact and exact.passed
    return [f"The predictions of {method} are miscalibrated: {own.checks['detail'].iloc[0]}.{blame}"]


def _verdicts(grade: Grade) -> list[str]:
    """The usual verdicts that could be given, the size of each that falls short, and the reasons."""
    given = {part: grade.verdicts[part] for part in grade.worst if part in USUAL}
    phrases = [f"{part} {'agree' if own == 'agrees' and part != JOINT else own}" for part, own in given.items()]
    sized = [f"{heading(part)}: {grade.worst[part]}." for part, verdict in given.items() if verdict in SIZED]
    return [f"{grade.method}: {', '.join(phrases) or 'not assessable'}.", *sized, *grade.reasons]


def _on_estimands(grade: Grade) -> list[str]:
    """One sentence for those that agree, and one for each other."""
    verdicts = {title: verdict for title, verdict in grade.verdicts.items() if title not in USUAL}
    agree = [title for title, verdict in verdicts.items() if verdict == "agrees"]
    others = [
        f"{grade.method} on {title}: {verdict}" + (f"; {grade.worst[title]}." if verdict in SIZED else ".")
        for title, verdict in verdicts.items()
        if verdict != "agrees"
    ]
    return [f"{grade.method} agrees on {in_words(agree)}.", *others] if agree else others


def on_model(result: Compared) -> list[str]:
    if not result.model.predicts:
        return []
    sentences = [f"{name} could not be scored. {reason}" for name, reason in result.unscored.items()]
    if scores := result.model_fit:
        sentences = [*scores.sentences, *sentences]
        if scores.flagged and any(grade.sandwich and grade.sandwich.blames_model for grade in result.grades.values()):
            sentences.append(
                "The bootstrap also differs significantly from the posterior. As the model does not fit, "
                "the posterior's intervals are the less reliable."
            )
        if CLUSTERING in set(scores.checks["pattern"][scores.checks["result"] == FOUND]):
            sentences += [
                f"As the residuals cluster, {name} is right to resample whole groups, and the model is wrong to ignore "
                "them. Where their widths differ, the posterior's are the less reliable."
                for name, fit in result.fits.items()
                if fit.options.get("groups") is not None
            ]
    return sentences or ["This was not checked, as there is no reference to check it with."]


def on_uncertainty(result: Compared) -> list[str]:
    sentences = remedies(result)
    if sentences and result.model_fit and result.model_fit.flagged:
        return ["The split holds only if the model does, so revise the model first.", *sentences]
    return sentences
