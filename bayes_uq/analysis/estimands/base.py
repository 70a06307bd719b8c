"""What every estimand is, and what is asked before the model is known."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import wraps
from numbers import Real
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.document import plain
from bayes_uq.errors import InputError, listing
from bayes_uq.fits.fit import Fit
from bayes_uq.limits import Limit
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.tables.frames import as_frame

QUANTITIES = Limit("quantities in one estimand", 5_000)


class Estimand(ABC):
    """`title`, `names` and `values` make one. `estimand > 2` is another, whose mean is that probability."""

    title: str  # estimands with one title share a verdict
    variances: ClassVar[bool] = False  # whether the values are variances, of which only the mean matters
    probability: ClassVar[bool] = False  # whether the values are 0 or 1, so that only their mean matters

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """One for each quantity."""

    @abstractmethod
    def values(self, fit: Fit) -> Array:
        """(draw, quantity). Not finite in a draw where it does not exist; `NotApplicable` if it has no meaning."""

    def bound(self, model: BaseModel) -> "Estimand":
        """The same for this model, with its names known. What the model cannot answer is refused here."""
        return self

    def notes(self) -> list[str]:
        """Sentences that say what exactly is estimated."""
        return []

    def described(self, fit: Fit) -> tuple[Array, pd.DataFrame, list[str]]:
        """The values, further columns with a row for each quantity, and sentences about these draws."""
        return self.values(fit), pd.DataFrame(index=range(len(self.names))), []

    def stated(self) -> Any:
        """Plain values from which `as_estimands` makes it again; None where it is code of your own."""
        return None

    def __gt__(self, limit: float) -> "Estimand":
        return Threshold(self, "above", limit)

    def __lt__(self, limit: float) -> "Estimand":
        return Threshold(self, "below", limit)


class Question(Estimand):
    """An estimand as the user states it. Its quantities depend on the model, as a factor's contrasts do."""

    key: ClassVar[str]  # what a study file calls it, and its first field

    @abstractmethod
    def bound(self, model: BaseModel) -> Estimand: ...

    @property
    def names(self) -> list[str]:
        raise InputError(f"The names of {self.title!r} depend on the model. Ask its .bound(model) for them.")

    def values(self, fit: Fit) -> Array:
        return self.bound(fit.model).values(fit)

    def stated(self) -> dict[str, Any]:
        first, *others = fields(self)  # type: ignore[arg-type]
        given = {item.name: getattr(self, item.name) for item in others}
        given["at"] = None if given["at"] is None else as_frame(given["at"]).to_dict("list")
        given = {name: value for name, value in given.items() if value is not None}
        return plain(_nested({self.key: getattr(self, first.name), **given}))


@dataclass(frozen=True, eq=False, repr=False)
class Bound(Estimand):
    """A question that was put to a model."""

    title: str
    asked: Question
    quantities: pd.DataFrame  # their names as the index, and the columns that tell them apart
    meaning: list[str]

    @property
    def names(self) -> list[str]:
        return list(self.quantities.index)

    def notes(self) -> list[str]:
        return list(filter(None, self.meaning))

    def stated(self) -> Any:
        return self.asked.stated()

    def __repr__(self) -> str:
        return f"<{self.title}: {listing(self.names)}>"


@dataclass(frozen=True, eq=False)
class Threshold(Estimand):
    inner: Estimand
    side: str  # "above" or "below"
    limit: float
    probability = True

    def __post_init__(self) -> None:
        if isinstance(self.limit, bool) or not isinstance(self.limit, Real) or not math.isfinite(self.limit):
            raise InputError(f"{self.inner.title!r} can be compared with a number, not with {self.limit!r:.40}.")
        if self.inner.probability:
            raise InputError(f"{self.inner.title!r} is a comparison already. Give one limit at a time.")
        vars(self)["title"] = self._worded(self.inner.title)

    def __bool__(self) -> bool:
        raise InputError("Compare an estimand with one limit at a time: Python cannot chain these comparisons.")

    def _worded(self, name: str) -> str:
        return f"({name}) {'>' if self.side == 'above' else '<'} {self.limit:.10g}"

    @property
    def names(self) -> list[str]:
        return list(map(self._worded, self.inner.names))

    def bound(self, model: BaseModel) -> Estimand:
        inner = self.inner.bound(model)
        return self if inner is self.inner else Threshold(inner, self.side, self.limit)

    def values(self, fit: Fit) -> Array:
        values = self.inner.values(fit)
        return np.where(np.isnan(values), np.nan, values > self.limit if self.side == "above" else values < self.limit)

    def notes(self) -> list[str]:
        return self.inner.notes()

    def stated(self) -> Any:
        inner = self.inner.stated()
        return inner | {self.side: float(self.limit)} if isinstance(inner, dict) else None


def once_for_each_fit[T: Bound](compute: Callable[[T, Fit], Array]) -> Callable[[T, Fit], Array]:
    """A comparison asks the reference again for each method, and an average over many rows is costly."""
    kept: WeakKeyDictionary[Fit, WeakKeyDictionary[T, Array]] = WeakKeyDictionary()

    @wraps(compute)
    def values(self: T, fit: Fit) -> Array:
        own = kept.setdefault(fit, WeakKeyDictionary())
        if self not in own:
            own[self] = compute(self, fit)
        return own[self].copy()

    return values


def _nested(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _nested(own) for name, own in value.items()}
    return list(value) if pd.api.types.is_list_like(value) else value


def listed(values: Any) -> list[Any]:
    """One value or several, as a list."""
    return list(values) if pd.api.types.is_list_like(values) else [values]


def numbers(name: str, values: Any) -> list[float]:
    """One finite number or several, as a list."""
    found = listed(values)
    if not found or not all(isinstance(v, Real) and not isinstance(v, bool) and math.isfinite(v) for v in found):
        raise InputError(f"{name} takes finite numbers, not {values!r:.40}.")
    return list(map(float, found))
