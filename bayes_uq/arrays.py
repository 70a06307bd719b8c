"""The array type, and the blocks that keep draws-by-rows work small."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

BLOCK_CELLS = 500_000  # 4 MB of doubles, so that a block's temporaries stay in cache

# glibc hands freed memory back to the system, to be faulted in anew for the next block, until it has seen a larger
# allocation freed. This one is never touched, so it costs nothing, and it saves a seventh of a comparison's time.
np.empty(4_000_000)


def blocks(count: int, width: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Slices that cover `count` items of `width` cells each, about `cells` cells at a time."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def spread_out(count: int, most: int) -> Array:
    """All indices below `count`, or a fixed random choice of `most` of them, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def joined(parts: Iterable[Mapping[str, Array]]) -> dict[str, Array]:
    """Blocks of rows with the same columns, end to end."""
    held = list(parts)
    return {key: np.concatenate([part[key] for part in held]) for key in held[0]}
