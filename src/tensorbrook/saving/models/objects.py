"""What a loaded model is made of. Its lists and dicts are Python's own, and its variables are ordinary ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from tensorbrook.core.tensor import Tensor, wrap
from tensorbrook.core.trackable import CHECKPOINT, AutoTrackable, Trackable
from tensorbrook.lib.resources import TrackableResource
from tensorbrook.ops.lookup import access, handles
from tensorbrook.ops.lookup.tables import MutableTable
from tensorbrook.variables import Variable


class LoadedObject(AutoTrackable):
    """An object whose attributes are the children that were saved."""


class LoadedCallable(LoadedObject):
    """One that was saved with a `__call__`."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run the saved function."""
        return vars(self)["__call__"](*args, **kwargs)


class LoadedOptimizer(LoadedObject):
    """One that keeps variables of its own for others."""

    def __init__(self) -> None:
        self._self_slots: dict[tuple[int, str], Variable] = {}

    def get_slot_names(self) -> list[str]:
        """The kinds of slot."""
        return list(dict.fromkeys(name for _, name in self._self_slots))

    def get_slot(self, var: Variable, slot_name: str) -> Variable:
        """The slot for a variable."""
        return self._self_slots[id(var), slot_name]


class LoadedResource(TrackableResource):
    """A resource. Its attributes `_create_resource`, `_initialize` and `_destroy_resource` are saved functions."""

    _self_table: Any = None


class LoadedTable(LoadedResource):
    """A table that may change, and so has its entries in checkpoints."""

    def _serialize_to_tensors(self) -> Mapping[str, Any]:
        table = self.resource_handle.array
        assert isinstance(table, MutableTable)
        types: dict[str, Any] = {"Tkeys": table.key.dtype, "Tvalues": table.value.dtype}
        keys, values = access.lookup_table_export.results(self.resource_handle, **types)
        return {"table-keys": keys, "table-values": values}

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Tensor]) -> None:
        keys, values = restored_tensors["table-keys"], restored_tensors["table-values"]
        access.lookup_table_import.results(self.resource_handle, keys, values)


class _FilledTable(LoadedResource):
    """A static table whose initializer is gone, so that it is saved with its entries as constants."""

    def _create_resource(self) -> Tensor:
        table = self._self_table
        return handles.hash_table(key_dtype=table.key.dtype, value_dtype=table.value.dtype)

    def _initialize(self) -> None:
        access.lookup_table_import.results(self.resource_handle, *map(wrap, self._self_table.export()))


def table_of(handle: Any) -> LoadedResource:
    """A trackable for a table that a TensorFlow 1 graph has made."""
    table = LoadedTable() if isinstance(handle.array, MutableTable) else _FilledTable()
    table._resource_handle, table._self_table = handle, handle.array
    return table


class Signatures(Trackable, Mapping[str, Any]):
    """A model's signatures, by key. It cannot be changed: pass others to `tf.saved_model.save`."""

    def __init__(self, functions: Mapping[str, Any] | None = None) -> None:
        self._functions = dict(functions or {})

    def __getitem__(self, key: str) -> Any:
        return self._functions[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def _trackable_children(self, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        return {} if save_type == CHECKPOINT else dict(self._functions)

    def __repr__(self) -> str:
        return f"Signatures({self._functions})"
