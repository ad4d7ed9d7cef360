"""Applying taps along an axis of NHWC images, which are NumPy arrays in a kernel and primitive values in a lowering."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.image.taps import Taps
from tensorbrook.ops.statics import replaced
from tensorbrook.ops.windows import Image
from tensorbrook.prim import Value
from tensorbrook.prim.values import Constant

DOWN, ACROSS = 1, 2
_UNROLLED = 8  # more taps than this make a loop


def as_dtype(x: Image, dtype: DType) -> Image:
    """`x` cast to `dtype`."""
    return prim.cast(x, dtype) if isinstance(x, Value) else x.astype(dtype.numpy, copy=False)


def known_array(x: NDArray | Value) -> NDArray | None:
    """The elements of an operand, if they do not depend on a compiled program's inputs."""
    if isinstance(x, Constant):
        return x.array.reshape(x.shape)
    if isinstance(x, Value):
        number = prim.literal_value(x)
        return None if number is None else np.full(x.shape, number)
    return x


def _constant(array: NDArray, dtype: DType) -> Value:
    return Constant(dtype, array.shape, (), array.astype(dtype.numpy).ravel())


def _spread(weights: NDArray, like: Any, axis: int) -> Any:
    """Weights that broadcast along an axis of `like`."""
    if isinstance(like, Value):
        return _constant(weights.reshape(*weights.shape, *(1,) * (3 - axis)), like.dtype)
    weights = weights.astype(like.dtype, copy=False)
    if axis == DOWN:
        return weights[:, None, None]
    return weights[:, None].repeat(like.shape[3], 1)  # NumPy would otherwise loop over a few channels at a time


def picked(x: Image, indices: NDArray, axis: int) -> Image:
    """The rows or columns at `indices`."""
    if not isinstance(x, Value):
        return x.take(indices, axis)
    length, times = x.shape[axis], len(indices) // x.shape[axis]
    if np.array_equal(indices, np.arange(length).repeat(times)):
        apart = prim.reshape(x, replaced(x.shape, axis, length, 1))
        repeated = prim.broadcast_to(apart, replaced(x.shape, axis, length, times))
        return prim.reshape(repeated, replaced(x.shape, axis, len(indices)))
    return prim.gather(x, _constant(indices, dtypes.int64), axis)


def interpolated(x: Image, taps: Taps, axis: int) -> Image:
    """Two taps, in float32, in the form that leaves a flat region exactly as it is."""
    before: Image = as_dtype(picked(x, taps.indices[0], axis), dtypes.float32)
    after: Image = as_dtype(picked(x, taps.indices[1], axis), dtypes.float32)
    after -= before
    fractions: Image = _spread(taps.weights[1], after, axis)
    after *= fractions
    after += before
    return after


def weighted(x: Image, taps: Taps, axis: int, dtype: DType = dtypes.float32) -> Image:
    """Any number of taps, summed in `dtype`."""
    if isinstance(x, Value) and len(taps.indices) > _UNROLLED:
        spans = prim.cast(prim.gather(x, _constant(taps.indices.T, dtypes.int64), axis), dtype)
        return prim.reduce("add", spans * _spread(taps.weights.T, spans, axis), [axis + 1])

    def term(indices: NDArray, weights: NDArray) -> Image:
        part = as_dtype(picked(x, indices, axis), dtype)
        if (weights != 1).any():
            part *= _spread(weights, part, axis)
        return part

    total: Image = functools.reduce(operator.iadd, map(term, *taps))
    return total


def without_unread_rows(x: Image, taps: Taps) -> tuple[Image, Taps]:
    """Just the rows that `taps` reads, where that spares a pass across most of them, and the taps into those."""
    if 3 * taps.indices.size > 2 * x.shape[DOWN]:
        return x, taps
    places = np.arange(taps.indices.size).reshape(taps.indices.shape)
    return picked(x, taps.indices.ravel(), DOWN), taps._replace(indices=places)
