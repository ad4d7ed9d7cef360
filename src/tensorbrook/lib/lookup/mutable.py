"""Tables that change."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any

from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.lookup.base import TableResource, outside_functions
from tensorbrook.ops.lookup import access, handles
from tensorbrook.trace.editable import last_operation


class _Mutable(TableResource):
    def __init__(self, key_dtype: Any, value_dtype: Any, default_value: Any, checkpoint: bool) -> None:
        super().__init__(key_dtype, value_dtype)
        self._default_value, self._checkpoint = convert(default_value, self._value_dtype), checkpoint

    def _find(self, keys: Any, default: Any, name: str | None) -> Tensor:
        keys, default = convert(keys, self._key_dtype), convert(default, self._value_dtype)
        return access.lookup_table_find(self._handle, keys, default, name=name)

    def insert(self, keys: Any, values: Any, name: str | None = None) -> Any:
        """Give the keys these values. Of those for one key, the last is kept."""
        keys, values = convert(keys, self._key_dtype), convert(values, self._value_dtype)
        access.lookup_table_insert.results(self._handle, keys, values, name=name)
        return last_operation()

    def remove(self, keys: Any, name: str | None = None) -> Any:
        """Forget those of the keys that are present."""
        access.lookup_table_remove.results(self._handle, self._as_keys(keys), name=name)
        return last_operation()

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """All the keys, and their values."""
        raise NotImplementedError

    def _serialize_to_tensors(self) -> Mapping[str, Any]:
        return dict(zip(("table-keys", "table-values"), self.export(), strict=True)) if self._checkpoint else {}

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Any]) -> None:
        keys, values = restored_tensors["table-keys"], restored_tensors["table-values"]
        access.lookup_table_import.results(self._handle, keys, values)


class MutableHashTable(_Mutable):
    """A table that may change. Every value has the shape of `default_value`, which absent keys get."""

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        name: str | None = "MutableHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        super().__init__(key_dtype, value_dtype, default_value, checkpoint)
        dims = self._default_value.dims
        make, shaped = (
            (handles.mutable_hash_table_of_tensors, {"value_shape": dims}) if dims else (handles.mutable_hash_table, {})
        )
        self._make(make, key_dtype=self._key_dtype, value_dtype=self._value_dtype, name=name, **shaped)

    def lookup(self, keys: Any, dynamic_default_values: Any = None, name: str | None = None) -> Tensor:  # type: ignore[override]
        """The value of each key. `dynamic_default_values` is another default, or one for each key."""
        return self._find(keys, self._default_value if dynamic_default_values is None else dynamic_default_values, name)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """All the keys, and their values."""
        return self._export([None], [None, *self._default_value.shape], name)


class DenseHashTable(_Mutable):
    """A table that may change, whose keys have the shape of `empty_key`. That and `deleted_key` cannot be keys."""

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        empty_key: Any,
        deleted_key: Any,
        initial_num_buckets: int | None = None,
        name: str | None = "MutableDenseHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        super().__init__(key_dtype, value_dtype, default_value, checkpoint)
        sized = {} if initial_num_buckets is None else {"initial_num_buckets": operator.index(initial_num_buckets)}
        with outside_functions():
            reserved = [convert(key, self._key_dtype) for key in (empty_key, deleted_key)]
        values = {"value_dtype": self._value_dtype, "value_shape": self._default_value.dims}
        self._make(handles.mutable_dense_hash_table, *reserved, name=name, **values, **sized)

    def lookup(self, keys: Any, name: str | None = None) -> Tensor:
        """The value of each key."""
        return self._find(keys, self._default_value, name)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """Two matrices, with the key and the value of a bucket in each row. A bucket not in use has `empty_key`."""
        return self._export([None, None], [None, None], name)

    insert_or_assign, erase = _Mutable.insert, _Mutable.remove
