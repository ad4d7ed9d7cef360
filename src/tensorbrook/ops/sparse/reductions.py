"""Reducing and normalising the entries of a sparse tensor. The elements that have no entry take no part."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.late import late
from tensorbrook.core.op import Array, Indices, Op, Static, op
from tensorbrook.core.shapes import Dims, Partial, Shape, TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops.gathering import gather, gather_nd, where
from tensorbrook.ops.shaping import reshape
from tensorbrook.ops.sparse.densifying import offsets
from tensorbrook.ops.sparse.entries import as_int64, check_bounds, combined, distinct, layout, sparse_type, vector
from tensorbrook.ops.sparse.merging import elements_at
from tensorbrook.ops.sparse.products import checked_columns
from tensorbrook.ops.statics import as_tuple
from tensorbrook.prim import Value


def _kept_axes(rank: int, axis: int | Shape) -> list[int]:
    reduced = {shapes.normalize_axis(at, rank) for at in as_tuple(axis)}
    return [at for at in range(rank) if at not in reduced]


def reduced_dims(dims: Dims, axis: Partial, keep_dims: bool) -> Dims:
    """The dense shape of a reduction."""
    axes = shapes.as_vector(axis, "axis")
    if dims is None or not shapes.is_known(axes):
        return (None,) * len(dims) if dims is not None and keep_dims else None
    kept = _kept_axes(len(dims), axes)
    return tuple(length if at in kept else 1 for at, length in enumerate(dims) if keep_dims or at in kept)


def _reduce_to_dense(function: np.ufunc, indices: NDArray, values: NDArray, shape: Shape, axis: Any) -> NDArray:
    check_bounds(indices, shape)
    kept = _kept_axes(len(shape), axis)
    lengths = tuple(shape[at] for at in kept)
    return combined(function, values, offsets(indices[:, kept], lengths), math.prod(lengths))


def _reduce_to_sparse(
    function: np.ufunc, indices: NDArray, values: NDArray, shape: Shape, axis: Any, keep_dims: bool
) -> list[NDArray]:
    check_bounds(indices, shape)
    kept = _kept_axes(len(shape), axis)
    positions, groups = distinct(indices * np.isin(range(len(shape)), kept) if keep_dims else indices[:, kept])
    return [positions, combined(function, values, groups, len(positions)), vector(reduced_dims(shape, axis, keep_dims))]


@op("SparseReduceSum", dtypes.NUMBERS, widens=True)
def sparse_sum(indices: Indices, values: Array, shape: Static, axis: Static, *, keep_dims: bool = False) -> Array:
    """The sum along some axes, as a dense tensor."""
    return _reduce_to_dense(np.add, indices, values, shape, axis).reshape(vector(reduced_dims(shape, axis, keep_dims)))


@op("SparseReduceMax", dtypes.REALS, widens=True)
def sparse_max(indices: Indices, values: Array, shape: Static, axis: Static, *, keep_dims: bool = False) -> Array:
    """The greatest entry along some axes, or zero if there is none, as a dense tensor."""
    greatest = _reduce_to_dense(np.maximum, indices, values, shape, axis)
    return greatest.reshape(vector(reduced_dims(shape, axis, keep_dims)))


@op("SparseReduceSumSparse", dtypes.NUMBERS, widens=True)
def sparse_sum_sparse(
    indices: Indices, values: Array, shape: Static, axis: Static, *, keep_dims: bool = False
) -> list[Array]:
    """The sum along some axes, as a sparse tensor."""
    return _reduce_to_sparse(np.add, indices, values, shape, axis, keep_dims)


@op("SparseReduceMaxSparse", dtypes.REALS, widens=True)
def sparse_max_sparse(
    indices: Indices, values: Array, shape: Static, axis: Static, *, keep_dims: bool = False
) -> list[Array]:
    """The greatest entry along some axes, as a sparse tensor."""
    return _reduce_to_sparse(np.maximum, indices, values, shape, axis, keep_dims)


@sparse_sum.shape_rule
@sparse_max.shape_rule
def dense_result_shape(
    indices: TensorType, values: TensorType, shape: Partial, axis: Partial, *, keep_dims: bool
) -> TensorType:
    layout(indices, values, shape)
    return TensorType(values.dtype, reduced_dims(shapes.as_dims(shape), axis, keep_dims))


@sparse_sum_sparse.shape_rule
@sparse_max_sparse.shape_rule
def sparse_result_shape(*operands: Any, keep_dims: bool) -> list[TensorType]:
    dense = dense_result_shape(*operands, keep_dims=keep_dims)
    return sparse_type(dense.dtype, None, dense.rank)


def _is_kept(shape: Static, axis: Static) -> Tensor:
    """For each axis, 0 if it is reduced and otherwise 1."""
    rank = late.size(as_int64(shape), out_type=dtypes.int64)
    axes = reshape(as_int64(axis), [-1, 1]) % rank
    return as_int64(late.all_(axes != late.range_(0, rank, 1, Tidx=dtypes.int64), 0))


@sparse_sum.gradient_for("values")
def spread_dense(dy: Tensor, indices: Tensor, shape: Static, axis: Static) -> Tensor:
    """For each entry, the element of `dy` that it went into."""
    is_kept = _is_kept(shape, axis)
    return gather_nd(reshape(dy, as_int64(shape) * is_kept + (1 - is_kept)), indices * is_kept)


@sparse_sum_sparse.gradient_for("values")
def spread_sparse(
    dy: list[Tensor], indices: Tensor, shape: Static, axis: Static, keep_dims: bool, result: list[Tensor]
) -> Tensor:
    """For each entry, the value of `dy` that it went into."""
    is_kept = _is_kept(shape, axis)
    positions = indices * is_kept if keep_dims else gather(indices, reshape(where(is_kept), [-1]), 1)
    return elements_at(positions, result[0], dy[1])


def _shared_among_greatest(
    dy: Any, values: Tensor, result: Any, spread: Callable[[Any], Tensor], total: Callable[[Tensor], Any]
) -> Tensor:
    is_greatest = late.cast(values == spread(result), DstT=values.dtype)
    return is_greatest * spread(dy) / spread(total(is_greatest))


@sparse_max.gradient_for("values")
def sparse_max_gradient(
    dy: Tensor, indices: Tensor, values: Tensor, shape: Static, axis: Static, result: Tensor
) -> Tensor:
    return _shared_among_greatest(
        dy,
        values,
        result,
        lambda y: spread_dense(y, indices, shape, axis),
        lambda x: sparse_sum(indices, x, shape, axis),
    )


@sparse_max_sparse.gradient_for("values")
def sparse_max_sparse_gradient(
    dy: list[Tensor], indices: Tensor, values: Tensor, shape: Static, axis: Static, keep_dims: bool, result: Any
) -> Tensor:
    return _shared_among_greatest(
        dy,
        values,
        result,
        lambda y: spread_sparse(y, indices, shape, axis, keep_dims, result),
        lambda x: sparse_sum_sparse.results(indices, x, shape, axis, keep_dims=keep_dims),
    )


def _lower_by_scattering(reduction: Op, function: str) -> None:
    @reduction.lowering
    def lowering(indices: Value, values: Value, shape: Shape, axis: Static, *, keep_dims: bool) -> Value:
        columns, places, size = checked_columns(indices, shape), prim.full(values.shape, 0, dtypes.int64), 1
        for at in _kept_axes(len(shape), axis):
            places, size = places * shape[at] + columns[at], size * shape[at]
        dtype = values.dtype
        if function == "add":  # in double precision, as the kernel does: one long running sum would drift
            values = prim.cast(values, dtypes.float64) if dtype.is_floating else values
        base = prim.full((size,), 0, values.dtype)
        base = base if function == "add" else prim.scatter("replace", base, places, values)
        result = prim.cast(prim.scatter(function, base, places, values), dtype)
        return prim.reshape(result, tuple(vector(reduced_dims(shape, axis, keep_dims)).tolist()))


_lower_by_scattering(sparse_sum, "add")
_lower_by_scattering(sparse_max, "maximum")
sparse_sum.linear_in("values")


@op("SparseSoftmax", dtypes.FLOATS, widens=True)
def sparse_softmax(indices: Indices, values: Array, shape: Static) -> Array:
    """The softmax of the entries in each row along the last axis."""
    rows, groups = distinct(indices[:, :-1])
    terms = np.exp(values - combined(np.maximum, values, groups, len(rows))[groups])
    return terms / combined(np.add, terms, groups, len(rows))[groups]  # type: ignore[no-any-return]


@sparse_softmax.shape_rule
def sparse_softmax_shape(indices: TensorType, values: TensorType, shape: Partial) -> TensorType:
    count, rank = layout(indices, values, shape)
    if rank is not None and rank < 2:
        raise OperandError(f"the input must have rank 2 or more, got {rank}")
    return TensorType(values.dtype, (count,))


@sparse_softmax.gradient_for("values")
def sparse_softmax_gradient(dy: Tensor, indices: Tensor, shape: Static, result: Tensor) -> Tensor:
    rows, totals, _ = sparse_sum_sparse.results(indices, dy * result, shape, -1)
    return (dy - elements_at(indices[:, :-1], rows, totals)) * result
