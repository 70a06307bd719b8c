"""Score a fit on rows that it has not seen, and look for patterns in its residuals."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.checking.calibration import FEWEST_ROWS, HeldOut
from bayes_uq.analysis.checking.groupings import Grouping, named_grouping, own_groupings
from bayes_uq.analysis.checking.patterns import FOUND, NOT_COUNTS, NOT_FOUND, UNCHECKED, Search, patterns
from bayes_uq.analysis.checking.pointwise import mean_and_error, pointwise
from bayes_uq.analysis.checking.residuals import has_mode
from bayes_uq.analysis.checking.scores import COVERAGE, Scores
from bayes_uq.arrays import Array, spread_out
from bayes_uq.errors import InputError
from bayes_uq.fits.fit import Fit
from bayes_uq.limits import whole
from bayes_uq.methods.registry import refit
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.modelling.weights import are_whole, observations
from bayes_uq.numerics.pareto import khat_limit

FOLDS = 10
MOST_ROWS, MOST_OBSERVATIONS = 5_000, 20_000
MOST_NAMED = 3
ASK_NUTS = "Score a fit by NUTS to tell whether the model or the approximation is the cause."
SCORES = {"log_score": "log score", "crps": "CRPS", "brier": "Brier score"}


def score(fit: Fit, test: Any = None, folds: int | None = None, groups: Any = None) -> Scores:
    """Score a fit on `test` rows, or by refitting it in `folds`.

    With neither, the exact posterior is scored by PSIS-LOO, which needs no refit, and any other method in ten folds.
    `groups`, a column's name or a label for each row, holds out whole groups, and so scores predictions for new ones.
    """
    model, fit = fit.model, fit.ordinary
    model.require_predictions()
    if test is not None and folds is not None:
        raise InputError("Give a test set or a number of folds, not both.")
    named, groupings = None if groups is None else named_grouping(model, groups), own_groupings(model, model.data)
    groupings += [named] if named and not any(named.same_as(each) for each in groupings) else []
    if test is not None:
        return _on_test_set(fit, test, groupings)
    chosen = scored_rows(model, MOST_ROWS)
    weights = None if model.weights is None else model.weights[chosen]
    rows, y = model.data.iloc[chosen], model.y[chosen]
    notes = [f"A random {len(y):,} of the {model.rows:,} rows were scored."] if len(y) == MOST_ROWS < model.rows else []
    sampled = [Grouping((), chosen)] if notes and weights is not None else []  # a row's observations came together
    if named and (why := _cannot_leave(model, named)):
        named, notes = None, [*notes, f"Single rows were held out and not whole groups. {why}"]
    known = " of rows in known groups" * bool(model.groups)
    if not named and folds is None and fit.traits.exact:
        points = pointwise(fit, rows, y, leave_out=True, weights=weights)
        notes += unreliable_rows(fit, points["khat"].to_numpy())
        return _scores(fit, f"PSIS-LOO{known}", rows, y, _weighted(points, weights), notes, groupings, sampled)
    folds = checked_folds(folds, int(model.count), named)
    points, failed = _cross_validated(fit, chosen, folds, named.codes if named else None)
    chosen, points = points.index.to_numpy(), points.reset_index(drop=True)
    rows, y, sampled = model.data.iloc[chosen], model.y[chosen], [Grouping((), chosen)] * len(sampled)
    if failed:
        notes.append(
            f"The refits of {failed} of the {folds} folds failed their checks, so these scores are unreliable."
        )
    if not named:
        return _scores(fit, f"{folds}-fold cross-validation{known}", rows, y, points, notes, groupings, sampled)
    notes.append(
        f"The scores are for new groups of {named.name}, with standard errors from its {named.count:,} groups."
    )
    source = f"{folds}-fold cross-validation of whole groups of {named.name}"
    return _scores(fit, source, rows, y, points, notes, groupings, [named.at(chosen)])


def scored_rows(model: BaseModel, most: int) -> Array:
    """Those that have any weight, or a fixed random choice of them."""
    present = np.arange(model.rows) if model.weights is None else np.flatnonzero(model.weights)
    return present[spread_out(len(present), most)]


def _weighted(points: pd.DataFrame, weights: Array | None) -> pd.DataFrame:
    return points if weights is None else points.assign(weight=weights)


def _on_test_set(fit: Fit, test: Any, groupings: Sequence[Grouping]) -> Scores:
    model = fit.model
    rows, y, dropped = model.observed(test)
    if not len(rows):
        raise InputError("The test set has no complete row.")
    notes = [f"{dropped:,} test rows with an empty cell were left out."] if dropped else []
    if (weights := model.weights_of(rows)) is not None:
        rows, y, weights = rows[weights > 0].reset_index(drop=True), y[weights > 0], weights[weights > 0]
    elif model.weights is not None:
        notes.append("The test set has no weights, so each of its rows counts once.")
    shared, where = own_groupings(model, rows), ""
    if shared:
        new = np.any(list(model.new_groups(rows).values()), axis=0)
        where = f" in {'new' if new.all() else 'known and new' if new.any() else 'known'} groups"
        notes += [f"{new.sum():,} of the {len(y):,} test rows are in groups that the fit never saw."] * bool(new.any())
    points = _weighted(pointwise(fit, rows, y), weights)
    return _scores(fit, f"a test set{where}", rows, y, points, notes, groupings, shared, fresh=True)


def _cannot_leave(model: BaseModel, grouping: Grouping) -> str:
    for name in model.factors:
        if grouping.same_as(Grouping((name,), pd.factorize(model.data[name])[0])):
            return f"{name} is a fixed factor, which cannot predict for a new group."
    return model.fixed_rows


def checked_folds(folds: object, rows: int, grouping: Grouping | None = None) -> int:
    count, unit = (grouping.count, "groups") if grouping else (rows, "rows")
    return whole(f"With {count:,} {unit}, the number of folds", min(FOLDS, count) if folds is None else folds, 2, count)


def unreliable_rows(fit: Fit, khat: Array) -> list[str]:
    limit = khat_limit(len(fit))
    if not (count := np.count_nonzero(~(khat <= limit))):
        return []
    advice = "; use folds instead."
    if groupings := own_groupings(fit.model, fit.model.data):
        advice = (
            ", which happens where one row largely sets its group's effect. Use folds to score new rows in known "
            f'groups, or groups="{groupings[0].name}" to score new groups.'
        )
    verb, them = ("is", "it") if count == 1 else ("are", "them")
    why = f"{verb} so influential that PSIS-LOO is unreliable for {them}"
    return [f"{count:,} of {len(khat):,} rows {why} (k-hat above {limit:.2f}){advice}"]


def _cross_validated(fit: Fit, chosen: Array, folds: int, groups: Array | None) -> tuple[pd.DataFrame, int]:
    """Indexed by row. The design and priors stay as they are, and the folds are the same for every method."""
    model, parts, failed = fit.model, [], 0
    weights = np.ones(model.rows) if model.weights is None else model.weights
    for fold, out in enumerate(_folds(weights, folds, groups)):
        if len(held := chosen[out[chosen] > 0]):
            without = refit(fit, model.with_weights(np.maximum(weights - out, 0)), fit.seed + 1 + fold)
            failed += not without.passed
            points = pointwise(without, model.data.iloc[held], model.y[held]).set_axis(held)
            parts.append(_weighted(points, None if model.weights is None else out[held]))
    return pd.concat(parts).sort_index(kind="stable"), failed


def _folds(weights: Array, folds: int, groups: Array | None) -> Iterator[Array]:
    """The weight of each row that each fold holds. None splits a group, but a row's observations are dealt out."""
    rng, units = np.random.default_rng(0), np.arange(len(weights)) if groups is None else groups
    fold_of = rng.permutation(units.max() + 1)[units] % folds
    left = np.maximum(np.ceil(weights) - 1, 0).astype(np.int64) * (groups is None)
    first = weights - left
    for fold in range(folds):
        left = left - (dealt := rng.binomial(left, 1 / (folds - fold)))
        yield first * (fold_of == fold) + dealt


