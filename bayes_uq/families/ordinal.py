"""The ordinal family: P(y <= k) = F(cut_k - location), where F is the inverse of the link.

One cut, the anchor, is folded into the location predictor as minus its intercept. The other predictors are the
logarithms of the gaps between neighbouring cuts, one for each inner level, so the cuts are always in order. The anchor
is the cut nearest the median, which the data settle best; a rare level then bears on its own gap alone.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.families.base import Encoded, Location, Parameter, Scale, once
from bayes_uq.families.categorical import Categorical
from bayes_uq.families.kernel import LINE, STRIDE, is_constant, specialised, store
from bayes_uq.families.links import Linked
from bayes_uq.families.tails import EXTREME, LOGISTIC, NORMAL, log_complement, log_tail
from bayes_uq.native.compiling import EntryPoint, inlined
from bayes_uq.native.elementary import exp, log
from bayes_uq.native.memory import doubles, stack

USUAL_SPAN = 4.0  # of the cuts, in log odds: that of 12% to 88%
MODERATE = 100.0  # log odds, or a log gap, whose exp can be multiplied without care
NARROW = 1e-5  # across such a gap, the trapezoid rule keeps more digits than a difference
# Lines of the scratch table: a row's lower end and width, then the derivatives in a shift of both ends and the width.
LOW, WIDTH, SHIFT, GROW, SHIFT_SHIFT, SHIFT_GROW, GROW_GROW = range(7)


@inlined
def _between(law: int, low: float, width: float, bottom: bool, top: bool) -> tuple[float, ...]:
    """log(F(high) - F(low)) = log F(high) + log(1 - F(low)) + log(1 - exp(-d)), with d the gain in log odds."""
    high, none = low + width, (0.0, 0.0, 0.0)
    under, over = log_tail(law, high, False), log_tail(law, low, True)
    if law == LOGISTIC:
        d, at_low, at_high = width, (1.0, 0.0), (1.0, 0.0)
    else:
        beyond, before = log_tail(law, high, True), log_tail(law, low, False)
        at_low, at_high = (before[1] - over[1], before[2] - over[2]), (under[1] - beyond[1], under[2] - beyond[2])
        d = 0.5 * width * (at_low[0] + at_high[0]) if width < NARROW else under[0] - beyond[0] - before[0] + over[0]
    moved = 0.5 * width * (at_low[1] + at_high[1]) if width < NARROW else at_high[0] - at_low[0]
    value, r = log_complement(d)
    bend = -r * (1.0 + r)
    inner = (value, r * moved, r * at_high[0])
    second = (
        bend * moved * moved + r * (at_high[1] - at_low[1]),
        bend * moved * at_high[0] + r * at_high[1],
        bend * at_high[0] * at_high[0] + r * at_high[1],
    )
    open_ended = bottom | top | (r == 0.0)
    inner, second = none if open_ended else inner, none if open_ended else second
    under, over = none if top else under, none if bottom else over
    return (
        under[0] + over[0] + inner[0],
        under[1] + over[1] + inner[1],
        under[1] + inner[2],
        under[2] + over[2] + second[0],
        under[2] + second[1],
        under[2] + second[2],
    )


@inlined
def _lowers(y: float, anchor: float, level: int) -> float:
    """How the lower end of the level y moves with the gap of `level`."""
    return (1.0 if level < y else 0.0) - (1.0 if level <= anchor else 0.0)


@inlined
def _rows(first: int, apart: int, table: int, rows: int, predictors: int, curvature: bool, law: int) -> None:
    y, anchor, eta, own = doubles(first), doubles(first + apart)[0], doubles(table), doubles(stack())
    logp, gradient = doubles(table + predictors * LINE), table + (predictors + 1) * LINE
    for i in range(rows):
        store(own, LOW, i, (-eta[i], 0.0))
    for k in range(1, predictors):  # a gap waits in its gradient's line
        log_gap, gap = doubles(table + k * LINE), doubles(gradient + k * LINE)
        if is_constant(log_gap, 0, rows):
            shared = exp(log_gap[0])
            for i in range(rows):
                gap[i] = shared
        else:
            for i in range(rows):
                gap[i] = exp(log_gap[i])
        for i in range(rows):
            own[LOW * STRIDE + i] += _lowers(y[i], anchor, k) * gap[i]
            own[WIDTH * STRIDE + i] += gap[i] if y[i] == k else 0.0
    in_location = doubles(gradient)
    for i in range(rows):
        parts = _between(law, own[LOW * STRIDE + i], own[WIDTH * STRIDE + i], y[i] == 0.0, y[i] == predictors)
        logp[i], in_location[i] = parts[0], -parts[1]
        store(own, SHIFT, i, (parts[1], parts[2]))
        if curvature:
            store(own, SHIFT_SHIFT, i, (parts[3], parts[4], parts[5]))
    for k in range(predictors if curvature else 0):
        for j in range(k + 1):
            mine, other = doubles(gradient + k * LINE), doubles(gradient + j * LINE)
            out = doubles(gradient + (predictors + k * (k + 1) // 2 + j) * LINE)
            for i in range(rows):
                a, b = (_lowers(y[i], anchor, k) * mine[i], mine[i] * (y[i] == k)) if k else (-1.0, 0.0)
                c, d = (_lowers(y[i], anchor, j) * other[i], other[i] * (y[i] == j)) if j else (-1.0, 0.0)
                out[i] = a * c * own[SHIFT_SHIFT * STRIDE + i] + (a * d + b * c) * own[SHIFT_GROW * STRIDE + i]
                out[i] += b * d * own[GROW_GROW * STRIDE + i]
                out[i] += a * own[SHIFT * STRIDE + i] + b * own[GROW * STRIDE + i] if 0 < j == k else 0.0
    for k in range(1, predictors):
        gap = doubles(gradient + k * LINE)
        for i in range(rows):
            wider = own[GROW * STRIDE + i]
            gap[i] *= _lowers(y[i], anchor, k) * own[SHIFT * STRIDE + i] + (wider if y[i] == k else 0.0)


@inlined
def _is_plain(table: int, rows: int, predictors: int) -> bool:
    """Whether all rows share their cuts, and no odds can overflow."""
    work, span, far = doubles(table), 0.0, 0
    for k in range(1, predictors):
        span += exp(work[k * STRIDE]) if is_constant(work, k, rows) and work[k * STRIDE] > -MODERATE else math.inf
    for i in range(rows):
        far += not abs(work[i]) + span < MODERATE
    return far == 0


@inlined
def _plain_logit(first: int, apart: int, table: int, rows: int, predictors: int) -> None:
    """The value and the gradient, from one exp and one log a row: the odds at a level's ends differ by a factor."""
    y, anchor, work, own = doubles(first), doubles(first + apart)[0], doubles(table), doubles(stack())
    logp, in_location, low = doubles(table + predictors * LINE), doubles(table + (predictors + 1) * LINE), 0.0
    for k in range(1, predictors):
        low -= exp(work[k * STRIDE]) if k <= anchor else 0.0
    for i in range(rows):  # an outer level has one end, which is its lower here
        store(own, LOW, i, (low - work[i], 0.0))
    for k in range(1, predictors):
        gap = exp(work[k * STRIDE])
        growth = math.expm1(gap)
        for i in range(rows):
            own[LOW * STRIDE + i] += gap if y[i] > k else 0.0
            own[WIDTH * STRIDE + i] += growth if y[i] == k else 0.0
    for i in range(rows):
        odds, growth, bottom, top = exp(own[LOW * STRIDE + i]), own[WIDTH * STRIDE + i], y[i] == 0.0, y[i] == predictors
        at_low, at_high = 1.0 + odds, 1.0 + odds * (1.0 + growth)
        shared = 1.0 / (at_low * at_high)
        under, over = odds * at_high * shared, at_low * shared
        logp[i] = log(under if bottom else over if top else odds * growth * shared)
        in_location[i] = (0.0 if bottom else under) - (0.0 if top else over)
        own[GROW * STRIDE + i] = over
    for k in range(1, predictors):
        gap, out = exp(work[k * STRIDE]), doubles(table + (predictors + 1 + k) * LINE)
        narrowness = 1.0 / math.expm1(gap)
        for i in range(rows):
            wider = own[GROW * STRIDE + i] + narrowness
            out[i] = gap * ((wider if y[i] == k else 0.0) - _lowers(y[i], anchor, k) * in_location[i])


