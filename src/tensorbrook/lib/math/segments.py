"""Combining the slices of a tensor that have the same id."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.op import Op
from tensorbrook.core.overloads import overloadable
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.debugging import assert_less_equal
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.naming import names_result
from tensorbrook.ops import (
    arithmetic,
    comparison,
    filling,
    joining,
    powers,
    reductions,
    rounding,
    scattering,
    segments,
    shaping,
)
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.statics import as_indices, as_int32, joined
from tensorbrook.prim.reduction import identity


@overloadable
def unsorted_segment_max(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """Row i is the maximum of the slices of `data` whose id is i, or the lowest finite value if there are none."""
    return segments.unsorted_segment_max(data, segment_ids, num_segments, name=name)


@overloadable
def unsorted_segment_min(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """Row i is the minimum of the slices of `data` whose id is i, or the highest finite value if there are none."""
    return segments.unsorted_segment_min(data, segment_ids, num_segments, name=name)


@overloadable
def unsorted_segment_prod(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """Row i is the product of the slices of `data` whose id is i. Slices with negative ids are dropped."""
    return segments.unsorted_segment_prod(data, segment_ids, num_segments, name=name)


@overloadable
@names_result
def unsorted_segment_mean(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """Row i is the mean of the slices of `data` whose id is i, or 0 if there are none. Integers give floats."""
    data = convert(data)
    total, count = _sum_and_count(data, segment_ids, num_segments, _summed_as(data.dtype))
    return _narrowed(total / count, data.dtype)


@overloadable
@names_result
def unsorted_segment_sqrt_n(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """Row i is the sum of the slices of `data` whose id is i, over the square root of their number."""
    data = convert(data)
    total, count = _sum_and_count(data, segment_ids, num_segments, _summed_as(data.dtype))
    return _narrowed(total / powers.sqrt(count), data.dtype)


def _summed_as(dtype: DType) -> DType:
    return dtypes.float32 if dtype in dtypes.HALVES else dtype


def _narrowed(x: Tensor, dtype: DType) -> Tensor:
    return convert(cast(x, dtype)) if dtype in dtypes.HALVES else x


def _sum_and_count(data: Tensor, ids: Any, number: Any, dtype: DType) -> tuple[Tensor, Tensor]:
    """The sums, and what to divide them by: the sizes of the segments, or 1 for an empty one."""
    total = scattering.unsorted_segment_sum(cast(data, dtype), ids, number)
    return total, cast(comparison.maximum(_sizes(ids, number, total), 1), dtype)


def _sizes(ids: Any, number: Any, rows: Tensor) -> Tensor:
    """How many slices each segment has, in a shape that broadcasts against `rows`."""
    ones = filling.fill(shape_of(as_indices(ids)), 1)
    trailing = filling.ones_like(shaping.shape(rows)[1:]) if rows.dims is None else [1] * (len(rows.dims) - 1)
    return shaping.reshape(scattering.unsorted_segment_sum(ones, ids, number), joined([as_int32(number)], trailing))


def _sorted_ids(segment_ids: Any) -> tuple[Tensor, Tensor]:
    """The checked ids, and how many segments they make. Constant ids give a constant number, and so compile."""
    ids = shaping.ensure_shape(as_indices(segment_ids), shape=(None,))
    assert_less_equal(joining.concat([[0], ids], 0)[:-1], ids, "segment_ids must be sorted, and not negative.")
    return ids, reductions.max_(joining.concat([[0], ids + 1], 0), 0)


def segment_sum(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """Row i is the sum of the rows of `data` whose id is i. The ids must be sorted."""
    return scattering.unsorted_segment_sum(data, *_sorted_ids(segment_ids), name=name)


def segment_prod(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """Row i is the product of the rows of `data` whose id is i. The ids must be sorted."""
    return segments.unsorted_segment_prod(data, *_sorted_ids(segment_ids), name=name)


@names_result
def segment_mean(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """Row i is the mean of the rows of `data` whose id is i, or 0. The ids must be sorted. Integers round to zero."""
    data = convert(data)
    is_narrow = data.dtype.is_integer and data.dtype.size < 8
    wide = dtypes.int64 if is_narrow else _summed_as(data.dtype)
    divide = rounding.truncate_div if data.dtype.is_integer else arithmetic.real_div
    return convert(cast(divide(*_sum_and_count(data, *_sorted_ids(segment_ids), wide)), data.dtype))


def segment_max(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """Row i is the maximum of the rows of `data` whose id is i, or 0 if there are none. The ids must be sorted."""
    return _extreme(scattering.tensor_scatter_max, "maximum", convert(data), segment_ids, name)


def segment_min(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """Row i is the minimum of the rows of `data` whose id is i, or 0 if there are none. The ids must be sorted."""
    return _extreme(scattering.tensor_scatter_min, "minimum", convert(data), segment_ids, name)


def _extreme(scatter: Op, function: str, data: Tensor, segment_ids: Any, name: str | None) -> Tensor:
    """Unlike the unsorted ops, this starts from an infinity, which a segment can therefore keep."""
    ids, number = _sorted_ids(segment_ids)
    start = convert(identity(function, data.dtype), data.dtype)
    found = scatter(filling.fill(joined([as_int32(number)], shape_of(data)[1:]), start), ids[:, None], data)
    return comparison.select(_sizes(ids, number, found) > 0, found, 0, name=name)
