"""Quantities that are constant, discrete or NaN, beside chains that are really stuck."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

import bayes_uq as uq
from bayes_uq.fits.checks import at_most, chance_rhat, sampler_checks
from bayes_uq.methods import nuts
from bayes_uq.numerics.chains import plain_rhat

CHAIN = np.arange(4)[:, None]


def problems(derive):
    a, b = signal.lfilter([1], [1, -0.3], np.random.default_rng(0).standard_normal((2, 4, 1000)))
    draws = np.stack([a, np.broadcast_to(derive(b), a.shape)], axis=2)
    before = draws.copy()
    found = [check.text for check in sampler_checks(["a", "derived"], draws, {}) if not check.passed]
    np.testing.assert_array_equal(draws, before)
    return found


HEALTHY = {
    "constant": lambda b: 3.0,
    "constant but for rounding": lambda b: 1 + 2e-16 * (CHAIN == 0),
    "always NaN": lambda b: np.nan,
    "sometimes NaN": lambda b: np.where(b > 0, b, np.nan),
    "sometimes infinite": lambda b: np.where(b > -1, b, -np.inf),
    "0/1": lambda b: b > 0.5,
    "1 in exactly half": lambda b: b > np.median(b),
    "1 once": lambda b: b == b.max(),
    "0 once": lambda b: b < b.max(),
    "a count with a ceiling": lambda b: np.clip(b.round(), -1, 1),
}
STUCK = {
    "each chain at its start": lambda b: 0.1 * CHAIN,
    "0 in two chains and 1 in two": lambda b: CHAIN % 2,
    "one chain at the median": lambda b: b * (CHAIN > 0),
    "one chain at 0": lambda b: (b > 0) * (CHAIN > 0),
    "one chain NaN": lambda b: np.where(CHAIN > 0, b, np.nan),
    "a 0/1 quantity that seldom switches": lambda b: np.repeat(b[:, :10] > 0, 100, axis=1),
}


@pytest.mark.parametrize("kind", HEALTHY)
def test_a_generated_quantity_does_not_fail_a_healthy_run(kind):
    assert problems(HEALTHY[kind]) == []


@pytest.mark.parametrize("kind", STUCK)
def test_a_stuck_quantity_fails_by_name(kind):
    assert "derived" in problems(STUCK[kind])[0]


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_a_run_in_which_nothing_moves_fails(value):
    assert sampler_checks("ab", np.full((4, 500, 2), value), {})[0].status == "failed"


@pytest.mark.parametrize(("effects", "draws"), [(200, 4000), (3000, 1000)])
def test_the_limit_for_many_effects_passes_chance_and_catches_one_slow_effect(effects, draws):
    noise = np.random.default_rng(0).standard_normal((effects, 4, draws // 4 + 500))
    mixed, slow = (signal.lfilter([1], [1, -rho], part)[..., 500:] for rho, part in ((0.5, noise), (0.995, noise[:1])))
    assert 1.004 < plain_rhat(mixed).max() < chance_rhat(effects, draws) < plain_rhat(slow)[0]


def test_longer_chains_come_before_shorter_steps_unless_there_were_divergences(monkeypatch):
    rng = np.random.default_rng(0)
    model = uq.Model("y ~ (1 | g)", {"y": rng.poisson(3, 200), "g": np.arange(200) % 20}, "poisson")
    real = nuts.checked_chains

    def failing_first(diverging):
        def checked(model, theta, stats, settings):
            fit = real(model, theta, stats | {"diverging": stats["diverging"] | diverging}, settings)
            return replace(fit, checks=(at_most("a check", settings["thin"] == 1, 0),))

        monkeypatch.setattr(nuts, "checked_chains", checked)
        return uq.fit(model, draws=800)

    longer, careful = failing_first(False), failing_first(True)
    assert longer.counts == careful.counts == {"attempts": 2}
    assert (longer.settings["near_normal"], careful.settings["near_normal"]) == (True, False)
