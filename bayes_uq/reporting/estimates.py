"""The split at the chosen inputs, and the parameters."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.advice import next_measurements
from bayes_uq.analysis.comparison import Comparison
from bayes_uq.analysis.inputs import cell_text
from bayes_uq.plots.colours import colour
from bayes_uq.reporting import blocks
from bayes_uq.reporting.figures import SMALL, Picture, embed, panel, short, style
from bayes_uq.reporting.page import Section
from bayes_uq.reporting.values import interval_texts, worst_parameters
from bayes_uq.wording import estimate, number, percent

MOST_INPUTS, MOST_COLUMNS, MOST_PANELS, MOST_PARAMETERS, BINS = 30, 12, 12, 40, 80


def split_section(result: Comparison) -> Section:
    if not result.splits:
        return Section("The split", [])
    shown = result.at.iloc[:, :MOST_COLUMNS]
    inputs = {f"{name} ": list(map(cell_text, column)) for name, column in shown.items()}
    (first, table), *others = result.splits.items()
    caption = (
        f"By {first}, with Monte Carlo errors. Aleatoric is the noise in y; epistemic is what the data leave "
        "unknown. The two variances add up."
    )
    content = [blocks.table(inputs | _split_columns(table, result.level), caption, MOST_INPUTS)]
    content += [
        blocks.folded(
            f"The same by {name}", blocks.table(inputs | _split_columns(other, result.level), most=MOST_INPUTS)
        )
        for name, other in others
    ]
    if "total_entropy" in table:
        entropies = {part: table[f"{part}_entropy"] for part in ("aleatoric", "epistemic", "total")}
        content.append(
            blocks.folded(f"The entropy by {first}, in nats", blocks.table(inputs | entropies, most=MOST_INPUTS))
        )
    if len(fit := result.fits[first]) > 1 and fit.passed and result.model.inputs:
        ranked = next_measurements(fit.thinned(1000), result.at.iloc[:MOST_INPUTS].reset_index(drop=True))
        columns: dict[str, Any] = {
            f"{name} ": list(map(cell_text, column)) for name, column in ranked.iloc[:, : shown.shape[1]].items()
        }
        columns |= {
            "support": map(blocks.badge, ranked["support"].fillna("–")),
            "advice": table["advice"].iloc[ranked.index].fillna(""),
        }
        columns |= {
            "over all these inputs": map(_share, ranked["reduction"]),
            "at that input": map(_share, ranked["local_reduction"]),
        }
        caption = (
            "The share of the epistemic variance that one more observation there would remove, if the model "
            "holds there."
        )
        content += [blocks.heading("Where to measure next"), blocks.table(columns, caption)]
    return Section("The split", content)


def _share(share: float) -> str:
    return "–" if np.isnan(share) else f"{number(100 * share, 2)}%"


def _split_columns(table: pd.DataFrame, level: float) -> dict[str, Any]:
    table, classes = table.iloc[:MOST_INPUTS], "total_entropy" in table

    def measured(key: str) -> list[str]:
        pairs = zip(table[key], table[f"{key}_mcse"], strict=True)
        return [number(v) if np.isnan(e) else blocks.with_error(estimate(v, 10 * e), number(e, 1)) for v, e in pairs]

    columns: dict[str, Any] = (
        {"likeliest class": table["predicted"].fillna("")} if classes and "predicted" in table else {}
    )
    columns = {"support": map(blocks.badge, table["support"].fillna("–"))} | columns
    columns |= {"probability" if classes else "mean": measured("mean")}
    columns |= {"aleatoric sd": measured("aleatoric_sd"), "epistemic sd": measured("epistemic_sd")}
    columns["epistemic share"] = map(_share, table["epistemic_share"])
    for kind, covers, sd in (
        ("mean", "the probability" if classes else "the mean", "epistemic_sd"),
        ("new", "a new y", "total_sd"),
    ):
        if f"{kind}_lower" in table:
            columns[f"{percent(level)} for {covers}"] = interval_texts(
                table[f"{kind}_lower"], table[f"{kind}_upper"], table[sd].clip(lower=1e-3 * classes)
            )
    return columns | ({"note": table["note"]} if table["note"].any() else {})


def parameters_section(result: Comparison) -> Section:
    if not result.model.identified:
        return Section("Parameters", [])
    tables, count = worst_parameters(result.fits, result.level, MOST_PARAMETERS), len(result.model.parameter_names)
    names = list(next(iter(tables.values())).index)
    columns = {"parameter": names} | {
        blocks.method_label(name): [
            f"{estimate(m, sd)} ({number(sd)})" for m, sd in zip(t["mean"], t["sd"], strict=True)
        ]
        for name, t in tables.items()
    }
    first, base = next(iter(tables.items()))
    columns[f"{percent(result.level)} interval, by {first}"] = interval_texts(base["lower"], base["upper"], base["sd"])
    drawn = (
        names
        if count <= MOST_PANELS
        else next(iter(worst_parameters(result.fits, result.level, MOST_PANELS).values())).index
    )
    cut = " These are the {} of {:,} parameters on which the methods differ most."
    return Section(
        "Parameters",
        [
            blocks.legend(result.fits),
            blocks.pictures(
                *(_overlaid(result, name) for name in drawn),
                caption="Each method's smoothed distribution of each parameter."
                + cut.format(len(drawn), count) * (count > len(drawn)),
            ),
            blocks.table(
                columns, "Mean (sd), in the data's units." + cut.format(len(names), count) * (count > len(names))
            ),
        ],
    )


@style()
def _overlaid(result: Comparison, name: str) -> Picture:
    axes = panel(SMALL, title=short(name, 30))
    draws = {method: fit.parameters[name].to_numpy() for method, fit in result.fits.items()}
    draws = {method: values[np.isfinite(values)] for method, values in draws.items() if np.isfinite(values).any()}
    ends = np.array([np.quantile(values, [0.002, 0.998]) for values in draws.values()] or [np.zeros(2)])
    low, high = ends[:, 0].min(), ends[:, 1].max()
    edges = np.linspace(1.1 * low - 0.1 * high, 1.1 * high - 0.1 * low, BINS + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    for position, (method, values) in enumerate(draws.items() if high > low else ()):
        spread = np.subtract(*np.quantile(values, [0.84, 0.16])) / 2
        width = max(spread * len(values) ** -0.2, (edges[1] - edges[0]) / 2)  # Scott's rule
        density = np.exp(-0.5 * np.square(np.subtract.outer(centres, centres) / width)) @ np.histogram(values, edges)[0]
        density /= len(values) * width
        axes.plot(centres, density, color=colour(method), linewidth=1.2)
        if not position:
            axes.fill_between(centres, density, color=colour(method), alpha=0.15, linewidth=0)
    axes.set(yticks=[], ylim=(0, None))
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=4)
    return embed(axes, f"The posterior of {name} under each method")
