"""Every command takes every option of `read_table`, and repeats what it says."""

import json
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_uq as uq
from bayes_uq.cli.app import run
from bayes_uq.studies import load_study
from bayes_uq.tables.options import READING

QUICK = ["--methods", "laplace", "--draws", "1000", "--no-report"]
UNITS = ["--temperature-unit", "K", "--energy-unit", "eV"]
COMMANDS = {
    "compare": ["compare", "d.csv", "k ~ T", *QUICK],
    "predict": ["predict", "fit.nc", "d.csv"],
    "arrhenius": ["arrhenius", "d.csv", *UNITS, *QUICK],
    "split-by-label": ["split-by-label", "d.csv", "--label", "région", "--values", "k", "--no-report"],
    "simulate": ["simulate", "s.toml", "--replicates", "2", "--cores", "1", *QUICK],
    "rank": ["rank", "s.toml", "fit.nc"],
    "propagate": ["propagate", "2 * k", "k=d.csv", "--no-report"],
    "grade": ["grade", "d.csv", "--reference", "d.csv", "--no-report"],
}


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "110")
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"T": rng.uniform(300, 350, 120), "k": rng.uniform(1, 2, 120), "région": np.arange(120) % 12})
    Path("d.csv").write_text(data.to_csv(index=False) + "1,1,1\n", encoding="cp1252")
    Path("s.toml").write_text('data = "d.csv"\nformula = "k ~ T"\n')
    return data


def printed(capsys, *arguments, status=(0, 3)):
    assert run(arguments) in status
    return " ".join("".join(capsys.readouterr()).split())


def test_the_options_are_those_of_read_table():
    assert list(READING) == list(signature(uq.read_table).parameters)[1:]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_obeys_the_options_and_repeats_the_notes(capsys, table, name):
    assert all(f"--{key.replace('_', '-')}" in printed(capsys, name, "--help") for key in READING)
    if "fit.nc" in COMMANDS[name]:
        uq.save(uq.fit(uq.Model("k ~ 1 + I(T**2)", table.assign(k=uq.read_table("d.csv").k)), draws=1000), "fit.nc")
    notes = uq.read_table("d.csv", omit_lines="122").attrs["notes"]
    said = printed(capsys, *COMMANDS[name], "--omit-lines", "122")
    assert len(notes) == 2 and all(note in said for note in notes)


def test_a_study_has_the_keys_and_names_the_file_that_a_note_is_about(capsys, table):
    rows = table.assign(g=["NA", "EU", "?"] * 40).to_csv(index=False)
    Path("e.csv").write_text(rows + "1,1,1,EU\n", encoding="utf-8")
    Path("test.csv").write_text(rows, encoding="cp1252")
    keys = 'missing = ["?"]\nomit_lines = [122]\nrow_names = false\ntest = "test.csv"\n'
    Path("s.toml").write_text(f'data = "e.csv"\nformula = "k ~ g"\n{keys}')
    model = load_study("s.toml").model()
    assert (model.rows, list(model.data["g"].cat.categories)) == (80, ["EU", "NA"])
    found = json.loads(printed(capsys, "compare", "s.toml", *QUICK, "--json"))
    assert any(note.startswith("The test set: ") and "1252" in note for note in found["model"]["notes"])
    assert json.loads(printed(capsys, "compare", "s.toml", *QUICK, "--json", "--missing", "", "-o", "o"))["rows"] == 120


def test_groups_reach_the_bootstrap_and_the_scores(capsys, table):
    table.assign(k=table["k"] + table["région"] % 3).to_csv("g.csv", index=False)
    command = ["compare", "g.csv", "k ~ 1", "--no-report", "--json", "--members", "300", "--methods"]
    rows, groups = (
        json.loads(printed(capsys, *command, "laplace,bootstrap", *more))["methods"]["bootstrap"]["parameters"]
        for more in ([], ["--groups", "région"])
    )
    means = (table["k"] + table["région"] % 3).groupby(table["région"]).mean()
    assert groups["Intercept"]["sd"] == pytest.approx(means.std(ddof=0) / np.sqrt(12), rel=4 / np.sqrt(600))
    assert groups["Intercept"]["sd"] > 2 * rows["Intercept"]["sd"]
    assert "cross-validation of whole groups" in printed(capsys, *command, "laplace", "--groups", "région")
    Path("s.toml").write_text('data = "g.csv"\nformula = "k ~ 1"\ngroups = "région"\n', encoding="utf-8")
    assert load_study("s.toml").settings(["nuts", "bootstrap"]) == {"bootstrap": {"groups": "région"}}


def test_options_of_reading_leave_the_output_of_stan_alone(capsys):
    stan = Path(__file__).parents[1] / "outside/files/cmdstan-4.csv"
    uq.read_draws(stan).parameters.to_csv("e.csv", sep=";", decimal=",", index=False)
    grade = ["grade", "e.csv", "--reference", str(stan), "--no-report", "--json"]
    assert printed(capsys, *grade, "--separator", ";", "--decimal", ",").count("cmdstan-4")


def test_simulate_names_the_wrong_key_of_an_arrhenius_study(capsys):
    Path("a.toml").write_text('data = "d.csv"\ntemperature_unit = "K"\nenergy_units = "eV"\n')
    assert "Did you mean 'energy_unit'?" in printed(capsys, "simulate", "a.toml", status=(2,))
