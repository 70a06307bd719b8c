"""A document's figure, drawn by the function of its name. Any module of this package may hold such functions:

@drawing(WIDE)  # inches; or a function that takes the figure's values as keywords and gives them
def histogram(axes: Axes, edges: Array, heights: Array, name: str) -> None:
    label(axes, xlabel=name).stairs(heights, edges)

A figure of several panels divides `axes.get_subplotspec()` among them, or returns a matplotlib figure of its own.
"""

import importlib
import pkgutil
from collections.abc import Callable

from matplotlib.figure import Figure

from bayes_uq import document, plots
from bayes_uq.plots.style import PANEL, panel, style

Size = tuple[float, float] | Callable[..., tuple[float, float]]
Drawer = Callable[..., Figure | None]
DRAWINGS: dict[str, tuple[Drawer, Size]] = {}


def drawing(size: Size = PANEL) -> Callable[[Drawer], Drawer]:
    def register(function: Drawer) -> Drawer:
        if DRAWINGS.setdefault(function.__name__, (function, size))[0] is not function:
            raise ValueError(f"There is already a figure called {function.__name__}.")
        return function

    return register


@style()
def draw(figure: document.Figure) -> Figure:
    for module in pkgutil.iter_modules(plots.__path__):
        importlib.import_module(f"{plots.__name__}.{module.name}")
    function, size = DRAWINGS[figure.name]
    axes = panel(size(**figure.values) if callable(size) else size)
    drawn = function(axes, **figure.values) or axes.figure
    assert isinstance(drawn, Figure)
    return drawn
