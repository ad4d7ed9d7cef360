"""Checking indices, and updating rows by them: the work that gathers and scatters share, on arrays and on values."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.shapes import Dims, Shape, show
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.joining import along
from tensorbrook.prim import Value

_ELEMENTS_AT_ONCE = 1 << 16  # bounds the memory that flat indices take


def check_indices(indices: NDArray, limit: int, what: str = "indices") -> None:
    """Refuse an index outside [0, limit). NumPy would count a negative one from the end."""
    if indices.size and (indices.min() < 0 or indices.max() >= limit):
        place = np.argwhere((indices < 0) | (indices >= limit))[0].tolist()
        raise OperandError(f"{what}{place or ''} = {indices[tuple(place)]} is not in [0, {limit})")


def checked_indices(indices: Value, limit: int) -> Value:
    """`indices` as int64, in a program that fails if one is outside [0, limit)."""
    wide = prim.cast(indices, dtypes.int64)
    prim.check((wide >= 0) & (wide < limit))
    return wide


def slices_shape(dims: Dims, indices: Dims) -> Dims:
    """The shape of the slices of a tensor that `indices` picks, by the coordinates along its last axis."""
    shapes.require_rank_at_least(indices, 1, "indices")
    if dims is None or indices is None or indices[-1] is None:
        return None
    if indices[-1] > len(dims):
        raise OperandError(f"indices of shape {show(indices)} have too many coordinates for shape {show(dims)}")
    return indices[:-1] + dims[indices[-1] :]


def check_coordinates(indices: NDArray, shape: Shape) -> None:
    """Refuse coordinates that lie outside a shape."""
    outside = (indices < 0) | (indices >= np.array(shape[: indices.shape[-1]], np.int64))
    if outside.any():
        place = np.argwhere(outside)[0].tolist()[:-1]
        raise OperandError(f"indices{place or ''} = {indices[tuple(place)].tolist()} is outside shape {show(shape)}")


def as_rows(x: Any, indices: Any) -> tuple[Any, Any]:
    """Coordinates into the leading axes of an array or value as checked row numbers: `x` in rows, and the numbers."""
    depth = indices.shape[-1]
    shape = (math.prod(x.shape[:depth]), *x.shape[depth:])
    strides = prim.Layout.dense(x.shape[:depth]).strides
    if not isinstance(x, Value):
        check_coordinates(indices, x.shape)
        return x.reshape(shape), np.asarray(indices.astype(np.int64) @ np.array(strides, np.int64))
    terms = [
        prim.reshape(checked_indices(along(indices, -1, range(axis, axis + 1)), x.shape[axis]), indices.shape[:-1])
        * strides[axis]
        for axis in range(depth)
    ]
    rows = functools.reduce(operator.add, terms) if terms else prim.full(indices.shape[:-1], 0, dtypes.int64)
    return prim.reshape(x, shape), rows


def update_rows(function: str, target: NDArray, rows: NDArray, updates: NDArray) -> None:
    """Combine updates into rows of a contiguous array, in place. `function` is "replace" or names a ufunc."""
    if function == "replace":
        target[rows.ravel()] = updates.reshape(rows.size, *target.shape[1:]) if updates.ndim else updates
        return
    width = math.prod(target.shape[1:])
    updates = np.broadcast_to(updates, rows.shape + target.shape[1:]).reshape(rows.size, width)
    starts, columns = rows.reshape(-1, 1).astype(np.intp) * width, np.arange(width)
    step = _ELEMENTS_AT_ONCE // (width or 1) + 1
    for at in range(0, rows.size, step):  # ufunc.at is many times quicker on vectors
        positions = starts[at : at + step] + columns
        getattr(np, function).at(target.reshape(-1), positions.ravel(), updates[at : at + step].ravel())


def updated_rows(function: str, base: Value, rows: Value, updates: Value) -> Any:
    """What `update_rows` makes of `base`, or NotImplemented if that takes arithmetic in half precision."""
    if function != "replace" and base.dtype in dtypes.HALVES:
        return NotImplemented
    return prim.scatter(function, base, rows, prim.broadcast_to(updates, rows.shape + base.shape[1:]))


def updated_slices(function: str, base: Value, indices: Value, updates: Value) -> Any:
    """As `updated_rows`, for coordinates."""
    result = updated_rows(function, *as_rows(base, indices), updates)
    return result if result is NotImplemented else prim.reshape(result, base.shape)
