"""Draws made by other tools, as a Fit: ArviZ's netCDF, CmdStan's CSV, or a plain table."""

import os
import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing
from bayes_uq.methods.checks import sampler_checks
from bayes_uq.methods.cmdstan import is_cmdstan, read_cmdstan
from bayes_uq.methods.result import Fit
from bayes_uq.modelling.draws_only import Cell, DrawsOnly, cell_name
from bayes_uq.tables.frames import as_frame, training_rows
from bayes_uq.tables.reading import read_table

HDF5 = b"\x89HDF"
# The samplers' names for the statistics that the checks read
STATISTICS = {
    "energy": "energy",
    "diverging": "diverging",
    "reached_max_treedepth": "reached_max_treedepth",
    "maxdepth_reached": "reached_max_treedepth",
}
NEEDED_FOR = {"diverging": "divergences", "energy": "E-BFMI", "reached_max_treedepth": "saturated trees"}
CHAIN_COLUMNS = ("chain", ".chain", "chain__")
COUNTERS = ("draw", ".draw", "iteration", ".iteration", "sample")

type Columns = dict[tuple[str, Cell], Array]  # (chain, draw) values by variable and entry


def read_draws(source: Any, name: str | None = None) -> Fit:
    """Draws from a file, from several CmdStan files (one for each chain), a DataTree, or a table.

    A table has a column for each parameter, and may have one called `chain`. Draws in chains get the
    checks of a NUTS reference. `name` labels the fit; it defaults to the file's name.
    """
    if isinstance(source, str | os.PathLike):
        source = [source]
    if isinstance(source, xr.DataTree):
        return _from_tree(source, name or "draws")
    if not isinstance(source, Sequence):
        return _from_table(as_frame(source), name or "draws")
    paths = [Path(path) for path in source]
    for path in paths:
        _check_file(path)
    if not paths or (len(paths) > 1 and not all(map(is_cmdstan, paths))):
        raise InputError("Give one file of draws, or several that CmdStan wrote, one for each chain.")
    name = name or paths[0].stem
    if is_cmdstan(paths[0]):
        return _from_cmdstan(paths, name)
    return _from_tree(_open(paths[0]), name) if is_netcdf(paths[0]) else _from_table(read_table(paths[0]), name)


def is_netcdf(path: Path) -> bool:
    _check_file(path)
    with path.open("rb") as file:
        return file.read(4) == HDF5


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    limits.FILE_BYTES.check(path.stat().st_size)


def _open(path: Path) -> xr.DataTree:
    try:
        with xr.open_datatree(path, engine="h5netcdf", decode_times=False, phony_dims="sort") as tree:
            limits.FILE_BYTES.check(tree.nbytes)
            return tree.load()
    except (OSError, LookupError, RuntimeError) as error:
        raise InputError(f"{str(path)!r} is truncated or damaged ({error}).") from None


def _from_tree(tree: xr.DataTree, name: str) -> Fit:
    if "posterior" not in tree.children:
        raise InputError(f"{name!r} has no posterior group, only {listing(tree.children) or 'its root'}.")
    columns: Columns = {}
    for key, array in tree["posterior"].data_vars.items():
        if not {"chain", "draw"} <= set(array.dims) or array.dtype.kind not in "fiub":
            raise InputError(f"The variable {key!r} of {name!r} is not numbers by chain and draw.")
        array = array.transpose(..., "chain", "draw")
        cells = product(*([str(label) for label in array[dim].to_numpy()] for dim in array.dims[:-2]))
        values = array.to_numpy().reshape(-1, *array.shape[-2:])
        base, own = split_name(str(key))
        columns |= {(base, own + cell): line for cell, line in zip(cells, values, strict=True)}
    found = tree["sample_stats"].data_vars if "sample_stats" in tree.children else {}
    stats = {ours: found[its].transpose("chain", "draw").to_numpy() for its, ours in STATISTICS.items() if its in found}
    return _fit(columns, stats, name, stored=tree)


