"""Models written by hand in PyMC."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayes_uq as uq
from bayes_uq.methods.bootstrap import parametric_bootstrap

SCHOOLS = list("ABCDEFGH")
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])  # Rubin (1981)
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
FIGURES = ["mean", "aleatoric_sd", "epistemic_sd"]


def assert_same_split(one, other):
    for name in FIGURES:
        error = np.hypot(one[f"{name}_mcse"], other[f"{name}_mcse"])
        assert (error < 0.05 * other["total_sd"]).all()
        assert (np.abs(one[name] - other[name]) < 4 * error).all(), name
    assert list(one["support"]) == list(other["support"])


def sine_by_hand(sine):
    with pm.Model() as model:
        x = pm.Data("x", sine["x"].to_numpy())
        beta, gamma = pm.Flat("beta", shape=6), pm.Flat("gamma", shape=3)
        powers = x[:, None] ** np.arange(6)
        pm.Normal("y", powers @ beta, pm.math.exp(powers[:, :3] @ gamma), observed=sine["y"])
    return model


def classes_by_hand(data):
    with pm.Model() as model:
        x1, x2 = (pm.Data(name, data[name].to_numpy()) for name in ("x1", "x2"))
        p = pm.Deterministic("p", pm.math.sigmoid(pm.Flat("a") + pm.Flat("b1") * x1 + pm.Flat("b2") * x2))
        pm.Bernoulli("t", p, observed=data["t"])
    return model


@pytest.fixture(scope="module")
def classes(two_classes):
    return uq.PymcModel(classes_by_hand(two_classes))


@pytest.mark.parametrize("example", ["sine", "classes"])
def test_the_worked_examples_by_hand_give_their_formulas_posteriors_and_verdicts(example, sine, two_classes, classes):
    """The tolerance lies clear of every difference here, so that no verdict hangs on chance."""
    if example == "sine":
        at, stated = {"x": [-2, 2, 0, 4]}, sine_by_hand(sine)
        powers = " + ".join(f"I(x**{k})" for k in range(1, 6))
        formula = uq.Model(f"y ~ {powers}", sine, sigma="x + I(x**2)", priors="flat")
    else:
        at, stated = {"x1": [0, 1, 0], "x2": [0, 0, 30]}, classes
        formula = uq.Model("t ~ x1 + x2", two_classes, priors="flat")
    methods = ["laplace", "bootstrap", "meanfield"]
    draws = {"bootstrap": 4000} if example == "classes" else {}  # fewer leave its verdict inconclusive at times
    ours, theirs = (uq.compare(model, methods, at, draws=draws, tolerance=(0.5, 0.35)) for model in (stated, formula))
    np.testing.assert_allclose(*(m.parameters(m.mode.theta[None]) for m in (ours.model, formula)), atol=1e-6)
    for method in ours.fits:
        assert_same_split(ours.splits[method], theirs.splits[method])
    for method in methods:
        assert len({(r.grades[method].parameters, r.grades[method].predictions) for r in (ours, theirs)}) == 1, method
    assert ours.scores["nuts"].flagged == theirs.scores["nuts"].flagged
    assert "unseen modes cannot be ruled out" in repr(ours)


def schools(centred):
    with pm.Model(coords={"school": SCHOOLS}) as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, dims="school")
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", dims="school"), dims="school")
        pm.Normal("y", theta, ERRORS, observed=EFFECTS, dims="school")
    return model


def assert_matches_quadrature(fit):
    """Given tau, mu and theta are normal, which leaves one integral."""
    tau = np.tan((np.arange(20_000) + 0.5) / 20_000 * np.pi / 2) * 5  # equal shares of the prior
    variance = ERRORS**2 + tau[:, None] ** 2
    precision = 1 / 25 + (1 / variance).sum(axis=1)
    mu = (EFFECTS / variance).sum(axis=1) / precision
    logs = stats.norm.logpdf(EFFECTS, mu[:, None], np.sqrt(variance)).sum(axis=1) + stats.norm.logpdf(mu, 0, 5)
    weights = np.exp(logs) / np.sqrt(precision)
    shrink = ERRORS[0] ** 2 / variance[:, 0]
    first = shrink * mu + (1 - shrink) * EFFECTS[0], shrink * tau**2 + shrink**2 / precision
    table = uq.summary(fit)
    for name, (mean, spread) in {"mu": (mu, 1 / precision), "tau": (tau, 0), "theta[A]": first}.items():
        exact, row = np.average(mean, weights=weights), table.loc[name]
        sd = np.sqrt(np.average((mean - exact) ** 2 + spread, weights=weights))
        assert abs(row["mean"] - exact) < 4 * row["mean_mcse"] < 0.2 * sd
        assert abs(row["sd"] - sd) < 4 * row["sd_mcse"] < 0.2 * sd


def test_non_centred_eight_schools_matches_quadrature(tmp_path):
    fit = uq.fit(schools(centred=False), draws=8000)
    assert fit.passed
    assert_matches_quadrature(fit)
    assert list(fit.datatree["posterior"]["theta"]["school"]) == SCHOOLS
    assert fit.datatree["log_likelihood"]["y"].shape == (4, 2000, 8)
    table = uq.split(fit, {"row": [7, 0]})
    np.testing.assert_allclose(table["aleatoric_sd"], ERRORS[[7, 0]])
    with pytest.raises(uq.InputError, match="only at its training rows"):
        uq.split(fit, {"x": [1]})
    with pytest.raises(uq.InputError, match="'row' is 8, which the fit never saw"):
        uq.split(fit, {"row": [8]})


def test_centred_eight_schools_has_no_mode_and_nuts_fails_in_its_funnel():
    result = uq.compare(schools(centred=True), ["laplace", "bootstrap"], settings={"nuts": {"retry": False}})
    assert all("no usable mode" in result.skipped[name] for name in ("laplace", "bootstrap"))
    assert not result.reference.passed
    assert "NUTS FAILED" in repr(result)


def test_modes_at_minus_ten_and_ten_are_caught():
    with pm.Model() as model:
        pm.NormalMixture("x", [0.5, 0.5], [-10, 10], 1, initval=10)
    result = uq.compare(model)
    assert sorted(round(float(mode.theta[0])) for mode in result.model.density.modes) == [-10, 10]
    assert any("modes that each chain visited" in problem for problem in result.reference.problems)
    assert result.grades["laplace"].parameters == "not assessable"
    assert "no observed variable" in result.skipped["bootstrap"]


def test_discrete_unknowns_are_refused():
    with pm.Model() as model:
        pm.Normal("y", pm.Poisson("k", 3), observed=[1.0, 2.0])
    with pytest.raises(uq.InputError, match="discrete unknowns 'k'"):
        uq.fit(model)


def test_rows_that_cannot_be_weighted_leave_the_other_methods():
    with pm.Model() as model:
        pm.MvNormal("y", pm.Normal("mu", 0, 10) * np.ones(3), np.eye(3) + 1, observed=[1.0, 2.0, 3.0])
    result = uq.compare(model)
    assert "one joint density" in result.skipped["bootstrap"]
    assert (result.grades["laplace"].parameters, result.grades["laplace"].predictions) == ("agrees", "not assessable")


def test_a_hierarchical_model_predicts_for_its_groups_and_resamples_them():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(12), 20)
    y = rng.normal(size=12)[group] + rng.normal(size=240)
    with pm.Model() as stated:
        index = pm.Data("group", group)
        pm.Normal("y", pm.Normal("mu", 0, 10) + pm.ZeroSumNormal("effect", 1e-3, shape=12)[index], 1, observed=y)
    model = uq.PymcModel(stated)
    rows, groups = (uq.summary(uq.fit(model, "bootstrap", groups=by)).loc["mu"] for by in (None, "group"))
    assert abs(rows["sd"] - y.std() / np.sqrt(240)) < 4 * rows["sd_mcse"]
    assert abs(groups["sd"] - y.reshape(12, 20).mean(axis=1).std() / np.sqrt(12)) < 4 * groups["sd_mcse"]
    fit = uq.fit(model, "laplace", 100)
    assert list(uq.split(fit, {"group": [3]})["support"]) == ["inside"]
    with pytest.raises(uq.InputError, match="'group' is 12, which the fit never saw"):
        uq.split(fit, {"group": [12]})


def test_a_predictor_that_reads_the_other_rows_is_not_followed(table):
    with pm.Model() as model:
        x = pm.Data("x", table["x"].to_numpy())
        pm.Normal("y", pm.Normal("b") * (x - x.mean()), 1, observed=table["real"])
    with pytest.raises(uq.InputError, match="only at its training rows"):
        uq.split(uq.fit(model, "laplace", 10), {"x": [1.0]})


LIKELIHOODS = {
    "student-t": lambda eta, s, t: pm.StudentT("y", nu=s + 3, mu=eta, sigma=s, observed=t["heavy"]),
    "lognormal": lambda eta, s, t: pm.LogNormal("y", eta, s, observed=t["size"]),
    "gamma": lambda eta, s, t: pm.Gamma("y", mu=pm.math.exp(eta), sigma=s, observed=t["wait"]),
    "binomial": lambda eta, s, t: pm.Binomial("y", pm.Data("n", t["n"].to_numpy()), logit_p=eta, observed=t["hits"]),
    "negative-binomial": lambda eta, s, t: pm.NegativeBinomial("y", pm.math.exp(eta), s, observed=t["burst"]),
    "categorical": lambda eta, s, t: pm.Categorical("y", logit_p=eta[:, None] * np.arange(3), observed=t["hits"] % 3),
    "WeibullBeta": lambda eta, s, t: pm.Weibull("y", s, pm.math.exp(eta), observed=t["wait"]),
}


@pytest.mark.parametrize("family", LIKELIHOODS)
def test_other_likelihoods_are_followed_to_new_rows(table, family):
    """Wrapping checks each one's log density against PyMC's, and gives up predictions if they differ."""
    with pm.Model() as model:
        eta = pm.Normal("a") + pm.Normal("b") * pm.Data("x", table["x"].to_numpy())
        LIKELIHOODS[family](eta, pm.Gamma("s", 2, 1), table)
    fit = uq.fit(model, "laplace", 200)
    assert fit.model.family.name == family
    assert (uq.split(fit, {"x": [0, 1], "n": 5})["total_sd"] > 0).all()


def test_a_saved_fit_predicts_again_once_its_model_is_named(classes, two_classes, tmp_path):
    fit, at = uq.fit(classes, draws=400), {"x1": [0.3], "x2": [1]}
    path = uq.save(fit, tmp_path / "fit.nc")
    assert uq.split(uq.load(path, model=classes_by_hand(two_classes)), at).equals(uq.split(fit, at))
    with pytest.raises(uq.InputError, match="Name that model"):
        uq.load(path)
    with pytest.raises(uq.InputError, match="not the one that was fitted"):
        uq.load(path, model=classes_by_hand(two_classes.assign(x1=-two_classes["x1"])))


def test_folds_and_the_parametric_bootstrap_work_through_the_compiled_data(classes, two_classes):
    formula = uq.Model("t ~ x1 + x2", two_classes, priors="flat")
    ours, theirs = (parametric_bootstrap(m, 50, np.random.default_rng(0)).parameters for m in (classes, formula))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    ours, theirs = (uq.score(uq.fit(model), folds=3).table["mean"] for model in (classes, formula))
    np.testing.assert_allclose(ours, theirs, atol=4 * 0.1 / np.sqrt(4000))


def test_any_continuous_pymc_distribution_serves_as_a_prior(table, tmp_path):
    """With flat priors on the rest and known noise, a bounded prior cuts the slope's normal posterior."""
    data = table.iloc[:30].assign(se=1.0)
    design = np.column_stack([np.ones(30), data["x"]])
    slope, sd = np.linalg.lstsq(design, data["real"])[0][1], np.sqrt(np.linalg.inv(design.T @ design)[1, 1])
    priors = {"*": "Flat", "x": f"Uniform({slope - sd / 2}, {slope + 3 * sd})"}
    fit = uq.fit(uq.Model("real ~ x", data, se="se", sigma="0", priors=priors))
    row, exact = uq.summary(fit).loc["x"], stats.truncnorm(-0.5, 3, slope, sd)
    assert fit.passed
    assert abs(row["mean"] - exact.mean()) < 4 * row["mean_mcse"] < 0.2 * sd
    assert abs(row["sd"] - exact.std()) < 4 * row["sd_mcse"] < 0.2 * sd
    assert uq.split(uq.load(uq.save(fit, tmp_path / "fit.nc"))).equals(uq.split(fit))


