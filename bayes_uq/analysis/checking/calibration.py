"""Whether held-out rows fall where the predictions say, overall and by region of the inputs.

Intervals that are too wide in one place and too narrow in another can cover 95% overall, so the regions
matter more than the total.

A test set's rows all share the error of the fit, so each is worth less than an independent row. Among training rows
a held-out prediction moves against the row's own y, so groups made by the prediction would miss under a right model.
Those are judged only on a test set.

Rows that were held out with their group share its error too, and are worth less again.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betainc, ndtr

from bayes_uq.analysis.checking.columns import searched_columns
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
COLUMNS = ["input", "region", "measure", "rows", "expected", "observed", "error", "chance", "flagged"]

type TableLine = dict[str, Any]


@dataclass(frozen=True, eq=False)
class HeldOut:
    model: BaseModel
    points: Mapping[str, Array]  # the columns of `pointwise`
    y: Array
    fresh: bool  # whether they are a test set
    clusters: Sequence[Array]  # each row's group, in each grouping whose rows miss together

    def overall(self) -> pd.DataFrame:
        """Expected against observed shares: of intervals by level, or of classes by predicted probability."""
        everything = np.ones(len(self.y), bool)
        if not self.model.family.takes_classes:
            return _table([self._coverage(everything, level) | {"region": EVERYWHERE} for level in LEVELS])
        lines = []
        for k in self._classes:
            lines.append(self._share(everything, k) | {"region": EVERYWHERE})
            bins = np.minimum((self.points[f"p{k}"] * 5).astype(int), 4)
            for b in np.unique(bins):
                region = f"predicted {b / 5:g} to {(b + 1) / 5:g}"
                lines.append(self._share(bins == b, k) | {"region": region, "judged": self.fresh})
        return _table(lines)

    def by_region(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """The same within each quarter or level of each column or exposure, and on a test set, of the prediction."""
        model, lines = self.model, []
        searched, dated = searched_columns(model), with_dates(model, inputs)
        columns: dict[str, Any] = {name: dated[name] for name in searched}
        if self.fresh and len(model.needs) > 1 and "predicted" in self.points:
            columns[f"predicted {model.response}"] = self.points["predicted"]
        for name, column in columns.items():
            for span, chosen in _regions(column, searched.get(name, False)):
                lines += [line | {"input": name, "region": f"{name} {span}"} for line in self._in_region(chosen)]
        return _table(lines)

    @property
    def _classes(self) -> range:
        count = len(self.model.family.classes)
        return range(1 if count == 2 else 0, count)

    def _in_region(self, chosen: Array) -> list[TableLine]:
        if self.model.family.takes_classes:
            return [self._share(chosen, k) for k in self._classes]
        above = self._between(chosen, 0.5, 1.0) | {"measure": "share above the predicted median"}
        return [*(self._coverage(chosen, level) for level in REGION_LEVELS), above]

    def _worth(self, misses: Array, chosen: Array, variance: float) -> float:
        """Of a row, as a share of an independent one. `variance` is that of the misses' sum in independent rows.

        With few groups, this errs on the safe side.
        """
        share = self.model.count / (self.model.count + len(self.y)) if self.fresh else 1.0
        squares = [np.square(np.bincount(codes[chosen], misses)).sum() for codes in self.clusters]
        return share / max([1.0, *(square / (variance + 1e-300) for square in squares)])

    def _coverage(self, chosen: Array, level: float) -> TableLine:
        return self._between(chosen, *tails(level)) | {"measure": f"{percent(level)} interval"}

    def _between(self, chosen: Array, low: float, high: float) -> TableLine:
        """The share of rows between two predictive quantiles. A count on an end counts in part, to keep it exact."""
        level, below, up_to = round(high - low, 10), self.points["below"][chosen], self.points["up_to"][chosen]
        overlap = np.clip(up_to, low, high) - np.clip(below, low, high)
        inside = 1.0 * ((low <= below) & (below <= high))
        covered = np.divide(overlap, up_to - below, out=inside, where=up_to > below + 1e-12)
        share = self._worth(covered - level, chosen, len(covered) * level * (1 - level))
        count, hits = share * len(covered), share * float(covered.sum())
        at_most = betainc(count - hits, hits + 1, 1 - level) if hits < count else 1.0
        at_least = betainc(hits, count - hits + 1, level) if hits > 0 else 1.0
        figures = {"expected": level, "observed": hits / count, "error": np.sqrt(level * (1 - level) / count)}
        return {"rows": len(covered), **figures, "chance": 2 * min(at_most, at_least)}

    def _share(self, chosen: Array, k: int) -> TableLine:
        p, hits = self.points[f"p{k}"][chosen], self.y[chosen] == k
        misses, variance = hits - p, np.sum(p * (1 - p))
        variance /= self._worth(misses, chosen, variance)
        # One case more in the variance, and half a case less in the miss, keep a few rare cases from alarming.
        chance = 2 * ndtr(-(abs(misses.sum()) - 0.5) / np.sqrt(variance + 1))
        measure = f"share of {self.model.response} = {self.model.family.classes[k]}"
        figures = {"expected": p.mean(), "observed": hits.mean(), "error": np.sqrt(variance) / len(p)}
        return {"measure": measure, "rows": len(p), **figures, "chance": chance}


def _regions(column: pd.Series | Array, levels: bool) -> Iterator[tuple[str, Array]]:
    """Each level, or each quarter of the ranks, that has enough rows: its values in words, and those rows."""
    codes, distinct = pd.factorize(column, sort=True)
    counts, bins = np.bincount(codes[codes >= 0]), np.arange(len(distinct))
    if not levels and len(distinct) > MOST_BINS:
        ranks = (counts.cumsum() - (counts - 1) / 2) / counts.sum()
        bins = np.ceil(ranks * np.clip(len(codes) // FEWEST_ROWS, 1, MOST_BINS))
    for start, stop in pairwise([*np.unique(bins, return_index=True)[1], len(bins)]):
        if FEWEST_ROWS <= counts[start:stop].sum() < len(codes):
            low, high = cell_text(distinct[start]), cell_text(distinct[stop - 1])
            yield f"= {low}" if stop - start == 1 else f"from {low} to {high}", (start <= codes) & (codes < stop)


def _table(lines: list[TableLine]) -> pd.DataFrame:
    for line in lines:
        notable = abs(line["observed"] - line["expected"]) > SMALLEST_MISS * line["error"] * line["rows"] ** 0.5
        line["flagged"] = bool(line.get("judged", True) and notable and line["chance"] < FALSE_ALARM / len(lines))
        line["chance"] = min(line["chance"], 1.0)
    table = pd.DataFrame(lines, columns=COLUMNS)
    return table if lines else table.astype({"flagged": bool})
