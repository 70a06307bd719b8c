"""A formula's parts, and the terms that its right side expands to.

formulaic does the algebra of terms, but sees only stand-in names, never the user's text.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import accumulate
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver

from bayes_uq import limits
from bayes_uq.errors import InputError
from bayes_uq.formulas import expressions
from bayes_uq.formulas.expressions import Expression, quoted, spell, tokens
from bayes_uq.formulas.processes import GaussianProcess
from bayes_uq.formulas.smooths import Smooth
from bayes_uq.formulas.terms import TERMS, Term
from bayes_uq.formulas.variables import Variable, read_variable
from bayes_uq.tables.cells import row_name_columns
from bayes_uq.tables.frames import Ranked

type Product = tuple[Variable, ...]  # a product; the empty one is the intercept

PRODUCTS = limits.Limit("products of terms in one step of a formula's expansion", 50_000)


@dataclass(frozen=True)
class Formula:
    """`response` is a column's plain name or an expression; `trials` and `offset` are expressions."""

    response: str
    trials: str | None
    offset: str | None
    terms: str


def parse_formula(text: str, columns: Iterable[str], aside: Collection[str] = ()) -> Formula:
    """Split "response ~ terms" and check each part against the allow-list. A dot leaves out the columns set `aside`."""
    names = tuple(columns)
    sides = _sides(text)
    if len(sides) != 2 or not all(sides):
        raise InputError(f"A formula has a response, one ~ and terms, as in 'y ~ x + z', unlike {text!r}.")
    response, trials, explained = _left_side(sides[0], names)
    terms, offset = _without_offsets(sides[1], names)
    taken = {*explained, *(Expression(offset, names).names if offset else ())}
    taken.update(row_name_columns(names), aside)
    if _has_dot(terms):
        for term in _separated(_without_dots(terms, []), names)[1]:
            taken.update(term.groups if isinstance(term, Grouped) else term.columns)
    terms = _without_dots(terms, [name for name in names if name not in taken])
    fixed, _ = split_terms(terms, names)
    used = term_columns(fixed, names)
    if trials is None and len(explained) == 1 and explained[0] in used:
        raise InputError(f"The response {explained[0]!r} is also among the terms of {text!r}. Remove it there.")
    return Formula(response, trials, offset, terms)


def self_contained(text: str, columns: Iterable[str], aside: Collection[str]) -> str:
    """A formula that means the same on the columns that a model keeps, which are those it uses, in its terms' order.

    Most do as they are. Others, such as "y ~ . - id" and "y ~ log(z) + .", have their terms written out.
    """
    written, kept = _written_out(text, tuple(columns), aside)
    with suppress(InputError):
        if not (aside and _has_dot(_sides(text)[1])) and _written_out(text, kept)[0] == written:
            return text
    return written


def _has_dot(terms: str) -> bool:
    return any(piece == "." for piece, _, _ in _pieces(terms))


def _written_out(text: str, names: tuple[str, ...], aside: Collection[str] = ()) -> tuple[str, tuple[str, ...]]:
    """The formula with each term by itself, and the columns that it uses."""
    parsed, left = parse_formula(text, names, aside), _sides(text)[0]
    fixed, others = _taken_out(parsed.terms, _has_effects)
    others += [f"offset({parsed.offset})"] if parsed.offset else []
    products = expand(fixed, names)
    terms = [":".join(variable.text for variable in product) for product in products if product]
    right = " + ".join(["0"] * (() not in products) + terms + others)
    named = (expressions.find_name(token[0], names) for token, _ in tokens(" ".join(others)) if token["name"])
    used = dict.fromkeys([*_left_side(left, names)[2], *term_columns(fixed, names), *filter(None, named)])
    return f"{left} ~ {right or 1}", tuple(used)


def term_columns(terms: str, columns: Iterable[str]) -> tuple[str, ...]:
    """The raw columns that a right side uses, in the order of its terms."""
    return tuple(dict.fromkeys(name for variable in _variables(terms, columns) for name in variable.columns))


def term_factors(terms: str, columns: Iterable[str]) -> tuple[str, ...]:
    """The raw columns that a right side declares categorical with C()."""
    found: dict[str, str] = {}
    for variable in _variables(terms, columns):
        if variable.transform == "C" and (name := variable.column) is not None:
            found[name] = Ranked(name) if variable.needs_order else found.get(name, name)
    return tuple(found.values())


