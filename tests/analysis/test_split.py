import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import entr

import bayes_uq as uq
from bayes_uq.analysis.support import support
from bayes_uq.wording import estimate, percent


def test_two_members():
    model = uq.Model("y ~ 1", {"y": [0.0, 1.0, 3.0]})
    theta = model.from_pymc({"Intercept": np.array([0.0, 2.0]), "sigma": np.array([1.0, 3.0])})
    variances = np.square(uq.split(uq.Fit(model, theta[None]))[["aleatoric_sd", "epistemic_sd", "total_sd"]])
    assert variances.iloc[0].tolist() == pytest.approx([5, 1, 6])


def test_a_prediction_does_not_depend_on_the_other_rows(sine_fit):
    alone = uq.split(sine_fit, {"x": [2]})
    for grid in ([0, 1, 2], [-50, 7, 2]):
        pd.testing.assert_frame_equal(uq.split(sine_fit, {"x": grid}).iloc[2:].reset_index(drop=True), alone, rtol=1e-9)


def test_an_incomplete_row_keeps_its_place(sine_fit):
    at = pd.DataFrame({"x": [-2, None, 2]}, index=["a", "b", "c"])
    table = uq.split(sine_fit, at)
    assert list(table.index) == ["a", "b", "c"]
    assert list(table["mean"].isna()) == [False, True, False]
    assert table.loc["b", "note"] == "an input is empty"
    assert list(np.isnan(uq.predictive_draws(sine_fit, at)).all(axis=0)) == [False, True, False]
    assert uq.split(sine_fit, at.iloc[[1]])["mean"].isna().all()


def test_an_unseen_level_is_refused(table):
    fit = uq.fit(uq.Model("real ~ g", table), "laplace")
    with pytest.raises(uq.InputError, match="'g'.*'c'.*'a', 'b'"):
        uq.split(fit, {"g": ["c"]})


def test_far_extrapolation_is_flagged_and_no_gap_is_silent(sine):
    """The sine's log sigma curves downwards, so far out it vanishes. Where it curves upwards, it overflows."""
    widening = sine.assign(y=sine["y"] * np.exp(sine["x"] ** 2))
    for data, empty in ((sine, []), (widening, ["aleatoric_sd", "total_sd"])):
        row = uq.split(uq.fit(uq.Model("y ~ poly(x, 5)", data, sigma="poly(x, 2)")), {"x": [600]}).iloc[0]
        assert (row["support"], row["advice"]) == ("outside", "outside the data: do not use this")
        figures = row[["mean", "aleatoric_sd", "epistemic_sd", "total_sd"]].astype(float)
        assert not np.isinf(figures).any() and set(empty) <= set(gaps := figures.index[figures.isna()])
        assert all(name in row["note"] for name in gaps)


def test_a_figure_that_a_few_draws_dominate_is_marked(classes_fit):
    table = uq.split(classes_fit, {"x1": [0, 20], "x2": [0, 30]})
    assert list(table["support"]) == ["inside", "outside"]
    assert list(table["unsteady"]) == [False, True]
    assert "a few draws dominate" in table["note"][1]


def test_moments_that_do_not_exist_give_way_to_quantiles():
    data = {"x": np.arange(5.0), "y": [0.3, 9.0, 1.1, 40.0, 6.0]}
    row = uq.split(uq.fit(uq.Model("y ~ x", data, "lognormal")), {"x": [2]}).iloc[0]
    assert np.isnan(row[["mean", "total_sd"]].to_numpy(float)).all()
    assert 0 < row["new_lower"] < row["mean_median"] < row["new_upper"] < np.inf
    assert "use the intervals" in row["note"]


@settings(max_examples=25)
@given(st.floats(-4, 4), st.floats(-4, 4))
def test_the_parts_add_up_for_classes(classes_fit, x1, x2):
    row = uq.split(classes_fit, {"x1": x1, "x2": x2}).iloc[0]
    p = row["mean"]
    assert row["aleatoric_sd"] ** 2 + row["epistemic_sd"] ** 2 == pytest.approx(p * (1 - p))
    assert row["aleatoric_entropy"] + row["epistemic_entropy"] == pytest.approx(row["total_entropy"])
    assert row["total_entropy"] == pytest.approx(entr(p) + entr(1 - p))


def test_each_of_several_classes_has_its_own_split(table):
    split = uq.split(uq.fit(uq.Model("kind ~ x", table), "laplace"), {"x": [-3, 3]})
    np.testing.assert_allclose(split[["mean[p]", "mean[q]", "mean[r]"]].sum(axis=1), 1)
    assert list(split["predicted"]) == ["r", "q"]
    assert list(split["epistemic_sd"]) == [split["epistemic_sd[r]"][0], split["epistemic_sd[q]"][1]]


