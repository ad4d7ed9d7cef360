"""Functions that depend on the order of elements along an axis: running totals, and the places of extremes."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorbrook.core import dtypes
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import ranking, scans


class TopKV2(NamedTuple):
    """The result of `top_k`."""

    values: Tensor
    indices: Tensor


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
