"""LevelDB's sorted table, which is a checkpoint's index. Readers raise ValueError for damage."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterable, Iterator, Mapping

from tensorbrook.ops.checksums import extended, masked, read_varint, varint
from tensorbrook.saving.checkpoints import snappy

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_HANDLES = 40  # bytes of the footer before the magic number
_TRAILER = 5  # after each block: its compression, and a checksum
_SNAPPY = 1
_BLOCK_BYTES = 256 << 10
_RESTART_INTERVAL = 16
_MOST_KEY_GROWTH = 4 * _RESTART_INTERVAL  # shared prefixes let keys outgrow the file, but not by more than this


def encode_table(entries: Mapping[bytes, bytes]) -> bytes:
    """The file that holds `entries`."""
    file, index, pending, size = bytearray(), list[tuple[bytes, bytes]](), list[tuple[bytes, bytes]](), 0

    def append(block: Iterable[tuple[bytes, bytes]]) -> bytes:
        contents, start = _encode_block(block) + b"\0", len(file)
        file.extend(contents + struct.pack("<I", masked(extended(0, contents))))
        return varint(start) + varint(len(contents) - 1)

    for count, (key, value) in enumerate(sorted(entries.items()), 1):
        pending.append((key, value))
        size += len(key) + len(value)
        if size >= _BLOCK_BYTES or count == len(entries):
            index.append((key, append(pending)))
            pending, size = [], 0
    handles = append([]) + append(index)
    return bytes(file) + handles.ljust(_HANDLES, b"\0") + _MAGIC


def _encode_block(entries: Iterable[tuple[bytes, bytes]]) -> bytes:
    block, restarts, previous = bytearray(), [0], b""
    for count, (key, value) in enumerate(entries):
        if count and count % _RESTART_INTERVAL == 0:
            restarts.append(len(block))
            previous = b""
        shared = len(os.path.commonprefix([previous, key]))  # noqa: RUF071 (these are no paths)
        block += varint(shared) + varint(len(key) - shared) + varint(len(value)) + key[shared:] + value
        previous = key
    return bytes(block) + struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))


def decode_table(file: bytes) -> dict[bytes, bytes]:
    """The entries of a file, every block of which is checked."""
    footer = file[-_HANDLES - len(_MAGIC) :]
    if len(file) < _HANDLES + len(_MAGIC) or not footer.endswith(_MAGIC):
        raise ValueError("it does not end as a checkpoint's index does")
    _, _, at = _handle(footer, 0)
    entries, reached = dict[bytes, bytes](), 0
    for _, handle in _decode_block(file, *_handle(footer, at)[:2]):
        start, size, _ = _handle(handle, 0)
        if start < reached:
            raise ValueError("its blocks overlap")
        entries.update(_decode_block(file, start, size))
        reached = start + size
    return entries


def _handle(data: bytes, at: int) -> tuple[int, int, int]:
    start, at = read_varint(data, at)
    return start, *read_varint(data, at)


def _decode_block(file: bytes, start: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    if start + size + _TRAILER > len(file):
        raise ValueError("a block lies outside the file")
    block = file[start : start + size + 1]
    if struct.unpack_from("<I", file, start + size + 1)[0] != masked(extended(0, block)):
        raise ValueError("a block does not match its checksum")
    if block[-1] == _SNAPPY:
        block = snappy.decompress(block[:-1])
        size = len(block)
    elif block[-1]:
        raise ValueError("it is compressed in an unknown way")
    if size < 4:
        raise ValueError("a block is cut short")
    end, at, key, room = size - 4 - 4 * struct.unpack_from("<I", block, size - 4)[0], 0, b"", size * _MOST_KEY_GROWTH
    while at < end:
        shared, at = read_varint(block, at)
        fresh, at = read_varint(block, at)
        length, at = read_varint(block, at)
        room -= shared + fresh
        if shared > len(key) or at + fresh + length > end or room < 0:
            raise ValueError("an entry does not fit its block")
        key = key[:shared] + block[at : at + fresh]
        yield key, block[at + fresh : at + fresh + length]
        at += fresh + length
