"""`RowPartition`: how a run of values is cut into rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.convert import convert, is_tensor_like
from tensorbrook.core.dtypes import DType
from tensorbrook.core.spec import TensorSpec, TypeSpec
from tensorbrook.core.tensor import EagerTensor, Tensor
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.lib.ragged.counts import Count, as_count, count_up, known, length, require, typed
from tensorbrook.ops import gathering, joining, ragged, scans, scattering
from tensorbrook.ops.comparison import maximum
from tensorbrook.ops.filling import ones_like


def _indices(value: Any, what: str, rank: int, dtype: Any, hint: Any) -> Tensor:
    """An encoding of a partition as a tensor. Python's integers become int64."""
    if isinstance(value, np.ndarray) and value.dtype == np.int32:
        hint = dtypes.int32
    tensor = convert(value, hint=None if is_tensor_like(value) else dtypes.as_dtype(dtype or hint or dtypes.int64))
    if tensor.dtype not in dtypes.INDICES:
        raise ValueError(f"{what} must have dtype int32 or int64, got {tensor.dtype.name}")
    if tensor.ndim not in (None, rank):
        raise ValueError(f"{what} must have rank {rank}, got shape {tensor.shape}")
    tensor.set_shape([None] * rank)
    return tensor if dtype is None else typed(tensor, dtypes.as_dtype(dtype))


def _after_zero(ends: Tensor) -> Tensor:
    return joining.concat([[0], ends], 0)


