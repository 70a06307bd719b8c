"""The report of a split by label."""

from pathlib import Path

import numpy as np
from markupsafe import Markup

from bayes_uq import files
from bayes_uq.analysis.by_label import EXAMPLES, LabelSplit
from bayes_uq.arrays import Array
from bayes_uq.plots.colours import BLUE, INK, ORANGE
from bayes_uq.reporting import blocks
from bayes_uq.reporting.figures import WIDE, Picture, embed, new_figure, panel, short, style
from bayes_uq.reporting.page import Section, write_page
from bayes_uq.wording import number

MOST_BARS = 30
MOST_IMAGES = 20  # labels whose images are drawn
ABREAST = 5  # labels in one picture
TILE = 0.72  # inches


def report_by_label(result: LabelSplit, path: files.PathLike, title: str | None = None) -> Path:
    sections = [
        Section("Images", _images(result)),
        Section("By label", _labels(result)),
        Section("By column", _columns(result)),
    ]
    return write_page(path, title or "What the label leaves unexplained", sections, [blocks.bullets(result.findings())])


def _labels(result: LabelSplit) -> list[Markup]:
    more = f" The first {MOST_BARS} labels are drawn." * (len(result.by_label) > MOST_BARS)
    caption = (
        "Within is the variance of a label's own rows. Between is the squared distance of its mean from the "
        f"overall mean. Averaged over all rows, they give the two parts of the total.{more}"
    )
    return [blocks.pictures(_bars(result), caption=caption), blocks.table(result.by_label.reset_index())]


def _columns(result: LabelSplit) -> list[Markup]:
    if result.means.ndim != 2 or len(result.by_column) == 1:
        return []
    table = result.by_column.sort_values("total", ascending=False, kind="stable").reset_index(names="column")
    return [blocks.table(table, "The largest variances come first. Share is between over total.")]


@style()
def _bars(result: LabelSplit) -> Picture:
    table = result.by_label.iloc[:MOST_BARS]
    axes, places = panel((WIDE[0], 1.2 + 0.22 * len(table)), xlabel="variance"), np.arange(len(table))
    axes.barh(places, table["within"], color=ORANGE, label="within")
    axes.barh(places, table["between"], left=table["within"], color=BLUE, label="between")
    axes.axvline(result.floor, color=INK, linestyle="--", linewidth=1, label=f"floor, {number(result.floor, 4)}")
    axes.set_yticks(places, [short(label, 20) for label in table.index])
    axes.set_ylim(len(table) - 0.4, -0.6)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return embed(axes, "The variance within each label, and the squared distance of its mean from the overall mean")


def _images(result: LabelSplit) -> list[Markup]:
    shape = result.means.shape[1:]
    if not (len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3))):
        return []
    count = min(MOST_IMAGES, len(result.means))
    shown = [*result.examples[:count], result.means[:count]]
    span = min(map(np.min, shown)), max(map(np.max, shown))
    sds = np.sqrt(np.square(result.sds[:count]).reshape(count, *shape[:2], -1).mean(axis=3))
    grids = [_grid(result, range(i, min(i + ABREAST, count)), span, sds) for i in range(0, count, ABREAST)]
    caption = (
        "Each label's first images, their mean, and the sd of each pixel. The mean image is the best prediction "
        "from the label under squared error, and it is blurred: to look like the data, a model has to sample."
    )
    more = f" The first {count} of {len(result.means):,} labels are drawn." * (len(result.means) > count)
    return [blocks.pictures(*grids, caption=caption + more)]


@style()
def _grid(result: LabelSplit, labels: range, span: tuple[float, float], sds: Array) -> Picture:
    """A row for each label. All labels share the two colour scales."""
    figure = new_figure((TILE * (EXAMPLES + 2) + 1.1, TILE * len(labels) + 0.3))
    grid = figure.subplots(len(labels), EXAMPLES + 2, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for row, k in zip(grid, labels, strict=True):
        for axes, image in [*zip(row, result.examples[k], strict=False), (row[-2], result.means[k])]:
            brightness = np.clip((image - span[0]) / ((span[1] - span[0]) or 1), 0, 1)
            axes.imshow(brightness, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
        spread = row[-1].imshow(sds[k], cmap="magma", vmin=0, vmax=sds.max() or 1, interpolation="nearest")
        row[0].set_ylabel(short(result.by_label.index[k], 12), rotation=0, ha="right", va="center")
    for axes in grid.flat:
        axes.set_frame_on(False)
    for axes, title in zip(grid[0, [0, -2, -1]], ("examples", "mean", "sd"), strict=True):
        axes.set_title(title)
    figure.colorbar(spread, ax=grid[:, -1], fraction=0.2, aspect=6 * len(labels))
    return embed(figure, "Example images, the mean image and the sd map of each label")
