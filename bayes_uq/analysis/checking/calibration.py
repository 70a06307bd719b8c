"""Whether held-out rows fall where the predictions say, overall and by region of the inputs.

Intervals that are too wide in one place and too narrow in another can cover 95% overall, so the regions
matter more than the total.

A test set's rows all share the error of the fit, so each is worth less than an independent row: `worth` is that
share. Among training rows a held-out prediction moves against the row's own y, so groups made by the
prediction would miss under a right model. Those are judged only on a test set.

Rows that were held out with their group share its error too, and are worth less again.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betainc, ndtr

from bayes_uq.analysis.inputs import with_dates
from bayes_uq.arrays import Array
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.wording import cell_text, percent, tails

LEVELS = (0.5, 0.8, 0.9, 0.95)
REGION_LEVELS = (0.5, 0.95)  # the first shows intervals that are too wide, the second too narrow
MOST_BINS, FEWEST_ROWS = 4, 20
FALSE_ALARM = 0.005  # over all of a table's rows together
SMALLEST_MISS = 0.1  # in sds of one row's outcome: 5 points at 50%, 2 at 95%
EVERYWHERE = "all rows"


@dataclass(frozen=True)
class Worth:
    """What a held-out row is worth, as a share of an independent one."""

    share: float
    clusters: Sequence[Array]  # each row's group, in each grouping whose rows miss together

    def of(self, misses: Array, chosen: Array, variance: float) -> float:
        """`variance` is that of the misses' sum in independent rows. With few groups, this errs on the safe side."""
        squares = [np.square(np.bincount(codes[chosen], misses)).sum() for codes in self.clusters]
        return self.share / max([1.0, *(square / (variance + 1e-300) for square in squares)])


def calibration(
    model: BaseModel, points: pd.DataFrame, y: Array, fresh: bool, clusters: Sequence[Array] = ()
) -> pd.DataFrame:
    """Expected against observed shares: of intervals by level, or of classes by predicted probability."""
    everything, worth = np.ones(len(y), bool), _worth(model, y, fresh, clusters)
    if not model.family.takes_classes:
        return _flagged([_coverage(points, everything, level, worth) | {"region": EVERYWHERE} for level in LEVELS])
    rows = []
    for k in _checked_classes(model):
        rows.append(_share(model, points, y, everything, k, worth) | {"region": EVERYWHERE})
        p = points[f"p{k}"].to_numpy()
        bins = np.minimum((p * 5).astype(int), 4)
        for b in np.unique(bins):
            region = f"predicted {b / 5:g} to {(b + 1) / 5:g}"
            rows.append(_share(model, points, y, bins == b, k, worth) | {"region": region})
    table = _flagged(rows)
    return table.assign(flagged=table["flagged"] & (fresh | (table["region"] == EVERYWHERE)))


def by_region(
    model: BaseModel, points: pd.DataFrame, y: Array, inputs: pd.DataFrame, fresh: bool, clusters: Sequence[Array] = ()
) -> pd.DataFrame:
    """The same within each quarter or level of each column or exposure, and on a test set, of the prediction."""
    names = [name for name in model.needs if name in model.inputs or name not in model.groups]
    columns = dict(with_dates(model, inputs[names]).items())
    if fresh and len(model.needs) > 1 and "predicted" in points:
        columns[f"predicted {model.response}"] = points["predicted"]
    rows, worth = [], _worth(model, y, fresh, clusters)
    for name, column in columns.items():
        for region, chosen in _regions(str(name), column.reset_index(drop=True), name in model.factors):
            if model.family.takes_classes:
                checks = [_share(model, points, y, chosen, k, worth) for k in _checked_classes(model)]
            else:
                checks = [_coverage(points, chosen, level, worth) for level in REGION_LEVELS]
                checks.append(
                    _between(points, chosen, 0.5, 1.0, worth) | {"measure": "share above the predicted median"}
                )
            rows += [check | {"input": name, "region": region} for check in checks]
    return _flagged(rows)


