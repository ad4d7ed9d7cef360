"""Where a static table's entries come from."""

from __future__ import annotations

import operator
import os
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.tensor import EagerTensor
from tensorbrook.lib.resources import Asset
from tensorbrook.lib.strings.arguments import as_attribute
from tensorbrook.ops.lookup import access, text_files
from tensorbrook.trace.editable import last_operation


class Typed:
    """Something with a dtype of keys and a dtype of values."""

    def __init__(self, key_dtype: Any, value_dtype: Any) -> None:
        self._key_dtype, self._value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)

    @property
    def key_dtype(self) -> DType:
        """The dtype of the keys."""
        return self._key_dtype

    @property
    def value_dtype(self) -> DType:
        """The dtype of the values."""
        return self._value_dtype


class TableInitializerBase(Typed):
    """Something that fills a table."""

    def initialize(self, table: Any) -> Any:
        """Fill the table. In a `tf.Graph`, return the operation that does."""
        raise NotImplementedError

    def _handle_of(self, table: Any) -> Any:
        if (table.key_dtype, table.value_dtype) != (self.key_dtype, self.value_dtype):
            raise TypeError(
                f"The table maps {table.key_dtype.name} to {table.value_dtype.name}, but the initializer maps "
                f"{self.key_dtype.name} to {self.value_dtype.name}"
            )
        return table.resource_handle


class KeyValueTensorInitializer(TableInitializerBase):
    """Fills a table from a tensor of keys and a tensor of their values."""

    def __init__(
        self, keys: Any, values: Any, key_dtype: Any = None, value_dtype: Any = None, name: str | None = None
    ) -> None:
        self._keys = convert(keys, None if key_dtype is None else dtypes.as_dtype(key_dtype))
        self._values = convert(values, None if value_dtype is None else dtypes.as_dtype(value_dtype))
        self._name = name or "key_value_init"
        super().__init__(self._keys.dtype, self._values.dtype)

    def initialize(self, table: Any) -> Any:
        """Fill the table. In a `tf.Graph`, return the operation that does."""
        access.lookup_table_import.results(self._handle_of(table), self._keys, self._values, name=self._name)
        return last_operation()


class TextFileIndex:
    """What a `TextFileInitializer` can take from a line, other than one of its columns."""

    WHOLE_LINE = text_files.WHOLE_LINE
    LINE_NUMBER = text_files.LINE_NUMBER


def _check_index(index: int, dtype: DType, what: str) -> None:
    if index < TextFileIndex.WHOLE_LINE:
        raise ValueError(f"{what}_index must be a column, WHOLE_LINE or LINE_NUMBER; got {index}")
    if index == TextFileIndex.LINE_NUMBER and dtype is not dtypes.int64:
        raise ValueError(f"For LINE_NUMBER, {what}_dtype must be int64; got {dtype.name}")
    if index == TextFileIndex.WHOLE_LINE and not dtype.is_integer and dtype is not dtypes.string:
        raise ValueError(f"For WHOLE_LINE, {what}_dtype must be an integer or string; got {dtype.name}")


class TextFileInitializer(TableInitializerBase):
    """Fills a table with an entry from each line of a file, or from the first `vocab_size` lines.

    An index is a column, counted from 0 between `delimiter`s, or a `TextFileIndex`. Line numbers start at
    `value_index_offset`. A byte order mark, any kind of line ending and empty lines at the end make no difference.
    """

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
        value_index_offset: int = 0,
    ) -> None:
        super().__init__(key_dtype, value_dtype)
        self._filename = os.fsencode(filename) if isinstance(filename, str | os.PathLike) else filename
        if filename is None or (isinstance(self._filename, bytes) and not self._filename):
            raise ValueError("A TextFileInitializer needs a filename")
        if isinstance(self._filename, bytes | EagerTensor | Asset):
            self._filename = (self._filename if isinstance(self._filename, Asset) else Asset(self._filename)).asset_path
        _check_index(key_index, self.key_dtype, "key")
        _check_index(value_index, self.value_dtype, "value")
        if vocab_size is not None and vocab_size <= 0:
            raise ValueError(f"vocab_size must be positive, got {vocab_size}")
        self._name = name or "text_file_init"
        self._attrs: dict[str, Any] = {
            "key_index": operator.index(key_index),
            "value_index": operator.index(value_index),
            "vocab_size": operator.index(vocab_size or -1),
            "delimiter": as_attribute(delimiter, "delimiter"),
            "offset": operator.index(value_index_offset),
        }

    def initialize(self, table: Any) -> Any:
        """Fill the table. In a `tf.Graph`, return the operation that does."""
        handle = self._handle_of(table)
        text_files.initialize_table_from_text_file.results(handle, self._filename, name=self._name, **self._attrs)
        return last_operation()
