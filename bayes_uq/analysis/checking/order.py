"""Patterns in time: serial correlation and seasons, along the rows or along a column.

The order of a column is the model's to condition on. The order of the rows may come from y itself, so it is not used
if y looks sorted, and a steady trend along it, which sorting by anything related to y would give, is set aside.
"""

from dataclasses import replace

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import betainc, ndtri

from bayes_uq.analysis.checking.columns import MOST_LEVELS, Column, takes_curve
from bayes_uq.analysis.checking.residuals import Residuals
from bayes_uq.analysis.checking.signs import SMALLEST, Outcome, Sign, either, strongest
from bayes_uq.analysis.checking.terms import NO_ROOM, added_term
from bayes_uq.arrays import Array
from bayes_uq.modelling.regression.model import Model

PERIODS = (1, 4, 7, 12, 24, 52, 365.25)  # in a column's units or steps
LEVELLED = (4, 7, 12)  # periods that are also tried with a level for each step
MOST_CLOCKS, FEWEST_TIMES = 3, 8
ONE_WAY = 3.0  # sds by which rises outnumber falls in sorted values
MOST_BATCHES, BATCH_ROWS = 4, 6  # each sorted by y, with so many rows off its median
ALL_TREND = 0.9  # the share of the residuals' square that a trend explains in rows sorted by them
TREND_DOUBT = 4.0  # how much likelier a pattern may be by chance once the trend is set aside
DRIFTS = "the residuals drift along the rows as if sorted (if their order is time, add it as a column)"
SORTED = "the rows look sorted by the response (if their order is time, add it as a column)"


def serial(residuals: Residuals, columns: list[Column]) -> Outcome:
    """The correlation of each residual with the one before."""
    if residuals.df < FEWEST_TIMES:
        return NO_ROOM
    clocks = [c for c in _clocks(columns) if _is_time(c) and len(c.distinct) > 0.8 * len(c.values)]
    signs = [_lagged(residuals, np.lexsort((residuals.jitter, c.values)), c) for c in clocks]
    if any(_one_way(np.diff(clock.values)) for clock in clocks):
        return strongest(signs)
    if (level := _without_trend(residuals, columns)) is None:
        return strongest(signs) or SORTED
    raw, rest = (_lagged(each, np.arange(len(residuals.y))) for each in (residuals, level))
    if not signs and raw.clear and not _despite_trend(raw, rest).clear:
        return DRIFTS
    return strongest([*signs, _despite_trend(raw, rest)])


def _lagged(residuals: Residuals, order: Array, clock: Column | None = None) -> Sign:
    """Without a clock, in the order of the rows."""
    correlation, surprise = _durbin_watson(residuals, order)
    if residuals.model.family.discrete:
        before = np.zeros_like(residuals.values)
        before[:, order[1:]] = np.clip(residuals.values, -2.5, 2.5)[:, order[:-1]]
        ratio = residuals.test((before[1:] - before[:1] if len(before) > 1 else before)[:, :, None]) or 0.0
        surprise = ratio if np.sum(before * residuals.values) > 0 else min(ratio, surprise)
    if correlation < 0 and not residuals.model.identified:  # as a flexible curve leaves them
        surprise = 0.0
    lag, term = f"the previous value of {residuals.model.response} as a predictor", ""
    remedy = f"Add {lag}, or the time or group that neighbours share."
    if clock is not None and takes_curve(residuals, clock):
        term = f"gp({clock.name})"
        remedy = f"Add {term} to the model, or {lag}."
    elif clock is None and isinstance(residuals.model, Model):
        remedy = f"If that order is time, add it as a column t with the term gp(t), or add {lag}."
        remedy += " If neighbours share a group g, add (1 | g)."
    along = "the rows" if clock is None else clock.name
    found = f"in the order of {along}, each residual has a correlation of {correlation:.2f} with the one before"
    return Sign(surprise, found, f"{remedy} Until then the intervals count the rows as independent.", term)


