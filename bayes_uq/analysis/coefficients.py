"""A model's effects on the scale that readers use: odds ratios, rate ratios or differences, against named baselines.

Each effect is a contrast of one linear predictor. Where a coefficient is such a contrast, the effect is that
coefficient. An input that enters as a curve has no such coefficient, so two of its values are compared instead.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.inputs import as_text, spreads, typical_row, with_dates
from bayes_uq.analysis.naming import baseline, predictors_of, rewording, variable
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.families import Family
from bayes_uq.fits.fit import Fit, require_fit
from bayes_uq.fits.summary import Summary, draws_of
from bayes_uq.formulas.codings import Coding, Levels, Polynomial, Spline
from bayes_uq.formulas.design import Block, Design
from bayes_uq.formulas.expressions import column_of, names_in
from bayes_uq.wording import LEVEL, in_words, tails

COLUMNS = ["part", "term", "contrast", "label", "measure", "median", "lower", "upper", "ratio", "null"]
COLUMNS += ["interaction", "curve", "parameter"]
MOST_PLAIN = 500  # parameters of a model that has no formula
MOST_STRATA = 6
SCALED = re.compile(r"(scale|standardize|center)\([^(),]*\)")


@dataclass(frozen=True)
class Reading:
    """What a change in one linear predictor means."""

    part: str
    measure: str
    ratio: bool
    note: str = ""


@dataclass(frozen=True)
class Contrast:
    term: str
    words: str
    draws: Array  # on the scale of the linear predictor
    interaction: bool = False
    curve: bool = False
    parameter: str = ""
    note: str = ""


def effect_table(fit: Fit, level: float = LEVEL) -> pd.DataFrame:
    """A row for each effect, with its posterior median and equal-tailed interval. docs/reports.md has the columns.

    A model without linear coefficients gives its parameters as they are, and a network no rows.
    `attrs["notes"]` says how to read the rows.
    """
    require_fit(fit, "effect_table")
    model: Any = fit.model
    rows, notes, ends = [], [], [0.5, *tails(level)]
    with np.errstate(all="ignore"):
        for reading, own in _contrasts(fit):
            figures = np.quantile(own.draws, ends) if len(fit) > 1 else np.array([own.draws[0], np.nan, np.nan])
            label, null = f"{own.term} ({own.words})" if own.words else own.term, float(reading.ratio)
            rows.append(
                (reading.part, own.term, own.words, label, reading.measure)
                + (*(np.exp(figures) if reading.ratio else figures), reading.ratio, null if own.words else np.nan)
                + (own.interaction, own.curve, own.parameter)
            )
            crossed = "ratio of two such ratios" if reading.ratio else "difference between two such differences"
            notes += [reading.note, own.note, f"A row with × is the {crossed}." * own.interaction]
    table = Summary(rows, columns=COLUMNS)
    if table["ratio"].any() and model.groups:
        notes.append(f"Ratios compare rows in the same group of {in_words(model.groups)}, not whole populations.")
    table.attrs |= {"level": level, "notes": tuple(dict.fromkeys(filter(None, notes)))}
    return table


def _contrasts(fit: Fit) -> Iterator[tuple[Reading, Contrast]]:
    model: Any = fit.model
    if not model.identified:
        return
    predictors, first = predictors_of(model), 0
    if not predictors or model.nonlinear:
        first = model.locations if predictors else 0
        count, label = predictors[first - 1].span.stop if predictors else model.population, rewording(model)
        values = draws_of(fit, np.arange(min(count, MOST_PLAIN)))
        cut = f"The table holds the first {MOST_PLAIN} of {count:,} parameters; uq.summary has them all."
        reading = Reading("", "estimate", False, cut * (count > MOST_PLAIN))
        for name, draws in zip(model.parameter_names, values.T, strict=False):
            yield reading, Contrast(label(name), "", draws, parameter=name)
    for k in range(first, len(predictors)):
        design = predictors[k].basis.design
        curves = [own.term.columns for own in model.effects if own.predictor == k and not own.term.groups]
        bent = _bent(design, curves)
        for contrast in (*_of_coefficients(fit, k, bent), *_of_curves(fit, k, bent)):
            yield _reading(model, k), contrast


def _reading(model: Any, k: int) -> Reading:
    family, y = model.family, model.response
    if k < model.locations:
        return _of_location(model, k)
    parameter = family.parameters[1 + k - model.locations]
    if family.extra_zeros and parameter == family.parameters[-1]:
        return Reading(f"an extra zero in {y}", "odds ratio", True)
    measure = {"log": "ratio", "logit": "odds ratio"}.get(parameter.link, "difference")
    spread = parameter.name == family.scale_name and family.spreads_with_scale and family.link != "log"
    return Reading(parameter.name + ", the noise's scale" * spread, measure, measure != "difference")


def _of_location(model: Any, k: int) -> Reading:
    family, y = model.family, model.response
    varying = any(_varies(model, j) for j in range(model.locations, len(model.predictors)))
    notes = []
    if y not in model.data and not family.discrete:
        notes.append(f"The response is transformed: effects are on {y}, not on the original scale.")
    notes += [f"Effects are on {y} without censoring."] * bool(model.sides.any())
    if family.bounded:
        part, link = _event(family, y, k), family.link
        hazard = link == "cloglog" and not family.ordered  # cuts less eta: there exp(b) is a ratio of nothing usual
        ratio = hazard or link in ("logit", "softmax")
        measure = "hazard ratio" if hazard else "odds ratio" if ratio else f"difference in {link}"
        if family.ordered and varying:
            notes.append(f"The gaps between levels vary, so these hold at {family.cut_names[family.anchor]} only.")
    elif family.link.endswith("log y"):
        part, measure, ratio = y, "ratio of medians", True
    elif family.link == "log":
        part, ratio = y + ", apart from extra zeros" * family.extra_zeros, True
        scale = "ratio of scales" if varying else "time ratio"  # at one shape, every quantile has the scale's ratio
        by_parameter = {"mu": "ratio of means", "scale": scale}.get(family.parameters[0].name, "ratio")
        measure = "rate ratio" if family.discrete else by_parameter
    else:
        part, measure, ratio = y, "difference", False
    return Reading(part, measure, ratio, " ".join(notes))


def _varies(model: Any, k: int) -> bool:
    return any(model.predictors[k].basis.design.blocks) or any(own.predictor == k for own in model.effects)


def _event(family: Family, y: str, k: int) -> str:
    if family.ordered:
        return f"a higher {y}"
    if len(family.locations) > 1:
        return f"{y} = {family.locations[k]} against {family.classes[0]}"
    if family.takes_classes:
        return f"{y} = {family.classes[1]}"
    return f"the chance of {y}" if family.discrete else f"the mean of {y}"


def _columns(coding: Coding) -> tuple[str, ...]:
    return names_in(coding.argument)


def _bent(design: Design, curves: Sequence[tuple[str, ...]]) -> dict[str, set[str]]:
    """The columns whose coefficients are no effects, each with all those on which its effect depends.

    Such a column is in a curve, or in two terms that cannot change apart, or interacts with a column that is.
    """
    codings = {coding for block in design.blocks for coding, _ in block}
    used = [name for coding in codings for name in _columns(coding)]
    several = [coding for coding in codings if isinstance(coding, Polynomial | Spline)]
    seeds = {name for name in used if used.count(name) > 1}.union(*map(_columns, several), *curves)
    together = [{name for coding, _ in block for name in _columns(coding)} for block in design.blocks]
    together += map(set, curves)
    while grown := [names for names in together if names & seeds and names - seeds]:
        seeds = seeds.union(*grown)
    return {name: set().union(*(names for names in together if name in names)) - {name} for name in seeds}


def _of_coefficients(fit: Fit, k: int, bent: dict[str, set[str]]) -> Iterator[Contrast]:
    model: Any = fit.model
    predictor, start, held = model.predictors[k], 0, None
    design = predictor.basis.design
    for block in design.blocks:
        width = int(np.prod([len(coding.names(reduced)) for coding, reduced in block]))
        span = slice(start, start := start + width)
        if not block or any(name in bent for coding, _ in block for name in _columns(coding)):
            continue
        if held is None:
            held = model.own_coordinates(fit.draws)[:, predictor.span] @ predictor.basis.to_user.T
        # A factor that has all of its levels' columns only says where an effect holds, unless nothing else varies.
        varied = [c for c, reduced in block if reduced or not isinstance(c, Levels)] or [block[0][0]]
        steps = [_steps(model, coding, reduced, coding in varied) for coding, reduced in block]
        elsewhere, note = _conditions(model, design, block, varied)
        for backwards in product(*steps[::-1]):  # the first variable changes fastest, as in the design's columns
            weights = reduce(np.kron, [weights for _, weights in backwards])
            own = np.flatnonzero(weights)
            said = {coding: words for (coding, _), (words, _) in zip(block, backwards[::-1], strict=True)}
            where = [said[coding] for coding in said if coding not in varied] + elsewhere
            yield Contrast(
                " × ".join(map(variable, varied)),
                " × ".join(said[coding] for coding in varied) + _where(where),
                held[:, span][:, own] @ weights[own],
                interaction=len(varied) > 1,
                parameter=predictor.names[span][own[0]] if weights[own].tolist() == [1] else "",
                note=note,
            )


def _steps(model: Any, coding: Coding, reduced: bool, varied: bool) -> list[tuple[str, Array]]:
    """Each change in one variable in words, with the change that it makes in the variable's columns."""
    if not isinstance(coding, Levels):
        return [(_unit(model, coding), np.ones(1))]
    levels, weights, base = coding.levels, coding.weights[reduced], baseline(coding) or 0
    if not varied:
        return [(f"{variable(coding)} = {level}", row) for level, row in zip(levels, weights, strict=True)]
    others = [j for j in range(len(levels)) if j != base]
    return [(f"{levels[j]} vs {levels[base]}", weights[j] - weights[base]) for j in others]


