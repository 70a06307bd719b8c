"""The report of a simulation study."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from bayes_uq import files
from bayes_uq.reporting import blocks
from bayes_uq.reporting import simulation_figures as figures
from bayes_uq.reporting.page import MARKER, Section, write_page
from bayes_uq.reporting.provenance import MOST_PRIORS
from bayes_uq.simulation.calibration import p_text
from bayes_uq.simulation.design import FALSE_ALARM, in_words
from bayes_uq.simulation.result import Simulation
from bayes_uq.simulation.sample_size import DISTANCE, EPISTEMIC, FLOOR
from bayes_uq.wording import number, percent

MOST_RANK_PLOTS = 8  # for each method
MOST_PANELS = 12
MOST_ROWS = 300
TONES = {"covers": "good", "as stated": "good", "undercovers": "bad", "too low": "bad"}
TONES |= {"overcovers": "open", "too high": "open"}


def write_report(result: Simulation, path: files.PathLike, title: str | None = None) -> Path:
    files.check_writable(path, MARKER)
    failed = "NUTS failed, or failed its checks, too often to stand for the posterior. See the findings."
    lead = [
        blocks.alert(failed) if result.reference_failed else "",
        result.headline(),
        blocks.code(result.design.plan.model.statement()),
    ]
    sections = [_findings(result), *SECTIONS[result.design.name](result), _provenance(result)]
    return write_page(path, title or result.title, sections, lead)


def _badge(word: str) -> Markup:
    return blocks.badge(word, TONES.get(word))


def _with_errors(rows: pd.DataFrame, column: str, shown: Callable[[float], str] | None = None) -> list[str]:
    return [
        blocks.with_error((shown or number)(value), shown(error) if shown else number(error, 2))
        if pd.notna(error)
        else number(value)
        for value, error in zip(rows[column], rows[f"{column}_mcse"], strict=True)
    ]


def _shares(values: pd.Series, form: str = ".0%") -> list[str]:
    return [format(value, form) if pd.notna(value) else "–" for value in values]


def _names(rows: pd.DataFrame) -> list[str]:
    return [in_words(row) for _, row in rows.iterrows()]


def _findings(result: Simulation) -> Section:
    counts = result.counts
    overview: dict[str, list] = {"method": [blocks.method_label(name) for name in counts.index]}
    if result.verdicts:
        overview["verdict"] = [_badge(result.verdicts[name]) for name in counts.index]
    overview |= {"fits": list(counts.sum(axis=1)), **{status: list(column) for status, column in counts.items()}}
    content = [blocks.table(overview)]
    for question, sentences in result.findings().items():
        content += [blocks.heading(question), blocks.bullets(sentences)]
    return Section("Findings", content)


def _calibration(result: Simulation) -> list[Section]:
    details, count = result.summary.details, len(result.design.quantities)
    content = [
        "Each round draws parameters from the prior, simulates data from them, and ranks the truth among the "
        "method's draws. An exact method gives uniform ranks. This checks the computation, not the model.",
        blocks.note(
            "A curve is the ranks' ECDF less the uniform one. With an exact method, the curves of all "
            f"{count} quantities stay in the grey band with a chance of {percent(1 - FALSE_ALARM)} or more. "
            "Up, then down: the draws are too narrow. Down, then up: too wide. A hill: too high. A valley: too low."
        ),
    ]
    for method, rows in result.table[result.table["replicates"] > 0].groupby("method", sort=False):
        shown = [rows.index[0], *rows.iloc[1:].nsmallest(MOST_RANK_PLOTS - 1, "p_value").index]
        plots = [figures.ranks(rows.loc[i], details["histograms"][i], details["bands"][method]) for i in shown]
        table = {
            "quantity": _names(rows),
            "draws below the truth": _shares(rows["mean_pit"], ".1%"),
            "held by the 90% interval": _shares(rows["covered_90"], ".1%"),
            "p": [p_text(p).removeprefix("p = ").removeprefix("p ") for p in rows["p_value"]],
            "ranks": [blocks.badge("flagged") if flagged else "" for flagged in rows["flagged"]],
        }
        limit = f"A quantity is flagged where p is below {FALSE_ALARM} / {count}."
        content += [
            blocks.heading(f"{method}: {result.verdicts[method]}"),
            blocks.pictures(*plots, caption=f"The log likelihood, then the {len(shown) - 1} least uniform quantities."),
            blocks.folded(f"All {count} quantities", blocks.table(table, limit, MOST_ROWS)),
        ]
    return [Section("Ranks", content)]


def _coverage(result: Simulation) -> list[Section]:
    table, level = result.table, result.design.plan.level
    panels = [figures.coverage(rows, level) for _, rows in table.groupby("quantity", sort=False)][:MOST_PANELS]
    caption = f"The share of replicates whose {percent(level)} interval held the truth, ± 2 Monte Carlo errors."
    tables: list[str] = [
        blocks.note(
            "Bias is the median of the draws less the truth; ± is one Monte Carlo error. For a new observation the "
            "truth is its median. A new class has a set of classes in place of an interval, and its width counts them."
        )
    ]
    for method, rows in table.groupby("method", sort=False):
        columns = {
            "quantity": _names(rows),
            "support": map(blocks.badge, rows["support"]),
            "truth": rows["truth"],
            "coverage": _with_errors(rows, "coverage", "{:.1%}".format),
            "width": _with_errors(rows, "width"),
            "bias": _with_errors(rows, "bias"),
            "verdict": map(_badge, rows["verdict"]),
        }
        tables += [blocks.heading(method), blocks.table(columns, most=MOST_ROWS)]
    return [Section("Coverage", [blocks.pictures(*panels, caption=caption)]), Section("Width and bias", tables)]


def _sample_size(result: Simulation) -> list[Section]:
    table = result.table
    split, distances = table[table["input"] != ""], table[table["input"] == ""]
    outputs = split["quantity"].str.split(" sd", n=1).str[1]
    panels = [figures.split(rows) for _, rows in split.groupby([outputs, "input"], sort=False)][:MOST_PANELS]
    caption = (
        f"Solid: the {EPISTEMIC}. Dashed: the aleatoric sd. Grey: the true noise. Each point is a geometric mean "
        "over the replicates, whose inputs are drawn from the data's with replacement."
    )
    sections = [Section("The split", [blocks.pictures(*panels, caption=caption), _by_size(split)])]
    if distances["value"].notna().any():
        caption = (
            "Solid: the largest difference from NUTS in a mean or an sd, over parameters and predictions, where 1 is "
            "the tolerance of the grades. Dotted: the most that chance would give with so many draws."
        )
        picture = figures.distance(*(distances[distances["quantity"] == name] for name in (DISTANCE, FLOOR)))
        sections.append(
            Section("Distance to the posterior", [blocks.pictures(picture, caption=caption), _by_size(distances)])
        )
    return sections


def _by_size(table: pd.DataFrame) -> Markup:
    first = table[table["rows"] == table["rows"].min()]
    columns = {"method": list(map(blocks.method_label, first["method"])), "quantity": _names(first)}
    sizes = {f"{size:,} rows": _with_errors(rows, "value") for size, rows in table.groupby("rows")}
    return blocks.folded("The figures", blocks.table(columns | sizes, "± is one Monte Carlo error.", MOST_ROWS))


def _ensemble_size(result: Simulation) -> list[Section]:
    table, needed, precision = result.table, result.summary.details["needed"], result.settings["precision"]
    groups = [rows for _, rows in table.groupby(["quantity", "input"], sort=False)]
    caption = (
        "The mean estimate over the rebuilt ensembles, with a band of ± 1 sd between them. "
        "Dotted: an endless ensemble, estimated from all the members together."
    )
    rows = pd.concat(groups).sort_values("method", kind="stable")
    everything = {
        "method": map(blocks.method_label, rows["method"]),
        "quantity": _names(rows),
        "members": rows["members"],
        "mean": _with_errors(rows, "mean"),
        "sd between repeats": _with_errors(rows, "scatter"),
        "bias": _shares(rows["relative_bias"], "+.0%"),
        "root mean square error": _shares(rows["relative_error"]),
    }
    members = {
        "method": map(blocks.method_label, needed["method"]),
        "quantity": _names(needed),
        "endless ensemble": needed["limit"],
        "members needed": _with_errors(needed, "members_needed", "{:,.0f}".format),
    }
    rule = (
        f"For a root mean square error of {percent(precision)}. Beyond the largest ensemble that was tried, the error "
        "is taken to fall as one over the root of the members."
    )
    content = [
        blocks.pictures(*map(figures.ensemble, groups[:MOST_PANELS]), caption=caption),
        blocks.folded("The figures", blocks.table(everything, "± is one Monte Carlo error.", MOST_ROWS)),
    ]
    return [Section("Bias and scatter", content), Section("Members needed", [blocks.table(members, rule)])]


def _provenance(result: Simulation) -> Section:
    plan, settings = result.design.plan, result.settings
    runs = {
        "method": [blocks.method_label(name) for name in plan.methods],
        "draws": [
            ", ".join(dict.fromkeys(f"{result.design.draws(m, s):,}" for s in result.design.sizes))
            for m in plan.methods
        ],
        "settings": [", ".join(f"{k} {v}" for k, v in plan.settings[m].items()) or "default" for m in plan.methods],
    }
    versions = [f"{key.removeprefix('version of ')} {v}" for key, v in settings.items() if key.startswith("version")]
    content = [
        f"{plan.model.rows_line()}. The fingerprint of the data is {settings['data']}. The design matrix and these "
        "priors stay as they are in every replicate:",
        blocks.code(settings["priors"][:MOST_PRIORS]),
        *plan.model.notes,
        blocks.table(runs),
        blocks.note(f"Every replicate is in {result.path.name}. Versions: {', '.join(versions)}."),
    ]
    return Section("Model and provenance", content)


SECTIONS = {
    "calibration": _calibration,
    "coverage": _coverage,
    "sample-size": _sample_size,
    "ensemble-size": _ensemble_size,
}
