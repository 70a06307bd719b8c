"""Parameters beside the location and the scale that should depend on an input: gaps between cuts, and extra zeros."""

from collections.abc import Callable

import numpy as np

from bayes_uq.analysis.checking.columns import Column
from bayes_uq.analysis.checking.residuals import Residuals
from bayes_uq.analysis.checking.signs import Outcome, Sign, chi_square, strongest
from bayes_uq.analysis.checking.terms import MOST_TESTED
from bayes_uq.arrays import Array

ROWS_EACH = 8  # that a parameter needs for each of its coefficients; with fewer, the likelihood ratio is too liberal
LONGEST = 3.0  # change in a predictor, as a root mean square along one direction
TOO_FEW = "too few rows bear on it"


def unequal_slopes(residuals: Residuals, columns: list[Column]) -> Outcome:
    """An input that moves the cuts by different amounts, against proportional odds."""
    family = residuals.model.family
    if not family.ordered or len(family.classes) < 3:
        return None
    remedy = "Choose the categorical family, in which each level has slopes of its own, or try another link."
    counts = np.bincount(residuals.y.astype(int), minlength=len(family.classes))
    # A gap is set by the rows at its level, against those on both sides.
    rows = np.minimum(counts, np.minimum(counts.cumsum() - counts, counts.sum() - counts.cumsum()) * 2)[1:-1]
    return _varying(residuals, columns, rows, lambda name: (f"the effect of {name} differs between the cuts", remedy))


def unequal_zeros(residuals: Residuals, columns: list[Column]) -> Outcome:
    """An input on which the share of extra zeros depends."""
    family = residuals.model.family
    if not family.extra_zeros:
        return None
    zero, zeros = family.parameters[-1].name, np.count_nonzero(residuals.y == 0)

    def words(name: str) -> tuple[str, str]:
        remedy = f'Add it to the formula of {zero}, as formulas={{"{zero}": "{name}"}} does.'
        return f"the share of extra zeros changes with {name}", remedy

    return _varying(residuals, columns, np.array([min(zeros, len(residuals.y) - zeros)]), words)


def _varying(
    residuals: Residuals, columns: list[Column], rows: Array, words: Callable[[str], tuple[str, str]]
) -> Outcome:
    """The likelihood ratio for each column in the last predictors, on each of which so many `rows` bear."""
    columns = [column for column in columns if column.narrow]
    if not (columns and len(residuals.others)):
        return None
    held, signs = [_axes(slopes) for slopes in (residuals.tangent[0], *residuals.others)], []
    first = len(held) - len(rows)
    scores = residuals.model.family.gradient(residuals.y, residuals.fitted.eta, residuals.fitted.known)[1][first:, 0]
    ranked = sorted(columns, key=lambda column: -column.scores(scores).mean())
    for column in ranked[:MOST_TESTED]:
        plain = [_axes(np.hstack([held[0], column.matrix])), *held[1:]]
        wider = [_axes(np.hstack([own, column.matrix])) for own in held[first:]]
        pairs = zip(wider, held[first:], rows, strict=True)
        wider = [*plain[:first], *(new if count >= ROWS_EACH * new.shape[1] else old for new, old, count in pairs)]
        if added := sum(new.shape[1] - old.shape[1] for new, old in zip(wider, plain, strict=True)):
            gain = _peak(residuals, wider) - _peak(residuals, plain)
            signs.append(Sign(chi_square(2 * gain * residuals.df / len(residuals.y), added), *words(column.name)))
    return strongest(signs, len(columns)) or (TOO_FEW if rows.max() < 2 * ROWS_EACH else None)


def _axes(columns: Array) -> Array:
    """The same span, as orthogonal columns whose root mean square is 1."""
    axes, sizes, _ = np.linalg.svd(columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-150), full_matrices=False)
    return axes[:, sizes > 1e-5] * np.sqrt(len(columns))


def _peak(residuals: Residuals, axes: list[Array]) -> float:
    """The highest log likelihood as each predictor moves along its own (row, column) axes."""
    from scipy.optimize import minimize

    fitted, ends, size = residuals.fitted, np.cumsum([own.shape[1] for own in axes]), np.sqrt(len(residuals.y))

    def loss(x: Array) -> tuple[float, Array]:
        moves = [own @ part for own, part in zip(axes, np.split(x / size, ends[:-1]), strict=True)]
        density, slopes = fitted.family.gradient(residuals.y, fitted.eta + np.array(moves)[:, None], fitted.known)
        return -density.sum(), -np.concatenate([line[0] @ own for line, own in zip(slopes, axes, strict=True)]) / size

    bounds, settings = [(-LONGEST * size, LONGEST * size)] * ends[-1], {"maxiter": 60, "gtol": 1e-2, "ftol": 1e-10}
    return -float(minimize(loss, np.zeros(ends[-1]), jac=True, bounds=bounds, options=settings).fun)
