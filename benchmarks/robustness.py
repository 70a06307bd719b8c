"""The command under stress: `python benchmarks/robustness.py [kills] [cold] [large] [limits]`. Linux only."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

COMMAND = [sys.executable, "-m", "bayes_uq", "compare"]
SINE = str(Path(__file__).parent.parent / "models" / "sine.toml")
QUIET = {"stdout": subprocess.DEVNULL}
GIB = 2**30


def finish(process):
    """Exit status and peak memory in GiB."""
    _, status, usage = os.wait4(process.pid, 0)
    return os.waitstatus_to_exitcode(status), usage.ru_maxrss * 1024 / GIB


def timed(*arguments, **options):
    started = time.perf_counter()
    status, peak = finish(subprocess.Popen([*COMMAND, *map(str, arguments)], **QUIET, **options))
    return status, time.perf_counter() - started, peak


def check_whole(folder):
    import bayes_uq as uq

    assert [len(uq.load(folder / f"{name}.nc")) for name in ("nuts", "laplace", "bootstrap")] == [4000, 4000, 1000]
    assert json.loads((folder / "results.json").read_text())["rows"] == 300
    assert (folder / "report.html").read_text().rstrip().endswith("</html>")


def kills(folder):
    """Half at any moment, and half just after the first file is replaced, while the others are being written."""
    _, seconds, _ = timed(SINE, "-o", folder)
    rng, page, killed = np.random.default_rng(0), folder / "report.html", 0
    for seed in range(1, 21):
        before, process = (
            page.stat().st_ino,
            subprocess.Popen([*COMMAND, SINE, "-o", folder, f"--seed={seed}"], **QUIET),
        )
        while seed % 2 and page.stat().st_ino == before and process.poll() is None:
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.1 if seed % 2 else 0.9 * seconds))
        process.kill()
        killed += process.wait() < 0
        check_whole(folder)
    print(f"kills: every file whole after each of 20 runs, {killed} of them killed before their end")


def cold(folder):
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(folder / "numba"), "MPLCONFIGDIR": str(folder / "matplotlib")}
    runs = [subprocess.Popen([*COMMAND, SINE, "-o", folder / name], env=fresh, **QUIET) for name in "ab"]
    statuses = [run.wait() for run in runs]
    for name in "ab":
        check_whole(folder / name)
    print(f"cold: two runs at once on one empty cache exit with {statuses}")


def write_table(path, rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 10))).add_prefix("x")
    eta = table.sum(axis=1) / 3
    table.assign(y=eta + rng.normal(size=rows), t=1 * (rng.logistic(size=rows) < eta)).round(5).to_csv(
        path, index=False
    )


def large(folder):
    sizes, terms = (100_000, 1_000_000), " + ".join(f"x{j}" for j in range(10))
    for rows in sizes:  # in a child, so that this process stays small: Linux counts its memory in a child's peak
        subprocess.run([sys.executable, __file__, "write", folder / f"{rows}.csv", str(rows)], check=True)
    for response, family in (("y", "normal"), ("t", "bernoulli")):
        runs = [timed(folder / f"{rows}.csv", f"{response} ~ {terms}", "-o", folder / "out") for rows in sizes]
        cells = [
            f"{n:,} rows {s:.1f} s, {peak:.2f} GiB, exit {status}"
            for n, (status, s, peak) in zip(sizes, runs, strict=True)
        ]
        print(f"large, {family}: {'; '.join(cells)}; ratio {runs[1][1] / runs[0][1]:.1f}")


def limits(folder):
    small, short, wide, long, huge = (folder / f"{name}.csv" for name in ("small", "short", "wide", "long", "huge"))
    index = np.arange(300_000)
    columns = {"y": np.sin(index), "x": np.cos(index), "many": index % 1500, "some": index % 900, "few": index % 45}
    pd.DataFrame(columns | {"classes": index % 60}).to_csv(small, index=False)
    pd.read_csv(small, nrows=5000).to_csv(short, index=False)
    wide.write_text(",".join(f"c{j}" for j in range(10_001)) + "\n" + ",".join("1" * 10_001) + "\n")
    long.write_text("x,y\n" + "1,2\n3,5\n" * 5_000_001)
    with huge.open("w") as file:
        file.write("x,y\n")
        file.truncate(2 * GIB + 1)
    cases = {
        "file bytes": [huge, "y ~ x"],
        "file columns": [wide, "c0 ~ c1"],
        "rows": [long, "y ~ x"],
        "design columns": [small, "y ~ C(many)"],
        "design cells": [small, "y ~ C(some)"],
        "parameters": [small, "few ~ poly(x, 30) + bs(y, df=25)", "--family=categorical"],
        "degree": [small, "y ~ poly(x, 1000000)"],
        "classes": [small, "classes ~ x", "--family=categorical"],
        "draws": [small, "y ~ x", "--draws=1000000000"],
        "draws times parameters": [short, "y ~ C(few) * x + C(classes):I(x**2)", "--draws=1000000"],
        "formula length": [small, "y ~ x" + " + x" * 6000],
        "formula nesting": [small, "y ~ " + "(" * 500 + "x" + ")" * 500],
    }

    def capped():
        resource.setrlimit(resource.RLIMIT_AS, (2 * GIB, 2 * GIB))

    for name, arguments in cases.items():
        with (folder / "message").open("w+") as message:
            status, seconds, _ = timed(*arguments, "-o", folder / "out", preexec_fn=capped, stderr=message)
            message.seek(0)
            print(f"limits, {name}: exit {status} in {seconds:.1f} s. {message.read().strip()[-110:]}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["write"]:
        write_table(sys.argv[2], int(sys.argv[3]))
    else:
        for check in (large, limits, cold, kills):
            if check.__name__ in sys.argv[1:] or not sys.argv[1:]:
                with tempfile.TemporaryDirectory() as scratch:
                    check(Path(scratch))
