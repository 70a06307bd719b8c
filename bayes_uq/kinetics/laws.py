"""The laws of a rate's dependence on temperature. Each is ln k = ln A + n ln(T / T0) - E / RT, with its own n."""

import math
from dataclasses import dataclass

from bayes_uq.arrays import Array
from bayes_uq.errors import unknown
from bayes_uq.formulas.expressions import quoted
from bayes_uq.kinetics.units import ROOM, R, Units

BOLTZMANN_OVER_PLANCK = 1.380649e-23 / 6.62607015e-34  # per kelvin and second, exact in the SI


@dataclass(frozen=True)
class RateLaw:
    key: str
    title: str
    equation: str
    energy: str = "Ea"  # the parameter's name
    power: float | None = 0.0  # n; None where it is fitted
    entropy: bool = False  # whether ln A is read as an entropy of activation

    @property
    def names(self) -> tuple[str, ...]:
        return ("ln_A", self.energy, *["n"] * (self.power is None))

    def terms(self, units: Units, temperature: str) -> str:
        """The right side of its formula."""
        line, warmth = f"I(-1 / {units.thermal_energy(quoted(temperature))})", units.warmth_of(quoted(temperature))
        return line + (f" + I({warmth})" if self.power is None else f" + offset({warmth})" * bool(self.power))


ARRHENIUS = RateLaw("arrhenius", "the Arrhenius law", "ln k = ln A - Ea / RT")
LAWS = {
    law.key: law
    for law in (
        ARRHENIUS,
        RateLaw("modified", "the modified law", f"ln k = ln A + n ln(T / {ROOM} K) - Ea / RT", power=None),
        RateLaw("eyring", "Eyring's law", f"ln k = ln A + ln(T / {ROOM} K) - dH / RT", "dH", 1.0, entropy=True),
    )
}


def law_named(name: object) -> RateLaw:
    if (key := str(name).strip().lower()) not in LAWS:
        raise unknown("law", name, LAWS)
    return LAWS[key]


def activation_entropy(log_a: Array, units: Units) -> Array | None:
    """In J/(mol K), from A = (kB T0 / h) exp(dS / R). None unless the rate's unit is one over a known time."""
    if (seconds := units.seconds) is None:
        return None
    return R * (log_a - math.log(seconds * BOLTZMANN_OVER_PLANCK * ROOM))
