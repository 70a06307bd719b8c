"""The split at the chosen inputs, and the parameters."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.advice import next_measurements
from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.estimands import Parameters
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.analysis.naming import predictors_of, rewording
from bayes_uq.analysis.replication import densities
from bayes_uq.analysis.sections.rows import key_table
from bayes_uq.arrays import Array
from bayes_uq.document import Badge, Figure, Figures, Folded, Heading, Legend, Method, Note, Part, Table, WithError
from bayes_uq.fits.summary import effects_line
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.wording import LEAST_CHANCE, cell_text, chance_interval, chance_text, estimate, number, percent, span_text

MOST_INPUTS, MOST_PANELS, MOST_PARAMETERS, BINS = 30, 12, 40, 80
MOST_LINES = 20  # in text
HELD = 1e-9  # a Monte Carlo error below this share of the total sd is rounding, in a figure that the draws share
NEW_GROUPS = (
    "(new) marks a group that the fit never saw. There the mean is the population's, over all groups, and the group "
    "sd is how far groups' own means lie from it."
)


def split_parts(result: Compared) -> Iterator[Part]:
    if not result.splits:
        return
    inputs = _row_labels(result.inputs, np.arange(min(len(result.at), MOST_INPUTS)))
    (first, table), *others = result.splits.items()
    caption = f"By {first}, with Monte Carlo errors."
    caption += " Aleatoric is the noise in y; epistemic is what the data leave unknown."
    caption += f" {NEW_GROUPS} The three variances add up." if _has_new(table) else " The two variances add up."
    caption += f" The first {MOST_INPUTS} of {len(table):,} rows are shown." * (len(table) > MOST_INPUTS)
    yield Table(inputs | _split_columns(table, result.level), caption, labels=len(inputs))
    yield from _notes(table.iloc[:MOST_INPUTS], result.inputs)
    yield key_table(result.inputs, range(min(len(table), MOST_INPUTS))) if result.inputs.numbered else None
    yield result.inputs.filled_line()
    if _has_new(table):
        yield _new_groups(table, result)
    for name, other in others:
        yield Folded(f"The same by {name}", [Table(inputs | _split_columns(other, result.level), labels=len(inputs))])
    if "total_entropy" in table:
        entropies = {
            part: map(_small, table[f"{part}_entropy"].iloc[:MOST_INPUTS]) for part in (*_parts(table), "total")
        }
        yield Folded(f"The entropy by {first}, in nats", [Table(inputs | entropies, labels=len(inputs))])
    if len(fit := result.fits[first]) > 1 and fit.passed and result.model.inputs:
        ranked = next_measurements(fit.thinned(1000), result.at.iloc[:MOST_INPUTS].reset_index(drop=True))
        columns = _row_labels(result.inputs, ranked.index.to_numpy()) | {
            "support": map(Badge, ranked["support"].fillna("–")),
            "advice": table["advice"].iloc[ranked.index].fillna(""),
            "over all these inputs": map(_share, ranked["reduction"]),
            "at that input": map(_share, ranked["local_reduction"]),
        }
        yield Heading("Where to measure next")
        yield Table(
            columns,
            "The share of the epistemic variance that one more observation there would remove, if the model "
            "holds there.",
            labels=len(inputs),
        )


def split_for_paper(result: Compared) -> Table:
    table, places = result.splits[result.first.method], np.arange(len(result.at))
    what = "probability" if (classes := "total_entropy" in table) else "mean"
    columns = _row_labels(result.inputs, places)
    columns |= {"likeliest class": table["predicted"].fillna("")} if "predicted" in table else {}
    columns[what] = map(chance_text if classes else estimate, table["mean"], table["epistemic_sd"])
    columns[f"{percent(result.level)} for the {what}"] = _intervals(table, table["epistemic_sd"], "mean_")
    if "new_lower" in table:
        columns[f"{percent(result.level)} for a new y"] = _intervals(table, table["total_sd"], "new_")
    columns["support"] = table["support"].fillna("")
    return Table(columns, f"Predictions of {result.model.response} by {result.first.method}.", values=table)


def parameters_for_paper(result: Compared) -> Table:
    first = result.first.method
    table = result.summaries[first].iloc[: result.model.population]
    columns = {"parameter": table.index, "mean": map(estimate, table["mean"], table["sd"]), "sd": table["sd"]}
    columns[f"{percent(result.level)} interval"] = _intervals(
        table, table["sd"].fillna((table["upper"] - table["lower"]) / 4)
    )
    if "r_hat" in table:
        columns |= {"R-hat": table["r_hat"].map("{:.3f}".format), "bulk ESS": table["ess_bulk"].map("{:,.0f}".format)}
    values = pd.DataFrame(table).rename(index=rewording(result.model)).reset_index()
    return Table(columns, f"The parameters, by {first}.{scale_line(result.model)}", values=values)


def _has_new(table: pd.DataFrame) -> bool:
    return "group_lower" in table and bool(table["new_group"].eq(True).any())


def _parts(table: pd.DataFrame) -> tuple[str, ...]:
    return ("aleatoric", "group", "epistemic") if _has_new(table) else ("aleatoric", "epistemic")


def _typical(table: pd.DataFrame) -> dict[str, Any]:
    """A column for the typical group, where its mean is not the population's."""
    if not _has_new(table) or np.allclose(table["mean"], table["typical_mean"], rtol=1e-9, atol=0, equal_nan=True):
        return {}
    rows = zip(table["typical_mean"], table["total_sd"], table["new_group"].eq(True), strict=True)
    return {"in a typical\ngroup": [estimate(mean, sd) if new else "" for mean, sd, new in rows]}


