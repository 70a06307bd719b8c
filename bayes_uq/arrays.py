"""The array type, and the blocks that keep draws-by-rows work small."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

BLOCK_CELLS = 500_000  # 4 MB of doubles, so that a block's temporaries stay in cache


def blocks(count: int, width: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Slices that cover `count` items of `width` cells each, about `cells` cells at a time."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def spread_out(count: int, most: int) -> Array:
    """All indices below `count`, or a fixed random choice of `most` of them, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))
