"""Dtypes and colour spaces. Floats span [0, 1], and integers span from 0 to their dtype's maximum."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.dispatch import refusal_like_an_op
from tensorbrook.core.overloads import unary_elementwise
from tensorbrook.core.shapes import show
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.image.arguments import require, size_along
from tensorbrook.lib.math.casts import cast, saturate_cast
from tensorbrook.lib.math.elementwise import maximum, minimum
from tensorbrook.lib.naming import names_result
from tensorbrook.ops.comparison import select

# A row for each channel of the result.
_LUMA = (0.299, 0.587, 0.114)
_RGB_TO_GRAY = ((0.2989, 0.587, 0.114),)
_RGB_TO_YIQ = (_LUMA, (0.59590059, -0.27455667, -0.32134392), (0.2115, -0.52273617, 0.31119955))
_YIQ_TO_RGB = ((1, 0.95598634, 0.6208248), (1, -0.27201283, -0.64720424), (1, -1.10674021, 1.70423049))
_RGB_TO_YUV = (_LUMA, (-0.14714119, -0.28886916, 0.43601035), (0.61497538, -0.51496512, -0.10001026))
_YUV_TO_RGB = ((1, 0, 1.13988303), (1, -0.394642334, -0.58062185), (1, 2.03206185, 0))


@unary_elementwise
@names_result
def convert_image_dtype(image: Any, dtype: Any, saturate: bool = False, name: str | None = None) -> Tensor:
    """An image as another dtype, scaled to that dtype's range. With `saturate`, values beyond it are clipped."""
    x, target = convert(image), dtypes.as_dtype(dtype)
    source, to_target = x.dtype, saturate_cast if saturate else cast
    if not {source, target} <= dtypes.REALS:
        raise AttributeError(f"An image must be floating point or integer; got {source.name} to {target.name}")
    result: Tensor
    if source is target or (source.is_floating and target.is_floating):
        result = cast(x, target)
    elif source.is_integer and target.is_integer:
        levels, new_levels = int(source.max) + 1, int(target.max) + 1
        is_coarser = levels > new_levels
        result = to_target(x // (levels // new_levels) if is_coarser else x, target)
        result = result if is_coarser else result * (new_levels // levels)
    else:
        real, whole = (source, target) if source.is_floating else (target, source)
        # Half precision cannot hold the scale, except that float16 can for 8 bits.
        real = dtypes.float32 if real in dtypes.HALVES and (real, whole.size) != (dtypes.float16, 1) else real
        if source.is_floating:
            result = to_target(cast(x, real) * (whole.max + 0.5), target)
        else:
            result = cast(cast(x, real) * (1 / whole.max), target)
    return result


def as_floats(function: Callable[[Tensor], Tensor], image: Any) -> Tensor:
    """Apply a function of float32 or float64 pixels to an image of any dtype, and convert the result back."""
    image = convert(image)
    floats = image if image.dtype is dtypes.float64 else convert_image_dtype(image, dtypes.float32)
    return convert_image_dtype(function(floats), image.dtype, saturate=True)


def three_channels(images: Tensor) -> list[Tensor]:
    """The channels of colour images."""
    if images.dims == ():
        raise ValueError("Colour images must have at least one dimension, got a scalar")
    if images.dims is not None and images.dims[-1] not in (3, None):
        raise refusal_like_an_op(f"colour images must have 3 channels, got shape {show(images.dims)}")
    return arrays.unstack(images, 3, -1)


def _floats_only(function: Callable[[Tensor], Tensor], images: Any) -> Tensor:
    images = convert(images, hint=dtypes.float32)
    if not images.dtype.is_floating:
        raise refusal_like_an_op(f"images must be floats, got {images.dtype.name}; see tf.image.convert_image_dtype")
    return as_floats(function, images)


def _mixed(images: Tensor, matrix: Sequence[Sequence[float]]) -> Tensor:
    first, second, third = three_channels(images)
    return arrays.stack([first * a + second * b + third * c for a, b, c in matrix], -1)


def _mixed_floats(images: Any, matrix: Sequence[Sequence[float]]) -> Tensor:
    images = convert(images)
    if not images.dtype.is_floating:
        raise TypeError(f"images must be floats, got {images.dtype.name}; see tf.image.convert_image_dtype")
    return as_floats(lambda x: _mixed(x, matrix), images)


@names_result
def rgb_to_grayscale(images: Any, name: str | None = None) -> Tensor:
    """The brightness of RGB images, as one channel of the same dtype."""
    return as_floats(lambda x: _mixed(x, _RGB_TO_GRAY), images)


def grayscale_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """Images of one channel, with that channel three times."""
    images = convert(images)
    if images.ndim in (0, 1):
        raise ValueError(f"A grayscale image must have at least two dimensions, got shape {show(images.dims)}")
    require(size_along(images, -1) == 1, "The last dimension of a grayscale image must be 1")
    rgb = arrays.concat([images] * 3, -1, name)
    rgb.set_shape(images.shape[:-1].concatenate([3]))
    return rgb


def rgb_to_yiq(images: Any) -> Tensor:
    """Float RGB images in the YIQ space of NTSC."""
    return _mixed_floats(images, _RGB_TO_YIQ)


def yiq_to_rgb(images: Any) -> Tensor:
    """The inverse of `rgb_to_yiq`."""
    return _mixed_floats(images, _YIQ_TO_RGB)


def rgb_to_yuv(images: Any) -> Tensor:
    """Float RGB images in the YUV space of PAL."""
    return _mixed_floats(images, _RGB_TO_YUV)


def yuv_to_rgb(images: Any) -> Tensor:
    """The inverse of `rgb_to_yuv`."""
    return _mixed_floats(images, _YUV_TO_RGB)


def value_and_chroma(red: Tensor, green: Tensor, blue: Tensor) -> tuple[Tensor, Tensor]:
    """The largest channel, and how far it is above the smallest."""
    value = maximum(maximum(red, green), blue)
    return value, value - minimum(minimum(red, green), blue)


def ratio(x: Tensor, y: Tensor) -> Tensor:
    """`x / y` where `y` is positive, and elsewhere 0, with a gradient of 0."""
    is_positive = y > 0
    return select(is_positive, x / select(is_positive, y, 1), 0)


def hue_of(red: Tensor, green: Tensor, blue: Tensor, value: Tensor, chroma: Tensor) -> Tensor:
    """The hue in turns from red, between -1/6 and 5/6."""
    beyond_red = select(green == value, blue - red + 2 * chroma, red - green + 4 * chroma)
    return ratio(select(red == value, green - blue, beyond_red), 6 * chroma)


def from_hue(hue: Tensor, value: Tensor, chroma: Tensor) -> Tensor:
    """RGB from a hue in [0, 1]."""
    sixths = hue * 6
    lacks = 2 - abs(sixths - 3), abs(sixths - 2) - 1, abs(sixths - 4) - 1
    return arrays.stack([value - chroma * minimum(maximum(lack, 0), 1) for lack in lacks], -1)


@names_result
def rgb_to_hsv(images: Any, name: str | None = None) -> Tensor:
    """Float RGB images as hue, saturation and value, each in [0, 1]."""

    def converted(x: Tensor) -> Tensor:
        red, green, blue = three_channels(x)
        value, chroma = value_and_chroma(red, green, blue)
        hue = hue_of(red, green, blue, value, chroma)
        return arrays.stack([select(hue < 0, hue + 1, hue), ratio(chroma, value), value], -1)

    return _floats_only(converted, images)


@names_result
def hsv_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """The inverse of `rgb_to_hsv`."""

    def converted(x: Tensor) -> Tensor:
        hue, saturation, value = three_channels(x)
        return from_hue(hue, value, saturation * value)

    return _floats_only(converted, images)
