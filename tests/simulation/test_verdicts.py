"""A verdict for each quantity: never green without the power to tell, and with the size of a miss."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_uq as uq
from bayes_uq.simulation import calibration, coverage, settings, uniformity

AT = {"x": [0.0], "se": [0.5]}


def gaussian(factor=1.0, shift=0.0):
    def run(model, draws, rng):
        z = shift + factor * rng.standard_normal((1, draws, model.size))
        return uq.Fit(model, model.mode.theta + z @ model.mode.scale.T)

    return run


@pytest.fixture(scope="module")
def design(line):
    return settings.prepared(line, "coverage", {"methods": "laplace", "at": AT, "mean": "x", "sd": 0.5})[0]


def judged(design, shares, count, quantity="mean", error=None):
    shares = np.asarray(shares, float)
    error = np.sqrt(shares * (1 - shares) / count) if error is None else error
    table = pd.DataFrame({"coverage": shares, "coverage_mcse": error, "replicates": count, "quantity": quantity})
    table = table.assign(width=1.0, input=[f"x = {k}" for k in range(len(table))])
    with np.errstate(all="ignore"):  # as a study sums up
        return table.assign(verdict=design._verdicts(table))


def test_sixty_replicates_can_show_a_miss_but_never_a_good_coverage(design):
    verdicts = judged(design, np.arange(61) / 60, 60)["verdict"]
    assert set(verdicts) == {"too low", "too few replicates"} and verdicts[51] == "too few replicates"


@pytest.mark.parametrize(
    ("count", "true", "least", "most"),
    [(500, 0.95, 0.985, 1), (200, 0.95, 0.7, 0.8), *((n, p, 0, 0.05) for n in (100, 200, 500) for p in (0.9, 0.99))],
)
def test_how_often_a_coverage_is_green(design, count, true, least, most):
    green = judged(design, np.arange(count + 1) / count, count)["verdict"].str.contains("as stated|slightly")
    assert least <= stats.binom.pmf(np.arange(count + 1), count, true)[green].sum() <= most


def test_a_badge_tells_a_small_miss_from_a_large_one(design):
    table = judged(design, [0.95, 0.93, 0.91, 0.35, 0.965, 0.99], 60, coverage.NEW, 0.002)
    assert [(badge.word, badge.tone) for badge in map(design._badge, (row for _, row in table.iterrows()))] == [
        ("as stated", "good"),
        ("slightly low", "good"),
        ("too low by 4.0 points", "open"),
        ("too low by 60 points", "bad"),
        ("slightly high", "good"),
        ("too high by 4.0 points", "open"),
    ]


def test_the_sentence_names_the_lowest_coverage_even_where_it_is_in_doubt(design):
    table = pd.concat([judged(design, [0.85, 0.95], 60), judged(design, [0.93], 60, coverage.NEW, 0.002)])
    verdict, _, sentence = design._judged(table)
    assert verdict == "too few replicates"
    assert "1 slightly low, 2 with too few replicates" in sentence and "in doubt: 85.0%" in sentence


@pytest.mark.parametrize(("mean", "draws", "blamed"), [("x", 8, False), ("1 + 5 * x**2", 2000, True)])
def test_a_miss_is_laid_on_the_model_only_where_the_sampler_is_sound(line, mean, draws, blamed):
    """The range of 8 draws holds the truth 7 times in 9 at best, however right the model is."""
    options = {"methods": "nuts", "at": {"x": [-1, 0, 1], "se": [0.5] * 3}, "sd": 0.5, "replicates": 25, "cores": 1}
    result = uq.simulate(line, "coverage", mean=mean, draws=draws, **options)
    assert result.verdicts == {"nuts": "undercovers"} and result.reference_failed != blamed
    assert ("a better computation will not help" in " ".join(result.summary.findings)) == blamed


def test_the_limits_at_another_level_are_those_of_the_same_error_in_width():
    assert coverage.alike((0.9, 0.99), 0.95).tolist() == [0.9, 0.99]
    assert coverage.alike((0.9, 0.99), 0.5) == pytest.approx([0.429, 0.625], abs=1e-3)


def test_a_calibration_passes_only_with_power_and_sizes_a_failure(line):
    for name, run in {"exact": gaussian(), "far": gaussian(0.3), "near": gaussian(shift=0.17)}.items():
        uq.register_method(name, run)
    few = uq.simulate(line, methods=["exact", "far"], replicates=40, draws=100, at=AT, cores=1)
    assert few.verdicts == {"exact": "too few replicates", "far": "failed"}
    assert set(few.table.query("method == 'exact'")["verdict"]) == {"too few replicates"}
    assert few.summary.badges["far"].tone == "bad"
    many = uq.simulate(line, methods="near", replicates=2000, draws=100, at=AT, cores=1)
    assert many.verdicts == {"near": "failed"} and many.summary.badges["near"].tone == "open"


def test_the_faults_that_a_calibration_claims_to_find_are_found():
    least, greatest = uniformity.band(200, calibration.BINS, 0.001)
    shift, ratio = calibration.detectable(200, least, greatest)
    z = np.random.default_rng(0).standard_normal((500, 200, 1))

    def power(values):
        ecdf = (stats.norm.cdf(values) < np.arange(1, 100) / 100).mean(axis=1)
        return ((ecdf < least) | (ecdf > greatest)).any(axis=1).mean()

    assert min(power(z + shift), power(z / ratio)) > 0.8 > max(power(z + shift / 2), power(z / ratio**0.5))


@pytest.mark.parametrize("design", ["sample-size", "ensemble-size"])
def test_the_sizes_do_not_count_as_replicates(line, design):
    result = uq.simulate(line, design, methods="laplace", sizes=[10, 20, 30, 40], replicates=5, at=AT, cores=1)
    assert "a verdict takes 20 with a result, and it has 5." in result.summary.findings[-1]


def test_distances_and_ensembles_have_verdicts(line):
    uq.register_method("far", gaussian(2))
    uq.register_method("off", gaussian(1.22))
    options = {"methods": ["laplace", "off", "far"], "sizes": [40], "at": AT, "cores": 1}
    for count, expected in {
        20: ["within tolerance", "beyond tolerance", "far beyond"],
        3: ["not assessable"] * 3,
    }.items():
        table = uq.simulate(line, "sample-size", replicates=count, **options).table
        assert table["verdict"][table["verdict"] != ""].tolist() == expected
    # The error of an sd from M normal members is about 1 / sqrt(2 M).
    options |= {"methods": "laplace", "sizes": [4, 25, 50, 200]}
    table = uq.simulate(line, "ensemble-size", replicates=60, **options).table
    assert table["verdict"].tolist() == [
        "far too few members",
        "too few members",
        "too few replicates",
        "enough members",
    ]
