"""CSV files, a block of rows at a time."""

from __future__ import annotations

import csv
import dataclasses
import itertools
import logging
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.core import errors
from tensorbrook.core.tensor import NDArray
from tensorbrook.lib.io import csv_fields
from tensorbrook.lib.io.csv_fields import Problems, Rows
from tensorbrook.lib.io.lines import bad_line, whole_lines
from tensorbrook.lib.io.streams import Window
from tensorbrook.ops.strings.elements import lengths_of, shown

_UNCLOSED = "unexpected end of data"  # what the csv module says
_TITLE = "Is there a title above the header? The header must be the first row that is not blank"
_log = logging.getLogger("tensorbrook")


@dataclasses.dataclass
class Progress:
    """What a reader knows besides its offset."""

    lines: int = 0  # that have been read
    width: int = 0  # of the first row, once that has been read


class Block(NamedTuple):
    """Some rows, the line on which each starts, and what is wrong with the lines that gave no row."""

    rows: Rows
    lines: NDArray
    problems: Problems

    def select(self, is_kept: NDArray) -> Block:
        """Some of the rows."""
        return self if is_kept.all() else Block(self.rows.select(is_kept), self.lines[is_kept], self.problems)

    def row(self, at: int) -> list[bytes]:
        """The fields of one row."""
        start = int(self.rows.widths[:at].sum())
        return self.rows.fields[start : start + int(self.rows.widths[at])]

    def are_empty(self) -> NDArray:
        """Whether each row has nothing but delimiters and spaces."""
        fields, widths = self.rows
        if not fields or (all(fields) and widths.min() > 1):
            return np.zeros(len(widths), bool)
        return np.asarray(np.add.reduceat(lengths_of(list(map(bytes.strip, fields))), widths.cumsum() - widths) == 0)


def read_blocks(window: Window, progress: Progress, delimiter: bytes, has_quoting: bool) -> Iterator[Block]:
    """A file's rows, blank ones too."""
    for text, is_last in whole_lines(window, b"\r\n"):
        if has_quoting and b'"' in text:
            lines = text.splitlines(keepends=True)
            block, count = _quoted(lines, progress.lines + 1, delimiter, is_last)
            window.drop(len(text) - sum(map(len, lines[count:])))
        else:
            count = len(lines := text.splitlines())
            block = Block(Rows.plain(lines, delimiter), np.arange(count) + progress.lines + 1, {})
            window.drop(len(text))
        progress.lines += count
        yield block


def _quoted(lines: list[bytes], first: int, delimiter: bytes, is_last: bool) -> tuple[Block, int]:
    """The rows, and the number of lines that they take. A row that the next block may finish is left."""
    reader = csv_fields.reader(lines, delimiter)
    ends = map(operator.attrgetter("line_num"), itertools.repeat(reader))
    rows: list[list[str]] = []
    starts, problems, taken = [], {}, 0
    while taken < len(lines):
        found: list[Any] = []
        problem = None
        try:
            found.extend(zip(reader, ends, strict=False))
        except csv.Error as error:
            problem = str(error)
        rows += map(operator.itemgetter(0), found)
        starts += [taken, *map(operator.itemgetter(1), found)]
        taken = starts.pop()
        if problem == _UNCLOSED and not is_last:
            break
        if problem is not None:
            cause = "a quote is never closed" if problem == _UNCLOSED else problem
            advice = csv_fields.other_delimiter([lines[taken]], delimiter)
            problems[first + taken] = f"{shown(lines[taken])} is wrongly quoted: {cause}{advice}"
            taken = reader.line_num
    return Block(Rows.parsed(rows), np.array(starts, np.int64) + first, problems), taken


def check_header(path: str, line: int, row: list[bytes], wanted: int, delimiter: bytes) -> None:
    """Refuse a header that does not have `wanted` fields, or looks like a title that a spreadsheet has padded."""
    if len(row) != wanted:
        advice = csv_fields.other_delimiter(row, delimiter) or (f". {_TITLE}" if len(row) < wanted else "")
        problem = f"Expect {wanted} fields but have {len(row)} in the header {shown(delimiter.join(row))}{advice}"
        raise bad_line(path, line, problem)
    if len(row) > 1 and not any(row[1:]):
        raise bad_line(path, line, f"the header {shown(delimiter.join(row))} names only one column. {_TITLE}")


