"""Teaches Numba to call a kernel.

A function under `njit` is optimised and turned into machine code on its own before its callers see
it. That is slow, and what they then inline has been reshaped in ways that stop loops vectorising.
A kernel stays unoptimised intermediate code until the whole loop has been put together.
"""

import inspect
from typing import Any

import numba
from llvmlite import ir
from numba import typeof, types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.errors import TypingError
from numba.core.imputils import lower_constant
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import lower_builtin, models, register_model, type_callable

from neuromod.kernels.decorator import Kernel
from neuromod.kernels.explain import Failure
from neuromod.kernels.maths import fma

_compiled: dict[tuple[Any, ...], Any] = {}
# Numba buries a kernel's error under those of its callers, so each is kept as it passes.
failures: list[Failure] = []


class _UnoptimisedLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _refuse_truncation(typed: Any) -> None:
    """Numba would silently round a float that is assigned to a whole-number field."""
    for store in (store for block in typed.blocks.values() for store in block.find_insts(numba.core.ir.SetAttr)):
        wanted = getattr(typed.typemap[store.target.name], "field_types", {}).get(store.attr)
        if isinstance(wanted, types.Integer | types.Boolean) and isinstance(
            typed.typemap[store.value.name], types.Float
        ):
            raise TypingError(
                f"{store.attr} is a whole number and cannot hold a float; start it as 0.0, not 0", store.loc
            )


class Call(types.Callable):
    """A kernel as a value; `name` must change whenever its code does. A method also has its `view`."""

    def __init__(self, name: str, kernel: Kernel, view: Any = None) -> None:
        self.function, self.bound = kernel.py_func, () if view is None else (view,)
        super().__init__(name)

    def compiled(self, arguments: tuple[Any, ...]) -> Any:
        key = self.name, arguments, numba.config.BOUNDSCHECK
        if key not in _compiled:
            flags = compiler.Flags()
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            # No fastmath: it would let a run's rounding depend on which vector lane it lands in.
            flags.forceinline, flags.nrt, flags.error_model = True, True, "numpy"
            contexts = cpu_target.typing_context, cpu_target.target_context
            library = _UnoptimisedLibrary(contexts[1].codegen(), self.name)
            try:
                result = compiler.compile_extra(
                    *contexts, self.function, (*self.bound, *arguments), None, flags, {}, library=library
                )
                _refuse_truncation(result.type_annotation)
            except Exception as error:
                failures.append(Failure(self.function, error))
                raise
            _compiled[key] = result
        return _compiled[key]

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        parameters = inspect.Signature(list(inspect.signature(self.function).parameters.values())[len(self.bound) :])
        given = templates.fold_arguments(
            parameters,
            arguments,
            dict(keywords),
            normal_handler=lambda index, parameter, value: types.unliteral(value),
            default_handler=lambda index, parameter, default: typeof(default),
            stararg_handler=lambda index, parameter, values: types.StarArgTuple(values),
        )
        result = self.compiled(tuple(given)).signature.return_type
        return templates.signature(result, *given, recvr=self).replace(pysig=parameters)

    def get_call_signatures(self) -> tuple[tuple[()], bool]:
        return (), True

    def get_impl_key(self, signature: Any) -> type:
        return Call


@register_model(Call)
class PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, ir.IntType(64).as_pointer())


@lower_constant(Call)
def _unbound(context: Any, builder: Any, call: Call, value: Any) -> Any:
    return context.get_constant_null(call)


@lower_builtin(Call, Call, types.VarArg(types.Any))
def _call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    call, *given = signature.args
    compiled = call.compiled(tuple(given))
    context.add_linking_libs([compiled.library])
    return context.call_internal(builder, compiled.fndesc, compiled.signature, arguments[0 if call.bound else 1 :])


@type_callable(fma)
def _type_fma(context: Any) -> Any:
    return lambda a, b, c: templates.signature(*[types.float64] * 4)


@lower_builtin(fma, types.float64, types.float64, types.float64)
def _fma(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fma(*arguments)
