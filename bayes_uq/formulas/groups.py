"""Group effects: an intercept or slopes that vary between the levels of a column, as in (1 + x | g)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.formulas.design import Design
from bayes_uq.formulas.parsing import Grouped, term_columns
from bayes_uq.formulas.terms import Term
from bayes_uq.tables import cells

MOST_EFFECTS = 20


class GroupTerm(Term):
    def __init__(self, stated: Grouped, columns: Sequence[str]) -> None:
        self.side, self.groups, self.correlated = stated.side, stated.groups, stated.correlated
        self.columns, self.name = term_columns(self.side, columns), ":".join(self.groups)
        self.label, self.suffix = f"({self.side} | {self.name})", f" | {self.name}"

    def learn(self, training: pd.DataFrame) -> Array:
        self.varying = Design(self.side, training)
        self.effects, self.factors, self._centre = self.varying.names, self.varying.factors, np.zeros(1)
        self.correlated &= len(self.effects) > 1
        if len(self.effects) > MOST_EFFECTS:
            raise InputError(
                f"{self.label} has {len(self.effects)} effects in each group, where the limit is {MOST_EFFECTS}."
            )
        _, self._known, self.levels = _combinations(training, self.groups)
        if len(self.levels) < 2:
            raise InputError(
                f"{self.name!r} has only one group, {self.levels[0]!r}, so nothing shows how groups differ. "
                f"Leave out {self.label}."
            )
        values = self.varying.matrix(training)
        if np.linalg.matrix_rank(values / np.maximum(np.abs(values).max(axis=0), 1e-300)) < values.shape[1]:
            raise InputError(f"The columns of {self.label} repeat each other, or one is 0 in every row. Remove one.")
        return np.sqrt(np.mean(np.square(values), axis=0))

    def centred(self, training: pd.DataFrame) -> Array:
        """Hold the intercept at the other columns' means, so that their origins do not matter; gives the new sizes."""
        values = self.varying.matrix(training)
        if self.varying.has_intercept:
            self._centre = np.append(0, values[:, 1:].mean(axis=0))
            self.to_user = np.eye(len(self.effects))
            self.to_user[0] -= self._centre
        return np.sqrt(np.mean(np.square(values - self._centre), axis=0))

    def design(self, frame: pd.DataFrame) -> tuple[Array | None, Array]:
        codes, combinations, _ = _combinations(frame, self.groups)
        known = self._known.get_indexer(combinations)
        places = np.append(np.where(known < 0, -1 - np.arange(len(known)), known), 0)[codes]
        places[codes < 0] = -1 - len(known) - np.arange(np.count_nonzero(codes < 0))  # each is a group of its own
        return places, self.varying.matrix(frame) - self._centre

    def keys(self, frame: pd.DataFrame) -> list[object]:
        return [(row,) if label is None else label for row, label in zip(frame.index, self.labels(frame), strict=True)]

    def labels(self, frame: pd.DataFrame) -> Array:
        """Each row's group in words; None where it has no label."""
        codes, _, labels = _combinations(frame, self.groups)
        return np.array([*labels, None], object)[codes]


def _combinations(frame: pd.DataFrame, groups: Sequence[str]) -> tuple[Array, pd.Index, tuple[str, ...]]:
    """Each row's combination of labels, or -1 if one is empty; and the combinations, as keys and in words."""
    parts = [pd.Categorical(frame[name]) for name in groups]
    whole = np.all([part.codes >= 0 for part in parts], axis=0)
    cells_of, codes = np.zeros(np.count_nonzero(whole), np.int64), np.full(len(frame), -1)
    for part in parts:
        cells_of = pd.factorize(cells_of * len(part.categories) + part.codes[whole], sort=True)[0]
    codes[whole], first = cells_of, np.zeros(cells_of.max(initial=-1) + 1, np.int64)
    first[cells_of] = np.flatnonzero(whole)
    texts = [[cells.level_of(level) for level in part.categories[part.codes[first]].tolist()] for part in parts]
    keys = ["\0".join(cell) for cell in zip(*texts, strict=True)]
    return codes, pd.Index(keys, dtype=object), tuple(key.replace("\0", ":") for key in keys)
