"""PyTensor graphs run by NumPy, which takes no compiling, and is quick where one call serves many draws."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.conditional.op import IfElse
from pytensor.graph import Constant, FunctionGraph, rewrite_graph
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import toposort
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.random.op import RandomVariable

from bayes_uq.modelling.pymc.roles import core_op, is_users, kind

_NOT_PLAIN = HasInnerGraph, IfElse, RandomVariable
# PyTensor would call Python for each element of these.
_WHOLE: dict[str, Callable[..., Any]] = {
    "Softplus": lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    "Log1mexp": lambda x: np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
    "Second": lambda first, second: np.broadcast_arrays(first, second)[1],
    "Clip": lambda x, low, high: np.where(x < low, low, np.where(x > high, high, x)),
    "Identity": lambda x: x,
    "Dot": np.matmul,
    "Add": lambda *terms: reduce(np.add, terms),  # and it takes no more than 31 of these
    "Mul": lambda *terms: reduce(np.multiply, terms),
}


def simplified(inputs: list[Any], outputs: Sequence[Any]) -> FunctionGraph:
    """A copy with PyTensor's rewrites for stability and economy, in which a parameter out of range gives -inf."""
    include = ("canonicalize", "stabilize", "specialize", "merge", "local_check_parameter_to_ninf_switch")
    exclude = ("cxx_only", "local_pow_to_nested_squaring")  # which is slow in Python
    return rewrite_graph(FunctionGraph(inputs, list(outputs)), include=include, exclude=exclude)


def _nodes(outputs: Sequence[Any]) -> Iterator[Any]:
    for node in toposort(outputs):
        op = core_op(node.outputs[0])
        yield from _nodes(op.inner_outputs) if isinstance(op, OpFromGraph) else [node]


def suits_numpy(outputs: Sequence[Any]) -> bool:
    """Not with a scan, a branch or a random draw, nor with an Op of the user's, which may keep state."""
    made = [node.outputs[0] for node in _nodes(outputs)]
    return not any(is_users(variable) or isinstance(core_op(variable), _NOT_PLAIN) for variable in made)


def run(inputs: Sequence[Any], outputs: Sequence[Any], *arrays: Any) -> list[Any]:
    values, nodes = dict(zip(inputs, arrays, strict=True)), list(toposort(outputs))
    last = {variable: node for node in nodes for variable in node.inputs if variable not in outputs}
    for node in nodes:
        values.update(zip(node.outputs, performed(node, looked_up(node.inputs, values)), strict=True))
        for variable in node.inputs:
            if last.get(variable) is node:
                values.pop(variable, None)
    return looked_up(outputs, values)


def looked_up(variables: Sequence[Any], values: dict[Any, Any]) -> list[Any]:
    return [variable.data if isinstance(variable, Constant) else values[variable] for variable in variables]


def performed(node: Any, arrays: Sequence[Any]) -> list[Any]:
    """The node's outputs."""
    if isinstance(node.op, Elemwise | Blockwise) and (whole := _WHOLE.get(kind(node.outputs[0]))):
        if isinstance(node.op, Elemwise):
            node.op._check_runtime_broadcast(node, arrays)
        return [np.asarray(whole(*arrays), node.outputs[0].dtype)]
    if isinstance(node.op, OpFromGraph):
        return run(node.op.inner_inputs, node.op.inner_outputs, *arrays)
    if isinstance(node.op, Blockwise):
        return one_by_one(node, partial(performed, node.op._create_dummy_core_node(node.inputs)), arrays)
    cells: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, list(arrays), cells)
    return [value for (value,) in cells]


def one_by_one(node: Any, core: Callable[[list[Any]], list[Any]], arrays: Sequence[Any]) -> list[Any]:
    """A Blockwise node's outputs, from those of its core."""
    axes = node.op.batch_ndim(node)
    batch = np.broadcast_shapes(*(array.shape[:axes] for array in arrays))
    spread = [np.broadcast_to(array, batch + array.shape[axes:]) for array in arrays]
    results = [core([array[*at, ...] for array in spread]) for at in np.ndindex(batch)]
    return [np.reshape(parts, batch + np.shape(parts[0])) for parts in zip(*results, strict=True)]
