"""The effect of one input: averages of an outcome over rows, with that input set to one value and to another."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.estimands.averages import WeightedRows
from bayes_uq.analysis.estimands.base import QUANTITIES, Bound, Question, listed, numbers, once_for_each_fit
from bayes_uq.analysis.estimands.outcomes import (
    GROUPS,
    LINK,
    MEAN,
    Measurand,
    complete_rows,
    input_named,
    is_logarithm,
    probes,
    typed,
)
from bayes_uq.analysis.inputs import Inputs, with_dates
from bayes_uq.analysis.support import support
from bayes_uq.arrays import Array, spread_out
from bayes_uq.errors import InputError, NotApplicable, unknown
from bayes_uq.fits.fit import Fit
from bayes_uq.formulas.expressions import Expression, find_name
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.tables.cells import level_of
from bayes_uq.tables.frames import as_frame
from bayes_uq.wording import cell_text

SCALES = {"difference": "difference", "ratio": "ratio", "odds-ratio": "odds ratio", "slope": "slope"}
SLOPE_STEP = 1e-4  # in sds of the input, or as a share of a smaller value; the error goes with its square
SMOOTH = 0.01  # halving the step changes a slope by less than this share, and doubles a jump's part in it
CHECKED_ROWS, MOST_AWAY = 500, 0.2


@dataclass(frozen=True, eq=False)
class Effect(Question):
    """The effect of one input, averaged over rows. docs/effects.md has the details.

    scale     "difference", "ratio" or "odds-ratio" of the averages, or the average "slope"
    by        a column or several, for an effect among the rows at each of their values
    at        the rows to average over, in place of the training rows; inputs left out take typical values
    of        "mean", which is a probability where y has one; a class; a parameter such as "sigma"; or "link"
    between   the values to compare, each with each. Left out: all levels, or each row's own number and 1 more
    against   the one value with which the others are compared
    step      the rise in a number, in place of 1
    groups    with group effects: the rows' own "known" groups, a "typical" group, or the "population" of groups
    """

    key = "effect"

    variable: str
    scale: str = "difference"
    by: Any = None
    at: Any = None
    _: KW_ONLY
    of: str = MEAN
    between: Any = None
    against: Any = None
    step: float | None = None
    groups: str = "known"

    def __post_init__(self) -> None:
        if not isinstance(self.scale, str) or self.scale not in SCALES:
            raise unknown("scale", self.scale, SCALES)
        if isinstance(self.by, np.ndarray | pd.Series | pd.Categorical):  # the labels themselves
            vars(self)["by"] = {getattr(self.by, "name", None) or "subgroup": self.by}

    @property
    def title(self) -> str:  # type: ignore[override]
        by = " and ".join(map(str, [] if self.by is None else listed(self.by)))
        details = [SCALES[self.scale], f"on {self.of}" * (self.of != MEAN), f"by {by}" * bool(by)]
        return f"effect of {self.variable} ({', '.join(filter(None, [*details, GROUPS.get(str(self.groups))]))})"

    def bound(self, model: BaseModel) -> "AverageEffect":
        name, model = input_named(model, self.variable), model.plain()
        outcome, theta = Measurand.named(model, self.of, self.groups), probes(model)
        self._check_scale(model, outcome)
        inputs, labels = _rows(model, self.at, self.by)
        cells, places = _cells(labels)
        values = self._values(model, name)
        rows = outcome.placed(model, inputs.rows)
        weights = np.concatenate([outcome.trials(p) for _, p in model.predict(theta[:1], rows)])
        if self.at is None and model.weights is not None:
            weights = weights * model.weights
        if values:  # what the rows hold there makes no difference, so more of them repeat
            rows[name] = rows[name].iloc[np.zeros(len(rows), int)].array
        averages = WeightedRows.of(outcome, rows, places, weights)
        change = self._among(model, name, values) if values else self._from_own(model, name, averages.rows[name])
        QUANTITIES.check(len(change.pairs) * len(outcome.outputs) * len(cells))
        _check_change(model, theta, averages, change)
        where = _where(inputs, [name] * bool(values)) if self.at is not None else ""
        meaning = [self._meaning(inputs, outcome, change, bool(labels.shape[1]), np.ptp(weights) > 0)]
        meaning += [inputs.filled_line(without=name * bool(values)), *outcome.notes(model, inputs)]
        outside = self.at is None and set(labels) - set(model.data)  # a saved fit does not hold these columns
        asked = replace(self, by={n: labels[n].tolist() if n in outside else None for n in labels}) if outside else self
        return AverageEffect(self.title, asked, _quantities(change, outcome, cells, where), meaning, averages, change)

    def _check_scale(self, model: BaseModel, outcome: Measurand) -> None:
        if self.scale == "odds-ratio" and not outcome.chance:
            if outcome.of != MEAN or model.y.min() < 0 or model.y.max() > 1:
                raise InputError(
                    f"An odds ratio compares probabilities, and {outcome.words} does not lie between 0 and 1. "
                    "Use the scale 'ratio' or 'difference'."
                )
        elif self.scale == "ratio" and (outcome.of == LINK or (outcome.of == MEAN and is_logarithm(model))):
            instead = ', or fit y itself with the family "lognormal"' * is_logarithm(model)
            raise InputError(f"A ratio of {outcome.words} depends on where its 0 lies. Use 'difference'{instead}.")

    def _values(self, model: BaseModel, name: str) -> list[Any]:
        """Those to set the input to; none, where each row starts from its own."""
        given = [key for key in ("between", "against", "step") if getattr(self, key) is not None]
        from_own = self.scale == "slope" or self.step is not None
        if from_own and len(given) + (self.scale == "slope") > 1:
            raise InputError(f"{'A slope' if self.scale == 'slope' else 'step'} does not go with {given[0]}. Give one.")
        if from_own and name in model.factors:
            raise InputError(f"{name!r} has levels, so it has no slope or step. Compare its levels by a 'difference'.")
        if self.between is not None:
            values = typed(model, name, listed(self.between))
        elif from_own or (name not in model.factors and model.data[name].nunique() != 2):
            values = []
        else:
            values = model.data[name].drop_duplicates().sort_values().tolist()
        if self.against is not None:
            values = [*typed(model, name, [self.against]), *values]
        if len(values := list(dict.fromkeys(values))) < 2 and given and not from_own:
            raise InputError(f"Give two different values of {name!r} to compare, as between=[first, second].")
        return values

    def _among(self, model: BaseModel, name: str, values: list[Any]) -> "Contrasts":
        count = len(values)
        QUANTITIES.check(count * (count - 1) // 2 if self.against is None else count)
        pairs = list(combinations(range(count), 2)) if self.against is None else [(0, k) for k in range(1, count)]
        words = _texts(with_dates(model, pd.DataFrame({name: values}))[name])
        sign, odds = "-" if self.scale == "difference" else "/", ", odds ratio" * (self.scale == "odds-ratio")
        labels = [f"{words[second]} {sign} {words[first]}{odds}" for first, second in pairs]
        return Contrasts(name, self.scale, values, pairs, labels, f"with {name} set to each value")

    def _from_own(self, model: BaseModel, name: str, own: pd.Series) -> "Contrasts":
        x, column, unit = own.to_numpy(), model.data[name], " day" * (name in model.dates)
        if self.scale == "slope":
            step = np.full(len(x), SLOPE_STEP * (column.std() or 1.0))
            if column.min() > 0:  # it may stand under a logarithm
                step = np.where(x > 0, np.minimum(step, SLOPE_STEP * x), step)
            return Contrasts(name, self.scale, [x - step, x + step], [(0, 1)], ["slope" + " per day" * bool(unit)], "")
        rise, *more = numbers("step", 1 if self.step is None else self.step)
        if more or not rise:
            raise InputError(f"step is one number other than 0, not {self.step!r}.")
        size = f"{rise:+.10g}{unit}{'s' * (bool(unit) and abs(rise) != 1)}"
        label = size + f", {SCALES[self.scale]}" * (self.scale != "difference")
        return Contrasts(name, self.scale, [x, x + rise], [(0, 1)], [label], f"with {name} as it is and at {size}")

    def _meaning(self, inputs: Inputs, outcome: Measurand, change: "Contrasts", by: bool, weighted: bool) -> str:
        count, what = len(inputs.rows), outcome.words
        rows = f"the {count:,} {'training' if self.at is None else 'given'} rows{' (in each subgroup, its own)' * by}"
        rows += ", weighted by their trials or weights" * bool(weighted)
        if self.scale == "slope":
            taken = f"the mean slope of {what} over {rows}" if count > 1 else f"the slope of {what} at the given row"
            return f"The {self.title} is {taken}."
        taken = f"averages of {what} over {rows}" if count > 1 else f"{what} at the given row"
        marginal = " It need not equal exp of a coefficient, which holds the other inputs fixed."
        marginal *= self.scale == "odds-ratio" and count > 1 and len(inputs.rows.columns) > 1
        return f"The {self.title} compares {taken}, {change.words}.{marginal}"


@dataclass(frozen=True, eq=False)
class Contrasts:
    """The settings of one input, each a value or one for each row, and the pairs of them that are compared."""

    name: str
    scale: str
    settings: list[Any]
    pairs: list[tuple[int, int]]
    labels: list[str]
    words: str

    def means(self, model: BaseModel, theta: Array, averages: WeightedRows) -> tuple[Array, Array]:
        """Before and after, each as (draw, pair, output, cell). For a slope, a row's are divided by its step."""
        if self.scale == "slope":
            averages = replace(averages, weights=averages.weights / (self.settings[1] - self.settings[0]))
        means, (first, second) = averages.under(model, theta, self.name, self.settings), np.transpose(self.pairs)
        return means[:, first], means[:, second]


