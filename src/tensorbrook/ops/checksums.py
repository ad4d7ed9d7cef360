"""The checksum and the variable-length integers that TensorFlow's file formats share."""

from __future__ import annotations

from typing import Any

import google_crc32c

_MASK_DELTA = 0xA282EAD8
_LONGEST_VARINT = 10


def extended(crc: int, data: Any) -> int:
    """A CRC-32C carried on over `bytes` or a flat uint8 array."""
    return int(google_crc32c.extend(crc, data))


def masked(crc: int) -> int:
    """A CRC as files store it, scrambled so that data which holds checksums can itself be checksummed."""
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & 0xFFFFFFFF


def varint(number: int) -> bytes:
    """Seven bits to a byte, lowest first."""
    groups = [number >> shift & 0x7F for shift in range(0, number.bit_length() or 1, 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number that starts `at` a place, and the place after it. Raises ValueError if it does not end."""
    number = 0
    for count, byte in enumerate(data[at : at + _LONGEST_VARINT]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, at + count + 1
    raise ValueError("a number is cut short")
