from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytest

import bayes_uq as uq
from bayes_uq.methods import pymc_nuts
from bayes_uq.native import sampler

SHORT = {"draws": 40, "tune": 30}


@pytest.fixture(scope="module")
def line(table):
    return uq.Model("real ~ x", table.iloc[:40])


def test_it_checks_and_serves_as_nuts_does(line, capfd):
    fit, fast = uq.fit(line, "pymc-nuts", tune=300), uq.fit(line)
    assert capfd.readouterr() == ("", "")
    assert fit.passed and [check.name for check in fit.checks] == [check.name for check in fast.checks]
    grade = uq.grade(fast, fit)
    assert (grade.parameters, grade.predictions, grade.reasons) == ("agrees", "agrees", ())
    assert uq.score(fit).source == "PSIS-LOO"


def test_a_pymc_model_gets_its_conjugate_posterior():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1), observed=[3, 1, 4])
    row = uq.summary(uq.fit(model, "pymc-nuts", 2000, tune=200)).loc["rate"]
    assert row["mean_mcse"] < 0.05 * row["sd"]
    assert abs(row["mean"] - 10 / 4) < 4 * row["mean_mcse"]
    assert abs(row["sd"] - np.sqrt(10) / 4) < 4 * row["sd_mcse"]


def test_a_networks_draws_have_the_density_that_pymc_recorded(table):
    fit = uq.fit(uq.Network("yes ~ x", table.iloc[:20], hidden=2), "pymc-nuts", **SHORT, max_depth=3)
    assert np.ptp(fit.stats["lp"].ravel() - fit.model.log_density(fit.draws)) < 1e-6 < np.ptp(fit.stats["lp"])
    assert not fit.passed and fit.stats["tree_depth"].max() <= 3


def test_a_seed_gives_the_same_draws(line):
    first, again, other = (uq.fit(line, "pymc-nuts", seed=seed, **SHORT).theta for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_nuts_falls_back_on_it(line, monkeypatch):
    monkeypatch.setattr(sampler, "_library", SimpleNamespace)
    fit = uq.fit(line, **SHORT)
    assert (fit.method, len(fit), fit.traits.exact) == ("nuts", 40, True)
    assert "nutpie is not as expected" in fit.notes[0] and "PyMC's own sampler ran" in fit.notes[0]


@pytest.mark.parametrize("at", [5, 155])
def test_ctrl_c_stops_every_chain(line, monkeypatch, at):
    from contextlib import nullcontext

    seen = []

    def update(done):
        seen.append(done)
        if done == at:
            raise KeyboardInterrupt

    monkeypatch.setattr(pymc_nuts, "progress", lambda *_: nullcontext(update))
    with pytest.raises(KeyboardInterrupt):
        uq.fit(line, "pymc-nuts", **SHORT)
    assert seen[-1] == at
