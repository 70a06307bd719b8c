"""What every kind of model provides: a log density over an unconstrained vector, and predictions.

Shapes: `theta` is (draw, size), in whatever coordinates suit the kind; `parameters` maps it to the user's.
"""

import copy
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable, unknown
from bayes_uq.families import Family
from bayes_uq.families.predictive import Predictive
from bayes_uq.native.whitening import CompiledDensity, Stretch
from bayes_uq.numerics.modes import Mode, find_mode
from bayes_uq.numerics.newton import Objective, maximise
from bayes_uq.streams import digest
from bayes_uq.tables.frames import new_rows


@dataclass(frozen=True)
class Replicates:
    """Other data sets on the model's rows, one for each member; both are (member, row)."""

    weights: Array | None = None
    responses: Array | None = None

    def __len__(self) -> int:
        return next(len(array) for array in (self.weights, self.responses) if array is not None)


@dataclass(frozen=True)
class Effort:
    """The settings of one attempt by NUTS."""

    tune: int
    target_accept: float
    max_depth: int = 10
    thin: int = 1  # run this many times as long, and keep the same number of draws
    low_rank: bool = False
    stretched: bool = True
    near_normal: bool = False  # integrate the Gaussian part exactly, which allows longer steps
    rotated: bool = True  # false to use only the sds of the Laplace fit, and not its correlations


QUICK = Effort(100, 0.8, near_normal=True)  # enough where the Laplace fit has whitened the posterior
CAREFUL = (
    Effort(600, 0.95, thin=2),
    Effort(1500, 0.99, max_depth=12, thin=4, low_rank=True, stretched=False),
)


@dataclass(frozen=True)
class Record:
    """All that rebuilds a model: settings that JSON can hold, and its training rows."""

    settings: dict[str, Any]
    data: pd.DataFrame = field(repr=False)
    blob: bytes | None = None  # anything else that the kind keeps
    named: object = None  # on loading: the code that the user named, for a kind that needs any
    prior: dict[str, Array] = field(default_factory=dict, repr=False)  # the arrays of a prior that depends on the data


@dataclass(frozen=True)
class Variable:
    """The (draw, ...) values of one of the model's variables, and the labels along each named axis."""

    values: Array
    coords: dict[str, Any] = field(default_factory=dict)


def checked_theta(theta: Array, size: int) -> Array:
    """A copy that compiled code can read, which checks no bounds."""
    theta = np.array(theta, float, order="C")
    if theta.shape[1:] != (size,):
        raise InputError(f"theta must have the shape (draws, {size}) for this model, not {theta.shape}.")
    return theta


