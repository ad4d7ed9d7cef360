"""Convolution over two or three axes, and its two transposes. Each of the three has the other two as its gradients."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Op, Static, op
from tensorbrook.core.shapes import Dims, Partial, Shape, TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops import windows
from tensorbrook.ops.batching import Lanes, unmerged
from tensorbrook.ops.statics import Vector, as_int32, replaced
from tensorbrook.ops.windows import Image, Slide, Sliding, gradient_with_attrs, windows_of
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
    dilations: Shape = (1, 1, 1, 1),
) -> Array:
    """Each window's products with `filter`, which is [height, width, channels of one group, outputs]."""
    return _forward(input, filter, Sliding(strides, padding, explicit_paddings, data_format, dilations))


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
    dilations: Shape = (1, 1, 1, 1),
) -> Array:
    """The gradient of `Conv2D` for its filter."""
    sliding = Sliding(strides, padding, explicit_paddings, data_format, dilations)
    return _for_filter(input, filter_sizes, out_backprop, sliding)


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
    dilations: Shape = (1, 1, 1, 1),
) -> Array:
    """The gradient of `Conv2D` for its input, also known as transposed convolution."""
    sliding = Sliding(strides, padding, explicit_paddings, data_format, dilations)
    return _for_input(input_sizes, filter, out_backprop, sliding)


@op("Conv3D", dtypes.FLOATS, widens=True)
def conv3d(
    input: Array,
    filter: Array,
    *,
    strides: Shape,
    padding: str,
    data_format: str = "NDHWC",
    dilations: Shape = (1, 1, 1, 1, 1),
) -> Array:
    """As `Conv2D`, with depth before height and width."""
    return _forward(input, filter, Sliding(strides, padding, (), data_format, dilations))


@op("Conv3DBackpropFilterV2", dtypes.FLOATS, widens=True)
def conv3d_backprop_filter(
    input: Array,
    filter_sizes: Static,
    out_backprop: Array,
    *,
    strides: Shape,
    padding: str,
    data_format: str = "NDHWC",
    dilations: Shape = (1, 1, 1, 1, 1),
) -> Array:
    """The gradient of `Conv3D` for its filter."""
    return _for_filter(input, filter_sizes, out_backprop, Sliding(strides, padding, (), data_format, dilations))


@op("Conv3DBackpropInputV2", dtypes.FLOATS, widens=True)
def conv3d_backprop_input(
    input_sizes: Static,
    filter: Array,
    out_backprop: Array,
    *,
    strides: Shape,
    padding: str,
    data_format: str = "NDHWC",
    dilations: Shape = (1, 1, 1, 1, 1),
) -> Array:
    """The gradient of `Conv3D` for its input."""
    return _for_input(input_sizes, filter, out_backprop, Sliding(strides, padding, (), data_format, dilations))


class Convolution(NamedTuple):
    """The three ops for one number of spatial axes."""

    forward: Op
    for_filter: Op
    for_input: Op


BY_RANK = {
    2: Convolution(conv2d, conv2d_backprop_filter, conv2d_backprop_input),
    3: Convolution(conv3d, conv3d_backprop_filter, conv3d_backprop_input),
}


def _forward(input: NDArray, filter: NDArray, sliding: Sliding) -> NDArray:
    return sliding.restore(_correlate(_input_windows(input, filter.shape, sliding), filter))


def _lower_forward(input: Value, filter: Value, **attrs: Any) -> Value:
    sliding = Sliding(**attrs)
    patches = _input_windows(input, filter.shape, sliding)
    return sliding.restore(_lower_correlate(patches, _moved(filter, -1, 0)))


