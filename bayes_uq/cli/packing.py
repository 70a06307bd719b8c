"""A result of dataclasses and tables as JSON, and back again with nothing lost.

The types come from the annotations in our own code, and never from the file.
"""

from typing import Any

import msgspec
import numpy as np
import pandas as pd


def packed(value: Any) -> Any:
    return msgspec.to_builtins(value, enc_hook=_cells)


def unpacked(value: Any, kind: Any) -> Any:
    """Raises ValueError or LookupError if the value was not packed from this type."""
    return msgspec.convert(value, kind, dec_hook=_table)


def _cells(value: pd.DataFrame | np.generic | np.ndarray) -> Any:
    if not isinstance(value, pd.DataFrame):
        return value.tolist()
    columns = [[name, str(column.dtype), column.tolist()] for name, column in value.items()]
    return {"index": value.index.tolist(), "name": value.index.name, "columns": columns}


def _table(_: type, value: Any) -> pd.DataFrame:
    index = pd.Index(value["index"], name=value["name"])
    return pd.DataFrame({name: pd.Series(cells, index, dtype) for name, dtype, cells in value["columns"]}, index)