@inlined
def _logit_rows(first: int, apart: int, table: int, rows: int, predictors: int, curvature: bool) -> None:
    if not curvature and _is_plain(table, rows, predictors):
        _plain_logit(first, apart, table, rows, predictors)
    else:
        _rows(first, apart, table, rows, predictors, curvature, LOGISTIC)


_KERNELS = {
    "logit": specialised(_logit_rows),
    "probit": specialised(_rows, NORMAL),
    "cloglog": specialised(_rows, EXTREME),
}


@dataclass(frozen=True)
class Ordinal(Linked, Categorical):
    name = "ordinal"
    ordered = True

    anchor: int = 0

    @property
    def parameters(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        return Parameter("p", self.chosen), *(Parameter(f"gap[{label}]", "log") for label in self.classes[1:-1])

    @property
    def kernel(self) -> EntryPoint:  # type: ignore[override]
        return _KERNELS[self.chosen]

    @property
    def scale_name(self) -> None:
        return None

    @property
    def locations(self) -> tuple[str, ...]:
        return ("",)

    @property
    def cut_names(self) -> tuple[str, ...]:
        return tuple(f"cut[{low}|{high}]" for low, high in pairwise(self.classes))

    def anchored(self, counts: Array) -> Self:
        """For data with so many rows at each level."""
        return replace(self, anchor=int(np.abs(2 * counts.cumsum()[:-1] - counts.sum()).argmin()))

    def cuts(self, anchor: Any, gaps: Any) -> list[Any]:
        """From the anchor's value and the inner levels' gaps, as arrays or tensors."""
        cuts = [anchor]
        for k in range(self.anchor, len(self.classes) - 2):
            cuts.append(cuts[-1] + gaps[k])
        for k in reversed(range(self.anchor)):
            cuts.insert(0, cuts[0] - gaps[k])
        return cuts

    def encode(self, y: Array, known: Array) -> Encoded:
        return (y, np.full(len(known), self.anchor)), 0.0

    def location(self, y: Array, known: Array, offset: Array) -> Location:
        counts = np.bincount(y.astype(int), minlength=len(self.classes))
        shares = (counts + 0.5) / (counts + 0.5).sum()
        cuts, middles = (self.curve.quantile(p) for p in (shares.cumsum()[:-1], shares.cumsum() - shares / 2))
        below = float(counts[: self.anchor + 1].sum())
        centre = 0.0 - self.centre(below, len(y) - below) - float(offset.mean())
        working = middles[y.astype(int)] - cuts[self.anchor] - offset
        return Location(working, centre, self.curve.unit, starts=tuple(np.log(np.diff(cuts)).tolist()))

    def scales(self, location: Location, residual: float) -> tuple[Scale, ...]:
        usual = float(np.log(USUAL_SPAN * self.curve.unit / (len(self.classes) - 1)))
        pairs = zip(self.parameters[1:], location.starts, strict=True)
        return tuple(Scale(parameter.name, start, usual, 2.5) for parameter, start in pairs)

    def probabilities(self, eta: Array) -> Array:
        with np.errstate(all="ignore"):
            cuts = np.stack(self.cuts(-eta[0], np.exp(once(eta[1:]))))
        below, above = self.curve.cdf(cuts), self.curve.rest(cuts)
        inner = np.where(below[1:] < above[:-1], below[1:] - below[:-1], above[:-1] - above[1:])
        return np.concatenate([below[:1], inner, above[-1:]])

    def pymc(self, eta: list[Any], known: Array) -> tuple[str, dict[str, Any]]:
        import pytensor.tensor as pt

        odds = [self.curve.log_odds(cut) for cut in self.cuts(-eta[0], [np.exp(line) for line in eta[1:]])]
        inner = [pt.log1mexp(low - high) - pt.softplus(low) - pt.softplus(-high) for low, high in pairwise(odds)]
        return "Categorical", {"logit_p": pt.stack([-pt.softplus(-odds[0]), *inner, -pt.softplus(odds[-1])], axis=1)}
