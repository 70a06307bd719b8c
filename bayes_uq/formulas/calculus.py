"""Arithmetic as a graph of a few operations, with its exact derivatives.

A graph is data. NumPy, PyTensor and one compiled interpreter all read it, so no model has code of its own to compile.
"""

import ast
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from bayes_uq.formulas.expressions import bare, column_of, evaluate, names_in

type Operand = Node | float

LEAVES = ("input", "constant")
MOST_PRODUCTS = 8  # a whole power up to this is multiplied out


@dataclass(frozen=True)
class Node:
    graph: "Graph"
    place: int

    def __add__(self, other: Operand) -> "Node":
        return self.graph.apply("add", self, other)

    def __sub__(self, other: Operand) -> "Node":
        return self.graph.apply("subtract", self, other)

    def __rsub__(self, other: Operand) -> "Node":
        return self.graph.apply("subtract", other, self)

    def __mul__(self, other: Operand) -> "Node":
        return self.graph.apply("multiply", self, other)

    def __truediv__(self, other: Operand) -> "Node":
        return self.graph.apply("divide", self, other)

    def __rtruediv__(self, other: Operand) -> "Node":
        return self.graph.apply("divide", other, self)

    def __neg__(self) -> "Node":
        return 0.0 - self

    def __call__(self, operation: str, other: Operand | None = None) -> "Node":
        return self.graph.apply(operation, self, self if other is None else other)

    __radd__, __rmul__ = __add__, __mul__

    @property
    def constant(self) -> float | None:
        operation, value, _ = self.graph.steps[self.place]
        return value if operation == "constant" else None


# Each operation's slopes in its operands a and b, given its value v. `chain` is a product in which 0 beats inf and NaN,
# so that a curve has its true slope of 0 at a dose of 0, and in the branch of a `where` that is not taken.
SLOPES: dict[str, Callable[[Node, Node, Node], tuple[Operand, ...]]] = {
    "add": lambda a, b, v: (1.0, 1.0),
    "subtract": lambda a, b, v: (1.0, -1.0),
    "multiply": lambda a, b, v: (b, a),
    "chain": lambda a, b, v: (b, a),
    "divide": lambda a, b, v: (1 / b, -v("chain", 1 / b)),
    "exp": lambda a, b, v: (v,),
    "log": lambda a, b, v: (1 / a,),
    "sqrt": lambda a, b, v: (0.5 / v,),
    "power": lambda a, b, v: (b("chain", a("power", b - 1)),),  # whose exponent holds no unknown
    "expm1": lambda a, b, v: (a("exp"),),
    "log1p": lambda a, b, v: (1 / (a + 1),),
    "sin": lambda a, b, v: (a("cos"),),
    "cos": lambda a, b, v: (-a("sin"),),
    "tanh": lambda a, b, v: (1 - v * v,),
    "arcsinh": lambda a, b, v: (1 / (a * a + 1)("sqrt"),),
    "arctan2": lambda a, b, v: (b / (a * a + b * b), -a / (a * a + b * b)),
    "floor": lambda a, b, v: (),
    "less": lambda a, b, v: (),
}
BINARY = ("add", "subtract", "multiply", "chain", "divide", "power", "arctan2", "less")


def _operation(name: str, xp: Any) -> Callable[..., Any]:
    own = {
        "add": lambda a, b: a + b,
        "subtract": lambda a, b: a - b,
        "multiply": lambda a, b: a * b,
        "divide": lambda a, b: a / b,
        "power": lambda a, b: a**b,
        "chain": lambda a, b: xp.where(xp.isnan(a * b) & ((abs(a) <= 0) | (abs(b) <= 0)), 0.0, a * b),
        "less": lambda a, b: xp.where(xp.isnan(a) | xp.isnan(b), np.nan, a < b),
    }
    return own.get(name) or getattr(xp, name)


def _chain(a: Any, b: Any) -> Any:
    product = a * b
    return np.where((a == 0) | (b == 0), 0.0, product) if np.isnan(np.sum(product)) else product


NUMPY: dict[str, Callable[..., Any]] = {name: _operation(name, np) for name in SLOPES} | {"chain": _chain}


