"""A PyMC model as compiled functions of one unconstrained vector, the rows' weights and the response.

The functions are PyTensor's Numba code, called directly: unlike PyTensor's own wrappers, that is safe in threads.
"""

import threading
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import reseed_rngs, rewrite_pregrad
from pytensor.compile import SharedVariable
from pytensor.graph import ancestors, graph_inputs, graph_replace, vectorize_graph

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable, listing
from bayes_uq.numerics.native import doubles, integers

_LOCK = threading.RLock()  # PyTensor compiles one graph at a time


class Graphs:
    """`rows` is 0 where the observed values do not come in rows that can be weighted; `no_rows` then says why."""

    def __init__(self, model: pm.Model) -> None:
        if discrete := [rv.name for rv in model.free_RVs if not rv.dtype.startswith("float")]:
            raise InputError(
                f"The model has the discrete unknowns {listing(discrete)}, and every method here needs a gradient. "
                "Sum them out, for example with pm.Mixture or pymc_extras.marginalize."
            )
        if not model.free_RVs:
            raise InputError("The PyMC model has no unknowns to fit.")
        self.model = model
        self._named: dict[tuple[str, ...], Callable[[Array], list[Array]]] = {}
        point = model.initial_point(random_seed=0)
        self.shapes = [point[value.name].shape for value in model.value_vars]
        self.start = np.concatenate([point[value.name].ravel() for value in model.value_vars]).astype(float)
        self.theta = pt.vector("theta", shape=self.start.shape)
        self.observed = [np.asarray(model.rvs_to_values[rv].eval(mode="FAST_COMPILE")) for rv in model.observed_RVs]
        self.no_rows = self._why_no_rows()
        self.rows = 0 if self.no_rows else len(self.observed[0])
        single = self.rows and len(self.observed) == 1 and self.observed[0].ndim == 1
        self.y = self.observed[0].astype(float) if single else np.zeros(0)

    def __reduce__(self) -> tuple[Any, ...]:
        return Graphs, (self.model,)

    def _why_no_rows(self) -> str:
        model = self.model
        if not model.observed_RVs:
            return "The model has no observed variable"
        if any(term.ndim == 0 for term in model.logp(model.observed_RVs, sum=False)):
            return "The model's observed values have one joint density, not one for each row"
        dims = {model.named_vars_to_dims.get(rv.name, [None])[0] for rv in model.observed_RVs}
        if len(model.observed_RVs) > 1 and (len(dims) > 1 or None in dims):
            return "The model's observed variables do not share a named first dimension"
        return ""

    def of_theta(self, outputs: Sequence[Any], given: dict[Any, Any] | None = None) -> list[Any]:
        """Graphs of the value variables as graphs of theta, with shared data frozen unless `given` replaces it."""
        ends = np.cumsum([int(np.prod(shape)) for shape in self.shapes])
        swaps = dict(given or {})
        for value, shape, start, end in zip(self.model.value_vars, self.shapes, [0, *ends], ends, strict=False):
            swaps[value] = self.theta[start:end].reshape(shape).astype(value.dtype)
        for shared in graph_inputs(outputs):
            if isinstance(shared, SharedVariable) and isinstance(shared.type, pt.TensorType):
                swaps.setdefault(shared, pt.constant(shared.get_value(), dtype=shared.dtype))
        return graph_replace([pt.as_tensor(out, allow_xtensor_conversion=True) for out in outputs], swaps, strict=False)

    def for_draws(self, outputs: Sequence[Any], given: dict[Any, Any] | None = None) -> Callable[..., list[Array]]:
        """Compile graphs of the random variables into a function of (draw, size) theta and of `given`'s values."""
        draws = pt.matrix("draws", shape=(None, len(self.start)))
        graphs = self.of_theta(self.model.replace_rvs_by_values(outputs), given)
        function = _compile([draws, *(given or {}).values()], vectorize_graph(graphs, {self.theta: draws}))

        def evaluate(theta: Array, *data: Array) -> list[Array]:
            results = function(np.array(theta, float, order="C"), *data)
            # What does not depend on theta comes back without the axis of draws.
            return [
                np.broadcast_to(result, (len(theta), *np.shape(result)[np.ndim(result) - graph.ndim :]))
                for result, graph in zip(results, graphs, strict=True)
            ]

        return evaluate

    def named(self, names: tuple[str, ...]) -> Callable[[Array], list[Array]]:
        """The same for variables of the model, compiled once."""
        with _LOCK:
            if names not in self._named:
                self._named[names] = self.for_draws([self.model[name] for name in names])
        return self._named[names]

    @cached_property
    def _symbolic(self) -> tuple[Any, Any, Any, Any]:
        """The weights, the response, the log posterior, and its gradient."""
        model, weights, y = self.model, pt.vector("weights"), pt.vector("y")
        kept = dict(model.rvs_to_values)
        try:
            if self.y.size:
                model.rvs_to_values[model.observed_RVs[0]] = y.astype(model.observed_RVs[0].dtype)
            observed = model.logp(model.observed_RVs, sum=False) if self.rows else []
            rest = model.logp([*model.free_RVs, *model.potentials, *([] if self.rows else model.observed_RVs)])
        finally:
            model.rvs_to_values.update(kept)
        rest, *observed = self.of_theta([rest, *observed])
        by_row = [term.sum(axis=tuple(range(1, term.ndim))) for term in observed]
        logp = rewrite_pregrad(rest + sum(pt.dot(weights, term) for term in by_row)).astype("float64")
        return weights, y, logp, pt.grad(logp, self.theta, disconnected_inputs="ignore")

    @cached_property
    def gradient(self) -> Callable[[Array, Array, Array], tuple[Array, Array]]:
        """(theta, weights, y) -> the log posterior and its gradient."""
        with _LOCK:
            weights, y, logp, gradient = self._symbolic
            return _compile([self.theta, weights, y], [logp, gradient])

    @cached_property
    def curvature(self) -> Callable[..., tuple[Array, Array]]:
        """(theta, weights, y, v) -> the Hessian times v, and each row's gradient times v."""
        with _LOCK:
            weights, y, _, gradient = self._symbolic
            v = pt.vector("v")
            try:
                products = pt.grad(pt.dot(gradient, v), [self.theta, weights], disconnected_inputs="ignore")
            except (NotImplementedError, TypeError) as error:
                raise NotApplicable(f"PyTensor has no second derivative of this model ({error})") from None
            return _compile([self.theta, weights, y, v], products)

    @cached_property
    def log_prior(self) -> Callable[[Array], list[Array]]:
        """The whole prior; and that of the variables that depend on no other, on their own scales."""
        model, free = self.model, self.model.free_RVs
        top = [rv for rv in free if set(ancestors(rv.owner.inputs)).isdisjoint(free)]
        return self.for_draws([model.logp([*free, *model.potentials]), model.logp(top, jacobian=False)])

    @cached_property
    def entry_point(self) -> Any:
        """`gradient` as a C function, whose data are the addresses and lengths of the weights and of y."""
        function = self.gradient

        def density(size: int, theta: int, gradient: int, result: int, data_at: int) -> int:
            data = integers(data_at)
            weights, y = numba.carray(doubles(data[0]), data[1]), numba.carray(doubles(data[2]), data[3])
            try:
                value, slope = function(numba.carray(doubles(theta), size), weights, y)
            except Exception:  # such as a matrix that cannot be factorised there
                return 1
            doubles(result)[0] = total = value.item()
            for i in range(size):
                doubles(gradient)[i] = slope[i]
                total += slope[i]
            return 0 if np.isfinite(total) else 4

        with _LOCK:
            return numba.cfunc(numba.int64(*[numba.int64] * 5))(density)

    def _unconstrained(self) -> Any:
        """theta as a graph of the random variables."""
        transforms = self.model.rvs_to_transforms
        parts = [t.forward(rv, *rv.owner.inputs) if (t := transforms[rv]) else rv for rv in self.model.free_RVs]
        return pt.concatenate([part.ravel() for part in parts])

    def theta_of(self, values: dict[str, Array]) -> Array:
        """(draw, size) theta from each free variable's (draw, ...) values on its own scale."""
        free = self.model.free_RVs
        inputs = [pt.tensor(shape=(None,) * (rv.ndim + 1), dtype=rv.dtype) for rv in free]
        theta = vectorize_graph(self._unconstrained(), dict(zip(free, inputs, strict=True)))
        return _compile(inputs, self.of_theta([theta]))(*(np.array(values[rv.name], order="C") for rv in free))[0]

    @cached_property
    def _prior_draw(self) -> Any:
        return compile_graph([], self._unconstrained(), random_seed=0, mode="NUMBA")

    def sample_prior(self, draws: int, rng: np.random.Generator) -> Array:
        if self.model.potentials:
            raise NotApplicable("A model with a pm.Potential has no prior that can be drawn from.")
        with _LOCK, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            try:
                function = self._prior_draw
                generators = [s for s in function.get_shared() if not isinstance(s.type, pt.TensorType)]
                reseed_rngs(generators, int(rng.integers(2**63)))
                theta = np.array([function() for _ in range(draws)])
            except NotImplementedError:
                raise NotApplicable("A flat prior cannot be drawn from.") from None
        if np.isnan(theta).any():
            raise NotApplicable("The prior's draws break the model's own constraints, such as an ordering.")
        return theta


def _compile(inputs: list[Any], outputs: Sequence[Any]) -> Any:
    with _LOCK, warnings.catch_warnings(action="ignore"):
        return compile_graph(inputs, list(outputs), mode="NUMBA", on_unused_input="ignore").vm.jit_fn
