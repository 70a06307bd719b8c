"""What a cell of text means: a number, a date, a level or nothing."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile
from numbers import Real

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array

NUMBER = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[iI]nf(?:inity)?)"
ISO_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?(?:[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|[-+]\d\d(?::?\d\d)?)?)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
DAY_AND_MONTH = rf"(?:\d\d?[-/.]\d\d?[-/.]|\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?, )(?:\d\d|\d{{4}})(?: \d\d?:\d\d.*)?"
# Such as 1,5 or $1,200 or 12% or <0.5 or 12 kg: a quantity to a person, but not yet to a program.
DRESSED_NUMBER = r"[-+−(<>≤≥~$€£¥₩ ]{0,3}\d[\d.,'’ \xa0]*(?:[eE][-+]?\d+)?(?:[%)*$€£-]| [^\d\s]{1,5})?"
MANY_VALUES = 10  # this many different numbers in a column of text are measurements, not labels
FEW_WORDS = 3  # beside no more different words than this, a few fractions are measurements too
LIMIT = r"(?:[<>≤≥]=? ?[-+]?[\d.,]+(?:[eE][-+]?\d+)?(?: ?[^\d\s]{1,6})?|[\d.,]+ ?U)"
NOT_DETECTED = (
    r"(?i:[<>]? ?(?:n[./]? ?[dnq]\.?|b\.?d\.?l?\.?|b?l?lo[dq]|uloq|a?lq|blq|bql|bld|m?dl|m?rl|tntc|tr\.?|traces?"
    r"|(?:not|non|un)[- ]?(?:detect|quantif|determin)[a-z]*|(?:below|above) .*(?:limit|detection|lo[dq]|range)|불검출))"
)
CENSORED = f"(?:{LIMIT}|{NOT_DETECTED})"

ROW_NAMES = "column1"  # what a first column with no name is called
# What pandas, Arrow, readr and R call the row names that they write or read back.
_OTHERS_ROW_NAMES = r"|Unnamed: \d+(?:\.\d+)?|__index_level_\d+__|\.\.\.1|(?i:row[._]?names?)"

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null")
# These could be levels ("none", "-"), so they mean missing only among numbers or dates.
MISSING_NUMBER = {*map(str.lower, MISSING), "none", "missing", "n.a.", "#null!", "\\n", *".-–—?"}


def level_of(value: object) -> str:
    """A value's name as a level: 1, 1.0 and "1" are all "1"."""
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 1e16:
        return str(int(value))
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def plain(text: str) -> str:
    """Text without stray spaces, and with each accented letter or syllable in its composed form."""
    return unicodedata.normalize("NFC", text.strip())


def _meaning(level: str) -> object:
    text = plain(level)
    try:
        number = float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return text
    return number if abs(number) < 2**53 else text


def find_level(value: object, levels: Sequence[str]) -> int | None:
    """The position of the one level that `value` spells ("1.0" spells "1", "true" spells "True")."""
    name = level_of(value)
    if name in levels:
        return levels.index(name)
    meaning = _meaning(name)
    matches = [position for position, level in enumerate(levels) if _meaning(level) == meaning]
    return matches[0] if len(matches) == 1 else None


def distinct(column: pd.Series) -> tuple[Array, pd.Series]:
    """Each row's position among the column's distinct values (-1 if empty), and those values as text."""
    codes, values = pd.factorize(column)
    if isinstance(values.dtype, pd.StringDtype):
        return codes, pd.Series(values, dtype="str")
    return codes, pd.Series([level_of(value) for value in values], dtype="str")


def is_missing_number(texts: pd.Series) -> Array:
    return texts.str.lower().isin(MISSING_NUMBER).to_numpy()


def to_numbers(texts: pd.Series) -> Array:
    """Correctly rounded floats, with NaN for text that is no number."""
    numbers = texts.where(texts.str.fullmatch(NUMBER)).str.removeprefix("+")
    return numbers.astype("float64[pyarrow]").to_numpy(dtype=float, na_value=np.nan)


