"""Undoing Snappy, with which some builds of TensorFlow compress a checkpoint's index."""

from __future__ import annotations

from tensorbrook.ops.checksums import read_varint

_LITERAL, _NEAR_COPY = 0, 1
_LONGEST_SHORT_LITERAL = 60


def decompress(data: bytes) -> bytes:
    """The original bytes, which are at most 22 times as many. Raises ValueError for damage."""
    (size, at), out = read_varint(data, 0), bytearray()

    def take(count: int) -> bytes:
        nonlocal at
        if (at := at + count) > len(data):
            raise ValueError("a compressed block is cut short")
        return data[at - count : at]

    while at < len(data):
        upper, kind = divmod(take(1)[0], 4)
        length = upper + 1
        if kind == _LITERAL:
            extra = length - _LONGEST_SHORT_LITERAL
            out += take(int.from_bytes(take(extra), "little") + 1 if extra > 0 else length)
            continue
        if kind == _NEAR_COPY:
            length, distance = upper % 8 + 4, upper // 8 * 256 + take(1)[0]
        else:
            distance = int.from_bytes(take(2 * kind - 2), "little")
        if not 0 < distance <= len(out):
            raise ValueError("a compressed block copies from before its start")
        start = len(out) - distance
        out += (out[start : start + length] * (length // distance + 1))[:length]  # A copy may overlap itself.
    if len(out) != size:
        raise ValueError("a compressed block has the wrong length")
    return bytes(out)
