"""Maximum and average pooling. The gradients gather from the windows that cover each pixel, and never scatter."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.late import late
from tensorbrook.core.op import Array, Op, Static, op
from tensorbrook.core.shapes import Dims, Partial, Shape, TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops.batching import Lanes, batch_by_rows, prefixed, unmerged
from tensorbrook.ops.windows import Image, Slide, Sliding, gradient_with_attrs, inner, padded_shape, windows_of
from tensorbrook.prim import Value
from tensorbrook.prim.reduction import identity


class _Pool:
    """The windows of a pooling op over an input of a given shape."""

    def __init__(self, shape: Shape, ksize: Shape, *placing: Any, **named: Any) -> None:
        self.sliding = Sliding(*placing, **named)
        self.shape, self.window = self.sliding.to_channels_last(shape), self.sliding.spatial(ksize, "ksize")
        self.slides = self.sliding.slides(self.shape, self.window)
        self.overhangs = list(map(Slide.overhang, self.slides, self.shape[1:-1]))
        self.is_padded = any(map(any, self.overhangs))
        self.tap_axes = tuple(range(-len(self.window) - 1, 0))  # of `windows`

    def windows(self, x: Image, fill: Any = 0) -> Image:
        """The windows of an operand: [batch, *windows, channel, *taps, 1]."""
        return windows_of(self.sliding.channels_last(x), self.slides, self.shape[-1], fill)

    def each_tap(self, windows: NDArray) -> Iterator[NDArray]:
        """One element of every window at a time, in row-major order."""
        return (windows[..., *tap, 0] for tap in np.ndindex(self.window))

    def taps(self, x: NDArray, fill: Any = 0) -> Iterator[NDArray]:
        """`each_tap` of an operand's windows."""
        return self.each_tap(self.windows(x, fill))

    def inside(self) -> NDArray:
        """Whether each tap is in the image: [1, *windows, 1, *taps, 1]."""
        return windows_of(np.ones((1, *self.shape[1:-1], 1), bool), self.slides, 1, False)

    def spread(self, shares: Iterator[NDArray], dtype: np.dtype[Any]) -> NDArray:
        """The transpose of `taps`: each pixel's sum of the shares of the taps that fall on it."""
        total = np.zeros(padded_shape(self.overhangs, self.shape), dtype)
        reached = [[slice(at, at + x.windows * x.stride, x.stride) for at in range(x.taps)] for x in self.slides]
        for pixels, share in zip(itertools.product(*reached), shares, strict=True):
            total[:, *pixels] += share
        return self.sliding.restore(total[inner(self.overhangs, self.shape)])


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
    return _maxima(_Pool(input.shape, ksize, strides, padding, explicit_paddings, data_format), input)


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
    return _to_winners(pool, orig_input, orig_output, grad)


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
    return _from_winners(pool, orig_input, orig_output, grad)


@op("AvgPool", dtypes.FLOATS, widens=True)
def avg_pool(value: Array, *, ksize: Shape, strides: Shape, padding: str, data_format: str = "NHWC") -> Array:
    """The mean of each window. Padding does not count."""
    return _means(_Pool(value.shape, ksize, strides, padding, (), data_format), value)


@op("AvgPoolGrad", dtypes.FLOATS, widens=True)
def avg_pool_grad(
    orig_input_shape: Static, grad: Array, *, ksize: Shape, strides: Shape, padding: str, data_format: str = "NHWC"
) -> Array:
    """The gradient of `AvgPool`."""
    return _shared_out(_Pool(orig_input_shape, ksize, strides, padding, (), data_format), grad)


@op("MaxPool3D", dtypes.FLOATS, widens=True)
def max_pool3d(input: Array, *, ksize: Shape, strides: Shape, padding: str, data_format: str = "NDHWC") -> Array:
    """As `MaxPool`, with depth before height and width."""
    return _maxima(_Pool(input.shape, ksize, strides, padding, (), data_format), input)


@op("MaxPool3DGrad", dtypes.FLOATS, widens=True)
def max_pool3d_grad(
    orig_input: Array,
    orig_output: Array,
    grad: Array,
    *,
    ksize: Shape,
    strides: Shape,
    padding: str,
    data_format: str = "NDHWC",
) -> Array:
    """The gradient of `MaxPool3D`."""
    pool = _Pool(orig_input.shape, ksize, strides, padding, (), data_format)
    return _to_winners(pool, orig_input, orig_output, grad)


