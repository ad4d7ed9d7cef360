"""Sliding windows: the geometry that convolution and pooling share, for NumPy and for primitives.

An image has two or three spatial axes. Unless a function says otherwise, its batch comes first and its channels last.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tensorbrook import prim
from tensorbrook.core import shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Function, Gradient, Op, Source
from tensorbrook.core.shapes import Dim, Dims, Shape
from tensorbrook.core.tensor import NDArray
from tensorbrook.prim import Layout, Value

Image = TypeVar("Image", NDArray, Value)
Item = TypeVar("Item")

FORMATS = {2: ("NHWC", "NCHW"), 3: ("NDHWC", "NCDHW")}  # by the number of spatial axes


class Slide(NamedTuple):
    """Windows along one axis: tap `t` of window `i` is at `start + i * stride + t * dilation`.

    Positions outside the image, negative ones included, are padding.
    """

    windows: int
    stride: int
    taps: int
    dilation: int
    start: int

    def overhang(self, size: int) -> tuple[int, int]:
        """How far the windows reach beyond each end of an axis of `size`."""
        end = self.start + (self.windows - 1) * self.stride + (self.taps - 1) * self.dilation + 1
        return (max(-self.start, 0), max(end - size, 0)) if self.windows and self.taps else (0, 0)


class Sliding(NamedTuple):
    """The attributes that place the windows. Each sequence follows `data_format`."""

    strides: Shape
    padding: str
    explicit_paddings: Shape = ()
    data_format: str = "NHWC"
    dilations: Shape = ()  # none

    @property
    def rank(self) -> int:
        """The number of spatial axes."""
        return len(self.data_format) - 2

    def validate(self, rank: int) -> None:
        """Refuse attributes that make no sense for this many spatial axes."""
        if self.data_format not in FORMATS[rank]:
            raise OperandError(f"data_format must be {' or '.join(FORMATS[rank])}, got {self.data_format!r}")
        if self.padding not in ("SAME", "VALID", "EXPLICIT"):
            raise OperandError(f"padding must be SAME, VALID or a list of pairs, got {self.padding!r}")
        self.spatial(self.strides, "strides")
        if self.dilations:
            self.spatial(self.dilations, "dilations")
        if len(self.explicit_paddings) != (2 * (rank + 2) if self.padding == "EXPLICIT" else 0):
            raise OperandError(f"{self.padding} padding cannot have explicit_paddings {list(self.explicit_paddings)}")
        if self.explicit_paddings:
            batch, *_, channels = self._explicit()
            if min(self.explicit_paddings) < 0 or any(batch + channels):
                raise OperandError(
                    f"paddings must be 0 for batch and channels, and never negative; got {list(self.explicit_paddings)}"
                )

    def spatial(self, sizes: Shape, what: str) -> Shape:
        """The spatial items of an attribute that has an item for each axis."""
        if len(sizes) != self.rank + 2 or min(sizes) < 1:
            raise OperandError(f"{what} must be {self.rank + 2} positive integers, got {list(sizes)}")
        batch, *spatial, channels = self.to_channels_last(sizes)
        if batch != 1 or channels != 1:
            raise OperandError(f"{what} must be 1 for batch and channels, got {list(sizes)}")
        return tuple(spatial)

    def to_channels_last(self, items: Sequence[Item]) -> tuple[Item, ...]:
        """An item for each axis, reordered to have channels last."""
        return tuple(items) if self.data_format[-1] == "C" else (items[0], *items[2:], items[1])

    def from_channels_last(self, items: Sequence[Item]) -> tuple[Item, ...]:
        """The inverse of `to_channels_last`."""
        return tuple(items) if self.data_format[-1] == "C" else (items[0], items[-1], *items[1:-1])

    def channels_last(self, x: Image) -> Image:
        """A view of an operand with its channels last."""
        return x if self.data_format[-1] == "C" else _transposed(x, self.to_channels_last(range(x.ndim)))

    def restore(self, x: Image) -> Image:
        """A view in `data_format` of a result whose channels are last."""
        return x if self.data_format[-1] == "C" else _transposed(x, self.from_channels_last(range(x.ndim)))

    def slides(self, shape: Shape, taps: Sequence[int]) -> list[Slide]:
        """The windows along each spatial axis of an image."""
        return [self._slide(axis, shape[axis], taps[axis - 1]) for axis in range(1, self.rank + 1)]

    def result_dims(self, dims: Dims, taps: Sequence[Dim]) -> tuple[Dim, ...]:
        """The shape, channels last, that has an element for each window and channel of an operand of shape `dims`."""
        result = list(self.to_channels_last(shapes.with_rank(dims, self.rank + 2, "the input")))
        for axis, count in enumerate(taps[: self.rank], 1):
            size, count = result[axis], 1 if self.padding == "SAME" else count
            result[axis] = None if size is None or count is None else self._slide(axis, size, count).windows
        return tuple(result)

    def _explicit(self) -> tuple[tuple[int, int], ...]:
        return self.to_channels_last(list(zip(self.explicit_paddings[::2], self.explicit_paddings[1::2], strict=True)))

    def _slide(self, axis: int, size: int, taps: int) -> Slide:
        stride = self.to_channels_last(self.strides)[axis]
        dilation = self.to_channels_last(self.dilations)[axis] if self.dilations else 1
        span = (taps - 1) * dilation + 1
        if self.padding == "SAME":
            windows = -(-size // stride)
            return Slide(windows, stride, taps, dilation, -(max((windows - 1) * stride + span - size, 0) // 2))
        before, after = self._explicit()[axis] if self.padding == "EXPLICIT" else (0, 0)
        windows = (before + size + after - span) // stride + 1
        if windows < 0:
            raise OperandError(f"a window that spans {span} does not fit in an axis of size {before + size + after}")
        return Slide(windows, stride, taps, dilation, -before)


def _transposed(x: Image, perm: Shape) -> Image:
    return prim.transpose(x, perm) if isinstance(x, Value) else x.transpose(perm)


def inner(widths: Sequence[tuple[int, int]], shape: Shape) -> tuple[slice, ...]:
    """Where an image of `shape` lies once it has been padded."""
    pairs = zip(widths, shape[1:-1], strict=True)
    return slice(None), *(slice(before, before + size) for (before, _), size in pairs)


def padded_shape(widths: Sequence[tuple[int, int]], shape: Shape) -> Shape:
    """The shape of an image once it has been padded."""
    return shape[0], *(size + sum(pair) for pair, size in zip(widths, shape[1:-1], strict=True)), shape[-1]


def pad(x: Image, widths: Sequence[tuple[int, int]], fill: Any = 0) -> Image:
    """An image with a border before and after each spatial axis."""
    if isinstance(x, Value):
        return prim.pad(x, [(0, 0), *widths, (0, 0)], fill)
    if not any(map(any, widths)):
        return np.ascontiguousarray(x)
    padded = np.full(padded_shape(widths, x.shape), fill, x.dtype)
    padded[inner(widths, x.shape)] = x
    return padded


def view(padded: Image, slides: Sequence[Slide], groups: int) -> Image:
    """The windows of a contiguous image that holds them all: [batch, *windows, group, *taps, channel]."""
    image, *steps, _ = Layout.dense(padded.shape).strides
    axes: list[tuple[Slide, int]] = list(zip(slides, steps, strict=True))
    each = padded.shape[-1] // max(groups, 1)
    layout = Layout.of(
        [
            (padded.shape[0], image),
            *((slide.windows, step * slide.stride) for slide, step in axes),
            (groups, each),
            *((slide.taps, step * slide.dilation) for slide, step in axes),
            (each, 1),
        ],
        sum(step * slide.start for slide, step in axes),
    )
    if isinstance(padded, Value):
        return prim.view(padded, layout)
    if layout.size == 0:
        return np.empty(layout.shape, padded.dtype)
    width = padded.itemsize
    return np.ndarray(layout.shape, padded.dtype, padded, layout.offset * width, [n * width for n in layout.strides])


def windows_of(x: Image, slides: Sequence[Slide], groups: int, fill: Any = 0) -> Image:
    """As `view`, for an image that has yet to be padded."""
    widths = [slide.overhang(size) for slide, size in zip(slides, x.shape[1:-1], strict=True)]
    moved = [slide._replace(start=slide.start + before) for slide, (before, _) in zip(slides, widths, strict=True)]
    return view(pad(x, widths, fill), moved, groups)


def gradient_with_attrs(op: Op, operand: str) -> Callable[[Function], Function]:
    """As `op.gradient_for`, for a rule that ends in `**attrs`, to hand the op's attributes on to a sibling."""

    def define(rule: Function) -> Function:
        position, names = op.signature.positions[operand], op.signature.attrs
        op.gradient_for(operand)(rule)
        named = op.gradients[position]
        assert named is not None
        count = len(named.needs)

        def with_attrs(dy: Any, *arguments: Any) -> Any:
            return rule(dy, *arguments[:count], **dict(zip(names, arguments[count:], strict=True)))

        op.gradients[position] = Gradient(with_attrs, (*named.needs, *((Source.ATTR, name) for name in names)))
        return rule

    return define