def _durbin_watson(residuals: Residuals, order: Array) -> tuple[float, float]:
    """The lag-one correlation e'Ae / e'e, and its two-sided -log p from a beta with its exact mean and variance.

    A is 1/2 between neighbours and at both ends of its diagonal, so that this is 1 - d / 2.
    """
    e, df = residuals.values[:, order], residuals.df
    q = residuals.basis.reshape(*e.shape, -1)[:, order]
    padded = np.concatenate([q[:, :1], q, q[:, -1:]], axis=1)
    aq = ((padded[:, :-2] + padded[:, 2:]) / 2).reshape(e.size, -1)
    qaq = q.reshape(e.size, -1).T @ aq
    count = len(residuals.tangent)
    mean = (count - np.trace(qaq)) / df
    square = count * len(order) / 2 - 2 * np.square(aq).sum() + np.square(qaq).sum()
    variance = max(2 * (square - df * mean**2) / (df * (df + 2)), 1e-12)
    seen = 1 - np.square(np.diff(e)).sum() / (2 * np.square(e).sum() + SMALLEST)
    size = (1 - mean**2) / variance - 1
    a, b = size * (1 + mean) / 2, size * (1 - mean) / 2
    p = 2 * min(betainc(a, b, (1 + seen) / 2), betainc(b, a, (1 - seen) / 2))
    return float(seen), float(-np.log(p) if p > SMALLEST else max(-df / 2 * np.log1p(-(seen**2)), -np.log(SMALLEST)))


def season(residuals: Residuals, columns: list[Column]) -> Outcome:
    """Waves of the calendar's periods; and apart from those, the strongest wave of any period."""
    clocks = _clocks(columns)
    counted = any(clock.step and _one_way(np.diff(clock.values)) for clock in clocks)
    level = None if counted else _without_trend(residuals, columns)
    rows = Column("row", residuals.rows.index.to_numpy(float), stated=False)
    usual, others = [], []
    for clock in clocks if level is None else [*clocks, rows]:
        spaces = [residuals, level] if level is not None and clock is rows else [residuals]
        usual += [sign for period in _usual_periods(clock) for sign in _wave(spaces, clock, period)]
        others += [*_levels(spaces, clock), *_strongest_wave(spaces, clock)]
    sign = either(strongest(usual), strongest(others))
    if sign and (sign.clear or counted or level is not None or any(clock.date for clock in clocks)):
        return sign
    return NO_ROOM if residuals.df < FEWEST_TIMES else SORTED


def _usual_periods(clock: Column) -> list[float]:
    step, gap = clock.step, np.median(np.diff(clock.distinct))
    periods = sorted({float(f"{period * unit:.6g}") for period in PERIODS for unit in (1, step)})
    return [period for period in periods if 2.5 * gap < period <= (np.ptp(clock.values) + gap) / 1.2]


def _levels(spaces: list[Residuals], clock: Column) -> list[Sign]:
    step, signs = clock.step, []
    for count in LEVELLED if step else ():
        if 3 * count <= len(clock.distinct):
            dummies = (np.round((clock.values - clock.values.min()) / step) % count)[:, None] == np.arange(1, count)
            remedy = f"Add a factor for the place in that cycle, with {count} levels."
            signs += _cycle(spaces, 1.0 * dummies, clock, count * step, "", remedy)
    return signs


def _strongest_wave(spaces: list[Residuals], clock: Column) -> list[Sign]:
    """The periodogram's peak from two cycles up. A fine search is worth about three tests for each cycle."""
    residuals = spaces[-1]
    span, most = np.ptp(clock.values), len(clock.distinct) // 2
    cells = 16 * most
    places = np.round((clock.values - clock.values.min()) / span * cells).astype(int)
    spectra = [np.fft.rfft(np.bincount(places, line), 8 * cells) for line in residuals.values * residuals.weights]
    cycles = 2 + np.square(np.abs(spectra)).sum(axis=0)[16 : 8 * most + 1].argmax() / 8
    period = float(f"{span / cycles:.{2 + len(str(int(cycles)))}g}")
    if round(period) and abs(span / round(period) - cycles) < 0.1:
        period = round(period)
    return [sign.among(3 * most) for sign in _wave(spaces, clock, period)]


def _wave(spaces: list[Residuals], clock: Column, period: float) -> list[Sign]:
    angle, rate = 2 * np.pi * clock.values / period, f"{2 * np.pi / period:.8g}"
    term = f"sin({rate} * {clock.name}) + cos({rate} * {clock.name})"
    remedy = (
        f"If the rows are in time order, number them in a column called row and add {term} to the model."
        if _is_rows(clock)
        else ""
    )
    return _cycle(spaces, np.column_stack([np.sin(angle), np.cos(angle)]), clock, period, term, remedy)


