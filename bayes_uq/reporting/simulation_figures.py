"""The figures of a simulation study. Each takes rows of its summary table."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bayes_uq.arrays import Array
from bayes_uq.plots.colours import ALERT, GREY, INK, PALE, colour
from bayes_uq.reporting.figures import WIDE, Picture, embed, panel, short, style
from bayes_uq.simulation.design import in_words
from bayes_uq.simulation.sample_size import EPISTEMIC

CURVE_POINTS = 2000  # at most; more would not show
MOST_INPUTS = 20
QUARTER, RANKS = (2.7, 2.6), (2.7, 1.85)  # inches; four abreast


@style()
def ranks(row: pd.Series, histogram: Array, band: tuple[Array, Array]) -> Picture:
    """ArviZ's ECDF difference plot, with the band of the test that gives the verdict in place of its own test."""
    import arviz_plots as azp
    import xarray as xr

    edges, points = np.linspace(0, 1, len(histogram) + 1), min(histogram.sum(), CURVE_POINTS)
    ecdf = np.append(0, histogram.cumsum()) / histogram.sum()
    pit = np.interp((np.arange(points) + 0.5) / points, ecdf, edges)
    tree = xr.DataTree.from_dict({"prior_sbc": xr.Dataset({"pit": (("chain", "draw"), pit[None])})})
    hidden = dict.fromkeys(("p_value_text", "suspicious_points", "title", "xlabel"), False)
    lines = {"ecdf_lines": {"color": colour(row["method"]), "width": 1.2}}
    with np.errstate(all="ignore"):
        plot = azp.plot_ecdf_pit(
            tree,
            method="piet_c",  # the cheapest
            backend="matplotlib",
            visuals=hidden | lines,
            figure_kwargs={"layout": "constrained", "figsize": RANKS},
        )
    (axes,) = plot.viz["figure"].item().axes
    axes.lines[0].set(color=GREY, linewidth=0.6)  # the line at 0
    low, high = (np.pad(end - edges[1:-1], 1) for end in band)
    axes.fill_between(edges, low, high, color=PALE, linewidth=0, zorder=0)
    reach = 1.1 * max(np.abs(ecdf - edges).max(), high.max())
    axes.set(xlim=(0, 1), ylim=(-reach, reach), xticks=[0, 0.5, 1])
    title = "\n".join(short(part, 32) for part in (row["quantity"], row["input"]))
    axes.set_title(title, color=ALERT if row["flagged"] else INK, fontsize=8.5)
    return embed(axes, f"Ranks of {in_words(row)} by {row['method']}: {'not ' * bool(row['flagged'])}uniform")


@style()
def coverage(rows: pd.DataFrame, level: float) -> Picture:
    """One quantity: a line for each input, with a point for each method."""
    inputs, methods = rows["input"].unique()[:MOST_INPUTS], rows["method"].unique()
    height = 1.0 + len(inputs) * (0.15 + 0.09 * len(methods)) + 0.18 * -(-len(methods) // 2)
    axes = panel((3.7, height), title=rows["quantity"].iloc[0])
    axes.axvline(level, color=GREY, linewidth=0.8, linestyle="--")
    for k, method in enumerate(methods):
        own = rows[rows["method"] == method].drop_duplicates("input").iloc[:MOST_INPUTS]
        places = np.arange(len(own)) + 0.7 * ((k + 0.5) / len(methods) - 0.5)
        look: Any = {"color": colour(method), "markersize": 3.5, "elinewidth": 1, "label": short(method, 22)}
        axes.errorbar(own["coverage"], places, xerr=2 * own["coverage_mcse"], fmt="o", **look)
    axes.set_yticks(range(len(inputs)), [short(label, 20) for label in inputs])
    axes.set(ylim=(len(inputs) - 0.5, -0.5), xlim=(max(-0.01, min(axes.get_xlim()[0], level - 0.1)), 1.005))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    return _with_legend(axes, f"Coverage of the {rows['quantity'].iloc[0]}, by input and method", 2)


@style()
def split(rows: pd.DataFrame) -> Picture:
    """One input and output: both parts of the split against the rows."""
    title = f"{rows['quantity'].iloc[0].split(' sd', 1)[1].removeprefix(' of ')} at {rows['input'].iloc[0]}".strip()
    axes = _against(rows, "rows", title, "sd")
    axes.axhline(rows["truth"].max(), color=PALE, linewidth=5, zorder=0)
    for (method, quantity), own in rows.groupby(["method", "quantity"], sort=False):
        look: Any = (
            {"marker": ".", "label": short(method, 22)} if quantity.startswith(EPISTEMIC) else {"linestyle": "--"}
        )
        axes.plot(own["rows"], own["value"], color=colour(method), linewidth=1.1, **look)
    if (rows["value"] > 0).any():
        axes.set_yscale("log")
    return _with_legend(axes, f"The aleatoric and epistemic sd against the rows, {title}", 1)


@style()
def distance(distances: pd.DataFrame, floors: pd.DataFrame) -> Picture:
    axes = _against(distances, "rows", "", "distance, in tolerances")
    axes.figure.set_size_inches(WIDE)  # type: ignore[union-attr]
    axes.axhline(1, color=PALE, linewidth=5, zorder=0)
    for method, own in distances.groupby("method", sort=False):
        look: Any = {"color": colour(method), "marker": ".", "label": short(method, 22)}
        axes.errorbar(own["rows"], own["value"], 2 * own["value_mcse"], **look)
        axes.plot("rows", "value", ":", data=floors[floors["method"] == method], color=colour(method), label="")
    axes.set_yscale("log")
    return _with_legend(axes, "Each method's distance to the posterior against the rows", 3)


@style()
def ensemble(rows: pd.DataFrame) -> Picture:
    """One quantity: its estimate against the members."""
    axes = _against(rows, "members", f"at {rows['input'].iloc[0]}", rows["quantity"].iloc[0])
    for method, own in rows.groupby("method", sort=False):
        members, mean, shade = own["members"], own["mean"], colour(method)
        axes.fill_between(members, mean - own["scatter"], mean + own["scatter"], color=shade, alpha=0.15, linewidth=0)
        axes.plot(members, mean, ".-", color=shade, label=short(method, 22))
        axes.plot(members, own["limit"], ":", color=shade, linewidth=1)
    axes.set_ylim(bottom=0)
    return _with_legend(axes, f"The {in_words(rows.iloc[0])} against the members", 1)


def _against(rows: pd.DataFrame, size: str, title: str, ylabel: str) -> Axes:
    """A panel with the sizes along a logarithmic axis, and room for a legend of the methods."""
    height = QUARTER[1] + 0.16 * rows["method"].nunique()
    axes, sizes = panel((QUARTER[0], height), title=short(title, 28), xlabel=size, ylabel=ylabel), rows[size].unique()
    ticks = sizes[:: -(-len(sizes) // 6)]
    axes.set(xscale="log", xlim=(sizes.min() / 1.2, sizes.max() * 1.2))
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.set_xticks([], minor=True)
    return axes


def _with_legend(axes: Axes, alt: str, columns: int) -> Picture:
    axes.figure.legend(loc="outside lower center", ncols=columns, columnspacing=1)
    return embed(axes, alt)
