"""The `kernel` decorator."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from types import MethodType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


class Kernel:
    """A function that is compiled into any compiled code that calls it, and stays plain Python otherwise."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.py_func = function
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        return self.py_func(*arguments)

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self.py_func,)

    @cached_property
    def dispatcher(self) -> Any:
        from numba import njit

        # No fastmath: it would let a run's rounding depend on which vector lane it lands in.
        options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        return njit(forceinline=True, **options)(self.py_func)

    @property
    def _numba_type_(self) -> Any:
        return self.dispatcher._numba_type_

    def forget(self) -> None:
        """Drop the compiled code, after something that it calls has changed."""
        vars(self).pop("dispatcher", None)


def kernel(function: Function) -> Function:
    """Mark a method of a task or learner, or a helper of one, as code for the compiled loop.

    It handles one run, in the subset of Python that Numba compiles. In a method, `self` has the
    part's numeric parameters, its state and its other kernels.
    """
    return cast(Function, Kernel(function))
