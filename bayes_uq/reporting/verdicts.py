"""Findings, verdicts, and the evidence for them."""

from collections.abc import Iterable, Mapping
from textwrap import wrap

import numpy as np
import pandas as pd
from markupsafe import Markup

from bayes_uq.analysis.grading.evidence import ADVERSE, NOISE_RATIO, SD_RATIO, SHIFT
from bayes_uq.analysis.grading.grades import Grade
from bayes_uq.fits.fit import Fit
from bayes_uq.plots.colours import GREY, PALE, colour
from bayes_uq.reporting import blocks
from bayes_uq.reporting.figures import WIDE, Picture, embed, panel, short, style
from bayes_uq.reporting.page import Section
from bayes_uq.wording import number, percent

MOST_EVIDENCE = 40
MOST_DRAWN = 16


def findings_section(findings: Mapping[str, Iterable[str]], *top: str) -> Section:
    """Sentences under their questions, after whatever stands on `top`."""
    parts = [(blocks.heading(question), blocks.bullets(said)) for question, said in findings.items()]
    return Section("Findings", [*top, *(block for part in parts for block in part)])


def verdict_table(fits: Mapping[str, Fit], grades: Mapping[str, Grade]) -> Markup:
    """A row for each fit. One without a grade is the reference, unless nothing is graded."""
    rows = []
    for name, fit in fits.items():
        seconds = number(fit.seconds, 2) if fit.made_here else "not known"
        row = {"method": blocks.method_label(name), "draws": len(fit), "seconds": seconds}
        row["its own checks"] = blocks.badge("passed" if fit.passed else "failed") if fit.checks else "none"
        if grade := grades.get(name):
            row |= {
                "parameters": blocks.badge(grade.parameters),
                "predictions": blocks.badge(grade.predictions),
            }
            row |= {"largest error": grade.error, "noise floor": grade.error_floor}
            if grade.khat is not None:
                row["PSIS k-hat"] = f"{grade.khat:.2f} (limit {grade.khat_limit:.2f})"
        elif grades:
            row |= dict.fromkeys(("parameters", "predictions"), "reference")
        rows.append(row)
    caption = ""
    for grade in list(grades.values())[:1]:
        caption = (
            f"A method agrees when its means are within {grade.tolerance.mean:g} reference sd and its sds within "
            f"{percent(grade.tolerance.sd)}, allowing for Monte Carlo error. Errors are in units of that tolerance; "
            "the noise floor is what an exact sampler could show by chance. Verdicts judge the computation, "
            "not the model."
        )
    table = pd.DataFrame(rows, dtype=object)
    verdicts_first = sorted(table, key=lambda name: name not in ("method", "parameters", "predictions"))
    return blocks.table(table[verdicts_first], caption)


def evidence_section(fits: Mapping[str, Fit], grades: Mapping[str, Grade]) -> Section:
    graded = {name: grade for name, grade in grades.items() if not np.isnan(grade.error)}
    if not graded:
        return Section("Evidence", [])
    reading = (
        "Lower and further left is better. A dot is a method's largest graded error, and the tick joined to it is its "
        "noise floor: a dot below its tick cannot be told from an exact sampler. Each method's seconds include its own "
        "search for the mode."
    )
    timed = all(fit.made_here for fit in fits.values())
    content = [blocks.pictures(error_against_seconds(fits, graded), caption=reading)] if timed else []
    strips = [
        _strip(graded, title, part, measures)
        for title, part, measures in (
            ("Parameters: shift of the mean, in sds", "parameter_evidence", [SHIFT]),
            ("Parameters: sd ratio", "parameter_evidence", [SD_RATIO]),
            ("Predictions: shift of the mean, in sds", "prediction_evidence", [SHIFT]),
            ("Predictions: sd ratio", "prediction_evidence", [SD_RATIO, NOISE_RATIO]),
        )
    ]
    caption = (
        "Each method against the reference, with its noise floor as a pale bar. The grey band is the tolerance. Only "
        f"a dot outside both counts against a method. At most the {MOST_DRAWN} worst quantities are drawn."
    )
    content.append(blocks.pictures(*filter(None, strips), caption=caption))
    for name, grade in graded.items():
        content.append(blocks.folded(f"The figures for {name}", *grade_blocks(grade)))
    return Section("Evidence", content)


