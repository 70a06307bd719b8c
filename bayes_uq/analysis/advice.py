"""Where to measure next."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.analysis.support import support
from bayes_uq.arrays import Array, spread_out
from bayes_uq.fits.fit import Fit

MOST_TARGETS = 500


def next_measurements(fit: Fit, candidates: Any = None, at: Any = None) -> pd.DataFrame:
    """Rank candidate inputs by the share of the epistemic variance that one new y there would remove.

    `reduction` is that share over the rows of `at` (the candidates themselves unless given), and
    `local_reduction` at the candidate. A new y at c removes Cov(mean_t, mean_c)^2 / Var(y_c) at a target t:
    exactly so for a Gaussian posterior, and at least that much otherwise. In a new group the mean is the population's.
    """
    fit.model.require_predictions()
    inputs = Inputs.of(fit.model, candidates)
    targets = inputs.rows if at is None else Inputs.of(fit.model, at).rows
    limits.DRAW_CELLS.check(len(fit) * min(len(targets), MOST_TARGETS))
    figures = np.full((len(inputs.shown), 2), np.nan)
    places, among = np.flatnonzero(inputs.complete), np.full(len(inputs.shown), None)
    with np.errstate(all="ignore"):
        targets = targets.iloc[spread_out(len(targets), MOST_TARGETS)]
        parts = [_centred(p.over_groups().mean()) for _, p in fit.predict(targets)]
        wanted = np.hstack([np.empty((len(fit), 0)), *(output for part in parts for output in part)])
        for block, predictive in fit.predict(inputs.rows):
            means, within, between = predictive.moments()
            centred = _centred(means)
            # diag(1 / p) inverts the covariance of a class's indicator vector.
            spread = means.mean(axis=1) if len(means) > 1 else (within + between).mean(axis=1) + means.var(axis=1)
            removed = (np.square(wanted.T @ centred / len(fit)).sum(axis=1) / spread).sum(axis=0)
            own = np.einsum("jsr,ksr->jkr", centred, centred) / len(fit)
            local = (np.square(own) / spread).sum(axis=(0, 1)) / np.trace(own)
            figures[places[block]] = np.column_stack([removed / wanted.var(axis=0).sum(), local])
    among[places] = support(fit.model, inputs.rows)
    table = pd.DataFrame({"reduction": figures[:, 0], "local_reduction": figures[:, 1], "support": among})
    if fit.model.groups:
        table.insert(0, "new_group", pd.Series(inputs.new_group, places))
    return inputs.beside(table).sort_values("reduction", ascending=False, kind="stable")


def _centred(means: Array) -> Array:
    return means - means.mean(axis=1, keepdims=True)
