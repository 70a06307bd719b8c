"""Group effects that the model lacks: residuals that cluster, and slopes that vary between groups."""

import numpy as np
from scipy.special import logsumexp

from bayes_uq.analysis.checking.columns import Column, spelt
from bayes_uq.analysis.checking.noise import NODE_WEIGHTS, NODES
from bayes_uq.analysis.checking.residuals import Residuals, probit
from bayes_uq.analysis.checking.signs import FEWEST_LEFT, Outcome, Sign, chi_square, clearest, f_test, strongest
from bayes_uq.analysis.checking.terms import NO_ROOM
from bayes_uq.arrays import Array

MOST_SLOPES, MOST_DUMMIES = 30, 5
SDS = (0.2, 0.4, 0.7, 1.1, 1.8)  # of the log odds


def clustering(residuals: Residuals, columns: list[Column]) -> Outcome:
    """A level for each group of a column that the user named, unless the model has such effects."""
    signs, lacking = [], [g for g in residuals.groupings if not g.modelled and g.name not in residuals.model.factors]
    for grouping in lacking:
        if (surprise := _between(residuals, grouping.codes, np.ones(len(residuals.y)))) is not None:
            term = f"(1 | {spelt(grouping.name)})"
            remedy = (
                f"The model treats those rows as independent, so its intervals cannot be trusted, while a bootstrap "
                f"of whole groups correctly allows for it. Add {term} to the model."
            )
            signs.append(
                Sign(surprise, f"rows in one group of {grouping.name} have correlated residuals", remedy, term)
            )
    return strongest(signs) or ("the groups or their rows are too few" if lacking else None)


def varying_slope(residuals: Residuals, columns: list[Column]) -> Outcome:
    """A slope for each of the model's groups, along each input that varies within them."""
    slopes = [
        (grouping, column, values)
        for grouping in residuals.groupings
        for column in columns
        if grouping.modelled and column.source not in (*grouping.slopes, *grouping.columns)
        if column.source in residuals.model.inputs and (not column.levels or len(column.distinct) <= MOST_DUMMIES + 1)
        for values in column.matrix.T
    ]
    signs, weights, varies = [], np.square(residuals.weights).sum(axis=0), False
    for grouping, column, values in slopes[:MOST_SLOPES]:
        codes, name = grouping.codes, ":".join(map(spelt, grouping.columns))
        within = values - (np.bincount(codes, weights * values) / (np.bincount(codes, weights) + 1e-300))[codes]
        within[np.abs(within) < 1e-9] = 0
        varies |= bool(within.any())
        if (surprise := _between(residuals, codes, within)) is not None:
            found = f"the effect of {column.name} differs between the groups of {grouping.name}"
            remedy = f"Let it vary, by adding {column.name} before the bar, as in ({column.name} | {name})."
            signs.append(Sign(surprise, found, remedy, f"(0 + {column.name} | {name})"))
    return strongest(signs) or (NO_ROOM if varies else None)


def _between(residuals: Residuals, codes: Array, values: Array) -> float | None:
    """-log p of the F test for a coefficient of `values` in each group; among classes, in the clearest of them."""
    if residuals.model.family.ordered or not residuals.model.family.takes_classes:
        normal = residuals.quantiles[None]
    else:  # each class against the rest, at random within its step, so that rare ones have no heavy tail
        p = residuals.fitted.probabilities()[-len(residuals.weights) :, 0]
        hit = residuals.y == np.arange(len(residuals.model.family.classes))[-len(p) :, None]
        normal = probit(np.where(hit, 1 - p * residuals.jitter, (1 - p) * residuals.jitter))
    tests = []
    for e, weights, basis in zip(normal, residuals.weights, np.split(residuals.basis, len(normal)), strict=True):
        tests.append(_f_test(e, basis if len(normal) == 1 else _orthonormal(basis), codes, weights * values))
    if residuals.model.family.takes_classes and len(tests) == 1 and tests[0] is not None:
        tests.append(_likelihood_ratio(residuals, codes, values))
    return clearest(tests)


def _likelihood_ratio(residuals: Residuals, codes: Array, values: Array) -> float:
    """-log p for a normal coefficient in each group. In binary rows it sees more than residuals with added noise do."""
    fitted, shifts = residuals.fitted, NODES[:, None] * values / np.sqrt(np.mean(values**2))

    def height(sd: float) -> float:
        sums = [
            np.bincount(codes, line) for line in residuals.shifted(fitted.eta, sd * shifts).log_density(residuals.y)
        ]
        return float(logsumexp(sums, axis=0, b=NODE_WEIGHTS[:, None]).sum())

    gain = max(map(height, SDS)) - height(0)
    return chi_square(2 * gain, 1) + np.log(2) if gain > 0 else 0.0


def _orthonormal(columns: Array) -> Array:
    axes, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return axes[:, sizes > 1e-6]


def _f_test(e: Array, basis: Array, codes: Array, z: Array) -> float | None:
    """The groups' columns share no row, so all that is solved is as wide as the model's own `basis`."""
    sizes = np.sqrt(np.bincount(codes, z**2))
    z, e = z / np.where(sizes > 0, sizes, 1)[codes], e - basis @ (basis.T @ e)
    scores, overlap = np.bincount(codes, z * e), np.zeros((len(sizes), basis.shape[1]))
    np.add.at(overlap, codes, z[:, None] * basis)
    shares, axes = np.linalg.eigh(overlap.T @ overlap)
    free = shares < 1 - 1e-7
    added = np.count_nonzero(sizes) - np.count_nonzero(~free)
    if added < 1 or (left := len(e) - basis.shape[1] - added) < FEWEST_LEFT:
        return None
    explained = scores @ scores + np.sum(np.square(scores @ overlap @ axes[:, free]) / (1 - shares[free]))
    return f_test(explained, e @ e, int(added), left)
