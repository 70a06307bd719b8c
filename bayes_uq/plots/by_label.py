"""The figures of a split by label."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_uq.analysis.by_label import EXAMPLES
from bayes_uq.arrays import Array
from bayes_uq.plots.colours import BLUE, INK, ORANGE
from bayes_uq.plots.drawing import drawing
from bayes_uq.plots.style import WIDE, label, short
from bayes_uq.wording import number

TILE = 0.72  # inches


@drawing(lambda table, **_: (WIDE[0], 1.2 + 0.22 * len(table)))
def label_variances(axes: Axes, table: pd.DataFrame, floor: float) -> None:
    places = np.arange(len(table))
    label(axes, xlabel="variance").barh(places, table["within"], color=ORANGE, label="within")
    axes.barh(places, table["between"], left=table["within"], color=BLUE, label="between")
    axes.axvline(floor, color=INK, linestyle="--", linewidth=1, label=f"floor, {number(floor, 4)}")
    axes.set_yticks(places, [short(name, 20) for name in table.index])
    axes.set_ylim(len(table) - 0.4, -0.6)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)


@drawing(lambda rows, **_: (TILE * (EXAMPLES + 2) + 1.1, TILE * len(rows) + 0.3))
def label_images(
    axes: Axes, rows: Sequence[tuple[str, Array, Array, Array]], span: tuple[float, float], largest_sd: float
) -> Figure:
    """Each row has a label, its examples, their mean and their sd. All share the two colour scales."""
    figure, place = axes.get_figure(root=True), axes.get_subplotspec()
    assert figure is not None and place is not None
    axes.remove()
    bare = {"xticks": [], "yticks": [], "frame_on": False}
    grid = place.subgridspec(len(rows), EXAMPLES + 2).subplots(squeeze=False, subplot_kw=bare)
    for tiles, (name, examples, mean, sd) in zip(grid, rows, strict=True):
        for tile, image in [*zip(tiles, examples, strict=False), (tiles[-2], mean)]:
            brightness = np.clip((image - span[0]) / ((span[1] - span[0]) or 1), 0, 1)
            tile.imshow(brightness, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
        spread = tiles[-1].imshow(sd, cmap="magma", vmin=0, vmax=largest_sd or 1, interpolation="nearest")
        tiles[0].set_ylabel(short(name, 12), rotation=0, ha="right", va="center")
    for tile, title in zip(grid[0, [0, -2, -1]], ("examples", "mean", "sd"), strict=True):
        tile.set_title(title)
    figure.colorbar(spread, ax=grid[:, -1], fraction=0.2, aspect=6 * len(rows))
    return figure
