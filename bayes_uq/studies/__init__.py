"""Study files: a model, its data and what to do with them, in TOML."""

from pathlib import Path

from bayes_uq.studies.study import Study, load_study

__all__ = ["EXAMPLES", "Study", "load_study"]

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the example studies inside the package, and a checkout beside it.
EXAMPLES = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"