def _scores(
    fit: Fit,
    source: str,
    rows: pd.DataFrame,
    y: Array,
    points: pd.DataFrame,
    notes: list[str],
    groupings: Sequence[Grouping],
    shared: Sequence[Grouping] = (),
    fresh: bool = False,
) -> Scores:
    """`groupings` are those of the training rows, and `shared` those in which held-out rows miss together."""
    columns = {str(name): column.to_numpy() for name, column in points.items()}
    kinds, weights = [key for key in SCORES if key in columns], columns.get("weight")
    values, counts = np.column_stack([columns[key] for key in kinds]), np.ones(len(y)) if weights is None else weights
    mean, error = mean_and_error(values, counts)
    if shared:
        error = np.max([mean_and_error(values, counts, grouping.codes)[1] for grouping in shared], axis=0)
    table = pd.DataFrame({"mean": mean, "error": error}, [SCORES[key] for key in kinds])
    if lost := int(np.sum(~np.isfinite(values).all(axis=1))):
        notes.append(f"{lost:,} rows have no finite score, as their predictions overflow.")
    if not fit.passed:
        notes.append(f"{fit.method} failed its checks, so these scores are unreliable.")
    each = observations(len(y), weights, max(len(y), MOST_OBSERVATIONS))
    seen, clusters = {name: column[each] for name, column in columns.items()}, [own.codes[each] for own in shared]
    held = HeldOut(fit.model, seen, y[each], fresh, clusters)
    overall, regions = held.overall(), held.by_region(rows.iloc[each])
    searches = patterns(fit, (rows, y, weights) if fresh else None, groupings)
    if not (fit.traits.exact or has_mode(fit.model)):  # the residuals are the method's own
        searches = [own._replace(remedy=ASK_NUTS, term="") if own.result == FOUND else own for own in searches]
    if weights is None or are_whole(weights):
        searches.append(_coverage_check(fit, source, (overall, regions), len(each) - lost))
    else:
        overall["flagged"] = regions["flagged"] = False
        searches.append(Search(COVERAGE, UNCHECKED, detail=NOT_COUNTS))
    checks = pd.DataFrame(sorted(searches, key=lambda own: own.result != FOUND))
    return Scores(
        fit.method, source, table, overall, regions, points, tuple(notes), checks, fit.traits.exact, fit.passed
    )


