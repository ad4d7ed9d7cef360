"""Solving dense systems, and inverses and determinants."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import AnyArray, Array
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import Lanes, batch_broadcasting
from tensorbrook.ops.families import conjugated, sum_to_shape
from tensorbrook.ops.linalg.matrices import (
    adj,
    adjoint_array,
    each_system,
    in_double,
    is_large,
    matrix_dims,
    matrix_op,
    on_finite,
    real_part,
    scipy_linalg,
    solution_type,
    square_dims,
    square_shape,
    stack_of,
    tril,
    triu,
)
from tensorbrook.ops.matmul import product_to, swap_last_axes
from tensorbrook.ops.reductions import sum_

NOT_INVERTIBLE = "Input is not invertible."


def _lapack(routine: str, *operands: Any, **options: Any) -> Any:
    """The results of a routine that ends with a status, which reports a zero pivot."""
    *results, status = scipy_linalg().get_lapack_funcs(routine, operands[:1])(*operands, **options)
    if status:
        raise np.linalg.LinAlgError
    return results


def _inverted(matrix: Array, _: Array) -> Any:
    """LAPACK is column-major, so here and below it factors the transpose, which spares it a slow copy."""
    return _lapack("getri", *_lapack("getrf", matrix.T), lwork=64 * len(matrix), overwrite_lu=True)[0].T


def _solved(matrix: Array, rhs: Array) -> Any:
    return _lapack("getrs", *_lapack("getrf", matrix.T), rhs, trans=1)[0]


@matrix_op("MatrixInverse")
def matrix_inverse(input: Array, *, adjoint: bool = False) -> Array:
    """The inverse of each matrix, or of its adjoint."""
    input = adjoint_array(input) if adjoint else input
    try:
        return each_system(_inverted, input, input) if is_large(input) else np.linalg.inv(input)
    except np.linalg.LinAlgError:
        raise OperandError(NOT_INVERTIBLE) from None


@matrix_inverse.gradient
def matrix_inverse_gradient(dy: Tensor, result: Tensor, adjoint: bool) -> Tensor:
    return -(result @ adj(dy) @ result if adjoint else adj(result) @ dy @ adj(result))


@matrix_op("MatrixSolve")
def matrix_solve(matrix: Array, rhs: Array, *, adjoint: bool = False) -> Array:
    """The x for which `matrix @ x`, or its adjoint times x, is `rhs`."""
    matrix = adjoint_array(matrix) if adjoint else matrix
    try:
        return each_system(_solved, matrix, rhs) if is_large(matrix) else np.linalg.solve(matrix, rhs)
    except np.linalg.LinAlgError:
        raise OperandError("Input matrix is not invertible.") from None


@matrix_solve.shape_rule
def matrix_solve_shape(matrix: TensorType, rhs: TensorType, *, adjoint: bool) -> TensorType:
    return solution_type(*square_dims(matrix, "`matrix`"), rhs, broadcasts=False)


@matrix_solve.gradient_for("rhs")
def matrix_solve_gradient_rhs(dy: Tensor, matrix: Tensor, adjoint: bool) -> Tensor:
    return matrix_solve(matrix, dy, adjoint=not adjoint)


@matrix_solve.gradient_for("matrix")
def matrix_solve_gradient_matrix(dy: Tensor, matrix: Tensor, result: Tensor, adjoint: bool) -> Tensor:
    back = matrix_solve(matrix, -dy, adjoint=not adjoint)
    return result @ adj(back) if adjoint else back @ adj(result)


@matrix_op("MatrixTriangularSolve")
def triangular_solve(matrix: Array, rhs: Array, *, lower: bool = True, adjoint: bool = False) -> Array:
    """As `MatrixSolve`, reading only one triangle. Batches broadcast. A zero on the diagonal gives infinities."""
    if adjoint:
        matrix, lower = adjoint_array(matrix), not lower
    order, batch = matrix.shape[-1], np.broadcast_shapes(matrix.shape[:-2], rhs.shape[:-2])
    if math.prod(matrix.shape[:-2]) == 1 and rhs.size:  # all the right-hand sides are columns of one system
        columns = np.moveaxis(rhs, -2, 0)
        solved = _trsm(matrix.reshape(order, order), columns.reshape(order, -1), lower)
        return np.moveaxis(solved.reshape(columns.shape), 0, -2).reshape(*batch, *rhs.shape[-2:])
    if order * rhs.shape[-1] <= 256 and math.prod(batch) > order:
        return _substituted(matrix, np.broadcast_to(rhs, (*batch, *rhs.shape[-2:])), lower)
    return each_system(lambda a, b: _trsm(a, b, lower), matrix, rhs)


def _trsm(matrix: Array, rhs: Array, lower: bool) -> Array:
    """BLAS is column-major, so it is given the transposed system, which spares it two copies."""
    solved: Array = scipy_linalg().get_blas_funcs("trsm", (rhs,))(1, matrix.T, rhs.T, side=1, lower=not lower)
    return solved.T


def _substituted(matrix: Array, rhs: Array, lower: bool) -> Array:
    """Substitution in many small systems at once, a row at a time."""
    if not lower:
        return _substituted(matrix[..., ::-1, ::-1], rhs[..., ::-1, :], True)[..., ::-1, :]
    x: Array = np.empty(rhs.shape, rhs.dtype)
    for row in range(x.shape[-2]):
        known = np.einsum("...j,...jk->...k", matrix[..., row, :row], x[..., :row, :])
        x[..., row, :] = (rhs[..., row, :] - known) / matrix[..., row, row, None]
    return x


@triangular_solve.shape_rule
def triangular_solve_shape(matrix: TensorType, rhs: TensorType, **attrs: Any) -> TensorType:
    return solution_type(*square_dims(matrix, "`matrix`"), rhs, broadcasts=True)


@triangular_solve.gradient_for("rhs")
def triangular_solve_gradient_rhs(dy: Tensor, matrix: Tensor, rhs_shape: Any, lower: bool, adjoint: bool) -> Tensor:
    return sum_to_shape(triangular_solve(matrix, dy, lower=lower, adjoint=not adjoint), rhs_shape)


@triangular_solve.gradient_for("matrix")
def triangular_solve_gradient_matrix(
    dy: Tensor, matrix: Tensor, matrix_shape: Any, result: Tensor, lower: bool, adjoint: bool
) -> Tensor:
    back = -triangular_solve(matrix, dy, lower=lower, adjoint=not adjoint)
    left, right = (result, back) if adjoint else (back, result)
    return (tril if lower else triu)(product_to(matrix_shape, left, right, False, True))


@matrix_op("MatrixDeterminant")
def determinant(input: Array) -> Array:
    """The determinant of each matrix."""
    return np.asarray(np.linalg.det(input))


@determinant.shape_rule
def determinant_shape(input: TensorType) -> TensorType:
    return stack_of(input.dtype, square_dims(input)[0])


@determinant.gradient
def determinant_gradient(dy: Tensor, input: Tensor) -> Tensor:
    return dy[..., None, None] * conjugated(cofactors(input))


@matrix_op("MatrixCofactors")
def cofactors(input: Array) -> Array:
    """The derivative of the determinant, which a singular matrix has too. TensorFlow has no such op."""
    input = in_double(input)
    scale = np.asarray(np.linalg.det(input))
    singular = scale == 0
    regular = np.where(singular[..., None, None], np.eye(input.shape[-1]), input)
    result: Array = scale[..., None, None] * np.linalg.inv(regular).swapaxes(-1, -2)
    if singular.any():
        u, s, vh = on_finite(np.linalg.svd, input[singular])
        others = np.where(np.eye(s.shape[-1], dtype=bool), 1, s[:, None, :]).prod(-1)
        phase = np.linalg.det(u) * np.linalg.det(vh)
        result[singular] = phase[:, None, None] * ((u * others[:, None, :]) @ vh).conj()
    return result


@cofactors.gradient
def cofactors_gradient(dy: Tensor, input: Tensor, result: Tensor) -> Tensor:
    inverse, result = matrix_inverse(input, adjoint=True), conjugated(result)
    return sum_(dy * result, (-2, -1), keep_dims=True) * inverse - inverse @ swap_last_axes(dy) @ result


@matrix_op("LogMatrixDeterminant")
def log_determinant(input: Array) -> list[Array]:
    """The sign of each determinant, and the logarithm of its magnitude."""
    return list(np.linalg.slogdet(input))


@log_determinant.shape_rule
def log_determinant_shape(input: TensorType) -> list[TensorType]:
    return [determinant_shape(input)] * 2


@log_determinant.gradient
def log_determinant_gradient(dy: list[Tensor], input: Tensor, result: list[Tensor]) -> Tensor:
    scale = real_part(dy[1])
    if input.dtype.is_complex:  # the sign is a phase, which turns
        turn = dy[0] * conjugated(result[0])
        scale += turn - real_part(turn)
    return scale[..., None, None] * matrix_inverse(input, adjoint=True)


@matrix_op("MatrixPseudoInverse")
def pseudo_inverse(input: Array, rcond: AnyArray) -> Array:
    """The Moore-Penrose inverse, taking singular values of at most `rcond` times the largest as zero.

    TensorFlow has no such op. A gradient that went through the singular vectors would be wrong where values repeat.
    """
    return on_finite(lambda x: [np.linalg.pinv(x, in_double(rcond))], input)[0]


@pseudo_inverse.shape_rule
def pseudo_inverse_shape(input: TensorType, rcond: TensorType) -> TensorType:
    batch, rows, columns = matrix_dims(input)
    if rcond.dtype not in dtypes.FLOATS or not shapes.compatible(shapes.broadcast(batch, rcond.dims), batch):
        raise OperandError(f"rcond must be floats that broadcast to the batch shape {shapes.show(batch)}, got {rcond}")
    return stack_of(input.dtype, batch, columns, rows)


@pseudo_inverse.gradient
def pseudo_inverse_gradient(dy: Tensor, input: Tensor, result: Tensor) -> Tensor:
    """That of an inverse, plus the turning of the column space and of the row space."""
    p, g = result, adj(dy)
    columns, rows = g @ p @ adj(p), adj(p) @ p @ g
    return (columns - input @ (p @ columns)) + (rows - rows @ p @ input) - adj(p) @ dy @ adj(p)


@pseudo_inverse.batching
def batch_pseudo_inverse(input: Lanes, rcond: Lanes) -> Tensor:
    return pseudo_inverse(input.stacked(), rcond.aligned(input.rank - 2))


matrix_inverse.shape_rule(square_shape)
cofactors.shape_rule(square_shape)
pseudo_inverse.no_gradient("rcond")
matrix_solve.linear_in("rhs")
triangular_solve.linear_in("rhs")
batch_broadcasting(triangular_solve)
