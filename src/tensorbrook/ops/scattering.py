"""Ops that put elements at indices."""

from __future__ import annotations

import functools
from typing import Any

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.late import late
from tensorbrook.core.op import Array, Indices, Op, Static, op
from tensorbrook.core.shapes import Partial, TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import Lanes, prefixed, unmerged, with_lane_numbers
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.filling import zeros, zeros_like
from tensorbrook.ops.gathering import gather, gather_nd
from tensorbrook.ops.joining import concat
from tensorbrook.ops.rows import as_rows, check_indices, slices_shape, update_rows, updated_slices
from tensorbrook.ops.statics import as_int32, as_scalar, as_tuple, joined
from tensorbrook.prim import Value


@op("UnsortedSegmentSum", dtypes.NUMBERS, widens=True)
def unsorted_segment_sum(data: Array, segment_ids: Indices, num_segments: Static) -> Array:
    """Row i is the sum of the slices of `data` whose id is i. Slices with negative ids are dropped."""
    result = zeros((num_segments, *data.shape[segment_ids.ndim :]), data.dtype)
    kept = segment_ids >= 0
    if not kept.all():
        data, segment_ids = data[kept], segment_ids[kept]
    check_indices(segment_ids, num_segments, "segment_ids")
    update_rows("add", result, segment_ids, data)
    return result


@unsorted_segment_sum.shape_rule
def unsorted_segment_sum_shape(data: TensorType, segment_ids: TensorType, num_segments: Partial) -> TensorType:
    shapes.as_dims(as_scalar(num_segments, "num_segments"), "num_segments")
    if data.dims is None or segment_ids.dims is None:
        return TensorType(data.dtype, None)
    rank = len(segment_ids.dims)
    shapes.merge(data.dims[:rank], segment_ids.dims, "the leading axes of data and the shape of segment_ids")
    return TensorType(data.dtype, (num_segments, *data.dims[rank:]))


@unsorted_segment_sum.gradient
def unsorted_segment_sum_gradient(dy: Tensor, segment_ids: Tensor) -> Tensor:
    dropped = late.fill(joined([1], shape_of(dy)[1:]), late.cast(0, DstT=dy.dtype))
    return gather(concat([dropped, dy], 0), late.maximum(late.cast(segment_ids, DstT=dtypes.int64) + 1, 0), 0)


def batch_segments(op: Op, data: Lanes, segment_ids: Lanes, num_segments: Any) -> Tensor:
    """Each lane has its own run of segments. An id that was out of range stays so."""
    size, count = data.size, as_int32(num_segments)
    ids, each, total = (late.cast(x, DstT=dtypes.int64) for x in (segment_ids.stacked(), count, count * size))
    starts = Lanes(late.range_(0, size, 1, Tidx=dtypes.int64) * each, True, size).aligned(segment_ids.rank)
    rows = late.select(ids < 0, ids, late.select(ids < each, ids + starts, ids + total))
    return unmerged(op(data.stacked(), rows, total), size, count)


batch_unsorted_segment_sum = unsorted_segment_sum.batching(functools.partial(batch_segments, unsorted_segment_sum))


@unsorted_segment_sum.lowering
def lower_unsorted_segment_sum(data: Value, segment_ids: Value, num_segments: int) -> Value:
    rows = prim.cast(segment_ids, dtypes.int64)
    prim.check(rows < num_segments)
    return prim.scatter("add", prim.full((num_segments, *data.shape[rows.ndim :]), 0, data.dtype), rows, data)


def check_slices(tensor: TensorType, indices: TensorType, updates: TensorType) -> None:
    """Refuse updates that are not one slice of `tensor` for each row of coordinates."""
    shapes.require_rank_at_least(tensor.dims, 1, "the tensor to update")
    shapes.merge(slices_shape(tensor.dims, indices.dims), updates.dims, "the shapes of the indexed slices and updates")


@op("ScatterNd", widens=True)
def scatter_nd(indices: Indices, updates: Array, shape: Static) -> Array:
    """Zeros, with each update added at its coordinates."""
    result = zeros(shape, updates.dtype)
    update_rows("add", *as_rows(result, indices), updates)
    return result


@scatter_nd.shape_rule
def scatter_nd_shape(indices: TensorType, updates: TensorType, shape: Partial) -> TensorType:
    result = TensorType(updates.dtype, shapes.as_dims(shape))
    check_slices(result, indices, updates)
    return result


