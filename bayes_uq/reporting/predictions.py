"""The data with each method's predictions: bands along each input, and maps for classes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_uq.analysis.comparison import Comparison
from bayes_uq.analysis.inputs import cell_text, typical_row, with_dates
from bayes_uq.analysis.support import support
from bayes_uq.arrays import Array, spread_out
from bayes_uq.errors import InputError
from bayes_uq.fits.fit import Fit
from bayes_uq.modelling.base import BaseModel
from bayes_uq.plots.colours import CYCLE, GREY, INK, PALE, colour
from bayes_uq.reporting import blocks
from bayes_uq.reporting.figures import Picture, embed, panel, short, style
from bayes_uq.reporting.page import Section

GRID, MAP_GRID, BEYOND = 90, 36, 0.15
MOST_DRAWS, MOST_POINTS, MOST_PANELS, MOST_MAPS, MOST_LEVELS, MOST_CLASSES = 1000, 1000, 24, 8, 12, 8
MOST_VECTOR_POINTS = 400  # over all of a method's panels


@dataclass(frozen=True)
class Curves:
    """Each is (output, row)."""

    mean: Array
    aleatoric: Array
    epistemic: Array


def curves(fit: Fit, rows: pd.DataFrame) -> Curves:
    """The split's mean and sds, without the Monte Carlo errors and quantiles that take most of its time."""
    with np.errstate(all="ignore"):
        moments = ((p.mean(), p.variance()) for _, p in fit.thinned(MOST_DRAWS).predict(rows))
        parts = np.concatenate([[m.mean(axis=1), np.sqrt(v.mean(axis=1)), m.std(axis=1)] for m, v in moments], axis=2)
    return Curves(*np.where(np.abs(parts) < 1e150, parts, np.nan))


