"""Kernels far into their tails, against arithmetic of many digits, where PyMC's own forms lose theirs."""

from itertools import product

import mpmath as mp
import numpy as np
import pytest

from bayes_uq.families import FAMILIES, kernel
from bayes_uq.families.censored import Censored
from bayes_uq.families.normal import Measured, MeasuredOnly

FAR, SHAPES = (-25.0, -2.2, 0.3, 6.0, 30.0), (-3.0, 0.0, 5.5)
LAWS = {  # F and 1 - F
    "logit": (lambda x: 1 / (1 + mp.exp(-x)), lambda x: 1 / (1 + mp.exp(x))),
    "probit": (mp.ncdf, lambda x: mp.ncdf(-x)),
    "cloglog": (lambda x: -mp.expm1(-mp.exp(x)), lambda x: mp.exp(-mp.exp(x))),
}
expit = LAWS["logit"][0]


def assert_exact(family, y, known, points, density):
    """The log density, its gradient and its Hessian, the last two against differences at 60 digits."""
    eta = np.array(list(points), float).T[:, None]
    rows, count = eta.shape[2], len(eta)
    value, gradient, hessian = family.derivatives(np.full(rows, y), eta, np.array([known] * rows, float))
    np.testing.assert_array_equal(family.log_density(np.full(rows, y), eta, np.array([known] * rows, float)), value)
    with mp.workdps(60):
        step, axes = mp.mpf("1e-18"), np.eye(count, dtype=int)
        for i in range(rows):

            def at(move, i=i):
                return mp.log(
                    density(mp.mpf(y), *(mp.mpf(e) + step * int(m) for e, m in zip(eta[:, 0, i], move, strict=True)))
                )

            here, ups = at(0 * axes[0]), [at(a) for a in axes]
            slopes = [(up - here) / step for up in ups]
            bends = [
                (at(axes[k] + axes[j]) - ups[k] - ups[j] + here) / step**2 for k in range(count) for j in range(k + 1)
            ]
            where = f"y = {y}, eta = {eta[:, 0, i]}"
            np.testing.assert_allclose(value[0, i], float(here), 1e-11, 1e-11, err_msg=where)
            np.testing.assert_allclose(gradient[:, 0, i], np.array(slopes, float), 1e-9, 1e-9, err_msg=where)
            ours = hessian[:, :, 0, i][np.tril_indices(count)]
            np.testing.assert_allclose(ours, np.array(bends, float), 1e-7, 1e-8, err_msg=where)


@pytest.mark.parametrize("link", ["probit", "cloglog"])
@pytest.mark.parametrize("hits", [0.0, 2.0, 5.0])
def test_links(link, hits):
    (low, high), points = LAWS[link], [(x,) for x in (*FAR, -2000, -45, -19, -1.1, 0, 1e-3, 2.5, 45)]
    family = FAMILIES["binomial"](chosen=link)
    assert_exact(family, hits, 5, points, lambda y, x: mp.binomial(5, y) * low(x) ** y * high(x) ** (5 - y))


@pytest.mark.parametrize("link", LAWS)
@pytest.mark.parametrize("anchor", [0, 2])
def test_ordinal(link, anchor):
    (below, above), family = LAWS[link], FAMILIES["ordinal"](tuple("abcd"), link, anchor)

    def density(y, eta, first, second):
        cuts = [0, mp.exp(first), mp.exp(first) + mp.exp(second)]
        cuts, y = [cut - cuts[anchor] - eta for cut in cuts], int(y)
        if y in (0, 3):
            return above(cuts[2]) if y else below(cuts[0])
        return above(cuts[y - 1]) - above(cuts[y]) if cuts[y] > 0 else below(cuts[y]) - below(cuts[y - 1])

    for y in range(4):
        assert_exact(family, float(y), 1, product((-9, -2.2, 0.3, 30), (-6.0, 0.4), (-1.0, 1.5)), density)


def beta_shapes(eta, log_phi):
    return expit(eta) * mp.exp(log_phi), expit(-eta) * mp.exp(log_phi)


def beta(y, *eta):
    a, b = beta_shapes(*eta)
    return y ** (a - 1) * (1 - y) ** (b - 1) / mp.beta(a, b)


@pytest.mark.parametrize("y", [1e-12, 0.3, 1 - 1e-9])
def test_beta(y):
    assert_exact(FAMILIES["beta"](), y, 1, product(FAR, (*SHAPES, 16)), beta)


def hazard(y, eta, log_alpha):
    return (y / mp.exp(eta)) ** mp.exp(log_alpha)


def weibull(y, eta, log_alpha):
    return mp.exp(log_alpha - hazard(y, eta, log_alpha)) * hazard(y, eta, log_alpha) / y


@pytest.mark.parametrize("y", [1e-6, 2.0])
def test_weibull(y):
    assert_exact(FAMILIES["weibull"](), y, 1, product(FAR, (-3, 0, 0.5)), weibull)


