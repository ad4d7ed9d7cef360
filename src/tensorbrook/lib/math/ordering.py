"""Functions that depend on the order of elements along an axis: running totals, and the places of extremes."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

from tensorbrook.core import dtypes
from tensorbrook.core.overloads import overloadable
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import ranking, reductions, scans, shaping


class TopKV2(NamedTuple):
    """The result of `top_k`."""

    values: Tensor
    indices: Tensor


@overloadable
def cumsum(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None) -> Tensor:
    """The running sum along `axis`, from the end if `reverse`. If `exclusive`, it stops before each element."""
    return scans.cumsum(x, axis, exclusive=bool(exclusive), reverse=bool(reverse), name=name)


def cumprod(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None) -> Tensor:
    """The running product along `axis`, from the end if `reverse`. If `exclusive`, it stops before each element."""
    return scans.cumprod(x, axis, exclusive=bool(exclusive), reverse=bool(reverse), name=name)


def argmax(input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
    """The index of the first largest element along `axis`, by default axis 0."""
    return ranking.arg_max(input, 0 if axis is None else axis, output_type=dtypes.as_dtype(output_type), name=name)


def argmin(input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
    """The index of the first smallest element along `axis`, by default axis 0."""
    return ranking.arg_min(input, 0 if axis is None else axis, output_type=dtypes.as_dtype(output_type), name=name)


def top_k(
    input: Any, k: Any = 1, sorted: bool = True, index_type: Any = dtypes.int32, name: str | None = None
) -> TopKV2:
    """The `k` largest elements along the last axis, and their indices. Of equal elements, the first comes first."""
    return TopKV2(*ranking.top_k.results(input, k, sorted=sorted, index_type=dtypes.as_dtype(index_type), name=name))


def cumulative_logsumexp(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """`log(cumsum(exp(x)))`, without overflow."""
    return scans.cumulative_logsumexp(x, axis, exclusive=bool(exclusive), reverse=bool(reverse), name=name)


def _neighbours(x: Any) -> tuple[Tensor, Tensor]:
    flat = shaping.reshape(x, [-1])
    if not flat.dtype.is_numeric:
        raise TypeError(f"`x` must be numbers, got {flat.dtype.name}")
    return flat[:-1], flat[1:]


def is_non_decreasing(x: Any, name: str | None = None) -> Tensor:
    """Whether no element, in row-major order, is less than the one before."""
    return reductions.all_(operator.le(*_neighbours(x)), 0, name=name)


def is_strictly_increasing(x: Any, name: str | None = None) -> Tensor:
    """Whether every element, in row-major order, is greater than the one before."""
    return reductions.all_(operator.lt(*_neighbours(x)), 0, name=name)
