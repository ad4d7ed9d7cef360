"""Discrete Fourier transforms over the last one, two or three axes. Each table here is keyed by that number."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Op, Static
from tensorbrook.core.shapes import Partial, Shape, TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import batch_along
from tensorbrook.ops.casts import cast
from tensorbrook.ops.comparison import select
from tensorbrook.ops.filling import range_
from tensorbrook.ops.statics import Size, as_int32
from tensorbrook.ops.trailing import at_least, fitted, length

COMPLEX_OF = {dtypes.float32: dtypes.complex64, dtypes.float64: dtypes.complex128}
_SUFFIXES = {1: "", 2: "2D", 3: "3D"}


def _transform(function: str, x: Array, lengths: Shape, result: Shape) -> Array:
    """One of SciPy's transforms, which are several times quicker than NumPy's in single precision."""
    if not x.size or 0 in lengths:
        return np.zeros((*x.shape[: -len(lengths)], *result), x.dtype)
    return np.asarray(getattr(importlib.import_module("scipy.fft"), function)(x, lengths))


def _define(name: str, rank: int, kernel: Callable[..., Any], allowed: Any, shape_rule: Callable[..., Any]) -> Op:
    kernel.__name__ = (name := name + _SUFFIXES[rank]).lower()
    op = Op(name, kernel, dtypes=frozenset(allowed))
    op.shape_rule(shape_rule)
    op.linear_in("input")
    batch_along(op)
    return op


def _volume(lengths: list[Size], dtype: dtypes.DType) -> Tensor:
    """The number of points of a transform. An empty one counts as 1, so that dividing by it is safe."""
    return cast(at_least(math.prod(lengths), 1), DstT=dtype)


def _complex_transforms(rank: int) -> tuple[Op, Op]:
    def forward_kernel(input: Array) -> Array:
        """The spectrum of a complex signal."""
        return _transform("fftn", input, input.shape[-rank:], input.shape[-rank:])

    def inverse_kernel(input: Array) -> Array:
        """The complex signal that has this spectrum."""
        return _transform("ifftn", input, input.shape[-rank:], input.shape[-rank:])

    def shape_rule(input: TensorType) -> TensorType:
        shapes.require_rank_at_least(input.dims, rank, "the input")
        return input

    def volume(x: Tensor) -> Tensor:
        return _volume([length(x, axis) for axis in range(-rank, 0)], x.dtype)

    forward = _define("FFT", rank, forward_kernel, dtypes.COMPLEX, shape_rule)
    inverse = _define("IFFT", rank, inverse_kernel, dtypes.COMPLEX, shape_rule)
    forward.gradient(lambda dy: inverse(dy) * volume(dy))
    inverse.gradient(lambda dy: forward(dy) / volume(dy))
    return forward, inverse


def _halved(lengths: tuple[Any, ...]) -> tuple[Any, ...]:
    """The shape of the spectrum of a real signal, which leaves out the bins that mirror others."""
    return (*lengths[:-1], lengths[-1] and lengths[-1] // 2 + 1)


def _copies(bins: Size, points: Size, dtype: dtypes.DType) -> Tensor:
    """How many bins of the whole spectrum each bin of the half stands for."""
    index = range_(0, bins, 1)
    return cast(select((index == 0) | (2 * index == as_int32(points)), 1, 2), DstT=dtype)


def _real_transforms(rank: int) -> tuple[Op, Op]:
    def forward_kernel(input: Array, fft_length: Static) -> Array:
        """Half the spectrum of a real signal, once that is cropped or padded to `fft_length`."""
        return _transform("rfftn", input, fft_length, _halved(fft_length))

    def inverse_kernel(input: Array, fft_length: Static) -> Array:
        """The real signal of shape `fft_length` that has this half spectrum, once that is cropped or padded."""
        return _transform("irfftn", input, fft_length, fft_length).real

    def transformed(input: TensorType, fft_length: Partial) -> TensorType:
        shapes.require_rank_at_least(input.dims, rank, "the input")
        if isinstance(fft_length, int) or len(lengths := shapes.as_dims(fft_length) or (None,) * rank) != rank:
            raise OperandError(f"fft_length must be a vector of {rank}, got {fft_length}")
        if input.dtype.is_complex:
            return TensorType(input.dtype.real_dtype, input.dims and (*input.dims[:-rank], *lengths))
        return TensorType(COMPLEX_OF[input.dtype], input.dims and (*input.dims[:-rank], *_halved(lengths)))

    forward = _define("RFFT", rank, forward_kernel, COMPLEX_OF, transformed)
    inverse = _define("IRFFT", rank, inverse_kernel, dtypes.COMPLEX, transformed)

    def to_shape(x: Tensor, shape: Any) -> Tensor:
        for axis in range(-rank, 0):
            x = fitted(x, shape[axis], axis)
        return x

    def weights(spectrum: Tensor, fft_length: Any) -> Tensor:
        volume = _volume([fft_length[axis] for axis in range(rank)], spectrum.dtype)
        return _copies(length(spectrum), fft_length[-1], spectrum.dtype) / volume

    @forward.gradient
    def forward_gradient(dy: Tensor, input_shape: Any, fft_length: Static) -> Tensor:
        return to_shape(inverse(dy * (1 / weights(dy, fft_length)), fft_length), input_shape)

    @inverse.gradient
    def inverse_gradient(dy: Tensor, input_shape: Any, fft_length: Static) -> Tensor:
        spectrum = forward(dy, fft_length)
        return to_shape(spectrum * weights(spectrum, fft_length), input_shape)

    return forward, inverse


FFT: dict[int, Op] = {}
IFFT: dict[int, Op] = {}
RFFT: dict[int, Op] = {}
IRFFT: dict[int, Op] = {}
for _rank in _SUFFIXES:
    FFT[_rank], IFFT[_rank] = _complex_transforms(_rank)
    RFFT[_rank], IRFFT[_rank] = _real_transforms(_rank)
