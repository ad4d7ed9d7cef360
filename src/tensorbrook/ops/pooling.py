"""Maximum and average pooling. The gradients gather from the windows that cover each pixel, and never scatter."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.late import late
from tensorbrook.core.op import Array, Static, op
from tensorbrook.core.shapes import Dims, Partial, Shape, TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops.batching import Lanes, batch_by_rows, prefixed, unmerged
from tensorbrook.ops.windows import Image, Slide, Sliding, gradient_with_attrs, windows_of
from tensorbrook.prim import Value
from tensorbrook.prim.reduction import identity

_TAPS = (4, 5, 6)  # the axes of a window, in the view that `windows_of` gives


class _Pool:
    """The windows of a pooling op over an input of a given shape."""

    def __init__(self, shape: Shape, ksize: Shape, *placing: Any, **named: Any) -> None:
        self.sliding = Sliding(*placing, **named)
        self.shape = self.sliding.to_nhwc(shape)
        self.slides = self.sliding.slides(self.shape, self.sliding.spatial(ksize, "ksize"))
        self.overhangs = list(map(Slide.overhang, self.slides, self.shape[1:3]))
        self.is_padded = any(map(any, self.overhangs))

    def windows(self, x: Image, fill: Any = 0) -> Image:
        """The windows of an operand: [batch, down, across, channel, tap, tap, 1]."""
        return windows_of(self.sliding.channels_last(x), self.slides, self.shape[3], fill)

    def taps(self, x: NDArray, fill: Any = 0) -> Iterator[NDArray]:
        """One element of every window at a time, in row-major order."""
        patches = self.windows(x, fill)
        return (patches[..., row, column, 0] for row, column in np.ndindex(patches.shape[4:6]))

    def inside(self) -> NDArray:
        """Whether each tap is in the image: [1, down, across, 1, tap, tap, 1]."""
        return windows_of(np.ones((1, *self.shape[1:3], 1), bool), self.slides, 1, False)

    def spread(self, shares: Iterator[NDArray], dtype: np.dtype[Any]) -> NDArray:
        """The transpose of `taps`: each pixel's sum of the shares of the taps that fall on it."""
        batch, height, width, channels = self.shape
        (top, bottom), (left, right) = self.overhangs
        total = np.zeros((batch, top + height + bottom, left + width + right, channels), dtype)
        down, across = self.slides
        for (row, column), share in zip(itertools.product(range(down.taps), range(across.taps)), shares, strict=True):
            total[:, row :: down.stride, column :: across.stride][:, : down.windows, : across.windows] += share
        return self.sliding.restore(total[:, top : top + height, left : left + width])


