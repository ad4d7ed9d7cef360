"""Samplers of classes, for losses that look at only a few of very many.

Each gives the sampled classes, and how often the true ones and the sampled ones are expected to be among them.
"""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Effect, Handle, Indices, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.storage import Storage
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops import philox
from tensorbrook.ops.philox import State, draw
from tensorbrook.ops.random import advance

_BLOCKS_EACH = 512  # set aside for each class that is sampled
_MOST_AT_A_TIME = 1 << 20
_learned: weakref.WeakKeyDictionary[Storage, NDArray] = weakref.WeakKeyDictionary()


def _sample(
    stream: Storage,
    true_classes: NDArray,
    count: int,
    unique: bool,
    pick: Callable[[State, int], NDArray],
    chance: Callable[[NDArray], Any],
    words: int = 2,
) -> list[NDArray]:
    """`pick(state, n)` gives the next n classes, each made of so many `words`. `chance` gives their probabilities."""
    state, tries = advance(stream, count * _BLOCKS_EACH), 0
    sampled = np.empty(0, np.int64) if unique else pick(state, count)
    while len(sampled) < count:
        batch = min(4 * max(count, tries), _MOST_AT_A_TIME)
        seen = np.concatenate([sampled, pick(state.after(tries * words // 4), batch)])
        firsts = np.sort(np.unique(seen, return_index=True)[1])[:count]
        tries += batch if len(firsts) < count else int(firsts[-1]) + 1 - len(sampled)
        sampled = seen[firsts]

    def expected(classes: NDArray) -> NDArray:
        p = np.broadcast_to(chance(classes), classes.shape)
        return np.asarray(p * count if tries <= count else -np.expm1(tries * np.log1p(-p)))

    return [sampled, expected(true_classes), expected(sampled)]


def _require_classes(true_classes: NDArray, range_max: int) -> None:
    outside = true_classes[(true_classes < 0) | (true_classes >= range_max)]
    if outside.size:
        raise OperandError(f"the true classes must be in [0, {range_max}), got {outside[0]}")


@op("UniformCandidateSampler", effect=Effect.WRITES)
def uniform_candidates(
    stream: Handle, true_classes: Indices, *, num_true: int, num_sampled: int, unique: bool, range_max: int
) -> list[Array]:
    """Every class is as likely."""
    _require_classes(true_classes, range_max)

    def pick(state: State, count: int) -> NDArray:
        return np.asarray(draw(state, (count,), philox.bits, dtypes.uint64) % range_max, np.int64)

    return _sample(stream, true_classes, num_sampled, unique, pick, lambda classes: 1 / range_max)


@op("LogUniformCandidateSampler", effect=Effect.WRITES)
def log_uniform_candidates(
    stream: Handle, true_classes: Indices, *, num_true: int, num_sampled: int, unique: bool, range_max: int
) -> list[Array]:
    """Classes follow Zipf's law, as words do when they are numbered from the commonest."""
    _require_classes(true_classes, range_max)
    span = math.log1p(range_max)

    def pick(state: State, count: int) -> NDArray:
        ranks: NDArray = np.exp(draw(state, (count,), philox.uniform, dtypes.float64) * span).astype(np.int64)
        return np.asarray((ranks - 1) % range_max)

    return _sample(stream, true_classes, num_sampled, unique, pick, lambda classes: np.log1p(1 / (classes + 1)) / span)


@op("LearnedUnigramCandidateSampler", effect=Effect.WRITES)
def learned_candidates(
    stream: Handle, true_classes: Indices, *, num_true: int, num_sampled: int, unique: bool, range_max: int
) -> list[Array]:
    """A class has a weight of 1, and 1 more for each time that it was true in earlier calls with this stream."""
    _require_classes(true_classes, range_max)
    if stream not in _learned or stream.array[0] == 0:
        _learned[stream] = np.ones(range_max, np.int64)
    weights = _learned[stream]
    totals = weights.cumsum()

    def pick(state: State, count: int) -> NDArray:
        return np.asarray(totals.searchsorted(draw(state, (count,), philox.bits, dtypes.uint32) % totals[-1], "right"))

    results = _sample(stream, true_classes, num_sampled, unique, pick, lambda at: weights[at] / totals[-1], words=1)
    np.add.at(weights, true_classes, 1)
    return results


@op("FixedUnigramCandidateSampler", effect=Effect.WRITES)
def fixed_candidates(
    stream: Handle,
    true_classes: Indices,
    *,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: tuple[float, ...] = (),
) -> list[Array]:
    """Classes have the weights `unigrams` to the power `distortion`, after some reserved ones that have none."""
    _require_classes(true_classes, range_max)
    if not 0 <= shard < num_shards:
        raise OperandError(f"`shard` must be in [0, {num_shards}), got {shard}")
    chances, kept, aliases = _alias_table(unigrams, distortion, num_reserved_ids, num_shards, shard)
    if len(chances) != range_max:
        raise OperandError(f"`range_max` must be the number of weights, {len(chances)}; got {range_max}")
    if unique and np.count_nonzero(chances) < num_sampled:
        raise OperandError(f"{np.count_nonzero(chances)} classes have a weight, so {num_sampled} cannot be unique")

    def pick(state: State, count: int) -> NDArray:
        coins, columns = draw(state, (count, 2), philox.bits, dtypes.uint32).T
        columns = columns.astype(np.int64) % range_max
        is_kept: NDArray = philox.uniform([coins], dtypes.float32)[0] < kept[columns]
        return np.asarray(np.where(is_kept, columns, aliases[columns]))

    return _sample(stream, true_classes, num_sampled, unique, pick, chances.__getitem__)


@functools.lru_cache(8)
def _alias_table(
    unigrams: tuple[float, ...], distortion: float, reserved: int, shards: int, shard: int
) -> tuple[NDArray, NDArray, NDArray]:
    """Each class's probability, and Walker's table: the share of its column that it keeps, and who has the rest."""
    weights = np.concatenate([np.zeros(reserved), np.array(unigrams, np.float32) ** distortion])[shard::shards]
    if not (0 < weights.sum() < np.inf and weights.min() >= 0):
        raise OperandError("the unigrams must be finite and not negative, and at least one must be positive")
    shares, aliases = (weights * len(weights) / weights.sum()).tolist(), list(range(len(weights)))
    short, full = ([at for at, share in enumerate(shares) if (share < 1) == wanted] for wanted in (True, False))
    while short and full:
        taker = short.pop()
        giver = aliases[taker] = full.pop()
        shares[giver] -= 1 - shares[taker]
        (short if shares[giver] < 1 else full).append(giver)
    return weights / weights.sum(), np.array(shares, np.float32), np.array(aliases)


def _candidates_shape(
    stream: TensorType,
    true_classes: TensorType,
    *,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    **others: Any,
) -> list[TensorType]:
    if min(num_true, num_sampled, range_max) < 1 or (unique and num_sampled > range_max):
        raise OperandError(f"cannot sample {num_sampled} {'unique ' * unique}classes out of {range_max}")
    dims = shapes.merge(true_classes.dims, (None, num_true), "the shape of `true_classes` and [batch, num_true]")
    sampled = (num_sampled,)
    return [TensorType(dtypes.int64, sampled), TensorType(dtypes.float32, dims), TensorType(dtypes.float32, sampled)]


for _op in (uniform_candidates, log_uniform_candidates, learned_candidates, fixed_candidates):
    _op.shape_rule(_candidates_shape)
    _op.no_gradient()
