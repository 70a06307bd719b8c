"""Multilevel models against CmdStan and lme4."""

import json

import numpy as np
import pandas as pd
import pytest

import bayes_uq as uq

NAMES = ["sleepstudy", "dyestuff2", "penicillin", "pastes", "cbpp", "epil", "salamander", "toenail"]


@pytest.fixture(params=NAMES)
def case(request, shared):
    stated = json.loads((shared / "multilevel" / f"{request.param}.json").read_text())
    data = pd.read_csv(shared / "multilevel" / f"{request.param}.csv")
    return stated, lambda priors: uq.Model(stated["formula"], data, stated["family"], priors=priors)


def test_nuts_matches_cmdstan_and_passes_under_the_defaults_too(case):
    stated, model = case
    fit, theirs = uq.fit(model(stated["priors"]), draws=16_000), pd.DataFrame(stated["parameters"]).T
    ours = uq.summary(fit).loc[theirs.index]
    assert fit.passed and uq.fit(model(None)).passed
    assert ((ours["mean"] - theirs["mean"]).abs() < 0.1 * theirs["sd"]).all()
    assert ((ours["sd"] / theirs["sd"] - 1).abs() < 0.07).all()


def test_empirical_bayes_gives_lme4s_estimates(case):
    stated, model = case
    for kind in {"reml", "ml", "laplace_ml"} & stated["lme4"].keys():
        fit, theirs = uq.fit(model(None), "empirical-bayes", reml=kind != "ml"), stated["lme4"][kind]
        fixed = fit.parameters.iloc[:, : np.size(theirs["fixed"])]
        assert fit.passed and fit.settings["log_likelihood"] == pytest.approx(theirs["log_likelihood"], abs=1e-3)
        assert np.sort(fixed.mean()) == pytest.approx(np.sort(np.atleast_1d(theirs["fixed"])), rel=5e-4, abs=1e-4)
        assert np.sort(fixed.std()) == pytest.approx(np.sort(np.atleast_1d(theirs["fixed_se"])), rel=0.05)
        assert dict(fit.parameters.iloc[0][list(theirs["scales"])]) == pytest.approx(
            theirs["scales"], rel=1e-3, abs=1e-9
        )


def test_empirical_bayes_fails_its_check_under_separation():
    data = {"x": np.arange(40.0), "y": np.arange(40) > 19, "g": np.arange(40) % 5}
    assert not uq.fit(uq.Model("y ~ x + (1 | g)", data), "empirical-bayes").passed


def test_mean_field_and_laplace_apply_to_group_effects(shared):
    """Laplace's draws have the precision that differences of the gradient give, and mean-field's only its diagonal."""
    model = uq.Model("diameter ~ 1 + (1 | plate) + (1 | sample)", pd.read_csv(shared / "multilevel" / "penicillin.csv"))
    mode, steps = model.centre(), 1e-5 * np.eye(model.size)
    precision = (model.derivatives(mode - steps)[1] - model.derivatives(mode + steps)[1]) / 2e-5
    assert np.abs(model.derivatives(mode[None])[1] @ model.mode.scale).max() < 1e-3
    np.testing.assert_allclose(model.mode.scale.T @ precision @ model.mode.scale, np.eye(model.size), atol=0.03)
    assert model.mode.curvature.log_determinant == pytest.approx(np.linalg.slogdet(precision)[1], abs=0.05)
    fit = uq.fit(model, "meanfield")
    assert fit.passed and fit.draws[:, 0].std() == pytest.approx(precision[0, 0] ** -0.5, rel=0.25)