def _coverage_check(fit: Fit, source: str, tables: tuple[pd.DataFrame, ...], rows: int) -> Search:
    """The calibration tables as one more check. It names no cause, so any pattern that was found comes before it."""
    flagged = [table[table["flagged"]] for table in tables if table["flagged"].any()]
    if not flagged and rows < FEWEST_ROWS:
        return Search(COVERAGE, UNCHECKED, detail=f"{rows} held-out rows are too few")
    if not flagged:
        return Search(COVERAGE, NOT_FOUND)
    misses = pd.concat(flagged).sort_values("chance")
    named = [
        f"for {row.region}, the {row.measure} {'is' if row.measure.startswith('share') else 'covers'} "
        f"{row.observed:.0%} where {row.expected:.0%} is expected (standard error {row.error:.0%})"
        for row in misses.iloc[:MOST_NAMED].itertuples()
    ]
    more = f"; and {len(misses) - MOST_NAMED} more" if len(misses) > MOST_NAMED else ""
    remedy = "Review the terms, the noise and the priors that affect those rows."
    remedy = remedy if fit.traits.exact else ASK_NUTS
    chance = misses["chance"].iloc[0] * max(map(len, tables))
    return Search(COVERAGE, FOUND, chance, f"by {source}, {'; '.join(named)}{more}", remedy)