def _variables(terms: str, columns: Iterable[str]) -> list[Variable]:
    return [variable for term in expand(terms, tuple(columns)) for variable in term]


def _sides(text: str) -> list[str]:
    cuts = [-1, *(token.start() for token, _ in tokens(text) if token[0] == "~"), len(text)]
    return [text[start + 1 : end].strip() for start, end in zip(cuts, cuts[1:], strict=False)]


def _left_side(text: str, names: tuple[str, ...]) -> tuple[str, str | None, tuple[str, ...]]:
    """The response, the trials and the columns that they use."""
    if text in names:
        return text, None, (text,)
    whole = tree = expressions.parse(text, names)
    trials = None
    match tree:
        case ast.Call(func=ast.Name(id="p" | "prop" | "proportion"), args=[tree, count], keywords=[]):
            trials = Expression(spell(count), names).text
        case ast.Call(func=ast.Name(id="cbind"), args=[tree, failures], keywords=[]):
            count = ast.BinOp(tree, ast.Add(), failures)
            if isinstance(failures, ast.BinOp) and isinstance(failures.op, ast.Sub):  # a new row then needs n alone
                count = failures.left if spell(failures.right) == spell(tree) else count
            trials = Expression(spell(count), names).text
        case ast.Call(func=ast.Name(id="p" | "prop" | "proportion" | "cbind")):
            forms = "p(successes, trials) or cbind(successes, failures)"
            raise InputError(f"Write a binomial response as {forms}, not as {text!r}.")
        case ast.Call(func=ast.Name(id="I"), args=[tree], keywords=[]):
            pass
        case ast.BinOp(op=ast.BitOr(), right=ast.Call() as addition):  # as in y | cens(c)
            expressions.check(addition, names)
    expressions.check(tree, names)
    if not expressions.names_in(tree):
        raise InputError(f"The response {text!r} uses no column of the data.")
    # Brackets keep the difference a - b apart from a column that is named "a - b".
    spelling = f"({spell(tree)})" if spell(tree) in names else spell(tree)
    return expressions.column_of(tree) or spelling, trials, expressions.names_in(whole)


def _pieces(text: str) -> list[tuple[str, int, int]]:
    """A right side as operators, numbers, names and whole calls: the text, start and end of each."""
    pieces: list[tuple[str, int, int]] = []
    inside, named = None, False
    for token, depth in tokens(text):
        if inside is None and not (named and token[0] == "("):
            pieces.append((token[0], *token.span()))
            inside = depth if token[0] == "{" else None
        else:
            start = pieces[-1][1]
            inside = depth if inside is None else None if depth == inside else inside
            pieces[-1] = (text[start : token.end()] if inside is None else "", start, token.end())
        named = bool(token["name"])
    return pieces


def _taken_out(text: str, wanted: Callable[[str], object]) -> tuple[str, list[str]]:
    """A right side without the wanted calls or brackets that are added to it on their own; and those."""
    pieces = [("+", 0, 0), *_pieces(text), ("+", len(text), len(text))]
    taken, rest, position, depth, first = [], "", 0, 0, 1
    for place, (piece, _, end) in enumerate(pieces[1:-1], 1):
        first, depth = first if depth else place, depth + (piece == "(") - (piece == ")")
        before, whole = pieces[first - 1], text[pieces[first][1] : end]
        if depth == 0 and before[0] == "+" and pieces[place + 1][0] in ("+", "-") and wanted(whole):
            taken.append(whole)
            rest, position = rest + text[position : before[1]].rstrip(), end
    return ((rest + text[position:]).strip().removeprefix("+").strip() or "1") if taken else text, taken


def _without_offsets(text: str, names: tuple[str, ...]) -> tuple[str, str | None]:
    terms, calls = _taken_out(text, re.compile(r"offset\s*\(").match)
    offsets = [Expression(call[call.index("(") + 1 : -1], names).text for call in calls]
    return terms, offsets[0] if len(offsets) == 1 else " + ".join(f"({offset})" for offset in offsets) or None


@dataclass(frozen=True)
class Grouped:
    """(side | a:b), as stated."""

    side: str
    groups: tuple[str, ...]
    correlated: bool


