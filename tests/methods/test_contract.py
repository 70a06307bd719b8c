"""What every method owes on every family."""

import numpy as np
import pytest
from scipy import stats

import bayes_uq as uq

BOOTSTRAPS = ["bootstrap", "two-stage-bootstrap", "bayesian-bootstrap", "parametric-bootstrap"]
METHODS = ["nuts", "laplace", "meanfield", "fullrank", "anchored-ensemble", *BOOTSTRAPS]


@pytest.fixture(scope="module")
def reference(each_model):
    return uq.fit(each_model, seed=99)


def expected_sd(method, reference):
    """What theory gives each method: the posterior's sds, unless it is known to aim at others."""
    model, values = reference.model, reference.parameters
    if method == "meanfield":  # those given all the other parameters
        return np.diag(np.linalg.inv(values.cov())) ** -0.5
    if method == "two-stage-bootstrap":  # log z^2 has the variance pi^2 / 2, where the likelihood's figure is 2
        return values.std() * np.where(values.columns.str.startswith("sigma"), np.pi / 2, 1)
    if method in ("bootstrap", "bayesian-bootstrap"):
        inverse = model.mode.scale @ model.mode.scale.T
        sandwich = inverse @ model.density.score_products(model.centre()) @ inverse
        return model.parameters(np.random.default_rng(0).multivariate_normal(model.centre(), sandwich, 20_000)).std(0)
    return values.std()


@pytest.mark.parametrize("method", [*METHODS, "laplace+psis"])
def test_contract(each_model, reference, table, method, tmp_path, monkeypatch):
    model, at, draws = each_model, table.iloc[[5, 1, 8]], 2000 if method in ("nuts", "laplace+psis") else 400
    if method == "two-stage-bootstrap" and (model.family.name != "normal" or model.se):
        with pytest.raises(uq.NotApplicable, match="only to the normal family"):
            uq.fit(model, method)
        return
    fit = uq.fit(model, method, draws, seed=1)
    assert fit.passed, fit.problems
    assert (fit.method, len(fit), fit.provenance["seed"]) == (method, draws, 1)

    summary, exact = uq.summary(fit), uq.summary(reference)
    assert tuple(summary.index) == model.parameter_names
    assert ((summary["median"] - exact["median"]).abs() < (3 if "two-stage" in method else 0.7) * exact["sd"]).all()
    error = np.hypot(summary["sd_mcse"] / summary["sd"], exact["sd_mcse"] / exact["sd"])
    apart = np.abs(np.log(summary["sd"] / expected_sd(method, reference))) - 4 * error
    # Each limit holds only as the rows grow, and 300 leave the posterior of nu far from normal.
    assert (apart < 0.01).all() if fit.traits.exact else (apart[~apart.index.str.match("nu(_|$)")] < 0.05).all(), apart

    split = uq.split(fit, at)
    assert list(split.index) == [5, 1, 8]
    assert (split["support"] == "inside").all()
    assert (split["mean_lower"] < split["mean"]).all() and (split["mean"] < split["mean_upper"]).all()
    # Under heavy tails, a small sample of squares that comes out low also understates its own error.
    count = 48_000 if model.family.heavy_tailed else 8000
    new = np.vstack([uq.predictive_draws(fit, at, seed=seed) for seed in range(count // draws)])
    if model.family.name == "student-t":  # squares have no standard error where a draw's nu is under 4
        mu, log_sigma, log_nu = model.predict_whole(fit.draws, model.new_rows(at)[0]).eta
        within = stats.t.var(np.exp(log_nu), scale=np.exp(log_sigma)).mean(axis=0)
        np.testing.assert_allclose(split["total_sd"] ** 2, within + mu.var(axis=0), rtol=1e-3)
    elif not model.family.takes_classes or len(model.family.classes) == 2:
        squares = np.square(new - split["mean"].to_numpy())
        assert (abs(squares.mean(axis=0) - split["total_sd"] ** 2) < 4 * squares.std(axis=0) / np.sqrt(count)).all()
    if not model.family.discrete:
        outside = ((new < split["new_lower"].to_numpy()) | (new > split["new_upper"].to_numpy())).mean(axis=0)
        assert (np.abs(outside - 0.05) < 4 * np.sqrt(0.05 * 0.95 / count)).all()
    assert uq.grade(fit, reference, at).predictions != "not assessable"
    assert np.isfinite(uq.score(fit, test=table.iloc[:30]).table).all(axis=None)

    loaded = uq.load(uq.save(fit, tmp_path / "fit.nc"))
    assert uq.split(loaded, at).equals(split)
    assert (repr(loaded), loaded.provenance) == (repr(fit), fit.provenance)
    np.testing.assert_array_equal(uq.predictive_draws(loaded, at, seed=3), uq.predictive_draws(fit, at, seed=3))

    monkeypatch.setenv("BAYES_UQ_CORES", "1")
    np.testing.assert_array_equal(uq.fit(model, method, draws, seed=1).theta, fit.theta)
    assert not np.array_equal(uq.fit(model, method, draws, seed=2).theta, fit.theta)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "laplce"}, "Did you mean 'laplace'"),
        ({"method": "bootstrap", "draws": 1}, "from 2 up"),
        ({"draws": 2.5}, "whole number"),
        ({"draws": 10**9}, "the limit is"),
        ({"seed": -1}, "seed"),
        ({"tune": 0}, "tune"),
        ({"target_accept": 2}, "between 0 and 1"),
        ({"method": "meanfield", "steps": 0}, "steps is a whole number"),
        ({"method": "pathfinder", "paths": "4"}, "paths is a whole number"),
        ({"members": 3}, "no setting of nuts called 'members'"),
        ({"method": "bootstrap", "psis": True}, "bootstrap has none"),
    ],
)
def test_bad_arguments_are_refused(sine_model, arguments, message):
    with pytest.raises(uq.InputError, match=message):
        uq.fit(sine_model, **arguments)


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # raised inside ArviZ
def test_arviz_reads_a_fit(sine_fit):
    import arviz as az

    tree, ours = sine_fit.datatree, uq.summary(sine_fit)
    theirs = az.summary(tree, round_to="none")
    np.testing.assert_allclose(theirs[["mean", "ess_bulk", "r_hat"]], ours[["mean", "ess_bulk", "r_hat"]], rtol=1e-6)
    assert az.loo(tree).elpd == pytest.approx(300 * uq.score(sine_fit).table.loc["log score", "mean"], abs=0.01)
    assert tree["posterior_predictive"]["y"].shape == (4, 1000, 300)
    assert not az.diagnose(tree, show_diagnostics=False)
    np.testing.assert_allclose(
        tree["sample_stats"]["lp"].to_numpy().ravel(), sine_fit.model.log_density(sine_fit.draws)
    )


def test_nutpie_itself_still_imports_after_a_fit(sine_fit):
    import nutpie

    assert callable(nutpie.sample)


def test_a_fit_prints_significant_digits_and_escapes_names(table):
    fit = uq.fit(uq.Model("real ~ `<b>`", table.assign(**{"<b>": table["x"] * 2e6})), "laplace")
    assert "e-07" in repr(fit)
    assert "<b>" not in fit._repr_html_()
    assert "&lt;b&gt;" in fit._repr_html_()
