"""What runs in a worker: unpack the study once, then do batches of its replicates on one thread."""

import hashlib
import os
import platform
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.metadata import version

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

from bayes_uq.errors import InputError
from bayes_uq.methods import registry
from bayes_uq.methods.importance import CORRECTED
from bayes_uq.simulation.jobs import Job, Replicate
from bayes_uq.simulation.own_code import code_digest, own_modules

ENVIRONMENT = {"BAYES_UQ_CORES": "1", "BAYES_UQ_PROGRESS": "0"}
# Whose versions can change a result.
LIBRARIES = ("bayes-uq", "nutpie", "numpy", "scipy", "numba", "formulaic", "pandas", "pymc", "pytensor")
VERSION_OF = "version of "

type Done = tuple[list[Replicate], float]  # and the seconds that they took


@dataclass(frozen=True)
class Parcel:
    """A job and the user's own methods, pickled."""

    digest: str
    versions: dict[str, str] = field(compare=False)
    content: bytes = field(compare=False, repr=False)


def versions() -> dict[str, str]:
    return {"Python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def own_methods(job: Job) -> dict[str, registry.Registered]:
    """The job's methods that the user registered."""
    methods = {name.removesuffix(CORRECTED): registry.method_named(name) for name in job.method_names}
    return {name: method for name, method in methods.items() if not isinstance(method.run, str)}


def code_and_versions(job: Job) -> dict[str, str]:
    """What sets a job's results beside its own settings."""
    code = {f"code of {name}": code_digest(method.load()) for name, method in own_methods(job).items()}
    return code | {VERSION_OF + name: own for name, own in versions().items()}


def versions_line(settings: Mapping[str, object]) -> str:
    """Those that `code_and_versions` put among a study's settings."""
    found = [f"{key.removeprefix(VERSION_OF)} {own}" for key, own in settings.items() if key.startswith(VERSION_OF)]
    return f"Versions: {', '.join(found)}."


def pack(job: Job) -> Parcel:
    """A method from a module that is not installed goes with its code, since no worker could import it."""
    methods = own_methods(job)
    modules = {module for method in methods.values() for module in own_modules(method.load())}
    with ExitStack() as stack:
        for module in modules:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            content = cloudpickle.dumps((job, methods))
        except Exception as error:
            raise InputError(
                f"The study cannot be sent to other processes ({error}). Make its model and methods hold "
                "nothing that cannot be pickled, or run it on one core."
            ) from None
    return Parcel(hashlib.sha256(content).hexdigest(), versions(), content)


@dataclass
class _Unpacked:
    job: Job
    methods: dict[str, registry.Registered]
    warm: bool = False


_FIRST_BATCH = threading.Lock()


@lru_cache(maxsize=2)
def _unpacked(parcel: Parcel) -> _Unpacked:
    """Kept between batches, and with it whatever the model has compiled."""
    for name, here in versions().items():
        if here != parcel.versions.get(name):
            raise InputError(
                f"A worker has {name} {here}, where this process has {parcel.versions.get(name)}. "
                "Install the same versions everywhere, or the results would depend on the worker."
            )
    try:
        return _Unpacked(*cloudpickle.loads(parcel.content))
    except ImportError as error:
        raise InputError(f"A worker cannot load the study: {error}. Install that there too.") from None


def run_parcel(parcel: Parcel, indices: Sequence[int]) -> Done:
    """A process does its first batch alone, so that its other threads find everything loaded and compiled."""
    with _FIRST_BATCH:
        study = _unpacked(parcel)
        registry.METHODS.update(study.methods)
        if not study.warm:
            study.warm = bool(indices)
            return run(study.job, indices)
    return run(study.job, indices)


def run(job: Job, indices: Sequence[int]) -> Done:
    with on_one_thread(job.method_names):
        started = time.perf_counter()
        return [job.replicate(index) for index in indices], time.perf_counter() - started


@contextmanager
def on_one_thread(methods: Sequence[str]) -> Iterator[None]:
    """As every replicate runs, so that its last digits are the same anywhere."""
    for name in methods:
        registry.method_named(name).load()  # first, since a BLAS that loads later would keep its threads
    with _ONE_THREAD.held(), np.errstate(all="ignore"):
        yield


class _OneThread:
    """The limits hold for the whole process, so of a Dask worker's threads the last to leave lifts them."""

    def __init__(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._undo.enter_context(threadpool_limits(1))
                self._undo.callback(_set_environment, {name: os.environ.get(name) for name in ENVIRONMENT})
                _set_environment(dict(ENVIRONMENT))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()


def _set_environment(values: dict[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value


_ONE_THREAD = _OneThread()
