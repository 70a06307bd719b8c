"""From what a user writes to estimands that are bound to a model."""

import copy
from collections.abc import Mapping
from typing import Any

from bayes_uq.analysis.estimands.base import Estimand
from bayes_uq.analysis.estimands.parameters import arithmetic
from bayes_uq.errors import InputError
from bayes_uq.modelling.parts import BaseModel


def as_estimands(model: BaseModel, items: Any) -> list[Estimand]:
    """From None, an expression, an `Estimand`, or a list of these. What makes no sense is refused before any fit.

    Each gets a title of its own. Estimands of your own keep theirs, and those with one title share a verdict.
    """
    listed = [] if items is None else [items] if isinstance(items, str | Estimand | Mapping) else items
    if not hasattr(listed, "__iter__"):
        listed = [listed]
    found: list[Estimand] = []
    for item in listed:
        estimand = _bound(model, item)
        if estimand is not item:
            estimand = _retitled(estimand, {other.title for other in found})
        found.append(estimand)
    return found


def _bound(model: BaseModel, item: Any) -> Estimand:
    if isinstance(item, str):
        return arithmetic(model, item)
    if not isinstance(item, Estimand):
        raise InputError(
            f"An estimand is an expression such as 'exp(x)', or a uq.Effect or another uq.Estimand, not {item!r:.60}."
        )
    return item.bound(model)


def _retitled(estimand: Estimand, taken: set[str]) -> Estimand:
    other, count = copy.copy(estimand), 1
    while other.title in taken:
        vars(other)["title"] = f"{estimand.title} ({(count := count + 1)})"
    return other
