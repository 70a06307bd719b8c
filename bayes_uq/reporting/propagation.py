"""The report of a propagation, and the pieces that the Arrhenius report shares with it."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from bayes_uq import files
from bayes_uq.arrays import Array
from bayes_uq.plots.colours import ALERT, BLUE, GREEN, GREY, ORANGE, SKY
from bayes_uq.propagation.result import LINEAR, LOG_LINEAR, MONTE_CARLO, Propagation
from bayes_uq.reporting import blocks
from bayes_uq.reporting.figures import WIDE, Picture, embed, panel, short, style
from bayes_uq.reporting.page import Section, write_page
from bayes_uq.reporting.verdicts import findings_section
from bayes_uq.wording import percent

BINS = 90
MOST_BARS = 12
COLOURS = {MONTE_CARLO: BLUE, LINEAR: ORANGE, LOG_LINEAR: GREEN}
TONES = {"adequate": "good", "not adequate": "bad", "inconclusive": "open", "extrapolated": "open"}


def write(result: Propagation, path: files.PathLike, title: str | None = None, description: str = "") -> Path:
    (_, answer), (_, inputs), (shares_title, shares) = result.readable().items()
    pictures = [distribution(result), *([share_bars(result)] if len(shares) > 1 else [])]
    caption = (
        f"The bars under the curves are equal-tailed {percent(result.level)} intervals. Where linearisation is "
        "adequate, its curve and bar match Monte Carlo's."
    )
    budget = [
        labelled(inputs, "input", "The sensitivity is the slope at the means, and the contribution is |slope| × u."),
        blocks.heading(shares_title),
        labelled(
            shares,
            "input",
            "Alone: the share that knowing the input would remove. With interactions: the share left if all else "
            "were known. Joint inputs count as one.",
        ),
    ]
    sections = [
        findings_section(result.findings(), labelled(answer, ""), blocks.pictures(*pictures, caption=caption)),
        Section("Uncertainty budget", budget),
    ]
    failed = [] if result.inputs.trusted else [blocks.alert("An input comes from a fit that failed its checks.")]
    lead = [*failed, description, blocks.code([result.headline()])]
    return write_page(path, title or f"The uncertainty of {result.name}", sections, lead)


def labelled(table: pd.DataFrame, heading: str, caption: str = "") -> Markup:
    """A table of text with its index, and with verdicts as badges."""
    cells = {
        name: [blocks.badge(cell, TONES[cell]) if cell in TONES else cell for cell in column]
        for name, column in table.items()
    }
    return blocks.table({heading: table.index, **cells}, caption, most=200)


def normal_density(x: Array, mean: float, sd: float) -> Array:
    return np.exp(-np.square((x - mean) / sd) / 2) / (sd * np.sqrt(2 * np.pi))


def draw_distribution(axes: Axes, draws: Array, label: str, intervals: Mapping[str, tuple[float, float]]) -> Array:
    """A histogram over a bar for each interval. Returns a grid on which to add curves."""
    ends = np.array([*intervals.values(), np.quantile(draws, [0.01, 0.99])])
    low, high = np.nanmin(ends), np.nanmax(ends)
    margin = 0.15 * (high - low) or abs(high) or 1.0
    low, high = low - margin, high + margin
    counts, edges = np.histogram(draws, BINS, (max(low, draws.min()), min(high, draws.max()) + margin * 1e-6))
    heights = counts / len(draws) / np.diff(edges)
    axes.stairs(heights, edges, fill=True, color=SKY, alpha=0.6, label=label)
    for place, (row, interval) in enumerate(intervals.items(), 1):
        axes.plot(interval, [-0.05 * place * heights.max()] * 2, "-|", color=COLOURS[row], linewidth=2)
    if ends.min() < 0 <= draws.min():
        axes.axvspan(low, 0, color=ALERT, alpha=0.07, linewidth=0, label="impossible: below 0")
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.set(xlim=(low, high), ylim=(-0.05 * (len(intervals) + 1) * heights.max(), 1.45 * heights.max()), yticks=[])
    return np.linspace(low, high, 400)


@style()
def distribution(result: Propagation) -> Picture:
    axes = panel(WIDE, title="Monte Carlo against linearisation", xlabel=result.name, ylabel="density")
    ends = result.table[["lower", "upper"]].dropna()
    intervals = {str(row): (lower, upper) for row, lower, upper in ends.itertuples()}
    grid = draw_distribution(axes, result.draws, MONTE_CARLO, intervals)
    for row, linear in result.linearised.items():
        if linear.u and row == LINEAR:
            axes.plot(grid, normal_density(grid, linear.estimate, linear.u), color=COLOURS[row], label=row)
        elif linear.u:
            y = grid[grid > 0]
            axes.plot(y, normal_density(np.log(y), linear.estimate, linear.u) / y, "--", color=COLOURS[row], label=row)
    axes.legend(loc="upper right")
    return embed(axes, f"The distribution of {result.name}, with its linearisations")


@style()
def share_bars(result: Propagation) -> Picture:
    table = result.shares.nlargest(MOST_BARS, "total").iloc[::-1]
    axes = panel(WIDE, xlabel="share of the variance (%)")
    axes.set_title(f"Shares in {result.shares.attrs['scale']}")
    places = np.arange(len(table))
    axes.barh(places, 100 * table["total"], 0.6, color=SKY, label="with interactions")
    axes.barh(places, 100 * table["alone"], 0.6, color=BLUE, label="alone")
    axes.plot(100 * table["linear"], places, "D", color=ORANGE, clip_on=False, label="linearised")
    axes.set(xlim=(0, 100), yticks=places, yticklabels=[short(name, 20) for name in table.index])
    axes.legend(loc="lower right")
    return embed(axes, "Each input's share of the variance")
