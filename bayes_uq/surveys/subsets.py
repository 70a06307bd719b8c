"""A study at fewer rows: a random part of its data, which holds every smaller part under the same seed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.modelling.regression.model import Model
from bayes_uq.modelling.tabular import TabularModel
from bayes_uq.streams import stream

FEWEST_GROUPS = 2


def group_codes(model: BaseModel, groups: str | None) -> Array | None:
    """Each row's group, where whole groups are taken: those that the study names, or those that a bootstrap draws."""
    labels: Any = None if groups is None else model.labels(groups)
    if labels is None and isinstance(model, Model) and model.groups:
        labels = model.latent.clusters
    return None if labels is None else pd.factorize(np.asarray(labels), use_na_sentinel=False)[0]


def at_rows(model: BaseModel, groups: str | None, rows: int, seed: int) -> BaseModel:
    """The model as it would be stated by someone who had only that many of the rows."""
    if rows == model.rows:
        return model
    if not isinstance(model, TabularModel):
        raise NotApplicable('A PyMC model cannot be moved to other rows. Ask for "all" of its rows.')
    if rows > model.rows:
        raise NotApplicable(f"The study has only {model.rows:,} rows.")
    chosen = positions(model, groups, rows, seed)
    try:
        return model.restated(chosen)
    except InputError as error:
        raise NotApplicable(f"The model cannot be stated on {len(chosen):,} of its rows. {error}") from None


def positions(model: TabularModel, groups: str | None, rows: int, seed: int) -> Array:
    """At most `rows` of the rows, in their own order. The random order starts with a case of every level."""
    codes = group_codes(model, groups)
    units = np.arange(model.rows) if codes is None else codes
    rank = stream(seed, "survey rows", model.rows).permutation(units.max() + 1)  # of each row, or each group
    first = np.zeros(len(rank), bool)
    for levels in _levels(model):
        missing = ~np.isin(levels, levels[first[units]])
        earliest = pd.Series(rank[units[missing]]).groupby(levels[missing]).min()
        first[np.argsort(rank)[earliest.to_numpy(int)]] = True
    order = np.lexsort([rank, ~first])
    totals = np.bincount(units)[order].cumsum()
    fewest = max(first.sum(), 1 if codes is None else FEWEST_GROUPS)
    if rows < (needed := totals[min(fewest, len(totals)) - 1]):
        held = [f"{FEWEST_GROUPS} whole groups"] * (codes is not None) + ["every level and class"] * bool(first.any())
        raise NotApplicable(f"It takes {needed:,} rows to hold {' and '.join(held)}.")
    return np.flatnonzero(np.isin(units, order[totals <= rows]))


def _levels(model: TabularModel) -> Iterator[Array]:
    """Each row's level, wherever a lost level is a lost parameter: factors, 0/1 columns, their cells, classes."""
    data = model.data
    names = [name for name in model.inputs if name in model.factors or data[name].nunique() == 2]
    cells = {tuple(name for name in crossed if name in names) for crossed in model.crossed()}
    for columns in sorted({*cells, *((name,) for name in names)} - {()}, key=lambda own: (-len(own), own)):
        yield data.groupby(list(columns), observed=True, sort=False).ngroup().to_numpy()
    if model.family.takes_classes:
        yield model.y.astype(int)
    if model.sides.any():
        yield model.sides.astype(int)
