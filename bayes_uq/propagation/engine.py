"""Propagation through any formula: by Monte Carlo, and by linearising it and its logarithm."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable, listing
from bayes_uq.methods.registry import checked_seed
from bayes_uq.propagation.function import VECTORISE, Function
from bayes_uq.propagation.inputs import Uncertain, read_inputs
from bayes_uq.propagation.linear import (
    LINEAR,
    LOG_LINEAR,
    MONTE_CARLO,
    Stencil,
    Tangent,
    Validation,
    validate,
    with_body,
)
from bayes_uq.propagation.moments import missing_moments
from bayes_uq.propagation.result import Propagation
from bayes_uq.propagation.sample import Sample
from bayes_uq.propagation.sources import FEWEST_DRAWS
from bayes_uq.wording import LEVEL, number, tails

DRAWS = 1_000_000  # JCGM 101, clause 7.2.1
MOST_DRAWS = limits.Limit("draws to propagate", 20_000_000)
MOST_CELLS = limits.Limit("values to draw (draws times inputs)", 1_000_000_000)
REPEATED = 3  # draws that are evaluated again by themselves
FIGURES = ("mean", "sd", "lower", "median", "upper")


def propagate(
    formula: Callable[..., Any] | str,
    inputs: Mapping[Any, Any] | pd.DataFrame,
    seed: int | None = 0,
    *,
    draws: int | None = None,
    level: float = LEVEL,
    correlation: Mapping[tuple[str, str], float] | None = None,
    digits: int = 2,
    name: str = "y",
) -> Propagation:
    """Carry the inputs' uncertainty through a formula. docs/propagation.md describes the result.

    formula      arithmetic as text, or a function that takes each input as an array, by keyword
    inputs       by name: a SciPy distribution, text such as "Normal(0, 1)", a number, an array of draws,
                 `parameter_of(fit, ...)`, `prediction_of(fit, ...)` or `estimate_of(fit, ...)`; a tuple of names
                 takes a joint group
    draws        a million; where the only input is one set of stored draws, each of them once
    correlation  Pearson correlations by pair of names, such as {("a", "b"): 0.9}
    digits       the significant digits of the sd to which a linearised interval must match Monte Carlo's
    name         what to call the output
    """
    seed, (low, high) = checked_seed(seed), tails(level)
    if digits not in (1, 2, 3):
        raise InputError(f"digits is 1, 2 or 3 significant digits of the sd, not {digits!r}.")
    uncertain = read_inputs(inputs, correlation, seed)
    function = Function(formula, uncertain)
    values, typical = _simulate(function, uncertain, _count(draws, uncertain), seed)
    sample = Sample(values, np.sort(values), independent=not any(source.stored for source in uncertain.sources))
    simulated = sample.moments()
    for key, chance in {"lower": low, "median": 0.5, "upper": high}.items():
        simulated |= {key: sample.quantile(chance), f"{key}_mcse": sample.quantile_error(chance)}
    linearised, withheld = _linearisations(function, uncertain, sample, level)
    rows = {MONTE_CARLO: simulated} | {row: _row(row, linear) for row, linear in linearised.items()}
    spread = simulated["upper"] - simulated["lower"]
    missing = missing_moments(function, uncertain, typical, spread)
    for moment, cause in missing.items():
        withheld[moment] = f"it does not exist, or is set by values of {cause!r} far beyond any draw"
    for moment in (moment for moment in sample.unsteady() if moment not in missing):
        withheld[f"{MONTE_CARLO} {moment}"] = "a few draws set it, and it may not exist"
        simulated |= {moment: math.nan, f"{moment}_mcse": math.nan}
    for row in rows.values():
        row |= dict.fromkeys([*missing, *(f"{moment}_mcse" for moment in missing)], math.nan)
    dof = sample.quantile_dof(low)
    validations = dict.fromkeys([LINEAR, LOG_LINEAR], Validation("not assessable")) | {
        row: with_body(_ends(row, linear, simulated, digits, dof), linear, sample, uncertain, row == LOG_LINEAR)
        for row, linear in linearised.items()
    }
    order, columns = [MONTE_CARLO, LINEAR, LOG_LINEAR], [*FIGURES, *(f"{key}_mcse" for key in FIGURES)]
    cells = np.array([[rows.get(row, {}).get(column, math.nan) for column in columns] for row in order])
    table = pd.DataFrame(np.where(np.isfinite(cells), cells, np.nan), order, columns)
    table.attrs["level"] = level
    return Propagation(
        name=str(name),
        table=table,
        validations=validations,
        linearised=linearised,
        withheld=withheld,
        notes=(*uncertain.notes, *_notes(function, len(values), low)),
        level=level,
        digits=digits,
        seed=seed,
        function=function,
        inputs=uncertain,
        sample=sample,
    )


def _count(draws: object, inputs: Uncertain) -> int:
    first, *others = inputs.sources
    if draws is None:
        draws = DRAWS if others or first.fresh else first.stored
    else:
        draws = limits.whole("draws", draws, FEWEST_DRAWS)
    MOST_DRAWS.check(draws)
    MOST_CELLS.check(draws * len(inputs.names))
    return draws


def _simulate(function: Function, inputs: Uncertain, count: int, seed: int) -> tuple[Array, dict[str, float]]:
    """The output's draws, batch by batch so that the work stays in cache, and one draw of the inputs."""
    values = np.empty(count)
    for batch, drawn in inputs.draws(count, seed):
        kept = {name: line[-REPEATED:].copy() for name, line in drawn.items()}
        values[batch.start : batch.stop] = function(drawn)
    if not (finite := np.isfinite(values)).all():
        raise _not_finite(values, finite, inputs, seed)
    again = function({name: line.copy() for name, line in kept.items()})
    last = values[-len(again) :]
    if (np.abs(again - last) > 1e-9 * np.abs(last) + 1e-3 * np.ptp(values[-1000:])).any():
        raise InputError(
            "The function gave other values when it met the same draws again, so it mixes draws (as x.mean() "
            f"does) or has random numbers of its own, which belong among the inputs. {VECTORISE}"
        )
    return values, {name: float(line[0]) for name, line in kept.items()}