class RowPartition(CompositeTensor):
    """Rows of consecutive values: row i runs from `row_splits[i]` up to `row_splits[i + 1]`.

    Make one with a `from_*` method. `width` is the length of every row, if they have one by construction.
    """

    def __init__(self, row_splits: Tensor, width: Count | None = None, nvals: Count | None = None) -> None:
        self._row_splits, self.width, self._nvals = row_splits, width, nvals
        self._value_rowids: Tensor | None = None

    @classmethod
    def from_row_splits(
        cls, row_splits: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> RowPartition:
        """From where each row starts, followed by where the last one ends."""
        splits = _indices(row_splits, "row_splits", 1, dtype, dtype_hint)
        if splits.dims == (0,):
            raise ValueError("row_splits may not be empty")
        if validate:
            require(splits[0] == 0, "row_splits must start with 0")
            require(splits[1:] >= splits[:-1], "row_splits must be sorted, and no row's length may be negative")
        return cls(splits)

    @classmethod
    def from_row_lengths(
        cls, row_lengths: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> RowPartition:
        """From the length of each row."""
        lengths = _indices(row_lengths, "row_lengths", 1, dtype, dtype_hint)
        if validate:
            require(lengths >= 0, "row_lengths must not be negative")
        return cls(_after_zero(scans.cumsum(lengths, 0)))

    @classmethod
    def from_row_starts(
        cls, row_starts: Any, nvals: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> RowPartition:
        """From where each row starts, and the number of values."""
        starts = _indices(row_starts, "row_starts", 1, dtype, dtype_hint)
        return cls.from_row_splits(joining.concat([starts, [typed(nvals, starts.dtype)]], 0), validate)

    @classmethod
    def from_row_limits(
        cls, row_limits: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> RowPartition:
        """From where each row ends."""
        return cls.from_row_splits(_after_zero(_indices(row_limits, "row_limits", 1, dtype, dtype_hint)), validate)

    @classmethod
    def from_value_rowids(
        cls, value_rowids: Any, nrows: Any = None, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> RowPartition:
        """From the row of each value. By default the last row is that of the last value."""
        ids = _indices(value_rowids, "value_rowids", 1, dtype, dtype_hint)
        if nrows is None:
            rows = as_count(joining.concat([[-1], ids[-1:]], 0)[-1] + 1, ids.dtype)
        else:
            rows = as_count(_indices(nrows, "nrows", 0, ids.dtype, None), ids.dtype)
            last = known(ids[-1:])
            if isinstance(rows, int) and rows <= max([-1, *([] if last is None else last)]):
                raise ValueError(f"nrows must not be negative, and must be more than every row id, got {rows}")
        if validate:
            require((ids >= 0) & (ids < rows), "value_rowids must be from 0 up to nrows")
            require(ids[1:] >= ids[:-1], "value_rowids must be sorted")
        partition = cls.of_lengths(scattering.unsorted_segment_sum(ones_like(ids), ids, rows), length(ids, ids.dtype))
        partition._value_rowids = ids
        return partition

    @classmethod
    def from_uniform_row_length(
        cls,
        uniform_row_length: Any,
        nvals: Any = None,
        nrows: Any = None,
        validate: bool = True,
        dtype: Any = None,
        dtype_hint: Any = None,
    ) -> RowPartition:
        """From the length that every row has, and the number of values or of rows."""
        if nvals is None and nrows is None:
            raise ValueError("Either nvals or nrows must be given")
        hint = next((x.dtype for x in (nvals, nrows) if is_tensor_like(x)), dtype_hint)
        given = _indices(uniform_row_length, "uniform_row_length", 0, dtype, hint)
        width = as_count(given, given.dtype)
        if validate:
            require(width >= 0, "uniform_row_length must not be negative")
        if nrows is None:
            nrows = typed(nvals, given.dtype) // maximum(given, 1)
        rows = as_count(nrows, given.dtype)
        if validate:
            require(rows >= 0, "nrows must not be negative")
        if validate and nvals is not None:
            fits = rows * width == as_count(nvals, given.dtype)
            if fits is False:
                raise ValueError(f"{nvals} values cannot be cut into {rows} rows of length {width}")
            require(fits, "uniform_row_length times nrows must equal nvals")
        return cls.uniform(width, rows, given.dtype)

    @classmethod
    def uniform(cls, width: Count, rows: Count, dtype: DType) -> RowPartition:
        """`rows` rows of `width` values, unchecked."""
        return cls(count_up(rows + 1, dtype) * width, width, rows * width)

    @classmethod
    def of_lengths(cls, lengths: Tensor, nvals: Count | None = None) -> RowPartition:
        """Rows of these lengths, unchecked."""
        return cls(_after_zero(scans.cumsum(lengths, 0)), None, nvals)

    @property
    def dtype(self) -> DType:
        """int32 or int64."""
        return self._row_splits.dtype

    @property
    def row_count(self) -> Count:
        """The number of rows."""
        return length(self._row_splits, self.dtype) - 1

    @property
    def value_count(self) -> Count:
        """The number of values."""
        return as_count(self._row_splits[-1], self.dtype) if self._nvals is None else self._nvals

    @property
    def static_nrows(self) -> int | None:
        """The number of rows, if it is known while tracing."""
        splits = self._row_splits.shape[0]
        return None if splits is None else splits - 1

    @property
    def static_nvals(self) -> int | None:
        """The number of values, if it is known while tracing."""
        return self._nvals if isinstance(self._nvals, int) else None

    @property
    def static_uniform_row_length(self) -> int | None:
        """The length of every row, if the partition is uniform and that is known while tracing."""
        return self.width if isinstance(self.width, int) else None

    def row_splits(self) -> Tensor:
        """Where each row starts, followed by where the last one ends."""
        return self._row_splits

    def row_starts(self) -> Tensor:
        """Where each row starts."""
        return self._row_splits[:-1]

    def row_limits(self) -> Tensor:
        """Where each row ends."""
        return self._row_splits[1:]

    def row_lengths(self) -> Tensor:
        """The length of each row."""
        return self.row_limits() - self.row_starts()

    def value_rowids(self) -> Tensor:
        """The row of each value."""
        if self._value_rowids is not None:
            return self._value_rowids
        limits = self.row_limits()  # A value's row is the number of rows that end at or before it.
        ids = scans.cumsum(scattering.unsorted_segment_sum(ones_like(limits), limits, self.value_count + 1)[:-1], 0)
        if isinstance(ids, EagerTensor):  # A symbolic one would outlive its graph.
            self._value_rowids = ids
        return ids

    def offsets_in_rows(self) -> Tensor:
        """The position of each value in its row."""
        return count_up(self.value_count, self.dtype) - gathering.gather(self._row_splits, self.value_rowids(), 0)

    def nrows(self) -> Tensor:
        """The number of rows."""
        return typed(self.row_count, self.dtype)

    def nvals(self) -> Tensor:
        """The number of values."""
        return typed(self.value_count, self.dtype)

    def is_uniform(self) -> bool:
        """Whether the rows have one length by construction."""
        return self.width is not None

    def uniform_row_length(self) -> Tensor | None:
        """The length of every row, or None if the partition is not uniform by construction."""
        return None if self.width is None else typed(self.width, self.dtype)

    def with_dtype(self, dtype: Any) -> RowPartition:
        """The same rows, encoded as int32 or int64."""
        dtype = dtypes.as_dtype(dtype)
        if dtype not in dtypes.INDICES:
            raise ValueError(f"A partition's dtype must be int32 or int64, got {dtype.name}")
        if dtype is self.dtype:
            return self
        width, nvals = (None if count is None else as_count(count, dtype) for count in (self.width, self._nvals))
        return RowPartition(typed(self._row_splits, dtype), width, nvals)

    def covering(self, nvals: int | None) -> RowPartition:
        """The same rows, knowing the number of values, so that what is derived from them has a static shape."""
        if nvals is None or self.static_nvals is not None:
            return self
        partition = RowPartition(self._row_splits, self.width, nvals)
        partition._value_rowids = self._value_rowids
        return partition

    def select(self, rows: Tensor) -> tuple[RowPartition, Tensor]:
        """The partition that has just these rows, and where each of its values comes from."""
        starts, limits = (gathering.gather(ends, rows, 0) for ends in (self.row_starts(), self.row_limits()))
        splits, sources = ragged.ragged_range.results(starts, limits, 1, Tsplits=self.dtype)
        return RowPartition(splits, self.width), sources

    @property
    def _type_spec(self) -> RowPartitionSpec:
        return RowPartitionSpec(self.static_nrows, self.static_nvals, self.static_uniform_row_length, self.dtype)

    def __repr__(self) -> str:
        if self.width is not None:
            return f"tf.RowPartition(nrows={self.nrows()}, uniform_row_length={self.uniform_row_length()})"
        return f"tf.RowPartition(row_splits={self._row_splits})"


class RowPartitionSpec(TypeSpec):
    """The type of a `RowPartition`."""

    def __init__(
        self,
        nrows: int | None = None,
        nvals: int | None = None,
        uniform_row_length: int | None = None,
        dtype: Any = dtypes.int64,
    ) -> None:
        self.nrows, self.nvals, self.uniform_row_length = nrows, nvals, uniform_row_length
        self.dtype = dtypes.as_dtype(dtype)

    @property
    def value_type(self) -> type:
        """`RowPartition`."""
        return RowPartition

    def _serialize(self) -> tuple[Any, ...]:
        return *(TensorShape([count]) for count in (self.nrows, self.nvals, self.uniform_row_length)), self.dtype

    @classmethod
    def _deserialize(cls, serialization: Any) -> Any:
        nrows, nvals, width, dtype = serialization
        return cls(nrows[0], nvals[0], width[0], dtype)

    @property
    def _component_specs(self) -> TensorSpec:
        return TensorSpec([None if self.nrows is None else self.nrows + 1], self.dtype)

    def _to_components(self, value: RowPartition) -> Tensor:
        return value.row_splits()

    def _from_components(self, components: Any) -> RowPartition:
        return RowPartition(components, self.uniform_row_length, self.nvals)

    def _rebuilds(self, other: Any) -> bool:
        return bool(other.is_subtype_of(self))
