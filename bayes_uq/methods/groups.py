"""A fit's draws in ArviZ's groups, as plain arrays, and those groups as a netCDF file."""

import io
from collections.abc import Mapping

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.methods.result import Fit
from bayes_uq.modelling.names import variable_names

SAMPLE = ("chain", "draw")

type Group = dict[str, tuple[tuple[str, ...], Array]]  # each variable's dimensions and values; coordinates too


def sample_coords(fit: Fit) -> Group:
    return {dim: ((dim,), np.arange(size)) for dim, size in zip(SAMPLE, fit.theta.shape, strict=False)}


def draw_groups(fit: Fit) -> dict[str, Group]:
    """`posterior`, and `sample_stats` where there are any."""
    variables, posterior = fit.model.variables(fit.draws), sample_coords(fit)
    for name, variable in zip(variable_names(variables), variables.values(), strict=True):
        posterior |= {dim: ((dim,), np.array(labels)) for dim, labels in variable.coords.items()}
        values = variable.values.reshape(*fit.theta.shape[:2], *variable.values.shape[1:])
        posterior[name] = ((*SAMPLE, *variable.coords), values)
    stats: Group = {name: (SAMPLE, values) for name, values in fit.stats.items()}
    return {"posterior": posterior} | ({"sample_stats": sample_coords(fit) | stats} if stats else {})


def as_netcdf(groups: Mapping[str, Group], attributes: Mapping[str, str]) -> memoryview:
    """Written without xarray, which with Dask installed takes longer to import than a small fit takes to run."""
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
