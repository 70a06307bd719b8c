"""Verdicts with a size, that settle, on the user's own estimands, and the recommendation that they lead to."""

import json
import re
import runpy
from functools import partial
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri

import bayes_uq as uq
from bayes_uq.analysis.comparison import assemble
from bayes_uq.analysis.findings import CHOICE
from bayes_uq.analysis.grading import settling
from bayes_uq.analysis.grading.evidence import ADVERSE
from bayes_uq.fits.checks import at_most
from bayes_uq.methods import registry
from bayes_uq.methods.nuts import nuts

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
AT = {"a": [1.0], "b": [0.0], "c": [0.0], "se": [1.0]}


@pytest.fixture(scope="module")
def normal():
    """A posterior of three independent standard normals about 0."""
    x = np.linalg.qr(np.random.default_rng(0).normal(size=(30, 4)))[0]
    data = pd.DataFrame(x[:, :3], columns=list("abc")).assign(y=x[:, 3], se=1.0)
    return uq.Model("y ~ 0 + a + b + c", data, se="se", sigma="0", priors="flat")


def gaussian(model, draws, rng, shift=0.0, scale=1.0, **fields):
    """`shift` and `scale` are those of the parameters, and `scale` may be a matrix."""
    z = rng.standard_normal((1, draws, 3))
    values = shift + (z @ scale if np.ndim(scale) == 2 else z * scale)
    return uq.Fit(model, values @ model.user_axes()[1].T, **fields)


def graded(model, estimands=(), draws=4000, seed=0, **error):
    rng = np.random.default_rng(seed)
    return uq.grade(gaussian(model, draws, rng, **error), gaussian(model, 4000, rng), AT, estimands=estimands)


def compared(model, errors, **options):
    for name, error in errors.items():
        uq.register_method(name, partial(gaussian, **error))
    return uq.compare(model, list(errors), AT, **options)


@pytest.mark.parametrize(("shift", "scale"), [(0.5, 1), (2, 1), (0, 0.5), (0, 1.3), (28, 1)])
def test_a_verdict_says_what_the_interval_holds(normal, shift, scale):
    grade = graded(normal, draws=40_000, shift=np.array([shift, 0, 0]), scale=np.array([scale, 1, 1]))
    exact = ndtr(shift + 1.96 * scale) - ndtr(shift - 1.96 * scale)
    for title in ("parameters", "joint", "predictions"):
        assert grade.verdicts[title] in ADVERSE
        assert grade.holds[title] == pytest.approx(exact, abs=4 * 0.5 / np.sqrt(2000))
        said = re.search(r"95% interval holds ([\d.]+)% of the posterior", grade.worst[title])[1]
        assert float(said) / 100 == pytest.approx(grade.holds[title], abs=0.005)
    assert grade.worst["parameters"].endswith("all but a agree") and "(mostly a)" in grade.worst["joint"]


def test_a_direction_is_named_by_its_parameters(normal):
    grade = graded(normal, scale=np.linalg.cholesky([[1, 0, 0], [0, 1, 0.6], [0, 0.6, 1]]).T)
    assert (grade.parameters, grade.joint) == ("agrees", "too narrow")
    assert re.search(r"a direction \(combining (b and c|c and b)\)", grade.worst["joint"])


def test_the_coefficients_are_said_to_agree_only_where_they_do(table):
    model = uq.Model("real ~ x + g", table.iloc[:45])
    reference, laplace = uq.fit(model, draws=16_000), uq.fit(model, "laplace", 16_000)
    said = uq.grade(laplace, reference).worst["parameters"]
    assert said.startswith("sigma is") and said.endswith("the coefficients agree")
    moved = uq.Fit(model, laplace.theta + 0.4 * laplace.parameters["x"].std() * model.user_axes()[1][:, 1])
    assert "coefficients" not in uq.grade(moved, reference).worst["parameters"]