def test_a_prior_fitted_through_pymc_gives_what_the_kernel_gives(table):
    """Normal(tau=) is new to the kernel, but it is the same prior."""
    models = [uq.Model("real ~ x + g", table, priors={"x": text}) for text in ("Normal(0, tau=100)", "Normal(0, 0.1)")]
    assert "through PyMC" in repr(models[0])
    for method in ("nuts", "meanfield", "bootstrap"):
        assert_same_split(*(uq.split(uq.fit(model, method)) for model in models))


def test_pathfinder_fits_formulas_and_pymc_models(classes, classes_model):
    for model in (classes, classes_model):
        fit, exact = uq.fit(model, "pathfinder", 1000), uq.summary(uq.fit(model))
        assert ((uq.summary(fit)["mean"] - exact["mean"]).abs() < 0.5 * exact["sd"]).all()
        assert (uq.summary(fit)["sd"] / exact["sd"]).between(0.7, 1.3).all()
    np.testing.assert_array_equal(uq.fit(classes_model, "pathfinder", 1000).theta, fit.theta)


def test_a_pymc_model_takes_part_in_a_simulation_study(classes):
    result = uq.simulate(classes, "ensemble-size", methods=["bootstrap"], sizes=[5], replicates=20, cores=1)
    assert (result.replicates["status"] == "ok").all()
    assert (result.table["relative_bias"] < 0.1).all()


