"""A Bayesian workbench: exact posteriors beside their approximations.

The names in __init__.pyi are imported on first use, so that `import bayes_uq` and `bayes-uq --help`
load no numerical library.
"""

import lazy_loader

_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version("bayes-uq")
    return _public(name)
