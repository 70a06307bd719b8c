"""Under one seed, whatever differs gets random numbers of its own."""

import numpy as np
import pytest

import bayes_uq as uq

X = np.linspace(0, 1, 200)
Y = X + np.random.default_rng(0).normal(size=(2, 200))


def assert_independent(one, other):
    assert abs(np.corrcoef(one, other)[0, 1]) < 5 / np.sqrt(len(one))


@pytest.mark.parametrize("method", ["nuts", "laplace", "meanfield", "bootstrap", "parametric-bootstrap"])
def test_other_data_and_other_models_have_independent_draws(method):
    stated = [(0, {}), (1, {}), (0, {"priors": "flat"}), (0, {"offset": "x"})]
    first, *others = (uq.fit(uq.Model("y ~ x", {"x": X, "y": Y[k]}, **options), method) for k, options in stated)
    for other in others:
        assert_independent(first.parameters["x"], other.parameters["x"])
        assert_independent(*(uq.predictive_draws(fit, {"x": [0.5]})[:, 0] for fit in (first, other)))


def test_new_observations_at_other_inputs_have_other_noise():
    fit = uq.fit(uq.Model("y ~ x", {"x": X, "y": Y[0]}))
    assert_independent(*(uq.predictive_draws(fit, {"x": [x]})[:, 0] for x in (0.4, 0.6)))


def test_another_spelling_of_a_model_has_the_same_draws():
    data = {"x": X, "y": Y[0]}
    np.testing.assert_array_equal(*(uq.fit(uq.Model(text, data)).theta for text in ("y ~ x", "y~1+.")))
