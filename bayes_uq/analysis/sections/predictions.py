"""The data with the predictions: bands, methods and the split along each input, and maps for classes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched

import numpy as np
import pandas as pd

from bayes_uq.analysis import slices
from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.inputs import label_columns, typical_row, with_dates
from bayes_uq.analysis.slices import MOST_GROUPS, MOST_POINTS, Band, Course, Seen, curves, has_levels
from bayes_uq.analysis.support import support
from bayes_uq.arrays import Array, spread_out
from bayes_uq.document import Figure, Figures, Note, Part
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.wording import cell_text, in_words, percent

MAP_GRID, MAP_DRAWS = 36, 1000
MOST_INPUTS, MOST_IN_FULL, MOST_MAPS, MOST_CLASSES = 24, 2, 8, 8


@dataclass(frozen=True)
class Slice:
    """The figures along one input."""

    result: Compared
    course: Course
    by: str | None = None  # an input with a band for each of its levels

    @cached_property
    def band(self) -> Band:
        return slices.whole_band(self.result.first, self.course, self.result.level)

    def _figure(self, name: str, called: str, alt: str, values: dict[str, object], **keys: str) -> Figure:
        alt = f"{alt} against {self.course.name}"
        return Figure(name, alt, {"course": self.course, **values}, called, {"x": self.course.name, **keys})

    def _limits(self, *drawn: Array | None, y: Array | None = None) -> tuple[float, float]:
        """Room for all that is drawn among the data. Beyond them a band may leave the figure."""
        inside = [own[..., self.course.support == "inside"] for own in drawn if own is not None]
        values = np.concatenate([*map(np.ravel, inside), [] if y is None else y])
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        room = (np.ptp(values) or 1) * (0.06 if (self.course.support == "inside").all() else 0.15)
        return max(values.min() - room, -room / 4 if values.min() >= 0 else -np.inf), values.max() + room

    def bands(self) -> Iterator[Figure]:
        model, band, level = self.result.model, self.band, percent(self.result.level)
        classes, outputs, method = model.family.takes_classes, model.family.outputs, self.result.first.method
        seen = slices.seen_along(self.result.first, self.course)
        keys = {"mean": "probability" if classes else "mean", "group": "new group", "shares": "observed share"}
        keys = keys if classes else keys | {"new": "new value"}
        keys = {key: text for key, text in keys.items() if getattr(seen if key == "shares" else band, key) is not None}
        shared: dict[str, object] = {"what": _what(model), "title": f"{level} intervals, by {method}", "method": method}
        shared["limits"] = (-0.04, 1.04) if classes else self._limits(band.mean, band.new, y=seen.y)
        if self.by:
            yield self._figure("bands", "bands", f"{_what(model)} by {method}", shared | self._by_level(self.by, seen))
            return
        for some in map(list, batched(range(len(outputs)), MOST_CLASSES)):
            own: dict[str, object] = {"band": band, "seen": seen, "outputs": (), "keys": keys}
            if len(outputs) > 1:
                group = None if band.group is None else band.group[:, some]
                own = {"band": Band(band.median[some], band.mean[:, some], group=group), "keys": {}}
                own |= {"seen": replace(seen, shares=None if seen.shares is None else seen.shares[some])}
                own |= {"outputs": [outputs[k] for k in some]}
            yield self._figure("bands", "bands", f"{_what(model)} by {method}", shared | own)

    def _by_level(self, by: str, seen: Seen) -> dict[str, object]:
        fit, rows, model = self.result.first, self.course.rows, self.result.model
        levels = slices.values_of(model, by, self.result.inputs, 0, False)
        each = [rows.assign(**{by: pd.Series(level, rows.index, rows[by].dtype)}) for level in levels]
        bands = [slices.mean_band(fit, own, self.result.level) for own in each]
        band = Band(np.vstack([own.median for own in bands]), np.hstack([own.mean for own in bands]))
        names = [f"{by} = {cell_text(level)}" for level in with_dates(model, pd.DataFrame({by: levels}))[by]]
        seen = replace(seen, curves=pd.Index(levels).get_indexer(model.data[by].to_numpy()[seen.picks]))
        values = {"band": band, "seen": seen, "outputs": names, "keys": {}}
        return values if model.family.takes_classes else values | {"limits": self._limits(band.mean, y=seen.y)}

    def methods(self) -> Iterator[Figure]:
        model, level, outputs = self.result.model, self.result.level, self.result.model.family.outputs
        bands = {name: slices.mean_band(fit, self.course.rows, level) for name, fit in self.result.fits.items()}
        for k, output in enumerate(outputs):
            ends = {name: np.array([own.mean[0, k], own.median[k], own.mean[1, k]]) for name, own in bands.items()}
            what = f"P({model.response} = {output})" if len(outputs) > 1 else _what(model, "mean of ")
            values: dict[str, object] = {"what": what, "title": f"{percent(level)} intervals, by method", "ends": ends}
            values["limits"] = self._limits(*ends.values())
            keys = {"outcome": output} if len(outputs) > 1 else {}
            yield self._figure("overlaid", "methods", f"Each method's {what}", values, **keys)

    def split(self) -> Iterator[Figure]:
        model, sds = self.result.model, {}
        fitted = {name: curves(fit, self.course.rows) for name, fit in self.result.fits.items()}
        likeliest = np.nan_to_num(next(iter(fitted.values())).mean).argmax(axis=0)[None]
        for name, own in fitted.items():
            parts = {"aleatoric": own.aleatoric} | ({"between groups": own.group} if label_columns(model) else {})
            parts |= {"epistemic": own.epistemic if len(self.result.fits[name]) > 1 else own.epistemic * np.nan}
            sds[name] = {part: np.take_along_axis(sd, likeliest, axis=0)[0] for part, sd in parts.items()}
        drawn = [sd for parts in sds.values() for sd in parts.values()]
        if np.isfinite(drawn).any():
            what = "sd, for the likeliest class" if len(model.family.outputs) > 1 else f"sd of {model.response}"
            top = min(1.5 * self._limits(*drawn, y=np.zeros(1))[1], 1.06 * np.nanmax(drawn)) or 1.0
            lost = [part for part in parts if not np.isfinite([own[part] for own in sds.values()]).any()]
            title = "The split of the uncertainty" + (f" (no finite {in_words(lost)} sd)" if lost else "")
            sds = {name: {part: sd for part, sd in own.items() if part not in lost} for name, own in sds.items()}
            values = {"what": what, "title": title, "sds": sds, "top": top}
            yield self._figure("split", "split", "The aleatoric and epistemic sd", values)


def slices_of(result: Compared, names: Iterable[str] | None = None, held: pd.DataFrame | None = None) -> list[Slice]:
    """Along the inputs named, or else the first MOST_INPUTS."""
    if not result.model.predicts:
        return []
    names = result.model.inputs[:MOST_INPUTS] if names is None else names
    courses = (slices.course_of(result.first, name, result.inputs, held) for name in names)
    return [Slice(result, course) for course in courses if course]


def can_part(model: BaseModel, by: str) -> bool:
    """Whether bands can be drawn for each level of this input."""
    return len(model.family.outputs) == 1 and has_levels(model, by) and model.data[by].nunique() <= MOST_CLASSES


def prediction_parts(result: Compared) -> Iterator[Part]:
    model = result.model
    if not result.splits or not model.inputs:
        return
    if maps := class_maps(result):
        yield maps
    elif along := slices_of(result):
        yield banded(along)
        chosen = foremost(along)
        overlay = len(result.fits) > 1 and len(model.family.outputs) == 1
        figures = [figure for own in chosen for figure in (*(own.methods() if overlay else ()), *own.split())]
        caption = "Each method's median and interval for the mean; then the split." if overlay else "The split."
        caption += " Aleatoric is the noise, which stays. Epistemic is what more data would shrink."
        if len(chosen) < len(along):
            caption += f" The mean moves most along {chosen[0].course.name}; uq.plot draws these along any input."
        yield Figures(figures, caption, large=True)
    if not maps and (lacking := [name for name in model.inputs if name not in {own.course.name for own in along}]):
        yield Note(f"Not drawn: {in_words(lacking)}. A page holds {MOST_INPUTS} inputs, where the formula has a value.")


def foremost(along: list[Slice]) -> list[Slice]:
    """All of a few, or else the one along which the mean moves most."""
    if len(along) <= MOST_IN_FULL:
        return along
    return [max(along, key=lambda own: np.ptp(np.nan_to_num(own.band.median), axis=1).max())]


def banded(along: list[Slice]) -> Figures:
    """The bands along these inputs, with how to read them."""
    result = along[0].result
    model, level, labels = result.model, percent(result.level), label_columns(result.model)
    if model.family.takes_classes:
        text = f"A class's probability: its posterior median and {level} interval."
        text += " Crosses are observed shares." * (len(model.inputs) == 1)
    elif along[0].by:
        text = f"The mean of {model.response}: its posterior median and {level} interval."
    else:
        text = (
            f"The mean of {model.response}: its posterior median, and its {level} interval (dark). The pale band "
            f"holds a new value with probability {level}."
        )
    if model.response not in model.data and "(" in model.response:
        text += f" All are on the transformed scale of {model.response}, not in the data's own units."
    if model.sides.any():
        text += " A triangle is a censored row, and points to where its value lies. The bands ignore censoring."
    if model.weights is not None and len(model.family.outputs) == 1:
        text += " Each row is one dot, whatever its weight."
    text += " The mean is the population's, over all groups." * bool(labels)
    if labels and not along[0].by:
        text += " A new group's own lies between the dashes."
        if any(len(own.band.known) for own in along):
            text += f" Thin lines are known groups of {labels[0]}, {MOST_GROUPS} at most."
    if any((own.course.support != "inside").any() for own in along):
        text += " Shading marks inputs in a gap or outside the data."
    if len(model.needs) - len(labels) > 1 + bool(along[0].by):
        typical = with_dates(model, typical_row(model)).drop(columns=labels)
        held = in_words(f"{name} = {cell_text(column.iloc[0])}" for name, column in typical.items())
        text += f" Other inputs are held at typical values ({held})."
        if sizes := slices.size_columns(model):
            text += f" Each dot is rescaled to that {in_words(sizes)}."
        text += " Dots are rows at any values of the other inputs." * (
            len(model.family.outputs) == 1 < len(model.inputs)
        )
    text += f" A random {MOST_POINTS:,} of the {model.rows:,} rows are drawn." * (model.rows > MOST_POINTS)
    figures = [figure for own in along for figure in own.bands()]
    return Figures(figures, text, large=len(figures) <= MOST_IN_FULL)


def _what(model: BaseModel, mean: str = "", of_several: str = "probability") -> str:
    if not model.family.takes_classes:
        return mean + model.response
    return of_several if len(model.family.outputs) > 1 else f"P({model.response} = {model.family.classes[1]})"


def class_maps(result: Compared, brief: bool = False) -> Figures | None:
    """For classes with two continuous inputs: the probability and, unless `brief`, each method's epistemic sd."""
    model = result.model
    if not (model.predicts and model.family.takes_classes and len(model.inputs) == 2) or model.dates:
        return None
    across, up = model.inputs
    if any(has_levels(model, name) for name in model.inputs) or len(model.family.classes) > MOST_CLASSES:
        return None
    if (rows := slices.varied(result.first, [across, up], result.inputs, MAP_GRID)) is None:
        return None
    fitted = {
        name: curves(fit, rows, MAP_DRAWS) for name, fit in list(result.fits.items())[: 1 if brief else MOST_MAPS]
    }
    x, y, inside = (
        np.reshape(np.asarray(v), (MAP_GRID, -1)) for v in (rows[across], rows[up], support(model, rows) == "inside")
    )
    picks, figures = spread_out(model.rows, MOST_POINTS), []
    seen = model.data[[across, up]].to_numpy()[picks]
    points = {name: seen[model.y[picks] == k] for k, name in enumerate(model.family.classes)}
    shared = {"inputs": (across, up), "x": x, "y": y, "inside": inside, "points": points}
    most = max(float(np.nan_to_num(curve.epistemic).max()) for curve in fitted.values()) or 1.0
    panels = [(result.first.method, "mean", _what(model, of_several="P(likeliest class)"), 1.0)]
    panels += [] if brief else [(method, "epistemic", "epistemic sd", most) for method in fitted]
    for method, part, what, top in panels:
        likeliest = np.nan_to_num(fitted[method].mean).argmax(axis=0)[None]
        values = np.take_along_axis(getattr(fitted[method], part), likeliest, axis=0).reshape(x.shape)
        own = {"title": f"{what}, by {method}", "values": values, "top": top, "is_sd": part != "mean"}
        keys = {"method": method, "part": part}
        figures.append(Figure("class_map", f"A map of {what}, by {method}", shared | own, "map", keys))
    caption = "The probability." if brief else "The probability, then its epistemic sd, on one scale for all methods."
    caption += " Beyond the dashed line the inputs lie outside the data, however sure the model seems."
    caption += f" The first {MOST_MAPS} methods are drawn." * (len(result.fits) > MOST_MAPS and not brief)
    caption += f" A random {MOST_POINTS:,} of the {model.rows:,} rows are drawn." * (model.rows > MOST_POINTS)
    return Figures(figures, caption + " The probability is the population's, over all groups." * bool(model.groups))
