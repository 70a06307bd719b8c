"""A comparison's figures that have no section of their own, and those that `uq.plot` can make one at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.estimands import Parameters
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.analysis.naming import rewording
from bayes_uq.analysis.sections.diagnostics import MOST_RANKED, Chains, energy
from bayes_uq.analysis.sections.predictions import (
    MOST_CLASSES,
    Slice,
    banded,
    can_part,
    class_maps,
    foremost,
    slices_of,
)
from bayes_uq.analysis.sections.replication import predictive_parts
from bayes_uq.analysis.slices import has_levels
from bayes_uq.arrays import Array, spread_out
from bayes_uq.document import Figure, Figures, Part
from bayes_uq.errors import InputError, unknown
from bayes_uq.wording import percent

ENDS = ["lower", "median", "upper"]
MOST_ROWS, MOST_FORESTS, MOST_MAIN = 30, 12, 2  # in one panel; panels; panels on the first screen
MOST_OVERLAID = 10  # effects for which the first screen has room for every method
MOST_PAIRS, MOST_PAIRED, MOST_POINTS = 2, 200, 250
RING = 0.95

type Names = str | Sequence[str] | None


def main_picture(result: Compared) -> list[Part]:
    """The bands for one input or for a curve in each level, a map for two-input classes, and otherwise the effects."""
    model = result.model
    if maps := class_maps(result, brief=True):
        return [maps]
    effects = result.effect_tables[result.first.method]
    if model.predicts and len(model.inputs) == 2 and (effects["curve"] | effects["null"].isna()).any():
        for x, by in (model.inputs, model.inputs[::-1]):
            if can_part(model, by) and not has_levels(model, x) and (along := slices_of(result, [x])):
                return [banded([replace(along[0], by=by)])]
    one = model.predicts and len(model.inputs) == 1
    if not one and (forests := forest_parts(result, MOST_MAIN, len(effects) > MOST_OVERLAID)):
        return forests
    along = slices_of(result, model.inputs[:MOST_MAIN] if model.predicts else [])
    return [banded(along)] if along else []


def forest_parts(result: Compared, most: int = MOST_FORESTS, alone: bool = False) -> list[Part]:
    """A panel for each thing affected and each measure. Plain estimates share no unit, so each variable has its own.

    `alone` leaves out all methods but the first.
    """
    tables = dict(list(result.effect_tables.items())[: 1 if alone else None])
    first, figures = tables[result.first.method], list[Figure]()
    if first.empty:
        return []
    apart = first["parameter"].str.partition("[")[0].where(first["null"].isna(), "")
    for (part, measure, term), rows in first.groupby(["part", "measure", apart], sort=False):
        title = f"Effects on {part}" if part else ""
        what = f"{measure} ({percent(result.level)} interval)"
        keys = {key: str(own) for key, own in {"part": part, "measure": measure, "variable": term}.items() if own}
        ends = {name: table.loc[rows.index] for name, table in tables.items()}
        figures += _forests(title, what, rows["label"], ends, rows["null"].iloc[0], rows["ratio"].iloc[0], keys)
    return _captioned(result, figures, most)


def estimand_forest(result: Compared) -> list[Part]:
    """A panel for each estimand but a probability, which has no interval."""
    figures, reword = list[Figure](), rewording(result.model)
    for title in (estimand.title for estimand in result.estimands if not estimand.probability):
        ends = {name: table[table["title"] == title] for name, table in result.estimates.items()}
        labels, what = ends[result.first.method]["quantity"].map(reword), f"median and {percent(result.level)} interval"
        heading = reword(title) if len(labels) > 1 else ""
        figures += _forests(heading, what, labels, ends, np.nan, False, {"estimand": title}, "estimands")
    return _captioned(result, figures, MOST_FORESTS)


def _forests(
    title: str,
    what: str,
    labels: pd.Series,
    tables: Mapping[str, pd.DataFrame],
    null: float,
    ratio: bool,
    keys: dict[str, str],
    called: str = "",
) -> Iterable[Figure]:
    panels = list(map(list, batched(range(len(labels)), MOST_ROWS)))
    for number, rows in enumerate(panels, 1):
        ends = {name: table[ENDS].iloc[rows].to_numpy(float).T for name, table in tables.items()}
        heading = title + f" ({number} of {len(panels)})" * (len(panels) > 1)
        values = {"title": heading, "what": what, "labels": list(labels.iloc[rows]), "ends": ends}
        alt = f"A forest plot. {heading or labels.iloc[0]}: {what}"
        yield Figure("forest", alt, values | {"null": null, "ratio": bool(ratio)}, called, keys)


def _captioned(result: Compared, figures: list[Figure], most: int) -> list[Part]:
    several = any(len(own.values["ends"]) > 1 for own in figures)
    who = "each method" if several else result.first.method
    caption = f"Medians and {percent(result.level)} intervals by {who}."
    caption += " The dashed line is no effect." * any(np.isfinite(own.values["null"]) for own in figures[:most])
    caption += " An arrowhead at an edge marks an interval that goes on." * several
    caption += f" The first {most} of {len(figures)} panels are drawn." * (len(figures) > most)
    return [Figures(figures[:most], caption)] if figures else []


def ranking_figure(table: pd.DataFrame) -> Figures:
    """From what `rank_models` gives."""
    ends = table["difference"].to_numpy() + np.outer([-2, 0, 2], table["difference_error"])
    values = {"title": "", "what": "elpd less the best model's", "labels": list(map(str, table.index))}
    figure = Figure(
        "forest",
        "Each model's elpd less the best's",
        values | {"ends": {"": ends}, "null": 0, "ratio": False},
        "ranking",
    )
    return Figures([figure], "Further right is better. A bar is 2 standard errors of the difference to each side.")


def pair_parts(result: Compared, parameters: Names = None) -> list[Part]:
    """Every pair of the parameters named, or else the most correlated pairs."""
    model = result.model
    names = _parameters(result, parameters) or list(model.parameter_names[: min(model.population, MOST_PAIRED)])
    if parameters is not None and len(names) < 2:
        raise InputError(f"Pairs take two or more parameters, such as parameters={list(model.parameter_names[:2])}.")
    if not model.identified or len(names) < 2:
        return []
    draws = {method: Parameters(names).values(fit) for method, fit in result.fits.items()}
    across, up = np.triu_indices(len(names), 1)
    order = np.arange(len(up))
    if parameters is None:
        strength = pd.DataFrame(draws[result.first.method][:2000]).corr().abs().fillna(0).to_numpy()
        order = np.argsort(-strength[across, up], kind="stable")[:MOST_PAIRS]
    figures = [
        _pair(result, [names[j] for j in js], {m: own[:, js] for m, own in draws.items()})
        for js in np.c_[across, up][order]
    ]
    caption = (
        f"The most correlated pairs: some draws of each method, and an ellipse about {percent(RING)} of all its draws."
    )
    return [Figures(figures, caption)]


def _pair(result: Compared, names: list[str], draws: Mapping[str, Array]) -> Figure:
    draws = {method: kept for method, own in draws.items() if len(kept := own[np.isfinite(own).all(axis=1)])}
    ends = np.array([np.quantile(own, [0.002, 0.998], axis=0) for own in draws.values()] or [np.zeros((2, 2))])
    room = np.where(np.ptp(ends[0], axis=0) > 0, np.ptp(ends[0], axis=0), 1)
    low = np.maximum(ends[:, 0].min(axis=0), ends[0, 0] - 2 * room) - room / 10
    high = np.minimum(ends[:, 1].max(axis=0), ends[0, 1] + 2 * room) + room / 10
    values = {"names": list(map(rewording(result.model), names)), "limits": np.c_[low, high]}
    values["draws"] = {method: own[spread_out(len(own), MOST_POINTS)].T for method, own in draws.items()}
    values["rings"] = {method: _ring(own) for method, own in draws.items() if len(own) > 2}
    return Figure("pairs", f"Draws of {names[1]} against {names[0]}", values, keys={"x": names[0], "y": names[1]})


def _ring(draws: Array) -> Array:
    """The ellipse of the draws' own covariance that holds RING of them, as (parameter, point)."""
    centre, sd = draws.mean(axis=0), draws.std(axis=0)
    left, lengths, axes = np.linalg.svd((draws - centre) / np.where(sd > 0, sd, 1), full_matrices=False)
    radius, angles = np.quantile(np.hypot(*(left * (lengths > 1e-12)).T), RING), np.linspace(0, 2 * np.pi, 80)
    return (centre + sd * ((radius * lengths * np.c_[np.cos(angles), np.sin(angles)]) @ axes)).T


