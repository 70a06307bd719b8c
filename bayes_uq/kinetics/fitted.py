"""An Arrhenius fit as tables of numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.comparison import Comparison
from bayes_uq.analysis.split import split
from bayes_uq.arrays import Array
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.summary import summary
from bayes_uq.kinetics import rivals
from bayes_uq.kinetics.checks import LawCheck
from bayes_uq.kinetics.forecast import LogRate, half_lives, has_variance, typical_error
from bayes_uq.kinetics.laws import RateLaw, activation_entropy
from bayes_uq.kinetics.rates import ERRORS, law_of, temperatures_of
from bayes_uq.kinetics.units import R, Units
from bayes_uq.modelling.parts import BaseModel

BAND_POINTS = 80
BAND_MARGIN = 0.04  # of the range of 1/T


def rows_at(model: BaseModel, temperatures: Array) -> dict[str, Any]:
    return {model.inputs[0]: temperatures} | ({ERRORS: typical_error(model)} if ERRORS in model.needs else {})


@dataclass(frozen=True, eq=False, repr=False)
class FittedLaw:
    """The tables come from NUTS. In them `lower` to `upper` covers a new measurement, and `true_lower` to
    `true_upper` the quantity itself; sds and shares are those of its logarithm."""

    comparison: Comparison
    units: Units
    at: Array
    relative_to: float | None
    temperature_sd: float
    checks: dict[str, LawCheck]  # "curvature", and "scatter" and "prior" where they apply

    @property
    def fit(self) -> Fit:
        assert self.comparison.reference is not None
        return self.comparison.reference

    @cached_property
    def law(self) -> RateLaw:
        return law_of(self.fit.model)

    @cached_property
    def law_fits(self) -> dict[str, Fit]:
        return rivals.fits_of(self.fit, self.units)

    @cached_property
    def laws(self) -> pd.DataFrame:
        """The laws ranked by LOO, the best first."""
        return rivals.ranking(self.law_fits, self.level)

    @cached_property
    def rates_by_law(self) -> pd.DataFrame:
        return rivals.true_rates(self.law_fits, self.units, self.at, self.level)

    @property
    def in_doubt(self) -> bool:
        """Whether to set the laws side by side: the plot bends, or the user has chosen one that does."""
        return self.checks["curvature"].flagged or self.law.power != 0

    @property
    def level(self) -> float:
        return self.comparison.level

    @property
    def measured(self) -> Array:
        """The temperatures of the data."""
        return temperatures_of(self.fit.model).to_numpy()

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """`summary` of the law's parameters and sigma, less the moments that so few rows do not give."""
        table = summary(self.fit, self.level)
        places = ["mean", "lower", "median", "upper"]
        if self.law.entropy and (entropies := activation_entropy(table.loc["ln_A", places], self.units)) is not None:
            table.loc["dS"] = table.loc["ln_A"]
            table.loc["dS", places] = entropies
            table.loc["dS", table.filter(regex="^sd$|_mcse$").columns] *= R
        if not has_variance(self.fit):
            table[["sd", "sd_mcse", "mean_mcse", *["mean"] * (self.fit.model.rows < 2 + len(self.law.names))]] = np.nan
        return table

    @property
    def activation_energies(self) -> pd.DataFrame:
        """By method, the quantiles of Ea."""
        rows = {name: summary(fit, self.level).loc[self.law.energy] for name, fit in self.comparison.fits.items()}
        return pd.DataFrame(rows).T[["lower", "median", "upper"]]

    @property
    def correlation(self) -> float:
        """Between ln A and Ea."""
        return float(self.fit.parameters["ln_A"].corr(self.fit.parameters[self.law.energy]))

    def log_rate(self, temperature: float, relative_to: float | None = None) -> LogRate:
        return LogRate.at(self.fit, self.units, temperature, self.temperature_sd, relative_to)

    def _table(self, rows: list[dict[str, float]], *others: float) -> pd.DataFrame:
        """`others` are further temperatures on which every row rests."""
        beyond = np.array([self.beyond(temperature) for temperature in (*self.at, *others)]) > 0
        extrapolated = beyond[: len(self.at)] | beyond[len(self.at) :].any()
        table = pd.DataFrame({"temperature": self.at, "extrapolated": extrapolated}).join(pd.DataFrame(rows))
        table.attrs["level"] = self.level
        return table

    def beyond(self, temperature: float) -> float:
        """How many kelvin a temperature lies outside the measured range; 0 within it."""
        return max(0.0, self.measured.min() - temperature, temperature - self.measured.max())

    @cached_property
    def rates(self) -> pd.DataFrame:
        each = map(self.log_rate, self.at)
        return self._table([rate.figures(self.level) | rate.shortcuts(self.level) for rate in each])

    @cached_property
    def half_lives(self) -> pd.DataFrame | None:
        """Of a first-order reaction, in the rate's unit of time; None if that unit shows another order."""
        return half_lives(self.rates) if self.units.time else None

    @cached_property
    def ratios(self) -> pd.DataFrame | None:
        if self.relative_to is None:
            return None
        rows = [self.log_rate(temperature, self.relative_to).figures(self.level) for temperature in self.at]
        return self._table(rows, self.relative_to)

    @property
    def focus(self) -> int:
        """The position in `at` of the temperature at which the true k is least certain."""
        x = self.units.coldness(self.at)
        return int(np.argmax(np.abs(x - self.units.coldness(self.measured).mean())))

    @cached_property
    def bands(self) -> pd.DataFrame:
        """`split` of ln k at exact temperatures that span the data and `at`, evenly in 1/T."""
        inverse = 1 / self.units.kelvin([*self.measured, *self.at])
        margin = min(BAND_MARGIN * np.ptp(inverse), inverse.min() / 2)
        grid = 1 / np.linspace(inverse.min() - margin, inverse.max() + margin, BAND_POINTS) - self.units.kelvin(0)
        return split(self.fit, rows_at(self.fit.model, grid), self.level).assign(temperature=grid)
