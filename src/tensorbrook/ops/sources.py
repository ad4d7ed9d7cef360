"""The nodes that start a graph: constants and placeholders."""

from __future__ import annotations

from dataclasses import dataclass

from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, op
from tensorbrook.core.shapes import Dims, TensorType, show
from tensorbrook.core.tensor import NDArray, type_of


@dataclass(frozen=True, eq=False)
class Frozen:
    """An array as an attribute, which must be hashable."""

    array: NDArray

    def __str__(self) -> str:
        return str(self.array.tolist()) if self.array.size <= 16 else "..."


@op("Const")
def const(*, value: Frozen) -> Array:
    """A value fixed when the graph is built."""
    return value.array


@const.shape_rule
def const_shape(*, value: Frozen) -> TensorType:
    return type_of(value.array)


@op("Placeholder")
def placeholder(*, dtype: DType, shape: Dims) -> Array:
    """An input of a graph."""
    raise OperandError(f"a value of dtype {dtype.name} and shape {show(shape)} must be fed")


@placeholder.shape_rule
def placeholder_shape(*, dtype: DType, shape: Dims) -> TensorType:
    return TensorType(dtype, shape)