class BaseModel(ABC):
    kind: ClassVar[str]  # its name in a saved fit
    identified: ClassVar[bool] = True  # false where only predictions have a meaning
    default_methods: ClassVar[tuple[str, ...]] = ("laplace", "bootstrap")  # what `compare` sets beside NUTS

    size: int
    parameter_names: tuple[str, ...]
    family: Family
    response: str
    y: Array
    data: pd.DataFrame  # the training rows, each column float or categorical
    inputs: tuple[str, ...]  # the predictors among those columns
    needs: tuple[str, ...]  # the columns that a prediction takes: inputs, offsets, trials, standard errors
    factors: tuple[str, ...] = ()  # the inputs whose values are levels
    dates: tuple[str, ...] = ()
    dropped: int = 0  # incomplete rows left out
    origin: dict[str, Any] | None = None  # which rows of the user's table these are, as `origin_of` gives it
    notes: tuple[str, ...] = ()  # what the user should know, a sentence each
    has_density: bool = True  # false where only draws are known
    predicts: bool = True  # false where the model has no observed variable that we can follow to new rows
    weights: Array | None = None
    proper_prior: bool = True
    stored: Any = None  # another tool's DataTree, where the draws came in one
    has_moments: bool = True  # false where the posterior is known to have no finite sd

    @property
    def rows(self) -> int:
        return len(self.y)

    @abstractmethod
    def derivatives(self, theta: Array, curvature: Array | bool = False) -> tuple[Array, Array, Array]:
        """The log posterior, its gradient, and the lower triangle of its Hessian where `curvature` is true."""

    @abstractmethod
    def objective(self, replicates: Replicates) -> Objective:
        """`derivatives` on each member's own data, up to a constant; NotApplicable if there can be none."""

    def refit(self, replicates: Replicates) -> tuple[Array, Array]:
        """The mode of each member's data as (member, size), and whether it was found."""
        start = np.tile(self.centre(), (len(replicates), 1))
        # Under a flat prior a resample can leave a direction free, which only its own Hessian shows.
        return maximise(self.objective(replicates), start, self.mode.factor if self.proper_prior else None)

    def log_density(self, theta: Array) -> Array:
        """The unnormalised log posterior of each draw, Jacobian included."""
        return self.derivatives(theta)[0]

    @abstractmethod
    def log_prior(self, theta: Array) -> Array: ...

    def log_top_prior(self, theta: Array) -> Array:
        """The part that was assumed. A hierarchical model learns its lower levels' priors from the data."""
        return self.log_prior(theta)

    @abstractmethod
    def sample_prior(self, draws: int, rng: np.random.Generator) -> Array:
        """Draws of theta from the prior; NotApplicable where that is flat."""

    @abstractmethod
    def compiled(self) -> CompiledDensity: ...

    @abstractmethod
    def start(self) -> Array:
        """A reasonable theta from which to look for the mode."""

    @cached_property
    def mode(self) -> Mode:
        return find_mode(self.derivatives, self.start())

    @property
    def modes(self) -> tuple[Mode, ...]:
        """Every known mode that holds real mass, `mode` first."""
        return (self.mode,)

    def centre(self) -> Array:
        """The mode, for a method that cannot do without it."""
        if not self.mode.found:
            raise NotApplicable(f"The posterior has no usable mode: {self.mode.problem}.")
        return self.mode.theta

    def efforts(self) -> tuple[Effort, ...]:
        """The attempts that NUTS makes, in order, until one passes the checks."""
        return (QUICK, *CAREFUL) if self.mode.found else CAREFUL

    def dispersed(self, rng: np.random.Generator) -> Array:
        """A chain's first point, in sds from the mode: wider than the posterior, so that R-hat can tell."""
        return rng.uniform(-2, 2, self.size)

    def stretch(self) -> Stretch:
        return Stretch()

    @abstractmethod
    def parameters(self, theta: Array) -> Array:
        """(draw, parameter) in the user's units, in the order of `parameter_names`."""

    def variables(self, theta: Array) -> dict[str, Variable]:
        """The same as ArviZ holds them: a scalar for each parameter, unless the kind has arrays."""
        return dict(zip(self.parameter_names, map(Variable, self.parameters(theta).T), strict=True))

    def user_axes(self) -> Array:
        """(size, size): column j is the change in theta for a unit of the user's unconstrained parameter j."""
        return np.eye(self.size)

    def coordinate_names(self) -> tuple[str, ...]:
        """The names of those unconstrained parameters."""
        return self.parameter_names

    def monitored(self, theta: Array) -> tuple[tuple[str, ...], Array]:
        """The names and (draw, quantity) values on which NUTS has to show that it mixed."""
        return self.parameter_names, self.parameters(theta)

    @abstractmethod
    def predict(self, theta: Array, frame: pd.DataFrame) -> Iterator[tuple[slice, Predictive]]:
        """Predictions in blocks of rows, at complete rows typed as `data` is."""

    def arguments(self, frame: pd.DataFrame) -> list[tuple[tuple[str, ...], Array]]:
        """The numbers that enter the model at these rows, such as log(x) or an offset, each with its columns."""
        return []

    def require_predictions(self) -> None:
        if not self.predicts:
            raise NotApplicable("There is no observed variable here that can be followed to other rows.")

    def require_rows(self) -> None:
        """Refuse if the rows cannot be weighted."""
        self.require_predictions()

    def new_rows(self, at: Any) -> tuple[pd.DataFrame, Array]:
        """The user's rows typed as `data` is, and which of them are complete."""
        return new_rows(at, self.data, self.needs, self.dates)

    @abstractmethod
    def observed(self, data: Any) -> tuple[pd.DataFrame, Array, int]:
        """The complete rows of a test set, their y, and the number of rows left out."""

    def score_products(self, theta: Array) -> Array:
        """The sum over rows of the outer products of the log likelihood's gradients, at one theta."""
        raise NotApplicable("This kind of model gives no gradient for each row.")

    def labels(self, groups: Any) -> Array:
        """Each row's group, from a column's name or from the labels themselves."""
        if isinstance(groups, str) and groups not in self.data:
            raise unknown("column in the model for the groups called", groups, self.data.columns)
        return np.asarray(self.data[groups] if isinstance(groups, str) else groups)

    def level_codes(self) -> list[Array]:
        """For the classes and for each factor, every row's level as an integer."""
        codes = [pd.factorize(self.data[name])[0] for name in self.factors]
        return [*codes, self.y.astype(int)] if self.family.takes_classes else codes

    @abstractmethod
    def to_pymc(self) -> Any:
        """The same model in plain PyMC."""

    @abstractmethod
    def from_pymc(self, values: dict[str, Array]) -> Array:
        """(draw, size) theta from the (draw, ...) values of the variables of `to_pymc`."""

    @abstractmethod
    def statement(self) -> list[str]:
        """The likelihood, a line for each part."""

    @abstractmethod
    def prior_lines(self) -> list[str]: ...

    @abstractmethod
    def record(self) -> Record: ...

    @classmethod
    @abstractmethod
    def from_record(cls, record: Record) -> Self: ...

    def with_weights(self, weights: Array) -> Self:
        """The same design and priors, with each row's log likelihood multiplied by its weight."""
        weights = self._for_each_row(weights, "weights")
        if (weights < 0).any() or not weights.any():
            raise InputError("The weights must be 0 or more, and not all 0.")
        return self._changed(weights=weights)

    def with_response(self, y: Array) -> Self:
        """The same design and priors with another y; for classes, their positions in `family.classes`."""
        return self._changed(y=self._for_each_row(y, "responses"))

    def with_rows(self, positions: Array) -> Self:
        """The same design and priors on these training rows, which may repeat."""
        raise NotApplicable("This kind of model cannot be moved to other rows.")

    def _for_each_row(self, values: Array, what: str) -> Array:
        values = np.array(values, dtype=float)
        if values.shape != (self.rows,) or not np.isfinite(values).all():
            raise InputError(f"The {what} must be {self.rows:,} finite numbers, one for each row.")
        return values

    def _changed(self, **attributes: Any) -> Self:
        other = copy.copy(self)
        vars(other).update(attributes)
        return other

    def __getstate__(self) -> dict[str, Any]:
        """A copy forgets the cached properties, which depend on the data and hold this process's addresses."""
        cls = type(self)
        return {k: v for k, v in vars(self).items() if not isinstance(getattr(cls, k, None), cached_property)}

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the training rows."""
        hashed = hashlib.sha256(self.y.tobytes())
        for name in self.needs:
            column = self.data[name]
            hashed.update((column.cat.codes if column.dtype == "category" else column).to_numpy().tobytes())
        if self.weights is not None:
            hashed.update(self.weights.tobytes())
        return hashed.hexdigest()[:16]

    @cached_property
    def identity(self) -> str:
        """A digest of the rows and of the model on them, which keys its random numbers."""
        return digest(
            self.fingerprint, self.family.name, self.parameter_names, self.prior_lines(), *self._distinctions()
        )

    def _distinctions(self) -> list[object]:
        """What else can set two models of the same rows apart."""
        return [self.statement()]

    def rows_line(self) -> str:
        left_out = f", after leaving out {self.dropped:,} with an empty cell" if self.dropped else ""
        return f"{self.rows:,} rows{left_out}"

    def __repr__(self) -> str:
        priors = [f"  {line}" for line in self.prior_lines()]
        return "\n".join([*self.statement(), self.rows_line(), "Priors:", *priors, *self.notes])
