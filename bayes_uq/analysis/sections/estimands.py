"""The user's own estimands, each under each method."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.estimands.tables import ONLY_CHANCE
from bayes_uq.analysis.grading.sizes import share
from bayes_uq.document import Badge, Heading, Method, Note, Part, Table
from bayes_uq.wording import estimate, percent, share_text, span_text

MOST_ROWS = 120


def estimand_parts(result: Compared) -> Iterator[Part]:
    """A table of the estimates, and another of the probabilities, which have no interval."""
    if not result.estimands:
        return
    table = pd.concat(result.estimates.values()).sort_index(kind="stable")
    chances = table["title"].isin([estimand.title for estimand in result.estimands if estimand.probability])
    if len(rows := table[~chances]):
        columns: dict[str, Any] = {key: map(estimate, rows[key], rows["sd"]) for key in ("mean", "sd", "median")}
        columns[f"{percent(result.level)} interval"] = map(span_text, rows["lower"], rows["upper"], rows["sd"])
        caption = ""
        if "holds" in rows:
            columns["holds"] = map(share, rows["holds"])
            caption = '"holds" is the share of the exact posterior that lies inside the method\'s 95% interval.'
        yield _table(rows, columns, caption)
    if len(rows := table[chances]):
        yield Heading("Probabilities") if not chances.all() else None
        figures = {"probability": rows["mean"], "MC error": rows["mean_mcse"]}
        yield _table(rows, {name: column.map(partial(share_text, form=".3f")) for name, column in figures.items()})
    (_, first), *others = ((name, own.attrs["notes"]) for name, own in result.estimates.items())
    yield from (Note(note) for note in first if note != ONLY_CHANCE)
    yield from (Note(f"Under {name}, {note}") for name, notes in others for note in notes if _is_news(note, first))


def _is_news(note: str, said: Sequence[str]) -> bool:
    """Whether it differs from each earlier note by more than its figures."""
    return re.sub(r"[\d.,e-]*\d", "", note) not in {re.sub(r"[\d.,e-]*\d", "", other) for other in said}


def _table(rows: pd.DataFrame, columns: dict[str, Any], caption: str = "") -> Table:
    labels = {"quantity": rows["quantity"].mask(rows.index.duplicated(), ""), "method": map(Method, rows["method"])}
    verdicts = [verdict if verdict == "reference" else Badge(verdict) for verdict in rows["verdict"]]
    return Table(labels | columns | {"verdict": verdicts}, caption, MOST_ROWS, labels=2)
