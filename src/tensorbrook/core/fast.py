"""Eager shortcuts for elementwise ops: one check of the context, one NumPy call, one allocation.

Anything unusual, errors included, falls back to the op's general path, which explains it.
"""

from __future__ import annotations

from collections.abc import Callable
from types import MappingProxyType
from typing import Any, Protocol

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.context import local, quiet
from tensorbrook.core.convert import to_array
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Op
from tensorbrook.core.operators import Operators
from tensorbrook.core.tensor import EagerTensor, Tensor, wrap

_NO_ATTRS: MappingProxyType[str, Any] = MappingProxyType({})
_SCALARS_LIMIT = 512
_scalars: dict[tuple[Any, type, Any], EagerTensor] = {}


class Unary(Protocol):
    """A function of one tensor."""

    def __call__(self, x: Any, name: str | None = None) -> Tensor:
        """Apply it."""


class Binary(Protocol):
    """A function of two tensors."""

    def __call__(self, x: Any, y: Any, name: str | None = None) -> Tensor:
        """Apply it."""


def _direct_dtypes(op: Op) -> frozenset[np.dtype[Any]]:
    return frozenset(dtype.numpy for dtype in op.dtypes - dtypes.HALVES - {dtypes.string})


def unary(op: Op) -> Unary:
    """`op` as a function. Its kernel must return the right dtype by itself."""
    kernel, direct, ndarray = op.kernel, _direct_dtypes(op), np.ndarray

    def function(x: Any, name: str | None = None) -> Tensor:
        context = local.context
        if type(x) is not EagerTensor or context.tracer is not None or x.array.dtype not in direct:
            return op(x, name=name)
        array = quiet().run(kernel, x.array)
        result = EagerTensor()
        result.array = array if type(array) is ndarray else np.asarray(array)
        for recorder in context.recorders:
            recorder.record(op, (x,), _NO_ATTRS, (result,))
        return result

    function.__name__, function.__doc__ = kernel.__name__, kernel.__doc__
    return function


def binary(
    op: Op,
    general: Callable[..., Tensor] | None = None,
    *,
    kernel: Callable[[Any, Any], Any] | None = None,
    only: frozenset[dtypes.DType] = dtypes.ANY,
    attrs: dict[str, Any] | None = None,
) -> Binary:
    """`op` as a function. Its kernel, or `kernel`, must return the right dtype by itself.

    Whatever the shortcut does not take, such as a dtype outside `only`, goes to `general`, by default the op.
    """
    compute, fallback, ndarray = kernel or op.kernel, general or op, np.ndarray
    direct = _direct_dtypes(op) & {dtype.numpy for dtype in only - dtypes.HALVES}
    attrs = attrs or op.signature.defaults

    def function(x: Any, y: Any, name: str | None = None) -> Tensor:
        context = local.context
        if context.tracer is not None:
            return fallback(x, y, name=name)
        if type(x) is not EagerTensor or type(y) is not EagerTensor:
            x, y = _as_eager(x, y, direct)
            if type(x) is not EagerTensor or type(y) is not EagerTensor:
                return fallback(x, y, name=name)
        a, b = x.array, y.array
        if a.dtype is not b.dtype or a.dtype not in direct:
            return fallback(x, y, name=name)
        try:
            array = quiet().run(compute, a, b)
        except (ValueError, MemoryError, OperandError):
            return fallback(x, y, name=name)
        result = EagerTensor()
        result.array = array if type(array) is ndarray else np.asarray(array)
        for recorder in context.recorders:
            recorder.record(op, (x, y), attrs, (result,))
        return result

    function.__name__, function.__doc__ = op.kernel.__name__, op.kernel.__doc__
    return function


def call(op: Op, x: Tensor, *statics: Any, name: str | None = None, **attrs: Any) -> Tensor:
    """`op(x, *statics, **attrs)`, for static operands that are ints or tuples of them, and with every attribute given.

    The kernel must return an array of the right dtype by itself, and raise for whatever the shape rule refuses.
    """
    context = local.context
    if type(x) is not EagerTensor or context.tracer is not None:
        return op(x, *statics, name=name, **attrs)
    result = EagerTensor()
    try:
        result.array = quiet().run(op.kernel, x.array, *statics, **attrs)
    except (ValueError, IndexError, MemoryError, OperandError):
        return op(x, *statics, name=name, **attrs)
    for recorder in context.recorders:
        recorder.record(op, (x, *statics), attrs, (result,))
    return result


def _as_eager(x: Any, y: Any, direct: frozenset[np.dtype[Any]]) -> tuple[Any, Any]:
    """Read variables, and give a Python number the dtype of the other operand."""
    if type(x) is not EagerTensor and isinstance(x, Operators) and not isinstance(x, Tensor):
        x = x.__tf_tensor__()  # type: ignore[attr-defined]
    if type(y) is not EagerTensor and isinstance(y, Operators) and not isinstance(y, Tensor):
        y = y.__tf_tensor__()  # type: ignore[attr-defined]
    if type(y) in (float, int) and type(x) is EagerTensor and x.array.dtype in direct:
        y = _scalar(y, x.array.dtype)
    elif type(x) in (float, int) and type(y) is EagerTensor and y.array.dtype in direct:
        x = _scalar(x, y.array.dtype)
    return x, y


def _scalar(number: float, dtype: np.dtype[Any]) -> EagerTensor:
    key = (dtype, type(number), number or str(number))  # 0.0 and -0.0 are equal, but print differently
    tensor = _scalars.get(key)
    if tensor is None:
        if len(_scalars) >= _SCALARS_LIMIT:
            _scalars.clear()
        tensor = _scalars[key] = wrap(to_array(number, dtypes.FROM_NUMPY[dtype]))
    return tensor
