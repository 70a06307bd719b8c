"""Where only the prior holds a parameter, say so; and where not even that does, refuse."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing
from bayes_uq.families import Family
from bayes_uq.formulas.basis import Basis, sparse_cells
from bayes_uq.modelling.regression.density import FixedDensity
from bayes_uq.modelling.regression.joint_prior import JointPrior
from bayes_uq.modelling.regression.predictors import Predictor
from bayes_uq.numerics.modes import modes_note

SLACK = 1e-7  # the linear programme's own feasibility tolerance
FIRST_ROWS = 2_000


def identified(density: FixedDensity, frame: pd.DataFrame, alone: bool = True) -> tuple[str, ...]:
    """The notes on a density that has a posterior. Unless `alone`, it is the fixed part of a model with other terms."""
    rows, predictors, notes = density.observations, density.predictors, []
    improper = not density.proper and not density.modes[0].found
    for basis in {id(p.basis): p.basis for p in predictors if p.basis.fillers is not None}.values():
        cause = sparse_cells(basis.design, frame)
        if improper:
            raise InputError(f"{cause}, so a flat prior gives no posterior. Use the default priors or fewer terms.")
        notes.append(f"{cause}, so the prior, not the data, sets the interaction there.")
    if along := _separated(density):
        cause = f"The data show separation along {listing(along)}: the likelihood rises without limit"
        if improper:
            raise InputError(f"{cause}, so a flat prior gives no posterior. Use the default priors or proper ones.")
        notes.append(f"{cause}, so the prior, not the data, sets the size of that slope.")
    elif improper:
        raise InputError(
            f"Under flat priors {density.modes[0].problem}, so the posterior is probably improper: the data do not "
            "determine every parameter. Use the default priors or fewer terms."
        )
    for parameter, predictor in zip(rows.family.parameters[::-1], predictors[::-1], strict=False):
        if parameter.levels_off and not all(part.proper for part in density.prior.parts[predictor.span]):
            notes.append(
                f"The likelihood levels off as {parameter.name} goes to 0, so a flat prior on it gives a peak but no "
                "proper posterior, and chains can drift away. The default priors give a proper one."
            )
    return (*notes, *(modes_note(density.modes) if alone else ()))


def _separated(density: FixedDensity) -> list[str]:
    """A maximum rules separation out, and costs far less to find than the linear programme."""
    rows, basis = density.observations, density.predictors[0].basis
    if (occurs := rows.family.boundary(rows.y, rows.known)) is None or density.likelihood_peaks():
        return []
    matrix = density.packed.matrix(0)
    if rows.family.ordered:  # each row is above one cut and below the next, and each cut has an intercept of its own
        cuts, y = len(occurs) - 1, rows.y.astype(int)
        above, below = np.flatnonzero(y > 0), np.flatnonzero(y < cuts)
        own = np.eye(cuts)[np.append(y[above] - 1, y[below])][:, 1:] * basis.unit
        matrix = np.hstack([matrix[np.append(above, below)], own])
        occurs = np.repeat([[False, True], [True, False]], [len(above), len(below)], axis=1)
    return separating_terms(matrix, occurs, basis)


def moments(
    family: Family, scales: Sequence[Predictor], prior: JointPrior, rows: float
) -> tuple[bool, tuple[str, ...]]:
    """Whether the posterior has an sd. Under flat priors it is a Student-t, which needs 3 degrees of freedom.

    `scales` are the predictors after the location's.
    """
    if not (family.spreads_with_scale and scales[0].positive):
        return True, ()
    *coefficients, sigma = prior.parts[: scales[0].span.stop]
    free = rows - sum(not part.proper for part in coefficients) - (sigma.name == "HalfFlat")
    if sigma.proper or free >= 3:
        return True, ()
    if free < 1:
        raise InputError("With so few rows these flat priors give no posterior. Use the default priors or more rows.")
    return False, ("With so few rows and flat priors the posterior has no sd, so only quantiles are given.",)


def separating_terms(matrix: Array, occurs: Array, basis: Basis) -> list[str]:
    """The design columns along which the data are separated, or none (Konis 2007).

    `matrix` is the orthogonal design, and `occurs` marks each row's outcomes as (outcome, row). Outcome 0
    has the predictor 0. In a separating direction no row's outcome loses to another, and some row's gains.
    The constraints of a large table are added as they are broken.
    """
    from scipy.optimize import linprog

    outcomes, width = len(occurs), matrix.shape[1]
    matrix = matrix / basis.unit
    contrast = np.eye(outcomes)[:, 1:]
    gain = ((outcomes * occurs - occurs.sum(axis=0))[1:] @ matrix).ravel()
    chosen = np.zeros(len(matrix), bool)
    chosen[:: 1 + len(matrix) // FIRST_ROWS] = True
    while True:
        pairs = [(a, b) for a in range(outcomes) for b in range(outcomes) if a != b]
        losses = np.vstack([np.kron(contrast[b] - contrast[a], matrix[chosen & occurs[a]]) for a, b in pairs])
        result = linprog(-gain, A_ub=losses, b_ub=np.zeros(len(losses)), bounds=(-1, 1))
        if not result.success or -result.fun < 1e-4:
            return []
        direction = result.x.reshape(-1, width)
        eta = contrast @ direction @ matrix.T
        shortfall = np.where(chosen, 0, eta.max(axis=0) - np.where(occurs, eta, np.inf).min(axis=0))
        if shortfall.max() <= SLACK:
            break
        chosen[np.argsort(shortfall)[-FIRST_ROWS:]] = True
    in_user = direction[:, : len(basis.to_user)] @ basis.to_user.T
    effects = np.abs(in_user).max(axis=0) * np.linalg.norm(basis.from_user, axis=0)
    names = [name for name, effect in zip(basis.design.names, effects, strict=True) if effect > 1e-5 * effects.max()]
    return [name for name in names if name != "Intercept"] or names
