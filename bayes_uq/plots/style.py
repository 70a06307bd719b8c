"""The style of our own figures, and what drawers share. A drawer reads the style in force, and never sets it."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len, chop_cells

from bayes_uq.arrays import Array
from bayes_uq.document import harmless
from bayes_uq.plots.colours import CYCLE, GREY, INK, PALE

PANEL, SMALL, WIDE = (3.3, 2.7), (2.45, 1.7), (4.3, 3.0)  # inches; a telephone shows even the widest nearly unshrunk
LINE, MARK = 0.15, 0.085  # inches: of a row's name, and of each interval in a row
NAME_WIDTH, MOST_LINES = 24, 4  # in characters, of which a Korean one counts as two
MARKERS = "o^sDvP*X"  # so that methods and classes differ in grey print too
KEY_WIDTH = 38
WIDTHS = {"title": 34, "xlabel": 33, "ylabel": 30}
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
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "date.converter": "concise",
}


@contextmanager
def style() -> Iterator[None]:
    """Our style over matplotlib's defaults. The user's own settings return afterwards."""
    with mpl.rc_context(), warnings.catch_warnings():
        if mpl.rcParams["svg.hashsalt"] != STYLE["svg.hashsalt"]:  # it is not in force already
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
    """Set any of `title`, `xlabel` and `ylabel`, wrapped to fit."""
    axes.set(**{key: folded(text, WIDTHS[key]) for key, text in labels.items()})
    return axes


def side_title(axes: Axes, title: str) -> None:
    """For Axes with names down their left side: the title ends at their right edge, and may reach over the names."""
    axes.set_title(folded(title, WIDTHS["title"] + 12), loc="right")


def ink() -> Any:
    """The colour of text in the style in force, for marks that would be black on white."""
    return mpl.rcParams["text.color"]


def shade() -> dict[str, Any]:
    """The look of a pale area behind the data."""
    return {"color": ink(), "alpha": 0.08, "linewidth": 0, "zorder": 0}


def folded(text: object, width: int) -> str:
    """In lines of at most `width` characters. Only a text of more than MOST_LINES loses its middle."""
    width = round(width / (1 + 0.25 * sum(map(str.isupper, str(text))) / max(1, len(str(text)))))  # capitals are wider
    head, bracket, rest = str(text).partition(" (")
    if cell_len(head) <= width < cell_len(str(text)) and cell_len(rest) < width and bracket:
        return f"{harmless(head)}\n({harmless(rest)}"
    lines = [""]
    for word in (
        piece for whole in re.findall(r"[^ \t\r\n]+", str(text)) for piece in chop_cells(harmless(whole), width)
    ):
        if cell_len(joined := f"{lines[-1]} {word}".lstrip()) <= width:
            lines[-1] = joined
        else:
            lines.append(word)
    return "\n".join(lines if len(lines) <= MOST_LINES else [lines[0], lines[1] + "…", *lines[2 - MOST_LINES :]])


def distinct(names: Iterable[object], width: int = NAME_WIDTH) -> list[str]:
    """Folded. Any that then read alike are numbered by their places."""
    texts = [folded(name, width) for name in names]
    counts = Counter(texts)
    return [text + f" [{place}]" * (counts[text] > 1) for place, text in enumerate(texts, 1)]


def _heights(names: Iterable[object], least: float) -> Array:
    return np.array([max(least, LINE * (text.count("\n") + 1) + 0.04) for text in distinct(names)])


def rows_height(names: Iterable[object], least: float = LINE) -> float:
    """The inches that `name_rows` needs, where each row's marks take `least`."""
    return float(_heights(names, least).sum())


def name_rows(axes: Axes, names: Iterable[object], least: float = LINE) -> Array:
    """Write names down the y axis, and return their places: 0, 1, 2 and so on, unless some need more room."""
    names = list(names)
    heights = _heights(names, least)
    heights /= heights.min()
    places = heights.cumsum() - heights / 2 - heights[0] / 2
    axes.set_yticks(places, distinct(names))
    axes.set_ylim(places[-1] + heights[-1] / 2 + 0.1, -heights[0] / 2 - 0.1)
    axes.tick_params(axis="y", length=0)
    return places


def dodged(count: int) -> Array:
    """Offsets for that many marks in one row."""
    return 0.75 * ((np.arange(count) + 0.5) / count - 0.5)


def _legend_shape(names: Iterable[object], width: int) -> tuple[list[str], int, int]:
    """The texts, the columns and the lines."""
    texts = distinct(names, width - 6)
    sizes = np.array([(max(map(cell_len, text.split("\n"))) + 4, text.count("\n") + 1) for text in texts] or [(0, 0)])
    for columns in range(len(sizes), 0, -1):
        filled = np.array_split(sizes, columns)  # as matplotlib fills them
        if sum(column[:, 0].max() for column in filled) <= width:
            break
    return texts, columns, max(column[:, 1].sum() for column in filled)


def legend_height(names: Iterable[object], width: int = KEY_WIDTH) -> float:
    """The inches that `legend` needs."""
    return 0.17 * _legend_shape(names, width)[2]


def legend(axes: Axes, entries: Mapping[str, Any] | None = None, width: int = KEY_WIDTH) -> None:
    """Between the plot and its title, where it hides nothing. `entries` are by default the labelled artists."""
    if entries is None:
        entries = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    texts, columns, lines = _legend_shape(entries, width)
    tight = {"handlelength": 1.3, "handletextpad": 0.4, "columnspacing": 0.9, "labelspacing": 0.25, "borderpad": 0}
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0.2, "frameon": False}
    place |= tight
    drawn = axes.legend(list(entries.values()), texts, ncols=columns, **place)
    room = 1.35 * lines * drawn.get_texts()[0].get_fontproperties().get_size_in_points() if texts else 0
    for side in ("left", "center", "right"):
        if title := axes.get_title(side):
            axes.set_title(title, loc=side, y=1.0, pad=room + mpl.rcParams["axes.titlepad"])


def colour_bar(axes: Axes, shown: Any) -> None:
    """As an inset, so that the figure gains no panel."""
    axes.figure.colorbar(
        shown, cax=axes.inset_axes((1.03, 0, 0.045, 1)), ticks=MaxNLocator(5, steps=[1, 2, 5, 10]), format="%g"
    )
