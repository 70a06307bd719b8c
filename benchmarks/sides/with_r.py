"""lme4 and mgcv with their default settings, in an R process that has read the table and fitted before."""

import subprocess
import tempfile

from environments import HERE, RSCRIPT

FAMILIES = {"normal": "gaussian", "bernoulli": "binomial"}


def lme4(table, formula, family, groups):
    return loop("lme4_loop.R", table, formula, FAMILIES.get(family, family), *groups)


def mgcv(table, call):
    return loop("mgcv_loop.R", table, call)


def loop(script, table, *arguments):
    if not RSCRIPT.exists():
        raise ModuleNotFoundError("R, which needs micromamba, mamba or conda")
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
        file.write(table)
        file.flush()
        command = [RSCRIPT, HERE / "sides" / script, file.name, *arguments]
        r = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

        def run(seed):
            print(file=r.stdin, flush=True)
            if not (cells := r.stdout.readline().split("\t"))[0]:
                raise RuntimeError("R stopped")
            return dict(zip(cells[::2], map(float, cells[1::2]), strict=True))

        run(0)
    return run
