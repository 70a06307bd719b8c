"""Follow a PyMC model's observed variable to new rows: its family, its predictors, and the data that they read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.graph import ancestors

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable
from bayes_uq.families import FAMILIES, Family
from bayes_uq.families.opaque import SCIPY, Opaque
from bayes_uq.modelling.pymc.compiling import Raised
from bayes_uq.modelling.pymc.graphs import Graphs, plain
from bayes_uq.modelling.pymc.roles import core_op

ROW = "row"  # the only input of a model that cannot be followed to new rows


def _logit(p: Any) -> Any:
    return pt.log(p) - pt.log1p(-p)  # PyTensor rewrites these stably where p is a sigmoid


# By the name of PyMC's distribution: our family, and its predictors from PyMC's parameters.
_FAMILIES: dict[str, tuple[str, Callable[..., list[Any]]]] = {
    "Normal": ("normal", lambda mu, sigma: [mu, pt.log(sigma)]),
    "LogNormal": ("lognormal", lambda mu, sigma: [mu, pt.log(sigma)]),
    "StudentT": ("student-t", lambda nu, mu, sigma: [mu, pt.log(sigma), pt.log(nu)]),
    "Gamma": ("gamma", lambda alpha, scale: [pt.log(alpha * scale), pt.log(alpha)]),
    "Bernoulli": ("bernoulli", lambda p: [_logit(p)]),
    "Binomial": ("binomial", lambda n, p: [_logit(p)]),
    "Poisson": ("poisson", lambda mu: [pt.log(mu)]),
    "NegBinomial": ("negative-binomial", lambda alpha, p: [pt.log(alpha) - _logit(p), pt.log(alpha)]),
    "Categorical": ("categorical", lambda p: [pt.log(p[..., 1:]) - pt.log(p[..., :1])]),
}


def distribution_name(rv: Any) -> str:
    return type(core_op(drawn(rv))).__name__.removesuffix("RV")


def drawn(rv: Any) -> Any:
    """The variable without the wrapper that `total_size` gives it."""
    return rv.owner.inputs[0] if isinstance(rv.owner.op, MinibatchRandomVariable) else rv


def _parameters(rv: Any) -> list[Any]:
    node = drawn(rv).owner
    return [
        plain(part.transpose(*(dim for dim in rv.dims if dim in part.dims), ...)) if hasattr(part, "dims") else part
        for part in node.op.dist_params(node)
    ]


@dataclass
class Likelihood:
    """`sources` maps each pm.Data that the predictors read to its columns."""

    graphs: Graphs
    family: Family
    sources: dict[str, list[str]]
    row_by_row: bool = True  # false where only the training rows can be predicted, by their positions

    @classmethod
    def of(cls, graphs: Graphs, frame: pd.DataFrame, columns: dict[str, list[str]], probes: Array) -> "Likelihood":
        """`probes` are some thetas, at which the predictions are checked against PyMC's own log density."""
        if not graphs.y.size:
            raise NotApplicable("The model does not have exactly one observed variable with one value in each row.")
        rv = graphs.model.observed_RVs[0]
        name = distribution_name(rv)
        if name not in _FAMILIES and name not in SCIPY:
            raise NotApplicable(f"We know no moments of a {name} likelihood.")
        family = FAMILIES[_FAMILIES[name][0]]() if name in _FAMILIES else Opaque(distribution=name)
        whole = cls(graphs, family, {}, row_by_row=False)
        if family.takes_classes:
            classes = len(whole.predictors(probes, whole.row_frame())[0]) + 1
            whole.family = family = type(family)(tuple(map(str, range(classes))))
        eta, known = whole.predictors(probes, whole.row_frame())
        whole._verify(probes, eta, known)
        read = {variable.name for variable in ancestors(_parameters(rv), graphs.model.free_RVs)}
        followed = cls(graphs, family, {name: own for name, own in columns.items() if name in read})
        return followed if followed._same_alone(probes, frame, eta, known) else whole

    def row_frame(self) -> pd.DataFrame:
        return pd.DataFrame({ROW: np.arange(self.graphs.rows, dtype=float)})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_function"}

    @cached_property
    def _function(self) -> Callable[..., list[Array]]:
        model = self.graphs.model
        rv = model.observed_RVs[0]
        parameters, name = _parameters(rv), distribution_name(rv)
        eta = _FAMILIES[name][1](*parameters) if name in _FAMILIES else parameters
        known = parameters[0] if name == "Binomial" else pt.ones(1)
        given = {model[name]: plain(model[name]).type() for name in self.sources}
        return self.graphs.for_draws([pt.atleast_1d(part).astype("float64") for part in (known, *eta)], given)

    def predictors(self, theta: Array, frame: pd.DataFrame) -> tuple[Array, Array]:
        """(predictor, draw, row) eta and each row's trials."""
        data = []
        for name, own in self.sources.items():
            variable = self.graphs.model[name]
            data.append(values := np.array(frame[own if variable.ndim == 2 else own[0]], variable.dtype, order="C"))
            if values.dtype.kind in "iu" and (values.reshape(len(frame), -1) != frame[own].to_numpy()).any():
                raise InputError(f"{own[0]!r} is pm.Data of integers, so it takes no fractions. State it as floats.")
        known, *parts = self._function(theta, *data)
        if self.graphs.observed[0].ndim > 1:  # a column, whose further axes have length 1
            classes = parts[0].shape[-1:] if parts[0].ndim > self.graphs.observed[0].ndim + 1 else ()
            known, parts = known.reshape(len(theta), -1), [part.reshape(len(theta), -1, *classes) for part in parts]
        if parts[0].ndim == 3:  # a class on the last axis
            parts = list(np.moveaxis(parts[0], 2, 0))
        if not self.row_by_row:
            known, *parts = (p if p.shape[1] == 1 else p[:, frame[ROW].to_numpy(int)] for p in (known, *parts))
        known, *parts = (np.broadcast_to(part, (len(theta), len(frame))) for part in (known, *parts))
        eta = np.array(parts)
        return self.family.predictors(eta) if isinstance(self.family, Opaque) else eta, known[0]

    def _verify(self, probes: Array, eta: Array, known: Array) -> None:
        graphs = self.graphs
        theirs = [
            np.subtract(*(graphs.gradient(p, np.full(graphs.rows, w), graphs.y)[0] for w in (1.0, 0.0))) for p in probes
        ]
        with np.errstate(all="ignore"):
            ours = self.family.log_density(graphs.y, eta, known).sum(axis=1)
        if not np.allclose(ours, theirs, rtol=1e-7, atol=1e-6):
            raise NotApplicable(f"Our {self.family.name} family does not give this likelihood's log density.")

    def _same_alone(self, probes: Array, frame: pd.DataFrame, eta: Array, known: Array) -> bool:
        """Whether a shuffled part of the rows gets the same predictions by itself.

        It does not if a predictor also reads a plain array, or the other rows as x - x.mean() does.
        """
        some = np.random.default_rng(0).permutation(len(frame))[: max(2, len(frame) // 2)]
        try:
            own, own_known = self.predictors(probes, frame.iloc[some])
        except (Raised, ValueError, IndexError):
            return False
        return np.allclose(own, eta[..., some], rtol=1e-9, atol=1e-12) and np.array_equal(own_known, known[some])
