"""The stated limits on input, checked before memory is taken. docs/limits.md lists them."""

from dataclasses import dataclass
from numbers import Integral

from bayes_uq.errors import InputError


@dataclass(frozen=True)
class Limit:
    what: str
    most: int

    def check(self, value: float) -> None:
        if value > self.most:
            raise InputError(f"Too many {self.what}: {value:,.0f}, where the limit is {self.most:,}.")


def whole(name: str, value: object, least: int, most: int | None = None) -> int:
    """The value as an int, if it is a whole number in this range. True and 2.0 are none."""
    count = int(value) if isinstance(value, Integral) and not isinstance(value, bool) else None
    if count is not None and least <= count and (most is None or count <= most):
        return count
    end = "up" if most is None else f"to {most:,}"
    raise InputError(f"{name} is a whole number from {least:,} {end}, not {value!r}.")


FILE_BYTES = Limit("bytes in a data file", 2**31)
ROWS = Limit("rows", 10_000_000)
DESIGN_COLUMNS = Limit("design columns", 1_000)
DESIGN_CELLS = Limit("cells in the design (rows times columns)", 250_000_000)
COLUMNS = Limit("columns in a data file", 10_000)
CELLS = Limit("cells in a data file", DESIGN_CELLS.most)
DEGREE = Limit("degrees in a polynomial or spline", 30)
CLASSES = Limit("classes in the response", 50)
PARAMETERS = Limit("parameters", 2_000)
EFFECTS = Limit("effects of groups", 250_000)
OTHER_EFFECTS = Limit("parameters beside the effects of the largest grouping", 6_000)
DRAWS = Limit("draws", 1_000_000)
DRAW_CELLS = Limit("values to hold (draws times parameters or rows)", 100_000_000)
FORMULA_LENGTH = Limit("characters in a formula", 20_000)
FORMULA_NESTING = Limit("levels of nesting in a formula", 20)


def check_table(rows: int, columns: int) -> None:
    ROWS.check(rows)
    COLUMNS.check(columns)
    CELLS.check(rows * columns)
