"""Plans that read from memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorbrook.core.dtypes import DType
from tensorbrook.data.chunks import Chunk, Element
from tensorbrook.data.plan import INFINITE, MOST_INVENTED, Cursor, Plan, Reach, Reader, invalid


@dataclass(eq=False)
class Range(Plan):
    """Numbers from `start`, short of `stop`, or for ever if that is None."""

    start: int
    stop: int | None
    step: int
    dtype: DType

    def __post_init__(self) -> None:
        if self.step == 0 and self.stop is not None:
            raise invalid("The step of a range must not be zero")

    def cardinality(self) -> int:
        return INFINITE if self.stop is None else max(0, -((self.start - self.stop) // self.step))

    def open(self) -> Cursor:
        return _Counting(self)


class _Counting(Cursor):
    saved = ("position",)

    def __init__(self, plan: Range) -> None:
        self.plan, self.count, self.position = plan, plan.cardinality(), 0

    def read(self, limit: int) -> Chunk | None:
        count = min(limit, MOST_INVENTED, limit if self.count == INFINITE else self.count - self.position)
        if count <= 0:
            return None
        numbers = np.arange(self.position, self.position + count) * self.plan.step + self.plan.start
        self.position += count
        return Chunk(count, [numbers.astype(self.plan.dtype.numpy, copy=False)])


class Rows(Plan):
    """The elements of a chunk."""

    def __init__(self, table: Chunk) -> None:
        self.table = table
        nested = (column for column in table.columns if type(column) is list and column and isinstance(column[0], Plan))
        self.nested = [plan for column in nested for plan in column]

    def cardinality(self) -> int:
        return self.table.count

    def open(self) -> Cursor:
        return _Slicing(self.table)


class _Slicing(Cursor):
    saved = ("position",)

    def __init__(self, table: Chunk) -> None:
        self.table, self.position = table, 0

    def read(self, limit: int) -> Chunk | None:
        if self.position >= self.table.count:
            return None
        chunk = self.table.cut(self.position, self.position + limit)
        self.position += chunk.count
        return chunk


@dataclass(eq=False)
class Gather(Plan):
    """The rows of a table at the positions that another plan gives."""

    positions: Plan
    table: Chunk

    def cardinality(self) -> int:
        return self.positions.cardinality()

    def open(self) -> Cursor:
        return _Gathering(self)


class _Gathering(Cursor):
    saved = ("positions",)

    def __init__(self, plan: Gather) -> None:
        self.positions, self.table = Reader(plan.positions), plan.table

    def read(self, limit: int) -> Chunk | None:
        positions = self.positions.read(limit)
        return positions and self.table.pick(positions.columns[0])


@dataclass(eq=False)
class Generated(Plan):
    """What a Python generator yields. `start` calls it on `arguments`, and checks each element."""

    own_reach = Reach.PYTHON

    start: Callable[[list[Any]], Iterator[Element]]
    arguments: list[Any]

    def open(self) -> Cursor:
        return _Generating(self)


class _Generating(Cursor):
    """A generator cannot be saved, so a restored cursor runs a new one up to the same position."""

    saved = ("position",)

    def __init__(self, plan: Generated) -> None:
        self.plan, self.position = plan, 0
        self.elements: Iterator[Element] | None = None

    def read(self, limit: int) -> Chunk | None:
        if self.elements is None:
            self.elements = self.plan.start(self.plan.arguments)
            for _ in range(self.position):
                next(self.elements, None)
        element = next(self.elements, None)
        self.position += 1
        return None if element is None else Chunk.of(element)
