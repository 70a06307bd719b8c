"""The parts that a model can have. Each kind of model takes those that it can supply.

Shapes: `theta` is (draw, size), in whatever coordinates suit the kind; `parameters` maps it to the user's.
"""

import copy
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import InputError, NotApplicable, unknown
from bayes_uq.families import Family
from bayes_uq.families.predictive import Predictive
from bayes_uq.modelling.density import Density
from bayes_uq.numerics.modes import Mode
from bayes_uq.streams import digest
from bayes_uq.tables.frames import new_rows

if TYPE_CHECKING:
    from bayes_uq.modelling.regression.effects import Effects


@dataclass(frozen=True)
class Record:
    """All that rebuilds a model: settings that JSON can hold, and its training rows."""

    settings: dict[str, Any]
    data: pd.DataFrame = field(repr=False)
    blob: bytes | None = None  # anything else that the kind keeps
    named: object = None  # on loading: the code that the user named, for a kind that needs any
    prior: dict[str, Array] = field(default_factory=dict, repr=False)  # the arrays of a prior that depends on the data


@dataclass(frozen=True)
class Labelled:
    """The (draw, ...) values of one of the model's variables, and the labels along each named axis."""

    values: Array
    coords: dict[str, Any] = field(default_factory=dict)


class HasParameters(ABC):
    """What every model has, even one of which only draws are known."""

    size: int
    parameter_names: tuple[str, ...]
    notes: tuple[str, ...] = ()  # what the user should know, a sentence each
    identified: ClassVar[bool] = True  # false where only predictions have a meaning
    has_moments = True  # false where the posterior is known to have no finite sd
    has_density = predicts = False  # until another part says otherwise
    effects: "tuple[Effects, ...]" = ()  # a formula's group effects and smooths
    nonlinear = False  # whether its mean is a formula's arithmetic on unknowns
    stored: Any = None  # the DataTree of another tool, where the draws came in one

    @abstractmethod
    def parameters(self, theta: Array) -> Array:
        """(draw, parameter) in the user's units, in the order of `parameter_names`."""

    @property
    def population(self) -> int:
        """How many parameters, from the first, are the population's. The others are effects of groups or terms."""
        return len(self.parameter_names)

    def parameters_at(self, theta: Array, places: Array) -> Array:
        """Those columns of `parameters`, without holding all of a model's effects."""
        return np.vstack([self.parameters(theta[rows]).take(places, 1) for rows in blocks(len(theta), self.size)])

    def population_of(self, theta: Array) -> Array:
        return self.parameters_at(theta, np.arange(self.population))

    def variables(self, theta: Array) -> dict[str, Labelled]:
        """The same as ArviZ holds them: a scalar for each parameter, unless the kind has arrays."""
        return dict(zip(self.parameter_names, map(Labelled, self.parameters(theta).T), strict=True))

    @abstractmethod
    def statement(self) -> list[str]:
        """The likelihood, a line for each part."""

    @abstractmethod
    def prior_lines(self) -> list[str]: ...

    @abstractmethod
    def rows_line(self) -> str: ...

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the training rows, if it has any."""
        return ""

    @cached_property
    def identity(self) -> str:
        """A digest of the model and its rows, which keys its random numbers."""
        return digest(self.parameter_names, self.prior_lines(), *self._distinctions())

    def _distinctions(self) -> list[object]:
        """What else can set two models apart."""
        return [self.statement()]

    def require_density(self) -> None:
        if not self.has_density:
            raise NotApplicable("These are draws alone, without the model that they came from.")

    def require_predictions(self) -> None:
        if not self.predicts:
            raise NotApplicable("There is no observed variable here that can be followed to other rows.")

    def __getstate__(self) -> dict[str, Any]:
        """A copy forgets the cached properties, which depend on the data and hold this process's addresses."""
        cls = type(self)
        return {k: v for k, v in vars(self).items() if not isinstance(getattr(cls, k, None), cached_property)}

    def __repr__(self) -> str:
        priors = [f"  {line}" for line in self.prior_lines()]
        return "\n".join([*self.statement(), self.rows_line(), "Priors:", *priors, *self.notes])


