"""Ops on the components of ragged tensors: flat values, and the row splits of each ragged axis, outermost first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import OperandError
from tensorbrook.core.late import late
from tensorbrook.core.op import Array, Indices, Static, op
from tensorbrook.core.shapes import Dim, Partial, TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops.families import sum_to_shape
from tensorbrook.ops.segments import dense_bincount
from tensorbrook.ops.shaping import index_dtype
from tensorbrook.ops.statics import Vector, as_scalar, product
from tensorbrook.prim import Value


def splits_of(lengths: NDArray) -> NDArray:
    """Where rows of these lengths start, followed by where the last one ends."""
    splits = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=splits[1:])
    return splits


def counted_from(starts: NDArray | int, splits: NDArray) -> NDArray:
    """For each value, its position in its row plus that row's start."""
    result: NDArray = np.repeat(starts - splits[:-1].astype(np.int64, copy=False), np.diff(splits))
    result += np.arange(len(result))
    return result


def offsets_of(splits: NDArray) -> NDArray:
    """The position of each value in its row."""
    return counted_from(0, splits)


def check_splits(splits: NDArray, count: int) -> None:
    """Refuse splits that do not cut `count` values into rows."""
    if not len(splits) or splits[0] != 0 or splits[-1] != count or (splits[1:] < splits[:-1]).any():
        raise OperandError(f"row splits must rise from 0 to the number of values, {count}; got {splits}")


def _bounding_shape(nested: Sequence[NDArray], values: NDArray) -> list[int]:
    """The shape of the smallest dense tensor that holds every row. It checks the splits."""
    for splits, count in zip(nested, [*(len(below) - 1 for below in nested[1:]), len(values)], strict=True):
        check_splits(splits, count)
    return [len(nested[0]) - 1, *(int(np.diff(splits).max(initial=0)) for splits in nested), *values.shape[1:]]


def _positions(nested: Sequence[NDArray], axis: int) -> NDArray:
    """The position of each flat value along one axis."""
    result = offsets_of(nested[axis - 1]) if axis else np.arange(len(nested[0]) - 1)
    for splits in nested[axis:]:
        result = np.repeat(result, np.diff(splits))
    return result


def _one_less(dim: Dim) -> Dim:
    return None if dim is None else max(dim - 1, 0)


