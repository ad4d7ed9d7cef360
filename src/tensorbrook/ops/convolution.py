"""Two-dimensional convolution and its two transposes. Each of the three has the other two as its gradients."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Static, op
from tensorbrook.core.shapes import Dims, Partial, Shape, TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops import windows
from tensorbrook.ops.batching import Lanes, unmerged
from tensorbrook.ops.statics import Vector, as_int32, replaced
from tensorbrook.ops.windows import UNIT, Image, Slide, Sliding, gradient_with_attrs, windows_of
from tensorbrook.prim import Value

_DTYPES = dtypes.FLOATS | {dtypes.int32}
_BLOCK = 1 << 18  # elements of windows that a NumPy kernel copies at a time


@op("Conv2D", _DTYPES, widens=True)
def conv2d(
    input: Array,
    filter: Array,
    *,
    strides: Shape,
    padding: str,
    explicit_paddings: Shape = (),
    data_format: str = "NHWC",
    dilations: Shape = UNIT,
) -> Array:
    """Each window's products with `filter`, which is [height, width, channels of one group, outputs]."""
    sliding = Sliding(strides, padding, explicit_paddings, data_format, dilations)
    return sliding.restore(_correlate(_input_windows(input, filter.shape, sliding), filter))


@conv2d.shape_rule
def conv2d_shape(input: TensorType, filter: TensorType, **attrs: Any) -> TensorType:
    return TensorType(input.dtype, _output_dims(input.dims, filter.dims, Sliding(**attrs)))


@gradient_with_attrs(conv2d, "input")
def conv2d_gradient_input(dy: Tensor, input_shape: Shape | Tensor, filter: Tensor, **attrs: Any) -> Tensor:
    return conv2d_backprop_input(input_shape, filter, dy, **attrs)


@gradient_with_attrs(conv2d, "filter")
def conv2d_gradient_filter(dy: Tensor, input: Tensor, filter_shape: Shape | Tensor, **attrs: Any) -> Tensor:
    return conv2d_backprop_filter(input, filter_shape, dy, **attrs)


@conv2d.lowering
def lower_conv2d(input: Value, filter: Value, **attrs: Any) -> Value:
    sliding = Sliding(**attrs)
    patches = _input_windows(input, filter.shape, sliding)
    return sliding.restore(_lower_correlate(patches, prim.transpose(filter, (3, 0, 1, 2))))


