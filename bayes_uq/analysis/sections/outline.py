"""A comparison's document. It answers a reader's questions in their order, and folds the evidence after them."""

from collections.abc import Iterator

from bayes_uq.analysis import findings
from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.linearised import linearised_parts
from bayes_uq.analysis.naming import rewording
from bayes_uq.analysis.paragraph import paragraph
from bayes_uq.analysis.recommendation import Recommendation
from bayes_uq.analysis.sections import pictures
from bayes_uq.analysis.sections.curves import curve_parts
from bayes_uq.analysis.sections.diagnostics import diagnostics_section
from bayes_uq.analysis.sections.estimands import estimand_parts
from bayes_uq.analysis.sections.estimates import MOST_LINES, brief_parts, cut_line, parameter_parts, split_parts
from bayes_uq.analysis.sections.found import FOUND, found_parts
from bayes_uq.analysis.sections.groups import group_parts
from bayes_uq.analysis.sections.model_fit import fit_parts, prior_parts
from bayes_uq.analysis.sections.predictions import prediction_parts
from bayes_uq.analysis.sections.provenance import provenance_section
from bayes_uq.analysis.sections.rows import key_tables
from bayes_uq.analysis.sections.trust import TRUST, alerts, trust_parts
from bayes_uq.analysis.sections.verdicts import choice_table, evidence_section, listed_quantities, verdict_table
from bayes_uq.document import (
    Abreast,
    Brief,
    Bullets,
    Code,
    Document,
    Folded,
    Later,
    Note,
    OnPage,
    Part,
    Quotation,
    Section,
    reworded,
)


def comparison_document(result: Compared, advice: Recommendation | None) -> Document:
    model, banners = result.model, alerts(result)
    lead = [
        *banners,
        Code(model.statement()),
        OnPage(lambda: [Note(" ".join([f"{model.rows_line()}.", *model.notes]))]),
        Brief(lambda: [model.rows_line(), *model.notes]),
    ]
    sections = [*_answers(result, advice), *_in_text(result), *_evidence(result)]
    # In a terminal the last lines are those that stay in view.
    closing = [*(own.text for own in banners), *([advice.sentence] if advice else [])]
    sections.append(Section("In short", [Brief(lambda: [Bullets(closing)] * bool(closing))]))
    title = f"{'A model of' if model.has_density else 'Draws from'} {model.response}"
    return reworded(Document(title, lead, sections), rewording(model))


def _answers(result: Compared, advice: Recommendation | None) -> list[Section]:
    found = Abreast([OnPage(lambda: pictures.main_picture(result)), Later(lambda: found_parts(result))])
    asked = [Later(lambda: estimand_parts(result)), OnPage(lambda: pictures.estimand_forest(result))]
    return [
        Section(TRUST, [Later(lambda: trust_parts(result))]),
        Section(FOUND, [found]),
        Section(findings.CHOICE, [Later(lambda: _choice(result, advice))]),
        Section("Estimands", asked if result.estimands else []),
        Section("Smooths", [Later(lambda: curve_parts(result))]),
        Section(findings.UNCERTAINTY, [Later(lambda: _uncertainty(result))]),
        Section.on_page("Methods paragraph", lambda: [Quotation(paragraph(result))]),
    ]


def _choice(result: Compared, advice: Recommendation | None) -> Iterator[Part]:
    said = findings.on_methods(result)
    details: list[Part] = [Bullets(said), *key_tables(result, said)] if said else []
    if advice is None:
        yield from details
        return
    yield OnPage(lambda: [advice.sentence, choice_table(result, advice.work)])
    yield OnPage(lambda: [Folded("Findings for each method", details)] if details else [])
    yield Brief(lambda: [advice.sentence, *details])


def _uncertainty(result: Compared) -> Iterator[Part]:
    if said := findings.on_uncertainty(result):
        yield from (Bullets(said), *key_tables(result, said))


def _in_text(result: Compared) -> list[Section]:
    priors = result.model.prior_lines()
    scores = [own.headline() for own in result.scores.values()]
    return [
        Section("Estimates", [Brief(lambda: brief_parts(result))]),
        Section("Held-out scores", [Brief(lambda: [Bullets(scores)] * bool(scores))]),
        Section("Priors", [Brief(lambda: [Code(priors[:MOST_LINES]), cut_line(len(priors), "priors")])]),
    ]


def _evidence(result: Compared) -> list[Section]:
    fits, grades, first = result.fits, result.grades, result.first
    errors = evidence_section(fits, grades)

    def keys() -> list[Part]:
        tables = list(key_tables(result, listed_quantities(grades)))
        return [Folded("The numbered rows", tables)] if tables else []

    verdicts = OnPage(lambda: [verdict_table(fits, grades)] if grades else [])
    return [
        Section("Linearised intervals", [Later(lambda: linearised_parts(first, result.level))]).fold(
            "What a curve fitter would print"
        ),
        Section.on_page("Predictions", prediction_parts, result).fold("The data, with each method's bands"),
        Section.on_page("The split", split_parts, result).fold("Noise and ignorance at each input"),
        Section.on_page("Parameters", lambda: [*parameter_parts(result), *pictures.pair_parts(result)]).fold(
            "Each one under each method"
        ),
        Section.on_page("Groups", group_parts, result).fold("How much they differ, and each one's effects"),
        Section.on_page("Model fit", fit_parts, result).fold("What was looked for, and held-out scores"),
        Section(errors.title, [verdicts, *errors.parts, OnPage(keys)]).fold(errors.holds),
        diagnostics_section(first, result.level).fold("Whether the chains mixed"),
        Section.on_page("The priors' part", prior_parts, first.ordinary, result.prior_notes).fold(
            "What they imply, and what they move"
        ),
        provenance_section(fits.values()),
    ]
