"""Transforms of overlapping frames, and their inverses."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.math.arithmetic import divide_no_nan
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.reductions import reduce_min, reduce_sum
from tensorbrook.lib.signal.cosine import dct
from tensorbrook.lib.signal.fourier import irfft, rfft
from tensorbrook.lib.signal.framing import frame, overlap_and_add
from tensorbrook.lib.signal.sizes import as_size
from tensorbrook.lib.signal.windows import hann_window, vorbis_window
from tensorbrook.ops.comparison import select
from tensorbrook.ops.statics import Size
from tensorbrook.ops.trailing import fitted, length

# Called as `window_fn(frame_length, dtype=dtype)`.
WindowFunction: TypeAlias = Callable[..., Any] | None


def _lengths(frame_length: Any, fft_length: Any) -> tuple[Size, Size]:
    """The length of a frame and of its transform, which by default is the next power of two."""
    size = as_size(frame_length, "frame_length")
    if fft_length is not None:
        points = as_size(fft_length, "fft_length")
    elif isinstance(size, int):
        points = 1 << (size - 1).bit_length()
    else:
        powers = convert([1 << bit for bit in range(31)])
        points = reduce_min(select(powers >= size, powers, powers[-1]))
    if any(isinstance(x, int) and x < 1 for x in (size, points)):
        raise ValueError(f"frame_length and fft_length must be positive, got {frame_length} and {fft_length}")
    return size, points


def _tapered(frames: Tensor, size: Size, window_fn: WindowFunction, level: float = 1) -> Tensor:
    if window_fn is None:
        return frames if level == 1 else frames * level
    return frames * convert(window_fn(convert(size), dtype=frames.dtype), frames.dtype)


def stft(
    signals: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: WindowFunction = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    """The short-time Fourier transform: the half spectrum of each frame of the last axis, times a window.

    `fft_length` is by default the first power of two that holds a frame.
    """
    size, points = _lengths(frame_length, fft_length)
    return rfft(_tapered(frame(signals, size, frame_step, pad_end), size, window_fn), [points], name)


def inverse_stft(
    stfts: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: WindowFunction = hann_window,
    name: str | None = None,
) -> Tensor:
    """The sum of the frames with these spectra, each times a window. See `inverse_stft_window_fn`."""
    size, points = _lengths(frame_length, fft_length)
    return overlap_and_add(_tapered(fitted(irfft(convert(stfts), [points]), size), size, window_fn), frame_step, name)


def inverse_stft_window_fn(
    frame_step: Any, forward_window_fn: Callable[..., Any] = hann_window, name: str | None = None
) -> Callable[..., Tensor]:
    """The `window_fn` with which `inverse_stft` undoes `stft`, away from the ends of the signal."""

    def window_fn(frame_length: Any, dtype: Any = dtypes.float32) -> Tensor:
        size, step = as_size(frame_length, "frame_length"), as_size(frame_step, "frame_step")
        window, hops = convert(forward_window_fn(frame_length, dtype=dtype)), -(-size // step)
        energy = reduce_sum(arrays.reshape(fitted(window * window, hops * step), [hops, step]), 0)
        return divide_no_nan(window, arrays.tile(energy, [hops])[:size], name)

    return window_fn


def mdct(
    signals: Any,
    frame_length: Any,
    window_fn: WindowFunction = vorbis_window,
    pad_end: bool = False,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The modified cosine transform: `frame_length / 2` coefficients a frame. Frames overlap by half."""
    size = as_size(frame_length, "frame_length")
    if isinstance(size, int) and size % 4:
        raise ValueError(f"frame_length must be a multiple of 4, got {size}")
    frames = _tapered(frame(signals, size, size // 2, pad_end), size, window_fn, math.sqrt(0.5))
    a, b, c, d = arrays.split(frames, 4, -1)
    return dct(arrays.concat([-c[..., ::-1] - d, a - b[..., ::-1]], -1), 4, norm=norm, name=name)


def inverse_mdct(
    mdcts: Any, window_fn: WindowFunction = vorbis_window, norm: str | None = None, name: str | None = None
) -> Tensor:
    """The signal that has this `mdct`, except for half a frame at each end."""
    x = convert(mdcts)
    half, folded = length(x), dct(x, 4, norm=norm)
    a, b = arrays.split(folded if norm else folded / cast(2 * half, x.dtype), 2, -1)
    frames = arrays.concat([b, -b[..., ::-1], -a[..., ::-1], -a], -1)
    return overlap_and_add(_tapered(frames, 2 * half, window_fn, math.sqrt(0.5)), half, name)
