"""A method from outside the package takes part in everything, by its traits alone."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import bayes_uq as uq
from bayes_uq.methods.nuts import nuts

HALVED = "It halves every sd."


def halved(model, draws, rng):
    z = rng.standard_normal((1, draws, model.size))
    return uq.Fit(model, model.centre() + 0.5 * z @ model.mode.scale.T, stats={"log_q": -0.5 * (z**2).sum(axis=2)})


def explain(miss):
    return [HALVED] if "too narrow" in miss.verdicts else []


@pytest.fixture(scope="module")
def line(table):
    return uq.Model("real ~ x", table, sigma="x")


def test_a_new_method_is_compared_simulated_saved_and_reported(line, tmp_path):
    uq.register_method("halved", halved, traits=uq.Traits(density=True, explain=explain))
    result = uq.compare(line, ["halved"])
    grade, fit = result.grades["halved"], result.fits["halved"]
    assert (grade.parameters, grade.predictions, grade.reasons) == ("too narrow", "too narrow", (HALVED,))
    assert HALVED in uq.report(result, tmp_path / "report.html").read_text()

    loaded = uq.load(uq.save(fit, tmp_path / "fit.nc"))
    assert loaded.traits == fit.traits
    assert uq.grade(loaded, result.reference).lines() == grade.lines()

    table = uq.simulate(line, "coverage", methods=["halved"], replicates=100, draws=400, at={"x": [0]}, cores=1).table
    covered = table.set_index("quantity").loc["mean", "coverage"]
    assert covered == pytest.approx(0.673, abs=4 * np.sqrt(0.673 * 0.327 / 100))  # P(|z| < 1.96 / 2)


def test_a_method_that_declares_nothing_claims_nothing(line):
    uq.register_method("plain", halved, draws=500)
    result = uq.compare(line, ["plain", "plain+psis"])
    assert result.fits["plain"].traits == uq.Traits(density=True)
    assert result.fits["plain+psis"].traits == uq.Traits()
    assert (result.grades["plain"].parameters, result.grades["plain"].reasons) == ("too narrow", ())
    with pytest.raises(uq.InputError, match=r"uq.Traits\(ensemble=True\)"):
        uq.register_method("plain", halved, traits={"ensemble": True})


@pytest.mark.parametrize("run", [nuts, partial(nuts, tune=200), lambda model, draws, rng: uq.fit(model, "nuts", draws)])
def test_nuts_under_another_name_is_still_nuts(line, run):
    uq.register_method("mine", run, draws=1000)
    fit = uq.fit(line, "mine")
    assert (fit.method, fit.traits) == ("mine", uq.Traits(exact=True))
    assert uq.score(fit).source == "PSIS-LOO"


def test_a_bootstrap_under_another_name_keeps_its_reasons(sine):
    from bayes_uq.methods.bootstrap import bootstrap

    uq.register_method("mine", bootstrap, draws=1000)
    model = uq.Model("y ~ poly(x, 5)", sine)
    reference = uq.fit(model)
    assert "follows the sandwich" in repr(uq.grade(uq.fit(model, "mine"), reference))
    assert "5 members are too few" in repr(uq.grade(uq.fit(model, "mine", 5), reference))


def test_a_method_that_uses_no_prior_does_not_say_that_it_matters(table):
    model = uq.Model("real ~ x", table, priors={"x": "Normal(0, 0.03)"})
    assert "The prior matters" in repr(uq.fit(model, "bootstrap", 100))
    fit = uq.fit(model, "two-stage-bootstrap", 100)
    assert "prior matters" not in repr(fit) + repr(uq.summary(fit))


def test_a_file_keeps_the_traits_of_a_method_that_is_not_registered(line, tmp_path):
    traits = uq.Traits(ensemble=True, uses_prior=False)
    fit = replace(uq.fit(line, "laplace", 50), method="gone", traits=replace(traits, explain=explain))
    assert uq.load(uq.save(fit, tmp_path / "fit.nc")).traits == traits


def test_a_file_of_version_1_gets_its_traits_back():
    assert uq.load(Path(__file__).parent / "files" / "version-1.nc").traits == uq.Traits(exact=True)