def _for_filter(input: NDArray, filter_sizes: Shape, out_backprop: NDArray, sliding: Sliding) -> NDArray:
    patches, dy = _input_windows(input, filter_sizes, sliding), sliding.channels_last(out_backprop)
    _, groups, window = _parts(patches)
    total = np.zeros((groups, math.prod(window), filter_sizes[-1] // groups), input.dtype)
    for block, rows in _blocks(patches):
        total += rows.swapaxes(1, 2) @ dy[block].reshape(rows.shape[1], groups, total.shape[2]).swapaxes(0, 1)
    return np.reshape(total.swapaxes(0, 1), filter_sizes)


def _lower_for_filter(input: Value, filter_sizes: Shape, out_backprop: Value, **attrs: Any) -> Value:
    sliding = Sliding(**attrs)
    patches, dy = _input_windows(input, filter_sizes, sliding), sliding.channels_last(out_backprop)
    pixels, groups, window = _parts(patches)
    summed, each = len(pixels), filter_sizes[-1] // groups
    if _is_depthwise(patches, filter_sizes[-1]):
        taps = prim.reshape(_moved(patches, summed, -1), (*pixels, *window, 1, groups))
        outputs = prim.reshape(dy, (*pixels, *(1,) * len(window), groups, each))
        total = prim.reduce("add", taps * _moved(outputs, -1, -2), range(summed))
        return prim.reshape(_moved(total, -1, -2), filter_sizes)
    window_first = (*range(summed + 1, patches.ndim), summed, *range(summed))
    taps = prim.reshape(prim.transpose(patches, window_first), (*window, groups, 1, *pixels))
    outputs = prim.reshape(_moved(dy, -1, 0), (groups, each, *pixels))
    return prim.reshape(prim.contract(taps, outputs, summed), filter_sizes)


def _for_input(input_sizes: Shape, filter: NDArray, out_backprop: NDArray, sliding: Sliding) -> NDArray:
    shape = sliding.to_channels_last(input_sizes)
    *taps, each, outputs = filter.shape
    groups = shape[-1] // each
    turned = filter.reshape(*taps, each, groups, outputs // groups).swapaxes(-1, -3)
    turned = turned.reshape(*taps, outputs // groups, shape[-1])
    result = np.empty(shape, filter.dtype)
    for phases, patches in _phase_windows(sliding.channels_last(out_backprop), shape, filter.shape, sliding):
        pixels = (slice(None), *(slice(phase.pixels.start, None, phase.pixels.step) for phase in phases))
        result[pixels] = _correlate(patches, turned[np.ix_(*(phase.taps for phase in phases))])
    return sliding.restore(result)


def _lower_for_input(input_sizes: Shape, filter: Value, out_backprop: Value, **attrs: Any) -> Value:
    if 0 in input_sizes:
        return prim.full(input_sizes, 0, filter.dtype)
    sliding = Sliding(**attrs)
    shape, rank = sliding.to_channels_last(input_sizes), sliding.rank
    groups = shape[-1] // filter.shape[-2]
    grouped = prim.reshape(filter, (*filter.shape[:-1], groups, filter.shape[-1] // groups))
    pieces = []
    for phases, patches in _phase_windows(sliding.channels_last(out_backprop), shape, filter.shape, sliding):
        taps = prim.slice_(grouped, [*(phase.taps for phase in phases), *map(range, grouped.shape[rank:])])
        turned = prim.transpose(taps, (rank + 1, rank, *range(rank), rank + 2))
        piece = _lower_correlate(patches, prim.reshape(turned, (shape[-1], *_parts(patches)[2])))
        pieces.append((piece, [range(shape[0]), *(phase.pixels for phase in phases), range(shape[-1])]))
    return sliding.restore(prim.assemble(shape, pieces))


def _define_shapes(rank: int, forward: Op, for_filter: Op, for_input: Op) -> None:
    @forward.shape_rule
    def forward_shape(input: TensorType, filter: TensorType, **attrs: Any) -> TensorType:
        return TensorType(input.dtype, _output_dims(rank, input.dims, filter.dims, Sliding(**attrs)))

    @for_filter.shape_rule
    def filter_shape(input: TensorType, filter_sizes: Partial, out_backprop: TensorType, **attrs: Any) -> TensorType:
        dims = shapes.with_rank(shapes.as_dims(filter_sizes, "filter_sizes"), rank + 2, "the filter")
        _require_output(out_backprop, _output_dims(rank, input.dims, dims, Sliding(**attrs)))
        return TensorType(input.dtype, dims)

    @for_input.shape_rule
    def input_shape(input_sizes: Partial, filter: TensorType, out_backprop: TensorType, **attrs: Any) -> TensorType:
        dims = shapes.with_rank(shapes.as_dims(input_sizes, "input_sizes"), rank + 2, "the input")
        _require_output(out_backprop, _output_dims(rank, dims, filter.dims, Sliding(**attrs)))
        batch = dims[0] if out_backprop.dims is None or dims[0] is not None else out_backprop.dims[0]
        return TensorType(filter.dtype, (batch, *dims[1:]))


def _define_gradients(forward: Op, for_filter: Op, for_input: Op) -> None:
    @gradient_with_attrs(forward, "input")
    def forward_input(dy: Tensor, input_shape: Vector, filter: Tensor, **attrs: Any) -> Tensor:
        return for_input(input_shape, filter, dy, **attrs)

    @gradient_with_attrs(forward, "filter")
    def forward_filter(dy: Tensor, input: Tensor, filter_shape: Vector, **attrs: Any) -> Tensor:
        return for_filter(input, filter_shape, dy, **attrs)

    @gradient_with_attrs(for_filter, "input")
    def for_filter_input(dy: Tensor, input_shape: Vector, out_backprop: Tensor, **attrs: Any) -> Tensor:
        return for_input(input_shape, dy, out_backprop, **attrs)

    @gradient_with_attrs(for_filter, "out_backprop")
    def for_filter_out(dy: Tensor, input: Tensor, **attrs: Any) -> Tensor:
        return forward(input, dy, **attrs)

    @gradient_with_attrs(for_input, "filter")
    def for_input_filter(dy: Tensor, filter_shape: Vector, out_backprop: Tensor, **attrs: Any) -> Tensor:
        return for_filter(dy, filter_shape, out_backprop, **attrs)

    @gradient_with_attrs(for_input, "out_backprop")
    def for_input_out(dy: Tensor, filter: Tensor, **attrs: Any) -> Tensor:
        return forward(dy, filter, **attrs)

    for bilinear in (forward, for_filter, for_input):
        for operand in bilinear.signature.operands:
            if not operand.is_static:
                bilinear.linear_in(operand.name)


def _define_batching(rank: int, forward: Op, for_filter: Op, for_input: Op) -> None:
    outputs = rank + 1  # the filter's last axis

    def lane_axis(filter_is_mapped: bool, data_format: str) -> int:
        """Lanes that share a filter are more images. Lanes that have their own are groups of channels."""
        return data_format.index("C") if filter_is_mapped else 0

    def scaled(sizes: Vector, axis: int, factor: Any) -> Any:
        items = [as_int32(sizes)[at] for at in range(rank + 2)] if isinstance(sizes, Tensor) else sizes
        return replaced(items, axis, items[axis] * factor)

    @forward.batching
    def batch_forward(input: Lanes, filter: Lanes, **attrs: Any) -> Tensor:
        axis = lane_axis(filter.mapped, attrs["data_format"])
        result = forward(input.merged(axis), filter.merged(outputs) if filter.mapped else filter.tensor, **attrs)
        return unmerged(result, input.size, filter.shape[-1] if filter.mapped else input.shape[0], axis)

    @for_filter.batching
    def batch_for_filter(input: Lanes, filter_sizes: Vector, out_backprop: Lanes, **attrs: Any) -> Tensor:
        axis, sizes = lane_axis(True, attrs["data_format"]), scaled(filter_sizes, outputs, input.size)
        result = for_filter(input.merged(axis), sizes, out_backprop.merged(axis), **attrs)
        return unmerged(result, input.size, out_backprop.shape[axis], outputs)

    @for_input.batching
    def batch_for_input(input_sizes: Vector, filter: Lanes, out_backprop: Lanes, **attrs: Any) -> Tensor:
        axis = lane_axis(filter.mapped, attrs["data_format"])
        filters = filter.merged(outputs) if filter.mapped else filter.tensor
        result = for_input(scaled(input_sizes, axis, filter.size), filters, out_backprop.merged(axis), **attrs)
        return unmerged(result, filter.size, scaled(input_sizes, axis, 1)[axis], axis)


for _rank, _ops in BY_RANK.items():
    _define_shapes(_rank, *_ops)
    _define_gradients(*_ops)
    _define_batching(_rank, *_ops)
    _ops.forward.lowering(_lower_forward)
    _ops.for_filter.lowering(_lower_for_filter)
    _ops.for_input.lowering(_lower_for_input)


def _output_dims(rank: int, input: Dims, filter: Dims, sliding: Sliding) -> Dims:
    sliding.validate(rank)
    filter = shapes.with_rank(filter, rank + 2, "the filter")
    *_, each, outputs = filter
    if 0 in filter[:-1]:
        raise OperandError(f"the filter's window must not be empty, got shape {shapes.show(filter)}")
    *pixels, channels = sliding.result_dims(input, filter)
    if channels is not None and each is not None:
        if channels == 0 or channels % each:
            raise OperandError(f"the input's channels must be a multiple of the filter's {each}, got {channels}")
        if outputs is not None and outputs % (channels // each):
            raise OperandError(
                f"the filter's outputs must be a multiple of the {channels // each} groups, got {outputs}"
            )
    return sliding.from_channels_last((*pixels, outputs))


def _require_output(out_backprop: TensorType, dims: Dims) -> None:
    shapes.merge(dims, out_backprop.dims, "the shapes of the convolution's result and `out_backprop`")


def _moved(x: Value, source: int, destination: int) -> Value:
    order = list(range(x.ndim))
    order.insert(destination % x.ndim, order.pop(source))
    return prim.transpose(x, order)


def _input_windows(input: Image, filter_shape: Shape, sliding: Sliding) -> Image:
    image = sliding.channels_last(input)
    return windows_of(image, sliding.slides(image.shape, filter_shape), image.shape[-1] // filter_shape[-2])


def _parts(patches: Image) -> tuple[Shape, int, Shape]:
    """The windows' shape in three parts: the batch and pixels, the groups, and one window's taps and channels."""
    middle = patches.ndim // 2
    return patches.shape[:middle], patches.shape[middle], patches.shape[middle + 1 :]


def _blocks(patches: NDArray) -> Iterator[tuple[tuple[slice, ...], NDArray]]:
    """Some images or rows at a time: their index, and a copy of their windows as [group, pixel, window element]."""
    if patches.size == 0:
        return
    pixels, groups, window = _parts(patches)
    cuts = []
    for axis, size in enumerate(pixels):
        step = max(_BLOCK // math.prod(patches.shape[axis + 1 :]), 1)
        cuts.append([slice(start, start + step) for start in range(0, size, step)])
    for block in itertools.product(*cuts):
        yield block, np.moveaxis(patches[block], len(pixels), 0).reshape(groups, -1, math.prod(window))


def _correlate(patches: NDArray, filter: NDArray) -> NDArray:
    """The products of windows with a filter of shape [*taps, channel, output]."""
    (pixels, groups, window), outputs = _parts(patches), filter.shape[-1]
    matrices = filter.reshape(math.prod(window), groups, outputs // groups).swapaxes(0, 1)
    result = np.zeros((*pixels, outputs), filter.dtype)
    for block, rows in _blocks(patches):
        result[block] = (rows @ matrices).swapaxes(0, 1).reshape(result[block].shape)
    return result


def _lower_correlate(patches: Value, filter: Value) -> Value:
    """The products of windows with a filter of shape [output, *taps, channel]."""
    (pixels, groups, window), outputs = _parts(patches), filter.shape[0]
    columns = prim.reshape(filter, (groups, outputs // groups, *window))
    if _is_depthwise(patches, outputs):
        rows = prim.reshape(patches, (*pixels, 1, groups, *window))
        result = _moved(prim.contract(rows, _moved(columns, 1, 0), len(window)), -1, -2)
    else:
        result = prim.contract(prim.reshape(patches, (*pixels, groups, 1, *window)), columns, len(window))
    return prim.reshape(result, (*pixels, outputs))


def _is_depthwise(patches: Value, outputs: int) -> bool:
    """Whether vectors should run across the groups, because each has one channel and too few outputs to fill one."""
    _, groups, window = _parts(patches)
    return window[-1] == 1 and outputs // groups < min(groups, 8)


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
) -> Iterator[tuple[Sequence[_Phase], Image]]:
    """A transposed convolution is a plain one for each combination of phases. They all view one padded `dy`."""
    axes = list(map(_phases, sliding.slides(input_shape, filter_shape), input_shape[1:-1]))
    widths = []
    for phases, size in zip(axes, dy.shape[1:-1], strict=True):
        befores, afters = zip((0, 0), *(phase.slide.overhang(size) for phase in phases), strict=True)
        widths.append((max(befores), max(afters)))
    padded = windows.pad(dy, widths)
    for chosen in itertools.product(*axes):
        slides = [
            phase.slide._replace(start=phase.slide.start + before)
            for phase, (before, _) in zip(chosen, widths, strict=True)
        ]
        yield chosen, windows.view(padded, slides, input_shape[-1] // filter_shape[-2])
