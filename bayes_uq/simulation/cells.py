"""Rows of a study's summary, as the cells of a document's tables."""

from collections.abc import Callable, Sized

import pandas as pd

from bayes_uq.document import Badge, Folded, Method, Table, WithError
from bayes_uq.simulation.quantities import SD_OF
from bayes_uq.wording import number

MOST_PANELS = 12
MOST_ROWS = 300


def in_words(row: pd.Series) -> str:
    """The quantity of a row."""
    if not row["input"]:
        return str(row["quantity"])
    return f"{row['quantity']}{' ' if row['quantity'] == SD_OF else ' at '}{row['input']}"


def names(rows: pd.DataFrame) -> list[str]:
    return [in_words(row) for _, row in rows.iterrows()]


def named(rows: pd.DataFrame) -> dict[str, object]:
    return {"method": map(Method, rows["method"]), "quantity": names(rows)}


def with_errors(rows: pd.DataFrame, column: str, shown: Callable[[float], str] | None = None) -> list[object]:
    return [
        WithError((shown or number)(value), shown(error) if shown else number(error, 2)) if pd.notna(error) else value
        for value, error in zip(rows[column], rows[f"{column}_mcse"], strict=True)
    ]


def badges(rows: pd.DataFrame, badge: Callable[[pd.Series], Badge]) -> list[Badge]:
    return [badge(row) for _, row in rows.iterrows()]


def by_method(table: pd.DataFrame, badge: Callable[[pd.Series], Badge]) -> dict[object, list[Badge]]:
    """A column of verdicts for each method."""
    return {Method(name): badges(rows, badge) for name, rows in table.groupby("method", sort=False)}


def left_out(panels: Sized) -> str:
    return f" The first {MOST_PANELS} of {len(panels)} panels are shown." * (len(panels) > MOST_PANELS)


def folded(columns: dict[str, object]) -> Folded:
    return Folded("The figures", [Table(columns, "± is one Monte Carlo error.", MOST_ROWS)])
