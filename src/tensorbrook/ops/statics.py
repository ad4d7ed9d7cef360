"""Shapes, axes and sizes, which shape rules see as partial values and gradient rules as Python values or tensors."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.errors import OperandError
from tensorbrook.core.late import late
from tensorbrook.core.shapes import Dim, Partial, Shape
from tensorbrook.core.tensor import Tensor

Vector: TypeAlias = Shape | Tensor
Size: TypeAlias = int | Tensor

Item = TypeVar("Item")


def as_scalar(value: Partial, what: str) -> Dim:
    """A static operand that must be one number."""
    if isinstance(value, tuple):
        raise OperandError(f"{what} must be a scalar, got {value}")
    result: Dim = value
    return result


def as_tuple(value: int | Shape) -> Shape:
    """A known static operand as a vector; a scalar counts as one element."""
    return (value,) if isinstance(value, int) else value


def replaced(items: Sequence[Item], axis: int, *new: Item) -> tuple[Item, ...]:
    """`items` with `new` in place of the one at `axis`, which may count from the end."""
    axis %= len(items)
    return (*items[:axis], *new, *items[axis + 1 :])


def total(dims: Iterable[Dim]) -> Dim:
    """The sum of some dimensions, if all are known."""
    dims = tuple(dims)
    return sum(dims) if shapes.is_known(dims) else None


def as_int32(value: Any) -> Tensor:
    """A static operand as a tensor that can meet the result of `tf.shape`."""
    tensor = convert(value, hint=dtypes.int32)
    if not tensor.dtype.is_integer:
        raise TypeError(f"A count or size must be an integer, got {tensor.dtype.name}")
    return tensor if tensor.dtype is dtypes.int32 else late.cast(tensor, DstT=dtypes.int32)


def as_indices(value: Any) -> Tensor:
    """Indices as a tensor. An empty list gives integers, not floats."""
    return convert(value, hint=dtypes.int32 if isinstance(value, list | tuple) and not value else None)


def product(vector: Vector) -> Size:
    """The number of elements in a shape."""
    return late.prod(vector, 0) if isinstance(vector, Tensor) else math.prod(vector)


def joined(*parts: Sequence[Size] | Tensor) -> Any:
    """Pieces of shapes, end to end, as a static operand."""
    if any(isinstance(part, Tensor) for part in parts):
        return late.concat(list(map(as_int32, parts)), 0)
    return tuple(item for part in parts for item in part)
