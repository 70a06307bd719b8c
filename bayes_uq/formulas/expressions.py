"""The allow-list of arithmetic. Text is parsed into a tree and interpreted; Python never runs it."""

import ast
import re
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.tables.cells import find_level, is_number, plain

type Values = Mapping[str, Any] | pd.DataFrame

CHAIN = limits.Limit("operations chained in one expression", 100)  # well inside Python's recursion limit

_UNARY = "exp exp2 expm1 log log2 log10 log1p sqrt cbrt square abs sign floor ceil radians degrees"
_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
FUNCTIONS: dict[str, np.ufunc] = {
    **{name: getattr(np, name) for name in (*_UNARY.split(), *_TRIGONOMETRIC)},
    **{arc + name: getattr(np, "arc" + name) for name in (*_TRIGONOMETRIC, "tan2") for arc in ("a", "arc")},
    **{name: getattr(np, name) for name in ("minimum", "maximum", "power", "hypot")},
    "ln": np.log,
    "logit": logit,
    "expit": expit,
}
OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
TESTS: dict[type, Any] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
}

# A bare name may hold dots, as in R, and any character beyond ASCII, combining marks included.
BARE_NAME = r"(?:[A-Za-z_]|[^\x00-\x7f\s])(?:[\w.]|[^\x00-\x7f\s])*"
TOKEN = re.compile(
    rf"""(?P<name>`[^`]*`|{BARE_NAME})|"[^"]*"|'[^']*'|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\*\*|//|[=!<>]=|\S"""
)
OPENERS, CLOSERS = ("(", "[", "{"), (")", "]", "}")
# What people who come from R or Bambi type, and its form here.
ELSEWHERE = {
    **dict.fromkeys(["factor", "as.factor", "as_factor"], "C(column)"),
    **dict.fromkeys(["Surv", "censored", "cens"], 'the time alone, with right_censored="died == 0" (--right-censored)'),
    **dict.fromkeys(["weighted", "weights"], 'the response alone, with weights="n" (--weights)'),
    **{"trials": "p(successes, trials)", "ns": "cr(x, df=4)", "hsgp": "gp(x)", "te": "gp(x, z)", "t2": "gp(x, z)"},
    **{"ifelse": "where(condition, a, b)", "plogis": "expit(x)", "qlogis": "logit(x)"},
}


class Expression:
    """Arithmetic on named columns or inputs, such as "log(`dose mg` / weight)"."""

    def __init__(self, text: str, names: Iterable[str]) -> None:
        known = tuple(names)
        self.text = text.strip()
        self._tree = parse(text, known)
        check(self._tree, known)
        self.names = names_in(self._tree)

    def evaluate(self, values: Values) -> Array:
        """Floats in the shape of the inputs. NaN and inf are left for the caller to judge."""
        result = evaluate(self._tree, values)
        if isinstance(values, pd.DataFrame):
            shape: tuple[int, ...] = (len(values),)
        else:
            shape = np.broadcast_shapes(*(np.shape(value) for value in values.values()))
        return np.array(np.broadcast_to(result, shape), dtype=float)

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"


def tokens(text: str) -> list[tuple[re.Match[str], int]]:
    """Each token with the number of brackets around it (a bracket stands outside itself)."""
    if not isinstance(text, str):
        raise InputError(f"A formula must be text, not {type(text).__name__}.")
    limits.FORMULA_LENGTH.check(len(text))
    found, depth = [], 0
    for token in TOKEN.finditer(text):
        depth -= token[0] in CLOSERS
        if depth < 0:
            break
        if token[0] in ("`", "'", '"'):
            raise InputError(f"The quote {token[0]} is never closed in {text!r}.")
        found.append((token, depth))
        depth += token[0] in OPENERS
        limits.FORMULA_NESTING.check(depth)
    if depth:
        raise InputError(f"The brackets do not match in {text!r}.")
    return found


def quoted(name: str) -> str:
    """A column's name as it is written in a formula."""
    if "`" in name:
        raise InputError(f"The column {name!r} has a backtick in its name. Rename it to use it in a formula.")
    return name if re.fullmatch(BARE_NAME, name) else f"`{name}`"


def find_name(spelling: str, names: tuple[str, ...]) -> str | None:
    """The name that a token spells, whether its accents are composed or not."""
    name = spelling.strip("`")
    if name in names:
        return name
    return next((other for other in names if plain(other) == plain(name)), None)


