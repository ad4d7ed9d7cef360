"""Reductions and contractions, each built in the form that reads memory in order."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.prim.layout import Layout, common_shape
from tensorbrook.prim.movement import broadcast_to, full, reshape, source_of, transpose, without_reshape
from tensorbrook.prim.values import Accumulate, Contract, Iota, Literal, ReduceRows, Value, View

LONGEST_ROW = 1 << 14  # longer rows are split, for parallelism and for accuracy
_FEW = 32  # this few elements to a result are gathered, wherever they lie
_FEW_ROWS = 4
_SUM_SLICES = 16  # how many ways a long sum with a small result is split


def identity(function: str, dtype: DType) -> Any:
    """The result of reducing nothing."""
    if function in ("maximum", "minimum"):
        lowest, highest = (-np.inf, np.inf) if dtype.is_floating else (dtype.min, dtype.max)
        return lowest if function == "maximum" else highest
    return {"add": 0, "multiply": 1, "or": False, "and": True}[function]


def reduce(function: str, x: Value, axes: Collection[int], *, keepdims: bool = False) -> Value:
    """Combine along `axes` by "add", "multiply", "maximum", "minimum" or, for bools, "and" or "or"."""
    if x.dtype in dtypes.HALVES:
        raise TypeError(f"There is no primitive reduction for {x.dtype.name}")
    axes = sorted({axis % x.ndim for axis in axes})
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    padded = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    shape = padded if keepdims else tuple(x.shape[axis] for axis in kept)
    if x.size == 0:
        return full(shape, identity(function, x.dtype), x.dtype)
    count = x.size // math.prod(shape)
    if count == 1:
        return reshape(x, shape)
    rows = transpose(x, kept + axes)
    layout = source_of(rows)[1]
    in_order = layout == source_of(x)[1].coalesced() or layout.strides[-1:] == (1,)
    if count <= _FEW or (in_order and count <= LONGEST_ROW):
        return ReduceRows(x.dtype, shape, (without_reshape(rows),), function)
    targets = Layout(x.shape, tuple(0 if size == 1 else stride for size, stride in Layout.dense(padded).axes))
    return Accumulate(x.dtype, shape, (without_reshape(x),), function, targets.coalesced())


def contract(a: Value, b: Value, summed: int) -> Value:
    """The sum of `a * b` over the last `summed` axes, with broadcasting: a matmul or convolution, given views."""
    domain = np.broadcast_shapes(a.shape, b.shape)
    shape = domain[: len(domain) - summed]
    depth = math.prod(domain[len(shape) :])
    if 0 in domain:
        return full(shape, 0, a.dtype)
    wide_a, wide_b = broadcast_to(a, domain), broadcast_to(b, domain)
    if depth > 1 and a.dtype in (dtypes.float32, dtypes.float64):
        tiled = _tiled(wide_a, wide_b, depth)
        if tiled is not None:
            return reshape(tiled, shape)
    return reduce("add", wide_a * wide_b, range(len(shape), len(domain)))


def _tiled(a: Value, b: Value, depth: int) -> Value | None:
    """A `Contract`, if one operand is the same along the result's last axis, so that a tile can reuse it."""
    if not (isinstance(a, View) or isinstance(b, View)):
        return None
    (first, left), (second, right) = source_of(a), source_of(b)
    domain = common_shape(a.size, left.cuts | right.cuts | {depth})
    if domain is None:
        return None
    fitted_left, fitted_right = left.refitted(domain), right.refitted(domain)
    assert fitted_left is not None and fitted_right is not None
    left, right = fitted_left, fitted_right
    kept = next(axis for axis in range(len(domain)) if math.prod(domain[axis:]) == depth)
    if kept and left.strides[kept - 1]:
        (first, left), (second, right) = (second, right), (first, left)
    if not kept or left.strides[kept - 1] or isinstance(first, Literal | Iota) or isinstance(second, Literal | Iota):
        return None
    rows = math.prod(size for size, stride in right.axes[:kept] if stride == 0)
    if rows <= 2 and right.strides[kept - 1] != 1 and left.strides[-1] == right.strides[-1] == 1 and depth > _FEW:
        return None  # plain dot products: repacking the operand would cost more than multiplying it
    return _split_sum(Contract(a.dtype, domain[:kept], (first, second), left, right, len(domain) - kept), rows, depth)


def _split_sum(whole: Contract, rows: int, depth: int) -> Value:
    """Sum slices apart when the result is small, so that threads share the work and each reads only its slice."""
    kept = whole.ndim
    if rows <= _FEW_ROWS and whole.right.strides[kept - 1] == 1:  # reading the right operand is then all the work
        most = min(depth // 32, whole.size // rows * depth >> 17)
    else:
        # A weight gradient sums across its operands' rows. Any other product shares out well unless it is tiny.
        is_long = 2 * depth >= whole.size if whole.left.strides[-1] == 1 else depth * depth >= 64 * whole.size
        most = min(depth // 256, whole.size * depth >> 20) if is_long else 1
    counts = range(1, max(min(most, _SUM_SLICES, (1 << 20) // whole.size), 1) + 1)
    cuts = ((count, axis) for axis in range(kept, len(whole.left.shape)) for count in counts)
    # An outer axis makes the better slices, so an inner one must offer over twice as many.
    slices, cut = max(
        ((count, axis) for count, axis in cuts if whole.left.shape[axis] % count == 0),
        key=lambda cut: cut[0] / 2.5 ** cut[1],
    )
    if slices == 1:
        return whole

    def sliced(layout: Layout) -> Layout:
        axes = layout.axes
        size, stride = axes[cut]
        axes[cut] = (size // slices, stride)
        return Layout.of([(slices, stride * size // slices), *axes], layout.offset)

    shape = (slices, *whole.shape)
    parts = Contract(whole.dtype, shape, whole.operands, sliced(whole.left), sliced(whole.right), whole.summed)
    return reduce("add", parts, [0])
