"""Rows that summarise other rows, and would pass for observations.

A row is found by its label, or by its numbers: they are statistics of the rows above it, more exactly than
chance would have it. Nothing is left out here. The reader refuses the file and names the lines.
"""

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array

_PART = r"sub[- ]?totals?|grand (?:total|mean)|zwischensumme|소계"
_TOTAL = r"totals?|totale|totaal|sum|summe|gesamt|insgesamt|합계|총계|合計|合计"
_MEAN = r"mean|average|avg|median|mittelwert|moyenne|promedio|평균|平均"
_OTHER = r"st(?:d|andard)?[. ]*(?:dev(?:iation)?|err(?:or)?)|variance|minimum|maximum|count|overall|표준편차"
_SHORT = r"std|s\.?d|s\.?e|sem|min|max|n|all|var|cv|rsd|range|iqr"  # also names, places and answers
WORD = f"(?:{_PART}|{_TOTAL}|{_MEAN}|{_OTHER}|{_SHORT})"
_END = r"[.:]?(?: ?\(.*\))?:?"
LABEL = rf"(?i)(?:^|[ _])(?:{_PART}|{_TOTAL}|{_MEAN}|{_OTHER})(?:$|[ _.:(])|^(?:{_SHORT}){_END}$"

# How unlikely the agreement must be, had the rows been observations.
LABELLED, SET_APART, ANYWHERE = 0.1, 0.003, 1e-5
TOP, FOOT = 2_000, 12  # rows that nothing sets apart are tested only among the first and the last so many
LABEL_ROWS = 25_000  # and their text is searched only this far from either end
MOST_COLUMNS = 30
MOST_ROUNDS = 20


def find(table: pd.DataFrame, after_gap: Array) -> Array:
    """The positions of the summary rows. `after_gap` marks the rows that follow an empty line."""
    blank = np.zeros(len(table), bool)
    for _, column in table.items():
        if 2 * np.count_nonzero(absent := pd.isna(column.array)) < len(table):
            blank |= absent
    labelled, found = _by_label(table, blank, after_gap)
    numbers = [column.to_numpy(float) for _, column in table.items() if column.dtype.kind in "iuf"][:MOST_COLUMNS]
    for _ in range(MOST_ROUNDS if numbers else 0):  # a total shows once the subtotals above it are set aside
        with np.errstate(all="ignore"):
            more = _by_numbers(numbers, found, labelled, blank, after_gap)
        if not len(more):
            break
        found[more] = True
    return np.flatnonzero(_with_foot(found, labelled, blank, after_gap))


def _by_label(table: pd.DataFrame, blank: Array, after_gap: Array) -> tuple[Array, Array]:
    """The rows whose text holds a word such as Total or SD, and those where that is evidence enough."""
    labelled, certain = np.zeros((2, len(table)), bool)
    likely = blank | after_gap
    likely[:LABEL_ROWS] = likely[-LABEL_ROWS:] = True
    for _, column in table.select_dtypes("str").items():
        if not column.iloc[likely].drop_duplicates().str.contains(LABEL).any():
            continue
        codes, texts = pd.factorize(column)
        worded = np.append(texts.str.contains(LABEL), False)
        worded[:-1] &= 3 * np.bincount(codes + 1)[1:] <= max(len(codes), 3)  # not the N of Y and N
        if worded.any():
            labelled |= worded[codes]
            certain |= _certain(codes, texts.where(worded[:-1]), after_gap)
    return labelled, certain


def _certain(codes: Array, texts: pd.Index, after_gap: Array) -> Array:
    """A level may be called "total" or "average", so a label counts only where no other row has it."""

    def reads(words: str) -> Array:
        return np.append(texts.str.fullmatch(f"(?i)(?:{words}){_END}"), False)[codes]

    alone = np.bincount(codes + 1)[codes + 1] == 1
    statistic = reads(WORD) & alone
    at_foot = np.arange(len(codes)) >= len(codes) - 3
    closing = np.logical_and.accumulate(statistic[::-1])[::-1]
    closing &= closing.sum() > 2 or (closing & after_gap).any()
    named = reads(_TOTAL) | (reads(f"{_MEAN}|{_OTHER}") & (at_foot | after_gap))
    return reads(_PART) | (named & alone) | closing


