"""Whether a result can be trusted. The computation, the model and the priors each get their own answer."""

from collections.abc import Iterator
from dataclasses import replace

from bayes_uq.analysis import findings
from bayes_uq.analysis.checking.scores import MODEL
from bayes_uq.analysis.compared import Compared
from bayes_uq.document import Abreast, Alert, Badge, Brief, OnPage, Part, Reply

TRUST = "Can this be trusted?"
PRIORS = "Do the priors matter?"


def alerts(result: Compared) -> list[Alert]:
    """What nobody may miss, and so what every exported table repeats."""
    first, scores = result.first, result.model_fit
    if not first.passed:  # its residuals say nothing sure of the model
        if first is result.reference:
            return [Alert(findings.reference_line(first, result.reference_called))]
        return [Alert(f"{first.headline()}. Its figures cannot be trusted.")]
    return [Alert(scores.sentences[0])] if scores and scores.flagged else []


def trust_parts(result: Compared) -> Iterator[Part]:
    """What a banner has said is left out. A page keeps each answer short, and has the rest among the evidence."""
    said = [alert.text for alert in alerts(result)]
    replies = [_computation(result), _model(result)]
    replies += [Reply(PRIORS, Badge("Yes", "open"), result.prior_notes)] * bool(result.prior_notes)
    replies = [replace(own, sentences=[s for s in own.sentences if s not in said]) for own in replies]
    yield OnPage(lambda: [Abreast(list(map(_shortened, replies)))])
    yield Brief(lambda: replies)


def _shortened(reply: Reply) -> Reply:
    sentences = reply.sentences
    if reply.question == MODEL:
        sentences = [*sentences[:1], *(own for own in sentences[1:2] if own.startswith("Not checked"))]
    short = (
        own.removeprefix("No misfit was found. ").replace("The prior matters: it", "The prior") for own in sentences
    )
    return replace(reply, sentences=list(short))


def _computation(result: Compared) -> Reply:
    """Of the fit whose figures are reported. The approximations have their own verdicts."""
    first, reference, who = result.first, result.reference, result.first_called
    answer = Badge("Not known", "open")
    if not first.passed:
        answer = Badge(f"No: {who} failed its checks", "bad")
    elif reference is not None and reference.traits.exact and reference.checks:
        answer = Badge("Yes" + f", for {who}" * (len(result.fits) > 1), "good")
    return Reply(findings.COMPUTATION, answer, findings.on_reference(result))


def _model(result: Compared) -> Reply:
    scores, why = result.model_fit, "That takes the model itself, with an observed variable that it predicts."
    return Reply(MODEL, scores.answer if scores else Badge("Not checked", "open"), findings.on_model(result) or [why])
