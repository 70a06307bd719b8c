"""Whether the data bear a law out. These checks use least squares, so no prior can sway them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, stdtr

from bayes_uq.arrays import Array
from bayes_uq.fits.fit import Fit
from bayes_uq.kinetics.rates import ERRORS, law_of, temperatures_of
from bayes_uq.kinetics.units import Units
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.wording import estimate, number

ALARM = 0.01  # the chance, for each check, of flagging data that obey the law


@dataclass(frozen=True)
class LawCheck:
    p: float  # NaN where the data cannot tell
    text: str

    @property
    def flagged(self) -> bool:
        return self.p < ALARM


@dataclass(frozen=True)
class _Polynomial:
    """Weighted least squares of ln k on powers of z = (-1/RT - centre) / scale, beside the law's power of T."""

    coefficients: Array
    errors: Array
    dof: float  # of those errors
    chi_square: float
    z: Array
    scale: float


def _polynomial(fit: Fit, units: Units, degree: int) -> _Polynomial:
    model = fit.model
    x = units.coldness(temperatures_of(model))
    z, scatter = (x - x.mean()) / x.std(), "sigma" in fit.parameters
    sd = np.hypot(_known_errors(model), fit.parameters["sigma"].median() if scatter else 0.0)
    power, warmth = law_of(model).power, units.warmth(temperatures_of(model))
    design = np.column_stack([np.vander(z, degree + 1, increasing=True), *[warmth] * (power is None)]) / sd[:, None]
    inverse, y = np.linalg.pinv(design), (model.y - (power or 0) * warmth) / sd
    coefficients = inverse @ y
    chi_square, dof = float(np.sum(np.square(y - design @ coefficients))), model.rows - design.shape[1]
    dispersion = (chi_square / dof if dof else math.nan) if scatter else 1.0
    errors = np.sqrt(dispersion * np.square(inverse).sum(axis=1))
    return _Polynomial(coefficients, errors, dof if scatter else math.inf, chi_square, z, float(x.std()))


def _known_errors(model: BaseModel) -> Array:
    return model.data[ERRORS].to_numpy() if ERRORS in model.needs else np.zeros(model.rows)


def _two_sided(difference: float, error: float, dof: float) -> float:
    return float(2 * stdtr(dof, -abs(difference) / error)) if error else 0.0


def _chance(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {number(p, 2)}"


def curvature(fit: Fit, units: Units) -> LawCheck:
    """The t test of a term in (1/T)²."""
    temperatures, law = temperatures_of(fit.model), law_of(fit.model)
    bent = _polynomial(fit, units, 2) if temperatures.nunique() > len(law.names) else None
    if bent is None or not bent.dof:
        return LawCheck(math.nan, "The data are too few to show curvature, so the law is assumed and not tested.")
    p = _two_sided(bent.coefficients[2], bent.errors[2], bent.dof)
    if law.power != 0:
        found = f"The residuals about {law.title} show {'no clear ' * (p >= ALARM)}curvature ({_chance(p)})."
        return LawCheck(
            p, found + " It does not hold over this range, and no interval here allows for that." * (p < ALARM)
        )
    if p >= ALARM:
        return LawCheck(p, f"The Arrhenius plot shows no clear curvature over the measured range ({_chance(p)}).")
    cold, hot = (bent.coefficients[1] + 2 * bent.coefficients[2] * np.sort(bent.z)[[0, -1]]) / bent.scale
    return LawCheck(
        p,
        f"The Arrhenius plot shows curvature ({_chance(p)}): the apparent Ea goes from {number(cold)} {units.energy} "
        f"at {units.degrees(temperatures.min())} to {number(hot)} at {units.degrees(temperatures.max())}. The law "
        "does not hold over this range, and no interval here allows for that. Fit a narrower range, "
        "or another law.",
    )


def excess_scatter(fit: Fit, units: Units) -> LawCheck:
    """Where the known errors are all of the noise: the chi-squared test of the residuals."""
    dof, chi_square = fit.model.rows - len(law_of(fit.model).names), _polynomial(fit, units, 1).chi_square
    if not dof:
        return LawCheck(math.nan, f"{fit.model.rows} rows cannot show whether the stated errors are large enough.")
    p = float(chdtrc(dof, chi_square))
    found = f"The scatter is {number(math.sqrt(chi_square / dof), 2)} times the stated errors ({_chance(p)})"
    return LawCheck(p, found + (", so the intervals are too narrow. Let the scatter be fitted." if p < ALARM else "."))


def prior_conflict(fit: Fit, units: Units, mean: float, sd: float) -> LawCheck:
    """The data's own Ea against a normal prior, with Welch's degrees of freedom."""
    line = _polynomial(fit, units, 1)
    own, error = line.coefficients[1] / line.scale, line.errors[1] / line.scale
    if math.isnan(error):
        return LawCheck(math.nan, "The data are too few to be checked against the prior on Ea.")
    total = math.hypot(error, sd)
    p = _two_sided(own - mean, total, line.dof * (total / error) ** 4 if error else math.inf)
    found = (
        f"The data alone give {law_of(fit.model).energy} = {estimate(own, error)} ± {number(error, 2)} "
        f"{units.energy}, which {'conflicts' if p < ALARM else 'is consistent'} with the prior of "
        f"{mean:g} ± {sd:g} ({_chance(p)})."
    )
    if p < ALARM:
        found += " The posterior is a compromise that neither supports; check the prior's unit."
    return LawCheck(p, found)
