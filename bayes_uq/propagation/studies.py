"""The keys of study files for an Arrhenius fit and for a propagation."""

from typing import Annotated

from bayes_uq.studies.reading import AnyTable, File, Flag, Methods, Number, StatedPriors, Text, TextOrNumber, Whole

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
