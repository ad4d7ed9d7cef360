"""Ops that search sorted rows."""

from __future__ import annotations

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.op import Array, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.batching import batch_by_rows
from tensorbrook.ops.shaping import index_dtype
from tensorbrook.prim import Value


def _search(sorted_inputs: NDArray, values: NDArray, *, after_equals: bool) -> NDArray:
    result = np.empty(values.shape, np.int64)
    for row, (sequence, wanted) in enumerate(zip(sorted_inputs, values, strict=True)):
        result[row] = sequence.searchsorted(wanted, "right" if after_equals else "left")
    return result


@op("LowerBound", dtypes.REALS, widens=True)
def lower_bound(sorted_inputs: Array, values: Array, *, out_type: DType = dtypes.int32) -> Array:
    """For each value, how many elements of its row of `sorted_inputs` are less."""
    return _search(sorted_inputs, values, after_equals=False)


@op("UpperBound", dtypes.REALS, widens=True)
def upper_bound(sorted_inputs: Array, values: Array, *, out_type: DType = dtypes.int32) -> Array:
    """For each value, how many elements of its row of `sorted_inputs` are less or equal."""
    return _search(sorted_inputs, values, after_equals=True)


@lower_bound.shape_rule
@upper_bound.shape_rule
def bound_shape(sorted_inputs: TensorType, values: TensorType, *, out_type: DType) -> TensorType:
    dims = shapes.with_rank(values.dims, 2, "values")
    shapes.merge(shapes.with_rank(sorted_inputs.dims, 2, "sorted_inputs")[:1], dims[:1], "the numbers of rows")
    return TensorType(index_dtype(out_type), dims)


def _is_less(x: Value, y: Value) -> Value:
    """As NumPy sorts: NaN is highest."""
    return (x < y) | (prim.equal(x, x) & prim.not_equal(y, y))


def _bisected(rows: Value, values: Value, out_type: DType, *, after_equals: bool) -> Value:
    """A binary search without branches: each step adds the next bit to the count, if that many elements come first."""
    length, count = rows.shape[1], prim.full(values.shape, 0, dtypes.int64)
    for bit in reversed(range(length.bit_length())):
        more = count + (1 << bit)
        last = prim.gather(rows, more - 1, 1, 1)
        comes_first = ~_is_less(values, last) if after_equals else _is_less(last, values)
        count = prim.select(comes_first & (more <= length), more, count)
    return prim.cast(count, out_type)


@lower_bound.lowering
def lower_lower_bound(sorted_inputs: Value, values: Value, *, out_type: DType) -> Value:
    return _bisected(sorted_inputs, values, out_type, after_equals=False)


@upper_bound.lowering
def lower_upper_bound(sorted_inputs: Value, values: Value, *, out_type: DType) -> Value:
    return _bisected(sorted_inputs, values, out_type, after_equals=True)


batch_by_rows(lower_bound, upper_bound)