@dataclasses.dataclass(frozen=True)
class Layout:
    """How to read a file. `selected` has the numbers of the columns to read, and `excluded` those of the others."""

    defaults: Sequence[NDArray]
    delimiter: bytes
    has_quoting: bool
    has_header: bool
    na_value: bytes
    selected: Sequence[int] | None = None
    excluded: Sequence[int] = ()
    keeps_empty_rows: bool = True

    def read(self, window: Window, progress: Progress) -> Iterator[list[list[NDArray] | errors.OpError]]:
        """For each block: runs of sound rows, as columns, and an error in place of each row that is not."""
        count = len(self.defaults)
        numbers = self.selected or [at for at in range(count + len(self.excluded)) if at not in self.excluded][:count]
        least, has_warned = numbers[-1] + 1 if self.selected or self.excluded else count, False
        for block in read_blocks(window, progress, self.delimiter, self.has_quoting):
            block, are_empty = self._without_blanks(self._past_header(block, window.path, progress, least), progress)
            if are_empty.any() and not has_warned:
                _log.warning("%s, line %d: an empty row is read as defaults.", window.path, block.lines[are_empty][0])
                has_warned = True
            block = self._of_right_width(block, least, progress.width)
            by_row: Problems = {}
            columns = [
                csv_fields.converted(fields, number, default, self.na_value, by_row)
                for fields, number, default in zip(block.rows.columns(numbers), numbers, self.defaults, strict=True)
            ]
            problems = block.problems | {int(block.lines[row]): problem for row, problem in by_row.items()}
            yield list(_interleaved(columns, block.lines, problems, window.path))

    def _past_header(self, block: Block, path: str, progress: Progress, least: int) -> Block:
        if progress.width:
            return block
        filled = np.flatnonzero(~block.are_empty())
        if self.has_header and block.problems and (not len(filled) or min(block.problems) < block.lines[filled[0]]):
            raise bad_line(path, *min(block.problems.items()))
        if not len(filled):
            return block.select(np.full(len(block.lines), not self.has_header))
        row = block.row(first := int(filled[0]))
        progress.width = len(row)
        if not self.has_header:
            return block
        wanted = max(least, len(row)) if self.selected or self.excluded else least
        check_header(path, int(block.lines[first]), row, wanted, self.delimiter)
        return block.select(np.arange(len(block.lines)) > first)

    def _without_blanks(self, block: Block, progress: Progress) -> tuple[Block, NDArray]:
        """An empty row stays only if it has every column and each has a default. Also tell which those are."""
        are_empty = block.are_empty()
        can_be_missing = self.keeps_empty_rows and all(default.size for default in self.defaults)
        is_kept = ~are_empty | (can_be_missing & (block.rows.widths >= max(progress.width, len(self.defaults))))
        return block.select(is_kept), are_empty[is_kept]

    def _of_right_width(self, block: Block, least: int, width: int) -> Block:
        most = least if not (self.selected or self.excluded) else width if self.has_header else np.inf
        widths = block.rows.widths
        is_wrong, ends = (widths < least) | (widths > most), widths.cumsum()
        for at in np.flatnonzero(is_wrong):
            row = block.rows.fields[ends[at] - widths[at] : ends[at]]
            wanted = least if len(row) < least else int(most)
            block.problems[int(block.lines[at])] = csv_fields.wrong_width(row, wanted, self.delimiter)
        return block.select(~is_wrong)


def _interleaved(
    columns: list[NDArray], lines: NDArray, problems: Problems, path: str
) -> Iterator[list[NDArray] | errors.OpError]:
    start = 0
    for line, problem in sorted(problems.items()):
        if start < (end := int(lines.searchsorted(line))):
            yield [column[start:end] for column in columns]
        yield bad_line(path, line, problem)
        start = int(lines.searchsorted(line, "right"))
    if start < len(lines):
        yield [column[start:] for column in columns]
