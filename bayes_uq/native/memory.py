"""Raw memory inside compiled code. Only kernels and plans may import this; import-linter holds that."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

type Pointer = Any  # a C pointer inside compiled code

DOUBLE = 8  # bytes
CACHE_LINE = 64
STACK = 32_768
NOT_FINITE = 4  # what a density returns then; nutpie counts it as a divergence

malloc = types.ExternalFunction("malloc", types.int64(types.int64))
free = types.ExternalFunction("free", types.void(types.int64))


def _cast(source: Any, target: Any, instruction: str) -> Any:
    def typed(typing_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(arguments[0], context.get_value_type(target))

        return target(source), generate

    return intrinsic(typed)


doubles = _cast(types.int64, types.CPointer(types.float64), "inttoptr")
integers = _cast(types.int64, types.CPointer(types.int64), "inttoptr")
to_bits = _cast(types.float64, types.int64, "bitcast")
from_bits = _cast(types.int64, types.float64, "bitcast")


@intrinsic
def call(typing_context: Any, target: Any, arguments: Any) -> Any:
    """Call the entry point at the address `target` with a tuple of integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = ir.IntType(64)
        function = builder.inttoptr(values[0], ir.FunctionType(word, [word] * len(arguments)).as_pointer())
        return builder.call(function, [builder.extract_value(values[1], i) for i in range(len(arguments))])

    return types.int64(types.int64, types.UniTuple(types.int64, len(arguments))), generate


@intrinsic
def stack(typing_context: Any) -> Any:
    """The address of STACK bytes that last until the calling function returns.

    A `malloc` of a kilobyte or more makes the C library tidy its small blocks, which slows the sampler's own.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once(builder, ir.IntType(8), STACK), ir.IntType(64))

    return types.int64(), generate
