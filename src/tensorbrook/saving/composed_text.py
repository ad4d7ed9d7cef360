"""More of `composed`: TensorFlow's feature crosses, and its other names for tables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook.core.dtypes import DType
from tensorbrook.core.shapes import Dims
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.ragged.tensor import RaggedTensor
from tensorbrook.lib.sparse.tensor import SparseTensor
from tensorbrook.lib.strings import crosses
from tensorbrook.ops.lookup import access, handles

Tensors = list[Tensor]


def _parts(column: crosses.Column) -> Tensors:
    matrix = crosses.as_sparse(*column)
    return [matrix.indices, matrix.values, matrix.dense_shape]


def _cross(inputs: list[Any], is_hashed: bool, num_buckets: int, hash_key: int) -> crosses.Column:
    return crosses.hashed(inputs, num_buckets, hash_key) if is_hashed else crosses.joined(inputs)


def _sparse_cross(
    indices: Tensors,
    values: Tensors,
    shapes: Tensors,
    dense_inputs: Tensors,
    *,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    internal_type: DType,  # how TensorFlow's kernel holds the values, which changes no result
) -> Tensors:
    inputs = [*map(SparseTensor, indices, values, shapes), *dense_inputs]
    return _parts(_cross(inputs, hashed_output, num_buckets, hash_key))


def _sparse_cross_v2(indices: Tensors, values: Tensors, shapes: Tensors, dense_inputs: Tensors, sep: Tensor) -> Tensors:
    return _parts(crosses.joined([*map(SparseTensor, indices, values, shapes), *dense_inputs], sep))


def _ragged_cross(
    ragged_values: Tensors,
    ragged_row_splits: Tensors,
    sparse_indices: Tensors,
    sparse_values: Tensors,
    sparse_shape: Tensors,
    dense_inputs: Tensors,
    *,
    input_order: str,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_row_splits_type: DType,
) -> Tensors:
    kinds: dict[str, Any] = {
        "R": map(RaggedTensor.from_row_splits, ragged_values, ragged_row_splits),
        "S": map(SparseTensor, sparse_indices, sparse_values, sparse_shape),
        "D": iter(dense_inputs),
    }
    inputs = [next(kinds[kind], None) if kind in kinds else None for kind in input_order]
    if len(inputs) != len(ragged_values) + len(sparse_values) + len(dense_inputs) or any(x is None for x in inputs):
        raise ValueError(
            f"input_order must have an R, S or D for each ragged, sparse or dense input; got {input_order!r}"
        )
    values, rows = _cross(inputs, hashed_output, num_buckets, hash_key)
    return [values, rows.with_dtype(out_row_splits_type).row_splits()]


def _anonymous_of_tensors(*, key_dtype: DType, value_dtype: DType, value_shape: Dims) -> Tensor:
    return handles.mutable_hash_table_of_tensors(key_dtype=key_dtype, value_dtype=value_dtype, value_shape=value_shape)


def _anonymous_dense(
    *reserved: Tensor, value_dtype: DType, value_shape: Dims, initial_num_buckets: int, max_load_factor: float
) -> Tensor:
    return handles.mutable_dense_hash_table(
        *reserved,
        value_dtype=value_dtype,
        value_shape=value_shape,
        initial_num_buckets=initial_num_buckets,
        max_load_factor=max_load_factor,
    )


def _anonymous(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def without_a_name(*, key_dtype: DType, value_dtype: DType) -> Tensor:
        return make(key_dtype=key_dtype, value_dtype=value_dtype)

    return without_a_name


COMPOSED_TEXT: dict[str, Callable[..., Any]] = {
    "AnonymousHashTable": _anonymous(handles.hash_table),
    "AnonymousMutableDenseHashTable": _anonymous_dense,
    "AnonymousMutableHashTable": _anonymous(handles.mutable_hash_table),
    "AnonymousMutableHashTableOfTensors": _anonymous_of_tensors,
    "InitializeTableV2": access.lookup_table_import.results,
    "RaggedCross": _ragged_cross,
    "SparseCross": _sparse_cross,
    "SparseCrossV2": _sparse_cross_v2,
}
