"""Labelled images, and small networks that draw an image from its label."""

from dataclasses import dataclass

import numpy as np

from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import InputError
from bayes_uq.io.tables.images import read_images
from bayes_uq.lessons import data
from bayes_uq.lessons.lesson import Setting
from bayes_uq.limits import Limit

LABELS = Limit("labels for the lesson", 30)
PIXELS = Limit("values in each image for the lesson", 64 * 64 * 3)
BRIGHTEST, BLOCK_CELLS = 255, 1_000_000
STEPS, RATE = 300, 0.02


@dataclass(frozen=True, eq=False)
class Images:
    pixels: Array  # (image, height, width), and perhaps 3 colours
    codes: Array  # each image's position in `names`
    names: list[str]
    divisor: int

    def rows(self, chosen: Array | slice) -> Array:
        """As (image, pixel)."""
        picked = self.pixels[chosen]
        return picked.reshape(len(picked), -1) / self.divisor

    def error(self, drawn: Array, picks: Array, divisor: int = 1) -> float:
        """The mean over images of the summed squared error, where image i is predicted as drawn[picks[i]]."""
        flat = drawn.reshape(len(drawn), -1)
        parts = blocks(len(picks), flat.shape[1], BLOCK_CELLS)
        return sum(np.square(self.rows(part) - flat[picks[part]] / divisor).sum() for part in parts) / len(picks)


def labelled_images(setting: Setting) -> Images:
    pixels, labels = read_images(setting.images) if setting.images else data.shapes(setting.seed, setting.rows)
    if pixels.dtype.kind not in "buif" or not (pixels.ndim == 3 or pixels.shape[3:] == (3,)) or not pixels.size:
        raise InputError(
            "x_train must hold numbers, as (image, height, width) or with 3 colours last, but it holds "
            f"{pixels.dtype} in the shape {pixels.shape}."
        )
    if labels.size != len(pixels):
        raise InputError(f"There are {len(pixels):,} images, but y_train has the shape {labels.shape}.")
    if any(array.dtype.kind == "f" and not np.isfinite(array).all() for array in (pixels, labels)):
        raise InputError("Some pixels or labels are empty or infinite. Leave those images out.")
    names, codes, counts = np.unique(labels.ravel(), return_inverse=True, return_counts=True)
    LABELS.check(len(names))
    PIXELS.check(pixels[0].size)
    if len(names) < 2 or counts.min() < 2 or (pixels == pixels[0]).all():
        raise InputError("The lesson takes two labels or more, each with two images or more, which are not all alike.")
    divisor = BRIGHTEST if pixels.dtype == np.uint8 and pixels.max() > 1 else 1
    return Images(pixels, codes, list(map(str, names.astype(str))), divisor)


def trained(means: Array, shares: Array, units: int, rng: np.random.Generator) -> Array:
    """The (label, pixel) outputs of a tanh network from a one-hot label, after Adam on the squared error.

    All images of a label have one input, so the gradient over all images needs only each label's mean and share.
    """
    centre = shares @ means
    unit = np.abs(means - centre).max() or 1.0
    weights = [rng.normal(0, 0.5, (len(means), units)), np.zeros((units, means.shape[1])), np.zeros(means.shape[1])]
    first, second = ([np.zeros_like(w) for w in weights] for _ in range(2))
    for step in range(1, STEPS + 1):
        hidden = np.tanh(weights[0])
        miss = shares[:, None] * (hidden @ weights[1] + weights[2] - (means - centre) / unit)
        slopes = miss @ weights[1].T * (1 - np.square(hidden)), hidden.T @ miss, miss.sum(axis=0)
        rate = RATE * (1 - step / STEPS) * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        for w, m, v, slope in zip(weights, first, second, slopes, strict=True):
            m += 0.1 * (slope - m)
            v += 0.001 * (np.square(slope) - v)
            w -= rate * m / (np.sqrt(v) + 1e-8)
    return centre + unit * (np.tanh(weights[0]) @ weights[1] + weights[2])
