"""The columns along which residuals are searched, on the scale that the model uses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_uq.analysis.checking.residuals import Residuals
from bayes_uq.arrays import Array
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.modelling.regression.model import Model

MOST_LEVELS = 30
MOST_SLOPES = 20


@dataclass(frozen=True, eq=False)
class Column:
    name: str  # as a formula spells it
    values: Array  # numbers, or the codes of levels
    levels: bool = False
    date: bool = False
    stated: bool = True  # false where no formula could name it
    source: str = ""  # the data's column

    @cached_property
    def distinct(self) -> Array:
        return np.unique(self.values)

    @cached_property
    def standard(self) -> Array:
        return (self.values - self.values.mean()) / self.values.std()

    @cached_property
    def ranks(self) -> Array:
        """From 0 to 1, and equal for ties."""
        _, codes, counts = np.unique(self.values, return_inverse=True, return_counts=True)
        return (counts.cumsum() - counts / 2)[codes] / len(codes)

    @cached_property
    def matrix(self) -> Array:
        """(row, column), centred: the number, or a dummy for each level after the first."""
        if not self.levels:
            return self.standard[:, None]
        dummies = self.values[:, None] == self.distinct[1:]
        return dummies - dummies.mean(axis=0)

    @cached_property
    def step(self) -> float:
        """The spacing of values that lie on a grid with few holes, or else 0."""
        gaps = np.diff(self.distinct)
        step = float(np.median(gaps))
        return step if np.mean(np.abs(gaps - step) < 0.01 * step) > 0.8 else 0.0

    @property
    def narrow(self) -> bool:
        """Whether its `matrix` has few enough columns to test."""
        return not self.levels or len(self.distinct) <= MOST_LEVELS

    def scores(self, values: Array) -> Array:
        """Roughly how closely (..., row) values follow each column of the `matrix`."""
        return np.square(values @ self.matrix / self.matrix.std(axis=0))

    def logged(self) -> "Column":
        return Column(f"log({self.name})", np.log(self.values), stated=self.stated, source=self.source)

    @property
    def positive(self) -> bool:
        return not (self.levels or self.date) and self.values.min() > 0 and len(self.distinct) > 2


def takes_curve(residuals: Residuals, column: Column) -> bool:
    """Whether s() or gp() of this column could be added to the mean's formula, which has none yet."""
    if not (isinstance(residuals.model, Model) and column.stated):
        return False
    terms = residuals.model.effects
    return not any(own.predictor == 0 and own.term.arguments and column.source in own.term.columns for own in terms)


def spelt(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def searched_columns(model: BaseModel) -> dict[str, bool]:
    """What a prediction reads, but for groups' labels and what gives y away; and whether each has levels."""
    names = [name for name in model.needs if name in model.inputs or name not in (*model.groups, *model.telling)]
    return {name: name in model.factors or model.data[name].dtype == "category" for name in names}


def columns_of(residuals: Residuals) -> list[Column]:
    """Those that vary. Where a PyMC model hides its predictors, its slopes stand in."""
    model, found = residuals.model, []
    for name, levels in searched_columns(model).items():
        column = residuals.rows[name]
        values = pd.factorize(column)[0] if levels else column.to_numpy(float)
        found.append(Column(spelt(name), values, levels, name in model.dates, source=name))
    found = [column for column in found if not column.levels or len(column.distinct) < len(column.values)]
    if not (found or model.groups) and residuals.slopes.shape[2] in range(1, MOST_SLOPES + 1):
        slopes = zip(model.user_axes()[0], residuals.slopes[0].T, strict=True)
        found = [
            Column(f"[what {name} multiplies]", np.round(slope / np.abs(slope).max(), 6), stated=False)
            for name, slope in slopes
            if slope.std() > 1e-4 * np.abs(slope).max()
        ]
    return [column for column in found if len(column.distinct) > 1]


def as_modelled(residuals: Residuals, columns: list[Column]) -> list[Column]:
    """Each column, or its logarithm if the model holds that and not the column."""
    positive = [column for column in columns if column.positive]
    if not positive:
        return columns
    plain, logs = (
        residuals.spans(np.column_stack([scale(column.values) for column in positive])) for scale in (np.array, np.log)
    )
    logged = {column for column, chosen in zip(positive, logs & ~plain, strict=True) if chosen}
    return [column.logged() if column in logged else column for column in columns]


def predictions(residuals: Residuals) -> list[Column]:
    """The fitted location as a column, if there is a single one and it varies."""
    linear = residuals.fitted.linear[:, 0]
    varies = len(linear) == 1 and linear.std() > 1e-12 * np.abs(linear).max()
    return [Column("the prediction", linear[0], stated=False)] if varies else []
