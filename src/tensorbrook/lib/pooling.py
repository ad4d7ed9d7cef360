"""The largest and the mean of sliding windows: pooling over one, two or three spatial axes, and morphology."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert, to_static
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, rearranging
from tensorbrook.lib.creation import ones_like
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.products import convert_alike
from tensorbrook.lib.spaces import Space, sizes_of
from tensorbrook.ops import pooling
from tensorbrook.ops.arithmetic import add
from tensorbrook.ops.comparison import maximum
from tensorbrook.ops.statics import Size


class MaxPoolWithArgmax(NamedTuple):
    """The maxima, and where they were."""

    output: Tensor
    argmax: Tensor


def _pool(
    kind: str, rank: int | None, input: Any, ksize: Any, strides: Any, padding: Any, data_format: Any, name: str | None
) -> Tensor:
    input = convert(input)
    space = Space.of(rank, data_format) if rank else Space.around(input, data_format)
    if kind == "AVG" and not isinstance(padding, str):
        raise TypeError(f"The padding of average pooling must be SAME or VALID, got {padding}")
    attrs, ops = space.attrs(strides, padding, ksize=ksize), pooling.BY_RANK[space.op_rank]
    if kind == "MAX" and attrs["ksize"][-1] > 1 and not space.channels_first:
        return _across_channels(input, attrs["ksize"], attrs["strides"], name)
    return space.apply(functools.partial(ops.max if kind == "MAX" else ops.avg, name=name, **attrs), input)


def _across_channels(input: Tensor, ksize: shapes.Shape, strides: shapes.Shape, name: str | None) -> Tensor:
    """The maximum of each run of channels."""
    *pixels, channels = sizes_of(input, len(ksize))
    if strides != ksize or set(ksize[:-1]) != {1} or (isinstance(channels, int) and channels % ksize[-1]):
        raise ValueError(
            "A window across channels must cover one pixel, equal its strides and divide the number of channels; "
            f"got window {list(ksize)} and strides {list(strides)} for shape {input.shape}"
        )
    runs = max_pool2d(arrays.reshape(input, (1, -1, ksize[-1], 1)), (1, ksize[-1]), 1, "VALID")
    return arrays.reshape(runs, (*pixels, channels // ksize[-1]), name)


def max_pool(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`max_pool1d`, `max_pool2d` or `max_pool3d`, according to the rank of `input`."""
    return _pool("MAX", None, input, ksize, strides, padding, data_format, name)


@names_result
def max_pool1d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NWC", name: str | None = None
) -> Tensor:
    """The maximum of each window of a batch of sequences."""
    return _pool("MAX", 1, input, ksize, strides, padding, data_format, name)


def max_pool2d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """The maximum of each window of a batch of images. Its gradient goes to the window's first maximum."""
    return _pool("MAX", 2, input, ksize, strides, padding, data_format, name)


def max_pool3d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NDHWC", name: str | None = None
) -> Tensor:
    """The maximum of each window of a batch of volumes."""
    return _pool("MAX", 3, input, ksize, strides, padding, data_format, name)


def max_pool_with_argmax(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    output_dtype: Any = dtypes.int64,
    include_batch_in_index: bool = False,
    name: str | None = None,
) -> MaxPoolWithArgmax:
    """`max_pool2d`, and the index of each maximum in its flattened image, or in the flattened batch."""
    _require_channels_last(data_format)
    space = Space.of(2, data_format)
    attrs: dict[str, Any] = {"ksize": space.per_axis(ksize, "ksize"), "strides": space.per_axis(strides, "strides")}
    attrs.update(padding=padding, Targmax=dtypes.as_dtype(output_dtype), include_batch_in_index=include_batch_in_index)
    return MaxPoolWithArgmax(*pooling.max_pool_with_argmax.results(input, name=name, **attrs))


def _require_channels_last(data_format: str) -> None:
    if data_format != "NHWC":
        raise ValueError(f"`data_format` must be NHWC, got {data_format!r}")


