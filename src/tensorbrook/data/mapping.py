"""Plans that call a function on each element."""

from __future__ import annotations

import time
from collections import deque
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tensorbrook.core import errors
from tensorbrook.data.chunks import Chunk, bytes_in, stacked
from tensorbrook.data.functions import Function, Vectorised
from tensorbrook.data.plan import Cursor, Plan, Reach, Reader, invalid
from tensorbrook.data.workers import Pace, Task, Workers, first_result, parallelism

_FEWEST_LANES = 4  # for which vectorising is worth its tracing
_GATHERED_LANES = 64  # how many to wait for, when the input comes an element at a time
_WORTH_STACKING = 1 << 13  # bytes in an element, beyond which the copy costs more than the call
_PAUSE = 256  # elements, before trying again to vectorise


class _Applying(Cursor):
    """Calls a function on many elements at once where it can, and otherwise on one."""

    saved = ("input",)

    def __init__(self, input: Plan, function: Function) -> None:
        self.input, self.function = Reader(input), function
        self._shapes: list[Any] | None = None
        self._vectorised: Vectorised | None = None
        self._singly = 0  # how many more elements to take one at a time

    def in_lanes(self, limit: int) -> tuple[Chunk, Chunk] | None:
        """Some elements and their results, if the function can be vectorised over them."""
        if self._singly or limit < _FEWEST_LANES or not self.function.may_vectorise or not self.input.has_next(limit):
            self._singly -= self._singly > 0
            return None
        vectorised = self._for_the_next()
        if vectorised is None:
            self._singly = _PAUSE
            return None
        chunk = self.input.fill(min(limit, vectorised.lanes, max(self.input.at_hand, _GATHERED_LANES)))
        assert chunk is not None
        columns = list(map(stacked, chunk.columns))
        if any(column is None for column in columns):
            self._singly = max(chunk.count, _PAUSE)
        else:
            try:
                return chunk, Chunk(chunk.count, vectorised.run(columns))
            except errors.OpError:
                self._singly = chunk.count  # which finds the element at fault, after those before it
        self.input.unread(chunk)
        return None

    def _for_the_next(self) -> Vectorised | None:
        first = self.input.read(1)
        assert first is not None
        self.input.unread(first)
        size = sum(bytes_in(column[0]) for column in first.columns if type(column) is list)
        if size > _WORTH_STACKING and not self.function.only_parses:  # stacking records copies only their addresses
            return None
        element = first.row(0)
        if (shapes := [array.shape for array in element]) != self._shapes:
            self._shapes, self._vectorised = shapes, self.function.vectorised(element)
        return self._vectorised


@dataclass(eq=False)
class Map(Plan):
    """The function's result for each element. With `calls`, that many may be made at once."""

    input: Plan
    function: Function
    calls: int | None

    def __post_init__(self) -> None:
        self.calls = None if self.calls is None else parallelism(self.calls)
        self.is_parallel_in_tensorflow = self.calls is not None or self.function.reach is Reach.NOTHING

    def cardinality(self) -> int:
        return self.input.cardinality()

    def open(self) -> Cursor:
        return _Mapping(self)


class _Mapping(_Applying):
    def __init__(self, plan: Map) -> None:
        super().__init__(plan.input, plan.function)
        self._depth = 0 if plan.function.only_parses else plan.calls or 0
        self._workers = Workers(1 if plan.function.depends_on_order else self._depth)
        self._pace = Pace(plan.function.reach)
        self._tasks: deque[Task] = deque()

    def read(self, limit: int) -> Chunk | None:
        if self._tasks or (self._depth and self._pace.is_slow):
            return self._from_workers()
        if found := self.in_lanes(limit):
            return found[1]
        if (element := self.input.next()) is None:
            return None
        since = time.perf_counter()
        results = self.function(element)
        if self._depth:
            self._pace.note(since, 1)
        return Chunk.of(results)

    def _from_workers(self) -> Chunk | None:
        while len(self._tasks) <= self._depth and self._pace.is_slow:  # one more than run, so that none waits for us
            try:
                if (element := self.input.next()) is None:
                    break
                self._tasks.append(self._workers.submit(self.function.in_its_turn(element)))
            except Exception as error:
                self._tasks.append(Task.finished(error))
        return Chunk.of(first_result(self._tasks)) if self._tasks else None

    def state(self) -> dict[str, Any]:
        return {"ready": [task.outcome() for task in self._tasks]} | super().state()

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._tasks = deque(map(Task.finished, state["ready"]))


@dataclass(eq=False)
class Filter(Plan):
    """The elements of which the predicate holds."""

    input: Plan
    predicate: Function

    def open(self) -> Cursor:
        return _Filtering(self.input, self.predicate)


class _Filtering(_Applying):
    def read(self, limit: int) -> Chunk | None:
        while True:
            if found := self.in_lanes(limit):
                chunk, flags = found
                if len(kept := np.flatnonzero(_flags(flags.columns[0], 1))):
                    return chunk.pick(kept)
            elif (element := self.input.next()) is None:
                return None
            elif _flags(self.function(element)[0], 0):
                return Chunk.of(element)


def _flags(array: Any, rank: int) -> Any:
    if array.ndim != rank:
        raise invalid(f"A predicate must return a scalar bool, got shape {array.shape[rank:]}")
    return array


@dataclass(eq=False)
class TakeWhile(Plan):
    """The elements before the first of which the predicate does not hold."""

    input: Plan
    predicate: Function

    def open(self) -> Cursor:
        return _TakingWhile(self.input, self.predicate)


class _TakingWhile(_Applying):
    def read(self, limit: int) -> Chunk | None:
        if self.input.is_pure and (found := self.in_lanes(limit)):
            chunk, flags = found
            if _flags(flags.columns[0], 1).all():
                return chunk
            self.input.close()
            count = int(flags.columns[0].argmin())
            return chunk.cut(0, count) if count else None
        element = self.input.next()
        return Chunk.of(element) if element is not None and _flags(self.function(element)[0], 0) else None


@dataclass(eq=False)
class Scan(Plan):
    """The function takes a state and an element, and gives the next state and a result."""

    input: Plan
    initial: list[Any]
    function: Function

    def cardinality(self) -> int:
        return self.input.cardinality()

    def open(self) -> Cursor:
        return _Scanning(self)


class _Scanning(Cursor):
    saved: ClassVar[tuple[str, ...]] = ("input", "carried")

    def __init__(self, plan: Scan | Reduce) -> None:
        self.input, self.carried, self.function = Reader(plan.input), plan.initial, plan.function

    def read(self, limit: int) -> Chunk | None:
        if (element := self.input.next()) is None:
            return None
        results, count = self.function([*self.carried, *element]), len(self.carried)
        self.carried = results[:count]
        return Chunk.of(results[count:])


@dataclass(eq=False)
class Reduce(Plan):
    """One element: the last state of a scan."""

    input: Plan
    initial: list[Any]
    function: Function

    def open(self) -> Cursor:
        return _Reducing(self)


class _Reducing(_Scanning):
    saved = (*_Scanning.saved, "is_done")
    is_done = False

    def read(self, limit: int) -> Chunk | None:
        if self.is_done:
            return None
        while (element := self.input.next()) is not None:
            self.carried = self.function([*self.carried, *element])
        self.is_done = True
        return Chunk.of(self.carried)
