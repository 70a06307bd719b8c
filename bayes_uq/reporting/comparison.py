"""The report of a comparison, section by section."""

from bayes_uq.analysis.comparison import Comparison
from bayes_uq.analysis.findings import reference_line
from bayes_uq.reporting import blocks
from bayes_uq.reporting.diagnostics import diagnostics_section, predictive_blocks
from bayes_uq.reporting.page import Section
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
        evidence_section(result.fits, result.grades),
        diagnostics_section(first, result.level),
        Section("Model fit", predictive_blocks(first)),
        provenance_section(result.fits.values()),
    ]
