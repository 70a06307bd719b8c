"""Nonlinear formulas: their derivatives, their search, what is said of their posteriors, and outside answers."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bayes_uq as uq
from bayes_uq.formulas.expressions import FUNCTIONS, Expression

NIST = [
    "bennett5",
    "boxbod",
    "chwirut1",
    "danwood",
    "eckerle4",
    "enso",
    "gauss1",
    "gauss3",
    "hahn1",
    "lanczos3",
    "mgh09",
    "mgh10",
    "misra1a",
    "misra1b",
    "nelson",
    "rat42",
    "thurber",
]
CURVE, UNKNOWNS = " ~ a + V * x / (K + x)", {"a": 0, "V": 1, "K": "LogNormal(0, 1)"}


@pytest.fixture(scope="module")
def rows():
    rng, x = np.random.default_rng(1), np.tile([0, 0.1, 0.3, 1, 3, 10], 20)
    f, t = 2 * x / (1 + x), rng.uniform(1, 2, 120)
    data = pd.DataFrame({"x": x, "t": t, "g": np.repeat(list("abcdefghij"), 12), "h": np.tile(list("uvvu"), 30)})
    data["y"] = f + rng.normal(0, 0.2, 120)
    data["grouped"] = data["y"] + rng.normal(0, 0.4, 10).repeat(12) * x / (1 + x)
    data["rank"] = pd.Categorical(np.digitize(f + rng.logistic(size=120), [0, 1, 2]), ordered=True)
    return data.assign(count=rng.poisson(t * np.exp(f)), capped=data["y"].clip(upper=1.6), n=rng.integers(1, 4, 120))


def problem(shared, name):
    folder = shared / "nonlinear"
    return json.loads((folder / f"{name}.json").read_text()), pd.read_csv(folder / f"{name}.csv")


def at_the_mode(model):
    return dict(zip(model.parameter_names, model.parameters(model.centre()[None])[0], strict=True))


def said(model):
    return " ".join(model.notes)


CALLS = [
    f"{name}({', '.join(['a * t / 3', 'b + t'][: own.nin])})" for name, own in FUNCTIONS.items() if "cosh" not in name
]
OTHERS = ["cosh(a) * arccosh(t + b)", "(a * t) ** b", "(a + t) ** -2 + (b + t) ** t", "where(t > 2 * a, a * t, b)"]
OTHERS += [
    "(t + a) % b + (t + a) // b",
    "a * ((t < 3 * a) | (t >= 4 * b)) * (0 < a <= t != b)",
    "b / (1 + (a / x) ** b)",
]


@pytest.mark.parametrize("text", CALLS + OTHERS)
def test_the_kernel_has_each_functions_value_and_two_derivatives(text, rows):
    from bayes_uq.families.normal import Normal
    from bayes_uq.modelling.regression.nonlinear.mean import Composed, NonlinearMean
    from bayes_uq.modelling.regression.nonlinear.unknowns import read_formula, read_unknowns

    text, starts = f"{text} + a * b", {"a": 0.7, "b": 0.45}
    mean = NonlinearMean(read_formula(f"y ~ {text}", rows.columns, starts)[1], read_unknowns(starts, None))
    family = Composed(inner=Normal(), curve=mean, columns=mean.columns(rows))
    steps = 1e-6 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    eta = np.broadcast_to(([0.7, 0.45, 0.2] + steps).T[..., None], (3, 7, len(rows)))
    value, slopes, bends = family.derivatives(rows["y"].to_numpy(), eta, np.ones(len(rows)))
    plain = Expression(text, [*rows, *starts]).evaluate({**rows[["x", "t"]], **starts})
    np.testing.assert_allclose(mean([0.7, 0.45], family.columns), plain, rtol=1e-12)
    np.testing.assert_allclose(value[0], stats.norm.logpdf(rows["y"], plain, np.exp(0.2)), rtol=1e-11)
    np.testing.assert_allclose(slopes[:, 0], (value[1:4] - value[4:]) / 2e-6, rtol=1e-5, atol=1e-7)
    np.testing.assert_allclose(bends[:, :, 0], (slopes[:, 1:4] - slopes[:, 4:]) / 2e-6, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("start", ["start1", "start2"])
@pytest.mark.parametrize("name", NIST)
def test_nists_estimates_and_errors_are_reached_from_both_starts(shared, name, start):
    stated, data = problem(shared, name)
    table = pd.DataFrame(stated["parameters"]).T
    model = uq.Model(stated["formula"], data, "normal", unknowns=table[start].to_dict())
    np.testing.assert_allclose([at_the_mode(model)[key] for key in table.index], table["estimate"], rtol=1e-7)
    linear = uq.linearised(uq.fit(model, "laplace", draws=10))
    np.testing.assert_allclose(linear[["estimate", "se"]], table[["estimate", "sd"]], rtol=1e-5)


@pytest.mark.parametrize("name", ["boxbod", "danwood", "misra1a", "misra1b"])
def test_nuts_matches_quadrature_on_two_unknowns(shared, name):
    """Each mean is b1 times a function of b2. With a flat prior on log sigma, the likelihood is SSE^(-n / 2)."""
    stated, data = problem(shared, name)
    centres = {key: float(np.log(own["start2"])) for key, own in stated["parameters"].items()}
    priors = {key: f"LogNormal({centre}, 1)" for key, centre in centres.items()}
    fit = uq.fit(uq.Model(stated["formula"], data, unknowns=priors, priors={"sigma": "Flat"}), draws=8000)
    y, u, best = data["y"].to_numpy(), np.linspace(-1, 1, 601), stated["parameters"]["b2"]
    second = np.log(best["estimate"]) + best["sd"] / best["estimate"] * np.sinh(4.5 * u)
    values = {"x": data["x"].to_numpy(), "b1": 1.0, "b2": np.exp(second)[:, None]}
    shape = Expression(stated["formula"].split("~")[1], values).evaluate(values)
    slope = shape @ y / np.square(shape).sum(axis=1)
    first = np.log(slope)[:, None] + 1e-4 * np.sinh(11 * u)
    squares = np.square(y - np.exp(first)[..., None] * shape[:, None]).sum(axis=2)
    logs = -len(y) / 2 * np.log(squares) - (first - centres["b1"]) ** 2 / 2 - (second[:, None] - centres["b2"]) ** 2 / 2
    mass = np.exp(logs - logs.max()) * np.outer(np.cosh(4.5 * u), np.cosh(11 * u))
    assert fit.passed
    for key, grid in {"b1": first, "b2": second[:, None] + 0 * first}.items():
        draws, mean = np.log(fit.parameters[key].to_numpy()), np.average(grid, weights=mass)
        sd = np.sqrt(np.average((grid - mean) ** 2, weights=mass))
        ours, exact = ([own, np.abs(own - mean), sd * (own > mean + 2 * sd)] for own in (draws, grid))
        errors = fit.error(np.column_stack(ours))
        assert errors.max() < 0.04 * sd
        assert (np.abs(np.mean(ours, axis=1) - [np.average(own, weights=mass) for own in exact]) < 4 * errors).all()


def test_puromycin_has_rs_answers(shared):
    stated, data = problem(shared, "puromycin")
    model = uq.Model(
        stated["formula"], data, unknowns={"Vm": 200, "K": "LogNormal(-3, 1)"}, formulas=stated["formulas"]
    )
    fit = uq.fit(model)
    assert fit.passed
    assert model.parameter_names == ("Vm_state[treated]", "Vm_state[untreated]", "K", "sigma")
    assert (np.abs(fit.parameters.mean()[:3] - stated["estimate"]) < 0.2 * np.array(stated["se"])).all()
    np.testing.assert_allclose(uq.linearised(fit)[["estimate", "se"]].T, [stated["estimate"], stated["se"]], rtol=1e-4)
    ratio = uq.estimate(fit, "Vm_state[untreated] / Vm_state[treated]")["mean"].item()
    assert uq.effects(fit, "state", scale="ratio")["mean"].item() == pytest.approx(ratio)


def test_theoph_has_nlmes_answers_even_from_a_start_with_the_rates_swapped(shared):
    stated, data = problem(shared, "theoph")
    model = uq.Model(stated["formula"], data, unknowns={"lKe": 0.5, "lKa": -2, "lCl": 0}, formulas=stated["formulas"])
    for method in ("nuts", "nested-laplace", "empirical-bayes"):
        means = (fit := uq.fit(model, method)).parameters.mean()
        assert fit.passed
        assert (np.abs(means[:3] - stated["estimate"]) < 0.5 * np.array(stated["se"])).all()
    np.testing.assert_allclose(means.iloc[[4, 5, 3]], stated["sds_of_lKa_lCl_and_residual"], rtol=0.03)


def test_chinchillas_floor_is_the_replications_and_its_bootstrap_is_wider(shared):
    stated, data = problem(shared, "chinchilla")
    model = uq.Model(stated["formula"], data, "student-t", unknowns=dict.fromkeys(["E", "a", "b", "alpha", "beta"], 1))
    exact, resampled = uq.fit(model, draws=2000), uq.fit(model, "bootstrap", draws=300)
    for name, known in stated["replication"].items():
        assert abs(exact.parameters[name].mean() - known["estimate"]) < known["sd"]
        assert resampled.parameters[name].std() > 1.2 * exact.parameters[name].std()


@pytest.mark.parametrize(
    ("response", "options"),
    [
        ("y", {"sigma": "h"}),
        ("y", {"weights": "n"}),
        ("capped", {"right_censored": "capped >= 1.6"}),
        ("count", {"family": "negative-binomial", "offset": "log(t)"}),
        ("rank", {}),
    ],
)
def test_a_straight_expression_is_the_linear_model_of_its_family(rows, response, options):
    bent = uq.Model(f"{response} ~ a + b * x", rows, unknowns={"a": 5, "b": -3}, priors="flat", **options)
    straight = uq.Model(f"{response} ~ x", rows, priors="flat", **options)
    assert at_the_mode(bent)["b"] == pytest.approx(at_the_mode(straight)["x"], rel=1e-6)
    means = (next(own.predict(own.centre()[None], own.data))[1].mean() for own in (bent, straight))
    np.testing.assert_allclose(*means, rtol=1e-5)


def test_the_pymc_form_has_the_same_density(rows):
    formulas = {"V": "h", "K": "1 + t"}
    model = uq.Model("count" + CURVE, rows, "poisson", unknowns=UNKNOWNS, formulas=formulas, offset="log(t)")
    assert model.parameter_names == ("a", "V_Intercept", "V_h[T.v]", "K_Intercept", "log_K_t")
    stated, rng = model.to_pymc(), np.random.default_rng(0)
    named = stated.replace_rvs_by_values([*stated.free_RVs, *stated.deterministics])
    function = stated.compile_fn([stated.logp(), *named], inputs=stated.value_vars, mode="FAST_COMPILE")
    gaps = []
    for _ in range(3):
        logp, *values = function({name: value + rng.normal() for name, value in stated.initial_point().items()})
        theta = model.from_pymc(
            {v.name: np.atleast_1d(x) for v, x in zip(stated.free_RVs + stated.deterministics, values, strict=True)}
        )
        gaps.append(logp - model.log_density(theta)[0])
    assert np.ptp(gaps) < 1e-8


def test_units_of_1e_minus_7_and_a_poor_start_change_nothing(rows):
    def estimates(unit):
        data = rows.assign(x=rows["x"] * unit, grouped=rows["grouped"] * unit)
        model = uq.Model("grouped" + CURVE, data, unknowns=dict.fromkeys("aVK", 1), formulas={"V": "1 + (1 | g)"})
        return uq.fit(model, "empirical-bayes").parameters.mean()[:5] / unit

    np.testing.assert_allclose(estimates(1e-7), estimates(1.0), rtol=2e-3, atol=1e-4)


def test_a_new_group_has_the_mean_spread_and_quantiles_of_a_lognormal_unknown(rows):
    model = uq.Model("grouped ~ V * x / (1 + x)", rows, unknowns={"V": "LogNormal(0, 1)"}, formulas={"V": "(1 | g)"})
    fit, at = uq.fit(model, "nested-laplace", draws=200), {"x": [3.0], "g": ["new"]}
    level, sigma, sd = fit.parameters.to_numpy().T[:3]
    means, split = 0.75 * level * np.exp(sd**2 / 2), uq.split(fit, at).iloc[0]
    np.testing.assert_allclose(uq.mean_draws(fit, at)[:, 0], means, rtol=1e-6)
    assert split["group_sd"] == pytest.approx(np.sqrt(np.mean(means**2 * np.expm1(sd**2))), rel=1e-5)
    effect = uq.effects(fit, "x", between=[0, 3], groups="population")["mean"].item()
    assert effect == pytest.approx(means.mean(), rel=1e-6)
    quantiles, z = uq.Quantiles([0.9], at=at).values(fit)[:, 0], stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    shares = stats.norm.cdf(quantiles, 0.75 * level * np.exp(np.outer(z, sd)), sigma).mean(axis=0)
    np.testing.assert_allclose(shares, 0.9, atol=1e-3)
    with pytest.raises(uq.NotApplicable, match="linear formula"):
        uq.icc(fit)


def test_two_modes_are_named_and_nuts_does_not_pass_for_both(rows):
    model = uq.Model("y ~ a**2 * x / (1 + x)", rows, unknowns={"a": "Normal(0, 2)"})
    assert "2 modes that hold real mass" in said(model)
    assert all(place in said(model) for place in ("(a = 1.41)", "(a = -1.41)"))
    assert not uq.fit(model, retry=False).passed
    assert "mode" not in said(uq.Model("y ~ a**2 * x / (1 + x)", rows, unknowns={"a": "HalfNormal(2)"}))


@pytest.mark.parametrize("start", [-30, 0.01])
def test_the_start_chooses_between_mirror_images(rows, start):
    model = uq.Model("y ~ a**2 * x / (1 + x)", rows, unknowns={"a": start})
    fit = uq.fit(model)
    assert "very same curve" in said(model)
    assert fit.passed
    assert (fit.parameters["a"] * start > 0).all()


def test_the_best_of_many_modes_is_found_from_a_start_near_another():
    x = np.linspace(0, 10, 80)
    data = {"x": x, "y": np.sin(2.2 * x) + np.random.default_rng(0).normal(0, 0.3, 80)}
    assert at_the_mode(uq.Model("y ~ a * sin(w * x)", data, unknowns={"a": 1, "w": 1}))["w"] == pytest.approx(2.2, 0.02)


def test_a_midpoint_in_years_is_found_from_a_start_of_1():
    x = np.arange(1900, 2020, 5.0)
    data = {"x": x, "y": 3e6 / (1 + np.exp((1965 - x) / 12)) + np.random.default_rng(0).normal(0, 5e4, len(x))}
    model = uq.Model("y ~ A / (1 + exp((m - x) / s))", data, unknowns=dict.fromkeys("Ams", 1))
    assert at_the_mode(model)["m"] == pytest.approx(1965, abs=2)


def test_a_plateau_near_the_peak_is_named_and_a_prior_mends_it(rows):
    low = rows[rows["x"] < 0.5]
    model = uq.Model("y ~ V * x / (K + x)", low, unknowns={"V": 1, "K": 1})
    assert "improper" in said(model)
    assert "K grows" in said(model)
    assert "improper" not in said(uq.Model("y ~ V * x / (K + x)", low, unknowns={"V": 1, "K": "LogNormal(0, 1)"}))
    assert "improper" not in said(uq.Model("y ~ V * x / (K + x)", rows, unknowns={"V": 1, "K": 1}))


def test_a_plateau_is_measured_with_the_group_effects():
    """Groups far apart hide the bend from a pooled curve, though each of them shows it."""
    rng, x, g = np.random.default_rng(0), np.tile([0.2, 0.5, 1, 2], 8), np.repeat(range(8), 4)
    curves, noise = np.linspace(0.8, 3.2, 8)[g] * x / (1 + x), rng.normal(0, 0.02, 32)
    stated = {"formula": "y ~ V * x / (K + x)", "unknowns": {"V": 1, "K": 1}}
    assert "NUTS cannot be a reference" in said(uq.Model(data={"x": x, "y": curves + noise}, **stated))
    grouped = uq.Model(data={"x": x, "g": g, "y": curves + noise}, formulas={"V": "(1 | g)"}, **stated)
    assert "improper" not in said(grouped)
    assert uq.fit(grouped).passed
    gentle = uq.Model(data={"x": x, "g": g, "y": x / (1 + x / 30) + noise}, formulas={"V": "(1 | g)"}, **stated)
    assert "NUTS cannot be a reference" in said(gentle)
    assert not uq.fit(gentle, draws=200).passed
    with pytest.raises(uq.InputError, match=r"improper: the likelihood levels off as .* K grows"):
        uq.Model(data={"x": x, "g": g, "y": x / (1 + x / 200) + noise}, formulas={"V": "(1 | g)"}, **stated)


def test_censored_rows_in_new_groups_are_predicted_across_blocks(rows):
    options = {"unknowns": UNKNOWNS, "formulas": {"V": "(1 | g)"}, "right_censored": "capped >= 1.6"}
    model = uq.Model("capped" + CURVE, rows, **options)
    theta, at = np.tile(model.density.start, (5000, 1)), model.data.assign(g="new")
    assert len(list(model.predict(theta, at))) > 1
    assert model.predict_whole(theta, at).known.shape == (len(rows), 3)


def test_linearised_intervals_are_curve_fits(rows):
    few = rows[rows["x"] < 2].iloc[:12]
    model = uq.Model("y ~ V * x / (K + x)", few, unknowns={"V": 1, "K": "LogNormal(0, 1)"})
    fit = uq.fit(model)
    best, covariance = optimize.curve_fit(lambda x, v, k: v * x / (k + x), few["x"], few["y"], ftol=1e-14)
    lower = best - stats.t.ppf(0.975, 10) * np.sqrt(covariance.diagonal())
    table = uq.linearised(fit)
    np.testing.assert_allclose(table["lower"], lower, rtol=1e-3)
    assert table.loc["K", "lower"] < 0 < table.loc["K", "posterior_lower"]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ V * xx / (K + x)", {"unknowns": {"V": 1, "K": 1}}, "no column or unknown 'xx'. Did you mean 'x'"),
        ("y ~ Vm * x / (K + x)", {}, r"unknowns=\{'Vm': 1, 'K': 1\}"),
        ("y ~ x + tt", {}, "The choices are [^.]*.$"),
        ("y ~ V * x", {"unknowns": {"V": 1, "K": 1}}, "does not use 'K'"),
        ("y ~ t * x", {"unknowns": {"t": 1}}, "both an unknown and a column"),
        ("y ~ V * y", {"unknowns": {"V": 1}}, "its own expression"),
        ("y ~ V * x", {"unknowns": {"V": "Flat"}}, "no place to start"),
        ("y ~ V * x", {"unknowns": {"V": np.nan}}, "finite number"),
        ("y ~ V * x", {"unknowns": ["V"]}, "a number to start from or a prior"),
        ("y ~ V * x", {"unknowns": {"V": -1}, "priors": {"V": "Gamma(2, 1)"}}, "cannot start from -1"),
        ("y ~ V * x", {"unknowns": {"V": "Normal(0, 1)"}, "priors": {"V": "Flat"}}, "both unknowns and priors"),
        ("y ~ V * x", {"unknowns": {"V": "Normal(0, 1)"}, "formulas": {"V": "0 + t"}}, "has no intercept"),
        ("y ~ V * x", {"unknowns": {"V": 1}, "formulas": {"W": "h"}}, "called 'W'"),
        ("y ~ sigma * x", {"unknowns": {"sigma": 1}}, "its own 'sigma'"),
        ("y ~ V * x + (1 | g)", {"unknowns": {"V": 1}}, "belong to an unknown"),
        ("y ~ V * __import__('os')", {"unknowns": {"V": 1}}, "no function '__import__'"),
        ("y ~ V * log(x - 1)", {"unknowns": {"V": 1}}, "not a number in 60 of 120 rows, first at x = 0"),
        ("y ~ V * log(x)", {"unknowns": {"V": 1}}, "20 of 120 rows, first at x = 0"),
        ("y ~ a * b * x", {"unknowns": {"a": 1, "b": 1}}, "improper.*combination of a, b"),
        ("decay ~ a * exp(b * t)", {"unknowns": {"a": 2, "b": 1}}, "fits every row exactly"),
        ("y ~ a * (x > c)", {"unknowns": {"a": 1, "c": "Normal(1, 1)"}}, "no slope in 'c'"),
        ("g ~ V * x", {"unknowns": {"V": 1}}, "takes no unknowns"),
    ],
)
def test_what_cannot_be_meant_is_refused(rows, formula, options, message):
    with pytest.raises(uq.InputError, match=message):
        uq.Model(formula, rows.assign(decay=np.exp(-rows["t"])), **options)


def test_a_row_at_which_the_expression_has_no_value_says_so(rows):
    fit = uq.fit(uq.Model("y ~ V * log(x + c)", rows, unknowns={"V": 1, "c": "LogNormal(0, 1)"}), "laplace")
    table = uq.split(fit, {"x": [-50, 1]})
    assert table["note"].tolist() == ["the formula has no value here in 100% of the draws", ""]
    assert table["mean_upper"].isna().tolist() == [True, False]


def test_a_saved_fit_predicts_as_it_did(rows, tmp_path):
    model = uq.Model("grouped" + CURVE, rows, unknowns=UNKNOWNS, formulas={"V": "1 + (1 | g)", "K": "0 + h"})
    fit, at = uq.fit(model, "nested-laplace", draws=50), {"x": [0.5, 2], "h": "u", "g": ["a", "new"]}
    uq.save(fit, tmp_path / "fit.nc")
    back = uq.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(uq.mean_draws(back, at), uq.mean_draws(fit, at))
    np.testing.assert_allclose(back.model.log_density(fit.draws), model.log_density(fit.draws))


def test_the_bootstraps_spread_as_the_posterior_does_on_ample_data(rows):
    model = uq.Model("y" + CURVE, rows, unknowns=UNKNOWNS)
    sds = uq.fit(model).parameters.std()[:3]
    for method in ("bootstrap", "parametric-bootstrap", "laplace"):
        np.testing.assert_allclose(uq.fit(model, method, draws=500).parameters.std()[:3], sds, rtol=0.2)
    with pytest.raises(uq.NotApplicable, match="no unknowns"):
        uq.fit(model, "two-stage-bootstrap")


def test_a_shelf_lifes_interval_covers():
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "shelf_life_coverage.py"))
    shares = script["coverage"](40)
    assert shares["nuts passed its checks"] == 1
    assert shares["nuts covers"] > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 40)


@pytest.mark.parametrize("family", ["lognormal", "gamma"])
def test_only_an_expression_outside_its_link_is_told_to_go_in_it(family):
    x = np.linspace(1, 5, 30)
    data = {"x": x, "y": 2 * x * np.random.default_rng(0).lognormal(0, 0.1, 30)}
    for right, told in {"a * x": True, "log(a * x)": False}.items():
        notes = " ".join(uq.Model(f"y ~ {right}", data, family, unknowns={"a": "LogNormal(0, 1)"}).notes)
        assert "The expression is" in notes and ("put it in log()" in notes) == told
