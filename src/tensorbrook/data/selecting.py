"""Plans that pass on some of their input's elements, unchanged."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tensorbrook.core import errors
from tensorbrook.data.chunks import Chunk, loose
from tensorbrook.data.plan import INFINITE, UNKNOWN, Cursor, Plan, Reach, Reader, invalid, require_positive
from tensorbrook.data.shuffling import Shuffle, reach_of_reopening
from tensorbrook.data.sources import Gather

_log = logging.getLogger("tensorbrook")
_SKIPPED_AT_A_TIME = 256


class _Counting(Cursor):
    saved: ClassVar[tuple[str, ...]] = ("input", "position")

    def __init__(self, plan: Any) -> None:
        self.plan, self.input, self.position = plan, Reader(plan.input), 0

    def counted(self, limit: int) -> Chunk | None:
        chunk = self.input.read(limit)
        self.position += chunk.count if chunk else 0
        return chunk


@dataclass(eq=False)
class Take(Plan):
    """The first `count` elements, or all if that is negative."""

    input: Plan
    count: int

    def cardinality(self) -> int:
        known = self.input.cardinality()
        if self.count < 0 or known == UNKNOWN:
            return known
        return self.count if known < 0 else min(known, self.count)

    def open(self) -> Cursor:
        return _Taking(self)


class _Taking(_Counting):
    def read(self, limit: int) -> Chunk | None:
        left = limit if self.plan.count < 0 else self.plan.count - self.position
        return self.counted(min(limit, left)) if left > 0 else None


@dataclass(eq=False)
class Skip(Plan):
    """All but the first `count` elements, or none if that is negative."""

    input: Plan
    count: int

    def cardinality(self) -> int:
        known = self.input.cardinality()
        return known if known < 0 else 0 if self.count < 0 else max(0, known - self.count)

    def open(self) -> Cursor:
        return _Skipping(self)


class _Skipping(_Counting):
    def read(self, limit: int) -> Chunk | None:
        while self.position < self.plan.count:
            if not self.counted(min(self.plan.count - self.position, _SKIPPED_AT_A_TIME)):
                return None
        return None if self.plan.count < 0 else self.input.read(limit)


@dataclass(eq=False)
class Shard(Plan):
    """Every `count`th element, from `index` on."""

    input: Plan
    count: int
    index: int

    def __post_init__(self) -> None:
        require_positive(num_shards=self.count)
        if not 0 <= self.index < self.count:
            raise invalid(f"The index of a shard must be between 0 and {self.count - 1}, got {self.index}")

    def cardinality(self) -> int:
        known = self.input.cardinality()
        return known if known < 0 else len(range(self.index, known, self.count))

    def open(self) -> Cursor:
        return _Sharding(self)


class _Sharding(_Counting):
    def read(self, limit: int) -> Chunk | None:
        while True:
            first = (self.plan.index - self.position) % self.plan.count
            chunk = self.counted(min(first + 1 + (limit - 1) * self.plan.count, max(limit, _SKIPPED_AT_A_TIME)))
            if chunk is None or first < chunk.count:
                return chunk and chunk.cut(first, chunk.count, self.plan.count)


@dataclass(eq=False)
class Repeat(Plan):
    """`count` passes over the input, or no end of them if that is negative."""

    input: Plan
    count: int

    @property
    def reach(self) -> Reach:  # type: ignore[override]
        return reach_of_reopening(self.input)

    def cardinality(self) -> int:
        known = self.input.cardinality()
        if 0 in (known, self.count):
            return 0
        return INFINITE if self.count < 0 else known if known < 0 else known * self.count

    def open(self) -> Cursor:
        return _Repeating(self)


class _Repeating(_Counting):
    saved = (*_Counting.saved, "passes")
    passes = 0

    def read(self, limit: int) -> Chunk | None:
        while self.passes != self.plan.count:
            if chunk := self.counted(limit):
                return chunk
            if self.plan.count < 0 and not self.position:
                break
            self.passes += 1
            # TensorFlow opens one pass too many, which uses up a seed, except where it fuses this with a shuffle.
            if self.passes != self.plan.count or not _ends_in_shuffle(self.plan.input):
                self.input, self.position = Reader(self.plan.input), 0
        return None


def _ends_in_shuffle(plan: Plan) -> bool:
    return isinstance(plan.positions if isinstance(plan, Gather) else plan, Shuffle)


@dataclass(eq=False)
class IgnoreErrors(Plan):
    """The elements that can be made."""

    input: Plan
    log_warning: bool

    def open(self) -> Cursor:
        return _Ignoring(self)


class _Ignoring(_Counting):
    def read(self, limit: int) -> Chunk | None:
        while True:
            try:
                return self.input.read(limit)
            except errors.OpError as error:
                if self.plan.log_warning:
                    _log.warning("A dataset skipped an element: %s", error)


@dataclass(eq=False)
class Unique(Plan):
    """The first of each value."""

    input: Plan

    def open(self) -> Cursor:
        return _Deduplicating(self)


class _Deduplicating(Cursor):
    saved = ("input",)

    def __init__(self, plan: Unique) -> None:
        self.input, self.seen = Reader(plan.input), set[Any]()

    def read(self, limit: int) -> Chunk | None:
        while chunk := self.input.read(limit):
            new = []
            for at, array in enumerate(loose(chunk.columns[0])):
                if (key := (array.ndim, *array.shape, *array.ravel().tolist())) not in self.seen:
                    self.seen.add(key)
                    new.append(at)
            if new:
                return chunk.pick(np.array(new))
        return None

    def state(self) -> dict[str, Any]:
        return super().state() | {"seen": list(map(list, self.seen))}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.seen = set(map(tuple, state["seen"]))


@dataclass(eq=False)
class AssertCardinality(Plan):
    """The input, which must turn out to have `count` elements."""

    input: Plan
    count: int

    def cardinality(self) -> int:
        return self.count

    def open(self) -> Cursor:
        return _Asserting(self)


class _Asserting(_Counting):
    def read(self, limit: int) -> Chunk | None:
        expected = self.plan.count
        chunk = self.counted(limit if expected < 0 else max(1, min(limit, expected - self.position)))
        if (0 <= expected < self.position) if chunk else expected not in (self.position, UNKNOWN):
            wanted = "no end of" if expected == INFINITE else expected
            found = f"{'at least' if chunk else 'only'} {self.position}"
            self.input.close()
            self.position = expected
            message = f"The dataset was expected to contain {wanted} elements but contained {found}"
            raise errors.FailedPreconditionError(None, None, message)
        return chunk