def test_a_probability_is_judged_as_the_shift_that_would_make_it(normal):
    asked = ["a > 0", "a > 1.645", "a > 9", "a > -9"]
    assert set(graded(normal, asked, 16_000).verdicts.values()) == {"agrees"}
    grade = graded(normal, asked, shift=0.6)
    assert [grade.verdicts[title] for title in asked] == ["shifted", "shifted", "agrees", "agrees"]
    (row,) = grade.evidence("a > 0").itertuples()
    assert abs(row.value - ndtri(0.005 + 0.99 * ndtr(0.6))) < 4 * row.error < 0.15
    assert graded(normal, ["a > 5"], scale=3).verdicts["a > 5"] == "shifted"  # 0.05, where the posterior has none


def test_a_few_members_raise_no_alarm_on_a_probability(normal):
    asked = [f"a > {limit}" for limit in (0, 1.3, 2.5, 9)]
    grades = [graded(normal, asked, 20, seed) for seed in range(15)]
    found = [grade.verdicts[title] for grade in grades for title in asked]
    assert "agrees" not in found and sum(verdict in ADVERSE for verdict in found) <= 3


@pytest.mark.parametrize("text", ["exp(3 * a)", "1 / (a + 2)", "log(a + 2.5)"])
def test_an_estimand_without_a_usable_sd_still_gets_a_verdict(normal, text):
    assert graded(normal, [text]).verdicts[text] == "agrees"
    grade = graded(normal, [text], scale=0.5)
    assert grade.verdicts[text] == "too narrow"
    assert graded(normal, ["exp(3 * a)"], shift=20).verdicts["exp(3 * a)"] == "shifted"


def test_a_long_tail_that_is_lost_counts_on_its_own_scale(normal):
    rng = np.random.default_rng(0)
    exact = uq.Fit(normal, rng.choice([1, 9], (1, 40_000, 3), p=[0.97, 0.03]) * gaussian(normal, 40_000, rng).theta)
    assert uq.grade(gaussian(normal, 4000, rng), exact, AT).parameters == "too narrow"
    assert uq.grade(exact.thinned(4000), exact, AT).parameters == "agrees"


def test_only_a_verdict_that_needs_them_gets_more_draws(normal):
    result = compared(normal, {"exact": {}, "far": {"shift": 1.0}})
    assert [len(fit) for fit in result.fits.values()] == [4000] * 3 and "To settle" not in repr(result)
    result = compared(normal, {"near": {"shift": np.array([0.21, 0, 0])}, "far": {"shift": 1.0}})
    assert set(result.grades["near"].verdicts.values()) == {"agrees"}
    assert len(result.fits["near"]) > 4000 == len(result.fits["far"])
    assert f"near with {len(result.fits['near']):,} draws" in repr(result)


@pytest.fixture(scope="module")
def edge(normal):
    return compared(normal, {"edge": {"shift": np.array([0.25, 0, 0]), "counts": {"passes": 1}}}, estimands=["b"])


def test_an_error_at_the_tolerance_is_borderline(edge):
    grade = edge.grades["edge"]
    assert (grade.parameters, grade.verdicts["b"], grade.draws_needed) == ("borderline", "agrees", None)
    assert grade.parameter_evidence["error"].max() < 0.008 and "interval holds" in grade.worst["parameters"]