def _from_cmdstan(paths: list[Path], name: str) -> Fit:
    tables, stats = zip(*map(read_cmdstan, paths), strict=True)
    if len({(len(table), *table.columns) for table in tables}) > 1:
        raise InputError(f"The chains in {listing(paths)} differ in their lengths or in their parameters.")
    columns = {split_name(key): np.array([table[key] for table in tables]) for key in tables[0]}
    return _fit(columns, {key: np.array([table[key] for table in stats]) for key in stats[0]}, name)


def _from_table(table: pd.DataFrame, name: str) -> Fit:
    chain = next((key for key in CHAIN_COLUMNS if key in table), None)
    unnamed = [key for key in table if not key.strip() or key.startswith("Unnamed: ")]
    others = [key for key in table if key in (*CHAIN_COLUMNS, *COUNTERS, *unnamed) or key.endswith("__")]
    typed = training_rows(table, [key for key in table if key not in others or key == chain])
    if typed.dropped:
        raise InputError(f"{typed.dropped:,} of the draws in {name!r} have an empty cell. A draw is not left out here.")
    frame = typed.frame
    chains = [part for _, part in frame.groupby(chain, observed=True)] if chain else [frame]
    if len({len(part) for part in chains}) > 1:
        raise InputError(f"The chains in {name!r} differ in length: {listing(len(part) for part in chains)} draws.")
    if worded := [key for key in frame if key != chain and frame[key].dtype == "category"]:
        raise InputError(f"The draws in {name!r} must be numbers, but {listing(worded)} hold text.")
    columns = {split_name(key): np.array([part[key] for part in chains]) for key in frame if key != chain}
    notes = [f"The columns {listing(others)} are not taken for parameters."] if others else []
    return _fit(columns, {}, name, notes)


def split_name(text: str) -> tuple[str, Cell]:
    """theta[1, a] as the variable and its labels."""
    match = re.fullmatch(r"([^\[]+)\[([^\[\]]+)\]", text)
    return (match[1], tuple(label.strip() for label in match[2].split(","))) if match else (text, ())


def _fit(columns: Columns, stats: dict[str, Array], name: str, notes: Sequence[str] = (), stored: Any = None) -> Fit:
    if not columns or (draws := next(iter(columns.values())).size) < 2:
        raise InputError(f"{name!r} holds no parameter with two draws or more.")
    limits.DRAW_CELLS.check(draws * len(columns))
    if broken := [cell_name(*key) for key, values in columns.items() if not np.isfinite(values).all()]:
        raise InputError(f"In {name!r}, some draws of {listing(broken)} are NaN or infinite.")
    fixed = {key for key, values in columns.items() if values.min() == values.max()}
    if len(fixed) == len(columns):
        raise InputError(f"In {name!r}, every draw is the same.")
    cells: dict[str, list[Cell]] = {}
    for variable, cell in columns:
        cells.setdefault(variable, []).append(cell)
    theta = np.stack([columns[variable, cell] for variable, own in cells.items() for cell in own], axis=2).astype(float)
    # An entry of an array may be fixed by design, as a correlation's diagonal is. A fixed scalar is a stuck chain.
    free = np.array([not cell or (variable, cell) not in fixed for variable, own in cells.items() for cell in own])
    sampled = len(theta) > 1 or "diverging" in stats or "energy" in stats
    if sampled and (absent := [what for key, what in NEEDED_FOR.items() if key not in stats]):
        notes = [*notes, f"It holds no statistics by which to check {' or '.join(absent)}."]
    model = DrawsOnly(cells, name, notes, stored)
    names = [text for text, varies in zip(model.parameter_names, free, strict=True) if varies]
    checks = sampler_checks(names, theta[..., free], stats) if sampled else ()
    return Fit(model, theta, correlated=True, stats=stats, checks=checks, method=name)
