"""A document's figure, drawn by the function of its name. Any module of this package may hold such functions:

@drawing(WIDE)  # inches; or a function that takes the figure's values as keywords and gives them
def histogram(axes: Axes, edges: Array, heights: Array, name: str) -> None:
    label(axes, xlabel=name).stairs(heights, edges)

The Axes may be the user's, in the user's style. So a function draws on them alone, and sets no size of type in points.
"""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import AutoLocator, FuncFormatter, LogFormatter, NullFormatter
from matplotlib.transforms import Bbox, ScaledTranslation

from bayes_uq import document, plots
from bayes_uq.plots.lettering import as_written
from bayes_uq.plots.style import PANEL, WIDE, style

Size = tuple[float, float] | Callable[..., tuple[float, float]]
Drawer = Callable[..., None]
DRAWINGS: dict[str, tuple[Drawer, Size]] = {}
MARGIN, DIGIT = 5, 0.076  # points; inches
RULER = RendererAgg(1, 1, 72)  # matplotlib remembers the sizes of texts for as long as their renderer lives
SHEET = 7.6  # inches: the width that a few panels may fill


def drawing(size: Size = PANEL) -> Callable[[Drawer], Drawer]:
    def register(function: Drawer) -> Drawer:
        if DRAWINGS.setdefault(function.__name__, (function, size))[0] is not function:
            raise ValueError(f"There is already a figure called {function.__name__}.")
        return function

    return register


@cache
def _drawings() -> dict[str, tuple[Drawer, Size]]:
    for module in pkgutil.iter_modules(plots.__path__):
        importlib.import_module(f"{plots.__name__}.{module.name}")
    return DRAWINGS


def size_of(figure: document.Figure) -> tuple[float, float]:
    size = _drawings()[figure.name][1]
    return size(**figure.values) if callable(size) else size


def draw_on(axes: Axes, figure: document.Figure) -> str:
    """Returns the letters that no font has. Text that was on the Axes before is left as it is."""
    before = {text: text.get_text() for text in _texts(axes)}
    _drawings()[figure.name][0](axes, **figure.values)
    return as_written(text for text in _texts(axes) if text.get_text() != before.get(text, ""))


def _texts(axes: Axes) -> list[Text]:
    """Without asking for ticks that do not exist yet, which takes long."""
    texts = [child for child in axes.get_children() if isinstance(child, Text)]
    for axis in (axes.xaxis, axes.yaxis):
        texts += [axis.label, *(tick.label1 for tick in vars(axis).get("majorTicks", ()))]
    if legend := axes.get_legend():
        texts += legend.get_texts()
    return texts + [text for child in axes.child_axes for text in _texts(child)]  # type: ignore[arg-type]


def sheet(figures: Sequence[document.Figure], make: Callable[..., Figure], scale: float = 1) -> list[Axes]:
    """Empty panels for the figures, in rows, on a new matplotlib figure from `make`."""
    sizes = np.array([size_of(figure) for figure in figures]) * scale
    width = sizes[:, 0].max()
    columns = min(len(figures), max(1, int(SHEET * scale / width)) + (len(figures) > 8))
    heights = [sizes[start : start + columns, 1].max() for start in range(0, len(figures), columns)]
    whole = make(figsize=(width * columns, sum(heights)), layout="constrained")
    grid = whole.add_gridspec(len(heights), columns, height_ratios=heights)
    return [whole.add_subplot(grid[place]) for place in range(len(figures))]


def finished(places: Sequence[Axes]) -> Figure:
    """The figure of a sheet in our style, once its panels are drawn."""
    whole = places[0].get_figure(root=True)
    assert whole is not None
    for axes in places:
        plain_logarithms(axes)
        _raise_title(axes)
    ConstrainedLayoutEngine().execute(whole)
    whole.set_layout_engine("none")
    for axes in places:
        thin_ticks(axes)
    return whole


