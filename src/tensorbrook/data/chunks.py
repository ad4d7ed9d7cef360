"""Runs of elements, held by column, so that a stage pays Python's overhead once for many elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from tensorbrook.core.tensor import NDArray

Element: TypeAlias = Sequence[Any]  # the arrays of its flat tensors; a nested dataset is a `Plan`
Column: TypeAlias = Any  # one tensor of each element: stacked in an array, or loose in a list


class Chunk:
    """`count` elements. Like a tensor's, its arrays are never changed."""

    __slots__ = ("columns", "count")

    def __init__(self, count: int, columns: list[Column]) -> None:
        self.count, self.columns = count, columns

    @staticmethod
    def of(element: Element) -> Chunk:
        """One element."""
        return Chunk(1, [[array] for array in element])

    @staticmethod
    def of_rows(elements: Sequence[Element]) -> Chunk:
        """Some elements, whose shapes may differ."""
        return Chunk(len(elements), list(map(list, zip(*elements, strict=True))))

    @staticmethod
    def joined(chunks: Sequence[Chunk]) -> Chunk:
        """One or more chunks, end to end."""
        if len(chunks) == 1:
            return chunks[0]
        columns = zip(*[chunk.columns for chunk in chunks], strict=True)
        return Chunk(sum([chunk.count for chunk in chunks]), list(map(_joined, columns)))

    def row(self, at: int) -> list[Any]:
        """The element at a position."""
        return [column[at] if type(column) is list else column[at, ...] for column in self.columns]

    def cut(self, start: int, stop: int, step: int = 1) -> Chunk:
        """A slice of the elements."""
        count = len(range(self.count)[start:stop:step])
        return self if count == self.count else Chunk(count, [column[start:stop:step] for column in self.columns])

    def pick(self, positions: NDArray) -> Chunk:
        """The elements at these positions."""
        return Chunk(len(positions), [_picked(column, positions) for column in self.columns])

    @property
    def nbytes(self) -> int:
        """Roughly the memory that the elements take, judged by the first."""
        return self.count * sum(map(bytes_in, self.row(0)))


def bytes_in(array: Any) -> int:
    """Roughly the memory that an array takes. Its first string stands for all of them."""
    if type(array) is not np.ndarray:
        return 0
    size: int = array.nbytes
    return size + array.size * len(array.flat[0]) if size and array.dtype.hasobject else size


def loose(column: Column) -> list[Any]:
    """A column as a list of arrays."""
    if type(column) is list:
        return column
    return list(column) if column.ndim > 1 else [column[at, ...] for at in range(len(column))]


def stacked(column: Column) -> NDArray | None:
    """A column as one array, unless its shapes differ."""
    if type(column) is not list:
        array: NDArray = column
        return array
    first = column[0]
    if type(first) is not np.ndarray or len({array.shape for array in column}) > 1:
        return None
    return np.stack(column) if first.dtype.hasobject else np.array(column, first.dtype)


def _joined(parts: Sequence[Column]) -> Column:
    if list not in map(type, parts) and len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate(parts)
    return [array for part in parts for array in loose(part)]


def _picked(column: Column, positions: NDArray) -> Column:
    return [column[at] for at in positions.tolist()] if type(column) is list else column.take(positions, 0)