@op("MaxPool3DGradGrad", dtypes.FLOATS, widens=True)
def max_pool3d_grad_grad(
    orig_input: Array,
    orig_output: Array,
    grad: Array,
    *,
    ksize: Shape,
    strides: Shape,
    padding: str,
    data_format: str = "NDHWC",
) -> Array:
    """The gradient of `MaxPool3DGrad`."""
    pool = _Pool(orig_input.shape, ksize, strides, padding, (), data_format)
    return _from_winners(pool, orig_input, orig_output, grad)


@op("AvgPool3D", dtypes.FLOATS, widens=True)
def avg_pool3d(value: Array, *, ksize: Shape, strides: Shape, padding: str, data_format: str = "NDHWC") -> Array:
    """As `AvgPool`, with depth before height and width."""
    return _means(_Pool(value.shape, ksize, strides, padding, (), data_format), value)


@op("AvgPool3DGrad", dtypes.FLOATS, widens=True)
def avg_pool3d_grad(
    orig_input_shape: Static, grad: Array, *, ksize: Shape, strides: Shape, padding: str, data_format: str = "NDHWC"
) -> Array:
    """The gradient of `AvgPool3D`."""
    return _shared_out(_Pool(orig_input_shape, ksize, strides, padding, (), data_format), grad)


class Pooling(NamedTuple):
    """The ops for one number of spatial axes."""

    max: Op
    max_grad: Op
    max_grad_grad: Op
    avg: Op
    avg_grad: Op


BY_RANK = {
    2: Pooling(max_pool, max_pool_grad, max_pool_grad_grad, avg_pool, avg_pool_grad),
    3: Pooling(max_pool3d, max_pool3d_grad, max_pool3d_grad_grad, avg_pool3d, avg_pool3d_grad),
}


def _lowest(dtype: np.dtype[Any]) -> Any:
    return identity("maximum", dtypes.FROM_NUMPY[dtype])


def _maxima(pool: _Pool, input: NDArray) -> NDArray:
    return pool.sliding.restore(functools.reduce(np.maximum, pool.taps(input, _lowest(input.dtype))))


def _lower_maxima(input: Value, **attrs: Any) -> Value:
    pool = _Pool(input.shape, **attrs)
    return pool.sliding.restore(prim.reduce("maximum", pool.windows(input, _lowest(input.dtype.numpy)), pool.tap_axes))


def _to_winners(pool: _Pool, input: NDArray, maxima: NDArray, grad: NDArray) -> NDArray:
    dy = pool.sliding.channels_last(grad)
    return pool.spread((np.where(won, dy, 0) for won in _wins(pool, input, maxima)), grad.dtype)


def _lower_to_winners(orig_input: Value, orig_output: Value, grad: Value, **attrs: Any) -> Value:
    pool = _Pool(orig_input.shape, **attrs)
    winners, dy = _lower_winners(pool, orig_input, orig_output), pool.sliding.channels_last(grad)

    def share(covering: Callable[[Value], Value], tap: Sequence[Value]) -> Value:
        return prim.select(prim.equal(covering(winners), _tap_number(pool, tap)), covering(dy), 0)

    return _lower_spread(pool, share)


def _from_winners(pool: _Pool, input: NDArray, maxima: NDArray, grad: NDArray) -> NDArray:
    picked = (np.where(won, tap, 0) for won, tap in zip(_wins(pool, input, maxima), pool.taps(grad), strict=True))
    return pool.sliding.restore(functools.reduce(np.add, picked))


def _lower_from_winners(orig_input: Value, orig_output: Value, grad: Value, **attrs: Any) -> Value:
    pool = _Pool(orig_input.shape, **attrs)
    won = prim.equal(_for_each_tap(_lower_winners(pool, orig_input, orig_output)), _window_numbers(pool))
    return pool.sliding.restore(prim.reduce("add", prim.select(won, pool.windows(grad), 0), pool.tap_axes))


def _wins(pool: _Pool, input: NDArray, maxima: NDArray) -> Iterator[NDArray]:
    """For each tap in turn, whether it is the first maximum of each window."""
    maxima = pool.sliding.channels_last(maxima)
    undecided = np.ones(maxima.shape, bool)
    for inside, tap in zip(pool.each_tap(pool.inside()), pool.taps(input), strict=True):
        won = (tap == maxima) & undecided
        if pool.is_padded:
            won &= inside
        undecided ^= won
        yield won


