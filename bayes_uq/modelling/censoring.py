"""Which rows are censored, and the limits between which each row's y is seen.

A censored row's limit is its own y. An exact row's limit was not recorded, and the likelihood does not need it, but
new data for that row do. It is drawn from the Kaplan-Meier distribution of the limits beyond the row's y, as in the
conditional bootstrap (Davison and Hinkley 1997). With one limit for all rows, that is always this limit.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing
from bayes_uq.formulas.expressions import Expression, quoted

SIDES = {"left_censored": -1, "right_censored": 1}


@dataclass(frozen=True)
class Censoring:
    texts: Mapping[str, str]  # by option, the condition that marks its rows
    curves: dict[str, tuple[Array, Array]] = field(default_factory=dict)  # outward: the limits, and the share beyond

    def marks(self, frame: pd.DataFrame) -> dict[str, Array]:
        marks = {option: _marked(option, text, frame) for option, text in self.texts.items()}
        if len(marks) > 1 and (both := np.count_nonzero(np.all(list(marks.values()), axis=0))):
            raise InputError(
                f"{both:,} rows are marked as censored on both sides, by {listing(self.texts.values())}. A row's y "
                "is one limit, so mark it on one side."
            )
        return marks

    def learnt(self, frame: pd.DataFrame, y: Array, weights: Array) -> "Censoring":
        marks = self.marks(frame)
        if np.any(list(marks.values()), axis=0).all():
            raise InputError(
                f"All {len(y):,} rows are censored by {listing(self.texts.values())}, so no value of y was seen and "
                "there is nothing to fit. The condition must be true in the censored rows only."
            )
        return replace(self, curves={key: _curve(SIDES[key] * y, own, weights) for key, own in marks.items()})

    def limits(self, frame: pd.DataFrame, y: Array) -> Array:
        """(row, 2): the lower and the upper. The chance in them comes from each row's own cells."""
        limits, marks = np.tile([-np.inf, np.inf], (len(y), 1)), self.marks(frame)
        chance = pd.util.hash_pandas_object(frame, index=False).to_numpy() / 2.0**64
        for option, (places, beyond) in self.curves.items():
            side = SIDES[option]
            left = np.append(1.0, beyond)[np.searchsorted(places, side * y)]
            drawn = np.append(places, np.inf)[np.searchsorted(-beyond, -chance * left, "right")]
            drawn = np.maximum(drawn, np.nextafter(side * y, np.inf))
            limits[:, (side + 1) // 2] = np.where(marks[option], y, side * drawn)
        return limits

    def notes(self, frame: pd.DataFrame, response: str) -> tuple[str, ...]:
        counts = {option: np.count_nonzero(marked) for option, marked in self.marks(frame).items()}
        parts = [
            f"in {count:,} it is only known to be {'above' if SIDES[option] > 0 else 'at most'} its value"
            for option, count in counts.items()
        ]
        return (
            f"{response} is exact in {len(frame) - sum(counts.values()):,} rows, and {' and '.join(parts)}. "
            f"Predictions are of {response} itself, without censoring.",
        )


def _marked(option: str, text: str, frame: pd.DataFrame) -> Array:
    column = frame.get(text)
    if column is not None and column.dtype == "category" and not set(column.cat.categories) <= {"False", "True"}:
        found, example = listing(column.cat.categories[:6]), repr(column.cat.categories[0])
    else:
        values = Expression(text if column is None else quoted(text), frame.columns).evaluate(frame)
        if (fine := np.isin(values, (0, 1))).all():
            return values == 1
        found = example = f"{values[~fine][0]:g}"
    raise InputError(
        f"{option} must be true or false, or 1 or 0, in each row, but {text!r} holds {found}. Write the condition "
        f'that marks the censored rows, such as "{text if column is None else quoted(text)} == {example}".'
    )


def _curve(y: Array, marked: Array, weights: Array) -> tuple[Array, Array]:
    """The distinct limits in rising order, and the Kaplan-Meier share of limits beyond each."""
    values, codes = np.unique(y, return_inverse=True)
    ended, whole = (np.bincount(codes, own, len(values)) for own in (weights * marked, weights))
    later = whole[::-1].cumsum()[::-1] - whole  # an exact y at a limit leaves before it
    kept = ended > 0
    return values[kept], np.cumprod(later[kept] / (later + ended)[kept])
