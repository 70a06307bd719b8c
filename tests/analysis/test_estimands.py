from dataclasses import replace

import numpy as np
import pytest

import bayes_uq as uq
from bayes_uq.analysis.estimands import LinearPredictor, MeanResponse, NoiseVariance


def new_observations(fit, rows):
    return next(fit.predict(rows))[1].sample(np.random.default_rng(0))


def test_predictions_follow_from_the_parameters(table):
    fit = uq.fit(uq.Model("count ~ x", table, "poisson"), "laplace")
    where = fit.model.family, fit.model.new_rows({"x": [0, 2]})[0], ["a", "b"]
    eta = fit.parameters.to_numpy() @ [[1, 1], [0, 2]]
    for kind, expected in {LinearPredictor: eta, MeanResponse: np.exp(eta), NoiseVariance: np.exp(eta)}.items():
        np.testing.assert_allclose(kind(*where).values(fit), expected)
    z = (new_observations(fit, where[1]) - np.exp(eta)) / np.exp(eta / 2)
    np.testing.assert_allclose([z.mean(axis=0), z.std(axis=0) - 1], 0, atol=4 / np.sqrt(len(fit)))
    assert MeanResponse(*where).names == ["the mean at a", "the mean at b"]


def test_each_class_at_each_row_has_its_own_name(table):
    fit = uq.fit(uq.Model("kind ~ x", table), "laplace")
    where = fit.model.family, fit.model.new_rows({"x": [-2, 2]})[0], ["low", "high"]
    means = dict(zip(MeanResponse(*where).names, MeanResponse(*where).values(fit).mean(axis=0), strict=True))
    assert means["the probability of q at high"] > 0.7 > 0.2 > means["the probability of q at low"]
    shares = np.hstack([np.mean(new_observations(fit, where[1]) == k, axis=0) for k in range(3)])
    np.testing.assert_allclose(shares, list(means.values()), atol=0.032)


class Slope(uq.Estimand):
    title, names = "the slope of x2", ["x2"]

    def values(self, fit):
        return fit.parameters[["x2"]].to_numpy()


def test_an_estimand_gets_its_own_verdict(classes_model, classes_fit):
    fit = uq.fit(classes_model, seed=1)
    moved = replace(fit, theta=fit.theta + classes_model.user_axes()[1][:, 0])  # only the intercept
    grade = uq.grade(moved, classes_fit, estimands=[Slope()])
    assert grade.verdicts == dict.fromkeys(["parameters", "joint", "predictions"], "shifted") | {Slope.title: "agrees"}
    assert list(grade.evidence("the slope of x2")["measure"]) == ["mean shift", "sd ratio"]
    assert grade.evidence("parameters") is grade.parameter_evidence and len(grade.parameter_evidence) > 6
    assert "the slope of x2: agrees" in repr(grade) and "the slope of x2: agrees" in grade._repr_html_()
    with pytest.raises(uq.InputError, match="no verdict on 'slope'"):
        grade.evidence("slope")
