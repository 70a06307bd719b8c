"""What the draws of one output say, with the Monte Carlo error of each figure."""

from dataclasses import dataclass

import numpy as np

from bayes_uq.arrays import Array

BATCHES = 20
# A tail P(|y| > t) ~ t^(-1 / k) has a mean if k < 1 and a variance if k < 1/2. Just under those limits,
# a sample's figure is still set by its largest draw.
TAIL_LIMITS = {"mean": 0.75, "sd": 0.45}
LARGEST_SHARE = 0.002  # of a sum; where no draw carries more, far values are a second mode and not a tail


@dataclass(frozen=True)
class Batch:
    """Draws `start` to `stop` of `total`."""

    start: int
    stop: int
    total: int

    def __len__(self) -> int:
        return self.stop - self.start


def batches(total: int) -> list[Batch]:
    edges = [total * index // BATCHES for index in range(BATCHES + 1)]
    return [Batch(start, stop, total) for start, stop in zip(edges, edges[1:], strict=False) if stop > start]


@dataclass(frozen=True, eq=False)
class Sample:
    """If not `independent`, errors come from the scatter between batches, which share no stored draw."""

    values: Array
    ordered: Array  # the same, sorted
    independent: bool

    def logarithms(self) -> "Sample":
        return Sample(np.log(self.values), np.log(self.ordered), self.independent)

    def quantile(self, chance: float) -> float:
        position = min(max(chance, 0.0), 1.0) * (len(self.values) - 1)
        below, above = self.ordered[int(position)], self.ordered[int(np.ceil(position))]
        return float(below + (above - below) * (position % 1))

    def quantile_error(self, chance: float) -> float:
        """The error of the share of draws below the quantile, carried through the quantile function."""
        if self.independent:
            error = np.sqrt(chance * (1 - chance) / len(self.values))
        else:
            limit = self.quantile(chance)
            error = _batch_error(np.array([np.mean(part <= limit) for part in self._parts()]))
        return (self.quantile(chance + 2 * error) - self.quantile(chance - 2 * error)) / 4

    def quantile_dof(self, chance: float) -> float:
        """Of `quantile_error`: half the gaps between draws that it spans, or the batches' if those are fewer."""
        dof = max(1.0, 2 * np.sqrt(chance * (1 - chance) * len(self.values)))
        return dof if self.independent else min(dof, BATCHES - 1)

    def moments(self) -> dict[str, float]:
        """The mean, the sd and their errors. The draws are scaled first, so that no square overflows."""
        centre = self.quantile(0.5)
        scale = max(self.ordered[-1] - centre, centre - self.ordered[0]) or 1.0
        sums = []
        for part in self._parts():
            scaled = (part - centre) / scale
            sums.append((len(part), scaled.sum(), np.einsum("i,i", scaled, scaled)))
        sizes, first, second = np.array(sums).T
        count, mean = sizes.sum(), first.sum() / sizes.sum()
        squares = second - 2 * mean * first + sizes * mean**2
        sd = np.sqrt(max(squares.sum(), 0) / (count - 1))
        return {
            "mean": centre + scale * mean,
            "sd": scale * sd,
            "mean_mcse": scale * (sd / np.sqrt(count) if self.independent else _batch_error(first / sizes)),
            "sd_mcse": scale * _batch_error(squares / sizes) / (2 * sd) if sd else 0.0,
        }

    def unsteady(self) -> list[str]:
        """Which of "mean" and "sd" the tails are too heavy to estimate, by Hill's (1975) estimate of k."""
        size, centre = int(np.sqrt(len(self.values))), self.quantile(0.5)
        ends = np.concatenate([self.ordered[: size + 1], self.ordered[-size - 1 :]])
        far = np.sort(np.abs(ends - centre))[-size - 1 :]
        if size < 10 or far[0] == 0:
            return []
        index = np.mean(np.log(far[1:]) - np.log(far[0]))
        if index <= min(TAIL_LIMITS.values()):
            return []
        distances = np.abs(self.values - centre) / far[-1]
        return [
            name
            for power, (name, limit) in enumerate(TAIL_LIMITS.items(), 1)
            if index > limit and 1 / np.sum(distances**power) > LARGEST_SHARE
        ]

    def shortest(self, level: float) -> tuple[float, float]:
        """The shortest interval that holds `level` of the draws (JCGM 101, clause 7.7)."""
        span = min(round(level * len(self.values)), len(self.values) - 1)
        first = int(np.argmin(self.ordered[span:] - self.ordered[: len(self.values) - span]))
        return float(self.ordered[first]), float(self.ordered[first + span])

    def _parts(self) -> list[Array]:
        return [self.values[batch.start : batch.stop] for batch in batches(len(self.values))]


def _batch_error(means: Array) -> float:
    return float(means.std(ddof=1) / np.sqrt(len(means)))
