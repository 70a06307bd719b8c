"""A result's figures by name: on the user's Axes, or as files for a paper."""

import io
from collections.abc import Iterable
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_uq import document, files
from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.comparison import assemble
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.analysis.sections.pictures import ON_REQUEST
from bayes_uq.document import Part, Result, every_block
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.fits.fit import Fit
from bayes_uq.plots.colours import ALERT
from bayes_uq.plots.drawing import draw_on, finished, sheet
from bayes_uq.plots.lettering import warn_of
from bayes_uq.plots.style import legend, style
from bayes_uq.wording import LEVEL, in_words, tails

MARKER = b"bayes_uq"
FORMATS: dict[str, dict[str, Any]] = {  # with metadata that hold the marker, and no date
    "pdf": {"Creator": "bayes_uq", "CreationDate": None},
    "svg": {"Creator": "bayes_uq", "Date": None},
    "png": {"Software": "bayes_uq"},
}
FOR_PAPER: dict[Any, Any] = {"pdf.fonttype": 42, "svg.fonttype": "path"}
DPI, MOST_PIXELS = 300, 50_000_000
ABRIDGED = ("forest", "bands", "map")  # a first screen has these in a form of its own
TYPE_SIZE = 8.5  # points: the size that figures' inches allow for

type Named = dict[str, list[document.Figure]]


def plot(result: Result, name: str, ax: Any = None, **options: Any) -> Any:
    """Draw one of a report's figures in the matplotlib style in force. docs/figures.md lists the names and options.

    `ax` is one Axes for each panel. Returns the Axes, or an array of them for several panels.
    """
    panels = _panels(result, name, dict(options))
    if ax is None:
        from matplotlib import pyplot

        places = sheet(panels, pyplot.figure, mpl.rcParams["font.size"] / TYPE_SIZE)
    else:
        places = _checked_axes(ax, name, panels)
    warn_of(_draw(places, panels, _failure(result, options.get("method"))))
    return places[0] if len(places) == 1 else np.array(places)


def figure_names(result: Result) -> list[str]:
    """The names that `plot` takes for this result."""
    return list(named_figures(result))


def save_figures(result: Result, folder: files.PathLike, format: str = "pdf") -> list[Path]:
    """Write each figure into the folder under its name, as "pdf", "svg" or "png", with its fonts embedded."""
    if format not in FORMATS:
        raise unknown("format of figures", format, FORMATS)
    named = {Path(folder).expanduser() / f"{name}.{format}": panels for name, panels in named_figures(result).items()}
    for path in named:
        files.check_writable(path, MARKER)
    lacking: set[str] = set()
    for path, panels in named.items():
        with style(), mpl.rc_context(FOR_PAPER):
            places, content = sheet(panels, Figure), io.BytesIO()
            lacking.update(_draw(places, panels, _failure(result)))
            whole = finished(places)
            dpi = min(DPI, (MOST_PIXELS / whole.get_size_inches().prod()) ** 0.5)
            whole.savefig(content, format=format, dpi=dpi, metadata=FORMATS[format])
        files.write(path, content.getbuffer(), MARKER)
    warn_of("".join(sorted(lacking)))
    return list(named)


def _failure(result: Any, method: Any = None) -> str:
    """What a page says in a banner, and a figure that leaves the page must carry itself."""
    result = getattr(result, "comparison", result)
    fits = {result.method: result} if isinstance(result, Fit) else getattr(result, "fits", {})
    if isinstance(result, Compared):  # the others are drawn to be judged
        name = result.first.method if method is None else str(np.ravel(method)[0])
        fits = {name: fits[name]}
    failed = [name for name, fit in fits.items() if not fit.passed]
    return f"{in_words(failed, 2)} FAILED {'their' if failed[1:] else 'its'} checks" if failed else ""


def _draw(places: list[Axes], panels: list[document.Figure], failure: str) -> str:
    """Returns the letters that no font has. Panels that a page explains together get a legend over the first."""
    lacking = "".join(draw_on(axes, panel) for axes, panel in zip(places, panels, strict=True))
    if not any(axes.get_legend() for axes in places) and len(places[0].get_legend_handles_labels()[1]) > 1:
        legend(places[0], width=26)
    for axes in places if failure else ():
        axes.text(0.5, 0.03, failure, transform=axes.transAxes, ha="center", color=ALERT, parse_math=False)
    return "".join(sorted(set(lacking)))


