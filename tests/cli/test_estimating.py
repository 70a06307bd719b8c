"""Estimands in study files, on the command line, in saved results and in propagation."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_uq as uq
from bayes_uq.cli.app import run

STUDY = """
data = "rows.csv"
formula = "yes ~ x + g"
methods = ["laplace"]
draws = 2000
estimands = [
    "exp(x) > 2",
    "inverse(x, y=0.7)",
    {effect = "g", scale = "ratio", by = "kind"},
    {effect = "x", step = 0.5, at = "some.csv", above = 0.05},
]
at = {x = [0, 1]}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, table):
    folder = tmp_path_factory.mktemp("study")
    table.to_csv(folder / "rows.csv", index=False)
    table.iloc[:7].to_csv(folder / "some.csv", index=False)
    (folder / "study.toml").write_text(STUDY)
    assert run(["compare", str(folder / "study.toml"), "-o", str(folder / "out")]) == 0
    for name in ("rows.csv", "some.csv"):
        (folder / name).rename(folder / f"moved-{name}")
    return folder


@pytest.fixture
def cli(capsys, folder, monkeypatch):
    monkeypatch.chdir(folder)

    def call(*arguments, status=0):
        capsys.readouterr()
        assert run(list(arguments)) == status
        return " ".join("".join(capsys.readouterr()).split())

    return call


def test_the_report_is_rebuilt_with_its_estimands_and_without_the_data(cli):
    page = Path("out/report.html").read_text()
    assert "g: b / a, kind = q" in page and "typical values: g = " in page
    cli("report", "out", "-o", "again.html")
    assert Path("again.html").read_text() == page


def test_a_saved_fit_gives_its_own_estimands_or_new_ones(cli, table):
    fit = uq.load("out/nuts.nc")
    kept = pd.DataFrame(json.loads(cli("estimate", "out/nuts.nc", "--json"))["estimates"])
    by_kind = uq.Effect("g", "ratio", {"kind": table["kind"]})
    expected = uq.estimate(
        fit, ["exp(x) > 2", uq.Inverse("x", 0.7), by_kind, uq.Effect("x", at=table[:7], step=0.5) > 0.05]
    )
    assert list(kept["quantity"]) == list(expected.index)
    np.testing.assert_allclose(kept["mean"], expected["mean"])
    text = cli("estimate", "out/nuts.nc", "x > 9", "--effect", "x, scale=slope, at=moved-some.csv", "-o", "new.csv")
    assert "none of 2,000 draws" in text and "x: slope, over 7 given rows" in text
    written = pd.read_csv("new.csv")
    assert written["upper"][1] == pytest.approx(uq.effects(fit, "x", "slope", at=table[:7])["upper"].item())
    assert "none of 2,000 draws" in written["bayes_uq_method"][0]


def test_options_replace_a_studys_estimands_and_are_checked_before_any_fit(cli):
    words = [
        "compare",
        "moved-rows.csv",
        "real ~ x + g",
        "--methods",
        "laplace",
        "--draws",
        "1000",
        "--no-report",
        "--json",
    ]
    text = cli(*words, "--estimate", "x / sigma", "--inverse", "x, y=1, new=true", "--quantiles", "0.9, at={x=1}")
    assert all(name in text for name in ("x / sigma", "x for measured 1", "90% quantile at x = 1"))
    assert "does not lie between 0 and 1" in cli(*words, "--effect", "x, scale=odds-ratio", "-o", "none", status=2)
    assert not Path("none").exists()
    Path("other.toml").write_text(STUDY.replace("rows.csv", "moved-rows.csv"))
    assert "some.csv" in cli("compare", "other.toml", status=2)
    cli(
        "simulate",
        "other.toml",
        "--effect",
        "g",
        "--methods",
        "laplace",
        "--replicates",
        "2",
        "--cores",
        "1",
        "--no-report",
    )
    assert "g: b - a" in Path("other-calibration-results/replicates.csv").read_text()


def test_other_tools_draws_are_graded_on_an_expression(cli):
    a, b, c = np.random.default_rng(0).normal(size=(3, 8000))
    pd.DataFrame({"a": a, "b": 0.9 * a + 0.436 * b}).to_csv("exact.csv", index=False)
    pd.DataFrame({"a": b, "b": c}).to_csv("apart.csv", index=False)
    found = cli("grade", "apart.csv", "--reference", "exact.csv", "--estimate", "a - b", "--no-report", "--json")
    assert '"a - b": "too wide"' in found
    found = json.loads(cli("estimate", "exact.csv", "a > 0", "--json"))
    assert found["estimates"][0]["mean"] == np.mean(a > 0)


def test_propagation_keeps_estimands_of_one_fit_joint(cli):
    fit = uq.load("out/nuts.nc")
    rise, odds = uq.Effect("g").values(fit)[:, 0], np.exp(fit.parameters["g[T.b]"])
    result = uq.propagate("a * b", {"a": uq.estimate_of(fit, uq.Effect("g")), "b": uq.estimate_of(fit, "exp(g[T.b])")})
    assert result.table.loc["monte-carlo", "mean"] == pytest.approx(np.mean(rise * odds))
    found = cli("propagate", "a * b", "a=out/nuts.nc:effect(g)", "b=out/nuts.nc:exp(g[T.b])", "--json", "--no-report")
    assert f"{np.mean(rise * odds):.12f}"[:10] in found
    several = uq.Effect("x", by="g")
    np.testing.assert_array_equal(uq.estimate_of(fit, several, "x: +1, g = b").means, several.values(fit)[:, 1])
    with pytest.raises(uq.InputError, match="has several"):
        uq.estimate_of(fit, several)
    with pytest.raises(uq.InputError, match="no finite value in"):
        uq.estimate_of(fit, "log(x - 0.6)")
