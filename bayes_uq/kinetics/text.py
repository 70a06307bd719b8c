"""An Arrhenius fit in sentences and in tables of text."""

import math

import numpy as np
import pandas as pd

from bayes_uq.analysis.findings import COMPUTATION, MODEL, UNCERTAINTY, reference_line
from bayes_uq.document import Badge, Findings, Heading, Part, Table
from bayes_uq.kinetics.fitted import FittedLaw
from bayes_uq.kinetics.forecast import PARTS, exponential, has_variance, typical_error
from bayes_uq.kinetics.rivals import ranking_sentence
from bayes_uq.wording import estimate, number, percent, share_text

RESULT = "What is the result?"
ADVICE = {
    "aleatoric": "the noise of one measurement, so a new measurement is less certain than the true k",
    "epistemic": "uncertainty about the line, which measurements near that temperature would remove",
    "input": "the uncertain temperature, which no further rate constants would remove",
}


def statement(result: FittedLaw) -> list[str]:
    model, units, known = result.fit.model, result.units, typical_error(result.fit.model)
    noise = ["a fitted sd, sigma"] * ("sigma" in model.parameter_names) + ["each row's known error"] * bool(known)
    return [
        f"{result.law.equation} + noise, with {result.law.energy} in {units.energy}; "
        f"the noise has {' and '.join(noise)}.",
        f"{model.rows_line()}, from {units.degrees(result.measured.min())} to {units.degrees(result.measured.max())}.",
        *model.notes,
        *[f"A new measurement is given the median known error of ln k, {number(known)}."] * bool(known),
        *[f"Each temperature predicted at has an sd of {result.temperature_sd:g} K."] * bool(result.temperature_sd),
    ]


def alarms(result: FittedLaw) -> list[str]:
    """What a reader must know before any figure."""
    failed = [reference_line(result.fit)] * (not result.fit.passed)
    return failed + [check.text for check in result.checks.values() if check.flagged]


def findings(result: FittedLaw) -> list[Findings]:
    general = result.comparison.findings()
    if any(check.flagged for check in result.checks.values()):
        general[MODEL] = []  # the general checks are weaker, and passing them would read as a contradiction
    ranked = [ranking_sentence(result.laws)] if result.in_doubt else []
    return [
        Findings(RESULT, [*_parameters(result), *_forecast(result), *_extrapolation(result)]),
        Findings(MODEL, [*(check.text for check in result.checks.values()), *ranked, *general[MODEL]]),
        Findings(UNCERTAINTY, _uncertainty(result)),
        Findings(COMPUTATION, general[COMPUTATION]),
    ]


def span(row: pd.Series, prefix: str = "") -> str:
    return f"{figure(row, prefix + 'lower')} to {figure(row, prefix + 'upper')}"


def figure(row: pd.Series, key: str) -> str:
    """Three digits, and more where they are needed to tell the ends of the interval apart."""
    if "true_upper" not in row:
        return estimate(row[key], min(row["upper"] - row["median"], row["median"] - row["lower"]))
    width = math.log(row["true_upper"]) - math.log(row["true_lower"])
    digits = max(3, 2 - math.floor(math.log10(width))) if width > 0 else 3
    return number(float(f"{row[key]:.{digits}g}"), digits)


def _median_rate(result: FittedLaw, row: pd.Series) -> str:
    return f"{figure(row, 'median')} {result.units.rate}".strip()


def _parameters(result: FittedLaw) -> list[str]:
    ea, log_a = (result.parameters.loc[name] for name in (result.law.energy, "ln_A"))
    a = log_a[["lower", "median", "upper"]].map(exponential)
    a["true_lower"], a["true_upper"] = a["lower"], a["upper"]
    return [
        f"{result.law.energy} is {figure(ea, 'median')} {result.units.energy} "
        f"({percent(result.level)} interval {span(ea)}), and "
        f"ln A is {figure(log_a, 'median')} ({span(log_a)}), so A is "
        f"{_median_rate(result, a)} ({span(a)}). The correlation of ln A and "
        f"{result.law.energy} is {_correlation(result.correlation)}: quote it with them.",
        *_other_parameters(result),
    ]


def _other_parameters(result: FittedLaw) -> list[str]:
    table = result.parameters
    if "n" in table.index:
        return [
            f"The power n is {figure(table.loc['n'], 'median')} ({span(table.loc['n'])}). It trades off against Ea, so "
            "only the two together describe the rates."
        ]
    if "dS" in table.index:
        entropy = table.loc["dS"]
        return [f"The entropy of activation dS is {figure(entropy, 'median')} J/(mol K) ({span(entropy)})."]
    return ["The entropy of activation needs a first-order rate_unit, such as 1/s or 1/h."] * result.law.entropy


def _correlation(value: float) -> str:
    """With two digits of its distance from 1, on which every prediction hangs."""
    return f"{value:.{max(2, 1 - math.floor(math.log10(max(1 - abs(value), 1e-12))))}f}"


