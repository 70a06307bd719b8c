"""The style of figures, and the panels that they are drawn on."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_uq.plots.colours import CYCLE, GREY, INK, PALE
from bayes_uq.wording import short

PANEL, SMALL, WIDE = (3.5, 2.8), (2.6, 1.7), (5.3, 3.2)  # inches; a page holds three, four and two abreast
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
    """The one panel of a new figure."""
    return label(new_figure(size).add_subplot(), **labels)


def label(axes: Axes, **labels: str) -> Axes:
    """Set any of `title`, `xlabel` and `ylabel`, shortened to fit."""
    axes.set(**{key: short(text) for key, text in labels.items()})
    return axes
