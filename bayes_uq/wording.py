"""Values as text, the same way in the terminal, in reports, in exported tables and in messages."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

from bayes_uq.errors import InputError

LEVEL = 0.95  # of intervals, unless asked otherwise
LONGEST_LABEL = 40
ROUNDING = 1e-14
LEAST_CHANCE, MOST_CHANCE = 1e-6, 0.9999  # that are shown as they are


def tails(level: float) -> tuple[float, float]:
    """The probabilities at the ends of an equal-tailed interval."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"An interval's level lies between 0 and 1, such as 0.95, not {level!r}.")
    return (1 - level) / 2, (1 + level) / 2


def percent(share: float) -> str:
    """A level or a tolerance, exactly: 0.995 is 99.5%."""
    return f"{100 * share:.10g}%"


def share_text(share: float, form: str = ".1%") -> str:
    """A measured share, rounded. NaN is a dash."""
    return "–" if math.isnan(share) else format(share, form)


def number(value: float, digits: int = 3) -> str:
    """Significant digits, in plain notation from 0.0001 up to a million. NaN is a dash."""
    if math.isnan(value):
        return "–"
    if value == 0 or math.isinf(value):
        return f"{abs(value) if value == 0 else value:g}"
    power = int(f"{value:.{digits - 1}e}".split("e")[1])
    if -4 <= power < max(6, digits):
        return f"{value:.{max(0, digits - 1 - power)}f}"
    return f"{value:.{digits - 1}e}"


def estimate(value: float, sd: float) -> str:
    """At least three digits, and enough to show two of its sd, unless that is only rounding."""
    if not (ROUNDING * abs(value) < sd < math.inf and 0 < abs(value) < math.inf):
        return number(value)
    return number(value, min(15, max(3, math.floor(math.log10(abs(value))) - math.floor(math.log10(sd)) + 2)))


def span_text(low: float, high: float, sd: float) -> str:
    return f"{estimate(low, sd)} to {estimate(high, sd)}"


def interval_texts(middle: float, low: float, high: float) -> tuple[str, str]:
    """An estimate and its interval, with the digits that the interval's width warrants."""
    if (sd := (high - low) / 4) == 0:
        return number(middle), "held fixed"
    return estimate(middle, sd), "–" if math.isnan(sd) else span_text(low, high, sd)


def chance_text(chance: float, sd: float) -> str:
    """A probability. No model is good to more digits than these near 0 and 1."""
    if chance < LEAST_CHANCE or chance > MOST_CHANCE:
        return f"< {LEAST_CHANCE:.6f}" if chance < LEAST_CHANCE else f"> {MOST_CHANCE}"
    return estimate(chance, max(min(sd, 10 * (1 - chance)), 1e-3))


def chance_interval(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys(chance_text(end, (high - low) / 2) for end in (low, high)))


def cell_text(value: Any, spread: float = math.inf) -> str:
    """A short number in full, and any other to four digits, or more if its column's `spread` is small beside it."""
    import pandas as pd

    if pd.isna(value):
        return ""
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float):
        if len(f"{value:.15g}") < 9:
            return f"{value:.8g}"
        return (
            estimate(value, spread / 10) if ROUNDING * abs(value) < spread / 10 < abs(value) / 100 else number(value, 4)
        )
    return str(value)


def short(text: object, most: int = LONGEST_LABEL) -> str:
    """A label on one line, with its middle left out if it would crowd out the plot."""
    line = " ".join(str(text).split())
    return line if len(line) <= most else f"{line[: most // 2]}…{line[1 - (most + 1) // 2 :]}"


def inert(cell: object) -> object:
    """Text that a spreadsheet would take for a formula, behind an apostrophe."""
    runs = isinstance(cell, str) and (cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@")))
    return f"'{cell}" if runs else cell


def in_words(names: Iterable[object], most: int = 20) -> str:
    """As in "a, b and c", or "a, b and 5 more" where there are more than `most`."""
    listed = [str(name) for name in names] or [""]
    *rest, last = listed if len(listed) <= most else [*listed[: most - 1], f"{len(listed) - most + 1:,} more"]
    return f"{', '.join(rest)} and {last}" if rest else last
