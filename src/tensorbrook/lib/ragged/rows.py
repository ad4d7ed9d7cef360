"""What the algorithms on ragged tensors share: picking rows, and checking that tensors are cut alike."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tensorbrook.core.convert import convert, first_dtype, is_tensor_like
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.indexing import gather
from tensorbrook.lib.ragged.counts import require
from tensorbrook.lib.ragged.partition import RowPartition
from tensorbrook.lib.ragged.tensor import RaggedTensor, assemble, flat_values_of, partitions_of
from tensorbrook.ops import comparison


def alike(*values: Any) -> list[Any]:
    """Ragged tensors as they are, and the rest as tensors, which take the dtype of the first value that has one."""
    dtype = first_dtype(values)
    return [x if isinstance(x, RaggedTensor) else convert(x, None if is_tensor_like(x) else dtype) for x in values]


def rank_of(x: Any) -> int:
    """The rank of a ragged or dense tensor, which must be known."""
    rank: int | None = x.shape.rank
    if rank is None:
        raise ValueError("This operation on a ragged tensor needs the rank of every operand to be known while tracing")
    return rank


def below(x: Any, depth: int) -> Any:
    """The values under the outermost `depth` partitions."""
    return assemble(flat_values_of(x), partitions_of(x)[depth:])


def take(x: Any, rows: Tensor) -> Any:
    """The rows of a ragged or dense tensor at a vector of indices."""
    partitions = []
    for partition in partitions_of(x):
        selected, rows = partition.select(rows)
        partitions.append(selected)
    return assemble(gather(flat_values_of(x), rows), partitions)


def spread(labels: Tensor, partitions: Iterable[RowPartition]) -> Tensor:
    """A label for each outermost row, as that of each value under it."""
    for partition in partitions:
        labels = gather(labels, partition.value_rowids())
    return labels


def coordinates(partitions: Sequence[RowPartition]) -> list[Tensor]:
    """For each axis up to the last ragged one, the position of every flat value along it."""
    inner = (spread(partition.offsets_in_rows(), partitions[at + 1 :]) for at, partition in enumerate(partitions))
    return [spread(partitions[0].value_rowids(), partitions[1:]), *inner]


def require_same_rows(a: Sequence[RowPartition], b: Sequence[RowPartition], what: str) -> None:
    """Raise, now or when the graph runs, unless two lists of partitions cut their values alike."""
    message = f"{what} must have the same ragged shape"
    if len(a) != len(b):
        raise ValueError(f"{message}, but their ragged ranks are {len(a)} and {len(b)}")
    for first, second in zip(a, b, strict=True):
        if first.row_splits() is not second.row_splits():
            require(first.row_count == second.with_dtype(first.dtype).row_count, message)
            same = comparison.equal(
                first.row_splits(), second.with_dtype(first.dtype).row_splits(), incompatible_shape_error=False
            )
            require(same, message)
