"""Convolution over one, two or three spatial axes: plain, transposed, atrous, depthwise and separable."""

from __future__ import annotations

from typing import Any

from tensorbrook.core.convert import convert, to_static
from tensorbrook.core.shapes import size_of
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.products import convert_alike
from tensorbrook.lib.spaces import Space, sizes_of
from tensorbrook.ops import shaping
from tensorbrook.ops.batching import length_of
from tensorbrook.ops.convolution import BY_RANK, conv2d_backprop_filter
from tensorbrook.ops.statics import joined


def _convolve(
    space: Space, input: Any, filters: Any, strides: Any, padding: Any, dilations: Any, name: str | None
) -> Tensor:
    input, filters = convert_alike(input, filters)
    attrs, inner = space.attrs(strides, padding, dilations=dilations), space.op_rank + 1

    def convolve(images: Tensor) -> Tensor:
        if images.dims is None or len(images.dims) <= inner + 1:
            return BY_RANK[space.op_rank].forward(images, space.as_filter(filters), name=name, **attrs)
        sizes, count = sizes_of(images, 0), size_of(images.dims[:-inner])
        result = convolve(shaping.reshape(images, (-1 if count is None else count, *sizes[-inner:])))
        return shaping.reshape(result, (*sizes[:-inner], *sizes_of(result, inner + 1)[1:]))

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
    return _convolve(Space.of(1, data_format), input, filters, stride, padding, dilations, name)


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
    return _convolve(Space.of(2, data_format), input, filters, strides, padding, dilations, name)


def conv3d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Slide `filters`, of shape [depth, height, width, channels of one group, outputs], through volumes."""
    return _convolve(Space.of(3, data_format), input, filters, strides, padding, dilations, name)


def atrous_conv2d(value: Any, filters: Any, rate: Any, padding: Any, name: str | None = None) -> Tensor:
    """`conv2d` with its taps `rate` pixels apart."""
    return conv2d(value, filters, 1, padding, dilations=rate, name=name)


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
    """`conv1d`, `conv2d` or `conv3d`, according to the rank of `filters`."""
    input, filters = convert_alike(input, filters)
    space = Space.around(input if filters.dims is None else filters, data_format)
    return _convolve(space, input, filters, strides, padding, dilations, name)


def _transposed(
    space: Space, input: Any, filters: Any, shape: Any, strides: Any, padding: Any, dilations: Any, name: str | None
) -> Tensor:
    input, filters = convert_alike(input, filters)
    attrs = space.attrs(strides, padding, dilations=dilations)
    shape, at = to_static(shape), space.row_axis + 1
    if space.rank == 1:
        shape = joined(shape[:at], (1,), shape[at:])
    filters = space.as_filter(filters)
    return space.apply(lambda x: BY_RANK[space.op_rank].for_input(shape, filters, x, name=name, **attrs), input)


@names_result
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
    return _transposed(Space.of(1, data_format), input, filters, output_shape, strides, padding, dilations, name)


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
    return _transposed(Space.of(2, data_format), input, filters, output_shape, strides, padding, dilations, name)


def conv3d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv3d`. `filters` has shape [depth, height, width, outputs, channels]."""
    return _transposed(Space.of(3, data_format), input, filters, output_shape, strides, padding, dilations, name)


def atrous_conv2d_transpose(
    value: Any, filters: Any, output_shape: Any, rate: Any, padding: Any, name: str | None = None
) -> Tensor:
    """The transpose of `atrous_conv2d`."""
    return conv2d_transpose(value, filters, output_shape, 1, padding, dilations=rate, name=name)


@names_result
def conv_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `convolution`, over as many axes as `output_shape` has."""
    length = length_of(to_static(output_shape))
    space = Space.around(convert(filters), data_format) if length is None else Space.of(length - 2, data_format)
    return _transposed(space, input, filters, output_shape, strides, padding, dilations, name)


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
    space = Space.of(2, data_format)
    filter = shaping.ensure_shape(filter, shape=(None, None, _channels(input, space), None))
    return _convolve(space, input, _as_groups(filter), strides, padding, dilations, name)


def _as_groups(filter: Tensor) -> Tensor:
    """A depthwise filter as that of a convolution with a group for each channel."""
    height, width, channels, multiplier = sizes_of(filter, 4)
    return shaping.reshape(filter, (height, width, 1, channels * multiplier))


def depthwise_conv2d_backprop_input(
    input_sizes: Any,
    filter: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d` for its input."""
    out_backprop, filter = convert_alike(out_backprop, filter)
    grouped = _as_groups(shaping.ensure_shape(filter, shape=(None,) * 4))
    return conv2d_transpose(out_backprop, grouped, input_sizes, strides, padding, data_format, dilations, name)


def depthwise_conv2d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d` for its filter."""
    sizes, attrs = to_static(filter_sizes), Space.of(2, data_format).attrs(strides, padding, dilations=dilations)
    grouped = conv2d_backprop_filter(input, (sizes[0], sizes[1], 1, sizes[2] * sizes[3]), out_backprop, **attrs)
    return shaping.reshape(grouped, sizes, name=name)


def _channels(images: Tensor, space: Space) -> int | None:
    return None if images.dims is None or len(images.dims) < 4 else images.dims[-3 if space.channels_first else -1]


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
    return _convolve(Space.of(2, data_format), spread, pointwise, 1, "VALID", None, name)
