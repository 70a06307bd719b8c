import errno
import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import h5py
import numpy as np
import pandas as pd
import pytest

import bayes_uq as uq
from bayes_uq.io.saved import ATTRIBUTE

VERSION_1 = Path(__file__).parent / "files"
AWKWARD = ["dose mg", "2nd", "a-b", "kJ/mol", "chain", "draw", "온도"]


def edited(path, change):
    with h5py.File(path, "r+") as file:
        description = json.loads(file.attrs[ATTRIBUTE])
        change(description)
        file.attrs[ATTRIBUTE] = json.dumps(description)
    return path


@pytest.fixture
def saved(classes_model, tmp_path):
    return uq.save(uq.fit(classes_model, draws=100), tmp_path / "fit.nc")


def test_a_file_of_version_1_still_predicts_what_it_did():
    """Never write these two files again: they stand for what users have saved."""
    fit, then = uq.load(VERSION_1 / "version-1.nc"), pd.read_csv(VERSION_1 / "version-1.csv")
    now = uq.split(fit, then[["x", "g", "day"]])
    figures = ["mean", "aleatoric_sd", "epistemic_sd", "new_lower", "new_upper"]
    np.testing.assert_allclose(now[figures], then[figures], rtol=1e-6)
    assert (fit.method, fit.seed, fit.model.dropped, fit.stats["diverging"].dtype) == ("nuts", 1, 1, bool)


