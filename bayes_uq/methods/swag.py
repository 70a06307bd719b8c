"""SWAG: a Gaussian fitted to the path of stochastic gradient steps about one minimum (Maddox et al. 2019)."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.fit import Fit
from bayes_uq.limits import whole
from bayes_uq.methods.trained import TRIAL_DRAWS, as_network, trained_as_usual, tuned
from bayes_uq.modelling.network.model import Network
from bayes_uq.modelling.network.training import Trainer, Training, number_in, train
from bayes_uq.modelling.parts import BaseModel

RANK = 20  # Maddox et al. (2019)
ITERATES = 100
STEPS_APART = 20
SWAG_RATES = (0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 1e-6, 1e-7)
MOST_LOST = 1.0  # nats a row, from the trained network to the mean of the iterates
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
    swag_rate: float | None = None,
    steps: int | None = None,
    rate: float | None = None,
    batch: int | None = None,
    beta: float | None = None,
    to_mode: bool = False,
) -> Fit:
    """Train one network as a deep ensemble's, then let it wander at `swag_rate`. `rank=0` keeps only the diagonal."""
    network = as_network(model, "SWAG")
    rank = rank if rank == 0 else whole("rank, unless it is 0,", rank, 2, ITERATES)
    small = min(SWAG_BATCH, max(1, network.rows // 4))  # all the rows at once would leave no noise to wander by

    fit, training = trained_as_usual(network, 1, rng, to_mode, steps=steps, rate=rate, batch=batch, beta=beta)
    starts: dict[Network, Array] = {}

    def draw(rows: Network, start: Array, rate: float, count: int, rng: np.random.Generator) -> Array:
        path = iterates(rows, Training(rate=rate, batch=small), start, rng)
        return IterateMoments.of(path, int(rank)).sample(count, rng)

    def trial(part: Network, rate: float, rng: np.random.Generator) -> Array:
        if part not in starts:
            starts[part] = train(part.target, training, 1, rng)
        return draw(part, starts[part], rate, TRIAL_DRAWS, rng)

    if swag_rate is None:
        best = tuned(network, SWAG_RATES, trial)
        rates = SWAG_RATES[SWAG_RATES.index(best) :]
    else:
        rates = (number_in("swag_rate", swag_rate, 1e-8, 1),)
    for swag_rate in rates:  # a rate at the edge of stability on some rows may be past it on all
        with np.errstate(all="ignore"):
            theta = draw(network, fit.draws, swag_rate, draws, rng)
            lost = network.log_density(fit.draws)[0] - network.log_density(theta.mean(axis=0)[None])[0]
        if lost < MOST_LOST * network.rows:
            break
    else:
        raise NotApplicable(f"SWAG's steps diverged at the rate {swag_rate:g}. Try a lower `swag_rate`.")
    note = f"The spread is that of steps at the rate {swag_rate:g} on {small} rows, and changes with that rate."
    return replace(
        fit,
        theta=theta[None],
        notes=(*fit.notes, note),
        settings={**fit.settings, "rank": rank, "swag_rate": swag_rate, "swag_batch": small},
    )


def iterates(network: Network, training: Training, start: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Of SGD with momentum, with the prior as its weight decay. Its rate is for the mean loss of a row."""
    trainer, rates = Trainer(network.target, training, start, rng), np.full(STEPS_APART, training.rate / network.rows)
    return (trainer.climb(rates, adaptive=False)[0] for _ in range(ITERATES))
