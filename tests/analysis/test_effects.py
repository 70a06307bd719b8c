import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import bayes_uq as uq
from bayes_uq.analysis.estimands import as_estimands, averages
from bayes_uq.fits.checks import Check

FIGURES = ["mean", "sd", "lower", "median", "upper"]


def quick(formula, data, *family, draws=200, **options):
    return uq.fit(uq.Model(formula, data, *family, **options), "laplace", draws)


def figures(values):
    return [values.mean(), values.std(), *np.quantile(values, [0.025, 0.5, 0.975])]


def same(fit, effect, *expected, rtol=1e-7):
    np.testing.assert_allclose(effect.values(fit), np.column_stack(expected), rtol=rtol, atol=1e-10)


def columns(fit, *names):
    return (fit.parameters[[name]].to_numpy() for name in names)


def test_at_the_maximum_likelihood_they_are_those_of_marginaleffects(shared):
    expected = json.loads((shared / "logistic/birthwt_effects.json").read_text())
    data = pd.read_csv(shared / "logistic/birthwt.csv")
    model = uq.Model("low ~ age + lwt + C(race) + smoke", data, priors="flat")
    fit = uq.Fit(model, model.mode.theta[None, None])
    kinds = {"average_slopes": {"scale": "slope"}, "risk_ratio": {"scale": "ratio"}, "smoke_by_race": {"by": "race"}}
    for kind in ("average_differences", *kinds):
        for row in expected[kind]:
            contrast = {"dY/dX": "slope", "mean(1) / mean(0)": "1 / 0"}.get(row["contrast"], row["contrast"])
            name = f"{row['term']}: {contrast}" + f", race = {row.get('race')}" * ("race" in row)
            found = uq.effects(fit, row["term"], **kinds.get(kind, {})).loc[name, "mean"]
            assert found == pytest.approx(row["estimate"], rel=1e-5)


@pytest.fixture(scope="module")
def logistic(table):
    return quick("yes ~ x * g + I(x**2) + log(exposure)", table)


def chance(fit, x, b, exposure):
    a, bx, bg, bxg, bx2, be = columns(fit, "Intercept", "x", "g[T.b]", "x:g[T.b]", "I(x ** 2)", "log(exposure)")
    return expit(a + bx * x + bg * b + bxg * x * b + bx2 * x**2 + be * np.log(exposure))


def test_over_the_draws_they_equal_plain_numpy(logistic, table):
    x, b, exposure = table["x"].to_numpy(), (table["g"] == "b").to_numpy(), table["exposure"].to_numpy()
    low, high = (chance(logistic, x, level, exposure).mean(axis=1) for level in (0, 1))
    odds = high / (1 - high) / (low / (1 - low))
    for scale, expected in {"difference": high - low, "ratio": high / low, "odds-ratio": odds}.items():
        np.testing.assert_allclose(uq.effects(logistic, "g", scale).iloc[0][FIGURES], figures(expected))
    p = chance(logistic, x, b, exposure)
    rise = chance(logistic, x + 1, b, exposure) - p
    same(logistic, uq.Effect("x", by="g"), rise[:, ~b].mean(axis=1), rise[:, b].mean(axis=1))
    same(logistic, uq.Effect("x", "ratio", step=-2), chance(logistic, x - 2, b, exposure).mean(1) / p.mean(1))
    bx, bxg, bx2, be = columns(logistic, "x", "x:g[T.b]", "I(x ** 2)", "log(exposure)")
    same(logistic, uq.Effect("x", "slope"), (p * (1 - p) * (bx + bxg * b + 2 * bx2 * x)).mean(axis=1), rtol=1e-6)
    same(logistic, uq.Effect("exposure", "slope"), (p * (1 - p) * be / exposure).mean(axis=1), rtol=1e-6)
    same(logistic, uq.Effect("g", of="link"), logistic.parameters["g[T.b]"] + bxg[:, 0] * x.mean())
    at = [chance(logistic, value, b, exposure).mean(axis=1) for value in (0, 1, 3)]
    same(logistic, uq.Effect("x", between=[0, 1, 3]), at[1] - at[0], at[2] - at[0], at[2] - at[1])
    same(logistic, uq.Effect("x", between=[0, 3], against=1), at[0] - at[1], at[2] - at[1])
    same(logistic, uq.Effect("g") > 0.05, high - low > 0.05)


