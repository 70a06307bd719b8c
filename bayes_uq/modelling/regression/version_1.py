"""The default priors that fits saved in format version 1 were made under. That format did not hold them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayes_uq.families import Family
from bayes_uq.families.base import Location
from bayes_uq.modelling.regression.joint_prior import JointPrior, Priors, given_priors, listed
from bayes_uq.modelling.regression.predictors import Predictor

SD = 2.5


def joint_prior(predictors: Sequence[Predictor], priors: Priors, family: Family, known_errors: bool) -> JointPrior:
    """Independent normals on the orthogonal coordinates; beside given priors, their marginal on the rest."""
    unit, size, count = predictors[0].basis.unit, predictors[-1].span.stop, len(family.locations)
    if known_errors and predictors[-1].positive:
        predictors = [*predictors[:-1], replace(predictors[-1], default_prior=f"HalfNormal({SD * unit!r})")]
    given, matrix, shift, lines = given_priors(predictors, (), priors), np.zeros((size, size)), np.zeros(size), []
    level_sds = [SD] * count + [scale.sd for scale in family.scales(Location(np.zeros(0), 0.0, unit), unit)]
    for k, (predictor, level_sd) in enumerate(zip(predictors, level_sds, strict=True)):
        basis, level, rest = predictor.basis, predictor.default_level, [name not in given for name in predictor.names]
        intercept, missed = basis.design.has_intercept, predictor.missed * abs(level) / basis.unit
        sd = np.full(len(rest), SD * np.hypot(1, missed) if k < count else 1.0 if intercept else level_sd + missed)
        sd[0] = max(sd[0], level_sd)
        if not any(rest):
            continue
        functions = basis.to_user.copy()
        if intercept:
            functions[0] = np.eye(len(rest))[0]
        functions /= np.abs(functions).max(axis=1, keepdims=True)
        rows = (np.eye(len(rest)) if all(rest) else np.linalg.qr((functions[rest] * sd).T)[0].T) / sd
        places = predictor.span.start + np.flatnonzero(rest)
        matrix[places, predictor.span], shift[places] = rows, -rows @ (level * predictor.ones)
        names = [name for name in predictor.names if name not in given]
        if intercept and rest[0]:
            where = ", at the mean of the design's columns" * (len(rest) > 1)
            lines.append(f"{names.pop(0)} ~ Normal({level:.4g}, {sd[0] * basis.unit:.4g}){where} (default)")
        if names:
            normal = f"Normal({'0' if intercept else f'the fit to {level:.4g}'}, {sd[-1] * basis.unit:.4g})"
            lines.append(f"{listed(names)} ~ {normal} on orthogonalised columns of sd 1 (default)")
    return JointPrior.of(predictors, (), given, ["Normal(0, 1)"] * size, matrix, shift, lines)
