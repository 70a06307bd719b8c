"""A fit's draws in ArviZ's groups, as plain arrays, and those groups as a netCDF file."""

import io
from collections.abc import Mapping

import numpy as np

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.draws import Draws
from bayes_uq.modelling.names import variable_names
from bayes_uq.modelling.parts import Labelled
from bayes_uq.modelling.weights import are_whole, observations

SAMPLE = ("chain", "draw")
MOST_POINTWISE = 25_000_000  # draws times rows: 400 MB for the two groups

type Group = dict[str, tuple[tuple[str, ...], Array]]  # each variable's dimensions and values; coordinates too


def sample_coords(fit: Draws) -> Group:
    return {dim: ((dim,), np.arange(size)) for dim, size in zip(SAMPLE, fit.theta.shape, strict=False)}


def ordinary_rows(fit: Draws) -> Array | None:
    """The row of each observation, unless the pointwise groups would be too large, or there can be none."""
    model = fit.model
    if not model.predicts or len(fit.ordinary) * model.count > MOST_POINTWISE:
        return None
    whole = model.weights is None or are_whole(model.weights)
    return observations(model.rows, model.weights, MOST_POINTWISE) if whole else None


def arviz_groups(fit: Draws, rows: Array | None, effects: bool = True, thin: bool = True) -> dict[str, Group]:
    """`posterior` and `sample_stats`; and with `rows`, `log_prior` and the pointwise groups at those rows.

    With `thin`, those of a fit that `compare` made longer have only evenly spaced draws, under their own numbers.
    """
    model, posterior = fit.model, sample_coords(fit)
    if effects or model.population == len(model.parameter_names):
        variables = model.variables(fit.draws)
    else:
        variables = dict(zip(model.parameter_names, map(Labelled, model.population_of(fit.draws).T), strict=False))
    for name, variable in zip(variable_names(variables), variables.values(), strict=True):
        posterior |= {dim: ((dim,), np.array(labels)) for dim, labels in variable.coords.items()}
        values = variable.values.reshape(*fit.theta.shape[:2], *variable.values.shape[1:])
        posterior[name] = ((*SAMPLE, *variable.coords), values)
    stats: Group = {name: (SAMPLE, values) for name, values in fit.stats.items()}
    groups = {"posterior": posterior} | ({"sample_stats": sample_coords(fit) | stats} if stats else {})
    if rows is None:
        return groups
    prior = fit.model.density.log_top_prior(fit.draws).reshape(fit.theta.shape[:2])
    return (
        groups
        | _pointwise_groups(fit.ordinary if thin else fit, rows, fit.theta.shape[1])
        | {"log_prior": sample_coords(fit) | {"prior": (SAMPLE, prior)}}
    )


def _pointwise_groups(fit: Draws, rows: Array, length: int) -> dict[str, Group]:
    model = fit.model
    kept = sample_coords(fit) | {"draw": (("draw",), np.arange(0, length, -(-length // fit.theta.shape[1])))}
    model.require_predictions()
    if model.weights is not None and not are_whole(model.weights):
        raise NotApplicable("ArviZ takes an entry for each observation, and these weights are not whole numbers.")
    limits.DRAW_CELLS.check(len(fit) * len(rows))
    kind = np.int64 if model.family.discrete else float
    log_likelihood, replicated = np.empty((len(fit), len(rows))), np.empty((len(fit), len(rows)), kind)
    rng, y = fit.stream("replicated"), model.y[rows]
    for block, predictive in fit.predict(model.data.iloc[rows]):
        log_likelihood[:, block] = predictive.log_density(y[block])
        with np.errstate(invalid="ignore"):  # a count that overflows
            replicated[:, block] = predictive.sample(rng)
    response, shape = variable_names([*model.parameter_names, model.response])[-1], (*fit.theta.shape[:2], -1)
    places: Group = {"row": (("row",), rows if model.weights is None else np.arange(len(rows)))}
    groups = {"observed_data": places | {response: (("row",), y.astype(kind))}}
    for name, array in {"log_likelihood": log_likelihood, "posterior_predictive": replicated}.items():
        groups[name] = kept | places | {response: ((*SAMPLE, "row"), array.reshape(shape))}
    return groups


def as_netcdf(groups: Mapping[str, Group], attributes: Mapping[str, str]) -> memoryview:
    """Written without xarray, which with Dask installed takes longer to import than a small fit takes to run.

    It is built in memory, since HDF5 can crash the process after a write to a full disk.
    """
    import h5netcdf
    import h5py

    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        file.attrs.update(attributes)
        for title, variables in groups.items():
            group = file.create_group(title)
            group.dimensions = {d: n for dims, v in variables.values() for d, n in zip(dims, v.shape, strict=True)}
            for name, (dims, values) in variables.items():
                if values.dtype == bool:  # netCDF has no such type; xarray reads it back from this attribute
                    group.create_variable(name, dims, data=values.astype(np.int8)).attrs["dtype"] = "bool"
                elif values.dtype.kind in "fiu":
                    group.create_variable(name, dims, data=values)
                else:
                    group.create_variable(name, dims, h5py.string_dtype(), data=values.astype(str).astype(object))
    return content.getbuffer()
