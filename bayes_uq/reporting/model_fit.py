"""Whether the model fits: the checks, held-out scores, coverage by region, predictive checks, and the priors' part."""

import warnings

import numpy as np
import pandas as pd

from bayes_uq.analysis.checking.patterns import FOUND, NOT_FOUND
from bayes_uq.analysis.checking.scores import NO_MISFIT, Scores
from bayes_uq.analysis.checking.sensitivity import SENSITIVE, prior_predictive, prior_sensitivity
from bayes_uq.analysis.checking.signs import FALSE_ALARM
from bayes_uq.analysis.comparison import Comparison
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.fit import Fit
from bayes_uq.plots.colours import ALERT, GREY, colour
from bayes_uq.reporting import blocks
from bayes_uq.reporting.diagnostics import predictive_blocks
from bayes_uq.reporting.figures import WIDE, Picture, embed, panel, short, style
from bayes_uq.reporting.page import Section
from bayes_uq.wording import estimate, number

MOST_REGIONS, MOST_MEASURES, MOST_SENSITIVE = 16, 4, 10


def fit_section(result: Comparison) -> Section:
    content = _answer(result.model_fit) if result.model_fit else []
    if result.scores:
        rows = [
            {"method": blocks.method_label(name), "held out by": scores.source}
            | {
                key: blocks.with_error(estimate(mean, error), number(error, 2))
                for key, (mean, error) in scores.table.iterrows()
            }
            | {"its predictions": _badge(scores)}
            for name, scores in result.scores.items()
        ]
        first = next(iter(result.scores.values()))
        checks = pd.concat([table for table in (first.calibration, first.regions) if len(table)], ignore_index=True)
        content += [
            blocks.heading("Held-out scores"),
            blocks.table(
                pd.DataFrame(rows, dtype=object),
                "Means over the rows, with standard errors. A higher log score is better, and a lower CRPS "
                "or Brier score.",
            ),
            blocks.heading("Calibration by region"),
            blocks.pictures(
                *(
                    _regions(first, measure, checks)
                    for measure in (first.regions if len(first.regions) else checks)["measure"].unique()[:MOST_MEASURES]
                ),
                caption=(
                    f"Held-out rows under {first.method}. The dot is the observed share, and the bar the expected "
                    "one with 2 standard errors. A red cross misses by more than chance allows among this many "
                    "regions."
                ),
            ),
            blocks.folded("The figures by region", blocks.table(checks.drop(columns=["input", "chance"]))),
        ]
    if drawn := predictive_blocks(next(iter(result.fits.values()))):
        content += [blocks.heading("Posterior predictive and LOO checks"), *drawn]
    return Section("Model fit", content)


def _badge(scores: Scores) -> str:
    """Green only if every check was made."""
    if scores.verdict == NO_MISFIT and not scores.complete:
        return blocks.badge(f"{NO_MISFIT}, in part checked", "open")
    return blocks.badge(scores.verdict, "bad" if scores.flagged else "good" if scores.complete else "open")


def _answer(scores: Scores) -> list[str]:
    checks, tones = scores.checks, {FOUND: "bad", NOT_FOUND: "good" if scores.passed else "open"}
    columns = {
        "looked for": checks["pattern"],
        "result": [blocks.badge(result, tones.get(result, "open")) for result in checks["result"]],
        "p": ["< 1e-15" if chance < 1e-15 else number(chance, 2) for chance in checks["chance"]],
        "detail": [f"{row.detail}. {row.remedy}" if row.remedy else row.detail for row in checks.itertuples()],
    }
    caption = (
        f"Each p allows for all the places where its pattern was sought, and counts below {FALSE_ALARM}. One fault "
        "often shows as several patterns, so mend the first and check again."
    )
    return [blocks.paragraph(scores.findings()[0]), blocks.table(columns, caption)]


@style()
def _regions(scores: Scores, measure: str, checks: pd.DataFrame) -> Picture:
    rows = checks[checks["measure"] == measure].nsmallest(MOST_REGIONS, "chance").sort_index()
    axes, y, flagged = panel((WIDE[0], 0.8 + 0.2 * len(rows))), np.arange(len(rows)), rows["flagged"].to_numpy(bool)
    axes.set_title(short(measure), loc="right")
    ends = [(rows["expected"] + sign * 2 * rows["error"]).clip(0, 1) for sign in (-1, 1)]
    axes.hlines(y, *ends, color=GREY, alpha=0.3, linewidth=6)
    axes.plot(rows["expected"], y, "|", color=GREY)
    axes.plot(rows["observed"][~flagged], y[~flagged], "o", color=colour(scores.method), markersize=4)
    axes.plot(rows["observed"][flagged], y[flagged], "X", color=ALERT, markersize=7)
    axes.set_yticks(y, [short(region) for region in rows["region"]])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.locator_params(axis="x", nbins=5)
    return embed(axes, f"{measure}, observed and expected in each region")


def priors_section(fit: Fit) -> Section:
    content: list[str] = []
    try:
        if fit.model.predicts:
            content.append(f"Prior predictive check. {prior_predictive(fit.model, seed=fit.seed).finding()}")
    except NotApplicable as reason:
        content.append(blocks.note(f"There is no prior predictive check. {reason}"))
    try:
        if fit.passed:
            with warnings.catch_warnings(action="ignore"):
                table = prior_sensitivity(fit).nlargest(MOST_SENSITIVE, "prior").reset_index()
            caption = (
                "Power-scaling: how far a posterior moves when the prior, or the likelihood, is strengthened a "
                f"little. From {SENSITIVE} up, the prior matters. The most sensitive come first."
            )
            content.append(
                blocks.table(
                    table.round(3)
                    .replace({"diagnosis": {"": "not sensitive"}})
                    .astype({"prior": str, "likelihood": str}),
                    caption,
                )
            )
    except NotApplicable as reason:
        content.append(blocks.note(f"There is no power-scaling check. {reason}"))
    return Section("The priors' part", content)
