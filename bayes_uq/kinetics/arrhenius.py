"""Rate constants at a few temperatures in; the posterior of Ea, and k at other temperatures, out."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_uq import limits
from bayes_uq.analysis.checking.patterns import FOUND
from bayes_uq.analysis.checking.scoring import MOST_ROWS, scored_rows, unreliable_rows
from bayes_uq.analysis.comparison import REFERENCE, Comparison, compare
from bayes_uq.errors import InputError
from bayes_uq.fits.fit import Fit
from bayes_uq.kinetics.checks import LawCheck, curvature, excess_scatter, prior_conflict
from bayes_uq.kinetics.fitted import rows_at
from bayes_uq.kinetics.laws import law_named
from bayes_uq.kinetics.rates import ea_prior_of, rate_model, temperatures_of, units_of
from bayes_uq.kinetics.result import Kinetics
from bayes_uq.kinetics.units import Units, mean_and_sd
from bayes_uq.modelling.regression.joint_prior import Priors
from bayes_uq.numerics.pareto import khat_limit
from bayes_uq.wording import LEVEL, in_words

BESIDE_THE_POINT = ("curvature", "a season")  # the law has its own test of the first
REMEDY = (
    "Look at the residuals. If they bend, fit a narrower range or another law; if some rows are less precise, state "
    "each row's error; and check any row that stands apart."
)
TEMPERATURES = limits.Limit("temperatures to predict at", 200)


def arrhenius(
    data: Any,
    temperature: str | None = None,
    rate: str | None = None,
    *,
    law: str = "arrhenius",
    temperature_unit: str | None = None,
    energy_unit: str | None = None,
    rate_unit: str = "",
    at: Any = None,
    relative_to: float | None = None,
    temperature_sd: float = 0.0,
    rate_sd: str | None = None,
    log_rate_sd: str | float | None = None,
    scatter: bool = True,
    ea_prior: tuple[float, float] | str | None = None,
    priors: Priors = None,
    methods: Iterable[str] | None = None,
    draws: int | Mapping[str, int] | None = None,
    level: float = LEVEL,
    seed: int | None = 0,
) -> Kinetics:
    """Fit ln k = ln_A - Ea / RT, and carry the joint posterior to other temperatures; see docs/arrhenius.md.

    temperature, rate   the columns; left out, the only ones headed like "T" and "k"
    law                 or "modified", which fits a power of T too; or "eyring", in which that power is 1
    temperature_unit    "K" or "C", for the data and for every temperature given here
    energy_unit         "J/mol", "kJ/mol", "kcal/mol" or "eV", for Ea and its prior
    rate_unit           a label, such as "1/s"
    at                  where to predict; left out, the ends and the middle of the data
    relative_to         adds the ratio of each k to k at this temperature
    temperature_sd      the uncertainty of each of those temperatures; the data's are taken as exact
    rate_sd             a column of known sds of k; or `log_rate_sd`, a column or one number, for ln k
    scatter             false if the known errors are all of the noise, so that no sigma is fitted
    ea_prior            a mean and an sd from the literature
    priors, methods, draws, level and seed are those of `Model` and `compare`.
    """
    units = Units.of(temperature_unit, energy_unit, rate_unit)
    noise: dict[str, Any] = {"rate_sd": rate_sd, "log_rate_sd": log_rate_sd, "scatter": scatter}
    model = rate_model(data, units, temperature, rate, ea_prior=ea_prior, priors=priors, law=law_named(law), **noise)
    if at is None:
        measured = np.unique(temperatures_of(model))
        at = np.unique(measured[[0, len(measured) // 2, -1]])
    at = units.temperatures(at, "The temperatures to predict at", temperature_sd)
    TEMPERATURES.check(len(at))
    if relative_to is not None:
        relative_to, *more = units.temperatures(relative_to, "The temperature to compare with", temperature_sd).tolist()
        if more:
            raise InputError("relative_to is one temperature, with which each of `at` is compared.")
    comparison = compare(model, methods, rows_at(model, at), seed, draws=draws, level=level)
    checks = _checks(comparison.fits[REFERENCE], units, ea_prior)
    return Kinetics(_advised(comparison, units), units, at, relative_to, float(temperature_sd), checks)


def _advised(comparison: Comparison, units: Units) -> Comparison:
    """With advice that fits a rate law. That of the general checks names formulas, families and folds."""
    model, scores = comparison.model, comparison.model_fit
    if scores is None or "khat" not in scores.pointwise:
        return comparison
    limit, measured = khat_limit(len(comparison.first)), temperatures_of(model).iloc[scored_rows(model, MOST_ROWS)]
    swaying = [units.degrees(own) for own in np.unique(measured[~(scores.pointwise["khat"].to_numpy() <= limit)])]
    general = unreliable_rows(comparison.first, scores.pointwise["khat"].to_numpy())
    notes = tuple(
        f"The fit leans so much on single rows, at {in_words(swaying, 5)}, that it cannot be checked against them "
        f"(k-hat above {limit:.2f}). Check those measurements, or repeat them."
        if note in general
        else note
        for note in scores.notes
    )
    checks = scores.checks[(scores.checks["result"] == FOUND) | ~scores.checks["pattern"].isin(BESIDE_THE_POINT)]
    checks = checks.assign(remedy=checks["remedy"].where(checks["remedy"] == "", REMEDY), term="")
    return replace(comparison, scores=comparison.scores | {scores.method: replace(scores, checks=checks, notes=notes)})


def _checks(fit: Fit, units: Units, ea_prior: Any) -> dict[str, LawCheck]:
    checks = {"curvature": curvature(fit, units)}
    if "sigma" not in fit.model.parameter_names:
        checks["scatter"] = excess_scatter(fit, units)
    if ea_prior is not None:
        checks["prior"] = prior_conflict(fit, units, *mean_and_sd(ea_prior, "The prior on Ea"))
    return checks


def kinetics_of(comparison: Comparison, stated: Mapping[str, Any] | None = None) -> Kinetics | None:
    """The Arrhenius result of saved fits; None unless they are of that law and NUTS is among them.

    `stated` is the entry "arrhenius" of the earlier result's plain values. Without it the checks are made again.
    """
    if (fit := comparison.reference) is None or (units := units_of(comparison.model)) is None:
        return None
    at, comparison = comparison.at[comparison.model.inputs[0]].to_numpy(float), _advised(comparison, units)
    if stated is None:
        return Kinetics(comparison, units, at, None, 0.0, _checks(fit, units, ea_prior_of(fit.model)))
    checks = {
        name: LawCheck(np.nan if check["p"] is None else check["p"], check["text"])
        for name, check in stated["checks"].items()
    }
    return Kinetics(comparison, Units(**stated["units"]), at, stated["relative_to"], stated["temperature_sd"], checks)
