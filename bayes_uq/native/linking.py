"""Functions that only compiled code calls. They become LLVM's IR, and are optimised and emitted with their caller.

`numba.njit` would optimise each and emit its machine code, do both again in every caller up the chain, and start anew
for each constant argument. That is about half of the wait for a first fit. Numba has no option against it, so this file
alone drives its compiler directly, and pyproject.toml bounds the version.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import caching, codegen, compiler, typed_passes, untyped_passes
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin

# Passes for closures, `with`, array expressions and literals, which kernels do without. Each would walk all of the IR.
_IDLE = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.InlineInlinables,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    untyped_passes.DeadBranchPrune,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
)


class Lean(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [own for own in manager.passes if own[0] not in _IDLE]
        return [manager]


class QuickCache(caching.FunctionCache):
    """Numba's would first import all that it can compile, which is a quarter of a command's time and of no use here."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _Unfinished(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Its caller's turn will come."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


def linked(function: Callable[..., Any], **options: Any) -> Any:
    """With Numba's `options`. It takes positional arguments, and neither makes nor returns an array."""

    @cache
    def built(arguments: tuple[Any, ...]) -> Any:
        flags, contexts = compiler.Flags(), (cpu_target.typing_context, cpu_target.target_context)
        cpu_target.options.parse_as_flags(flags, {"nopython": True, "_nrt": False, **options})
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        library = _Unfinished(contexts[1].codegen(), function.__qualname__)
        result = compiler.compile_extra(*contexts, function, arguments, None, flags, {}, library, Lean)
        if not flags.forceinline:
            library.get_function(result.fndesc.llvm_func_name).add_function_attribute("noinline")
        return result

    class _Typing(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            return None if keywords else built(tuple(map(types.unliteral, arguments))).signature

    @lower_builtin(function, types.VarArg(types.Any))
    def _call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = built(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    infer_global(function, types.Function(_Typing))
    return function


_LINES = (types.UniTuple(types.float64[::1], 3),)
_VALUE_AND_SLOPE = types.Tuple([types.Array(types.float64, 0, "C"), types.float64[:]])


def address_of(function: Any) -> int | None:
    """That of a jitted `function(*vectors)` of three, if it gives a 0-d array and a vector, as `call_jitted` expects.

    Calling it by name would optimise and emit all of its code again, which takes seconds and cannot be cached.
    """
    function.compile(_LINES)
    result = function.overloads[_LINES]
    returned = result.signature.return_type
    parts = returned if isinstance(returned, types.BaseTuple) else ()
    if [isinstance(part, types.Array) and (part.dtype, part.ndim) for part in parts] != [
        (part.dtype, part.ndim) for part in _VALUE_AND_SLOPE
    ]:
        return None
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


@intrinsic
def call_jitted(typing_context: Any, address: Any, lines: Any) -> Any:
    """With a tuple of its arguments. What it raises is raised here."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention = context.call_conv
        function = builder.inttoptr(values[0], convention.get_function_type(_VALUE_AND_SLOPE, _LINES).as_pointer())
        status, result = convention.call_function(builder, function, _VALUE_AND_SLOPE, _LINES, values[1:])
        with builder.if_then(status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return _VALUE_AND_SLOPE(types.int64, *_LINES), generate
