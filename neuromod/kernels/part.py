"""The base of tasks, agents and everything else that is a few parameters and a few kernels."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Annotated, Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
import pydantic
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, PlainValidator

from neuromod.errors import invalid, located
from neuromod.kernels.layout import Compiled, Struct, shared


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        raise ValueError(f"expected a number, got {value}")
    return value


def _finite_array(value: Any) -> NDArray[np.float64]:
    try:
        # A read-only array is one that a part already holds, and need not be copied again.
        array = np.array(
            value, float, copy=not isinstance(value, np.ndarray) or value.flags.writeable or None
        )
    except (TypeError, ValueError, OverflowError):
        raise ValueError("expected an array of numbers with rows of equal length") from None
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0]
        raise ValueError(f"entry {index.tolist()} is not a finite number")
    return shared(array)


Real = Annotated[float, BeforeValidator(_not_boolean)]
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_boolean)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(_not_boolean)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_not_boolean)]
Count = Annotated[int, Field(ge=1, le=10**15), BeforeValidator(_not_boolean)]
Array = Annotated[Any, PlainValidator(_finite_array)]

_CONFIG = pydantic.ConfigDict(
    extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True
)


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Part(Compiled):
    """Subclasses become frozen dataclasses whose annotated fields are validated."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        # A class that arrives from another process is first made empty and then filled with all of this.
        if "__dataclass_fields__" not in vars(cls):
            pydantic.dataclasses.dataclass(cls, frozen=True, config=_CONFIG)
            cls.__init__ = _reporting(cls.__init__)  # type: ignore[method-assign]

    def parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def replace(self, **changes: Any) -> Self:
        """A copy with some parameters changed."""
        return type(self)(**self.parameters() | changes)

    def struct(self, /, **state: Any) -> Struct:
        """What this part's kernels see as `self`: its numeric parameters and the given state."""
        numeric = (int, float, np.ndarray)
        numbers = {name: value for name, value in self.parameters().items() if isinstance(value, numeric)}
        return Struct(type(self), **numbers | state)


def _reporting(initialise: Callable[..., None]) -> Callable[..., None]:
    @wraps(initialise)
    def checked(self: Part, *arguments: Any, **keywords: Any) -> None:
        try:
            initialise(self, *arguments, **keywords)
        except pydantic.ValidationError as error:
            fields = sorted(dataclasses.fields(self), key=lambda field: field.kw_only is True)
            with located(type(self).__name__):
                raise invalid(error, [field.name for field in fields]) from None

    return checked


Kind = TypeVar("Kind", bound=Part)


def subclasses(base: type[Kind]) -> Iterator[type[Kind]]:
    for child in base.__subclasses__():
        yield child
        yield from subclasses(child)


def is_ours(kind: type) -> bool:
    return kind.__module__.startswith("neuromod.")


def built_in(base: type[Kind]) -> dict[str, type[Kind]]:
    """Our own classes of a kind, by name, less those that exist only to be built on."""
    return {
        kind.__name__: kind for kind in subclasses(base) if is_ours(kind) and not vars(kind).get("internal")
    }
