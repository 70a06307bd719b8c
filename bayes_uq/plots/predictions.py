"""Predictions beside the data: bands along one input, and maps over two."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from rich.cells import cell_len

from bayes_uq.analysis.slices import Band, Course, Seen
from bayes_uq.arrays import Array
from bayes_uq.plots.colours import ALERT, BLUE, CYCLE, GREY, colour
from bayes_uq.plots.drawing import drawing
from bayes_uq.plots.style import (
    MARK,
    MARKERS,
    PANEL,
    WIDE,
    colour_bar,
    distinct,
    dodged,
    ink,
    label,
    legend,
    legend_height,
    name_rows,
    rows_height,
    shade,
    side_title,
)

ABREAST = 28  # characters of levels' names that fit side by side
FEW_POINTS = 60  # are drawn larger


def _upright(course: Course) -> bool:
    """Whether the input runs along the x axis. Levels too many or too long for that go down the side."""
    return not course.levels or len(course.levels) * (2 + max(map(cell_len, course.levels))) <= ABREAST


def _shaded(course: Course) -> list[str]:
    """What the shading is called, if there is any. It is in the legend, since a curve can run anywhere on the plot."""
    kinds = sorted(set(course.support) - {"inside"})
    return [" or ".join(kinds)] if kinds else []


def _size(course: Course, names: Sequence[str], marks: int) -> tuple[float, float]:
    if _upright(course):
        return PANEL[0], PANEL[1] + legend_height([*names, *_shaded(course)]) - 0.17
    return WIDE[0], max(PANEL[1], 1.1 + legend_height(names) + rows_height(course.levels, MARK * marks))


class _Along:
    """Axes with an input on one side, whichever that is, and a quantity on the other."""

    def __init__(self, axes: Axes, course: Course, what: str, marks: int) -> None:
        self.axes, self.levels, self.upright = axes, bool(course.levels), _upright(course)
        self.shading = {name: Patch(**shade()) for name in _shaded(course)}
        self.offsets = dodged(marks) * (0.8 if self.upright else 1)
        across, up = self._pair(course.title, what)
        label(axes, xlabel=across, ylabel=up)
        if not self.levels:
            self.x = course.x
            _shade(axes, course)
        elif self.upright:
            self.x = np.arange(len(course.levels))
            axes.set_xticks(self.x, distinct(course.levels))
            axes.set_xlim(-0.6, len(self.x) - 0.4)
        else:
            self.x = name_rows(axes, course.levels, MARK * marks)

    def _pair(self, x: Any, y: Any) -> tuple[Any, Any]:
        return (x, y) if self.upright else (y, x)

    def _at(self, mark: int) -> Array:
        return self.x + self.offsets[mark] if self.levels else self.x

    def points(self, x: Array, y: Array, marker: str, **look: Any) -> Line2D:
        return self.axes.plot(*self._pair(x, y), marker=marker, linestyle="none", **look)[0]

    def line(self, y: Array, mark: int, marker: str = "o", **look: Any) -> Line2D:
        """Levels have nothing between them, so they get points."""
        if self.levels:
            hollow = {"fillstyle": "none"} if look.get("linestyle") else {}
            return self.points(self._at(mark), y, marker, color=look["color"], markersize=4.5, **hollow)
        return self.axes.plot(self.x, y, **look)[0]

    def bars(self, ends: Array, mark: int, width: float, **look: Any) -> Any:
        return (self.axes.vlines if self.upright else self.axes.hlines)(self._at(mark), *ends, linewidth=width, **look)

    def fill(self, ends: Array, mark: int, width: float, **look: Any) -> None:
        if self.levels:
            self.bars(ends, mark, width, **look)
        else:
            self.axes.fill_between(self.x, *ends, linewidth=0, **look)

    def finish(self, title: str, limits: tuple[float, float | None], entries: Mapping[str, Any]) -> None:
        (self.axes.set_ylim if self.upright else self.axes.set_xlim)(*limits)
        label(self.axes, title=title) if self.upright else side_title(self.axes, title)
        legend(self.axes, {**entries, **self.shading})


def _shade(axes: Axes, course: Course) -> None:
    x, kinds = course.x, course.support
    for run in np.split(np.arange(len(x)), np.flatnonzero(kinds[1:] != kinds[:-1]) + 1):
        if kinds[run[0]] != "inside":
            axes.axvspan(x[max(run[0] - 1, 0)], x[run[-1]], **shade())
    if x[-1] > x[0]:
        axes.set_xlim(x[0] - (x[-1] - x[0]) / 80, x[-1] + (x[-1] - x[0]) / 80)
    date_ticks(axes, x)
    if course.whole:
        axes.locator_params(axis="x", integer=True)


def date_ticks(axes: Axes, x: Array) -> None:
    """Few and short enough not to touch, if `x` holds dates."""
    if x.dtype.kind == "M":
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))


def _data(along: _Along, seen: Seen) -> None:
    x = along.x[seen.x] + np.random.default_rng(0).uniform(-0.3, 0.3, len(seen.x)) if along.levels else seen.x
    curves, size = np.full(len(x), -1) if seen.curves is None else seen.curves, 3.6 if len(x) > FEW_POINTS else 6
    for curve, side in np.unique([curves, seen.sides], axis=1).T.astype(int):
        own, tint = (curves == curve) & (seen.sides == side), CYCLE[curve] if curve >= 0 else ink()
        look = {"ms": 3.4, "fillstyle": "none", "mew": 0.5} if side else {"ms": size, "mew": 0}
        marker = (".^v" if along.upright else ".><")[side]
        alpha = 0.8 if curve >= 0 else 0.25 if along.levels and len(x) > 300 else 0.5
        along.points(x[own], seen.y[own], marker, color=tint, alpha=alpha, **look)


@drawing(lambda course, outputs, keys, **_: _size(course, [*outputs, *keys.values()], len(outputs)))
def bands(
    axes: Axes,
    course: Course,
    what: str,
    title: str,
    limits: tuple[float, float],
    method: str,
    outputs: Sequence[str],
    keys: Mapping[str, str],
    band: Band,
    seen: Seen,
) -> None:
    """`outputs` name the classes or levels, if several are drawn. `keys` name the layers in the legend."""
    count = len(band.median)
    along, entries = _Along(axes, course, what, count), dict[str, Any]()
    _data(along, seen)
    for k in range(count):
        tint = CYCLE[k] if outputs else colour(method)
        for layer, ends, alpha, width in (("new", band.new, 0.16, 9), ("mean", band.mean, 0.3 if outputs else 0.45, 5)):
            if ends is not None:
                along.fill(ends[:, k], k, width, color=tint, alpha=alpha)
                entries |= {keys[layer]: Patch(color=tint, alpha=alpha, linewidth=0)} if layer in keys else {}
        for line in band.known:
            along.line(line, k, color=tint, linewidth=0.4, alpha=0.45)
        for end in () if band.group is None else band.group[:, k]:
            dashes = along.line(end, k, "_" if along.upright else "|", color=tint, linestyle="--", linewidth=0.9)
            entries |= {keys["group"]: dashes} if "group" in keys else {}
        drawn = along.line(band.median[k], k, MARKERS[k], color=tint)
        entries |= {outputs[k]: drawn} if outputs else {}
        if seen.shares is not None:
            x = along.x + along.offsets[k] if seen.bins is None else seen.bins
            cross = along.points(x, seen.shares[k], "x", color=tint if outputs else ink(), markersize=4.5, mew=1)
            entries |= {keys["shares"]: cross} if "shares" in keys else {}
    along.finish(title, limits, entries)


@drawing(lambda course, ends, **_: _size(course, list(ends), len(ends)))
def overlaid(
    axes: Axes, course: Course, what: str, title: str, ends: Mapping[str, Array], limits: tuple[float, float]
) -> None:
    """Each method's (lower, median, upper) along the input. The first is filled."""
    along, entries = _Along(axes, course, what, len(ends)), dict[str, Any]()
    for place, (method, (lower, median, upper)) in enumerate(ends.items()):
        tint = colour(method)
        if along.levels or not place:
            along.fill(np.array([lower, upper]), place, 1.5, color=tint, alpha=1 if along.levels else 0.3)
        else:
            axes.plot(along.x, np.transpose([lower, upper]), color=tint, linewidth=0.8, linestyle="--")
        entries[method] = along.line(median, place, MARKERS[place % len(MARKERS)], color=tint, linewidth=1)
    along.finish(title, limits, entries)


