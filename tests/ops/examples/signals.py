"""Fourier transforms and frames."""

import numpy as np

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(52)
signal = tf.signal


def framed(x):
    frames = signal.frame(x, 3, 2)
    return frames, signal.overlap_and_add(frames, 2)


def framed_expected(x):
    return np.stack([x[:, :3], x[:, 2:5]], 1), x[:, :5] * np.float32([1, 1, 2, 1, 1])


EXAMPLES = [
    Example("frames", framed, draw.normal(2, 6), expect=framed_expected),
    Example(
        "fft",
        lambda x: (signal.fft(x), signal.ifft2d(x), signal.fft3d(x)),
        draw.complex(2, 3, 2),
        expect=lambda x: (np.fft.fft(x), np.fft.ifft2(x), np.fft.fftn(x)),
    ),
    Example(
        "rfft",
        lambda x: (signal.rfft(x, [3]), signal.rfft2d(x, [2, 6])),
        draw.normal(3, 4),
        expect=lambda x: (np.fft.rfft(x, 3), np.fft.rfft2(x, (2, 6))),
    ),
    Example("irfft3d", signal.irfft3d, draw.complex(2, 2, 3), expect=np.fft.irfftn),
]
