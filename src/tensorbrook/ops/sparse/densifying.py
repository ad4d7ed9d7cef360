"""Ops that make a dense tensor of a sparse one."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.late import late
from tensorbrook.core.op import Array, Indices, Static, op
from tensorbrook.core.shapes import Partial, Shape, TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.families import shape_of, sum_to_shape
from tensorbrook.ops.gathering import gather_nd
from tensorbrook.ops.joining import along
from tensorbrook.ops.rows import as_rows, updated_rows, updated_slices
from tensorbrook.ops.shaping import reshape
from tensorbrook.ops.sparse.entries import check_bounds, check_order, layout
from tensorbrook.ops.statics import as_tuple
from tensorbrook.prim import Value


def offsets(indices: Indices, shape: Shape) -> Indices:
    """Where each entry is in the flat dense tensor, which it must be within."""
    check_bounds(indices, shape)
    result = np.zeros(len(indices), np.int64)
    for column, length in zip(indices.T, shape, strict=True):
        result *= length
        result += column
    return result


@op("SparseToDense")
def sparse_to_dense(
    indices: Indices, shape: Static, values: Array, default: Array, *, validate_indices: bool = True
) -> Array:
    """`default`, but for the values at the indices. One value serves for all, and a vector's indices may be flat."""
    indices = indices if indices.ndim == 2 else indices.reshape(-1, 1)
    places = offsets(indices, as_tuple(shape))
    if validate_indices:
        check_order(indices, places)
    result = np.full(shape, default, values.dtype)
    result.reshape(-1)[places] = values
    return result


@sparse_to_dense.shape_rule
def sparse_to_dense_shape(
    indices: TensorType, shape: Partial, values: TensorType, default: TensorType, *, validate_indices: bool = True
) -> TensorType:
    shapes.with_rank(default.dims, 0, "default_value")
    if indices.dims is not None and len(indices.dims) < 2:
        indices = indices._replace(dims=(*(indices.dims or (1,)), 1))
    _, rank = layout(indices, values if values.dims else None, shape)
    return TensorType(values.dtype, (None,) * rank if shape is None and rank else shapes.as_dims(shape))


@sparse_to_dense.gradient_for("values")
def sparse_to_dense_gradient(dy: Tensor, indices: Tensor, values_shape: Any) -> Tensor:
    matrix = indices if indices.ndim == 2 else reshape(indices, [-1, late.rank(dy)])
    return sum_to_shape(gather_nd(dy, matrix), values_shape)


@sparse_to_dense.gradient_for("default")
def default_gradient(dy: Tensor, indices: Tensor) -> Tensor:
    is_default = sparse_to_dense(indices, shape_of(dy), False, True, validate_indices=False)
    return late.sum_(reshape(late.select(is_default, dy, convert(0, dy.dtype)), [-1]), 0)


@sparse_to_dense.lowering
def lower_sparse_to_dense(
    indices: Value, shape: Static, values: Value, default: Value, *, validate_indices: bool = True
) -> Value:
    indices = indices if indices.ndim == 2 else prim.reshape(indices, (indices.size, 1))
    base, places = as_rows(prim.broadcast_to(default, as_tuple(shape)), indices)
    if validate_indices and places.size > 1:
        prim.check(along(places, 0, range(places.size - 1)) < along(places, 0, range(1, places.size)))
    return prim.reshape(updated_rows("replace", base, places, values), as_tuple(shape))


@op("SparseTensorDenseAdd", dtypes.NUMBERS, widens=True)
def sparse_dense_add(indices: Indices, values: Array, shape: Static, dense: Array) -> Array:
    """The sum of a sparse and a dense tensor of one shape."""
    result = dense.copy()
    np.add.at(result.reshape(-1), offsets(indices, dense.shape), values)
    return result


@sparse_dense_add.shape_rule
def sparse_dense_add_shape(indices: TensorType, values: TensorType, shape: Partial, dense: TensorType) -> TensorType:
    layout(indices, values, shape)
    return TensorType(dense.dtype, shapes.merge(shapes.as_dims(shape), dense.dims, "the sparse and dense shapes"))


@sparse_dense_add.gradient_for("values")
def sparse_addend_gradient(dy: Tensor, indices: Tensor) -> Tensor:
    return gather_nd(dy, indices)


@sparse_dense_add.gradient_for("dense")
def dense_addend_gradient(dy: Tensor) -> Tensor:
    return dy


@sparse_dense_add.lowering
def lower_sparse_dense_add(indices: Value, values: Value, shape: Static, dense: Value) -> Any:
    return updated_slices("add", dense, indices, values)


sparse_to_dense.linear_in("values", "default")
sparse_dense_add.linear_in("values", "dense")