def split_terms(text: str, columns: Iterable[str]) -> tuple[str, list[Term | Grouped]]:
    """A right side's fixed effects, with those that its other terms bring; and the other terms."""
    names = tuple(columns)
    fixed, found = _separated(text, names)
    if found:
        spelt = _spelt(expand(fixed, names))
        fixed = " + ".join([fixed, *(own for term in found if isinstance(term, Term) for own in term.fixed(spelt))])
        if not expand(fixed, names):
            raise InputError(
                f"The terms {text!r} leave no fixed effect for curves or group effects to vary about. Remove the 0 or "
                "-1. To hold the intercept at 0, give it a narrow prior, such as 'Normal(0, 1e-6)'."
            )
    return fixed, found


def _separated(text: str, names: tuple[str, ...]) -> tuple[str, list[Term | Grouped]]:
    """The fixed effects as they are written, and the other terms."""
    fixed, taken = _taken_out(text, _has_effects)
    found: list[Term | Grouped] = []
    for whole in taken:
        if bars := _bars(whole):
            found += _grouped(whole, bars, names)
        else:
            found.append(_kind_called(whole)(expressions.parse(whole, names), names))
    return fixed, found


def _spelt(products: Sequence[Product]) -> dict[tuple[bool, str], str]:
    """As `Term.fixed` takes it. A polynomial or a spline holds a line only where it is a term of its own."""
    factors = [variable for product in products for variable in product if variable.transform == "C"]
    alone = [product[0] for product in products if len(product) == 1]
    lines = [own for own in alone if own.transform in ("poly", "bs", "cr") and own.options.get("degree") != 0]
    return {(variable.transform == "C", spell(variable.argument)): variable.label for variable in factors + lines}


def _has_effects(text: str) -> bool:
    """Whether it states a term whose sd is inferred."""
    return bool(_bars(text) or _kind_called(text))


def _kind_called(text: str) -> Any:
    """The kind of term that this call states, if any."""
    name, bracket, _ = text.partition("(")
    return {"s": Smooth, "gp": GaussianProcess, **TERMS}.get(name.strip()) if bracket else None


def _bars(text: str) -> list[int]:
    """Where a bracket has a | of its own."""
    pieces = _pieces(text) if text.startswith("(") else []
    depths = accumulate((piece == "(") - (piece == ")") for piece, _, _ in pieces)
    return [start for (piece, start, _), depth in zip(pieces, depths, strict=True) if piece == "|" and depth == 1]


def _grouped(text: str, bars: list[int], names: tuple[str, ...]) -> list[Grouped]:
    """a/b gives the groups a and a:b."""
    side, grouping = text[1 : bars[0]].strip(), text[bars[-1] + 1 : -1].strip()
    if bars[-1] - bars[0] > 1 or not side or not grouping:
        raise InputError(f"Write group effects as (1 | g), (x | g) or (x || g), not as {text!r}.")
    products = [product for product in expand(grouping, names) if product]
    if not products or any(variable.column is None for product in products for variable in product):
        raise InputError(f"The groups in {text!r} must be columns, as in g, a:b or a/b.")
    return [Grouped(side, tuple(str(v.column) for v in product), len(bars) == 1) for product in products]


def _without_dots(text: str, others: list[str]) -> str:
    for piece, start, end in reversed(_pieces(text)):
        if piece == ".":
            limits.DESIGN_COLUMNS.check(len(others))
            total = " + ".join(map(quoted, others)) or "1"
            text = total if text == "." else f"{text[:start]}({total}){text[end:]}"
            limits.FORMULA_LENGTH.check(len(text))
    return text


def expand(terms: str, names: tuple[str, ...]) -> tuple[Product, ...]:
    """The terms of a right side, the intercept first and then by degree. It may follow "~" or "sigma ~"."""
    *left, right = _sides(terms)
    if not right or len(left) > 1 or (left and not re.fullmatch(r"\w*", left[0])):
        raise InputError(f"Expected terms such as 'x + z' or '1', not {terms!r}.")
    return ((),) if right == "1" else _expand(right, names)


