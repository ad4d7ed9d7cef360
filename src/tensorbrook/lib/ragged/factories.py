"""Making ragged tensors from Python lists and from ranges, and converting between encodings of rows."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert, is_tensor_like
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.ragged.counts import typed
from tensorbrook.lib.ragged.partition import RowPartition
from tensorbrook.lib.ragged.tensor import RaggedTensor, assemble
from tensorbrook.ops import ragged, shaping

_RANGE_DTYPES = [dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64]
_SCALARS = frozenset({bool, int, float, complex, str, bytes})


def _is_row(item: Any) -> bool:
    return isinstance(item, list | tuple) or (type(item) not in _SCALARS and np.ndim(item) > 0)


def _levels(pylist: Any) -> tuple[list[list[int]], list[Any]]:
    """The lengths of the lists at each depth, and the scalars."""
    levels, items = [], [pylist]
    while items and not _SCALARS.issuperset(map(type, items)) and any(map(_is_row, items)):
        if not all(map(_is_row, items)):
            raise ValueError("All scalar values must have the same nesting depth")
        levels.append(list(map(len, items)))
        items = list(itertools.chain.from_iterable(np.asarray(x) if is_tensor_like(x) else x for x in items))
    return levels, items


def constant(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> Any:
    """A ragged tensor from nested lists. By default every axis but the first is ragged; with none, it is dense."""
    if isinstance(pylist, RaggedTensor):
        raise TypeError("`pylist` is a RaggedTensor already")
    levels, scalars = _levels(pylist)
    if ragged_rank is None:
        ragged_rank = max(len(levels) - 1 - len(inner_shape or ()), 0)
    if ragged_rank < 0 or (scalars and ragged_rank >= max(len(levels), 1)):
        raise ValueError(f"A ragged_rank of {ragged_rank} does not suit lists that are nested {len(levels)} deep")
    if not levels:
        return convert(pylist, dtype and dtypes.as_dtype(dtype))
    levels += [[]] * (ragged_rank + 1 - len(levels))
    dense = levels[ragged_rank + 1 :]
    if any(len(set(level)) > 1 for level in dense):
        raise ValueError(
            f"The axes after the first {ragged_rank + 1} must not be ragged: their lengths are inconsistent"
        )
    found = [level[0] for level in dense]
    inner = found if inner_shape is None else list(inner_shape)
    if inner[: len(found)] != found or (scalars and inner != found):
        raise ValueError(f"The inner values have shape {found}, but inner_shape is {inner}")
    values = convert(scalars, dtype and dtypes.as_dtype(dtype))
    splits_dtype = dtypes.as_dtype(row_splits_dtype)
    splits = [convert(np.cumsum([0, *level]), splits_dtype) for level in levels[1 : ragged_rank + 1]]
    return assemble(shaping.reshape(values, [sum(levels[ragged_rank]), *inner]), list(map(RowPartition, splits)))


def range_(
    starts: Any,
    limits: Any = None,
    deltas: Any = 1,
    dtype: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> RaggedTensor:
    """Row i is `tf.range(starts[i], limits[i], deltas[i])`. A scalar serves every row."""
    given = (0, starts, deltas) if limits is None else (starts, limits, deltas)
    bounds = [convert(x, dtype and dtypes.as_dtype(dtype)) for x in given]
    if dtype is None:
        if any(x.dtype not in _RANGE_DTYPES for x in bounds):
            raise TypeError(f"A range needs int32, int64, float32 or float64, got {[x.dtype.name for x in bounds]}")
        widest = max((x.dtype for x in bounds), key=_RANGE_DTYPES.index)
        bounds = [cast(x, widest) for x in bounds]
    splits, values = ragged.ragged_range.results(*bounds, Tsplits=dtypes.as_dtype(row_splits_dtype), name=name)
    return RaggedTensor(values, RowPartition(splits), internal=True)


def row_splits_to_segment_ids(splits: Any, name: str | None = None, out_type: Any = None) -> Tensor:
    """The row of each value, from where the rows start."""
    ids = RowPartition.from_row_splits(splits, validate=False).value_rowids()
    return typed(ids, dtypes.as_dtype(out_type or ids.dtype))


def segment_ids_to_row_splits(
    segment_ids: Any, num_segments: Any = None, out_type: Any = None, name: str | None = None
) -> Tensor:
    """Where the rows start, from the row of each value."""
    return RowPartition.from_value_rowids(segment_ids, num_segments, validate=False, dtype=out_type).row_splits()
