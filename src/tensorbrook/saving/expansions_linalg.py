"""The matrix and signal ops that TensorFlow lacks, in terms of those that it has. See `expansions`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook.control.loops import while_loop
from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.late import REGISTRY, late
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.creation import eye, range_
from tensorbrook.lib.indexing import gather, where
from tensorbrook.lib.math.casts import cast, conj, real
from tensorbrook.lib.math.elementwise import is_finite, log, maximum
from tensorbrook.lib.math.ordering import cumprod
from tensorbrook.lib.math.reductions import reduce_max, reduce_sum
from tensorbrook.lib.products import adjoint
from tensorbrook.ops.scattering import unsorted_segment_sum
from tensorbrook.ops.statics import as_int32
from tensorbrook.ops.trailing import length


def _samples(count: Any, size: Any, step: Tensor) -> Tensor:
    """Where in the signal each sample of each frame is."""
    return range_(count)[:, None] * as_int32(step) + range_(size)


def _frames(signal: Tensor, frame_length: Tensor, frame_step: Tensor) -> Tensor:
    size = as_int32(frame_length)
    count = maximum((length(signal) - size) // as_int32(frame_step) + 1, 0)
    return gather(signal, _samples(count, size, frame_step), axis=arrays.rank(signal) - 1)


def _overlap_add(signal: Tensor, frame_step: Tensor) -> Tensor:
    count, size = length(signal, -2), length(signal)
    span = maximum((count - 1) * as_int32(frame_step) + size, 0)
    places = arrays.transpose(_samples(count, size, frame_step))
    return arrays.transpose(unsorted_segment_sum(arrays.transpose(signal), places, span))


def _svd(input: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Ops are looked up by name here, so that `import tensorbrook` need not load linear algebra."""
    s, u, v = REGISTRY["Svd"].results(input)
    return real(s), u, v


def _pseudo_inverse(input: Tensor, rcond: Tensor) -> Tensor:
    s, u, v = _svd(input)
    kept = where(s > cast(rcond, s.dtype)[..., None] * s[..., :1], 1 / s, 0)
    return convert(v * cast(kept, v.dtype)[..., None, :] @ adjoint(u))


def _cofactors(input: Tensor) -> Tensor:
    s, u, v = _svd(input)
    others = cast(cumprod(s, -1, exclusive=True) * cumprod(s, -1, exclusive=True, reverse=True), u.dtype)
    return (late.determinant(u) * conj(late.determinant(v)))[..., None, None] * conj(
        u * others[..., None, :] @ adjoint(v)
    )


def _exponential(input: Tensor) -> Tensor:
    """TensorFlow has retired its op. This is a Taylor series, after enough halvings, and then as many squarings."""
    a = cast(input, dtypes.complex128 if input.dtype.is_complex else dtypes.float64)
    norms = reduce_max(reduce_sum(abs(a), -2, True), -1, True)
    halvings = 1 + log(where(is_finite(norms), maximum(norms, 1), 1)) // 0.693
    a *= cast(0.5**halvings, a.dtype)
    series = identity = eye(length(a), dtype=a.dtype)
    for power in range(18, 0, -1):
        series = identity + a @ series / power
    _, result = while_loop(
        lambda done, x: done < reduce_max(halvings),
        lambda done, x: (done + 1, where(done < halvings, x @ x, x)),
        (convert(0, dtypes.float64), series),
    )
    return convert(cast(result, input.dtype))


LINALG_RULES: dict[str, Callable[..., Any]] = {
    "Frames": _frames,
    "MatrixCofactors": _cofactors,
    "MatrixExponential": _exponential,
    "MatrixPseudoInverse": _pseudo_inverse,
    "OverlapAdd": _overlap_add,
}
