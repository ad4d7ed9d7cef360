"""Ops on the bits that represent numbers."""

from __future__ import annotations

import functools
import operator

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.op import Array, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import batch_along
from tensorbrook.ops.families import elementwise
from tensorbrook.ops.filling import zeros_like
from tensorbrook.ops.joining import along
from tensorbrook.prim import Value

_FIXED_WIDTH = dtypes.NUMBERS | dtypes.BOOLS


def _unsigned(dtype: DType) -> DType:
    return dtypes.as_dtype(f"uint{8 * dtype.size}")


@op("Bitcast", _FIXED_WIDTH)
def bitcast(input: Array, *, type: DType) -> Array:
    """The same bytes as another dtype. A narrower one adds a last axis, and a wider one takes it away."""
    shape = input.shape[:-1] if type.size > input.itemsize else input.shape
    shape += (input.itemsize // type.size,) * (type.size < input.itemsize)
    return np.ascontiguousarray(input).reshape(-1).view(type.numpy).reshape(shape)


@bitcast.shape_rule
def bitcast_shape(input: TensorType, *, type: DType) -> TensorType:
    if type not in dtypes.NUMBERS:
        raise DTypeError(f"the result must be a number, got {type.name}")
    old, dims = input.dtype.size, input.dims
    if dims is None or type.size == old:
        return TensorType(type, dims)
    if type.size < old:
        return TensorType(type, (*dims, old // type.size))
    if not shapes.compatible(dims[-1:], (type.size // old,)):
        raise OperandError(
            f"to make {type.name} of {input.dtype.name}, the last axis must have length {type.size // old}; "
            f"got shape {shapes.show(dims)}"
        )
    return TensorType(type, dims[:-1])


@bitcast.lowering
def lower_bitcast(input: Value, *, type: DType) -> Value:
    """Every supported machine is little-endian."""
    old, new = _unsigned(input.dtype), _unsigned(type)
    bits = prim.cast(input, old) if input.dtype.is_bool else prim.bitcast(input, old)
    if new.size < old.size:
        shifts = prim.cast(prim.iota((old.size // new.size,), 0) * (8 * new.size), old)
        bits = prim.cast(prim.reshape(bits, (*bits.shape, 1)) >> shifts, new)
    elif new.size > old.size:
        parts = (
            prim.cast(along(bits, -1, range(at, at + 1)), new) << 8 * old.size * at for at in range(bits.shape[-1])
        )
        bits = prim.reshape(functools.reduce(operator.or_, parts), bits.shape[:-1])
    return prim.bitcast(bits, type)


batch_along(bitcast)


@elementwise("PopulationCount", dtypes.INTEGERS, result=lambda dtype: dtypes.uint8)
def population_count(x: Array) -> Array:
    """How many bits of each element are set."""
    return np.asarray(np.bitwise_count(x.view(f"u{x.itemsize}")))


@population_count.lowering
def lower_population_count(x: Value) -> Value:
    """Add neighbouring fields, each twice as wide as the last."""
    bits, width = prim.bitcast(x, _unsigned(x.dtype)), 1
    while width < 8 * x.dtype.size:
        mask = bits.dtype.max // ((1 << width) + 1)
        bits, width = (bits & mask) + ((bits >> width) & mask), 2 * width
    return prim.cast(bits, dtypes.uint8)


@elementwise("NextAfter", dtypes.FLOATS, widens=False)
def next_after(x1: Array, x2: Array) -> Array:
    """The float that comes next after `x1`, towards `x2`."""
    return np.asarray(np.nextafter(x1, x2))


@next_after.gradient_for("x2")
def direction_gradient(dy: Tensor) -> Tensor:
    return zeros_like(dy)


@next_after.gradient_for("x1")
def next_after_gradient(dy: Tensor) -> Tensor:
    return dy


@next_after.lowering
def lower_next_after(x1: Value, x2: Value) -> Value:
    """Floats of one sign are in the order of their bits."""
    unsigned, wide = _unsigned(x1.dtype), dtypes.float32 if x1.dtype in dtypes.HALVES else x1.dtype
    bits, start, goal = prim.bitcast(x1, unsigned), prim.cast(x1, wide), prim.cast(x2, wide)
    smallest = (prim.bitcast(x2, unsigned) & 1 << 8 * unsigned.size - 1) | 1
    moved = prim.select(prim.equal(start, 0), smallest, prim.select((start < goal) ^ (start < 0), bits + 1, bits - 1))
    is_number = prim.equal(start, start) & prim.equal(goal, goal)
    return prim.select(is_number, prim.select(prim.equal(start, goal), x2, prim.bitcast(moved, x1.dtype)), np.nan)