def _checked_axes(ax: Any, name: str, panels: list[document.Figure]) -> list[Axes]:
    places = list(np.ravel(ax))
    if not all(isinstance(axes, Axes) for axes in places):
        raise InputError(f"ax is matplotlib Axes, or a list of them, not a {type(ax).__name__}. Give options by name.")
    if len(places) != len(panels):
        keys = [key for key in panels[0].keys if len({panel.keys.get(key) for panel in panels}) > 1]
        example = ", ".join(f"{key}={panels[0].keys[key]!r}" for key in keys) or "panel=1"
        choose = f", or choose one, as with {example}" * (len(panels) > 1)
        raise InputError(
            f"{name!r} needs {len(panels)} Axes, and ax has {len(places)}. Give one for each panel{choose}."
        )
    return places


def _by_name(parts: Iterable[Part]) -> Named:
    named: Named = {}
    for block in every_block(parts):
        for figure in block.figures if isinstance(block, document.Figures) else ():
            named.setdefault(figure.called or figure.name.replace("_", "-"), []).append(figure)
    return named


def named_figures(result: Result) -> Named:
    """The panels of every figure."""
    if not isinstance(result, Result):
        raise InputError(f"There are no figures of a {type(result).__name__}. Give a fit or the result of compare.")
    result = assemble([result]) if isinstance(result, Fit) else result
    named = _by_name(result.document().parts())
    if isinstance(result, Compared):
        for name in (name for name in ON_REQUEST if name not in named or name in ABRIDGED):
            named |= _by_name(ON_REQUEST[name](result))
    return named


def _panels(result: Result, name: str, options: dict[str, Any]) -> list[document.Figure]:
    """A comparison makes the figure alone where it can; otherwise it is taken from the result's document."""
    own: list[str] = []
    if isinstance(result, Fit | Compared) and isinstance(name, str) and name in ON_REQUEST:
        own = [*list(signature(ON_REQUEST[name]).parameters)[1:], "method", "level"]
        given = {key: options.pop(key) for key in own if key in options}
        narrowed = _narrowed(result, given.pop("method", None), given.pop("level", None))
        panels = _by_name(ON_REQUEST[name](narrowed, **given)).get(name)
        if not panels and narrowed.fits.keys() != _narrowed(result, None, None).fits.keys():
            raise InputError(f"There is no figure {name!r} for {listing(narrowed.fits)}. Leave out method.")
        named = {name: panels} if panels else named_figures(result)
    else:
        named = named_figures(result)
    if not isinstance(name, str) or name not in named:
        has = ", ".join(map(repr, named)) or "none"
        raise InputError(f"This result has no figure {name!r}. It has {has}.")
    return _chosen(named[name], name, options, own)


def _narrowed(result: Fit | Compared, methods: Any, level: float | None) -> Compared:
    if isinstance(result, Fit):
        result = Compared(result.model, Inputs.of(result.model, None), LEVEL, {result.method: result}, {}, {}, {})
    if methods is None and level is None:
        return result
    methods = list(result.fits) if methods is None else list(np.ravel(methods).tolist())
    for method in (method for method in methods or [None] if method not in result.fits):
        raise unknown("method in this result called", method, result.fits)
    tails(level := result.level if level is None else level)
    return replace(result, fits={method: result.fits[method] for method in methods}, level=level)


def _chosen(panels: list[document.Figure], name: str, options: dict[str, Any], own: list[str]) -> list[document.Figure]:
    """By their keys, and then by their place, from 1."""
    place, keys = options.pop("panel", None), [*dict.fromkeys(key for panel in panels for key in panel.keys)]
    for key, value in options.items():
        if key not in keys:
            raise InputError(
                f"{name!r} has no option {key!r}. It takes {listing(dict.fromkeys([*own, *keys, 'panel']))}."
            )
        choices = dict.fromkeys(panel.keys[key] for panel in panels if key in panel.keys)
        if not (panels := [panel for panel in panels if panel.keys.get(key) == str(value)]):
            raise unknown(f"{key} in {name!r} called", value, choices)
    if place is not None and place not in range(1, len(panels) + 1):
        raise InputError(f"The panels of {name!r} run from 1 to {len(panels)}, so there is no panel {place!r}.")
    return panels if place is None else [panels[int(place) - 1]]
