"""Ops that sort elements into groups whose sizes depend on the data. They run on NumPy."""

from __future__ import annotations

import math

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Indices, Static, op
from tensorbrook.core.shapes import Partial, TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.filling import range_
from tensorbrook.ops.gathering import gather
from tensorbrook.ops.joining import concat
from tensorbrook.ops.rows import check_indices
from tensorbrook.ops.shaping import index_dtype, invert_permutation, reshape
from tensorbrook.ops.statics import Vector, product, replaced


def _groups(x: NDArray) -> tuple[NDArray, NDArray]:
    """Where each distinct element of a vector first occurs, in order, and the number of each element among those."""
    if x.dtype.hasobject:  # hashing strings is quicker than sorting them
        seen: dict[bytes, int] = {}
        first = np.fromiter(map(seen.setdefault, x, range(len(x))), np.intp, len(x))
    elif x.dtype.kind in "iu" and x.size and x.min() >= 0 and x.max() < 4 * len(x):
        table = np.full(int(x.max()) + 1, len(x))
        np.minimum.at(table, x, np.arange(len(x)))
        first = table[x]
    else:
        _, firsts, numbers = np.unique(x, return_index=True, return_inverse=True, equal_nan=False)
        first = firsts[numbers]
    is_first = first == np.arange(len(x))
    return np.flatnonzero(is_first), (is_first.cumsum() - 1)[first]


@op("Unique", widens=True)
def unique(x: Array, *, out_idx: DType = dtypes.int32) -> list[Array]:
    """The distinct elements of a vector as they first occur, and the index among them of each element."""
    firsts, numbers = _groups(x)
    return [x[firsts], numbers]


@unique.shape_rule
def unique_shape(x: TensorType, *, out_idx: DType) -> list[TensorType]:
    return [TensorType(x.dtype, (None,)), TensorType(index_dtype(out_idx), shapes.with_rank(x.dims, 1, "x"))]


@op("UniqueWithCountsV2", widens=True)
def unique_with_counts(x: Array, axis: Static, *, out_idx: DType = dtypes.int32) -> list[Array]:
    """As `Unique`, for the slices along the one axis in `axis` if there is one, and how often each occurs."""
    (along,) = axis or (0,)
    keys = x
    if x.ndim > 1:
        slices = np.moveaxis(x, along, 0)
        codes = _groups(slices.ravel())[1].reshape(len(slices), math.prod(slices.shape[1:]))
        keys = np.unique(codes, axis=0, return_inverse=True)[1].ravel()
    firsts, numbers = _groups(keys)
    return [x.take(firsts, along), numbers, np.bincount(numbers)]


@unique_with_counts.shape_rule
def unique_with_counts_shape(x: TensorType, axis: Partial, *, out_idx: DType) -> list[TensorType]:
    counts = TensorType(index_dtype(out_idx), (None,))
    if axis == ():
        return [*unique_shape(x, out_idx=out_idx), counts]
    if isinstance(axis, int) or len(axis or ()) > 1:
        raise OperandError(f"axis must be a vector of at most one axis, got {axis}")
    if x.dims is None or not shapes.is_known(axis):
        return [TensorType(x.dtype, None), counts, counts]
    along = shapes.normalize_axis(axis[0], len(x.dims))
    return [TensorType(x.dtype, replaced(x.dims, along, None)), TensorType(out_idx, (x.dims[along],)), counts]


@op("DynamicPartition")
def dynamic_partition(data: Array, partitions: Indices, *, num_partitions: int) -> list[Array]:
    """Result i has, in order, the slices of `data` for which `partitions` is i."""
    check_indices(partitions, num_partitions, "partitions")
    numbers = partitions.ravel().astype(np.min_scalar_type(-num_partitions))  # narrow integers sort in linear time
    ordered = data.reshape(numbers.size, *data.shape[partitions.ndim :])[numbers.argsort(stable=True)]
    return np.split(ordered, np.bincount(numbers, minlength=num_partitions).cumsum()[:-1])


@dynamic_partition.shape_rule
def dynamic_partition_shape(data: TensorType, partitions: TensorType, *, num_partitions: int) -> list[TensorType]:
    if num_partitions < 1:
        raise OperandError(f"num_partitions must be at least 1, got {num_partitions}")
    if data.dims is None or partitions.dims is None:
        return [TensorType(data.dtype, None)] * num_partitions
    rank = len(partitions.dims)
    shapes.merge(data.dims[:rank], partitions.dims, "the leading axes of data and the shape of partitions")
    return [TensorType(data.dtype, (None, *data.dims[rank:]))] * num_partitions


@dynamic_partition.gradient
def dynamic_partition_gradient(dy: list[Tensor], data_shape: Vector, partitions: Tensor, num_partitions: int) -> Tensor:
    if num_partitions == 1:
        return reshape(dy[0], data_shape)
    positions = range_(0, product(shape_of(partitions)), 1)
    sources = dynamic_partition.results(positions, reshape(partitions, [-1]), num_partitions=num_partitions)
    return reshape(gather(concat(dy, 0), invert_permutation(concat(sources, 0)), 0), data_shape)


dynamic_partition.linear_in("data")
