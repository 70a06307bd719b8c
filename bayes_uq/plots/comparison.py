"""Methods side by side: their parameters, their effects, their errors and their calibration."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from bayes_uq.arrays import Array
from bayes_uq.plots.colours import ALERT, BLUE, GREY, colour
from bayes_uq.plots.drawing import drawing
from bayes_uq.plots.style import (
    MARK,
    MARKERS,
    PANEL,
    SMALL,
    WIDE,
    dodged,
    folded,
    label,
    legend,
    legend_height,
    name_rows,
    rows_height,
    shade,
    side_title,
)


@drawing(lambda name, **_: (SMALL[0], SMALL[1] + 0.16 * folded(name, 27).count("\n")))
def densities(axes: Axes, name: str, x: Array, heights: Mapping[str, Array], held: Mapping[str, float]) -> None:
    axes.set_title(folded(name, 27))
    for position, (method, density) in enumerate(heights.items()):
        axes.plot(x, density, color=colour(method), linewidth=1.2, label=method)
        if not position:
            axes.fill_between(x, density, color=colour(method), alpha=0.15, linewidth=0)
    for method, value in held.items():
        axes.axvline(value, color=colour(method), linewidth=1.2, label=method)
    axes.set(yticks=[], ylim=(0, None))
    axes.spines["left"].set_visible(False)


@drawing(lambda draws, **_: (PANEL[0], PANEL[1] + legend_height(draws)))
def pairs(
    axes: Axes, names: Sequence[str], draws: Mapping[str, Array], rings: Mapping[str, Array], limits: Array
) -> None:
    """By method, some (parameter, draw) values and a ring about most of them. `limits` is (parameter, end)."""
    label(axes, xlabel=names[0], ylabel=names[1]).set(xlim=limits[0], ylim=limits[1])
    entries = {}
    for method, own in draws.items():
        axes.plot(*own, ".", color=colour(method), markersize=3, mew=0, alpha=0.45, label=method)
        entries[method] = Line2D([], [], color=colour(method), marker=".")
    for method, ring in rings.items():
        axes.plot(*ring, color=colour(method), linewidth=1.1, zorder=3)
    legend(axes, entries)


def _forest_size(labels: Sequence[str], ends: Mapping[str, Array], **_: object) -> tuple[float, float]:
    key = legend_height(ends) * (len(ends) > 1)
    return WIDE[0], 1.1 + key + max(0.4, rows_height(labels, 0.1 + MARK * len(ends)))


@drawing(_forest_size)
def forest(
    axes: Axes, title: str, what: str, labels: Sequence[str], ends: Mapping[str, Array], null: float, ratio: bool
) -> None:
    """By method, (lower, middle, upper) for each label. Ratios get a logarithmic axis, and `null` a line."""
    places, entries = name_rows(axes, labels, 0.1 + MARK * len(ends)), {}
    axes.set_xlabel(folded(what, 30))
    side_title(axes, title)
    if ratio:
        axes.set_xscale("log")
    if np.isfinite(null):
        axes.axvline(null, color=GREY, linewidth=0.8, linestyle="--")
    for k, ((method, (lower, middle, upper)), shift) in enumerate(zip(ends.items(), dodged(len(ends)), strict=True)):
        tint, marker = colour(method) if method else BLUE, MARKERS[k % len(MARKERS)]
        axes.hlines(places + 0.8 * shift, lower, upper, color=tint, linewidth=1.5)
        (entries[method],) = axes.plot(middle, places + 0.8 * shift, marker, color=tint, markersize=4.5, label=method)
    _frame(axes, list(ends.values()), null, ratio)
    for (method, own), shift in zip(ends.items(), dodged(len(ends)), strict=True):
        (left, right), y = axes.get_xlim(), places + 0.8 * shift
        for edge, cut, arrow in ((left, own[0] < left, "<"), (right, own[2] > right, ">")):
            if cut.any():
                axes.plot(np.full(cut.sum(), edge), y[cut], arrow, color=colour(method), markersize=4, clip_on=False)
    if len(ends) > 1:
        legend(axes, entries)


def _frame(axes: Axes, ends: list[Array], null: float, ratio: bool) -> None:
    """Limits that hold the first method's intervals, and the others' unless they would squeeze those."""
    with np.errstate(all="ignore"):
        values = [np.log10(own) if ratio else own for own in (np.append(ends[0], null), np.append(ends, null))]
    first, every = (own[np.abs(own) < (300 if ratio else 1e300)] for own in values)
    if len(first) and np.ptp(every):
        reach = np.ptp(first) / 2 or np.inf
        low, high = max(every.min(), first.min() - reach), min(every.max(), first.max() + reach)
        limits = np.array([low, high]) + np.array([-0.04, 0.04]) * (high - low)
        axes.set_xlim(10 ** np.clip(limits, -300, 300) if ratio else limits)
    if ratio:
        ticks = _ratio_ticks(*axes.get_xlim())
        axes.set_xticks(ticks, list(map(_ratio_text, ticks)))
        axes.xaxis.set_minor_locator(NullLocator())


def _ratio_ticks(low: float, high: float) -> Array:
    """The finest round ratios that leave room for their numbers."""
    span = np.log10(high) - np.log10(low)
    powers = np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
    steps = [step * 10 ** np.floor(np.log10(high - low) - 1) for step in (1, 2, 5, 10)]
    choices = [np.arange(np.ceil(low / step), high / step) * step for step in steps if span < 0.6]
    choices += [np.outer(10**powers, digits).ravel() for digits in ([1, 2, 5], [1, 3])]
    choices += [10 ** powers[powers % every == 0] for every in (1, 2, 3, 5, 10, 20, 50, 100, 300)]
    inside = [own for ticks in choices if len(own := ticks[(low <= ticks) & (ticks <= high)]) > 1]
    for ticks in inside:
        if np.diff(np.log10(ticks)).min() > 0.04 * (1 + max(len(_ratio_text(tick)) for tick in ticks)) * span:
            return ticks
    return inside[-1][[0, -1]] if inside else np.array([low, high])


def _ratio_text(ratio: float) -> str:
    return f"{ratio:.10g}" if 0.1 < ratio < 10 else f"{ratio:g}"


@drawing(lambda seconds, **_: (PANEL[0], PANEL[1] + legend_height(seconds)))
def error_against_time(axes: Axes, seconds: Mapping[str, float], errors: Mapping[str, tuple[float, float]]) -> None:
    """`errors` has each graded method's largest error and its noise floor."""
    label(axes, title="Error against time", xlabel="seconds", ylabel="largest error (1 = tolerance)")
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
    legend(axes)


