"""A binary model with 20 rows in each group, through the command: python benchmarks/many_groups.py ROWS..."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit


def run(rows, folder):
    """The command's seconds and its peak memory in GiB, with the report."""
    rng, group = np.random.default_rng(0), np.arange(rows) // 20
    x, z = rng.normal(size=(2, rows)).round(3)
    y = rng.random(rows) < expit(-0.5 + 0.7 * x - 0.3 * z + 0.8 * rng.normal(size=rows // 20)[group])
    pd.DataFrame({"y": y.astype(int), "x": x, "z": z, "g": group}).to_csv(folder / "rows.csv", index=False)
    words = ["compare", folder / "rows.csv", "y ~ x + z + (1 | g)", "-o", folder / str(rows)]
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, "-m", "bayes_uq", *words]).pid, 0)
    return os.waitstatus_to_exitcode(status), time.perf_counter() - started, usage.ru_maxrss / 2**20


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for rows in map(int, sys.argv[1:] or [100_000, 1_000_000]):
            print("{:,} rows: exit status {}, {:.0f} s, {:.2f} GiB".format(rows, *run(rows, Path(folder))), flush=True)
