"""A results folder changes as a whole, loses nothing, and gives its report back."""

import errno
import json
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_uq as uq
from bayes_uq import folders
from bayes_uq.cli.app import run
from bayes_uq.io import saved as storage
from bayes_uq.studies import EXAMPLES

SINE = str(EXAMPLES / "sine.csv")
QUICK = ["--methods", "laplace", "--draws", "1000", "-o", "out"]
LINE, CURVE = ["compare", SINE, "y ~ x", *QUICK], ["compare", SINE, "y ~ poly(x, 3)", *QUICK]
UNITS = ["--temperature-unit", "K", "--energy-unit", "kJ/mol"]


@pytest.fixture(autouse=True)
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=(0, 3)):
        assert run(list(map(str, arguments))) in status
        return " ".join("".join(capsys.readouterr()).split())

    return call


def contents(folder="out"):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in Path(folder).rglob("*")}


def as_of_the_first_release(folder):
    """Fits kept no scores and nothing of an Arrhenius result."""
    for path in Path(folder).glob("*.nc"):
        fit, context = storage.load_with_context(path)
        storage.save(fit, path, {k: v for k, v in context.items() if k not in ("scores", "unscored", "arrhenius")})


@pytest.fixture(scope="module")
def folded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("folded")
    assert run([*LINE, "--folds", "2", "--at", "x=1,2.5", "--level", "0.9", "-o", str(folder)]) in (0, 3)
    return folder


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("call", ["fsync", "rename"])
def test_a_failure_at_any_step_changes_nothing(cli, monkeypatch, call, error):
    commands = [
        ["propagate", formula, "a=0 +- 1", "--draws", 200, "--no-report", "-o", "out"] for formula in ("a", "2 * a")
    ]
    first, second = commands if isinstance(error, KeyboardInterrupt) else ([*c, "--no-report"] for c in (LINE, CURVE))
    cli(*first)
    before, real = contents(), getattr(os, call)
    for step in count():
        calls = count()

        def failing(*arguments, step=step, calls=calls):
            if next(calls) == step:
                raise error
            return real(*arguments)

        monkeypatch.setattr(os, call, failing)
        if run(list(map(str, second))) in (0, 3):
            break
        assert contents() == before
    assert step >= 2 and contents()["earlier-1/results.json"] == before["results.json"]


KILLED = """
import itertools, os, pathlib, sys
from bayes_uq import folders
calls, rename = itertools.count(), os.rename
os.rename = lambda *paths: os._exit(9) if next(calls) == int(sys.argv[1]) else rename(*paths)
with folders.changing(pathlib.Path("out")) as change:
    change.record = "a"
    change.keep_together(["a"], "it")
    for name in "ab":
        (change.new / name).write_text("new")
"""


@pytest.mark.parametrize("step", range(4))
def test_a_kill_mixes_nothing_and_is_undone(step):
    Path("out").mkdir()
    for name in "ab":
        Path("out", name).write_text("old")
    assert subprocess.run([sys.executable, "-c", KILLED, str(step)], check=False).returncode == 9
    visible = [path.read_text() for path in Path("out").glob("[ab]")]
    assert len(set(visible)) <= 1 and Path("out/a").exists() == (len(visible) == 2)
    folders.settle(Path("out"))
    assert contents() == {"a": b"old", "b": b"old"}


def test_another_model_keeps_the_earlier_runs_and_leaves_the_users_files(cli, folded):
    shutil.copytree(folded, "out")
    first = contents()
    Path("out/notes.txt").write_text("mine")
    for name in ("mine.nc", "meanfield.nc"):
        shutil.copy("out/nuts.nc", f"out/{name}")
    assert "now kept in out/earlier-1" in cli(*CURVE, "--no-report")
    second = contents()
    assert "now kept in out/earlier-2" in cli(*LINE, "--no-report", "--json")
    assert "kept" not in cli(*LINE, "--no-report", "--seed", 1).split("Wrote")[1]
    assert contents("out/earlier-1") == first
    assert contents("out/earlier-2") == {name: second[name] for name in ("results.json", "nuts.nc", "laplace.nc")}
    assert all(contents()[name] == second[name] for name in ("notes.txt", "mine.nc", "meanfield.nc"))
    assert not Path("out/earlier-3").exists()


