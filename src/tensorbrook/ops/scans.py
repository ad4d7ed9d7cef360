"""Running sums and products along an axis."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Static, op
from tensorbrook.core.shapes import Partial, TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.arithmetic import mul_no_nan
from tensorbrook.ops.batching import batch_along
from tensorbrook.ops.families import conjugated


def _in_scan_order(x: Array, axis: int, reverse: bool) -> Array:
    """A view whose first axis runs the way the scan does."""
    return x.swapaxes(0, axis)[:: -1 if reverse else 1]


def _scan(function: np.ufunc, x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    result = np.empty(x.shape, x.dtype)
    terms, totals = _in_scan_order(x, axis, reverse), _in_scan_order(result, axis, reverse)
    if exclusive:
        totals[:1] = function.identity
        terms, totals = terms[:-1], totals[1:]
    function.accumulate(terms, 0, x.dtype, totals)
    return result


@op("Cumsum", dtypes.NUMBERS, widens=True)
def cumsum(x: Array, axis: Static, *, exclusive: bool = False, reverse: bool = False) -> Array:
    """The running sum."""
    return _scan(np.add, x, axis, exclusive, reverse)


@cumsum.gradient
def cumsum_gradient(dy: Tensor, axis: Static, exclusive: bool, reverse: bool) -> Tensor:
    return cumsum(dy, axis, exclusive=exclusive, reverse=not reverse)


@op("Cumprod", dtypes.NUMBERS, widens=True)
def cumprod(x: Array, axis: Static, *, exclusive: bool = False, reverse: bool = False) -> Array:
    """The running product."""
    return _scan(np.multiply, x, axis, exclusive, reverse)


@cumprod.gradient
def cumprod_gradient(dy: Tensor, x: Tensor, axis: Static, exclusive: bool, reverse: bool) -> Tensor:
    """The product before each element, times what the later results make of it. Dividing would fail at a zero."""
    x = conjugated(x)
    later = carried_sum(dy if exclusive else dy * x, x, axis, reverse=not reverse)
    return mul_no_nan(later if exclusive else dy + later, cumprod(x, axis, exclusive=True, reverse=reverse))


@cumsum.shape_rule
@cumprod.shape_rule
def scan_shape(x: TensorType, axis: Partial, **attrs: Any) -> TensorType:
    if isinstance(axis, tuple):
        raise OperandError(f"axis must be a scalar, got {list(axis)}")
    if axis is not None and x.dims is not None:
        shapes.normalize_axis(axis, len(x.dims))
    return x


@op("CarriedSum", dtypes.INEXACT, widens=True)
def carried_sum(terms: Array, factors: Array, axis: Static, *, reverse: bool = False) -> Array:
    """The sum of the earlier terms, each times the factors between it and here.

    TensorFlow has no such op. It is the gradient of a running product, and its own, so every order is right at zeros.
    """
    result = np.zeros(terms.shape, terms.dtype)
    totals = _in_scan_order(result, axis, reverse)[1:]
    totals[:] = _in_scan_order(terms, axis, reverse)[:-1]
    spans = _in_scan_order(factors, axis, reverse)[:-1].copy()
    reach = 1
    while reach < len(totals):  # each total covers the last `reach` terms, and each span as many factors
        totals[reach:] += spans[reach:] * totals[:-reach]
        spans[reach:] *= spans[:-reach]
        reach *= 2
    return result


@carried_sum.shape_rule
def carried_sum_shape(terms: TensorType, factors: TensorType, axis: Partial, *, reverse: bool) -> TensorType:
    return scan_shape(TensorType(terms.dtype, shapes.merge(terms.dims, factors.dims)), axis)


@carried_sum.gradient_for("terms")
def carried_sum_gradient_terms(dy: Tensor, factors: Tensor, axis: Static, reverse: bool) -> Tensor:
    return carried_sum(dy, conjugated(factors), axis, reverse=not reverse)


@carried_sum.gradient_for("factors")
def carried_sum_gradient_factors(dy: Tensor, factors: Tensor, result: Tensor, axis: Static, reverse: bool) -> Tensor:
    return conjugated(result) * carried_sum_gradient_terms(dy, factors, axis, reverse)


cumsum.linear_in("x")
batch_along(cumsum, cumprod, carried_sum, axes=["axis"])
