"""Broadcasting ragged and dense tensors. A uniform axis of length 1 stretches; a ragged one never does."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from tensorbrook.core.dtypes import DType
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.indexing import gather
from tensorbrook.lib.ragged.counts import Count, require
from tensorbrook.lib.ragged.partition import RowPartition
from tensorbrook.lib.ragged.rows import rank_of
from tensorbrook.lib.ragged.tensor import assemble, deepened, flat_values_of, partitions_of, row_count, splits_dtype
from tensorbrook.ops import comparison

_MISMATCH = "Unable to broadcast: the operands' lengths along axis {} differ"


def broadcast(*operands: Any) -> tuple[Sequence[RowPartition], list[Tensor]]:
    """The partitions of the result, and flat values for each operand that broadcast as dense tensors do."""
    leader = next(x for x in operands if partitions_of(x))
    if all(_fits_under(x, leader) for x in operands):
        return partitions_of(leader), list(map(flat_values_of, operands))
    dtype, rank = splits_dtype(*operands), max(map(rank_of, operands))
    padded = [_with_rank(x, rank, dtype) for x in operands if rank_of(x) > 0]
    depth = max(len(partitions_of(x)) for x in padded)
    walks = [_Walk(deepened(x, depth, dtype), dtype) for x in padded]
    result = [RowPartition.uniform(1, 1, dtype)]
    for axis in range(depth + 1):
        result.append(_common_rows(walks, axis, result[-1].value_count, dtype))
        for walk in walks:
            walk.descend(axis, result[-1])
    flat = (walk.values() for walk in walks)
    return result[2:], [next(flat) if rank_of(x) > 0 else x for x in operands]


def _fits_under(x: Any, leader: Any) -> bool:
    """Whether `x` can meet the leader's flat values as it is."""
    inner, own = leader.flat_values.ndim, flat_values_of(x).ndim
    if not partitions_of(x):
        return own == 0 or (None not in (own, inner) and own < inner)
    return own == inner and [*map(id, x.nested_row_splits)] == [*map(id, leader.nested_row_splits)]


def _with_rank(x: Any, rank: int, dtype: DType) -> Any:
    for _ in range(rank - rank_of(x)):
        x = assemble(x, [RowPartition.uniform(row_count(x, dtype), 1, dtype)]) if partitions_of(x) else x[None]
    return x


class _Walk:
    """One operand, followed inwards. `sources` is its row for each row of the result, or None if they match."""

    def __init__(self, x: Any, dtype: DType) -> None:
        self.partitions = [RowPartition.uniform(row_count(x, dtype), 1, dtype), *partitions_of(x)]
        self.sources: Tensor | None = None
        self._values = flat_values_of(x)

    def rows(self, axis: int) -> RowPartition:
        """The rows along `axis`, as the result meets them."""
        own = self.partitions[axis]
        return own if self.sources is None else RowPartition.of_lengths(gather(own.row_lengths(), self.sources))

    def descend(self, axis: int, result: RowPartition) -> None:
        """Step past `axis`, along which the result has these rows."""
        own, message = self.partitions[axis], _MISMATCH.format(axis)
        if own is result:
            return
        stretches = own.width is not None and _is_same(own.width, result.width) is not True and own.width == 1
        if own.width is None:
            require(self.rows(axis).row_splits() == result.row_splits(), message)
        elif stretches is not True:
            wanted = result.row_lengths() if result.width is None else result.width
            require(stretches | _is_same(own.width, wanted), message)
        if stretches is False and self.sources is None:
            return
        starts = own.row_starts() if self.sources is None else gather(own.row_starts(), self.sources)
        self.sources = gather(starts, result.value_rowids())
        if stretches is not True:
            self.sources += comparison.select(stretches, 0, result.offsets_in_rows())

    def values(self) -> Tensor:
        """The flat values, one for each of the result's."""
        return self._values if self.sources is None else gather(self._values, self.sources)


def _is_same(a: Count, b: Any) -> Any:
    return b is not None and (a is b or a == b)


def _common_rows(walks: Sequence[_Walk], axis: int, rows: Count, dtype: DType) -> RowPartition:
    for walk in walks:
        if walk.partitions[axis].width is None:
            return walk.rows(axis)
    width = functools.reduce(_wider, (walk.partitions[axis].width for walk in walks))
    return RowPartition.uniform(width, rows, dtype)


def _wider(a: Count, b: Count) -> Count:
    if isinstance(a, int):
        return b if a == 1 else a
    return _wider(b, a) if isinstance(b, int) else comparison.select(a == 1, b, a)
