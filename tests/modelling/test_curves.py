"""Smooths and Gaussian processes: their bases, their density, and their agreement with closed forms."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import bayes_uq as uq
from bayes_uq.formulas.parsing import split_terms
from bayes_uq.modelling.density import Replicates


def matern(a, b, lengths, nu=2.5):
    """By the Bessel function, which the package does not use."""
    r = np.maximum(np.sqrt(2 * nu) * np.linalg.norm((a[:, None] - b) / lengths, axis=2), 1e-9)
    return 2 ** (1 - nu) / special.gamma(nu) * r**nu * special.kv(nu, r)


def held(value):
    return f"LogNormal({np.log(value)}, 0.0001)"


def linear(fit, at):
    return np.hstack([part.linear[0] for _, part in fit.predict(fit.model.new_rows(at)[0])])


def exact_process(x, y, at, sd, lengths, noise, nu):
    between = sd**2 * matern(at, x, lengths, nu)
    solved = np.linalg.solve(sd**2 * matern(x, x, lengths, nu) + noise**2 * np.eye(len(x)), between.T).T
    return solved @ y, np.sqrt(sd**2 - (solved * between).sum(axis=1))


@pytest.mark.parametrize(("length", "nu"), [(0.7, 2.5), (20.0, 2.5), (2.5, 1.5), (1.5, 3.5)])
def test_with_fixed_hyperparameters_it_is_the_exact_process(sine, length, nu):
    term, at = f"gp(x, nu={nu})", np.array([-60, -6, -3.05, -2.5, -1, 0, 0.5, 2, 3.01, 3.3, 4, 10, 60, 1e6])
    priors = {f"sd({term})": held(0.8), f"length({term})": held(length), "sigma": held(0.4), "*": "Normal(0, 1e-6)"}
    model = uq.Model(f"y ~ {term}", sine, priors=priors)
    mean, sd = exact_process(sine[["x"]].to_numpy(), sine["y"], at[:, None], 0.8, length, 0.4, nu)
    curve = model.density.anchor.curvature
    z = np.random.default_rng(0).standard_normal((60_000, model.size))
    values = linear(uq.Fit(model, (model.density.anchor.theta + curve.sample(z))[None]), {"x": at})
    assert np.abs((values.mean(axis=0) - mean) / sd).max() < 0.02  # one Monte Carlo error is 0.004
    assert np.abs(values.std(axis=0) / sd - 1).max() < 0.02


def test_so_it_is_in_two_inputs_with_units_of_their_own():
    rng, lengths = np.random.default_rng(0), np.array([3.0, 900.0])
    x = rng.uniform(-3, 3, (120, 2)) * [1, 200]
    y = np.sin(x[:, 0]) + x[:, 1] / 600 + rng.normal(0, 0.4, 120)
    priors = {"sd(gp(x, z))": held(1), "sigma": held(0.4), "Intercept": "Normal(0, 1e-6)"}
    priors |= {"length(gp(x, z))[x]": held(lengths[0]), "length(gp(x, z))[z]": held(lengths[1])}
    model = uq.Model("y ~ gp(x, z)", {"x": x[:, 0], "z": x[:, 1], "y": y}, priors=priors)
    at = np.array([[0, 0], [2.9, -590], [3.2, 0], [4, 800], [0, -1500], [60, 0]])
    mean, sd = exact_process(x, y, at, 1, lengths, 0.4, 2.5)
    anchor = model.density.anchor
    theta = anchor.theta + anchor.curvature.sample(rng.standard_normal((8000, model.size)))
    values = linear(uq.Fit(model, theta[None]), {"x": at[:, 0], "z": at[:, 1]})
    assert np.abs((values.mean(axis=0) - mean) / sd).max() < 0.02 + 3 / np.sqrt(8000)
    assert np.abs(values.std(axis=0) / sd - 1).max() < 0.02 + 3 / np.sqrt(16_000)


@pytest.fixture(scope="module")
def process(sine):
    return uq.fit(uq.Model("y ~ gp(x)", sine, sigma="x"))


def test_doubt_grows_away_from_the_data_and_stays(process):
    edge = process.model.data["x"].max()
    values = linear(process, {"x": edge + np.array([0, 1e-6, 0.3, 1, 2, 4, 8, 30, 100, 1e4, 1e9])})
    np.testing.assert_allclose(values[:, 1], values[:, 0], atol=1e-4)  # each draw goes on as one function
    sds = values.std(axis=0)
    assert (np.diff(sds[1:8]) > 0).all()
    prior = np.sqrt(np.mean(process.parameters["sd(gp(x))"] ** 2) + process.parameters["Intercept"].var())
    np.testing.assert_allclose(sds[7:], prior, rtol=0.08)
    np.testing.assert_allclose(linear(process, {"x": [0, edge + 2]})[:, 1], values[:, 4])


def test_the_gap_has_far_more_doubt_than_the_data(process):
    gap, data = uq.split(process, {"x": [0, 2]})["epistemic_sd"]
    assert gap > 1.8 * data


def test_a_saved_fit_keeps_its_basis(process, tmp_path, monkeypatch):
    path = uq.save(process, tmp_path / "fit.nc", pointwise=False)
    monkeypatch.setattr("bayes_uq.formulas.processes.FIRST_REACH", (300.0, 300.0))
    np.testing.assert_array_equal(*(linear(fit, {"x": [0, 5]}) for fit in (process, uq.load(path))))


def test_a_smooths_weights_are_its_squared_second_derivative():
    x = np.random.default_rng(0).lognormal(size=200)
    (term,) = split_terms("s(x)", ["x"])[1]
    term.learn(pd.DataFrame({"x": x}))
    basis, grid = term.design(pd.DataFrame({"x": x}))[1], np.linspace(x.min() - 1, x.max() + 1, 40_001)
    np.testing.assert_allclose([np.ones(200), x] @ basis, 0, atol=1e-9)
    bends = np.diff(term.design(pd.DataFrame({"x": grid}))[1], 2, axis=0)
    penalty = bends.T @ bends
    np.testing.assert_allclose(penalty / penalty[0, 0], np.eye(20), atol=2e-3)


def test_a_periodic_smooth_repeats_and_finds_its_wave():
    rng, month = np.random.default_rng(0), np.arange(240) % 12 + 1
    truth = 1 + np.sin(2 * np.pi * month / 12)
    fit = uq.fit(uq.Model("n ~ s(month, period=12)", {"month": month, "n": rng.poisson(np.exp(truth))}, "poisson"))
    values = linear(fit, {"month": np.arange(1, 37)})
    np.testing.assert_allclose(values[:, :12], values[:, 24:], atol=1e-10)
    assert fit.passed
    assert np.abs((values.mean(axis=0)[:12] - truth[:12]) / values.std(axis=0)[:12]).max() < 3.5


def test_each_level_has_a_curve_and_a_smoothness_of_its_own():
    rng = np.random.default_rng(0)
    x, g = rng.uniform(0, 6, 300), np.append(rng.integers(2, size=297), [2] * 3)
    data = {"x": x, "g": g, "y": np.where(g == 0, np.sin(2 * x), 3 + x / 2) + rng.normal(0, 0.3, 300)}
    fit = uq.fit(uq.Model("y ~ s(x, by=g)", data))
    wavy, straight, _ = uq.smooths(fit)["edf"]
    assert fit.passed
    assert wavy > 8 > 3 > straight
    values = linear(fit, {"x": [1, 1, 1], "g": [0, 1, 2]})
    assert (np.abs(values.mean(axis=0) - [np.sin(2), 3.5, 3.5]) < 3.5 * values.std(axis=0)).all()
    assert uq.Model("y ~ C(g) + x + s(x, by=g)", data).size == fit.model.size
    assert uq.Model("y ~ s(x, by=C(g))", data).size == fit.model.size


@pytest.mark.parametrize("term", ["s(x)", "gp(x)"])
def test_a_basis_grows_to_follow_quick_waves(term):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 600)
    model = uq.Model(f"y ~ {term}", {"x": x, "y": np.sin(100 * x) + rng.normal(0, 0.3, 600)})
    fitted = linear(uq.Fit(model, model.density.peak.mean[None, None]), {"x": x})[0]
    assert np.sqrt(np.mean((fitted - np.sin(100 * x)) ** 2)) < 0.13
    assert not any("largest basis" in note for note in model.notes)


def test_a_basis_that_cannot_grow_enough_says_so_unless_its_size_was_given():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 3000)
    data = {"x": x, "y": np.sin(900 * x**2) + rng.normal(0, 0.2, 3000)}
    assert any("largest basis of s(x) (200 functions)" in note for note in uq.Model("y ~ s(x)", data).notes)
    assert uq.Model("y ~ s(x, k=8)", data, "normal").size == 4 + 8


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.sampled_from(["s(x)", "gp(x)"]), st.floats(-6, 6), st.floats(-6, 6), st.floats(-1e3, 1e3))
def test_no_unit_or_origin_changes_a_curve(term, x_power, y_power, origin):
    rng, x = np.random.default_rng(0), np.linspace(0, 5, 60)
    y, at, curves = np.sin(x) + rng.normal(0, 0.3, 60), np.array([0.3, 2.2, 4.9]), []
    for x_unit, y_unit, shift in [(1, 1, 0), (10**x_power, 10**y_power, origin)]:
        model = uq.Model(f"y ~ {term}", {"x": (x + shift) * x_unit, "y": y * y_unit})
        curves.append(linear(uq.Fit(model, model.density.peak.mean[None, None]), {"x": (at + shift) * x_unit}) / y_unit)
    np.testing.assert_allclose(*curves, atol=2e-3)


def test_a_member_keeps_its_own_curve_beside_the_known_groups():
    rng, g = np.random.default_rng(0), np.arange(300) % 15
    x = rng.uniform(0, 6, 300)
    model = uq.Model(
        "y ~ s(x) + (1 | g)", {"x": x, "g": g, "y": np.sin(x) + rng.normal(size=15)[g] + rng.normal(0, 0.3, 300)}
    )
    theta, found = model.density.refit(Replicates(np.ones((3, 300)), clusters=g))
    curve, groups = (own.span for own in model.effects)
    assert found.all()
    assert theta[:, curve].std(axis=0).max() < 1e-8 < 0.01 < theta[:, groups].std(axis=0).mean()


@pytest.mark.parametrize(
    ("side", "has_line"),
    [("poly(x, 2)", False), ("z * bs(x, df=4)", False), ("poly(x, 2):z", True), ("bs(x, df=4, degree=0)", True)],
)
def test_a_smooth_brings_its_line_unless_another_term_holds_it(side, has_line):
    fixed, _ = split_terms(f"{side} + s(x)", ("x", "z"))
    assert fixed == side + " + x" * has_line


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ s(x, z)", "takes one and gp"),
        ("y ~ s(x, 10)", "options need their names"),
        ("y ~ s(x):g", "as a term of its own"),
        ("y ~ g * gp(x)", "as a term of its own"),
        ("y ~ s(two)", "at least 3 distinct values of two"),
        ("y ~ s(g)", "'g' has the levels"),
        ("y ~ s(x, by=z)", "each of 40 levels"),
        ("y ~ s(x, by=x)", "must name another column"),
        ("y ~ s(x, by=nope)", "nope"),
        ("y ~ s(x, bs='cr')", "option of s"),
        ("y ~ s(x, period=0)", "above 0"),
        ("y ~ s(x, k=2)", "k is a whole number from 4"),
        ("y ~ gp(x, nu=2)", "1.5, 2.5 or 3.5"),
        ("y ~ gp(x, x)", "same input twice"),
        ("y ~ gp(log(x - 1))", "is nan where x"),
        ("y ~ 0 + gp(x)", "no fixed effect for curves .* narrow prior"),
        ("y ~ (1 | g) - 1", "no fixed effect for curves or group effects"),
        ("y ~ gp(y)", "also among"),
        ("y ~ gp(x) + gp(x)", "Two parameters would be named"),
    ],
)
def test_what_cannot_be_a_curve_is_refused_by_name(formula, message):
    x = np.linspace(0, 3, 40)
    data = {"x": x, "z": x**2, "y": np.cos(7 * x), "g": ["a", "b"] * 20, "two": [0, 1] * 20}
    with pytest.raises(uq.InputError, match=message):
        uq.Model(formula, data)
