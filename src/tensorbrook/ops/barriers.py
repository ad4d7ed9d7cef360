"""An op that holds a computation back."""

from __future__ import annotations

from tensorbrook import prim
from tensorbrook.core import dtypes
from tensorbrook.core.op import AnyArray, Array, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import Lanes
from tensorbrook.prim import Value


@op("After", dtypes.FLOATS)
def after(input: Array, signal: AnyArray) -> Array:
    """`input`, as a new value that is ready only once `signal` is. What is made of it merges with nothing earlier."""
    return input


@after.shape_rule
def after_shape(input: TensorType, signal: TensorType) -> TensorType:
    return input


@after.gradient
def after_gradient(dy: Tensor) -> Tensor:
    return dy


after.no_gradient("signal")
after.linear_in("input")


@after.batching
def batch_after(input: Lanes, signal: Lanes) -> Tensor:
    return after(input.stacked(), signal.tensor)


@after.lowering
def lower_after(input: Value, signal: Value) -> Value:
    if not signal.size or not signal.dtype.is_floating:
        return input
    first = prim.cast(prim.reshape(prim.slice_(signal, [range(1)] * signal.ndim), ()), dtypes.float32)
    return prim.select(first < 0, input, input)
