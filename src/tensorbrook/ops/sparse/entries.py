"""What the sparse ops share: checking, ordering and grouping the entries of a sparse tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.late import late
from tensorbrook.core.shapes import Dim, Partial, Shape, TensorType, show
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.filling import range_
from tensorbrook.ops.scattering import unsorted_segment_sum

KEY_LIMIT = 1 << 63


def layout(indices: TensorType, values: TensorType | None, shape: Partial) -> tuple[Dim, Dim]:
    """The number of entries and the rank, on which the parts of a sparse tensor must agree."""
    if indices.dtype not in dtypes.INDICES:
        raise DTypeError(f"indices must be int32 or int64, got {indices.dtype.name}")
    count = shapes.with_rank(values.dims, 1, "values")[0] if values else None
    dims = shapes.as_dims(shape, "the dense shape")
    wanted = (count, None if dims is None else len(dims))
    if not shapes.compatible(indices.dims, wanted):
        raise OperandError(
            f"indices must have a row for each value and a column for each axis, {show(wanted)}, "
            f"got shape {show(indices.dims)}"
        )
    count, rank = shapes.merge(indices.dims, wanted) or wanted
    return count, rank


def sparse_type(dtype: DType, count: Dim, rank: Dim) -> list[TensorType]:
    """The types of a sparse result's indices, values and dense shape."""
    return [TensorType(dtypes.int64, (count, rank)), TensorType(dtype, (count,)), TensorType(dtypes.int64, (rank,))]


def check_bounds(indices: NDArray, shape: Shape) -> None:
    """Refuse an entry that lies outside the dense shape."""
    for column, length in zip(indices.T, shape, strict=True):  # NumPy is slow along a short last axis
        if column.size and (column.min() < 0 or column.max() >= length):
            at = int(np.argmax((column < 0) | (column >= length)))
            raise OperandError(f"indices[{at}] = {indices[at].tolist()} is out of bounds for shape {show(shape)}")


def check_order(indices: NDArray, keys: NDArray) -> None:
    """Refuse entries that are repeated, or not in row-major order."""
    faults = keys[1:] <= keys[:-1]
    if faults.any():
        at = int(faults.argmax()) + 1
        fault = "is repeated" if keys[at] == keys[at - 1] else "is out of order. Sort them with tf.sparse.reorder."
        raise OperandError(f"indices[{at}] = {indices[at].tolist()} {fault}")


def sort_keys(indices: NDArray) -> NDArray:
    """A number for each row, which compares as the rows do, even if the dense tensor has over 2**63 elements."""
    keys, span = np.zeros(len(indices), np.int64), 1
    for column in indices.T if len(indices) else ():
        low = int(column.min())
        extent = int(column.max()) - low + 1
        if span * extent < KEY_LIMIT:
            keys *= extent
            keys += column - low if low else column
            span *= extent
        else:
            keys, span = ranks(keys) * len(keys) + ranks(column), len(keys) ** 2
    return keys


def ranks(items: NDArray) -> NDArray:
    """For each item, how many different ones are smaller."""
    return np.unique(items, return_inverse=True)[1]


def row_major_order(indices: NDArray) -> NDArray:
    """The permutation that sorts the entries. Equal ones keep their order."""
    return np.argsort(sort_keys(indices), kind="stable")


def distinct(indices: NDArray) -> tuple[NDArray, NDArray]:
    """The different rows in order, and which of them each row is."""
    keys = sort_keys(indices)
    order = np.argsort(keys, kind="stable")  # which merges ordered runs in linear time
    keys = keys[order]
    is_first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    groups = np.empty_like(order)
    groups[order] = np.cumsum(is_first) - 1
    return indices.take(order[is_first], 0), groups


def combined(function: np.ufunc, values: NDArray, groups: NDArray, count: int) -> NDArray:
    """The sum or maximum of the values in each of `count` groups, or zero if it has none."""
    if function is np.add and values.dtype.kind == "f":  # which adds in double precision
        return np.bincount(groups, values, count).astype(values.dtype)
    result = np.zeros(count, values.dtype)
    if function is not np.add:
        result[groups] = values
    function.at(result, groups, values)
    return result


def as_int64(static: Any) -> Tensor:
    """A static operand as a tensor that can meet indices."""
    tensor = convert(static, hint=dtypes.int64)
    return tensor if tensor.dtype is dtypes.int64 else late.cast(tensor, DstT=dtypes.int64)


def entry_numbers(indices: Tensor) -> Tensor:
    """Values that number the entries. An op that only moves values shows, when given these, where each one went."""
    return range_(0, shape_of(indices)[0], 1, Tidx=dtypes.int64)


def moved_back(dy: Tensor, numbers: Tensor, indices: Tensor) -> Tensor:
    """The gradient of values that were moved as `entry_numbers(indices)` were to `numbers`."""
    return unsorted_segment_sum(dy, numbers, shape_of(indices)[0])


def vector(lengths: Sequence[Dim] | None) -> NDArray:
    """A known shape as a kernel returns it."""
    return np.array(lengths, np.int64)