@style()
def draw(figure: document.Figure, large: bool = False) -> Figure:
    """One panel in our style. One measurement lays it out, at a fraction of the cost of a constrained layout."""
    width, height = size_of(figure)
    whole = Figure((WIDE[0], height + WIDE[1] - PANEL[1]) if large and width < WIDE[0] else (width, height), dpi=72)
    axes = whole.add_subplot()
    draw_on(axes, figure)
    plain_logarithms(axes)
    for axis in (axes.xaxis, axes.yaxis):
        if isinstance(locator := axis.get_major_locator(), AutoLocator):
            locator.set_params(nbins=5)  # so that the ticks measured are the ticks drawn
    _raise_title(axes)
    inner, outer = axes.bbox.frozen(), _extent(axes)
    start = (inner.p0 - outer.p0 + MARGIN) / whole.bbox.p1
    end = 1 - (np.maximum(outer.p1 - inner.p1, (2 * MARGIN, 0)) + MARGIN) / whole.bbox.p1
    axes.set_position((*start, *np.maximum(end - start, 0.1)))
    thin_ticks(axes)
    return whole


def _extent(axes: Axes) -> Bbox:
    """The Axes with their lettering. The axis labels are pinned, or every drawing would measure the ticks again."""
    inner, boxes = axes.bbox, [axes.bbox]
    for k, axis in enumerate((axes.xaxis, axes.yaxis)):
        axis.set_label_coords(0.5, 0.5)
        axis.label.set_visible(False)
        boxes.append(ticks := axis.get_tightbbox(RULER) or inner)
        away = (min(ticks.p0[1 - k] - inner.p0[1 - k], 0) - axis.labelpad) / 72
        shift = ScaledTranslation(away * k, away * (1 - k), axes.figure.dpi_scale_trans)
        axis.set_label_coords(0.5 * (1 - k), 0.5 * k, axes.transAxes + shift)
        axis.label.set_visible(True)
    boxes += [box for child in axes.child_axes if (box := child.get_tightbbox(RULER))]
    above = [text for text in (axes.xaxis.label, *axes.get_children()) if isinstance(text, Text) and text.get_text()]
    heights = [own.get_window_extent(RULER) for own in (*above, axes.get_legend()) if own and own not in axes.texts]
    boxes += [Bbox([[inner.x0, box.y0], [inner.x1, box.y1]]) for box in heights]
    if axes.get_ylabel():
        boxes.append(Bbox([[axes.yaxis.label.get_window_extent(RULER).x0, inner.y0], inner.p1]))
    return Bbox.union(boxes)


def _raise_title(axes: Axes) -> None:
    """Above a factor such as 1e6 at the top of the y axis, since our style pins titles."""
    formatter, title = axes.yaxis.get_major_formatter(), axes.get_title("left")
    if title and not axes.get_legend() and formatter.format_ticks([*axes.get_yticks()]) and formatter.get_offset():
        axes.set_title(title, loc="left", pad=16)


def thin_ticks(axes: Axes) -> None:
    """Fewer numbers along the x axis, where long ones would touch."""
    locator, (low, high) = axes.xaxis.get_major_locator(), sorted(axes.get_xlim())
    if not isinstance(locator, AutoLocator):
        return
    for bins in (4, 3, 2):
        ticks = list(locator())
        longest = max(map(len, axes.xaxis.get_major_formatter().format_ticks(ticks)))
        if axes.bbox.width / axes.figure.dpi * (ticks[1] - ticks[0]) / (high - low) > DIGIT * (longest + 1):
            return
        locator.set_params(nbins=bins)


def plain_logarithms(axes: Axes) -> None:
    """A logarithmic axis writes its ticks as mathtext, which our style turns off."""
    for axis in (axes.xaxis, axes.yaxis):
        if isinstance(axis.get_major_formatter(), LogFormatter):
            low, high = sorted(axis.get_view_interval())
            digits = "1" if low <= 0 or high > 100 * low else "125" if high > 4 * low else "123456789"
            plain = FuncFormatter(lambda v, _, shown=digits: f"{v:g}" if f"{abs(v):e}"[0] in "0" + shown else "")
            axis.set_major_formatter(plain)
            axis.set_minor_formatter(NullFormatter() if digits == "1" else plain)
            if digits == "1":
                axis.minorticks_off()
