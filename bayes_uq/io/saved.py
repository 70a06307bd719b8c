"""Saved fits: one netCDF file that ArviZ opens, with no pickle. docs/saved-fits.md describes the format."""

import importlib
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq import files, limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, unknown
from bayes_uq.fits.checks import Check
from bayes_uq.fits.fit import Fit, require_fit
from bayes_uq.fits.groups import SAMPLE, Group, arviz_groups, as_netcdf, ordinary_rows
from bayes_uq.fits.traits import Traits
from bayes_uq.methods import registry
from bayes_uq.modelling.names import variable_names
from bayes_uq.modelling.parts import BaseModel, Record

FORMAT_VERSION = 2
ATTRIBUTE = "bayes_uq_saved_fit"
MARKER = ATTRIBUTE.encode()
GROUP = "bayes_uq"
PRIOR = "prior_"
KINDS = {  # a file chooses among these, and never names code of its own
    "formula": "regression.model:Model",
    "network": "network.model:Network",
    "linearised-network": "network.linearised:Linearised",
    "pymc": "pymc.model:PymcModel",
}
PLAIN_FIELDS = ("method", "seed", "seconds", "correlated", "counts", "settings", "options", "versions")
AGREEMENT = 1e-3  # in sds, between the saved parameters and those that the rebuilt model gives
MOST_EXACT = 20_000_000  # values


def save(fit: Fit, path: files.PathLike, context: Mapping[str, Any] | None = None, pointwise: bool = True) -> Path:
    """Write a fit with all that predicting and reporting take. `context` is any JSON to keep beside it.

    `pointwise=False` leaves out the groups with a value for each draw and row, which only ArviZ reads.
    """
    require_fit(fit, "save")
    fit.model.require_density()
    model, record = fit.model, fit.model.record()
    table = np.empty((record.data.shape[1], len(record.data)))
    levels: dict[str, list[str] | None] = {}
    for line, (name, column) in zip(table, record.data.items(), strict=True):
        worded = column.dtype == "category"
        line[:], levels[str(name)] = (column.cat.codes, list(column.cat.categories)) if worded else (column, None)
    arrays: Group = {
        "theta": ((*SAMPLE, "coordinate"), fit.theta),
        "data": (("column", "row"), table),
        "y": (("row",), model.y),
    }
    for key, array in record.prior.items():
        arrays[PRIOR + key] = (("prior_row", "prior_column")[: array.ndim], array)
    if record.blob is not None:
        arrays["blob"] = (("byte",), np.frombuffer(record.blob, np.uint8))
    if model.weights is not None:
        arrays["weights"] = (("row",), model.weights)
    description = {
        "format_version": FORMAT_VERSION,
        "model": {
            "kind": model.kind,
            "settings": record.settings,
            "columns": levels,
            "fingerprint": model.fingerprint,
        },
        "fit": {name: getattr(fit, name) for name in PLAIN_FIELDS},
        "traits": fit.traits.flags(),
        "checks": [asdict(check) for check in fit.checks],
        "notes": fit.notes,
        "context": context or {},
    }
    attributes = {ATTRIBUTE: json.dumps(description, default=lambda value: value.tolist())}
    groups = arviz_groups(fit, ordinary_rows(fit) if pointwise else None)
    for name in groups.keys() & {"log_likelihood", "posterior_predictive"}:
        groups[name] = {key: (dims, _compact(v) if len(dims) > 1 else v) for key, (dims, v) in groups[name].items()}
    if fit.theta.size > MOST_EXACT:  # ArviZ's copy of the draws; theta stays exact
        groups["posterior"] = {
            key: (dims, _compact(v) if len(dims) > 2 else v.copy()) for key, (dims, v) in groups["posterior"].items()
        }
    return files.write(path, as_netcdf(groups | {GROUP: arrays}, attributes), MARKER)


def _compact(values: Array) -> Array:
    """In half the bytes, where that keeps four digits of each row's spread."""
    with np.errstate(all="ignore"):
        small = values.astype(np.int32 if values.dtype.kind == "i" else np.float32)
        some = np.s_[0, :50]
        fine = np.abs(small[some] - values[some]) <= 1e-4 * values[some].std(axis=0) + 1e-30
        return small if fine.all() and max(values.max(), -values.min()) < 2e9 else values


class NoModel(InputError):
    """A file holds draws, but no model that can be rebuilt from it alone."""


def load(path: files.PathLike, model: object = None) -> Fit:
    """Read a fit that `save` wrote. Nothing in the file is run.

    A fit of a PyMC model needs that `model` again: the `pymc.Model`, or "FILE.py:FUNCTION".
    """
    return load_with_context(path, model)[0]