def _listed(names: Any) -> list[str]:
    if isinstance(names, list | tuple | pd.Index):
        return list(names)
    return [] if names is None else [names]


def _parameters(result: Compared, names: Names) -> list[str]:
    for name in (name for name in _listed(names) if name not in result.model.parameter_names):
        raise unknown("parameter", name, result.model.parameter_names)
    return _listed(names)


def _inputs(result: Compared, names: Names) -> list[str]:
    inputs = result.model.inputs if result.model.predicts else ()
    for name in (name for name in _listed(names) if name not in inputs):
        raise unknown("input", name, inputs)
    return _listed(names)


def _slices(result: Compared, x: Names, at: Any) -> list[Slice]:
    held = None
    if at is not None and result.model.predicts:
        if not isinstance(at, Mapping) or any(np.size(value) != 1 for value in at.values()):
            raise InputError(f"at gives one value for each input to hold, as in at={{'age': 40}}, not {at!r}.")
        for name in (name for name in at if name not in result.model.needs):
            raise unknown("input", name, result.model.needs)
        if not len(held := Inputs.of(result.model, {name: np.ravel(own) for name, own in at.items()}).rows):
            raise InputError(f"at has an empty value: {at!r}. Leave an input out to hold it at a typical one.")
    return slices_of(result, _inputs(result, x) or None, held)


