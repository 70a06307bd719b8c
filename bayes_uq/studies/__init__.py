"""Study files: a model, its data and what to do with them, in TOML."""

from bayes_uq.studies.loading import load_study
from bayes_uq.studies.study import Study

__all__ = ["Study", "load_study"]