def predictions_section(result: Comparison) -> Section:
    model, content = result.model, []
    if not result.splits or not model.inputs:
        return Section("Predictions", [])
    if model.family.takes_classes and len(model.inputs) == 2 and not model.factors and not model.dates:
        content.append(_maps(result))
    else:
        drawn = model.inputs[: max(1, MOST_PANELS // len(result.fits))]
        content.append(blocks.note(_reading(model, len(drawn))))
        for name in drawn:
            if rows := _grid(result, [name], GRID):
                content.append(blocks.pictures(*_slices(result, name, *rows)))
    if model.rows > MOST_POINTS:
        content.append(blocks.note(f"A random {MOST_POINTS:,} of the {model.rows:,} rows are drawn."))
    return Section("Predictions", content)


def _reading(model: BaseModel, drawn: int) -> str:
    if model.family.takes_classes:
        text = (
            "The line is a class's probability, and its band 2 epistemic sds to each side: what more data would shrink."
        )
    else:
        text = (
            "The line is the mean. The dark band is 2 epistemic sds to each side: what more data would "
            "shrink. The pale "
            "band is 2 aleatoric sds: the noise, which stays. The split table has the exact intervals."
        )
    text += f" Shading marks inputs in a gap or outside the data. Each panel uses up to {MOST_DRAWS:,} draws."
    if len(model.needs) > 1:
        held = ", ".join(
            f"{name} = {cell_text(column.iloc[0])}"
            for name, column in list(with_dates(model, typical_row(model)).items())[:MOST_LEVELS]
        )
        text += (
            f" One input varies while the others stay at typical values ({held}); the dots are rows at any values "
            "of those."
        )
    return text + (f" The first {drawn} of {len(model.inputs)} inputs are drawn." if drawn < len(model.inputs) else "")


def _grid(result: Comparison, names: list[str], points: int) -> tuple[pd.DataFrame, dict[str, Curves]] | None:
    """A little beyond the data, unless a transform such as log or a spline is not defined there."""
    model = result.model
    for beyond in (BEYOND, 0):
        varied = pd.MultiIndex.from_product([_values(model, name, points, beyond) for name in names], names=names)
        rows = typical_row(model).iloc[[0] * len(varied)].reset_index(drop=True)
        for name, column in varied.to_frame(index=False).items():
            rows[name] = column.astype(rows[name].dtype)
        try:
            return rows, {name: curves(fit, rows) for name, fit in result.fits.items()}
        except InputError:
            continue
    return None


def _values(model: BaseModel, name: str, points: int, beyond: float) -> Array:
    column = model.data[name]
    if name in model.factors:
        return column.value_counts().index[:MOST_LEVELS].sort_values().to_numpy()
    low, high = column.min(), column.max()
    start = low - beyond * (high - low)
    return np.linspace(start if low < 0 else max(start, low / 2), high + beyond * (high - low), points)


@style()
def _slices(result: Comparison, name: str, rows: pd.DataFrame, fitted: dict[str, Curves]) -> list[Picture]:
    model, classes, levels = result.model, result.model.family.takes_classes, name in result.model.factors
    picks, outputs = spread_out(model.rows, MOST_POINTS), model.family.outputs[:MOST_CLASSES]
    x, seen = (with_dates(model, frame[[name]])[name].to_numpy() for frame in (rows, model.data.iloc[picks]))
    y, first = model.y[picks], next(iter(fitted.values()))
    if levels:
        places = pd.Index(x).get_indexer(seen)
        seen = np.where(places < 0, np.nan, places + np.random.default_rng(0).uniform(-0.3, 0.3, len(y)))
    kinds = support(model, rows)
    ends = (first.mean + np.multiply.outer([-2, 2], first.aleatoric))[..., kinds == "inside"]
    low, high = np.nanmin(np.append(ends, y)), np.nanmax(np.append(ends, y))
    floor = 0.0 if model.family.positive or model.family.discrete else -np.inf
    low = max(low, floor)
    limits = (-0.04, 1.04) if classes else (low - 0.15 * (high - low), high + 0.15 * (high - low))
    label = (
        model.response
        if not classes
        else "probability"
        if len(outputs) > 1
        else f"P({model.response} = {model.family.classes[1]})"
    )
    pictures = []
    for method, curve in fitted.items():
        axes = panel(title=method, xlabel=name, ylabel=label)
        if len(outputs) == 1:
            axes.plot(
                seen,
                y,
                ".",
                color=INK,
                markersize=3.6,
                alpha=0.45,
                markeredgewidth=0,
                rasterized=len(y) * len(model.inputs) > MOST_VECTOR_POINTS,
            )
        lines = []
        for k in range(len(outputs)):
            tint = colour(method) if len(outputs) == 1 else CYCLE[k]
            bands = [] if classes else [(curve.aleatoric[k], 0.16)]
            for sd, alpha in [*bands, (curve.epistemic[k], 0.25 if classes and not levels else 0.45)]:
                band = np.clip(
                    curve.mean[k] + np.multiply.outer([-2, 2], sd), max(floor, limits[0]), 1 if classes else limits[1]
                )
                if levels:
                    axes.vlines(
                        np.arange(len(x)) + 0.12 * (k - (len(outputs) - 1) / 2),
                        *band,
                        color=tint,
                        alpha=alpha,
                        linewidth=8,
                    )
                else:
                    axes.fill_between(x, *band, color=tint, alpha=alpha, linewidth=0)
            along = np.arange(len(x)) + 0.12 * (k - (len(outputs) - 1) / 2) if levels else x
            lines += axes.plot(along, curve.mean[k], "o" if levels else "-", color=tint, markersize=4)
        if len(outputs) > 1:
            axes.legend(lines, [short(output, 16) for output in outputs], loc="center left", frameon=True)
        if levels:
            axes.set_xticks(range(len(x)), [short(cell_text(level), 12) for level in x], rotation=45 * (len(x) > 4))
            axes.set_xlim(-0.6, len(x) - 0.4)
        else:
            _shade(axes, x, kinds)
        axes.set_ylim(limits)
        pictures.append(embed(axes, f"{label} against {name}, by {method}"))
    return pictures


def _shade(axes: Axes, x: Array, kinds: Array) -> None:
    for run in np.split(np.arange(len(x)), np.flatnonzero(kinds[1:] != kinds[:-1]) + 1):
        if kinds[run[0]] != "inside":
            axes.axvspan(x[max(run[0] - 1, 0)], x[run[-1]], color=PALE, alpha=0.6, linewidth=0, zorder=0)
            if len(run) >= 6:
                axes.text(
                    x[run[len(run) // 2]],
                    0.98,
                    kinds[run[0]],
                    transform=axes.get_xaxis_transform(),
                    ha="center",
                    va="top",
                    rotation=90 * (len(run) < 14),
                    fontsize=7,
                    color=GREY,
                )
    axes.set_xlim(x[0], x[-1])


@style()
def _maps(result: Comparison) -> str:
    model, (across, up) = result.model, result.model.inputs
    if not (grid := _grid(result, [across, up], MAP_GRID)):
        return ""
    rows, fitted = grid
    x, y, inside = (
        np.reshape(np.asarray(v), (MAP_GRID, -1)) for v in (rows[across], rows[up], support(model, rows) == "inside")
    )
    picks, two = spread_out(model.rows, MOST_POINTS), len(model.family.outputs) == 1
    what = f"P({model.response} = {model.family.classes[1]})" if two else "P(likeliest class)"
    most = max(float(np.nanmax(curve.epistemic)) for curve in fitted.values()) or 1.0
    shown = []
    for part, label, top, shades in (
        ("mean", what, 1.0, "PuOr_r" if two else "Greys_r"),
        ("epistemic", "epistemic sd", most, "Purples"),
    ):
        pictures: list[Picture] = []
        for method, curve in list(fitted.items())[:MOST_MAPS]:
            values = np.take_along_axis(getattr(curve, part), np.nan_to_num(curve.mean).argmax(axis=0)[None], axis=0)
            axes = panel(title=f"{method}: {label}", xlabel=across, ylabel=up)
            filled = axes.contourf(
                x, y, values.reshape(x.shape), np.linspace(0, top * (1 + 1e-9), 11), cmap=shades, alpha=0.55
            )
            axes.figure.colorbar(filled, ax=axes, format="%.2g")
            if inside.any() and not inside.all():
                axes.contour(x, y, inside, [0.5], colors=INK, linewidths=0.7, linestyles="--")
            for k, name in enumerate(model.family.classes[:MOST_CLASSES]):
                own = model.data.iloc[picks[model.y[picks] == k]]
                axes.plot(
                    own[across],
                    own[up],
                    "o^sDvP*X"[k],
                    color=CYCLE[k],
                    markersize=2.8,
                    markeredgewidth=0.25,
                    markeredgecolor=INK,
                    rasterized=True,
                    label=f" {short(name, 16)}",
                )
            if not pictures:
                axes.legend(loc="upper right", frameon=True, handletextpad=0, markerscale=1.6)
            pictures.append(embed(axes, f"A map of {label}, by {method}"))
        shown += pictures
    caption = (
        "First the probability, then its epistemic sd, on one scale for all methods. Beyond the dashed line "
        "the inputs lie "
        f"outside the data, however sure the model seems. Each map uses up to {MOST_DRAWS:,} draws."
    )
    return blocks.pictures(*shown, caption=caption)
