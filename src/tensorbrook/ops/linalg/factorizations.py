"""The Cholesky, QR and LU factorisations."""

from __future__ import annotations

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.op import Array
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.filling import band_part, one_hot, ones_like
from tensorbrook.ops.joining import concat
from tensorbrook.ops.linalg.matrices import (
    adj,
    is_large,
    least,
    lower_half,
    matrix_dims,
    matrix_op,
    scipy_linalg,
    square_dims,
    square_shape,
    stack_of,
    tril,
    triu,
)
from tensorbrook.ops.linalg.solvers import NOT_INVERTIBLE, triangular_solve
from tensorbrook.ops.trailing import length


@matrix_op("Cholesky")
def cholesky(input: Array) -> Array:
    """The lower factor of each matrix, from its lower triangle. It is all NaN if that is not positive definite."""
    order = input.shape[-1]
    if not is_large(input):
        try:
            return np.linalg.cholesky(input)
        except np.linalg.LinAlgError:
            pass  # NumPy doesn't say which matrix failed
    potrf, result = scipy_linalg().get_lapack_funcs("potrf", (input,)), np.empty(input.shape, input.dtype)
    for index in np.ndindex(input.shape[:-2]):
        factor, failed = potrf(input[index].T)
        result[index] = np.tril(np.full((order, order), np.nan)) if failed else factor.T
    return result


@cholesky.gradient
def cholesky_gradient(dy: Tensor, result: Tensor) -> Tensor:
    """The Hermitian gradient, as TensorFlow has it, although only one triangle is read."""
    half = triangular_solve(result, lower_half(adj(result) @ dy), adjoint=True)
    whole = triangular_solve(result, adj(half), adjoint=True)
    return (whole + adj(whole)) / 2


cholesky.shape_rule(square_shape)


@matrix_op("Qr")
def qr(input: Array, *, full_matrices: bool = False) -> list[Array]:
    """Orthonormal columns, and an upper triangle, whose product is the matrix."""
    if is_large(input):
        return list(scipy_linalg().qr(input, mode="full" if full_matrices else "economic", check_finite=False))
    return list(np.linalg.qr(input, "complete" if full_matrices else "reduced"))


@qr.shape_rule
def qr_shape(input: TensorType, *, full_matrices: bool) -> list[TensorType]:
    batch, rows, columns = matrix_dims(input)
    inner = rows if full_matrices else least(rows, columns)
    return [stack_of(input.dtype, batch, rows, inner), stack_of(input.dtype, batch, inner, columns)]


@qr.gradient
def qr_gradient(dy: list[Tensor], result: list[Tensor], full_matrices: bool) -> Tensor:
    """The columns of a wide matrix beyond its square part have no say in q."""
    (q, r), (dq, dr), inner = result, dy, length(result[0])
    if full_matrices and not (isinstance(inner, int) and isinstance(columns := length(r), int) and inner <= columns):
        raise NotImplementedError("The gradient of qr with full_matrices needs at least as many columns as rows")
    square, beyond = r[..., :inner], dr[..., inner:]
    dq += q @ (r[..., inner:] @ adj(beyond))
    half = lower_half(square @ adj(dr[..., :inner]) - adj(dq) @ q)
    scaled = dq + q @ (half + adj(half))
    return concat([adj(triangular_solve(square, adj(scaled), lower=False)), q @ beyond], -1)


@matrix_op("Lu")
def lu(input: Array, *, output_idx_type: DType = dtypes.int32) -> list[Array]:
    """Both triangles in one matrix, the lower without its diagonal of ones, and the rows of `input` that they make."""
    if not input.size:
        return [input, np.zeros(input.shape[:-1], output_idx_type.numpy)]
    places, lower, upper = scipy_linalg().lu(input, p_indices=True, check_finite=False)
    if not upper.diagonal(0, -2, -1).all():
        raise OperandError(NOT_INVERTIBLE)
    return [np.tril(lower, -1) + upper, places.argsort(-1)]


@lu.shape_rule
def lu_shape(input: TensorType, *, output_idx_type: DType) -> list[TensorType]:
    if output_idx_type not in dtypes.INDICES:
        raise DTypeError(f"output_idx_type must be int32 or int64, got {output_idx_type.name}")
    return [square_shape(input), stack_of(output_idx_type, *square_dims(input))]


def unit_lower(packed: Tensor) -> Tensor:
    """The lower factor of what `Lu` gives."""
    return tril(packed) - band_part(packed, 0, 0) + band_part(ones_like(packed), 0, 0)


def permutation_matrix(rows: Tensor, dtype: DType) -> Tensor:
    """The matrix that picks these rows of what it multiplies."""
    return one_hot(rows, length(rows), convert(1, dtype), convert(0, dtype))


@lu.gradient
def lu_gradient(dy: list[Tensor], result: list[Tensor]) -> Tensor:
    (packed, rows), lower = result, unit_lower(result[0])
    below = adj(lower) @ (dy[0] - triu(dy[0]))
    middle = below - triu(below) + triu(triu(dy[0]) @ adj(triu(packed)))
    permuted = adj(triangular_solve(packed, adj(triangular_solve(lower, middle, adjoint=True)), lower=False))
    return adj(permutation_matrix(rows, packed.dtype)) @ permuted
