"""The plan that reads files one after another, and the formats that it reads them in."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tensorbrook.core import errors
from tensorbrook.data.chunks import Chunk
from tensorbrook.data.plan import Cursor, Part, Plan, Reader, invalid, require_positive
from tensorbrook.lib.io import csv_files, lines, records
from tensorbrook.lib.io.streams import BLOCK, COMPRESSIONS, Window

_LEAST_BLOCK, _MOST_BLOCK = 1 << 12, 1 << 24

Items: TypeAlias = Sequence[Chunk | errors.OpError]


class Format(Part):
    """How a file's bytes become elements."""

    def read(self, window: Window, progress: csv_files.Progress) -> Iterator[Items]:
        """The elements, with an error in place of each that is bad. An error that is raised ends the file.

        Whenever it yields, a new window at the same offset, with the same progress, would give the rest.
        """
        raise NotImplementedError


def _strings(runs: Iterator[Any]) -> Iterator[Items]:
    for run in runs:
        yield [Chunk(len(run), [np.fromiter(run, object, len(run))]) if isinstance(run, list) else run]


class Records(Format):
    """TFRecord."""

    def read(self, window: Window, progress: csv_files.Progress) -> Iterator[Items]:
        return _strings(records.read_records(window))


class Lines(Format):
    """Text."""

    def read(self, window: Window, progress: csv_files.Progress) -> Iterator[Items]:
        return _strings(filter(None, lines.read_lines(window)))


@dataclass(eq=False)
class FixedLength(Format):
    """Records of one size, between a header and a footer."""

    size: int
    header: int
    footer: int

    def __post_init__(self) -> None:
        require_positive(record_bytes=self.size)
        if min(self.header, self.footer) < 0:
            raise invalid(f"`header_bytes` and `footer_bytes` must not be negative, got {self.header}, {self.footer}")
        if self.size >= records.LONGEST_RECORD:
            raise invalid(f"`record_bytes` must be under the limit of {records.LONGEST_RECORD}, got {self.size}")

    def read(self, window: Window, progress: csv_files.Progress) -> Iterator[Items]:
        return _strings(lines.read_fixed_length(window, self.size, self.header, self.footer))


@dataclass(eq=False)
class Csv(Format):
    """Rows of typed fields."""

    layout: csv_files.Layout

    def read(self, window: Window, progress: csv_files.Progress) -> Iterator[Items]:
        for items in self.layout.read(window, progress):
            yield [Chunk(len(item[0]), item) if isinstance(item, list) else item for item in items]


@dataclass(eq=False)
class Files(Plan):
    """The elements of each file that `names` names. `buffer_size` bytes are read at a time, within reason."""

    names: Plan
    format: Format
    compression: str
    buffer_size: int

    def __post_init__(self) -> None:
        if self.compression not in COMPRESSIONS:
            raise invalid(f'`compression_type` must be "GZIP", "ZLIB" or "", got {self.compression!r}')
        if self.buffer_size < -1:
            raise invalid(f"`buffer_size` must not be negative, got {self.buffer_size}")

    def open(self) -> Cursor:
        return _Reading(self)


class _Reading(Cursor):
    """A position is where the present block starts, and how many of its elements and errors have been given."""

    saved = ("names", "name", "mark", "given")

    def __init__(self, plan: Files) -> None:
        self.plan, self.names = plan, Reader(plan.names)
        self.name: bytes | None = None
        self.mark, self.given = [0, 0, 0], 0  # the offset and the progress
        self._blocks: Iterator[tuple[list[int], Items]] | None = None
        self._items: deque[Chunk | errors.OpError] = deque()
        self._to_skip = 0  # after a restore

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._to_skip = self.given

    def read(self, limit: int) -> Chunk | None:
        while self._items or self._next_block():
            item, is_skipped = self._next_item(self._to_skip or limit), self._to_skip > 0
            count = item.count if isinstance(item, Chunk) else 1
            if is_skipped:
                self._to_skip -= count
                continue
            self.given += count
            if isinstance(item, Chunk):
                return item
            raise item
        return None

    def _next_item(self, limit: int) -> Chunk | errors.OpError:
        item = self._items.popleft()
        if not isinstance(item, Chunk) or item.count <= limit:
            return item
        self._items.appendleft(item.cut(limit, item.count))
        return item.cut(0, limit)

    def _next_block(self) -> bool:
        while not self._items:
            if self.name is None:
                if (element := self.names.next()) is None:
                    return False
                self.name, self.mark, self.given, self._to_skip, self._blocks = element[0].item(), [0, 0, 0], 0, 0, None
            self._blocks = self._blocks or _blocks(self.plan, os.fsdecode(self.name), *self.mark)
            try:
                self.mark, items = next(self._blocks)
            except StopIteration:
                self.name = None
            except errors.OpError:
                self.name = None
                raise
            except BaseException:  # such as Ctrl-C, after which reading goes on from the same place
                self._blocks, self._to_skip = None, self.given
                raise
            else:
                self.given = self._to_skip
                self._items.extend(items)
        return True


def _blocks(plan: Files, path: str, offset: int, *progress: int) -> Iterator[tuple[list[int], Items]]:
    """Each block's items, with the mark from which they can be read again."""
    size = min(max(plan.buffer_size, _LEAST_BLOCK), _MOST_BLOCK) if plan.buffer_size > 0 else BLOCK
    window, known = Window(path, plan.compression, offset, size), csv_files.Progress(*progress)
    mark = [offset, *progress]
    for items in plan.format.read(window, known):
        yield mark, items
        mark = [window.offset, known.lines, known.width]
