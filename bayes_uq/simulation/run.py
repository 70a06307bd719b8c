"""`simulate`: run a study's replicates, keep them on disk as they come, and sum them up."""

import shutil
import tempfile
import weakref
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from bayes_uq import files, folders
from bayes_uq.errors import InputError
from bayes_uq.limits import Limit, whole
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.progress import progress
from bayes_uq.simulation import batches, ledger, pools, replicates, settings
from bayes_uq.simulation.result import Simulation
from bayes_uq.studies import Study, load_study
from bayes_uq.threads import cores as usable_cores

CORES = Limit("worker processes", 1024)
OUTPUTS = {replicates.NAME: replicates.MARKER, "report.html": files.PAGE_MARKER}


def simulate(
    model: BaseModel | Study | files.PathLike,
    design: str = "calibration",
    *,
    output: files.PathLike | None = None,
    cores: int | None = None,
    scheduler: Any = None,
    **options: Any,
) -> Simulation:
    """Run each method on many simulated data sets. docs/simulation.md has the details.

    model       a model, a study, or the path of a study file
    design      "calibration", "coverage", "sample-size" or "ensemble-size"
    output      a folder for replicates.csv; a study that was stopped resumes from it
    cores       the local worker processes; all the cores by default
    scheduler   instead of them, a Dask client, a cluster, or a scheduler's address

    Every design takes `methods`, `replicates`, `draws`, `settings`, `at`, `estimands`, `level` and `seed`.
    Coverage and sample size take the truth as formulas (`mean`, `sd`, `noise`, `nu`) or as a fit (`truth`). The two
    size designs take `sizes`, and ensemble size the `precision` that is wanted.
    """
    if cores is not None and scheduler is not None:
        raise InputError("Give a number of local cores or a Dask scheduler, not both.")
    cores = usable_cores() if cores is None else whole("cores", cores, 1)
    CORES.check(cores)
    source = load_study(model) if isinstance(model, str | Path) else model
    with pools.connected(scheduler) as client:
        chosen, count = settings.prepared(source, design, {k: v for k, v in options.items() if v is not None})
        identity = settings.identity(chosen, count)
        folder = _temporary_folder(chosen) if output is None else Path(output).expanduser().absolute()
        path = folder / replicates.NAME
        files.check_writable(path, replicates.MARKER)
        with ledger.opened(folder, identity, chosen.shape) as kept:
            todo = kept.missing(count)
            done = resumed = count - len(todo)
            moved = [] if resumed else _keep_earlier(folder)
            if len(todo):
                pool = pools.started(chosen, min(cores, len(todo)), client)
                with closing(pool), progress(design, count) as update:
                    for batch in batches.finished(chosen, pool, todo):
                        kept.add(batch)
                        update(done := done + len(batch))
            replicates.write(path, chosen, kept)
            counts, failures = replicates.counted(chosen, kept)
            with np.errstate(all="ignore"):
                summary = chosen.summarise(kept.chunks, counts)
    title = source.title if isinstance(source, Study) else f"A model of {chosen.plan.model.response}"
    return Simulation(chosen, identity, summary, counts, failures, path, resumed, title, tuple(moved))


def _keep_earlier(folder: Path) -> list[str]:
    """A table that the ledger knows nothing of is another study's."""
    if not (folder / replicates.NAME).exists():
        return []
    with folders.changing(folder) as change:
        ours = [name for name, marker in OUTPUTS.items() if files.has_marker(folder / name, marker)]
        change.keep_together(ours, "the results of another study")
    return change.notes


def _temporary_folder(owner: object) -> Path:
    """Unlike the standard library's, it goes without a warning when nothing refers to its owner any more."""
    path = Path(tempfile.mkdtemp(prefix="bayes_uq-"))
    weakref.finalize(owner, shutil.rmtree, path, ignore_errors=True)
    return path