@drawing(lambda course, **_: _size(course, ["simulated"], 1))
def shares(
    axes: Axes, course: Course, what: str, title: str, observed: Array, bar: Array, flagged: Array, diagonal: bool
) -> None:
    """Observed shares of a class on the bars of simulated ones."""
    along = _Along(axes, course, what, 1)
    entries = {"simulated": along.bars(bar, 0, 5, color=BLUE, alpha=0.4)}
    entries["observed"] = along.points(along.x[~flagged], observed[~flagged], "x", color=ink(), markersize=5)
    if flagged.any():
        entries["misfit"] = along.points(along.x[flagged], observed[flagged], "X", color=ALERT, markersize=7)
    top = min(1.0, 1.1 * max(bar.max(), observed.max(), 0.01))
    if diagonal:
        axes.plot([0, top], [0, top], color=GREY, linewidth=0.7, linestyle="--")
        axes.set_xlim(-0.03 * top, 1.03 * top)
    elif not along.levels:
        axes.autoscale(axis="x")
    along.finish(title, (-0.03 * top, 1.03 * top), entries)


STROKES = {"epistemic": ("", "o"), "aleatoric": ("--", "s"), "between groups": (":", "^")}


def _split_names(sds: Mapping[str, Mapping[str, Array]]) -> list[str]:
    return [*next(iter(sds.values())), *(sds if len(sds) > 1 else ())]


