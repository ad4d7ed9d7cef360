"""The kinds of primitive value.

A value is a flat sequence of `size` elements. Its `shape` only guides the functions that build on it, so a reshape
costs nothing, and operands that line up element for element may have different shapes.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np

from tensorbrook.core.dtypes import DType
from tensorbrook.core.shapes import Shape
from tensorbrook.core.tensor import NDArray
from tensorbrook.prim.layout import Layout

_serials = itertools.count()


@dataclass(eq=False, repr=False)
class Value:
    """An array in a program of primitives. Python's operators broadcast, and numbers take the array's dtype."""

    dtype: DType
    shape: Shape
    operands: tuple[Value, ...]
    serial: int = field(init=False, default_factory=_serials.__next__)  # creation order, so operands come first

    # Set by `prim.arithmetic`.
    __neg__: ClassVar[Callable[[Value], Value]]
    __abs__: ClassVar[Callable[[Value], Value]]
    __invert__: ClassVar[Callable[[Value], Value]]
    __add__: ClassVar[Operator]
    __radd__: ClassVar[Operator]
    __sub__: ClassVar[Operator]
    __rsub__: ClassVar[Operator]
    __mul__: ClassVar[Operator]
    __rmul__: ClassVar[Operator]
    __truediv__: ClassVar[Operator]
    __rtruediv__: ClassVar[Operator]
    __and__: ClassVar[Operator]
    __or__: ClassVar[Operator]
    __xor__: ClassVar[Operator]
    __lshift__: ClassVar[Operator]
    __rshift__: ClassVar[Operator]
    __lt__: ClassVar[Operator]
    __le__: ClassVar[Operator]
    __gt__: ClassVar[Operator]
    __ge__: ClassVar[Operator]

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def is_free(self) -> bool:
        """Whether any kernel can make the elements from their positions alone."""
        return isinstance(self, Literal | Iota)

    @property
    def parameters(self) -> tuple[Any, ...]:
        """The fields that a subclass adds. With the kind, dtype, size and operands, they determine the value."""
        names: tuple[str, ...] = self.__match_args__
        return tuple(getattr(self, name) for name in names[3:])

    def with_operands(self, operands: Iterable[Value]) -> Value:
        """The same operation on other operands."""
        return type(self)(self.dtype, self.shape, tuple(operands), *self.parameters)

    def __bool__(self) -> bool:
        raise TypeError("A primitive value has no truth value while it is lowered; use prim.select")


Operator = Callable[[Value, Any], Value]


@dataclass(eq=False, repr=False)
class Input(Value):
    """An argument of the program, or the value that a variable has when the program starts."""

    index: int


@dataclass(eq=False, repr=False)
class Constant(Value):
    """An array known at compile time."""

    array: NDArray


@dataclass(eq=False, repr=False)
class Literal(Value):
    """One number, repeated. It is kept as bytes so that -0.0 and NaN compare properly."""

    data: bytes

    @property
    def number(self) -> Any:
        """The number, as a NumPy scalar."""
        return np.frombuffer(self.data, self.dtype.numpy)[0]


@dataclass(eq=False, repr=False)
class Iota(Value):
    """Each element is its own offset in `layout`."""

    layout: Layout


@dataclass(eq=False, repr=False)
class Map(Value):
    """An elementwise `function` of operands of the same size."""

    function: str


@dataclass(eq=False, repr=False)
class View(Value):
    """Element i is element `layout(i)` of the operand."""

    layout: Layout


@dataclass(eq=False, repr=False)
class Take(Value):
    """Element i is element `layout(i) + shift[i]` of the source. The operands are the source and `shift`."""

    layout: Layout


@dataclass(eq=False, repr=False)
class ReduceRows(Value):
    """Each run of consecutive elements of the operand, combined by `function`."""

    function: str


@dataclass(eq=False, repr=False)
class Accumulate(Value):
    """Element j combines, by `function`, the operand's elements i for which `layout(i)` is j."""

    function: str
    layout: Layout


@dataclass(eq=False, repr=False)
class Contract(Value):
    """Element j is the sum of `a[left(j, k)] * b[right(j, k)]` over k, which runs over the last `summed` axes.

    The two layouts have the same shape.
    """

    left: Layout
    right: Layout
    summed: int


@dataclass(eq=False, repr=False)
class Place(Value):
    """A piece of an `Assemble`: element i of the operand goes to element `layout(i)` of the whole."""

    layout: Layout


@dataclass(eq=False, repr=False)
class Assemble(Value):
    """An array whose elements each come from exactly one of its operands, which are `Place`s."""


@dataclass(eq=False, repr=False)
class Scatter(Value):
    """`base`, with row i of `updates` combined into row `rows[i]`, in order. Those are the operands.

    Rows have `width` elements. An update whose row is out of range is skipped.
    """

    function: str
    width: int


@dataclass(eq=False, repr=False)
class Check(Value):
    """Fails the program if any element of the operand is false."""


@dataclass(eq=False)
class Cell:
    """What a lowering gets for a variable: its current value, which it replaces to assign."""

    value: Value


def in_order(roots: Iterable[Value], stop: Container[Value] = ()) -> list[Value]:
    """`roots` and all that they are computed from, operands first, without entering the values in `stop`."""
    found: set[Value] = set()
    stack = list(roots)
    while stack:
        value = stack.pop()
        if value not in found and value not in stop:
            found.add(value)
            stack += value.operands
    return sorted(found, key=attrgetter("serial"))


def literal_value(value: Value) -> Any:
    """The number that every element is known to be, or None."""
    return value.number if isinstance(value, Literal) else None
