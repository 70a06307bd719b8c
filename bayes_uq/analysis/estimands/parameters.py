"""Estimands made of parameters: the parameters themselves, arithmetic on them, and comparisons."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_uq.analysis.estimands.base import Estimand
from bayes_uq.arrays import Array, spread_out
from bayes_uq.errors import InputError, unknown
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.summary import draws_of
from bayes_uq.formulas import expressions
from bayes_uq.formulas.expressions import FUNCTIONS, TESTS, TOKEN, Expression
from bayes_uq.limits import FORMULA_LENGTH
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.tables.cells import plain

BUILT_IN = {*FUNCTIONS, "where", "pi"}


@dataclass(frozen=True)
class Parameters(Estimand):
    chosen: Sequence[str]
    title = "parameters"

    @classmethod
    def with_effects(cls, model: BaseModel, most: int) -> "Parameters":
        """The population's, then about `most` of the effects, of which each term has an equal share."""
        names, spans = model.parameter_names, [own.span for own in model.effects if own.term.listed]
        places = [span.start + j for span in spans for j in spread_out(span.stop - span.start, -(-most // len(spans)))]
        return cls([*names[: model.population], *(names[j] for j in sorted(places))])

    @property
    def names(self) -> list[str]:
        return list(self.chosen)

    def values(self, fit: Fit) -> Array:
        places = {name: j for j, name in enumerate(fit.model.parameter_names)}
        return draws_of(fit, np.array([places[name] for name in self.chosen], int))


@dataclass(frozen=True, eq=False)
class Arithmetic(Estimand):
    """Such as exp(smoke), taken draw by draw."""

    title: str
    text: str
    expression: Expression
    used: Parameters  # in the order of the expression's names

    @property
    def names(self) -> list[str]:
        return [self.text]

    def values(self, fit: Fit) -> Array:
        columns = dict(zip(self.expression.names, self.used.values(fit).T, strict=True))
        return self.expression.evaluate(columns)[:, None]

    def stated(self) -> Any:
        return self.text


class Condition(Arithmetic):
    """Such as exp(smoke) > 2: 1 in the draws where it holds."""

    probability = True


def arithmetic(model: BaseModel, text: str) -> Arithmetic:
    """Parameters are written as the summary prints them, or in backticks."""
    FORMULA_LENGTH.check(len(text := plain(text)))
    squeezed = _squeezed(text)
    found = {name: _spelling(name) for name in model.parameter_names if _squeezed(name) in squeezed}
    marked, names = _marked(text, found), tuple(found.values())
    _refuse_unknown(marked, names, model.parameter_names)
    expression, tree = Expression(marked, names), expressions.parse(marked, names)
    if not expression.names:
        raise InputError(f"{text!r} uses no parameter. Write arithmetic on them, such as {model.parameter_names[0]!r}.")
    if any(map(_is_point, ast.walk(tree))):
        raise InputError(
            f"In {text!r}, a continuous parameter has probability 0 of being any one value. Compare it by < or >."
        )
    tests = isinstance(tree, ast.Compare) or (isinstance(tree, ast.BinOp) and type(tree.op) in TESTS)
    named = {spelling: name for name, spelling in found.items()}
    used = Parameters([named[spelling] for spelling in expression.names])
    return (Condition if tests else Arithmetic)(text, text, expression, used)


def _spelling(name: str) -> str:
    return plain(name.replace("`", ""))


def _squeezed(text: str) -> str:
    return "".join(_spelling(text).split())


def _marked(text: str, found: dict[str, str]) -> str:
    """The text with each parameter in backticks. The longest name wins, and spaces between its parts are free."""
    ordered = sorted(found, key=lambda name: -len(found[name]))
    patterns = []
    for name in ordered:
        body = r"\s*".join(re.escape(token[0]) for token in TOKEN.finditer(plain(name))).replace("`", "`?")
        ends = r"(?![\w.\[]|\s*\()" if found[name][-1].isalnum() or found[name][-1] == "_" else ""
        patterns.append(rf"(`{body}`|(?<![\w.]){body}{ends})")

    def mark(match: re.Match[str]) -> str:
        if match.lastindex is None:
            return match[0]
        spelling = found[ordered[match.lastindex - 1]]
        if match[0] != text and _is_arithmetic(match[0], set(found.values()) - {spelling}):
            raise InputError(
                f"In {text!r}, {spelling} could be the parameter of that name, or arithmetic. "
                f"Put backticks around the name that you mean, as in `{spelling}`."
            )
        return f"`{spelling}`"

    return re.sub("|".join([*patterns, "`[^`]*`"]), mark, text)


def _is_arithmetic(text: str, names: set[str]) -> bool:
    try:
        Expression(text, names)
    except InputError:
        return False
    return True


def _refuse_unknown(marked: str, names: tuple[str, ...], choices: Sequence[str]) -> None:
    for token in TOKEN.finditer(marked):
        word = token[0].strip("`")
        if token["name"] and word not in names and word.rpartition(".")[2] not in BUILT_IN:
            whole = word + re.match(r"(\([^()]*\))?(\[[^]]*\])?", marked[token.end() :])[0].replace("`", "")  # type: ignore[index]
            if word in ("and", "or", "not"):
                raise InputError("Join comparisons by & or |, each in brackets, as in (a > 0) & (b > 0).")
            raise unknown("parameter or function" if "(" in whole else "parameter", whole, choices)


def _is_point(node: ast.AST) -> bool:
    match node:
        case ast.Compare(left=ast.Name(), ops=[ast.Eq() | ast.NotEq()]):
            return True
    return False
