"""The stand-in for a model of which only draws are known, because another tool made them."""

from collections.abc import Iterable, Mapping
from typing import Any, cast

from bayes_uq.arrays import Array
from bayes_uq.modelling.names import element_names
from bayes_uq.modelling.parts import BaseModel, HasParameters

type Cell = tuple[str, ...]  # an entry's label on each axis of its variable


class DrawsOnly(HasParameters):
    """theta is the parameters themselves. `cells` gives each variable's entries, in the order of theta.

    `dims` names a variable's axes, where the source did. `undefined` holds the entries that theta leaves out for NaN
    or infinite draws, and `maybe_weights` the parameters that could be the draws' weights.
    """

    maybe_weights: tuple[str, ...] = ()

    def __init__(
        self,
        cells: dict[str, list[Cell]],
        source: str,
        notes: Iterable[str] = (),
        stored: Any = None,
        dims: Mapping[str, tuple[str, ...]] = {},
        undefined: Iterable[str] = (),
    ) -> None:
        self.response, self.notes, self.stored = source, tuple(notes), stored
        self.cells, self.dims, self.undefined = cells, dims, dict.fromkeys(undefined)
        names = (cell_name(name, cell) for name, own in cells.items() for cell in own)
        self.parameter_names = tuple(name for name in names if name not in self.undefined)
        self.size = len(self.parameter_names)

    def in_a_fit(self) -> BaseModel:
        """Itself, under the type that a fit gives its model. The other parts are asked for at run time."""
        return cast(BaseModel, self)

    def parameters(self, theta: Array) -> Array:
        return theta

    def statement(self) -> list[str]:
        return [f"Draws of {self.size:,} parameters from {self.response}"]

    def prior_lines(self) -> list[str]:
        return ["not known"]

    def rows_line(self) -> str:
        return "The model itself is not known"


def cell_name(name: str, cell: Cell) -> str:
    return element_names(name, [[label] for label in cell])[0]