def _new_groups(table: pd.DataFrame, result: Compared) -> Table:
    places = np.flatnonzero(table["new_group"].eq(True))
    rows, columns = table.iloc[places], _row_labels(result.inputs, places)
    what = "probability" if "total_entropy" in table else "mean"
    columns[f"the population's {what}"] = map(estimate, rows["mean"], rows["total_sd"])
    columns |= _typical(rows)
    columns[f"{percent(result.level)} for the new group's own"] = _intervals(rows, rows["total_sd"], "group_")
    typical = " A typical group has effects of 0." * bool(_typical(rows))
    return Table(columns, f"A new group's own {what} is less certain than the population's.{typical}", MOST_INPUTS)


def _row_labels(inputs: Inputs, places: Array) -> dict[str, Any]:
    """The columns that label rows. Their headings end in a space, so that none is one of the results'."""
    if inputs.shown.shape[1] and not inputs.numbered:
        return {f"{name} ": list(column) for name, column in inputs.worded(places).items()}
    new = set(np.flatnonzero(inputs.complete)[inputs.new_group])
    return {"": [f"{inputs.unit} {row + 1}{' (new)' * (row in new)}" for row in places]}


def _notes(table: pd.DataFrame, inputs: Inputs) -> Iterator[Part]:
    """Outside the data there is one piece of advice, and none on which figure to use."""
    notes = table["note"].mask((table["support"] == "outside") & table["unsteady"].eq(True), "").to_numpy()
    for note in dict.fromkeys(filter(None, notes)):
        places = np.flatnonzero(notes == note)
        rows = ", ".join(str(row + 1) for row in places[:MOST_LINES])
        rows += f" and {len(places) - MOST_LINES:,} more" * (len(places) > MOST_LINES)
        yield Note(f"{inputs.unit.capitalize() if inputs.numbered else 'Row'} {rows}: {note}.")


def _share(share: float) -> str:
    return "–" if np.isnan(share) else "< 0.01%" if 0 < share < 1e-4 else f"{number(100 * share, 2)}%"


def _small(value: float) -> str:
    """For a figure on the scale of a probability."""
    return chance_text(value, 1) if 0 < value < LEAST_CHANCE else number(value)


def _split_columns(table: pd.DataFrame, level: float) -> dict[str, Any]:
    table, classes = table.iloc[:MOST_INPUTS], "total_entropy" in table

    def measured(key: str) -> Iterator[str | WithError]:
        for value, error, whole in zip(table[key], table[f"{key}_mcse"], table["total_sd"], strict=True):
            held = np.isnan(error) or error <= HELD * whole
            sd = whole if held else 10 * error
            text = chance_text(value, sd) if classes and (value or key == "mean") else estimate(value, sd)
            yield text if held or text[0] in "<>" else WithError(text, number(error, 1))

    columns: dict[str, Any] = {"support": map(Badge, table["support"].fillna("–"))}
    if classes and "predicted" in table:
        columns["likeliest class"] = table["predicted"].fillna("")
    columns |= {"probability" if classes else "mean": measured("mean")}
    columns |= {f"{part} sd": measured(f"{part}_sd") for part in _parts(table)}
    columns["epistemic share"] = map(_share, table["epistemic_share"])
    for kind, covers, sd in (
        ("mean", "the probability" if classes else "the mean", "epistemic_sd"),
        ("new", "a new y", "total_sd"),
    ):
        if f"{kind}_lower" in table:
            columns[f"{percent(level)} for {covers}"] = _intervals(table, table[sd], f"{kind}_")
    return columns