@scatter_nd.batching
def batch_scatter_nd(indices: Lanes, updates: Lanes, shape: Static) -> Tensor:
    return scatter_nd(with_lane_numbers(indices), updates.stacked(), prefixed(indices.size, shape))


@scatter_nd.lowering
def lower_scatter_nd(indices: Value, updates: Value, shape: Static) -> Any:
    base = prim.full(as_tuple(shape), 0, updates.dtype)
    return updated_slices("or" if updates.dtype.is_bool else "add", base, indices, updates)


def _tensor_scatter(name: str, function: str, allowed: frozenset[DType]) -> Op:
    def kernel(tensor: Array, indices: Indices, updates: Array) -> Array:
        """A copy of `tensor`, with each update combined into the slice at its coordinates."""
        result = tensor.copy()
        update_rows(function, *as_rows(result, indices), updates)
        return result

    def shape_rule(tensor: TensorType, indices: TensorType, updates: TensorType) -> TensorType:
        check_slices(tensor, indices, updates)
        return tensor

    def lowering(tensor: Value, indices: Value, updates: Value) -> Any:
        return updated_slices(function, tensor, indices, updates)

    def batching(tensor: Lanes, indices: Lanes, updates: Lanes) -> Tensor:
        return defined(tensor.stacked(), with_lane_numbers(indices), updates.stacked())

    kernel.__name__ = f"tensor_scatter_{name.lower()}"
    replaces = function == "replace"
    defined = Op(f"TensorScatter{name}", kernel, dtypes=allowed, widens=not replaces, moves_data=replaces)
    defined.shape_rule(shape_rule)
    defined.lowering(lowering)
    defined.batching(batching)
    return defined


tensor_scatter_update = _tensor_scatter("Update", "replace", dtypes.VALUES)
tensor_scatter_add = _tensor_scatter("Add", "add", dtypes.NUMBERS)
tensor_scatter_sub = _tensor_scatter("Sub", "subtract", dtypes.NUMBERS)
tensor_scatter_max = _tensor_scatter("Max", "maximum", dtypes.REALS)
tensor_scatter_min = _tensor_scatter("Min", "minimum", dtypes.REALS)

unsorted_segment_sum.linear_in("data")
scatter_nd.linear_in("updates")
tensor_scatter_add.linear_in("tensor", "updates")
tensor_scatter_sub.linear_in("tensor", "updates")


@scatter_nd.gradient_for("updates")
@tensor_scatter_update.gradient_for("updates")
@tensor_scatter_add.gradient_for("updates")
def updates_gradient(dy: Tensor, indices: Tensor) -> Tensor:
    return gather_nd(dy, indices)


@tensor_scatter_sub.gradient_for("updates")
def subtracted_gradient(dy: Tensor, indices: Tensor) -> Tensor:
    return -gather_nd(dy, indices)


@tensor_scatter_add.gradient
@tensor_scatter_sub.gradient
def kept_gradient(dy: Tensor) -> Tensor:
    return dy


@tensor_scatter_update.gradient
def replaced_gradient(dy: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    return tensor_scatter_update(dy, indices, zeros_like(updates))


def _shares(dy: Tensor, tensor: Tensor, indices: Tensor, updates: Tensor, result: Tensor) -> tuple[Tensor, ...]:
    """Which elements of `tensor` and `updates` equal the result, and the even share of `dy` that each gets."""
    kept = late.cast(tensor == result, DstT=dy.dtype)
    taken = late.cast(updates == gather_nd(result, indices), DstT=dy.dtype)
    return kept, taken, dy / tensor_scatter_add(kept, indices, taken)


@tensor_scatter_max.gradient
@tensor_scatter_min.gradient
def extreme_gradient(dy: Tensor, tensor: Tensor, indices: Tensor, updates: Tensor, result: Tensor) -> Tensor:
    kept, _, share = _shares(dy, tensor, indices, updates, result)
    return kept * share


@tensor_scatter_max.gradient_for("updates")
@tensor_scatter_min.gradient_for("updates")
def extreme_updates_gradient(dy: Tensor, tensor: Tensor, indices: Tensor, updates: Tensor, result: Tensor) -> Tensor:
    _, taken, share = _shares(dy, tensor, indices, updates, result)
    return taken * gather_nd(share, indices)
