"""A family's kernel, moments, CDF and draws, from its PyMC form alone."""

import threading
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.moments.means import mean
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import reseed_rngs, rewrite_pregrad

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable
from bayes_uq.families.kernel import LINE
from bayes_uq.native.compiling import EntryPoint
from bayes_uq.native.memory import doubles

REPEATS = (
    16  # draws of y for each variance; their noise averages out over the posterior's draws, and shows in its error
)
_LOCK = threading.RLock()


class Derived:
    def __init__(self, name: str, form: Callable[..., tuple[str, dict[str, Any]]], predictors: int) -> None:
        self._name, self._y, self._known = name, pt.vector("y"), pt.vector("known")
        self._eta, self._side = pt.matrix("eta", shape=(predictors, None)), pt.vector("side")
        distribution, arguments = form([self._eta[k] for k in range(predictors)], self._known)
        self._variable = getattr(pm, distribution).dist(**arguments)
        self._functions: dict[str, Any] = {}

    def _compiled(self, output: Any, mode: str, *more: Any) -> Any:
        inputs = [self._eta, self._y, self._known, *more]
        with _LOCK, warnings.catch_warnings(action="ignore"):
            return compile_graph(inputs, [output], mode=mode, on_unused_input="ignore", random_seed=0)

    def _at(self, what: str, graph: Callable[[], Any], y: Any, eta: Array, known: Array, seed: int = 0) -> Array:
        with _LOCK, np.errstate(all="ignore"):
            if what not in self._functions:
                try:
                    self._functions[what] = self._compiled(graph(), "FAST_COMPILE")
                except NotImplementedError:
                    raise NotApplicable(
                        f"PyMC knows no {what} of the {self._name} family. Give it that method."
                    ) from None
            function = self._functions[what]
            reseed_rngs([s for s in function.get_shared() if not isinstance(s.type, pt.TensorType)], seed)
            flat = (np.broadcast_to(array, eta.shape[1:]).ravel().astype(float) for array in (y, known))
            return function(eta.reshape(len(eta), -1), *flat)[0].reshape(eta.shape[1:]).astype(float)

    def mean(self, eta: Array, known: Array) -> Array:
        return self._at("mean", lambda: mean(self._variable), 0, eta, known)

    def cdf(self, y: Array, eta: Array, known: Array) -> Array:
        return np.exp(self._at("cdf", lambda: pm.logcdf(self._variable, self._y), y, eta, known))

    def sample(self, eta: Array, known: Array, rng: np.random.Generator) -> Array:
        return self._at("sample", lambda: self._variable, 0, eta, known, int(rng.integers(2**63)))

    def variance(self, eta: Array, known: Array, means: Array) -> Array:
        rng = np.random.default_rng(0)
        return np.mean([np.square(self.sample(eta, known, rng) - means) for _ in range(REPEATS)], axis=0)

    @cached_property
    def kernel(self) -> EntryPoint:
        return self._kernel(pm.logp(self._variable, self._y), 0)

    @cached_property
    def censored_kernel(self) -> EntryPoint:
        try:
            below, above = pm.logcdf(self._variable, self._y), pm.logccdf(self._variable, self._y)
        except NotImplementedError:
            raise InputError(f"PyMC knows no CDF of the {self._name} family, so it cannot be censored.") from None
        exact = pm.logp(self._variable, self._y)
        return self._kernel(pt.switch(pt.eq(self._side, 0), exact, pt.switch(self._side > 0, above, below)), 1)

    def _kernel(self, logp: Any, skipped: int) -> EntryPoint:
        """Rows are independent, so the gradient of a sum over them holds each row's own derivative."""
        logp, count = rewrite_pregrad(logp), self._eta.type.shape[0]
        slopes = pt.grad(logp.sum(), self._eta)
        bends = [pt.grad(slopes[k].sum(), self._eta, disconnected_inputs="ignore")[: k + 1] for k in range(count)]
        lines = self._compiled(pt.concatenate([logp[None], slopes, *bends]), "NUMBA", self._side).vm.jit_fn

        def kernel(first: int, apart: int, work: int, rows: int, predictors: int, curvature: int) -> int:
            eta = np.empty((predictors, rows))
            for k in range(predictors):
                eta[k] = numba.carray(doubles(work + k * LINE), rows)
            doubles(work + predictors * LINE)[0] = np.nan  # which stays if PyTensor's code raises
            y, known = doubles(first + skipped * apart), doubles(first + (skipped + 1) * apart)
            (out,) = lines(eta, numba.carray(y, rows), numba.carray(known, rows), numba.carray(doubles(first), rows))
            for line in range(len(out) if curvature else 1 + predictors):
                numba.carray(doubles(work + (predictors + line) * LINE), rows)[:] = out[line]
            return 0

        return EntryPoint(lambda: numba.cfunc(numba.int64(*[numba.int64] * 6))(kernel))
