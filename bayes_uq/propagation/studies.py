"""The keys of study files for an Arrhenius fit and for a propagation."""

from bayes_uq.studies.reading import FLAG, NUMBER, TABLE, TEXT, WHOLE, of
from bayes_uq.studies.tables import READING_KEYS

_COMMON = {"title": TEXT, "description": TEXT, "seed": WHOLE, "draws": WHOLE, "level": NUMBER, **READING_KEYS}
PROPAGATION = _COMMON | {"formula": TEXT, "name": TEXT, "inputs": TABLE, "correlation": TABLE, "digits": WHOLE}
ARRHENIUS = _COMMON | {
    **dict.fromkeys(("data", "temperature", "rate", "rate_sd"), TEXT),
    **dict.fromkeys(("temperature_unit", "energy_unit", "rate_unit"), TEXT),
    **dict.fromkeys(("relative_to", "temperature_sd", "known_rate"), NUMBER),
    **dict.fromkeys(("ea", "ea_prior"), (of(str, list), "text or a list")),
    "members": WHOLE,
    "at": (of(list, float, int), "a list or a number"),
    "log_rate_sd": (of(str, float, int), "text or a number"),
    "scatter": FLAG,
    "priors": (of(str, dict), "text or a table"),
    "methods": (of(list), "a list"),
}
