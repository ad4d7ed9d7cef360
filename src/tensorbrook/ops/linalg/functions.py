"""The exponential, logarithm and square root of a matrix."""

from __future__ import annotations

import math
import warnings

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.late import late
from tensorbrook.core.op import Array, Op
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.joining import concat
from tensorbrook.ops.linalg.matrices import adj, in_double, matrix_op, on_finite, scipy_linalg, square_shape
from tensorbrook.ops.trailing import length

# The [13/13] Padé approximant of exp, and the 1-norm up to which it is exact in double precision (Higham, 2005).
_PADE = [math.comb(13, power) / math.perm(26, power) for power in range(14)]
_PADE_REACH = 5.37


@matrix_op("MatrixExponential")
def matrix_exponential(input: Array) -> Array:
    """The exponential of each matrix, by scaling and squaring."""
    return on_finite(lambda x: [_exponential(in_double(x))], input)[0]


def _exponential(a: Array) -> Array:
    """SciPy has this too, but takes a stack one matrix at a time."""
    norms = np.abs(a).sum(-2, keepdims=True).max(-1, keepdims=True, initial=0)
    squarings = np.frexp(norms / _PADE_REACH)[1].clip(0)
    a = a * 0.5**squarings
    second = a @ a
    powers = np.eye(a.shape[-1]), second, (fourth := second @ second), (sixth := fourth @ second)

    def in_squares(terms: list[float]) -> Array:
        low, high = zip(terms[:4], powers, strict=True), zip(terms[4:], powers[1:], strict=True)
        return np.asarray(sum(c * x for c, x in low) + sixth @ sum(c * x for c, x in high))

    even, odd = in_squares(_PADE[::2]), a @ in_squares(_PADE[1::2])
    result: Array = np.linalg.solve(even - odd, even + odd)
    for done in range(squarings.max(initial=0)):
        result = np.where(done < squarings, result @ result, result)
    return result


def _by_scipy(function: str, input: Array) -> Array:
    """A function of each matrix: NaN where a real matrix has no real result."""
    if not input.size:
        return input
    with warnings.catch_warnings(action="ignore"):  # of singular matrices, whose results speak for themselves
        (result,) = on_finite(lambda x: [getattr(scipy_linalg(), function)(in_double(x))], input)
    if input.dtype.kind == "c" or result.dtype.kind != "c":
        return result
    return np.where(result.imag.any((-2, -1), keepdims=True), np.nan, result.real)


@matrix_op("MatrixLogarithm", dtypes.COMPLEX)
def matrix_logarithm(input: Array) -> Array:
    """The principal logarithm of each matrix."""
    return _by_scipy("logm", input)


@matrix_op("MatrixSquareRoot")
def matrix_square_root(input: Array) -> Array:
    """The principal square root of each matrix."""
    return _by_scipy("sqrtm", input)


def _define_rules(function: Op) -> None:
    function.shape_rule(square_shape)

    @function.gradient
    def gradient(dy: Tensor, input: Tensor) -> Tensor:
        """The upper right block of f([[A, E], [0, A]]) is the derivative of f at A along E."""
        a, order = adj(input), length(input)
        size = late.max_(abs(late.stop_gradient(dy)), (-2, -1), keep_dims=True)  # a large E would cost A its precision
        size = late.cast(late.maximum(size, 1), DstT=dy.dtype)
        blocks = concat([concat([a, dy / size], -1), concat([late.zeros_like(a), a], -1)], -2)
        return function(blocks)[..., :order, order:] * size


for _function in (matrix_exponential, matrix_logarithm, matrix_square_root):
    _define_rules(_function)
