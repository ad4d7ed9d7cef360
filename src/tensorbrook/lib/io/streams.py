"""Files, compressed or not, as blocks of bytes."""

from __future__ import annotations

import contextlib
import functools
import zlib
from collections.abc import Generator, Iterable, Iterator
from typing import Any

from tensorbrook.core import errors
from tensorbrook.ops import filesystem

BLOCK = 1 << 18
WINDOW_BITS = {"GZIP": 16 + zlib.MAX_WBITS, "ZLIB": zlib.MAX_WBITS}  # which is how zlib is told the format
COMPRESSIONS = ("", *WINDOW_BITS)

_FED = 1 << 16  # compressed bytes at a time


class CompressionError(Exception):
    """Compressed bytes are damaged or cut short."""


def data_loss(path: str, offset: int, problem: str) -> errors.DataLossError:
    """The error for damage at an offset, which in a compressed file counts uncompressed bytes."""
    return errors.DataLossError(None, None, f"{path}, at offset {offset}: {problem}")


def inflated(pieces: Iterable[bytes], compression: str, size: int = BLOCK) -> Iterator[bytes]:
    """The bytes of all the members of a stream, in blocks of at most `size`, for as far as it is sound."""
    inflater: Any = None
    is_first = True
    for piece in pieces:
        is_full = False  # in which case zlib may have more to give
        while piece or is_full:
            if inflater is None:
                if not (piece := piece if is_first else piece.lstrip(b"\0")):  # archivers pad with zeros
                    break
                inflater, is_first = zlib.decompressobj(WINDOW_BITS[compression]), False
            before = inflater.copy()
            try:
                block = inflater.decompress(piece, size)
            except zlib.error as error:
                yield from _salvaged(before, piece)
                raise CompressionError(f"it is not {compression} data, or is damaged ({error})") from None
            piece, is_full = inflater.unconsumed_tail, len(block) == size
            if inflater.eof:
                piece, inflater, is_full = inflater.unused_data, None, False
            yield block
    if inflater is not None:
        raise CompressionError(f"the {compression} data is cut short")


def _salvaged(inflater: Any, piece: bytes) -> Iterator[bytes]:
    """A call that fails gives nothing, so what came before the damage has to be asked for a byte at a time."""
    sound = bytearray()
    with contextlib.suppress(zlib.error):
        for at in range(len(piece)):
            sound += inflater.decompress(piece[at : at + 1])
    yield bytes(sound)


def blocks(path: str, compression: str, start: int, size: int) -> Generator[bytes, None, None]:
    """A file's uncompressed bytes, from the offset `start`."""
    with filesystem.open_file(path) as file, filesystem.errors_about(path):
        if not compression:
            if start:  # a pipe cannot seek
                file.seek(start)
            yield from iter(functools.partial(file.read, size), b"")
            return
        for block in inflated(iter(functools.partial(file.read, _FED), b""), compression, size):
            if start < len(block):
                yield block[start:]
            start = max(start - len(block), 0)


class Window:
    """The bytes of a file that have been read but not yet taken. They start at `offset`."""

    def __init__(self, path: str, compression: str = "", offset: int = 0, block: int = BLOCK) -> None:
        self.path, self.compression, self.offset, self.data = path, compression, offset, b""
        self._blocks = blocks(path, compression, offset, block)
        self._damage: str | None = None

    def extend(self, size: int = 0) -> bool:
        """Read another block, and more until there are `size` bytes if the file has them. False at its end.

        Damage to compressed data is raised once all the bytes before it have been given.
        """
        parts, held = [self.data], len(self.data)
        try:
            for block in self._blocks:
                parts.append(block)
                if (held := held + len(block)) >= size:
                    break
        except CompressionError as error:
            self._damage = str(error)
        if len(parts) == 1 and self._damage:
            raise data_loss(self.path, self.offset, self._damage)
        self.data = b"".join(filter(None, parts))
        return len(parts) > 1

    def drop(self, count: int) -> None:
        """Move past so many bytes."""
        self.data, self.offset = self.data[count:], self.offset + count
