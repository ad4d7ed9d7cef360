"""Where an index goes in a random permutation that is never written out.

The permutation is a few rounds of the Simon cipher (Beaulieu et al., 2013), applied again until the result is in range.
"""

from __future__ import annotations

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Indices, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray

_FEWEST_BITS = 8  # in each half of a block
_LONG_WALK = 256  # encryptions for each index, beyond which it is quicker to tabulate the cipher
_ROUND_CONSTANTS = 0x7369F885192C0EF5


def _encrypt(blocks: NDArray, seed: list[int], bits: int, rounds: int) -> NDArray:
    mask = (1 << bits) - 1

    def rotated(x: NDArray, places: int) -> NDArray:
        return np.asarray((x << places | x >> (bits - places)) & mask)

    keys = [np.array([word & mask], np.uint64) for word in seed]
    for at in range(rounds - 3):
        constant = (0xFFFFFFFC & mask) ^ ((_ROUND_CONSTANTS & mask) >> at & 1)
        keys.append(constant ^ keys[at] ^ rotated(keys[-1], bits - 3) ^ rotated(keys[-1], bits - 4))
    high, low = blocks >> bits, blocks & mask
    for key in keys:
        high, low = low, high ^ (rotated(low, 1) & rotated(low, 8)) ^ rotated(low, 2) ^ key
    return np.asarray(high << bits | low)


def _permuted(indices: NDArray, seed: list[int], last: int, rounds: int) -> NDArray:
    bits = max((last.bit_length() + 1) // 2, _FEWEST_BITS)
    if last * _LONG_WALK < 4**bits:
        table = _encrypt(np.arange(4**bits, dtype=np.uint64), seed, bits, rounds).astype(np.intp)
        while table[: last + 1].max() > last:
            table = np.where(table > last, table[table], table)
        return np.asarray(table[indices])
    results = _encrypt(indices, seed, bits, rounds)
    while (outside := results > last).any():
        results[outside] = _encrypt(results[outside], seed, bits, rounds)
    return results


@op("RandomIndexShuffle", dtypes.INDICES | {dtypes.uint32, dtypes.uint64})
def index_shuffle(index: Array, seed: Indices, max_index: Array, *, rounds: int = 4) -> Array:
    """Each index's place in a permutation of 0 to `max_index`, fixed by a row of three numbers of `seed`."""
    columns = np.broadcast_arrays(index, max_index, *np.moveaxis(seed.astype(np.uint32), -1, 0))
    if ((columns[0] < 0) | (columns[0] > columns[1])).any():
        raise OperandError("each index must be between 0 and `max_index`")
    indices, *others = (x.astype(np.uint64).reshape(-1) for x in columns)
    kinds, numbers, counts = np.unique(np.stack(others, 1), axis=0, return_inverse=True, return_counts=True)
    groups = np.split(numbers.reshape(-1).argsort(), counts.cumsum())
    for (last, *words), members in zip(kinds.tolist(), groups, strict=False):
        indices[members] = _permuted(indices[members], words, last, rounds)
    return indices.reshape(columns[0].shape)


@index_shuffle.shape_rule
def index_shuffle_shape(index: TensorType, seed: TensorType, max_index: TensorType, *, rounds: int) -> TensorType:
    if rounds < 4 or rounds % 2:
        raise OperandError(f"`rounds` must be even and at least 4, got {rounds}")
    if seed.dims is not None:
        shapes.merge(seed.dims[-1:], (3,), "the last axis of `seed` and [3]")
    seeds = None if seed.dims is None else seed.dims[:-1]
    return TensorType(index.dtype, shapes.broadcast(shapes.broadcast(index.dims, max_index.dims), seeds))
