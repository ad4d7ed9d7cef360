"""`x[i * n : (i + 1) * n]` has a static shape, if one may guess that it lies inside `x`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tensorbrook.control.counters import as_offset, integer
from tensorbrook.core import shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.graph import SymbolicTensor
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.arithmetic import mul
from tensorbrook.ops.checks import assert_
from tensorbrook.ops.joining import pack
from tensorbrook.ops.slicing import Masks, select_block, slice_, strided_slice, subscript
from tensorbrook.trace.known_values import partial_value


def as_windows(inputs: Sequence[SymbolicTensor], attrs: Mapping[str, Any]) -> Tensor | None:
    """A strided slice as one that fails where it would be cut short, if its bounds move together."""
    (x, begin, end, _), masks = inputs, Masks(**attrs)
    first_known, last_known, strides = map(partial_value, inputs[1:])
    ranges, dims = select_block(x.dims, first_known, last_known, strides, masks)
    if not shapes.is_known(x.dims) or shapes.is_known(dims) or begin.node.op is not pack or end.node.op is not pack:
        return None
    moving = [
        (at, item)
        for at, item in enumerate(subscript(first_known, last_known, strides, masks))
        if isinstance(item, tuple)
    ]
    starts: list[Tensor] = [convert(0, begin.dtype)] * len(x.dims)
    sizes, windows, done = list(x.dims), [], 0
    for (at, (is_slice,)), axis in zip(moving, (axis for axis, kept in enumerate(ranges) if kept is None), strict=True):
        if is_slice:
            (base, scale, first), (other, other_scale, last) = (
                _affine(bound.node.inputs[at]) for bound in (begin, end)
            )
            is_open = (masks.begin_mask | masks.end_mask) >> at & 1
            if is_open or strides[at] != 1 or base is not other or scale != other_scale:
                return None
            if not 0 < last - first <= sizes[axis]:
                return None
            starts[axis], sizes[axis], done = begin.node.inputs[at], last - first, done | 1 << at
            windows.append(axis)
    for axis in windows:  # checked even if nothing but the shape is used
        assert_.results((starts[axis] >= 0) & (starts[axis] <= x.dims[axis] - sizes[axis]), [])
    whole = masks._replace(begin_mask=masks.begin_mask | done, end_mask=masks.end_mask | done)
    return strided_slice(slice_(x, pack(starts, axis=0), sizes), *inputs[1:], **whole._asdict()) if done else None


def _affine(x: SymbolicTensor) -> tuple[SymbolicTensor, int, int]:
    """`x` as `base * scale + offset`."""
    base, offset = as_offset(x)
    for factor, other in zip(base.node.inputs, reversed(base.node.inputs), strict=True) if base.node.op is mul else ():
        if (number := integer(factor)) is not None:
            inner, scale, by = _affine(other)
            return inner, scale * number, by * number + offset
    return base, 1, offset
