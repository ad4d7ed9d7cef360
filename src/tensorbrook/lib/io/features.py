"""How to parse each feature of an example."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

from tensorbrook.core import dtypes


class FixedLenFeature(NamedTuple):
    """A dense feature of a known shape. With no `default_value`, every example must have it."""

    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(NamedTuple):
    """Any number of items of a known shape, padded with `default_value` to the longest in the batch."""

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """Any number of values, as a sparse tensor."""

    dtype: Any


class SparseFeature(NamedTuple):
    """A sparse tensor of shape `size`, whose values are one feature and whose indices along each axis are others."""

    index_key: Any
    value_key: str
    dtype: Any
    size: Any
    already_sorted: bool = False


class RowSplits(NamedTuple):
    """Rows whose boundaries are the feature `key`."""

    key: str


class RowLengths(NamedTuple):
    """Rows whose lengths are the feature `key`."""

    key: str


class RowStarts(NamedTuple):
    """Rows whose starts are the feature `key`."""

    key: str


class RowLimits(NamedTuple):
    """Rows whose ends are the feature `key`."""

    key: str


class ValueRowIds(NamedTuple):
    """Rows for which the feature `key` has each value's row."""

    key: str


class UniformRowLength(NamedTuple):
    """Rows of one length."""

    length: int


_PARTITIONS = RowSplits, RowLengths, RowStarts, RowLimits, ValueRowIds, UniformRowLength


class _RaggedFields(NamedTuple):
    dtype: Any
    value_key: str | None
    partitions: Any
    row_splits_dtype: Any
    validate: bool


class RaggedFeature(_RaggedFields):
    """Any number of values, cut into rows by each of `partitions`, outermost first, as a ragged tensor."""

    RowSplits, RowLengths, RowStarts, RowLimits, ValueRowIds, UniformRowLength = _PARTITIONS

    def __new__(
        cls,
        dtype: Any,
        value_key: str | None = None,
        partitions: Any = (),
        row_splits_dtype: Any = dtypes.int32,
        validate: bool = False,
    ) -> Self:
        dtype, row_splits_dtype = dtypes.as_dtype(dtype), dtypes.as_dtype(row_splits_dtype)
        if value_key is not None and not (isinstance(value_key, str) and value_key):
            raise ValueError(f"`value_key` must be a string that is not empty, got {value_key!r}")
        if dtype not in (dtypes.int64, dtypes.float32, dtypes.string):
            raise ValueError(f"`dtype` must be int64, float32 or string, got {dtype.name}")
        if row_splits_dtype not in dtypes.INDICES:
            raise ValueError(f"`row_splits_dtype` must be int32 or int64, got {row_splits_dtype.name}")
        if not isinstance(partitions, list | tuple) or not all(isinstance(x, _PARTITIONS) for x in partitions):
            raise TypeError(f"`partitions` must be a list of RaggedFeature.RowSplits and the like, got {partitions!r}")
        return super().__new__(cls, dtype, value_key, partitions, row_splits_dtype, validate)
