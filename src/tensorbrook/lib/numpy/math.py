"""Arithmetic and reductions, with NumPy's promotion of dtypes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, products
from tensorbrook.lib.math import elementwise, reductions
from tensorbrook.lib.numpy.promotion import asarray, inexact, promoted


def unary(function: Callable[..., Tensor], prepare: Callable[[Any], Tensor] = inexact) -> Callable[[Any], Tensor]:
    """A function of each element, by default of floats."""

    def apply(x: Any) -> Tensor:
        return function(prepare(x))

    apply.__doc__ = function.__doc__
    return apply


def binary(
    function: Callable[..., Tensor], for_bools: Callable[..., Tensor] | None = None
) -> Callable[[Any, Any], Tensor]:
    """A function of each pair of elements, once they have one dtype."""

    def apply(x1: Any, x2: Any) -> Tensor:
        x, y = promoted(x1, x2)
        return (for_bools if for_bools and x.dtype is dtypes.bool_ else function)(x, y)

    apply.__doc__ = function.__doc__
    return apply


maximum = binary(elementwise.maximum, elementwise.logical_or)
minimum = binary(elementwise.minimum, elementwise.logical_and)


def divide(x1: Any, x2: Any) -> Tensor:
    """`x1 / x2`, in floats."""
    x, y = map(inexact, promoted(x1, x2))
    return x / y


def clip(a: Any, a_min: Any, a_max: Any) -> Tensor:
    """`a` within bounds, of which one may be None."""
    if a_min is None and a_max is None:
        raise ValueError("Give `a_min`, `a_max` or both")
    above = a if a_min is None else maximum(a, a_min)
    return above if a_max is None else minimum(above, a_max)


def matmul(x1: Any, x2: Any) -> Tensor:
    """The product of matrices or stacks of them. A vector is a row on the left, and a column on the right."""
    x, y = promoted(x1, x2)
    is_row, is_column = len(x.shape) == 1, len(y.shape) == 1
    product = products.matmul(x[None] if is_row else x, y[:, None] if is_column else y)
    return arrays.squeeze(product, [-2] * is_row + [-1] * is_column) if is_row or is_column else product


def _accumulated(a: Any, dtype: Any) -> Tensor:
    """What a sum or product is taken of: integers and bools widen to 64 bits, unless `dtype` says otherwise."""
    x = asarray(a, dtype)
    if dtype is not None or x.dtype in dtypes.INEXACT:
        return x
    return asarray(x, dtypes.uint64 if x.dtype.is_unsigned else dtypes.int64)


def _refuse_out(out: Any) -> None:
    if out is not None:
        raise ValueError("`out` is not supported, since tensors never change")


def sum_(a: Any, axis: Any = None, dtype: Any = None, keepdims: bool | None = None) -> Tensor:
    """The sum along some axes, or all."""
    return reductions.reduce_sum(_accumulated(a, dtype), axis, bool(keepdims))


def prod(a: Any, axis: Any = None, dtype: Any = None, keepdims: bool | None = None) -> Tensor:
    """The product along some axes, or all."""
    return reductions.reduce_prod(_accumulated(a, dtype), axis, bool(keepdims))


def mean(a: Any, axis: Any = None, dtype: Any = None, out: None = None, keepdims: bool | None = None) -> Tensor:
    """The mean along some axes, or all."""
    _refuse_out(out)
    return reductions.reduce_mean(inexact(a) if dtype is None else asarray(a, dtype), axis, bool(keepdims))


def amax(a: Any, axis: Any = None, out: None = None, keepdims: bool | None = None) -> Tensor:
    """The largest element along some axes, or all."""
    _refuse_out(out)
    x = asarray(a)
    return (reductions.reduce_any if x.dtype is dtypes.bool_ else reductions.reduce_max)(x, axis, bool(keepdims))


def amin(a: Any, axis: Any = None, out: None = None, keepdims: bool | None = None) -> Tensor:
    """The smallest element along some axes, or all."""
    _refuse_out(out)
    x = asarray(a)
    return (reductions.reduce_all if x.dtype is dtypes.bool_ else reductions.reduce_min)(x, axis, bool(keepdims))


def max_(a: Any, axis: Any = None, keepdims: bool | None = None) -> Tensor:
    """`amax`, with no `out`."""
    return amax(a, axis, keepdims=keepdims)


def min_(a: Any, axis: Any = None, keepdims: bool | None = None) -> Tensor:
    """`amin`, with no `out`."""
    return amin(a, axis, keepdims=keepdims)
