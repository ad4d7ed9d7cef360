"""Convolution and pooling over one or two spatial axes. A sequence is treated as an image of one row."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.core.convert import convert, to_static
from tensorbrook.core.op import Op
from tensorbrook.core.shapes import Shape, size_of
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.products import convert_alike
from tensorbrook.ops import convolution as conv_ops
from tensorbrook.ops import pooling, shaping
from tensorbrook.ops.statics import Size, joined

_FORMATS = {1: {"NWC": "NHWC", "NCW": "NCHW"}, 2: {}}


class _Space(NamedTuple):
    """Where a caller's spatial axes are, and how its arguments become those of a two-dimensional op."""

    rank: int
    data_format: str

    @staticmethod
    def of(rank: int, data_format: str | None) -> _Space:
        if rank not in _FORMATS:
            raise NotImplementedError(f"Convolution and pooling support 1 or 2 spatial axes, got {rank}")
        return _Space(rank, _FORMATS[rank].get(data_format or "", data_format or "NHWC"))

    @property
    def row_axis(self) -> int:
        """The axis that a sequence gains, counted from the end."""
        return -2 if self.data_format == "NCHW" else -3

    def with_row(self, items: Sequence[Any], item: Any) -> tuple[Any, ...]:
        at = self.row_axis + 1
        return tuple(items) if self.rank == 2 else (*items[:at], item, *items[at:])

    def per_axis(self, value: Any, what: str) -> Shape:
        """Four sizes, from one for every spatial axis, one for each, or one for each axis of the input."""
        sizes = (1,) if value is None else tuple(map(operator.index, value if np.ndim(value) else [value]))
        if len(sizes) in (1, self.rank):
            spatial = sizes * (self.rank // len(sizes))
            sizes = (1, 1, *spatial) if self.data_format == "NCHW" else (1, *spatial, 1)
        elif len(sizes) != self.rank + 2:
            raise ValueError(f"`{what}` must have length 1, {self.rank} or {self.rank + 2}, got {list(sizes)}")
        return self.with_row(sizes, 1)

    def attrs(self, strides: Any, padding: Any) -> dict[str, Any]:
        attrs = {"strides": self.per_axis(strides, "strides"), "padding": padding, "data_format": self.data_format}
        if isinstance(padding, list | tuple):
            if len(padding) != self.rank + 2 or any(np.shape(pair) != (2,) for pair in padding):
                raise ValueError(f"`padding` must be SAME, VALID or {self.rank + 2} pairs of integers, got {padding}")
            widths = tuple(operator.index(width) for pair in self.with_row(padding, (0, 0)) for width in pair)
            attrs.update(padding="EXPLICIT", explicit_paddings=widths)
        return attrs

    def apply(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """Apply a function of a batch of images."""
        if self.rank == 2:
            return function(x)
        return shaping.squeeze(function(shaping.expand_dims(x, self.row_axis)), squeeze_dims=(self.row_axis,))

    def as_filter(self, filters: Tensor) -> Tensor:
        return filters if self.rank == 2 else shaping.expand_dims(filters, 0)


def _sizes(x: Tensor, rank: int) -> list[Size]:
    dims = (None,) * rank if x.dims is None else x.dims
    return [shaping.shape(x)[axis] if dim is None else dim for axis, dim in enumerate(dims)]


def _convolve(
    space: _Space, input: Any, filters: Any, strides: Any, padding: Any, dilations: Any, name: str | None
) -> Tensor:
    input, filters = convert_alike(input, filters)
    attrs = space.attrs(strides, padding) | {"dilations": space.per_axis(dilations, "dilations")}

    def convolve(images: Tensor) -> Tensor:
        if images.dims is None or len(images.dims) <= 4:
            return conv_ops.conv2d(images, space.as_filter(filters), name=name, **attrs)
        sizes, count = _sizes(images, 0), size_of(images.dims[:-3])
        result = convolve(shaping.reshape(images, (-1 if count is None else count, *sizes[-3:])))
        return shaping.reshape(result, (*sizes[:-3], *_sizes(result, 4)[1:]))

    return space.apply(convolve, input)


@names_result
def conv1d(
    input: Any,
    filters: Any,
    stride: Any,
    padding: Any,
    data_format: str = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Slide `filters`, of shape [width, channels of one group, outputs], along sequences."""
    return _convolve(_Space.of(1, data_format), input, filters, stride, padding, dilations, name)


def conv2d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Slide `filters`, of shape [height, width, channels of one group, outputs], over images.

    `padding` is "SAME", "VALID", or a pair of widths for each axis of the input.
    """
    return _convolve(_Space.of(2, data_format), input, filters, strides, padding, dilations, name)


@names_result
def convolution(
    input: Any,
    filters: Any,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """`conv1d` or `conv2d`, according to the rank of `filters`."""
    input, filters = convert_alike(input, filters)
    space = _Space.of(_spatial_rank(input if filters.dims is None else filters, data_format), data_format)
    return _convolve(space, input, filters, strides, padding, dilations, name)


def _spatial_rank(x: Tensor, data_format: str | None) -> int:
    if x.dims is None and data_format is None:
        raise ValueError("The number of spatial axes is not known. Give `data_format`, or use tf.ensure_shape.")
    rank = len(data_format or "") if x.dims is None else len(x.dims)
    if not 3 <= rank <= 5:
        raise ValueError(f"Convolution and pooling need a tensor of rank 3, 4 or 5, got rank {rank}")
    return rank - 2


def _transposed(
    space: _Space, input: Any, filters: Any, shape: Any, strides: Any, padding: Any, dilations: Any, name: str | None
) -> Tensor:
    input, filters = convert_alike(input, filters)
    attrs = space.attrs(strides, padding) | {"dilations": space.per_axis(dilations, "dilations")}
    shape, at = to_static(shape), space.row_axis + 1
    if space.rank == 1:
        shape = joined(shape[:at], (1,), shape[at:])
    filters = space.as_filter(filters)
    return space.apply(lambda x: conv_ops.conv2d_backprop_input(shape, filters, x, name=name, **attrs), input)


def conv1d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv1d`. `filters` has shape [width, outputs, channels]."""
    return _transposed(_Space.of(1, data_format), input, filters, output_shape, strides, padding, dilations, name)


def conv2d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv2d`. `filters` has shape [height, width, outputs, channels]."""
    return _transposed(_Space.of(2, data_format), input, filters, output_shape, strides, padding, dilations, name)


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Convolve each channel with its own filters. `filter` has shape [height, width, channels, multiplier]."""
    input, filter = convert_alike(input, filter)
    space = _Space.of(2, data_format)
    filter = shaping.ensure_shape(filter, shape=(None, None, _channels(input, space), None))
    height, width, channels, multiplier = _sizes(filter, 4)
    grouped = shaping.reshape(filter, (height, width, 1, channels * multiplier))
    return _convolve(space, input, grouped, strides, padding, dilations, name)


def _channels(images: Tensor, space: _Space) -> int | None:
    return (
        None if images.dims is None or len(images.dims) < 4 else images.dims[-3 if space.data_format == "NCHW" else -1]
    )


def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """`depthwise_conv2d`, and then a 1 by 1 convolution that mixes the channels."""
    spread = depthwise_conv2d(input, depthwise_filter, strides, padding, data_format, dilations)
    _, pointwise = convert_alike(spread, pointwise_filter)
    if not pointwise.shape.is_compatible_with([1, 1, None, None]):
        raise ValueError(f"`pointwise_filter` must have shape [1, 1, channels, outputs], got {pointwise.shape}")
    return _convolve(_Space.of(2, data_format), spread, pointwise, 1, "VALID", None, name)


def _pool(
    op: Op, rank: int | None, input: Any, ksize: Any, strides: Any, padding: Any, data_format: Any, name: str | None
) -> Tensor:
    input = convert(input)
    space = _Space.of(rank or _spatial_rank(input, data_format), data_format)
    if op is pooling.avg_pool and not isinstance(padding, str):
        raise TypeError(f"The padding of average pooling must be SAME or VALID, got {padding}")
    attrs = space.attrs(strides, padding) | {"ksize": space.per_axis(ksize, "ksize")}
    return space.apply(lambda images: op(images, name=name, **attrs), input)


def max_pool(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`max_pool1d` or `max_pool2d`, according to the rank of `input`."""
    return _pool(pooling.max_pool, None, input, ksize, strides, padding, data_format, name)


@names_result
def max_pool1d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NWC", name: str | None = None
) -> Tensor:
    """The maximum of each window of a batch of sequences."""
    return _pool(pooling.max_pool, 1, input, ksize, strides, padding, data_format, name)


def max_pool2d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """The maximum of each window of a batch of images. Its gradient goes to the window's first maximum."""
    return _pool(pooling.max_pool, 2, input, ksize, strides, padding, data_format, name)


def avg_pool(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`avg_pool1d` or `avg_pool2d`, according to the rank of `input`."""
    return _pool(pooling.avg_pool, None, input, ksize, strides, padding, data_format, name)


@names_result
def avg_pool1d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NWC", name: str | None = None
) -> Tensor:
    """The mean of each window of a batch of sequences. Padding does not count."""
    return _pool(pooling.avg_pool, 1, input, ksize, strides, padding, data_format, name)


def avg_pool2d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """The mean of each window of a batch of images. Padding does not count."""
    return _pool(pooling.avg_pool, 2, input, ksize, strides, padding, data_format, name)