@op("Conv2DBackpropFilter", _DTYPES, widens=True)
def conv2d_backprop_filter(
    input: Array,
    filter_sizes: Static,
    out_backprop: Array,
    *,
    strides: Shape,
    padding: str,
    explicit_paddings: Shape = (),
    data_format: str = "NHWC",
    dilations: Shape = UNIT,
) -> Array:
    """The gradient of `Conv2D` for its filter."""
    sliding = Sliding(strides, padding, explicit_paddings, data_format, dilations)
    patches, dy = _input_windows(input, filter_sizes, sliding), sliding.channels_last(out_backprop)
    groups = patches.shape[3]
    total = np.zeros((groups, math.prod(filter_sizes[:3]), filter_sizes[3] // groups), input.dtype)
    for block, rows in _blocks(patches):
        total += rows.swapaxes(1, 2) @ dy[block].reshape(rows.shape[1], groups, total.shape[2]).swapaxes(0, 1)
    return np.reshape(total.swapaxes(0, 1), filter_sizes)


@conv2d_backprop_filter.shape_rule
def backprop_filter_shape(
    input: TensorType, filter_sizes: Partial, out_backprop: TensorType, **attrs: Any
) -> TensorType:
    dims = shapes.with_rank(shapes.as_dims(filter_sizes, "filter_sizes"), 4, "the filter")
    _require_output(out_backprop, _output_dims(input.dims, dims, Sliding(**attrs)))
    return TensorType(input.dtype, dims)


@gradient_with_attrs(conv2d_backprop_filter, "input")
def backprop_filter_gradient_input(
    dy: Tensor, input_shape: Shape | Tensor, out_backprop: Tensor, **attrs: Any
) -> Tensor:
    return conv2d_backprop_input(input_shape, dy, out_backprop, **attrs)


@gradient_with_attrs(conv2d_backprop_filter, "out_backprop")
def backprop_filter_gradient_out(dy: Tensor, input: Tensor, **attrs: Any) -> Tensor:
    return conv2d(input, dy, **attrs)


@conv2d_backprop_filter.lowering
def lower_backprop_filter(input: Value, filter_sizes: Shape, out_backprop: Value, **attrs: Any) -> Value:
    sliding = Sliding(**attrs)
    patches, dy = _input_windows(input, filter_sizes, sliding), sliding.channels_last(out_backprop)
    pixels, groups = patches.shape[:3], patches.shape[3]
    if _is_depthwise(patches, filter_sizes[3]):
        taps = prim.reshape(prim.transpose(patches, (0, 1, 2, 4, 5, 6, 3)), (*pixels, *filter_sizes[:3], 1, groups))
        outputs = prim.reshape(dy, (*pixels, 1, 1, 1, groups, filter_sizes[3] // groups))
        total = prim.reduce("add", taps * prim.transpose(outputs, (0, 1, 2, 3, 4, 5, 7, 6)), (0, 1, 2))
        return prim.reshape(prim.transpose(total, (0, 1, 2, 4, 3)), filter_sizes)
    taps = prim.reshape(prim.transpose(patches, (4, 5, 6, 3, 0, 1, 2)), (*filter_sizes[:3], groups, 1, *pixels))
    outputs = prim.reshape(prim.transpose(dy, (3, 0, 1, 2)), (groups, filter_sizes[3] // groups, *pixels))
    return prim.reshape(prim.contract(taps, outputs, 3), filter_sizes)


@op("Conv2DBackpropInput", _DTYPES, widens=True)
def conv2d_backprop_input(
    input_sizes: Static,
    filter: Array,
    out_backprop: Array,
    *,
    strides: Shape,
    padding: str,
    explicit_paddings: Shape = (),
    data_format: str = "NHWC",
    dilations: Shape = UNIT,
) -> Array:
    """The gradient of `Conv2D` for its input, also known as transposed convolution."""
    sliding = Sliding(strides, padding, explicit_paddings, data_format, dilations)
    shape = sliding.to_nhwc(input_sizes)
    height, width, each, outputs = filter.shape
    groups = shape[3] // each
    turned = filter.reshape(height, width, each, groups, outputs // groups).transpose(0, 1, 4, 3, 2)
    turned = turned.reshape(height, width, outputs // groups, shape[3])
    result = np.empty(shape, filter.dtype)
    for down, across, patches in _phase_windows(sliding.channels_last(out_backprop), shape, filter.shape, sliding):
        pixels = np.s_[:, down.pixels.start :: down.pixels.step, across.pixels.start :: across.pixels.step]
        result[pixels] = _correlate(patches, turned[list(down.taps)][:, list(across.taps)])
    return sliding.restore(result)


@conv2d_backprop_input.shape_rule
def backprop_input_shape(
    input_sizes: Partial, filter: TensorType, out_backprop: TensorType, **attrs: Any
) -> TensorType:
    dims = shapes.with_rank(shapes.as_dims(input_sizes, "input_sizes"), 4, "the input")
    _require_output(out_backprop, _output_dims(dims, filter.dims, Sliding(**attrs)))
    batch = dims[0] if out_backprop.dims is None or dims[0] is not None else out_backprop.dims[0]
    return TensorType(filter.dtype, (batch, *dims[1:]))


@gradient_with_attrs(conv2d_backprop_input, "filter")
def backprop_input_gradient_filter(
    dy: Tensor, filter_shape: Shape | Tensor, out_backprop: Tensor, **attrs: Any
) -> Tensor:
    return conv2d_backprop_filter(dy, filter_shape, out_backprop, **attrs)


@gradient_with_attrs(conv2d_backprop_input, "out_backprop")
def backprop_input_gradient_out(dy: Tensor, filter: Tensor, **attrs: Any) -> Tensor:
    return conv2d(dy, filter, **attrs)


@conv2d_backprop_input.lowering
def lower_backprop_input(input_sizes: Shape, filter: Value, out_backprop: Value, **attrs: Any) -> Value:
    if 0 in input_sizes:
        return prim.full(input_sizes, 0, filter.dtype)
    sliding = Sliding(**attrs)
    shape = sliding.to_nhwc(input_sizes)
    height, width, each, outputs = filter.shape
    groups = shape[3] // each
    grouped = prim.reshape(filter, (height, width, each, groups, outputs // groups))
    pieces = []
    for down, across, patches in _phase_windows(sliding.channels_last(out_backprop), shape, filter.shape, sliding):
        taps = prim.slice_(grouped, [down.taps, across.taps, *map(range, grouped.shape[2:])])
        turned = prim.reshape(prim.transpose(taps, (3, 2, 0, 1, 4)), (shape[3], *patches.shape[4:]))
        pieces.append(
            (_lower_correlate(patches, turned), [range(shape[0]), down.pixels, across.pixels, range(shape[3])])
        )
    return sliding.restore(prim.assemble(shape, pieces))


conv2d.linear_in("input")
conv2d.linear_in("filter")
conv2d_backprop_filter.linear_in("input")
conv2d_backprop_filter.linear_in("out_backprop")
conv2d_backprop_input.linear_in("filter")
conv2d_backprop_input.linear_in("out_backprop")


def _lane_axis(filter_is_mapped: bool, attrs: dict[str, Any]) -> int:
    """Lanes that share a filter are more images. Lanes that have their own are groups of channels."""
    return attrs["data_format"].index("C") if filter_is_mapped else 0


def _scaled(sizes: Vector, axis: int, factor: Any) -> Any:
    items = [as_int32(sizes)[at] for at in range(4)] if isinstance(sizes, Tensor) else sizes
    return replaced(items, axis, items[axis] * factor)


@conv2d.batching
def batch_conv2d(input: Lanes, filter: Lanes, **attrs: Any) -> Tensor:
    axis = _lane_axis(filter.mapped, attrs)
    result = conv2d(input.merged(axis), filter.merged(3) if filter.mapped else filter.tensor, **attrs)
    return unmerged(result, input.size, filter.shape[3] if filter.mapped else input.shape[0], axis)


@conv2d_backprop_filter.batching
def batch_backprop_filter(input: Lanes, filter_sizes: Vector, out_backprop: Lanes, **attrs: Any) -> Tensor:
    axis, sizes = _lane_axis(True, attrs), _scaled(filter_sizes, 3, input.size)
    result = conv2d_backprop_filter(input.merged(axis), sizes, out_backprop.merged(axis), **attrs)
    return unmerged(result, input.size, out_backprop.shape[axis], 3)


@conv2d_backprop_input.batching
def batch_backprop_input(input_sizes: Vector, filter: Lanes, out_backprop: Lanes, **attrs: Any) -> Tensor:
    axis, filters = _lane_axis(filter.mapped, attrs), filter.merged(3) if filter.mapped else filter.tensor
    result = conv2d_backprop_input(_scaled(input_sizes, axis, filter.size), filters, out_backprop.merged(axis), **attrs)
    return unmerged(result, filter.size, _scaled(input_sizes, axis, 1)[axis], axis)


def _output_dims(input: Dims, filter: Dims, sliding: Sliding) -> Dims:
    sliding.validate()
    filter = shapes.with_rank(filter, 4, "the filter")
    *_, each, outputs = filter
    if 0 in filter[:3]:
        raise OperandError(f"the filter's window must not be empty, got shape {shapes.show(filter)}")
    *pixels, channels = sliding.result_dims(input, filter)
    if channels is not None and each is not None:
        if channels == 0 or channels % each:
            raise OperandError(f"the input's channels must be a multiple of the filter's {each}, got {channels}")
        if outputs is not None and outputs % (channels // each):
            raise OperandError(
                f"the filter's outputs must be a multiple of the {channels // each} groups, got {outputs}"
            )
    return sliding.from_nhwc((*pixels, outputs))


def _require_output(out_backprop: TensorType, dims: Dims) -> None:
    shapes.merge(dims, out_backprop.dims, "the shapes of the convolution's result and `out_backprop`")


def _input_windows(input: Image, filter_shape: Shape, sliding: Sliding) -> Image:
    image = sliding.channels_last(input)
    return windows_of(image, sliding.slides(image.shape, filter_shape), image.shape[3] // filter_shape[2])


def _blocks(patches: NDArray) -> Iterator[tuple[tuple[slice, slice], NDArray]]:
    """Some images or rows at a time: their index, and a copy of their windows as [group, pixel, window element]."""
    if patches.size == 0:
        return
    batch, height, _, groups = patches.shape[:4]
    rows = max(_BLOCK // patches[0, 0].size, 1)
    images = max(rows // height, 1)
    for image, row in itertools.product(range(0, batch, images), range(0, height, rows)):
        block = slice(image, image + images), slice(row, row + rows)
        yield block, np.moveaxis(patches[block], 3, 0).reshape(groups, -1, math.prod(patches.shape[4:]))


def _correlate(patches: NDArray, filter: NDArray) -> NDArray:
    """The products of windows with a filter of shape [height, width, channel, output]."""
    groups, outputs = patches.shape[3], filter.shape[3]
    matrices = filter.reshape(math.prod(filter.shape[:3]), groups, outputs // groups).swapaxes(0, 1)
    result = np.zeros((*patches.shape[:3], outputs), filter.dtype)
    for block, rows in _blocks(patches):
        result[block] = (rows @ matrices).swapaxes(0, 1).reshape(result[block].shape)
    return result


def _lower_correlate(patches: Value, filter: Value) -> Value:
    """The products of windows with a filter of shape [output, height, width, channel]."""
    groups, outputs = patches.shape[3], filter.shape[0]
    pixels, window = patches.shape[:3], patches.shape[4:]
    columns = prim.reshape(filter, (groups, outputs // groups, *window))
    if _is_depthwise(patches, outputs):
        rows = prim.reshape(patches, (*pixels, 1, groups, *window))
        result = prim.transpose(prim.contract(rows, prim.transpose(columns, (1, 0, 2, 3, 4)), 3), (0, 1, 2, 4, 3))
    else:
        result = prim.contract(prim.reshape(patches, (*pixels, groups, 1, *window)), columns, 3)
    return prim.reshape(result, (*pixels, outputs))


def _is_depthwise(patches: Value, outputs: int) -> bool:
    """Whether vectors should run across the groups, because each has one channel and too few outputs to fill one."""
    groups, each = patches.shape[3], patches.shape[6]
    return each == 1 and outputs // groups < min(groups, 8)


class _Phase(NamedTuple):
    """The input pixels, a stride apart along one axis, that the same taps reach; and their windows of the output."""

    pixels: range
    taps: range  # last first, so that the output is read forwards
    slide: Slide


def _phases(forward: Slide, size: int) -> list[_Phase]:
    stride, dilation = forward.stride, forward.dilation
    common = math.gcd(stride, dilation)
    phases = []
    for first in range(min(stride, size)):
        pixels, reach = range(first, size, stride), first - forward.start
        last = max((tap for tap in range(forward.taps) if (reach - tap * dilation) % stride == 0), default=-1)
        taps = range(last, -1, -stride // common)
        slide = Slide(len(pixels), 1, len(taps), dilation // common, (reach - last * dilation) // stride)
        phases.append(_Phase(pixels, taps, slide))
    return phases


def _phase_windows(
    dy: Image, input_shape: Shape, filter_shape: Shape, sliding: Sliding
) -> Iterator[tuple[_Phase, _Phase, Image]]:
    """A transposed convolution is a plain one for each pair of phases. They all view one padded `dy`."""
    axes = list(map(_phases, sliding.slides(input_shape, filter_shape), input_shape[1:3]))
    widths = []
    for phases, size in zip(axes, dy.shape[1:3], strict=True):
        befores, afters = zip((0, 0), *(phase.slide.overhang(size) for phase in phases), strict=True)
        widths.append((max(befores), max(afters)))
    padded = windows.pad(dy, widths)
    for down, across in itertools.product(*axes):
        slides = [
            phase.slide._replace(start=phase.slide.start + before)
            for phase, (before, _) in zip((down, across), widths, strict=True)
        ]
        yield down, across, windows.view(padded, slides, input_shape[3] // filter_shape[2])