def _forecast(result: FittedLaw) -> list[str]:
    row, units = result.rates.iloc[result.focus], result.units
    place = units.degrees(row["temperature"]) + f" (sd {result.temperature_sd:g} K)" * bool(result.temperature_sd)
    if math.isnan(row["median"]):
        return [f"At {place}, ln k is {number(row['log_median'])}, which puts k beyond the range of a float."]
    lines = [
        f"At {place}, k is {_median_rate(result, row)}. With probability "
        f"{percent(result.level)} the true k lies in {span(row, 'true_')}, and a new measurement in {span(row)}."
    ]
    if "sigma" in result.fit.parameters:
        lines.append("These are medians and equal-tailed intervals: with a fitted sigma, k has no mean or sd.")
    return lines


def _extrapolation(result: FittedLaw) -> list[str]:
    asked = np.unique([*result.at, *([] if result.relative_to is None else [result.relative_to])])
    if not (outside := [temperature for temperature in asked if result.beyond(temperature)]):
        return []
    furthest = max(outside, key=result.beyond)
    more = f", and {len(outside) - 1} more of the temperatures lie{'s' * (len(outside) == 2)} outside it"
    return [
        f"Extrapolation: {result.units.degrees(furthest)} lies {result.beyond(furthest):.4g} K outside the measured "
        f"range{more * (len(outside) > 1)}. The intervals assume that the same law holds there, which these "
        "data cannot show."
    ]


def _uncertainty(result: FittedLaw) -> list[str]:
    row = result.rates.iloc[result.focus]
    place = result.units.degrees(row["temperature"])
    if has_variance(result.fit):
        largest = max(PARTS, key=lambda part: row[f"{part}_share"])
        lines = [f"At {place}, {row[f'{largest}_share']:.0%} of the variance of ln k is {largest}: {ADVICE[largest]}."]
    else:
        lines = [
            f"With sigma fitted to {result.fit.model.rows} rows, only its prior keeps the variances finite, so sds "
            "and shares are withheld. Use the intervals, or give known errors."
        ]
    lines.append(
        f"Treating ln A and {result.law.energy} as independent would have claimed {span(row, 'independent_')} "
        f"for the true k at {place}, an interval {number(row['independent_widening'], 2)} times as wide on the log "
        "scale."
    )
    if row["linear_lower"] < 0:
        lines.append(
            f"Linearising k would have claimed {span(row, 'linear_')} for a new measurement. That lower bound "
            "is impossible, as no rate is negative."
        )
    return lines


def rate_unit(result: FittedLaw) -> str:
    return f" ({result.units.rate})" * bool(result.units.rate)


def predictions(result: FittedLaw) -> list[Part]:
    units, found = result.units, {f"Rate constant{rate_unit(result)}": _intervals(result, result.rates)}
    if result.half_lives is not None:
        found[f"Half-life if first order, in {units.time}"] = _intervals(result, result.half_lives)
    if result.ratios is not None and result.relative_to is not None:
        found[f"Ratio to k at {units.degrees(result.relative_to)}"] = _intervals(result, result.ratios)
    if has_variance(result.fit):
        rates, parts = result.rates, PARTS if result.temperature_sd else PARTS[:2]
        columns = {
            f"{part} sd (share)": [
                f"{number(sd)} ({share_text(share)})" for sd, share in rates[[f"{part}_sd", f"{part}_share"]].to_numpy()
            ]
            for part in parts
        }
        found["Uncertainty of ln k"] = columns | {"total sd": list(rates["total_sd"])}
    places = {"temperature": list(map(units.degrees, result.at))}
    return [part for name, own in found.items() for part in (Heading(name), Table(places | own, most=len(result.at)))]


def parameter_table(result: FittedLaw) -> Table:
    energy = result.law.energy
    labels = {"ln_A": "ln A", energy: f"{energy} ({result.units.energy})", "sigma": "sigma (of ln k)"}
    labels |= {"n": "n", "dS": "dS (J/(mol K))"}
    rows = [
        [labels[str(name)], figure(row, "mean"), number(row["sd"]), figure(row, "median"), span(row)]
        for name, row in result.parameters.iterrows()
    ]
    return Table(pd.DataFrame(rows, columns=["parameter", "mean", "sd", "median", f"{percent(result.level)} interval"]))


def _intervals(result: FittedLaw, table: pd.DataFrame) -> dict[str, list]:
    rows, level = [row for _, row in table.iterrows()], percent(result.level)
    return {
        "median": [figure(row, "median") for row in rows],
        f"true value, {level}": [span(row, "true_") for row in rows],
        f"as newly measured, {level}": [span(row) for row in rows],
        "range": [Badge("extrapolated", "open") if row["extrapolated"] else "inside" for row in rows],
    }
