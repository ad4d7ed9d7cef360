"""The 64-bit hashes of strings that TensorFlow has promised never to change: FarmHash, SipHash and its Murmur variant.

Each is written once, for either Python integers or uint64 arrays. Strings whose lengths take them down the same path
are hashed together as arrays, unless they are too few to pay for NumPy's overhead. Python's integers don't wrap, so a
value is cut to 64 bits before it is shifted right.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.strings.elements import lengths_of

Word: TypeAlias = Any  # an int, or a uint64 array
Reader: TypeAlias = Callable[[Word], Word]  # the eight little-endian bytes at an offset into the string

MASK = (1 << 64) - 1
MURMUR_MULTIPLIER = 0xC6A4A7935BD1E995
DEFAULT_SEED = 0xDECAFCAFFE

_FEWEST_FOR_ARRAYS = 10
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_FARM_LIMITS = np.array([0, 3, 7, 16, 32, 64])


def _hash_each(strings: Sequence[bytes], path_of: Callable[[NDArray], NDArray], hash_: Callable[..., Word]) -> NDArray:
    """`hash_(read, length, path)` for each string."""
    lengths = lengths_of(strings)
    starts, paths = lengths.cumsum() - lengths, path_of(lengths)
    whole = b"".join([*strings, bytes(8)])
    words = np.ndarray(len(whole) - 7, "<u8", whole, strides=(1,))
    hashes = np.empty(len(strings), np.uint64)

    def together(group: NDArray, path: int) -> Word:
        first = starts[group].view(np.uint64)
        return hash_(lambda at: words[(first + at).view(np.int64)], lengths[group].view(np.uint64), path)

    def alone(position: int, path: int) -> Word:
        return hash_(words[starts[position] :].item, len(strings[position]), path) & MASK

    for path in np.flatnonzero(np.bincount(paths)).tolist():
        group = np.flatnonzero(paths == path)
        is_few = len(group) < _FEWEST_FOR_ARRAYS
        hashes[group] = [alone(position, path) for position in group.tolist()] if is_few else together(group, path)
    return hashes


def _rotate(x: Word, right: int) -> Word:
    x = x & MASK
    return x >> right | x << 64 - right


def _mix(x: Word) -> Word:
    x = x & MASK
    return x ^ x >> 47


def _pair(u: Word, v: Word, multiplier: Word) -> Word:
    return _mix((v ^ _mix((u ^ v) * multiplier)) * multiplier) * multiplier


def _farm_path(lengths: NDArray) -> NDArray:
    """Up to 5 for the six kinds of short string, and then one more for each block of 64 bytes."""
    return np.where(lengths > 64, 5 + (lengths - 1 >> 6), _FARM_LIMITS.searchsorted(lengths))


def _farm(read: Reader, length: Word, path: int) -> Word:
    if path == 0:
        return _K2
    if path == 1:
        y, z = (read(0) & 0xFF) + ((read(length >> 1) & 0xFF) << 8), length + ((read(length - 1) & 0xFF) << 2)
        return _mix(y * _K2 ^ z * _K0) * _K2
    if path > 5:
        return _farm_blocks(read, length, path - 5)
    multiplier = _K2 + 2 * length
    if path == 2:
        return _pair(length + ((read(0) & 0xFFFFFFFF) << 3), read(length - 4) & 0xFFFFFFFF, multiplier)
    if path == 3:
        a, b = read(0) + _K2, read(length - 8)
        return _pair(_rotate(b, 37) * multiplier + a, (_rotate(a, 25) + b) * multiplier, multiplier)
    a, b, c = read(0) * (_K1 if path == 4 else _K2), read(8), read(length - 8) * multiplier
    y = _rotate(a + b, 43) + _rotate(c, 30) + read(length - 16) * _K2
    z = _pair(y, a + _rotate(b + _K2, 18) + c, multiplier)
    if path == 4:
        return z
    e, f = read(16) * multiplier, read(24)
    g, h = (y + read(length - 32)) * multiplier, (z + read(length - 24)) * multiplier
    return _pair(_rotate(e + f, 43) + _rotate(g, 30) + h, e + _rotate(f + a, 18) + g, multiplier)


def _absorb(words: Sequence[Word], a: Word, b: Word) -> tuple[Word, Word]:
    first = a + words[0]
    total = first + words[1] + words[2]
    return total + words[3] & MASK, _rotate(b + first + words[3], 21) + _rotate(total, 44) + first & MASK


def _farm_blocks(read: Reader, length: Word, blocks: int) -> Word:
    zero, seed = length & 0, 81 * _K1 + 113 & MASK
    x, y, z = read(0) + (81 * _K2 & MASK), zero + seed, zero + (_mix(seed * _K2 + 113) * _K2 & MASK)
    v = w = zero, zero
    start, multiplier, weight = 0, _K1, 1
    for block in range(blocks + 1):
        if block == blocks:  # The last 64 bytes, which may overlap those before them.
            start, multiplier, weight = length - 64, _K1 + ((z & 0xFF) << 1), 9
            low = w[0] + (length - 1 & 63)
            v, w = (v[0] + low, v[1]), (v[0] + 2 * low, w[1])
        words = [read(start + offset) for offset in range(0, 64, 8)]
        x = _rotate(x + y + v[0] + words[1], 37) * multiplier ^ w[1] * weight
        y = _rotate(y + v[1] + words[6], 42) * multiplier + v[0] * weight + words[5]
        z = _rotate(z + w[0], 33) * multiplier
        v, w = _absorb(words[:4], v[1] * multiplier, x + w[0]), _absorb(words[4:], z + w[1], y + words[2])
        x, z, start = z, x, start + 64
    return _pair(_pair(v[0], w[0], multiplier) + _mix(y) * _K0 + z, _pair(v[1], w[1], multiplier) + x, multiplier)


def farm_hash(strings: Sequence[bytes]) -> NDArray:
    """FarmHash's `Fingerprint64` of each string."""
    return _hash_each(strings, _farm_path, _farm)


