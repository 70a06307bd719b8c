"""Long-lived subprocesses, one for each side, all pinned to the same cores."""

import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from multiprocessing import Pipe
from pathlib import Path

from environments import HERE, PEER_PYTHON, PEERS

UNSET = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"}
LOG = PEERS / "workers.log"
PREPARE_CAP = 300  # seconds; only a hung compiler gets there


class Failed(Exception):
    """A side is missing, or it raised an error."""


class Capped(Exception):
    """A side ran past its time cap."""


@dataclass(eq=False)
class Entry:
    """One way of doing a job: `function` ("module.name" in sides/) is prepared with `inputs`."""

    name: str
    function: str
    inputs: tuple
    options: dict = field(default_factory=dict)
    python: Path = PEER_PYTHON
    cores: int | None = None  # instead of --cores
    tree: Path | None = None  # where bayes_uq is imported from, instead of its installation


def ours(function: str, *inputs, name="bayes_uq", **settings) -> Entry:
    return Entry(name, function, inputs, python=Path(sys.executable), **settings)


class Worker:
    def __init__(self, python: Path, cores: int, variables: dict):
        if not python.exists():
            raise Failed("missing: the peers' environment could not be made; it needs uv")
        self.prepared = {}
        self.connection, theirs = Pipe()
        chosen = sorted(os.sched_getaffinity(0))[-cores:]
        with theirs, LOG.open("a") as log:
            self.process = subprocess.Popen(
                [python, HERE / "serve.py", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env={name: value for name, value in os.environ.items() if name not in UNSET} | variables,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=lambda: os.sched_setaffinity(0, chosen),
            )

    def ask(self, cap: float, *request):
        try:
            self.connection.send(request)
            if not self.connection.poll(cap):
                self.stop()
                raise Capped
            error, value = self.connection.recv()
        except (EOFError, ConnectionError):
            self.stop()
            raise Failed("failed: the process died") from None
        if error:
            raise Failed(error)
        return value

    def measure(self, entry: Entry, seed: int, cap: float):
        """Seconds and answer of one run. Entries that share their inputs share one preparation."""
        if self.prepared.get(entry.function) is not entry.inputs:
            try:
                self.ask(PREPARE_CAP, "prepare", entry.function, entry.inputs)
            except Capped:
                raise Failed(f"failed: not ready in {PREPARE_CAP} s") from None
            self.prepared[entry.function] = entry.inputs
        return self.ask(cap, "measure", entry.function, seed, entry.options)

    def stop(self):
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)  # its own group, so CmdStan's chains go too
            self.process.wait()


@dataclass
class Bench:
    """The settings of a run, and its workers."""

    cores: int
    repeats: int
    cap: float
    peers: list[str]
    workers: dict = field(default_factory=dict)
    # A killed worker cannot remove its own temporary files.
    scratch: tempfile.TemporaryDirectory = field(default_factory=tempfile.TemporaryDirectory)

    def measure(self, entry: Entry, seed: int, cap: float):
        cores = entry.cores or self.cores
        key = (entry.python, entry.function.split(".")[0], cores, entry.tree)
        if key not in self.workers or self.workers[key].process.poll() is not None:
            variables = {"TMPDIR": self.scratch.name} | ({"PYTHONPATH": str(entry.tree)} if entry.tree else {})
            self.workers[key] = Worker(entry.python, cores, variables)
        return self.workers[key].measure(entry, seed, cap)

    def stop(self):
        for worker in self.workers.values():
            worker.stop()
        self.scratch.cleanup()