def test_subgroups_may_be_any_column_a_condition_or_labels(logistic, table):
    x, exposure = table["x"].to_numpy(), table["exposure"].to_numpy()
    each = chance(logistic, x, 1, exposure) - chance(logistic, x, 0, exposure)
    same(logistic, uq.Effect("g", by="kind"), *(each[:, table["kind"] == k].mean(axis=1) for k in "pqr"))
    same(logistic, uq.Effect("g", by="x > 1"), each[:, x <= 1].mean(axis=1), each[:, x > 1].mean(axis=1))
    same(logistic, uq.Effect("g", by=table["x"] > 1), uq.Effect("g", by="x > 1").values(logistic))
    found = uq.effects(logistic, "g", by={"sign": np.where(x > 0, "up", None)})
    assert list(found["sign"]) == ["up", "(empty)"]
    np.testing.assert_allclose(found["mean"], [each[:, x > 0].mean(), each[:, x <= 0].mean()])


def test_given_rows_are_averaged_and_what_they_leave_out_is_typical_and_shown(logistic, table):
    typical, x = table["exposure"].quantile(0.5, interpolation="lower"), np.array([-1.0, 2.0])
    each = chance(logistic, x, 1, typical) - chance(logistic, x, 0, typical)
    same(logistic, uq.Effect("g", at={"x": x}), each.mean(axis=1))
    same(logistic, uq.Effect("g", at={"x": x, "arm": ["u", "v"]}, by="arm"), each)
    assert f"typical values: exposure = {typical:.4g}." in repr(uq.effects(logistic, "g", at={"x": x}))
    np.testing.assert_allclose(uq.mean_draws(logistic, {"x": x, "g": "b"}), chance(logistic, x, 1, typical))
    assert list(uq.split(logistic, {"x": x})["exposure"]) == [typical] * 2
    with pytest.raises(uq.InputError, match="no column 'exposur', which may be meant for it"):
        uq.split(logistic, {"x": x, "g": "a", "exposur": 1})


def test_each_family_agrees_with_its_mean_draws(each_model):
    fit, rows = uq.fit(each_model, "laplace", 50), each_model.data
    trials = each_model.known.mean() if each_model.trials else 1
    low, high = (uq.mean_draws(fit, rows.assign(g=level)).mean(axis=1) / trials for level in "ab")
    same(fit, uq.Effect("g"), high - low)


def test_trials_count_as_the_rows_that_they_stand_for(table):
    fit = quick("hits ~ x + g", table, trials="n")
    single = table.loc[table.index.repeat(table["n"])].assign(n=1)
    same(fit, uq.Effect("g", "odds-ratio"), uq.Effect("g", "odds-ratio", at=single).values(fit))


def test_on_a_parameter_on_each_class_and_through_an_offset(table):
    x = table["x"].to_numpy()
    fit = quick("real ~ bs(x, df=4) + g", table, sigma="x")
    a, b = columns(fit, "sigma_Intercept", "sigma_x")
    same(fit, uq.Effect("x", "ratio", of="sigma"), np.exp(b))
    same(fit, uq.Effect("x", "slope", of="sigma"), (b * np.exp(a + b * x)).mean(axis=1))
    fit = quick("count ~ x + g", table, "poisson", offset="log(exposure)")
    a, b, g = columns(fit, "Intercept", "x", "g[T.b]")
    same(fit, uq.Effect("g"), (table["exposure"].to_numpy() * np.exp(a + b * x) * np.expm1(g)).mean(axis=1))
    fit = quick("kind ~ x", table)
    aq, bq, ar, br = columns(fit, "Intercept[q]", "x[q]", "Intercept[r]", "x[r]")
    low, high = (softmax([0 * aq * x, aq + bq * v, ar + br * v], axis=0).mean(axis=2) for v in (x, x + 1))
    same(fit, uq.Effect("x"), *(high - low))
    same(fit, uq.Effect("x", "ratio", of="r"), high[2] / low[2])
    assert list(uq.effects(fit, "x")["class"]) == ["p", "q", "r"]


def test_all_pairs_of_levels(table):
    fit = quick("real ~ kind", table)
    q, r = columns(fit, "kind[T.q]", "kind[T.r]")
    same(fit, uq.Effect("kind"), q, r, r - q)
    assert list(uq.effects(fit, "kind", against="r").index) == ["kind: p - r", "kind: q - r"]


