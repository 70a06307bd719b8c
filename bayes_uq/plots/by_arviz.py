"""ArviZ's plots in our style. Unlike our own, they take draws and summarise them themselves."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_uq.errors import NotApplicable
from bayes_uq.plots.drawing import drawing
from bayes_uq.plots.style import PANEL, label


@drawing()
def arviz(_: Axes, plot: str, data: Any, title: str, options: Mapping[str, Any]) -> Figure:
    """Raises NotApplicable if it cannot be drawn, as with constant or infinite draws."""
    import arviz_plots
    from matplotlib import pyplot

    before, layout = set(pyplot.get_fignums()), {"figsize": PANEL, "layout": "constrained"}
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            drawn = getattr(arviz_plots, f"plot_{plot}")(data, backend="matplotlib", figure_kwargs=layout, **options)
            figure = drawn.viz["figure"].item()
            for axes in figure.axes:
                axes.set_title("", loc="center")
                label(axes, title=title, xlabel=axes.get_xlabel())
            figure.draw_without_rendering()
            figure.set_layout_engine("none")
            return figure
    except (ValueError, ArithmeticError, LookupError) as error:
        raise NotApplicable(f"{title}: ArviZ could not draw this ({error}).") from error
    finally:
        for opened in set(pyplot.get_fignums()) - before:
            pyplot.close(opened)