class HasDensity(HasParameters):
    """`density` holds it all. The other names are those that a method of one's own is most likely to need."""

    has_density = True

    @abstractmethod
    def _density(self) -> Density: ...

    @cached_property
    def density(self) -> Density:
        return self._density()

    @property
    def mode(self) -> Mode:
        return self.density.modes[0]

    def centre(self) -> Array:
        return self.density.centre()

    def derivatives(self, theta: Array, curvature: Array | bool = False) -> tuple[Array, Array, Array]:
        return self.density.derivatives(theta, curvature)

    def log_density(self, theta: Array) -> Array:
        """The unnormalised log posterior of each draw, Jacobian included."""
        return self.derivatives(theta)[0]

    def user_axes(self) -> tuple[tuple[str, ...], Array]:
        """The user's unconstrained parameters, and a matrix whose column j is the change in theta for a unit of j.

        It covers the leading coordinates. Any after those are the user's own.
        """
        return self.parameter_names, np.zeros((0, 0))


class HasRows(HasParameters):
    """Training rows, which can be weighted and resampled."""

    family: Family
    response: str
    y: Array
    data: pd.DataFrame  # each column float or categorical
    needs: tuple[str, ...] = ()  # the columns that a prediction takes: inputs, offsets, trials, standard errors
    factors: tuple[str, ...] = ()  # the inputs whose values are levels
    telling: tuple[str, ...] = ()  # those among them that give y away, as successes and failures that sum to the trials
    groups: tuple[str, ...] = ()  # the columns among `needs` whose labels have effects of their own
    known: Any = None  # each row's trials, standard error or limits, where the kind holds them
    weights: Array | None = None
    dropped = 0  # incomplete rows left out
    origin: dict[str, Any] | None = None  # which rows of the user's table these are, as `origin_of` gives it
    fixed_rows = ""  # why they cannot be weighted, if so
    settings: Mapping[str, Any] = {}  # the arguments that stated it, if it has a formula
    formulas: Mapping[str, str] = {}  # the right sides of its other parameters, by their names

    @property
    def rows(self) -> int:
        return len(self.y)

    @property
    def count(self) -> float:
        """How many observations the rows stand for."""
        return self.rows if self.weights is None else float(self.weights.sum())

    @property
    def locations(self) -> int:
        """How many predictors, from the first, set the family's location."""
        return len(self.family.locations)

    @property
    def sides(self) -> Array:
        """For each row, -1 if it is censored on the left, 1 if on the right, and otherwise 0."""
        return np.zeros(self.rows) if self.known is None else self.family.sides(self.y, self.known)

    def rows_line(self) -> str:
        left_out = f", after leaving out {self.dropped:,} with an empty cell" if self.dropped else ""
        return f"{self.rows:,} rows{left_out}"

    @cached_property
    def fingerprint(self) -> str:
        hashed = hashlib.sha256(self.y.tobytes())
        for name in self.needs:
            column = self.data[name]
            hashed.update((column.cat.codes if column.dtype == "category" else column).to_numpy().tobytes())
        if self.weights is not None:
            hashed.update(self.weights.tobytes())
        return hashed.hexdigest()[:16]

    def require_rows(self) -> None:
        if self.fixed_rows:
            raise NotApplicable(self.fixed_rows)

    def labels(self, groups: Any) -> Array:
        """Each row's group, from a column's name or from the labels themselves."""
        if isinstance(groups, str) and groups not in self.data:
            raise unknown("column in the model for the groups called", groups, self.data.columns)
        return np.asarray(self.data[groups] if isinstance(groups, str) else groups)

    def group_codes(self, groups: Any) -> Array:
        """The same numbered from 0, for a use that needs every row in one of several groups."""
        labels = self.labels(groups)
        codes, levels = pd.factorize(labels.ravel())
        if labels.shape != (self.rows,) or codes.min() < 0 or len(levels) < 2:
            raise InputError(
                f"The groups need a label for each of the model's {self.rows:,} rows, and two labels or more."
            )
        return codes

    def level_codes(self) -> list[Array]:
        """For the classes and for each factor, every row's level as an integer."""
        codes = [pd.factorize(self.data[name])[0] for name in self.factors]
        return [*codes, self.y.astype(int)] if self.family.takes_classes else codes

    def with_weights(self, weights: Array) -> Self:
        """The same design and priors, with each row's log likelihood multiplied by its weight."""
        self.require_rows()
        weights = self._for_each_row(weights, "weights")
        if (weights < 0).any() or not weights.any():
            raise InputError("The weights must be 0 or more, and not all 0.")
        return self._changed(weights=weights)

    def weights_of(self, frame: pd.DataFrame) -> Array | None:
        """The weights of a test set's rows."""
        return None

    def unweighted(self) -> Self:
        """The same posterior from a row for each observation, so that each can be given a response of its own."""
        if self.weights is not None:
            raise NotApplicable("New data cannot be drawn for this model's weighted rows.")
        return self

    def with_response(self, y: Array) -> Self:
        """The same design and priors with another y; for classes, their positions in `family.classes`."""
        self.require_predictions()
        return self._changed(y=self._for_each_row(y, "responses"))

    def _for_each_row(self, values: Array, what: str) -> Array:
        values = np.array(values, dtype=float)
        if values.shape != (self.rows,) or not np.isfinite(values).all():
            raise InputError(f"The {what} must be {self.rows:,} finite numbers, one for each row.")
        return values

    def _changed(self, **attributes: Any) -> Self:
        other = copy.copy(self)
        vars(other).update(attributes)
        return other


