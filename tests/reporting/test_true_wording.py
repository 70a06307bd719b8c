"""Labels, captions and tables, each on a case where a careless one would be false."""

import numpy as np
import pandas as pd
import pytest

import bayes_uq as uq
from bayes_uq.analysis import coefficients
from bayes_uq.analysis.comparison import assemble
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.analysis.sections.estimates import _notes, parameter_parts


@pytest.fixture(scope="module")
def months():
    """Decimal years, which four digits cannot tell apart."""
    rng, year = np.random.default_rng(0), 2020 + np.arange(1, 41) / 97
    return uq.Model("y ~ poly(year, 2)", {"year": year, "y": rng.normal(size=40)})


@pytest.fixture(scope="module")
def many():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 15))).add_prefix("x")
    return uq.fit(uq.Model(f"x0 ~ {' + '.join(data.columns[1:])}", data), "laplace", draws=200)


def test_inputs_far_from_zero_get_the_digits_that_tell_them_apart(months):
    assert Inputs.of(months, {"year": [2020 + 1 / 12, 2020 + 2 / 12]}).labels() == [
        "year = 2020.0833",
        "year = 2020.1667",
    ]
    assert Inputs.of(months, {"year": [20240101, 20240102]}).labels() == ["year = 20240101", "year = 20240102"]
    assert Inputs.of(months, {"year": [1 / 3, 2020 + 1 / 12]}).labels() == ["year = 0.3333", "year = 2020"]
    assert uq.effect_table(uq.fit(months, "laplace", draws=50))["contrast"][0] == "2020.309 vs 2020.113"


def test_inputs_that_read_alike_keep_their_own_verdicts(months):
    fits, years = (
        [uq.fit(months, method, draws=2000) for method in ("nuts", "meanfield")],
        [2020 + 1 / 97, 2020 + 20 / 97],
    )
    alike, apart = (
        assemble(fits, {"year": [*years, last]}).table().query("kind == 'prediction' and method == 'meanfield'")[:2]
        for last in (1.0, 2020.3)
    )
    assert alike["quantity"].nunique() == 1 and apart["quantity"].nunique() == 2
    np.testing.assert_allclose(alike[["shift", "sd_ratio"]], apart[["shift", "sd_ratio"]])


def test_diagnostics_withhold_moments_that_do_not_exist():
    model = uq.Model("y ~ x", {"x": [0, 1, 2, 3], "y": [0.1, 1.3, 1.8, 3.4]}, priors="flat")
    tables = assemble([uq.fit(model, draws=400)]).document().tables()
    shown = tables["sampler-diagnostics-2"].texts()
    assert not model.has_moments and {*shown["mean"], *shown["sd"], *shown["MC error of mean"]} == {"–"}
    assert "–" not in "".join(shown["95% interval"])


def test_one_fit_has_no_methods_to_differ(many):
    caption = parameter_parts(assemble([many]))[1].caption
    assert "12 of 16 parameters with the largest Monte Carlo errors" in caption and "differ" not in caption


def test_a_note_counts_the_rows_that_it_does_not_list(months):
    table = pd.DataFrame({"note": ["a note"] * 25, "support": "inside", "unsteady": False})
    (note,) = _notes(table, Inputs.of(months, None))
    assert note.text.endswith("19, 20 and 5 more: a note.")


def test_a_table_of_plain_parameters_says_where_it_stops(monkeypatch):
    draws = pd.DataFrame(np.random.default_rng(2).normal(size=(200, 4)), columns=list("abcd"))
    fit = uq.compare_draws(draws, draws).first
    assert not uq.effect_table(fit).attrs["notes"]
    monkeypatch.setattr(coefficients, "MOST_PLAIN", 3)
    assert "first 3 of 4 parameters" in repr(uq.effect_table(fit))