def _tap_number(pool: _Pool, tap: Sequence[Value]) -> Value:
    """Numbers leave room for the places past a window's end that `_lower_spread` asks about."""
    number = tap[0]
    for slide, place in zip(pool.slides[1:], tap[1:], strict=True):
        number = number * (slide.taps + slide.stride) + place
    return number


def _window_numbers(pool: _Pool) -> Value:
    return _tap_number(pool, [prim.iota((*pool.window, 1), axis) for axis in range(len(pool.window))])


def _for_each_tap(pooled: Value) -> Value:
    return prim.reshape(pooled, (*pooled.shape, *(1,) * (pooled.ndim - 1)))


def _lower_winners(pool: _Pool, input: Value, maxima: Value) -> Value:
    """The number of each window's first maximum, or one that no tap has."""
    # A NaN equals nothing, so padding never wins, even in a window of minus infinities.
    patches = pool.windows(input, np.nan)
    is_maximum = prim.equal(patches, _for_each_tap(pool.sliding.channels_last(maxima)))
    return prim.reduce("minimum", prim.select(is_maximum, _window_numbers(pool), dtypes.int32.max), pool.tap_axes)


def _lower_spread(pool: _Pool, share: Callable[[Callable[[Value], Value], Sequence[Value]], Value]) -> Value:
    """Each pixel's sum of `share(covering, tap)` over the windows that may cover it.

    Pixels are taken in cells of one stride, whose windows are the same. In two dimensions, the domain is
    [batch, cell down, row in cell, cell across, column in cell, channel, window down, window across].
    `covering` views a pooled array on that domain, with zeros for windows that do not exist. `tap` is the pixel's place
    in the window along each axis, and lies past its end if the window stops short of the pixel.
    """
    (batch, *sizes, channels), rank = pool.shape, len(pool.slides)
    cells = list(map(_cells, pool.slides, sizes))
    axes = list(zip(cells, pool.slides, strict=True))
    overlaps = [cell.taps for cell in cells]
    domain = (batch, *(n for cell, slide in axes for n in (cell.windows, slide.stride)), channels, *overlaps)

    def covering(pooled: Value) -> Value:
        spaced = (batch, *(n for cell in cells for n in (cell.windows, 1)), channels, *overlaps)
        return prim.broadcast_to(prim.reshape(windows_of(pooled, cells, channels), spaced), domain)

    tap = [
        prim.iota(domain, 2 + 2 * axis) + (cell.taps - 1 - prim.iota(domain, axis - rank)) * slide.stride
        for axis, (cell, slide) in enumerate(axes)
    ]
    covered = [cell.windows * slide.stride for cell, slide in axes]
    total = prim.reshape(prim.reduce("add", share(covering, tap), range(-rank, 0)), (batch, *covered, channels))
    margins = [(x.start, size - end - x.start) for x, size, end in zip(pool.slides, sizes, covered, strict=True)]
    return pool.sliding.restore(prim.pad(total, [(0, 0), *margins, (0, 0)]))


