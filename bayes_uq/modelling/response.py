"""The left side of a model: which family it has, and how a table's rows become y."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.families import FAMILIES, Family
from bayes_uq.families.ordinal import Ordinal
from bayes_uq.formulas.expressions import Expression

OUTCOMES = (
    (0.0, 1.0),
    ("0", "1"),
    ("False", "True"),
    ("FALSE", "TRUE"),
    ("false", "true"),
    ("no", "yes"),
    ("No", "Yes"),
)


@dataclass(frozen=True)
class Response:
    text: str  # a column's name, or arithmetic on columns
    family: Family
    levels: pd.Index | None  # the classes as the table holds them
    notes: tuple[str, ...]

    @classmethod
    def of(cls, text: str, frame: pd.DataFrame, family: type[Family] | None, ordered: bool = False) -> "Response":
        """Take the classes, and the family if none is given, from the training rows. `ordered` levels are ranks."""
        values = _values(text, frame)
        worded = values.dtype == "category"
        levels = values.cat.categories if worded else pd.Index(np.unique(values))
        notes = []
        if len(levels) < 2 and (family is None or family.takes_classes):
            levels = _with_absent_outcome(text, levels)
        if len(levels) < 2 and family is not None and family.needs_residual:
            raise _constant(text, levels)
        if family is None:
            name = "bernoulli" if len(levels) == 2 else "ordinal" if ordered else "categorical" if worded else "normal"
            family = FAMILIES[name]
            has = f"has {len(levels)} {'ordered ' * family.ordered}values" if family.takes_classes else "is numeric"
            notes.append(f"No family was given; {text!r} {has}, so the family is {family.name}.")
        if not family.takes_classes:
            if worded:
                raise InputError(
                    f"The {family.name} family needs numbers, but {text!r} holds the levels {listing(levels)}. "
                    "Use the family bernoulli, categorical or ordinal."
                )
            return cls(text, family(), None, tuple(notes))
        instance = family(tuple(_label(level) for level in levels[: limits.CLASSES.most + 1]))
        if len(instance.outputs) == 1 and len(levels) > 2:
            raise InputError(
                f"The {family.name} family needs a response with two values, but {text!r} has {len(levels):,}: "
                f"{listing(map(_label, levels[:6]))}{', ...' * (len(levels) > 6)}. Choose another family."
            )
        limits.CLASSES.check(len(levels))
        first, second = instance.classes[:2]
        if len(instance.outputs) == 1:
            notes.append(f"The model gives the probability that {text} = {second}, rather than {first}.")
        elif instance.ordered:
            order = " < ".join(instance.classes)
            notes.append(f"The order of {text} is {order}. A positive coefficient moves it towards the higher levels.")
        else:
            notes.append(f"Coefficients are log odds against the reference class {text} = {first}.")
        return cls(text, instance, levels, tuple(notes))

    def linked(self, link: str | None) -> "Response":
        family, name = self.family, str(link).strip().lower()
        if link is None or name == family.link.partition(",")[0]:
            return self
        if name in family.links:
            return replace(self, family=replace(family, chosen=name))  # type: ignore[call-arg]
        others = listing(other.name for other in FAMILIES.values() if name in other.links)
        raise InputError(
            f"The {family.name} family cannot take the link {link!r}. "
            + (f"Its links are {listing(family.links)}." if family.links else f"Its link is {family.link}.")
            + f" That link is for the families {others}." * bool(others)
        )

    def anchored(self, frame: pd.DataFrame, weights: Array | None) -> "Response":
        if not isinstance(self.family, Ordinal):
            return self
        counts = np.bincount(self.y(frame).astype(int), weights, len(self.family.classes))
        return replace(self, family=self.family.anchored(counts))

    def y(self, frame: pd.DataFrame, trials: Array | None = None) -> Array:
        """The response of complete rows: numbers, or positions among the classes."""
        values = _values(self.text, frame)
        if self.levels is None:
            y = np.array(values, dtype=float)
            return whole(y, None if self.text in frame else trials) if self.family.discrete else y
        positions = self.levels.get_indexer(values)
        if (positions < 0).any():
            raise unknown(f"class of {self.text!r} called", _label(values[positions < 0].iloc[0]), self.family.classes)
        return positions.astype(float)


def _constant(text: str, levels: pd.Index, advice: str = "") -> InputError:
    return InputError(f"The response {text!r} is {_label(levels[0])} in every row, so there is nothing to fit.{advice}")


def _with_absent_outcome(text: str, levels: pd.Index) -> pd.Index:
    """No events at all is an answer too, where the one value shows what the other would be."""
    for pair in OUTCOMES:
        if levels[0] in pair:
            return pd.Index(pair, dtype=levels.dtype)
    raise _constant(text, levels, " If it is a count, name its family; if it is an outcome, code it as 0 or 1.")


def whole(values: Array, trials: Array | None = None) -> Array:
    """Counts that arithmetic left just off whole numbers. With `trials`, also those from a share cut to few digits."""
    counts = np.round(values)
    near = np.isclose(values, counts, rtol=1e-12, atol=1e-9)
    for digits in range(2, 10) if trials is not None and not near.all() else ():
        shares, fine = values / trials, 10.0**digits
        near |= np.isclose(shares * fine, np.round(shares * fine), rtol=0, atol=1e-6) & (
            np.abs(counts / trials - shares) * fine <= 0.5 + 1e-6
        )
    return np.where(near, counts, values)


def family_named(name: object) -> type[Family]:
    spelled = str(name).strip().lower().replace("_", "-")
    if spelled not in FAMILIES:
        raise unknown("family", name, FAMILIES)
    return FAMILIES[spelled]


def columns_of(text: str, columns: pd.Index) -> tuple[str, ...]:
    """The columns that a column's name or an expression uses."""
    return (text,) if text in columns else tuple(Expression(text, columns).names)


def numbers_of(text: str, frame: pd.DataFrame) -> Array:
    """A numeric column or expression, for each row."""
    values = _values(text, frame)
    if values.dtype == "category":
        raise InputError(f"{text!r} must be numeric, but it holds the levels {listing(values.cat.categories)}.")
    return np.array(values, dtype=float)


def _values(text: str, frame: pd.DataFrame) -> pd.Series:
    if text in frame.columns:
        return frame[text]
    expression = Expression(text, frame.columns)
    values = np.broadcast_to(expression.evaluate(frame), len(frame))
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        where = ", ".join(f"{name} = {_label(frame[name].iloc[bad[0]])}" for name in expression.names)
        raise InputError(f"{text!r} is not a finite number in {len(bad):,} of {len(frame):,} rows, first at {where}.")
    return pd.Series(values)


def _label(level: object) -> str:
    return f"{level:.15g}" if isinstance(level, float) else str(level)
