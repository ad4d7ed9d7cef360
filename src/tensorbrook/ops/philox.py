"""Philox 4x32-10 (Salmon et al., 2011), and TensorFlow's ways of turning its bits into numbers.

Every function here is plain arithmetic on lanes, which are NumPy arrays in a kernel and primitive values in a lowering,
so the two cannot drift apart. A block is the four 32-bit words that one value of the counter gives.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.shapes import Shape
from tensorbrook.core.tensor import NDArray
from tensorbrook.prim import Value

Lanes: TypeAlias = Any
Distribution: TypeAlias = Callable[[Sequence[Lanes], DType], list[Lanes]]  # from a block's words to its numbers

_WORD, _LONG = 2**32 - 1, 2**64 - 1
_SCRAMBLING_KEY = 0x02461E293EC8F720
_FRACTION_BITS = {dtypes.bfloat16: 7, dtypes.float16: 10, dtypes.float32: 23}
_FEW_BLOCKS = 16  # Python's integers are quicker than NumPy for this many
RESERVED = 256  # blocks set aside for each number that a stream gives
CHUNK = 1 << 13  # blocks at a time, so that NumPy's temporaries stay in the cache


class State(NamedTuple):
    """A place in a stream, as 64-bit numbers: the low and high halves of the counter, and the key."""

    position: Lanes
    sequence: Lanes
    key: Lanes

    def after(self, blocks: Lanes) -> State:
        """The place that many blocks further on."""
        position = (self.position + blocks) & _LONG
        carry = position < self.position
        sequence = self.sequence + (carry if isinstance(carry, bool) else _cast(carry, dtypes.uint64))
        return State(position, sequence & _LONG, self.key)


def block(position: Lanes, sequence: Lanes, key: Lanes) -> tuple[Lanes, ...]:
    """The four words at a position, each held in 64 bits."""
    a, b, c, d = position & _WORD, position >> 32, sequence & _WORD, sequence >> 32
    low, high = key & _WORD, key >> 32
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = (second >> 32) ^ b ^ low, second & _WORD, (first >> 32) ^ d ^ high, first & _WORD
        low, high = (low + 0x9E3779B9) & _WORD, (high + 0xBB67AE85) & _WORD
    return a, b, c, d


def scrambled(first: Lanes, second: Lanes) -> State:
    """The start of the stream that a stateless op's seed names."""
    zero = first & 0
    a, b, c, d = block(first, second, zero + _SCRAMBLING_KEY)
    return State(zero, c | (d << 32), a | (b << 32))


def _cast(x: Lanes, dtype: DType) -> Lanes:
    return prim.cast(x, dtype) if isinstance(x, Value) else x.astype(dtype.numpy)


def _map(function: str, *operands: Lanes) -> Lanes:
    return prim.map_(function, *operands) if isinstance(operands[0], Value) else getattr(np, function)(*operands)


def per_block(dtype: DType) -> int:
    """How many numbers one block gives."""
    return 2 if dtype.size == 8 else 4


def uniform(words: Sequence[Lanes], dtype: DType) -> list[Lanes]:
    """Floats in [0, 1), with as many random bits as the significand stores. Half precision comes as float32."""
    if dtype is dtypes.float64:
        mantissas = [((high & 0xFFFFF) << 32) | low for high, low in (words[:2], words[2:])]
        return [_cast(_cast(x, dtypes.int64), dtype) * 2.0**-52 for x in mantissas]
    steps = 1 << _FRACTION_BITS[dtype]
    return [_cast(_cast(word & (steps - 1), dtypes.int32), dtypes.float32) * (1 / steps) for word in words]


def normal(words: Sequence[Lanes], dtype: DType) -> list[Lanes]:
    """Standard normal numbers, by the Box-Muller transform. Half precision comes as float32."""
    wide = dtypes.float32 if dtype in dtypes.HALVES else dtype
    fractions, numbers = uniform(words, wide), []
    for length, turn in zip(fractions[::2], fractions[1::2], strict=True):
        radius = _map("sqrt", _map("log", _map("maximum", length, 1e-7)) * -2)
        angle = _cast(_cast(turn, dtypes.float64) * (2 * math.pi), wide)
        numbers += [_map("sin", angle) * radius, _map("cos", angle) * radius]
    return numbers


def bits(words: Sequence[Lanes], dtype: DType) -> list[Lanes]:
    """Integers over the whole range of a 32- or 64-bit dtype."""
    joined = [low | (high << 32) for low, high in (words[:2], words[2:])] if dtype.size == 8 else words
    return [_cast(x, dtype) for x in joined]


def between(lowest: Lanes, limit: Lanes) -> Distribution:
    """Integers from `lowest` up to but not including `limit`."""

    def distribution(words: Sequence[Lanes], dtype: DType) -> list[Lanes]:
        unsigned = dtypes.uint64 if dtype.size == 8 else dtypes.uint32
        start = _cast(lowest, unsigned)
        count = _cast(limit, unsigned) - start
        return [_cast(_map("remainder", x, count) + start, dtype) for x in bits(words, unsigned)]

    return distribution


def numbers_at(state: State, offsets: NDArray, distribution: Distribution, dtype: DType) -> NDArray:
    """A row of numbers for each of the blocks that lie `offsets` beyond `state`."""
    if len(offsets) <= _FEW_BLOCKS:
        words: Any = np.array([block(*state.after(offset)) for offset in offsets.tolist()], np.uint64).reshape(-1, 4).T
    elif state.position < 2**63:  # With no carry, the first round's work on the sequence is done once.
        words = block(offsets.astype(np.uint64) + state.position, state.sequence, state.key)
    else:
        words = block(*state.after(offsets.astype(np.uint64)))
    return np.array(distribution(words, dtype)).T


def draw(state: State, shape: Shape, distribution: Distribution, dtype: DType) -> NDArray:
    """The numbers that follow `state`."""
    size, each = math.prod(shape), per_block(dtype)
    rows = np.empty((-(-size // each), each), dtype.numpy)
    for start in range(0, len(rows), CHUNK):
        offsets = np.arange(start, min(start + CHUNK, len(rows)))
        rows[start : start + CHUNK] = numbers_at(state, offsets, distribution, dtype)
    return rows.reshape(-1)[:size].reshape(shape)


def lower_draw(state: State, shape: Shape, distribution: Distribution, dtype: DType, *, carries: bool = False) -> Value:
    """`draw` in primitives. A stream whose position started at 0 never `carries` into its sequence."""
    size = math.prod(shape)
    offsets = prim.cast(prim.iota((-(-size // per_block(dtype)), 1), 0, dtypes.int64), dtypes.uint64)
    words = block(*(state.after(offsets) if carries else state._replace(position=offsets + state.position)))
    rows = prim.concatenate([prim.cast(x, dtype) for x in distribution(words, dtype)], 1)
    return prim.reshape(prim.slice_(prim.reshape(rows, (rows.size,)), [range(size)]), shape)
