"""NUTS and the mode against answers computed elsewhere."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_uq as uq

POSTERIORDB = [
    "diamonds-diamonds",
    "earnings-earn_height",
    "earnings-logearn_interaction",
    "kidiq-kidscore_interaction",
    "kidiq-kidscore_momhs",
    "kidiq-kidscore_momhsiq",
    "kidiq-kidscore_momiq",
    "kilpisjarvi_mod-kilpisjarvi",
    "mesquite-logmesquite",
    "mesquite-mesquite",
    "sblrc-blr",
]
PRIOR_TEXTS = {
    "flat": "Flat",
    "normal": "Normal({mean}, {sd})",
    "student_t": "StudentT({df}, {loc}, {scale})",
    "half_normal": "HalfNormal({sd})",
    "half_cauchy": "HalfCauchy({scale})",
    "half_student_t": "HalfStudentT({df}, {scale})",
}


def split_case(shared, name, priors):
    case = json.loads((shared / "splits.json").read_text())[name]
    model = uq.Model(
        case["formula"], uq.read_table(shared / case["data"]), case["family"], sigma=case.get("sigma"), priors=priors
    )
    fit = uq.fit(model, draws=20_000)
    assert fit.passed
    return case, uq.split(fit, case["at"], intervals=False)


@pytest.mark.parametrize("name", ["sine", "two_classes", "abdom", "lidar", "wells"])
def test_flat_priors_give_the_reference_splits(shared, name):
    case, table = split_case(shared, name, "flat")
    for figure in ("mean", "aleatoric_sd", "epistemic_sd"):
        exact, error = np.array(case[figure]), table[f"{figure}_mcse"]
        rounding = 0.5 * 10 ** (np.floor(np.log10(np.abs(exact))) - 3)
        own = 0.003 * np.array(case["epistemic_sd"] if figure == "mean" else exact)
        assert (error < 0.02 * table["total_sd"]).all()
        assert (np.abs(table[figure] - exact) < 4 * error + own + rounding).all(), figure


def test_default_priors_move_the_sine_sds_by_under_five_percent(shared):
    case, table = split_case(shared, "sine", None)
    for figure in ("aleatoric_sd", "epistemic_sd"):
        np.testing.assert_allclose(table[figure], case[figure], rtol=0.05)


def assert_matches(fit, means, sds):
    table = uq.summary(fit).iloc[: len(means)]
    assert fit.passed
    assert (np.abs(table["mean"] - means) < 0.1 * np.array(sds)).all()
    np.testing.assert_allclose(table["sd"], sds, rtol=0.07)


def test_every_posteriordb_case_is_listed(shared):
    assert sorted(path.stem for path in (shared / "posteriordb").glob("*.json")) == POSTERIORDB


@pytest.mark.parametrize("name", POSTERIORDB)
def test_posteriordb(shared, name):
    case = json.loads((shared / "posteriordb" / f"{name}.json").read_text())
    data = uq.read_table(shared / "posteriordb" / case["data"])
    if case.get("center_predictors"):
        data = (data - data.mean()).assign(y=data["y"])
    stated = {
        key: case["priors"][part] for key, part in [("Intercept", "intercept"), ("*", "coefficients"), ("sigma",) * 2]
    }
    priors = {key: PRIOR_TEXTS[prior["dist"]].format(**prior) for key, prior in stated.items() if prior}
    priors["sigma"] = priors["sigma"].replace("Flat", "HalfFlat")
    fit = uq.fit(uq.Model(case["formula"], data, "normal", priors=priors), draws=8000)
    exact = pd.DataFrame(case["parameters"]).T.loc[list(fit.model.parameter_names)]
    assert_matches(fit, exact["mean"].to_numpy(float), exact["sd"].to_numpy(float))


@pytest.mark.parametrize("name", ["pontius", "longley", "filip"])
def test_nist(shared, name):
    case = json.loads((shared / "nist" / f"{name}.json").read_text())
    model = uq.Model(case["formula"], uq.read_table(shared / "nist" / case["data"]), priors="flat")
    exact, free = pd.DataFrame(case["parameters"]).T, case["residual_df"]
    np.testing.assert_allclose(model.parameters(model.mode.theta[None])[0, :-1], exact["estimate"], rtol=1e-6)
    assert_matches(
        uq.fit(model, draws=8000), exact["estimate"].to_numpy(), exact["sd"].to_numpy() * np.sqrt(free / (free - 2))
    )


def test_six_rows_give_the_closed_form_student_t_intervals():
    x, y = np.arange(6.0), np.array([0.1, 1.3, 1.7, 3.4, 3.9, 5.2])
    fit = uq.fit(uq.Model("y ~ x", {"x": x, "y": y}, priors="flat"), draws=40_000)
    line, row = stats.linregress(x, y), uq.split(fit, {"x": [8]}).iloc[0]
    s2, leverage = np.sum((y - line.intercept - line.slope * x) ** 2) / 4, 1 / 6 + 5.5**2 / 17.5
    assert fit.passed
    for kind, variance in {"mean": s2 * leverage, "new": s2 * (1 + leverage)}.items():
        exact = stats.t(4, line.intercept + 8 * line.slope, np.sqrt(variance))
        error = np.sqrt(0.025 * 0.975 / uq.summary(fit)["ess_tail"].min())
        assert exact.cdf([row[f"{kind}_lower"], row[f"{kind}_upper"]]) == pytest.approx([0.025, 0.975], abs=4 * error)


def test_laplace_includes_the_jacobian():
    """A uniform prior on p is logistic on the logit, so 6 successes in 9 centre at 7/11, and NUTS gives Beta(7, 4)."""
    model = uq.Model("y ~ 1", {"y": [1] * 6 + [0] * 3}, priors={"Intercept": "Logistic(0, 1)"})
    assert model.parameters(model.mode.theta[None])[0, 0] == pytest.approx(np.log(7 / 4))
    row = uq.split(uq.fit(model)).iloc[0]
    assert abs(row["mean"] - 7 / 11) < 4 * row["mean_mcse"]
    assert abs(row["epistemic_sd"] - stats.beta(7, 4).std()) < 4 * row["epistemic_sd_mcse"] < 0.02