class Graph:
    """Its steps are (operation, a, b), each after its operands. One that is asked for twice is held once."""

    def __init__(self) -> None:
        self.steps: list[tuple[str, Any, Any]] = []
        self._places: dict[tuple[str, Any, Any], int] = {}

    def _step(self, *step: Any) -> Node:
        if step not in self._places:
            self._places[step] = len(self.steps)
            self.steps.append(step)
        return Node(self, self._places[step])

    def input(self, key: object) -> Node:
        return self._step("input", key, None)

    def node(self, value: Operand) -> Node:
        return value if isinstance(value, Node) else self._step("constant", float(value), None)

    def apply(self, operation: str, first: Operand, second: Operand) -> Node:
        a, b = self.node(first), self.node(second)
        if a.constant is not None and b.constant is not None:
            with np.errstate(all="ignore"):
                operands = np.array([a.constant, b.constant][: 1 + (operation in BINARY)])
                return self.node(float(NUMPY[operation](*operands)))
        if operation in ("add", "multiply", "chain") and (a.constant is not None or b.place < a.place):
            a, b = (a, b) if b.constant is not None else (b, a)
        match operation, b.constant:
            case ("add" | "subtract", 0.0) | ("multiply" | "chain" | "divide" | "power", 1.0):
                return a
            case "chain", 0.0:
                return b
        return self._step(operation, a.place, b.place)

    def needed(self, outputs: Iterable[Node]) -> list[int]:
        """The steps that these rest on, in order."""
        found = {node.place for node in outputs}
        for place in range(max(found), -1, -1):
            if place in found and self.steps[place][0] not in LEAVES:
                found.update(self.steps[place][1:])
        return sorted(found)

    def gradient(self, output: Node, inputs: Sequence[Node], seed: Operand = 1.0) -> list[Node]:
        """`seed` times the slope of the output in each input, by the chain rule taken backwards."""
        places, varies = self.needed([output]), {node.place for node in inputs}
        for place in places:
            if self.steps[place][0] not in LEAVES and varies.intersection(self.steps[place][1:]):
                varies.add(place)
        pulls, zero = {output.place: self.node(seed)}, self.node(0.0)
        for place in reversed(places):
            operation, *operands = self.steps[place]
            if operation not in LEAVES and place in pulls:
                slopes = SLOPES[operation](*(Node(self, own) for own in (*operands, place)))
                for own, slope in zip(operands, slopes, strict=False):
                    if own in varies:
                        pulls[own] = pulls.get(own, zero) + pulls[place]("chain", slope)
        return [pulls.get(node.place, zero) for node in inputs]

    def function(self, outputs: Sequence[Node]) -> "Computation":
        steps = tuple((place, *self.steps[place]) for place in self.needed(outputs))
        return Computation(steps, tuple(node.place for node in outputs))


@dataclass(frozen=True)
class Computation:
    """Some outputs of a graph, with the (place, operation, a, b) steps that they need."""

    steps: tuple[tuple[int, str, Any, Any], ...]
    outputs: tuple[int, ...]

    def __call__(self, inputs: Mapping[Any, Any], xp: Any = np) -> list[Any]:
        """Of arrays; or with `xp` as pytensor.tensor, of its variables."""
        values: dict[int, Any] = {}
        with np.errstate(all="ignore"):
            for place, operation, a, b in self.steps:
                if operation in LEAVES:
                    values[place] = inputs[a] if operation == "input" else np.float64(a)
                else:
                    function = NUMPY[operation] if xp is np else _operation(operation, xp)
                    values[place] = function(values[a], values[b]) if operation in BINARY else function(values[a])
        return [values[place] for place in self.outputs]

    def within(self, graph: Graph) -> list[Node]:
        """Its outputs, as nodes of another graph."""
        nodes: dict[int, Node] = {}
        for place, operation, a, b in self.steps:
            leaf = {"input": graph.input, "constant": graph.node}.get(operation)
            nodes[place] = leaf(a) if leaf else graph.apply(operation, nodes[a], nodes[b])
        return [nodes[place] for place in self.outputs]


def _sign(a: Node) -> Node:
    return (-a)("less", 0.0) - a("less", 0.0)


def _differs(a: Node, b: Operand) -> Node:
    return a("less", b) + a.graph.node(b)("less", a)


def _where(test: Node, a: Node, b: Node) -> Node:
    return _differs(test, 0.0)("chain", a) + (1 - _differs(test, 0.0))("chain", b)


def _whole_power(a: Node, n: int) -> Node:
    return 1 / _whole_power(a, -n) if n < 0 else reduce(Node.__mul__, [a] * n, a.graph.node(1.0))