@dataclass(frozen=True, eq=False, repr=False)
class AverageEffect(Bound):
    averages: WeightedRows
    change: Contrasts

    @once_for_each_fit
    def values(self, fit: Fit) -> Array:
        before, after = (own.reshape(len(fit), -1) for own in self.change.means(fit.model, fit.draws, self.averages))
        with np.errstate(all="ignore"):
            if self.change.scale in ("difference", "slope"):
                return after - before
            if self.change.scale == "ratio":
                both = np.vstack([before, after])
                self._refuse(fit, (both < 0).any(axis=0) & (both > 0).any(axis=0), "lie on both sides of 0")
                return after / before
            outside = (np.minimum(before, after) < 0) | (np.maximum(before, after) > 1 + 1e-12)
            self._refuse(fit, outside.any(axis=0), "do not all lie between 0 and 1")
            return after / before * np.maximum(1 - before, 0) / np.maximum(1 - after, 0)

    def _refuse(self, fit: Fit, senseless: Array, why: str) -> None:
        if senseless.any():
            draws = f"the draws by {fit.method}" if fit.method else "the draws"
            raise NotApplicable(
                f"{self.names[senseless.argmax()]!r} has no meaning: over {draws}, the averages of "
                f"{self.averages.outcome.words} {why}. Use the scale 'difference'."
            )

    def described(self, fit: Fit) -> tuple[Array, pd.DataFrame, list[str]]:
        return self.values(fit), self.quantities, [self._away_line(fit.model)]

    def _away_line(self, model: BaseModel) -> str:
        """Said where the changed rows are often unlike any in the data."""
        picks, name = spread_out(len(self.averages.rows), CHECKED_ROWS), self.change.name
        rows = (self.averages.changed(name, values).iloc[picks] for values in self.change.settings)
        away = [np.average(support(model, own) != "inside", weights=self.averages.weights[picks]) for own in rows]
        return bool(max(away) > MOST_AWAY) * (
            f"At one of the values of {name}, about {max(away):.0%} of the rows lie outside the data or in a gap of "
            "them, where the effect rests on the form of the model."
        )


