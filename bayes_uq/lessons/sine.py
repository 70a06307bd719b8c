"""The sine with a gap, which several lessons and the explorer fit and draw."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_uq.analysis.slices import curves
from bayes_uq.arrays import Array, spread_out
from bayes_uq.fits.fit import Fit
from bayes_uq.lessons import data
from bayes_uq.lessons.lesson import Setting
from bayes_uq.modelling.regression.model import Model
from bayes_uq.plots.colours import GREY, INK, colour
from bayes_uq.plots.style import panel
from bayes_uq.reporting.figures import Picture, embed

FORMULA, SIGMA = "y ~ poly(x, 5)", "poly(x, 2)"
TWO_STAGE = "two-stage-bootstrap"
AT: dict[str, Any] = {"x": [-2, 2, 0, 4]}
X = np.arange(-35, 43) / 10  # the true noise sd reaches 0 at the left end
GRID = pd.DataFrame({"x": X})
HEIGHT = 3.2
MOST_POINTS, MOST_LINES = 1000, 20


def model(rows: pd.DataFrame, priors: str | None, sigma: str = SIGMA) -> Model:
    return Model(FORMULA, rows, sigma=sigma, priors=priors)


def model_code(setting: Setting) -> str:
    priors = ', priors="flat"' if setting.priors else ""
    return f'model = uq.Model("{FORMULA}", worked.sine, sigma="{SIGMA}"{priors})'


def described(rows: int) -> str:
    return (
        f"The data are {rows:,} simulated rows of y = {data.SINE_MEAN} + noise, with x from -3 to -1 and from 1 to 3, "
        "and a gap between. The noise grows from left to right."
    )


def members(fit: Fit, grid: pd.DataFrame = GRID) -> tuple[Array, Array]:
    """Each draw's mean and noise sd at the grid's rows, as (draw, row)."""
    predictive = fit.model.predict_whole(fit.draws, grid)
    return predictive.mean()[0], np.sqrt(predictive.variance()[0])


def _backdrop(rows: pd.DataFrame, title: str, truth: bool = True) -> Axes:
    axes, shown = panel(title=title, xlabel="x", ylabel="y"), rows.iloc[spread_out(len(rows), MOST_POINTS)]
    axes.plot(shown["x"], shown["y"], ".", color=GREY, markersize=3.5 + 2 * (len(rows) < 300), alpha=0.6, mew=0)
    if truth:
        axes.plot(X, np.sin(X), "--", color=INK, linewidth=1, zorder=5)
    axes.set(xlim=(X[0], X[-1]), ylim=(-HEIGHT, HEIGHT))
    return axes


def scatter(rows: pd.DataFrame, truth: bool = True) -> Picture:
    title = "The data" + " and the truth (dashed)" * truth
    return embed(_backdrop(rows, title, truth), "The data, with a gap around 0")


def bands(fit: Fit, title: str) -> Picture:
    axes, split, tint = _backdrop(fit.model.data, title), curves(fit, GRID), colour(fit.method)
    for sd, alpha, label in ((split.aleatoric, 0.16, "± 2 aleatoric sd"), (split.epistemic, 0.5, "± 2 epistemic sd")):
        band = np.clip(split.mean[0] + np.multiply.outer([-2, 2], sd[0]), -2 * HEIGHT, 2 * HEIGHT)
        axes.fill_between(X, *band, color=tint, alpha=alpha, linewidth=0, label=label)
    axes.plot(X, split.mean[0], color=tint)
    axes.legend(loc="lower center")
    return embed(axes, f"The mean with its aleatoric and epistemic bands: {title}")


def lines(fit: Fit, title: str) -> Picture:
    axes = _backdrop(fit.model.data, title)
    axes.plot(X, members(fit.thinned(MOST_LINES))[0].T, color=colour(fit.method), linewidth=0.8, alpha=0.7)
    return embed(axes, f"The mean curve of each draw: {title}")
