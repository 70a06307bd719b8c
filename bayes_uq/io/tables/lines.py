"""Sets of a file's lines, as the user gives them and as messages name them: "14-17,20"."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError


@dataclass(frozen=True)
class Lines:
    spans: tuple[tuple[int, int], ...]  # first and last, counted from 1

    @classmethod
    def of(cls, given: str | int | Sequence[int], option: str) -> "Lines":
        parts = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        spans = []
        for piece in (piece for part in parts for piece in str(part).split(",")):
            found = re.fullmatch(r" *([1-9]\d{0,11})(?: *- *(\d{1,12}))? *", piece)
            if not found or int(found[2] or found[1]) < int(found[1]):
                raise InputError(f"{option} takes the numbers of lines, from 1, such as 14-17,20, not {given!r}.")
            spans.append((int(found[1]), int(found[2] or found[1])))
        return cls(tuple(spans))

    def holds(self, numbers: Array) -> Array:
        held = np.zeros(len(numbers), bool)
        for first, last in self.spans:
            held |= (first <= numbers) & (numbers <= last)
        return held

    @property
    def last(self) -> int:
        return max((last for _, last in self.spans), default=0)


def spell(numbers: Iterable[int]) -> str:
    """Rising line numbers in the form that `Lines.of` reads."""
    values = np.fromiter(numbers, int)
    runs = np.split(values, np.flatnonzero(np.diff(values) != 1) + 1)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def named(numbers: Sequence[int] | Array) -> str:
    return f"line{'s' * (len(numbers) > 1)} {spell(numbers)}"
