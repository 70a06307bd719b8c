"""Ordinal, beta, Weibull, zero-inflated and censored outcomes, and other links, against R's fits."""

import json

import numpy as np
import pandas as pd
import pytest

import bayes_uq as uq

# The formula, the family and the options.
IN_R = {
    "weibull": ("time ~ age + sex", "weibull", {"right_censored": "died == 0"}),
    "lognormal": ("time ~ age + sex", "lognormal", {"right_censored": "died == 0"}),
    "tobit": ("durable ~ age + quant", None, {"left_censored": "durable <= 0"}),
    "ordinal": ("rating ~ temp + contact", "ordinal", {}),
    "zero_inflated": ("art ~ kid5 + phd + ment", "zero-inflated-negative-binomial", {"formulas": {"zero": "ment"}}),
    "beta": ("food / income ~ income + persons", "beta", {"formulas": {"phi": "persons"}}),
    "probit": ("low ~ age + lwt + smoke", None, {"link": "probit"}),
    "cloglog": ("low ~ age + lwt + smoke", None, {"link": "cloglog"}),
}


@pytest.mark.parametrize("case", IN_R)
def test_the_flat_mode_and_the_log_likelihood_are_rs(shared, case):
    answer = json.loads((shared / "families" / "reference.json").read_text())[case]
    formula, family, options = IN_R[case]
    model = uq.Model(formula, pd.read_csv(shared / "families" / answer["data"]), family, priors="flat", **options)
    mode, steps = model.mode.theta, 1e-6 * np.eye(model.size)
    ours = pd.Series(model.parameters(mode[None])[0], model.parameter_names)
    theirs, scale = ours.copy(), ours.index.isin(["sigma", "alpha"])
    theirs[~scale] = answer["coefficients"]
    theirs[scale] = answer.get("alpha") or answer.get("scale", 1) ** (-1 if case == "weibull" else 1)
    assert (np.abs(ours - theirs)[~scale] < 0.05 * np.array(answer["se"])).all()
    np.testing.assert_allclose(ours[scale], theirs[scale], rtol=0.01)
    slopes = (model.parameters(mode + steps) - ours.to_numpy()).T / 1e-6
    theta = mode + np.linalg.solve(slopes, theirs - ours)
    np.testing.assert_allclose(model.parameters(theta[None])[0], theirs, rtol=1e-4)
    ((_, predictive),) = model.predict(theta[None], model.data)
    assert predictive.log_density(model.y).sum() == pytest.approx(answer["log_likelihood"], abs=1e-3)
    at_theta = model.log_density(theta[None]) - model.density.log_prior(theta[None])
    assert at_theta[0] == pytest.approx(answer["log_likelihood"], abs=1e-3)
