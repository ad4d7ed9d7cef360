"""Where the largest and smallest elements are. Of equal elements, the first comes first."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.late import late
from tensorbrook.core.op import Array, Static, op
from tensorbrook.core.shapes import Partial, Shape, TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import batch_along
from tensorbrook.ops.casts import cast
from tensorbrook.ops.joining import along
from tensorbrook.ops.reductions import prod
from tensorbrook.prim import Value
from tensorbrook.prim.reduction import identity

_ORDERED = dtypes.REALS | dtypes.BOOLS
_SHORTEST_PARTITIONED = 128  # shorter rows are quicker to sort whole
_FEWEST_PACKED = 512
_LONGEST_COUNTED = 64  # rows in which compiled code compares every pair
_MOST_PICKED = 16  # elements that compiled code finds with two passes each


def _has_nan(x: Array) -> bool:
    return x.dtype.kind == "f" and bool(np.isnan(x).any())


@op("ArgMax", _ORDERED, widens=True)
def arg_max(input: Array, dimension: Static, *, output_type: DType = dtypes.int64) -> Array:
    """The index of the largest element along an axis. NaN counts as lowest."""
    return np.asarray((np.fmax(input, -math.inf) if _has_nan(input) else input).argmax(dimension))


@op("ArgMin", _ORDERED, widens=True)
def arg_min(input: Array, dimension: Static, *, output_type: DType = dtypes.int64) -> Array:
    """The index of the smallest element along an axis. NaN counts as highest."""
    return np.asarray((np.fmin(input, math.inf) if _has_nan(input) else input).argmin(dimension))


@arg_max.shape_rule
@arg_min.shape_rule
def arg_extremum_shape(input: TensorType, dimension: Partial, *, output_type: DType) -> TensorType:
    if not output_type.is_integer:
        raise DTypeError(f"output_type must be an integer type, got {output_type.name}")
    if isinstance(dimension, tuple):
        raise OperandError(f"axis must be a scalar, got {list(dimension)}")
    shapes.require_rank_at_least(input.dims, 1, "the input")
    if input.dims is None or dimension is None:
        return TensorType(output_type, None if input.dims is None else (None,) * (len(input.dims) - 1))
    axis = shapes.normalize_axis(dimension, len(input.dims))
    if input.dims[axis] == 0:
        raise OperandError(f"axis {dimension} must not be empty, got shape {shapes.show(input.dims)}")
    return TensorType(output_type, input.dims[:axis] + input.dims[axis + 1 :])


@arg_max.lowering
def lower_arg_max(input: Value, dimension: int, *, output_type: DType) -> Value:
    return prim.cast(_first_extremum("maximum", input, dimension), output_type)


@arg_min.lowering
def lower_arg_min(input: Value, dimension: int, *, output_type: DType) -> Value:
    return prim.cast(_first_extremum("minimum", input, dimension), output_type)


def _first_extremum(function: str, x: Value, axis: int) -> Value:
    if x.dtype.is_bool:
        x = prim.cast(x, dtypes.int32)
    elif x.dtype.is_floating:
        x = prim.select(prim.equal(x, x), x, identity(function, x.dtype))
    length = x.shape[axis]
    indices = prim.iota(x.shape, axis, dtypes.int32 if length <= dtypes.int32.max else dtypes.int64)
    found = prim.equal(x, prim.reduce(function, x, [axis], keepdims=True))
    return prim.reduce("minimum", prim.select(found, indices, length), [axis])


@op("TopKV2", dtypes.REALS, widens=True)
def top_k(input: Array, k: Static, *, sorted: bool = True, index_type: DType = dtypes.int32) -> list[Array]:
    """The `k` largest elements along the last axis, and their indices. Any order will do unless `sorted`."""
    partitions = input.size and k and input.shape[-1] >= max(4 * k, _SHORTEST_PARTITIONED)
    if input.itemsize <= 4 and input.size >= _FEWEST_PACKED and input.shape[-1] <= 1 << 32:
        packed = _packed(input)
        if partitions:
            packed.partition(k - 1)
            packed = packed[..., :k]
        packed.sort()
        indices = packed[..., :k] & 0xFFFFFFFF
    elif partitions and not _has_nan(input):
        chosen = _indices_of_largest(input, k)
        indices = np.take_along_axis(chosen, _descending(np.take_along_axis(input, chosen, -1)), -1)
    else:
        indices = _descending(input)[..., :k]
    return [np.take_along_axis(input, indices, -1), indices]


def _packed(x: Array) -> Array:
    """Each element and its index as one int64, which ascends in the wanted order. NumPy sorts those with SIMD."""
    if x.dtype.kind == "f":
        bits = x.view(np.int32)
        signs = bits >> 31
        keys = ((bits & 0x7FFFFFFF) ^ signs) - signs
        keys[np.isnan(x)] = 0x7FFFFFFF
    else:
        keys = (x ^ np.uint32(1 << 31)).view(np.int32) if x.dtype == np.uint32 else x
    packed = np.invert(keys, dtype=np.int64)
    packed <<= 32
    packed |= np.arange(x.shape[-1])
    return packed


def _descending(x: Array) -> Array:
    """The stable order from largest to smallest. Sorting `-x` instead would fail for unsigned and lowest integers."""
    return np.asarray(x.shape[-1] - 1 - np.argsort(x[..., ::-1], stable=True)[..., ::-1])


def _indices_of_largest(x: Array, k: int) -> Array:
    """The indices of the `k` largest elements of each row, in ascending order, in linear time."""
    last = np.partition(x, -k)[..., -k, None]
    above, tied = x > last, x == last
    chosen = above | (tied & (tied.cumsum(-1) <= k - above.sum(-1, keepdims=True)))
    return np.nonzero(chosen)[-1].reshape(*x.shape[:-1], k)


@top_k.shape_rule
def top_k_shape(input: TensorType, k: Partial, *, sorted: bool, index_type: DType) -> list[TensorType]:
    if index_type not in (dtypes.int16, dtypes.int32, dtypes.int64):
        raise DTypeError(f"index_type must be int16, int32 or int64, got {index_type.name}")
    shapes.require_rank_at_least(input.dims, 1, "the input")
    length = input.dims[-1] if input.dims else None
    if isinstance(k, tuple) or (k is not None and k < 0):
        raise OperandError(f"k must be a scalar that is not negative, got {k}")
    if k is not None and length is not None and k > length:
        raise OperandError(f"the last axis must have at least k = {k} elements, got shape {shapes.show(input.dims)}")
    dims = None if input.dims is None else (*input.dims[:-1], k)
    return [TensorType(input.dtype, dims), TensorType(index_type, dims)]


@top_k.lowering
def lower_top_k(input: Value, k: int, *, sorted: bool, index_type: DType) -> Any:
    shape, length = (*input.shape[:-1], k), input.shape[-1]
    if 0 in shape:
        return [prim.full(shape, 0, input.dtype), prim.full(shape, 0, index_type)]
    if (length > _LONGEST_COUNTED and k > _MOST_PICKED) or length > dtypes.int32.max:
        return NotImplemented
    rows = prim.reshape(input, (input.size // length, length))
    counts = length <= min(_LONGEST_COUNTED, 8 * k) or k > _MOST_PICKED
    indices = (_by_counting if counts else _by_picking)(_sort_keys(rows), k)
    return [prim.reshape(x, shape) for x in (prim.gather(rows, indices, 1, 1), prim.cast(indices, index_type))]


def _sort_keys(x: Value) -> Value:
    """Integers in the order of `x`, in which NaN is highest."""
    if x.dtype.is_integer:
        return x
    integer = dtypes.int32 if x.dtype is dtypes.float32 else dtypes.int64
    magnitude = prim.bitcast(abs(x), integer)
    return prim.select(prim.equal(x, x), prim.select(x < 0, -magnitude, magnitude), integer.max)


def _comes_after(key: Value, index: Value, other_key: Value, other_index: Value) -> Value:
    return (key < other_key) | (prim.equal(key, other_key) & (index > other_index))


def _by_counting(keys: Value, k: int) -> Value:
    """An element's place in its row is the number of those that come before it."""
    count, length = keys.shape
    own, others = prim.reshape(keys, (count, length, 1)), prim.reshape(keys, (count, 1, length))
    is_after = _comes_after(own, prim.iota((length, 1), 0), others, prim.iota((length,), 0))
    places = prim.cast(prim.reduce("add", prim.cast(is_after, dtypes.int32), [2]), dtypes.int64)
    places += prim.iota(keys.shape, 0, dtypes.int64) * length
    order = prim.scatter("replace", prim.full((keys.size,), 0, dtypes.int32), places, prim.iota(keys.shape, 1))
    return along(prim.reshape(order, keys.shape), 1, range(k))


