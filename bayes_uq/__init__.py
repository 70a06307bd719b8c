"""A Bayesian workbench: exact posteriors beside their approximations.

Names are imported on first use, so that `import bayes_uq` and `bayes-uq --help` load no numerical library.
"""

import importlib
from typing import Any

_MODULES = {
    "errors": ["InputError", "NotApplicable"],
    "io.tables.reading": ["read_table"],
    "modelling.regression.model": ["Model"],
    "modelling.network.model": ["Network"],
    "modelling.pymc.model": ["PymcModel"],
    "io.draws.reading": ["read_draws"],
    "analysis.by_label": ["split_by_label"],
    "methods.registry": ["fit", "register_method"],
    "fits.fit": ["Fit"],
    "fits.traits": ["Traits"],
    "fits.summary": ["summary"],
    "io.saved": ["save", "load"],
    "analysis.split": ["split", "predictive_draws"],
    "analysis.grading.grades": ["grade", "Tolerance"],
    "analysis.comparison": ["compare", "compare_draws"],
    "analysis.checking.scores": ["score"],
    "analysis.checking.ranking": ["rank_models"],
    "analysis.checking.sensitivity": ["prior_predictive", "prior_sensitivity"],
    "analysis.advice": ["next_measurements"],
    "propagation.engine": ["propagate"],
    "propagation.sources": ["stated"],
    "propagation.fits": ["parameter_of", "prediction_of"],
    "kinetics.arrhenius": ["arrhenius"],
    "kinetics.factor": ["arrhenius_factor"],
    "simulation.run": ["simulate"],
    "reporting.report": ["report"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("bayes-uq")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
