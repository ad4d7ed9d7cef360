"""Fourier transforms, over the last axes or any others."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.context import local
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.creation import get_static_value, range_
from tensorbrook.lib.indexing import gather
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.signal.sizes import as_size
from tensorbrook.ops import fourier as ops
from tensorbrook.ops.batching import moved
from tensorbrook.ops.statics import Size, as_int32
from tensorbrook.ops.trailing import at_least, fitted, length, padded


class _ComplexTransform(Protocol):
    def __call__(self, input: Any, name: str | None = None) -> Tensor: ...


class _RealTransform(Protocol):
    def __call__(self, input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor: ...


def _described(function: Any, name: str, rank: int, summary: str) -> Any:
    function.__name__ = function.__qualname__ = name + (f"{rank}d" if rank > 1 else "")
    function.__doc__ = summary.format(f"the last {rank} axes" if rank > 1 else "the last axis")
    return function


def _complex_transform(rank: int, inverse: bool) -> _ComplexTransform:
    def transform(input: Any, name: str | None = None) -> Tensor:
        return (ops.IFFT if inverse else ops.FFT)[rank](convert(input, hint=dtypes.complex64), name=name)

    summary = f"The {'inverse ' * inverse}discrete Fourier transform of complex numbers, over {{}}."
    result: _ComplexTransform = _described(transform, "ifft" if inverse else "fft", rank, summary)
    return result


def _signal(value: Any, rank: int, preferred: dtypes.DType, wider: dtypes.DType) -> Tensor:
    """As in TensorFlow, whatever is not yet a tensor becomes single precision, even an array of doubles."""
    x = convert(value, hint=preferred)
    if x.dtype not in (preferred, wider):
        raise ValueError(f"This transform needs {preferred.name} or {wider.name}, got {x.dtype.name}")
    x.shape.with_rank_at_least(rank)
    return x


def _whole_length(bins: Size) -> Size:
    return at_least(2 * (bins - 1), 0)


def _at_least(x: Tensor, rank: int, fft_length: Any, *, halved: bool) -> Tensor:
    """`x` padded to what the transform reads. Our ops would do that, but TensorFlow's must be able to run the graph."""
    if local.context.tracer is None:
        return x
    for axis in range(-rank, 0):
        size = as_size(fft_length[axis], "fft_length")
        missing = at_least((size // 2 + 1 if halved and axis == -1 else size) - length(x, axis), 0)
        x = padded(x, 0, missing, axis) if isinstance(missing, Tensor) or missing else x
    return x


def _real_transform(rank: int) -> _RealTransform:
    def transform(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
        x = _signal(input_tensor, rank, dtypes.float32, dtypes.float64)
        if fft_length is None:
            fft_length = [length(x, axis) for axis in range(-rank, 0)]
        else:
            x = _at_least(x, rank, fft_length, halved=False)
        return ops.RFFT[rank](x, fft_length, name=name)

    summary = "The first half of the spectrum of real numbers over {}, cropped or padded to `fft_length`."
    result: _RealTransform = _described(transform, "rfft", rank, summary)
    return result


def _inverse_real_transform(rank: int) -> _RealTransform:
    def transform(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
        x = _signal(input_tensor, rank, dtypes.complex64, dtypes.complex128)
        if fft_length is None:
            fft_length = [*(length(x, axis) for axis in range(-rank, -1)), _whole_length(length(x))]
        else:
            x = _at_least(x, rank, fft_length, halved=True)
        return ops.IRFFT[rank](x, fft_length, name=name)

    summary = "The real signal with this half of a spectrum over {}. Its length is even, or else `fft_length`."
    result: _RealTransform = _described(transform, "irfft", rank, summary)
    return result


fft, fft2d, fft3d = (_complex_transform(rank, inverse=False) for rank in (1, 2, 3))
ifft, ifft2d, ifft3d = (_complex_transform(rank, inverse=True) for rank in (1, 2, 3))
rfft, rfft2d, rfft3d = map(_real_transform, (1, 2, 3))
irfft, irfft2d, irfft3d = map(_inverse_real_transform, (1, 2, 3))


def _plan(x: Tensor, fft_length: Any, axes: Any) -> list[tuple[int, Size]]:
    """Each axis to be transformed, and the length of its transform."""
    if x.dims is None or (axes is not None and (axes := get_static_value(convert(axes))) is None):
        raise ValueError("A transform over chosen axes needs those, and the rank of its input, to be known")
    rank = len(x.dims)
    chosen = list(range(rank)) if axes is None else [int(axis) for axis in axes]
    if not chosen or any(not -rank <= axis < rank for axis in chosen) or len({a % rank for a in chosen}) < len(chosen):
        raise ValueError(f"axes must be different axes of a tensor of shape {x.shape}, got {chosen}")
    if fft_length is None:
        return [(axis % rank, length(x, axis)) for axis in chosen]
    if not shapes.compatible(convert(fft_length).dims, (len(chosen),)):
        raise ValueError(f"fft_length must have a length for each of the axes {chosen}, got {fft_length}")
    return [(axis % rank, as_size(fft_length[at], "fft_length")) for at, axis in enumerate(chosen)]


def _along(x: Tensor, plan: Sequence[tuple[int, Size]], transform: Callable[[Tensor, Size], Tensor]) -> Tensor:
    last = len(x.dims or ()) - 1
    for axis, size in plan:
        x = moved(transform(moved(x, axis, last), size), last, axis)
    return x


def _normalized(x: Tensor, plan: Sequence[tuple[int, Size]], norm: str | None, direction: int) -> Tensor:
    powers = {None: 0, "backward": 0, "ortho": 0.5, "forward": 1}
    if norm not in powers:
        raise ValueError(f'norm must be None, "backward", "ortho" or "forward", got {norm!r}')
    if not powers[norm]:
        return x
    points = cast(math.prod(size for _, size in plan), dtypes.float64)
    return x * convert(cast(points ** (-direction * powers[norm]), x.dtype))


def _fft(x: Tensor, size: Size) -> Tensor:
    return fft(fitted(x, size))


def _ifft(x: Tensor, size: Size) -> Tensor:
    return ifft(fitted(x, size))


@names_result
def fftnd(
    input_tensor: Any, fft_length: Any = None, axes: Any = None, norm: str | None = None, name: str | None = None
) -> Tensor:
    """The transform of complex numbers over `axes`, by default all. `norm` says which direction is scaled."""
    x = convert(input_tensor, hint=dtypes.complex64)
    plan = _plan(x, fft_length, axes)
    return _normalized(_along(x, plan, _fft), plan, norm, 1)


@names_result
def ifftnd(
    input_tensor: Any, fft_length: Any = None, axes: Any = None, norm: str | None = None, name: str | None = None
) -> Tensor:
    """The inverse of `fftnd`."""
    x = convert(input_tensor, hint=dtypes.complex64)
    plan = _plan(x, fft_length, axes)
    return _normalized(_along(x, plan, _ifft), plan, norm, -1)


@names_result
def rfftnd(
    input_tensor: Any, fft_length: Any = None, axes: Any = None, norm: str | None = None, name: str | None = None
) -> Tensor:
    """As `fftnd` for real numbers, with only the first half of the spectrum along the last of `axes`."""
    x = convert(input_tensor, hint=dtypes.float32)
    plan = _plan(x, fft_length, axes)
    half = _along(x, plan[-1:], lambda x, size: rfft(x, [size]))
    return _normalized(_along(half, plan[:-1], _fft), plan, norm, 1)


@names_result
def irfftnd(
    input_tensor: Any, fft_length: Any = None, axes: Any = None, norm: str | None = None, name: str | None = None
) -> Tensor:
    """The inverse of `rfftnd`."""
    x = convert(input_tensor, hint=dtypes.complex64)
    plan = _plan(x, fft_length, axes)
    if fft_length is None:
        plan[-1] = plan[-1][0], _whole_length(plan[-1][1])
    signal = _along(_along(x, plan[:-1], _ifft), plan[-1:], lambda x, size: irfft(x, [size]))
    return _normalized(signal, plan, norm, -1)


def _shifted(value: Any, axes: Any, direction: int, name: str | None) -> Tensor:
    x = convert(value)
    axes = range_(arrays.rank(x)) if axes is None else arrays.reshape(as_int32(axes), [-1])
    sizes = gather(arrays.shape(x), axes + arrays.rank(x) * cast(axes < 0, dtypes.int32))
    return arrays.roll(x, direction * (sizes // 2), axes, name)


def fftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """A spectrum with its zero frequency moved to the middle of `axes`, by default all."""
    return _shifted(x, axes, 1, name)


def ifftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """The inverse of `fftshift`, which differs from it for odd lengths."""
    return _shifted(x, axes, -1, name)
