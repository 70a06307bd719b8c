"""Each source's share of the variance: Sobol' indices, by swapping one source between two samples."""

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.propagation.function import Function
from bayes_uq.propagation.inputs import Uncertain
from bayes_uq.propagation.sample import Batch
from bayes_uq.streams import stream

DRAWS = 100_000
MOST_CELLS = 200_000_000  # draws times inputs times sources, which is what the work grows with
FEWEST = 2_000
OUTPUT, LOGARITHM, RANKS = "the output", "the output's logarithm", "the output's ranks"


def variance_shares(function: Function, inputs: Uncertain, scale: str, ordered: Array, seed: int) -> pd.DataFrame:
    """By source: `alone` = Var E[y | source] / Var y, and `total`, which adds its interactions.

    With y_i the output at A with source i taken from B: alone = E[y_B (y_i - y_A)] / Var y (Saltelli et al.
    2010) and total = E[(y_i - y_A)²] / 2 Var y (Jansen 1999). `ordered` is the sorted output, for ranks.
    """
    rng = stream(seed, inputs.identity, "shares")
    count = int(np.clip(MOST_CELLS // (len(inputs.names) * len(inputs.sources)), FEWEST, DRAWS))
    a, b = (_shuffled(inputs, count, rng) for _ in range(2))
    middle, size = ordered[len(ordered) // 2], np.ptp(ordered) or 1.0

    def output(values: dict[str, Array]) -> Array:
        y = function({name: line.copy() for name, line in values.items()})
        if not np.isfinite(y).all() or (scale == LOGARITHM and y.min() <= 0):
            raise InputError(f"On further draws, {scale} is not always a finite number, so it has no shares.")
        if scale == RANKS:
            return np.searchsorted(ordered, y) / len(ordered) - 0.5
        return np.log(y / middle) if scale == LOGARITHM else (y - middle) / size

    at_a, at_b = output(a), output(b)
    at_b_centred = at_b - at_b.mean()
    squares = np.square(at_a - at_b) / 2  # whose mean is Var y; a lone source's total is then exactly 1
    rows = []
    for source in inputs.sources:
        change = output(a | {name: b[name] for name in source.names}) - at_a
        total = np.square(change) / 2
        alone = at_b_centred * change if len(inputs.sources) > 1 else total
        rows.append((*_ratio(alone, squares), *_ratio(total, squares)))
    index = pd.Index([", ".join(source.names) for source in inputs.sources], name="input")
    table = pd.DataFrame(rows, index, ["alone", "alone_mcse", "total", "total_mcse"])
    table.attrs["scale"] = scale
    return table


def _shuffled(inputs: Uncertain, count: int, rng: np.random.Generator) -> dict[str, Array]:
    values: dict[str, Array] = {}
    for source in inputs.sources:
        order = rng.permutation(count) if source.stored else slice(None)
        lines = source.draw(Batch(0, count, count), rng)
        values |= {name: line[order] for name, line in zip(source.names, lines, strict=True)}
    return values


def _ratio(top: Array, bottom: Array) -> tuple[float, float]:
    """mean(top) / mean(bottom), kept within 0 to 1, and its standard error."""
    if not bottom.any():
        return np.nan, np.nan
    ratio = top.mean() / bottom.mean()
    return float(np.clip(ratio, 0, 1)), float(np.std(top - ratio * bottom) / bottom.mean() / np.sqrt(len(top)))