def test_known_groups_a_typical_one_and_the_population():
    rng, site = np.random.default_rng(1), np.arange(240) // 12
    x = rng.normal(size=240)
    data = pd.DataFrame({"x": x, "site": site, "y": rng.poisson(np.exp(0.4 * x + 0.7 * rng.normal(size=20)[site]))})
    fit = uq.fit(uq.Model("y ~ x + (1 | site)", data, "poisson"), "nested-laplace", 100)
    a, b, sd = columns(fit, "Intercept", "x", "sd(Intercept | site)")
    own = fit.parameters[[f"Intercept | site[{k}]" for k in site]].to_numpy()
    typical = np.exp(a + b * x) * np.expm1(b)
    cases = {"known": typical * np.exp(own), "typical": typical, "population": typical * np.exp(sd**2 / 2)}
    for groups, each in cases.items():
        same(fit, uq.Effect("x", groups=groups), each.mean(axis=1))
        assert groups in repr(uq.effects(fit, "x", groups=groups))
    same(fit, uq.Effect("x", at=data[["x"]]), cases["population"].mean(axis=1))
    same(fit, uq.Effect("x", by="site"), cases["known"].reshape(100, 20, 12).mean(axis=2))
    np.testing.assert_allclose(uq.mean_draws(fit, {"x": 0}), np.exp(a + sd**2 / 2))
    with pytest.raises(uq.InputError, match="labels groups"):
        uq.effects(fit, "site")


def test_a_network(table):
    model = uq.Network("yes ~ x + g", table, hidden=4)
    fit = uq.Fit(model, np.random.default_rng(0).normal(size=(1, 30, model.size)))
    low, high = (uq.mean_draws(fit, table.assign(x=table["x"] + step)).mean(axis=1) for step in (-1e-5, 1e-5))
    same(fit, uq.Effect("x", "slope"), (high - low) / 2e-5, rtol=1e-5)


def test_a_pymc_model(table):
    import pymc as pm

    x = table["x"].to_numpy()
    with pm.Model() as model:
        pm.Poisson("count", pm.math.exp(pm.Normal("a") + pm.Normal("b") * pm.Data("x", x)), observed=table["count"])
    fit = uq.fit(model, "laplace", 50)
    a, b = columns(fit, "a", "b")
    same(fit, uq.Effect("x"), (np.exp(a + b * x) * np.expm1(b)).mean(axis=1))


@pytest.mark.parametrize(("formula", "predicted"), [("real ~ x * g", 60), ("yes ~ x * g", 10_060)])
def test_only_a_linear_mean_takes_the_short_way(table, formula, predicted, monkeypatch):
    fit, counts = quick(formula, table, draws=10_000), []
    effect, predict = uq.Effect("g", by="kind").bound(fit.model), fit.model.predict
    monkeypatch.setattr(fit.model, "predict", lambda theta, rows: counts.append(len(theta)) or predict(theta, rows))
    found = effect.values(fit)
    effect.values(fit)  # which predicts nothing again
    assert predicted - 60 < sum(counts) / 2 < predicted
    monkeypatch.setattr(averages, "WORTH_TRYING", np.inf)
    same(fit, uq.Effect("g", by="kind"), found)


def test_many_rows_need_no_array_of_draws_by_rows():
    rng, rows, draws = np.random.default_rng(0), 100_000, 400
    data = pd.DataFrame({"x": rng.normal(size=rows), "t": rng.integers(2, size=rows), "g": rng.integers(9, size=rows)})
    fit = quick("y ~ x + t", data.assign(y=rng.random(rows) < expit(data["x"] + data["t"])), draws=draws)
    tracemalloc.start()
    try:
        uq.Effect("t", by="g").values(fit)
        assert tracemalloc.get_traced_memory()[1] < 8 * rows * draws / 4
    finally:
        tracemalloc.stop()


def test_rows_far_from_the_data_and_a_transformed_response_are_told(table):
    fit = quick("log(size) ~ x + g", table)
    assert "outside the data" in repr(uq.effects(fit, "x", step=10))
    assert "outside the data" not in (text := repr(uq.effects(fit, "g"))) and "The response is log(size)" in text
    assert "The response is" not in repr(uq.effects(quick("size ~ g", table), "g"))


