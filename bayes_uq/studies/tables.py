"""Reading a study's tables, and passing on what was said of them."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from bayes_uq.modelling.base import BaseModel
from bayes_uq.studies.reading import Keys, of
from bayes_uq.tables.options import READING, reading_notes

_WORDS = {str: "text in quotes", int: "a whole number", list: "a list", bool: "true or false"}
READING_KEYS: Keys = {
    name: (of(*option.stated), " or ".join(_WORDS[kind] for kind in option.stated)) for name, option in READING.items()
}


def take_reading(values: dict[str, Any]) -> dict[str, Any]:
    """Remove the options of `read_table` from a study's values, and give them."""
    return {key: values.pop(key) for key in READING if key in values}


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
