"""A fit as the DataTree that ArviZ reads."""

import numpy as np
import xarray as xr

from bayes_uq.arrays import Array, spread_out
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.draws import Draws
from bayes_uq.fits.groups import MOST_POINTWISE, SAMPLE, arviz_groups

POINTWISE = ("observed_data", "posterior_predictive", "log_likelihood")


def to_datatree(fit: Draws, rows: Array | None, effects: bool = True) -> xr.DataTree:
    """The draws, and the pointwise groups at `rows` of the training data."""
    groups = arviz_groups(fit, rows, effects, thin=rows is not None and len(fit) * len(rows) > MOST_POINTWISE)
    return xr.DataTree.from_dict({name: xr.Dataset(group) for name, group in groups.items()})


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
