"""Study files for an Arrhenius fit and for a propagation. They hold values only."""

import tomllib
from pathlib import Path
from typing import Any

from bayes_uq.errors import InputError, unknown
from bayes_uq.studies.loading import STUDY_BYTES

type Keys = dict[str, tuple[type, ...]]

NUMBER = (float, int)
KINDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", list: "a list", dict: "a table"}
COMMON: Keys = {"title": (str,), "description": (str,), "seed": (int,), "draws": (int,), "level": NUMBER}
PROPAGATION: Keys = COMMON | {
    "formula": (str,),
    "name": (str,),
    "inputs": (dict,),
    "correlation": (dict,),
    "digits": (int,),
}
ARRHENIUS: Keys = COMMON | {
    **dict.fromkeys(("data", "temperature", "rate", "rate_sd", "encoding", "separator", "decimal"), (str,)),
    **dict.fromkeys(("temperature_unit", "energy_unit", "rate_unit"), (str,)),
    **dict.fromkeys(("relative_to", "temperature_sd", "known_rate"), NUMBER),
    **dict.fromkeys(("ea", "ea_prior"), (str, list)),
    **dict.fromkeys(("skip", "members"), (int,)),
    "at": (list, *NUMBER),
    "log_rate_sd": (str, *NUMBER),
    "scatter": (bool,),
    "priors": (str, dict),
    "methods": (list,),
    "sheet": (str, int),
}


def read_study(path: Path, keys: Keys) -> dict[str, Any]:
    try:
        STUDY_BYTES.check(path.stat().st_size)
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        for key, value in values.items():
            if key not in keys:
                raise unknown("key", key, sorted(keys))
            if type(value) not in keys[key]:
                raise InputError(f"{key} must be {' or '.join(KINDS[k] for k in keys[key])}, not {value!r:.60}.")
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read the study {path}. {getattr(error, 'strerror', error)}") from None
    return values
