"""Measuring, padding and cropping an axis that is counted from the end, so that the rank need not be known."""

from __future__ import annotations

from typing import Any

from tensorbrook.core.convert import convert
from tensorbrook.core.late import late
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.statics import Size, as_int32


def length(x: Tensor, axis: int = -1) -> Size:
    """The length of an axis: a number if it is known, and otherwise a tensor."""
    dim = None if x.dims is None else x.dims[axis]
    return late.shape(x)[axis] if dim is None else dim


def at_least(size: Size, floor: int) -> Size:
    """The larger of the two, as a number if `size` is one."""
    return late.maximum(size, floor) if isinstance(size, Tensor) else max(size, floor)


def padded(x: Tensor, before: Size, after: Size, axis: int = -1, value: Any = 0) -> Tensor:
    """`x` with more elements at the ends of an axis."""
    rows = [[before, after], *[[0, 0]] * (-1 - axis)]
    if x.dims is None:
        paddings: Any = late.pad(as_int32(rows), [[late.rank(x) + axis, 0], [0, 0]], 0)
    else:
        paddings = [[0, 0]] * (len(x.dims) + axis) + rows
    return late.pad(x, paddings, convert(value, x.dtype))


def fitted(x: Tensor, size: Size, axis: int = -1) -> Tensor:
    """`x` with an axis cropped at its end, or padded there with zeros, to this size."""
    present, whole = length(x, axis), (slice(None),) * (-1 - axis)
    if isinstance(size, int) and isinstance(present, int):
        return x if size == present else x[..., :size, *whole] if size < present else padded(x, 0, size - present, axis)
    result = padded(x, 0, at_least(size - present, 0), axis)[..., :size, *whole]
    if isinstance(size, Tensor) or x.dims is None:
        return result
    return late.ensure_shape(result, shape=(*x.dims[:axis], size, *x.dims[axis:][1:]))
