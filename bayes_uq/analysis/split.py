"""Each prediction's uncertainty, split into noise (aleatoric), ignorance (epistemic) and the spread of new groups."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.analysis.condensed import quantiles
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.analysis.support import support
from bayes_uq.arrays import Array, joined
from bayes_uq.families import Family
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.summary import sd_error, squares_of
from bayes_uq.methods.registry import checked_seed
from bayes_uq.numerics.averages import averages
from bayes_uq.numerics.ordering import quantiles_of
from bayes_uq.threads import map_blocks
from bayes_uq.wording import LEVEL, number, tails

# A probability or an expected count is well known if its 95% interval is this narrow. The project's convention.
WIDEST = 0.2  # of a probability
LARGEST_FACTOR = 3.0  # from the lower end to the upper, for the rarer outcome
NEGLIGIBLE = 0.01  # a probability surely below this is well known, whatever the factor
FIGURES = ("mean", "aleatoric_sd", "epistemic_sd", "total_sd", "group_sd")
NEEDS_MEMBERS = ("epistemic_", "total_", "mean_lower", "mean_upper", "new_", "group_lower", "group_upper")
ADVICE = {
    "outside": "outside the data: do not use this",
    "lacking": "data are lacking: measure here",
    "few groups": "groups are lacking: measure more groups",
    "groups": "groups differ: measure this group",
    "noise": "noise dominates: measure better",
    "known": "the probability is well known",
    "unknown": "",
}


def split(fit: Fit, at: Any = None, level: float = LEVEL, intervals: bool = True) -> pd.DataFrame:
    """A row for each row of `at`; docs/split.md describes the columns.

    `mean_lower` to `mean_upper` covers the mean of y, and `new_lower` to `new_upper` a new observation, both
    equal-tailed at `level`. `intervals=False` leaves out the second, which can take most of the time.
    In a group that the fit never saw, `mean` is the population's, and `group_sd` the spread of groups about it.
    """
    fit.model.require_predictions()
    inputs, ends = Inputs.of(fit.model, at), tails(level)
    rows = inputs.rows if len(inputs.rows) else fit.model.data.iloc[:1]  # for the columns, if no row is complete

    def work(block: slice, _: object) -> list[dict[str, Array]]:
        with np.errstate(all="ignore"):
            return [_block(fit, p, ends, intervals) for _, p in fit.predict(rows.iloc[block])]

    columns = joined(chain(*map_blocks(work, len(rows), len(fit), "Predicting")))
    among, new = support(fit.model, rows), inputs.new_group if len(inputs.rows) else np.zeros(1, bool)
    advice = [ADVICE[kind] for kind in _advice(columns, among, is_probability(fit.model.family), new)]
    figures = {name: own for name, own in columns.items() if name not in ("vague", "vague_group", "note")}
    table = pd.DataFrame(figures | {"level": level, "advice": advice, "note": columns["note"]})
    table.insert(len(FIGURES), "support", among)
    if fit.model.groups:
        table.insert(0, "new_group", new)
    table = table.iloc[: len(inputs.rows)].set_axis(np.flatnonzero(inputs.complete)).reindex(range(len(inputs.shown)))
    table["note"] = table["note"].fillna("an input is empty")
    return inputs.beside(table)


def is_probability(family: Family) -> bool:
    """Whether the mean of y is a probability, or a known multiple of one."""
    return family.bounded and family.discrete


def _advice(table: dict[str, Array], among: Array, probability: bool, new: Array) -> Array:
    """Keys of ADVICE. One outcome is mostly chance however little is known, so the share cannot judge a probability."""
    share, vague = table["epistemic_share"], table["vague"]
    lacking, varies = vague | ((share >= 0.5) & (not probability)), table["vague_group"]
    cases = {
        "outside": among == "outside",
        "lacking": (among == "gap") | (lacking & ~new),
        "few groups": lacking,
        "groups": new & ((table["group_sd"] > table["aleatoric_sd"]) | varies),
        "noise": share < 0.5,
        "known": share >= 0.5,
    }
    return np.select(list(cases.values()), list(cases), "unknown")


def _vague(predictive: Predictive, low: Array, high: Array) -> Array:
    """For each row, whether any probability or expected count is poorly known, by its (output, row) 95% interval."""
    if not is_probability(predictive.family):
        return (high > LARGEST_FACTOR * low).any(axis=0) & predictive.family.discrete
    low, high = low / predictive.known, high / predictive.known
    low, high = np.where(low + high > 1, (1 - high, 1 - low), (low, high))
    return ((high - low > WIDEST) | (high > np.maximum(LARGEST_FACTOR * low, NEGLIGIBLE))).any(axis=0)


def predictive_draws(fit: Fit, at: Any = None, seed: int | None = 0) -> Array:
    """One new y for each draw and each row of `at`, as (draw, row), with both kinds of uncertainty in it.

    Classes come as their positions in `fit.model.family.classes`. An incomplete row is NaN.
    """
    fit.model.require_predictions()
    inputs = Inputs.of(fit.model, at)
    rng = fit.stream(
        "predictive draws", pd.util.hash_pandas_object(inputs.rows.reset_index()).to_numpy(), seed=checked_seed(seed)
    )
    limits.DRAW_CELLS.check(len(fit) * len(inputs.shown))
    draws, places = np.full((len(fit), len(inputs.shown)), np.nan), np.flatnonzero(inputs.complete)
    for block, predictive in fit.predict(inputs.rows):
        draws[:, places[block]] = predictive.sample(rng)
    return draws


def _block(fit: Fit, predictive: Predictive, ends: tuple[float, float], intervals: bool) -> dict[str, Array]:
    predictive = replace(predictive, eta=predictive.eta.mT.copy().mT)  # every figure runs along one row's draws
    family, moments, new = predictive.family, predictive.moments(), predictive.new
    levels = [ends[0], 0.5, ends[1], *tails(LEVEL)]
    bounds = quantiles_of(moments[0], levels)
    parts = [_figures(fit, *own, new, bounds[:3, k]) for k, own in enumerate(zip(*moments, strict=True))]
    vague = {"vague": (unknown := _vague(predictive, *bounds[3:])), "vague_group": unknown}
    if fit.model.groups:
        bounds = quantiles_of(predictive.mean(), levels)
        vague["vague_group"] = _vague(predictive, *bounds[3:])
        for k, (part, typical) in enumerate(zip(parts, map(averages, predictive.typical().mean()), strict=True)):
            withheld = (typical.dominated & family.heavy_tailed) | (not fit.model.has_moments)
            part["typical_mean"] = np.where(withheld, np.nan, typical.mean)
            part["group_lower"], _, part["group_upper"] = bounds[:3, k]
    columns = parts[0]
    if len(parts) > 1:  # the plain columns describe the likeliest class
        best = np.argmax([part["mean"] for part in parts], axis=0)
        columns = {key: np.array([part[key] for part in parts])[best, np.arange(len(best))] for key in parts[0]}
        columns["predicted"] = np.array(family.outputs)[best]
        for label, part in zip(family.outputs, parts, strict=True):
            columns |= {f"{key}[{label}]": values for key, values in part.items()}
    if family.takes_classes:
        columns |= _entropies(fit, predictive, moments[0])
    elif intervals:
        columns["new_lower"], columns["new_upper"] = quantiles(predictive, ends)
    for row in np.flatnonzero(undefined := np.isnan(predictive.eta[0]).mean(axis=0)):
        columns["note"][row] = f"the formula has no value here in {number(100 * undefined[row], 2)}% of the draws"
    if len(fit) == 1:
        columns |= {name: np.full(len(new), np.nan) for name in columns if name.startswith(NEEDS_MEMBERS)}
        columns["note"] = np.full(len(new), "one member: the epistemic part is not estimated", object)
    return columns | vague


def _figures(fit: Fit, mean: Array, variance: Array, between: Array, new: Array, bounds: Array) -> dict[str, Array]:
    """One output's split, from (draw, row) moments: the mean, and the variances within and between groups.

    Each figure but the first is the root of a mean over the draws: Var[y] = E[variance] + Var[mean] + E[between].
    """
    squares = squares_of(mean)
    between = between if new.any() else between[:1]  # which is then 0 in every draw
    terms = mean, variance, squares, variance + squares + between, between
    found = [averages(own) for own in terms]
    values = found[0].mean, *(np.sqrt(own.mean) for own in found[1:])
    unsteady = np.array([own.dominated for own in found])
    errors = (
        fit.error(mean),
        _root_error(fit.error(variance), values[1]),
        sd_error(fit, squares, values[2]),
        _root_error(fit.error(terms[3]), values[3]),
        _root_error(fit.error(between), values[4]) if new.any() else np.zeros_like(values[4]),
    )
    # Under a log link the population's mean holds exp(sd² / 2), whose posterior mean need not exist.
    heavy = fit.model.family.heavy_tailed | (new & unsteady[0] & (fit.model.family.link == "log"))
    withheld = ~np.isfinite(values) | (unsteady & heavy) | (not fit.model.has_moments)
    withheld[-1] &= new
    columns = dict(zip(FIGURES, np.where(withheld, np.nan, values), strict=True))
    columns["epistemic_share"] = np.square(columns["epistemic_sd"] / columns["total_sd"])
    columns |= dict(zip((f"{name}_mcse" for name in FIGURES), np.where(withheld, np.nan, errors), strict=True))
    columns["mean_lower"], columns["mean_median"], columns["mean_upper"] = bounds
    columns["unsteady"] = (unsteady | withheld).any(axis=0)
    columns["note"] = notes = np.full(len(new), "", dtype=object)
    for row in np.flatnonzero(columns["unsteady"]):
        notes[row] = _note(unsteady[:, row], withheld[:, row])
    return columns


def _root_error(error: Array, root: Array) -> Array:
    """The error of a square root, from that of its square."""
    return np.where(root > 0, error / (2 * root), 0.0)


def _note(unsteady: Array, withheld: Array) -> str:
    notes = []
    if withheld.any():
        names = ", ".join(np.array(FIGURES)[withheld])
        notes.append(f"{names} left empty: infinite, or not existing; use the intervals")
    if (unsteady & ~withheld).any():
        notes.append("a few draws dominate " + ", ".join(np.array(FIGURES)[unsteady & ~withheld]))
    return "; ".join(notes)


def _entropies(fit: Fit, predictive: Predictive, means: Array) -> dict[str, Array]:
    """H[E p] = E H[p] + mutual information with the parameters + that with a new group's effects, in nats."""
    probabilities = means if len(means) > 1 else predictive.averaged(Predictive.probabilities)
    average = probabilities.mean(axis=1, keepdims=True)
    own = within = _entropy(probabilities, probabilities)
    if predictive.new.any():
        within = predictive.averaged(lambda p: _entropy(*[p.probabilities()] * 2))
    cross = _entropy(probabilities, average)  # whose mean is H[E p]
    columns: dict[str, Array] = {}
    parts = {"aleatoric": within, "epistemic": np.maximum(cross - own, 0), "total": cross}
    for name, terms in (parts | {"group": np.maximum(own - within, 0)}).items():
        columns |= {f"{name}_entropy": terms.mean(axis=0), f"{name}_entropy_mcse": fit.error(terms)}
    return columns


def _entropy(p: Array, q: Array) -> Array:
    """-sum(p log q) over the classes. NumPy's log is vectorised, and SciPy's `entr` is not."""
    return 0.0 - np.einsum("k...,k...->...", p, np.log(np.maximum(q, np.finfo(float).tiny)))
