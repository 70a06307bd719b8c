"""What the terminal and the page both show, as plain values."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.summary import summary
from bayes_uq.wording import estimate


def worst_parameters(fits: Mapping[str, Fit], level: float, most: int) -> dict[str, pd.DataFrame]:
    """Each fit's summary. Of more than `most` parameters, those on which the fits differ most come first."""
    tables = {name: summary(fit, level) for name, fit in fits.items()}
    base, *others = tables.values()
    if len(base) <= most:
        return tables
    gaps = [(table[key] - base[key]).abs() / base["sd"] for table in others for key in ("mean", "sd")]
    worst = pd.concat(gaps or [base["mean_mcse"] / base["sd"]], axis=1).max(axis=1).fillna(np.inf).nlargest(most)
    return {name: table.loc[worst.index] for name, table in tables.items()}


def against_first(table: pd.DataFrame, first: pd.DataFrame, keys: list[str]) -> Array:
    """(row, key) ratios; NaN where the first has none to divide by."""
    with np.errstate(all="ignore"):
        return table[keys].to_numpy(float) / first[keys].where(first[keys] > 0).to_numpy(float)


def interval_texts(lower: Iterable[float], upper: Iterable[float], sds: Iterable[float]) -> list[str]:
    """Ends that are both whole numbers, as those of a count are, get no decimals."""
    return [_interval(*row) for row in zip(lower, upper, sds, strict=True)]


def _interval(low: float, high: float, sd: float) -> str:
    if np.isnan(low) and np.isnan(high):
        return "–"
    if all(float(end).is_integer() and abs(end) < 1e9 for end in (low, high)):
        return f"{low:.0f} to {high:.0f}"
    return f"{estimate(low, sd)} to {estimate(high, sd)}"
