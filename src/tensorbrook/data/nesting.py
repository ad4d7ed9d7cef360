"""Plans that make datasets of their input's elements, or read the datasets that a function makes of them."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorbrook.data.chunks import Chunk, Element
from tensorbrook.data.functions import Function
from tensorbrook.data.plan import AUTOTUNE, Cursor, Plan, Reader, invalid, require_positive, resumed, snapshot
from tensorbrook.data.prefetching import Ahead
from tensorbrook.data.sources import Rows
from tensorbrook.data.workers import Pace, Workers, cores, delivered, parallelism


@dataclass(eq=False)
class Interleave(Plan):
    """Blocks from the datasets of `cycle_length` elements in turn. With `calls`, that many are read at once."""

    input: Plan
    function: Function
    cycle_length: int
    block_length: int
    calls: int | None

    def __post_init__(self) -> None:
        if self.cycle_length == AUTOTUNE:
            self.cycle_length = cores() if self.calls in (None, AUTOTUNE) else min(self.calls or 1, cores())
        require_positive(cycle_length=self.cycle_length, block_length=self.block_length)
        if self.calls is not None and self.calls > self.cycle_length:
            raise invalid(f"`num_parallel_calls` must be at most `cycle_length`, {self.cycle_length}; got {self.calls}")
        self.calls = None if self.calls is None else min(parallelism(self.calls), self.cycle_length)

    def open(self) -> Cursor:
        return _Interleaving(self)


@dataclass
class _Inner:
    """An open dataset, and the element from which a checkpoint can make it again."""

    element: Element
    reader: Reader
    ahead: Ahead | None


class _Interleaving(Cursor):
    saved = ("input", "turn", "taken")

    def __init__(self, plan: Interleave) -> None:
        self.plan, self.input = plan, Reader(plan.input)
        self.cycle: list[_Inner | None] = [None] * plan.cycle_length
        self.turn = self.taken = 0  # the place in the cycle, and in its block
        self._waiting: deque[_Inner | Exception] = deque()  # opened early, so that they are read while others are
        self._workers, self._pace = Workers(plan.calls or 0), Pace(plan.function.reach)

    def read(self, limit: int) -> Chunk | None:
        cycle, block_length = self.cycle, self.plan.block_length
        if (
            len(cycle) > 1
            and not self.taken
            and limit >= 2 * len(cycle) * block_length
            and (rounds := self._rounds(limit))
        ):
            return rounds
        while True:
            inner = cycle[self.turn] = cycle[self.turn] or self._next_inner()
            if inner is None and not any(cycle):
                return None
            wanted = limit if len(cycle) == 1 else min(limit, block_length - self.taken)
            chunk = (inner.ahead or inner.reader).read(wanted) if inner else None
            if chunk is None:
                cycle[self.turn] = None
            self.taken += block_length if chunk is None else chunk.count
            if self.taken >= block_length:
                self.turn, self.taken = (self.turn + 1) % len(cycle), 0
            if chunk is not None:
                return chunk

    def _rounds(self, limit: int) -> Chunk | None:
        """As many whole rounds of the cycle as its datasets have at hand, in one gather."""
        readers = [inner.ahead or inner.reader for inner in self.cycle[self.turn :] + self.cycle[: self.turn] if inner]
        block_length = self.plan.block_length
        rounds = min([limit // len(self.cycle), *(reader.at_hand for reader in readers)]) // block_length
        if (
            rounds < 2
            or not readers
            or (len(readers) < len(self.cycle) and (self._waiting or not self.input.has_ended))
        ):
            return None
        chunks = Chunk.joined([chunk for reader in readers if (chunk := reader.read(rounds * block_length))])
        return chunks.pick(np.arange(chunks.count).reshape(len(readers), rounds, block_length).swapaxes(0, 1).ravel())

    def _next_inner(self) -> _Inner | None:
        is_parallel = self.plan.calls is not None and self._pace.is_slow
        while len(self._waiting) < (self.cycle.count(None) + (self.plan.calls or 0) if is_parallel else 1):
            try:
                if (element := self.input.next()) is None:
                    break
                inner = self._inner(element, Reader(self.plan.function(element)[0]))
                self._waiting.append(inner)
                if inner.ahead:
                    inner.ahead.start()
            except Exception as error:
                self._waiting.append(error)
        return delivered(self._waiting.popleft()) if self._waiting else None

    def _inner(self, element: Element, reader: Reader) -> _Inner:
        if self.plan.calls is None:
            return _Inner(element, reader, None)
        return _Inner(element, reader, Ahead(reader, self._workers, self._pace, 1, self.plan.block_length))

    def state(self) -> dict[str, Any]:
        def saved(inner: Any) -> Any:
            if not isinstance(inner, _Inner):
                return inner
            return [inner.element, inner.ahead.settled() if inner.ahead else [], snapshot(inner.reader)]

        return {"cycle": list(map(saved, self.cycle)), "waiting": list(map(saved, self._waiting))} | super().state()

    def restore(self, state: dict[str, Any]) -> None:
        def reopened(saved: Any) -> Any:
            if not isinstance(saved, list):
                return saved
            element, ready, position = saved
            reader = resumed(self.plan.function(element)[0], position)
            ahead = Ahead(reader, self._workers, self._pace, int(self.plan.calls is not None), self.plan.block_length)
            ahead.resume(ready)
            return _Inner(element, reader, ahead)

        super().restore(state)
        self.cycle, self._waiting = list(map(reopened, state["cycle"])), deque(map(reopened, state["waiting"]))


@dataclass(eq=False)
class Window(Plan):
    """Windows of `size` elements, `stride` apart, that start every `shift`. Each leaf, at `spans`, has a dataset."""

    input: Plan
    size: int
    shift: int
    stride: int
    drops_remainder: bool
    spans: tuple[slice, ...]

    def __post_init__(self) -> None:
        require_positive(size=self.size, shift=self.shift, stride=self.stride)
        self.extent = (self.size - 1) * self.stride + 1

    def cardinality(self) -> int:
        known = self.input.cardinality()
        return known if known < 0 else len(range(0, known - (self.extent - 1) * self.drops_remainder, self.shift))

    def open(self) -> Cursor:
        return _Windowing(self)


class _Windowing(Cursor):
    saved = ("input", "held", "owed")

    def __init__(self, plan: Window) -> None:
        self.plan, self.input = plan, Reader(plan.input)
        self.held: Chunk | None = None
        self.owed = 0  # elements to skip before the next window

    def read(self, limit: int) -> Chunk | None:
        plan = self.plan
        while self.owed and (skipped := self.input.read(self.owed)):
            self.owed -= skipped.count
        while (missing := plan.extent - (self.held.count if self.held else 0)) and (more := self.input.fill(missing)):
            self.held = Chunk.joined([self.held, more]) if self.held else more
        held = self.held
        if held is None or (missing and plan.drops_remainder):
            return None
        self.held = held.cut(plan.shift, held.count) if held.count > plan.shift else None
        self.owed = max(0, plan.shift - held.count)
        rows = held.cut(0, held.count, plan.stride)
        return Chunk.of([Rows(Chunk(rows.count, rows.columns[span])) for span in plan.spans])


@dataclass(eq=False)
class GroupByWindow(Plan):
    """The input gives an int64 key before each element. This gives a key and a dataset when that has `size(key)`."""

    input: Plan
    size: Function

    def open(self) -> Cursor:
        return _Grouping(self)


class _Keyed(Cursor):
    """Holds something for each key. At the end they come out in the order of the keys."""

    saved = ("input",)

    def __init__(self, plan: Any) -> None:
        self.plan, self.input = plan, Reader(plan.input)
        self.groups: dict[int, Any] = {}
        self._keys_left: list[int] = []

    def pop_first(self) -> Any:
        self._keys_left = self._keys_left or sorted(self.groups, reverse=True)
        return self.groups.pop(self._keys_left.pop())

    def state(self) -> dict[str, Any]:
        return super().state() | {"groups": list(map(list, self.groups.items()))}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.groups = dict(state["groups"])


class _Grouping(_Keyed):
    def __init__(self, plan: GroupByWindow) -> None:
        super().__init__(plan)
        self._sizes: dict[int, int] = {}

    def read(self, limit: int) -> Chunk | None:
        while element := self.input.next():
            key = int(element[0])
            if key not in self._sizes:
                require_positive(window_size=(size := int(self.plan.size(element[:1])[0])))
                self._sizes[key] = size
            group = self.groups.setdefault(key, [])
            group.append(element)
            if len(group) >= self._sizes[key]:
                return _window(self.groups.pop(key))
        return _window(self.pop_first()) if self.groups else None


def _window(group: list[Element]) -> Chunk:
    return Chunk.of([group[0][0], Rows(Chunk(len(group), Chunk.of_rows(group).columns[1:]))])


@dataclass(eq=False)
class GroupByReducer(Plan):
    """The input gives an int64 key before each element. This gives each key's last state."""

    input: Plan
    initial: Function
    step: Function

    def open(self) -> Cursor:
        return _Folding(self)


class _Folding(_Keyed):
    def read(self, limit: int) -> Chunk | None:
        while element := self.input.next():
            key = int(element[0])
            state = self.groups[key] if key in self.groups else self.plan.initial(element[:1])
            self.groups[key] = self.plan.step([*state, *element[1:]])
        return Chunk.of(self.pop_first()) if self.groups else None