@pytest.mark.parametrize(
    ("formula", "effect", "message"),
    [
        ("real ~ x + g", uq.Effect("x", "odds-ratio"), "does not lie between 0 and 1"),
        ("real ~ x + g", uq.Effect("se"), "no input of the model called 'se'"),
        ("real ~ x + g", uq.Effect("g", between=["a", "z"]), "'z', which the fit never saw"),
        ("real ~ x + g", uq.Effect("g", "slope"), "has levels"),
        ("real ~ x + g", uq.Effect("g", of="sigma"), "0 by construction"),
        ("real ~ x + g", uq.Effect("g", of="nu"), "no quantity of the normal family called 'nu'"),
        ("real ~ x + g", uq.Effect("g", by="sex"), "no column for by= called 'sex'"),
        ("real ~ x + g", uq.Effect("g", groups="typical"), "no group effects"),
        ("real ~ x + g", uq.Effect("g", at={"x": [1, None]}), "1 of the 2 given rows have an empty cell"),
        ("real ~ x + g", uq.Effect("x", step=0), "other than 0"),
        ("real ~ x + g", uq.Effect("x", step=1, between=[0, 1]), "does not go with"),
        ("real ~ x + g", uq.Effect("x", against=1), "two different values"),
        ("real ~ x + g", "effect(x, scal=ratio)", "Did you mean 'scale'"),
        ("real ~ x + g", "effect(x, scale=risk)", "no scale 'risk'"),
        ("real ~ x + g", "effect(x, g)", "must name one input"),
        ("real ~ x + g", "effect(x) > big", "compared with a number"),
        ("real ~ x + offset(se)", uq.Effect("se"), "is an offset"),
        ("real ~ log(exposure)", uq.Effect("exposure", step=-1), "cannot follow 'exposure'"),
        ("real ~ n + I(n > 5)", uq.Effect("n", "slope"), "jumps"),
        ("log(size) ~ x", uq.Effect("x", "ratio"), "lognormal"),
    ],
)
def test_nonsense_is_refused_before_any_fit(table, formula, effect, message):
    with pytest.raises(uq.InputError, match=message):
        as_estimands(uq.Model(formula, table), effect)


def test_a_ratio_across_zero_and_odds_beyond_one_are_refused(table):
    with pytest.raises(uq.NotApplicable, match="both sides of 0"):
        uq.effects(quick("real ~ x", table), "x", "ratio", between=[-3, 3])
    fit = quick("share ~ x", table.assign(share=expit(table["real"])))
    assert uq.effects(fit, "x", "odds-ratio", step=0.1)["lower"].item() > 1
    with pytest.raises(uq.NotApplicable, match="between 0 and 1"):
        uq.effects(fit, "x", "odds-ratio", step=20)


def test_text_and_plain_values_state_the_same_estimand(logistic):
    effect = uq.Effect("x", "ratio", "g", {"g": ["a", "b"], "exposure": 1.5}, between=[0, 1.5]) > 1.2
    text = "effect(x, scale=ratio, by=g, between=[0, 1.5], at={g=[a, 'b'], exposure=1.5}) > 1.2"
    for other in as_estimands(logistic.model, [text, json.loads(json.dumps(effect.stated()))]):
        assert other.probability and other.names == effect.bound(logistic.model).names
        same(logistic, other, effect.values(logistic))


def test_a_probability_has_an_error_and_is_never_a_bare_0_or_1(logistic):
    found = uq.estimate(logistic, ["exp(x) > 1.8", "x > 100", "x < 100", "exp(x)"])
    odds = np.exp(logistic.parameters["x"])
    share = (odds > 1.8).mean()
    assert found["mean"].iloc[0] == share and 0.1 < share < 0.9
    assert found["mean_mcse"].iloc[0] == pytest.approx(np.sqrt(share * (1 - share) / 200), rel=0.02)
    bound = 1 - 0.025 ** (1 / 200)
    np.testing.assert_allclose(found[["mean", "lower", "upper"]].iloc[1:3], [[0, 0, bound], [1, 1 - bound, 1]])
    assert (found["mean_mcse"] > 0).all() and "none of 200 draws" in repr(found) and "below 0.018" in repr(found)
    np.testing.assert_allclose(found.loc["exp(x)", FIGURES], figures(odds.to_numpy()))


def test_draws_without_a_value_and_a_failed_fit_are_told(logistic):
    cut = float(np.quantile(logistic.parameters["x"], 0.1))
    found = uq.estimate(logistic, f"log(x - {cut})")
    assert "20 of 200 draws have no finite value" in repr(found)
    assert found["mean"].isna().all() and found["lower"].item() == -np.inf
    failed = replace(logistic, checks=(Check("mixing", "failed", 2.0, "the chains differ"),))
    assert "FAILED" in repr(uq.estimate(failed, "x")) and "FAILED" not in repr(found)
