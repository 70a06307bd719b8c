"""A model's log posterior over an unconstrained vector theta, which is (draw, size)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.native.plan import Plan
from bayes_uq.native.whitening import Whitening
from bayes_uq.numerics.modes import Mode, find_mode
from bayes_uq.numerics.newton import Objective

# What is known of its shape, from which a sampler chooses its own settings.
type Geometry = Literal["near normal", "unknown", "many modes", "latent"]

MANY, WEAK = 32, 0.2  # parameters; and the logarithm of any direction's variance, on the scale of their own sds


@dataclass(frozen=True)
class Replicates:
    """Other data sets on the model's rows, one for each member; both are (member, row)."""

    weights: Array | None = None
    responses: Array | None = None
    clusters: Array | None = None  # each row's, where the weights count how often whole clusters were drawn

    def __len__(self) -> int:
        return next(len(array) for array in (self.weights, self.responses) if array is not None)


class Coordinates(Protocol):
    """Variables in which a posterior is close to a standard normal."""

    plan: Plan  # its density in them

    def theta(self, z: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """The (chain, draw, ...) draws as theta; and the plan's log density there less the posterior's."""


@runtime_checkable
class RowScores(Protocol):
    """A density whose rows are independent given theta."""

    def score_products(self, theta: Array) -> Array:
        """The sum over rows of the outer products of the log likelihood's gradients, at one theta."""


@runtime_checkable
class LatentEffects(Protocol):
    """A density that integrates out effects whose sds are inferred. Its joint mode does not stand for its mass."""

    @property
    def work(self) -> float:
        """What integrating them out once costs, in about the time of a row."""

    def with_new_effects(self, theta: Array, rng: np.random.Generator, only_groups: bool = False) -> Array:
        """These draws of the population, with effects drawn from it."""

    def with_own_groups(self, members: Array, each: int, rng: np.random.Generator) -> Array:
        """For each member, so many draws of the known groups' effects given the rest."""


class Density(ABC):
    plan: Plan  # compiled, with the Jacobian
    start: Array  # a reasonable theta from which to look for the mode
    proper = True  # whether its prior is
    geometry: Geometry = "near normal"
    curves: Literal["", "small curves", "large curves"] = ""  # if it has smooths, whose sds bring steep walls
    out_of_reach = 0  # other modes that hold real mass, at which no chain can start
    unbounded = 0  # directions in which a flat prior leaves it improper, so near its peak that a chain would drift off
    affordable_members: float = np.inf  # that an ensemble should have by default, where each refit is costly
    linear = False  # whether every predictor is linear in theta
    many_rows = False  # enough for its shape to be almost normal
    code: Literal["kernel", "graph", "python"] = "kernel"  # ours; PyTensor's; or a graph that runs the user's Python
    small_products = False  # whether its methods make many calls of BLAS, each too short for threads
    threaded = True  # false where a refit spends its time in Python
    clusters: Array | None = None  # each row's group at the top level, where only whole groups are independent

    @property
    def size(self) -> int:
        return self.plan["size"]

    @property
    def member_cells(self) -> int:
        """What the refit of one member holds, beside its rows."""
        return self.size**2

    def derivatives(self, theta: Array, curvature: Array | bool = False) -> tuple[Array, Array, Array]:
        """The log posterior, its gradient, and the lower triangle of its Hessian where `curvature` is true."""
        return self.plan.derivatives(theta, curvature)

    @abstractmethod
    def log_prior(self, theta: Array) -> Array: ...

    def log_top_prior(self, theta: Array) -> Array:
        """The part that was assumed. A hierarchical model learns its lower levels' priors from the data."""
        return self.log_prior(theta)

    @abstractmethod
    def sample_prior(self, draws: int, rng: np.random.Generator) -> Array:
        """Draws of theta from the prior; NotApplicable where that is flat."""

    @abstractmethod
    def _find_modes(self) -> tuple[Mode, ...]: ...

    @cached_property
    def modes(self) -> tuple[Mode, ...]:
        """Every known mode that holds real mass, the heaviest first."""
        return self._find_modes()

    def skip_search(self, start: Array) -> None:
        """Take the peak nearest `start` for the only mode."""
        self.modes = (find_mode(self.derivatives, start),)

    @property
    def anchor(self) -> Mode:
        """A Gaussian near the posterior's mass. With latent effects, that is not at the mode."""
        return self.modes[0]

    def centre(self) -> Array:
        """The mode, for a method that cannot do without it."""
        if not self.modes[0].found:
            raise NotApplicable(f"The posterior has no usable mode: {self.modes[0].problem}.")
        return self.modes[0].theta

    @abstractmethod
    def refit(self, replicates: Replicates) -> tuple[Array, Array]:
        """The mode of each member's data as (member, size), and whether it was found."""

    def recentred(self, members: int, rng: np.random.Generator) -> Objective:
        """Each member's log posterior, with every prior that can be moved centred on a draw from itself."""
        return lambda theta, _, second: self.derivatives(theta, second)

    def movable_precision(self) -> Array:
        """Minus the Hessian of those priors at the mode."""
        return np.zeros((self.size, self.size))

    def crossed(self, clusters: Array) -> list[str]:
        """The groupings whose groups do not lie within these clusters."""
        return []

    def coordinates(self, rotated: bool, stretched: bool) -> Coordinates:
        """By the Laplace fit; unless `rotated`, by its sds alone. `stretched` also undoes a known funnel."""
        mode = self.modes[0]
        sds = np.linalg.norm(mode.scale, axis=1)
        if rotated and self.size > MANY:  # weak correlations cost more to undo than to sample through
            rotated = np.abs(np.log(np.linalg.eigvalsh(mode.scale @ mode.scale.T / np.outer(sds, sds)))).max() > WEAK
        scale = mode.scale if rotated else np.diag(sds)
        return Whitening(self.plan, mode.theta, scale, *self._funnel() if stretched else ())

    def _funnel(self) -> tuple[int, float]:
        """(count, power), if the sd of theta[:count] grows as exp(power * theta[count])."""
        return 0, 0.0

    def dispersed(self, coordinates: Coordinates, rng: np.random.Generator) -> Array:
        """A chain's first point: wider than the posterior, so that R-hat can tell, and about any of the modes."""
        home = self.modes[rng.integers(len(self.modes))].theta - self.modes[0].theta
        return rng.uniform(-2, 2, self.size) + (np.linalg.solve(coordinates.plan["scale"], home) if home.any() else 0)
