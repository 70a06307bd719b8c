"""The units of temperature and energy, which are always stated."""

import math
import re
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing

R = 8.31446261815324  # J/(mol K), exact in the SI
GAS_CONSTANTS = {"J/mol": R, "kJ/mol": R / 1000, "kcal/mol": R / 4184, "eV": 1.380649e-23 / 1.602176634e-19}
ZEROS = {"K": 0.0, "°C": 273.15}  # in kelvin
SPELLINGS = {"kelvin": "K", "c": "°C", "degc": "°C", "celsius": "°C", "℃": "°C", "ºc": "°C"}
FIRST_ORDER = re.compile(r"(?:1? ?/ ?|per )(\w+)|([^\W\d]+?) ?(?:\^?-1|⁻¹)")
MOLAR = r"([mµμunp]?M)(s|sec|min|h)?"  # 1/Ms is per molar and second, where 1/ms is per millisecond
YEAR = 365.25 * 86_400
TIMES = {  # how each is spelled, and its length in seconds
    "milliseconds": ("ms|msec", 1e-3),
    "seconds": ("s|secs?|seconds?", 1),
    "minutes": ("mins?|minutes?", 60),
    "hours": ("h|hrs?|hours?", 3600),
    "days": ("d|days?", 86_400),
    "weeks": ("wk|weeks?", 604_800),
    "months": ("months?", YEAR / 12),
    "years": ("yr?|years?", YEAR),
}
ROOM = 298.15  # K: a power of T is taken of T over this, so that A keeps the unit of k
CLEAR_OF_ZERO = 10  # sds between an uncertain temperature and 0 K


@dataclass(frozen=True)
class Units:
    temperature: str
    energy: str
    rate: str = ""  # a label, which converts nothing

    @classmethod
    def of(cls, temperature: object, energy: object, rate: str = "") -> "Units":
        return cls(_unit("temperature", temperature, ZEROS), _unit("energy", energy, GAS_CONSTANTS), rate)

    @property
    def time(self) -> str | None:
        """The unit of a half-life; None where the rate's unit is not that of a first-order reaction."""
        if not self.rate:
            return "the rate's unit of time"
        match = FIRST_ORDER.fullmatch(self.rate.strip())
        per = match and (match[1] or match[2])
        return per if per and not re.fullmatch(MOLAR, per) else None

    @property
    def seconds(self) -> float | None:
        """The length of that unit, if it is a known one."""
        time = (self.time or "").lower()
        return next((length for spelled, length in TIMES.values() if re.fullmatch(spelled, time)), None)

    def kelvin(self, temperatures: Any) -> Array:
        return np.asarray(temperatures, dtype=float) + ZEROS[self.temperature]

    def coldness(self, temperatures: Any) -> Array:
        """-1 / RT, so that ln k = ln A + Ea * coldness."""
        return -1 / (GAS_CONSTANTS[self.energy] * self.kelvin(temperatures))

    def warmth(self, temperatures: Any) -> Array:
        """ln(T / T0), which a law's power of T multiplies."""
        return np.log(self.kelvin(temperatures) / ROOM)

    def _absolute(self, temperature: str) -> str:
        return f"({temperature} + {zero})" if (zero := ZEROS[self.temperature]) else temperature

    def thermal_energy(self, temperature: str) -> str:
        """RT as arithmetic, from a temperature's name or value as text."""
        return f"({GAS_CONSTANTS[self.energy]:.12g} * {self._absolute(temperature)})"

    def warmth_of(self, temperature: str) -> str:
        """The same for `warmth`."""
        return f"log({self._absolute(temperature)} / {ROOM})"

    def degrees(self, temperature: float) -> str:
        return f"{temperature:.6g} {self.temperature}"

    def temperatures(self, given: Any, what: str, sd: float = 0.0) -> Array:
        """One or more temperatures as a flat array, all above absolute zero."""
        try:
            values = np.array(given, dtype=float, ndmin=1)
        except (TypeError, ValueError):
            values = np.array([])
        if values.ndim != 1 or not values.size or not np.isfinite(values).all():
            raise InputError(f"{what} must be finite numbers in {self.temperature}, not {given!r:.60}.")
        if (cold := self.kelvin(values) <= 0).any():
            hint = " If they are in °C, state that unit." * (self.temperature == "K")
            raise InputError(f"{what} must lie above absolute zero, but one is {self.degrees(values[cold][0])}.{hint}")
        if not isinstance(sd, Real) or not 0 <= CLEAR_OF_ZERO * sd < self.kelvin(values).min():
            raise InputError(f"A temperature's sd lies between 0 and a tenth of the absolute temperature, not {sd!r}.")
        return values


def _unit(kind: str, given: object, choices: dict[str, float]) -> str:
    spelled = str(given).replace(" ", "").lower()
    known = {name.lower(): name for name in choices} | {k: v for k, v in SPELLINGS.items() if v in choices}
    if spelled not in known:
        found = "is not stated" if given is None else f"cannot be {given!r}"
        raise InputError(
            f"The unit of {kind} {found}. Units are never guessed: give {kind}_unit (--{kind}-unit) as one of "
            f"{listing(name.lstrip('°') for name in choices)}."
        )
    return known[spelled]


def mean_and_sd(given: Any, what: str) -> tuple[float, float]:
    """A pair of numbers, or the same as text: "80 +- 2" or "80, 2"."""
    try:
        mean, sd = map(float, re.split(r"±|\+/?-|,", given) if isinstance(given, str) else given)
    except (TypeError, ValueError):
        mean = sd = math.nan
    if not (math.isfinite(mean) and 0 < sd < math.inf):
        raise InputError(f"{what} is a mean and an sd above 0, such as '80 +- 2', not {given!r}.")
    return mean, sd
