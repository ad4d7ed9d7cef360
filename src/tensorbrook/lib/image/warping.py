"""Reading images at computed places. These are gathers and arithmetic, so they compile and have exact gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.dispatch import refusal_like_an_op
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, random
from tensorbrook.lib.creation import get_static_value, range_
from tensorbrook.lib.image.arguments import as_float, larger, require, size_along, with_rank, with_shape
from tensorbrook.lib.indexing import gather
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.elementwise import ceil, floor, maximum, minimum, sign
from tensorbrook.lib.math.reductions import reduce_all, reduce_max, reduce_mean, reduce_min, reduce_std
from tensorbrook.lib.naming import names_result
from tensorbrook.ops.batching import sizes_of
from tensorbrook.ops.comparison import select

Reader: TypeAlias = Callable[[Tensor, Tensor], Tensor]  # from whole rows and columns, as floats, to pixels


def _truncated(x: Tensor) -> Tensor:
    return select(x < 0, ceil(x), floor(x))


def _rounded(x: Tensor) -> Tensor:
    """Halves go away from zero."""
    whole = _truncated(x)
    return whole + sign(x) * as_float(abs(x - whole) >= 0.5)


def _within(x: Tensor, length: Any) -> Tensor:
    """False for a NaN too."""
    return (x >= 0) & (x <= as_float(length - 1))


def _reader(images: Tensor, examples: Tensor, fill: Any) -> Reader:
    """Reads each result from the image that `examples` names, and gives `fill` outside it."""
    batch, height, width, channels = sizes_of(images)
    pixels = arrays.reshape(images, [batch * height * width, channels])
    rows, columns = cast(height, dtypes.int64), cast(width, dtypes.int64)
    first_rows = cast(examples, dtypes.int64)[:, None, None] * rows

    def read(y: Tensor, x: Tensor) -> Tensor:
        has_row, has_column = _within(y, height), _within(x, width)
        row, column = cast(select(has_row, y, 0), dtypes.int64), cast(select(has_column, x, 0), dtypes.int64)
        found = gather(pixels, (first_rows + row) * columns + column)
        return found if fill is None else select((has_row & has_column)[..., None], found, fill)

    return read


def _bilinear(read: Reader, y: Tensor, x: Tensor, dtype: dtypes.DType) -> Tensor:
    """Pixels blended from the four around each place."""

    def between(near: Tensor, far: Tensor, at: Tensor) -> Tensor:
        near, far = cast(near, dtype), cast(far, dtype)
        blend: Tensor = near + (far - near) * cast(at - floor(at), dtype)[..., None]
        return blend

    left, right = floor(x), ceil(x)
    above, below = (between(read(row, left), read(row, right), x) for row in (floor(y), ceil(y)))
    return between(above, below, y)


def _size(value: Any, what: str, least: int = 1) -> list[Any]:
    """A height and a width, each a Python integer if it is known."""
    size = with_shape(value, (2,), what, dtypes.int32)
    known = get_static_value(size)
    if known is not None and known.min() < least:
        raise refusal_like_an_op(f"{what} must be at least {least} each way, got {known.tolist()}")
    if known is None:
        require(reduce_all(size >= least), f"{what} must be at least {least} each way")
    return arrays.unstack(size) if known is None else list(known.tolist())


def _steps(count: Any) -> Tensor:
    return as_float(range_(count))


def _with_pixels(value: Any) -> Tensor:
    images = with_rank(value, 4, "images")
    if 0 in (images.dims or ())[1:3]:
        raise refusal_like_an_op(f"images must have pixels, got shape {images.shape}")
    return images


@names_result
def crop_and_resize(
    image: Any,
    boxes: Any,
    box_indices: Any,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """For each box, that part of the image at its index in the batch, resized to `crop_size`, as float32.

    A box is a top, left, bottom and right, from 0 at the first pixel to 1 at the last. It may be upside down, or reach
    outside the image, where pixels are `extrapolation_value`. `method` is "bilinear" or "nearest".
    """
    if method not in ("bilinear", "nearest"):
        raise refusal_like_an_op(f"method must be 'bilinear' or 'nearest', got {method!r}")
    images, boxes = _with_pixels(image), convert(boxes, dtypes.float32)
    boxes = with_shape(arrays.reshape(boxes, [0, 4]) if boxes.dims == (0,) else boxes, (None, 4), "boxes")
    examples = with_shape(box_indices, (boxes.shape[0],), "box_indices", dtypes.int32)
    batch, height, width, _ = sizes_of(images)
    require(arrays.size(examples) == size_along(boxes, 0), "there must be an index for each box")
    require(reduce_all((examples >= 0) & (examples < batch)), "box_indices must be in [0, the size of the batch)")

    def places(start: Tensor, end: Tensor, length: Any, count: Any) -> Tensor:
        last = as_float(length - 1)
        spread = start * last + _steps(count) * ((end - start) * last / as_float(larger(count - 1, 1)))
        return select(count > 1, spread, (start + end) * 0.5 * last)

    (top, left, bottom, right), (rows, columns) = arrays.split(boxes, 4, 1), _size(crop_size, "crop_size")
    y, x = places(top, bottom, height, rows)[:, :, None], places(left, right, width, columns)[:, None, :]
    read = _reader(images, examples, None)
    crops = _bilinear(read, y, x, dtypes.float32) if method == "bilinear" else read(_rounded(y), _rounded(x))
    return select((_within(y, height) & _within(x, width))[..., None], as_float(crops), float(extrapolation_value))


def _folded(x: Tensor, length: Any, mode: str) -> Tensor:
    """Coordinates brought inside an axis, in the way that `mode` fills the plane."""
    length = as_float(length)
    last = length - 1
    if mode == "REFLECT":
        turn = x - 2 * length * _truncated(x / (2 * length))
        mirrored = select(turn < -length, turn + 2 * length, -turn - 1)
        x = select(x < 0, mirrored, select(turn >= length, 2 * length - turn - 1, turn))
    elif mode == "WRAP":  # TensorFlow counts the turns with a period that is one pixel short
        turns = _truncated(x / maximum(last, 1))
        x = select(x < 0, x + length * (1 - turns), select(x > last, x - length * turns, x))
    return x if mode == "CONSTANT" else minimum(maximum(x, 0), last)


def projective_transform(
    images: Any, transforms: Any, output_shape: Any, fill_value: Any = 0.0, *, interpolation: str, fill_mode: str
) -> Tensor:
    """ImageProjectiveTransformV3. Each row of `transforms` is the first 8 numbers of a matrix from result to source."""
    if interpolation not in ("NEAREST", "BILINEAR"):
        raise refusal_like_an_op(f"interpolation must be NEAREST or BILINEAR, got {interpolation!r}")
    if fill_mode not in ("CONSTANT", "NEAREST", "REFLECT", "WRAP"):
        raise refusal_like_an_op(f"fill_mode must be CONSTANT, NEAREST, REFLECT or WRAP, got {fill_mode!r}")
    images, transforms = _with_pixels(images), with_shape(transforms, (None, 8), "transforms", dtypes.float32)
    (batch, height, width, _), count = sizes_of(images), size_along(transforms, 0)
    require(convert((count == 1) | (count == batch)), "there must be one transform, or one for each image")
    fill = cast(with_rank(fill_value, 0, "fill_value"), images.dtype)
    rows, columns = _size(output_shape, "output_shape")
    down, across = _steps(rows)[:, None], _steps(columns)
    a, b, c, d, e, f, g, h = arrays.unstack(arrays.stop_gradient(transforms)[:, None, None, :], 8, -1)
    depth = g * across + h * down + 1
    is_seen = depth != 0
    depth = select(is_seen, depth, 1)
    x = _folded((a * across + b * down + c) / depth, width, fill_mode)
    y = _folded((d * across + e * down + f) / depth, height, fill_mode)
    read = _reader(images, range_(batch), fill if fill_mode == "CONSTANT" else None)
    if interpolation == "NEAREST":
        pixels = read(_rounded(y), _rounded(x))
    else:
        wide = dtypes.float64 if images.dtype is dtypes.float64 else dtypes.float32
        pixels = cast(_bilinear(read, y, x, wide), images.dtype)
    return select(is_seen[..., None], pixels, fill)


def _noise(images: Tensor, shape: list[Any], kind: str) -> Any:
    """Like each image: uniform over its range, or normal about each channel's mean and within that channel's range."""
    if kind == "zero":
        return 0
    axes = [1, 2, 3] if kind == "uniform" else [1, 2]
    low, high = reduce_min(images, axes, keepdims=True), reduce_max(images, axes, keepdims=True)
    if kind == "uniform":
        return random.uniform(shape, low, high)
    drawn = random.normal(shape, reduce_mean(images, axes, keepdims=True), reduce_std(images, axes, keepdims=True))
    return minimum(maximum(drawn, low), high)


def glimpse(
    input: Any,
    size: Any,
    offsets: Any,
    *,
    centered: bool,
    normalized: bool,
    uniform_noise: bool,
    noise: str,
    is_legacy: bool = False,
) -> Tensor:
    """ExtractGlimpseV2; or ExtractGlimpse, whose offsets always give the middle of the window."""
    if noise not in ("uniform", "gaussian", "zero") or (uniform_noise and noise != "uniform"):
        raise refusal_like_an_op(
            f"noise must be 'uniform' or, without uniform_noise, 'gaussian' or 'zero'; got {noise!r}"
        )
    images = _with_pixels(convert(input, dtypes.float32))
    batch, height, width, channels = sizes_of(images)
    offsets = with_shape(offsets, (images.shape[0], 2), "offsets", dtypes.float32)
    (rows, columns), whole = _size(size, "size", 0), as_float([height, width])
    corners = offsets * whole if normalized else offsets
    if centered:
        corners = (corners / 2 if normalized or is_legacy else corners) + whole / 2
    if is_legacy or (centered and normalized):
        corners -= as_float([rows, columns]) / 2
    top, left = arrays.unstack(_truncated(corners)[:, None, None, :], 2, -1)
    read = _reader(images, range_(batch), _noise(arrays.stop_gradient(images), [batch, rows, columns, channels], noise))
    return read(top + _steps(rows)[:, None], left + _steps(columns))


@names_result
def extract_glimpse(
    input: Any,
    size: Any,
    offsets: Any,
    centered: bool = True,
    normalized: bool = True,
    noise: str = "uniform",
    name: str | None = None,
) -> Tensor:
    """A window of `size` from each image of a batch, filled outside it with "uniform", "gaussian" or "zero" noise.

    An offset is a row and a column: in fractions of the image if `normalized`, and from its middle if `centered`. If
    both, it runs from -1 to 1 and places the middle of the window; otherwise it places the top left corner.
    """
    return glimpse(input, size, offsets, centered=centered, normalized=normalized, uniform_noise=False, noise=noise)
