"""Changing the tone and colour of images. Results keep their dtype, and only integers are clipped to its range."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.context import executing_eagerly
from tensorbrook.core.convert import convert
from tensorbrook.core.dispatch import refusal_like_an_op
from tensorbrook.core.overloads import unary_elementwise
from tensorbrook.core.shapes import show
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.image.arguments import as_float, as_images, require, sides, size_along, with_rank
from tensorbrook.lib.image.colors import (
    as_floats,
    convert_image_dtype,
    from_hue,
    hue_of,
    ratio,
    three_channels,
    value_and_chroma,
)
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.elementwise import floor, maximum, sqrt
from tensorbrook.lib.math.reductions import reduce_mean
from tensorbrook.lib.naming import names_result
from tensorbrook.ops.comparison import select
from tensorbrook.ops.image import codecs


def _like(amount: Any, pixels: Tensor) -> Tensor:
    result: Tensor = cast(convert(amount, hint=pixels.dtype), pixels.dtype)
    return result


@unary_elementwise
def adjust_brightness(image: Any, delta: Any) -> Tensor:
    """Add `delta`, a fraction of the full range, to every channel."""
    return as_floats(lambda x: x + _like(delta, x), image)


def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    """Multiply the distance of each pixel from the mean of its channel and image."""

    def adjusted(x: Tensor) -> Tensor:
        if x.ndim in (0, 1, 2):
            raise refusal_like_an_op(f"images must have at least 3 dimensions, got shape {show(x.dims)}")
        # Rows first: each sum is then short, and runs along memory.
        mean = reduce_mean(reduce_mean(x, -3, keepdims=True), -2, keepdims=True)
        return (x - mean) * with_rank(_like(contrast_factor, x), 0, "contrast_factor") + mean

    return as_floats(adjusted, images)


@unary_elementwise
def adjust_gamma(image: Any, gamma: Any = 1, gain: Any = 1) -> Tensor:
    """`gain * image ** gamma`, on a scale from 0 to 1."""
    require(gamma >= 0, "gamma must not be negative")
    return as_floats(lambda x: _like(gain, x) * x ** _like(gamma, x), image)


@names_result
def adjust_hue(image: Any, delta: Any, name: str | None = None) -> Tensor:
    """Turn the hue of RGB images by `delta`, a fraction of the circle in [-1, 1]."""
    if executing_eagerly() and abs(delta) > 1:
        raise ValueError(f"delta must be in the interval [-1, 1], got {delta}")

    def adjusted(x: Tensor) -> Tensor:
        red, green, blue = three_channels(x)
        value, chroma = value_and_chroma(red, green, blue)
        hue = hue_of(red, green, blue, value, chroma) + with_rank(_like(delta, x), 0, "delta")
        return from_hue(hue - floor(hue), value, chroma)

    return as_floats(adjusted, image)


@names_result
def adjust_saturation(image: Any, saturation_factor: Any, name: str | None = None) -> Tensor:
    """Multiply the saturation of RGB images, as far as 1."""

    def adjusted(x: Tensor) -> Tensor:
        channels = three_channels(x)
        value, chroma = value_and_chroma(*channels)
        factor = maximum(with_rank(_like(saturation_factor, x), 0, "saturation_factor"), 0)
        factor = select(factor * chroma > value, ratio(maximum(value, 0), chroma), factor)
        return arrays.stack([value - (value - channel) * factor for channel in channels], -1)

    return as_floats(adjusted, image)


@names_result
def adjust_jpeg_quality(image: Any, jpeg_quality: Any, dct_method: str = "", name: str | None = None) -> Tensor:
    """An image after it is saved as a JPEG of this quality, from 0 to 100, and read again."""
    image = convert(image)
    pixels = convert_image_dtype(image, dtypes.uint8, saturate=True)
    file = codecs.encode_jpeg_variable_quality(pixels, convert(jpeg_quality, hint=dtypes.int32))
    decoded = codecs.decode_jpeg(file, channels=(image.dims and image.dims[-1]) or 0, dct_method=dct_method)
    decoded.set_shape(image.shape)
    return convert_image_dtype(decoded, image.dtype, saturate=True)


def per_image_standardization(image: Any) -> Tensor:
    """Each image as float32 with mean 0 and variance 1. A nearly flat one is scaled by no more than sqrt(its size)."""
    x, axes = as_float(as_images(image)), [-3, -2, -1]
    height, width = sides(x)
    centered = x - reduce_mean(x, axes, keepdims=True)
    variance = reduce_mean(centered * centered, axes, keepdims=True)
    # The floor comes before the root, whose gradient at 0 is infinite.
    return centered / sqrt(maximum(variance, 1 / as_float(height * width * size_along(x, -1))))