def avg_pool(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`avg_pool1d`, `avg_pool2d` or `avg_pool3d`, according to the rank of `input`."""
    return _pool("AVG", None, input, ksize, strides, padding, data_format, name)


@names_result
def avg_pool1d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NWC", name: str | None = None
) -> Tensor:
    """The mean of each window of a batch of sequences. Padding does not count."""
    return _pool("AVG", 1, input, ksize, strides, padding, data_format, name)


def avg_pool2d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """The mean of each window of a batch of images. Padding does not count."""
    return _pool("AVG", 2, input, ksize, strides, padding, data_format, name)


def avg_pool3d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NDHWC", name: str | None = None
) -> Tensor:
    """The mean of each window of a batch of volumes. Padding does not count."""
    return _pool("AVG", 3, input, ksize, strides, padding, data_format, name)


@names_result
def pool(
    input: Any,
    window_shape: Any,
    pooling_type: str,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Pool by "MAX" or "AVG", over as many axes as `window_shape` has, with taps that are `dilations` apart."""
    if pooling_type not in ("MAX", "AVG"):
        raise ValueError(f"`pooling_type` must be MAX or AVG, got {pooling_type!r}")
    rank = Space.of(len(window_shape), data_format).rank
    strides, dilations = ((1,) * rank if given is None else to_static(given) for given in (strides, dilations))
    if np.shape(strides) != (rank,) or np.shape(dilations) != (rank,) or min(strides + dilations) < 1:
        raise ValueError(f"`strides` and `dilations` must be {rank} positive integers, got {strides} and {dilations}")
    if max(dilations) > 1 and (max(strides) > 1 or padding == "SAME"):
        raise ValueError("Dilated pooling needs strides of 1 and VALID padding")

    def pooled(x: Tensor, rank: int, padding: Any) -> Tensor:
        return _pool(pooling_type, rank, x, window_shape, strides, padding, data_format, name)

    return with_space_to_batch(input, dilations, padding, pooled, data_format=data_format)


def with_space_to_batch(
    input: Any,
    dilation_rate: Any,
    padding: Any,
    op: Callable[[Tensor, int, Any], Tensor],
    filter_shape: Any = None,
    spatial_dims: Sequence[int] | None = None,
    data_format: str | None = None,
) -> Tensor:
    """Dilate `op(input, number of spatial axes, padding)`, by giving it each grid of pixels a rate apart as an image.

    SAME padding needs `filter_shape`, which starts with the size of the window along each spatial axis.
    """
    input, given = convert(input), to_static(dilation_rate)
    if len(convert(given).shape) != 1 or (isinstance(given, tuple) and min(given) < 1):
        raise ValueError(f"`dilation_rate` must be a vector of positive integers, got {dilation_rate}")
    rates = arrays.unstack(given) if isinstance(given, Tensor) else given
    first = 2 if (data_format or "").startswith("NC") else 1
    axes = list(range(first, first + len(rates)) if spatial_dims is None else spatial_dims)
    if axes != sorted(set(axes)) or axes[0] < 1 or len(axes) != len(rates):
        raise ValueError(f"`spatial_dims` must be {len(rates)} increasing positive axes, got {axes}")
    if isinstance(given, tuple) and max(given) == 1:
        return op(input, len(rates), padding)
    if padding == "SAME":
        if filter_shape is None:
            raise ValueError("SAME padding needs `filter_shape`")
        window = to_static(filter_shape)
        margins = [_halves((window[at] - 1) * rate) for at, rate in enumerate(rates)]
    elif padding == "VALID":
        margins = [(0, 0)] * len(rates)
    elif isinstance(padding, list | tuple):
        margins = [padding[axis] for axis in axes]
    else:
        raise ValueError(f"`padding` must be SAME, VALID or a pair of widths for each axis, got {padding!r}")
    sizes, last = sizes_of(input, axes[-1] + 1), axes[-1]
    blocks: list[Size] = [1] * last
    paddings: list[tuple[Size, Size]] = [(0, 0)] * last
    crops = list(paddings)
    for axis, rate, (before, after) in zip(axes, rates, margins, strict=True):
        extra = -(before + sizes[axis] + after) % rate
        blocks[axis - 1], paddings[axis - 1], crops[axis - 1] = rate, (before, after + extra), (0, extra)
    result = op(rearranging.space_to_batch(input, blocks, paddings), len(rates), "VALID")
    return rearranging.batch_to_space(result, blocks, crops)


def _halves(width: Size) -> tuple[Size, Size]:
    return width // 2, width - width // 2


@names_result
def dilation2d(
    input: Any, filters: Any, strides: Any, padding: str, data_format: str, dilations: Any, name: str | None = None
) -> Tensor:
    """Greyscale dilation: the maximum of each window plus `filters`, which has shape [height, width, channels]."""
    _require_channels_last(data_format)
    input, filters = convert_alike(input, filters)
    window = (filters.dims or (None,))[:2]
    if not (shapes.is_known(window) and filters.ndim == 3 and all(window)):
        raise ValueError(f"`filters` must have a known height and width, and then channels; got shape {filters.shape}")
    if padding not in ("SAME", "VALID"):
        raise ValueError(f"`padding` must be SAME or VALID, got {padding!r}")
    input = arrays.ensure_shape(input, (None, None, None, filters.shape[2]))
    space = Space.of(2, data_format)
    steps, rates = space.per_axis(strides, "strides")[1:3], space.per_axis(dilations, "dilations")[1:3]
    margins, taps = [], []
    for size, count, step, rate in zip(sizes_of(input, 4)[1:3], window, steps, rates, strict=True):
        reach = (count - 1) * rate
        overhang = reach - (size - 1) % step if padding == "SAME" else 0
        margins.append(_halves(max(overhang, 0) if isinstance(overhang, int) else maximum(overhang, 0)))
        taps.append([(at, slice(at * rate, at * rate - reach or None, step)) for at in range(count)])
    widths, lowest = [(0, 0), *margins, (0, 0)], -np.inf if input.dtype.is_floating else input.dtype.min
    padded = arrays.pad(input, widths, constant_values=lowest)
    inside = None if input.dtype.is_floating else arrays.pad(ones_like(input), widths)

    def lifted(row: tuple[int, slice], column: tuple[int, slice]) -> Tensor:
        pixels, height = np.s_[:, row[1], column[1]], filters[row[0], column[0]]
        # Added to the padding, an integer could wrap round.
        return add(padded[pixels], height if inside is None else height * inside[pixels])

    return functools.reduce(maximum, itertools.starmap(lifted, itertools.product(*taps)))


@names_result
def erosion2d(
    value: Any, filters: Any, strides: Any, padding: str, data_format: str, dilations: Any, name: str | None = None
) -> Tensor:
    """Greyscale erosion: the minimum of each window less `filters`, turned half way round."""
    value, filters = convert_alike(value, filters)
    return -dilation2d(-value, arrays.reverse(filters, [0, 1]), strides, padding, data_format, dilations)