def _check_change(model: BaseModel, theta: Array, averages: WeightedRows, change: Contrasts) -> None:
    """Refuse an effect that is 0 whatever the data, and a slope across a jump."""
    name, what = change.name, averages.outcome.words
    try:
        before, after = change.means(model, theta, averages)
    except InputError as error:
        doing = "to each side of its values, for a slope" if change.scale == "slope" else "to the values compared"
        raise InputError(f"The model cannot follow {name!r} {doing}. {error}") from None
    if np.array_equal(before, after):
        other = " or a 'difference' between two values" * (name not in model.factors)
        raise InputError(
            f"In this model {what} does not change with {name!r} there, whatever the data, so the effect would be 0 "
            f"by construction. Choose another outcome with of={other}."
        )
    if change.scale == "slope":
        low, high = change.settings
        halved = replace(change, settings=[low + (high - low) / 4, high - (high - low) / 4])
        with np.errstate(all="ignore"):
            slopes, finer = after - before, -np.subtract(*halved.means(model, theta, averages))
            gaps, sizes = (np.abs(own).max(axis=(1, 2, 3)) for own in (slopes - finer, slopes))
        if not (gaps < SMOOTH * sizes).any():
            raise InputError(
                f"In this model {what} jumps at some values of {name!r}, so it has no slope. Use 'difference'."
            )


