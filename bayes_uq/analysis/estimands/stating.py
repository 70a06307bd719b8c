"""From what a user writes to estimands that are bound to a model."""

import copy
import re
from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import Any

from bayes_uq.analysis.estimands.base import Estimand, Question, Threshold, listed
from bayes_uq.analysis.estimands.effects import Effect
from bayes_uq.analysis.estimands.inverse import Inverse
from bayes_uq.analysis.estimands.parameters import arithmetic
from bayes_uq.analysis.estimands.quantiles import Quantiles
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.formulas.expressions import tokens
from bayes_uq.modelling.parts import BaseModel

KINDS: dict[str, type[Question]] = {kind.key: kind for kind in (Effect, Inverse, Quantiles)}
SIDES = {">": "above", "<": "below"}
CALL = re.compile(rf"\s*(?P<key>{'|'.join(KINDS)})\((?P<inside>.*)\)\s*(?:(?P<sign>[<>])(?P<limit>[^()]+))?", re.DOTALL)
NUMERIC = {"step", "y", "replicates", "quantiles", *SIDES.values()}  # in text; any other value may be a name or a level


def as_estimands(model: BaseModel, items: Any) -> list[Estimand]:
    """From None, text, an `Estimand`, a study's table, or a list of these. Nonsense is refused before any fit.

    Each gets a title of its own. Estimands of your own keep theirs, and those with one title share a verdict.
    """
    found: list[Estimand] = []
    for item in [] if items is None else [items] if isinstance(items, Mapping) else listed(items):
        estimand = _bound(model, item)
        if estimand is not item:
            estimand = _retitled(estimand, {other.title for other in found})
        found.append(estimand)
    return found


def _bound(model: BaseModel, item: Any) -> Estimand:
    if isinstance(item := as_table(item), str):
        return arithmetic(model, item)
    if isinstance(item, Mapping):
        item = _from_table(item)
    if not isinstance(item, Estimand):
        raise InputError(
            f"An estimand is an expression such as 'exp(x)', or a uq.Effect or another uq.Estimand, not {item!r:.60}."
        )
    return item.bound(model)


def _retitled(estimand: Estimand, taken: set[str]) -> Estimand:
    other, count = copy.copy(estimand), 1
    while other.title in taken:
        count += 1
        vars(other)["title"] = f"{estimand.title} ({count})"
    return other


def _from_table(table: Mapping[str, Any]) -> Estimand:
    """Such as {"effect": "smoke", "scale": "ratio", "above": 2}."""
    if len(keys := [key for key in KINDS if key in table]) != 1:
        raise InputError(f"An estimand's table has one of the keys {listing(KINDS)}, unlike {dict(table)!r:.80}.")
    kind = KINDS[keys[0]]
    others = {item.name: item.default for item in fields(kind)[1:]}  # type: ignore[arg-type]
    if strange := [key for key in table if key not in (kind.key, *others, *SIDES.values())]:
        raise unknown(f"option of {kind.key} called", strange[0], [*others, *SIDES.values()])
    if lacking := [key for key, default in others.items() if default is MISSING and key not in table]:
        raise InputError(f"The {kind.key} needs {lacking[0]}, as in {kind.key}({table[kind.key]}, {lacking[0]}=0.5).")
    estimand: Estimand = kind(table[kind.key], **{key: table[key] for key in others if key in table})  # type: ignore[call-arg]
    for side in (side for side in SIDES.values() if side in table):
        estimand = Threshold(estimand, side, table[side])
    return estimand


def as_table(item: Any) -> Any:
    """Text such as "effect(smoke, scale=ratio, at={age=30}) > 2" as a study's table; anything else as it is."""
    if not isinstance(item, str) or not (call := CALL.fullmatch(item)):
        return item
    key, parts = call["key"], _parts(call["inside"])
    bare = [_value(text) for name, text in parts if not name]
    table = {key: bare[0] if len(bare) == 1 else bare} | _named([part for part in parts if part[0]])
    if len(bare) != 1 and key != Quantiles.key:
        raise InputError(f"{item!r} must name one input, and then any options, as in {key}(x, at={{g=b}}).")
    if call["sign"]:
        table[SIDES[call["sign"]]] = call["limit"]
    if "new" in table:
        table["new"] = {"true": True, "false": False}.get(str(table["new"]).lower(), table["new"])
    return {name: _numeric(value) if name in NUMERIC else value for name, value in table.items()}


def _parts(text: str) -> list[tuple[str, str]]:
    """The names, if any, and the values between the outermost commas."""
    outer = [token for token, depth in tokens(text) if not depth]
    commas = [-1, *(token.start() for token in outer if token[0] == ","), len(text)]
    parts = []
    for start, stop in zip(commas, commas[1:], strict=False):
        sign = next((token.start() for token in outer if token[0] == "=" and start < token.start() < stop), start)
        parts.append((text[start + 1 : max(sign, 0)].strip(" `"), text[sign + 1 : stop].strip()))
    return [part for part in parts if any(part)]


def _named(parts: list[tuple[str, str]]) -> dict[str, Any]:
    if len(names := {name for name, _ in parts}) < len(parts) or "" in names:
        raise InputError(f"Give each value once, as NAME=VALUE, unlike {listing('='.join(part) for part in parts)}.")
    return {name: _value(text) for name, text in parts}


def _value(text: str) -> Any:
    if text[:1] + text[-1:] == "{}":
        return _named(_parts(text[1:-1]))
    if text[:1] + text[-1:] == "[]":
        return [_value(f"{name}={own}" if name else own) for name, own in _parts(text[1:-1])]
    return quoted[2] if (quoted := re.fullmatch(r"""(["'`])([^`]*)\1""", text)) else text


def _numeric(value: Any) -> Any:
    """What is no number stays as it is, for the estimand to refuse."""
    if isinstance(value, list):
        return list(map(_numeric, value))
    try:
        return int(value) if str(value).isdecimal() else float(value)
    except (TypeError, ValueError):
        return value
