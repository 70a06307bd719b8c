"""The unknowns as linear predictors: their designs, the names of their coefficients, and the priors of those."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.formulas.basis import Basis
from bayes_uq.formulas.design import Design
from bayes_uq.modelling.regression.nonlinear.search import Surface
from bayes_uq.modelling.regression.nonlinear.unknowns import Unknown
from bayes_uq.modelling.regression.predictors import FREEDOM, LOCATION_SCALE, Predictor, least_squares

MOST_SIZES = 30.0  # an unknown's unit, in multiples of its own size, where the mean hardly depends on it


def unknown_units(surface: Surface, best: Array) -> list[float]:
    """For each unknown, the change in its predictor that would move the mean by about the sd of y."""
    with np.errstate(all="ignore"):
        reach = surface.rows.plain.location.unit / np.sqrt(np.square(surface.linearised(best[None])[1][0]).mean(axis=1))
    units = []
    for own, unit, value in zip(surface.rows.family.curve.unknowns, reach, best, strict=True):
        size = max(abs(value), abs(own.start), own.spread if np.isfinite(own.spread) else 0) or 1.0
        units.append(float(np.fmin(unit, 1.0 if own.positive else MOST_SIZES * size)))
    return units


def unknown_predictors(
    unknowns: Sequence[Unknown],
    units: Sequence[float],
    sides: Mapping[str, str],
    frame: pd.DataFrame,
    varying: Collection[str],
) -> tuple[list[Predictor], list[Array]]:
    """With each one's training matrix. `varying` names the unknowns that have terms beside their fixed effects.

    A positive unknown's levels are shown as they are, and its other coefficients on the scale of its logarithm.
    """
    predictors: list[Predictor] = []
    matrices = []
    for own, unit in zip(unknowns, units, strict=True):
        design, first = Design(sides.get(own.name, "1"), frame), predictors[-1].span.stop if predictors else 0
        raw = design.matrix(frame)
        basis = Basis.of(design, frame, raw, unit)
        matrices.append(raw @ basis.to_user)
        ones, missed = least_squares(matrices[-1], np.ones(len(frame)))
        sizes = np.where(np.isin(raw, (0, 1)).all(axis=0), 1, raw.std(axis=0))
        scales = LOCATION_SCALE * unit / np.where(sizes > 0, sizes, 1)
        span = slice(first, first + len(ones))
        predictor = Predictor((), basis, span, ones, missed, own.start, scales, LOCATION_SCALE * unit)
        levels = levels_of(predictor)
        names = [f"{own.name if level else own.label}_{name}" for name, level in zip(design.names, levels, strict=True)]
        names = [own.name] if design.names == ("Intercept",) and own.name not in varying else names
        logged = tuple(name for name, level in zip(names, levels, strict=True) if level and own.positive)
        predictors.append(replace(predictor, names=tuple(names), logged=logged))
    return predictors, matrices


def levels_of(predictor: Predictor) -> Array:
    """Which coefficients are values of the unknown itself: an intercept, or each level's in "0 + g"."""
    return np.isclose(predictor.basis.to_user @ predictor.ones, 1, rtol=0, atol=1e-7) & (predictor.missed < 1e-7)


def coefficient_priors(
    unknowns: Sequence[Unknown], predictors: Sequence[Predictor], stated: Mapping[str, str]
) -> dict[str, str]:
    """`stated`, with a prior for each coefficient of the unknowns.

    An unknown's prior is that of its levels. Its slopes are flat if it is, and otherwise have a weak prior.
    """
    given = {name: text for name, text in stated.items() if name not in {own.name for own in unknowns}}
    for own, predictor in zip(unknowns, predictors, strict=False):
        levels, proper = levels_of(predictor), np.isfinite(own.spread)
        if (proper or own.positive) and not levels.any():
            raise InputError(
                f"The formula of {own.name!r} has no intercept, so its prior {own.prior!r} has nothing to describe. "
                f"Give {own.name!r} a number to start from, and its coefficients their priors by name in priors."
            )
        for name, level, scale in zip(predictor.names, levels, predictor.default_scales, strict=True):
            weak = f"StudentT({FREEDOM}, 0, {scale:.3g})" if proper else "Flat"
            given.setdefault(name, own.prior if level else stated.get("*", weak))
    return given
