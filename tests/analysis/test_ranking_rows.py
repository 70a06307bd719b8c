"""Models are ranked only on the same rows, which an equal y does not show."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayes_uq as uq
from bayes_uq.modelling.origin import other_rows


@pytest.fixture(scope="module")
def whole():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    data = pd.DataFrame({"x": x, "z": x + rng.normal(0, 0.45, 300), "y": rng.random(300) < expit(2.5 * x)})
    return data.sort_values("y", kind="stable", ignore_index=True)


@pytest.fixture(scope="module")
def gappy(whole):
    data, first_case = whole.copy(), (~whole.y).sum()
    data.loc[[0, first_case], "x"], data.loc[[first_case - 1, 299], "z"] = np.nan, np.nan
    return data


def pair(first, second):
    return uq.Model("y ~ x", first), uq.Model("y ~ z", second)


def test_other_rows_are_refused_however_they_were_left_out(whole, gappy):
    shuffled = whole.sample(frac=1, random_state=0).sort_values("y", kind="stable", ignore_index=True)
    numbered = gappy.assign(id=range(300))
    for models in (
        pair(gappy, gappy),
        pair(gappy[["x", "y"]], gappy[["z", "y"]]),
        pair(*(gappy.dropna(subset=name) for name in "xz")),
        pair(*(numbered.dropna(subset=name, ignore_index=True) for name in "xz")),
        pair(whole, shuffled),
        (uq.Model("y ~ x", whole), uq.Model("y ~ x + z", shuffled)),
    ):
        with pytest.raises(uq.InputError, match="row by row"):
            uq.rank_models(dict(zip("ab", models, strict=True)))


def test_the_same_rows_are_not_refused(whole, gappy):
    standard = whole.assign(x=(whole.x - 1) / 3, z=np.exp(whole.z))
    one_gap = whole.assign(x=gappy.x)
    for models in (
        pair(whole, whole),
        pair(whole, standard),
        pair(whole[["x", "y"]], whole[["z", "y"]]),
        pair(one_gap, one_gap.dropna(ignore_index=True)),
        pair(whole.assign(note=[[1]] * 300), whole.set_axis(range(1000, 1300))),
        (uq.Model("y ~ 1", whole), uq.Model("y ~ x", whole.to_dict("list"))),
    ):
        assert other_rows(*models) is None


def test_saved_fits_remember_their_rows(gappy, tmp_path):
    fits = {
        name: uq.load(uq.save(uq.fit(model, draws=400), tmp_path / f"{name}.nc"))
        for name, model in zip("xz", pair(gappy, gappy), strict=True)
    }
    with pytest.raises(uq.InputError, match="different rows"):
        uq.rank_models(fits)
    unrecorded = {name: replace(fit, model=fit.model._changed(_origin=None)) for name, fit in fits.items()}
    with pytest.raises(uq.InputError, match="does not record which"):
        uq.rank_models(unrecorded)
