"""A stated truth follows from what a family declares, whatever its name."""

import numpy as np
import pytest

import bayes_uq as uq
from bayes_uq.families import FAMILIES
from bayes_uq.families.normal import Normal
from bayes_uq.simulation import settings


class Renamed(Normal):
    name = "gaussian-noise"


class Wider(Renamed):
    """Its scale is not its sd."""

    def variance(self, eta, known):
        return 2 * super().variance(eta, known)


def truth_of(family, sine, monkeypatch):
    monkeypatch.setitem(FAMILIES, family.name, family)
    options = {"mean": "sin(x)", "sd": 0.5, "noise": family.name}
    return settings.prepared(uq.Model("y ~ x", sine), "coverage", options)[0].truth.training


def test_a_family_under_another_name_gives_the_stated_truth(sine, monkeypatch):
    truth = truth_of(Renamed, sine, monkeypatch)
    assert truth.mean()[0, 0] == pytest.approx(np.sin(sine["x"].to_numpy()))
    assert truth.variance() == pytest.approx(0.25)


def test_a_family_whose_scale_is_not_its_sd_is_refused(sine, monkeypatch):
    with pytest.raises(uq.InputError, match="cannot be stated by formulas"):
        truth_of(Wider, sine, monkeypatch)
