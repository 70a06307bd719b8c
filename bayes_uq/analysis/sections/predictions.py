"""The data with each method's predictions: bands along each input, and maps for classes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.inputs import label_columns, typical_row, with_dates
from bayes_uq.analysis.support import support
from bayes_uq.arrays import Array, spread_out
from bayes_uq.document import Figure, Figures, Note, Part
from bayes_uq.errors import InputError
from bayes_uq.fits.fit import Fit
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.wording import cell_text

GRID, MAP_GRID, BEYOND = 90, 36, 0.15
MOST_DRAWS, MOST_POINTS, MOST_PANELS, MOST_MAPS, MOST_LEVELS, MOST_CLASSES = 1000, 1000, 24, 8, 12, 8
MOST_GROUPS, MOST_GROUP_DRAWS = 20, 200
MOST_VECTOR_POINTS = 400  # over all of a method's panels


@dataclass(frozen=True)
class Curves:
    """Each is (output, row)."""

    mean: Array
    aleatoric: Array
    epistemic: Array
    group: Array


def curves(fit: Fit, rows: pd.DataFrame) -> Curves:
    """The split's mean and sds, without the Monte Carlo errors and quantiles that take most of its time."""
    with np.errstate(all="ignore"):
        moments = (p.moments() for _, p in fit.thinned(MOST_DRAWS).predict(rows))
        parts = np.concatenate(
            [[m.mean(axis=1), np.sqrt(v.mean(axis=1)), m.std(axis=1), np.sqrt(g.mean(axis=1))] for m, v, g in moments],
            axis=2,
        )
    return Curves(*np.where(np.abs(parts) < 1e150, parts, np.nan))


