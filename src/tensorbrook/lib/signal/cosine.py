"""Discrete cosine transforms, each by a Fourier transform of the same length or twice that."""

from __future__ import annotations

import math
from typing import Any

from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.indexing import where
from tensorbrook.lib.math.casts import cast, complex_, real
from tensorbrook.lib.math.elementwise import cos, rsqrt, sin
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.signal.fourier import fft, irfft, rfft
from tensorbrook.lib.signal.sizes import as_double, as_size, positions
from tensorbrook.ops.statics import Size
from tensorbrook.ops.trailing import fitted, length


def _turns(angles: Tensor, weights: Any, like: Tensor) -> Tensor:
    """`weights * exp(i * angles)`, in the precision of `like`."""
    return complex_(*(cast(weights * part(angles), like.dtype.real_dtype) for part in (cos, sin)))


def _orthonormal_weights(size: Size) -> Tensor:
    return rsqrt(as_double(size) * where(positions(size) == 0, as_double(1), as_double(0.5)))


def _first(x: Tensor, size: Size, ortho: bool) -> Tensor:
    return real(rfft(arrays.concat([x, x[..., -2:0:-1]], -1)))


def _second(x: Tensor, size: Size, ortho: bool) -> Tensor:
    angles = -math.pi / as_double(2 * size) * positions(size)
    return real(rfft(x, [2 * size])[..., :size] * _turns(angles, _orthonormal_weights(size) if ortho else 2, x))


def _third(x: Tensor, size: Size, ortho: bool) -> Tensor:
    weights = 2 * as_double(size)
    if ortho:
        weights = 2 / _orthonormal_weights(size)
    turns = _turns(math.pi / as_double(2 * size) * positions(size), weights, x)
    return irfft(cast(x, turns.dtype) * turns, [2 * size])[..., :size]


def _fourth(x: Tensor, size: Size, ortho: bool) -> Tensor:
    step = -math.pi / as_double(2 * size)
    before = _turns(step * positions(size), 1, x)
    after = _turns(step * (positions(size) + 0.5), rsqrt(as_double(size) / 2) if ortho else 2, x)
    return real(fft(fitted(cast(x, before.dtype) * before, 2 * size))[..., :size] * after)


_TRANSFORMS = {1: _first, 2: _second, 3: _third, 4: _fourth}


@names_result
def dct(
    input: Any, type: int = 2, n: Any = None, axis: int = -1, norm: str | None = None, name: str | None = None
) -> Tensor:
    """The cosine transform of type 1 to 4 along the last axis, which is first cropped or padded to `n`.

    It is scaled as SciPy's is, and is orthonormal if `norm` is "ortho".
    """
    x = convert(input)
    x.shape.with_rank_at_least(1)
    if axis != -1:
        raise NotImplementedError(f"axis must be -1, got {axis}")
    if type not in _TRANSFORMS:
        raise ValueError(f"type must be 1, 2, 3 or 4, got {type!r}")
    if norm not in (None, "ortho") or (norm and type == 1):
        raise ValueError(f'norm must be None or, except for type 1, "ortho"; got {norm!r}')
    size = length(x) if n is None else as_size(n, "n")
    if isinstance(size, int) and size < (2 if type == 1 else int(n is not None)):
        raise ValueError(f"A length of {size} is too short for a transform of type {type}")
    return _TRANSFORMS[type](x if n is None else fitted(x, size), size, norm is not None)


def idct(
    input: Any, type: int = 2, n: Any = None, axis: int = -1, norm: str | None = None, name: str | None = None
) -> Tensor:
    """The inverse of `dct`. Unless `norm` is "ortho", it is too large by twice the length (less 1, for type 1)."""
    return dct(input, {2: 3, 3: 2}.get(type, type), n, axis, norm, name)
