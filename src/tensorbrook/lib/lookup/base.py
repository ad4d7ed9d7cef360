"""What all tables have."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from tensorbrook.core.context import init_scope
from tensorbrook.core.convert import convert, is_tensor_like
from tensorbrook.core.op import Op
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.trackable import AutoTrackable
from tensorbrook.lib.lookup.initializers import Typed
from tensorbrook.lib.resources import TrackableResource
from tensorbrook.ops.lookup import access
from tensorbrook.trace.builder import current_builder
from tensorbrook.trace.editable import EditableBuilder


def enclosing_graph() -> EditableBuilder | None:
    """The `tf.Graph` that is being built, however deep in functions, branches and loops this is."""
    builder = current_builder()
    while builder is not None and not isinstance(builder, EditableBuilder):
        builder = builder.parent
    return builder


@contextlib.contextmanager
def outside_functions() -> Iterator[None]:
    """Where a table is made, so that it outlives each call of the function that made it."""
    graph = enclosing_graph()
    with init_scope() if graph is None else graph.tracing():
        yield


class LookupInterface(Typed, AutoTrackable):
    """A map from keys to values. In a `tf.function`, its reads and changes happen in program order."""

    _handle: Any
    _name: str | None = None

    @property
    def resource_handle(self) -> Any:
        """The tensor through which ops reach the table."""
        return self._handle

    @property
    def name(self) -> str | None:
        """The name of the table's node, if it is in a `tf.Graph`."""
        return self._name

    def size(self, name: str | None = None) -> Tensor:
        """The number of entries."""
        return access.lookup_table_size(self._handle, name=name)

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value of each key."""
        raise NotImplementedError

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)

    def _as_keys(self, keys: Any) -> Tensor:
        tensor = convert(keys, None if is_tensor_like(keys) else self._key_dtype)
        if tensor.dtype is not self._key_dtype:
            raise TypeError(f"The table's keys are {self._key_dtype.name}, got {tensor.dtype.name}")
        return tensor

    def _export(self, key_dims: Any, value_dims: Any, name: str | None) -> tuple[Tensor, Tensor]:
        export = access.lookup_table_export.results
        keys, values = export(self._handle, Tkeys=self._key_dtype, Tvalues=self._value_dtype, name=name)
        keys.set_shape(key_dims)
        values.set_shape(value_dims)
        return keys, values


class TableResource(LookupInterface, TrackableResource):
    """A table that has a handle of its own."""

    def _make(self, op: Op, *operands: Any, **attrs: Any) -> None:
        self._maker = functools.partial(op, *operands, **attrs)
        with outside_functions():
            handle = self._handle = self._create_resource()
        self._name = handle.node.name.rpartition("/")[2] if hasattr(handle, "node") else None

    def _create_resource(self) -> Tensor:
        return self._maker()
