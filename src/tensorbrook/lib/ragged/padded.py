"""Between dense, padded tensors, and flat values with their partitions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from tensorbrook.core.convert import constant, convert, is_tensor_like
from tensorbrook.core.dtypes import DType
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.lib.math.reductions import reduce_any, reduce_max
from tensorbrook.lib.ragged.counts import count_up, length, lengths, require, typed
from tensorbrook.lib.ragged.partition import RowPartition
from tensorbrook.ops import filling, gathering, joining, ragged, shaping
from tensorbrook.ops.comparison import maximum, minimum, select

Parts: TypeAlias = tuple[Tensor, list[RowPartition]]


def as_uniform(x: Tensor, count: int, dtype: DType) -> Parts:
    """`x` with this many axes after the first turned into uniform partitions."""
    if x.dims is not None and len(x.dims) <= count:
        raise ValueError(f"A tensor of shape {x.shape} has too few axes for a ragged rank of {count}")
    rows, partitions = length(x, dtype), []
    for axis in range(1, count + 1):
        partitions.append(RowPartition.uniform(length(x, dtype, axis), rows, dtype))
        rows = partitions[-1].value_count
    if x.dims is None:
        inner = shaping.shape(x, out_type=dtype)[count + 1 :]
        return shaping.reshape(x, joining.concat([[rows], inner], 0)), partitions
    return shaping.reshape(x, [rows, *lengths(x, dtype)[count + 1 :]]), partitions


def longest(partition: RowPartition) -> Tensor:
    """The length of the longest row, or 0."""
    if partition.width is not None:
        return typed(partition.width, partition.dtype)
    return maximum(reduce_max(partition.row_lengths()), 0)


def bounding_shape(flat_values: Tensor, partitions: Sequence[RowPartition]) -> Tensor:
    """The shape of the smallest dense tensor that holds every row."""
    inner = shaping.shape(flat_values, out_type=partitions[0].dtype)[1:]
    return joining.concat([[partitions[0].nrows(), *map(longest, partitions)], inner], 0)


def pad(flat_values: Tensor, partitions: Sequence[RowPartition], default: Any, shape: Any, name: str | None) -> Tensor:
    """A dense tensor of `shape`, in which None stands for the longest row."""
    dtype = partitions[0].dtype
    if default is None:
        default = constant(filling.zeros((), flat_values.dtype.numpy))
    if is_tensor_like(shape):
        wanted: Any = shape
    elif (shape is None or TensorShape(None) == shape) and flat_values.dims is None:
        wanted = -1
    else:
        widths = [-1 if partition.width is None else partition.width for partition in partitions]
        natural = [-1, *widths, *[-1] * len((flat_values.dims or ())[1:])]
        given = [None] * len(natural) if shape is None or getattr(shape, "rank", 0) is None else list(shape)
        natural += [-1] * (len(given) - len(natural))
        wanted = [own if x is None else x for x, own in zip(given, natural, strict=False)]
        wanted = [typed(x, dtype) if is_tensor_like(x) else x for x in wanted]
    splits, types = [partition.row_splits() for partition in partitions], ("ROW_SPLITS",) * len(partitions)
    default = convert(default, flat_values.dtype)
    return ragged.ragged_tensor_to_tensor(wanted, flat_values, default, splits, row_partition_types=types, name=name)


def unpad(tensor: Tensor, row_lengths: Any, padding: Any, ragged_rank: int, dtype: DType) -> Parts:
    """The rows of a dense tensor: whole, cut to `row_lengths`, or without the `padding` at their ends."""
    if row_lengths is not None and padding is not None:
        raise ValueError("Give `lengths` or `padding`, but not both")
    if not isinstance(ragged_rank, int):
        raise TypeError(f"ragged_rank must be an int, got {ragged_rank!r}")
    if ragged_rank <= 0:
        raise ValueError(f"ragged_rank must be greater than 0, got {ragged_rank}")
    if isinstance(row_lengths, list | tuple) and row_lengths and _is_vector(row_lengths[0]):
        if ragged_rank not in (1, len(row_lengths)):
            raise ValueError(f"ragged_rank is {ragged_rank}, but there are lengths for {len(row_lengths)} axes")
        return _unpad_nested(tensor, row_lengths, dtype)
    if row_lengths is None and padding is None:
        return as_uniform(tensor, ragged_rank, dtype)
    rows, outer = as_uniform(tensor, ragged_rank - 1, dtype)
    if padding is not None:
        row_lengths = _unpadded_lengths(rows, convert(padding, tensor.dtype), dtype)
    flat_values, partitions = _unpad_nested(rows, [row_lengths], dtype)
    return flat_values, outer + partitions


def _is_vector(item: Any) -> bool:
    return bool(item.shape.rank != 0 if is_tensor_like(item) else np.ndim(item) > 0)


def _unpad_nested(tensor: Tensor, nested_lengths: Sequence[Any], dtype: DType) -> Parts:
    values, whole = as_uniform(tensor, len(nested_lengths), dtype)
    sources, partitions = count_up(whole[0].row_count, dtype), []
    for given, uniform in zip(nested_lengths, whole, strict=True):
        counts = typed(given, dtype)
        counts.shape.assert_has_rank(1)
        require(length(counts, dtype) == length(sources, dtype), "`lengths` must have one length for each row")
        starts = sources * uniform.width
        limits = starts + minimum(maximum(counts, 0), uniform.width)
        splits, sources = ragged.ragged_range.results(starts, limits, 1, Tsplits=dtype)
        partitions.append(RowPartition(splits))
    return gathering.gather(values, sources, 0), partitions


def _unpadded_lengths(rows: Tensor, padding: Tensor, dtype: DType) -> Tensor:
    padding.shape.assert_is_compatible_with(rows.shape.with_rank_at_least(2)[2:])
    count, width, *inner = lengths(rows, dtype)
    is_real = reduce_any(shaping.reshape(rows != padding, [count, width, math.prod(inner)]), 2)
    return maximum(reduce_max(select(is_real, count_up(width, dtype) + 1, 0), 1), 0)
