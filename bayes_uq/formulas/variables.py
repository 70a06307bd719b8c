"""The allow-list of transforms: one factor of a term, such as poly(log(x), 2), read and checked."""

import ast
import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bayes_uq import limits
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.formulas import expressions
from bayes_uq.formulas.expressions import spell
from bayes_uq.tables.cells import is_number

_BOUNDS = {"lower_bound": float, "upper_bound": float}
_CUBIC = {
    "df": int,
    "knots": list,
    **_BOUNDS,
    "constraints": ("center",),
    "extrapolation": ("extend", "clip"),
}
# Each transform's options in formulaic's order, with their types or choices.
OPTIONS: dict[str, dict[str, Any]] = {
    "poly": {"degree": int, "raw": bool},
    "bs": {"df": int, "knots": list, "degree": int, "include_intercept": bool}
    | {**_BOUNDS, "extrapolation": ("extend", "clip")},
    "cr": _CUBIC,
    "cc": _CUBIC,
    "C": {"contrasts": object, "levels": object},
    "I": {},
    "scale": {"center": bool, "scale": bool, "ddof": int},
    "center": {},
    "standardize": {},
}
SCALINGS: dict[str, dict[str, Any]] = {"scale": {}, "center": {"scale": False}, "standardize": {"ddof": 0}}
ORDERED_CONTRASTS = ("helmert", "diff", "poly")
CONTRASTS = ("treatment", "sum", *ORDERED_CONTRASTS)


@dataclass(frozen=True, eq=False)
class Variable:
    """`transform` (poly, bs, cr, cc, C or "") applied with `options` to the arithmetic `argument`."""

    label: str
    tree: ast.expr
    transform: str
    argument: ast.expr
    options: dict[str, Any]

    @property
    def text(self) -> str:
        """As it is written among terms."""
        return spell(self.tree) if isinstance(self.tree, ast.Name | ast.Call) else f"{{{spell(self.tree)}}}"

    @property
    def columns(self) -> tuple[str, ...]:
        return expressions.names_in(self.argument)

    @property
    def column(self) -> str | None:
        """The argument's name, if it is just a column."""
        return expressions.column_of(self.argument)

    @property
    def needs_order(self) -> bool:
        """Whether its coefficients depend on an order of levels that it does not state itself."""
        return self.options.get("contrasts", [""])[0] in ORDERED_CONTRASTS and "levels" not in self.options


def read_variable(text: str, names: tuple[str, ...]) -> Variable:
    if text[-1] not in ")}" and expressions.find_name(text, names) is None:
        raise expressions.unknown_name(text, names)
    tree = argument = expressions.parse(text[1:-1] if text[0] == "{" else text, names)
    transform = _called(tree)
    options: dict[str, Any] = {}
    if transform == "offset":
        raise InputError(f"{text!r} must be added as a term of its own, in the main formula.")
    if transform in ("poly", "bs", "cr", "cc", "C"):
        argument, options = _arguments(tree)
    else:
        transform = ""
    expressions.check(with_constants(argument, lambda *_: (0.0, 1.0)), names, OPTIONS)
    if not expressions.names_in(argument):
        raise InputError(f"The term {text!r} uses no column of the data.")
    return Variable(expressions.column_of(tree) or spell(tree), tree, transform, argument, options)


def with_constants(tree: ast.expr, measure: Callable[[ast.expr, dict[str, Any]], tuple[float, float]]) -> ast.expr:
    """Plain arithmetic: I(e) becomes e, and scale(e) becomes (e - centre) / spread, from `measure`."""

    def rewrite(node: Any) -> Any:
        if isinstance(node, list):
            return [rewrite(item) for item in node]
        if not isinstance(node, ast.expr):
            return node
        name = _called(node)
        if name not in OPTIONS:
            changed = copy.copy(node)
            vars(changed).update({field: rewrite(value) for field, value in ast.iter_fields(node)})
            return changed
        if name not in ("I", *SCALINGS):
            raise InputError(f"{spell(node)!r} gives several columns, so it cannot be part of arithmetic.")
        argument, options = _arguments(node)
        argument = rewrite(argument)
        if name == "I":
            return argument
        centre, spread = measure(argument, SCALINGS[name] | options)
        return ast.BinOp(ast.BinOp(argument, ast.Sub(), ast.Constant(centre)), ast.Div(), ast.Constant(spread))

    return rewrite(tree)


def _called(node: ast.expr) -> str:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""


def _arguments(call: Any) -> tuple[ast.expr, dict[str, Any]]:
    """A transform's first argument, and its options as checked constants."""
    name, allowed = call.func.id, OPTIONS[call.func.id]
    given = [*zip(allowed, call.args[1:], strict=False), *((item.arg, item.value) for item in call.keywords)]
    if not 1 <= len(call.args) <= len(allowed) + 1 or len(dict(given)) < len(given):
        then = f", then the options {listing(allowed)}" if allowed else ""
        raise InputError(f"{name}() takes one column or expression{then}, unlike {spell(call)!r}.")
    options: dict[str, Any] = {}
    for option, node in given:
        if option not in allowed:
            raise unknown(f"option of {name}() called", option, allowed)
        value = _contrast(node) if option == "contrasts" else constant(node)
        if not _suits(value, allowed[option]):
            wanted = _WANTED.get(allowed[option]) or f"one of {listing(allowed[option])}"
            raise InputError(f"In {spell(call)!r}, {option} must be {wanted}, not {value!r}.")
        options[option] = value
    limits.DEGREE.check(options.get("degree", 0))
    limits.DESIGN_COLUMNS.check(options.get("df", 0))
    return call.args[0], options


_WANTED = {int: "a whole number", float: "a number", bool: "True or False", list: "a list of numbers"}


def _suits(value: Any, kind: Any) -> bool:
    if isinstance(kind, tuple):
        return value in kind
    if kind is list:
        return isinstance(value, list | tuple) and all(_suits(item, float) for item in value)
    if kind is int:
        return _suits(value, float) and isinstance(value, int) and value >= 0
    return is_number(value) and abs(value) < 1e308 if kind is float else isinstance(value, kind)


def constant(node: ast.expr) -> Any:
    if isinstance(node, ast.Name) and node.id in ("TRUE", "FALSE"):
        return node.id == "TRUE"
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"An option must be a number, quoted text or a list, not {spell(node)!r}.") from None


def _contrast(node: ast.expr) -> tuple[str, Any]:
    """The kind of contrast and its reference level: contr.sum, contr.treatment("b"), Treatment("b")."""
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    kind = spell(call.func).removeprefix("contr.").lower()
    if kind not in CONTRASTS:
        raise unknown("contrast", spell(call.func), [f"contr.{name}" for name in CONTRASTS])
    given = [*call.args, *(item.value for item in call.keywords)]
    if len(given) > (kind == "treatment") or any(k.arg not in ("base", "reference") for k in call.keywords):
        raise InputError(f"Only contr.treatment takes an option, its reference level, unlike {spell(node)!r}.")
    return kind, constant(given[0]) if given else None
