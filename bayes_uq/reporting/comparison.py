"""The report of a comparison, section by section."""

from bayes_uq.analysis.comparison import Comparison
from bayes_uq.analysis.findings import reference_line
from bayes_uq.reporting import blocks
from bayes_uq.reporting.diagnostics import diagnostics_section
from bayes_uq.reporting.estimates import parameters_section, split_section
from bayes_uq.reporting.model_fit import fit_section, priors_section
from bayes_uq.reporting.page import Section
from bayes_uq.reporting.predictions import predictions_section
from bayes_uq.reporting.provenance import provenance_section
from bayes_uq.reporting.verdicts import evidence_section, findings_section, verdict_table


def lead(result: Comparison, description: str) -> list[str]:
    failed = result.reference is not None and not result.reference.passed
    return [
        blocks.alert(reference_line(result.reference)) if failed else "",
        description,
        blocks.code(result.model.statement()),
        blocks.note(" ".join([f"{result.model.rows_line()}.", *result.model.notes])),
    ]


def sections(result: Comparison) -> list[Section]:
    first = next(iter(result.fits.values()))
    return [
        findings_section(result.findings(), verdict_table(result.fits, result.grades)),
        predictions_section(result),
        split_section(result),
        evidence_section(result.fits, result.grades),
        parameters_section(result),
        diagnostics_section(first, result.level),
        fit_section(result),
        priors_section(first),
        provenance_section(result.fits.values()),
    ]
