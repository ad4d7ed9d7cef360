"""Ops on batches of sets, each of which is the elements along the last axis of a dense or sparse tensor."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Indices, Static, op
from tensorbrook.core.shapes import Dims, Partial, Shape, TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.sparse.densifying import offsets
from tensorbrook.ops.sparse.entries import check_bounds, check_order, distinct, layout, sort_keys, sparse_type, vector

MEMBERS = dtypes.SIGNED_INTEGERS | {dtypes.uint8, dtypes.uint16, dtypes.string}

_OPERATIONS = {
    "a-b": lambda in_a, in_b: ~in_b,
    "b-a": lambda in_a, in_b: ~in_a,
    "intersection": np.logical_and,
    "union": np.logical_or,
}


class _Sets(NamedTuple):
    owners: NDArray  # for each member, the place of its set in the flat batch
    members: NDArray
    batch: Shape


def _dense(x: NDArray) -> _Sets:
    return _Sets(np.arange(x.size) // (x.shape[-1] or 1), x.ravel(), x.shape[:-1])


def _sparse(indices: NDArray, values: NDArray, shape: Shape, validate: bool) -> _Sets:
    if validate:
        check_bounds(indices, shape)
        check_order(indices, sort_keys(indices))
    return _Sets(offsets(indices[:, :-1], shape[:-1]), values, shape[:-1])


def _memberships(owners: NDArray, members: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The owner and member of each different pair, in order, and which of those each pair is."""
    alphabet, letters = np.unique(members, return_inverse=True)
    pairs, groups = distinct(np.stack([owners, letters], 1))
    return pairs[:, 0], alphabet[pairs[:, 1]], groups


def _operate(a: _Sets, b: _Sets, operation: str) -> list[NDArray]:
    owners, members, groups = _memberships(np.concatenate([a.owners, b.owners]), np.concatenate([a.members, b.members]))
    in_a, in_b = np.zeros((2, len(owners)), bool)
    in_a[groups[: len(a.owners)]] = in_b[groups[len(a.owners) :]] = True
    kept = _OPERATIONS[operation](in_a, in_b)  # type: ignore[operator]
    owners = owners[kept]
    places = np.arange(len(owners)) - np.searchsorted(owners, owners)
    indices = np.stack([*np.unravel_index(owners, a.batch), places], 1)
    return [indices, members[kept], vector((*a.batch, places.max(initial=-1) + 1))]


def _batch_dims(dims: Dims) -> Dims:
    shapes.require_rank_at_least(dims, 2, "a batch of sets")
    return dims and dims[:-1]


def _result_type(dtype: DType, a: Dims, b: Dims, set_operation: str, validate_indices: bool) -> list[TensorType]:
    if set_operation not in _OPERATIONS:
        raise OperandError(f"set_operation must be one of {', '.join(_OPERATIONS)}; got {set_operation!r}")
    batch = shapes.merge(_batch_dims(a), _batch_dims(b), "the shapes before the last axis")
    return sparse_type(dtype, None, None if batch is None else len(batch) + 1)


def _sparse_dims(indices: TensorType, values: TensorType, shape: Partial) -> Dims:
    layout(indices, values, shape)
    return shapes.as_dims(shape)


@op("DenseToDenseSetOperation", MEMBERS)
def dense_set_operation(a: Array, b: Array, *, set_operation: str, validate_indices: bool = True) -> list[Array]:
    """The union, intersection or difference of each pair of sets, in order, as a sparse tensor."""
    return _operate(_dense(a), _dense(b), set_operation)


@dense_set_operation.shape_rule
def dense_set_operation_shape(a: TensorType, b: TensorType, **attrs: Any) -> list[TensorType]:
    return _result_type(a.dtype, a.dims, b.dims, **attrs)


@op("DenseToSparseSetOperation", MEMBERS)
def mixed_set_operation(
    a: Array, indices: Indices, values: Array, shape: Static, *, set_operation: str, validate_indices: bool = True
) -> list[Array]:
    """As `dense_set_operation`, with a sparse second operand."""
    return _operate(_dense(a), _sparse(indices, values, shape, validate_indices), set_operation)


@mixed_set_operation.shape_rule
def mixed_set_operation_shape(a: TensorType, *b: Any, **attrs: Any) -> list[TensorType]:
    return _result_type(a.dtype, a.dims, _sparse_dims(*b), **attrs)


@op("SparseToSparseSetOperation", MEMBERS)
def sparse_set_operation(
    a_indices: Indices,
    a_values: Array,
    a_shape: Static,
    b_indices: Indices,
    b_values: Array,
    b_shape: Static,
    *,
    set_operation: str,
    validate_indices: bool = True,
) -> list[Array]:
    """As `dense_set_operation`, with two sparse operands."""
    a = _sparse(a_indices, a_values, a_shape, validate_indices)
    return _operate(a, _sparse(b_indices, b_values, b_shape, validate_indices), set_operation)


@sparse_set_operation.shape_rule
def sparse_set_operation_shape(*operands: Any, **attrs: Any) -> list[TensorType]:
    return _result_type(operands[1].dtype, _sparse_dims(*operands[:3]), _sparse_dims(*operands[3:]), **attrs)


@op("SetSize", MEMBERS)
def set_size(indices: Indices, values: Array, shape: Static, *, validate_indices: bool = True) -> Array:
    """The number of different members in each set."""
    sets = _sparse(indices, values, shape, validate_indices)
    owners = _memberships(sets.owners, sets.members)[0]
    return np.bincount(owners, minlength=math.prod(sets.batch)).reshape(sets.batch)


@set_size.shape_rule
def set_size_shape(*operands: Any, validate_indices: bool) -> TensorType:
    return TensorType(dtypes.int32, _batch_dims(_sparse_dims(*operands)))
