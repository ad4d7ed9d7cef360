"""Keeping the elements of the first whole pass, in memory or in a file."""

from __future__ import annotations

import contextlib
import uuid
import weakref
from dataclasses import dataclass
from typing import Any

from tensorbrook.core import errors
from tensorbrook.core.tensor import NDArray
from tensorbrook.data.chunks import Chunk, stacked
from tensorbrook.data.encoding import decode, encode
from tensorbrook.data.plan import Cursor, Part, Plan, Reach, Reader
from tensorbrook.lib import gfile

_LENGTH = 8  # bytes, before each record of a file: its signature, its pages, and None
_PAGE_BYTES, _PAGE_ELEMENTS = 1 << 20, 4096


class _Pages:
    """Gathers small chunks into larger, stacked ones, which later passes read quickly."""

    def __init__(self) -> None:
        self.pending: list[Chunk] = []
        self._count = self._bytes = 0

    def add(self, chunk: Chunk) -> bool:
        """Take a chunk, and say whether there is now enough for a page."""
        self.pending.append(chunk)
        self._count, self._bytes = self._count + chunk.count, self._bytes + chunk.nbytes
        return self._count >= _PAGE_ELEMENTS or self._bytes >= _PAGE_BYTES

    def page(self) -> Chunk:
        """All that has been added since the last page."""
        chunk, self.pending, self._count, self._bytes = Chunk.joined(self.pending), [], 0, 0
        return Chunk(chunk.count, [column if (array := stacked(column)) is None else array for column in chunk.columns])


@dataclass(eq=False)
class _Cache(Plan):
    input: Plan

    def cardinality(self) -> int:
        return self.input.cardinality()


class Memory(Part):
    """The pages of a whole pass, once there has been one. All the copies of a plan share it."""

    pages: list[Chunk] | None = None

    def state(self) -> list[Chunk] | None:
        return self.pages

    def restore(self, state: list[Chunk] | None) -> None:
        self.pages = state


@dataclass(eq=False)
class MemoryCache(_Cache):
    """The input on the first pass that reaches its end, and from then on what that gave."""

    memory: Memory

    @property
    def reach(self) -> Reach:  # type: ignore[override]
        return self.input.reach if self.memory.pages is None else Reach.NOTHING

    def open(self) -> Cursor:
        return _Remembering(self)


class _Remembering(Cursor):
    def __init__(self, plan: MemoryCache) -> None:
        self.plan, self.input = plan, Reader(plan.input) if plan.memory.pages is None else None
        self.kept, self.pages = list[Chunk](), _Pages()
        self.page = self.position = 0

    def read(self, limit: int) -> Chunk | None:
        if self.input is None:
            return self._recalled(limit)
        chunk = self.input.read(limit)
        if self.pages.add(chunk) if chunk else self.pages.pending:
            self.kept.append(self.pages.page())
        if chunk is None and self.plan.memory.pages is None:
            self.plan.memory.pages = self.kept
        return chunk

    def _recalled(self, limit: int) -> Chunk | None:
        kept = self.plan.memory.pages or []
        if self.page >= len(kept):
            return None
        chunk = kept[self.page].cut(self.position, self.position + limit)
        self.position += chunk.count
        if self.position == kept[self.page].count:
            self.page, self.position = self.page + 1, 0
        return chunk

    def state(self) -> dict[str, Any]:
        kept = [*self.kept, *self.pages.pending]
        return {"input": self.input and self.input.state(), "kept": kept, "at": [self.page, self.position]}

    def restore(self, state: dict[str, Any]) -> None:
        self.kept, (self.page, self.position) = state["kept"], state["at"]
        self.input = None if state["input"] is None else Reader(self.plan.input)
        if self.input:
            self.input.restore(state["input"])


@dataclass(eq=False)
class FileCache(_Cache):
    """Likewise, in a file that later programs find too. It appears only once it is whole."""

    prefix: bytes
    signature: str  # of the elements' types

    @property
    def path(self) -> str:
        """Where the elements are kept."""
        return f"{self.prefix.decode()}.chunks"

    def open(self) -> Cursor:
        return _Filing(self)


class _Filing(Cursor):
    """A pass that is resumed while it was writing leaves the writing to the next."""

    def __init__(self, plan: FileCache) -> None:
        self.plan, self.input = plan, None if gfile.exists(plan.path) else Reader(plan.input)
        self.file: gfile.GFile | None = None
        self.pages: _Pages | None = _Pages()
        self.page, self.position, self.offset = Chunk(0, []), 0, 0

    def read(self, limit: int) -> Chunk | None:
        if self.input is None:
            return self._recalled(limit)
        if self.pages is None:
            return self.input.read(limit)
        if self.file is None:
            self._draft = f"{self.plan.path}.{uuid.uuid4().hex}.partial"
            self.file = gfile.GFile(self._draft, "wb")
            weakref.finalize(self, _discard, self.file, self._draft)
            _write(self.file, self.plan.signature)
        chunk = self.input.read(limit)
        if self.pages.add(chunk) if chunk else self.pages.pending:
            _write(self.file, self.pages.page())
        if chunk is None:
            _write(self.file, None)
            self.file.close()
            gfile.rename(self._draft, self.plan.path, overwrite=True)
        return chunk

    def _recalled(self, limit: int) -> Chunk | None:
        if self.file is None:
            self.file = gfile.GFile(self.plan.path, "rb")
            weakref.finalize(self, self.file.close)
            self._size = self.file.size()
            if (found := self._next_record(self.file)) != self.plan.signature:
                self.file = None
                message = f"{self.plan.path} caches elements of {found}, not {self.plan.signature}. Delete it."
                raise errors.InvalidArgumentError(None, None, message)
            self.file.seek(self.offset or self.file.tell())
        if self.position >= self.page.count:
            if (page := self._next_record(self.file)) is None:
                return None
            self.page, self.position, self.offset = page, 0, self.file.tell()
        chunk = self.page.cut(self.position, self.position + limit)
        self.position += chunk.count
        return chunk

    def _next_record(self, file: gfile.GFile) -> Any:
        length = int.from_bytes(file.read(_LENGTH), "little")
        try:
            return decode(file.read(min(length, self._size)))
        except errors.DataLossError:
            self.input, self.pages = Reader(self.plan.input), None
            self.input.close()
            raise errors.DataLossError(None, None, f"The cache {self.plan.path} is damaged. Delete it.") from None

    def state(self) -> dict[str, Any]:
        return {"input": self.input and self.input.state(), "at": [self.page, self.position, self.offset]}

    def restore(self, state: dict[str, Any]) -> None:
        self.pages, (self.page, self.position, self.offset) = None, state["at"]
        self.input = None if state["input"] is None else Reader(self.plan.input)
        if self.input:
            self.input.restore(state["input"])


def _write(file: gfile.GFile, value: Any) -> None:
    data = encode(value)
    file.write(len(data).to_bytes(_LENGTH, "little") + data)


def _discard(file: gfile.GFile, path: str) -> None:
    with contextlib.suppress(errors.OpError):
        file.close()
        gfile.remove(path)


def cache(input: Plan, filename: NDArray, signature: str) -> Plan:
    """The cache that a file name asks for: with none, one in memory."""
    return FileCache(input, filename.item(), signature) if filename.item() else MemoryCache(input, Memory())
