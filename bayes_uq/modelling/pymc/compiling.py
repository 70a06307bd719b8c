"""PyTensor graphs as functions that are safe in threads, even where an Op runs Python and raises."""

import ctypes
import math
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
import pytensor
from pymc.pytensorf import compile as compile_graph
from scipy.integrate import ODEintWarning

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.modelling.pymc.interpreting import run, simplified, suits_numpy
from bayes_uq.native.compiling import EntryPoint, entry_point
from bayes_uq.native.linking import address_of, call_jitted
from bayes_uq.native.memory import NOT_FINITE, doubles, integers
from bayes_uq.native.plan import Layout, Plan, Shaped

# PyTensor compiles one graph at a time. An Op in Python may keep state, as pm.ode does, even across models.
LOCK = threading.RLock()

RAISED = 1  # nutpie takes this for a divergence too
LAYOUT = Layout(size=int, code=int, rows=int, weights=Shaped("rows"), values=int, y=Shaped("values"))
AT = LAYOUT.at
_CALLBACK = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)


class Raised(NotApplicable):
    """The model's own code raised an exception."""


def cause(error: Exception) -> str:
    """An exception in one line."""
    return ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]])


@contextmanager
def in_python() -> Iterator[None]:
    """What PyTensor evaluates for itself, such as a constant, is then compiled by neither Numba nor a C compiler."""
    with LOCK, pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""), warnings.catch_warnings(action="ignore"):
        yield


class GraphFunction(ABC):
    """A function of arrays, the first of which is theta."""

    runs_python = False
    raised = ""  # the first exception

    @abstractmethod
    def _call(self, *arrays: Array) -> Any: ...

    def __call__(self, *arrays: Array) -> Any:
        try:
            return self._call(*arrays)
        except Exception as error:
            self.raised = self.raised or cause(error)
            raise Raised(f"The model's code raised {cause(error)}") from error

    def each(self, theta: Array, *data: Array) -> list[Array]:
        """At every row of theta. Where the model's code raises it is NaN, as it is outside a function's domain."""
        results = {}
        for m, point in enumerate(np.array(theta, float, order="C")):
            with suppress(Raised):
                results[m] = [np.array(part) for part in self(point, *data)]
        if not results:
            raise Raised(f"At every draw, the model's code raised {self.raised}")
        missing = [np.full(part.shape, np.nan) for part in next(iter(results.values()))]
        return [np.array(parts) for parts in zip(*(results.get(m, missing) for m in range(len(theta))), strict=True)]


class ByNumpy(GraphFunction):
    def __init__(self, inputs: list[Any], outputs: Sequence[Any]) -> None:
        with in_python():
            self.graph = simplified(inputs, outputs)

    def _call(self, *arrays: Array) -> Any:
        with np.errstate(all="ignore"):
            return run(self.graph.inputs, self.graph.outputs, *arrays)


class ByNumba(GraphFunction):
    """Calls from Python take turns, which costs nothing, as they hold the GIL anyway."""

    def __init__(self, inputs: list[Any], outputs: Sequence[Any]) -> None:
        with LOCK, warnings.catch_warnings(record=True, action="always") as caught:
            self.code = compile_graph(inputs, list(outputs), mode="NUMBA", on_unused_input="ignore").vm.jit_fn
        self.runs_python = any("object mode" in str(warning.message) for warning in caught)

    def _call(self, *arrays: Array) -> Any:
        with LOCK:
            if not self.runs_python:
                return self.code(*arrays)
            with warnings.catch_warnings(action="ignore"):  # a search tries absurd points
                warnings.simplefilter("error", ODEintWarning)  # the solver gave up, and returns rubbish
                return self.code(*arrays)

    @cached_property
    def _linked(self) -> tuple[EntryPoint, int]:
        with LOCK:
            address = None if self.runs_python else address_of(self.code)
        if address:
            return _native, address
        built = _through_python(self)
        return EntryPoint(lambda: built), 0

    def plan(self, size: int, weights: Array, y: Array) -> Plan:
        """For a function (theta, weights, y) -> (value, gradient)."""
        function, code = self._linked
        return Plan(function, LAYOUT, size=size, code=code, weights=weights, y=y)


def for_arrays(inputs: list[Any], outputs: Sequence[Any]) -> GraphFunction:
    """For a function that takes many draws at once."""
    return (ByNumpy if suits_numpy(outputs) else ByNumba)(inputs, outputs)


@partial(entry_point, holds_arrays=True)
def _native(size: int, theta: int, gradient: int, result: int, data_at: int) -> int:
    data = integers(data_at)
    weights = numba.carray(doubles(data[AT.weights]), data[AT.rows])
    y = numba.carray(doubles(data[AT.y]), data[AT.values])
    doubles(result)[0] = np.nan  # an exception that Numba cannot catch returns 0, as success does
    try:
        value, slope = call_jitted(data[AT.code], (numba.carray(doubles(theta), size), weights, y))
    except Exception:  # such as a matrix that cannot be factorised there
        return RAISED
    doubles(result)[0] = total = value.item()
    for i in range(size):
        doubles(gradient)[i] = slope[i]
        total += slope[i]
    return 0 if math.isfinite(total) else NOT_FINITE


def _through_python(function: GraphFunction) -> Any:
    """Only Python can catch what a Python Op raises."""

    def view(at: int, count: int) -> Array:
        return np.frombuffer((ctypes.c_double * count).from_address(at))

    def density(size: int, theta: int, gradient: int, result: int, data_at: int) -> int:
        data = (ctypes.c_int64 * (1 + len(AT))).from_address(data_at)
        try:
            value, slope = function(
                view(theta, size).copy(), view(data[AT.weights], data[AT.rows]), view(data[AT.y], data[AT.values])
            )
        except BaseException:  # sys.exit too: whatever left a callback would read as success
            return RAISED
        view(result, 1)[0], view(gradient, size)[:] = value, slope
        return 0 if np.isfinite(value) and np.isfinite(slope).all() else NOT_FINITE

    callback = _CALLBACK(density)
    return SimpleNamespace(address=ctypes.cast(callback, ctypes.c_void_p).value, callback=callback)
