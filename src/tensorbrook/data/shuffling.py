"""Shuffling and random numbers, in TensorFlow's order for the same seeds."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.tensor import NDArray
from tensorbrook.data.chunks import Chunk, Column, loose
from tensorbrook.data.plan import (
    INFINITE,
    MOST_AHEAD,
    MOST_INVENTED,
    UNKNOWN,
    Cursor,
    Part,
    Plan,
    Reach,
    Reader,
    require_positive,
)
from tensorbrook.ops import philox


class Words:
    """The 32-bit words of the Philox stream that two seeds name."""

    def __init__(self, key: int, sequence: int, position: int = 0) -> None:
        self._key, self._sequence, self._position = key, sequence, position
        self._drawn: NDArray = np.empty(0, np.int64)

    def take(self, count: int) -> NDArray:
        """The next words, as int64."""
        if count > len(self._drawn):
            block, skipped = divmod(self._position, 4)
            length = skipped + max(count, min(4 * self._position, 4 * MOST_AHEAD))
            words = philox.draw(philox.State(block, self._sequence, self._key), (length,), philox.bits, dtypes.uint32)
            self._drawn = words[skipped:].astype(np.int64)
        taken, self._drawn = self._drawn[:count], self._drawn[count:]
        self._position += count
        return taken

    def state(self) -> list[int]:
        """The arguments that make a stream like this one."""
        return [self._key, self._sequence, self._position]


class Seeds(Part):
    """The stream for each pass over a dataset: always the same one, or if it `varies`, one drawn from that."""

    def __init__(self, key: int, sequence: int, varies: bool) -> None:
        if key == sequence == 0:
            key, sequence = int.from_bytes(os.urandom(8)), int.from_bytes(os.urandom(8))
        self.varies, self._words, self._lock = varies, Words(key, sequence), threading.Lock()

    def for_a_pass(self) -> Words:
        """The stream for the next pass."""
        with self._lock:
            return Words(*(self._words.take(2).tolist() if self.varies else self._words.state()))

    def state(self) -> list[int]:
        return self._words.state()

    def restore(self, state: list[int]) -> None:
        self._words = Words(*state)


def reach_of_reopening(plan: Plan) -> Reach:
    """The reach of making pass after pass. One begun too early would change the order of the next."""
    draws_seeds = any(isinstance(part, Seeds) and part.varies for part in plan.walk())
    return max(plan.reach, Reach.STATE if draws_seeds else Reach.NOTHING)


@dataclass(eq=False)
class Random(Plan):
    """Random 32-bit numbers, without end."""

    seeds: Seeds

    def cardinality(self) -> int:
        return INFINITE

    def open(self) -> Cursor:
        return _Drawing(self.seeds.for_a_pass())


class _Drawing(Cursor):
    def __init__(self, words: Words) -> None:
        self.words = words

    def read(self, limit: int) -> Chunk | None:
        count = min(limit, MOST_INVENTED)
        return Chunk(count, [self.words.take(count)])

    def state(self) -> dict[str, Any]:
        return super().state() | {"words": self.words.state()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.words = Words(*state["words"])


@dataclass(eq=False)
class Shuffle(Plan):
    """Each element is drawn from the next `buffer_size` that are left."""

    input: Plan
    buffer_size: int
    seeds: Seeds

    def __post_init__(self) -> None:
        if self.buffer_size != UNKNOWN:
            require_positive(buffer_size=self.buffer_size)

    def cardinality(self) -> int:
        return self.input.cardinality()

    def open(self) -> Cursor:
        return _Shuffling(self)


class _Shuffling(_Drawing):
    """A Fisher-Yates shuffle with a limited view ahead. It swaps the numbers of slots; elements move once."""

    saved = ("input",)

    def __init__(self, plan: Shuffle) -> None:
        super().__init__(plan.seeds.for_a_pass())
        self.input, self.slots = Reader(plan.input), _Slots()
        self.size = 1 << 62 if plan.buffer_size == UNKNOWN else plan.buffer_size
        self.queue: list[int] = []
        self.head = 0  # those before it in the queue have gone

    def read(self, limit: int) -> Chunk | None:
        queue, has_ended = self.queue, False
        while len(queue) - self.head < self.size and not has_ended:
            chunk = self.input.fill(min(self.size + limit - 1 - len(queue) + self.head, self.slots.step))
            has_ended = chunk is None
            queue += self.slots.put(chunk) if chunk else ()
        waiting = len(queue) - self.head
        count = min(limit, waiting if has_ended else waiting - self.size + 1)
        if not count:
            return None
        steps = np.arange(count)
        picks = self.words.take(count) % np.minimum(self.size, waiting - steps) + steps + self.head
        chosen = []
        for head, pick in enumerate(picks.tolist(), self.head):
            chosen.append(queue[pick])
            queue[pick] = queue[head]
        self.head += count
        if 2 * self.head > len(queue):
            self.queue, self.head = queue[self.head :], 0
        return self.slots.take(chosen)

    def state(self) -> dict[str, Any]:
        waiting = self.queue[self.head :]
        return super().state() | {"buffer": self.slots.table.pick(np.array(waiting)) if waiting else None}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.queue = self.slots.put(state["buffer"]) if state["buffer"] else []


class _Slots:
    """A table whose rows are written in place. A column stays stacked for as long as its shapes agree."""

    _BYTES_AT_A_TIME = 1 << 22

    def __init__(self) -> None:
        self.table, self._free = Chunk(0, []), list[int]()
        self.step = 64  # how many elements to put at a time

    def put(self, chunk: Chunk) -> list[int]:
        if not self.table.count:
            self.table.columns = [column[:0] for column in chunk.columns]
            self.step = max(1, min(1 << 16, self._BYTES_AT_A_TIME * chunk.count // (chunk.nbytes + 1)))
        if chunk.count > len(self._free):
            self._grow(max(chunk.count, self.table.count // 2))
        slots = self._free[-chunk.count :]
        del self._free[-chunk.count :]
        columns, where = self.table.columns, np.array(slots)
        for at, new in enumerate(chunk.columns):
            if type(columns[at]) is not list and type(new) is not list and columns[at].shape[1:] == new.shape[1:]:
                columns[at][where] = new
            else:
                columns[at] = column = loose(columns[at])
                for slot, array in zip(slots, loose(new), strict=True):
                    column[slot] = array
        return slots

    def take(self, slots: list[int]) -> Chunk:
        self._free += slots
        return self.table.pick(np.array(slots))

    def _grow(self, more: int) -> None:
        count = self.table.count
        self._free[:0] = range(count + more - 1, count - 1, -1)
        self.table = Chunk(count + more, [_extended(column, more) for column in self.table.columns])


def _extended(column: Column, more: int) -> Column:
    if type(column) is list:
        return column + [None] * more
    longer = np.empty((len(column) + more, *column.shape[1:]), column.dtype)
    longer[: len(column)] = column
    return longer