def _cycle(spaces: list[Residuals], terms: Array, clock: Column, period: float, term: str, remedy: str) -> list[Sign]:
    """`spaces` holds the residuals, and along the rows also those less their trend."""
    unit = "rows" if _is_rows(clock) else f"{'days of' if clock.date else 'in'} {clock.name}"
    found = f"the residuals repeat with a period of {period:g} {unit}"
    signs = [sign for space in spaces for sign in added_term(space, terms, found, term, remedy)]
    return [_despite_trend(signs[0], signs[-1])] if len(signs) == len(spaces) else []


def _despite_trend(raw: Sign, rest: Sign) -> Sign:
    return replace(raw, surprise=min(raw.surprise, rest.surprise + np.log(TREND_DOUBT)))


def _is_rows(clock: Column) -> bool:
    return clock.name == "row" and not clock.stated


def for_a_run(columns: list[Column]) -> list[Column]:
    """A run of rows may have been picked by y, which bends the residuals along any column that is not in order."""
    return [c for c in columns if c.levels or len(c.distinct) < FEWEST_TIMES or _one_way(np.diff(c.values))]


def _clocks(columns: list[Column]) -> list[Column]:
    """The columns that could be time: those that look it, and any others if there are few."""
    numbers = [column for column in columns if not column.levels and len(column.distinct) >= FEWEST_TIMES]
    return numbers if len(numbers) <= MOST_CLOCKS else [c for c in numbers if _is_time(c)][:MOST_CLOCKS]


def _is_time(column: Column) -> bool:
    return column.date or bool(column.step) or _one_way(np.diff(column.values))


def _one_way(steps: Array) -> bool:
    return bool((steps >= 0).all() or (steps <= 0).all())


def _without_trend(residuals: Residuals, columns: list[Column]) -> Residuals | None:
    """The residuals less a smooth trend along the rows; None if the rows are sorted by y or by them."""
    rows = len(residuals.y)
    columns = [*columns, *(Column(each.name, each.codes, levels=True) for each in residuals.groupings)]
    if residuals.sides.any():
        if _sorted(residuals.sides, columns):
            return None
        columns.append(Column("censored", residuals.sides, levels=True))
    if _sorted(residuals.y, columns) or _sorted(residuals.y / residuals.fitted.uncensored().known, columns):
        return None
    places = ndtri((np.arange(rows) + 0.5) / rows)
    level = residuals.given(residuals.each(hermevander(places, int(np.clip(np.log2(rows / 12), 1, 6)))))
    if residuals.model.family.takes_classes and rows >= 100:  # sorted classes change in steps, which need more terms
        slow = np.outer((np.arange(rows) + 0.5) / rows, np.arange(1, min(rows // 40, 12) + 1))
        level = level.given(level.each(np.cos(np.pi * slow)))
    all_trend = np.square(level.values).sum() < (1 - ALL_TREND) * np.square(residuals.values).sum()
    return None if all_trend or level.df < FEWEST_TIMES // 2 else level


def _sorted(y: Array, columns: list[Column]) -> bool:
    """Whether y mostly moves one way, or always does within a few batches, or the runs of a column or the factors."""
    steps = np.sign(np.diff(y))
    if _one_way(steps) or abs(steps.sum()) > ONE_WAY * np.sqrt(np.count_nonzero(steps)):
        return True
    batches = 1 + min((steps > 0).sum(), (steps < 0).sum())  # as where each centre lists its controls, then its cases
    if batches <= MOST_BATCHES and (y != np.median(y)).sum() >= BATCH_ROWS * batches:
        return True
    ties = {column: np.diff(column.values) == 0 for column in columns}
    runs = [same for column, same in ties.items() if np.count_nonzero(~same) < len(column.distinct) < len(y)]
    coarse = [same for column, same in ties.items() if len(column.distinct) <= MOST_LEVELS and same.mean() > 0.6]
    return any(_one_way(steps[same]) for same in [*runs, *([np.all(coarse, axis=0)] if coarse else [])])
