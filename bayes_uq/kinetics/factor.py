"""The Arrhenius law without data: what an uncertain activation energy does to a rate constant."""

import math
from numbers import Real
from typing import Any

from bayes_uq.errors import InputError
from bayes_uq.kinetics.units import Units, mean_and_sd
from bayes_uq.propagation.engine import propagate
from bayes_uq.propagation.result import Propagation
from bayes_uq.wording import LEVEL


def arrhenius_factor(
    ea: tuple[float, float] | str,
    at: float,
    *,
    temperature_unit: str | None = None,
    energy_unit: str | None = None,
    relative_to: float | None = None,
    known_rate: float | None = None,
    temperature_sd: float = 0.0,
    draws: int | None = None,
    level: float = LEVEL,
    seed: int | None = 0,
) -> Propagation:
    """k at the temperature `at`, where Ea is normal with the mean and sd `ea`.

    The result is the ratio to k at the mean Ea, with A held fixed. With `relative_to` it is the ratio to k
    at that temperature, in which A cancels; with `known_rate`, the k there, it is k itself.
    """
    units, (mean, sd) = Units.of(temperature_unit, energy_unit), mean_and_sd(ea, "Ea")
    target = _one(units, at, "The temperature to predict at", temperature_sd)
    inputs: dict[str, Any] = {"Ea": f"Normal({mean!r}, {sd!r})"}
    inputs["T"] = f"Normal({target!r}, {float(temperature_sd)!r})" if temperature_sd else target
    name = f"k({units.degrees(target)})"
    if relative_to is None:
        baseline, divisor = f"{mean!r} / {units.thermal_energy(repr(target))}", f"k({units.degrees(target)}, mean Ea)"
    else:
        inputs["T0"] = _one(units, relative_to, "The temperature to compare with", temperature_sd)
        baseline, divisor = f"Ea / {units.thermal_energy('T0')}", f"k({units.degrees(inputs['T0'])})"
        if temperature_sd:
            inputs["T0"] = f"Normal({inputs['T0']!r}, {float(temperature_sd)!r})"
    formula = f"exp({baseline} - Ea / {units.thermal_energy('T')})"
    if known_rate is None:
        return propagate(formula, inputs, seed, draws=draws, level=level, name=f"{name} / {divisor}")
    if relative_to is None or not (isinstance(known_rate, Real) and 0 < known_rate < math.inf):
        raise InputError("known_rate is a rate constant above 0, and needs relative_to, its temperature.")
    return propagate(f"k0 * {formula}", inputs | {"k0": known_rate}, seed, draws=draws, level=level, name=name)


def _one(units: Units, given: Any, what: str, sd: float) -> float:
    values = units.temperatures(given, what, sd)
    if len(values) > 1:
        raise InputError(f"{what} is one number where there are no data, not {len(values)}.")
    return float(values[0])
