"""Files of lines, and of records of one length."""

from __future__ import annotations

import codecs
from collections.abc import Iterator

import numpy as np

from tensorbrook.core import errors
from tensorbrook.lib.io.streams import Window, data_loss

LONGEST_LINE = 1 << 28

_NOT_TEXT = {
    **dict.fromkeys([codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE], "the file is in UTF-16. Save it as UTF-8"),
    b"\x1f\x8b": "the file is compressed. Pass compression_type='GZIP'",
}


def bad_line(path: str, line: int, problem: str) -> errors.InvalidArgumentError:
    """The error for a line of a file, counted from 1."""
    return errors.InvalidArgumentError(None, None, f"{path}, line {line}: {problem}")


def whole_lines(window: Window, ends: bytes) -> Iterator[tuple[bytes, bool]]:
    """The window's text up to its last line end, and whether the file ends there. The caller drops what it takes.

    `ends` has the bytes that end a line. A byte order mark is passed over.
    """
    while True:
        if len(window.data) > LONGEST_LINE:
            problem = f"a line is longer than the limit of {LONGEST_LINE} bytes"
            raise errors.InvalidArgumentError(None, None, f"{window.path}, at offset {window.offset}: {problem}")
        # What was not taken is at least doubled, so that a long line costs linear time.
        is_last = not window.extend(min(max(2 * len(window.data), len(codecs.BOM_UTF8)), LONGEST_LINE + 1))
        if not window.offset:
            if problem := _NOT_TEXT.get(window.data[:2], ""):
                raise bad_line(window.path, 1, problem)
            window.drop(len(codecs.BOM_UTF8) * window.data.startswith(codecs.BOM_UTF8))
        data = window.data
        limit = len(data) - data.endswith(b"\r")  # which may be half of a line end
        if text := data if is_last else data[: max(data.rfind(end, 0, limit) for end in ends) + 1]:
            yield text, is_last
        if is_last:
            return


def read_lines(window: Window) -> Iterator[list[bytes]]:
    """Runs of lines. Carriage returns are dropped, unless the file has no other line ends."""
    for text, is_last in whole_lines(window, b"\n"):
        if is_last and window.offset <= len(codecs.BOM_UTF8) and b"\n" not in text:
            lines = text.splitlines()
        else:
            lines = text.replace(b"\r", b"").splitlines()
        window.drop(len(text))
        yield lines


def read_fixed_length(window: Window, size: int, header: int, footer: int) -> Iterator[list[bytes]]:
    """Runs of the records of `size` bytes that lie between a header and a footer."""
    while window.extend(size + footer):
        window.drop(min(max(header - window.offset, 0), len(window.data)))
        if (count := (len(window.data) - footer) // size) > 0:
            records = np.frombuffer(window.data, np.dtype((np.void, size)), count).tolist()
            window.drop(count * size)
            yield records
    if window.offset < header or len(window.data) != footer:
        layout = f"a header of {header} bytes, whole records of {size} and a footer of {footer}"
        problem = f"the file has {window.offset + len(window.data)} bytes, which is not {layout}"
        if window.compression:
            raise data_loss(window.path, window.offset, problem)
        raise errors.InvalidArgumentError(None, None, f"{window.path}: {problem}")
