"""A fit as the DataTree that ArviZ reads."""

import numpy as np
import xarray as xr

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.methods.result import Fit
from bayes_uq.modelling.names import variable_names

MOST_POINTWISE = 25_000_000  # draws times rows: 400 MB for the two groups
SAMPLE = ("chain", "draw")


def to_datatree(fit: Fit, rows: Array | None) -> xr.DataTree:
    """The posterior and the sampler's statistics, and the pointwise groups at `rows` of the training data."""
    model, shape = fit.model, fit.theta.shape[:2]
    coords = {dim: np.arange(size) for dim, size in zip(SAMPLE, shape, strict=True)}
    *names, response = variable_names([*model.parameter_names, model.response])
    values = fit.parameters.to_numpy().T.reshape(-1, *shape)
    groups = {"posterior": xr.Dataset({n: (SAMPLE, v) for n, v in zip(names, values, strict=True)}, coords)}
    if fit.stats:
        groups["sample_stats"] = xr.Dataset({name: (SAMPLE, v) for name, v in fit.stats.items()}, coords)
    if rows is not None:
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
