"""How compiled functions are declared and how they call one another.

Numba's disk cache misses when one compiled function is handed to another. So entry points are C functions
of 64-bit integers (counts and addresses), and call each other by address: each compiles once for each installation.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core.ccallback import CFunc

from bayes_uq.native.linking import Lean, QuickCache, linked
from bayes_uq.streams import digest

_BUILDING = threading.RLock()
_KERNEL_PACKAGES = ("native", "numerics", "families", "modelling")

# Fused multiply-adds are allowed everywhere and reordering only in sums. NaN and inf keep their meaning.
_EXACT: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
_LEAN = {"pipeline_class": Lean, "_nrt": False}

inlined: Any = partial(linked, forceinline=True, **_EXACT)
summing: Any = partial(linked, forceinline=False, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})


@cache
def _sources() -> str:
    package = Path(__file__).parent.parent
    return digest(
        *(path.read_text("utf-8") for name in _KERNEL_PACKAGES for path in sorted((package / name).rglob("*.py")))
    )


def _cached(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Numba watches only a function's own file, and not what it inlines, so its name carries all of the sources."""
    function.__qualname__ = f"{function.__name__}_{_sources()[:12]}"
    built = decorator(function)
    with suppress(RuntimeError, OSError):  # there is no folder to keep it in
        built._cache = QuickCache(function)
    return built


def compiled(function: Callable[..., Any]) -> Any:
    """A function of arrays, for Python to call."""
    return _cached(numba.njit(nogil=True, no_cfunc_wrapper=True, **_EXACT), function)


def filling(function: Callable[..., Any]) -> Any:
    """The same for one that makes no array. It counts no references, and so compiles sooner."""
    return _cached(numba.njit(nogil=True, no_cfunc_wrapper=True, **_EXACT, **_LEAN), function)


class EntryPoint:
    """A C function of integers, compiled or loaded on first use. `build` gives an object with its `address`."""

    def __init__(self, build: Callable[[], Any]) -> None:
        self._build = cache(build)

    @property
    def address(self) -> int:
        with _BUILDING:  # built twice, the copy that the cache drops would leave a dead address
            return int(self._build().address)


def entry_point(function: Callable[..., int], holds_arrays: bool = False) -> EntryPoint:
    def build() -> Any:
        signature = (numba.int64,) * function.__code__.co_argcount, numba.int64
        options = _EXACT | {"_nrt": holds_arrays}
        built = _cached(lambda own: CFunc(own, signature, {}, options, Lean), function)
        built.compile()
        return built

    return EntryPoint(build)
