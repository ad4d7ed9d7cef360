"""`ragged[...]`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert, is_tensor_like
from tensorbrook.core.dtypes import DType
from tensorbrook.function.autograph.steps import Counted
from tensorbrook.lib.ragged.counts import Count, as_count, count_up, length, require
from tensorbrook.lib.ragged.partition import RowPartition
from tensorbrook.lib.ragged.rows import take
from tensorbrook.lib.ragged.tensor import RaggedTensor, assemble, row_count
from tensorbrook.ops import ragged
from tensorbrook.ops.comparison import maximum, minimum, select

_ALL = slice(None)


def getitem(x: RaggedTensor, key: Any) -> Any:
    """Integers, slices, `...` and `tf.newaxis`. An integer cannot pick from a ragged axis, which rows may lack."""
    keys = list(key) if isinstance(key, list | tuple) else [key]
    gaps = [at for at, item in enumerate(keys) if item is Ellipsis]
    if len(gaps) > 1:
        raise ValueError("A subscript may have only one ellipsis")
    rank, used = x.shape.rank, sum(item is not None and item is not Ellipsis for item in keys)
    if rank is not None and used > rank:
        raise IndexError(f"Too many indices for a RaggedTensor of rank {rank}")
    if gaps:
        if rank is None:
            raise ValueError("An ellipsis needs a RaggedTensor of known rank")
        keys[gaps[0] : gaps[0] + 1] = [_ALL] * (rank - used)
    return _subscripted(x, keys)


def _subscripted(x: Any, keys: Sequence[Any]) -> Any:
    if not keys:
        return x
    if not isinstance(x, RaggedTensor):
        return x[tuple(keys)]
    key, *rest = keys
    dtype, rows = x.row_splits.dtype, x._row_partition.row_count
    if key is None:
        inner = _subscripted(x, rest)
        if inner.shape.rank == 0:
            return inner[None]
        return assemble(inner, [RowPartition.uniform(row_count(inner, dtype), 1, dtype)])
    if isinstance(key, slice):
        return _within_rows(_sliced(x, key, rows, dtype), rest, dtype)
    row = _index(key, rows, dtype)
    return _subscripted(_block(x.values, x.row_splits[row], x.row_splits[row + 1]), rest)


def _number(key: Any, dtype: DType) -> Count:
    if not is_tensor_like(key):
        return operator.index(key)
    if not key.dtype.is_integer:
        raise TypeError(f"A subscript must be an integer, got {key.dtype.name}")
    key.shape.assert_has_rank(0)
    return as_count(key, dtype)


def _index(key: Any, size: Count, dtype: DType) -> Count:
    """An index counted from the front, and checked."""
    index = _number(key, dtype)
    if isinstance(index, int) and isinstance(size, int):
        if not -size <= index < size:
            raise IndexError(f"Index {index} is out of bounds for an axis of length {size}")
        return index % size
    require((index >= -size) & (index < size), "a RaggedTensor's index is out of bounds")
    return select(index < 0, index + size, index)


def _block(x: Any, start: Count, limit: Count) -> Any:
    """Consecutive rows, in time that does not depend on the others."""
    if not isinstance(x, RaggedTensor):
        return x[start:limit]
    splits = x.row_splits[start : limit + 1]
    return assemble(_block(x.values, splits[0], splits[-1]), [RowPartition(splits - splits[0], x._row_partition.width)])


def _is_whole(key: slice) -> bool:
    return key.start is None and key.stop is None and key.step is None


def _bounds(key: slice, dtype: DType) -> list[Count]:
    return [None if bound is None else _number(bound, dtype) for bound in (key.start, key.stop, key.step)]


def _sliced(x: RaggedTensor, key: slice, rows: Count, dtype: DType) -> Any:
    if _is_whole(key):
        return x
    bounds = _bounds(key, dtype)
    if not any(map(is_tensor_like, (rows, *bounds))) and (picked := range(rows)[slice(*bounds)]).step == 1:
        return _block(x, picked.start, picked.start + len(picked))
    return take(x, count_up(rows, dtype)[slice(*bounds)])


def _within_rows(x: Any, keys: Sequence[Any], dtype: DType) -> Any:
    """`x[:, *keys]`."""
    if not keys:
        return x
    if not isinstance(x, RaggedTensor):
        return x[(_ALL, *keys)]
    key, *rest = keys
    partition = x._row_partition
    if key is None:
        inner = _within_rows(x, rest, dtype)
        return assemble(inner, [RowPartition.uniform(1, partition.row_count, dtype)])
    if isinstance(key, slice):
        if _is_whole(key):
            return assemble(_within_rows(x.values, rest, dtype), [partition])
        partition, sources = _slice_of_each_row(partition, *_bounds(key, dtype))
        return assemble(_within_rows(take(x.values, sources), rest, dtype), [partition])
    if partition.width is None:
        raise ValueError("Cannot index into an inner ragged dimension, since some rows may be too short. Slice it.")
    return _within_rows(take(x.values, partition.row_starts() + _index(key, partition.width, dtype)), rest, dtype)


def _slice_of_each_row(partition: RowPartition, start: Count, stop: Count, step: Count) -> tuple[RowPartition, Any]:
    lengths, starts, dtype = partition.row_lengths(), partition.row_starts(), partition.dtype
    key, step = slice(start, stop, step), 1 if step is None else step
    is_forward = step > 0
    lowest = (0 if is_forward else -1) if isinstance(step, int) else select(is_forward, 0 * step, -1)
    highest = lengths + lowest

    def position(bound: Count, is_start: bool) -> Any:
        if bound is None:
            return select(is_forward, *((lowest, highest) if is_start else (highest, lowest)))
        bound = max(-dtype.max, min(bound, dtype.max)) if isinstance(bound, int) else bound
        return minimum(maximum(select(bound < 0, lengths + bound, bound), lowest), highest)

    first, last = starts + position(start, True), starts + position(stop, False)
    splits, sources = ragged.ragged_range.results(first, last, step, Tsplits=dtype)
    width = None if partition.width is None else length(count_up(partition.width, dtype)[key], dtype)
    return RowPartition(splits, width), sources


RaggedTensor.__getitem__ = getitem  # type: ignore[method-assign]


def _steps(x: RaggedTensor) -> Counted:
    """The walk over the rows, for a `for` that is being traced."""
    return Counted(convert(0), x.nrows(dtypes.int32), convert(1), x.__getitem__)


RaggedTensor.__tf_steps__ = _steps  # type: ignore[attr-defined]