def grade_blocks(grade: Grade) -> list[Markup]:
    """A grade's sentences, and its evidence with the worst first."""
    lines = grade.lines()
    if classes := grade.classes:
        lines.append(
            f"Over {classes.rows:,} training rows the likeliest class is the reference's in {classes.agreement:.1%} "
            f"(chance allows down to {classes.agreement_floor:.1%}), and the mean total variation is "
            f"{number(classes.total_variation, 2)} (chance gives up to {number(classes.total_variation_floor, 2)})."
        )
    tables = [table for table in (grade.parameter_evidence, grade.prediction_evidence) if len(table)]
    return [blocks.bullets(lines), *(_evidence_table(_worst_first(table)) for table in tables)]


def _worst_first(table: pd.DataFrame) -> pd.DataFrame:
    size = (table["value"] - table["measure"].isin([SD_RATIO, NOISE_RATIO])).abs() / table["tolerance"]
    keyed = table.assign(adverse=table["verdict"].isin(ADVERSE), size=size)
    return keyed.sort_values(["adverse", "size"], ascending=False, kind="stable")


def _evidence_table(table: pd.DataFrame) -> Markup:
    columns = {
        "quantity": table["quantity"],
        "measure": table["measure"],
        "value": table["value"],
        "MC error": [number(error, 2) for error in table["error"]],
        "noise floor": [f"{row.floor_low:.3f} to {row.floor_high:.3f}" for row in table.itertuples()],
        "verdict": map(blocks.badge, table["verdict"]),
    }
    return blocks.table(columns, most=MOST_EVIDENCE)


@style()
def error_against_seconds(fits: Mapping[str, Fit], grades: Mapping[str, Grade]) -> Picture:
    axes = panel(
        (WIDE[0], 2.8),
        title="Error against time",
        xlabel="seconds",
        ylabel="largest error (1 = the tolerance)",
    )
    axes.axhline(1, color=GREY, linestyle="--", linewidth=0.8)
    for name, fit in fits.items():
        seconds, line = max(fit.seconds, 1e-4), {"color": colour(name), "label": name}
        if name in grades:
            error, floor = min(grades[name].error, 1e6), grades[name].error_floor
            axes.plot([seconds] * 2, [floor, error], "-_", markevery=[0], color=colour(name), linewidth=0.7)
            axes.plot(seconds, error, "o", **line)  # type: ignore[arg-type]
        else:
            axes.axvline(seconds, linestyle=":", **line)  # type: ignore[arg-type]
    axes.set(xscale="log", yscale="log")
    axes.margins(0.15)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return embed(axes, "Each method's largest error against the seconds that it took")


@style()
def _strip(grades: Mapping[str, Grade], title: str, part: str, measures: list[str]) -> Picture | None:
    table = pd.concat([getattr(grade, part).assign(method=name) for name, grade in grades.items()], ignore_index=True)
    table = table[table["measure"].isin(measures) & table["tolerance"].notna()]
    if table.empty:
        return None
    worst = _worst_first(table)["quantity"].unique()[:MOST_DRAWN]
    table = table[table["quantity"].isin(worst)]
    quantities, centre = pd.Index(table["quantity"].unique()), float(measures != [SHIFT])
    labels = ["\n".join(wrap(short(name.removeprefix("the "), 100), 40)) for name in quantities]
    pitch = max(0.12 + 0.04 * len(grades), 0.14 * (1 + max(label.count("\n") for label in labels)))
    axes = panel((WIDE[0], 0.9 + len(quantities) * pitch))
    axes.set_title(title, loc="right")
    tolerance = table["tolerance"].iloc[0]
    axes.axvspan(centre - tolerance, centre + tolerance, color=PALE, alpha=0.6, linewidth=0)
    axes.axvline(centre, color=GREY, linewidth=0.7)
    for position, (name, rows) in enumerate(table.groupby("method", sort=False)):
        y = quantities.get_indexer(rows["quantity"]) + 0.7 * ((position + 0.5) / len(grades) - 0.5)
        axes.hlines(y, rows["floor_low"], rows["floor_high"], color=colour(name), alpha=0.3, linewidth=3)
        axes.plot(rows["value"], y, "o", markersize=4, color=colour(name), label=name)
    axes.set_yticks(range(len(quantities)), labels, fontsize=7.5)
    axes.set_ylim(len(quantities) - 0.4, -0.6)
    axes.figure.legend(loc="outside lower right", ncols=min(3, len(grades)), handletextpad=0.1, borderpad=0)
    return embed(axes, title)
