"""The formula: a Python function or arithmetic as text, checked as it is called."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing
from bayes_uq.formulas.expressions import Expression
from bayes_uq.propagation.inputs import Uncertain

VECTORISE = "It must work on arrays, draw by draw: use NumPy's functions, or wrap it in numpy.vectorize."


class Function:
    def __init__(self, formula: Callable[..., Any] | str, inputs: Uncertain) -> None:
        self._constants, names = inputs.constants, [*inputs.names, *inputs.constants]
        self._call: Callable[[dict[str, Any]], Any]
        if isinstance(formula, str):
            expression = Expression(formula, names)
            self.text, self._call = expression.text, expression.evaluate
            self.unused = [name for name in names if name not in expression.names]
        elif callable(formula):
            _check_signature(formula, names)
            label = getattr(formula, "__name__", "f").replace("<lambda>", "f")
            self.text, self.unused = f"{label}({', '.join(names)})", []
            self._call = lambda values: formula(**values)
        else:
            raise InputError(f"The formula is a function or text such as 'a * b', not {type(formula).__name__}.")

    def __call__(self, values: Mapping[str, Array]) -> Array:
        """One float for each draw, NaN and inf included. A Python function may overwrite `values`."""
        count = len(next(iter(values.values())))
        try:
            with np.errstate(all="ignore"):
                result = np.asanyarray(self._call({**values, **self._constants}))
        except (TypeError, ValueError) as error:
            if "converted to Python scalars" in str(error) or "truth value of an array" in str(error):
                raise InputError(f"The function failed on arrays ({error}). {VECTORISE}") from error
            raise
        if result.shape != (count,) or result.dtype.kind not in "biufO":
            raise InputError(
                f"For {count:,} draws the function gave {result.dtype} values of shape {result.shape}, and not "
                f"one real number for each. {VECTORISE}"
            )
        return np.ma.filled(result.astype(float, copy=False), np.nan)

    def probe(self, values: Mapping[str, Array]) -> Array:
        """The same at points of our own choosing, all NaN if the function refuses them."""
        try:
            return self({name: line.copy() for name, line in values.items()})
        except (ArithmeticError, AssertionError, LookupError, RuntimeError, ValueError):
            return np.full(len(next(iter(values.values()))), np.nan)


def _check_signature(function: Callable[..., Any], names: list[str]) -> None:
    try:
        signature = inspect.signature(function)
    except ValueError:  # a compiled function need not show one
        return
    try:
        signature.bind(**dict.fromkeys(names))
    except TypeError as error:
        raise InputError(
            f"The function takes {listing(signature.parameters)}, and is called by keyword with the inputs "
            f"{listing(names)}: {error}."
        ) from None
