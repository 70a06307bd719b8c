"""The two-stage bootstrap: least squares for the mean, then for the log of the squared residuals. No prior."""

from dataclasses import replace

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.families.normal import Normal
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.methods.bootstrap import resampled
from bayes_uq.methods.declaring import declares
from bayes_uq.methods.mismatch import Mismatch
from bayes_uq.modelling.density import Replicates
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.modelling.regression.model import Model
from bayes_uq.numerics.newton import solve_each

MEAN_LOG_CHI_SQUARE = -np.euler_gamma - np.log(2)  # E log(z^2) = -1.27 for a standard normal z
EXACT_FIT = 1e-12  # a residual this small, in sds of y, is a row that fitted itself
PAIR_CELLS = 2_000_000  # up to here the rows' outer products are kept, and all X'WX are one matrix product


def _explain(miss: Mismatch) -> list[str]:
    how = (
        "It fits the mean by unweighted least squares and the noise from the logs of squared residuals, "
        "which is less precise than using the likelihood."
    )
    return miss.no_prior() or [how] * miss.inefficient()


@declares(Traits(ensemble=True, uses_prior=False, explain=_explain))
def two_stage_bootstrap(model: BaseModel, draws: int, rng: np.random.Generator, resamples: Array | None = None) -> Fit:
    """`resamples` gives the (member, row) positions of the rows instead of drawing them."""
    if not isinstance(model, Model) or type(model.family) is not Normal:
        raise NotApplicable(
            "The two-stage bootstrap regresses squared residuals on a formula, so it applies only to the normal "
            "family without known standard errors."
        )
    if model.nonlinear:
        raise NotApplicable("The two-stage bootstrap is linear least squares, so it takes no unknowns.")
    if model.effects:
        raise NotApplicable("The two-stage bootstrap is least squares, so it takes only fixed effects.")
    if not model.prior.compiled:
        raise NotApplicable("The two-stage bootstrap uses no prior, so it cannot keep to this model's.")
    mean, scale = _LeastSquares(model.packed.matrix(0)), _LeastSquares(model.packed.matrix(1))
    target = model.y - model.offset_of(model.data)
    start = model.density.start[model.predictors[0].span]
    target -= mean.matrix @ start  # what is left is small, so the normal equations lose no digits
    tiny = np.square(EXACT_FIT * model.predictors[0].basis.unit)

    def refit(replicates: Replicates) -> tuple[Array, Array]:
        weights = np.asarray(replicates.weights)
        location = mean.solve(weights, weights * target)
        squares = np.square(target - location @ mean.matrix.T)
        exact = ((squares <= tiny) & (weights > 0)).any(axis=1)
        logs = np.log(np.maximum(squares, tiny, out=squares), out=squares)
        theta = np.hstack([start + location, scale.solve(weights, weights * (logs - MEAN_LOG_CHI_SQUARE)) / 2])
        return theta, np.isfinite(theta).all(axis=1) & ~exact

    fit = resampled(model, draws, rng, resamples, refit)
    return replace(fit, notes=("The two-stage bootstrap uses no prior.", *fit.notes))


class _LeastSquares:
    """Weighted least squares on one orthogonal matrix, for many sets of weights."""

    def __init__(self, matrix: Array) -> None:
        self.matrix = np.ascontiguousarray(matrix)
        small = matrix.size * matrix.shape[1] <= PAIR_CELLS
        self.pairs = (matrix[:, :, None] * matrix[:, None, :]).reshape(len(matrix), -1) if small else None

    def solve(self, weights: Array, weighted_target: Array) -> Array:
        """(member, column) coefficients from (member, row) arrays; NaN where they are not unique."""
        width = self.matrix.shape[1]
        if self.pairs is None:
            grams = np.stack([(self.matrix.T * row) @ self.matrix for row in weights])
        else:
            grams = (weights @ self.pairs).reshape(-1, width, width)
        return solve_each(grams, weighted_target @ self.matrix)