def load_any(path: files.PathLike, model: object = None) -> tuple[Fit, dict[str, Any]]:
    """A saved fit where it can be rebuilt, and otherwise just the draws of whatever the file is."""
    from bayes_uq.io.draws.reading import is_netcdf, read_draws

    try:
        return load_with_context(path, model) if is_netcdf(Path(path)) else (read_draws(path), {})
    except NoModel:
        return read_draws(path), {}


def load_with_context(path: files.PathLike, model: object = None) -> tuple[Fit, dict[str, Any]]:
    import xarray as xr

    name = repr(str(path))
    if not Path(path).is_file():
        raise InputError(f"There is no file {name}.")
    try:
        with xr.open_datatree(path, engine="h5netcdf", decode_cf=False, phony_dims="sort") as tree:
            if ATTRIBUTE not in tree.attrs:
                raise NoModel("bayes_uq did not save it, so it holds no model to predict with.")
            description = json.loads(tree.attrs[ATTRIBUTE])
            if description["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"It has format version {description['format_version']}, and this bayes_uq reads up to "
                    f"{FORMAT_VERSION}. Upgrade to a newer bayes_uq."
                )
            if description["model"]["kind"] == "pymc" and model is None:
                raise NoModel(
                    "It is a fit of a PyMC model, and a saved fit holds no code. Name that model: "
                    "--model FILE.py:FUNCTION, or load(path, model=...)."
                )
            limits.FILE_BYTES.check(tree.nbytes)
            return _fit(tree, description, model), description["context"]
    except InputError as error:
        raise type(error)(f"Cannot load {name}. {error}") from None
    except (OSError, LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise InputError(f"Cannot load {name}. It is truncated, damaged or not a saved fit ({error}).") from None


def _fit(tree: Any, description: dict[str, Any], named: object) -> Fit:
    arrays, stats = tree[GROUP], tree["sample_stats"].data_vars if "sample_stats" in tree else {}
    fit = Fit(
        _model(arrays, description["model"], named),
        arrays["theta"].to_numpy(),
        stats={str(key): v.to_numpy().astype(v.attrs.get("dtype", v.dtype)) for key, v in stats.items()},
        checks=tuple(Check(**check) for check in description["checks"]),
        notes=tuple(description["notes"]),
        **{name: description["fit"][name] for name in PLAIN_FIELDS},
    )
    fit = replace(fit, traits=_traits(fit, description.get("traits")))
    variables = fit.model.variables(fit.draws)
    for rebuilt, name in zip(variables.values(), variable_names(variables), strict=True):
        saved = tree["posterior"][name].to_numpy().ravel()
        slack = AGREEMENT * np.std(saved[np.isfinite(saved)])
        if not np.allclose(rebuilt.values.ravel(), saved, rtol=1e-9, atol=slack):
            raise InputError(f"Its draws of {name!r} do not match its model, so it was changed or damaged.")
    return fit


def _traits(fit: Fit, flags: dict[str, Any] | None) -> Traits:
    """A file holds no code, so a method explains its grades only if it is registered here too."""
    known = registry.METHODS[fit.method].traits if fit.method in registry.METHODS else Traits()
    if flags is None:  # version 1 told these by what the fit holds
        exact = any(check.name == "R-hat" for check in fit.checks)
        flags = {"exact": exact, "ensemble": "members" in fit.counts, "density": "log_q" in fit.stats}
    return replace(known, **flags)


def _model(arrays: Any, saved: dict[str, Any], named: object) -> BaseModel:
    if saved["kind"] not in KINDS:
        raise unknown("kind of model", saved["kind"], KINDS)
    module, name = KINDS[saved["kind"]].split(":")
    kind = getattr(importlib.import_module(f"bayes_uq.modelling.{module}"), name)
    columns = {
        column: line if levels is None else pd.Categorical.from_codes(line.astype(int), pd.Index(levels, dtype="str"))
        for line, (column, levels) in zip(arrays["data"].to_numpy(), saved["columns"].items(), strict=True)
    }
    blob = arrays["blob"].to_numpy().tobytes() if "blob" in arrays else None
    prior = {key.removeprefix(PRIOR): arrays[key].to_numpy() for key in arrays.data_vars if key.startswith(PRIOR)}
    model = kind.from_record(Record(saved["settings"], pd.DataFrame(columns, copy=False), blob, named, prior))
    if not np.array_equal(model.y, y := arrays["y"].to_numpy()):
        model = model.with_response(y)
    if "weights" in arrays:
        model = model.with_weights(arrays["weights"].to_numpy())
    if model.fingerprint != saved["fingerprint"]:
        raise InputError("Its data do not match their fingerprint, so it was changed or damaged.")
    return model
