"""Random changes to images, which draw the numbers that TensorFlow does. A stateless one depends only on its `seed`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

from tensorbrook.control.branches import cond
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, random
from tensorbrook.lib.image import adjustments
from tensorbrook.lib.image.arguments import image_or_batch, require
from tensorbrook.lib.image.geometry import HORIZONTAL, VERTICAL
from tensorbrook.lib.indexing import slice_
from tensorbrook.lib.math.reductions import reduce_all
from tensorbrook.ops.comparison import select

Uniform: TypeAlias = Callable[..., Tensor]  # `random.uniform` or `random.stateless_uniform`, with its seed


def _stateful(seed: Any) -> Uniform:
    return functools.partial(random.uniform, seed=seed)


def _stateless(seed: Any) -> Uniform:
    return functools.partial(random.stateless_uniform, seed=seed)


def _flipped(image: Any, axis: int, uniform: Uniform) -> Tensor:
    """TensorFlow flips one image on a low draw, but those of a batch on high ones."""
    x = image_or_batch(image)
    if x.ndim == 3:
        flipped: Tensor = cond(uniform([]) < 0.5, lambda: arrays.reverse(x, [axis]), lambda: x)
        return flipped
    draws = uniform(arrays.shape(x)[:-3])[..., None, None, None]
    flips = draws > 0.5 if x.ndim else select(arrays.rank(x) == 3, draws < 0.5, draws > 0.5)
    return select(flips, arrays.reverse(x, [axis]), x)


def _delta(max_delta: Any, uniform: Uniform) -> Tensor:
    require(max_delta >= 0, "max_delta must not be negative")
    return uniform([], minval=-max_delta, maxval=max_delta)


def _hue_delta(max_delta: Any, uniform: Uniform) -> Tensor:
    require(max_delta <= 0.5, "max_delta must be <= 0.5")
    return _delta(max_delta, uniform)


def _factor(lower: Any, upper: Any, uniform: Uniform) -> Tensor:
    require(upper > lower, "upper must be > lower")
    require(lower >= 0, "lower must not be negative")
    return uniform([], minval=lower, maxval=upper)


def _quality(lowest: Any, limit: Any, uniform: Uniform) -> Tensor:
    require((lowest >= 0) & (limit <= 100), "JPEG qualities must be between 0 and 100")
    require(lowest < limit, "min_jpeg_quality must be less than max_jpeg_quality")
    return uniform([], minval=lowest, maxval=limit, dtype=dtypes.int32)


def _cropped(value: Any, size: Any, uniform: Uniform, name: str | None) -> Tensor:
    value, size = convert(value), convert(size, dtypes.int32)
    room = arrays.shape(value) - size
    require(reduce_all(room >= 0), f"size must not exceed the value's shape, {shapes.show(value.dims)}")
    draws = uniform(arrays.shape(room), maxval=dtypes.int32.max, dtype=dtypes.int32)
    return slice_(value, draws % (room + 1), size, name)


def random_flip_left_right(image: Any, seed: Any = None) -> Tensor:
    """Mirror an image, or each of a batch, half of the time."""
    return _flipped(image, HORIZONTAL, _stateful(seed))


def random_flip_up_down(image: Any, seed: Any = None) -> Tensor:
    """Turn an image, or each of a batch, upside down half of the time."""
    return _flipped(image, VERTICAL, _stateful(seed))


def random_brightness(image: Any, max_delta: Any, seed: Any = None) -> Tensor:
    """`adjust_brightness` by one amount in [-max_delta, max_delta)."""
    return adjustments.adjust_brightness(image, _delta(max_delta, _stateful(seed)))


def random_contrast(image: Any, lower: Any, upper: Any, seed: Any = None) -> Tensor:
    """`adjust_contrast` by one factor in [lower, upper)."""
    return adjustments.adjust_contrast(image, _factor(lower, upper, _stateful(seed)))


def random_hue(image: Any, max_delta: Any, seed: Any = None) -> Tensor:
    """`adjust_hue` by one amount in [-max_delta, max_delta), where `max_delta` is at most 0.5."""
    return adjustments.adjust_hue(image, _hue_delta(max_delta, _stateful(seed)))


def random_saturation(image: Any, lower: Any, upper: Any, seed: Any = None) -> Tensor:
    """`adjust_saturation` by one factor in [lower, upper)."""
    return adjustments.adjust_saturation(image, _factor(lower, upper, _stateful(seed)))


def random_jpeg_quality(image: Any, min_jpeg_quality: Any, max_jpeg_quality: Any, seed: Any = None) -> Tensor:
    """`adjust_jpeg_quality` to a quality in [min_jpeg_quality, max_jpeg_quality)."""
    return adjustments.adjust_jpeg_quality(image, _quality(min_jpeg_quality, max_jpeg_quality, _stateful(seed)))


def random_crop(value: Any, size: Any, seed: Any = None, name: str | None = None) -> Tensor:
    """A block of `size`, which has an item for every axis, from anywhere in `value`."""
    return _cropped(value, size, _stateful(seed), name)


def stateless_random_flip_left_right(image: Any, seed: Any) -> Tensor:
    """As `random_flip_left_right`."""
    return _flipped(image, HORIZONTAL, _stateless(seed))


def stateless_random_flip_up_down(image: Any, seed: Any) -> Tensor:
    """As `random_flip_up_down`."""
    return _flipped(image, VERTICAL, _stateless(seed))


def stateless_random_brightness(image: Any, max_delta: Any, seed: Any) -> Tensor:
    """As `random_brightness`."""
    return adjustments.adjust_brightness(image, _delta(max_delta, _stateless(seed)))


def stateless_random_contrast(image: Any, lower: Any, upper: Any, seed: Any) -> Tensor:
    """As `random_contrast`."""
    return adjustments.adjust_contrast(image, _factor(lower, upper, _stateless(seed)))


def stateless_random_hue(image: Any, max_delta: Any, seed: Any) -> Tensor:
    """As `random_hue`."""
    return adjustments.adjust_hue(image, _hue_delta(max_delta, _stateless(seed)))


def stateless_random_saturation(image: Any, lower: Any, upper: Any, seed: Any = None) -> Tensor:
    """As `random_saturation`."""
    return adjustments.adjust_saturation(image, _factor(lower, upper, _stateless(seed)))


def stateless_random_jpeg_quality(image: Any, min_jpeg_quality: Any, max_jpeg_quality: Any, seed: Any) -> Tensor:
    """As `random_jpeg_quality`."""
    return adjustments.adjust_jpeg_quality(image, _quality(min_jpeg_quality, max_jpeg_quality, _stateless(seed)))


def stateless_random_crop(value: Any, size: Any, seed: Any, name: str | None = None) -> Tensor:
    """As `random_crop`."""
    return _cropped(value, size, _stateless(seed), name)
