"""A comparison, and a table of predictions, in the terminal."""

import numpy as np
import pandas as pd

from bayes_uq.analysis.comparison import Comparison
from bayes_uq.analysis.findings import reference_line
from bayes_uq.analysis.inputs import Inputs, cell_text
from bayes_uq.cli.terminal import heading, say, show_findings, show_table
from bayes_uq.reporting.values import against_first, interval_texts, worst_parameters
from bayes_uq.wording import estimate, number, percent

MOST_LINES = 20
MOST_INPUTS = 4


def show_comparison(result: Comparison) -> None:
    model, first = result.model, next(iter(result.fits))
    if result.reference is not None and not result.reference.passed:
        say(reference_line(result.reference))
        say()
    for line in (*model.statement(), model.rows_line(), *model.notes, "Priors:"):
        say(line)
    for line in (priors := model.prior_lines())[:MOST_LINES]:
        say(line, indent=2)
    _say_cut(len(priors), "priors")
    show_findings(result.findings())
    if model.identified:
        heading(f"Parameters, by {first}")
        _show_parameters(result)
    if result.splits:
        heading(f"Predictions, by {first}")
        show_split(result.splits[first], result.inputs, result.level, MOST_LINES)
    if len(result.splits) > 1:
        heading(f"Aleatoric and epistemic sd, as ratios to {first}")
        columns = _inputs(result.inputs, MOST_LINES)
        labels = len(columns)
        for name, table in list(result.splits.items())[1:]:
            ratios = against_first(table, result.splits[first], ["aleatoric_sd", "epistemic_sd"])[:MOST_LINES]
            columns[f"{name}\n{'alea.':>6} {'epist.':>6}"] = [f"{number(a):>6} {number(e):>6}" for a, e in ratios]
        show_table(columns, labels)
    if result.scores:
        heading("Held-out scores")
        for name, scores in result.scores.items():
            say(f"{name}, by {scores.source}: {scores.line()}", bullet="* ")


def _show_parameters(result: Comparison) -> None:
    (first, base), *others = worst_parameters(result.fits, result.level, MOST_LINES).items()
    columns = {
        "": list(base.index),
        "mean": list(map(estimate, base["mean"], base["sd"])),
        "sd": list(map(number, base["sd"])),
        f"{percent(result.level)} interval": interval_texts(base["lower"], base["upper"], base["sd"]),
    }
    for name, table in others:
        shifts, ratios = (table["mean"] - base["mean"]) / base["sd"], table["sd"] / base["sd"]
        columns[f"{name}\nshift  ratio"] = [f"{s:+.2f} {number(r):>6}" for s, r in zip(shifts, ratios, strict=True)]
    show_table(columns)
    if others:
        say(f"shift: of the mean, in sds of {first}; ratio: of the sd, to that of {first}.")
    _say_cut(len(result.model.parameter_names), "parameters, the worst first,")


def show_split(table: pd.DataFrame, inputs: Inputs, level: float, most: int | None = None) -> None:
    shown, columns = table.iloc[:most], _inputs(inputs, most)
    labels = len(columns)
    if "predicted" in table and "total_entropy" in table:
        columns["likeliest\nclass"] = list(map(cell_text, shown["predicted"]))
    columns["probability" if "total_entropy" in table else "mean"] = list(
        map(estimate, shown["mean"], shown["total_sd"])
    )
    columns |= {f"{part}\nsd": list(map(number, shown[f"{part}_sd"])) for part in ("aleatoric", "epistemic")}
    kind, covers = ("new", "a new y") if "new_lower" in table else ("mean", "the probability")
    columns[f"{percent(level)} interval\nfor {covers}"] = interval_texts(
        shown[f"{kind}_lower"], shown[f"{kind}_upper"], shown["total_sd"]
    )
    columns["support"] = list(map(cell_text, shown["support"]))
    show_table(columns, labels)
    for note in dict.fromkeys(filter(None, shown["note"])):
        rows = ", ".join(str(row + 1) for row in np.flatnonzero(shown["note"] == note)[:MOST_LINES])
        say(f"Row {rows}: {note}.")
    if most:
        _say_cut(len(table), "rows")


def _inputs(inputs: Inputs, most: int | None) -> dict[str, list[str]]:
    """The columns that label rows. Their headings end in a space, so that none is one of the results'."""
    shown = inputs.shown.iloc[:most]
    if not 0 < shown.shape[1] <= MOST_INPUTS:
        return {"input": [str(row + 1) for row in range(len(shown))]}
    return {f"{name} ": list(map(cell_text, column)) for name, column in shown.items()}


def _say_cut(count: int, what: str) -> None:
    if count > MOST_LINES:
        say(f"{MOST_LINES} of the {count:,} {what} are shown; --json gives them all.")
