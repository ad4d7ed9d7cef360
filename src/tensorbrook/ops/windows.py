"""Sliding windows over images: the geometry that convolution and pooling share, for NumPy and for primitives."""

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

UNIT = (1, 1, 1, 1)
_TO_CHANNELS_LAST, _TO_CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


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
    dilations: Shape = UNIT

    def validate(self) -> None:
        """Refuse attributes that make no sense."""
        if self.data_format not in ("NHWC", "NCHW"):
            raise OperandError(f"data_format must be NHWC or NCHW, got {self.data_format!r}")
        if self.padding not in ("SAME", "VALID", "EXPLICIT"):
            raise OperandError(f"padding must be SAME, VALID or a list of pairs, got {self.padding!r}")
        self.spatial(self.strides, "strides")
        self.spatial(self.dilations, "dilations")
        if len(self.explicit_paddings) != (8 if self.padding == "EXPLICIT" else 0):
            raise OperandError(f"{self.padding} padding cannot have explicit_paddings {list(self.explicit_paddings)}")
        if self.explicit_paddings:
            batch, _, _, channels = self._explicit()
            if min(self.explicit_paddings) < 0 or any(batch + channels):
                raise OperandError(
                    f"paddings must be 0 for batch and channels, and never negative; got {list(self.explicit_paddings)}"
                )

    def spatial(self, sizes: Shape, what: str) -> Shape:
        """The height and width of an attribute that has an item for each axis."""
        if len(sizes) != 4 or min(sizes) < 1:
            raise OperandError(f"{what} must be 4 positive integers, got {list(sizes)}")
        batch, height, width, channels = self.to_nhwc(sizes)
        if batch != 1 or channels != 1:
            raise OperandError(f"{what} must be 1 for batch and channels, got {list(sizes)}")
        return height, width

    def to_nhwc(self, items: Sequence[Item]) -> tuple[Item, ...]:
        """An item for each axis, reordered to have channels last."""
        return tuple(items) if self.data_format == "NHWC" else tuple(items[at] for at in _TO_CHANNELS_LAST)

    def from_nhwc(self, items: Sequence[Item]) -> tuple[Item, ...]:
        """The inverse of `to_nhwc`."""
        return tuple(items) if self.data_format == "NHWC" else tuple(items[at] for at in _TO_CHANNELS_FIRST)

    def channels_last(self, x: Image) -> Image:
        """A view of an operand as NHWC."""
        return x if self.data_format == "NHWC" else _transposed(x, _TO_CHANNELS_LAST)

    def restore(self, x: Image) -> Image:
        """A view of an NHWC result in `data_format`."""
        return x if self.data_format == "NHWC" else _transposed(x, _TO_CHANNELS_FIRST)

    def slides(self, shape: Shape, taps: Sequence[int]) -> tuple[Slide, Slide]:
        """The windows down and across an NHWC image."""
        return self._slide(1, shape[1], taps[0]), self._slide(2, shape[2], taps[1])

    def result_dims(self, dims: Dims, taps: Sequence[Dim]) -> tuple[Dim, ...]:
        """The NHWC shape that has an element for each window and channel of an operand of shape `dims`."""
        result = list(self.to_nhwc(shapes.with_rank(dims, 4, "the input")))
        for axis, count in enumerate(taps[:2], 1):
            size, count = result[axis], 1 if self.padding == "SAME" else count
            result[axis] = None if size is None or count is None else self._slide(axis, size, count).windows
        return tuple(result)

    def _explicit(self) -> tuple[tuple[int, int], ...]:
        return self.to_nhwc(list(zip(self.explicit_paddings[::2], self.explicit_paddings[1::2], strict=True)))

    def _slide(self, axis: int, size: int, taps: int) -> Slide:
        stride, dilation = self.to_nhwc(self.strides)[axis], self.to_nhwc(self.dilations)[axis]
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


def pad(x: Image, widths: Sequence[tuple[int, int]], fill: Any = 0) -> Image:
    """An NHWC image with a border above and below, and left and right."""
    if isinstance(x, Value):
        return prim.pad(x, [(0, 0), *widths, (0, 0)], fill)
    (top, bottom), (left, right) = widths
    if not (top or bottom or left or right):
        return np.ascontiguousarray(x)
    batch, height, width, channels = x.shape
    padded = np.full((batch, top + height + bottom, left + width + right, channels), fill, x.dtype)
    padded[:, top : top + height, left : left + width] = x
    return padded


def view(padded: Image, slides: Sequence[Slide], groups: int) -> Image:
    """The windows of a contiguous NHWC image that holds them all: [batch, down, across, group, tap, tap, channel]."""
    batch, _, _, channels = padded.shape
    image, row, pixel, _ = Layout.dense(padded.shape).strides
    down, across = slides
    each = channels // max(groups, 1)
    layout = Layout(
        (batch, down.windows, across.windows, groups, down.taps, across.taps, each),
        (image, row * down.stride, pixel * across.stride, each, row * down.dilation, pixel * across.dilation, 1),
        row * down.start + pixel * across.start,
    )
    if isinstance(padded, Value):
        return prim.view(padded, layout)
    if layout.size == 0:
        return np.empty(layout.shape, padded.dtype)
    width = padded.itemsize
    return np.ndarray(layout.shape, padded.dtype, padded, layout.offset * width, [n * width for n in layout.strides])


def windows_of(x: Image, slides: Sequence[Slide], groups: int, fill: Any = 0) -> Image:
    """As `view`, for an image that has yet to be padded."""
    widths = [slide.overhang(size) for slide, size in zip(slides, x.shape[1:3], strict=True)]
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
