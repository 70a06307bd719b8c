"""Run nutpie's sampler on a compiled log density.

nutpie has no public way to take a C function, so this file alone uses its extension module directly, and
pyproject.toml pins the version. That module is loaded without the package around it, which would spend more
than a second importing ArviZ and matplotlib.
"""

import importlib.machinery
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.native.compiling import entry_point
from bayes_uq.native.plan import Plan
from bayes_uq.native.products import copy
from bayes_uq.progress import progress
from bayes_uq.threads import cores

_LOADING = threading.Lock()

POLL = 0.1  # seconds between looks at Ctrl-C and at the progress
# nutpie's statistics under the names that ArviZ looks for
STATISTICS = {
    "logp": "lp",
    "energy": "energy",
    "diverging": "diverging",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "n_steps": "n_steps",
    "step_size": "step_size",
}


class UnexpectedNutpie(Exception):
    """nutpie's private module is missing, or is not the one that this file was written for."""


@contextmanager
def _as_expected() -> Iterator[None]:
    """What a changed module raises. A failure of the sampling itself is a RuntimeError."""
    try:
        yield
    except (ImportError, AttributeError, TypeError, LookupError) as error:
        why = f"{type(error).__name__}: {error}"
        raise UnexpectedNutpie(f"nutpie is not as expected ({why}); reinstall bayes_uq.") from error


@contextmanager
def _without_panics() -> Iterator[None]:
    """Rust's panic is no `Exception`, so it would pass every handler. Its class cannot be imported."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        raise NotApplicable(f"NUTS could not run on this model: {error}".splitlines()[0]) from None


def _library() -> Any:
    name = "nutpie._lib"
    with _LOADING:
        if name not in sys.modules:
            package: Any = importlib.util.find_spec("nutpie")
            spec: Any = importlib.machinery.PathFinder.find_spec(name, package.submodule_search_locations)
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            sys.modules[name] = module
    return sys.modules[name]


@entry_point
def _keep_draw(size: int, kept: int, draw: int, target: int, data: int) -> int:
    copy(draw, size, target)
    return 0


@_as_expected()
@_without_panics()
def sample(
    density: Plan,
    start: Callable[[int], Array],
    *,
    chains: int,
    draws: int,
    tune: int,
    thin: int,
    seed: int,
    adaptation: str = "Diag",
    **options: Any,
) -> tuple[Array, dict[str, Array]]:
    """(chain, draw, size) draws, and the statistics before thinning. `start` gives a first point for a seed."""
    lib, size = _library(), density["size"]
    settings = getattr(lib.PyNutsSettings, adaptation)(seed)
    settings.update({"num_tune": tune, "num_draws": draws * thin, "num_chains": chains, **options})
    dimensions: dict[str, int] = {}
    variables = lib.PyVariable.new_variables(["z"], ["float64"], [(size,)], dimensions, {})
    logp = lib.LogpFunc(int(density.table[0]), density.address, density)
    model = lib.PyMcModel(
        logp, lib.ExpandFunc(size, size, _keep_draw.address, 0, None), variables, size, dimensions, {}, start, None
    )
    done = [0]

    def count(states: list[Any]) -> None:
        done[0] = sum(state.finished_draws for state in states)

    sampler = lib.PySampler.from_pymc(
        settings, min(chains, cores()), model, lib.ProgressType.none(), count, 200, lib.PyStorage.arrow()
    )
    try:
        with progress("Sampling", chains * (tune + draws * thin)) as update:
            while not _finished(sampler):
                update(done[0])
    except KeyboardInterrupt:
        sampler.abort()
        raise
    values, statistics = sampler.take_results().get_arrow_trace()
    z = np.stack([_column(batch, "z").reshape(-1, size)[tune::thin] for batch in values])
    return z, {ours: np.stack([_column(b, its)[tune:] for b in statistics]) for its, ours in STATISTICS.items()}


def _finished(sampler: Any) -> bool:
    try:
        sampler.wait(POLL)
    except TimeoutError:
        return False
    return True


def _column(batch: Any, name: str) -> Array:
    import pyarrow

    column = pyarrow.array(batch.column(name))
    return (column.flatten() if hasattr(column, "flatten") else column).to_numpy(zero_copy_only=False)
