"""Successes beside failures are the same data as successes beside trials."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayes_uq as uq


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    x, n = rng.normal(size=200), rng.integers(3, 9, 200)
    dead = rng.binomial(n, expit(x / 2))
    return pd.DataFrame({"x": x, "n": n, "dead": dead, "alive": n - dead, "share": dead / n})


@pytest.mark.parametrize(
    ("left", "needs"),
    [
        ("cbind(dead, alive)", ("x", "dead", "alive")),
        ("cbind(dead, n - dead)", ("x", "n")),
        ("cbind(n - alive, alive)", ("x", "n", "alive")),
        ("p(dead, dead + alive)", ("x", "dead", "alive")),
        ("p(share * n, n)", ("x", "n")),
    ],
)
def test_each_spelling_gives_the_same_model_and_no_false_misfit(counts, left, needs, tmp_path):
    model, plain = uq.Model(f"{left} ~ x", counts), uq.Model("p(dead, n) ~ x", counts)
    assert (model.y == plain.y).all() and (model.known == plain.known).all() and model.needs == needs
    scores = uq.score(uq.load(uq.save(uq.fit(model), tmp_path / "fit.nc")))
    assert scores.verdict == "no misfit found"
    assert set(scores.regions["input"]) == ({"x", "n"} if needs == ("x", "n") else {"x"})


def test_a_true_curve_is_still_found(counts):
    dead = np.random.default_rng(1).binomial(counts["n"], expit(counts["x"] ** 2 - 1))
    scores = uq.score(uq.fit(uq.Model("cbind(dead, alive) ~ x", counts.assign(dead=dead, alive=counts["n"] - dead))))
    assert "the residuals curve with x" in scores.sentences[0]


def test_errors_in_proportion_to_y_do_not_make_it_a_predictor():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 200)
    model = uq.Model("y ~ x", {"x": x, "y": (10 + x) * rng.normal(1, 0.02, 200)}, se="0.02 * y", sigma="0")
    assert not uq.score(uq.fit(model)).flagged