def prediction_parts(result: Compared) -> Iterator[Part]:
    model = result.model
    if not result.splits or not model.inputs:
        return
    if model.family.takes_classes and len(model.inputs) == 2 and not model.factors and not model.dates:
        yield _maps(result)
    else:
        drawn = model.inputs[: max(1, MOST_PANELS // len(result.fits))]
        yield Note(_reading(model, len(drawn)))
        for name in drawn:
            if grid := _grid(result, [name], GRID):
                yield Figures(list(_slices(result, name, *grid)))
    if model.rows > MOST_POINTS:
        yield Note(f"A random {MOST_POINTS:,} of the {model.rows:,} rows are drawn.")


def _reading(model: BaseModel, drawn: int) -> str:
    if model.family.takes_classes:
        text = (
            "The line is a class's probability, and its band 2 epistemic sds to each side: what more data would shrink."
        )
    else:
        text = (
            "The line is the mean. The dark band is 2 epistemic sds to each side: what more data would "
            "shrink. The pale band is 2 aleatoric sds: the noise, which stays. The split table has the exact intervals."
        )
    if model.sides.any():
        text += " A triangle is a censored row, and points to where its y lies. The line is of y without censoring."
    if model.weights is not None and len(model.family.outputs) == 1:
        text += " Each row is one dot, whatever its weight."
    if labels := label_columns(model):
        text += " The line is the population's, over all groups, and the dashes lie 2 sds of groups' own means from it."
        if len(model.family.outputs) == 1 and set(model.inputs[:drawn]) - set(model.factors):
            text += f" Thin lines are known groups of {labels[0]}, {MOST_GROUPS} at most."
    text += f" Shading marks inputs in a gap or outside the data. Each panel uses up to {MOST_DRAWS:,} draws."
    if len(model.needs) - len(labels) > 1:
        held = ", ".join(
            f"{name} = {cell_text(column.iloc[0])}"
            for name, column in list(with_dates(model, typical_row(model)).drop(columns=labels).items())[:MOST_LEVELS]
        )
        text += (
            f" One input varies while the others stay at typical values ({held}); the dots are rows at any values "
            "of those."
        )
    return text + (f" The first {drawn} of {len(model.inputs)} inputs are drawn." if drawn < len(model.inputs) else "")


def _grid(result: Compared, names: list[str], points: int) -> tuple[pd.DataFrame, dict[str, Curves]] | None:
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


def _known_groups(fit: Fit, rows: pd.DataFrame, column: str) -> Array:
    """(group, row) means in some groups of the first grouping, over those of any other."""
    labels = fit.model.data[column].drop_duplicates()
    labels = labels.iloc[spread_out(len(labels), MOST_GROUPS)].repeat(len(rows))
    repeated = rows.iloc[np.arange(len(labels)) % len(rows)].assign(**{column: labels.array})
    return curves(fit.thinned(MOST_GROUP_DRAWS), repeated).mean.reshape(-1, len(rows))


def _slices(result: Compared, name: str, rows: pd.DataFrame, fitted: dict[str, Curves]) -> Iterator[Figure]:
    model, labels = result.model, label_columns(result.model)
    family, picks, kinds = model.family, spread_out(model.rows, MOST_POINTS), support(model, rows)
    x, seen = (with_dates(model, frame[[name]])[name].to_numpy() for frame in (rows, model.data.iloc[picks]))
    y, first = model.y[picks], next(iter(fitted.values()))
    ends = (first.mean + np.multiply.outer([-2, 2], np.hypot(first.aleatoric, first.group)))[..., kinds == "inside"]
    floor = 0.0 if family.positive or family.discrete else -np.inf
    low, high = max(floor, np.nanmin(np.append(ends, y))), min(family.ceiling, np.nanmax(np.append(ends, y)))
    limits, what = (low - 0.15 * (high - low), high + 0.15 * (high - low)), model.response
    if family.takes_classes:
        limits, what = (-0.04, 1.04), _probability(model, "probability")
    shared = {"name": name, "what": what, "x": x, "kinds": kinds, "limits": limits, "levels": name in model.factors}
    shared |= {"outputs": family.outputs[:MOST_CLASSES], "data": (seen, y)}
    shared |= {"sides": model.sides[picks]} if model.sides.any() else {}
    shared |= {"crowded": len(y) * len(model.inputs) > MOST_VECTOR_POINTS}
    reach = max(floor, limits[0]), 1 if family.takes_classes else min(family.ceiling, limits[1])
    for method, curve in fitted.items():
        sds = {"epistemic": curve.epistemic} | ({} if family.takes_classes else {"aleatoric": curve.aleatoric})
        sds |= {"group": curve.group} if labels else {}
        bands = {part: np.clip(curve.mean + np.multiply.outer([-2, 2], sd), *reach) for part, sd in sds.items()}
        if labels and len(family.outputs) == 1 and name not in model.factors:
            bands["groups"] = _known_groups(result.fits[method], rows, labels[0])
        yield Figure(
            "bands", f"{what} against {name}, by {method}", shared | bands | {"method": method, "mean": curve.mean}
        )


def _probability(model: BaseModel, of_several: str) -> str:
    return of_several if len(model.family.outputs) > 1 else f"P({model.response} = {model.family.classes[1]})"


def _maps(result: Compared) -> Part:
    model, (across, up) = result.model, result.model.inputs
    if not (grid := _grid(result, [across, up], MAP_GRID)):
        return None
    rows, fitted = grid
    x, y, inside = (
        np.reshape(np.asarray(v), (MAP_GRID, -1)) for v in (rows[across], rows[up], support(model, rows) == "inside")
    )
    picks, figures = spread_out(model.rows, MOST_POINTS), []
    seen, classes = model.data[[across, up]].to_numpy()[picks], model.family.classes[:MOST_CLASSES]
    points = {name: seen[model.y[picks] == k] for k, name in enumerate(classes)}
    shared = {"inputs": (across, up), "x": x, "y": y, "inside": inside, "points": points}
    most = max(float(np.nanmax(curve.epistemic)) for curve in fitted.values()) or 1.0
    for part, what, top in (
        ("mean", _probability(model, "P(likeliest class)"), 1.0),
        ("epistemic", "epistemic sd", most),
    ):
        for place, (method, curve) in enumerate(list(fitted.items())[:MOST_MAPS]):
            values = np.take_along_axis(getattr(curve, part), np.nan_to_num(curve.mean).argmax(axis=0)[None], axis=0)
            own = {"title": f"{method}: {what}", "values": values.reshape(x.shape), "top": top, "is_sd": part != "mean"}
            figures.append(Figure("class_map", f"A map of {what}, by {method}", shared | own | {"legend": not place}))
    caption = (
        "First the probability, then its epistemic sd, on one scale for all methods. Beyond the dashed line the "
        f"inputs lie outside the data, however sure the model seems. Each map uses up to {MOST_DRAWS:,} draws."
    )
    return Figures(figures, caption + " The probability is the population's, over all groups." * bool(model.groups))