def _intervals(table: pd.DataFrame, sds: Iterable[float], prefix: str = "") -> list[str]:
    if "total_entropy" in table:
        return list(map(chance_interval, table[f"{prefix}lower"], table[f"{prefix}upper"]))
    return list(map(_interval, table[f"{prefix}lower"], table[f"{prefix}upper"], sds))


def _interval(low: float, high: float, sd: float) -> str:
    """Ends that are both whole numbers, as those of a count are, get no decimals."""
    if np.isnan(low) and np.isnan(high):
        return "–"
    if all(float(end).is_integer() and abs(end) < 1e9 for end in (low, high)):
        return f"{low:.0f} to {high:.0f}"
    return span_text(low, high, sd)


def _worst(result: Compared, most: int) -> dict[str, pd.DataFrame]:
    """Each fit's summary of the population. Of more than `most` parameters, those on which fits differ most."""
    summaries = {name: table.iloc[: result.model.population] for name, table in result.summaries.items()}
    base, *others = summaries.values()
    if len(base) <= most:
        return summaries
    gaps = [(table[key] - base[key]).abs() / base["sd"] for table in others for key in ("mean", "sd")]
    worst = pd.concat(gaps or [base["mean_mcse"] / base["sd"]], axis=1).max(axis=1).fillna(np.inf).nlargest(most)
    return {name: table.loc[worst.index] for name, table in summaries.items()}


def parameter_parts(result: Compared) -> list[Part]:
    if not result.model.identified:
        return []
    tables, first, count = _worst(result, MOST_PARAMETERS), result.first.method, result.model.population
    base, drawn = tables[first], _worst(result, MOST_PANELS)[first].index
    columns: dict[Any, Any] = {"parameter": base.index}
    for name, t in tables.items():
        columns[Method(name)] = [f"{estimate(m, sd)} ({number(sd)})" for m, sd in zip(t["mean"], t["sd"], strict=True)]
    columns[f"{percent(result.level)} interval, by {first}"] = _intervals(base, base["sd"])

    def cut(shown: int) -> str:
        which = "on which the methods differ most" if len(tables) > 1 else "with the largest Monte Carlo errors"
        return f" These are the {shown} of {count:,} parameters {which}." * (count > shown)

    values = {method: Parameters(list(drawn)).values(fit) for method, fit in result.fits.items()}
    labels = list(map(rewording(result.model), drawn))
    figures = [_densities(name, {method: own[:, j] for method, own in values.items()}) for j, name in enumerate(labels)]
    held = " A vertical line is a value that is held fixed." * any(figure.values["held"] for figure in figures)
    return [
        Legend(list(result.fits)),
        Figures(figures, f"Each method's smoothed distribution of each parameter.{held}{cut(len(drawn))}"),
        Table(columns, f"Mean (sd).{scale_line(result.model)}{cut(len(base))}"),
    ]


def scale_line(model: BaseModel) -> str:
    """On what scale a formula's coefficients are, where that is not the response's own."""
    if not predictors_of(model) or model.nonlinear:
        return ""
    link = model.family.link
    scale = {"identity": model.response, "logit": "log odds", "softmax": "log odds", "probit": "probits"}.get(link)
    scale = scale or (f"log {model.response}" if link.endswith(("log", "log y")) and not model.family.bounded else link)
    logs = [own.name for own in model.family.parameters[1:] if own.name not in model.parameter_names]
    others = [f", and those of {name} on its link's" for name in logs if name in model.formulas]
    return f" Coefficients are on the scale of {scale}{''.join(others)}."


def _densities(name: str, draws: dict[str, Array]) -> Figure:
    draws = {method: values[np.isfinite(values)] for method, values in draws.items() if np.isfinite(values).any()}
    ends = np.array([np.quantile(values, [0.002, 0.998]) for values in draws.values()] or [np.zeros(2)])
    low, high = ends[:, 0].min(), ends[:, 1].max()
    edges = np.linspace(1.1 * low - 0.1 * high, 1.1 * high - 0.1 * low, BINS + 1)
    held = {method: values[0] for method, values in draws.items() if not np.ptp(values)}
    heights = {method: densities([own], edges)[0] for method, own in draws.items() if high > low and method not in held}
    shown = {"name": name, "x": (edges[1:] + edges[:-1]) / 2, "heights": heights, "held": held}
    return Figure("densities", f"The posterior of {name} under each method", shown, keys={"parameter": name})


