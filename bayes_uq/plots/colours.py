"""One colour for each method, from the colour-blind-safe palettes of Okabe and Ito, and of Paul Tol."""

import zlib

from bayes_uq.methods.importance import CORRECTED

INK, GREY, PALE, ALERT = "#1f2933", "#66727f", "#e4e7eb", "#b3261e"
BLUE, ORANGE, GREEN, VERMILION, PINK, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
INDIGO, WINE, OLIVE, TEAL, PURPLE = "#332288", "#882255", "#999933", "#44aa99", "#aa4499"
CYCLE = (BLUE, ORANGE, GREEN, VERMILION, PINK, SKY, INDIGO, OLIVE)  # for things other than methods
METHODS = {
    "nuts": BLUE,
    "pymc-nuts": "#004488",
    "laplace": ORANGE,
    "nested-laplace": "#ee7733",
    "empirical-bayes": "#662288",
    "bootstrap": GREEN,
    "two-stage-bootstrap": WINE,
    "bayesian-bootstrap": SKY,
    "parametric-bootstrap": OLIVE,
    "anchored-ensemble": "#117733",
    "meanfield": VERMILION,
    "meanfield-centred": "#994455",
    "fullrank": PINK,
    "pathfinder": TEAL,
    "deep-ensemble": "#bb5566",
    "mc-dropout": PURPLE,
    "swag": INDIGO,
    "last-layer-laplace": "#997700",
}
OTHERS = ("#661100", "#6699cc", "#cc6677", "#555555")
DARKER = 0.6


def colour(method: str) -> str:
    """The same in every report. A method corrected by PSIS has a darker shade of its own colour."""
    if method.endswith(CORRECTED):
        channels = bytes.fromhex(colour(method.removesuffix(CORRECTED))[1:])
        return "#" + bytes(round(channel * DARKER) for channel in channels).hex()
    return METHODS.get(method) or OTHERS[zlib.crc32(method.encode()) % len(OTHERS)]
