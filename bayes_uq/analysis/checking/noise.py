"""Faults in the distribution of y about its mean: unequal noise, wrong tails, overdispersion and excess zeros."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import chdtr, log_ndtr, logsumexp, ndtri, stdtr

from bayes_uq.analysis.checking.columns import Column, predictions
from bayes_uq.analysis.checking.residuals import STRIDES, Residuals
from bayes_uq.analysis.checking.signs import (
    FALSE_ALARM,
    FEWEST_LEFT,
    SMALLEST,
    Outcome,
    Sign,
    chi_square,
    either,
    strongest,
)
from bayes_uq.analysis.checking.terms import MOST_TESTED, NO_ROOM
from bayes_uq.arrays import Array
from bayes_uq.families import Family
from bayes_uq.wording import number

FEWEST_DF = 8
MILD = 16  # a slight departure in shape harms little, so it needs evidence this many times as strong
CLEAR = 7.0  # -log p
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(9)


def _has_own_noise(residuals: Residuals) -> bool:
    return residuals.free_scale or not residuals.model.family.discrete


def _studentised(residuals: Residuals) -> tuple[Array, Array]:
    """Quantile residuals of equal variance, and the degrees of freedom that each row keeps."""
    kept = np.maximum(1 - np.square(residuals.basis).sum(axis=1), 0)
    free = kept > 1e-6
    return free * residuals.unexplained(residuals.quantiles) / np.sqrt(np.where(free, kept, 1)), free * kept


def _normal_scores(e: Array) -> Array:
    """The values that a normal sample would have in the same order (Blom's)."""
    return ndtri((e.argsort().argsort() + 0.625) / (len(e) + 0.25))


def unequal_noise(residuals: Residuals, columns: list[Column]) -> Outcome:
    """A log variance that is linear in a column or in the prediction; and apart from those, one that bends.

    Residuals that are clearly not normal give way to normal scores, or heavy tails would pass for unequal noise.
    """
    columns = [column for column in columns if column.narrow]
    if not (_has_own_noise(residuals) and columns):
        return None
    if residuals.df < FEWEST_DF:
        return NO_ROOM
    (e, kept), scale, count = _studentised(residuals), residuals.model.family.scale_name, len(columns)
    if _shapiro_francia(e[kept > 0]) > np.log(2 * MILD / FALSE_ALARM):
        e[kept > 0] = _normal_scores(e[kept > 0])
    excess = e**2 - np.mean(e**2)
    columns.sort(key=lambda column: -column.scores(excess).mean())
    chosen = columns[:MOST_TESTED] + (predictions(residuals) if count > 1 else [])

    def sign(column: Column, terms: Array, formula: str) -> Sign:
        remedy = f"Let {scale or 'the noise'} depend on {column.name if column in columns else 'the inputs'}"
        if scale and column.stated:
            stated = f'{scale}="{formula}"' if scale in ("sigma", "alpha") else f'formulas={{"{scale}": "{formula}"}}'
            remedy += f", as {stated} does" if residuals.model.identified else f" (leave {scale} out)"
        if scale and _could_be_logged(residuals):
            remedy += ", or choose the lognormal or gamma family"
        return Sign(
            _variance_ratio(e**2, kept, terms), f"the size of the residuals changes with {column.name}", f"{remedy}."
        )

    straight = [sign(column, column.matrix, column.name) for column in chosen]
    bent = [
        sign(column, column.ranks[:, None] ** [1, 2], f"poly({column.name}, 2)")
        for column in chosen
        if not column.levels and len(column.distinct) > 2
    ]
    unseen = max(1, count / MOST_TESTED)
    return either(strongest(straight, unseen * len(straight)), strongest(bent, unseen * len(bent)))


def _could_be_logged(residuals: Residuals) -> bool:
    family = residuals.model.family
    return bool(residuals.y.min() > 0) and not (family.positive or family.discrete)


def _variance_ratio(squares: Array, kept: Array, terms: Array) -> float:
    """-log p of the restricted likelihood ratio for log variance = terms @ b, along the score's direction."""
    terms = terms - kept @ terms / kept.sum()
    relative = squares * kept.sum() / (kept @ squares + SMALLEST)
    b, _, rank, _ = np.linalg.lstsq(terms * np.sqrt(kept)[:, None], (relative - 1) * np.sqrt(kept))
    left = np.exp(np.minimum(-np.outer(STRIDES, terms @ b), 600)) @ (kept * relative) / kept.sum()
    return chi_square(-(kept.sum() - rank - 1) * np.log(left.min() + SMALLEST), max(rank, 1))


def tails(residuals: Residuals, columns: list[Column]) -> Outcome:
    """The straightness of the residuals' normal plot, and the largest of them."""
    family = residuals.model.family
    if not _has_own_noise(residuals):
        return None
    if residuals.df < FEWEST_DF:
        return NO_ROOM
    e, kept = _studentised(residuals)
    e, df = e[kept > 0], residuals.df
    largest = min(np.max(e**2) / (kept[kept > 0] @ e**2 + SMALLEST), 1 - 1e-12)
    t = np.sqrt((df - 1) * largest / (1 - largest))
    e = (e - e.mean()) / (e.std() + SMALLEST)
    skew, kurtosis, heavy = np.mean(e**3), np.mean(e**4), _heavier(family)
    found = f"the residuals have {'heavier' if kurtosis > 3 else 'lighter'} tails than the {family.name} family's"
    remedy = heavy if kurtosis > 3 else "Look for a missing factor that splits the rows, or for a bound on y."
    if skew**2 / 6 > (kurtosis - 3) ** 2 / 24:  # each in its own standard errors
        found, remedy = f"the residuals are skewed (skewness {skew:.2f})", "Try another scale for y, or another family."
    if skew > 0.5 and _could_be_logged(residuals):
        remedy = "Choose the lognormal or gamma family, or student-t if only a few rows are extreme."
    far = Sign(-np.log(2 * stdtr(df - 1, -t) + SMALLEST), f"a row lies {number(t, 2)} sds from its prediction", heavy)
    shape = Sign(_shapiro_francia(e), found, remedy)
    return either(shape.among(MILD), far.among(len(e)))


def _heavier(family: Family) -> str:
    if family.discrete or family.bounded or (family.heavy_tailed and not family.positive):
        return "Check the most extreme rows, and look for a missing predictor."
    return f"Check the most extreme rows, or choose the student-t family{' for log(y)' * family.positive}."


def _shapiro_francia(e: Array) -> float:
    """-log p by Royston's lognormal approximation, which holds up to 5,000 rows; more count as that many."""
    u = np.log(min(len(e), 5000))
    gap = np.log(1 - np.corrcoef(e, _normal_scores(e))[0, 1] ** 2 + SMALLEST)
    z = (gap + 1.2725 - 1.0521 * (np.log(u) - u)) / (1.0308 - 0.26758 * (np.log(u) + 2 / u))
    return float(-log_ndtr(-z))


def _counts(residuals: Residuals) -> bool:
    """Whether y counts something. A single trial has no room for another variance."""
    family = residuals.model.family
    return family.discrete and not family.takes_classes and (family.link == "log" or residuals.fitted.known.max() > 1)


def _fixes_variance(residuals: Residuals) -> bool:
    return not residuals.free_scale and (_counts(residuals) or not residuals.model.family.discrete)


def _variance(residuals: Residuals) -> tuple[float, str]:
    """The quantile residuals' sum of squares, which is chi-square, and the variance ratio in words."""
    total = np.square(residuals.unexplained(residuals.quantiles)).sum()
    ratio = np.square(residuals.values).sum() / residuals.df
    return float(total), f"the residuals' variance is {number(ratio, 2)} times the model's"


def overdispersion(residuals: Residuals, columns: list[Column]) -> Outcome:
    """Where the model fixes the variance: the residuals' sum of squares, and for counts a random effect in each row."""
    if not _fixes_variance(residuals):
        return None
    if residuals.df < FEWEST_LEFT:
        return NO_ROOM
    family, (total, found) = residuals.model.family, _variance(residuals)
    plain = chi_square(total, residuals.df)
    if not family.discrete:
        return Sign(plain, found, "Let sigma be estimated: the stated errors are not all of the noise.")
    remedy = f"Choose the {'zero-inflated-' * family.extra_zeros}negative-binomial family."
    if family.link != "log":
        remedy = (
            "If successes are rare, choose the negative-binomial family with log(trials) as an offset. Otherwise "
            "give each row an effect of its own: number the rows in a column called row, and add (1 | row)."
        )
    # Once it is clear, the likelihood ratio alone ranks it, as it does the other patterns.
    return Sign(max(min(plain, CLEAR), _mixture_ratio(residuals, _with_row_effects, 3.0)), found, remedy).among(2)


def underdispersion(residuals: Residuals, columns: list[Column]) -> Outcome:
    if not _fixes_variance(residuals):
        return None
    if residuals.df < FEWEST_LEFT:
        return NO_ROOM
    total, found = _variance(residuals)
    remedy = "The intervals are too wide. Check the stated errors or the counting, or choose the normal family."
    return Sign(-np.log(chdtr(residuals.df, total) + SMALLEST), found, remedy)


def zeros(residuals: Residuals, columns: list[Column]) -> Outcome:
    """A share of rows that are 0 whatever their inputs."""
    if not _counts(residuals) or residuals.model.family.extra_zeros:
        return None
    seen, expected = np.count_nonzero(residuals.y == 0), residuals.fitted.cdf(0 * residuals.y).sum()
    remedy = "Model whether y is 0 (bernoulli) apart from the other counts, or state a zero-inflated model in PyMC."
    if residuals.model.family.link == "log":
        remedy = "Choose the zero-inflated-negative-binomial family."
        if not residuals.free_scale:
            remedy = "Try the negative-binomial family, or zero-inflated-poisson if only the zeros are too many."
    surprise = _mixture_ratio(residuals, _with_zeros, 0.95) if seen else 0.0
    return Sign(surprise, f"{seen:,} rows are 0, where the model expects {number(expected, 2)}", remedy)


def _with_row_effects(residuals: Residuals, eta: Array, sd: float) -> Array:
    spread = residuals.shifted(eta, sd * NODES[:, None]).log_density(residuals.y)
    return logsumexp(spread + np.log(NODE_WEIGHTS / NODE_WEIGHTS.sum())[:, None], axis=0)


def _with_zeros(residuals: Residuals, eta: Array, share: float) -> Array:
    counted = np.log1p(-share) + replace(residuals.fitted, eta=eta).log_density(residuals.y)[0]
    return np.where(residuals.y == 0, np.logaddexp(np.log(share), counted), counted)


def _mixture_ratio(residuals: Residuals, density: Callable[[Residuals, Array, float], Array], most: float) -> float:
    """-log p of the likelihood ratio for a parameter from 0 to `most`, with each predictor's level free to follow."""
    from scipy.optimize import minimize

    eta = residuals.fitted.eta

    def loss(shifts: Array, size: float) -> float:
        return float(np.nan_to_num(-density(residuals, eta + shifts[:, None, None], size).sum(), nan=1e300))

    level, free, sizes = np.zeros(len(eta)), [(-5.0, 5.0)] * len(eta), np.log(most) - np.arange(0.5, 8)
    start = min(sizes, key=lambda size: loss(level, np.exp(size)))
    start = max(start, np.log(0.05)) if residuals.free_scale else start  # the fitted scale hides a part of it
    settings, bounds = {"maxiter": 20, "ftol": 1e-6}, [*free, (sizes[-1], np.log(most))]
    null = minimize(loss, level, (0.0,), bounds=free, options=settings).fun
    best = minimize(lambda x: loss(x[:-1], np.exp(x[-1])), [*level, start], bounds=bounds, options=settings).fun
    return chi_square(2 * (null - best), 1) + np.log(2) if best < null else 0.0