def test_monte_carlo_errors_match_the_scatter_between_seeds(sine_model):
    tables = [
        uq.split(uq.fit(sine_model, draws=2000, seed=seed), {"x": [-2, 4]}, intervals=False) for seed in range(40)
    ]
    for name in ("mean", "aleatoric_sd", "epistemic_sd", "total_sd"):
        scatter, stated = (
            np.std([t[name] for t in tables], axis=0, ddof=1),
            np.mean([t[f"{name}_mcse"] for t in tables], 0),
        )
        np.testing.assert_allclose(np.log(scatter / stated), 0, atol=4 / np.sqrt(2 * 39))


def test_intervals_hold_their_share_of_predictive_draws(sine_fit):
    at = {"x": [-2, 2, 0, 4]}
    table, draws = uq.split(sine_fit, at, level=0.8), uq.predictive_draws(sine_fit, at)
    covered = np.mean((draws > table["new_lower"].to_numpy()) & (draws < table["new_upper"].to_numpy()), axis=0)
    np.testing.assert_allclose(covered, 0.8, atol=4 * np.sqrt(0.16 / 3000))
    assert (table["level"] == 0.8).all()


def test_default_inputs_come_from_the_data(each_model, sine_fit):
    assert list(uq.split(sine_fit)["support"]) == ["inside", "inside", "gap", "inside", "inside", "inside"]
    table = uq.split(uq.fit(each_model, "laplace", 200))
    assert (table["support"] == "inside").all()
    assert set(table["g"]) == {"a", "b"}


def test_dates_are_shown_as_dates(table):
    dated = table.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(table.index, "D"))
    result = uq.compare(uq.Model("real ~ day", dated), ["laplace"], {"day": ["2020-03-01", "2031-01-01"]})
    assert [row["day"] for row in result.to_dict()["methods"]["nuts"]["split"]] == ["2020-03-01", "2031-01-01"]
    assert list(result.splits["nuts"]["support"]) == ["inside", "outside"]


@pytest.mark.parametrize(("rows", "columns"), [(100, 1), (100, 2), (100, 5), (1000, 1), (1000, 3), (3000, 10)])
@pytest.mark.parametrize("kind", ["normal", "uniform", "exponential"])
def test_few_fresh_rows_are_flagged(rows, columns, kind):
    rng, names, shares = np.random.default_rng(0), [f"x{j}" for j in range(columns)], []
    for _ in range(5):
        train, fresh = (pd.DataFrame(getattr(rng, kind)(size=(n, columns)), columns=names) for n in (rows, 1000))
        model = uq.Model("y ~ " + " + ".join(names), train.assign(y=rng.normal(size=rows)))
        shares.append(np.mean(support(model, fresh) != "inside"))
    assert max(shares) <= 0.05


def test_a_combination_of_level_and_number_can_be_a_gap(table):
    apart = table.assign(x=table["x"] + 20 * (table["g"] == "b"))
    fit = uq.fit(uq.Model("real ~ x + g", apart), "laplace", 100)
    assert list(uq.split(fit, {"x": [0, 20, 20], "g": ["a", "a", "b"]})["support"]) == ["inside", "gap", "inside"]


def test_the_gain_from_a_new_measurement_is_the_closed_form(table):
    model = uq.Model("real ~ x", table.iloc[:10].assign(se=0.5), se="se", sigma="0", priors="flat")
    x = np.array([0.0, 4.0, -1.0])
    ranked = uq.next_measurements(uq.fit(model, "laplace", 100_000), {"x": x, "se": 0.5})
    rows, targets = (np.column_stack([np.ones(len(v)), v]) for v in (table["x"][:10], x))
    before = np.trace(targets @ np.linalg.inv(rows.T @ rows) @ targets.T)
    after = np.array([np.trace(targets @ np.linalg.inv(rows.T @ rows + np.outer(t, t)) @ targets.T) for t in targets])
    assert list(ranked.index) == list(np.argsort(after))
    np.testing.assert_allclose(ranked["reduction"].sort_index(), 1 - after / before, atol=4 * np.sqrt(2 / 100_000))


def test_numbers_keep_their_digits():
    assert (estimate(3e-7, 1e-7), estimate(1234.5678, 0.012), percent(0.995)) == ("3.00e-07", "1234.568", "99.5%")


def test_a_corner_that_correlated_inputs_leave_empty_is_a_gap():
    a, noise, y = np.random.default_rng(0).uniform(-1, 1, (3, 20))
    fit = uq.fit(uq.Model("y ~ a + b", {"a": a, "b": a + noise / 50, "y": y}), "laplace", 100)
    assert list(uq.split(fit, {"a": [0.1, 0.1], "b": [0.1, -0.05]})["support"]) == ["inside", "gap"]
