"""Ops that combine the slices that have the same id, and that count ids. `scattering` has their sum."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Indices, Op, Static, op
from tensorbrook.core.shapes import Partial, TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.casts import cast
from tensorbrook.ops.comparison import select
from tensorbrook.ops.families import conjugated, shape_of
from tensorbrook.ops.filling import range_
from tensorbrook.ops.rows import check_indices, update_rows
from tensorbrook.ops.scattering import (
    batch_segments,
    unsorted_segment_sum,
    unsorted_segment_sum_gradient,
    unsorted_segment_sum_shape,
)
from tensorbrook.ops.shaping import reshape
from tensorbrook.ops.statics import Vector, as_scalar, product
from tensorbrook.prim import Value

_spread = unsorted_segment_sum_gradient  # each slice's row of a result, or zeros if the slice was dropped


def _unsorted_segment(name: str, function: str, allowed: frozenset[DType]) -> Op:
    def start(dtype: DType) -> Any:
        return 1 if function == "multiply" else dtype.min if function == "maximum" else dtype.max

    def kernel(data: Array, segment_ids: Indices, num_segments: Static) -> Array:
        """Row i combines the slices of `data` whose id is i. Slices with negative ids are dropped."""
        shape = (num_segments, *data.shape[segment_ids.ndim :])
        result = np.full(shape, start(dtypes.FROM_NUMPY[data.dtype]), data.dtype)
        kept = segment_ids >= 0
        if not kept.all():
            data, segment_ids = data[kept], segment_ids[kept]
        check_indices(segment_ids, num_segments, "segment_ids")
        update_rows(function, result, segment_ids, data)
        return result

    def lowering(data: Value, segment_ids: Value, num_segments: int) -> Value:
        rows, wide = prim.cast(segment_ids, dtypes.int64), dtypes.float32 if data.dtype in dtypes.HALVES else data.dtype
        prim.check(rows < num_segments)
        base = prim.full((num_segments, *data.shape[rows.ndim :]), start(data.dtype), wide)
        return prim.cast(prim.scatter(function, base, rows, prim.cast(data, wide)), data.dtype)

    kernel.__name__ = f"unsorted_segment_{name.lower()}"
    # An extreme is not widened, since float32's lowest value would turn into a half's infinity.
    defined = Op(f"UnsortedSegment{name}", kernel, dtypes=allowed, widens=function == "multiply")
    defined.shape_rule(unsorted_segment_sum_shape)
    defined.lowering(lowering)
    defined.batching(functools.partial(batch_segments, defined))
    return defined


unsorted_segment_max = _unsorted_segment("Max", "maximum", dtypes.REALS)
unsorted_segment_min = _unsorted_segment("Min", "minimum", dtypes.REALS)
unsorted_segment_prod = _unsorted_segment("Prod", "multiply", dtypes.NUMBERS)


@unsorted_segment_max.gradient
@unsorted_segment_min.gradient
def extreme_gradient(dy: Tensor, data: Tensor, segment_ids: Tensor, num_segments: Static, result: Tensor) -> Tensor:
    """Elements that tie share the gradient equally."""
    is_chosen = data == _spread(result, segment_ids)
    ties = unsorted_segment_sum(cast(is_chosen, DstT=dy.dtype), segment_ids, num_segments)
    return select(is_chosen, _spread(dy / select(ties > 0, ties, 1), segment_ids), 0)


@unsorted_segment_prod.gradient
def product_gradient(dy: Tensor, data: Tensor, segment_ids: Tensor, num_segments: Static) -> Tensor:
    """Each element's factor is the product of the others. Zeros are counted apart, since they cannot be divided by."""
    is_zero = data == 0
    nonzero, flags = select(is_zero, 1, data), cast(is_zero, DstT=dtypes.int32)
    others = _spread(unsorted_segment_prod(nonzero, segment_ids, num_segments), segment_ids) / nonzero
    zeros = _spread(unsorted_segment_sum(flags, segment_ids, num_segments), segment_ids) - flags
    return _spread(dy, segment_ids) * conjugated(select(zeros > 0, 0, others))


@op("DenseBincount", dtypes.NUMBERS, widens=True)
def dense_bincount(input: Indices, size: Static, weights: Array, *, binary_output: bool = False) -> Array:
    """The weight in each row of each number below `size`. With empty `weights`, each occurrence counts as 1."""
    if input.size and input.min() < 0:
        raise OperandError(f"the numbers to count must not be negative, got {input.min()}")
    rows = len(input) if input.ndim == 2 else 1
    bins = np.minimum(input.astype(np.int64, copy=False), size)  # the last bin of a row takes what is left out
    bins = (bins + np.arange(rows)[:, None] * (size + 1) if rows > 1 else bins).ravel()
    if binary_output or not weights.size:
        totals = np.bincount(bins, minlength=rows * (size + 1))
    else:
        totals = np.zeros(rows * (size + 1), weights.dtype)
        np.add.at(totals, bins, weights.ravel())
    totals = totals.reshape(*input.shape[:-1], size + 1)[..., :size]
    return totals > 0 if binary_output else totals


@dense_bincount.shape_rule
def dense_bincount_shape(input: TensorType, size: Partial, weights: TensorType, *, binary_output: bool) -> TensorType:
    shapes.as_dims(as_scalar(size, "size"), "size")
    if (input.rank or 0) > 2:
        raise OperandError(f"the input must have rank 2 or less, got shape {shapes.show(input.dims)}")
    if shapes.size_of(weights.dims):
        shapes.merge(input.dims, weights.dims, "the shapes of the input and the weights")
    return TensorType(weights.dtype, None if input.dims is None else (*input.dims[:-1], size))


@dense_bincount.gradient_for("weights")
def bincount_gradient(dy: Tensor, input: Tensor, size: Static, weights_shape: Vector, binary_output: bool) -> Any:
    if binary_output:
        return None
    shape, width = shape_of(input), cast(size, DstT=dtypes.int64)
    rows = product(shape[:-1])
    bins = reshape(cast(input, DstT=dtypes.int64), [rows, product(shape[-1:])])
    places = select(bins < width, bins + range_(0, rows, 1, Tidx=dtypes.int64)[:, None] * width, -1)
    return reshape(_spread(reshape(dy, [-1]), reshape(places, [-1]))[: product(weights_shape)], weights_shape)


@dense_bincount.lowering
def lower_dense_bincount(input: Value, size: int, weights: Value, *, binary_output: bool) -> Value:
    bins, shape = prim.cast(input, dtypes.int64), (*input.shape[:-1], size)
    prim.check(bins >= 0)
    starts = prim.iota(input.shape, 0, dtypes.int64) * size if input.ndim == 2 else 0
    terms = prim.full(input.shape, 1, dtypes.int64) if binary_output or not weights.size else weights
    base = prim.full((shapes.size_of(shape) or 0,), 0, terms.dtype)
    totals = prim.reshape(prim.scatter("add", base, prim.select(bins < size, bins + starts, -1), terms), shape)
    return prim.cast(prim.minimum(totals, 1) if binary_output else totals, weights.dtype)
