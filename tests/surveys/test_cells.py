"""A survey's cells: none is dropped, each has the size that theory gives, and each opens as a comparison."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_uq as uq
from bayes_uq.cli.app import run
from bayes_uq.fits.checks import at_most
from bayes_uq.methods import registry
from bayes_uq.surveys import measures, outcomes, sentences

ROOT = Path(__file__).parents[2]
ODD = "=a_b & <i>$"


def gaussian(factor=1.0, shift=0.0):
    def method(model, draws, rng):
        z = shift + factor * rng.standard_normal((1, draws, model.size))
        return uq.Fit(model, model.mode.theta + z @ model.mode.scale.T)

    return method


def broken(model, draws, rng):
    raise ZeroDivisionError("by design")


OWN = {
    "exact": gaussian(),
    "narrow": gaussian(0.7),
    "moved": gaussian(shift=0.8),
    "broken": broken,
    "unsure": lambda *given: replace(gaussian()(*given), checks=(at_most("mood", 2, 1),)),
}


@pytest.fixture(scope="module")
def normal():
    """One parameter, whose posterior is exactly normal."""
    data = pd.DataFrame({"y": np.random.default_rng(0).normal(size=100), "se": 1.0})
    return uq.Model("y ~ 1", data, se="se", sigma="0", priors={"*": "Normal(0, 10)"})


@pytest.fixture(scope="module")
def result(normal):
    with pytest.MonkeyPatch.context() as patch:
        for name, method in OWN.items():
            patch.setitem(registry.METHODS, name, registry.Registered(method))
        return uq.survey({ODD: normal}, [*OWN, "nested-laplace"], [10, "all", 500], draws=8000, cores=1)


def test_no_cell_is_dropped_and_each_has_its_outcome(result):
    table = result.table
    assert len(table) == 3 * 6 and len(pd.read_csv(result.path)) == 18
    expected = ["agrees", "off", "far off", "failed", "failed checks", "not applicable"]
    assert table["outcome"].tolist() == 2 * expected + ["rows not available"] * 6
    assert (table["reason"][table["outcome"] != "agrees"] != "").all()
    assert table["error"].isna().tolist() == (~table["status"].isin(["ok", "failed checks"])).tolist()
    assert "seconds" not in table and result.timings["seconds"].notna().sum() == 8


def test_the_error_is_in_posterior_sds_and_its_floor_is_no_trend(result):
    cells = result.table.query("rows <= 100").set_index("method")
    for name, error in {"exact": 0, "narrow": 0.3, "moved": 0.8}.items():
        assert (abs(cells.loc[name, "error"] - error) < 4 * cells.loc[name, "error_mcse"]).all()
    assert cells["error_mcse"].max() < 0.03
    trends = result.trends.set_index("method")
    within = (cells.loc["exact", "error"] <= cells.loc["exact", "error_floor"]).all()  # 1 cell in 20 is not, by chance
    assert trends.loc["exact", "trend"] == ("at the floor" if within else "unclear")
    assert trends.loc[["narrow", "moved"], "trend"].tolist() == ["stays", "stays"]
    assert np.isnan(trends.loc["exact", "power"])


def test_an_exact_sampler_seldom_exceeds_its_floor(normal):
    uq.register_method("exact", gaussian())
    fits = [uq.fit(normal, "exact", 1000, seed) for seed in range(41)]
    found = [measures.graded(uq.grade(a, b), a, b) for a, b in zip(fits, fits[1:], strict=False)]
    assert sum(cell["error"] > cell["error_floor"] for cell in found) <= 6


@pytest.mark.parametrize(
    ("errors", "trend", "power"),
    [
        ([0.8, 0.4, 0.2, 0.1], "falls", -0.5),
        ([0.32, 0.16, 0.05, 0.05], "falls to the floor", -0.5),
        ([0.05, 0.04, 0.02, 0.01], "at the floor", np.nan),
        ([0.08, 0.05, 0.05, 0.05], "unclear", np.nan),
        ([0.05, 0.05, 0.05, 0.4], "stays", np.nan),
        ([0.5, 0.5, 0.5, 0.5], "stays", 0),
        ([0.64, 0.453, 0.32, 0.226], "unclear", -0.25),
        ([3.2, 0.8, 0.4, 0.4], "stays", -0.5),
        ([0.09, 0.08, 0.08, 0.08], "unclear", -0.025),
    ],
)
def test_trends_rest_on_errors_above_the_floor(errors, trend, power):
    rows = [10, 40, 160, 640]
    cells = {"study": "s", "method": "m", "rows": rows, "rows_used": rows, "error": errors}
    found = outcomes.trends(pd.DataFrame(cells).assign(error_floor=0.06, error_mcse=0.01)).iloc[0]
    assert found["trend"] == trend and found["power"] == pytest.approx(power, abs=1e-3, nan_ok=True)


def test_a_method_agrees_only_from_rows_beyond_which_every_seed_does():
    by_rows = {
        10: ["agrees"] * 2,
        20: ["agrees", "off"],
        40: ["agrees", "reference failed"],
        80: ["rows not available"] * 2,
    }
    rows = [(size, seed, outcome) for size, own in by_rows.items() for seed, outcome in enumerate(own)]
    table = pd.DataFrame(rows, columns=["rows", "seed", "outcome"])
    table = table.assign(study="s", method="m", error=0.1, error_floor=0.1, work=1, predictions="agrees")
    (end,) = outcomes.at_most_rows(outcomes.over_seeds(table)).itertuples()
    assert (end.rows, end.agrees_from, end.judged, end.seeds) == (40, 40, 1, 2)


def test_the_sentences_follow_the_table(result):
    said = {question: " ".join(own) for question, own in result.findings().items()}
    assert f"It agrees from 10 rows on {ODD}." == said["exact"]
    assert f"It is off on {ODD} (0.3" in said["narrow"] and "More rows help little" in said["narrow"]
    assert "not shown to agree" in said["unsure"] and "does not apply" in said["nested-laplace"]
    assert all(text in said["What went wrong?"] for text in ("by design", "only 100 rows", "mood"))
    assert "exact 2 of 2, narrow 0 of 2" in said["Which methods can be trusted?"]


def test_a_method_whose_work_is_not_counted_is_not_ranked_by_it(result):
    ends = outcomes.at_most_rows(outcomes.over_seeds(result.table))
    assert ends["work"].isna().all() and "least work" not in " ".join(sentences.overall(result.table, ends))
    ends.loc[ends["method"] == "moved", ["outcome", "work"]] = "agrees", 0.5
    said = " ".join(sentences.overall(result.table, ends))
    assert f"least work is moved on {ODD}. That leaves out exact, whose work is not counted." in said


def test_the_report_shows_every_outcome_and_keeps_names_as_text(result, tmp_path, browser):
    assert pd.read_csv(result.path)["study"].str.startswith("'=").all()
    json.dumps(result.to_dict(), allow_nan=False)
    legend = {text.get_text() for text in uq.plot(result, "map", ax=_axes()).get_legend().get_texts()}
    assert legend == set(result.table["outcome"])
    lines = uq.plot(result, "error-rows", ax=_axes()).lines
    exact = result.table.query("method == 'exact' and rows <= 100")
    assert np.isnan(lines[0].get_ydata()).tolist() == (exact["error"] <= exact["error_floor"]).tolist()
    assert np.isnan(lines[0].get_ydata()).any() and not np.isnan(lines[1].get_ydata()).any()  # exact; narrow
    with browser.new_page(viewport={"width": 390, "height": 800}) as page:
        page.goto(uq.report(result, tmp_path / "report.html").as_uri())
        assert page.evaluate("document.images.length") == 4 and ODD in page.inner_text("body")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def _axes():
    from matplotlib.figure import Figure

    return Figure().add_subplot()


@pytest.mark.parametrize(
    ("returned", "message"),
    [(lambda model: None, "must return uq.Fit"), (lambda model: uq.Fit(model, np.zeros((9, 1))), r"not \(9, 1\)")],
)
def test_an_author_is_told_what_a_method_must_return(normal, returned, message):
    uq.register_method("mine", lambda model, draws, rng: returned(model))
    with pytest.raises(uq.InputError, match=message):
        uq.fit(normal, "mine")


def test_a_failed_reference_is_shown_as_such(normal):
    result = uq.survey({"m": normal}, "laplace", draws={"nuts": 40}, cores=1)
    assert result.table[["status", "verdict"]].to_numpy().tolist() == [["reference failed", "not assessable"]]
    assert result.reference_failed and "NUTS failed on 1 data set of 1" in repr(result)


@pytest.mark.parametrize(
    ("study", "methods", "rows"),
    [("trial", ["bootstrap", "meanfield"], 60), ("growth", ["empirical-bayes", "bootstrap"], 40)],
)
def test_a_cell_opens_with_the_same_figures_and_depends_on_no_other(study, methods, rows):
    path, draws = ROOT / "models" / f"{study}.toml", {"bootstrap": 40}
    result = uq.survey(path, methods, rows, [5], draws=draws, cores=1)
    opened = result.compare(study)
    for cell in result.table.to_dict("records"):
        again = measures.graded(opened.grades[cell["method"]], opened.fits[cell["method"]], opened.reference)
        assert again == {key: cell[key] for key in again} and cell["rows_used"] == opened.model.rows
    alone = uq.survey(path, "bootstrap", rows, 1, seed=5, draws=draws, cores=1).table
    assert alone.to_csv(index=False) == result.table.query("method == 'bootstrap'").to_csv(index=False)
    with pytest.raises(uq.InputError, match=f"with rows {rows}, not 7"):
        result.compare(study, 7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "laplas"}, "Did you mean 'laplace'"),
        ({"methods": "nuts"}, "Name a method"),
        ({"rows": [2.5]}, "whole number"),
        ({"rows": []}, "rows is empty"),
        ({"seeds": 0}, "number of seeds"),
        ({"seeds": [1], "seed": 2}, "list of seeds alone"),
        ({"draws": {"swag": 10}}, "no method in this survey called 'swag'"),
        ({"models": {}}, "no study to survey"),
        ({"models": ["rige"]}, "Did you mean 'ridge'"),
        ({"models": ["a/s.toml", "b/s.toml"]}, "Two studies would be named 's'"),
        ({"models": {"m": 3}}, "In the study 'm': A fit needs a model"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(normal, tmp_path, options, message):
    with pytest.raises(uq.InputError, match=message):
        uq.survey(**{"models": normal, "output": tmp_path / "out"} | options)
    assert not (tmp_path / "out").exists()


def test_the_manuals_method_gives_a_pdf_and_latex_and_its_cells_open(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    code = next(block for block in (ROOT / "docs/survey.md").read_text().split("```") if "def inflated" in block)
    Path("mine.py").write_text(code.removeprefix("python\n"))
    assert len(Path("mine.py").read_text().splitlines()) <= 15
    command = ["survey", "near-normal", "--rows", "25", "--seeds", "1", "--load", "mine.py", "--no-report"]
    command += ["--methods", "inflated-laplace"]
    assert run([*command, "--cores", "1", "--figures", "pdf", "--tables", "tex"]) == 0
    assert Path("survey-results/figures/map.pdf").read_bytes().startswith(b"%PDF")
    assert "inflated-laplace" in Path("survey-results/tables/summary.tex").read_text()
    if shutil.which("pdflatex"):
        subprocess.run(["pdflatex", "-halt-on-error", "survey-results/tables/all.tex"], check=True, capture_output=True)
    assert run([*command, "--open"]) == 0
    fits = (uq.load(f"survey-results/near-normal-25-0/{name}.nc") for name in ("inflated-laplace", "nuts"))
    (cell,) = pd.read_csv("survey-results/cells.csv").itertuples()
    assert measures.largest_difference(uq.grade(*fits).joint_evidence)[:2] == (cell.quantity, pytest.approx(cell.error))
    Path("empty.py").write_text("x = 1")
    assert run(["survey", "--load", "empty.py"]) == 2 and "registered no method" in capsys.readouterr().err
