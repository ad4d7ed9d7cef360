"""Picking from ragged tensors, and with them: by indices, coordinates, masks and partition numbers."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.overloads import overload
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import indexing
from tensorbrook.lib import partitions as dense_partitions
from tensorbrook.lib.indexing import gather, known_int
from tensorbrook.lib.ragged.counts import count_up, require, typed
from tensorbrook.lib.ragged.partition import RowPartition
from tensorbrook.lib.ragged.rows import below, rank_of, require_same_rows, spread, take
from tensorbrook.lib.ragged.tensor import (
    RaggedTensor,
    as_tensor_or_ragged,
    assemble,
    deepened,
    flat_values_of,
    partitions_of,
    positive_axis,
    row_count,
    shallowed,
    splits_dtype,
)
from tensorbrook.lib.sorting import argsort
from tensorbrook.ops import filling, scattering


def _as_vector(x: Any, dtype: DType) -> tuple[Tensor, tuple[RowPartition, ...]]:
    """All the elements, and a partition for every axis but the first."""
    deep = deepened(x, rank_of(x) - 1, dtype)
    return flat_values_of(deep), partitions_of(deep)


def _rows_at(x: Any, indices: Any, dtype: DType) -> Any:
    """`gather` along the first axis."""
    if not isinstance(x, RaggedTensor):
        return assemble(gather(x, flat_values_of(indices)), partitions_of(indices))
    if rank_of(indices) == 0:
        return take(x, indices[None]).values
    flat, partitions = _as_vector(indices, dtype)
    return assemble(take(x, flat), partitions)


def _positions(partition: RowPartition, rows: Tensor, offsets: Tensor) -> Tensor:
    """Where the given element of each given row is among the values."""
    offsets = typed(offsets, dtypes.int64)
    starts, limits = (
        typed(gather(ends, rows), dtypes.int64) for ends in (partition.row_starts(), partition.row_limits())
    )
    require((offsets >= 0) & (offsets < limits - starts), "an index is out of range for its row")
    return starts + offsets


def _as_indices(indices: Any) -> Any:
    indices = as_tensor_or_ragged(indices, dtypes.int32)
    if not indices.dtype.is_integer:
        raise TypeError(f"`indices` must be integers, got {indices.dtype.name}")
    return indices


@overload(RaggedTensor, gather)
def _gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Any:
    indices, dtype = _as_indices(indices), splits_dtype(params, indices)
    if batch_dims != indices.shape.rank:
        batch_dims = positive_axis(batch_dims, indices.shape.rank)
    axis = batch_dims if axis is None else known_int(axis, "axis")
    if axis == 0 and batch_dims == 0:
        return _rows_at(params, indices, dtype)  # A variable is left unread, for a sparse gradient.
    params = as_tensor_or_ragged(params)
    axis = positive_axis(axis, params.shape.rank)
    if axis < batch_dims:
        raise ValueError(f"axis ({axis}) must not be less than batch_dims ({batch_dims})")
    if axis == 0:
        return _rows_at(params, indices, dtype)
    if batch_dims == 0 and not partitions_of(indices) and axis > params.ragged_rank:
        return params.with_flat_values(gather(params.flat_values, indices, axis=axis - params.ragged_rank))
    return _gather_within_rows(params, indices, axis, batch_dims, dtype)


def _gather_within_rows(params: Any, indices: Any, axis: int, batch_dims: int, dtype: DType) -> Any:
    """Give each row along `axis` its own copy of its batch's indices, and turn those into places among the values."""
    deep = deepened(params, axis, dtype)
    *outer, picked_from = partitions_of(deep)[:axis]
    if batch_dims == 0:
        batches, owners = indices[None], spread(filling.zeros_like(count_up(row_count(deep, dtype), dtype)), outer)
    else:
        indices = deepened(indices, batch_dims - 1, dtype)
        require(row_count(indices, dtype) == row_count(deep, dtype), "params and indices must have the same batches")
        require_same_rows(outer[: batch_dims - 1], partitions_of(indices)[: batch_dims - 1], "The batch axes")
        batches = below(indices, batch_dims - 1)
        owners = spread(count_up(row_count(batches, dtype), dtype), outer[batch_dims - 1 :])
    offsets, inner = _as_vector(batches if batch_dims == axis else take(batches, owners), dtype)
    places = _positions(picked_from, spread(count_up(picked_from.row_count, dtype), inner), offsets)
    return shallowed(assemble(take(below(deep, axis), places), [*outer, *inner]), 0)


