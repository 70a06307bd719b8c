"""A fit as the DataTree that ArviZ reads."""

import numpy as np
import xarray as xr

from bayes_uq import limits
from bayes_uq.arrays import Array, spread_out
from bayes_uq.errors import NotApplicable
from bayes_uq.methods.result import Fit
from bayes_uq.modelling.names import variable_names

MOST_POINTWISE = 25_000_000  # draws times rows: 400 MB for the two groups
POINTWISE = ("observed_data", "posterior_predictive", "log_likelihood")
SAMPLE = ("chain", "draw")


def to_datatree(fit: Fit, rows: Array | None) -> xr.DataTree:
    """The posterior and the sampler's statistics, and the pointwise groups at `rows` of the training data."""
    model, shape = fit.model, fit.theta.shape[:2]
    coords = {dim: np.arange(size) for dim, size in zip(SAMPLE, shape, strict=True)}
    variables = model.variables(fit.draws)
    *names, response = variable_names([*variables, model.response])
    posterior = {
        name: ((*SAMPLE, *variable.coords), variable.values.reshape(*shape, *variable.values.shape[1:]))
        for name, variable in zip(names, variables.values(), strict=True)
    }
    labels = {dim: np.array(own) for variable in variables.values() for dim, own in variable.coords.items()}
    groups = {"posterior": xr.Dataset(posterior, coords | labels)}
    if fit.stats:
        groups["sample_stats"] = xr.Dataset({name: (SAMPLE, v) for name, v in fit.stats.items()}, coords)
    if rows is not None:
        model.require_predictions()
        limits.DRAW_CELLS.check(len(fit) * len(rows))
        kind = np.int64 if model.family.discrete else float
        log_likelihood, replicated = np.empty((len(fit), len(rows))), np.empty((len(fit), len(rows)), kind)
        rng, y = np.random.default_rng([fit.seed, 1]), model.y[rows]
        for block, predictive in fit.predict(model.data.iloc[rows]):
            log_likelihood[:, block], replicated[:, block] = (
                predictive.log_density(y[block]),
                predictive.sample(rng),
            )
        for name, array in {"log_likelihood": log_likelihood, "posterior_predictive": replicated}.items():
            groups[name] = xr.Dataset({response: ((*SAMPLE, "row"), array.reshape(*shape, -1))}, coords | {"row": rows})
        groups["observed_data"] = xr.Dataset({response: ("row", y.astype(kind))}, {"row": rows})
    return xr.DataTree.from_dict(groups)


def stored_datatree(tree: xr.DataTree, draws: int, most: int) -> xr.DataTree:
    """Another tool's groups for its first observed variable, cut to about `draws` a chain and `most` rows."""
    groups = {name: tree[name].to_dataset() for name in POINTWISE if name in tree.children}
    if "observed_data" not in groups or len(groups) == 1:
        raise NotApplicable("The file has no observed_data group with a posterior_predictive or log_likelihood group.")
    shared = [name for name in groups["observed_data"].data_vars if any(name in g for g in list(groups.values())[1:])]
    if not shared:
        raise NotApplicable("No variable of the file's observed_data is in its other groups.")
    name, every = shared[0], slice(None, None, -(-tree["posterior"].sizes["draw"] // draws))
    observed = groups["observed_data"][name]
    rows, kept = spread_out(observed.size, most), {"posterior": tree["posterior"].to_dataset().isel(draw=every)}
    for key, group in groups.items():
        lead = [dim for dim in SAMPLE if name in group and dim in group[name].dims]
        if name in group and group[name].size == observed.size * np.prod([group.sizes[dim] for dim in lead]):
            array = group[name].isel(draw=every, missing_dims="ignore").transpose(*lead, ...)
            values = array.to_numpy().reshape(*array.shape[: len(lead)], -1)[..., rows]
            kept[key] = xr.Dataset({name: ((*lead, "row"), values)}, {dim: array[dim] for dim in lead} | {"row": rows})
    return xr.DataTree.from_dict(kept)