def unknown_name(spelling: str, names: tuple[str, ...]) -> InputError:
    name = spelling.strip("`")
    error = unknown("column or input", name, names)
    for other in names:
        if name and name in other and not re.fullmatch(BARE_NAME, other):
            return InputError(f"{error} Write such a name in backticks: `{other}`.")
    return error


def parse(text: str, names: tuple[str, ...]) -> ast.expr:
    """The unchecked tree. A column is a Name in backticks, which no Python name can be."""
    found = [token for token, _ in tokens(text)]
    words, columns = [token[0] for token in found], {}
    for position, (token, following) in enumerate(zip(found, [*words[1:], ""], strict=False)):
        if token[0] == "#":
            raise InputError(f"Cannot read the '#' in {text!r}. Write a name that holds one in backticks.")
        if not token["name"] or (following in ("(", "=") and token[0][0] != "`"):
            continue
        if (name := find_name(token[0], names)) is not None:
            words[position] = alias = _alias(position, text)
            columns[alias] = f"`{name}`"
        elif not token[0].isascii() or token[0][0] == "`":
            raise unknown_name(token[0], names)
    tree = _python_tree(" ".join(word.replace("\\", "\\\\") for word in words), text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = columns.get(node.id, node.id)
    return tree


def _alias(position: int, text: str) -> str:
    """A Python name that the user has not typed."""
    alias = f"column{position}_"
    while alias in text:
        alias += "x"
    return alias


def _python_tree(source: str, text: str) -> ast.expr:
    try:
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(
            f"Cannot read {text.strip()!r} as arithmetic. Write products with *, "
            "and names that hold spaces or signs in backticks, as in `dose mg`."
        ) from None
    level: list[ast.AST] = [tree]
    depth = 0
    while level := [child for node in level for child in ast.iter_child_nodes(node)]:
        depth += 1
    CHAIN.check(depth)
    return tree


def spell(node: ast.expr) -> str:
    """A tree as text, in standard spacing and with backticks only where they are needed."""
    return TOKEN.sub(lambda token: quoted(token[0][1:-1]) if token[0][0] == "`" else token[0], ast.unparse(node))


def column_of(node: ast.AST) -> str | None:
    return node.id[1:-1] if isinstance(node, ast.Name) and node.id[0] == "`" else None


def names_in(node: ast.AST) -> tuple[str, ...]:
    """The columns in a tree, from left to right."""
    if (name := column_of(node)) is not None:
        return (name,)
    return tuple(dict.fromkeys(name for child in ast.iter_child_nodes(node) for name in names_in(child)))


def bare(node: ast.expr) -> str:
    """The name of a function or constant, without "np.", "numpy." or "math." before it."""
    match node:
        case ast.Attribute(value=ast.Name(id="np" | "numpy" | "math"), attr=name):
            return name
    return spell(node)


def check(node: ast.expr, names: tuple[str, ...], transforms: Iterable[str] = ()) -> None:
    """Refuse whatever is not on the allow-list. `transforms` are further names to offer in the message."""
    for operand in _operands(node, names, transforms):
        check(operand, names, transforms)


def _operands(node: ast.expr, names: tuple[str, ...], transforms: Iterable[str]) -> list[ast.expr]:
    match node:
        case ast.Constant(value=value) if is_number(value) and abs(value) <= float(np.finfo(float).max):  # type: ignore[arg-type]
            return []
        case ast.Name() | ast.Attribute() if column_of(node) is not None or bare(node) == "pi":
            return []
        case ast.Name() | ast.Attribute(value=ast.Name()):
            raise unknown_name(spell(node), names)
        case ast.BinOp(op=ast.BitXor()):
            raise InputError("Write powers with ** and not with ^, as in x**2 or 2**(-t / h).")
        case ast.BinOp(op=op) if type(op) in OPERATORS or (type(op) in TESTS and _joins_tests(node)):
            return [node.left, node.right]
        case ast.UnaryOp(op=op) if type(op) in OPERATORS:
            return [node.operand]
        case ast.Compare() if _level_test(node):
            return []
        case ast.Compare() if any(
            isinstance(getattr(side, "value", 0), str) for side in (node.left, *node.comparators)
        ):
            raise InputError(
                f"{spell(node)!r} is not allowed: levels have no order here. Compare a column with one level at a "
                "time, as in (g == 'medium') | (g == 'high')."
            )
        case ast.Compare(ops=ops) if all(type(op) in TESTS for op in ops):
            return [node.left, *node.comparators]
        case ast.Call():
            name = bare(node.func)
            if name in ELSEWHERE:
                raise InputError(f"There is no function {name!r} here. Write {ELSEWHERE[name]}.")
            if name not in FUNCTIONS and name != "where":
                raise unknown("function", name, [*transforms, *FUNCTIONS, "where"])
            count = 3 if name == "where" else FUNCTIONS[name].nin
            if node.keywords or len(node.args) != count:
                raise InputError(f"{name}() takes {count} unnamed argument(s), unlike {spell(node)!r}.")
            return node.args
    raise InputError(
        f"{spell(node)!r} is not allowed. Use names, finite numbers, + - * / ** // %, comparisons "
        "(in brackets, if joined by & or |) and functions such as log and sqrt."
    )


def _joins_tests(node: ast.expr) -> bool:
    """Whether & and | join comparisons only. In `x > 1 & z > 2` they would join 1 and z."""
    if isinstance(node, ast.BinOp):
        return type(node.op) in TESTS and _joins_tests(node.left) and _joins_tests(node.right)
    return isinstance(node, ast.Compare)


def _level_test(node: ast.expr) -> tuple[str, object] | None:
    """The column and the constant of `column == constant` or `column != constant`."""
    match node:
        case ast.Compare(ops=[ast.Eq() | ast.NotEq()], comparators=[ast.Constant(value=value)]):
            name = column_of(node.left)
            usable = isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 1e308)
            return (name, value) if name is not None and usable else None
    return None


