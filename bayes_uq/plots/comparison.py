"""Methods side by side: their parameters, their errors and their calibration."""

from collections.abc import Mapping, Sequence
from textwrap import wrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_uq.arrays import Array
from bayes_uq.plots.colours import ALERT, GREY, PALE, colour
from bayes_uq.plots.drawing import drawing
from bayes_uq.plots.style import PANEL, SMALL, WIDE, label, short


@drawing(SMALL)
def densities(
    axes: Axes, name: str, x: Array, heights: Mapping[str, Array], held: Mapping[str, float] | None = None
) -> None:
    label(axes, title=short(name, 30))
    for position, (method, density) in enumerate(heights.items()):
        axes.plot(x, density, color=colour(method), linewidth=1.2)
        if not position:
            axes.fill_between(x, density, color=colour(method), alpha=0.15, linewidth=0)
    for method, value in (held or {}).items():
        axes.axvline(value, color=colour(method), linewidth=1.2)
    axes.set(yticks=[], ylim=(0, None))
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=4)


@drawing((WIDE[0], 2.8))
def error_against_time(axes: Axes, seconds: Mapping[str, float], errors: Mapping[str, tuple[float, float]]) -> None:
    """`errors` has each graded method's largest error and its noise floor."""
    label(axes, title="Error against time", xlabel="seconds", ylabel="largest error (1 = the tolerance)")
    axes.axhline(1, color=GREY, linestyle="--", linewidth=0.8)
    top = min(10 * max([1.0, *(error for error, _ in errors.values() if error < 1e6)]), 1e6)
    for name, taken in seconds.items():
        x, tint = max(taken, 1e-4), colour(name)
        if name in errors:
            error, floor = min(errors[name][0], top), errors[name][1]
            axes.plot([x, x], [floor, error], "-_", markevery=[0], color=tint, linewidth=0.7)
            axes.plot(
                x, error, "o" if error < top else "^", color=tint, label=name + " (off the scale)" * bool(error >= top)
            )
        else:
            axes.axvline(x, linestyle=":", color=tint, label=name)
    axes.set(xscale="log", yscale="log")
    axes.margins(0.15)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _quantities(rows: pd.DataFrame) -> list[str]:
    return ["\n".join(wrap(short(name.removeprefix("the "), 100), 40)) for name in rows["quantity"].unique()]


def _evidence_size(rows: pd.DataFrame, **_: object) -> tuple[float, float]:
    labels = _quantities(rows)
    pitch = max(0.12 + 0.04 * rows["method"].nunique(), 0.14 * (1 + max(text.count("\n") for text in labels)))
    return WIDE[0], 0.9 + len(labels) * pitch


@drawing(_evidence_size)
def evidence(axes: Axes, title: str, rows: pd.DataFrame, centre: float) -> None:
    quantities, methods, tolerance = (
        pd.Index(rows["quantity"].unique()),
        rows["method"].nunique(),
        rows["tolerance"].iloc[0],
    )
    axes.set_title(title, loc="right")
    axes.axvspan(centre - tolerance, centre + tolerance, color=PALE, alpha=0.6, linewidth=0)
    axes.axvline(centre, color=GREY, linewidth=0.7)
    for position, (name, own) in enumerate(rows.groupby("method", sort=False)):
        y = quantities.get_indexer(own["quantity"]) + 0.7 * ((position + 0.5) / methods - 0.5)
        axes.hlines(y, own["floor_low"], own["floor_high"], color=colour(name), alpha=0.3, linewidth=3)
        axes.plot(own["value"], y, "o", markersize=4, color=colour(name), label=name)
    axes.set_yticks(range(len(quantities)), _quantities(rows), fontsize=7.5)
    axes.set_ylim(len(quantities) - 0.4, -0.6)
    axes.figure.legend(loc="outside lower right", ncols=min(3, methods), handletextpad=0.1, borderpad=0)


@drawing(lambda rows, **_: (WIDE[0], 0.8 + 0.2 * len(rows)))
def regions(axes: Axes, method: str, measure: str, rows: pd.DataFrame, ends: Array) -> None:
    """`ends` is (end, region): the bar about the expected share."""
    y, flagged = np.arange(len(rows)), rows["flagged"].to_numpy(bool)
    axes.set_title(short(measure), loc="right")
    axes.hlines(y, *ends, color=GREY, alpha=0.3, linewidth=6)
    axes.plot(rows["expected"], y, "|", color=GREY)
    axes.plot(rows["observed"][~flagged], y[~flagged], "o", color=colour(method), markersize=4)
    axes.plot(rows["observed"][flagged], y[flagged], "X", color=ALERT, markersize=7)
    axes.set_yticks(y, [short(region) for region in rows["region"]])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.locator_params(axis="x", nbins=5)


@drawing(lambda labels, **_: (PANEL[0], max(SMALL[1], 0.8 + 0.125 * len(labels)) if labels else PANEL[1]))
def caterpillar(axes: Axes, name: str, method: str, labels: Sequence[str], medians: Array, ends: Array) -> None:
    """`ends` is (end, group). Groups too many to be named have no `labels`."""
    y, tint = np.arange(len(medians)), colour(method)
    label(axes, title=short(name, 36), ylabel="" if labels else f"{len(y):,} groups, in order")
    axes.axvline(0, color=GREY, linewidth=0.7, linestyle="--")
    axes.hlines(y, *ends, color=tint, alpha=0.5 if labels else 0.3, linewidth=1.4 if labels else 0.6)
    axes.plot(medians, y, "o", color=tint, markersize=3.2 if labels else 1)
    axes.set_yticks(range(len(labels)), [short(text, 16) for text in labels], fontsize=7)
    axes.set_ylim(-0.8, len(y) - 0.2)
    axes.locator_params(axis="x", nbins=5)
