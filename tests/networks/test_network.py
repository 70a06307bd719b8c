"""The network as a model: its density, gradient, Jacobian, inputs and refusals."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bayes_uq as uq
from bayes_uq.modelling.network.density import gauss_newton

ROWS = 301  # more than a block, and not a whole number of vectors
STATEMENTS = {
    "normal": ("y ~ x + g", {}),
    "constant sigma": ("y ~ x + g", {"sigma": "1"}),
    "measured": ("y ~ x", {"se": "se"}),
    "measured only": ("y ~ x", {"se": "se", "sigma": "0"}),
    "student-t": ("y ~ x + z", {"family": "student-t"}),
    "lognormal": ("size ~ x", {"family": "lognormal"}),
    "gamma": ("size ~ x", {"family": "gamma"}),
    "bernoulli": ("flag ~ x + z", {}),
    "binomial": ("hits ~ x", {"trials": "8"}),
    "poisson": ("count ~ x", {"family": "poisson", "offset": "z"}),
    "negative-binomial": ("count ~ x", {"family": "negative-binomial", "offset": "z"}),
    "categorical": ("g ~ x + z", {}),
}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, ROWS))
    wave = np.sin(2 * x)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "g": np.array(list("abc"))[np.digitize(wave + 0.5 * rng.normal(size=ROWS), [-0.4, 0.4])],
            "se": rng.uniform(0.1, 0.3, ROWS),
            "y": 100 + wave + 0.3 * rng.normal(size=ROWS),
            "size": rng.gamma(8, np.exp(wave)),
            "flag": rng.random(ROWS) < stats.logistic.cdf(2 * wave),
            "hits": rng.binomial(8, stats.logistic.cdf(wave)),
            "count": rng.poisson(np.exp(1 + wave + z)),
        }
    )


def stated(case, table, **shape):
    formula, options = STATEMENTS[case]
    return uq.Network(formula, table, **options, **shape)


def plain_eta(network, theta):
    """The forward pass in NumPy, as (predictor, row)."""
    *hidden, (weights, biases) = network.perceptron.layers(theta)
    values = network.standardised
    for w, b in hidden:
        values = np.tanh(w @ values + b[:, None])
    out = np.tile(biases[:, None], network.rows)
    out[: len(weights)] += weights @ values
    eta = network.perceptron.outputs[:, :1] + network.perceptron.outputs[:, 1:2] * out
    eta[0] += network.offset_of(network.data)
    return eta


def check_density(network, seed):
    rng = np.random.default_rng(seed)
    network = network.with_weights(rng.integers(0, 3, network.rows))
    theta = 0.3 * network.density.sample_prior(1, rng)
    eta = plain_eta(network, theta[0])[:, None]
    np.testing.assert_allclose(next(network.predict(theta, network.data))[1].eta, eta, rtol=1e-11, atol=1e-11)
    expected = network.family.log_density(network.y, eta, network.known)[0] @ network.weights
    expected += stats.norm(0, network.prior_sd).logpdf(theta).sum()
    (value,), (gradient,), _ = network.derivatives(theta)
    assert value == pytest.approx(expected, rel=1e-10)
    steps = 1e-5 * np.eye(network.size)
    slopes = (network.log_density(theta + steps) - network.log_density(theta - steps)) / 2e-5
    np.testing.assert_allclose(gradient, slopes, atol=1e-6 * np.abs(slopes).max())


@pytest.mark.parametrize("case", STATEMENTS)
def test_density_and_gradient_in_every_family(case, table):
    check_density(stated(case, table, hidden=(5, 3)), 0)


@settings(max_examples=25)
@given(hidden=st.lists(st.integers(1, 9), max_size=3), rows=st.integers(20, ROWS), seed=st.integers(0, 99))
def test_density_and_gradient_in_any_shape(table, hidden, rows, seed):
    check_density(stated("student-t", table[:rows], hidden=hidden), seed)


@pytest.mark.parametrize("case", STATEMENTS)
def test_every_family_learns_what_a_line_cannot(case, table):
    formula, options = STATEMENTS[case]
    train, test = table[:200], table[200:]
    line = uq.score(uq.fit(uq.Model(formula, train, **options), "laplace", 50), test).pointwise["log_score"]
    network = stated(case, train)
    for method, draws in [("deep-ensemble", 2), ("laplace", 200)]:
        fit = uq.fit(network, method, draws)
        gain = uq.score(fit, test).pointwise["log_score"] - line
        assert gain.mean() > 0
        # Two members may find the same optimum, and the fit then fails its check of their spread, and no other.
        coincide = method == "deep-ensemble" and np.allclose(*fit.parameters.to_numpy(), rtol=0, atol=0.01)
        assert fit.passed or (coincide and [text.split()[0] for text in fit.problems] == ["spread"])


def test_jacobian_matches_differences(table):
    network = stated("student-t", table[:40], hidden=(4, 3))
    theta, inputs = network.density.sample_prior(1, np.random.default_rng(0))[0], network.standardised
    steps, eta = 1e-6 * np.eye(network.size), network.perceptron.eta
    slopes = (eta(theta + steps, inputs) - eta(theta - steps, inputs)) / 2e-6
    np.testing.assert_allclose(network.perceptron.jacobian(theta, inputs), slopes.swapaxes(1, 2), atol=1e-6)


def test_gauss_newton_has_the_normal_information(sine):
    network = uq.Network("y ~ x", sine, hidden=4)
    theta = network.centre()
    mean, log_sigma = network.perceptron.jacobian(theta, network.standardised)
    scaled = mean / np.exp(plain_eta(network, theta)[1])[:, None]
    exact = scaled.T @ scaled + 2 * log_sigma.T @ log_sigma + np.diag(network.prior_sd**-2)
    ratios = np.linalg.eigvals(np.linalg.solve(exact, gauss_newton(network.target, theta, slice(None)))).real
    assert np.abs(ratios - 1).max() < 0.06  # each row's simulated information is good to 14%


def test_pymc_states_the_same_density(table):
    from pytensor.compile.mode import Mode

    network = stated("negative-binomial", table[:30], hidden=(3, 2), alpha="1")
    theta = 0.5 * network.density.sample_prior(1, np.random.default_rng(0))
    point = {
        f"{part}_{i}": array
        for i, layer in enumerate(network.perceptron.layers(theta[0]), 1)
        for part, array in zip(("weights", "biases"), layer, strict=True)
    }
    logp = network.to_pymc().compile_logp(mode=Mode("py", "fast_compile"))
    assert logp(point) == pytest.approx(network.log_density(theta)[0], rel=1e-8)


def test_the_default_is_the_stated_one(sine):
    network = uq.Network("y ~ x", sine)
    (first, biases), (last, _) = network.perceptron.layers(network.prior_sd)
    assert first.shape == (16, 1) and last.shape == (2, 16)
    assert (first == 1).all() and (biases == 1).all() and (last**2 == 1 / 16).all()
    assert network.density.geometry == "many modes"
    np.testing.assert_allclose([network.standardised.mean(), network.standardised.std()], [0, 1], atol=1e-12)


def test_units_and_origin_do_not_matter(sine):
    moved = pd.DataFrame({"x": 2000 + 50 * sine.x, "y": 1e6 + 1e3 * sine.y})
    one = uq.split(uq.fit(uq.Network("y ~ x", sine), "laplace", 200), {"x": [-2, 0]})
    other = uq.split(uq.fit(uq.Network("y ~ x", moved), "laplace", 200), {"x": [1900, 2000]})
    np.testing.assert_allclose((other["mean"] - 1e6) / 1e3, one["mean"], atol=0.04)
    np.testing.assert_allclose(other["aleatoric_sd"] / 1e3, one["aleatoric_sd"], rtol=0.03)


def test_other_rows_and_a_pickled_copy_keep_the_density(sine):
    network, rng = uq.Network("y ~ x", sine), np.random.default_rng(0)
    theta, rows = network.density.sample_prior(3, rng), rng.integers(300, size=450)
    expected = network.with_weights(np.bincount(rows, minlength=300)).log_density(theta)
    moved = network.with_rows(rows)
    np.testing.assert_allclose(moved.log_density(theta), expected)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(moved)).log_density(theta), expected)


@pytest.mark.parametrize("x", [[0, 1] * 10, [-1, 0, 1, 0] * 5, 1e6 + np.arange(20) / 1000])
def test_probes_have_distinct_names(x):
    network = uq.Network("y ~ x", {"x": x, "y": np.sin(np.arange(20))})
    values = network.parameters(network.density.sample_prior(2, np.random.default_rng(0)))
    assert len(set(network.parameter_names)) == len(network.parameter_names) == values.shape[1]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"hidden": 0}, "width is a whole number"),
        ("y ~ x", {"hidden": "16"}, "width is a whole number"),
        ("y ~ x", {"hidden": (8, 2.5)}, "width is a whole number"),
        ("y ~ x", {"hidden": (200, 200)}, "Too many weights"),
        ("y ~ x", {"hidden": (2,) * 9}, "Too many hidden layers"),
        ("y ~ x", {"prior_scale": 0}, "prior_scale is a number"),
        ("y ~ x", {"sigma": "x"}, "takes no formula"),
        ("y ~ 1", {}, "at least one input"),
        ("y ~ 0 + x", {}, "always has biases"),
        ("y ~ x + one", {}, "'one'"),
    ],
)
def test_refusals(sine, formula, options, message):
    with pytest.raises(uq.InputError, match=message):
        uq.Network(formula, sine.assign(one=0.1), **options)
