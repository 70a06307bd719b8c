"""Effective sample sizes and agreement. Draws are a dict of (chain, draw) arrays by parameter name."""

import numpy as np
from arviz_stats.base import array_stats

# In Monte Carlo standard errors: wide, since a whole run makes a few thousand comparisons.
AGREEMENT_LIMIT = 5.0
AXES = {"chain_axis": 1, "draw_axis": 2}


def smallest_ess(draws: dict) -> float:
    return float(array_stats.ess(np.stack(list(draws.values())), method="bulk", **AXES).min())


def ess_ceiling(draws: int) -> float:
    """The largest ESS that ArviZ reports for that many draws."""
    return draws * np.log10(draws)


def draws_distance(ours: dict, theirs: dict) -> float:
    """The largest difference between two means or two sds, in Monte Carlo standard errors."""
    if ours.keys() != theirs.keys():
        raise ValueError(f"Only one side has the parameters {sorted(ours.keys() ^ theirs.keys())}.")
    a, b = (np.stack([side[name] for name in ours]) for side in (ours, theirs))
    distances = [
        abs(statistic(a, axis=(1, 2)) - statistic(b, axis=(1, 2)))
        / np.hypot(*(array_stats.mcse(side, method=method, **AXES) for side in (a, b)))
        for method, statistic in [("mean", np.mean), ("sd", np.std)]
    ]
    return float(np.max(distances))
