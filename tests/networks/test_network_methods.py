"""The methods on networks: against the truth, the formula model, the reference and direct computations."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayes_uq as uq
from bayes_uq.methods.swag import IterateMoments, iterates
from bayes_uq.modelling.density import Replicates
from bayes_uq.modelling.network import kernel
from bayes_uq.modelling.network.training import BOUND, Trainer, Training, train
from bayes_uq.studies import load_study

MODELS = Path(__file__).parents[2] / "models"
AT = {"x": [-2, 2, 0, 4]}
METHODS = uq.Network.default_methods


@pytest.fixture(scope="module")
def network(sine):
    return uq.Network("y ~ x", sine)


def test_deep_ensemble_learns_the_noise_and_doubts_away_from_the_data(network):
    table = uq.split(uq.fit(network, "deep-ensemble"), AT)
    np.testing.assert_allclose(table["aleatoric_sd"][:2], [0.15, 0.55], rtol=0.25)
    assert min(table["epistemic_sd"][2:]) > table["epistemic_sd"][0] > 0


def test_a_single_network_has_no_epistemic_part(network):
    table = uq.split(uq.fit(network, "deep-ensemble", draws=1), AT)
    np.testing.assert_allclose(table["aleatoric_sd"][:2], [0.15, 0.55], rtol=0.25)
    assert table["epistemic_sd"].isna().all() and table["note"].str.contains("not estimated").all()


def test_the_two_class_study_grades_and_scores_every_method(tmp_path):
    study = replace(load_study(MODELS / "two_classes_network.toml"), members=40)
    result = study.compare(study.model())
    assert result.reference.passed and list(result.fits) == list(result.scores) == ["nuts", *METHODS]
    assert {grade.parameters for grade in result.grades.values()} == {"not assessable"}
    assert "not assessable" not in {grade.predictions for grade in result.grades.values()}
    assert result.fits["deep-ensemble"].passed
    evidence = result.grades["deep-ensemble"].prediction_evidence
    assert "too narrow" in set(evidence["verdict"][evidence["quantity"].str.endswith("x1 = 1, x2 = 0")])
    test = pd.read_csv(study.test)
    truth = np.log(expit(2 * test.x1 * (2 * test.t - 1))).mean()
    assert all(abs(s.table.loc["log score", "mean"] - truth) < 0.02 for s in result.scores.values())


def test_the_sine_reference_passes_and_only_an_ensemble_at_the_mode_is_far_too_narrow(network):
    reference = uq.fit(network, "nuts", draws=1200, retry=False)
    assert reference.passed and "mean" in " ".join(reference.model.parameter_names)
    among = {"x": [-2, 2]}
    assert uq.grade(uq.fit(network, "deep-ensemble", to_mode=True), reference, among).predictions == "too narrow"
    assert uq.grade(uq.fit(network, "mc-dropout"), reference, among).predictions in ("too wide", "shifted")
    exact, anchored = uq.split(reference, AT), uq.split(uq.fit(network, "anchored-ensemble"), AT)
    np.testing.assert_allclose(anchored["epistemic_sd"], exact["epistemic_sd"], rtol=4 / np.sqrt(2 * 100))
    np.testing.assert_allclose(anchored["aleatoric_sd"][:2], exact["aleatoric_sd"][:2], rtol=0.05)
    assert uq.split(uq.fit(network, "deep-ensemble"), AT)["epistemic_sd"][2] > 0.4 * exact["epistemic_sd"][2]


def test_a_reference_that_has_not_mixed_says_so(network):
    reference = uq.fit(network, "nuts", draws=400, tune=50, max_depth=3, retry=False)
    assert reference.problems[0].startswith("R-hat")
    assert any(name in reference.problems[0] for name in network.parameter_names)
    assert uq.grade(uq.fit(network, "swag", 100), reference, AT).predictions == "not assessable"


def predictors(model, theta):
    """(draw, predictor and row) at the training rows."""
    return np.hstack([line for _, block in model.predict(theta, model.data) for line in block.eta])


@pytest.mark.parametrize("method", ["nuts", "laplace"])
@pytest.mark.parametrize("case", ["constant noise", "changing noise", "classes"])
def test_with_no_hidden_layer_it_is_the_formula_model(case, method, sine, two_classes):
    formula, data, at, ours, theirs = {
        "constant noise": ("y ~ poly(x, 5)", sine, AT, "1", None),
        "changing noise": ("y ~ poly(x, 3)", sine, AT, None, "poly(x, 3)"),
        "classes": ("t ~ x1 + x2", two_classes, {"x1": [0, 1], "x2": [0, 2]}, None, None),
    }[case]
    network, model = uq.Network(formula, data, hidden=(), sigma=ours), uq.Model(formula, data, sigma=theirs)
    # They have the same predictors and the same likelihood. Only the priors differ: normal against Student-t.
    weights = np.vstack([network.centre(), uq.fit(network, "laplace", 20).draws])
    basis = predictors(model, np.eye(model.size))
    theta = np.linalg.lstsq(basis.T, predictors(network, weights).T)[0].T
    np.testing.assert_allclose(theta @ basis, predictors(network, weights), atol=1e-9)
    likelihoods = [m.log_density(at) - m.density.log_prior(at) for m, at in ((network, weights), (model, theta))]
    np.testing.assert_allclose(*likelihoods, rtol=1e-9)
    assert np.linalg.norm(np.linalg.solve(model.mode.scale, theta[0] - model.centre())) < 0.2  # posterior sds
    models = (
        uq.Network(formula, data, hidden=(), sigma=ours, prior_scale=1000),
        uq.Model(formula, data, sigma=theirs, priors="flat"),
    )
    one, other = (uq.split(uq.fit(model, method, seed=seed), at) for seed, model in enumerate(models))
    for figure in ("mean", "aleatoric_sd", "epistemic_sd"):
        error = np.hypot(one[f"{figure}_mcse"], other[f"{figure}_mcse"])
        assert (error < 0.05 * other["total_sd"]).all() and (abs(one[figure] - other[figure]) < 4 * error).all()


def test_last_layer_laplace_is_the_regression_on_the_hidden_units(two_classes):
    network = uq.Network("t ~ x1 + x2", two_classes, hidden=3)
    fit, span = uq.fit(network, "last-layer-laplace", 20_000), network.perceptron.last_layer
    assert (fit.draws[:, : span.start] == network.centre()[: span.start]).all()
    (weights, biases), _ = network.perceptron.layers(network.centre())
    units = np.vstack([np.tanh(weights @ network.standardised + biases[:, None]), np.ones(400)])
    p = expit(network.centre()[span] @ units)
    factor = np.linalg.cholesky((units * p * (1 - p)) @ units.T + np.diag([3, 3, 3, 2.5**-2]))
    np.testing.assert_allclose(np.cov((fit.draws[:, span] @ factor).T), np.eye(4), atol=4 * np.sqrt(2 / len(fit)))


def test_laplace_predicts_with_the_linearised_network(network):
    fit, mode = uq.fit(network, "laplace", 5), network.centre()
    ahead, behind = (network.parameters(mode + sign * 1e-6 * (fit.draws - mode)) for sign in (1, -1))
    np.testing.assert_allclose(fit.parameters, network.parameters(mode[None]) + (ahead - behind) / 2e-6, atol=1e-6)
    again, direct = (uq.fit(model, "bootstrap", 2) for model in (fit.model, network))  # of the network itself
    assert type(again.model) is uq.Network and again.parameters.equals(direct.parameters)


def test_swag_moments_are_those_of_the_iterates(network):
    wandering, start = Training(rate=0.003, batch=32), network.centre()[None]
    path = np.array(list(iterates(network, wandering, start, np.random.default_rng(0))))
    moments = IterateMoments.of(iterates(network, wandering, start, np.random.default_rng(0)), 20)
    deviations = path[-20:] - path.mean(axis=0)
    np.testing.assert_allclose(moments.mean, path.mean(axis=0), atol=1e-13)
    np.testing.assert_allclose(moments.variance, path.var(axis=0), rtol=1e-9)
    np.testing.assert_allclose(moments.deviations, deviations, atol=1e-13)
    covariance = (np.diag(path.var(axis=0)) + deviations.T @ deviations / 19) / 2
    z = np.linalg.solve(
        np.linalg.cholesky(covariance), (moments.sample(40_000, np.random.default_rng(1)) - moments.mean).T
    )
    np.testing.assert_allclose(z @ z.T / 40_000, np.eye(network.size), atol=4.5 * np.sqrt(2 / 40_000))


def test_swag_with_diagonal_variance_4_draws_with_sd_2():
    moments = IterateMoments.of([np.array([1e8 - 2]), np.array([1e8 + 2])], rank=0)
    assert moments.variance == 4
    assert moments.sample(40_000, np.random.default_rng(0)).std() == pytest.approx(2, abs=4 * 2 / np.sqrt(80_000))


def test_dropout_draws_drop_whole_units_at_the_stated_rate(sine):
    network = uq.Network("y ~ x", sine, hidden=(6, 5))
    layers = network.perceptron.layers(uq.fit(network, "mc-dropout", dropout=0.2).draws)
    assert not np.ptp(layers[0][0], axis=0).any()
    for outgoing, _ in layers[1:]:
        dropped = outgoing == 0
        assert (dropped == dropped[:, :1]).all()
        assert dropped.mean() == pytest.approx(0.2, abs=4 * 0.4 / np.sqrt(dropped[:, 0].size))


def tuned(network, theta, seeds=0, **slots):
    tuning = np.array([0.0, 1, 0, 0, 0, 0])
    for name, value in slots.items():
        tuning[getattr(kernel, name.upper())] = value
    each = {"noise": np.broadcast_to(seeds, len(theta))}
    return network.target.plan.changed(tuning=tuning).derivatives(theta, each=each)[:2]


def test_the_gradient_under_dropout_is_that_of_the_same_masks(sine):
    network = uq.Network("y ~ x", sine, hidden=(5, 4))
    theta, steps = 0.3 * network.density.sample_prior(1, np.random.default_rng(0)), 1e-6 * np.eye(network.size)
    slopes = (tuned(network, theta + steps, dropout=0.3)[0] - tuned(network, theta - steps, dropout=0.3)[0]) / 2e-6
    np.testing.assert_allclose(tuned(network, theta, dropout=0.3)[1][0], slopes, atol=1e-6 * np.abs(slopes).max())


def test_dropout_in_training_averages_to_its_closed_form(sine):
    network = uq.Network("y ~ x", sine, hidden=5, sigma="1")
    theta = 0.5 * network.density.sample_prior(1, np.random.default_rng(0))
    (w, b), (out, biases) = network.perceptron.layers(theta[0])
    spread = np.sum(np.square(out.T * np.tanh(w @ network.standardised + b[:, None]))) * 0.3 / 0.7
    expected = tuned(network, theta)[0][0] - 0.5 * spread * np.exp(-2 * biases[1])
    values = tuned(network, np.tile(theta, (2000, 1)), np.arange(2000) * 2**36, dropout=0.3)[0]
    assert abs(values.mean() - expected) < 4 * values.std() / np.sqrt(2000)


def test_beta_nll_weights_each_row_by_a_power_of_its_variance(network):
    theta = network.centre()[None] * 0.9
    sd = np.sqrt(next(network.predict(theta, network.data))[1].variance()[0, 0])
    expected = network.with_weights(sd / sd.mean()).derivatives(theta)[1]
    np.testing.assert_allclose(tuned(network, theta, beta=0.5)[1], expected, rtol=1e-9, atol=1e-9)


def test_the_warm_up_moves_the_mean_alone(network):
    rng = np.random.default_rng(0)
    theta = Trainer(network.target, Training(), network.target.initial(1, rng), rng).climb(
        np.full(400, 0.03), scales_held=True
    )
    eta = next(network.predict(theta, network.data))[1].eta[:, 0]
    np.testing.assert_allclose(np.exp(eta[1]), network.y.std())
    assert np.corrcoef(eta[0], network.y)[0, 1] > 0.85


def test_the_noise_cannot_collapse_on_an_exact_line():
    x = np.linspace(0, 1, 50)
    network = uq.Network("y ~ x", {"x": x, "y": 2 * x}, hidden=(), sigma="1")
    sd = uq.split(uq.fit(network, "deep-ensemble", 2, to_mode=True), {"x": [0.5]})["aleatoric_sd"][0]
    assert sd == pytest.approx(np.exp(-BOUND) * (2 * x).std(), rel=0.2)


def test_batches_of_a_large_table_reach_the_mode():
    rng = np.random.default_rng(0)
    x, exposure = np.sort(rng.normal(size=5000)), rng.normal(size=5000)
    data = {"x": x, "e": exposure, "y": rng.poisson(np.exp(0.5 * x + exposure))}
    network = uq.Network("y ~ x", data, "poisson", hidden=(), offset="e").with_weights(rng.integers(0, 3, 5000))
    apart = (train(network.target, Training(), 3, rng) - network.centre()) @ network.mode.factor
    assert np.abs(apart).max() < 1.5  # posterior sds


def test_each_member_trains_on_its_own_replicate(two_classes):
    network, rng = uq.Network("t ~ x1 + x2", two_classes, hidden=()), np.random.default_rng(0)
    weights, responses = rng.poisson(1, (2, 400)).astype(float), rng.integers(2, size=(2, 400)).astype(float)
    expected = [network.with_weights(w).centre() for w in weights]
    np.testing.assert_allclose(network.density.refit(Replicates(weights=weights))[0], expected, atol=1e-3)
    expected = [network.with_response(y).centre() for y in responses]
    np.testing.assert_allclose(network.density.refit(Replicates(responses=responses))[0], expected, atol=1e-3)


@pytest.mark.parametrize(("method", "settings"), [("deep-ensemble", {"to_mode": True}), ("mc-dropout", {})])
def test_draws_that_coincide_are_reported(method, settings):
    no_signal = uq.Network("t ~ x", {"x": np.repeat(np.arange(10), 2), "t": [0, 1] * 10})
    fit = uq.fit(no_signal, method, 20, **settings)
    assert not fit.passed and "no estimate of the epistemic part" in fit.notes[0]


@pytest.mark.parametrize("method", ["deep-ensemble", "anchored-ensemble"])
def test_training_stopped_early_is_reported(network, method):
    fit = uq.fit(network, method, 3, steps=2)
    assert not fit.passed and "not converged" in fit.notes[0]


@pytest.mark.parametrize("method", [*METHODS, "anchored-ensemble"])
def test_a_fit_repeats_with_its_seed_and_survives_saving(method, sine, tmp_path, monkeypatch):
    network, fits = uq.Network("y ~ x", sine[::4]), []
    for cores, seed in [("1", 1), ("2", 1), ("1", 2)]:
        monkeypatch.setenv("BAYES_UQ_CORES", cores)
        fits.append(uq.fit(network, method, 7, seed))
    assert (fits[0].theta == fits[1].theta).all() and (fits[0].theta != fits[2].theta).any()
    assert fits[0].settings == fits[2].settings
    loaded = uq.load(uq.save(fits[0], tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(uq.split(loaded, AT), uq.split(fits[0], AT), check_exact=True)


def test_folds_refit_a_linearised_network(network):
    scores = uq.score(uq.fit(network, "laplace", 200), folds=3)
    truth = -0.5 * np.log(2 * np.pi * np.e) - np.log(0.05 + 0.1 * (network.data.x + 3)).mean()
    assert abs(scores.table.loc["log score", "mean"] - truth) < 3 * scores.table.loc["log score", "error"]


@pytest.mark.parametrize("method", ["deep-ensemble", "mc-dropout", "swag", "last-layer-laplace"])
def test_network_methods_do_not_apply_to_a_formula(method, sine):
    with pytest.raises(uq.NotApplicable, match="uq.Network"):
        uq.fit(uq.Model("y ~ x", sine), method)


@pytest.mark.parametrize("method", ["two-stage-bootstrap", "meanfield", "fullrank", "laplace+psis"])
def test_methods_that_do_not_apply_to_a_network(method, network):
    with pytest.raises(uq.NotApplicable):
        uq.fit(network, method, 10)


def test_a_large_network_is_left_to_the_cheap_methods(sine):
    network = uq.Network("y ~ x", sine[::10], hidden=(50, 50))
    for method in ("nuts", "laplace"):
        with pytest.raises(uq.NotApplicable, match="at most 2,000 weights"):
            uq.fit(network, method)
    fit = uq.fit(network, "deep-ensemble", 2, to_mode=True)  # whether two part is chance, so only training is judged
    assert fit.checks[0].name == "gain a row from further training" and fit.checks[0].passed


@pytest.mark.parametrize(
    ("method", "setting"),
    [
        ("deep-ensemble", {"steps": 0}),
        ("deep-ensemble", {"rate": float("nan")}),
        ("deep-ensemble", {"batch": 2.5}),
        ("deep-ensemble", {"beta": 2}),
        ("deep-ensemble", {"to_mode": "yes"}),
        ("anchored-ensemble", {"rate": 0}),
        ("mc-dropout", {"dropout": 1}),
        ("swag", {"rank": 1}),
        ("swag", {"swag_rate": -1}),
    ],
)
def test_bad_settings_are_named(method, setting, network):
    with pytest.raises(uq.InputError, match=next(iter(setting))):
        uq.fit(network, method, **setting)
