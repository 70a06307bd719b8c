"""SWAG: a Gaussian fitted to the path of stochastic gradient steps about one minimum (Maddox et al. 2019)."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.fits.fit import Fit
from bayes_uq.limits import whole
from bayes_uq.methods.trained import as_network, trained
from bayes_uq.modelling.network.model import Network
from bayes_uq.modelling.network.training import (
    BATCH,
    BETA,
    RATE,
    STEPS,
    Trainer,
    Training,
    number_in,
)
from bayes_uq.modelling.parts import BaseModel

RANK = 20  # Maddox et al. (2019)
ITERATES = 100
STEPS_APART = 20
SWAG_RATE = 0.003
SWAG_BATCH = 32


@dataclass(frozen=True)
class IterateMoments:
    mean: Array
    variance: Array  # of each weight, dividing by the number of iterates
    deviations: Array  # (rank, size): the last iterates less the mean

    @classmethod
    def of(cls, iterates: Iterable[Array], rank: int) -> "IterateMoments":
        """In one pass by Welford's recurrence, holding only `rank` iterates."""
        last: deque[Array] = deque(maxlen=rank)
        mean = squares = np.zeros(1)
        for count, theta in enumerate(iterates, 1):
            step = theta - mean
            mean = mean + step / count
            squares = squares + step * (theta - mean)
            last.append(theta)
        return cls(mean, squares / count, np.reshape(last, (-1, len(mean))) - mean)

    def sample(self, draws: int, rng: np.random.Generator) -> Array:
        """Covariance (diag(variance) + D'D / (rank - 1)) / 2, or diag(variance) alone at rank 0."""
        spread = np.sqrt(self.variance) * rng.standard_normal((draws, len(self.mean)))
        if rank := len(self.deviations):
            spread += rng.standard_normal((draws, rank)) @ self.deviations / np.sqrt(rank - 1)
            spread /= np.sqrt(2)
        return self.mean + spread


def swag(
    model: BaseModel,
    draws: int,
    rng: np.random.Generator,
    rank: int = RANK,
    swag_rate: float = SWAG_RATE,
    steps: int = STEPS,
    rate: float = RATE,
    batch: int = BATCH,
    beta: float = BETA,
) -> Fit:
    """Train one network, then let it wander at the constant `swag_rate`. `rank=0` keeps only the diagonal."""
    network, training = as_network(model, "SWAG"), Training(steps, rate, batch, beta)
    rank = rank if rank == 0 else whole("rank, unless it is 0,", rank, 2, ITERATES)
    small = min(SWAG_BATCH, max(1, network.rows // 4))  # all the rows at once would leave no noise to wander by
    wandering = replace(training, rate=number_in("swag_rate", swag_rate, 1e-8, 1), batch=small)
    fit = trained(network, training, 1, rng)
    moments = IterateMoments.of(iterates(network, wandering, fit.draws, rng), int(rank))
    note = f"The spread is that of steps at the rate {swag_rate:g} on {small} rows, and changes with that rate."
    return replace(
        fit,
        theta=moments.sample(draws, rng)[None],
        notes=(*fit.notes, note),
        settings={**fit.settings, "rank": rank, "swag_rate": swag_rate, "swag_batch": small},
    )


def iterates(network: Network, training: Training, start: Array, rng: np.random.Generator) -> Iterator[Array]:
    trainer, rates = Trainer(network.target, training, start, rng), np.full(STEPS_APART, training.rate)
    return (trainer.climb(rates)[0] for _ in range(ITERATES))