@drawing(lambda course, sds, **_: _size(course, _split_names(sds), len(sds)))
def split(
    axes: Axes, course: Course, what: str, title: str, sds: Mapping[str, Mapping[str, Array]], top: float
) -> None:
    """By method, the sd of each part of the split along the input."""
    along, entries = _Along(axes, course, what, len(sds)), dict[str, Any]()
    for place, (method, parts) in enumerate(sds.items()):
        for part, sd in parts.items():
            stroke, marker = STROKES[part]
            line = along.line(sd, place, marker, color=colour(method), **({"linestyle": stroke} if stroke else {}))
            line.set(label=f"{method}: {part}", linewidth=1 if place else 2)  # so that the first shows under the rest
            entries[part] = key = Line2D([], [])
            key.update_from(line)
            key.set_color(ink() if len(sds) > 1 else colour(method))
    entries |= {method: Patch(color=colour(method)) for method in sds if len(sds) > 1}
    along.finish(title, (0, top), entries)


@drawing(lambda points, **_: (PANEL[0], PANEL[1] + legend_height(points)))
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
) -> None:
    """`values` run from 0 to `top` over the grid of `x` and `y`. `points` are (row, input) by class."""
    label(axes, title=title, xlabel=inputs[0], ylabel=inputs[1])
    shades = "Purples" if is_sd else "RdBu_r" if len(points) == 2 else "Greys_r"
    colour_bar(axes, axes.contourf(x, y, values, np.linspace(0, top * (1 + 1e-9), 11), cmap=shades, alpha=0.55))
    if inside.any() and not inside.all():
        axes.contour(x, y, inside, [0.5], colors=[ink()], linewidths=0.7, linestyles="--")
    entries = {
        name: axes.plot(*own.T, marker, color=tint, ms=3, mew=0.25, mec=ink())[0]
        for (name, own), marker, tint in zip(points.items(), MARKERS, CYCLE, strict=False)
    }
    legend(axes, entries)
