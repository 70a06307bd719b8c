"""The style of figures, and how they enter a page.

Draw inside `style()`, which also serves as a decorator:

    @style()
    def curve(x, y) -> Picture:
        axes = panel(xlabel="x")
        axes.plot(x, y)
        return embed(axes, "y against x")

Prefer several small pictures to one with many panels: `blocks.pictures` reflows them on a narrow screen.
"""

import base64
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogFormatter, NullFormatter

from bayes_uq.reporting.colours import CYCLE, GREY, INK, PALE

PANEL, SMALL, WIDE = (3.5, 2.8), (2.6, 1.7), (5.3, 3.2)  # inches; a page holds three, four and two abreast
PIXELS = 96  # to an inch, in CSS
RASTER_DPI = 130
DENSE = 1_500  # a layer with more points becomes pixels
LONGEST_LABEL = 40
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a column may be named "$ per kg"
    "svg.fonttype": "none",  # the browser sets the text, in whatever script
    "svg.hashsalt": "bayes_uq",
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=CYCLE),
    "axes.formatter.limits": (-4, 6),
    "grid.color": PALE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "date.converter": "concise",
}


@dataclass(frozen=True)
class Picture:
    svg: str = field(repr=False)
    alt: str
    width: int  # in CSS pixels
    height: int

    @property
    def source(self) -> str:
        """As an image of its own, its ids cannot clash with another's, and it can neither run nor fetch."""
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()


@contextmanager
def style() -> Iterator[None]:
    """Our style over matplotlib's defaults. The user's own settings return afterwards."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_figure(size: tuple[float, float] = PANEL) -> Figure:
    """A figure that pyplot does not know, so there is nothing to close."""
    return Figure(size, layout="constrained")


def panel(size: tuple[float, float] = PANEL, **labels: str) -> Axes:
    """The one panel of a new figure, with any of `title`, `xlabel` and `ylabel`."""
    axes = new_figure(size).add_subplot()
    axes.set(**{key: short(text) for key, text in labels.items()})
    return axes


def short(text: object, most: int = LONGEST_LABEL) -> str:
    """A label on one line, with its middle left out if it would crowd out the plot."""
    line = " ".join(str(text).split())
    return line if len(line) <= most else f"{line[: most // 2]}…{line[1 - (most + 1) // 2 :]}"


@style()
def embed(drawn: Figure | Axes, alt: str) -> Picture:
    figure = drawn.get_figure(root=True)
    assert figure is not None
    for axes in figure.axes:
        _plain_logarithms(axes)
        layers: list[Line2D | Collection] = [*axes.lines, *axes.collections]
        for layer in layers:
            if _points(layer) > DENSE:
                layer.set_rasterized(True)
    text = io.StringIO()
    figure.savefig(text, format="svg", dpi=RASTER_DPI, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    if figure.canvas.manager is not None:
        from matplotlib import pyplot

        pyplot.close(figure)
    svg = text.getvalue()
    svg = NOT_XML.sub("\ufffd", svg[svg.index("<svg") :])
    svg = re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d\d)\d+|\n", r"\1", path[0]), svg)
    width, height = (round(PIXELS * inches) for inches in figure.get_size_inches())
    return Picture(svg, alt, width, height)


def _points(layer: Line2D | Collection) -> int:
    if isinstance(layer, Line2D):
        return len(layer.get_xydata())  # type: ignore[arg-type]
    return len(layer.get_offsets()) + sum(map(len, layer.get_paths()))  # type: ignore[arg-type]


def _plain_logarithms(axes: Axes) -> None:
    """A logarithmic axis writes its ticks as mathtext, which the style turns off."""
    for axis in (axes.xaxis, axes.yaxis):
        if isinstance(axis.get_major_formatter(), LogFormatter):
            low, high = sorted(axis.get_view_interval())
            digits = "1" if low <= 0 or high > 100 * low else "125" if high > 4 * low else "123456789"
            plain = FuncFormatter(lambda v, _, shown=digits: f"{v:g}" if f"{abs(v):e}"[0] in "0" + shown else "")
            axis.set_major_formatter(plain)
            axis.set_minor_formatter(NullFormatter() if digits == "1" else plain)