def evaluate(node: ast.expr, values: Values) -> Array:
    """The value of a checked tree, in floats throughout, so that no power can hang."""
    with np.errstate(all="ignore"):
        return _value(node, values)


def _value(node: Any, values: Values) -> Array:
    match node:
        case ast.Constant():
            return np.asarray(node.value, dtype=float)
        case ast.UnaryOp():
            return OPERATORS[type(node.op)](_value(node.operand, values))
        case ast.BinOp():
            left, right = _value(node.left, values), _value(node.right, values)
            kind = type(node.op)
            return OPERATORS[kind](left, right) if kind in OPERATORS else _test(node.op, left, right)
        case ast.Compare():
            return _comparison(node, values)
        case ast.Call():
            arguments = [_value(argument, values) for argument in node.args]
            if bare(node.func) == "where":
                return np.where(np.isnan(arguments[0]), np.nan, np.where(*arguments))
            return FUNCTIONS[bare(node.func)](*arguments)
    name = column_of(node)
    return np.asarray(np.pi) if name is None else _numbers(name, values)


def _test(op: ast.AST, left: Array, right: Array) -> Array:
    """1 or 0, and NaN where either side is NaN."""
    return np.where(np.isnan(left) | np.isnan(right), np.nan, TESTS[type(op)](left, right))


def _comparison(node: ast.Compare, values: Values) -> Array:
    if test := _level_test(node):
        name, level = test
        if (factor := as_factor(name, values)) is not None:
            levels = list(factor.categories)
            if (position := find_level(level, levels)) is None:
                raise unknown(f"level of {name!r} called", level, levels)
            return _test(node.ops[0], np.where(factor.codes < 0, np.nan, factor.codes), np.asarray(position))
        if isinstance(level, str):
            raise InputError(f"{spell(node)!r} compares the numbers in {name!r} with text.")
    sides = [_value(side, values) for side in (node.left, *node.comparators)]
    return reduce(np.multiply, map(_test, node.ops, sides, sides[1:]))


def as_factor(name: str, values: Values) -> pd.Categorical | None:
    """The column if it is categorical, and otherwise None."""
    if name not in values:
        raise unknown("column or input", name, values.keys())
    column = getattr(values[name], "array", values[name])
    return column if isinstance(column, pd.Categorical) else None


def _numbers(name: str, values: Values) -> Array:
    factor = as_factor(name, values)
    if factor is None:
        try:
            return np.asarray(values[name], dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"Arithmetic needs numbers, but {name!r} holds something else.") from None
    if set(factor.categories) <= {"False", "True"}:
        return np.append(factor.categories == "True", np.nan)[factor.codes]
    raise InputError(f"Arithmetic needs numbers, but {name!r} has the levels {listing(factor.categories)}.")
