"""Terms that the mean lacks: curvature and interactions."""

from itertools import combinations

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from bayes_uq.analysis.checking.columns import MOST_LEVELS, Column, predictions, takes_curve
from bayes_uq.analysis.checking.residuals import Residuals
from bayes_uq.analysis.checking.signs import Outcome, Sign, either, strongest
from bayes_uq.arrays import Array

MOST_TESTED = 15  # of more candidates, a rough score picks these; the allowance is still for them all
MOST_PAIRED = 200  # design columns
HIGHEST_POWER = 10
WAVES = 4
NO_ROOM = "too few rows are left beside the model's parameters"


def added_term(residuals: Residuals, columns: Array, found: str, term: str, remedy: str = "") -> list[Sign]:
    """The sign that (row, column) terms are missing, or none if they cannot be tested."""
    surprise = residuals.test_term(columns)
    if surprise is None:
        return []
    if not residuals.model.identified:
        return [Sign(surprise, found, f"Give the network more hidden units{f', or the input {term}' * bool(term)}.")]
    if residuals.model.nonlinear:
        return [Sign(surprise, found, "Try another expression, or give an unknown a formula of its own.")]
    return [Sign(surprise, found, remedy or f"Add {term} to the model.", term)]


def curvature(residuals: Residuals, columns: list[Column]) -> Outcome:
    """Each column's next power; and apart from those, its logarithm, a free curve, and a bend in the link."""
    numbers = [column for column in columns if not column.levels and len(column.distinct) > 2]
    if not numbers:
        return None
    chosen = _most_bent(residuals, numbers)
    powers = [sign for column in chosen for sign in _next_power(residuals, column)]
    others = [sign for column in chosen for sign in _other_curves(residuals, column)]
    for column in predictions(residuals) if len(columns) > 1 else []:
        other = "another link" if residuals.model.family.links else "another scale for y or another family"
        remedy = f"Try {other}, or add curves and interactions of the strongest inputs."
        bends = column.standard[:, None] ** [2, 3]
        others += added_term(residuals, bends, "the residuals curve with the prediction", "", remedy)
    unseen = len(numbers) / len(chosen)
    sign = either(strongest(powers, unseen * len(powers)), strongest(others, unseen * len(others)))
    return sign or (NO_ROOM if residuals.df < 2 * WAVES else None)


def _most_bent(residuals: Residuals, numbers: list[Column]) -> list[Column]:
    if len(numbers) <= MOST_TESTED:
        return numbers
    x = np.column_stack([column.standard for column in numbers])
    bends = x**2 - 1 - x * np.mean(x**2 * x, axis=0)
    scores = np.square(residuals.values * residuals.weights @ bends) / (residuals.weights**2 @ bends**2)
    return [numbers[j] for j in np.argsort(-scores.sum(axis=0))[:MOST_TESTED]]


def _next_power(residuals: Residuals, column: Column) -> list[Sign]:
    x = column.standard
    powers = chebvander(2 * (x - x.min()) / np.ptp(x) - 1, HIGHEST_POWER)
    held = residuals.spans(powers)[1:]
    if held.all():
        return []
    power, found = 1 + int(held.argmin()), f"the residuals curve with {column.name}"
    if power == 1:
        return added_term(residuals, column.values[:, None], found, column.name)
    term = f"I({column.name}**{power})"
    remedy = f"Add {term} to the model, or s({column.name}) for a curve of any shape." * takes_curve(residuals, column)
    return added_term(residuals, powers[:, [power]], found, term, remedy)


def _other_curves(residuals: Residuals, column: Column) -> list[Sign]:
    found, signs = f"the residuals curve with {column.name}", []
    if column.positive and not column.name.startswith("log("):
        signs += added_term(residuals, np.log(column.values)[:, None], found, f"log({column.name})")
    if len(column.distinct) > WAVES:
        waves = np.cos(np.pi * np.outer(column.ranks, np.arange(1, WAVES + 1)))
        if takes_curve(residuals, column):
            return signs + added_term(residuals, waves, found, f"s({column.name})")
        remedy = f"Give {column.name} a more flexible curve, or transform it if it is skewed or has far values."
        signs += added_term(residuals, waves, found, "", remedy)
    return signs


def interaction(residuals: Residuals, columns: list[Column]) -> Outcome:
    """The product of each pair of columns."""
    if len(columns) < 2:
        return None
    usable = [column for column in columns if column.narrow]
    if len(usable) < 2:
        return f"factors of more than {MOST_LEVELS} levels are not paired"
    usable = _most_telling(residuals, usable)
    pairs, signs = list(combinations(usable, 2)), []
    for a, b in pairs if len(pairs) <= 2 * MOST_TESTED else _likeliest_pairs(residuals, usable):
        products = (a.matrix[:, :, None] * b.matrix[:, None, :]).reshape(len(a.values), -1)
        if products.shape[1] <= MOST_PAIRED:
            found = f"the effect of {a.name} depends on {b.name}"
            signs += added_term(residuals, products, found, f"{a.name}:{b.name}")
    return strongest(signs, len(pairs)) or (NO_ROOM if residuals.df < MOST_LEVELS else None)


def _most_telling(residuals: Residuals, columns: list[Column]) -> list[Column]:
    """Of very many columns, those that the prediction follows most."""
    if sum(column.matrix.shape[1] for column in columns) <= MOST_PAIRED:
        return columns
    linear = residuals.fitted.linear[:, 0]
    ranked = sorted(columns, key=lambda column: -column.scores(linear).sum())
    return ranked[: np.searchsorted(np.cumsum([c.matrix.shape[1] for c in ranked]), MOST_PAIRED, "right")]


def _likeliest_pairs(residuals: Residuals, columns: list[Column]) -> list[tuple[Column, Column]]:
    x, widths = np.hstack([c.matrix for c in columns]), np.array([c.matrix.shape[1] for c in columns])
    squares = sum(
        np.square(x.T * (values * weights) @ x) / (np.square(x.T * weights) @ x**2 + 1e-300)
        for values, weights in zip(residuals.values, residuals.weights, strict=True)
    )
    starts, df = np.cumsum(widths) - widths, np.outer(widths, widths) * len(residuals.values)
    scores = (np.add.reduceat(np.add.reduceat(squares, starts, axis=0), starts, axis=1) - df) / np.sqrt(df)
    first, second = np.triu_indices(len(columns), 1)
    return [(columns[first[j]], columns[second[j]]) for j in np.argsort(-scores[first, second])[:MOST_TESTED]]
