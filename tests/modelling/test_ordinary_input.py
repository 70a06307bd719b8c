"""Input that is awkward but ordinary has a posterior."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_uq as uq


def test_equal_counts_differ_by_their_trials_or_exposures():
    shares = uq.Model("p(k, n) ~ g", {"k": [5, 5], "n": [10, 100], "g": ["a", "b"]}, priors="flat")
    np.testing.assert_allclose(shares.parameters(shares.mode.theta[None])[0], [0, np.log(5 / 95)], atol=1e-6)
    rates = uq.Model("k ~ g + offset(log(t))", {"k": 4, "t": [10, 100], "g": ["a", "b"]}, "poisson", priors="flat")
    np.testing.assert_allclose(rates.parameters(rates.mode.theta[None])[0], np.log([0.4, 0.1]), atol=1e-6)


@pytest.mark.parametrize(
    ("formula", "data", "family"),
    [
        ("p(k, n) ~ 1", {"k": [0, 0], "n": [1, 199]}, None),
        ("y ~ 1", {"y": [0] * 200}, None),
        ("y ~ 1", {"y": [False] * 200}, "bernoulli"),
        ("y ~ 1", {"y": ["no"] * 200}, None),
        ("y ~ 1", {"y": [0] * 200}, "poisson"),
    ],
)
def test_no_events_give_an_upper_limit_near_jeffreyss(formula, data, family, tmp_path):
    fit = uq.load(uq.save(uq.fit(uq.Model(formula, data, family)), tmp_path / "fit.nc"))
    assert fit.passed and "The prior matters" in repr(fit)
    assert uq.split(fit)["mean_upper"].min() == pytest.approx(stats.beta.ppf(0.975, 0.5, 200.5), rel=0.25)
    assert "does not apply" in repr(uq.compare(fit.model, ["bootstrap"])) or "p(" in formula
    with pytest.raises(uq.InputError, match="flat prior gives no posterior"):
        uq.Model(formula, data, family, priors="flat")


def test_a_lone_label_is_refused_with_the_way_out():
    with pytest.raises(uq.InputError, match="is cured in every row.*code it as 0 or 1"):
        uq.Model("y ~ 1", {"y": ["cured"] * 9})


def test_a_share_times_its_trials_is_a_count():
    exact = uq.Model("p(s * n, n) ~ 1", {"s": [15 / 22, 7 / 25], "n": [22, 25]})
    rounded = uq.Model("p(s * n / 100, n) ~ 1", {"s": [68.2, 28], "n": [22, 25]})
    assert list(exact.y) == list(rounded.y) == [15, 7]
    assert "rounded share" in repr(rounded) and "rounded" not in repr(exact)
    assert list(uq.Model("rate * t ~ 1", {"rate": [15 / 22, 0.28], "t": [22, 25]}, "poisson").y) == [15, 7]
    for formula, share in [("p(s * n, n) ~ 1", 0.33), ("p(s, n) ~ 1", 3.001)]:
        with pytest.raises(uq.InputError, match="whole numbers"):
            uq.Model(formula, {"s": [share, 1], "n": 10})


@pytest.mark.parametrize("empty", [("a", "u"), ("c", "v")])
@pytest.mark.parametrize("terms", ["g * h", "g * h * x"])
def test_an_empty_cell_is_left_to_the_prior_and_the_others_to_the_data(empty, terms, tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": list("abc") * 100, "h": list("uv") * 150, "x": rng.normal(size=300)})
    data = data.assign(y=rng.normal(size=300) + np.tile([0, 3, 1, 5, 2, 0], 50))
    seen = data[(data["g"] != empty[0]) | (data["h"] != empty[1])]
    fit = uq.load(uq.save(uq.fit(uq.Model(f"y ~ {terms}", seen)), tmp_path / "fit.nc"))
    assert f"No row has g = {empty[0]} with h = {empty[1]}, so the prior" in repr(fit)
    cells = uq.split(fit, data.iloc[:6].assign(x=0)).set_index(["g", "h"])
    known = cells.drop(empty)
    assert ((known["mean"] - seen.groupby(["g", "h"])["y"].mean().loc[known.index]).abs() < known["epistemic_sd"]).all()
    assert cells.loc[empty, "mean_upper"] - cells.loc[empty, "mean_lower"] > 20 * known["epistemic_sd"].max()
    assert cells.loc[empty, "support"] != "inside"
    with pytest.raises(uq.InputError, match="No row has .* flat prior gives no posterior"):
        uq.Model(f"y ~ {terms}", seen, priors="flat")


def test_factors_that_repeat_each_other_are_still_refused(table):
    with pytest.raises(uq.InputError, match="is a combination of"):
        uq.Model("real ~ g * same", table.assign(same=table["g"]))


def test_whole_groups_are_resampled_by_a_column_outside_the_formula():
    """The mean of equal groups then has the sd of their means over the root of their number."""
    rng, school = np.random.default_rng(0), np.repeat(np.arange(40), 10)
    y = rng.normal(size=40)[school] + rng.normal(0, 0.2, 400)
    data = pd.concat([pd.DataFrame({"y": [np.nan], "school": [0]}), pd.DataFrame({"y": y, "school": school})])
    model = uq.Model("y ~ 1", data, priors="flat")
    by_name, by_label = (uq.fit(model, "bootstrap", 2000, groups=groups) for groups in ("school", data["school"]))
    np.testing.assert_array_equal(by_name.theta, by_label.theta)
    row = uq.summary(by_name).loc["Intercept"]
    assert abs(row["sd"] - y.reshape(40, 10).mean(axis=1).std() / np.sqrt(40)) < 4 * row["sd_mcse"]
    with pytest.raises(uq.InputError, match="Did you mean 'school'"):
        uq.fit(model, "bootstrap", groups="schol")
    with pytest.raises(uq.InputError, match="a label for each"):
        uq.fit(uq.Model("y ~ 1", data.assign(school=["a", "b", " "] * 133 + ["a", "b"])), "bootstrap", groups="school")