def test_a_networks_draws_come_back_from_its_pymc_form(sine):
    network = uq.Network("y ~ x", sine, hidden=(3,))
    theta, stated = network.density.sample_prior(2, np.random.default_rng(0)), network.to_pymc()
    arrays = [part for layer in network.perceptron.layers(theta) for part in layer]
    values = {rv.name: array for rv, array in zip(stated.free_RVs, arrays, strict=True)}
    np.testing.assert_array_equal(network.from_pymc(values), theta)


def test_a_learnt_group_distribution_does_not_count_as_the_prior():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(30), 20)
    with pm.Model() as model:
        effects = pm.Normal("effect", 0, pm.HalfNormal("spread", 10), shape=30)
        pm.Normal("y", effects[group], 1, observed=rng.normal(size=30)[group] + rng.normal(size=600))
    result = uq.compare(model, [])
    assert result.reference.passed
    assert not any("The prior matters" in note for note in result.prior_notes)


def test_a_fraction_is_not_cut_to_fit_data_of_integers():
    with pm.Model() as model:
        dose = pm.Data("dose", np.arange(30))
        pm.Normal("y", pm.Normal("b") * dose, 1, observed=np.arange(30) + np.cos(np.arange(30)))
    with pytest.raises(uq.InputError, match="'dose' is pm.Data of integers"):
        uq.split(uq.fit(model, "laplace", 10), {"dose": [2.5]})