def _worth(model: BaseModel, y: Array, fresh: bool, clusters: Sequence[Array]) -> Worth:
    return Worth(model.count / (model.count + len(y)) if fresh else 1.0, clusters)


def _checked_classes(model: BaseModel) -> range:
    count = len(model.family.classes)
    return range(1 if count == 2 else 0, count)


def _regions(name: str, column: pd.Series, levels: bool) -> list[tuple[str, Array]]:
    if levels or column.nunique() <= MOST_BINS:
        groups = column
    else:
        bins = int(np.clip(len(column) // FEWEST_ROWS, 1, MOST_BINS))
        groups = np.ceil(column.rank(pct=True) * bins)
    regions = []
    for _, part in column.groupby(groups, observed=True):
        if FEWEST_ROWS <= len(part) < len(column):
            one = part.nunique() == 1
            span = f"= {cell_text(part.iloc[0])}" if one else f"from {cell_text(part.min())} to {cell_text(part.max())}"
            regions.append((f"{name} {span}", column.index.isin(part.index)))
    return regions


def _coverage(points: pd.DataFrame, chosen: Array, level: float, worth: Worth) -> dict[str, object]:
    return _between(points, chosen, *tails(level), worth) | {"measure": f"{percent(level)} interval"}


def _between(points: pd.DataFrame, chosen: Array, low: float, high: float, worth: Worth) -> dict[str, object]:
    """The share of rows between two predictive quantiles. A count on an end counts in part, which keeps it exact."""
    level = round(high - low, 10)
    below, up_to = points["below"].to_numpy()[chosen], points["up_to"].to_numpy()[chosen]
    overlap = np.clip(up_to, low, high) - np.clip(below, low, high)
    covered = np.divide(
        overlap, up_to - below, out=1.0 * ((low <= below) & (below <= high)), where=up_to > below + 1e-12
    )
    share = worth.of(covered - level, chosen, len(covered) * level * (1 - level))
    count, hits = share * len(covered), share * float(covered.sum())
    at_most = betainc(count - hits, hits + 1, 1 - level) if hits < count else 1.0
    at_least = betainc(hits, count - hits + 1, level) if hits > 0 else 1.0
    error = np.sqrt(level * (1 - level) / count)
    figures = {"rows": len(covered), "expected": level, "observed": hits / count, "error": error}
    return {**figures, "chance": 2 * min(at_most, at_least)}


def _share(model: BaseModel, points: pd.DataFrame, y: Array, chosen: Array, k: int, worth: Worth) -> dict[str, object]:
    p = points[f"p{k}"].to_numpy()[chosen]
    misses, variance = (y[chosen] == k) - p, np.sum(p * (1 - p))
    variance, miss = variance / worth.of(misses, chosen, variance), misses.sum()
    # One case more in the variance, and half a case less in the miss, keep a few rare cases from alarming.
    chance = 2 * ndtr(-(abs(miss) - 0.5) / np.sqrt(variance + 1))
    figures = {"expected": p.mean(), "observed": np.mean(y[chosen] == k), "error": np.sqrt(variance) / len(p)}
    return {
        "measure": f"share of {model.response} = {model.family.classes[k]}",
        "rows": len(p),
        **figures,
        "chance": chance,
    }


def _flagged(rows: list[dict[str, object]]) -> pd.DataFrame:
    table = pd.DataFrame(
        rows, columns=["input", "region", "measure", "rows", "expected", "observed", "error", "chance"]
    )
    miss = (table["observed"] - table["expected"]).abs()
    notable = miss > SMALLEST_MISS * table["error"] * table["rows"] ** 0.5
    table["chance"] = table["chance"].clip(upper=1)
    return table.assign(flagged=(table["chance"] < FALSE_ALARM / max(1, len(table))) & notable)