def to_dates(texts: pd.Series) -> pd.Series:
    """Year-first dates in UTC, with NaT for other text."""
    dated = texts.where(texts.str.fullmatch(ISO_DATE))
    return pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce").dt.tz_localize(None)


def to_days(times: pd.Series) -> Array:
    """Days since 1970-01-01 in UTC, or the length in days of a duration."""
    if isinstance(times.dtype, pd.DatetimeTZDtype):
        times = times.dt.tz_convert(None)
    values = times.to_numpy()
    spans = values - np.datetime64("1970-01-01") if values.dtype.kind == "M" else values
    return spans / np.timedelta64(1, "D")


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def row_name_columns(names: Sequence[str]) -> tuple[str, ...]:
    """The leading columns that hold row names. Beside a column2, column1 is one of a numbered series."""
    own = "" if "column2" in names else f"|{ROW_NAMES}"
    return tuple(takewhile(re.compile(_OTHERS_ROW_NAMES + own).fullmatch, names))


def is_worded(texts: pd.Series) -> bool:
    """Whether a few texts hold nothing like a number. Most factors do, and this is far quicker than the patterns."""
    return len(texts) < 1000 and not re.search(r"\d|[iI]nf", " ".join(texts.tolist()))


def is_quantity(texts: pd.Series, codes: Array) -> bool:
    """Whether a column, given as from `distinct`, holds numbers or dates, perhaps among stray words."""
    if is_worded(texts):
        return False
    counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:] * ~is_missing_number(texts)
    exact = texts.str.fullmatch(f"(?:{NUMBER}|{ISO_DATE}|{DAY_AND_MONTH})").to_numpy()
    top_coded = texts[~exact & (counts > 0)].str.fullmatch(r"\d+\+")  # the levels 0, 1, 2+
    if len(top_coded) and top_coded.all() and exact.sum() < MANY_VALUES:
        return False
    if 2 * counts[exact].sum() >= max(counts.sum(), 1):
        return True
    commas = texts.str.fullmatch(r"[-+]?[\d.]+,\d+").to_numpy()
    if 2 * counts[exact | commas].sum() > counts.sum():
        return True
    if _is_partly_measured(texts[counts > 0], (exact | commas)[counts > 0]):
        return True
    return (exact | texts.str.fullmatch(DRESSED_NUMBER).to_numpy()).sum() >= MANY_VALUES


def _is_partly_measured(texts: pd.Series, numbers: Array) -> bool:
    """Whether these different values are measurements, however few, and words that stand where there is none."""
    words = texts[~numbers]
    limit, undetected = words.str.fullmatch(LIMIT), words.str.fullmatch(NOT_DETECTED)
    if not numbers.any():
        return bool(limit.any() and undetected.any() and (limit | undetected).all())
    others = (~limit & ~undetected).sum()
    fractions = texts[numbers].str.contains(r"[.,]\d").sum()
    if others < len(words):
        return others <= (FEW_WORDS if fractions else 0)
    return others <= FEW_WORDS and (fractions > 1 or numbers.sum() > FEW_WORDS + others)


def advice(text: str) -> str:
    """How to mend a cell that is not the number or date that its column needs."""
    if re.fullmatch(CENSORED, text):
        return (
            "It looks like a value beyond a limit of detection. Leaving such rows out biases a fit. In a response, "
            "put the limit in each such cell, mark those rows in a column of their own, and name that column as "
            "left_censored (below a limit) or right_censored (above one). In a predictor, give each a number by a "
            "rule that you can state."
        )
    if re.fullmatch(DAY_AND_MONTH, text):
        return "The order of day, month and year is not certain: write dates as 2024-01-31."
    if re.fullmatch(r"[-+]?[\d.]*,[\d.,]+", text):
        return "Say which mark is the decimal one with --decimal ',' or --decimal '.' (decimal= in read_table)."
    return "Correct the cell, or leave it empty. If the word means missing, name it with --missing."
