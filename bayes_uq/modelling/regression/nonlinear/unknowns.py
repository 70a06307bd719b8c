"""A nonlinear formula as the user states it: the expression, and each unknown's start or prior."""

import ast
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_uq import limits
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.formulas import expressions
from bayes_uq.formulas.expressions import find_name, quoted, tokens
from bayes_uq.formulas.parsing import parse_formula
from bayes_uq.modelling.priors.compiled import Prior, known_arguments, read_call
from bayes_uq.tables.cells import is_number

type Unknowns = Mapping[str, float | str]

UNKNOWNS = limits.Limit("unknowns in one formula", 30)
EXAMPLE = "{'Vm': 200, 'K': 'LogNormal(-3, 1)'}"
ONE_SD = np.array([0.841, 0.5, 0.159])  # the chances of exceeding a normal's mean less one sd, its mean, and one more
CONSTANTS = ("pi", "np.pi", "numpy.pi", "math.pi", "True", "False")


@dataclass(frozen=True)
class Unknown:
    """Its predictor is the unknown itself, or its logarithm if it is `positive`. The numbers are on that scale."""

    name: str
    start: float
    prior: str = "Flat"
    positive: bool = False
    centre: float = 0.0  # of a normal that stands in for the prior while the mode is searched for
    spread: float = math.inf

    @classmethod
    def of(cls, name: str, stated: float | str, prior: str | None) -> "Unknown":
        """`prior` is that which `priors` has for it, if any."""
        start, text = (None, stated) if isinstance(stated, str) else (stated, prior or "Flat")
        call = read_call(text, name)
        positive = known_arguments(*call, False) is None and known_arguments(*call, True) is not None
        read = Prior.read(text, name, positive)
        if start is None and not read.proper:
            raise InputError(
                f"A flat prior gives {name!r} no place to start from. Give it a number in unknowns, and any flat "
                "prior in priors."
            )
        if start is not None and positive:
            if start <= 0:
                raise InputError(f"The prior {text!r} makes {name!r} positive, so it cannot start from {start:g}.")
            start = math.log(start)
        centre, spread = normal_like(read)
        return cls(name, centre if start is None else start, text, positive, centre, spread)

    @property
    def label(self) -> str:
        """That of its predictor."""
        return f"log_{self.name}" if self.positive else self.name


def normal_like(prior: Prior) -> tuple[float, float]:
    """The mean and sd of a normal that is like a prior, on the scale of its predictor."""
    if not prior.proper:
        return 0.0, math.inf
    low, centre, high = prior.exceeded(ONE_SD).tolist()
    return centre, (high - low) / 2


def checked_unknowns(given: Any) -> dict[str, float | str]:
    """Each as a number or as a prior's text."""
    if not isinstance(given, Mapping) or not given:
        raise InputError(
            f"unknowns gives each unknown a number to start from or a prior, as in {EXAMPLE}, unlike {given!r:.60}."
        )
    UNKNOWNS.check(len(given))
    checked: dict[str, float | str] = {}
    for name, value in given.items():
        if not isinstance(name, str) or not re.fullmatch(expressions.BARE_NAME, name):
            raise InputError(f"An unknown's name is one word, such as 'Vm' or 'k_1', unlike {name!r}.")
        with suppress(ValueError):
            value = float(value) if isinstance(value, str) else value
        if not (isinstance(value, str) or (is_number(value) and math.isfinite(value))):
            raise InputError(
                f"The unknown {name!r} takes a finite number to start from, or a prior such as 'Normal(0, 1)', "
                f"not {value!r:.40}."
            )
        checked[name] = value if isinstance(value, str) else float(value)
    return checked


def read_unknowns(stated: Unknowns, priors: Any) -> tuple[Unknown, ...]:
    """One that has a start can have a prior in `priors`, by its name or by "*"."""
    given = priors if isinstance(priors, Mapping) else {}
    for name in (name for name in stated if name in given and isinstance(stated[name], str)):
        raise InputError(
            f"{name!r} has a prior in both unknowns and priors. Keep one, or give unknowns a start for it."
        )
    return tuple(Unknown.of(name, value, given.get(name, given.get("*"))) for name, value in stated.items())


def read_formula(formula: str, columns: Iterable[str], unknowns: Iterable[str]) -> tuple[str, ast.expr]:
    """A linear formula with the same response and columns, by which the rows are read; and the expression's tree."""
    columns, unknowns = tuple(columns), tuple(unknowns)
    cuts = [token.start() for token, _ in tokens(formula) if token[0] == "~"]
    if len(cuts) != 1 or not (right := formula[cuts[0] + 1 :].strip()):
        raise InputError(
            f"A nonlinear formula has a response, one ~ and an expression, as in 'y ~ a * exp(b * x)', not {formula!r}."
        )
    for name in (name for name in unknowns if find_name(name, columns) is not None):
        raise InputError(f"{name!r} is both an unknown and a column of the data. Give the unknown another name.")
    if re.search(r"\(\s*[^()<>=]*\|[^()<>=]*\)", right):
        raise InputError(
            f"Group effects belong to an unknown, as in formulas={{{unknowns[0]!r}: '1 + (1 | g)'}}, and not in the "
            f"expression {right!r}."
        )
    for name in _strays(right, (*columns, *unknowns)):
        error = unknown("column or unknown", name, (*columns, *unknowns))
        raise InputError(f"{error} If it is to be estimated, add it to unknowns.")
    tree = expressions.parse(right, (*columns, *unknowns))
    expressions.check(tree, (*columns, *unknowns))
    used = expressions.names_in(tree)
    if idle := [name for name in unknowns if name not in used]:
        raise InputError(f"The expression {right!r} does not use {listing(idle)}. Remove that from unknowns.")
    if (response := find_name(formula[: cuts[0]].strip(), columns)) in used:
        raise InputError(f"The response {response!r} is also in its own expression, {right!r}. Remove it there.")
    terms = " + ".join(quoted(name) for name in used if name not in unknowns)
    return f"{formula[: cuts[0]]}~ {terms or 1}", tree


def check_linear(formula: str, columns: Iterable[str]) -> None:
    """A formula without unknowns. Its error points to them if it looks like arithmetic on names that are no columns."""
    columns = tuple(columns)
    try:
        parse_formula(formula, columns)
    except InputError as error:
        right, strays = str(formula).partition("~")[2], []
        with suppress(InputError):
            strays = _strays(right, columns)
        if not (strays and re.search(r"[*/^]|\b(exp|sqrt|sin|cos|tanh)\(", right)):
            raise
        raise InputError(
            f"{error} If {listing(strays)} {'are' if strays[1:] else 'is'} to be estimated in a nonlinear formula, "
            f"give each a start or a prior, as in unknowns={dict.fromkeys(strays, 1)} (--unknown {strays[0]}=1)."
        ) from None


def _strays(text: str, names: tuple[str, ...]) -> list[str]:
    """The names in a text that are none of these, and no function, keyword or constant."""
    found = [token for token, _ in tokens(text)]
    pairs = zip(found, [*(token[0] for token in found[1:]), ""], strict=False)
    named = (token[0] for token, following in pairs if token["name"] and following not in ("(", "="))
    return list(dict.fromkeys(n.strip("`") for n in named if n not in CONSTANTS and find_name(n, names) is None))
