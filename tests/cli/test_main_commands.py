import json
import signal
import subprocess
import sys

import pandas as pd
import pytest

from bayes_uq.cli.app import run
from bayes_uq.studies import EXAMPLES

SINE = ["compare", str(EXAMPLES / "sine.csv"), "y ~ poly(x, 5)", "--sigma", "poly(x, 2)", "--at", "x=-2,2,0,4"]
QUICK = [*SINE, "--no-report", "--members", "100"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")


def printed(capsys, *arguments):
    assert run(arguments) == 0
    return capsys.readouterr().out


def test_same_seed_same_json_and_predictions(capsys, tmp_path):
    first = printed(capsys, *QUICK, "--json")
    assert first == printed(capsys, *QUICK, "--json") == (tmp_path / "sine-results/results.json").read_text()
    assert first != printed(capsys, *QUICK, "--json", "--seed", "1", "-o", "other")
    split = json.loads(first)["methods"]["nuts"]["split"]
    assert [row["support"] for row in split] == ["inside", "inside", "gap", "outside"]
    again = printed(capsys, "predict", "sine-results/nuts.nc", "--at", "x=-2,2,0,4", "--json")
    assert json.loads(again)["split"] == split


def test_terminal_fits_80_columns_and_a_rerun_sets_old_fits_aside(capsys, tmp_path):
    assert max(map(len, printed(capsys, *QUICK, "--psis").splitlines())) <= 80
    printed(capsys, *QUICK, "--methods", "laplace")
    names = {path.name for path in (tmp_path / "sine-results").iterdir()}
    assert names == {"results.json", "nuts.nc", "laplace.nc", "laplace+psis.nc.stale", "bootstrap.nc.stale"}


@pytest.mark.parametrize(
    "arguments",
    [
        ["compare", "absent.csv", "y ~ x"],
        SINE[:2],
        [*SINE[:2], "y ~ z"],
        [*SINE, "--methods", "laplas"],
        [*SINE, "--prior", "nonsense"],
        [*SINE, "--hidden", "many"],
        ["predict", "absent.nc", "--at", "x=1"],
        ["report", "."],
    ],
)
def test_bad_input_is_one_message(capsys, tmp_path, arguments):
    assert run(arguments) == 2
    out, err = capsys.readouterr()
    assert not out and err.startswith("Error: ") and err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_failed_reference_is_said_first(capsys):
    assert run([*QUICK, "--draws", "100"]) == 3
    assert capsys.readouterr().out.startswith("NUTS FAILED")
    assert run(["predict", "sine-results/nuts.nc", "--at", "x=1"]) == 3
    assert "FAILED" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["report.html", "results.json", "laplace.nc"])
def test_foreign_files_stay(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert run([*SINE, "-o", "."]) == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_levels_stay_text_and_the_input_stays(capsys, sine, tmp_path):
    sine.assign(g=["=1+1", "[red]\x1b[2J"] * 150).to_csv("d.csv", index=False)
    out = printed(capsys, "compare", "d.csv", "y ~ x + g", "--no-report", "--methods", "laplace")
    assert "\x1b" not in out and "[red]\\x1b[2J" in out
    printed(capsys, "predict", "d-results/laplace.nc", "--at", "x=-2", "--at", "g==1+1", "-o", "p.csv")
    assert pd.read_csv("p.csv")[["x", "g"]].to_numpy().tolist() == [[-2, "'=1+1"]]
    before = (tmp_path / "p.csv").read_bytes()
    assert run(["predict", "d-results/laplace.nc", "p.csv", "-o", "p.csv"]) == 2
    assert (tmp_path / "p.csv").read_bytes() == before


def test_rank_prefers_the_growing_noise(capsys):
    printed(capsys, *SINE[:3], "--no-report", "--methods", "laplace")
    ranked = json.loads(printed(capsys, "rank", "sine-results/nuts.nc", str(EXAMPLES / "sine.toml"), "--json"))
    assert [(row["model"][-4:], row["verdict"]) for row in ranked["models"]] == [("toml", "best"), ("s.nc", "worse")]


@pytest.mark.parametrize(
    "arguments, absent",
    [(["--help"], {"numpy", "pandas", "scipy"}), (QUICK, {"arviz", "matplotlib", "pymc", "scipy.stats"})],
)
def test_imports_stay_light(arguments, absent):
    code = f"import sys; from bayes_uq.cli.app import run; assert run({arguments}) == 0; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not absent & set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("module", ["numpy", "bayes_uq.native.whitening"])
def test_ctrl_c_is_quiet(module, tmp_path):
    """The list of imports tells when the command is importing, and when it is about to sample."""
    command = [sys.executable, "-X", "importtime", "-m", "bayes_uq", *SINE, "--draws", "800000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if module in line)
        process.send_signal(signal.SIGINT)
        rest = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "Traceback" not in rest
    assert not list(tmp_path.iterdir())


def test_a_saved_fit_repeats_what_was_found_against_it(capsys):
    printed(capsys, *QUICK, "--methods", "meanfield")
    for arguments in (["predict", "sine-results/meanfield.nc", "--at", "x=2"], ["report", "sine-results/meanfield.nc"]):
        assert "meanfield: parameters too narrow" in " ".join(printed(capsys, *arguments).split())