def _unit(model: Any, coding: Coding) -> str:
    if np.isin(coding.columns(model.data, False), (0, 1)).all():
        return "1 vs 0"
    if column := column_of(coding.argument):
        return "per day" if column in model.dates else "per 1"
    if found := SCALED.fullmatch(coding.label):
        return "per 1" if found[1] == "center" else "per sd"
    return f"per 1 of {coding.label}"


def _conditions(model: Any, design: Design, block: Block, varied: list[Coding]) -> tuple[list[str], str]:
    """Where a block's coefficients are effects: at the 0 of all that it interacts with. Also any note on that."""
    own, where, note = {coding for coding, _ in block}, [], ""
    wider = [[coding for coding, _ in other] for other in design.blocks]
    for coding in dict.fromkeys(c for other in wider if set(varied) <= set(other) for c in other if c not in own):
        name = variable(coding)
        if isinstance(coding, Levels):
            base = baseline(coding)
            where.append(f"{name} is averaged over its levels" if base is None else f"{name} = {coding.levels[base]}")
            continue
        where.append(f"{name} = 0")
        if (values := coding.columns(model.data, False)).min() > 0 or values.max() < 0:
            note = f"{name} = 0 lies outside the data. With center({name}), these effects would be at its mean."
    return where, note


def _where(conditions: Sequence[str]) -> str:
    return f", where {' and '.join(conditions)}" if conditions else ""


