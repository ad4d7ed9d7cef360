"""Convolutions with a group for each channel, as TensorFlow's depthwise ops. See `expansions`.

Its Conv2D takes groups too, but slowly, and has no gradient for them on a CPU.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook.core.convert import convert
from tensorbrook.core.graph import SymbolicTensor
from tensorbrook.core.shapes import Dims, Shape
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.ops.convolution import conv2d, conv2d_backprop_filter, conv2d_backprop_input
from tensorbrook.saving.foreign import applied_as
from tensorbrook.trace.known_values import partial_value


def _depthwise_shape(images: Any, filter: Any, attrs: dict[str, Any]) -> Shape | None:
    """The filter's shape as a depthwise op has it, if there is such an op for these shapes and attributes."""
    if images is None or filter is None or None in filter[1:] or filter[2] != 1 or max(attrs["dilations"]) > 1:
        return None
    channels, steps = (
        images[attrs["data_format"].index("C")],
        dict(zip(attrs["data_format"], attrs["strides"], strict=True)),
    )
    is_depthwise = channels is not None and channels > 1 and steps["H"] == steps["W"]
    return (filter[0] or -1, filter[1], channels, filter[3] // channels) if is_depthwise else None


def _forward(input: Tensor, filter: Tensor, **attrs: Any) -> Any:
    if (shape := _depthwise_shape(input.dims, filter.dims, attrs)) is None:
        return NotImplemented
    return applied_as("DepthwiseConv2dNative", conv2d(input, filter, **attrs), input, arrays.reshape(filter, shape))


def _to_filter(input: Tensor, filter_sizes: SymbolicTensor, out_backprop: Tensor, **attrs: Any) -> Any:
    sizes: Dims = partial_value(filter_sizes)
    if (shape := _depthwise_shape(input.dims, sizes, attrs)) is None or -1 in shape:
        return NotImplemented
    like = conv2d_backprop_filter(input, filter_sizes, out_backprop, **attrs)
    operands = input, convert(shape), out_backprop
    return arrays.reshape(applied_as("DepthwiseConv2dNativeBackpropFilter", like, *operands, dims=shape), sizes)


def _to_input(input_sizes: Tensor, filter: Tensor, out_backprop: Tensor, **attrs: Any) -> Any:
    like = conv2d_backprop_input(input_sizes, filter, out_backprop, **attrs)
    if (shape := _depthwise_shape(like.dims, filter.dims, attrs)) is None:
        return NotImplemented
    operands = input_sizes, arrays.reshape(filter, shape), out_backprop
    return applied_as("DepthwiseConv2dNativeBackpropInput", like, *operands)


CONVOLUTION_RULES: dict[str, Callable[..., Any]] = {
    "Conv2D": _forward,
    "Conv2DBackpropFilter": _to_filter,
    "Conv2DBackpropInput": _to_input,
}
