"""`tf.test.compute_gradient`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook.control.gradient_tape import GradientTape
from tensorbrook.core import dtypes
from tensorbrook.core.convert import constant, convert
from tensorbrook.core.dispatch import value_of
from tensorbrook.core.tensor import NDArray, Tensor

_DELTA = 1 / 1024  # a power of two, so that it adds no rounding error of its own


def compute_gradient(
    f: Callable[..., Any], x: Sequence[Any], delta: float | None = None
) -> tuple[tuple[NDArray, ...], tuple[NDArray, ...]]:
    """The Jacobian of `f(*x)` for each argument, by its gradient and by central differences of `delta`.

    Each has a row for every element of the result and a column for every element of the argument, or two of them, for
    the real and imaginary parts, if it is complex.
    """
    if not isinstance(x, list | tuple):
        raise ValueError(f"`x` must be a list or tuple of the arguments of `f`, got {type(x).__name__}")
    arrays = [np.array(value_of(convert(item)), order="C") for item in x]
    for array in (*arrays, result := _evaluated(f, arrays)):
        if (dtype := dtypes.as_dtype(array.dtype)) not in dtypes.INEXACT:
            raise TypeError(f"A gradient can be checked only for floating-point and complex tensors, got {dtype.name}")
    step = _DELTA if delta is None else delta
    return _by_gradient(f, arrays), tuple(
        _by_differences(f, arrays, at, _parts(result).size, step) for at in range(len(x))
    )


def _parts(array: NDArray) -> NDArray:
    """A flat view of the real numbers in a contiguous array."""
    return array.reshape(-1).view(array.real.dtype)


def _tensors(arrays: list[NDArray]) -> list[Tensor]:
    return [constant(array.copy()) for array in arrays]


def _evaluated(f: Callable[..., Any], arrays: list[NDArray]) -> NDArray:
    return np.array(value_of(convert(f(*_tensors(arrays)))), order="C")


def _by_gradient(f: Callable[..., Any], arrays: list[NDArray]) -> tuple[NDArray, ...]:
    sources = _tensors(arrays)
    with GradientTape(persistent=True) as tape:
        tape.watch(sources)
        y = convert(f(*sources))
    upstream = np.zeros(value_of(y).shape, y.dtype.numpy)
    jacobians = tuple(np.zeros((_parts(upstream).size, _parts(x).size), x.real.dtype) for x in arrays)
    for row in range(_parts(upstream).size):
        _parts(upstream)[row] = 1
        for jacobian, x, dx in zip(jacobians, arrays, tape.gradient(y, sources, convert(upstream)), strict=True):
            if dx is not None:
                gradient = np.array(value_of(convert(dx)), order="C")
                if gradient.shape != x.shape:
                    raise ValueError(f"An argument has shape {x.shape}, but its gradient has shape {gradient.shape}")
                jacobian[row] = _parts(gradient)
        _parts(upstream)[row] = 0
    return jacobians


def _by_differences(f: Callable[..., Any], arrays: list[NDArray], at: int, rows: int, delta: float) -> NDArray:
    x = _parts(arrays[at])
    jacobian = np.zeros((rows, x.size), x.dtype)
    for column, original in enumerate(x.copy()):
        x[column] = original + delta
        ahead = _parts(_evaluated(f, arrays))
        x[column] = original - delta
        jacobian[:, column] = (ahead - _parts(_evaluated(f, arrays))) / (2 * delta)
        x[column] = original
    return jacobian
