"""Which pixels each pixel of a resized axis is made of, by every method.

Positions are worked out in float32, as TensorFlow does: which pixel is the nearest depends on that rounding.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tensorbrook.core.tensor import NDArray

_CUBIC_STEPS = 1024  # TensorFlow looks bicubic weights up in a table with this many steps to a pixel
_HALF = np.float32(0.5)


class Taps(NamedTuple):
    """Pixel `i` of the result is the sum of `weights[t, i] * source[indices[t, i]]` over the taps `t`."""

    indices: NDArray
    weights: NDArray

    def transposed(self, length: int) -> Taps:
        """The adjoint, for a source of this length. It too gathers, so no two threads add to the same pixel."""
        results, taps = np.nonzero(self.weights.T)
        order = np.argsort(self.indices[taps, results], kind="stable")
        results, taps = results[order], taps[order]
        sources = self.indices[taps, results]
        places = np.arange(len(sources)) - np.searchsorted(sources, sources)
        shape = (places.max(initial=0) + 1, length)
        indices, weights = np.zeros(shape, np.intp), np.zeros(shape, np.float32)
        indices[:, sources] = results  # so that a spare tap reads a pixel that is read anyway
        indices[places, sources], weights[places, sources] = results, self.weights[taps, results]
        return Taps(indices, weights)


class Axis(NamedTuple):
    """An axis of `length` pixels that is resized to `size`."""

    length: int
    size: int
    align_corners: bool = False
    half_pixel_centers: bool = False

    @property
    def step(self) -> np.float32:
        """The distance, in the source, between two pixels of the result."""
        ends = self.align_corners and min(self.length, self.size) > 1
        return np.float32(self.length - ends) / np.float32(self.size - ends)

    def positions(self) -> NDArray:
        """Where each pixel of the result lies in the source, whose pixels are at whole numbers."""
        shift = _HALF * self.half_pixel_centers
        return (np.arange(self.size, dtype=np.float32) + shift) * self.step - shift

    def clamped(self, indices: NDArray) -> NDArray:
        """Whole numbers as indices of the source."""
        return np.clip(indices, 0, self.length - 1).astype(np.intp)


_remembered = functools.lru_cache(256)


@_remembered
def nearest(axis: Axis) -> Taps:
    """One tap."""
    positions = (np.arange(axis.size, dtype=np.float32) + _HALF * axis.half_pixel_centers) * axis.step
    indices = axis.clamped(np.floor(positions.astype(np.float64) + 0.5 * axis.align_corners))
    return Taps(indices[None], np.ones((1, axis.size), np.float32))


@_remembered
def linear(axis: Axis) -> Taps:
    """The pixels on either side."""
    positions = axis.positions()
    before = np.floor(positions)
    fractions = positions - before
    return Taps(axis.clamped(np.stack([before, np.ceil(positions)])), np.stack([1 - fractions, fractions]))


@_remembered
def cubic(axis: Axis) -> Taps:
    """Two pixels on either side. With half-pixel centres those beyond the edge are left out, not repeated."""
    positions = axis.positions()
    before, offsets = np.floor(positions), np.arange(-1, 3)[:, None]
    distances = abs(np.rint((positions - before) * _CUBIC_STEPS) / _CUBIC_STEPS - offsets)
    indices = axis.clamped(before + offsets)
    weights = _keys(distances, -0.5 if axis.half_pixel_centers else -0.75).astype(np.float32)
    return Taps(indices, _normalized(weights * (indices == before + offsets)) if axis.half_pixel_centers else weights)


@_remembered
def area(axis: Axis) -> Taps:
    """Every pixel under the result's, weighted by how much of it is covered. The weights add up to `axis.step`."""
    edges = np.arange(axis.size + 1, dtype=np.float32) * axis.step
    starts, ends = edges[:-1], edges[1:]
    count = (np.ceil(ends) - np.floor(starts)).max()
    pixels = np.floor(starts) + np.arange(count, dtype=np.float32)[:, None]
    covered = np.maximum(np.minimum(pixels + 1, ends) - np.maximum(pixels, starts), 0)
    weights = np.where((pixels < starts) & (pixels + 1 > ends), axis.step, covered)
    return Taps(axis.clamped(np.minimum(pixels, np.ceil(ends) - 1)), weights)


def _keys(x: NDArray, a: float = -0.5) -> NDArray:
    return np.where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1, (((a * x - 5 * a) * x + 8 * a) * x - 4 * a) * (x < 2))


def _mitchell(x: NDArray) -> NDArray:
    far = ((-7 / 18 * x + 2) * x - 10 / 3) * x + 16 / 9
    return np.where(x < 1, (7 / 6 * x - 2) * x * x + 8 / 9, far * (x < 2))


def _lanczos(radius: int, x: NDArray) -> NDArray:
    return np.where(x > radius, 0, np.sinc(x) * np.sinc(x / radius))


# The radius of each filter, and its weight at a distance.
FILTERS: dict[str, tuple[float, Callable[[NDArray], NDArray]]] = {
    **{f"lanczos{radius}": (radius, functools.partial(_lanczos, radius)) for radius in (1, 3, 5)},
    "gaussian": (1.5, lambda x: np.exp(-2 * x * x) * (x < 1.5)),
    "box": (1, lambda x: np.heaviside(0.5 - x, 0.5)),
    "triangle": (1, lambda x: np.maximum(1 - x, 0)),
    "keyscubic": (2, _keys),
    "mitchellcubic": (2, _mitchell),
}


@_remembered
def filtered(axis: Axis, scale: np.float32, translation: np.float32, filter: str, antialias: bool) -> Taps:
    """The pixels within reach of one of `FILTERS`, which antialiasing widens when the image shrinks."""
    radius, weight_at = FILTERS[filter]
    step = 1 / scale
    width = max(step, np.float32(1)) if antialias else np.float32(1)
    centers = (np.arange(axis.size, dtype=np.float32) + _HALF) * step - step * translation
    first = axis.clamped(np.ceil(centers - radius * width - _HALF))
    last = axis.clamped(np.floor(centers + radius * width - _HALF))
    pixels = first + np.arange((last - first).max(initial=0) + 1)[:, None]
    weights = weight_at(abs((pixels.astype(np.float32) + _HALF - centers) * (1 / width)))
    inside = (pixels <= last) & (centers >= 0) & (centers <= axis.length)
    return Taps(np.minimum(pixels, last), _normalized(weights * inside))


def _normalized(weights: NDArray) -> NDArray:
    totals = weights.sum(0)
    scaled: NDArray = weights * (1 / np.where(totals == 0, math.inf, totals))
    return scaled
