"""What a stage of a pipeline implements: a `Plan` that describes it, and a `Cursor` that makes one pass over it.

A new source is a dataclass that derives from `Plan`, a `Cursor` with `read` and `saved`, and a call of
`ops.make_plan`. `sources.Range` is the shortest example.
"""

from __future__ import annotations

import copy
import enum
import functools
import threading
from collections.abc import Iterator
from typing import Any, ClassVar, Self

from tensorbrook.core import dtypes, errors
from tensorbrook.core.context import Context, local
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Opaque
from tensorbrook.data.chunks import Chunk

AUTOTUNE = -1
INFINITE = INFINITE_CARDINALITY = -1
UNKNOWN = UNKNOWN_CARDINALITY = -2
VARIANT = TensorType(dtypes.variant, ())

MOST_AHEAD = 4096  # elements
MOST_INVENTED = 1 << 16  # by an endless source at once, since a huge batch size may only mean "all"
_BYTES_AHEAD = 1 << 19  # so that a chunk stays in the cache


class Reach(enum.IntEnum):
    """What making an element touches, which says who could tell if it were made early."""

    NOTHING = 0
    STATE = 1  # variables, tables or random streams
    PYTHON = 2  # users' code, or their terminal


class Part:
    """A field of a plan that is no plan, but has a reach or lasting state, as a traced function does."""

    reach = Reach.NOTHING

    def state(self) -> Any:
        """What changes from one pass to the next, for a checkpoint."""

    def restore(self, state: Any) -> None:
        """Take back what `state` gave."""

    def for_an_iterator(self) -> Self:
        """This, or a copy if each iterator has some state of its own."""
        return self


class Plan(Opaque, Part):
    """A dataset as a kernel sees it. Fields that are plans, or lists of plans, are its inputs."""

    type = VARIANT
    own_reach: ClassVar[Reach] = Reach.NOTHING

    def open(self) -> Cursor:
        """Start a pass. Leave whatever is slow or can fail to the first `read`."""
        raise NotImplementedError

    def cardinality(self) -> int:
        """The number of elements, `INFINITE` or `UNKNOWN`."""
        return UNKNOWN

    @functools.cached_property
    def parts(self) -> list[Part]:
        """The inputs, functions and the like."""
        fields = (value if type(value) is list else [value] for value in vars(self).values())
        return [item for field in fields for item in field if isinstance(item, Part)]

    @property
    def reach(self) -> Reach:  # type: ignore[override]
        """The furthest reach of this stage and those before it."""
        return max([self.own_reach, *[part.reach for part in self.parts]])

    def for_an_iterator(self) -> Self:
        """This, or a copy with the copies of its parts."""
        copies = {id(part): new for part in self.parts if (new := part.for_an_iterator()) is not part}
        if not copies:
            return self
        plan = copy.copy(self)
        for name, value in vars(self).items():
            is_list = type(value) is list
            setattr(plan, name, [copies.get(id(x), x) for x in value] if is_list else copies.get(id(value), value))
        return plan

    def walk(self) -> Iterator[Part]:
        """This plan, and all the parts under it."""
        yield self
        for part in self.parts:
            yield from part.walk() if isinstance(part, Plan) else (part,)


class Cursor:
    """One pass over a plan. It is dropped at the end or when abandoned, so it must not be part of a cycle.

    `saved` names the attributes that a checkpoint keeps: readers, numbers, strings, bytes, arrays, chunks, errors, None
    and lists of those. They are restored into a cursor that has just been opened.
    """

    saved: ClassVar[tuple[str, ...]] = ()

    def read(self, limit: int) -> Chunk | None:
        """From one to `limit` elements, as many as come cheaply; or None at the end.

        An error stands in the place of an element: those before it are returned first, and reading goes on after it.
        """
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        """The position, for a checkpoint."""
        values = {name: getattr(self, name) for name in self.saved}
        return {name: value.state() if isinstance(value, Reader) else value for name, value in values.items()}

    def restore(self, state: dict[str, Any]) -> None:
        """Go to a position that `state` gave."""
        for name in self.saved:
            if isinstance(reader := getattr(self, name), Reader):
                reader.restore(state[name])
            else:
                setattr(self, name, state[name])


class Abandoned(BaseException):
    """Unwinds a worker whose consumer has gone. No stage takes it for an element's error."""


class WorkerContext(Context):
    """A worker thread's, while it is not in users' code. Once any of `halts` is set, nobody wants its work."""

    def __init__(self, halts: tuple[threading.Event, ...]) -> None:
        super().__init__()
        self.halts = halts


