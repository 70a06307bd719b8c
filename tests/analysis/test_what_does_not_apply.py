"""A question without an answer is refused in words, and a sentence is said only where it is true."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayes_uq as uq
from bayes_uq.analysis.findings import caveats, reference_line
from bayes_uq.analysis.support import support
from bayes_uq.fits.checks import at_most
from bayes_uq.native import sampler


@pytest.fixture(scope="module")
def model(table):
    return uq.Model("real ~ x", table.iloc[:40], priors={"x": "Normal(0, 0.05)"})


def test_draws_that_do_not_vary_refuse_power_scaling(model):
    fit = uq.fit(model, draws=400)
    tied = replace(fit, theta=np.tile(fit.theta[:1, :1], (4, 100, 1)), stats={})
    with pytest.raises(uq.NotApplicable, match="cannot be reweighted"):
        uq.prior_sensitivity(tied)


def test_only_a_method_that_uses_the_prior_is_told_that_it_matters(model):
    result = uq.compare(model, ["laplace"])
    assert result.prior_notes and set(result.prior_notes) <= set(caveats(result, "laplace"))
    fits = {**result.fits, "laplace": replace(result.fits["laplace"], traits=uq.Traits(uses_prior=False))}
    assert not set(result.prior_notes) & set(caveats(replace(result, fits=fits), "laplace"))


def test_an_exact_method_is_credited_with_its_own_checks_alone(model):
    fit = replace(uq.fit(model, "laplace", 100), traits=uq.Traits(exact=True), checks=())
    assert "taken on trust" in reference_line(fit)
    assert "passed its checks, so" in reference_line(replace(fit, checks=(at_most("rejections", 0, 1),)))


def test_a_panic_of_the_sampler_is_a_refusal(model, monkeypatch):
    class PanicException(BaseException):
        pass

    def panic():
        raise PanicException("Invalid initial point\nbacktrace")

    monkeypatch.setattr(sampler, "_library", panic)
    with pytest.raises(uq.NotApplicable, match="could not run on this model: Invalid initial point$"):
        uq.fit(model)


@pytest.mark.parametrize("levels", [["u", "v"], [0, 1]])
def test_a_combination_that_no_row_has_is_inside_only_where_nothing_interacts(levels):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": list("abc") * 20, "h": levels * 30} | {name: rng.normal(size=60) for name in "wxyz"})
    seen, at = data[(data["g"] != "a") | (data["h"] != levels[0])], data.iloc[:6].assign(w=0, x=0, z=0)

    def judged(model):
        return support(model, model.new_rows(at)[0]).tolist()

    assert judged(uq.Model("y ~ g + h + w + x + z", seen)) == ["inside"] * 6
    assert judged(uq.Model("y ~ g * h + w + x + z", seen)) == ["gap"] + ["inside"] * 5
    assert judged(uq.Model("y ~ g + h + w + x + z", seen, sigma="g * h")) == ["gap"] + ["inside"] * 5
    assert judged(uq.Network("y ~ g + C(h) + w + x + z", seen)) == ["gap"] + ["inside"] * 5


@pytest.fixture(scope="module")
def outside(model):
    """Another tool's draws of the model's parameters, three times too wide."""
    draws = uq.fit(model, "laplace", 2000).parameters
    return uq.read_draws((3 * draws - 2 * draws.mean()).assign(chain=np.repeat([1, 2, 3, 4], 500)))


def test_draws_alone_refuse_what_takes_their_model(model, outside, tmp_path):
    for ask in (
        lambda: uq.rank_models({"ours": model, "theirs": outside}),
        lambda: uq.prior_sensitivity(outside),
        lambda: uq.save(outside, tmp_path / "fit.nc"),
        lambda: outside.to_datatree(10),
        lambda: uq.split(outside, {"x": [0]}),
        lambda: uq.score(outside),
    ):
        with pytest.raises(uq.NotApplicable):
            ask()


def test_draws_alone_are_reported_and_propagated(outside, tmp_path):
    assert "Intercept" in uq.report(outside, tmp_path / "report.html").read_text()
    assert "a fit by" in repr(uq.propagate("2 * a", {"a": uq.parameter_of(outside, "x")}))


@pytest.mark.parametrize("method", ["laplace", "meanfield", "bootstrap", "parametric-bootstrap"])
def test_our_methods_get_an_adverse_grade_against_draws_alone(model, outside, method):
    assert uq.grade(uq.fit(model, method), outside).parameters == "too narrow"
