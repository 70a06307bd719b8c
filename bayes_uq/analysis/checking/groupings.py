"""The groups into which rows fall: the model's own, and those of a column that the user names."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.modelling.parts import BaseModel


@dataclass(frozen=True, eq=False)
class Grouping:
    columns: tuple[str, ...]
    codes: Array  # (row,), from 0
    modelled: bool = False  # whether the location has effects for these groups
    slopes: tuple[str, ...] = ()  # the columns whose effects vary between them

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @property
    def count(self) -> int:
        return len(np.unique(self.codes))

    def at(self, rows: Array) -> "Grouping":
        return replace(self, codes=pd.factorize(self.codes[rows])[0])

    def same_as(self, other: "Grouping") -> bool:
        return np.array_equal(pd.factorize(self.codes)[0], pd.factorize(other.codes)[0])


def own_groupings(model: BaseModel, rows: pd.DataFrame) -> list[Grouping]:
    """Those of the model's terms, in these rows, with the fewest groups first."""
    found: dict[tuple[str, ...], Grouping] = {}
    for own in (own for own in model.effects if own.term.groups):
        key, located = own.term.groups, own.predictor < model.locations
        known = found.get(key) or Grouping(key, pd.factorize(own.term.design(rows)[0])[0])
        found[key] = replace(known, modelled=True, slopes=(*known.slopes, *own.term.columns)) if located else known
    return sorted(found.values(), key=lambda grouping: grouping.count)


def named_grouping(model: BaseModel, groups: object) -> Grouping:
    """From a column's name, one of the model's groupings such as "a:b", or a label for each training row."""
    own = own_groupings(model, model.data)
    if isinstance(groups, str) and (called := [grouping for grouping in own if grouping.name == groups]):
        return called[0]
    named = Grouping((groups if isinstance(groups, str) else "group",), model.group_codes(groups))
    return next((grouping for grouping in own if grouping.same_as(named)), named)
