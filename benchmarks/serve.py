"""The loop of a worker process: prepare runs off the clock, then time them on request.

A side's function takes the inputs and returns `run(seed, **options)`, which alone is timed. That returns the
answer, or a function that fetches it once the clock has stopped.
"""

import importlib
import sys
import time
import traceback
from multiprocessing.connection import Connection

runs = {}


def prepare(function, inputs):
    module, name = function.split(".")
    runs[function] = getattr(importlib.import_module(f"sides.{module}"), name)(*inputs)


def measure(function, seed, options):
    start = time.perf_counter()
    answer = runs[function](seed, **options)
    seconds = time.perf_counter() - start
    return seconds, answer() if callable(answer) else answer


if __name__ == "__main__":
    connection = Connection(int(sys.argv[1]))
    while True:
        try:
            action, *arguments = connection.recv()
        except EOFError:
            break
        try:
            connection.send((None, {"prepare": prepare, "measure": measure}[action](*arguments)))
        except Exception as error:
            traceback.print_exc()
            kind = "missing" if isinstance(error, ModuleNotFoundError) else "failed"
            connection.send((f"{kind}: {error!r:.120}", None))
