"""A result of dataclasses and tables as JSON, and back again with nothing lost.

The types come from the annotations in our own code, and never from the file.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd


def packed(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        columns = [[name, str(column.dtype), packed(column.tolist())] for name, column in value.items()]
        return {"index": value.index.tolist(), "name": value.index.name, "columns": columns}
    if is_dataclass(value):
        return {item.name: packed(getattr(value, item.name)) for item in fields(value)}
    if isinstance(value, Mapping):
        return {key: packed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [packed(item) for item in value]
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def unpacked(value: Any, kind: Any) -> Any:
    """Raises LookupError, TypeError or ValueError if the value was not packed from this type."""
    origin, parts = get_origin(kind), get_args(kind)
    if value is None:
        return None
    if isinstance(kind, UnionType):
        return unpacked(value, next(part for part in parts if part is not NoneType))
    if kind is pd.DataFrame:
        index = pd.Index(value["index"], name=value["name"])
        return pd.DataFrame({name: pd.Series(cells, index, dtype) for name, dtype, cells in value["columns"]}, index)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{item.name: unpacked(value[item.name], hints[item.name]) for item in fields(kind)})
    if origin in (tuple, list):
        return origin(unpacked(item, parts[0]) for item in value)
    if origin in (dict, Mapping):
        return {key: unpacked(item, parts[1]) for key, item in value.items()}
    return value
