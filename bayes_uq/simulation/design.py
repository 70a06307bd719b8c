"""What the four designs share: a replicate makes data, fits each method to them, and measures each fit.

A cell is one method at one size. A replicate's values are (cell, quantity, column), NaN where there is none.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayes_uq.analysis.estimands import Estimand, Prediction
from bayes_uq.analysis.estimands.base import listed
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.arrays import Array
from bayes_uq.document import Badge, Part
from bayes_uq.errors import InputError, listing
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.limits import Limit, whole
from bayes_uq.methods import registry
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.simulation.jobs import Replicate, finite, reason_of
from bayes_uq.streams import stream

# A fit that failed its checks still has values, and they count. The last two have none.
OK, FAILED_CHECKS, FAILED, NO_DATA = STATUSES = ("ok", "failed checks", "failed", "unusable data")
FALSE_ALARM = 0.01  # for one method, over all of its quantities together
MOST_FAILED = 0.05  # beyond this share, the replicates that are left no longer stand for the method
FEWEST_REPLICATES = 20  # for a verdict
SURE = 0.95  # the one-sided confidence with which a good verdict must be shown
TOO_FEW, NOT_ASSESSABLE = "too few replicates", "not assessable"
SIZES = Limit("sizes in a simulation study", 30)

type Chunks = Callable[[], Iterator[Array]]  # reads all values anew, as (replicate, cell, quantity, column)
type Judge = Callable[[pd.DataFrame], tuple[str, Badge, str]]  # of a method's rows: a verdict, with its size, and why


@dataclass(frozen=True, eq=False)
class Setup:
    """The settings that every design takes. `draws` and `settings` have an entry for each method."""

    model: BaseModel
    methods: tuple[str, ...]
    draws: Mapping[str, int]
    settings: Mapping[str, Mapping[str, Any]]
    inputs: Inputs
    level: float
    seed: int
    identity: str  # of the model, taken once so that every worker has the same
    estimands: tuple[Estimand, ...] = ()  # the user's own, bound to the model

    @property
    def measured(self) -> list[Estimand]:
        """Those that have an sd and an interval, as a comparison's probability has not."""
        return [estimand for estimand in self.estimands if not estimand.probability]

    def measured_values(self, fit: Fit) -> Array:
        """(draw, quantity)"""
        return np.hstack([np.zeros((len(fit), 0)), *(estimand.values(fit) for estimand in self.measured)])

    def estimand_lines(self, all_taken: bool) -> list[str]:
        """What the estimands mean, and which of them a design leaves out."""
        left = [] if all_taken else [estimand.title for estimand in self.estimands if estimand.probability]
        lines = [note for estimand in (self.estimands if all_taken else self.measured) for note in estimand.notes()]
        lines += [f"Left out, since a comparison has no interval or sd to study: {listing(left)}."] * bool(left)
        return list(dict.fromkeys(lines))

    def prediction(self, kind: type[Prediction]) -> Prediction:
        """That estimand at the study's inputs."""
        return kind(self.model.family, self.inputs.rows, self.inputs.labels())

    def in_known_groups(self, design: str) -> "Setup":
        """Without the default inputs that are in new groups. The user's own are refused."""
        new = self.model.new_groups(self.inputs.rows)
        names = [name for name, rows in new.items() if rows.any()]
        if not names:
            return self
        if self.inputs.given:
            raise InputError(
                f"The design {design} follows the epistemic sd in known groups, but an input has a new or empty label "
                f"of {names[0]!r}. Give each input one of the data's labels, or use the design coverage."
            )
        known = Inputs.of(self.model, self.inputs.shown[~np.any(list(new.values()), axis=0)])
        return replace(self, inputs=replace(known, given=False))


@dataclass(frozen=True, eq=False)
class Trial:
    """One data set, the truth if that was drawn with it, and the fits to it so far."""

    model: BaseModel
    truth: Any = None
    fits: dict[str, Fit] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Conclusion:
    table: pd.DataFrame
    findings: list[str]
    verdicts: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    badges: dict[str, Badge] = field(default_factory=dict)  # each verdict with its size

    @classmethod
    def of_verdicts(cls, table: pd.DataFrame, counts: pd.DataFrame, judge: Judge, **details: Any) -> "Conclusion":
        verdicts, badges, findings, table = {}, {}, [], withheld(table, counts)
        for name, rows in table.groupby("method", sort=False):
            doubt = unassessable(counts.loc[name])
            verdicts[name], badges[name], why = (NOT_ASSESSABLE, Badge(NOT_ASSESSABLE), doubt) if doubt else judge(rows)
            findings.append(f"{name}: {badges[name]}. {why}")
        return cls(table, findings, verdicts, details, badges)


