"""Gives all tensors NumPy's methods, and operators that promote their operands."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, operators
from tensorbrook.core.operators import Operators
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.arrays import size
from tensorbrook.lib.numpy import arrays
from tensorbrook.lib.numpy.math import amax, amin, clip, matmul
from tensorbrook.lib.numpy.promotion import Preference, asarray, promoted

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
_PROMOTING = (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), "lt", "le", "gt", "ge", "eq", "ne")
_STRICT = {name: getattr(Operators, f"__{name}__") for name in _PROMOTING}
_NUMERIC = (Operators, int, float, complex, np.ndarray, np.generic, list, tuple)
# Our own functions and gradients are written for TensorFlow's rules, in which an array takes a tensor's dtype.
_OURS = ("tensorbrook.ops.", "tensorbrook.lib.", "tensorbrook.graphs.")


def _promoting(strict: Callable[[Any, Any], Any], lenient: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def method(x: Any, y: Any) -> Any:
        is_ours = sys._getframe(1).f_globals.get("__name__", "").startswith(_OURS)
        if is_ours or not isinstance(y, _NUMERIC) or x.dtype is dtypes.string:
            return strict(x, y)
        return lenient(*promoted(x, y))

    return method


def _size(x: Tensor) -> Any:
    return math.prod(x.shape) if x.shape.is_fully_defined() else size(x)


def _reshape(x: Tensor, *newshape: Any, order: str = "C") -> Tensor:
    return arrays.reshape(x, newshape[0] if len(newshape) == 1 else newshape, order)


_METHODS = {
    "T": property(arrays.transpose),
    "size": property(_size),
    "astype": asarray,
    "clip": clip,
    "flatten": arrays.ravel,
    "max": amax,
    "min": amin,
    "ravel": arrays.ravel,
    "reshape": _reshape,
    "tolist": lambda x: np.asarray(x).tolist(),
    "transpose": arrays.transpose,
    "__pos__": lambda x: x,
}


def experimental_enable_numpy_behavior(prefer_float32: bool = False, dtype_conversion_mode: str = "legacy") -> None:
    """From now on, operators promote dtypes as NumPy does, and tensors have methods such as `reshape` and `T`.

    With `prefer_float32`, a Python float counts as a float32.
    """
    if dtype_conversion_mode != "legacy":
        raise NotImplementedError(f'`dtype_conversion_mode` must be "legacy", got {dtype_conversion_mode!r}')
    Preference.float32 = prefer_float32
    lenient = _STRICT | {"matmul": matmul, "rmatmul": lambda y, x: matmul(x, y)}
    operators.bind(**{name: _promoting(strict, lenient[name]) for name, strict in _STRICT.items()})
    for name, method in _METHODS.items():
        setattr(Tensor, name, method)
