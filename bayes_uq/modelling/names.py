"""Names that PyMC, xarray and netCDF all accept."""

from collections.abc import Iterable
from itertools import product

RESERVED = ("chain", "draw", "row", "sample")
DIVISION_SLASH = "\u2215"  # looks like "/", which netCDF keeps for its groups


def element_names(name: str, labels: Iterable[Iterable[object]]) -> list[str]:
    """Each entry of an array with these labels along its axes, in C order: theta[a, 0]."""
    return [f"{name}[{', '.join(map(str, cell))}]" if cell else name for cell in product(*labels)]


def variable_names(names: Iterable[str]) -> list[str]:
    """The same names where possible; a reserved or repeated one gains an underscore."""
    taken = dict.fromkeys(RESERVED)
    for name in names:
        name = name.replace("/", DIVISION_SLASH).replace("::", ":_:")
        while name in taken or not name.strip("."):
            name += "_"
        taken[name] = None
    return list(taken)[len(RESERVED) :]
