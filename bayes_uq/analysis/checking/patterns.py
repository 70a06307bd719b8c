"""Every search for a pattern, and what each found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_uq.analysis.checking import between, noise, order, shapes, terms
from bayes_uq.analysis.checking.columns import Column, as_modelled, columns_of
from bayes_uq.analysis.checking.groupings import Grouping
from bayes_uq.analysis.checking.residuals import Residuals, has_latent
from bayes_uq.analysis.checking.signs import Outcome, Sign, strongest
from bayes_uq.arrays import Array, spread_out
from bayes_uq.fits.fit import Fit
from bayes_uq.modelling.weights import are_whole, observations

MOST_ROWS, MOST_CELLS = 20_000, 5_000_000
FEWEST_DF, FEWEST_EVENTS = 10, 10  # below these, finding nothing means nothing
MANY_GROUPS = 100  # from which a part of large data is taken as whole groups
CLUSTERING = "clustered residuals"
FOUND, NOT_FOUND, UNCHECKED = "found", "not found", "not checked"
NOT_COUNTS = "the weights are not whole numbers, and so count no observations"


class Search(NamedTuple):
    """A row of `Scores.checks`."""

    pattern: str
    result: str
    chance: float = np.nan
    detail: str = ""
    remedy: str = ""
    term: str = ""


@dataclass(frozen=True)
class Pattern:
    name: str
    seek: Callable[[Residuals, list[Column]], Outcome]
    of_mean: bool = True  # the others take the fitted mean for right, which it is not on a test set
    in_order: bool = False  # it needs neighbouring rows
    priority: float = 1.0  # lower for a pattern that the others also produce


PATTERNS = (
    Pattern("curvature", terms.curvature),
    Pattern("an interaction", terms.interaction),
    Pattern(CLUSTERING, between.clustering),
    Pattern("a varying slope", between.varying_slope, priority=0.9),
    Pattern("a season", order.season, in_order=True),
    Pattern("serial correlation", order.serial, in_order=True, priority=0.8),
    Pattern("excess zeros", noise.zeros, of_mean=False),
    Pattern("an unequal share of zeros", shapes.unequal_zeros, of_mean=False),
    Pattern("unequal slopes between levels", shapes.unequal_slopes, of_mean=False),
    Pattern("overdispersion", noise.overdispersion, of_mean=False),
    Pattern("underdispersion", noise.underdispersion, of_mean=False),
    Pattern("unequal noise", noise.unequal_noise, of_mean=False),
    Pattern("wrong tails", noise.tails, of_mean=False, priority=0.1),
)


def patterns(
    fit: Fit, test: tuple[pd.DataFrame, Array, Array | None] | None = None, groupings: Sequence[Grouping] = ()
) -> list[Search]:
    """One for each pattern that the model could show in its training rows or in `test`, the clearest first.

    `test` has its rows, their y and any weights.
    `groupings` are of the training rows. Test rows share the errors of a model's effects, so are not searched then.
    """
    model = fit.model
    with np.errstate(all="ignore"):
        searches = _searches(fit, model.data, model.y, model.weights, PATTERNS, groupings)
        if test is not None and not has_latent(model):
            searches += _searches(fit, *test, [pattern for pattern in PATTERNS if pattern.of_mean])
    ranks: dict[Search, float] = {}
    for pattern in PATTERNS:
        outcomes = [search[pattern] for search in searches if search.get(pattern)]
        sign = strongest([outcome for outcome in outcomes if isinstance(outcome, Sign)])
        if sign and sign.clear:
            found = Search(pattern.name, FOUND, np.exp(-sign.surprise), sign.found, sign.remedy, sign.term)
            ranks[found] = sign.surprise * pattern.priority
        elif sign:
            ranks[Search(pattern.name, NOT_FOUND, min(1.0, np.exp(-sign.surprise)))] = 0
        elif outcomes:
            ranks[Search(pattern.name, UNCHECKED, detail=str(outcomes[0]))] = -1
    return sorted(ranks, key=lambda search: -ranks[search])


def _searches(
    fit: Fit,
    rows: pd.DataFrame,
    y: Array,
    weights: Array | None,
    sought: Sequence[Pattern],
    groupings: Sequence[Grouping] = (),
) -> list[dict[Pattern, Outcome]]:
    """Of many rows a random part is searched, and for patterns in time also a run from the middle.

    A weighted row is searched as its observations, which have no order.
    """
    if weights is not None:
        if not are_whole(weights):
            return [{pattern: NOT_COUNTS for pattern in sought if pattern.of_mean and not pattern.in_order}]
        each, sought = observations(len(y), weights, MOST_ROWS), [p for p in sought if not p.in_order]
        rows, y, groupings = rows.iloc[each], y[each], [grouping.at(each) for grouping in groupings]
    model, rows = fit.model, rows.reset_index(drop=True)
    size = (model.population if has_latent(model) else model.size) if model.identified else len(model.needs)
    most = min(MOST_ROWS, max(MOST_CELLS // max(1, size * len(model.family.outputs)), 2 * size))

    def search(part: Array, sought: Sequence[Pattern], run: bool = False) -> dict[Pattern, Outcome]:
        return _search(fit, rows.iloc[part], y[part], sought, [each.at(part) for each in groupings], run)

    if len(y) <= most:
        return [search(np.arange(len(y)), sought)]
    chosen, run = spread_out(len(y), most), np.arange(most) + (len(y) - most) // 2
    if many := [each for each in groupings if each.count * most >= MANY_GROUPS * len(y)]:
        places = np.random.default_rng(0).permutation(many[0].count)[many[0].codes]
        chosen = np.sort(np.argsort(places, kind="stable")[:most])
    return [search(chosen, sought), search(run, [pattern for pattern in sought if pattern.in_order], run=True)]


def _search(
    fit: Fit, rows: pd.DataFrame, y: Array, sought: Sequence[Pattern], groupings: Sequence[Grouping], run: bool
) -> dict[Pattern, Outcome]:
    try:
        residuals = replace(Residuals.of(fit, rows, y), groupings=groupings)
    except FloatingPointError:
        return dict.fromkeys(sought, "the predictions overflow")
    columns = as_modelled(residuals, columns_of(residuals))
    columns, weak = order.for_a_run(columns) if run else columns, _lacks_power(residuals)
    return {pattern: _unless_weak(pattern.seek(residuals, columns), weak) for pattern in sought}


def _unless_weak(outcome: Outcome, weak: str) -> Outcome:
    """Where a search has no power, finding nothing gives way to the reason."""
    stands = outcome is None or (isinstance(outcome, Sign) and outcome.clear)
    return outcome if stands or not weak else weak


def _lacks_power(residuals: Residuals) -> str:
    family, y = residuals.model.family, residuals.y
    if residuals.df < FEWEST_DF * len(residuals.tangent):
        return terms.NO_ROOM
    if not family.discrete:
        exact = np.count_nonzero(residuals.sides == 0)
        return f"too few rows are not censored ({exact})" if exact < min(FEWEST_EVENTS, len(y)) else ""
    if family.takes_classes:
        events = len(y) - np.bincount(y.astype(int)).max()
    else:
        events = y.sum() if family.link == "log" else min(y.sum(), (residuals.fitted.known - y).sum())
    return f"the data hold too few events ({events:.0f})" if events < FEWEST_EVENTS else ""