def test_what_is_kept_is_what_was_graded(normal, edge, tmp_path):
    reference = edge.reference
    assert len(reference) > 4000
    np.testing.assert_array_equal(reference.theta, uq.fit(normal, draws=len(reference)).theta)
    pd.testing.assert_frame_equal(edge.splits["nuts"], uq.split(reference, AT))
    pd.testing.assert_frame_equal(edge.scores["nuts"].table, uq.score(reference).table)
    loaded = [uq.load(uq.save(fit, tmp_path / f"{name}.nc")) for name, fit in edge.fits.items()]
    again = assemble(loaded, AT, estimands=["b"])
    assert again.grades["edge"].lines() == edge.grades["edge"].lines() and again.findings() == edge.findings()
    with az.from_netcdf(tmp_path / "nuts.nc") as tree:
        kept = tree["posterior"].to_dataset().sel(draw=tree["log_likelihood"]["draw"])
        mean = sum(kept[name].to_numpy()[..., None] * normal.data[name].to_numpy() for name in "abc")
        expected = -0.5 * np.square(normal.y - mean) - 0.5 * np.log(2 * np.pi)
        assert tree["posterior"].sizes["draw"] * 4 == len(reference) and expected.shape == (4, 1000, 30)
        np.testing.assert_allclose(tree["log_likelihood"]["y"], expected, atol=1e-5)


def test_draws_that_the_user_fixed_stay(normal):
    errors = {"edge": {"shift": np.array([0.25, 0, 0])}}
    for draws in (2000, {"edge": 4000}):
        result = compared(normal, errors, draws=draws)
        assert {len(fit) for fit in result.fits.values()} == {2000 if draws == 2000 else 4000}
        assert "borderline" not in result.grades["edge"].verdicts.values()
    assert len(compared(normal, errors, draws={"nuts": 4000}).reference) == 4000
    rows = np.random.default_rng(0).integers(0, 30, (20, 30))
    assert len(uq.compare(normal, ["bootstrap"], settings={"bootstrap": {"resamples": rows}}).fits["bootstrap"]) == 20


def test_a_spent_budget_is_not_called_borderline(normal, monkeypatch):
    monkeypatch.setattr(settling, "MOST_DRAWS", 40)
    uq.register_method("few", gaussian, draws=40)
    grade = uq.compare(normal, ["few"], AT).grades["few"]
    assert grade.parameters == "inconclusive" and "more would exceed the budget" in grade.reasons[0]


def test_a_longer_run_that_fails_is_reported_and_not_kept(normal, monkeypatch):
    def fragile(model, draws, rng):
        fit = nuts(model, draws, rng)
        return uq.Fit(model, fit.theta, True, fit.stats, (at_most("length", draws, 4000),), traits=fit.traits)

    monkeypatch.setitem(registry.METHODS, "nuts", registry.Registered(fragile))
    result = compared(normal, {"edge": {"shift": np.array([0.25, 0, 0])}})
    assert len(result.reference) == 4000 and result.reference.passed
    assert "A longer run of nuts, with 16,000 draws, failed its checks" in repr(result)


def test_settling_does_not_depend_on_the_cores(table, monkeypatch):
    found = []
    for cores in "12":
        monkeypatch.setenv("BAYES_UQ_CORES", cores)
        found.append(uq.compare(uq.Model("yes ~ x", table), ["bootstrap"], {"x": [0]}, tolerance=(0.25, 0.1)).to_dict())
    assert found[0] == found[1] and found[0]["methods"]["bootstrap"]["draws"] > 1000


CHEAP, DEAR, ENDLESS = ({"counts": {"passes": passes}} for passes in (1, 30_000, 10**9))


@pytest.mark.parametrize(
    ("errors", "method", "said"),
    [
        ({"dear": DEAR, "cheap": CHEAP, "far": {"shift": 1.0, "counts": {"passes": 0}}}, "cheap", "cheap can stand in"),
        ({"endless": ENDLESS}, "nuts", "Use NUTS. endless agrees with it on .* but takes more work"),
        ({"uncounted": {}}, "uncounted", "its cost was not counted"),
        ({"far": {"shift": np.array([0, 1, 0])}}, "nuts", "No other method .* far agrees on the predictions only"),
        ({"broken": {"checks": (at_most("error", 1, 0),)}}, "nuts", r"No other method .* together\.$"),
    ],
)
def test_the_recommendation(normal, errors, method, said):
    result = compared(normal, errors)
    assert result.recommendation.method == method == result.to_dict()["recommendation"]["method"]
    assert re.search(said, result.findings()[CHOICE][0]) and repr(result).endswith(result.recommendation.sentence)