def _not_finite(values: Array, finite: Array, inputs: Uncertain, seed: int) -> InputError:
    """The message, for which the inputs are drawn again up to the first bad draw."""
    first = int(finite.argmin())
    batch, drawn = next(pair for pair in inputs.draws(len(values), seed) if first < pair[0].stop)
    where = ", ".join(f"{name} = {number(line[first - batch.start], 6)}" for name, line in drawn.items())
    return InputError(
        f"The formula gives NaN or infinity for {np.count_nonzero(~finite):,} of {len(values):,} draws, first "
        f"{values[first]} at {where:.400}. Leaving them out would bias the result. Give the inputs distributions "
        "that stay where the formula is defined, such as LogNormal or TruncatedNormal."
    )


def _linearisations(
    function: Function, inputs: Uncertain, sample: Sample, level: float
) -> tuple[dict[str, Tangent], dict[str, str]]:
    """The rows that exist, and why the others do not."""
    try:
        stencil = Stencil.of(function, inputs)
    except NotApplicable as reason:
        return {}, dict.fromkeys([LINEAR, LOG_LINEAR], str(reason))
    found, withheld = {}, {}
    for row in (LINEAR, LOG_LINEAR):
        if row == LOG_LINEAR and (count := np.searchsorted(sample.ordered, 0, side="right")):
            withheld[row] = f"{count:,} of {len(sample.values):,} draws are 0 or less, and have no logarithm"
        elif row == LOG_LINEAR and stencil.centre <= 0:
            withheld[row] = "the formula is 0 or less at the inputs' means, and has no logarithm there"
        else:
            try:
                found[row] = stencil.linearised(inputs, level, logarithm=row == LOG_LINEAR)
            except NotApplicable as reason:
                withheld[row] = str(reason)
    return found, withheld


def _row(row: str, linear: Tangent) -> dict[str, float]:
    """A normal's figures, or for the logarithm a lognormal's."""
    m, s, (lower, upper) = linear.estimate, np.float64(linear.u), linear.interval
    if row == LINEAR:
        return dict(zip(FIGURES, (m, s, lower, m, upper), strict=True))
    with np.errstate(all="ignore"):
        logs = [m + s**2 / 2, m + s**2 + np.log(-np.expm1(-(s**2))) / 2, lower, m, upper]
        return dict(zip(FIGURES, np.exp(logs), strict=True))


def _ends(row: str, linear: Tangent, simulated: dict[str, float], digits: int, dof: float) -> Validation:
    ends, errors = (np.array([simulated[f"lower{end}"], simulated[f"upper{end}"]]) for end in ("", "_mcse"))
    if row == LOG_LINEAR:
        ends, errors = np.log(ends), errors / ends
    return validate(linear, ends, errors, digits, dof)


def _notes(function: Function, count: int, tail: float) -> list[str]:
    notes = [f"The formula does not use {listing(function.unused)}."] if function.unused else []
    if count * tail < 10:
        notes.append("Fewer than 10 draws lie beyond each end of the interval, so its ends are rough.")
    return notes