def _with_foot(found: Array, labelled: Array, blank: Array, after_gap: Array) -> Array:
    """Add the rest of a closing block of statistics: what follows the first summary, if all of that is set apart."""
    first = int(found.argmax())
    near_foot = found.any() and len(found) - first <= FOOT
    if near_foot and ((found | labelled | blank)[first:].all() or (after_gap[first] and not after_gap[:first].any())):
        found[first:] = True
    return found


def _by_numbers(numbers: list[Array], found: Array, labelled: Array, blank: Array, after_gap: Array) -> Array:
    """Further summaries, among the rows that are not `found` yet."""
    rest, follows = np.flatnonzero(~found), np.append(False, found[:-1])
    if not len(rest):
        return rest
    if found.any():
        numbers = [column[rest] for column in numbers]
        labelled, blank, after_gap, follows = labelled[rest], blank[rest], after_gap[rest], follows[rest]
    named, lacking, parted = np.flatnonzero(labelled), np.flatnonzero(blank), np.flatnonzero(after_gap)
    top, foot = np.arange(min(TOP, len(rest))), np.arange(max(0, len(rest) - FOOT), len(rest))
    sets = [(named[:TOP], LABELLED), (lacking[:TOP], SET_APART), (parted[:TOP], SET_APART), (foot[-1:], SET_APART)]
    sets += [(foot, 0.0), (top, 0.0)]
    ends = np.unique(np.concatenate([members for members, _ in sets]))
    marks = [top[:1], np.flatnonzero(follows), parted, named + 1, lacking + 1]
    chance = np.ones(len(rest))
    chance[ends] = _chances(numbers, ends, [starts for starts in marks if len(starts)], labelled[ends])
    _add_headings(chance, numbers, named[:TOP])
    return rest[np.unique(np.concatenate([_unlikely(chance, *pair) for pair in sets]))]


def _add_headings(chance: Array, numbers: list[Array], labelled: Array) -> None:
    """A labelled row may also stand above the rows that it sums: the same test, from the foot upwards."""
    if len(labelled):
        ends = len(chance) - 1 - labelled[::-1]
        upwards = _chances([c[::-1] for c in numbers], ends, [np.zeros(1, int), ends + 1], np.ones(len(ends), bool))
        chance[labelled] = np.minimum(chance[labelled], upwards[::-1])


def _unlikely(chance: Array, members: Array, limit: float) -> Array:
    """The members that agree too well to be chance: each by itself, or together if half of them do."""
    agreeing = members[chance[members] < 0.2]
    if 2 * len(agreeing) >= len(members) and np.prod(chance[agreeing]) < limit:
        return agreeing
    return members[chance[members] * len(members) < ANYWHERE]


def _chances(numbers: list[Array], ends: Array, marks: list[Array], labelled: Array) -> Array:
    """For each row of `ends`, the chance that an observation would agree as well with a block just above it.

    A block starts at the nearest row of one of the `marks`. Half of a row's numbers must agree, and all of
    them unless it has a label or a sum: the centre point of a design is the mean of its predictors.
    """
    starts = np.array([np.append(0, mark)[np.searchsorted(mark, ends - 1, "right")] for mark in marks])
    sums, others = np.stack([_agreement(column, starts, ends, labelled) for column in numbers], axis=1)
    filled = np.isfinite([column[ends] for column in numbers]).sum(axis=0)
    best = np.fmin(sums, others)
    misses = filled - np.isfinite(best).sum(axis=0)
    enough = (misses == 0) | (2 * misses <= filled) & (labelled | (sums < 0.01).any(axis=0))
    chance = np.where(enough, np.nanprod(best, axis=0) * np.where(labelled, 5.0, 30.0) ** misses, 1).min(axis=0)
    if labelled.any():
        chance[labelled] = np.minimum(chance[labelled], _extremes(numbers, ends[labelled]))
    return chance


