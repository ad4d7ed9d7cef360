"""Reading on another thread while the consumer is busy."""

from __future__ import annotations

import functools
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

from tensorbrook.data.chunks import Chunk
from tensorbrook.data.plan import AUTOTUNE, Cursor, Plan, Reader, invalid
from tensorbrook.data.workers import Pace, Task, Workers, first_result

_AUTOTUNED_DEPTH = 4


@dataclass(eq=False)
class Prefetch(Plan):
    """The input, with up to `buffer_size` elements made ahead."""

    input: Plan
    buffer_size: int

    def __post_init__(self) -> None:
        if self.buffer_size < AUTOTUNE:
            raise invalid(f"`buffer_size` must be at least 0, or AUTOTUNE; got {self.buffer_size}")

    def cardinality(self) -> int:
        return self.input.cardinality()

    def open(self) -> Cursor:
        depth = _AUTOTUNED_DEPTH if self.buffer_size == AUTOTUNE else self.buffer_size
        return Ahead(Reader(self.input), Workers(1), Pace(self.input.reach), depth)


class Ahead(Cursor):
    """Keeps `depth` reads of `step` elements under way. One reader is not for two threads: either number must be 1."""

    saved = ("input",)

    def __init__(self, input: Reader, workers: Workers, pace: Pace, depth: int, step: int = 1) -> None:
        assert depth <= 1 or workers.count == 1
        self.input, self._workers, self._pace, self._depth, self._step = input, workers, pace, depth, step
        self._tasks: deque[Task] = deque()

    def start(self) -> None:
        """Get reads under way, if they are worth a thread."""
        while self._pace.is_slow and len(self._tasks) < self._depth:
            self._tasks.append(self._workers.submit(functools.partial(_next_chunk, self.input, self._step)))

    @property
    def at_hand(self) -> int:
        """How many elements the next read can give without waiting."""
        if not self._tasks:
            return 0 if self._pace.is_slow else self.input.at_hand
        outcome = self._tasks[0].outcome() if self._tasks[0].is_done else None
        return outcome.count if isinstance(outcome, Chunk) else 0

    def read(self, limit: int) -> Chunk | None:
        self.start()
        if not self._tasks:
            since = time.perf_counter()
            if fresh := self.input.read(limit):
                self._pace.note(since, fresh.count)
            return fresh
        chunk: Chunk | None = first_result(self._tasks)
        if chunk is not None and chunk.count > limit:
            self._tasks.appendleft(Task.finished(chunk.cut(limit, chunk.count)))
            return chunk.cut(0, limit)
        if chunk is not None:
            self.start()
        return chunk

    def state(self) -> dict[str, Any]:
        return {"ready": self.settled()} | super().state()

    def settled(self) -> list[Any]:
        """The outcomes of the reads under way. Once they are in, no thread touches the input."""
        return [task.outcome() for task in self._tasks]

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.resume(state["ready"])

    def resume(self, outcomes: list[Any]) -> None:
        """Take back what `settled` gave."""
        self._tasks = deque(map(Task.finished, outcomes))


def _next_chunk(reader: Reader, step: int) -> Chunk | None:
    return reader.fill(max(step, reader.at_hand)) if reader.has_next(step) else None
