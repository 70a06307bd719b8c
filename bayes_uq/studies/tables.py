"""Passing on what was said of a study's tables as they were read."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from bayes_uq.modelling.parts import BaseModel
from bayes_uq.tables.options import reading_notes


def notes_on(tables: Mapping[str, Any], model: BaseModel) -> list[str]:
    """What `read_table` said of each table that the model is applied to, under the table's name."""
    used = (model.response, *model.needs)
    return [f"{name}: {note}" for name, table in tables.items() for note in reading_notes(table, used)]


def with_notes(model: BaseModel, notes: Iterable[str]) -> BaseModel:
    """The model with further notes, which then reach every output of it."""
    if not (added := [note for note in notes if note not in model.notes]):
        return model
    other = copy.copy(model)
    other.notes = (*model.notes, *added)
    return other
