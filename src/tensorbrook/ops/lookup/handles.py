"""The ops that make tables. One with a `shared_name` finds the table of that name, if there is one."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.op import AnyArray, Array, Effect, op
from tensorbrook.core.shapes import Dims, TensorType
from tensorbrook.core.tensor import type_of
from tensorbrook.ops.lookup.tables import DenseTable, MutableTable, StaticTable, Table, handle_type

_KEYS = dtypes.INDICES | {dtypes.string}
_named: dict[tuple[str, str], Table] = {}


def _shared(table: Table, container: str, name: str) -> Table:
    found = _named.setdefault((container, name), table) if name else table
    if type(found) is not type(table) or found.type != table.type:
        raise OperandError(f"the table {name} exists, but is of another kind or has other dtypes")
    return found


def _table_shape(
    *, key_dtype: DType, value_dtype: DType, key_shape: Dims = (), value_shape: Dims = (), **attrs: Any
) -> TensorType:
    if key_dtype not in _KEYS:
        raise DTypeError(f"keys must be int32, int64 or strings, got {key_dtype.name}")
    if not shapes.is_known(key_shape) or not shapes.is_known(value_shape):
        raise OperandError("the shapes of a table's keys and values must be known")
    return handle_type(TensorType(key_dtype, key_shape), TensorType(value_dtype, value_shape))


@op("HashTableV2", effect=Effect.READS)
def hash_table(
    *,
    key_dtype: DType,
    value_dtype: DType,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
) -> AnyArray:
    """A table that is filled once."""
    return _shared(StaticTable(TensorType(key_dtype, ()), TensorType(value_dtype, ())), container, shared_name)


@op("MutableHashTableV2", effect=Effect.READS)
def mutable_hash_table(
    *,
    key_dtype: DType,
    value_dtype: DType,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
) -> AnyArray:
    """A table of scalars that may change."""
    return _shared(MutableTable(TensorType(key_dtype, ()), TensorType(value_dtype, ())), container, shared_name)


@op("MutableHashTableOfTensorsV2", effect=Effect.READS)
def mutable_hash_table_of_tensors(
    *,
    key_dtype: DType,
    value_dtype: DType,
    value_shape: Dims = (),
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
) -> AnyArray:
    """A table of tensors of one shape that may change."""
    table = MutableTable(TensorType(key_dtype, ()), TensorType(value_dtype, value_shape))
    return _shared(table, container, shared_name)


hash_table.shape_rule(_table_shape)
mutable_hash_table.shape_rule(_table_shape)
mutable_hash_table_of_tensors.shape_rule(_table_shape)


@op("MutableDenseHashTableV2", _KEYS, effect=Effect.READS)
def mutable_dense_hash_table(
    empty_key: Array,
    deleted_key: Array,
    *,
    value_dtype: DType,
    value_shape: Dims = (),
    initial_num_buckets: int = 1 << 17,
    max_load_factor: float = 0.8,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
) -> AnyArray:
    """A table that may change, with two keys set aside to mark its buckets."""
    if np.array_equal(empty_key, deleted_key):
        raise OperandError("empty_key and deleted_key must differ")
    reserved, value = np.stack([empty_key, deleted_key]), TensorType(value_dtype, value_shape)
    table = DenseTable(type_of(empty_key), value, reserved, initial_num_buckets, max_load_factor)
    return _shared(table, container, shared_name)


@mutable_dense_hash_table.shape_rule
def mutable_dense_hash_table_shape(
    empty_key: TensorType, deleted_key: TensorType, *, initial_num_buckets: int, max_load_factor: float, **attrs: Any
) -> TensorType:
    if initial_num_buckets < 4 or initial_num_buckets.bit_count() != 1:
        raise OperandError(f"initial_num_buckets must be a power of two, and at least 4; got {initial_num_buckets}")
    if not 0 < max_load_factor < 1:
        raise OperandError(f"max_load_factor must be between 0 and 1, got {max_load_factor}")
    key_shape = shapes.merge(empty_key.dims, deleted_key.dims, "the shapes of empty_key and deleted_key")
    return _table_shape(key_dtype=empty_key.dtype, key_shape=key_shape, **attrs)