def _bands(result: Compared, x: Names = None, at: Any = None, by: str | None = None) -> list[Part]:
    if by is not None and (len(_inputs(result, by)) != 1 or by in _listed(x) or not can_part(result.model, by)):
        raise InputError(
            f"There are no bands by {by!r}. It must be one input other than x, with at most {MOST_CLASSES} levels, "
            "and the response must not have more than two classes. Hold it at each value with at= instead."
        )
    along = [replace(own, by=by) for own in _slices(result, x, at) if own.course.name != by]
    return [Figures([figure for own in along for figure in own.bands()])]


def _along(draw: Callable[[Slice], Iterable[Figure]]) -> Callable[..., list[Part]]:
    def make(result: Compared, x: Names = None, at: Any = None) -> list[Part]:
        along = _slices(result, x, at)
        return [Figures([figure for own in (foremost(along) if x is None else along) for figure in draw(own)])]

    return make


def _of_chains(draw: Callable[[Chains, int], Figure]) -> Callable[..., list[Part]]:
    def make(result: Compared, parameters: Names = None) -> list[Part]:
        places = [result.model.parameter_names.index(name) for name in _parameters(result, parameters)]
        if not (chains := Chains.of(result.first, places)):
            return []
        return [Figures([draw(chains, j) for j in range(len(places)) or chains.worst[:MOST_RANKED]])]

    return make


def _predictive(result: Compared, x: Names = None) -> list[Part]:
    if x is not None and not (result.model.predicts and result.model.family.takes_classes):
        raise InputError('Only classes have a predictive check along an input. Leave out x, or draw "bands".')
    return predictive_parts(result.first, _inputs(result, x))


# Each takes a comparison and its own options, and gives parts that hold the figure of its name.
ON_REQUEST: dict[str, Callable[..., list[Part]]] = {
    "forest": lambda result: forest_parts(result, 10**6),
    "estimands": estimand_forest,
    "bands": _bands,
    "methods": _along(Slice.methods),
    "split": _along(Slice.split),
    "map": lambda result: [class_maps(result)],
    "pairs": pair_parts,
    "ranks": _of_chains(Chains.ranks),
    "trace": _of_chains(Chains.trace),
    "energy": lambda result: [Figures(energy(result.first))],
    "predictive": _predictive,
    **dict.fromkeys(("calibration", "pareto-k"), lambda result: predictive_parts(result.first)),
}