def _tail(read: Reader, length: Word, words: int) -> Word:
    """The bytes after the whole words."""
    return read(8 * words) & (1 << 8 * (length & 7)) - 1


def _murmur(read: Reader, length: Word, path: int) -> Word:
    words, has_tail = divmod(path, 2)
    state = DEFAULT_SEED ^ length * MURMUR_MULTIPLIER
    for word in range(words):
        state = (state ^ _mix(read(8 * word) * MURMUR_MULTIPLIER) * MURMUR_MULTIPLIER) * MURMUR_MULTIPLIER & MASK
    if has_tail:
        state = (state ^ _tail(read, length, words)) * MURMUR_MULTIPLIER
    return _mix(_mix(state) * MURMUR_MULTIPLIER)


def murmur_hash(strings: Sequence[bytes]) -> NDArray:
    """MurmurHash64A of each string, with TensorFlow's seed."""
    return _hash_each(strings, lambda lengths: 2 * (lengths >> 3) + (lengths & 7 > 0), _murmur)


def _sip_rounds(a: Word, b: Word, c: Word, d: Word, count: int) -> tuple[Word, Word, Word, Word]:
    for _ in range(count):
        a, c = a + b, c + d
        b, d = _rotate(b, 51) ^ a, _rotate(d, 48) ^ c
        a, c = _rotate(a, 32) + d, c + b
        b, d, c = _rotate(b, 47) ^ c, _rotate(d, 43) ^ a, _rotate(c, 32)
    return a & MASK, b & MASK, c & MASK, d & MASK


def sip_hash(strings: Sequence[bytes], key: Sequence[int]) -> NDArray:
    """SipHash-2-4 of each string, under a key of two words."""
    constants = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8").tolist()
    initial = [constant ^ key[at % 2] & MASK for at, constant in enumerate(constants)]

    def sip(read: Reader, length: Word, words: int) -> Word:
        a, b, c, d = ((length & 0) + word for word in initial)
        for at in range(words + 1):
            word = read(8 * at) if at < words else _tail(read, length, words) | (length & 0xFF) << 56
            a, b, c, d = _sip_rounds(a, b, c, d ^ word, 2)
            a = a ^ word
        a, b, c, d = _sip_rounds(a, b, c ^ 0xFF, d, 4)
        return a ^ b ^ c ^ d

    return _hash_each(strings, lambda lengths: lengths >> 3, sip)
