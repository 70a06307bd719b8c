"""Measured rate constants as an ordinary model: ln k follows a law of T, with noise."""

import re
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.errors import InputError, listing
from bayes_uq.formulas.expressions import quoted
from bayes_uq.kinetics.headings import check_headings
from bayes_uq.kinetics.laws import ARRHENIUS, LAWS, RateLaw
from bayes_uq.kinetics.units import GAS_CONSTANTS, ZEROS, Units, mean_and_sd
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.modelling.regression.joint_prior import Priors
from bayes_uq.modelling.regression.model import Model
from bayes_uq.tables.frames import as_frame, new_rows
from bayes_uq.tables.options import reading_notes

ERRORS = "ln_k_sd"  # the model's column of known errors
HEADINGS = {"temperature": r"T|(?i:temp|temperature)", "rate": r"k|kobs|(?i:rate)"}
OTHER_QUANTITY = r"(?i)(?<![a-z])(ln|log|log10|sd|se|std|err|error|sigma|uncertainty|inv|inverse)(?![a-z])"


def rate_model(
    data: Any,
    units: Units,
    temperature: str | None = None,
    rate: str | None = None,
    *,
    rate_sd: str | None = None,
    log_rate_sd: str | float | None = None,
    scatter: bool = True,
    ea_prior: Any = None,
    priors: Priors = None,
    law: RateLaw = ARRHENIUS,
) -> Model:
    """The model's one input is the temperature, under its own name and in its own unit."""
    frame = as_frame(data)
    temperature, rate = _column(frame, "temperature", temperature), _column(frame, "rate", rate)
    if temperature == rate:
        raise InputError(f"The column {rate!r} cannot be both the temperature and the rate constant.")
    check_headings(units, temperature, rate, rate_sd)
    table = pd.DataFrame({name: _numbers(frame, name) for name in (temperature, rate)})
    _require_positive(table[rate], f"A rate constant must be above 0, as the fit is of its logarithm, but {rate!r}")
    if rate_sd is not None and log_rate_sd is not None:
        raise InputError("Give the known errors of k (rate_sd) or of ln k (log_rate_sd), not both.")
    if (errors := log_rate_sd if rate_sd is None else rate_sd) is not None:
        known = _numbers(frame, errors) if isinstance(errors, str) else pd.Series(errors, table.index, float)
        _require_positive(known, f"A known error must be above 0, but {errors!r}")
        table[ERRORS] = known if rate_sd is None else known / table[rate]
    elif not scatter:
        raise InputError("Without fitted scatter, the noise must be known: give rate_sd or log_rate_sd.")
    _check_temperatures(table.dropna()[temperature], units, scatter, len(law.names))
    table.attrs["notes"] = reading_notes(frame, [temperature, rate, errors])
    stated = _priors(priors, ea_prior, ERRORS in table, law)
    return _model(f"log({quoted(rate)})", table, temperature, units, law, stated, scatter)


def _model(
    response: str, table: pd.DataFrame, temperature: str, units: Units, law: RateLaw, priors: Priors, scatter: bool
) -> Model:
    noise: dict[str, Any] = {"se": ERRORS if ERRORS in table else None, "sigma": None if scatter else "0"}
    formula = f"{response} ~ {law.terms(units, temperature)}"
    return Model(formula, table, "normal", names=law.names, priors=priors, **noise)


def under_law(model: BaseModel, units: Units, law: RateLaw) -> Model:
    """Such a model's rows and noise under another law, in which its priors on the line would mean other things."""
    kept = {
        name: text for name, text in stated_priors(model).items() if name == "sigma" or (name, text) == ("*", "Flat")
    }
    priors = _priors(kept, None, ERRORS in model.needs, law)
    return _model(model.response, model.data, model.inputs[0], units, law, priors, "sigma" in model.parameter_names)


