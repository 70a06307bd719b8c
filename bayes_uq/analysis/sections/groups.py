"""The groups: how much they differ, and each one's effects."""

from collections.abc import Iterator
from typing import Any

from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.grouping import group_effects, icc, location_effects
from bayes_uq.analysis.naming import rewording
from bayes_uq.document import Figure, Figures, Heading, Method, Part, Table
from bayes_uq.fits.summary import MOST_LEVELS
from bayes_uq.wording import number, percent

MOST_PANELS, MOST_NAMED = 12, 40


def group_parts(result: Compared) -> Iterator[Part]:
    if location_effects(result.model):
        yield from (Heading("Intraclass correlation"), _correlations(result))
    if effects := group_effects(result.model):
        panels = [(name, own.term.levels) for own in effects for name in own.variables]
        caption = (
            f"Each group's departure from the population, on the scale of the linear predictor: its median and "
            f"{percent(result.level)} interval by {result.first.method}."
        )
        if any(len(levels) > MOST_LEVELS for _, levels in panels):
            caption += f" A random {MOST_LEVELS} groups stand for a larger grouping."
        caption += f" The first {MOST_PANELS} of {len(panels)} effects are drawn." * (len(panels) > MOST_PANELS)
        yield Heading("Each group's effects")
        yield Figures([_caterpillar(result, *panel) for panel in panels[:MOST_PANELS]], caption)


def _correlations(result: Compared) -> Table:
    tables = {name: icc(fit, result.level) for name, fit in result.fits.items()}
    first = tables[result.first.method]
    columns: dict[Any, Any] = {"grouping": first.index}
    for name, table in tables.items():
        columns[Method(name)] = [
            number(row.mean, 2) + f" ({number(row.lower, 2)} to {number(row.upper, 2)})" * bool(row.sd > 0)
            for row in table.itertuples()
        ]
    caption = (
        "Each grouping's share of the variance that the fixed effects leave: its mean, and its "
        f"{percent(result.level)} interval unless the method holds it fixed."
    )
    return Table(columns, " ".join([caption, *first.attrs["notes"]]))


def _caterpillar(result: Compared, name: str, levels: tuple[str, ...]) -> Figure:
    method, labels = result.first.method, {f"{name}[{level}]": level for level in levels}
    table = result.summaries[method]
    table = table[table.index.isin(labels)].sort_values("median", kind="stable")
    values = {"name": rewording(result.model)(name), "method": method, "medians": table["median"].to_numpy()}
    values["ends"] = table[["lower", "upper"]].to_numpy().T
    values["labels"] = [labels[key] for key in table.index] if len(levels) <= MOST_NAMED else []
    return Figure("caterpillar", f"{name} in each group, with its interval", values, keys={"effect": name})