def _of_curves(fit: Fit, k: int, bent: dict[str, set[str]]) -> Iterator[Contrast]:
    model: Any = fit.model
    typical = typical_row(model) if bent else pd.DataFrame()
    for name in (name for name in model.inputs if name in bent):
        values, partners = _compared(model, name), [other for other in model.inputs if other in bent[name]]
        strata = [other for other in partners if other in model.factors][:1]
        strata = [other for other in strata if model.data[other].nunique() <= MOST_STRATA]
        varied = {other: np.unique(model.data[other]) for other in strata} | {name: values}
        grid = pd.MultiIndex.from_product(list(varied.values()), names=list(varied)).to_frame(index=False)
        rows = typical.iloc[[0] * len(grid)].reset_index(drop=True)
        rows = rows.assign(**{column: grid[column].astype(rows[column].dtype) for column in grid})
        try:
            parts = model.linear_predictors(fit.draws, rows)
            lines = np.hstack([(eta if centre is None else centre)[k] for _, eta, centre, _ in parts])
        except InputError:  # the formula has no value at this mixture of typical values
            continue
        said, curved = as_text(with_dates(model, rows), spreads(rows)), len(values) < model.data[name].nunique()
        note = f"The effect of {name} is not one number, so its row compares two of its values: see its curve."
        for row in (row for row in range(len(rows)) if row % len(values)):
            base = row - row % len(values)
            where = _where([f"{other} = {said[other][row]}" for other in partners])
            words = f"{said[name][row]} vs {said[name][base]}{where}"
            yield Contrast(name, words, lines[:, row] - lines[:, base], curve=curved, note=note * curved)


def _compared(model: Any, name: str) -> list[Any]:
    """A factor's levels with its baseline first, or a number's quartiles, or its ends if those are the same."""
    column = model.data[name]
    if name in model.factors:
        return column.drop_duplicates().sort_values().tolist()
    quartiles = column.quantile([0.25, 0.75], interpolation="nearest").tolist()
    return quartiles if quartiles[0] < quartiles[1] else [column.min(), column.max()]
