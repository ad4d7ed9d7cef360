"""Primitives that move data. Views cost nothing: they compose, and end up as the strides of a load."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.prim.layout import Layout
from tensorbrook.prim.values import Assemble, Iota, Literal, Map, Place, Scatter, Take, Value, View


def full(shape: Sequence[int], number: Any, dtype: DType) -> Value:
    """`number` in every element."""
    return Literal(dtype, tuple(shape), (), np.asarray(number).astype(dtype.numpy).tobytes())


def source_of(x: Value) -> tuple[Value, Layout]:
    """The value that `x` views, or else `x`, and where in it the elements of `x` are."""
    return (x.operands[0], x.layout) if isinstance(x, View) else (x, Layout.dense((x.size,)))


def without_reshape(x: Value) -> Value:
    """The value of which `x` is just a reshape, or else `x`."""
    source, layout = source_of(x)
    return source if source.size == x.size and layout.is_dense else x


def copy(x: Value) -> Value:
    """A value that can have a buffer of its own."""
    return Map(x.dtype, x.shape, (without_reshape(x),), "copy")


def view(x: Value, layout: Layout) -> Value:
    """The elements of `x` at the row-major positions that `layout` gives, in the shape of `layout`."""
    shape = layout.shape
    if layout.size == 0:
        return full(shape, 0, x.dtype)
    low, high = layout.extent
    if low < 0 or high >= x.size:
        raise ValueError(f"The view {layout} reaches outside an array of {x.size} elements")
    if isinstance(x, Literal):
        return Literal(x.dtype, shape, (), x.data)
    if isinstance(x, Iota | View):
        is_reshape = layout.size == x.size and layout.is_dense
        composed = x.layout if is_reshape else x.layout.after(layout)
        if composed is not None:
            return type(x)(x.dtype, shape, x.operands, composed.coalesced())
        x = copy(x)
    return View(x.dtype, shape, (x,), layout.coalesced())


def reshape(x: Value, shape: Sequence[int]) -> Value:
    """The same elements in another shape."""
    if math.prod(shape) != x.size:
        raise ValueError(f"Cannot reshape {x.shape} to {shape}")
    return x if x.shape == tuple(shape) else view(x, Layout.dense(shape))


def transpose(x: Value, perm: Sequence[int]) -> Value:
    """`x` with its axes in another order."""
    return view(x, Layout.dense(x.shape).permuted(perm))


def slice_(x: Value, ranges: Sequence[range]) -> Value:
    """One range of indices, of any step, along each axis."""
    return view(x, Layout.dense(x.shape).sliced(ranges))


def broadcast_to(x: Value, shape: Sequence[int]) -> Value:
    """`x` repeated along new leading axes and axes of length 1."""
    if x.shape == tuple(shape):
        return x
    axes = Layout.dense((1,) * (len(shape) - x.ndim) + x.shape).axes
    if any(size not in (1, wanted) for (size, _), wanted in zip(axes, shape, strict=True)):
        raise ValueError(f"Cannot broadcast {x.shape} to {shape}")
    return view(x, Layout(tuple(shape), tuple(0 if size == 1 else stride for size, stride in axes)))


def assemble(shape: Sequence[int], pieces: Sequence[tuple[Value, Sequence[range]]]) -> Value:
    """An array made of pieces, each with the range that it takes along each axis. They must cover it exactly once."""
    whole, dtype = Layout.dense(shape), pieces[0][0].dtype
    layouts = [(x, whole.sliced(ranges)) for x, ranges in pieces if x.size]
    if sum(x.size for x, _ in layouts) != whole.size or any(
        x.size != layout.size or layout.extent[0] < 0 or layout.extent[1] >= whole.size for x, layout in layouts
    ):
        raise ValueError(f"The pieces do not cover an array of shape {shape}")
    if not layouts:
        return full(shape, 0, dtype)
    if layouts[0][0].size == whole.size and layouts[0][1].is_dense:
        return reshape(layouts[0][0], shape)
    places = (Place(dtype, x.shape, (without_reshape(x),), layout.coalesced()) for x, layout in layouts)
    return Assemble(dtype, whole.shape, tuple(places))


def concatenate(values: Sequence[Value], axis: int) -> Value:
    """The values side by side along `axis`."""
    pieces, end = [], 0
    for x in values:
        ranges = [range(size) for size in x.shape]
        ranges[axis] = range(end, end := end + x.shape[axis])
        pieces.append((x, ranges))
    shape = list(values[0].shape)
    shape[axis] = end
    return assemble(shape, pieces)


def pad(x: Value, widths: Sequence[Sequence[int]], fill: Any = 0) -> Value:
    """`x` with a border of `fill`, a number or a scalar value. A negative width crops."""
    shape = [size + before + after for size, (before, after) in zip(x.shape, widths, strict=True)]
    fill = fill if isinstance(fill, Value) else full((), fill, x.dtype)
    kept = [
        range(max(-before, 0), size - max(-after, 0)) for size, (before, after) in zip(x.shape, widths, strict=True)
    ]
    if not all(kept):
        return broadcast_to(fill, shape)
    inside = [range(max(before, 0), max(before, 0) + len(part)) for part, (before, _) in zip(kept, widths, strict=True)]
    pieces = [(slice_(x, kept), inside)]
    for axis, middle in enumerate(inside):
        for border in (range(middle.start), range(middle.stop, shape[axis])):
            ranges = [*inside[:axis], border, *map(range, shape[axis + 1 :])]
            pieces.append((broadcast_to(fill, [len(part) for part in ranges]), ranges))
    return assemble(shape, pieces)


def _as_int64(x: Value) -> Value:
    return x if x.dtype is dtypes.int64 else Map(dtypes.int64, x.shape, (without_reshape(x),), "cast")


def gather(x: Value, indices: Value, axis: int = 0, batch_dims: int = 0) -> Value:
    """As `tf.gather`. Indices are clamped, so memory is safe; pair it with `check` to refuse those out of range."""
    shape = (*x.shape[:axis], *indices.shape[batch_dims:], *x.shape[axis + 1 :])
    if x.size == 0 or indices.size == 0:
        return full(shape, 0, x.dtype)
    source, layout = source_of(x)
    strided = layout.refitted(x.shape)
    if strided is None or isinstance(source, Iota | Literal):
        source, strided = copy(x), Layout.dense(x.shape)
    picked, after = indices.ndim - batch_dims, x.ndim - axis - 1
    clamped = Map(dtypes.int64, indices.shape, (_as_int64(indices), full(indices.shape, 0, dtypes.int64)), "maximum")
    clamped = Map(
        dtypes.int64, indices.shape, (clamped, full(indices.shape, x.shape[axis] - 1, dtypes.int64)), "minimum"
    )
    spread = (*indices.shape[:batch_dims], *(1,) * (axis - batch_dims), *indices.shape[batch_dims:], *(1,) * after)
    shift = broadcast_to(reshape(clamped * strided.strides[axis], spread), shape)
    rest = Layout(shape, (*strided.strides[:axis], *(0,) * picked, *strided.strides[axis + 1 :]), strided.offset)
    return Take(x.dtype, shape, (source, without_reshape(shift)), rest.coalesced())


def scatter(function: str, base: Value, rows: Value, updates: Value) -> Value:
    """`base` after `base[rows[i]] = function(base[rows[i]], updates[i])` for each i in turn.

    `function` is a binary function of `map_`, or "replace". `updates` has the shape `rows.shape + base.shape[1:]`.
    Rows out of range are skipped, so memory is safe; pair it with `check` to refuse them.
    """
    if base.size == 0 or rows.size == 0:
        return base
    if updates.size * base.shape[0] != rows.size * base.size:
        raise ValueError(f"Cannot scatter {updates.shape} to rows {rows.shape} of {base.shape}")
    operands = (base, _as_int64(rows), updates)
    return Scatter(base.dtype, base.shape, tuple(map(without_reshape, operands)), function, base.size // base.shape[0])
