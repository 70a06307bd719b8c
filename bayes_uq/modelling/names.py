"""Names that PyMC, xarray and netCDF all accept."""

from collections.abc import Iterable

RESERVED = ("chain", "draw", "row", "sample")
DIVISION_SLASH = "\u2215"  # looks like "/", which netCDF keeps for its groups


def variable_names(names: Iterable[str]) -> list[str]:
    """The same names where possible; a reserved or repeated one gains an underscore."""
    taken = dict.fromkeys(RESERVED)
    for name in names:
        name = name.replace("/", DIVISION_SLASH).replace("::", ":_:")
        while name in taken or not name.strip("."):
            name += "_"
        taken[name] = None
    return list(taken)[len(RESERVED) :]