@overload(RaggedTensor, indexing.gather_nd)
def _gather_nd(
    params: Any, indices: Any, batch_dims: int = 0, name: str | None = None, bad_indices_policy: str = ""
) -> Any:
    if known_int(batch_dims, "batch_dims"):
        raise ValueError("`batch_dims` must be 0 for a ragged gather_nd")
    params, indices, dtype = as_tensor_or_ragged(params), _as_indices(indices), splits_dtype(params, indices)
    flat, partitions = flat_values_of(indices), partitions_of(indices)
    if rank_of(flat) < (2 if partitions else 1) or flat.shape[-1] is None:
        raise ValueError(f"The last axis of `indices` must be uniform and of known length, got shape {indices.shape}")
    if not isinstance(params, RaggedTensor):
        return assemble(indexing.gather_nd(params, flat), partitions)
    count = flat.shape[-1]
    if not 0 < count <= rank_of(params):
        raise ValueError(f"Coordinates of length {count} do not suit a RaggedTensor of shape {params.shape}")
    deep, places = deepened(params, count - 1), flat[..., 0]
    for axis, partition in enumerate(partitions_of(deep)[: count - 1], 1):
        places = _positions(partition, places, flat[..., axis])
    return _rows_at(below(deep, count - 1), assemble(places, partitions), dtype)


def _slices(data: Any, labels: Any, what: str) -> tuple[Any, Tensor, tuple[RowPartition, ...]]:
    """The slices of `data` that `labels` covers, their labels as a vector, and the partitions above both."""
    data, dtype, depth = as_tensor_or_ragged(data), splits_dtype(data, labels), rank_of(labels) - 1
    if depth < 0:
        raise ValueError(f"`{what}` cannot be a scalar")
    flat, partitions = _as_vector(labels, dtype)
    deep = deepened(data, depth, dtype)
    require(row_count(deep, dtype) == row_count(labels, dtype), f"the shape of `data` must start with that of `{what}`")
    require_same_rows(partitions_of(deep)[:depth], partitions, f"`data` and `{what}`")
    return below(deep, depth), flat, partitions_of(deep)[:depth]


def labelled_slices(data: Any, labels: Any, what: str) -> tuple[Any, Tensor]:
    """The slices of `data` that `labels` covers, end to end, and their labels."""
    return _slices(data, labels, what)[:2]


def _masked(slices: Any, mask: Tensor) -> Any:
    return take(slices, indexing.where(convert(mask, dtypes.bool_))[:, 0])


def boolean_mask(data: Any, mask: Any, name: str | None = None) -> Any:
    """`data` without the slices where `mask` is false. Unlike `tf.boolean_mask`, it keeps the mask's axes."""
    slices, flat, partitions = _slices(data, as_tensor_or_ragged(mask, dtypes.bool_), "mask")
    if not partitions:
        return _masked(slices, flat)
    *outer, last = partitions
    kept = scattering.unsorted_segment_sum(typed(flat, last.dtype), last.value_rowids(), last.row_count)
    return assemble(
        _masked(slices, flat), [*(RowPartition(x.row_splits()) for x in outer), RowPartition.of_lengths(kept)]
    )


@overload(RaggedTensor, indexing.boolean_mask)
def _flattening_mask(tensor: Any, mask: Any, axis: Any = None, name: str | None = None) -> Any:
    if axis is not None and known_int(axis, "axis") != 0:
        raise ValueError("`axis` must be 0 for a ragged boolean_mask")
    return _masked(*labelled_slices(tensor, as_tensor_or_ragged(mask, dtypes.bool_), "mask"))


def stack_dynamic_partitions(data: Any, partitions: Any, num_partitions: Any, name: str | None = None) -> Any:
    """Row i has, in order, the slices of `data` for which `partitions` is i."""
    data, partitions = as_tensor_or_ragged(data), _as_indices(partitions)
    if rank_of(partitions) == 0:
        data, partitions = data[None], partitions[None]
    slices, ids = labelled_slices(data, partitions, "partitions")
    dtype = splits_dtype(data, partitions, default=dtypes.int32)
    ids, count = typed(ids, dtype), typed(num_partitions, dtype)
    require((ids >= 0) & (ids < count), "partitions must be from 0 up to num_partitions")
    order = argsort(ids, stable=True)
    return RaggedTensor.from_value_rowids(take(slices, order), gather(ids, order), count, validate=False)


@overload(RaggedTensor, dense_partitions.dynamic_partition)
def _dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: str | None = None) -> list[Any]:
    stacked = stack_dynamic_partitions(data, partitions, num_partitions)
    return [stacked[at] for at in range(num_partitions)]
