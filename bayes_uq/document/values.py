"""Any value as JSON can hold it."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from bayes_uq.wording import cell_text


def plain(value: Any) -> Any:
    """What JSON holds. DataFrames become lists of rows, dataclasses dicts, and a figure that does not exist null."""
    import numpy as np
    import pandas as pd

    def convert(value: Any) -> Any:
        if isinstance(value, pd.DataFrame):
            return [convert(row) for row in value.to_dict("records")] if value.shape[1] else [{}] * len(value)
        if is_dataclass(value):
            return {item.name: convert(getattr(value, item.name)) for item in fields(value)}
        if isinstance(value, Mapping):
            return {str(key): convert(item) for key, item in value.items()}
        if isinstance(value, list | tuple | np.ndarray):
            return [convert(item) for item in value]
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        return None if pd.isna(value) else cell_text(value) if isinstance(value, pd.Timestamp) else value

    return convert(value)