def _made_with(model: BaseModel) -> tuple[Units, RateLaw] | None:
    if not isinstance(model, Model) or len(model.inputs) != 1:
        return None
    for scale, energy, law in product(ZEROS, GAS_CONSTANTS, LAWS.values()):
        terms = law.terms(units := Units(scale, energy), model.inputs[0])
        if model.parameter_names[: len(law.names)] == law.names and model.settings["formula"].endswith(terms):
            return units, law
    return None


def units_of(model: BaseModel) -> Units | None:
    """The units with which `rate_model` made a model, if it did."""
    return made[0] if (made := _made_with(model)) else None


def law_of(model: BaseModel) -> RateLaw:
    return made[1] if (made := _made_with(model)) else ARRHENIUS


def temperatures_of(model: BaseModel) -> pd.Series:
    return model.data[model.inputs[0]]


def stated_priors(model: BaseModel) -> dict[str, str]:
    """Those that such a model was given by name."""
    priors = model.record().settings["arguments"]["priors"]
    return priors if isinstance(priors, dict) else {}


def ea_prior_of(model: BaseModel) -> str | None:
    """The mean and sd of such a model's normal prior on its energy, as text."""
    stated = stated_priors(model).get(law_of(model).energy, "")
    return match[1] if (match := re.fullmatch(r"Normal\(([-+.\de]+, [-+.\de]+)\)", stated)) else None


def _column(frame: pd.DataFrame, role: str, given: str | None) -> str:
    """The named column, or the only one whose heading starts as a temperature's or a rate's does."""
    if given is not None:
        return given
    found = [
        name
        for name in frame.columns
        if re.match(rf"({HEADINGS[role]})(?![A-Za-z])", name) and not re.search(OTHER_QUANTITY, name)
    ]
    if len(found) != 1:
        raise InputError(f"Say which column holds the {role}, with {role}= (--{role}): {listing(frame.columns)}.")
    return found[0]


def _numbers(frame: pd.DataFrame, name: str) -> pd.Series:
    return new_rows(frame, pd.DataFrame({name: [0.0]}), [name])[0][name]


def _require_positive(values: pd.Series, start: str) -> None:
    if len(bad := np.flatnonzero(values <= 0)):
        raise InputError(
            f"{start} is 0 or less in {len(bad):,} of {len(values):,} rows, first {values.iloc[bad[0]]:g} in "
            f"row {bad[0] + 1}. Correct or remove those rows."
        )


def _check_temperatures(values: pd.Series, units: Units, scatter: bool, terms: int) -> None:
    if (distinct := values.nunique()) < terms + scatter:
        passes = "A line always passes through two" if terms == 2 else f"This law always passes through {terms}"
        raise InputError(
            f"The complete rows have {distinct} distinct temperature{'s' * (distinct != 1)}. {passes}, so the "
            f"fit needs {terms + 1} or more, or {terms} with known errors and no fitted scatter. "
            "With Ea from elsewhere, use arrhenius_factor (--ea)."
        )
    units.temperatures(values, f"The temperatures in {values.name!r}")


def _priors(priors: Priors, ea_prior: Any, errors_known: bool, law: RateLaw) -> Priors:
    """The defaults, unless they would sway the line, whose other parameters are then flat.

    Beside a prior on Ea, one on ln A would be a second on Ea. Known errors can exceed the spread of ln k, to
    which the defaults are scaled. And a fitted power of T all but repeats Ea, so that any prior would settle both.
    """
    given = {} if priors is None or priors == "default" else {"*": "Flat"} if priors == "flat" else priors
    if not isinstance(given, Mapping):
        return priors  # which the model refuses
    if ea_prior is not None:
        if law.energy in given:
            raise InputError(f"{law.energy} has a prior in both ea_prior and priors. Keep one.")
        given = {**given, law.energy: "Normal({!r}, {!r})".format(*mean_and_sd(ea_prior, "The prior on Ea"))}
    if "*" not in given and (errors_known or law.power is None or given.keys() & law.names):
        return dict.fromkeys(law.names, "Flat") | dict(given)
    return given or None