def _rows(model: BaseModel, at: Any, by: Any) -> tuple[Inputs, pd.DataFrame]:
    """The rows to average over, and their labels in each column of `by`."""
    asked = by if isinstance(by, Mapping) else dict.fromkeys([] if by is None else map(str, listed(by)))
    if at is None:
        inputs, frame = Inputs.training(model), with_dates(model, model.data).reset_index(drop=True)
    else:
        frame = as_frame(at).reset_index(drop=True)
        inputs = complete_rows(model, frame.drop(columns=[n for n in asked if n in frame and n not in model.data]))
        frame = frame.assign(**inputs.shown)
    labels = {}
    for name, own in asked.items():
        if own is None and (found := find_name(name, tuple(map(str, frame.columns)))):
            own = frame[found]
        elif own is None and any(sign in name for sign in "<>="):
            own = pd.Series(Expression(name, frame.columns).evaluate(frame)).map({0: "no", 1: "yes"})
        elif at is None:
            own = _beside_training(model, name, own)
        elif own is None:
            raise unknown("column in the given rows called", name, frame.columns)
        if np.shape(own) != (len(frame),):
            raise InputError(f"by={name!r} needs a label for each of the {len(frame):,} rows.")
        labels[str(name)] = pd.Series(own).array
    return inputs, pd.DataFrame(labels, index=range(len(frame)))


def _beside_training(model: BaseModel, name: str, labels: Any) -> Array:
    try:
        return model.labels(name if labels is None else labels)
    except InputError as error:
        raise InputError(str(error).replace("for the groups called", "for by= called")) from None


def _cells(labels: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """The combinations of labels that occur, as text, and each row's place among them. Empty is a label too."""
    if not labels.shape[1]:
        return pd.DataFrame(index=[0]), np.zeros(len(labels), int)
    places = labels.groupby(list(labels), observed=True, dropna=False).ngroup().to_numpy()
    cells = labels.iloc[np.unique(places, return_index=True)[1]]
    return pd.DataFrame({name: [text or "(empty)" for text in _texts(own)] for name, own in cells.items()}), places


def _texts(values: pd.Series) -> list[str]:
    """Short, unless that would make two of them alike."""
    short = list(map(cell_text, values))
    return short if len(set(short)) >= values.nunique(dropna=False) else list(map(level_of, values))


def _where(inputs: Inputs, without: list[str]) -> str:
    if len(inputs.rows) > 1:
        return f"over {len(inputs.rows):,} given rows"
    given = inputs.worded(slice(None)).drop(columns=[*inputs.filled, *without], errors="ignore")
    return "at " + (", ".join(f"{name} = {own.iloc[0]}" for name, own in given.items()) or "typical values")


def _quantities(change: Contrasts, outcome: Measurand, cells: pd.DataFrame, where: str) -> pd.DataFrame:
    rows, names = [], []
    for label, output, (_, cell) in product(change.labels, outcome.outputs, cells.iterrows()):
        among = [f"{name}{':' if any(s in str(name) for s in '<>=') else ' ='} {text}" for name, text in cell.items()]
        details = [label, f"on {output}" * bool(output), *among, GROUPS[outcome.groups], where]
        names.append(f"{change.name}: {', '.join(filter(None, details))}")
        rows.append(({"class": output} if len(outcome.outputs) > 1 else {}) | dict(cell))
    return pd.DataFrame(rows, index=names)
