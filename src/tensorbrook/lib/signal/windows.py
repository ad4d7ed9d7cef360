"""Windows that taper a frame."""

from __future__ import annotations

import math
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.indexing import where
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.elementwise import cos, exp, maximum, sin, sqrt
from tensorbrook.lib.math.ordering import cumsum
from tensorbrook.lib.signal.sizes import as_double, as_size, float_dtype, positions
from tensorbrook.ops.bessel import bessel_i0e


def _rounded(window: Tensor, dtype: Any, name: str | None) -> Tensor:
    return convert(cast(window, float_dtype(dtype), name))


def _raised_cosine(level: float, window_length: Any, periodic: Any) -> Tensor:
    size = as_size(window_length, "window_length")
    period = as_double(size - 1) + as_double(periodic) * as_double(1 - size % 2)
    return where(size == 1, as_double(1), level - (1 - level) * cos(2 * math.pi / period * positions(size)))


def hann_window(
    window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """A raised cosine that starts at 0. As in TensorFlow, one of odd length is symmetric even if `periodic`."""
    return _rounded(_raised_cosine(0.5, window_length, periodic), dtype, name)


def hamming_window(
    window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """A raised cosine that starts at 0.08. As in TensorFlow, one of odd length is symmetric even if `periodic`."""
    return _rounded(_raised_cosine(0.54, window_length, periodic), dtype, name)


def kaiser_window(window_length: Any, beta: Any = 12.0, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """A Bessel function of a semicircle. A larger `beta` makes it narrower."""
    size, beta = as_size(window_length, "window_length"), abs(as_double(beta))
    radius = as_double(size - 1) / 2
    offsets = (positions(size) - radius) / maximum(radius, 0.5)
    height = beta * sqrt(1 - offsets * offsets)
    return _rounded(exp(height - beta) * bessel_i0e(height) / bessel_i0e(beta), dtype, name)


def kaiser_bessel_derived_window(
    window_length: Any, beta: Any = 12.0, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """A window for the MDCT, from the running sum of a Kaiser window. An odd length is rounded down."""
    sums = cumsum(kaiser_window(as_size(window_length, "window_length") // 2 + 1, beta, dtypes.float64))
    rising = sqrt(sums[:-1] / sums[-1])
    return _rounded(arrays.concat([rising, rising[::-1]], 0), dtype, name)


def vorbis_window(window_length: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """The window of the Vorbis codec's MDCT."""
    size = as_size(window_length, "window_length")
    arch = sin(math.pi / as_double(size) * (positions(size) + 0.5))
    return _rounded(sin(math.pi / 2 * arch * arch), dtype, name)
