"""The keys of study files for an Arrhenius fit and for a propagation."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from bayes_uq.studies.reading import (
    AnyTable,
    File,
    Flag,
    Methods,
    Number,
    StatedPriors,
    Text,
    TextOrNumber,
    Whole,
    read_study,
)

_COMMON = {"title": Text, "description": Text, "seed": Whole, "draws": Whole, "level": Number}
PROPAGATION = _COMMON | {"formula": Text, "name": Text, "inputs": AnyTable, "correlation": AnyTable, "digits": Whole}
ARRHENIUS = _COMMON | {
    **dict.fromkeys(("temperature", "rate", "rate_sd", "temperature_unit", "energy_unit", "rate_unit", "law"), Text),
    **dict.fromkeys(("relative_to", "temperature_sd", "known_rate"), Number),
    **dict.fromkeys(("ea", "ea_prior"), Annotated[str | tuple[float, float], '"80 +- 2", or a pair such as [80, 2]']),
    "data": File,
    "members": Whole,
    "at": Annotated[list[float] | float, "a number or a list of numbers"],
    "log_rate_sd": TextOrNumber,
    "scatter": Flag,
    "priors": StatedPriors,
    "methods": Methods,
}


def read_rates(path: Path, required: Iterable[str] = ()) -> dict[str, Any]:
    """The values of an Arrhenius study. Its data file lies relative to it."""
    study = read_study(path := path.expanduser(), ARRHENIUS, required)
    return study | ({"data": path.parent / study["data"]} if "data" in study else {})
