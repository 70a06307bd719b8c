"""Predictions beside the data: bands along one input, and maps over two."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_uq.arrays import Array
from bayes_uq.plots.colours import CYCLE, GREY, INK, PALE, colour
from bayes_uq.plots.drawing import drawing
from bayes_uq.plots.style import label, short
from bayes_uq.wording import cell_text


@drawing()
def bands(
    axes: Axes,
    method: str,
    name: str,
    what: str,
    x: Array,
    levels: bool,
    kinds: Array,
    limits: tuple[float, float],
    outputs: Sequence[str],
    data: tuple[Array, Array],
    crowded: bool,
    mean: Array,
    epistemic: Array,
    aleatoric: Array | None = None,
    group: Array | None = None,
    groups: Array | None = None,
    sides: Array | None = None,
) -> None:
    """`mean` is (output, x), a band (end, output, x), and `kinds` the support at each x. `groups` is (group, x).

    `sides` marks the censored rows among `data`, with -1 on the left and 1 on the right.
    """
    label(axes, title=method, xlabel=name, ylabel=what)
    (seen, y), single, lines = data, len(outputs) == 1, []
    if levels:
        places = pd.Index(x).get_indexer(seen)
        seen = np.where(places < 0, np.nan, places + np.random.default_rng(0).uniform(-0.3, 0.3, len(y)))
    if single:
        sides = np.zeros(len(y)) if sides is None else sides
        ink: dict[str, Any] = {"color": INK, "rasterized": crowded}
        axes.plot(seen[sides == 0], y[sides == 0], ".", markersize=3.6, alpha=0.45, markeredgewidth=0, **ink)
        for own, marker in ((sides < 0, "v"), (sides > 0, "^")):
            if own.any():
                axes.plot(seen[own], y[own], marker, markersize=3.4, alpha=0.6, fillstyle="none", mew=0.5, **ink)
    layers = [(epistemic, 0.45 if levels else 0.25)] if aleatoric is None else [(aleatoric, 0.16), (epistemic, 0.45)]
    for k in range(len(outputs)):
        tint = colour(method) if single else CYCLE[k]
        along = np.arange(len(x)) + 0.12 * (k - (len(outputs) - 1) / 2) if levels else x
        for band, alpha in layers:
            fill = axes.vlines if levels else axes.fill_between
            fill(along, *band[:, k], color=tint, alpha=alpha, linewidth=8 * levels)
        if groups is not None:
            axes.plot(along, groups.T, color=tint, linewidth=0.4, alpha=0.45)
        if group is not None:
            axes.plot(along, group[:, k].T, "_" if levels else "--", color=tint, linewidth=0.9, markersize=14)
        lines += axes.plot(along, mean[k], "o" if levels else "-", color=tint, markersize=4)
    if not single:
        labels, tight = [short(output, 12) for output in outputs], {"handlelength": 1, "columnspacing": 0.8}
        axes.legend(lines, labels, loc="upper center", ncols=3, frameon=True, borderaxespad=0.1, **tight)
        axes.set_yticks(np.linspace(0, 1, 6))
        limits = limits[0], limits[1] + 0.05 + 0.12 * -(-len(outputs) // 3)  # room above the curves for the legend
    if levels:
        axes.set_xticks(range(len(x)), [short(cell_text(level), 12) for level in x], rotation=45 * (len(x) > 4))
        axes.set_xlim(-0.6, len(x) - 0.4)
    else:
        _shade(axes, x, kinds)
    axes.set_ylim(limits)


def _shade(axes: Axes, x: Array, kinds: Array) -> None:
    lettering = {"transform": axes.get_xaxis_transform(), "ha": "center", "va": "top", "fontsize": 7, "color": GREY}
    for run in np.split(np.arange(len(x)), np.flatnonzero(kinds[1:] != kinds[:-1]) + 1):
        if kinds[run[0]] != "inside":
            axes.axvspan(x[max(run[0] - 1, 0)], x[run[-1]], color=PALE, alpha=0.6, linewidth=0, zorder=0)
            if len(run) >= 6:
                axes.text(x[run[len(run) // 2]], 0.98, kinds[run[0]], lettering, rotation=90 * (len(run) < 14))
    axes.set_xlim(x[0], x[-1])


@drawing()
def class_map(
    axes: Axes,
    title: str,
    inputs: tuple[str, str],
    x: Array,
    y: Array,
    values: Array,
    top: float,
    is_sd: bool,
    inside: Array,
    points: Mapping[str, Array],
    legend: bool,
) -> None:
    """`values` run from 0 to `top` over the grid of `x` and `y`. `points` are (row, input) by class."""
    label(axes, title=title, xlabel=inputs[0], ylabel=inputs[1])
    shades = "Purples" if is_sd else "PuOr_r" if len(points) == 2 else "Greys_r"
    filled = axes.contourf(x, y, values, np.linspace(0, top * (1 + 1e-9), 11), cmap=shades, alpha=0.55)
    axes.figure.colorbar(filled, ax=axes, format="%.2g")
    if inside.any() and not inside.all():
        axes.contour(x, y, inside, [0.5], colors=INK, linewidths=0.7, linestyles="--")
    for (name, own), marker, tint in zip(points.items(), "o^sDvP*X", CYCLE, strict=False):
        axes.plot(*own.T, marker, color=tint, ms=2.8, mew=0.25, mec=INK, rasterized=True, label=f" {short(name, 16)}")
    if legend:
        axes.legend(loc="upper right", frameon=True, handletextpad=0, markerscale=1.6)
