"""A right side's design matrix, with formulaic's columns, names and order."""

from collections import Counter
from collections.abc import Iterable
from functools import reduce
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import InputError, listing
from bayes_uq.formulas.codings import Coding, Levels, coding_for, refuse_not_finite
from bayes_uq.formulas.expressions import Values, as_factor
from bayes_uq.formulas.parsing import expand, term_columns

type Coded = tuple[Coding, bool]  # a coding, reduced or not
type Block = tuple[Coded, ...]  # their product

ROW_BLOCK_CELLS = 4_000_000  # 32 MB of the matrix at a time bounds the temporaries


class Design:
    """The terms of a right side, frozen on the training rows: levels, knots, centres and scales."""

    def __init__(self, terms: str, training: pd.DataFrame) -> None:
        expanded = expand(terms, tuple(training.columns))
        if not expanded:
            raise InputError(f"The terms {terms!r} leave no column. Use '1' for an intercept alone.")
        self._columns = term_columns(terms, training.columns)
        rows = self._arrays(training)
        variables = dict.fromkeys(variable for term in expanded for variable in term)
        with np.errstate(all="ignore"):
            codings = {variable: coding_for(variable, rows) for variable in variables}
            self.blocks = _full_rank([codings[variable] for variable in term] for term in expanded)
            self.names = _names(self.blocks, len(training))
            self._parts = tuple(dict.fromkeys(part for block in self.blocks for part in block))
            for coding, reduced in self._parts:
                coding.learn(rows, reduced)
        self.has_intercept = expanded[0] == ()
        declared = {coding.column for coding in codings.values() if isinstance(coding, Levels)}
        self.factors = tuple(n for n in self._columns if n in declared or as_factor(n, rows) is not None)

    @property
    def degrees(self) -> Array:
        """For each column, how many variables it is the product of."""
        widths = [prod(len(coding.names(reduced)) for coding, reduced in block) for block in self.blocks]
        return np.repeat([len(block) for block in self.blocks], widths)

    def matrix(self, frame: pd.DataFrame) -> Array:
        """(row, column) in Fortran order, for complete rows as from `training_rows` or `new_rows`."""
        if not self._parts:
            return np.ones((len(frame), 1))
        limits.DESIGN_CELLS.check(len(frame) * len(self.names))
        arrays = self._arrays(frame)
        matrix = np.empty((len(frame), len(self.names)), order="F")
        with np.errstate(all="ignore"):
            for rows in blocks(len(frame), len(self.names), ROW_BLOCK_CELLS):
                self._fill(matrix[rows], {name: array[rows] for name, array in arrays.items()})
        return matrix

    def _arrays(self, frame: pd.DataFrame) -> dict[str, Array | pd.Categorical]:
        arrays = {name: column.array for name, column in frame.items() if name in self._columns}
        factors = {name: as_factor(name, arrays) for name in self._columns}
        return {name: np.asarray(arrays[name]) if f is None else f for name, f in factors.items()}

    def parts(self, frame: pd.DataFrame) -> dict[Coded, Array]:
        """The (row, column) values whose products make the matrix."""
        with np.errstate(all="ignore"):
            return self._values(self._arrays(frame))

    def _values(self, rows: Values) -> dict[Coded, Array]:
        return {(coding, reduced): coding.columns(rows, reduced) for coding, reduced in self._parts}

    def _fill(self, matrix: Array, rows: Values) -> None:
        values, start = self._values(rows), 0
        for block in self.blocks:
            columns = interaction(values[part] for part in block)
            matrix[:, start : start + columns.shape[1]] = columns
            start += columns.shape[1]
        for index in np.flatnonzero(~np.isfinite(matrix).all(axis=0)):
            refuse_not_finite(self.names[index], matrix[:, index], rows)


def interaction(parts: Iterable[Array]) -> Array:
    """Every product of one column from each (row, column) part; of no parts, a single 1."""
    parts = list(parts)
    return reduce(_interact, parts) if parts else np.ones((1, 1))


def _interact(left: Array, right: Array) -> Array:
    """Each column of `left` times each of `right`, with `left` varying fastest."""
    return (right[:, :, None] * left[:, None, :]).reshape(len(left), -1)


def _names(design: list[Block], rows: int) -> tuple[str, ...]:
    parts = [[coding.names(reduced) for coding, reduced in block] for block in design]
    width = sum(prod(map(len, block)) for block in parts)
    limits.DESIGN_COLUMNS.check(width)
    limits.DESIGN_CELLS.check(width * rows)
    names = [":".join(cell[::-1]) or "Intercept" for block in parts for cell in product(*block[::-1])]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Two coefficients would be named {listing(repeated)}. Rename that column.")
    return tuple(names)


def _full_rank(terms: Iterable[list[Coding]]) -> list[Block]:
    """Choose full or reduced codings so that no term repeats what earlier ones span.

    This is patsy's rule, as formulaic applies it. A coding that spans the intercept is (1 + reduced),
    so a term is a sum of products; those already present are dropped, and the rest are merged again.
    """
    spanned: set[frozenset[tuple[Coding, bool]]] = set()
    design = []
    for term in terms:
        limits.DESIGN_COLUMNS.check(min(prod(max(len(c.names(False)), 1 + c.spans_intercept) for c in term), 1e18))
        choices = [[((c, True),), ()] if c.spans_intercept else [((c, False),)] for c in term]
        new = [block for choice in product(*choices) if frozenset(block := sum(choice, ())) not in spanned]
        spanned.update(map(frozenset, new))
        limits.DESIGN_COLUMNS.check(len(spanned))
        design += _merged(new)
    return design


def _merged(parts: list[Block]) -> list[Block]:
    """Apply A + A:(reduced b) = A:(full b) until it applies no more."""
    merged: list[Block] = []
    for block in sorted(parts, key=len):
        for other in merged:
            extra = [part for part in block if part not in other]
            if len(other) == len(block) - 1 and len(extra) == 1 and extra[0][1]:
                whole = tuple((coding, reduced and coding is not extra[0][0]) for coding, reduced in block)
                merged = _merged([*(kept for kept in merged if kept != other), whole])
                break
        else:
            merged.append(block)
    return merged
