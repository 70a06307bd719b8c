"""Moments of many quantities' draws, each from one visit to memory."""

from typing import NamedTuple

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.native.compiling import filling, summing

FEW_DRAWS = 0.02  # a mean is dominated when under this share of the draws carries it; a normal's variance has 1/3
CHUNK = 200  # draws whose powers stay in the first cache


class Averaged(NamedTuple):
    mean: Array
    variance: Array  # dividing by the draws
    peakedness: Array  # the mean square over the squared mean of the absolute values
    dominated: Array  # whether a few draws carry that mean, or it is not finite


def averages(values: Array) -> Averaged:
    """Of each column of (draw, column) values."""
    found = np.empty((4, values.shape[1]))
    _average(np.require(values.T, float, ["C", "W"]), found)
    mean, variance, size, peakedness = found
    return Averaged(mean, variance, peakedness, (FEW_DRAWS * peakedness > 1) | ~np.isfinite(size))


def standard_moments(values: Array, count: int) -> tuple[Array, Array, Array]:
    """Of (axis, draw, row) values on up to three axes: the means, the sds, and the means of the products of the
    standardised values' powers below `count`, as (row, product) with the last axis changing fastest."""
    lines, (axes, _, rows) = np.require(values.mT, float, ["C", "W"]), values.shape
    own = averages(lines.reshape(axes * rows, -1).T)
    means, sds = own.mean.reshape(axes, rows), np.sqrt(own.variance).reshape(axes, rows)
    sums = np.zeros((rows, *(count if axis < axes else 1 for axis in range(3))))
    _products(lines, means, np.where(sds > 0, sds, 1), np.ones((3, count, CHUNK)), np.empty(CHUNK), sums)
    return means, sds, sums.reshape(rows, -1) / values.shape[1]


@filling
def _products(lines: Array, means: Array, sds: Array, powers: Array, pair: Array, sums: Array) -> None:
    for row in range(len(sums)):
        for start in range(0, lines.shape[2], CHUNK):
            for axis in range(len(lines)):
                part, centre, scale = lines[axis, row, start : start + CHUNK], means[axis, row], 1 / sds[axis, row]
                for k in range(1, powers.shape[1]):
                    _multiply(part, centre, scale, powers[axis, k - 1], powers[axis, k])
            for j in range(sums.shape[2]):
                for k in range(sums.shape[3]):
                    _multiply(powers[1, j], 0.0, 1.0, powers[2, k], pair)
                    for i in range(sums.shape[1]):
                        sums[row, i, j, k] += dot(pair[: lines.shape[2] - start], powers[0, i])


@summing
def _multiply(line: Array, centre: float, scale: float, other: Array, product: Array) -> None:
    for i in range(len(line)):
        product[i] = (line[i] - centre) * scale * other[i]


@summing
def dot(first: Array, second: Array) -> float:
    """In compiled code, over the length of the first."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@summing
def _sums(line: Array) -> tuple[float, float]:
    total = size = 0.0
    for i in range(len(line)):
        total, size = total + line[i], size + abs(line[i])
    return total, size


@summing
def _squares(line: Array, centre: float, scale: float) -> tuple[float, float]:
    about = scaled = 0.0
    for i in range(len(line)):
        about, scaled = about + (line[i] - centre) * (line[i] - centre), scaled + (line[i] / scale) * (line[i] / scale)
    return about, scaled


@filling
def _average(lines: Array, found: Array) -> None:
    count = lines.shape[1]
    for q in range(len(lines)):
        total, size = _sums(lines[q])
        about, scaled = _squares(lines[q], total / count, size / count)
        found[0, q], found[1, q], found[2, q], found[3, q] = total / count, about / count, size, scaled / count
