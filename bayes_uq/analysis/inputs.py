"""The inputs at which to predict: the user's, or a choice from the data."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.support import support
from bayes_uq.arrays import Array, spread_out
from bayes_uq.errors import MOST_LISTED, InputError, unknown
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.tables.cells import plain
from bayes_uq.tables.frames import as_frame
from bayes_uq.wording import cell_text

MOST_DEFAULT = 9
MOST_LEVELS = 4
MOST_SPELT = 4  # columns


@dataclass(frozen=True)
class Inputs:
    shown: pd.DataFrame  # every row, with the user's index, and dates as dates
    complete: Array
    rows: pd.DataFrame  # the complete rows, typed for the model
    given: bool = True  # false where the user named no rows
    unit: str = "input"  # what a row is called where it has too many columns to be spelt out
    new: dict[tuple[str, ...], Array] = field(default_factory=dict)  # by grouping: the complete rows that are new to it
    filled: tuple[str, ...] = ()  # the columns that were left out, and so hold typical values

    @classmethod
    def of(cls, model: BaseModel, at: Any) -> "Inputs":
        if isinstance(at, Inputs):
            return at
        if at is None and not model.predicts:
            return cls(pd.DataFrame(), np.zeros(0, bool), pd.DataFrame())
        model.require_predictions()
        given = default_inputs(model) if at is None else as_frame(at)
        if len(given) == 0:
            raise InputError("There are no rows to predict at.")
        filled = _left_out(model, given)
        typed, complete = model.new_rows(given.assign(**typical_row(model).iloc[0][list(filled)]) if filled else given)
        shown = with_dates(model, typed).set_axis(given.index)
        rows = typed[complete].reset_index(drop=True)
        unseen = model.new_groups(rows) if len(rows) else {}
        new = {own.term.groups: unseen[name] for own in model.effects if (name := ":".join(own.term.groups)) in unseen}
        return cls(shown, complete, rows, given=at is not None, new=new, filled=filled)

    @classmethod
    def typical(cls, model: BaseModel) -> "Inputs":
        """One row of typical values, in no known group."""
        filled = tuple(name for name in model.needs if name not in label_columns(model))
        return replace(cls.of(model, typical_row(model)), given=False, filled=filled)

    @classmethod
    def training(cls, model: BaseModel) -> "Inputs":
        rows = model.data[list(model.needs)].reset_index(drop=True)
        return cls(with_dates(model, rows), np.ones(len(rows), bool), rows, given=False, unit="training row")

    @property
    def new_group(self) -> Array:
        """Which complete rows are in a group that the fit never saw."""
        return np.any([np.zeros(len(self.rows), bool), *self.new.values()], axis=0)

    @property
    def numbered(self) -> bool:
        """Whether its rows go by a number, having too many columns to be spelt out."""
        return self.shown.shape[1] > MOST_SPELT

    def filled_line(self, without: str = "") -> str:
        """What stands in the columns that were left out, if any were."""
        held = [f"{name} = {cell_text(self.shown[name].iloc[0])}" for name in self.filled if name != without]
        more = f" and {len(held) - MOST_LISTED} more" * (len(held) > MOST_LISTED)
        return f"Inputs that were not given take typical values: {', '.join(held[:MOST_LISTED])}{more}." * bool(held)

    @cached_property
    def _spreads(self) -> pd.Series:
        return spreads(self.shown)

    def worded(self, places: Array | slice) -> pd.DataFrame:
        """Those rows as text, with a mark on the label of each new group."""
        text = as_text(self.shown.iloc[places], self._spreads)
        for name in {groups[-1] for groups in self.new}:
            new = np.zeros(len(self.shown), bool)
            new[self.complete] = np.any([own for groups, own in self.new.items() if groups[-1] == name], axis=0)
            text[name] = [
                f"{cell} (new)".lstrip() if n else cell for cell, n in zip(text[name], new[places], strict=True)
            ]
        return text

    def beside(self, table: pd.DataFrame) -> pd.DataFrame:
        """The inputs, then a table with a row for each, under the user's index."""
        shown = self.shown.rename(columns=lambda name: f"{name} (input)" if name in table else name)
        return pd.concat([shown.reset_index(drop=True), table], axis=1).set_axis(self.shown.index)

    def labels(self, positions: Array | slice = slice(None)) -> list[str]:
        """Each complete row, or those at `positions` among them, in words such as "x = 2, g = b"."""
        places = np.flatnonzero(self.complete)[positions]
        if self.numbered:
            marks = np.where(self.new_group[positions], " (a new group)", "")
            return [f"{self.unit} {place + 1}{mark}" for place, mark in zip(places, marks, strict=True)]
        shown = self.worded(places)
        cells = [[f"{name} = {cell}" for cell in column] for name, column in shown.items()]
        return [", ".join(row) for row in zip(*cells, strict=True)] or ["any row"] * len(shown)