def test_a_stale_file_is_never_overwritten(cli):
    for seed in (1, 2):
        cli(*LINE, "--no-report", "--seed", seed)
        assert "The earlier laplace.nc is kept as" in cli(*LINE, "--no-report", "--methods", "")
    assert [uq.load(f"out/laplace.nc{end}").seed for end in (".stale", ".2.stale")] == [1, 2]


def test_other_commands_keep_what_they_find(cli, folded):
    shutil.copytree(folded, "out")
    inputs = ["a + b", "a=0 +- 1", "b=0 +- 1", "--draws", 200, "--no-report", "-o", "out"]
    cli("propagate", *inputs)
    assert contents("out/earlier-1") == contents(folded)
    assert "earlier-2" in cli("propagate", *inputs, "--correlation", "a,b=0.5")
    assert "Run that command again" in cli("report", "out", status=[2])
    labels = ["split-by-label", EXAMPLES / "two_classes.csv", "--label", "t", "--no-report", "-o", "out"]
    cli(*labels, "--values", "x1")
    cli(*labels, "--values", "x2")
    assert list(contents("out/earlier-3")) == ["by-label.json"]


def test_scores_in_folds_come_back_and_are_never_replaced_by_less(cli, folded):
    shutil.copytree(folded, "out")
    page = Path("out/report.html").read_bytes()
    Path("out/report.html").unlink()
    shutil.copy("out/nuts.nc", "out/mine.nc")
    cli("report", "out")
    assert Path("out/report.html").read_bytes() == page and b"2-fold cross-validation" in page
    assert "Wrote out/report-laplace.html" in cli("report", "out/laplace.nc")
    as_of_the_first_release("out")
    assert "the scores by 2-fold cross-validation" in cli("report", "out", status=[2])
    Path("out/laplace.nc").unlink()
    assert "the fit by 'laplace'" in cli("report", "out", status=[2])
    uq.save(uq.fit(uq.Model("y ~ poly(x, 2)", uq.read_table(SINE)), draws=1000), "out/nuts.nc")
    assert "different runs" in cli("report", "out", status=[2])
    assert Path("out/report.html").read_bytes() == page


def test_scores_on_a_test_set_come_back_without_it(cli):
    pd.read_csv(SINE)[::2].to_csv("test.csv", index=False)
    scored = cli(*LINE, "--test", "test.csv", "--no-report", "--json")
    Path("test.csv").unlink()
    rebuilt = cli("report", "out")
    lines = [line for lines in json.loads(scored)["findings"].values() for line in lines]
    assert "a test set" in Path("out/report.html").read_text()
    assert all(" ".join(line.split()) in rebuilt for line in lines)


def test_a_law_that_does_not_hold_still_does_not(cli):
    kelvin = np.linspace(290, 400, 12)
    rates = np.exp(20 - 8400 / kelvin + ((kelvin - 345) / 80) ** 2 + np.sin(kelvin) / 50)
    pd.DataFrame({"T": kelvin, "k": rates}).to_csv("rates.csv", index=False)
    options = ["--relative-to", 300, "--temperature-sd", 0.5, "--rate-unit", "1/s", "--at", "280,330"]
    cli("arrhenius", "rates.csv", *UNITS, *options, *QUICK)
    before = contents()
    assert "does not hold" in cli("predict", "out/nuts.nc", "--at", "T=300")
    cli("report", "out")
    assert contents() == before
    as_of_the_first_release("out")
    cli("report", "out")
    assert contents()["report.html"] == before["report.html"]
    shutil.copy("out/nuts.nc", "alone.nc")
    said = cli("report", "alone.nc")
    assert "does not hold" in said and "No misfit" not in said
