"""How a method declares its traits."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps

from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits


def declares[**P](traits: Traits) -> Callable[[Callable[P, Fit]], Callable[P, Fit]]:
    """The traits go with the function and with its fits, so they hold under any name and inside any wrapper."""

    def decorate(run: Callable[P, Fit]) -> Callable[P, Fit]:
        @wraps(run)
        def declared(*args: P.args, **kwargs: P.kwargs) -> Fit:
            return replace(run(*args, **kwargs), traits=traits)

        vars(declared)["traits"] = traits
        return declared

    return decorate
