"""Draws from other tools, graded by the names of their parameters."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayes_uq as uq

FILES = Path(__file__).parent / "files"
CHAINS = sorted(FILES.glob("cmdstan-?.csv"))
ADVERSE = {"too narrow", "too wide", "shifted"}


@pytest.fixture(scope="module")
def ours():
    priors = {"*": "Normal(0, 5)", "sigma": "HalfNormal(3)"}
    return uq.fit(uq.Model("y ~ x", pd.read_csv(FILES / "line.csv"), priors=priors), draws=20_000)


@pytest.mark.parametrize("source", [FILES / "pymc.nc", FILES / "bambi.nc", FILES / "numpyro.nc", CHAINS])
def test_each_sampler_gives_our_posterior(source, ours):
    fit, exact = uq.read_draws(source), uq.summary(ours)
    table = uq.summary(fit)
    assert fit.traits.exact
    assert len(fit) in (2400, 2800)
    table = table.sort_values("mean")
    exact = exact.sort_values("mean")
    assert (
        np.abs(table["mean"].to_numpy() - exact["mean"])
        < 4 * np.hypot(table["mean_mcse"].to_numpy(), exact["mean_mcse"])
    ).all()


def test_our_own_fit_is_a_reference_for_bambis(ours):
    grade = uq.grade(FILES / "bambi.nc", ours, tolerance=(0.25, 0.25))
    assert (grade.parameters, grade.predictions) == ("agrees", "not assessable")
    assert set(grade.parameter_evidence["quantity"]) == {"Intercept", "x", "sigma"}


@pytest.mark.parametrize("source", [FILES / "numpyro.nc", CHAINS])
def test_entries_labelled_from_0_from_1_and_by_name_are_matched_by_position(source):
    grade = uq.grade(source, FILES / "pymc.nc")
    rows = grade.parameter_evidence.query("measure == 'mean shift'")
    assert list(rows["quantity"][:3]) == ["beta[a]", "beta[b]", "sigma"]
    assert (rows["value"].abs() < 4 * rows["error"]).all() and (rows["error"] < 0.1).all()
    assert "'beta' are labelled differently, and were matched by position" in repr(grade)


def test_cmdstans_mean_field_is_told_apart_and_has_its_khat():
    fit = uq.read_draws(FILES / "cmdstan-advi.csv")
    grade = uq.grade(fit, CHAINS)
    assert (len(fit), fit.model.parameter_names) == (1000, ("beta[1]", "beta[2]", "sigma"))
    assert grade.parameters in ADVERSE
    assert np.isfinite(grade.khat)


def normal_table(rows, seed, **columns):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: rng.normal(mean, sd, rows) for name, (mean, sd) in columns.items()})


def test_plain_tables_are_matched_by_name_and_a_mismatch_is_listed(tmp_path):
    normal_table(4000, 0, b=(5, 0.7), a=(0, 1), extra=(0, 1)).to_csv(tmp_path / "mine.csv")
    grade = uq.grade(tmp_path / "mine.csv", normal_table(4000, 1, a=(0, 1), b=(5, 1), lost=(0, 1)))
    assert grade.parameters == "too narrow"
    for part in ["'extra' in the draws", "'lost' in the reference", "taken on trust"]:
        assert part in repr(grade)
    with pytest.raises(uq.InputError, match="No parameter is in both.*'b', 'a', 'extra'.*'c'"):
        uq.grade(tmp_path / "mine.csv", normal_table(100, 1, c=(0, 1)))


def test_a_vector_of_another_length_is_not_matched_by_its_numbers():
    """Counted from 1 against from 0, v[1] would pair with the wrong entry."""
    one = normal_table(1000, 0, **{"v[1]": (0, 1), "v[2]": (9, 1), "a": (0, 1)})
    zero = normal_table(1000, 1, **{"v[0]": (0, 1), "v[1]": (9, 1), "v[2]": (3, 1), "a": (0, 1)})
    assert set(uq.grade(one, zero).parameter_evidence["quantity"]) == {"a"}


def test_matrices_are_matched_whatever_order_their_columns_come_in():
    by_row = normal_table(3000, 0, **{f"m[{i}, {j}]": (10 * i + j, 1) for i in range(2) for j in range(3)})
    by_column = normal_table(3000, 1, **{f"m[{i + 1},{j + 1}]": (10 * i + j, 1) for j in range(3) for i in range(2)})
    assert uq.grade(by_column, by_row).parameters == "agrees"


def test_an_outside_reference_has_to_pass_our_checks():
    stuck = normal_table(4000, 0, a=(0, 1)).assign(chain=np.repeat(range(4), 1000))
    assert uq.read_draws(stuck).passed
    stuck["a"] += stuck["chain"]
    tree = xr.load_datatree(FILES / "pymc.nc")
    tree["sample_stats"]["diverging"][0, 0] = True
    for draws, reference, cause in [
        (stuck, stuck, "R-hat"),
        (CHAINS, tree, "divergences"),
        (CHAINS, CHAINS[0], "R-hat"),
    ]:
        grade = uq.grade(draws, reference)
        assert grade.parameters == "not assessable"
        assert cause in grade.reasons[0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"a": [1, None, 3]}, "empty cell"),
        ({"a": [1, np.inf, 3]}, "inf"),
        ({"a": ["x", "y", "z"]}, "must be numbers"),
        ({"a": [1, 2, 3], "chain": [0, 0, 1]}, "differ in length"),
        ({"a": [1, 1, 1]}, "every draw is the same"),
    ],
)
def test_bad_draws_are_refused(table, message):
    with pytest.raises(uq.InputError, match=message):
        uq.read_draws(table)


def test_truncated_files_are_refused(tmp_path):
    for name in ("pymc.nc", "cmdstan-1.csv"):
        content = (FILES / name).read_bytes()
        (tmp_path / name).write_bytes(content[: content.index(b",", len(content) // 2)])
        with pytest.raises(uq.InputError, match="truncated|did not finish"):
            uq.read_draws(tmp_path / name)
