"""A fit as the DataTree that ArviZ reads."""

import numpy as np
import xarray as xr

from bayes_uq import limits
from bayes_uq.arrays import Array, spread_out
from bayes_uq.errors import NotApplicable
from bayes_uq.methods.groups import SAMPLE, Group, draw_groups, sample_coords
from bayes_uq.methods.result import Fit
from bayes_uq.modelling.names import variable_names

MOST_POINTWISE = 25_000_000  # draws times rows: 400 MB for the two groups
POINTWISE = ("observed_data", "posterior_predictive", "log_likelihood")


def to_datatree(fit: Fit, rows: Array | None) -> xr.DataTree:
    """The posterior and the sampler's statistics, and the pointwise groups at `rows` of the training data."""
    groups = draw_groups(fit) | ({} if rows is None else _pointwise_groups(fit, rows))
    return xr.DataTree.from_dict({name: xr.Dataset(group) for name, group in groups.items()})


def _pointwise_groups(fit: Fit, rows: Array) -> dict[str, Group]:
    model = fit.model
    model.require_predictions()
    limits.DRAW_CELLS.check(len(fit) * len(rows))
    kind = np.int64 if model.family.discrete else float
    log_likelihood, replicated = np.empty((len(fit), len(rows))), np.empty((len(fit), len(rows)), kind)
    rng, y = fit.stream("replicated"), model.y[rows]
    for block, predictive in fit.predict(model.data.iloc[rows]):
        log_likelihood[:, block] = predictive.log_density(y[block])
        replicated[:, block] = predictive.sample(rng)
    response, shape = variable_names([*model.parameter_names, model.response])[-1], (*fit.theta.shape[:2], -1)
    places: Group = {"row": (("row",), rows)}
    groups = {"observed_data": places | {response: (("row",), y.astype(kind))}}
    for name, array in {"log_likelihood": log_likelihood, "posterior_predictive": replicated}.items():
        groups[name] = sample_coords(fit) | places | {response: ((*SAMPLE, "row"), array.reshape(shape))}
    return groups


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