def _pooled_dims(dims: Dims, ksize: Shape, **attrs: Any) -> Dims:
    sliding = Sliding(**attrs)
    sliding.validate()
    taps = sliding.spatial(ksize, "ksize")
    if any(width >= ksize[at // 2] for at, width in enumerate(sliding.explicit_paddings)):
        raise OperandError(f"paddings must be smaller than the window {list(taps)}, got {sliding.explicit_paddings}")
    return sliding.from_nhwc(sliding.result_dims(dims, taps))


def _pool_shape(input: TensorType, **attrs: Any) -> TensorType:
    return TensorType(input.dtype, _pooled_dims(input.dims, **attrs))


def _lowest(dtype: np.dtype[Any]) -> Any:
    return identity("maximum", dtypes.FROM_NUMPY[dtype])


@op("MaxPool", dtypes.REALS, widens=True)
def max_pool(
    input: Array,
    *,
    ksize: Shape,
    strides: Shape,
    padding: str,
    explicit_paddings: Shape = (),
    data_format: str = "NHWC",
) -> Array:
    """The maximum of each window."""
    pool = _Pool(input.shape, ksize, strides, padding, explicit_paddings, data_format)
    return pool.sliding.restore(functools.reduce(np.maximum, pool.taps(input, _lowest(input.dtype))))


max_pool.shape_rule(_pool_shape)


@gradient_with_attrs(max_pool, "input")
def max_pool_gradient(dy: Tensor, input: Tensor, result: Tensor, **attrs: Any) -> Tensor:
    return max_pool_grad(input, result, dy, **attrs)


@max_pool.lowering
def lower_max_pool(input: Value, **attrs: Any) -> Value:
    pool = _Pool(input.shape, **attrs)
    return pool.sliding.restore(prim.reduce("maximum", pool.windows(input, _lowest(input.dtype.numpy)), _TAPS))


@op("MaxPoolGrad", dtypes.FLOATS, widens=True)
def max_pool_grad(
    orig_input: Array,
    orig_output: Array,
    grad: Array,
    *,
    ksize: Shape,
    strides: Shape,
    padding: str,
    explicit_paddings: Shape = (),
    data_format: str = "NHWC",
) -> Array:
    """The gradient of `MaxPool`: each window's goes to its first maximum."""
    pool = _Pool(orig_input.shape, ksize, strides, padding, explicit_paddings, data_format)
    dy = pool.sliding.channels_last(grad)
    return pool.spread((np.where(won, dy, 0) for won in _wins(pool, orig_input, orig_output)), grad.dtype)


@max_pool_grad.shape_rule
def max_pool_grad_shape(orig_input: TensorType, orig_output: TensorType, grad: TensorType, **attrs: Any) -> TensorType:
    pooled = shapes.merge(
        _pooled_dims(orig_input.dims, **attrs), orig_output.dims, "the pooled shape and `orig_output`"
    )
    shapes.merge(pooled, grad.dims, "the pooled shape and `grad`")
    return TensorType(grad.dtype, shapes.with_rank(orig_input.dims, 4, "`orig_input`"))


@gradient_with_attrs(max_pool_grad, "grad")
def max_pool_grad_gradient(dy: Tensor, orig_input: Tensor, orig_output: Tensor, **attrs: Any) -> Tensor:
    return max_pool_grad_grad(orig_input, orig_output, dy, **attrs)


@max_pool_grad.lowering
def lower_max_pool_grad(orig_input: Value, orig_output: Value, grad: Value, **attrs: Any) -> Value:
    pool = _Pool(orig_input.shape, **attrs)
    winners, dy = _lower_winners(pool, orig_input, orig_output), pool.sliding.channels_last(grad)

    def share(covering: Callable[[Value], Value], row: Value, column: Value) -> Value:
        return prim.select(prim.equal(covering(winners), _tap_number(pool, row, column)), covering(dy), 0)

    return _lower_spread(pool, share)


@op("MaxPoolGradGrad", dtypes.FLOATS, widens=True)
def max_pool_grad_grad(
    orig_input: Array,
    orig_output: Array,
    grad: Array,
    *,
    ksize: Shape,
    strides: Shape,
    padding: str,
    explicit_paddings: Shape = (),
    data_format: str = "NHWC",
) -> Array:
    """The gradient of `MaxPoolGrad`: the element of `grad` at each window's first maximum."""
    pool = _Pool(orig_input.shape, ksize, strides, padding, explicit_paddings, data_format)
    picked = (
        np.where(won, tap, 0) for won, tap in zip(_wins(pool, orig_input, orig_output), pool.taps(grad), strict=True)
    )
    return pool.sliding.restore(functools.reduce(np.add, picked))


@max_pool_grad_grad.shape_rule
def max_pool_grad_grad_shape(
    orig_input: TensorType, orig_output: TensorType, grad: TensorType, **attrs: Any
) -> TensorType:
    pooled = _pooled_dims(shapes.merge(orig_input.dims, grad.dims, "the shapes of `orig_input` and `grad`"), **attrs)
    return TensorType(grad.dtype, shapes.merge(pooled, orig_output.dims, "the pooled shape and `orig_output`"))


@gradient_with_attrs(max_pool_grad_grad, "grad")
def max_pool_grad_grad_gradient(dy: Tensor, orig_input: Tensor, orig_output: Tensor, **attrs: Any) -> Tensor:
    return max_pool_grad(orig_input, orig_output, dy, **attrs)


@max_pool_grad_grad.lowering
def lower_max_pool_grad_grad(orig_input: Value, orig_output: Value, grad: Value, **attrs: Any) -> Value:
    pool = _Pool(orig_input.shape, **attrs)
    won = prim.equal(_for_each_tap(_lower_winners(pool, orig_input, orig_output)), _window_numbers(pool))
    return pool.sliding.restore(prim.reduce("add", prim.select(won, pool.windows(grad), 0), _TAPS))


@max_pool_grad.gradient_for("orig_input")
@max_pool_grad_grad.gradient_for("orig_input")
def flat_in_input(dy: Tensor, orig_input: Tensor) -> Tensor:
    """Zeros rather than None, as in TensorFlow, so that a second derivative is connected to the input."""
    return late.zeros_like(orig_input)


max_pool_grad.no_gradient("orig_output")
max_pool_grad_grad.no_gradient("orig_output")


def _wins(pool: _Pool, input: NDArray, maxima: NDArray) -> Iterator[NDArray]:
    """For each tap in turn, whether it is the first maximum of each window."""
    maxima, inside = pool.sliding.channels_last(maxima), pool.inside()
    undecided = np.ones(maxima.shape, bool)
    for (row, column), tap in zip(np.ndindex(inside.shape[4:6]), pool.taps(input), strict=True):
        won = (tap == maxima) & undecided
        if pool.is_padded:
            won &= inside[..., row, column, 0]
        undecided ^= won
        yield won


def _tap_number(pool: _Pool, row: Value, column: Value) -> Value:
    """Numbers leave room for the columns past a window's end that `_lower_spread` asks about."""
    across = pool.slides[1]
    return row * (across.taps + across.stride) + column


def _window_numbers(pool: _Pool) -> Value:
    shape = (pool.slides[0].taps, pool.slides[1].taps, 1)
    return _tap_number(pool, prim.iota(shape, 0), prim.iota(shape, 1))


def _for_each_tap(pooled: Value) -> Value:
    return prim.reshape(pooled, (*pooled.shape, 1, 1, 1))


def _lower_winners(pool: _Pool, input: Value, maxima: Value) -> Value:
    """The number of each window's first maximum, or one that no tap has."""
    # A NaN equals nothing, so padding never wins, even in a window of minus infinities.
    patches = pool.windows(input, np.nan)
    is_maximum = prim.equal(patches, _for_each_tap(pool.sliding.channels_last(maxima)))
    return prim.reduce("minimum", prim.select(is_maximum, _window_numbers(pool), dtypes.int32.max), _TAPS)


def _lower_spread(pool: _Pool, share: Callable[[Callable[[Value], Value], Value, Value], Value]) -> Value:
    """Each pixel's sum of `share(covering, row, column)` over the windows that may cover it.

    Pixels are taken in cells of one stride, whose windows are the same: the domain is
    [batch, cell down, row in cell, cell across, column in cell, channel, window down, window across].
    `covering` views a pooled array on that domain, with zeros for windows that do not exist. `row` and `column` are the
    pixel's place in the window, and lie past its end if the window stops short of the pixel.
    """
    cells = [_cells(slide, size) for slide, size in zip(pool.slides, pool.shape[1:3], strict=True)]
    (down, across), (batch, _, _, channels) = pool.slides, pool.shape
    overlaps = (cells[0].taps, cells[1].taps)
    domain = (batch, cells[0].windows, down.stride, cells[1].windows, across.stride, channels, *overlaps)

    def covering(pooled: Value) -> Value:
        spaced = (*domain[:2], 1, domain[3], 1, *domain[5:])
        return prim.broadcast_to(prim.reshape(windows_of(pooled, cells, channels), spaced), domain)

    row = prim.iota(domain, 2) + (overlaps[0] - 1 - prim.iota(domain, 6)) * down.stride
    column = prim.iota(domain, 4) + (overlaps[1] - 1 - prim.iota(domain, 7)) * across.stride
    height, width = domain[1] * domain[2], domain[3] * domain[4]
    total = prim.reshape(prim.reduce("add", share(covering, row, column), (6, 7)), (batch, height, width, channels))
    margins = [
        (slide.start, size - covered - slide.start)
        for slide, size, covered in zip(pool.slides, pool.shape[1:3], (height, width), strict=True)
    ]
    return pool.sliding.restore(prim.pad(total, [(0, 0), *margins, (0, 0)]))


def _cells(slide: Slide, size: int) -> Slide:
    """The windows that cover each cell, as windows over the pooled array."""
    overlap = -(-slide.taps // slide.stride)
    count = min(-(-(size - slide.start) // slide.stride), slide.windows + overlap - 1)
    return Slide(count, 1, overlap, 1, 1 - overlap)


@op("AvgPool", dtypes.FLOATS, widens=True)
def avg_pool(value: Array, *, ksize: Shape, strides: Shape, padding: str, data_format: str = "NHWC") -> Array:
    """The mean of each window. Padding does not count."""
    pool = _Pool(value.shape, ksize, strides, padding, (), data_format)
    return pool.sliding.restore(functools.reduce(np.add, pool.taps(value)) / _counts(pool, value.dtype))


avg_pool.shape_rule(_pool_shape)


@gradient_with_attrs(avg_pool, "value")
def avg_pool_gradient(dy: Tensor, value_shape: Shape | Tensor, **attrs: Any) -> Tensor:
    return avg_pool_grad(value_shape, dy, **attrs)


@avg_pool.lowering
def lower_avg_pool(value: Value, **attrs: Any) -> Value:
    pool = _Pool(value.shape, **attrs)
    return pool.sliding.restore(prim.reduce("add", pool.windows(value), _TAPS) / _lower_counts(pool, value.dtype))


@op("AvgPoolGrad", dtypes.FLOATS, widens=True)
def avg_pool_grad(
    orig_input_shape: Static, grad: Array, *, ksize: Shape, strides: Shape, padding: str, data_format: str = "NHWC"
) -> Array:
    """The gradient of `AvgPool`."""
    pool = _Pool(orig_input_shape, ksize, strides, padding, (), data_format)
    share = pool.sliding.channels_last(grad) / _counts(pool, grad.dtype)
    return pool.spread(itertools.repeat(share, pool.slides[0].taps * pool.slides[1].taps), grad.dtype)


@avg_pool_grad.shape_rule
def avg_pool_grad_shape(orig_input_shape: Partial, grad: TensorType, **attrs: Any) -> TensorType:
    dims = shapes.with_rank(shapes.as_dims(orig_input_shape, "orig_input_shape"), 4, "the input")
    shapes.merge(_pooled_dims(dims, **attrs), grad.dims, "the pooled shape and `grad`")
    return TensorType(grad.dtype, dims)


@gradient_with_attrs(avg_pool_grad, "grad")
def avg_pool_grad_gradient(dy: Tensor, **attrs: Any) -> Tensor:
    return avg_pool(dy, **attrs)


avg_pool.linear_in("value")
avg_pool_grad.linear_in("grad")
batch_by_rows(max_pool, max_pool_grad, max_pool_grad_grad, avg_pool)


@avg_pool_grad.batching
def batch_avg_pool_grad(orig_input_shape: Shape | Tensor, grad: Lanes, **attrs: Any) -> Tensor:
    images = grad.shape[0]
    result = avg_pool_grad(prefixed(grad.size * images, orig_input_shape[1:]), grad.merged(), **attrs)
    return unmerged(result, grad.size, images)


@avg_pool_grad.lowering
def lower_avg_pool_grad(orig_input_shape: Shape, grad: Value, **attrs: Any) -> Value:
    pool = _Pool(orig_input_shape, **attrs)
    shares = pool.sliding.channels_last(grad) / _lower_counts(pool, grad.dtype)
    down, across = pool.slides

    def share(covering: Callable[[Value], Value], row: Value, column: Value) -> Value:
        if down.taps % down.stride == 0 and across.taps % across.stride == 0:
            return covering(shares)
        return prim.select((row < down.taps) & (column < across.taps), covering(shares), 0)

    return _lower_spread(pool, share)


def _counts(pool: _Pool, dtype: np.dtype[Any]) -> NDArray:
    """How many of each window's taps are in the image."""
    counts: NDArray = pool.inside().sum(_TAPS, dtype)
    return counts


def _lower_counts(pool: _Pool, dtype: dtypes.DType) -> Value:
    down, across = pool.slides
    if not pool.is_padded:
        return prim.full((), down.taps * across.taps, dtype)

    def along(axis: int, slide: Slide) -> Value:
        first = prim.iota((down.windows, across.windows, 1), axis) * slide.stride + slide.start
        return prim.minimum(first + slide.taps, pool.shape[axis + 1]) - prim.maximum(first, 0)

    return prim.cast(along(0, down) * along(1, across), dtype)