def _cells(slide: Slide, size: int) -> Slide:
    """The windows that cover each cell, as windows over the pooled array."""
    overlap = -(-slide.taps // slide.stride)
    count = min(-(-(size - slide.start) // slide.stride), slide.windows + overlap - 1)
    return Slide(count, 1, overlap, 1, 1 - overlap)


def _means(pool: _Pool, value: NDArray) -> NDArray:
    return pool.sliding.restore(functools.reduce(np.add, pool.taps(value)) / _counts(pool, value.dtype))


def _lower_means(value: Value, **attrs: Any) -> Value:
    pool = _Pool(value.shape, **attrs)
    totals = prim.reduce("add", pool.windows(value), pool.tap_axes)
    return pool.sliding.restore(totals / _lower_counts(pool, value.dtype))


def _shared_out(pool: _Pool, grad: NDArray) -> NDArray:
    share = pool.sliding.channels_last(grad) / _counts(pool, grad.dtype)
    return pool.spread(itertools.repeat(share, math.prod(pool.window)), grad.dtype)


def _lower_shared_out(orig_input_shape: Shape, grad: Value, **attrs: Any) -> Value:
    pool = _Pool(orig_input_shape, **attrs)
    shares = pool.sliding.channels_last(grad) / _lower_counts(pool, grad.dtype)

    def share(covering: Callable[[Value], Value], tap: Sequence[Value]) -> Value:
        if all(slide.taps % slide.stride == 0 for slide in pool.slides):
            return covering(shares)
        return prim.select(functools.reduce(operator.and_, map(operator.lt, tap, pool.window)), covering(shares), 0)

    return _lower_spread(pool, share)


def _counts(pool: _Pool, dtype: np.dtype[Any]) -> NDArray:
    """How many of each window's taps are in the image."""
    counts: NDArray = pool.inside().sum(pool.tap_axes, dtype)
    return counts


def _lower_counts(pool: _Pool, dtype: DType) -> Value:
    if not pool.is_padded:
        return prim.full((), math.prod(pool.window), dtype)

    def along(axis: int, slide: Slide) -> Value:
        first = prim.iota((*(x.windows for x in pool.slides), 1), axis) * slide.stride + slide.start
        return prim.minimum(first + slide.taps, pool.shape[axis + 1]) - prim.maximum(first, 0)

    return prim.cast(functools.reduce(operator.mul, itertools.starmap(along, enumerate(pool.slides))), dtype)


def _pooled_dims(rank: int, dims: Dims, ksize: Shape, **attrs: Any) -> Dims:
    sliding = Sliding(**attrs)
    sliding.validate(rank)
    taps = sliding.spatial(ksize, "ksize")
    if any(width >= ksize[at // 2] for at, width in enumerate(sliding.explicit_paddings)):
        raise OperandError(f"paddings must be smaller than the window {list(taps)}, got {sliding.explicit_paddings}")
    return sliding.from_channels_last(sliding.result_dims(dims, taps))


def _define_shapes(rank: int, ops: Pooling) -> None:
    @ops.max.shape_rule
    @ops.avg.shape_rule
    def pooled(input: TensorType, **attrs: Any) -> TensorType:
        return TensorType(input.dtype, _pooled_dims(rank, input.dims, **attrs))

    @ops.max_grad.shape_rule
    def max_grad(orig_input: TensorType, orig_output: TensorType, grad: TensorType, **attrs: Any) -> TensorType:
        dims = shapes.merge(pooled(orig_input, **attrs).dims, orig_output.dims, "the pooled shape and `orig_output`")
        shapes.merge(dims, grad.dims, "the pooled shape and `grad`")
        return TensorType(grad.dtype, shapes.with_rank(orig_input.dims, rank + 2, "`orig_input`"))

    @ops.max_grad_grad.shape_rule
    def max_grad_grad(orig_input: TensorType, orig_output: TensorType, grad: TensorType, **attrs: Any) -> TensorType:
        whole = shapes.merge(orig_input.dims, grad.dims, "the shapes of `orig_input` and `grad`")
        dims = shapes.merge(_pooled_dims(rank, whole, **attrs), orig_output.dims, "the pooled shape and `orig_output`")
        return TensorType(grad.dtype, dims)

    @ops.avg_grad.shape_rule
    def avg_grad(orig_input_shape: Partial, grad: TensorType, **attrs: Any) -> TensorType:
        dims = shapes.with_rank(shapes.as_dims(orig_input_shape, "orig_input_shape"), rank + 2, "the input")
        shapes.merge(_pooled_dims(rank, dims, **attrs), grad.dims, "the pooled shape and `grad`")
        return TensorType(grad.dtype, dims)


def _define_gradients(ops: Pooling) -> None:
    @gradient_with_attrs(ops.max, "input")
    def max_gradient(dy: Tensor, input: Tensor, result: Tensor, **attrs: Any) -> Tensor:
        return ops.max_grad(input, result, dy, **attrs)

    @gradient_with_attrs(ops.max_grad, "grad")
    def max_grad_gradient(dy: Tensor, orig_input: Tensor, orig_output: Tensor, **attrs: Any) -> Tensor:
        return ops.max_grad_grad(orig_input, orig_output, dy, **attrs)

    @gradient_with_attrs(ops.max_grad_grad, "grad")
    def max_grad_grad_gradient(dy: Tensor, orig_input: Tensor, orig_output: Tensor, **attrs: Any) -> Tensor:
        return ops.max_grad(orig_input, orig_output, dy, **attrs)

    @ops.max_grad.gradient_for("orig_input")
    @ops.max_grad_grad.gradient_for("orig_input")
    def flat_in_input(dy: Tensor, orig_input: Tensor) -> Tensor:
        """Zeros rather than None, as in TensorFlow, so that a second derivative is connected to the input."""
        return late.zeros_like(orig_input)

    @gradient_with_attrs(ops.avg, "value")
    def avg_gradient(dy: Tensor, value_shape: Shape | Tensor, **attrs: Any) -> Tensor:
        return ops.avg_grad(value_shape, dy, **attrs)

    @gradient_with_attrs(ops.avg_grad, "grad")
    def avg_grad_gradient(dy: Tensor, **attrs: Any) -> Tensor:
        return ops.avg(dy, **attrs)

    ops.max_grad.no_gradient("orig_output")
    ops.max_grad_grad.no_gradient("orig_output")
    ops.avg.linear_in("value")
    ops.avg_grad.linear_in("grad")


def _batch_avg_grad(avg_grad: Op, orig_input_shape: Shape | Tensor, grad: Lanes, **attrs: Any) -> Tensor:
    images = grad.shape[0]
    result = avg_grad(prefixed(grad.size * images, orig_input_shape[1:]), grad.merged(), **attrs)
    return unmerged(result, grad.size, images)


for _rank, _ops in BY_RANK.items():
    _define_shapes(_rank, _ops)
    _define_gradients(_ops)
    batch_by_rows(_ops.max, _ops.max_grad, _ops.max_grad_grad, _ops.avg)
    _ops.avg_grad.batching(functools.partial(_batch_avg_grad, _ops.avg_grad))
    _ops.max.lowering(_lower_maxima)
    _ops.max_grad.lowering(_lower_to_winners)
    _ops.max_grad_grad.lowering(_lower_from_winners)
    _ops.avg.lowering(_lower_means)
    _ops.avg_grad.lowering(_lower_shared_out)


@op("MaxPoolWithArgmax", dtypes.REALS, widens=True)
def max_pool_with_argmax(
    input: Array,
    *,
    ksize: Shape,
    strides: Shape,
    padding: str,
    Targmax: DType = dtypes.int64,
    include_batch_in_index: bool = False,
) -> list[Array]:
    """`MaxPool`, and where each window's first maximum is in its flattened image, or in the flattened batch."""
    pool = _Pool(input.shape, ksize, strides, padding)
    maxima, numbered = _maxima(pool, input), _numbered_shape(input.shape, include_batch_in_index)
    places, nowhere = np.arange(math.prod(numbered)).reshape(numbered), input.size
    found = np.full(maxima.shape, nowhere)
    for tap, place in zip(pool.taps(input), pool.taps(places, nowhere), strict=True):
        np.minimum(found, place, out=found, where=(tap == maxima) | (tap != tap))
    return [maxima, found]


def _numbered_shape(shape: Shape, include_batch: bool) -> Shape:
    return shape if include_batch else (1, *shape[1:])


@max_pool_with_argmax.shape_rule
def with_argmax_shape(
    input: TensorType, *, Targmax: DType, include_batch_in_index: bool, **attrs: Any
) -> list[TensorType]:
    if Targmax not in dtypes.INDICES:
        raise DTypeError(f"the dtype of the indices must be int32 or int64, got {Targmax.name}")
    dims = _pooled_dims(2, input.dims, **attrs)
    return [TensorType(input.dtype, dims), TensorType(Targmax, dims)]


@max_pool_with_argmax.gradient
def with_argmax_gradient(
    dy: Sequence[Tensor], input: Tensor, result: Sequence[Tensor], ksize: Shape, strides: Shape, padding: str
) -> Tensor:
    return max_pool_grad(input, result[0], dy[0], ksize=ksize, strides=strides, padding=padding)


@max_pool_with_argmax.lowering
def lower_with_argmax(input: Value, *, Targmax: DType, include_batch_in_index: bool, **attrs: Any) -> list[Value]:
    pool, maxima = _Pool(input.shape, **attrs), _lower_maxima(input, **attrs)
    numbered, taps = _numbered_shape(input.shape, include_batch_in_index), pool.windows(input)
    places = pool.windows(prim.reshape(prim.iota((math.prod(numbered),), 0, Targmax), numbered), Targmax.max)
    won = prim.equal(taps, _for_each_tap(maxima)) | prim.not_equal(taps, taps)
    return [maxima, prim.reduce("minimum", prim.select(won, places, Targmax.max), pool.tap_axes)]