class Predicts(HasRows):
    predicts = True
    inputs: tuple[str, ...] = ()  # the predictors among the columns
    dates: tuple[str, ...] = ()

    @abstractmethod
    def predict(self, theta: Array, frame: pd.DataFrame) -> Iterator[tuple[slice, Predictive]]:
        """Predictions in blocks of rows, at complete rows typed as `data` is."""

    def predict_whole(self, theta: Array, frame: pd.DataFrame) -> Predictive:
        """The same in one piece; for few draws or few rows."""
        parts = [part for _, part in self.predict(theta, frame)]
        return parts[0].joined(parts)

    def new_rows(self, at: Any) -> tuple[pd.DataFrame, Array]:
        """The user's rows typed as `data` is, and which of them are complete."""
        return new_rows(at, self.data, self.needs, self.dates)

    def new_groups(self, frame: pd.DataFrame) -> dict[str, Array]:
        """For each grouping, which of these typed rows are in a group that the fit never saw."""
        return {}

    @abstractmethod
    def observed(self, data: Any) -> tuple[pd.DataFrame, Array, int]:
        """The complete rows of a test set, their y, and the number of rows left out."""

    @abstractmethod
    def arguments(self, frame: pd.DataFrame) -> list[tuple[tuple[str, ...], Array]]:
        """The numbers that enter the model at these rows, such as log(x) or an offset, each with its columns."""

    def crossed(self) -> list[tuple[str, ...]]:
        """The columns that are known to interact, so that the model has a value of its own for each combination."""
        return []


class Portable(ABC):
    """It can be saved, and stated in PyMC."""

    kind: ClassVar[str]  # its name in a saved fit

    @abstractmethod
    def record(self) -> Record: ...

    @classmethod
    @abstractmethod
    def from_record(cls, record: Record) -> Self: ...

    @abstractmethod
    def to_pymc(self) -> Any:
        """The same model in plain PyMC."""

    @abstractmethod
    def from_pymc(self, values: dict[str, Array]) -> Array:
        """(draw, size) theta from the (draw, ...) values of the variables of `to_pymc`."""


class BaseModel(HasDensity, Predicts, Portable):
    """A model that was stated here, and so has every part."""

    default_methods: tuple[str, ...] = ("laplace", "bootstrap")  # what `compare` sets beside NUTS

    def plain(self) -> Self:
        """The model itself, where a fit holds a variant of it."""
        return self
