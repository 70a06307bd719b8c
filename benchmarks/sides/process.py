"""Whole processes. They inherit the worker's cores."""

import json
import os
import subprocess
import tempfile
from pathlib import Path


def command(arguments, caches):
    """Run with `{out}` as an empty folder, and answer with any results.json left there.

    `caches` is "warm" (after one untimed run), "empty" or "as found".
    """

    def run(seed):
        folder = tempfile.TemporaryDirectory()
        empty = {
            "NUMBA_CACHE_DIR": f"{folder.name}/numba",
            "PYTENSOR_FLAGS": f"base_compiledir={folder.name}/pt",
        }
        subprocess.run(
            [str(argument).replace("{out}", f"{folder.name}/out") for argument in arguments],
            env=os.environ | empty if caches == "empty" else None,
            check=True,
        )

        def answer():
            with folder:
                results = Path(folder.name, "out/results.json")
                return json.loads(results.read_text()) if results.exists() else None

        return answer

    if caches == "warm":
        run(0)()
    return run