@lru_cache(maxsize=32)
def _expand(text: str, names: tuple[str, ...]) -> tuple[Product, ...]:
    aliases: dict[str, str] = {}
    variables: dict[str, Variable] = {}
    words: list[str] = []
    for piece, _, _ in _pieces(text):
        if _is_syntax(piece, words[-1] if words else "", text):
            words.append(piece)
        else:
            variable = read_variable(piece, names)
            words.append(aliases.setdefault(ast.dump(variable.tree), f"v{len(aliases)}"))
            variables[words[-1]] = variable
    try:
        found = _parser().get_terms(" ".join(words)).root
    except InputError as error:
        raise InputError(f"In the terms {text[:200]!r}: {error}") from None
    except (FormulaicError, ValueError, TypeError, StopIteration, RecursionError):
        raise InputError(
            f"Cannot read the terms {text!r}. Join them with + - * : or /, "
            "and write names that hold spaces or signs in backticks, as in `dose mg`."
        ) from None
    products = (tuple(variables[f.expr] for f in term.factors if f.expr != "1") for term in found)
    return tuple(sorted({frozenset(term): term for term in products}.values(), key=len))


def _is_syntax(piece: str, previous: str, text: str) -> bool:
    """Whether a piece is an operator or a number, as opposed to a variable."""
    if piece == "|":
        raise InputError(f"In {text!r}, add group effects in brackets of their own, as in x + (1 | g).")
    if _kind_called(piece):
        raise InputError(
            f"In {text!r}, add {piece} as a term of its own. For a curve at each level of g write s(x, by=g), and for "
            "two numbers together gp(x, z)."
        )
    if piece == ".":
        raise InputError(f"'.' stands for the other columns only in the main formula. Name them in {text!r}.")
    if previous in ("**", "^"):
        if not re.fullmatch(r"[1-9][0-9]{0,5}", piece):
            raise InputError(f"In the terms {text!r}: {_POWER}")
        return True
    if piece in ("+", "-", "*", ":", "/", "**", "^", "(", ")", "0", "1"):
        return True
    if re.match(rf"[`{{]|{expressions.BARE_NAME}", piece):
        return False
    raise InputError(
        f"Cannot use {piece!r} in the terms {text!r}. Put arithmetic inside I(), as in I(2 * x), "
        "and names that start with a digit or hold signs in backticks, as in `2nd`."
    )


_POWER = "outside I(), x**2, x^2 and x*x all mean plain x. For a power write I(x**2) or poly(x, 2)."


class _GuardedOperators(DefaultOperatorResolver):
    """formulaic's operators, refusing what would explode or would silently do nothing."""

    @property
    def operators(self) -> list[Any]:
        operators = super().operators
        cross = next(operator._to_terms for operator in operators if operator.symbol == ":")
        for operator in operators:
            if operator.symbol in ("**", "^"):
                operator._to_terms = partial(_power, cross)
            elif operator.symbol in ("+", "-", "*", ":", "/") and operator.arity == 2:
                operator._to_terms = partial(_combine, operator.symbol, operator._to_terms)
        return operators


def _combine(symbol: str, operation: Callable[..., Any], left: Any, right: Any) -> Any:
    if symbol in "*:/":
        PRODUCTS.check(len(left) * len(right))
        if len(left) == 1 and left == right:
            raise InputError(_POWER)
        if any(term == "1" for term in (*left, *right)) or not (left and right):
            raise InputError("0 and 1 stand for the intercept, and cannot be part of an interaction.")
    if symbol == "-" and not any(term in left or term == "1" for term in right):
        raise InputError(
            "'-' removes a term, and this one is not there. "
            "For a difference write I(a - b); for a name with a hyphen, `a-b`."
        )
    terms = operation(left, right)
    limits.DESIGN_COLUMNS.check(len(terms))
    return terms


def _power(cross: Callable[..., Any], base: Any, exponent: Any) -> Any:
    """(a + b + c)**k: all interactions of up to k of the terms, one order at a time."""
    if len(base) < 2:
        raise InputError(_POWER)
    terms = base
    for _ in range(int(str(next(iter(exponent)))) - 1):
        previous, terms = terms, _combine(":", cross, terms, base)
        if len(terms) == len(previous):
            break
    return terms


@cache
def _parser() -> Any:
    return DefaultFormulaParser(operator_resolver=_GuardedOperators())
