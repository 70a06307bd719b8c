import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest

import bayes_uq as uq
from bayes_uq.cli import arrhenius
from bayes_uq.cli.app import run

MODELS = Path(__file__).parents[2] / "models"
UNITS = ["--temperature-unit", "C", "--energy-unit", "kJ/mol"]
DATA = ["arrhenius", MODELS / "arrhenius.csv"]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        assert run(list(map(str, arguments))) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in arguments else printed.out + printed.err

    return call


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return arrhenius.demo(tmp_path_factory.mktemp("demo")).paths[0].parent


def test_the_example_recovers_the_truth_behind_its_data(demo):
    found = json.loads((demo / "results.json").read_text())
    assert list(found["methods"]) == ["nuts", "laplace", "bootstrap"]
    ea, cold = found["methods"]["nuts"]["parameters"]["Ea"], found["arrhenius"]["rates"][0]
    assert ea["lower"] < 80 < ea["upper"]
    assert cold["true_lower"] < 2e8 * math.exp(-80 / (8.314462618e-3 * 278.15)) < cold["true_upper"]
    assert cold["extrapolated"]


def test_the_report_shows_its_pictures_and_says_that_the_data_are_simulated(demo, browser):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto((demo / "report.html").as_uri())
    drawn = " ".join(page.evaluate("[...document.images].filter(i => i.naturalWidth).map(i => i.alt)"))
    for picture in ("The Arrhenius plot", "ln A against Ea", "against the linearised", "Ranks of"):
        assert picture in drawn
    assert "Simulated data" in page.inner_text("body")
    assert "<span" not in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.close()


def test_the_command_gives_pythons_numbers_and_prints_what_it_writes(cli):
    found = cli(*DATA, *UNITS, "--at", "-5,25", "--methods", "laplace", "--json", "--no-report", "-o", "out")
    assert sorted(path.name for path in Path("out").iterdir()) == ["laplace.nc", "nuts.nc", "results.json"]
    assert found == json.loads(Path("out/results.json").read_text())
    own = uq.arrhenius(
        uq.read_table(DATA[1]), temperature_unit="C", energy_unit="kJ/mol", at=[-5, 25], methods=["laplace"]
    )
    assert [row["upper"] for row in found["arrhenius"]["rates"]] == list(own.rates["upper"])
    saved = uq.split(uq.load("out/nuts.nc"), {"T_C": [-5, 25]})
    assert list(np.exp(saved["new_upper"])) == pytest.approx(list(own.rates["upper"]), rel=1e-6)


def test_a_second_run_sets_aside_what_it_does_not_replace(cli, demo):
    shutil.copytree(demo, "out")
    cli(*DATA, *UNITS, "--methods", "laplace", "--no-report", "-o", "out")
    assert sorted(path.name for path in Path("out").glob("*.stale")) == ["bootstrap.nc.stale", "report.html.stale"]


def test_an_option_overrides_the_study_and_a_failed_reference_is_status_3(cli):
    text = cli("arrhenius", MODELS / "arrhenius.toml", "--draws", 100, "--methods", "", "--no-report", status=3)
    assert text.startswith("NUTS FAILED")
    assert "Half-life if first order, in s" in text
    assert "FAILED" in cli("propagate", "Ea", "Ea=arrhenius-results/nuts.nc", "--no-report", status=3)


def test_without_data(cli):
    text = cli("arrhenius", "--ea", "80 +- 2", "--at", 26.85, *UNITS, "--draws", 100_000)
    assert "-0.572, is impossible" in text
    assert "not adequate" in Path("arrhenius-results/report.html").read_text()


def test_inputs_from_a_saved_fit_stay_joint(cli, demo):
    fit = demo / "nuts.nc"
    formula = "ln_A - E / (0.00831446261815 * 298.15) - mean + 1"
    inputs = [f"ln_A={fit}", f"E={demo}/./nuts.nc:Ea", f"mean={fit}:mean(T_C=25)"]
    row = cli("propagate", formula, *inputs, "--json", "--no-report")["table"]["monte-carlo"]
    assert [row["lower"], row["upper"]] == pytest.approx([1, 1], abs=1e-9)


def test_a_budget_in_a_file(cli):
    Path("lab").mkdir()
    Path("lab/draws.csv").write_text("c\n" + "1\n3\n" * 100)
    Path("lab/budget.toml").write_text(
        'formula = "a + b + c + d"\ndraws = 2000\ninputs = {a = "0 +- 1", b = "0 +- 1", c = "draws.csv", d = 1}\n'
        'correlation = {"a,b" = 0.1}\n'
    )
    linear = cli("propagate", "lab/budget.toml", "d=10", "--correlation", "b,a=0.5", "--json")["table"]["linear"]
    assert [linear["mean"], linear["sd"]] == pytest.approx([12, math.sqrt(3 + 200 / 199)])


@pytest.mark.parametrize("formula", ["`<b>$x$`", "0 * `<b>$x$`", "1 / `<b>$x$`", "`<b>$x$` > 1", "`<b>$x$`**2"])
def test_odd_outputs_and_names_get_a_report(cli, formula):
    cli("propagate", formula, "`<b>$x$`=0 +- 1", "other=Poisson(2)", "--name", "<i>y", "--draws", 2000)
    page = Path("propagate-results/report.html").read_text()
    assert "&lt;i&gt;y" in page
    assert "<b>$" not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (DATA, "never guessed"),
        (["arrhenius", *UNITS], "--ea"),
        ([*DATA, *UNITS, "--ea", "80,2"], "--ea-prior"),
        ([*DATA, *UNITS, "--methods", "../x"], "no method"),
        (["arrhenius", "--ea", "80,2", "--at", "25", "--rate", "k", *UNITS], "'--rate' cannot be used"),
        (["arrhenius", "missing.toml"], "Cannot read the study"),
        (["arrhenius", MODELS / "sine.toml"], "no key 'formula'"),
        (["propagate", "open('made', 'w')", "a=0 +- 1"], "no function"),
        (["propagate", "sqrt(a)", "a=1 +- 1"], "NaN"),
        (["propagate", "a", "a"], "NAME=VALUE"),
        (["propagate", "a", "a=missing.nc"], "no file"),
        (["propagate", "a + b", "a=0 +- 1", "b=0 +- 1", "--correlation", "a,b=high"], "is a number"),
    ],
)
def test_bad_input_is_status_2_and_writes_nothing(cli, arguments, message):
    assert message in cli(*arguments, status=2)
    assert not list(Path().iterdir())


def test_a_foreign_file_is_left_alone(cli):
    Path("nuts.nc").write_text("mine")
    assert "did not write it" in cli(*DATA, *UNITS, "-o", ".", status=2)
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]