def _left_out(model: BaseModel, given: pd.DataFrame) -> tuple[str, ...]:
    """The columns to fill in. A column that the data do not have may be one of them misspelt, and is refused."""
    present = {plain(str(name)) for name in given}
    missing = [name for name in model.needs if plain(name) not in present and name not in label_columns(model)]
    if not missing or not present & set(map(plain, model.needs)):
        return ()
    known = {plain(str(name)) for name in model.data}
    for name in (name for name in given if plain(str(name)) not in known):
        try:
            model.labels(str(name))
        except InputError:
            raise InputError(
                f"{unknown('column', missing[0], given.columns)} It would take a typical value, but the data have no "
                f"column {str(name)!r}, which may be meant for it. Rename that, or leave it out."
            ) from None
    return tuple(missing)


def spreads(frame: pd.DataFrame) -> pd.Series:
    """The range of each column of numbers."""
    numbers = frame.select_dtypes(float)
    return numbers.max() - numbers.min()


def as_text(rows: pd.DataFrame, ranges: pd.Series) -> pd.DataFrame:
    """With the digits that tell apart the values of columns that have these `ranges`."""
    cells = {name: [cell_text(cell, ranges.get(name, np.inf)) for cell in own] for name, own in rows.items()}
    return pd.DataFrame(cells, rows.index, dtype=object)


def with_dates(model: BaseModel, frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with its date columns turned back from days into dates."""
    dates = {name: pd.to_datetime(frame[name], unit="D").dt.round("ms") for name in model.dates if name in frame}
    return frame.assign(**dates)


def default_inputs(model: BaseModel) -> pd.DataFrame:
    """Training rows: the most central, and the ends or levels of each input. A lone input adds its gap.

    Where there are groups, the same inputs follow in a new one.
    """
    data = model.data.iloc[spread_out(model.rows, 100_000)][list(model.needs)]
    numeric = [name for name in model.inputs if name not in model.factors]
    if model.needs:
        data = data.sort_values([*model.needs])  # so that ties do not depend on the order of the rows
    ranks = data[[name for name in model.needs if name not in (*model.factors, *model.groups)]].rank(pct=True)
    data = data.iloc[np.argsort(np.square(ranks - ranks.mean()).sum(axis=1).to_numpy(), kind="stable")]
    picks = [0]
    for name in model.inputs:
        if name in model.factors:
            values = data[name].value_counts().index[:MOST_LEVELS]
        else:
            levels = [0.05, 0.25, 0.75, 0.95] if len(model.inputs) == 1 else [0.1, 0.9]
            values = data[name].quantile(levels, interpolation="nearest")
        picks += [int(np.argmax(data[name].to_numpy() == value)) for value in values]
    chosen = data.iloc[list(dict.fromkeys(picks))[:MOST_DEFAULT]]
    if len(model.inputs) == len(numeric) == 1:
        chosen = pd.concat([chosen, _widest_gap(model, chosen.iloc[:1], numeric[0])])
    if model.inputs:
        chosen = chosen.sort_values([*model.inputs])
    if label_columns(model):
        chosen = pd.concat([chosen, in_new_groups(model, chosen).drop_duplicates()])
    return with_dates(model, chosen.reset_index(drop=True))


def label_columns(model: BaseModel) -> list[str]:
    """The columns that only name groups, and so may be empty."""
    return [name for name in model.groups if name not in model.inputs and model.data[name].dtype == "category"]


def in_new_groups(model: BaseModel, rows: pd.DataFrame) -> pd.DataFrame:
    """The typed rows without their labels."""
    return rows.assign(**{name: rows[name].where(np.zeros(len(rows), bool)) for name in label_columns(model)})


def _widest_gap(model: BaseModel, row: pd.DataFrame, name: str) -> pd.DataFrame:
    values = np.unique(model.data[name])
    if len(values) < 20:
        return row.iloc[:0]
    widest = np.diff(values).argmax()
    middle = row.assign(**{name: values[widest : widest + 2].mean()})
    return middle[support(model, middle) == "gap"]


def typical_row(model: BaseModel) -> pd.DataFrame:
    """One row, typed for the model: the median of each number, the commonest level of each factor, and no group."""
    row = model.data.iloc[:1][list(model.needs)].copy()
    for name, column in model.data[list(model.needs)].items():
        levels = name in model.factors or column.dtype == "category"
        row.loc[:, name] = column.mode().iloc[0] if levels else column.quantile(0.5, interpolation="lower")
    return in_new_groups(model, row.reset_index(drop=True))
