"""Python's operators for tensors and variables, over a table that higher layers fill in."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from tensorbrook.core.tensor import Tensor

    Unary = Callable[[Any], Tensor]
    Binary = Callable[[Any, Any], Tensor]


class TensorLike:
    """A tensor, a variable, or a library's wrapper around one, which has a `dtype`, a `shape` and `__tf_tensor__`."""


class Operators(TensorLike):
    """The mixin. Its methods are set by `bind`, so that `x + y` reaches the op with no call in between."""

    __array_priority__ = 100  # so that `array * tensor` comes here

    __neg__: ClassVar[Unary]
    __abs__: ClassVar[Unary]
    __invert__: ClassVar[Unary]
    __add__: ClassVar[Binary]
    __radd__: ClassVar[Binary]
    __sub__: ClassVar[Binary]
    __rsub__: ClassVar[Binary]
    __mul__: ClassVar[Binary]
    __rmul__: ClassVar[Binary]
    __truediv__: ClassVar[Binary]
    __rtruediv__: ClassVar[Binary]
    __floordiv__: ClassVar[Binary]
    __rfloordiv__: ClassVar[Binary]
    __mod__: ClassVar[Binary]
    __rmod__: ClassVar[Binary]
    __pow__: ClassVar[Binary]
    __rpow__: ClassVar[Binary]
    __matmul__: ClassVar[Binary]
    __rmatmul__: ClassVar[Binary]
    __and__: ClassVar[Binary]
    __rand__: ClassVar[Binary]
    __or__: ClassVar[Binary]
    __ror__: ClassVar[Binary]
    __xor__: ClassVar[Binary]
    __rxor__: ClassVar[Binary]
    __lt__: ClassVar[Binary]
    __le__: ClassVar[Binary]
    __gt__: ClassVar[Binary]
    __ge__: ClassVar[Binary]
    __eq__: ClassVar[Callable[[Any, Any], Any]]
    __ne__: ClassVar[Callable[[Any, Any], Any]]
    __getitem__: ClassVar[Binary]

    def __hash__(self) -> int:
        raise TypeError(f"{type(self).__name__} is unhashable, because == is elementwise. Use its .ref() as the key.")

    def ref(self) -> Reference:
        """A hashable stand-in, for sets and dictionary keys."""
        return Reference(self)


def bind(**methods: Callable[..., Any]) -> None:
    """Define operators: `bind(add=f)` sets `__add__`."""
    for name, method in methods.items():
        setattr(Operators, f"__{name}__", method)


class Reference:
    """A tensor or variable, compared by identity."""

    __slots__ = ("_target",)

    def __init__(self, target: Any) -> None:
        self._target = target

    def deref(self) -> Any:
        """The tensor or variable."""
        return self._target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and other._target is self._target

    def __hash__(self) -> int:
        return id(self._target)

    def __repr__(self) -> str:
        return f"<Reference wrapping {self._target!r}>"
