"""Tables that are filled once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.lookup.base import LookupInterface, TableResource, enclosing_graph
from tensorbrook.lib.ragged.counts import typed
from tensorbrook.lib.strings.elementwise import as_string, to_hash_bucket_fast
from tensorbrook.ops import gathering, scattering, shaping
from tensorbrook.ops.comparison import equal
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.lookup import access, handles
from tensorbrook.ops.sessions import no_op
from tensorbrook.trace.editable import last_operation

TABLE_INITIALIZERS = "table_initializer"  # the collection, as `GraphKeys` names it


def _on_values(function: Callable[[Any], Tensor], keys: Any) -> Any:
    """Apply `function` to a dense tensor, or to the values of a ragged or sparse one."""
    if isinstance(keys, CompositeTensor) and hasattr(keys, "with_values"):
        return keys.with_values(_on_values(function, keys.values))  # type: ignore[attr-defined]
    return function(keys)


class StaticHashTable(TableResource):
    """A table that `initializer` fills. Keys that it lacks get `default_value`.

    A table is freed with the last thing that uses it, which is what `experimental_is_anonymous` asks for.
    """

    def __init__(
        self, initializer: Any, default_value: Any, name: str | None = None, experimental_is_anonymous: bool = False
    ) -> None:
        super().__init__(initializer.key_dtype, initializer.value_dtype)
        self._initializer, self._default_value = initializer, convert(default_value, self._value_dtype)
        if self._default_value.dims:
            raise ValueError(f"default_value must be a scalar, got shape {self._default_value.shape}")
        types = {"key_dtype": self._key_dtype, "value_dtype": self._value_dtype}
        self._make(handles.hash_table, name=name or "hash_table", **types)
        self._init_op = self._initialize()
        graph = enclosing_graph()
        if graph is not None and not isinstance(self._init_op, Tensor | None):
            graph.view.add_to_collection(TABLE_INITIALIZERS, self._init_op)

    def _initialize(self) -> Any:
        return self._initializer.initialize(self)

    @property
    def default_value(self) -> Tensor:
        """The value of every key that the table lacks."""
        return self._default_value

    @property
    def initializer(self) -> Any:
        """In a `tf.Graph`, the operation that fills the table."""
        return self._init_op

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value of each key of a dense, ragged or sparse tensor."""
        find = access.lookup_table_find
        return _on_values(lambda dense: find(self._handle, self._as_keys(dense), self._default_value, name=name), keys)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """All the keys, and their values."""
        return self._export([None], [None], name)


class StaticVocabularyTable(LookupInterface):
    """A table of int64 ids, where unknown keys are hashed to one of `num_oov_buckets` ids after the known ones.

    With no `initializer`, every key is unknown. `lookup_key_dtype` may be a narrower integer than the keys' int64.
    """

    def __init__(
        self,
        initializer: Any,
        num_oov_buckets: int,
        lookup_key_dtype: Any = None,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError(f"num_oov_buckets must be positive, got {num_oov_buckets}. For none, use StaticHashTable.")
        stored = dtypes.string if initializer is None else initializer.key_dtype
        super().__init__(stored if initializer is None or lookup_key_dtype is None else lookup_key_dtype, dtypes.int64)
        if stored not in (dtypes.int64, dtypes.string) or (initializer and initializer.value_dtype != dtypes.int64):
            found = f"{stored.name} to {initializer.value_dtype.name}"
            raise TypeError(f"A vocabulary must map strings or int64 to int64, got {found}")
        if not (self._key_dtype.is_integer if stored.is_integer else self._key_dtype is stored):
            raise TypeError(f"Keys of dtype {self._key_dtype.name} cannot be looked up among {stored.name}")
        self._num_oov_buckets = num_oov_buckets
        self._table = None if initializer is None else StaticHashTable(initializer, -1)
        self._handle = None if self._table is None else self._table.resource_handle
        fallback = "hash_bucket" if self._table is None else self._table.name
        self._name = name.rstrip("/").rpartition("/")[2] if name else fallback

    @property
    def initializer(self) -> Any:
        """In a `tf.Graph`, the operation that fills the table."""
        if self._table is not None:
            return self._table.initializer
        no_op.results()
        return last_operation()

    def size(self, name: str | None = None) -> Tensor:
        """The number of ids, with those of the buckets."""
        buckets = convert(self._num_oov_buckets, dtypes.int64)
        return buckets if self._table is None else self._table.size(name) + buckets

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The id of each key of a dense, ragged or sparse tensor."""
        return _on_values(lambda dense: self._ids(self._as_keys(dense), name), keys)

    def _ids(self, keys: Tensor, name: str | None) -> Tensor:
        """Most keys are known, so only the others are hashed."""
        if self._table is None:
            return to_hash_bucket_fast(keys, self._num_oov_buckets, name)
        flat = shaping.reshape(typed(keys, self._table.key_dtype), [-1])
        ids = self._table.lookup(flat)
        places = gathering.where(equal(ids, self._table.default_value))
        unknown = gathering.gather(flat, shaping.reshape(places, [-1]), 0)
        buckets = to_hash_bucket_fast(as_string(unknown) if keys.dtype.is_integer else unknown, self._num_oov_buckets)
        ids = scattering.tensor_scatter_update(ids, places, buckets + self._table.size())
        result = shaping.reshape(ids, shape_of(keys), name=name)
        result.set_shape(keys.shape)
        return result
