"""A PyMC model as compiled functions of one unconstrained vector, the rows' weights and the response."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import reseed_rngs, rewrite_pregrad
from pytensor.compile import SharedVariable
from pytensor.compile.ops import ViewOp
from pytensor.graph import ancestors, graph_inputs, graph_replace, node_rewriter, rewrite_graph, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.utils import MethodNotDefined
from pytensor.tensor.random.type import RandomType
from pytensor.xtensor.type import XTensorType, as_xtensor

from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import InputError, NotApplicable, listing
from bayes_uq.modelling.pymc.compiling import LOCK, ByNumba, GraphFunction, cause, for_arrays, in_python
from bayes_uq.modelling.pymc.differences import Differences, slopes
from bayes_uq.modelling.pymc.interpreting import suits_numpy
from bayes_uq.modelling.pymc.roles import Roles, core_op, fixed_value

NO_DERIVATIVE = (NotImplementedError, MethodNotDefined, TypeError)  # PyTensor's ways to say so


class Graphs:
    """`rows` is 0 where the observed values do not come in rows that can be weighted; `no_rows` then says why.

    `by_hand` is for a user's model, whose Potentials may hold data and whose hierarchy may be non-centred.
    """

    def __init__(self, model: pm.Model, by_hand: bool = False) -> None:
        if discrete := [rv.name for rv in model.free_RVs if not rv.dtype.startswith("float")]:
            raise InputError(
                f"The model has the discrete unknowns {listing(discrete)}, and every method here needs a gradient. "
                "Sum them out, for example with pm.Mixture or pymc_extras.marginalize."
            )
        if not model.free_RVs:
            raise InputError("The PyMC model has no unknowns to fit.")
        self.model, self.by_hand = model, by_hand
        self.proper = not any(type(core_op(rv)).__name__.endswith("FlatRV") for rv in model.free_RVs)
        self.first_modes: Array | None = None
        self._named: dict[tuple[str, ...], Callable[[Array], list[Array]]] = {}
        try:
            with in_python():
                point = model.initial_point(random_seed=0)
        except Exception as error:
            raise InputError(f"PyMC cannot find the model's initial point ({cause(error)}).") from error
        self.shapes = [point[value.name].shape for value in model.value_vars]
        self.start = np.concatenate([point[value.name].ravel() for value in model.value_vars]).astype(float)
        self.theta = pt.vector("theta", shape=self.start.shape)
        self.observed = [np.asarray(model.rvs_to_values[rv].eval(mode="FAST_COMPILE")) for rv in model.observed_RVs]
        self.no_rows = self._why_no_rows()
        self.rows = 0 if self.no_rows else len(self.observed[0])
        single = self.rows and len(self.observed) == 1 and self.observed[0].size == self.rows
        self.y = self.observed[0].ravel().astype(float) if single else np.zeros(0)

    def __reduce__(self) -> tuple[Any, ...]:
        return Graphs, (self.model, self.by_hand), {"first_modes": self.first_modes}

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
            if isinstance(shared, SharedVariable) and (value := fixed_value(shared)) is not None:
                swaps.setdefault(shared, pt.constant(value, dtype=shared.dtype))
        swaps = {old: _like(old, new) for old, new in swaps.items()}
        return _without_dims(graph_replace([plain(out) for out in outputs], swaps, strict=False))

    def shape(self, variable: Any) -> tuple[int, ...]:
        """That of a graph of the random variables."""
        (graph,) = self.of_theta(self.model.replace_rvs_by_values([variable]))
        with in_python():
            return graph.eval({self.theta: self.start}, mode="FAST_COMPILE", on_unused_input="ignore").shape

    def for_draws(self, outputs: Sequence[Any], given: dict[Any, Any] | None = None) -> Callable[..., list[Array]]:
        """Compile graphs of the random variables into a function of (draw, size) theta and of `given`'s values."""
        graphs, data = self.of_theta(self.model.replace_rvs_by_values(outputs), given), list((given or {}).values())
        return self._over_draws(graphs, data)

    def _over_draws(self, graphs: list[Any], data: list[Any]) -> Callable[..., list[Array]]:
        if not suits_numpy(graphs):
            return ByNumba([self.theta, *data], graphs).each
        draws = pt.matrix("draws", shape=(None, len(self.start)))
        function = for_arrays([draws, *data], vectorize_graph(graphs, {self.theta: draws}))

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
        with LOCK:
            if names not in self._named:
                # Where a Deterministic's code raises, the free variables before it keep their values.
                free = len(list(takewhile(lambda name: self.model[name] in self.model.free_RVs, names)))
                groups = (names[:free], names[free:]) if self.gradient.runs_python else (names,)
                parts = [self.for_draws([self.model[name] for name in group]) for group in groups if group]
                self._named[names] = lambda theta: [array for part in parts for array in part(theta)]
        return self._named[names]

    @cached_property
    def _terms(self) -> tuple[Any, Any, Any]:
        """The response, each row's log likelihood, and the rest of the log posterior."""
        model, y = self.model, pt.vector("y", shape=self.y.shape)
        kept = dict(model.rvs_to_values)
        try:
            if self.y.size:
                rv, column = model.observed_RVs[0], pt.shape_padright(y, self.observed[0].ndim - 1)
                model.rvs_to_values[rv] = _like(rv, column.astype(rv.dtype))
            observed = model.logp(model.observed_RVs, sum=False) if self.rows else []
            rest = model.logp([*model.free_RVs, *model.potentials, *([] if self.rows else model.observed_RVs)])
        finally:
            model.rvs_to_values.update(kept)
        rest, *observed = self.of_theta([rest, *observed])
        if any(isinstance(source.type, RandomType) for source in graph_inputs([rest, *observed])):
            raise InputError(
                "The model's log density is itself random, as with pm.Simulator or a .dist() used as a value, and "
                "every method here needs a fixed one. Give each random quantity a name in the model."
            )
        return y, sum((term.sum(axis=tuple(range(1, term.ndim))) for term in observed), pt.zeros(self.rows)), rest

    @cached_property
    def _symbolic(self) -> tuple[Any, Any, Any, Any]:
        """The weights, the response, the log posterior, and its gradient."""
        weights, (y, by_row, rest) = pt.vector("weights", shape=(self.rows,)), self._terms
        logp = rewrite_pregrad(rest + pt.dot(weights, by_row) if self.rows else rest).astype("float64")
        try:
            with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about pm.ode's own code
                return weights, y, logp, pt.grad(logp, self.theta, disconnected_inputs="ignore")
        except NO_DERIVATIVE as error:
            raise InputError(
                f"PyTensor has no gradient of this model ({cause(error)}), and every method here needs one. "
                "Write that step with PyTensor's own operations, or give its Op a gradient."
            ) from None

    @cached_property
    def gradient(self) -> ByNumba:
        """(theta, weights, y) -> the log posterior and its gradient."""
        with LOCK:
            weights, y, logp, gradient = self._symbolic
            return ByNumba([self.theta, weights, y], [logp, gradient])

    @cached_property
    def _products(self) -> GraphFunction | None:
        """(v, theta, weights, y) -> the Hessian times v, if PyTensor has it."""
        if self.gradient.runs_python:  # such Ops are written for one derivative, and pm.ode's second is wrong
            return None
        with LOCK, suppress(*NO_DERIVATIVE):
            weights, y, _, gradient = self._symbolic
            v = self.theta.type()
            product = pt.grad(pt.dot(gradient, v), self.theta, disconnected_inputs="ignore")
            return ByNumba([v, self.theta, weights, y], [product])
        return None

    @cached_property
    def _by_row(self) -> Callable[..., list[Array]]:
        y, by_row, _ = self._terms
        return self._over_draws([by_row], [y])

    def _differences(self, theta: Array, weights: Array, y: Array) -> Differences:
        return Differences(lambda at: self.gradient.each(at, weights, y)[1], theta)

    def hessian(self, theta: Array, weights: Array, y: Array) -> Array:
        """Second derivatives are compiled only if differences cannot settle a peak, as on a ridge or at a kink."""
        found = self._differences(theta, weights, y)
        if self.gradient.runs_python or not found.near_a_peak() or found.is_accurate() or self._products is None:
            return found.hessian
        return self._products.each(np.eye(len(theta)), theta, weights, y)[0]

    def scores(self, theta: Array, weights: Array, y: Array) -> Array:
        """(size, row) gradients of the log likelihood."""
        steps, every = self._differences(theta, weights, y).steps, np.arange(len(theta))
        parts = blocks(len(theta), 2 * self.rows)
        return np.vstack([slopes(lambda at: self._by_row(at, y)[0], theta, every[j], steps[j]) for j in parts])

    @cached_property
    def roles(self) -> Roles:
        model = self.model
        with in_python():
            return Roles.of(model, self.shape) if self.by_hand else Roles([*model.free_RVs, *model.potentials], [])

    @property
    def prior_potentials(self) -> list[Any]:
        return [term for term in self.model.potentials if term not in self.roles.data]

    @cached_property
    def log_prior(self) -> Callable[[Array], list[Array]]:
        """The whole prior; and the part that was assumed, on the variables' own scales."""
        with LOCK:
            model, assumed = self.model, self.roles.assumed
            top = model.logp(assumed, jacobian=False) if assumed else pt.zeros(())
            return self.for_draws([model.logp([*model.free_RVs, *self.prior_potentials]), top])

    def _unconstrained(self) -> Any:
        """theta as a graph of the random variables."""
        transforms = self.model.rvs_to_transforms
        parts = [t.forward(rv, *rv.owner.inputs) if (t := transforms[rv]) else rv for rv in self.model.free_RVs]
        return pt.concatenate([plain(part).ravel() for part in parts])

    def theta_of(self, values: dict[str, Array]) -> Array:
        """(draw, size) theta from each free variable's (draw, ...) values on its own scale."""
        free = self.model.free_RVs
        inputs = [pt.tensor(shape=(None,) * (rv.ndim + 1), dtype=rv.dtype) for rv in free]
        single = {rv: pt.tensor(shape=rv.type.shape, dtype=rv.dtype) for rv in free}
        (theta,) = self.of_theta([self._unconstrained()], single)
        theta = vectorize_graph(theta, dict(zip(single.values(), inputs, strict=True)))
        return for_arrays(inputs, [theta])(*(np.array(values[rv.name], order="C") for rv in free))[0]

    @cached_property
    def _prior_draw(self) -> Any:
        return compile_graph([], self._unconstrained(), random_seed=0, mode="FAST_COMPILE")

    def sample_prior(self, draws: int, rng: np.random.Generator) -> Array:
        if self.prior_potentials:
            raise NotApplicable("A prior with a pm.Potential cannot be drawn from.")
        with in_python(), np.errstate(all="ignore"):
            try:
                function = self._prior_draw
                generators = [s for s in function.get_shared() if not isinstance(s.type, pt.TensorType)]
                reseed_rngs(generators, int(rng.integers(2**63)))
                theta = np.array([function() for _ in range(draws)])
            except NotImplementedError:
                raise NotApplicable("A flat prior cannot be drawn from.") from None
            except Exception as error:
                raise NotApplicable(f"Drawing from the prior raised {cause(error)}") from None
        if np.isnan(theta).any():
            raise NotApplicable("The prior's draws break the model's own constraints, such as an ordering.")
        return theta


def plain(variable: Any) -> Any:
    """A tensor, also from a variable of pymc.dims."""
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


def _like(variable: Any, tensor: Any) -> Any:
    """The tensor with the variable's named dimensions, if it has any."""
    return as_xtensor(tensor, dims=variable.dims) if isinstance(variable.type, XTensorType) else tensor


@node_rewriter([ViewOp])
def _unnamed(graph: Any, node: Any) -> list[Any] | None:
    """pm.Deterministic's mark would keep named dimensions alive on either side of it."""
    return node.inputs if isinstance(node.inputs[0].type, XTensorType) else None


def _without_dims(graphs: list[Any]) -> list[Any]:
    """Operations on named dimensions have no gradient until they are rewritten as plain ones."""
    if not any(isinstance(variable.type, XTensorType) for variable in ancestors(graphs)):
        return graphs
    unmarked = rewrite_graph(graphs, include=(), custom_rewrite=in2out(_unnamed))
    return list(rewrite_graph(unmarked, include=("lower_xtensor",)))
