"""A prior that conflicts with the data can prevail or give way, and the search must find the choice with the mass."""

import itertools

import numpy as np

import bayes_uq as uq
from bayes_uq.numerics.modes import find_mode


def missed_mass(seed):
    """The log of the heaviest peak's mass among all those choices, over that of the model's own mode."""
    rng = np.random.default_rng(seed)
    rows, slopes = rng.choice([6, 12, 30, 100, 2000]), rng.normal(size=3) * rng.choice([1, 5, 20])
    x = rng.normal(size=(rows, 3))
    y, kind = x @ slopes + rng.normal(size=rows), rng.choice(["Cauchy(0, {})", "StudentT(4, 0, {})", "Normal(0, {})"])
    scales = np.abs(slopes) / rows**0.5 * rng.uniform(0.2, 1, 3) * rng.choice([1, 0.01, 1e-4], 3) ** ("Nor" not in kind)
    priors = {name: kind.format(scale) for name, scale in zip("abc", scales, strict=True)}
    model = uq.Model("y ~ a + b + c", dict(zip("abcy", [*x.T, y], strict=True)), priors=priors)

    def mass(mode):
        return model.log_density(mode.theta[None])[0] - mode.curvature.log_determinant / 2 if mode.found else -np.inf

    def peak(free):
        design = np.c_[np.ones(rows), x * free]
        fitted = np.linalg.lstsq(design, y)[0]
        values = np.append(fitted, np.std(y - design @ fitted))[:, None]
        return find_mode(model.derivatives, model.from_pymc(dict(zip(model.parameter_names, values, strict=True)))[0])

    return max(mass(peak(free)) for free in itertools.product([0, 1], repeat=3)) - mass(model.mode)


def test_the_mode_is_the_heaviest_of_every_choice_of_priors_that_prevail():
    assert [seed for seed in range(100) if missed_mass(seed) > 1e-3] == []