def _agreement(column: Array, starts: Array, ends: Array, labelled: Array) -> tuple[Array, Array]:
    """Where a cell is its block's sum, or its mean or sd, the chance of that; NaN elsewhere. (block, row)."""
    value = column[ends]
    count, total, sd = _moments(column, starts, ends)
    mean, unit, (place, step) = total / count, _last_place(value), _grid(column[:TOP])
    # A statistic may come from values that were rounded later. A cell may be rounder than its column needs.
    loose = np.where(labelled & (unit < 1), unit, 0) / 2
    width = np.where(unit >= place, np.maximum(unit, step), unit)
    usable, common = count >= np.where(labelled, 2, 3), np.where(value == 0, 1, _share(column, ends))

    def chance(statistic: Array, spread: Array, slack: Array | float = 0.0) -> Array:
        agrees = usable & (abs(value - statistic) <= unit * 0.5001 + slack)
        return np.where(agrees, np.clip((width + 2 * slack) / (spread * (sd > 0)), common, 1), np.nan)

    beyond = (count >= 5) & (abs(value - mean) > 4 * sd) & (common == 0) & (sd > 0)
    sums = chance(total, np.maximum(abs(total - mean), sd), loose * np.sqrt(count)) / np.where(beyond, count, 1)
    # Where one value is all but the whole sum, a row that repeats it agrees too.
    repeats = ~labelled & (abs(np.sqrt((count - 1) * sd**2 + total * mean) - abs(total)) <= unit / 2)
    sums = np.where(repeats, np.maximum(sums, 1 / count), sums)
    return sums, np.fmin(chance(mean, sd, loose), chance(sd, np.maximum(abs(sd - mean), sd)))


def _share(column: Array, rows: Array) -> Array:
    """How many of the first rows hold each of these rows' values, as a share; 0 unless two others do."""
    ordered = np.sort(column[:TOP])
    equal = np.searchsorted(ordered, column[rows], "right") - np.searchsorted(ordered, column[rows])
    return np.where(equal > 2, equal / len(ordered), 0)


def _extremes(numbers: list[Array], ends: Array) -> Array:
    """The chance for rows whose numbers are all the least, or all the greatest, of the rows above; otherwise 1."""
    values = np.array([column[ends] for column in numbers])
    tie = np.min([np.maximum(_share(column, ends), 1 / np.maximum(ends, 1)) for column in numbers], axis=0)
    bounds = [[extreme.accumulate(column)[ends - 1] for column in numbers] for extreme in (np.fmin, np.fmax)]
    agrees = ((values == bounds) | np.isnan(values)).all(axis=1).any(axis=0) & np.isfinite(values).any(axis=0)
    return np.where(agrees, tie ** min(len(numbers), 2), 1)


def _moments(column: Array, starts: Array, ends: Array) -> tuple[Array, Array, Array]:
    """The count, sum and sd of each block, without its missing values."""
    cuts, places = np.unique(np.append(0, [*starts, ends]), return_inverse=True)
    places = places[1:].reshape(-1, len(ends))
    absent = ~np.isfinite(column)
    origin = column[absent.argmin()]
    shifted = column - origin
    shifted[absent] = 0
    running = [
        cuts - np.searchsorted(np.flatnonzero(absent), cuts),
        np.append(0, np.add.reduceat(shifted, cuts).cumsum()),
    ]
    running.append(np.append(0, np.add.reduceat(np.square(shifted, out=shifted), cuts).cumsum()))
    count, first, second = (part[places[-1]] - part[places[:-1]] for part in running)
    variance = (second - first**2 / count) / (count - 1)
    rounding = 1e-12 * running[2][-1] / len(column)
    return count, first + origin * count, np.sqrt(np.where(variance > rounding, variance, 0))


def _last_place(values: Array) -> Array:
    """The unit of each value's last decimal: 0.01 for 3.25, and 1 for any whole number."""
    units = 10.0 ** -np.arange(13)
    scaled = values[:, None] / units
    whole = abs(scaled - np.round(scaled)) <= 1e-12 * abs(scaled)
    return np.maximum(np.where(whole.any(axis=1), units[whole.argmax(axis=1)], 0), 1e-9 * abs(values))


def _grid(column: Array) -> tuple[float, float]:
    """The unit of a column's last decimal, and the step that its values keep: 1 and 50 for 100, 150, 300."""
    values = column[np.isfinite(column) & (column != 0)]
    place = _last_place(values).min(initial=1)
    steps = np.round(np.diff(values) / place)
    return place, place * (np.gcd.reduce(steps.astype(np.int64)) if (abs(steps) < 2**53).all() else 1)
