"""Sorting elements into groups, and putting groups together again."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.overloads import overloadable
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.arrays import concat
from tensorbrook.lib.creation import zeros
from tensorbrook.lib.products import convert_alike
from tensorbrook.ops import filling, gathering, joining, reductions, scattering, shaping
from tensorbrook.ops import partitions as partition_ops
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.statics import as_indices, as_int32, joined, product


class Unique(NamedTuple):
    """The result of `unique`."""

    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    """The result of `unique_with_counts`."""

    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Unique:
    """The distinct elements of a vector as they first occur, and the index among them of each element."""
    return Unique(*partition_ops.unique.results(x, out_idx=dtypes.as_dtype(out_idx), name=name))


def unique_with_counts(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> UniqueWithCounts:
    """As `unique`, and how often each distinct element occurs."""
    results = partition_ops.unique_with_counts.results(x, (), out_idx=dtypes.as_dtype(out_idx), name=name)
    return UniqueWithCounts(*results)


@overloadable
def dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: str | None = None) -> list[Tensor]:
    """Result i has, in order, the slices of `data` for which `partitions` is i."""
    count = operator.index(num_partitions)
    return list(partition_ops.dynamic_partition.results(data, partitions, num_partitions=count, name=name))


def dynamic_stitch(indices: Sequence[Any], data: Sequence[Any], name: str | None = None) -> Tensor:
    """The tensor whose row `indices[m][i]` is `data[m][i]`. The last of equal indices wins, and other rows are zero."""
    if not isinstance(indices, list | tuple) or not isinstance(data, list | tuple):
        raise TypeError("`indices` and `data` must be lists of tensors")
    if not indices or len(indices) != len(data):
        raise ValueError(f"`indices` and `data` must have one length, of 1 or more, got {len(indices)} and {len(data)}")
    places = [as_int32(as_indices(x)) for x in indices]
    pieces = [_as_rows(piece, at) for piece, at in zip(convert_alike(*data), places, strict=True)]
    flat = concat([shaping.reshape(at, [-1]) for at in places], 0)
    # Gathering the winners, unlike scattering the pieces, gives no gradient to a row that was overwritten.
    nothing = zeros([reductions.max_(joining.concat([[0], flat + 1], 0), 0)], dtypes.int32)
    winners = scattering.tensor_scatter_update(nothing, flat[:, None], filling.range_(1, shaping.size(flat) + 1, 1))
    blank = zeros(joined([1], shape_of(pieces[0])[1:]), pieces[0].dtype)
    return gathering.gather(joining.concat([blank, *pieces], 0), winners, 0, name=name)


def _as_rows(data: Tensor, indices: Tensor) -> Tensor:
    if data.dims is not None and indices.dims is not None:
        data = shaping.ensure_shape(data, shape=indices.dims + data.dims[len(indices.dims) :])
    rank = shaping.rank(indices) if indices.dims is None else len(indices.dims)
    shape: Any = shape_of(data) if isinstance(rank, int) else convert(shape_of(data), dtypes.int32)
    return shaping.reshape(data, joined([product(shape_of(indices))], shape[rank:]))
