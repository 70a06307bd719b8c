"""How compiled functions are declared and how they call one another.

Numba's disk cache misses when one compiled function is handed to another. So entry points are C functions
of 64-bit integers (counts and addresses), and call each other by address: each compiles once for each installation.
"""

import threading
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bayes_uq.arrays import Array
from bayes_uq.streams import digest

type Pointer = Any  # a C pointer inside compiled code

DOUBLE = 8  # bytes
CACHE_LINE = 64
STACK = 32_768

_BUILDING = threading.Lock()
_KERNEL_PACKAGES = ("native", "numerics", "families", "modelling")

# Fused multiply-adds are allowed everywhere and reordering only in sums. NaN and inf keep their meaning.
_EXACT = {"error_model": "numpy", "fastmath": {"contract"}}
_BARE = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

inlined = numba.njit(forceinline=True, **_EXACT, **_BARE)
summing = numba.njit(error_model="numpy", fastmath={"contract", "reassoc", "nsz"}, **_BARE)

malloc = types.ExternalFunction("malloc", types.int64(types.int64))
free = types.ExternalFunction("free", types.void(types.int64))


@cache
def _sources() -> str:
    package = Path(__file__).parent.parent
    return digest(
        *(path.read_text("utf-8") for name in _KERNEL_PACKAGES for path in sorted((package / name).rglob("*.py")))
    )


def _cached(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Numba watches only a function's own file, and not what it inlines, so its name carries all of the sources."""
    function.__qualname__ = f"{function.__name__}_{_sources()[:12]}"
    try:
        return decorator(cache=True, **_EXACT)(function)
    except (RuntimeError, OSError):  # there is no folder to keep it in
        return decorator(**_EXACT)(function)


def compiled(function: Callable[..., Any]) -> Any:
    """A function of arrays, for Python to call."""
    return _cached(partial(numba.njit, nogil=True), function)


def entry_point(function: Callable[..., int]) -> Callable[[], int]:
    """Turn a function of integers into one that gives its address, compiling or loading it on first use."""

    @cache
    def build() -> Any:
        signature = types.int64(*[types.int64] * function.__code__.co_argcount)
        return _cached(partial(numba.cfunc, signature), function)

    def address_of() -> int:
        with _BUILDING:  # built twice, the copy that the cache drops would leave a dead address
            return int(build().address)

    return address_of


def address(array: Array | None) -> int:
    """Where a C-contiguous array starts, or 0 for none. The caller keeps the array alive."""
    return 0 if array is None else array.ctypes.data


def aligned_zeros(shape: tuple[int, ...]) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape))
    padded = np.zeros(size + CACHE_LINE // DOUBLE)
    start = -address(padded) % CACHE_LINE // DOUBLE
    return padded[start : start + size].reshape(shape)


def _cast(source: Any, target: Any, instruction: str) -> Any:
    def typed(typing_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(arguments[0], context.get_value_type(target))

        return target(source), generate

    return intrinsic(typed)


doubles = _cast(types.int64, types.CPointer(types.float64), "inttoptr")
integers = _cast(types.int64, types.CPointer(types.int64), "inttoptr")
to_bits = _cast(types.float64, types.int64, "bitcast")
from_bits = _cast(types.int64, types.float64, "bitcast")


@intrinsic
def call(typing_context: Any, target: Any, arguments: Any) -> Any:
    """Call the entry point at the address `target` with a tuple of integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = ir.IntType(64)
        function = builder.inttoptr(values[0], ir.FunctionType(word, [word] * len(arguments)).as_pointer())
        return builder.call(function, [builder.extract_value(values[1], i) for i in range(len(arguments))])

    return types.int64(types.int64, types.UniTuple(types.int64, len(arguments))), generate


@intrinsic
def stack(typing_context: Any) -> Any:
    """The address of STACK bytes that last until the calling function returns.

    A `malloc` of a kilobyte or more makes the C library tidy its small blocks, which slows the sampler's own.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once(builder, ir.IntType(8), STACK), ir.IntType(64))

    return types.int64(), generate