@op("RaggedRange", dtypes.INDICES | dtypes.FLOATS, widens=True)
def ragged_range(starts: Array, limits: Array, deltas: Array, *, Tsplits: DType = dtypes.int64) -> list[Array]:
    """The row splits and the values of one range for each row. A scalar bound serves every row."""
    if not deltas.all():
        raise OperandError("deltas must not be 0")
    if starts.dtype.kind == "f":
        counts = np.ceil((limits - starts) / deltas)
    else:
        counts = -((starts.astype(np.int64) - limits) // deltas)
    counts = np.maximum(np.atleast_1d(counts), 0)
    if not counts.sum(dtype=np.float64) <= Tsplits.max:
        raise OperandError(f"the ranges have more elements than {Tsplits.name} can count")
    counts = counts.astype(np.int64, copy=False)
    splits = splits_of(counts)
    if starts.dtype.kind == "i" and (deltas == 1).all():
        return [splits, counted_from(starts, splits)]
    starts, deltas = (np.repeat(x, counts) if x.ndim else x for x in (starts, deltas))
    return [splits, starts + offsets_of(splits) * deltas]


@ragged_range.shape_rule
def ragged_range_shape(
    starts: TensorType, limits: TensorType, deltas: TensorType, *, Tsplits: DType
) -> list[TensorType]:
    bounds = [x.dims for x in (starts, limits, deltas) if x.dims != ()]
    rows: Any = (None,) if bounds else (1,)
    for dims in bounds:
        if dims is not None:
            rows = shapes.merge(rows, shapes.with_rank(dims, 1, "a bound that is not a scalar"), "the bounds' shapes")
    splits = None if rows[0] is None else rows[0] + 1
    return [TensorType(index_dtype(Tsplits), (splits,)), TensorType(starts.dtype, (None,))]


ragged_range.no_gradient()


def _as_row_splits(tensors: Sequence[NDArray], types: Sequence[str]) -> Iterator[NDArray]:
    rows = None
    for tensor, kind in zip(tensors, types, strict=True):
        if kind == "FIRST_DIM_SIZE":
            rows = int(tensor)
            continue
        if kind == "VALUE_ROWIDS" and ((tensor[1:] < tensor[:-1]).any() or rows is None or rows < 0):
            raise OperandError("value row ids must be sorted, and follow the number of rows")
        splits = tensor if kind == "ROW_SPLITS" else tensor.searchsorted(np.arange((rows or 0) + 1))
        rows = int(splits[-1]) if len(splits) else 0
        yield splits


@op("RaggedTensorToTensor")
def ragged_tensor_to_tensor(
    shape: Static,
    values: Array,
    default_value: Array,
    row_partition_tensors: list[Indices],
    *,
    row_partition_types: tuple[str, ...],
) -> Array:
    """A dense tensor, padded with `default_value` or cut to `shape`, where -1 stands for the longest row."""
    nested = list(_as_row_splits(row_partition_tensors, row_partition_types))
    box = _bounding_shape(nested, values)
    dims = box if isinstance(shape, int) else [own if dim < 0 else dim for dim, own in zip(shape, box, strict=True)]
    depth = len(nested) + 1
    result = np.empty(dims, values.dtype)
    shared: Any = tuple(slice(min(pair)) for pair in zip(dims[depth:], box[depth:], strict=True))
    if dims[depth:] != box[depth:] and default_value.size > 1:
        raise OperandError("`shape` can change the inner axes only if default_value is a scalar")
    result[...] = default_value
    places = np.arange(box[0])
    for splits, dim in zip(nested, dims[1:], strict=False):
        places = counted_from(places * dim, splits)
    cut = [axis for axis in range(depth) if dims[axis] < box[axis]]
    if cut:
        kept = np.logical_and.reduce([_positions(nested, axis) < dims[axis] for axis in cut])
        places, values = places[kept], values[kept]
    result.reshape(np.prod(dims[:depth]), *dims[depth:])[places, *shared] = values[:, *shared]
    return result


@ragged_tensor_to_tensor.shape_rule
def ragged_tensor_to_tensor_shape(
    shape: Partial,
    values: TensorType,
    default_value: TensorType,
    row_partition_tensors: list[TensorType],
    *,
    row_partition_types: tuple[str, ...],
) -> TensorType:
    types = row_partition_types
    if len(types) != len(row_partition_tensors) or not {*types} <= {"ROW_SPLITS", "VALUE_ROWIDS", "FIRST_DIM_SIZE"}:
        raise OperandError(f"each partition must be ROW_SPLITS, VALUE_ROWIDS or FIRST_DIM_SIZE, got {types}")
    for tensor, kind in zip(row_partition_tensors, types, strict=True):
        shapes.with_rank(tensor.dims, int(kind != "FIRST_DIM_SIZE"), kind)
    shapes.require_rank_at_least(values.dims, 1, "values")
    if values.dims is None:
        known = isinstance(shape, tuple)
        return TensorType(values.dtype, tuple(None if dim == -1 else dim for dim in shape) if known else None)
    inner, default = values.dims[1:], default_value.dims or ()
    pairs = zip(reversed(default), reversed(inner), strict=False)
    if len(default) > len(inner) or any(None not in (m, n) and m not in (1, n) for m, n in pairs):
        raise OperandError(f"default_value of shape {shapes.show(default)} must broadcast to {shapes.show(inner)}")
    rows = _one_less((row_partition_tensors[0].dims or (None,))[0]) if types[0] == "ROW_SPLITS" else None
    box = (rows, *(None for kind in types if kind != "FIRST_DIM_SIZE"), *inner)
    if not isinstance(shape, tuple):
        return TensorType(values.dtype, (None,) * len(box) if shape is None else box)
    if len(shape) != len(box) or any(dim is not None and dim < -1 for dim in shape):
        raise OperandError(f"`shape` must have {len(box)} lengths, each -1 or more, got {shapes.show(shape)}")
    return TensorType(values.dtype, tuple(own if dim == -1 else dim for dim, own in zip(shape, box, strict=True)))


@ragged_tensor_to_tensor.lowering
def lower_ragged_tensor_to_tensor(
    shape: Static,
    values: Value,
    default_value: Value,
    row_partition_tensors: list[Value],
    *,
    row_partition_types: tuple[str, ...],
) -> Any:
    """Each element of the result walks down the row splits to its value, and takes the default if it falls off."""
    nested, inner = [prim.cast(x, dtypes.int64) for x in row_partition_tensors], values.shape[1:]
    if isinstance(shape, int) or {*row_partition_types} != {"ROW_SPLITS"} or not all(x.size for x in nested):
        return NotImplemented
    if any(dim not in (-1, own) for dim, own in zip(shape[len(nested) + 1 :], inner, strict=True)):
        return NotImplemented
    counts = [*(x.size - 1 for x in nested), values.shape[0]]
    places = prim.iota([counts[0] if shape[0] < 0 else shape[0]], 0, dtypes.int64)
    is_real = places < counts[0]
    for splits, count, width in zip(nested, counts[1:], shape[1:], strict=False):
        size, column = splits.size, (*places.shape, 1)
        prim.check(prim.equal(prim.slice_(splits, [range(1)]), 0))
        prim.check(prim.equal(prim.slice_(splits, [range(size - 1, size)]), count))
        prim.check(prim.slice_(splits, [range(size - 1)]) <= prim.slice_(splits, [range(1, size)]))
        starts, limits = (prim.reshape(prim.gather(splits, at), column) for at in (places, places + 1))
        places = starts + prim.iota([width], 0, dtypes.int64)
        is_real = prim.reshape(is_real, column) & (places < limits)
    is_real = prim.reshape(is_real, (*places.shape, *(1,) * len(inner)))
    return prim.select(is_real, prim.gather(values, places), default_value)


def _sources(shape: Static, values_shape: Vector, partitions: list[Tensor], types: tuple[str, ...]) -> Tensor:
    """For each element of the padded result, its place among all the elements of the values, or -1."""
    places = late.reshape(late.range_(0, product(values_shape), 1), values_shape)
    return ragged_tensor_to_tensor(shape, places, -1, partitions, row_partition_types=types)


@ragged_tensor_to_tensor.gradient_for("values")
def padded_values_gradient(
    dy: Tensor,
    shape: Static,
    values_shape: Vector,
    row_partition_tensors: list[Tensor],
    row_partition_types: tuple[str, ...],
) -> Tensor:
    sources = _sources(shape, values_shape, row_partition_tensors, row_partition_types)
    return late.reshape(late.unsorted_segment_sum(dy, sources, product(values_shape)), values_shape)


@ragged_tensor_to_tensor.gradient_for("default_value")
def padding_gradient(
    dy: Tensor,
    shape: Static,
    values_shape: Vector,
    default_value_shape: Vector,
    row_partition_tensors: list[Tensor],
    row_partition_types: tuple[str, ...],
) -> Tensor:
    is_padding = _sources(shape, values_shape, row_partition_tensors, row_partition_types) < 0
    return sum_to_shape(late.select(is_padding, dy, 0), default_value_shape)


ragged_tensor_to_tensor.linear_in("values", "default_value")


@op("RaggedTensorToSparse")
def ragged_tensor_to_sparse(rt_nested_splits: list[Indices], rt_dense_values: Array) -> list[Array]:
    """The indices, values and dense shape of the sparse tensor that has the same elements."""
    box, depth = _bounding_shape(rt_nested_splits, rt_dense_values), len(rt_nested_splits) + 1
    indices = np.empty((*rt_dense_values.shape, len(box)), np.int64)
    outer, *inner = np.indices((1, *box[depth:]), sparse=True)
    for axis in range(depth):
        indices[..., axis] = _positions(rt_nested_splits, axis).reshape(len(indices), *outer.shape[1:])
    for axis, positions in enumerate(inner, depth):
        indices[..., axis] = positions
    return [indices.reshape(-1, len(box)), rt_dense_values.ravel(), np.array(box)]


@ragged_tensor_to_sparse.shape_rule
def ragged_tensor_to_sparse_shape(rt_nested_splits: list[TensorType], rt_dense_values: TensorType) -> list[TensorType]:
    if not rt_nested_splits:
        raise OperandError("there must be row splits for at least one axis")
    for splits in rt_nested_splits:
        shapes.with_rank(splits.dims, 1, "row splits")
    shapes.require_rank_at_least(rt_dense_values.dims, 1, "values")
    size, inner = shapes.size_of(rt_dense_values.dims), rt_dense_values.rank
    rank = None if inner is None else len(rt_nested_splits) + inner
    values = TensorType(rt_dense_values.dtype, (size,))
    return [TensorType(dtypes.int64, (size, rank)), values, TensorType(dtypes.int64, (rank,))]


@ragged_tensor_to_sparse.gradient_for("rt_dense_values")
def sparse_values_gradient(dy: Sequence[Tensor], rt_dense_values_shape: Vector) -> Tensor:
    return late.reshape(dy[1], rt_dense_values_shape)


@op("RaggedBincount", dtypes.NUMBERS, widens=True)
def ragged_bincount(
    splits: Indices, values: Indices, size: Static, weights: Array, *, binary_output: bool = False
) -> Array:
    """The weight in each row of each number below `size`. With empty `weights`, each occurrence counts as 1."""
    check_splits(splits, len(values))
    if values.size and values.min() < 0:
        raise OperandError(f"the numbers to count must not be negative, got {values.min()}")
    rows = len(splits) - 1
    cells = np.where(values < size, np.repeat(np.arange(rows) * size, np.diff(splits)) + values, rows * size)
    counts: Array = dense_bincount.kernel(cells, rows * size, weights, binary_output=binary_output)
    return counts.reshape(rows, size)


@ragged_bincount.shape_rule
def ragged_bincount_shape(
    splits: TensorType, values: TensorType, size: Partial, weights: TensorType, *, binary_output: bool
) -> TensorType:
    shapes.as_dims(as_scalar(size, "size"), "size")
    shapes.merge(shapes.with_rank(values.dims, 1, "values"), weights.dims if shapes.size_of(weights.dims) else None)
    return TensorType(weights.dtype, (_one_less(shapes.with_rank(splits.dims, 1, "splits")[0]), size))
