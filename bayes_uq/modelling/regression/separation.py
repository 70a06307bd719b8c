"""Find separation: a direction in which the likelihood rises for ever, so that only a prior can stop it."""

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.formulas.basis import Basis

SLACK = 1e-7  # the linear programme's own feasibility tolerance
FIRST_ROWS = 2_000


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
    effects = np.abs(direction @ basis.to_user.T).max(axis=0) * np.linalg.norm(basis.from_user, axis=0)
    names = [name for name, effect in zip(basis.design.names, effects, strict=True) if effect > 1e-5 * effects.max()]
    return [name for name in names if name != "Intercept"] or names
