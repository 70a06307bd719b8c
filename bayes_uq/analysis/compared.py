"""What a comparison holds. Its sentences, its sections and its JSON are all made from this."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from bayes_uq.analysis.checking.scores import Scores
from bayes_uq.analysis.coefficients import effect_table
from bayes_uq.analysis.estimands import Estimand
from bayes_uq.analysis.grading.grades import Grade
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.analysis.judged import estimand_rows
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.summary import summary
from bayes_uq.modelling.parts import BaseModel


@dataclass(frozen=True, eq=False, repr=False)
class Compared:
    """Everything by method. `fits` begins with the reference, and `skipped` says why a method did not apply."""

    model: BaseModel
    inputs: Inputs
    level: float
    fits: dict[str, Fit]
    splits: dict[str, pd.DataFrame]
    grades: dict[str, Grade]
    scores: dict[str, Scores]
    skipped: dict[str, str] = field(default_factory=dict)
    unscored: dict[str, str] = field(default_factory=dict)
    reference: Fit | None = None
    reference_called: str = ""  # in sentences, if not by its method
    prior_notes: tuple[str, ...] = ()  # where the prior matters
    estimands: tuple[Estimand, ...] = ()  # the user's own

    @property
    def first(self) -> Fit:
        """The reference, if there is one."""
        return next(iter(self.fits.values()))

    @property
    def first_called(self) -> str:
        """In the middle of a sentence. A reference that was sampled here is in capitals, as NUTS is."""
        own = self.first is self.reference and self.first.made_here
        return self.reference_called.lower() or (self.first.method.upper() if own else self.first.method)

    @property
    def model_fit(self) -> Scores | None:
        """The scores that judge the model."""
        return self.scores.get(self.first.method)

    @property
    def at(self) -> pd.DataFrame:
        return self.inputs.shown

    @cached_property
    def summaries(self) -> dict[str, pd.DataFrame]:
        """None where the parameters are not identified."""
        return {name: summary(fit, self.level) for name, fit in self.fits.items() if fit.model.identified}

    @cached_property
    def effect_tables(self) -> dict[str, pd.DataFrame]:
        """The effects on the readers' scale. Every method's table has the same rows."""
        return {name: effect_table(fit, self.level) for name, fit in self.fits.items()}

    @cached_property
    def estimates(self) -> dict[str, pd.DataFrame]:
        """By method, the estimands' rows of `table`, with their notes in `attrs`."""
        return {
            name: estimand_rows(fit, self.reference, self.grades.get(name), self.estimands, self.level)
            for name, fit in self.fits.items()
        }