class Experiment(ABC):
    """A constructor takes the plan and the design's own options, and refuses whatever cannot work."""

    name: ClassVar[str]
    question: ClassVar[str]
    replicates: ClassVar[int]  # unless asked otherwise
    columns: ClassVar[tuple[str, ...]]
    size_name: ClassVar[str | None] = None  # what `sizes` counts
    takes_probabilities: ClassVar[bool] = False  # among the estimands

    plan: Setup
    quantities: list[tuple[str, str]]  # each one's name, and its input in words or ""
    sizes: Sequence[int] = (0,)

    @classmethod
    def methods(cls, usual: Sequence[str], asked: Sequence[str] | None) -> Sequence[str]:
        """The methods to run, given those that the model or study usually compares and the user's choice."""
        return usual if asked is None else asked

    @abstractmethod
    def trial(self, size: int, rng: np.random.Generator) -> Trial: ...

    @abstractmethod
    def measure(self, trial: Trial, fit: Fit, rng: np.random.Generator) -> Array:
        """One fit's (quantity, column) values."""

    @abstractmethod
    def summarise(self, chunks: Chunks, counts: pd.DataFrame) -> Conclusion:
        """`counts` has a row for each method and a column for each status."""

    @abstractmethod
    def sections(self) -> dict[str, Callable[[Conclusion], list[Part]]]:
        """By title, what makes each of the design's own sections of a page."""

    def overview(self, summary: Conclusion) -> list[Part]:
        """The verdicts on the quantities, to stand beside the findings."""
        return []

    def options(self) -> dict[str, Any]:
        """The design's own settings, as plain values."""
        return {}

    def origin(self) -> object:
        """What makes the data, where the model does not."""
        return None

    def draws(self, method: str, size: int) -> int:
        return self.plan.draws[method]

    @property
    def method_names(self) -> Sequence[str]:
        return self.plan.methods

    @cached_property
    def cells(self) -> list[tuple[int, str]]:
        return [(size, method) for size in self.sizes for method in self.plan.methods]

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.cells), len(self.quantities), len(self.columns)

    def labels(self) -> pd.DataFrame:
        """A row for each cell and quantity, in the order of the values."""
        rows = [(method, size, *quantity) for size, method in self.cells for quantity in self.quantities]
        table = pd.DataFrame(rows, columns=["method", self.size_name or "size", "quantity", "input"])
        return table if self.size_name else table.drop(columns="size")

    def stream(self, index: int, size: int, *purpose: str) -> np.random.Generator:
        return stream(self.plan.seed, self.plan.identity, self.name, self.origin(), int(index), size, *purpose)

    def replicate(self, index: int) -> Replicate:
        """The study, the seed and `index` set the result, and no method's depends on which others run."""
        outcomes: list[tuple[str, str]] = []
        values = np.full(self.shape, np.nan)
        for size in self.sizes:
            try:
                trial = self.trial(size, self.stream(index, size, "data"))
            except Exception as error:
                outcomes += [(NO_DATA, reason_of(error))] * len(self.plan.methods)
                continue
            for method in self.plan.methods:
                rng = self.stream(index, size, "fit", method)
                try:
                    fit = self._fit(trial, method, size, rng)
                    values[len(outcomes)] = self.measure(trial, fit, rng)
                except Exception as error:
                    outcomes.append((FAILED, reason_of(error)))
                else:
                    outcomes.append((OK if fit.passed else FAILED_CHECKS, "; ".join(fit.problems)))
        return Replicate(index, outcomes, values)

    def lost(self, index: int, reason: str) -> Replicate:
        return Replicate(index, [(FAILED, reason)] * len(self.cells), np.full(self.shape, np.nan))

    def _fit(self, trial: Trial, method: str, size: int, rng: np.random.Generator) -> Fit:
        draws, seed = self.draws(method, size), int(rng.integers(2**63))
        fit = finite(registry.fit(trial.model, method, draws, seed, **self.plan.settings[method]))
        trial.fits[method] = fit
        return fit


def traits(method: str) -> Traits:
    return registry.method_named(method).traits


def by_draw(values: Array) -> Array:
    """(output, draw, row) as (draw, quantity)."""
    return values.transpose(1, 0, 2).reshape(values.shape[1], -1)


def checked_sizes(sizes: Any, what: str, limit: Limit) -> tuple[int, ...]:
    counts = [whole(f"Each of the sizes, in {what},", size, 2) for size in listed(sizes) or [sizes]]
    SIZES.check(len(counts))
    limit.check(max(counts))
    return tuple(sorted(set(counts)))


def exact_methods(counts: pd.DataFrame) -> dict[str, bool]:
    """For each exact sampler, whether it gave a fit that passed its checks often enough to stand for the posterior."""
    sound = counts[FAILED] + counts[FAILED_CHECKS] <= MOST_FAILED * (counts.sum(axis=1) - counts[NO_DATA])
    return {name: bool(sound[name]) for name in counts.index if traits(name).exact}


def unassessable(counts: pd.Series, sizes: int = 1) -> str | None:
    """Why a method with these counts of each status, over so many sizes, can have no good verdict, if it cannot."""
    fitted = counts[OK] + counts[FAILED_CHECKS]
    if counts[FAILED] > MOST_FAILED * (fitted + counts[FAILED]):
        return f"It gave no result in {counts[FAILED]:,} of {fitted + counts[FAILED]:,} fits."
    if (each := fitted // sizes) < FEWEST_REPLICATES:
        return f"It has too few replicates: a verdict takes {FEWEST_REPLICATES} with a result, and it has {each}."
    return None


def withheld(table: pd.DataFrame, counts: pd.DataFrame) -> pd.DataFrame:
    """No row has a verdict where its method can have none, or where it has too few results of its own."""
    doubted = [name for name, own in counts.iterrows() if unassessable(own)]
    none = (table["method"].isin(doubted) | (table["replicates"] < FEWEST_REPLICATES)) & (table["verdict"] != "")
    return table.assign(verdict=table["verdict"].mask(none, NOT_ASSESSABLE))


def margin(error: Any, count: Any) -> Any:
    """How far from a mean over `count` replicates the true one can be, on one side."""
    return stdtrit(count - 1, SURE) * error
