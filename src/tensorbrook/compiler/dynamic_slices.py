"""Lowerings for slices whose shape is static and whose position is not, such as `x[t]` in a loop.

A rule gets a static operand as `Bounds`, since only some of it may be known.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.op import Op
from tensorbrook.core.shapes import Dims, Partial, Shape
from tensorbrook.ops import rows
from tensorbrook.ops.accumulation import add_to_slice
from tensorbrook.ops.resources import resource_strided_slice_assign
from tensorbrook.ops.slicing import Masks, select_block, slice_, strided_slice, strided_slice_grad, subscript
from tensorbrook.prim import Cell, Value
from tensorbrook.prim.movement import copy


class Bounds(NamedTuple):
    """A vector of integers: what is known of it now, and all of it when the program runs."""

    known: Partial
    value: Value

    def item(self, at: int) -> Value:
        """One element, as an int64 scalar."""
        return prim.cast(prim.reshape(prim.slice_(self.value, [range(at, at + 1)]), ()), dtypes.int64)


class _Window(NamedTuple):
    """Consecutive indices along an axis, which have been checked."""

    start: Value
    length: int


class _Block(NamedTuple):
    """What a slice takes of each axis, and the slice's shape."""

    taken: list[range | _Window]
    dims: Shape


def _block(
    shape: Shape, begin: Bounds, end: Bounds, strides: Bounds, masks: Masks, given: Dims = None
) -> _Block | None:
    """A range whose bounds are not known needs the slice's shape to be `given`."""
    ranges, dims = select_block(shape, begin.known, end.known, strides.known, masks)
    merged = shapes.merge(dims, given)
    if not shapes.is_known(merged) or not shapes.is_known(strides.known):
        return None
    lengths = (length for length, dim in zip(merged, dims, strict=True) if dim is None)
    items = enumerate(subscript(begin.known, end.known, strides.known, masks))
    moving = (at for at, item in items if isinstance(item, tuple))
    taken: list[range | _Window] = []
    for kept, size in zip(ranges, shape, strict=True):
        if kept is not None:
            taken.append(kept)
        elif masks.shrink_axis_mask >> (at := next(moving)) & 1:
            taken.append(_Window(rows.checked_indices(_wrapped(begin.item(at), size), size), 1))
        elif strides.known[at] == 1:
            start = prim.full((), 0, dtypes.int64) if masks.begin_mask >> at & 1 else _clamped(begin.item(at), size)
            stop = size if masks.end_mask >> at & 1 else _clamped(end.item(at), size)
            taken.append(_Window(start, length := next(lengths)))
            prim.check(prim.equal(prim.maximum(stop - start, 0), length))
            if length > size:
                return None
        else:
            return None
    return _Block(taken, merged)


def _clamped(bound: Value, size: int) -> Value:
    return prim.minimum(prim.maximum(_wrapped(bound, size), 0), size)


def _wrapped(index: Value, size: int) -> Value:
    return prim.select(index < 0, index + size, index)


def _read(input: Value, begin: Bounds, end: Bounds, strides: Bounds, **masks: int) -> Any:
    block = _block(input.shape, begin, end, strides, Masks(**masks))
    if block is None:
        return NotImplemented
    pairs = zip(block.taken, input.shape, strict=True)
    x = prim.slice_(input, [kept if isinstance(kept, range) else range(size) for kept, size in pairs])
    for axis, kept in reversed(list(enumerate(block.taken))):
        x = x if isinstance(kept, range) else prim.gather(x, kept.start, axis)
    return prim.reshape(x, block.dims)


def _updated(function: str, base: Value, block: _Block | None, value: Value) -> Any:
    if block is None:
        return NotImplemented
    is_whole = [
        isinstance(kept, range) and kept == range(size) for kept, size in zip(block.taken, base.shape, strict=True)
    ]
    depth = max((axis + 1 for axis, whole in enumerate(is_whole) if not whole), default=0)
    outer, inner, taken = base.shape[:depth], base.shape[depth:], block.taken[:depth]
    if not base.size:
        return base
    numbers = prim.reshape(prim.iota([math.prod(outer)], 0, dtypes.int64), outer)
    numbers = prim.slice_(numbers, [kept if isinstance(kept, range) else range(kept.length) for kept in taken])
    for kept, stride in zip(taken, prim.Layout.dense(outer).strides, strict=True):
        numbers = numbers if isinstance(kept, range) else numbers + kept.start * stride
    spread = prim.broadcast_to(value, (1,) * (value.ndim - len(block.dims)) + block.dims)
    updates = prim.reshape(spread, numbers.shape + inner)
    result = rows.updated_rows(function, prim.reshape(base, (math.prod(outer), *inner)), numbers, updates)
    return result if result is NotImplemented else prim.reshape(result, base.shape)


def _among_zeros(shape: Bounds, begin: Bounds, end: Bounds, strides: Bounds, dy: Value, **masks: int) -> Any:
    block = _block(shape.known, begin, end, strides, Masks(**masks), dy.shape)
    return _updated("replace", prim.full(shape.known, 0, dy.dtype), block, dy)


def _add(
    total: Value, begin: Bounds, end: Bounds, strides: Bounds, value: Value, *, masks: Masks, in_place: bool
) -> Any:
    return (
        NotImplemented
        if in_place
        else _updated("add", total, _block(total.shape, begin, end, strides, masks, value.shape), value)
    )


def _assign(ref: Cell, begin: Bounds, end: Bounds, strides: Bounds, value: Value, **masks: int) -> Any:
    result = _updated("replace", ref.value, _block(ref.value.shape, begin, end, strides, Masks(**masks)), copy(value))
    if result is NotImplemented:
        return result
    ref.value = result
    return None


def _read_box(input: Value, begin: Bounds, size: Bounds) -> Any:
    if not shapes.is_known(size.known):
        return NotImplemented
    starts = list(zip(begin.known, size.known, input.shape, strict=True))
    x = prim.slice_(
        input, [range(dim) if at is None else range(at, dim if n == -1 else at + n) for at, n, dim in starts]
    )
    for axis, (at, count, dim) in enumerate(starts):
        if at is None:
            start = rows.checked_indices(begin.item(axis), dim - count + 1)
            x = prim.gather(x, start + prim.iota([count], 0, dtypes.int64), axis)
    return x


RULES: dict[Op, Callable[..., Any]] = {
    strided_slice: _read,
    strided_slice_grad: _among_zeros,
    add_to_slice: _add,
    resource_strided_slice_assign: _assign,
    slice_: _read_box,
}