# The rest of the expression language, in those operations.
SPELT: dict[Any, Callable[..., Node]] = {
    ast.Add: Node.__add__,
    ast.Sub: Node.__sub__,
    ast.Mult: Node.__mul__,
    ast.Div: Node.__truediv__,
    ast.FloorDiv: lambda a, b: (a / b)("floor"),
    ast.Mod: lambda a, b: a - b * (a / b)("floor"),
    ast.USub: Node.__neg__,
    ast.UAdd: lambda a: a,
    ast.Lt: lambda a, b: a("less", b),
    ast.Gt: lambda a, b: b("less", a),
    ast.LtE: lambda a, b: 1 - b("less", a),
    ast.GtE: lambda a, b: 1 - a("less", b),
    ast.Eq: lambda a, b: 1 - _differs(a, b),
    ast.NotEq: _differs,
    ast.BitAnd: Node.__mul__,
    ast.BitOr: lambda a, b: a + b - a * b,
    "where": _where,
    "ln": lambda a: a("log"),
    "exp2": lambda a: (a * math.log(2))("exp"),
    "log2": lambda a: a("log") / math.log(2),
    "log10": lambda a: a("log") / math.log(10),
    "logit": lambda a: a("log") - (-a)("log1p"),
    "expit": lambda a: 1 / ((-a)("exp") + 1),
    "cbrt": lambda a: _sign(a) * (a * _sign(a))("power", 1 / 3),
    "square": lambda a: a * a,
    "abs": lambda a: a * _sign(a),
    "sign": _sign,
    "ceil": lambda a: -(-a)("floor"),
    "radians": lambda a: a * (math.pi / 180),
    "degrees": lambda a: a * (180 / math.pi),
    "tan": lambda a: a("sin") / a("cos"),
    "sinh": lambda a: (a("expm1") - (-a)("expm1")) / 2,
    "cosh": lambda a: (a("exp") + (-a)("exp")) / 2,
    "arcsin": lambda a: a("arctan2", (1 - a * a)("sqrt")),
    "arccos": lambda a: (1 - a * a)("sqrt")("arctan2", a),
    "arctan": lambda a: a("arctan2", 1.0),
    "arccosh": lambda a: (a + (a * a - 1)("sqrt"))("log"),
    "arctanh": lambda a: (a("log1p") - (-a)("log1p")) / 2,
    "minimum": lambda a, b: _where(a("less", b), a, b),
    "maximum": lambda a, b: _where(a("less", b), b, a),
    "hypot": lambda a, b: (a * a + b * b)("sqrt"),
}


def lowered(tree: ast.expr, graph: Graph, unknowns: Mapping[str, Node], column: Callable[[ast.expr], Node]) -> Node:
    """A checked tree in a graph. Each largest part that holds columns and no unknown is one input, from `column`."""

    def lower(node: Any) -> Node:
        if not unknowns.keys() & (names := names_in(node)):
            return column(node) if names else graph.node(float(evaluate(node, {})))
        match node:
            case ast.BinOp(op=ast.Pow()):
                return power(node.left, node.right)
            case ast.BinOp():
                return SPELT[type(node.op)](lower(node.left), lower(node.right))
            case ast.UnaryOp():
                return SPELT[type(node.op)](lower(node.operand))
            case ast.Compare():
                sides = [lower(side) for side in (node.left, *node.comparators)]
                tests = (SPELT[type(op)](a, b) for op, a, b in zip(node.ops, sides, sides[1:], strict=False))
                return reduce(Node.__mul__, tests)
            case ast.Call() if bare(node.func) == "power":
                return power(*node.args)
            case ast.Call():
                name, (first, *others) = bare(node.func), map(lower, node.args)
                name = name if name in SPELT or name in SLOPES else "arc" + name.removeprefix("a")
                return SPELT[name](first, *others) if name in SPELT else first(name, *others)
        return unknowns[str(column_of(node))]

    def power(base: ast.expr, exponent: ast.expr) -> Node:
        b = lower(exponent)
        if unknowns.keys() & names_in(exponent):
            return b("chain", lower(ast.Call(ast.Name("log"), [base], [])))("exp")
        if b.constant is not None and b.constant.is_integer() and abs(b.constant) <= MOST_PRODUCTS:
            return _whole_power(lower(base), int(b.constant))
        return lower(base)("power", b)

    return lower(tree)
