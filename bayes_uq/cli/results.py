"""Results as JSON, printed or written."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bayes_uq import files

JSON_MARKER = b'"generator": "bayes_uq"'


def as_json(values: Mapping[str, Any]) -> str:
    """Plain values as JSON in ASCII, so that no name can act on a terminal."""
    return json.dumps({"generator": "bayes_uq", **values}, indent=1, allow_nan=False)


def write_json(path: Path, values: Mapping[str, Any]) -> Path:
    return files.write(path, f"{as_json(values)}\n".encode(), JSON_MARKER)
