"""What s() and gp() share: a curve for each level of `by`, on a basis that grows until the data ask for no more."""

import ast
import copy
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import chdtri

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, unknown
from bayes_uq.formulas import expressions
from bayes_uq.formulas.terms import BasisTerm, Term
from bayes_uq.tables.cells import is_number, level_of

MOST_CURVES = 30  # levels of `by`
FEWEST_FUNCTIONS = 4
RIPPLE_CHANCE = 1e-4


@dataclass(frozen=True)
class Resolved:
    """A curve at the hyperparameters' mode, on its own rows."""

    x: Array  # (row, input)
    slopes: Array  # of each row's log likelihood in its predictor
    weight: float  # their total curvature
    freedom: float  # the effective number of its weights
    hypers: Array  # (point, hyper): the logarithms of its sd and lengths, at the mode and then at plausible others


class Curve(BasisTerm):
    allowed: ClassVar[tuple[str, ...]]  # options, beside `by` and `k`
    most_inputs: ClassVar[int]
    most_functions: int
    resolution: list[float]  # all that sets the basis, beside the training rows
    period: float | None = None
    listed = False
    straight = False  # whether a line comes with it, as a fixed effect
    level: str | None = None  # of `by`
    _training: tuple[Any, Any] = None, None

    def __init__(self, call: ast.Call, names: tuple[str, ...]) -> None:
        label, name = expressions.spell(call), expressions.spell(call.func)
        for option in {str(item.arg) for item in call.keywords} - {"by", "k", *self.allowed}:
            raise unknown(f"option of {name}() called", option, ["by", "k", *self.allowed])
        if len(call.args) > self.most_inputs:
            raise InputError(
                f"{label!r} has {len(call.args)} inputs. s() takes one and gp() one or two; options need their names, "
                "as in s(x, k=10)."
            )
        by = [item.value for item in call.keywords if item.arg == "by"]
        match by:
            case [ast.Call(func=ast.Name(id="C"), args=[column], keywords=[])]:  # it is taken as a factor anyway
                by = [column]
        super().__init__(ast.Call(call.func, call.args, [item for item in call.keywords if item.arg != "by"]), names)
        self.label, self.effects, self.numbers = label, (label,), self.columns
        self.by = expressions.column_of(by[0]) if by else None
        if by:
            expressions.check(by[0], names)
            if self.by is None or self.by in self.columns:
                raise InputError(f"In {label!r}, by must name another column, whose levels each get a curve.")
            self.columns, self.factors = (*self.columns, self.by), (self.by,)
        if "k" in self.options:
            limits.whole(f"In {label!r}, k", self.options["k"], FEWEST_FUNCTIONS, self.most_functions)

    def positive_option(self, name: str) -> float | None:
        value = self.options.get(name)
        if value is not None and not (is_number(value) and 0 < value < np.inf):
            raise InputError(f"In {self.label!r}, {name} must be a number above 0, not {value!r}.")
        return value

    def fixed(self, spelt: Mapping[tuple[bool, str], str]) -> list[str]:
        return [] if self.by is None else [spelt.get((True, by := expressions.quoted(self.by)), by)]

    def parts(self, training: pd.DataFrame) -> list[Term]:
        if self.by is None:
            return [self]
        levels = [level_of(level) for level in training[self.by].cat.categories]
        if len(levels) > MOST_CURVES:
            raise InputError(
                f"{self.label!r} would give a curve to each of {len(levels):,} levels, where the limit is "
                f"{MOST_CURVES}. by takes a factor; for two numbers write gp(x, z), and for many groups s(x) + (x | g)."
            )
        parts = [copy.copy(self) for _ in levels]
        for part, level in zip(parts, levels, strict=True):
            part.level, part.label = level, f"{self.label}[{level}]"
            part.effects = (part.label,)
        return list(parts)

    def rows_of(self, frame: pd.DataFrame) -> Array:
        """Which rows have this curve."""
        return np.ones(len(frame), bool) if self.by is None else (frame[self.by] == self.level).to_numpy()

    def inputs(self, frame: pd.DataFrame) -> Array:
        """Sizing a basis asks for the training rows' many times."""
        return self._training[1] if frame is self._training[0] else super().inputs(frame)

    def learn(self, training: pd.DataFrame) -> Array:
        """Each basis gives its curve a variance of 1, so the sd is the curve's typical size."""
        self._training = training, (x := self.inputs(training))
        for argument, column in zip(self.arguments, x.T, strict=True):
            if (count := len(pd.unique(column))) < 3:
                raise InputError(
                    f"{self.label!r} needs at least 3 distinct values of {expressions.spell(argument)}, but has "
                    f"{count}. Use it as a plain term."
                )
        self._state: dict[str, Any] = {}
        self.low, self.range = x.min(axis=0), np.ptp(x, axis=0)
        self.levels = tuple(str(j + 1) for j in range(self.build((x - self.low) / self.range)))
        return np.ones(1)

    def design(self, frame: pd.DataFrame) -> tuple[Array | None, Array]:
        limits.DESIGN_CELLS.check(len(frame) * len(self.levels))
        basis = super().design(frame)[1]
        return None, basis if self.by is None else basis * self.rows_of(frame)[:, None]

    @abstractmethod
    def build(self, x: Array) -> int:
        """Make the basis at `resolution`, from (row, input) values that span 0 to 1; gives its size."""

    @abstractmethod
    def finer(self, evidence: Resolved) -> list[float]:
        """The resolution that this fit asks for, which may be the present one."""

    @abstractmethod
    def within_limit(self, resolution: list[float]) -> list[float]:
        """The nearest that has no more than `most_functions`."""

    @abstractmethod
    def looser(self) -> list[list[float]]:
        """Steps in the logarithms of its sd and lengths, from the usual start to others that allow quicker waves."""

    def left_over(self, frame: pd.DataFrame, slopes: Array) -> bool:
        """Whether the residuals may hold waves that this basis could follow."""
        rows, functions = self.rows_of(frame), round(len(self.levels) ** (1 / len(self.arguments)))
        return any(self.rippled(x, slopes[rows], max(2, functions // 4), 0.01) for x in self.inputs(frame)[rows].T)

    def rippled(self, x: Array, slopes: Array, functions: int, chance: float = RIPPLE_CHANCE) -> bool:
        """Whether the residuals, as the log likelihood's slopes, run in waves too short for so many functions."""
        ranks = np.unique(x % self.period if self.period else x, return_inverse=True)[1]
        for bins in (2 * functions, 4 * functions, 8 * functions):
            if bins <= ranks.max() + 1 and 2 * bins <= len(x):
                cells = ranks * bins // (ranks.max() + 1)
                squares = np.square(np.bincount(cells, slopes)) / (np.bincount(cells, np.square(slopes)) + 1e-300)
                if squares.sum() > chdtri(bins, chance):
                    return True
        return False
