"""The parts of PNG that Pillow leaves out: checksums of pixel data, and colour with 16 bits to a sample."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tensorbrook.core.errors import OperandError
from tensorbrook.core.tensor import NDArray

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
_SAMPLES = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
_COLOR_TYPES = {1: GREY, 2: GREY_ALPHA, 3: RGB, 4: RGBA}
_HEADER = struct.Struct(">IIBBBBB")
_UP_FILTER = 2


class Png(NamedTuple):
    """A file's header, and those of its chunks that affect the pixels."""

    width: int
    height: int
    depth: int
    color_type: int
    chunks: list[tuple[bytes, bytes]]  # the kind of each, and all of its bytes

    @property
    def samples(self) -> int:
        """How many numbers the file stores for a pixel."""
        return _SAMPLES[self.color_type]

    def body(self, kind: bytes) -> bytes:
        """The contents of all the chunks of one kind."""
        return b"".join(chunk[8:-4] for name, chunk in self.chunks if name == kind)

    def stripped(self) -> bytes:
        """The file with no metadata, so that odd metadata does no harm."""
        return SIGNATURE + b"".join(chunk for _, chunk in self.chunks)

    def has_every_row(self) -> bool:
        """Whether the compressed data is long enough for the image."""
        wanted = self.height * (1 + (self.width * self.samples * self.depth + 7) // 8)
        return len(zlib.decompressobj().decompress(self.body(b"IDAT"), wanted)) == wanted


def _needed_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    start, kind = len(SIGNATURE), b""
    while kind != b"IEND":
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if end > len(data):
            raise OperandError("the PNG is cut short")
        if (kind := data[start + 4 : start + 8]) in (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"):
            if zlib.crc32(memoryview(data)[start + 4 : end - 4]) != int.from_bytes(data[end - 4 : end]):
                raise OperandError(f"the PNG is damaged: the checksum of its {kind.decode()} chunk is wrong")
            yield kind, data[start:end]
        start = end


def parse(data: bytes) -> Png:
    """Check a file's structure."""
    chunks = list(_needed_chunks(data))
    kind, header = chunks[0]
    if kind != b"IHDR" or len(header) != 12 + _HEADER.size or header[17] not in _SAMPLES:
        raise OperandError("the PNG is damaged: it does not start with a valid header")
    width, height, depth, color_type, *_ = _HEADER.unpack(header[8:-4])
    return Png(width, height, depth, color_type, chunks)


def _chunk(kind: bytes, body: bytes) -> bytes:
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


def encode_16_bit(image: NDArray, compression: int) -> bytes:
    """A file from uint16 pixels."""
    height, width, channels = image.shape
    rows = image.astype(">u2", order="C").reshape(height, -1).view(np.uint8)
    filtered = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, _UP_FILTER, axis=1)
    header = _chunk(b"IHDR", _HEADER.pack(width, height, 16, _COLOR_TYPES[channels], 0, 0, 0))
    return SIGNATURE + header + _chunk(b"IDAT", zlib.compress(filtered.tobytes(), compression)) + _chunk(b"IEND", b"")
