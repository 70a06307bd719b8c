"""The benchmark's tables and formulas, and their translation into the peers' terms."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from formulaic import model_matrix
from scipy.special import expit

from environments import HERE
from problem import Design, Factor, Problem

MODELS = HERE.parent / "models"
OUTSIDE_DATA = HERE.parents[1] / "shared/data"
ROWS = 2000  # of a simulated case, unless it says otherwise


@dataclass(frozen=True)
class Case:
    data: pd.DataFrame
    formula: str
    family: str
    sigma: str | None = None
    trials: str | None = None
    factor: str | None = None  # a column that the peers index instead of multiplying by its dummies

    @property
    def statement(self) -> dict:
        """The arguments of `uq.Model`."""
        given = {"formula": self.formula, "data": self.data, "family": self.family}
        return given | {key: value for key in ("sigma", "trials") if (value := getattr(self, key))}

    @property
    def matched(self) -> dict:
        """The statement with the peers' priors."""
        return self.statement | {"priors": self.problem().priors}

    def design(self, terms: str) -> Design:
        matrix = model_matrix(terms, self.data)
        return Design.of(matrix.columns, matrix.to_numpy(float))

    def indexed(self, location: Design) -> Factor:
        dummy = np.array([name.startswith(f"{self.factor}[") for name in location.names])
        slopes = np.flatnonzero(~dummy)[1:]
        to_user = location.to_user
        return Factor(
            level=np.unique(self.data[self.factor], return_inverse=True)[1],
            columns=self.data[[location.names[index] for index in slopes]].to_numpy(),
            to_slopes=to_user[slopes],
            to_levels=np.vstack([to_user[0], to_user[0] + to_user[dummy]]),
        )

    def problem(self) -> Problem:
        response, terms = (part.strip() for part in self.formula.split("~"))
        family, y, classes = self.family, self.data[response].to_numpy(), []
        if family == "lognormal":
            family, y = "normal", np.log(y)
        if family == "categorical":
            (_, *classes), y = np.unique(y, return_inverse=True)
        location, second = self.design(terms), None
        centre, b_sd, s_mean, s_sd = 0.0, 2.5, [], []
        if family in ("normal", "student-t"):
            second = self.design(self.sigma or "1")
            others = len(second.names) - 1
            centre, b_sd = y.mean(), 2.5 * y.std()
            s_mean, s_sd = [np.log(y.std())] + [0] * others, [5] + [1] * others
        if family in ("poisson", "negative-binomial", "gamma"):
            centre = np.log(y.mean())
        if family in ("negative-binomial", "gamma"):
            second = self.design("1")
            s_mean, s_sd = ([0], [5]) if family == "gamma" else ([1], [2.5])
        return Problem(
            family=family,
            y=y,
            location=location,
            b_mean=np.r_[centre, np.zeros(len(location.names) - 1)],
            b_sd=float(b_sd),
            second=second,
            s_mean=np.array(s_mean, float),
            s_sd=np.array(s_sd, float),
            trials=self.data[self.trials].to_numpy() if self.trials else None,
            classes=classes,
            factor=self.indexed(location) if self.factor else None,
        )


def sine(rows=300) -> Case:
    """The worked example's recipe; 300 rows give models/sine.csv."""
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(-3, -1, rows // 2), rng.uniform(1, 3, rows // 2)]
    y = np.sin(x) + rng.standard_normal(rows) * (0.05 + 0.1 * (x + 3))
    return Case(pd.DataFrame({"x": x, "y": y}), "y ~ poly(x, 5)", "normal", sigma="poly(x, 2)")


def two_classes() -> Case:
    return Case(pd.read_csv(MODELS / "two_classes.csv"), "t ~ x1 + x2", "bernoulli")


def simulated(family: str, rows=ROWS, columns=5) -> Case:
    """A regression on columns whose neighbours have correlation 0.7."""
    rng = np.random.default_rng(1)
    lag = abs(np.subtract.outer(np.arange(columns), np.arange(columns)))
    x = rng.multivariate_normal(np.zeros(columns), 0.7**lag, size=rows, method="cholesky")
    etas = 0.5 + x @ rng.normal(size=(columns, 3)) / np.sqrt(columns)
    eta, trials = etas[:, 0], rng.integers(1, 30, rows)
    responses = {
        "normal": lambda: rng.normal(eta),
        "student-t": lambda: eta + rng.standard_t(4, rows),
        "lognormal": lambda: rng.lognormal(eta, 0.5),
        "gamma": lambda: rng.gamma(3, np.exp(eta) / 3),
        "bernoulli": lambda: rng.binomial(1, expit(eta)),
        "binomial": lambda: rng.binomial(trials, expit(eta)),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negative-binomial": lambda: rng.negative_binomial(3, 3 / (3 + np.exp(eta))),
        "categorical": lambda: np.array(list("abcd"))[
            (np.c_[np.zeros(rows), etas] + rng.gumbel(size=(rows, 4))).argmax(axis=1)
        ],
    }
    names = [f"x{index + 1}" for index in range(columns)]
    data = pd.DataFrame(x, columns=names).assign(y=responses[family](), n=trials)
    return Case(data, f"y ~ {' + '.join(names)}", family, trials="n" if family == "binomial" else None)


def fifty_levels() -> Case:
    rng = np.random.default_rng(2)
    level, x = rng.integers(50, size=ROWS), rng.normal(size=ROWS)
    y = rng.normal(rng.normal(size=50)[level] + 0.5 * x)
    data = pd.DataFrame({"x": x, "g": [f"g{index:02}" for index in level], "y": y})
    return Case(data, "y ~ x + g", "normal", factor="g")


def splines() -> Case:
    rng = np.random.default_rng(3)
    x = rng.uniform(0, 10, ROWS)
    y = rng.normal(np.sin(2 * x) + 0.1 * x, 0.3 * np.exp(0.5 * np.cos(x / 2)))
    return Case(pd.DataFrame({"x": x, "y": y}), "y ~ bs(x, df=15)", "normal", sigma="bs(x, df=5)")


def diamonds() -> Case:
    data = pd.read_csv(OUTSIDE_DATA / "posteriordb/diamonds.csv")
    return Case(data, f"y ~ {' + '.join(data.columns[1:])}", "normal")


def endometrial() -> Case:
    return Case(pd.read_csv(OUTSIDE_DATA / "logistic/endometrial.csv"), "HG ~ NV + PI + EH", "bernoulli")