@pytest.mark.parametrize("y", [0.0, 1.0, 300.0])
def test_zero_inflated_counts(y):
    def poisson(y, eta, zero):
        return expit(zero) * (y == 0) + expit(-zero) * mp.exp(y * eta - mp.exp(eta)) / mp.factorial(y)

    def negative_binomial(y, eta, log_alpha, zero):
        alpha, odds = mp.exp(log_alpha), eta - log_alpha
        count = mp.rf(alpha, y) / mp.factorial(y) * expit(odds) ** y * expit(-odds) ** alpha
        return expit(zero) * (y == 0) + expit(-zero) * count

    assert_exact(FAMILIES["zero-inflated-poisson"](), y, 1, product(FAR, (-40, 0.2, 40)), poisson)
    family = FAMILIES["zero-inflated-negative-binomial"]()
    assert_exact(family, y, 1, product(FAR, SHAPES, (-40, 0.2, 40)), negative_binomial)


def student_below(z, nu):
    tail = mp.betainc(nu / 2, 0.5, 0, nu / (nu + z * z), regularized=True) / 2
    return tail if z < 0 else 1 - tail


def gamma_tail(side, y, eta, log_alpha):
    x = y * mp.exp(log_alpha - eta)
    return mp.gammainc(mp.exp(log_alpha), *((x, mp.inf) if side > 0 else (0, x)), regularized=True)


def beta_tail(side, y, *eta):
    a, b = beta_shapes(*eta)
    return mp.betainc(*((b, a, 0, 1 - y) if side > 0 else (a, b, 0, y)), regularized=True)


# The family, its points, and the chance of lying beyond y on one side.
TAILS = {
    "normal": (FAMILIES["normal"], (FAR, (-5, 0, 3)), lambda s, y, mu, sd: mp.ncdf(s * (mu - y) / mp.exp(sd))),
    "lognormal": (
        FAMILIES["lognormal"],
        (FAR, (0.5,)),
        lambda s, y, mu, sd: mp.ncdf(s * (mu - mp.log(y)) / mp.exp(sd)),
    ),
    "known errors": (Measured, (FAR, SHAPES), lambda s, y, mu, sd: mp.ncdf(s * (mu - y) / mp.hypot(mp.exp(sd), 2))),
    "only known errors": (MeasuredOnly, (FAR,), lambda s, y, mu: mp.ncdf(s * (mu - y) / 2)),
    "student-t": (
        FAMILIES["student-t"],
        ((-25, -2.2, 0.31, 1.9), (-3, 0), (-1, 0, 4.5)),
        lambda s, y, mu, sd, nu: student_below(s * (mu - y) / mp.exp(sd), mp.exp(nu)),
    ),
    "gamma": (FAMILIES["gamma"], ((-12, -2.2, -1.2, 0.3, 30), (-3, 0.1, 5.5)), gamma_tail),
    "beta": (FAMILIES["beta"], ((-7, -2.2, -0.8, 6), SHAPES), beta_tail),
    "weibull": (
        FAMILIES["weibull"],
        (FAR, (-3, 0, 0.5)),
        lambda s, y, *eta: LAWS["cloglog"][s > 0](mp.log(hazard(y, *eta))),
    ),
}


@pytest.mark.parametrize("case", TAILS)
def test_censored_rows_and_the_exact_rows_beside_them(case):
    base, axes, beyond = TAILS[case]
    family, points = Censored(base=base()), list(product(*axes))
    assert_exact(family, 0.3, (2, 0.3, np.inf), points, lambda *at: beyond(-1, *at))
    assert_exact(family, 0.3, (2, -np.inf, 0.3), points, lambda *at: beyond(1, *at))
    eta, y = np.array(points, float).T[:, None], np.full(len(points), 0.3)
    exact = family.derivatives(y, eta, np.tile([2, 0.1, 0.6], (len(y), 1)))
    for ours, plain in zip(exact, base().derivatives(y, eta, np.full(len(y), 2.0)), strict=True):
        np.testing.assert_allclose(ours, plain, 1e-11, 1e-12)


@pytest.mark.parametrize(
    ("family", "values"),
    [
        (FAMILIES["ordinal"](tuple("abcde"), anchor=2), range(5)),
        (FAMILIES["ordinal"](tuple("ab")), range(2)),
        (FAMILIES["negative-binomial"](), [*range(34), 5000]),
        (FAMILIES["zero-inflated-negative-binomial"](), [*range(34), 5000]),
        (FAMILIES["zero-inflated-poisson"](), range(9)),
        (FAMILIES["weibull"](), [0.1, 3]),
        (FAMILIES["beta"](), [0.1, 0.8]),
    ],
)
@pytest.mark.parametrize("spread", [1, 40])
def test_the_quick_way_for_parameters_that_all_rows_share_gives_the_same(family, values, spread):
    rng, count, rows = np.random.default_rng(0), len(family.parameters), 200
    y, eta = rng.choice(np.array(values, float), rows), np.repeat(rng.uniform(-2, 1, (count, 1, 1)), rows, axis=2)
    eta[0] = spread * rng.uniform(-1, 1, rows)
    varying = eta + (np.arange(rows) == 0)
    response = family.response(y, np.ones(rows))[0]
    for lines in (1 + count, 1 + count + count * (count + 1) // 2):
        quick, plain = (kernel.evaluate(family.kernel, response, at, lines)[..., 1:] for at in (eta, varying))
        np.testing.assert_allclose(quick, plain, 1e-10, 1e-10)
