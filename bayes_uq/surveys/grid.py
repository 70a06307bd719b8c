"""The work of a survey. A replicate is one data set: NUTS and every method are fitted to it, and graded."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.comparison import REFERENCE, Comparison, compare, fit_alone
from bayes_uq.analysis.estimands import as_estimands
from bayes_uq.analysis.grading.grades import grade
from bayes_uq.errors import InputError, NotApplicable
from bayes_uq.fits.fit import Fit
from bayes_uq.methods import registry
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.simulation import worker
from bayes_uq.simulation.design import FAILED, NOT_ASSESSABLE
from bayes_uq.simulation.jobs import Replicate, finite, reason_of
from bayes_uq.studies import Study
from bayes_uq.surveys import measures, subsets
from bayes_uq.surveys.measures import FIGURES, NO_SUBSET, NOT_APPLICABLE, REFERENCE_FAILED, TEXTS, TIMES, VERDICTS

KEYS = ("study", "rows", "seed", "method")
type CellValues = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Subject:
    """A study in a survey. Its files are read already, since a worker has none of them."""

    study: Study
    model: BaseModel
    at: Any
    estimands: Sequence[Any]
    rows: tuple[int, ...]
    seeds: tuple[int, ...]
    draws: Mapping[str, int]  # of the methods that do not have their own default
    settings: Mapping[str, Mapping[str, Any]]

    def at_rows(self, rows: int, seed: int) -> BaseModel:
        return copy.copy(subsets.at_rows(self.model, self.study.groups, rows, seed))

    def draws_of(self, method: str, model: BaseModel) -> int:
        return self.draws.get(method) or registry.method_named(method).default_draws(model)

    def fit(self, model: BaseModel, method: str, seed: int) -> Fit:
        return finite(fit_alone(model, method, self.draws_of(method, model), seed, self.settings[method]))


@dataclass(frozen=True, kw_only=True)
class Opened(Study):
    """A study whose comparison has the very fits and grades of a survey's cells."""

    subject: Subject
    method_list: tuple[str, ...]

    @classmethod
    def of(cls, subject: Subject, methods: Sequence[str], seed: int) -> "Opened":
        return replace(cls(**vars(subject.study), subject=subject, method_list=(REFERENCE, *methods)), seed=seed)

    def method_names(self, model: BaseModel) -> list[str]:
        return list(self.method_list)

    def compare(self, model: BaseModel) -> Comparison:
        """The draws are fixed, as in the cells, where no method's result may depend on which others run."""
        own, names = self.subject, self.method_list
        options: dict[str, Any] = {"level": self.level, "tolerance": self.tolerance, "groups": self.groups}
        options["draws"] = {name: own.draws_of(name, model) for name in names}
        options["settings"] = {name: own.settings[name] for name in names}
        with worker.on_one_thread(names):
            return compare(model, names, own.at, self.seed, estimands=own.estimands, **options)


@dataclass(frozen=True, eq=False)
class SurveyGrid:
    subjects: Mapping[str, Subject]
    methods: tuple[str, ...]  # beside the reference

    @property
    def method_names(self) -> Sequence[str]:
        return (REFERENCE, *self.methods)

    @cached_property
    def places(self) -> list[tuple[str, int, int]]:
        """Each replicate's study, rows and seed."""
        return [(name, rows, seed) for name, own in self.subjects.items() for rows in own.rows for seed in own.seeds]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.methods), len(FIGURES) + len(TIMES)

    def replicate(self, index: int) -> Replicate:
        name, rows, seed = self.places[index]
        subject = self.subjects[name]
        try:
            model = subject.at_rows(rows, seed)
            codes = subsets.group_codes(model, subject.study.groups)
        except Exception as error:
            return self._packed(index, [_trouble(error, NO_SUBSET)] * len(self.methods))
        shared: CellValues = {"rows_used": model.rows, "groups": np.nan if codes is None else codes.max() + 1}
        try:
            _ = model.density.plan  # loading the compiled code counts against no method
            reference = subject.fit(model, REFERENCE, seed)
            if not reference.passed:
                raise InputError(f"NUTS failed its checks: {'; '.join(reference.problems)}.")
        except Exception as error:
            failed = {"status": REFERENCE_FAILED, "reason": reason_of(error)}
            return self._packed(index, [shared | failed] * len(self.methods))
        shared["reference_seconds"] = reference.seconds
        return self._packed(index, [shared | _cell(subject, reference, method, seed) for method in self.methods])

    def lost(self, index: int, reason: str) -> Replicate:
        reason += " Any of the survey's methods may be the cause; survey them one by one to find which."
        return self._packed(index, [{"status": FAILED, "reason": reason}] * len(self.methods))

    def _packed(self, index: int, cells: Sequence[CellValues]) -> Replicate:
        blank = {key: NOT_ASSESSABLE if key in VERDICTS else "" for key in TEXTS}
        texts = [[str(cell.get(key, blank[key])) for key in TEXTS] for cell in cells]
        return Replicate(index, texts, np.array([[cell.get(key, np.nan) for key in FIGURES + TIMES] for cell in cells]))

    def table(self, replicates: Sequence[Replicate]) -> pd.DataFrame:
        """A row for each cell, with its seconds."""
        rows = [
            (*self.places[replicate.index], method, *texts, *figures)
            for replicate in replicates
            for method, texts, figures in zip(self.methods, replicate.outcomes, replicate.values, strict=True)
        ]
        table = pd.DataFrame(rows, columns=[*KEYS, *TEXTS, *FIGURES, *TIMES])
        return table.astype(dict.fromkeys(measures.COUNTS, "Int64"))


def _cell(subject: Subject, reference: Fit, method: str, seed: int) -> CellValues:
    model = reference.model
    try:
        fit = subject.fit(model, method, seed)
        found = grade(fit, reference, subject.at, subject.study.tolerance, as_estimands(model, subject.estimands))
        return measures.graded(found, fit, reference) | {"draws": len(fit), "seconds": fit.seconds}
    except Exception as error:
        return _trouble(error, NOT_APPLICABLE)


def _trouble(error: Exception, refusal: str) -> CellValues:
    """`refusal` is the status where the error says that this cannot be done, and is no fault."""
    return {"status": refusal if isinstance(error, NotApplicable) else FAILED, "reason": reason_of(error)}