def _quantities(rows: pd.DataFrame) -> list[str]:
    return [name.removeprefix("the ").removeprefix(_opening(rows)) for name in rows["quantity"].unique()]


def _opening(rows: pd.DataFrame) -> str:
    """Words such as "mean at ", where every name opens with them. They are then said once, under the axis."""
    openings = {"".join(name.removeprefix("the ").partition(" at ")[:2]) for name in rows["quantity"]}
    return opening if len(openings) == 1 and (opening := openings.pop()).endswith(" at ") else ""


def _evidence_size(rows: pd.DataFrame, **_: object) -> tuple[float, float]:
    methods = rows["method"].unique()
    return WIDE[0], 0.85 + legend_height(methods) + rows_height(_quantities(rows), 0.1 + 0.05 * len(methods))


@drawing(_evidence_size)
def evidence(axes: Axes, title: str, rows: pd.DataFrame, centre: float) -> None:
    quantities, methods = pd.Index(rows["quantity"].unique()), rows["method"].nunique()
    places, tolerance = name_rows(axes, _quantities(rows), 0.1 + 0.05 * methods), rows["tolerance"].iloc[0]
    side_title(axes, title)
    axes.set_xlabel(folded(_opening(rows) and f"of the {_opening(rows)}each input", 30))
    axes.axvspan(centre - tolerance, centre + tolerance, **shade())
    axes.axvline(centre, color=GREY, linewidth=0.7)
    for shift, (name, own) in zip(dodged(methods), rows.groupby("method", sort=False), strict=True):
        y = places[quantities.get_indexer(own["quantity"])] + shift
        axes.hlines(y, own["floor_low"], own["floor_high"], color=colour(name), alpha=0.3, linewidth=3)
        axes.plot(own["value"], y, "o", markersize=4, color=colour(name), label=name)
    legend(axes)


@drawing(lambda rows, **_: (WIDE[0], 0.95 + rows_height(rows["region"])))
def regions(axes: Axes, method: str, measure: str, rows: pd.DataFrame, ends: Array) -> None:
    """`ends` is (end, region): the bar about the expected share."""
    y, flagged = name_rows(axes, rows["region"]), rows["flagged"].to_numpy(bool)
    side_title(axes, measure)
    axes.set_xlabel("share of held-out rows")
    axes.hlines(y, *ends, color=GREY, alpha=0.3, linewidth=6)
    axes.plot(rows["expected"], y, "|", color=GREY)
    axes.plot(rows["observed"][~flagged], y[~flagged], "o", color=colour(method), markersize=4)
    axes.plot(rows["observed"][flagged], y[flagged], "X", color=ALERT, markersize=7)


def _caterpillar_size(labels: Sequence[str], **_: object) -> tuple[float, float]:
    wide = any(len(text) > 10 for text in labels)
    return (WIDE if wide else PANEL)[0], max(SMALL[1], 0.8 + rows_height(labels)) if labels else PANEL[1]


@drawing(_caterpillar_size)
def caterpillar(axes: Axes, name: str, method: str, labels: Sequence[str], medians: Array, ends: Array) -> None:
    """`ends` is (end, group), from the lowest. Groups too many to be named have no `labels`."""
    y, tint = name_rows(axes, labels[::-1])[::-1] if labels else np.arange(len(medians)), colour(method)
    side_title(axes, name)
    axes.set_xlabel("departure from the population")
    axes.axvline(0, color=GREY, linewidth=0.7, linestyle="--")
    axes.hlines(y, *ends, color=tint, alpha=0.5 if labels else 0.3, linewidth=1.4 if labels else 0.6)
    axes.plot(medians, y, "o", color=tint, markersize=3.2 if labels else 1)
    if not labels:
        axes.set(yticks=[], ylabel=f"{len(y):,} groups, in order")
