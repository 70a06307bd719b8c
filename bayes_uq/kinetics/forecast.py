"""From the joint draws of (ln A, Ea, sigma) to rate constants, their ratios and half-lives."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from bayes_uq.arrays import Array
from bayes_uq.families.normal import Normal
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.fit import Fit
from bayes_uq.kinetics.rates import ERRORS, law_of, stated_priors
from bayes_uq.kinetics.units import Units
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.wording import tails

STRATA = 32  # temperatures for each draw, where the temperature is uncertain
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(16)
LARGEST_LOG = 700.0  # beyond which exp leaves the floats
PARTS = ("aleatoric", "epistemic", "input")
QUANTILES = ("median", "lower", "upper", "true_lower", "true_upper")


def typical_error(model: BaseModel) -> float:
    """The known error of ln k that a new measurement is taken to have: the data's median."""
    return float(model.data[ERRORS].median()) if ERRORS in model.needs else 0.0


def has_variance(fit: Fit) -> bool:
    """With sigma fitted to so few rows that ln k is about Student's t with at most 2 degrees of freedom, it has not."""
    own_prior = "Flat" not in stated_priors(fit.model).get("sigma", "Flat")
    return fit.model.rows > 2 + len(law_of(fit.model).names) or ERRORS in fit.model.needs or own_prior


@dataclass(frozen=True, eq=False)
class LogRate:
    """level + (Ea, n) . x + noise, where x is (-1/RT, ln T/T0), or the difference of that between two temperatures."""

    fit: Fit
    level: Array  # (draw,), as is the next
    noise_sd: Array
    x: Array  # (draw, stratum, 2)
    x_mean: Array
    x_variance: Array  # (2, 2)

    @classmethod
    def at(cls, fit: Fit, units: Units, temperature: float, sd: float, relative_to: float | None = None) -> "LogRate":
        """ln k, or the logarithm of its ratio to k at `relative_to`. Each temperature has its own error."""
        rng, draws = fit.stream("temperatures", float(temperature), relative_to), fit.parameters
        noise = np.hypot(draws["sigma"] if "sigma" in draws else np.zeros(len(fit)), typical_error(fit.model))
        x, mean, variance = _coldness(units, temperature, sd, len(fit), rng)
        if relative_to is None:
            return cls(fit, draws["ln_A"].to_numpy(), np.asarray(noise), x, mean, variance)
        x0, mean0, variance0 = _coldness(units, relative_to, sd, len(fit), rng)
        x = x - np.take_along_axis(x0, rng.permuted(np.indices(x0.shape[:2])[1], axis=1)[..., None], axis=1)
        return cls(fit, np.zeros(len(fit)), math.sqrt(2) * np.asarray(noise), x, mean - mean0, variance + variance0)

    @cached_property
    def slope(self) -> Array:
        """(draw, 2)."""
        law, draws = law_of(self.fit.model), self.fit.parameters
        return np.column_stack(np.broadcast_arrays(draws[law.energy], draws.get("n", law.power)))

    @cached_property
    def true(self) -> Array:
        """Without the noise of a measurement, as (draw, stratum)."""
        return self.level[:, None] + np.matvec(self.x, self.slope)

    def measured(self, repeats: int, rng: np.random.Generator) -> Array:
        """Flat draws with the noise, at least `repeats` for each draw of the fit."""
        true = np.tile(self.true, -(-repeats // self.true.shape[1]))
        return (true + self.noise_sd[:, None] * rng.standard_normal(true.shape)).ravel()

    def quantile(self, chance: float) -> tuple[float, float]:
        """With the noise, from the mean of the draws' CDFs; and its Monte Carlo error."""
        sd = np.broadcast_to(self.noise_sd[:, None], self.true.shape)
        eta = np.stack([self.true.ravel(), np.log(sd).ravel()])[:, :, None]
        value = float(Predictive(Normal(), eta, np.ones(1)).quantile(chance)[0])
        z = (value - self.true) / sd
        density = np.mean(np.exp(-np.square(z) / 2) / sd) / math.sqrt(2 * math.pi)
        with np.errstate(divide="ignore"):
            return value, float(self.fit.error(ndtr(z).mean(axis=1, keepdims=True))[0] / density)

    def variances(self) -> Array:
        """E[noise²], Var E[. | draw] and E Var[true | draw], in the order of PARTS; they sum to the variance."""
        epistemic = np.var(self.level + self.slope @ self.x_mean)
        of_input = np.vecdot(self.slope @ self.x_variance, self.slope).mean()
        parts = np.array([np.mean(self.noise_sd**2), epistemic, of_input])
        return parts if has_variance(self.fit) else parts * np.nan

    def figures(self, level: float) -> dict[str, float]:
        """Quantiles on the natural scale, then the sds and Monte Carlo errors of the logarithm."""
        ends = tails(level)
        found = dict(zip(QUANTILES, map(self.quantile, (0.5, *ends)), strict=False))
        logs = [value for value, _ in found.values()] + list(np.quantile(self.true, ends))
        variances = self.variances()
        return {
            **dict(zip(QUANTILES, map(exponential, logs), strict=True)),
            "log_median": logs[0],
            **{f"{part}_sd": sd for part, sd in zip(PARTS, np.sqrt(variances), strict=True)},
            "total_sd": math.sqrt(variances.sum()),
            **{f"{part}_share": share for part, share in zip(PARTS, variances / variances.sum(), strict=True)},
            **{f"log_{key}_mcse": error for key, (_, error) in found.items()},
        }

    def shortcuts(self, level: float) -> dict[str, float]:
        """The intervals from ln A and Ea taken as independent (for the true k), and from linearising k."""
        shuffled = self.fit.stream("unlinked").permutation(self.level)[:, None] + np.matvec(self.x, self.slope)
        lower, upper = np.quantile(shuffled, tails(level))
        k, reach = exponential(self.true.mean()), ndtri(tails(level)[1]) * math.sqrt(self.variances().sum())
        return {
            "independent_lower": exponential(lower),
            "independent_upper": exponential(upper),
            "independent_widening": float((upper - lower) / np.ptp(np.quantile(self.true, tails(level)))),
            "linear_lower": k * (1 - reach),
            "linear_upper": k * (1 + reach),
        }


def _coldness(
    units: Units, temperature: float, sd: float, draws: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """-1/RT and ln T/T0 for a normal T: stratified draws as (draw, stratum, 2), and their mean and covariance."""

    def both(temperatures: Array | float) -> Array:
        return np.stack([units.coldness(temperatures), units.warmth(temperatures)], axis=-1)

    if not sd:
        return np.tile(both(temperature), (draws, 1, 1)), both(temperature), np.zeros((2, 2))
    scores = ndtri((np.arange(STRATA) + rng.random((draws, STRATA))) / STRATA)
    nodes = both(temperature + sd * NODES)
    moments = np.average(nodes, axis=0, weights=WEIGHTS), np.cov(nodes.T, aweights=WEIGHTS, ddof=0)
    return both(temperature + sd * scores), *moments


def exponential(logarithm: float) -> float:
    """NaN, and never 0 or inf, where a float cannot hold the value."""
    return math.exp(logarithm) if abs(logarithm) < LARGEST_LOG else math.nan


def half_lives(rates: pd.DataFrame) -> pd.DataFrame:
    """ln 2 / k falls as k rises, so each quantile comes from the opposite one."""
    opposite = dict(zip(QUANTILES, ("median", "upper", "lower", "true_upper", "true_lower"), strict=True))
    return rates[["temperature", "extrapolated"]].assign(**{a: math.log(2) / rates[b] for a, b in opposite.items()})
