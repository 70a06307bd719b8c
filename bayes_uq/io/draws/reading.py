"""Draws made by other tools, as a Fit: ArviZ's netCDF, Stan's CSV, or a plain table."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing
from bayes_uq.fits.checks import Check, sampler_checks, varies
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.io.draws import conventions
from bayes_uq.io.draws.cmdstan import is_cmdstan, read_cmdstan
from bayes_uq.io.draws.conventions import LOG_WEIGHTS, MAYBE_WEIGHTS, WEIGHTS
from bayes_uq.io.draws.tables import by_chain
from bayes_uq.io.tables.reading import read_table
from bayes_uq.methods.importance import resample, weight_checks
from bayes_uq.modelling.draws_only import Cell, DrawsOnly, cell_name
from bayes_uq.streams import stream
from bayes_uq.tables.frames import as_frame

HDF5 = b"\x89HDF"
NEEDED_FOR = {"diverging": "divergences", "energy": "E-BFMI", "reached_max_treedepth": "saturated trees"}
EVEN_WEIGHTS = 0.1  # weights that vary by less than this share could move no mean by more than as many sds

type Entries = dict[tuple[str, Cell], Array]  # (chain, draw) values by variable and entry


@dataclass
class _Source:
    """What a file holds, whatever its format."""

    name: str
    columns: Entries
    others: dict[str, Array]  # (chain, draw) values that are no parameter, under the tool's names
    notes: list[str] = field(default_factory=list)
    chained: bool = True  # false where the draws may be several chains, end to end
    max_depth: int | None = None
    dims: dict[str, tuple[str, ...]] = field(default_factory=dict)
    stored: xr.DataTree | None = None


def read_draws(source: Any, name: str | None = None) -> Fit:
    """Draws from a file, from several of Stan's files (one for each chain), a DataTree, or a table.

    A table has a column for each parameter, and may have chains, weights and a sampler's statistics. Draws in chains
    get the checks of a NUTS reference. `name` labels the fit; it defaults to the file's name.
    """
    fit = read_beside(source, (), name)
    refuse_doubtful_weights(fit, ())
    return fit


def read_beside(source: Any, parameters: Collection[str], name: str | None = None) -> Fit:
    """The same, where `parameters` are known to be parameters, and before any doubt about weights is settled."""
    return _fit(_read(source, name), parameters)


def refuse_doubtful_weights(fit: Fit, parameters: Collection[str]) -> None:
    for name in set(fit.model.maybe_weights if isinstance(fit.model, DrawsOnly) else ()).difference(parameters):
        raise InputError(
            f"In {fit.method!r}, {name!r} could be a parameter or the draws' weights. "
            f"Rename it '.weight' if it holds weights, or 'b_{name}' if it is a parameter."
        )


def _read(source: Any, name: str | None) -> _Source:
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
        raise InputError("Give one file of draws, or several that Stan wrote, one for each chain.")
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


def _from_tree(tree: xr.DataTree, name: str) -> _Source:
    if "posterior" not in tree.children:
        raise InputError(f"{name!r} has no posterior group, only {listing(tree.children) or 'its root'}.")
    found = _Source(name, {}, {}, stored=tree)
    for key, array in tree["posterior"].data_vars.items():
        if not {"chain", "draw"} <= set(array.dims) or array.dtype.kind not in "fiub":
            raise InputError(f"The variable {key!r} of {name!r} is not numbers by chain and draw.")
        array = array.transpose(..., "chain", "draw")
        if array.ndim == 2 and (str(key).endswith("__") or key in conventions.LOG_DENSITIES):
            found.others[str(key)] = array.to_numpy()
            continue
        cells = product(*([str(label) for label in array[dim].to_numpy()] for dim in array.dims[:-2]))
        values = array.to_numpy().reshape(-1, *array.shape[-2:])
        base, own = split_name(str(key))
        found.columns |= {(base, own + cell): line for cell, line in zip(cells, values, strict=True)}
        found.dims[str(key)] = tuple(map(str, array.dims[:-2]))
    shape = tuple(tree["posterior"].sizes.get(dim) for dim in ("chain", "draw"))
    for key, array in (tree["sample_stats"].data_vars if "sample_stats" in tree.children else {}).items():
        if set(array.dims) == {"chain", "draw"} and array.dtype.kind in "fiub":
            found.others[str(key)] = array.transpose("chain", "draw").to_numpy()
            if found.others[str(key)].shape != shape:
                raise InputError(f"The sample_stats of {name!r} have other chains or draws than its posterior.")
    return found


def _from_cmdstan(paths: list[Path], name: str) -> _Source:
    tables, depths = zip(*map(read_cmdstan, paths), strict=True)
    if len({(len(table), *table.columns) for table in tables}) > 1:
        raise InputError(f"The chains in {listing(paths)} differ in their lengths or in their parameters.")
    arrays = {key: np.array([table[key] for table in tables]) for key in tables[0]}
    others = {key: arrays.pop(key) for key in list(arrays) if key.endswith("__") or key in conventions.LOG_DENSITIES}
    return _Source(name, {split_name(key): values for key, values in arrays.items()}, others, max_depth=depths[0])


def _from_table(table: pd.DataFrame, name: str) -> _Source:
    arrays, aside, chained = by_chain(table, name)
    others = {key: arrays.pop(key) for key in aside if key in arrays}
    if "lp__" in others and conventions.climbs(others["lp__"].ravel()):
        raise conventions.refuse_optimiser(name)
    notes = [
        *table.attrs.get("notes", ()),
        *[f"The columns {listing(aside)} are not taken for parameters."] * bool(aside),
    ]
    return _Source(name, {split_name(key): values for key, values in arrays.items()}, others, notes, chained)


def split_name(text: str) -> tuple[str, Cell]:
    """theta[1, a] as the variable and its labels."""
    match = re.fullmatch(r"([^\[]+)\[([^\[\]]+)\]", text)
    return (match[1], tuple(label.strip() for label in match[2].split(","))) if match else (text, ())


def _fit(source: _Source, parameters: Collection[str]) -> Fit:
    if not source.columns or (draws := next(iter(source.columns.values())).size) < 2:
        raise InputError(f"{source.name!r} holds no parameter with two draws or more. A point estimate has no spread.")
    limits.DRAW_CELLS.check(draws * len(source.columns))
    weights = _take_weights(source, parameters)
    cells: dict[str, list[Cell]] = {}
    for variable, cell in source.columns:
        cells.setdefault(variable, []).append(cell)
    undefined = _take_undefined(source)
    keys = [(variable, cell) for variable, own in cells.items() for cell in own if (variable, cell) in source.columns]
    theta = np.stack([source.columns[key] for key in keys], axis=2).astype(float)
    if not varies(theta).any():
        raise InputError(f"In {source.name!r}, every draw is the same.")
    stats, assumed = conventions.statistics(source.others, source.max_depth)
    source.notes += assumed
    ran = theta
    if weights is not None:
        theta = ran.reshape(draws, -1)[resample(weights, stream(0, "weighted draws", weights))].reshape(ran.shape)
    checks, chained = _checks(source, [cell_name(*key) for key in keys], ran, theta, stats, weights)
    if weights is not None:
        stats, source.stored = {}, None  # both belong to the draws before resampling
    model = DrawsOnly(cells, source.name, source.notes, source.stored, source.dims, undefined)
    model.maybe_weights = tuple(
        key for key in MAYBE_WEIGHTS if weights is None and _uneven(source.columns.get((key, ())))
    )
    traits = Traits(exact=chained, density="log_q" in stats)
    return Fit(model.in_a_fit(), theta, correlated=True, stats=stats, checks=checks, method=source.name, traits=traits)


def _take_weights(source: _Source, parameters: Collection[str]) -> Array | None:
    """The draws' weights, adding up to 1, taken out of the source's columns."""
    for key in (*LOG_WEIGHTS, *WEIGHTS, *MAYBE_WEIGHTS):
        column = source.columns.get((key, ()))
        if column is not None and key not in parameters and (key not in MAYBE_WEIGHTS or _adds_to_one(column)):
            source.others[key] = source.columns.pop((key, ()))
        if key in source.others:
            with np.errstate(all="ignore"):
                values = source.others[key].ravel().astype(float)
                weights = softmax(values if key in LOG_WEIGHTS else np.log(values))
            if not np.isfinite(weights).all():
                raise InputError(f"The weights {key!r} in {source.name!r} must be finite, 0 or more, and not all 0.")
            source.notes.append(
                f"Its draws were resampled by the weights in {key!r}, which leave them worth "
                f"{1 / np.sum(weights**2):,.0f} of {len(weights):,}."
            )
            return weights
    return None


def _adds_to_one(values: Array) -> bool:
    return bool((values >= 0).all() and np.isclose(values.sum(), 1, rtol=1e-3))


def _uneven(values: Array | None) -> bool:
    """Whether these could be weights that matter."""
    return values is not None and bool((values >= 0).all() and values.std() > EVEN_WEIGHTS * values.mean())


def _take_undefined(source: _Source) -> tuple[str, ...]:
    """Leave out the quantities that are not always finite, as generated ones may be, and give their names."""
    keys = [key for key, values in source.columns.items() if not np.isfinite(values).all()]
    names = tuple(cell_name(*key) for key in keys)
    found = f"some draws of {listing(names)} are NaN, infinite or an empty cell"
    if len(keys) == len(source.columns):
        raise InputError(f"In {source.name!r}, no parameter is left: {found if keys else 'it holds only weights'}.")
    for key in keys:
        del source.columns[key]
    source.notes += [f"As {found}, these quantities are left out."] * bool(keys)
    return names


def _checks(
    source: _Source, names: list[str], ran: Array, theta: Array, stats: dict[str, Array], weights: Array | None
) -> tuple[tuple[Check, ...], bool]:
    """Those that the source allows, and whether they judge its chains.

    R-hat is of the chains as they `ran`, and the ESS of `theta`, after any weights.
    """
    traced = not stats.keys().isdisjoint(NEEDED_FOR)
    own = () if weights is None else weight_checks(weights)
    if len(theta) == 1 and not traced and all(check.passed for check in own):
        return own, False
    checks = sampler_checks(names, theta, stats) + own
    if weights is not None:
        checks = (sampler_checks(names, ran, {})[0], *checks[1:])
    # R-hat needs chains, so draws that do not tell them apart are taken on trust.
    trusted = len(theta) == 1 and not source.chained and all(check.passed for check in checks[1:])
    if (traced or len(theta) > 1) and (absent := [what for key, what in NEEDED_FOR.items() if key not in stats]):
        source.notes.append(f"It holds no statistics by which to check {' or '.join(absent)}.")
    return checks[1:] if trusted else checks, not trusted