@pytest.fixture(scope="module")
def split_elsewhere():
    """One other process, which has fitted nothing, loads each file that it is sent."""
    script = """
    import json, sys, bayes_uq as uq
    for path, at in map(json.loads, sys.stdin):
        print(json.dumps(uq.split(uq.load(path), at).to_dict("list")), flush=True)
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", dedent(script)], **pipes) as other:

        def split(path, at):
            print(json.dumps([str(path), at.to_dict("list")]), file=other.stdin, flush=True)
            return json.loads(other.stdout.readline())

        yield split


def test_another_process_predicts_identical_numbers(each_model, table, tmp_path, split_elsewhere):
    at = table.iloc[:3]
    for method in ("nuts", "bootstrap", "meanfield"):
        fit = uq.fit(each_model, method, 100)
        assert split_elsewhere(uq.save(fit, tmp_path / f"{method}.nc"), at) == uq.split(fit, at).to_dict("list")


def test_awkward_names_are_saved_loaded_and_open_in_plain_arviz(tmp_path):
    import arviz as az

    data = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 8)), columns=["row", *AWKWARD])
    fit = uq.fit(uq.Model("row ~ " + " + ".join(f"`{name}`" for name in AWKWARD), data), draws=400)
    path = uq.save(fit, tmp_path / "fit.nc")
    assert list(uq.summary(uq.load(path)).index) == ["Intercept", *AWKWARD, "sigma"]
    with az.from_netcdf(path) as tree:
        np.testing.assert_allclose(az.summary(tree, round_to="none")["mean"], uq.summary(fit)["mean"])
    assert fit.datatree["log_likelihood"]["row_"].shape == (4, 100, 60)


def test_weights_and_another_response_are_kept(sine_model, tmp_path):
    model = sine_model.with_response(sine_model.y[::-1]).with_weights(np.arange(300) % 3)
    loaded = uq.load(uq.save(uq.fit(model, "laplace", 10), tmp_path / "fit.nc"))
    np.testing.assert_array_equal(loaded.model.mode.theta, model.mode.theta)


def test_a_newer_version_is_refused(saved):
    with pytest.raises(uq.InputError, match="format version 99.*Upgrade"):
        uq.load(edited(saved, lambda description: description.update(format_version=99)))


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_truncated_file_is_refused(saved, share):
    saved.write_bytes(saved.read_bytes()[: int(share * saved.stat().st_size)])
    with pytest.raises(uq.InputError, match="truncated, damaged or not a saved fit"):
        uq.load(saved)


def test_a_foreign_or_missing_file_is_refused(classes_fit, tmp_path):
    classes_fit.to_datatree(5).to_netcdf(tmp_path / "foreign.nc")
    for name, message in {"foreign.nc": "did not save it", "absent.nc": "no file"}.items():
        with pytest.raises(uq.InputError, match=message):
            uq.load(tmp_path / name)


@pytest.mark.parametrize("array", ["theta", "data"])
def test_changed_numbers_are_noticed(saved, array):
    with h5py.File(saved, "r+") as file:
        file["bayes_uq"][array][1, 2] += 0.5
    with pytest.raises(uq.InputError, match="changed or damaged"):
        uq.load(saved)


@pytest.mark.parametrize("field", ["formula", "offset", "priors", "kind"])
def test_a_file_cannot_run_code(saved, tmp_path, field):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    values = {
        "formula": f"t ~ x1 + I({code})",
        "offset": code,
        "priors": {"x1": f"Normal({code}, 1)"},
        "kind": "os:system",
    }

    def change(description):
        model = description["model"]
        (model if field == "kind" else model["settings"]["arguments"])[field] = values[field]
        if field == "priors":
            model["settings"]["prior"]["given"] = values[field]

    with pytest.raises(uq.InputError):
        uq.load(edited(saved, change))
    assert not (tmp_path / "ran").exists()


def test_a_full_disk_leaves_the_earlier_file_whole(saved, classes_fit, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(uq.InputError, match="No space left"):
        uq.save(classes_fit, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_only_an_earlier_fit_is_overwritten(saved, classes_fit, tmp_path):
    assert len(uq.load(uq.save(classes_fit, saved))) == 4000
    (tmp_path / "notes.nc").write_text("mine")
    with pytest.raises(uq.InputError, match="did not write it"):
        uq.save(classes_fit, tmp_path / "notes.nc")
    assert (tmp_path / "notes.nc").read_text() == "mine"


@pytest.mark.parametrize("name", ["normal", "bernoulli", "categorical", "network"])
def test_fits_of_version_1_give_what_they_gave_also_when_saved_again(shared, name, tmp_path):
    expected = json.loads((shared / "saved-fits" / "expected.json").read_text())[name]
    first = uq.load(shared / "saved-fits" / f"{name}.nc")
    for fit in (first, uq.load(uq.save(first, tmp_path / "again.nc"))):
        for column, values in expected["split"].items():
            np.testing.assert_allclose(uq.split(fit, expected["at"])[column], values, rtol=1e-8)
        assert dict(fit.parameters.mean()[list(expected.get("means", []))]) == pytest.approx(expected.get("means", {}))
        if "lp" in fit.stats:  # so the prior is the one that it was fitted under
            np.testing.assert_allclose(fit.model.log_density(fit.draws), fit.stats["lp"].ravel(), rtol=1e-9)
        if refit := expected.get("laplace_refit"):
            table, sd = uq.summary(uq.fit(fit.model, "laplace", 40_000)), pd.Series(refit["sd"])
            assert ((table["mean"] - pd.Series(refit["mean"])).abs() < 0.06 * sd).all()
            assert ((table["sd"] / sd - 1).abs() < 0.05).all()


@pytest.mark.parametrize("name", ["version-1", "version-1-given", "version-1-errors", "version-1-origin"])
def test_a_file_of_version_1_keeps_its_prior(name):
    fit = uq.load(VERSION_1 / f"{name}.nc")
    np.testing.assert_allclose(fit.model.log_density(fit.draws), fit.stats["lp"].ravel(), rtol=1e-9)


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # raised inside ArviZ
def test_arviz_ranks_plots_and_power_scales_saved_fits(sine_fit, sine, tmp_path):
    import arviz as az
    import matplotlib.pyplot as plt
    import xarray as xr

    fits = {"curve": sine_fit, "line": uq.fit(uq.Model("y ~ x", sine))}
    trees = {name: xr.load_datatree(uq.save(fit, tmp_path / f"{name}.nc")) for name, fit in fits.items()}
    theirs, ours = az.compare(trees, round_to="none"), uq.rank_models(fits)
    np.testing.assert_allclose(theirs["elpd"], ours["elpd"], atol=0.01)
    plt.close(az.plot_ppc_dist(trees["line"], backend="matplotlib").viz["figure"].item())
    for tree in (trees["line"], fits["line"].datatree):
        table = az.psense_summary(tree, round_to=6)[["prior", "likelihood"]]
        np.testing.assert_allclose(
            table, uq.prior_sensitivity(fits["line"])[["prior", "likelihood"]], rtol=0.01, atol=1e-4
        )