def _by_picking(keys: Value, k: int) -> Value:
    """Each round takes the first of the elements that come after the last one taken."""
    count, length = keys.shape
    columns = prim.iota(keys.shape, 1)

    def pick(state: list[Value]) -> list[Value]:
        at, last_key, last_index, picked = state
        is_left = _comes_after(keys, columns, last_key, last_index)
        key = prim.reduce("maximum", prim.select(is_left, keys, keys.dtype.min), [1], keepdims=True)
        index = prim.reduce(
            "minimum", prim.select(is_left & prim.equal(keys, key), columns, length), [1], keepdims=True
        )
        return [at + 1, key, index, prim.scatter("replace", picked, at, index)]

    start = [
        prim.full((), 0, dtypes.int64),
        prim.full((count, 1), keys.dtype.max, keys.dtype),
        prim.full((count, 1), -1, dtypes.int32),
        prim.full((k, count), 0, dtypes.int32),
    ]
    return prim.transpose(prim.loop(lambda state: state[0] < k, pick, start)[3], (1, 0))


@top_k.gradient
def top_k_gradient(dy: list[Tensor], input_shape: Shape | Tensor, k: Static, result: list[Tensor]) -> Tensor:
    shape = cast(convert(input_shape), DstT=dtypes.int64)
    rows = prod(shape[:-1], 0)
    columns, slopes = (late.reshape(x, (rows, cast(k, DstT=dtypes.int64))) for x in (result[1], dy[0]))
    places = late.range_(0, rows, 1, Tidx=dtypes.int64)[:, None] * shape[-1] + cast(columns, DstT=dtypes.int64)
    flat = late.unsorted_segment_sum(slopes, places, rows * shape[-1])
    return late.reshape(flat, input_shape)


batch_along(arg_max, arg_min, top_k, axes=["dimension"])
