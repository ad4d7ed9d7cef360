"""Measures of images: how alike two are, and where one changes."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.shapes import show
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.activations import relu, softmax
from tensorbrook.lib.image.arguments import as_float, as_images, image_or_batch, require, sides, with_rank
from tensorbrook.lib.image.colors import convert_image_dtype
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.elementwise import log, square, squared_difference
from tensorbrook.lib.math.reductions import reduce_all, reduce_mean, reduce_sum
from tensorbrook.lib.naming import names_result
from tensorbrook.ops.comparison import select

_IMAGE_AXES = [-3, -2, -1]
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)  # Wang, Simoncelli and Bovik, 2003


def _rows(x: Tensor, start: Any, stop: Any = None, step: int | None = None) -> Tensor:
    return x[..., start:stop:step, :, :]


def _columns(x: Tensor, start: Any, stop: Any = None, step: int | None = None) -> Tensor:
    return x[..., start:stop:step, :]


def _comparable(a: Any, b: Any, max_val: Any) -> list[Tensor]:
    """Two sets of images and their range, all as float32."""
    a, b = as_images(a), as_images(b)
    if not shapes.compatible(a.dims and a.dims[-3:], b.dims and b.dims[-3:]):
        raise ValueError(f"The images must have the same size and channels, got {show(a.dims)} and {show(b.dims)}")
    require(reduce_all(arrays.shape(a)[-3:] == arrays.shape(b)[-3:]), "the images must have one size and channels")
    return [convert_image_dtype(x, dtypes.float32) for x in (a, b, cast(max_val, a.dtype))]


@names_result
def psnr(a: Any, b: Any, max_val: Any, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio of each pair of images, in decibels. `max_val` is the range of their values."""
    x, y, peak = _comparable(a, b, max_val)
    return (2 * log(peak) - log(reduce_mean(squared_difference(x, y), _IMAGE_AXES))) * (10 / math.log(10))


class _Similarity(NamedTuple):
    """The settings of structural similarity (Wang et al., 2004)."""

    peak: Tensor
    size: int
    sigma: Any
    k1: float
    k2: float

    def blurred(self, x: Tensor) -> Tensor:
        """The Gaussian mean of each window that fits: down, and then across."""
        distances = convert([at - (self.size - 1) / 2 for at in range(self.size)])
        weights = arrays.unstack(softmax(-0.5 * square(distances / as_float(self.sigma))))
        for part in (_rows, _columns):
            terms = (part(x, at, at + 1 - self.size or None) * weight for at, weight in enumerate(weights))
            x = functools.reduce(operator.add, terms)
        return x

    def maps(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """For each window, how alike the brightness is, and how alike the contrast and structure."""
        fits = reduce_all(convert(sides(x)) >= self.size)
        require(fits, f"at every scale, each side of the images must be at least filter_size, {self.size}")
        # Variances are taken about the image's mean, and the covariance by way of x - y, so that little cancels.
        level = arrays.stop_gradient(reduce_mean(x, _IMAGE_AXES, keepdims=True))
        x, y = x - level, y - level
        mean_x, mean_y = self.blurred(x), self.blurred(y)
        variances = self.blurred(x * x + y * y) - (mean_x * mean_x + mean_y * mean_y)
        gap = square(mean_x - mean_y)
        brightness = 1 - gap / (square(mean_x + level) + square(mean_y + level) + square(self.k1 * self.peak))
        return brightness, 1 - (self.blurred(square(x - y)) - gap) / (variances + square(self.k2 * self.peak))


def ssim(
    img1: Any,
    img2: Any,
    max_val: Any,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
    return_index_map: bool = False,
) -> Tensor:
    """The structural similarity, in (-1, 1], of each pair of images; or, with `return_index_map`, of each window."""
    x, y, peak = _comparable(img1, img2, max_val)
    brightness, structure = _Similarity(peak, int(filter_size), filter_sigma, k1, k2).maps(x, y)
    return reduce_mean(brightness * structure, -1 if return_index_map else _IMAGE_AXES)


def _halved(x: Tensor) -> Tensor:
    """The mean of each block of 2 by 2. An odd side repeats its last pixel."""
    for axis, part in ((-3, _rows), (-2, _columns)):
        x = (part(x, 0, None, 2) + part(arrays.concat([x, part(x, -1)], axis), 1, None, 2)) * 0.5
    return x


def ssim_multiscale(
    img1: Any,
    img2: Any,
    max_val: Any,
    power_factors: Sequence[float] = _SCALE_WEIGHTS,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """Structural similarity, in [0, 1], over as many halvings of the images as there are `power_factors`."""
    x, y, peak = _comparable(img1, img2, max_val)
    similarity, factors = _Similarity(peak, int(filter_size), filter_sigma, k1, k2), []
    for remaining, power in enumerate(power_factors, 1 - len(power_factors)):
        brightness, structure = similarity.maps(x, y)
        score = reduce_mean(structure if remaining else brightness * structure, [-3, -2])
        # A fractional power has an infinite slope at 0, which must not reach the gradient.
        factors.append(select(score > 0, relu(score), arrays.stop_gradient(relu(score))) ** as_float(power))
        x, y = (_halved(x), _halved(y)) if remaining else (x, y)
    return reduce_mean(functools.reduce(operator.mul, factors), -1)


def _differences(x: Tensor) -> list[Tensor]:
    return [part(x, 1) - part(x, 0, -1) for part in (_rows, _columns)]


@names_result
def total_variation(images: Any, name: str | None = None) -> Tensor:
    """The sum of the absolute differences between neighbouring pixels of an image, or of each of a batch."""
    down, across = (reduce_sum(abs(steps), _IMAGE_AXES) for steps in _differences(image_or_batch(images)))
    return down + across


def image_gradients(image: Any) -> tuple[Tensor, Tensor]:
    """For a batch, the step from each pixel to the one below, and to the one on its right; 0 where there is none."""
    image = convert(image)
    if image.ndim != 4:
        raise ValueError(f"image_gradients needs a batch of images, with 4 dimensions; got shape {show(image.dims)}")
    down, across = _differences(image)
    return arrays.pad(down, [[0, 0], [0, 1], [0, 0], [0, 0]]), arrays.pad(across, [[0, 0], [0, 0], [0, 1], [0, 0]])


def sobel_edges(image: Any) -> Tensor:
    """For a batch, Sobel's slopes down and across each channel, along a new last axis."""
    padded = arrays.pad(with_rank(image, 4, "image"), [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
    slopes = []
    for along, beside in ((_rows, _columns), (_columns, _rows)):
        steps = along(padded, 2) - along(padded, 0, -2)
        slopes.append(beside(steps, 0, -2) + 2 * beside(steps, 1, -1) + beside(steps, 2))
    return arrays.stack(slopes, -1)