def brief_parts(result: Compared) -> Iterator[Part]:
    """The parameters and the split, in tables as narrow as text needs."""
    first = result.first.method
    if result.model.identified:
        yield Heading(f"Parameters, by {first}")
        yield from _brief_parameters(result)
    if result.splits:
        yield Heading(f"Predictions, by {first}")
        yield from brief_split(result.splits[first], result.inputs, result.level, MOST_LINES)
    if len(result.splits) > 1:
        columns, keys = _brief_labels(result.inputs, MOST_LINES), ["aleatoric_sd", "epistemic_sd"]
        labels, base = len(columns), result.splits[first][keys].iloc[:MOST_LINES]
        for name, table in list(result.splits.items())[1:]:
            ratios = (table[keys].iloc[:MOST_LINES] / base.where(base > 0)).to_numpy(float)
            columns[f"{name}\n{'alea.':>6} {'epist.':>6}"] = [f"{number(a):>6} {number(e):>6}" for a, e in ratios]
        yield Heading(f"Aleatoric and epistemic sd, as ratios to {first}")
        yield Table(columns, labels=labels)


def _brief_parameters(result: Compared) -> Iterator[Part]:
    (first, base), *others = _worst(result, MOST_LINES).items()
    columns = {"": base.index, "mean": map(estimate, base["mean"], base["sd"]), "sd": base["sd"]}
    columns[f"{percent(result.level)} interval"] = _intervals(base, base["sd"])
    for name, table in others:
        shifts, ratios = (table["mean"] - base["mean"]) / base["sd"], table["sd"] / base["sd"]
        columns[f"{name}\nshift  ratio"] = [f"{s:+.2f} {number(r):>6}" for s, r in zip(shifts, ratios, strict=True)]
    yield Table(columns)
    yield scale_line(result.model).strip()
    if others:
        yield f"shift: of the mean, in sds of {first}; ratio: of the sd, to that of {first}."
    yield cut_line(result.model.population, "parameters, the worst first,")
    yield effects_line(result.model)


def brief_split(table: pd.DataFrame, inputs: Inputs, level: float, most: int | None = None) -> Iterator[Part]:
    shown, columns, classes = table.iloc[:most], _brief_labels(inputs, most), "total_entropy" in table
    labels = len(columns)
    if classes and "predicted" in table:
        columns["likeliest\nclass"] = map(cell_text, shown["predicted"])
    middle, spread = (chance_text, _small) if classes else (estimate, number)
    columns["probability" if classes else "mean"] = map(middle, shown["mean"], shown["total_sd"])
    columns |= _typical(shown) | {f"{part}\nsd": map(spread, shown[f"{part}_sd"]) for part in _parts(shown)}
    kind, covers = ("new_", "a new y") if "new_lower" in table else ("mean_", "the probability")
    if kind == "mean_" and _has_new(shown):
        kind, covers = "group_", "the group's own"
    columns[f"{percent(level)} interval\nfor {covers}"] = _intervals(shown, shown["total_sd"], kind)
    yield Table(columns | {"support": map(cell_text, shown["support"])}, most=len(shown), labels=labels)
    yield inputs.filled_line()
    yield NEW_GROUPS * _has_new(shown)
    yield from _notes(shown, inputs)
    if most:
        yield cut_line(len(table), "rows")
        yield from ("The inputs:", key_table(inputs, range(len(shown)))) if inputs.numbered else ()


def estimate_parts(table: pd.DataFrame) -> Iterator[Part]:
    """What `estimate` gives, as text."""
    middle = (table["upper"] - table["lower"]) / 4
    sds = table["sd"].where(table["sd"] < middle, middle).fillna(table["sd"])  # a heavy tail must not cost digits
    columns = {"": table.index, "mean": map(estimate, table["mean"], sds), "sd": table["sd"]}
    columns["median"] = map(estimate, table["median"], sds)
    columns[f"{percent(table.attrs['level'])} interval"] = _intervals(table, sds)
    columns["MC error"] = [number(error, 2) for error in table["mean_mcse"]]
    if "predictive" in table:
        columns |= {"predictive": map(estimate, table["predictive"], sds), "support": table["support"].fillna("")}
    yield Heading("Estimates")
    yield Table(columns, most=len(table))
    yield from table.attrs["notes"]


def _brief_labels(inputs: Inputs, most: int | None) -> dict[str, Any]:
    return _row_labels(inputs, np.arange(len(inputs.shown))[:most])


def cut_line(count: int, what: str) -> str:
    return f"{MOST_LINES} of the {count:,} {what} are shown; the JSON holds them all." * (count > MOST_LINES)