def test_the_recommendation_answers_the_users_own_question(normal):
    errors = {"cheap": {"shift": np.array([0, 1, 0]), **CHEAP}, "dear": DEAR}
    on_a, on_b = (compared(normal, errors, estimands=[name]).recommendation for name in "ab")
    assert (on_a.method, on_a.agreeing, on_b.agreeing) == ("cheap", ("cheap", "dear"), ("dear",))
    assert "On the parameters and their joint distribution it was not shown to agree" in on_a.sentence


def test_nothing_is_recommended_against_a_failed_reference(normal):
    result = compared(normal, {"exact": {}}, draws={"nuts": 40}, estimands=["a"])
    assert result.recommendation.method is None and "NUTS failed its checks" in result.recommendation.sentence
    assert set(result.table().query("method == 'exact'")["verdict"]) == {"not assessable"}
    assert uq.compare(normal, []).recommendation is None


def test_each_estimand_is_tabled_under_each_method(normal, tmp_path):
    asked = ["exp(a / 4)", uq.Effect("b", "slope"), "a > 0"]
    result = compared(normal, {"off": {"shift": np.array([1, 0, 0])}}, estimands=asked)
    table = result.table().set_index(["method", "quantity"])
    assert (
        table.index.is_unique
        and list(table.loc["off", "kind"]) == ["parameter"] * 3 + ["prediction"] + ["estimand"] * 3
    )
    assert list(table.loc["off", "verdict"] == "agrees") == [False, True, True, False, False, True, False]
    assert set(table.loc["nuts", "verdict"]) == {"reference"}
    figures = ["mean", "sd", "lower", "median", "upper"]
    for name, fit in result.fits.items():
        np.testing.assert_allclose(table.loc[name].iloc[4:][figures], uq.estimate(fit, asked)[figures])
        np.testing.assert_allclose(
            table.loc[name].iloc[3][figures].astype(float), table.loc[(name, "a"), figures].astype(float)
        )
    values = json.loads(json.dumps(result.to_dict(), allow_nan=False))["methods"]["off"]
    assert [row["verdict"] for row in values["estimands"]] == list(table.loc["off", "verdict"].iloc[4:])
    assert (
        values["grade"]["verdicts"]["a > 0"] == "shifted" == values["grade"]["estimand_evidence"]["a > 0"][0]["verdict"]
    )
    page = uq.report(result, tmp_path / "report.html").read_text()
    assert "off on a > 0: shifted" in repr(result) and "off on a &gt; 0: shifted" in page and ">Estimands<" in page


def test_the_table_has_each_class_at_each_input(table):
    result = uq.compare(uq.Model("kind ~ x", table), ["laplace"], {"x": [0, None, 2]}, draws=2000)
    rows = result.table().query("method == 'laplace' and kind == 'prediction'").set_index("quantity")
    assert len(rows) == 6 and "not graded" not in set(rows["verdict"])
    assert rows.loc["the probability of q at x = 2", "mean"] == pytest.approx(
        result.splits["laplace"]["mean[q]"].iloc[2]
    )


def test_the_error_rates_with_repeated_looks():
    counts = runpy.run_path(str(BENCHMARKS / "grading.py"))["counted"]("two_classes", 3, ["as it is", "shrunk by 20%"])
    assert list(counts.values()) == [3, 0, 0, 3, 0]


def test_verdicts_settle_on_real_data(shared):
    study = runpy.run_path(str(BENCHMARKS / "settling.py"))
    table = study["verdicts"](study["models"](shared, ["logistic/challenger", "posteriordb/kidiq"]), 2)
    found = study["figures"](table)
    assert len(table) == 24 and found["inconclusive"] == found["not assessable"] == 0