class Reader:
    """How a stage reads its input. Where nobody could tell, it asks for ever larger chunks and hands out parts."""

    __slots__ = ("_ahead", "_at", "_chunk", "_cursor", "_error", "is_pure", "plan")

    def __init__(self, plan: Plan) -> None:
        self.plan, self.is_pure = plan, plan.reach is Reach.NOTHING
        self._cursor: Cursor | None = plan.open()
        self._chunk, self._at = _EMPTY, 0
        self._error: Exception | None = None  # comes after the chunk
        self._ahead = 1

    def has_next(self, wanted: int = 1) -> bool:
        """Whether there is another element. If none is at hand, this reads up to `wanted` of them."""
        if self._at < self._chunk.count:
            return True
        self._chunk, self._at = _EMPTY, 0
        if self._error is not None:
            raise self._take_error()
        if type(context := local.context) is WorkerContext and any(map(threading.Event.is_set, context.halts)):
            raise Abandoned
        chunk = self._cursor.read(max(wanted, self._ahead)) if self._cursor else None
        if chunk is None:
            self._cursor = None
            return False
        if self.is_pure and self._ahead <= chunk.count < MOST_AHEAD:
            self._ahead = max(1, min(8 * chunk.count, MOST_AHEAD, _BYTES_AHEAD * chunk.count // (chunk.nbytes + 1)))
        self._chunk = chunk
        return True

    def _take_error(self) -> Exception:
        error, self._error = self._error, None
        assert error is not None
        return error

    def next(self) -> list[Any] | None:
        """The next element, or None at the end."""
        if self._at >= self._chunk.count and not self.has_next():
            return None
        self._at += 1
        return self._chunk.row(self._at - 1)

    def read(self, limit: int) -> Chunk | None:
        """As `Cursor.read`."""
        if not self.has_next(limit):
            return None
        chunk, start = self._chunk, self._at
        self._at = min(start + limit, chunk.count)
        return chunk if self._at - start == chunk.count else chunk.cut(start, self._at)

    def fill(self, count: int) -> Chunk | None:
        """Like `read`, but with fewer than `count` elements only before an error or the end."""
        chunks: list[Chunk] = []
        try:
            while count and (chunk := self.read(count)):
                chunks.append(chunk)
                count -= chunk.count
        except Exception as error:
            if not chunks:
                raise
            self._error = error
        return Chunk.joined(chunks) if chunks else None

    @property
    def at_hand(self) -> int:
        """How many elements have been made but not read."""
        return self._chunk.count - self._at

    @property
    def has_ended(self) -> bool:
        """Whether a read has found the end, and nothing has been put back."""
        return self._cursor is None and not self.at_hand and self._error is None

    def unread(self, chunk: Chunk) -> None:
        """Put back the elements that were read last."""
        if chunk.count <= self._at:
            self._at -= chunk.count
        else:
            rest = [self._chunk.cut(self._at, self._chunk.count)] if self.at_hand else []
            self._chunk, self._at = Chunk.joined([chunk, *rest]), 0

    def close(self) -> None:
        """End the pass now, and with it any threads and open files."""
        self._cursor, self._chunk, self._at, self._error = None, _EMPTY, 0, None

    def state(self) -> dict[str, Any]:
        """The position, for a checkpoint."""
        return {
            "stage": type(self.plan).__name__,
            "cursor": self._cursor and self._cursor.state(),
            "chunk": self._chunk.cut(self._at, self._chunk.count) if self.at_hand else None,
            "error": self._error,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Move a new reader to a position that `state` gave."""
        if state["stage"] != (own := type(self.plan).__name__):
            raise another_pipeline(f"it has a stage {state['stage']} where this one has {own}")
        if state["cursor"] is None or self._cursor is None:
            self._cursor = None
        else:
            self._cursor.restore(state["cursor"])
        self._chunk, self._at, self._error = state["chunk"] or _EMPTY, 0, state["error"]


_EMPTY = Chunk(0, [])


def snapshot(reader: Reader) -> dict[str, Any]:
    """A reader's position, with what its plan remembers between passes."""
    return {"reader": reader.state(), "parts": [part.state() for part in reader.plan.walk()]}


def resumed(plan: Plan, state: dict[str, Any]) -> Reader:
    """A reader that goes on from a `snapshot`."""
    reader, parts = Reader(plan), list(plan.walk())
    reader.restore(state["reader"])
    if len(parts) != len(state["parts"]):
        raise another_pipeline("the number of stages differs")
    for part, kept in zip(parts, state["parts"], strict=True):  # last, since opening a pass draws seeds
        part.restore(kept)
    return reader


def another_pipeline(difference: str) -> errors.OpError:
    """The error for a checkpoint that does not fit."""
    return errors.FailedPreconditionError(None, None, f"The checkpoint is of another input pipeline: {difference}")


def invalid(message: str) -> errors.OpError:
    """The error for a bad argument or element."""
    return errors.InvalidArgumentError(None, None, message)


def require_positive(**values: int) -> None:
    """Refuse sizes and counts below one."""
    for name, value in values.items():
        if value <= 0:
            raise invalid(f"`{name}` must be greater than zero, got {value}")
