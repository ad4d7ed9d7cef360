"""Fractional pooling (Graham, 2014): windows of two neighbouring sizes, in a random order, shrink by any ratio."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor, wrap
from tensorbrook.lib import arrays, indexing
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.ordering import cumsum
from tensorbrook.lib.math.reductions import reduce_sum
from tensorbrook.lib.normalization import widened
from tensorbrook.lib.pooling import max_pool2d
from tensorbrook.lib.seeds import get_seed
from tensorbrook.ops.comparison import minimum
from tensorbrook.ops.keyed_random import PHILOX, keyed_shuffle, keyed_uniform
from tensorbrook.ops.random import Stream, random_uniform_int
from tensorbrook.ops.rounding import ceil


class Pooled(NamedTuple):
    """The result, and where the windows start and end down and across."""

    output: Tensor
    row_pooling_sequence: Tensor
    col_pooling_sequence: Tensor


def _edges(size: int, count: int, pseudo_random: bool, key: Tensor, counter: list[int]) -> Tensor:
    """The edges of `count` windows that cover `size`. `counter` moves past the random numbers that were used."""
    (narrow, wider), ratio, place = divmod(size, count), size / count, (key, np.array(counter, np.uint64), PHILOX)
    counter[0] += 1 if pseudo_random else -(-count // 4)
    if pseudo_random:
        most = min((narrow + 2) / ratio - 1, (size + 1 - narrow) / ratio - (count - 1))
        phase = keyed_uniform((), *place, dtype=dtypes.float64) * most
        ends = cast(ceil((phase + np.arange(1.0, count)) * ratio), dtypes.int64) - 1
    else:
        ends = cumsum(keyed_shuffle(narrow + (np.arange(count) < wider), *place))[:-1]
    return arrays.concat([[0], ends, [size]], 0)


def _maxima(x: Tensor, axis: int, places: Tensor, lasts: Tensor) -> Tensor:
    window: list[Any] = [1, 1]
    window[axis - 1] = places.shape[1]
    taps = indexing.gather(x, arrays.reshape(minimum(places, lasts), [-1]), axis=axis)
    return max_pool2d(taps, window, window, "VALID")


def _sums(x: Tensor, axis: int, places: Tensor, lasts: Tensor) -> Tensor:
    is_inside = arrays.reshape(places <= lasts, (*places.shape, *(1,) * (3 - axis)))
    return reduce_sum(indexing.where(is_inside, indexing.gather(x, minimum(places, lasts), axis=axis), 0), axis + 1)


def _pool(
    reduce: Callable[..., Tensor],
    value: Any,
    pooling_ratio: Any,
    pseudo_random: bool = False,
    overlapping: bool = False,
    deterministic: bool = False,
    seed: int = 0,
    seed2: int = 0,
    name: str | None = None,
) -> Pooled:
    value, ratios = arrays.ensure_shape(value, (None,) * 4), np.array(pooling_ratio, np.float32).reshape(-1)
    if len(ratios) in (1, 2):
        ratios = np.pad(np.broadcast_to(ratios, 2), 1, constant_values=1)
    if len(ratios) != 4 or ratios[0] != 1 or ratios[3] != 1 or not ratios.min() >= 1:
        raise ValueError(f"`pooling_ratio` must be at least 1, and 1 for batch and channels; got {pooling_ratio}")
    sizes = tuple(value.shape[1:3])
    if not shapes.is_known(sizes) or (ratios[1:3] > sizes).any():
        raise ValueError(f"The height and width must be known, and at least `pooling_ratio`; got shape {value.shape}")
    if (seed or seed2) and not deterministic:
        raise ValueError("Seeds need `deterministic`")
    if seed or seed2:
        key = convert([seed % 2**64], dtypes.uint64)
    else:
        key = cast(random_uniform_int(wrap(Stream(0, 0)), [1], np.int64(0), np.int64(2**62)), dtypes.uint64)
    counter, counts = [0, seed2 % 2**64], (np.array(sizes, np.float32) / ratios[1:3]).astype(int).tolist()
    edges = [_edges(size, count, pseudo_random, key, counter) for size, count in zip(sizes, counts, strict=True)]
    x, areas = widened(value), convert(1, dtypes.int64)
    for axis in (2, 1):  # across first, so that the first of equal maxima is the first in row-major order
        size, firsts = sizes[axis - 1], edges[axis - 1][:-1, None]
        lasts = minimum(edges[axis - 1][1:, None] - int(not overlapping), size - 1)
        x = reduce(x, axis, firsts + np.arange(size // counts[axis - 1] + 1 + overlapping), lasts)
        areas *= arrays.reshape(lasts - firsts + 1, (-1, *(1,) * (3 - axis)))
    if reduce is _sums:
        x = x / cast(areas, x.dtype)
    return Pooled(arrays.identity(cast(x, value.dtype), name), *edges)


max_pool_with_seeds = functools.partial(_pool, _maxima)
avg_pool_with_seeds = functools.partial(_pool, _sums)


def _seeds(seed: Any) -> dict[str, Any]:
    return dict(zip(("seed", "seed2"), get_seed(seed), strict=True), deterministic=True) if seed else {}


def fractional_max_pool(
    value: Any,
    pooling_ratio: Any,
    pseudo_random: bool = False,
    overlapping: bool = False,
    seed: Any = 0,
    name: str | None = None,
) -> Pooled:
    """The maxima of random windows, which are the same at every call if `seed` is not 0."""
    return max_pool_with_seeds(value, pooling_ratio, pseudo_random, overlapping, **_seeds(seed), name=name)


def fractional_avg_pool(
    value: Any,
    pooling_ratio: Any,
    pseudo_random: bool = False,
    overlapping: bool = False,
    seed: Any = 0,
    name: str | None = None,
) -> Pooled:
    """The means of random windows, which are the same at every call if `seed` is not 0."""
    return avg_pool_with_seeds(value, pooling_ratio, pseudo_random, overlapping, **_seeds(seed), name=name)
