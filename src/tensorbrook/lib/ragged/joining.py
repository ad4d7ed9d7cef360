"""Joining, repeating and splitting ragged tensors, and adding and dropping their axes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.overloads import overload
from tensorbrook.lib import arrays
from tensorbrook.lib.indexing import gather, known_int
from tensorbrook.lib.ragged.counts import as_count, count_up, known, length, require, typed
from tensorbrook.lib.ragged.partition import RowPartition
from tensorbrook.lib.ragged.rows import alike, below, rank_of, require_same_rows, take
from tensorbrook.lib.ragged.tensor import (
    RaggedTensor,
    assemble,
    deepened,
    flat_values_of,
    partitions_of,
    positive_axis,
    row_count,
    splits_dtype,
)


def _axis(axis: Any, rank: int | None) -> int:
    return positive_axis(known_int(axis, "axis"), rank)


def _axes(axes: Any, rank: int | None) -> list[int]:
    given = known(convert(axes))
    if given is None:
        raise ValueError("The axes of a ragged tensor must be known while tracing")
    return sorted({positive_axis(int(axis), rank) for axis in given.reshape(-1)})


def _operands(values: Any) -> tuple[list[Any], int | None]:
    """The tensors to join, and their rank."""
    tensors = alike(*(values if isinstance(values, list | tuple) else [values]))
    ranks = {x.shape.rank for x in tensors} - {None}
    if not tensors or len(ranks) > 1:
        raise ValueError(f"`values` must be one or more tensors of one rank, got shapes {[x.shape for x in tensors]}")
    return tensors, next(iter(ranks), None)


def _end_to_end(tensors: Sequence[Any]) -> Any:
    """Tensors of one ragged rank, joined along their first axis."""
    partitions = [
        RowPartition.of_lengths(arrays.concat([partition.row_lengths() for partition in level], 0))
        for level in zip(*map(partitions_of, tensors), strict=True)
    ]
    return assemble(arrays.concat(list(map(flat_values_of, tensors)), 0), partitions)


def _joined(tensors: Sequence[Any], axis: int, dtype: DType) -> Any:
    depth = max(1, *(len(partitions_of(x)) for x in tensors))
    first, *others = tensors = [deepened(x, depth, dtype) for x in tensors]
    if axis == 0:
        return _end_to_end(tensors)
    outer = partitions_of(first)[: axis - 1]
    for other in others:
        require(row_count(first, dtype) == row_count(other, dtype), "the tensors must have the same number of rows")
        require_same_rows(outer, partitions_of(other)[: axis - 1], "Before `axis`, the tensors")
    if axis > depth:
        return assemble(arrays.concat(list(map(flat_values_of, tensors)), axis - depth), outer)
    rows = partitions_of(first)[axis - 1].row_count
    order = arrays.transpose(arrays.reshape(count_up(rows * len(tensors), dtype), [len(tensors), rows]))
    woven = take(_end_to_end([below(x, axis - 1) for x in tensors]), arrays.reshape(order, [-1]))
    return assemble(woven.values, [*outer, RowPartition(woven.row_splits[:: len(tensors)])])


@overload(RaggedTensor, arrays.concat)
def _concat(values: Any, axis: Any, name: str | None = None) -> Any:
    tensors, rank = _operands(values)
    return tensors[0] if len(tensors) == 1 else _joined(tensors, _axis(axis, rank), splits_dtype(*tensors))


@overload(RaggedTensor, arrays.stack)
def stack(values: Any, axis: int = 0, name: str | None = None) -> Any:
    """Tensors of one rank, side by side along a new axis. Their lengths may differ along the axes after it."""
    tensors, rank = _operands(values)
    axis, dtype = _axis(axis, None if rank is None else rank + 1), splits_dtype(*tensors)
    if axis == rank and not any(map(partitions_of, tensors)):
        return arrays.stack(tensors, axis)
    if rank == 1:  # TensorFlow's row splits are int32 in just this case.
        sizes = typed([length(x, dtypes.int32) for x in tensors], dtypes.int32)
        return assemble(arrays.concat(tensors, 0), [RowPartition.of_lengths(sizes)])
    depth = max(1, *(len(partitions_of(x)) for x in tensors))
    return _joined([arrays.expand_dims(deepened(x, depth, dtype), axis) for x in tensors], axis, dtype)


@overload(RaggedTensor, arrays.expand_dims)
def expand_dims(input: Any, axis: Any, name: str | None = None) -> Any:
    """`input` with a new uniform axis of length 1."""
    rank, dtype, partitions = input.shape.rank, splits_dtype(input), list(partitions_of(input))
    axis = _axis(axis, None if rank is None else rank + 1)
    if axis > len(partitions):
        return assemble(arrays.expand_dims(input.flat_values, axis - len(partitions)), partitions)
    if axis == 0:
        return assemble(input, [RowPartition.uniform(partitions[0].row_count, 1, dtype)])
    partitions.insert(axis - 1, RowPartition.uniform(1, partitions[axis - 1].row_count, dtype))
    return assemble(input.flat_values, partitions)


@overload(RaggedTensor, arrays.squeeze)
def _squeeze(input: Any, axis: Any = None, name: str | None = None) -> Any:
    if axis is None:
        raise ValueError("Squeezing a RaggedTensor needs an `axis`")
    for at in reversed(_axes(axis, input.shape.rank)):
        values, partitions = flat_values_of(input), list(partitions_of(input))
        if not partitions or at > len(partitions):
            values = arrays.squeeze(values, at - len(partitions))
        else:
            dropped = partitions.pop(max(at - 1, 0))
            require((dropped.row_lengths() if at else dropped.row_count) == 1, f"axis {at} must have length 1")
        input = assemble(values, partitions)
    return input


@overload(RaggedTensor, arrays.tile)
def _tile(input: Any, multiples: Any, name: str | None = None) -> Any:
    dtype, given = splits_dtype(input), partitions_of(input)
    multiples = typed(multiples, dtype)
    multiples.shape.assert_is_compatible_with([input.shape.rank])
    sources, partitions = arrays.tile(count_up(given[0].row_count, dtype), multiples[:1]), []
    for axis, partition in enumerate(given, 1):
        copies = as_count(multiples[axis], dtype)
        partitions.append(RowPartition.of_lengths(gather(partition.row_lengths(), sources) * copies))
        _, sources = partition.select(arrays.repeat(sources, copies))
    inner = arrays.concat([[1], multiples[len(given) + 1 :]], 0)
    return assemble(arrays.tile(gather(input.flat_values, sources), inner), partitions)


@overload(RaggedTensor, arrays.reverse)
def _reverse(tensor: Any, axis: Any, name: str | None = None) -> Any:
    axes = _axes(axis, tensor.shape.rank)
    return tensor[tuple(slice(None, None, -1 if at in axes else None) for at in range(max(axes, default=0) + 1))]


@overload(RaggedTensor, arrays.split)
def _split(value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str | None = None) -> Any:
    axis, dtype = _axis(axis, rank_of(value)), splits_dtype(value)
    size = partitions_of(deepened(value, axis))[axis - 1].width if axis else row_count(value, dtype)
    if size is None:
        raise ValueError(f"Cannot split along axis {axis}, which is ragged")
    pieces = arrays.split(count_up(size, dtype), num_or_size_splits, num=num)
    ends = itertools.accumulate((length(piece, dtype) for piece in pieces), initial=0)
    return [value[(*[slice(None)] * axis, slice(start, stop))] for start, stop in itertools.pairwise(ends)]
