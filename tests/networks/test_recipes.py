"""How the trained methods are run: their batches, their steps, their choice of settings, and anchored members."""

from dataclasses import replace

import numpy as np
import pytest

import bayes_uq as uq
from bayes_uq.methods.trained import USUAL, tuned
from bayes_uq.modelling.network.training import Trainer, Training, train


@pytest.fixture(scope="module")
def line(sine):
    return uq.Network("y ~ x", sine.assign(se=0.5), hidden=(), se="se", sigma="0", prior_scale=0.01)


def least_squares(network, pull=0.0, precision=0.0):
    """The weights of `line` at its peak, and their precision."""
    eta = next(network.predict(np.eye(3, 2), network.data))[1].eta[0]
    design = (eta[:2] - eta[2]).T
    curvature = design.T @ design / 0.25 + np.diag(precision * np.ones(2))
    return np.linalg.solve(curvature, design.T @ (network.y - eta[2]) / 0.25 + pull), curvature


def test_the_usual_training_has_no_weight_decay(line):
    theta = train(line.target, replace(USUAL, batch=300), 1, np.random.default_rng(0))[0]
    assert theta[0] == pytest.approx(least_squares(line)[0][0], abs=0.02)
    assert line.centre()[0] < theta[0] - 0.2  # the prior would have shown


def test_a_pass_takes_every_row_once_and_sgd_has_momentum(line):
    """Three tiny steps on thirds of the rows then add up to one on all of them."""
    start, whole = np.zeros((1, 2)), line.derivatives(np.zeros((1, 2)))[1]
    rates = 1e-12 * np.array([0.1, 0.1, 1])  # under a momentum of 0.9, each batch then counts the same
    moved = Trainer(line.target, Training(batch=100), start, np.random.default_rng(0)).climb(rates, adaptive=False)
    np.testing.assert_allclose(moved * 1e12, 3 * whole, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("batch", [300, 100])
def test_a_member_ends_at_the_mode_under_its_anchor_and_its_tilt(line, batch):
    rng = np.random.default_rng(0)
    anchor, noise = line.density.sample_prior(1, rng), rng.normal(0, 2, 300)
    each = {"anchor": anchor, "tilt": noise[None, None] / 0.25}
    theta = train(line.target, Training(batch=batch), 1, rng, each)[0]
    design = next(line.predict(np.eye(3, 2), line.data))[1].eta[0]
    pull = anchor[0] / line.prior_sd**2 + (design[:2] - design[2]) @ noise / 0.25
    mode, curvature = least_squares(line, pull, line.prior_sd**-2)
    assert np.abs((theta - mode) @ np.linalg.cholesky(curvature)).max() < 0.1  # posterior sds


def test_the_first_setting_that_is_as_good_as_the_best_is_chosen(line):
    best = least_squares(line)[0]
    assert tuned(line, [np.nan, np.inf, 1e200, 1, 0.01, 0, 2], lambda _, off, rng: best[None] + off) == 0.01


def test_an_ensemble_stops_before_it_fits_the_noise():
    rng = np.random.default_rng(0)
    data = {name: rng.normal(size=400) for name in "abcde"}
    data["y"] = data["a"] * data["b"] + 0.3 * data["e"]
    train, test = ({name: values[rows] for name, values in data.items()} for rows in (slice(120), slice(120, None)))
    network = uq.Network("y ~ a + b + c + d", train)
    usual, at_mode = (
        uq.score(uq.fit(network, "deep-ensemble", to_mode=to_mode), test).table.loc["log score", "mean"]
        for to_mode in (False, True)
    )
    assert usual > -1 > at_mode


def test_swag_says_when_its_steps_diverge(sine):
    with pytest.raises(uq.NotApplicable, match="lower `swag_rate`"):
        uq.fit(uq.Network("y ~ x", sine), "swag", swag_rate=1, to_mode=True)


def test_every_family_keeps_its_anchored_members_near_the_mode(each_model, table):
    """A scale that ran away, as under a constant tilt, would show as failed members or in the spread."""
    stated = {key: each_model.settings.get(key) for key in ("offset", "trials", "se")}
    network = uq.Network(f"{each_model.response} ~ x", table[:100], each_model.family.name, hidden=3, **stated)
    fit = uq.fit(network, "anchored-ensemble", 12)
    assert fit.counts["failed"] == 0
    apart = (fit.parameters - network.parameters(network.centre()[None])).abs()
    assert (apart.median() > 0.005).all() and (apart.median() < 1).all()
