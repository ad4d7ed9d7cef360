"""The ops that read and change a table."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.op import AnyArray, Array, Effect, op
from tensorbrook.core.shapes import Dims, TensorType, show
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import Lanes
from tensorbrook.ops.lookup.tables import DenseTable, Table

# Kernels see a table where they would see a variable. The signature goes by this name.
Handle = Table


def entry_types(table: TensorType) -> tuple[TensorType, TensorType]:
    """The types of one key and of one value."""
    keys = table.element
    if keys is None or keys.element is None or keys.dims is None:
        raise DTypeError(f"the handle must be that of a table, got {table}")
    return TensorType(keys.dtype, keys.dims[1:]), keys.element


def _require_dtype(given: TensorType, wanted: TensorType, what: str) -> None:
    if given.dtype is not wanted.dtype:
        raise DTypeError(f"the table's {what} are {wanted.dtype.name}, got {given.dtype.name}")


def _values_for(table: TensorType, keys: TensorType) -> TensorType:
    """The type of a value for each key."""
    key, value = entry_types(table)
    _require_dtype(keys, key, "keys")
    if keys.dims is None:
        return TensorType(value.dtype, None)
    rank = max(len(keys.dims) - len(key.dims or ()), 0)
    shapes.merge(keys.dims[rank:], key.dims, "the last axes of keys and the shape of a key")
    return TensorType(value.dtype, keys.dims[:rank] + (value.dims or ()))


@op("LookupTableFindV2", effect=Effect.READS)
def lookup_table_find(table_handle: Handle, keys: Array, default_value: AnyArray) -> Array:
    """The value of each key. `default_value` is one value, or one for each key."""
    return table_handle.find(keys, default_value)


@lookup_table_find.shape_rule
def lookup_table_find_shape(table_handle: TensorType, keys: TensorType, default_value: TensorType) -> TensorType:
    values, (_, value) = _values_for(table_handle, keys), entry_types(table_handle)
    _require_dtype(default_value, value, "values")
    if not shapes.compatible(default_value.dims, value.dims) and not shapes.compatible(default_value.dims, values.dims):
        wanted = f"{show(value.dims)} or {show(values.dims)}"
        raise OperandError(f"default_value must have shape {wanted}, got {show(default_value.dims)}")
    return values


lookup_table_find.no_gradient()


@lookup_table_find.batching
def batch_lookup_table_find(table_handle: Lanes, keys: Lanes, default_value: Lanes) -> Tensor | Any:
    if default_value.mapped or default_value.type != entry_types(table_handle.type)[1]:
        return NotImplemented
    return lookup_table_find(table_handle.tensor, keys.stacked(), default_value.tensor)


@op("LookupTableSizeV2", effect=Effect.READS)
def lookup_table_size(table_handle: Handle) -> Array:
    """The number of keys."""
    return np.array(table_handle.size(), np.int64)


@lookup_table_size.shape_rule
def lookup_table_size_shape(table_handle: TensorType) -> TensorType:
    entry_types(table_handle)
    return TensorType(dtypes.int64, ())


@op("LookupTableInsertV2", effect=Effect.WRITES)
def lookup_table_insert(table_handle: Handle, keys: Array, values: AnyArray) -> None:
    """Give the keys these values."""
    table_handle.insert(keys, values)


@lookup_table_insert.shape_rule
def entries_shape(table_handle: TensorType, keys: TensorType, values: TensorType) -> None:
    wanted = _values_for(table_handle, keys)
    _require_dtype(values, wanted, "values")
    if not shapes.compatible(wanted.dims, values.dims):
        raise OperandError(f"for these keys, values must have shape {show(wanted.dims)}; got {show(values.dims)}")


@op("LookupTableRemoveV2", effect=Effect.WRITES)
def lookup_table_remove(table_handle: Handle, keys: Array) -> None:
    """Forget those of the keys that are present."""
    table_handle.remove(keys)


@lookup_table_remove.shape_rule
def lookup_table_remove_shape(table_handle: TensorType, keys: TensorType) -> None:
    _values_for(table_handle, keys)


@op("LookupTableImportV2", effect=Effect.WRITES)
def lookup_table_import(table_handle: Handle, keys: Array, values: AnyArray) -> None:
    """Replace all the entries, or fill a static table."""
    key_dims, value_dims = keys.shape, values.shape
    if isinstance(table_handle, DenseTable):  # Its buckets come as matrices.
        key_dims = _unflattened(key_dims, table_handle.key, "keys")
        value_dims = _unflattened(value_dims, table_handle.value, "values")
    entries_shape(
        table_handle.type, table_handle.key._replace(dims=key_dims), table_handle.value._replace(dims=value_dims)
    )
    table_handle.replace(keys, values)


def _unflattened(dims: Dims, entry: TensorType, what: str) -> Any:
    rows, _ = shapes.merge(dims, (None, shapes.size_of(entry.dims)), f"the shapes of {what} and buckets") or ()
    return (rows, *(entry.dims or ()))


@lookup_table_import.shape_rule
def lookup_table_import_shape(table_handle: TensorType, keys: TensorType, values: TensorType) -> None:
    key, value = entry_types(table_handle)
    _require_dtype(keys, key, "keys")
    _require_dtype(values, value, "values")


@op("LookupTableExportV2", effect=Effect.READS)
def lookup_table_export(table_handle: Handle, *, Tkeys: DType, Tvalues: DType) -> list[Array]:
    """All the keys, and their values."""
    return table_handle.export()


@lookup_table_export.shape_rule
def lookup_table_export_shape(table_handle: TensorType, *, Tkeys: DType, Tvalues: DType) -> list[TensorType]:
    types = [TensorType(Tkeys, None), TensorType(Tvalues, None)]
    lookup_table_import_shape(table_handle, *types)
    return types


lookup_table_export.no_gradient()
