"""Solving banded systems. A band is packed highest diagonal first, with each element in the column of its row."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import batch_broadcasting
from tensorbrook.ops.families import conjugated, sum_to_shape
from tensorbrook.ops.framing import frames
from tensorbrook.ops.joining import pack
from tensorbrook.ops.linalg.matrices import adj, each_system, matrix_dims, matrix_op, scipy_linalg, solution_type
from tensorbrook.ops.linalg.solvers import NOT_INVERTIBLE
from tensorbrook.ops.matmul import swap_last_axes
from tensorbrook.ops.padding import reverse, roll
from tensorbrook.ops.reductions import sum_
from tensorbrook.ops.statics import Size
from tensorbrook.ops.trailing import length, padded


def _for_lapack(bands: Array, above: int) -> Array:
    """LAPACK keeps each element in its own column. What wraps round is never read."""
    return np.stack([np.roll(bands[..., row, :], above - row, -1) for row in range(bands.shape[-2])], -2)


def _band_of_product(x: Tensor, y: Tensor, below: Size, above: Size) -> Tensor:
    """A band of `x @ adj(y)`, without forming the rest."""
    neighbours = frames(padded(adj(y), below, above), below + above + 1, 1)
    return reverse(swap_last_axes(sum_(swap_last_axes(x)[..., None] * neighbours, -3)), (-2,))


@matrix_op("BandedTriangularSolve")
def banded_triangular_solve(matrix: Array, rhs: Array, *, lower: bool = True, adjoint: bool = False) -> Array:
    """The solution of a triangular system that is given by its band. Batches broadcast."""
    tbtrs = scipy_linalg().get_lapack_funcs("tbtrs", (rhs,))

    def solve(bands: Array, b: Array) -> Any:
        x, failed = tbtrs(bands, b, uplo="L" if lower else "U", trans="C" if adjoint else "N")
        if failed:
            raise OperandError(NOT_INVERTIBLE)
        return x

    return each_system(solve, _for_lapack(matrix, 0 if lower else matrix.shape[-2] - 1), rhs)


@banded_triangular_solve.shape_rule
def banded_triangular_solve_shape(matrix: TensorType, rhs: TensorType, **attrs: Any) -> TensorType:
    batch, count, order = matrix_dims(matrix, "`bands`")
    if count == 0 or (count is not None and order is not None and count > order):
        raise OperandError(f"there must be from 1 to {order} bands, got {count}")
    return solution_type(batch, order, rhs, broadcasts=True)


@banded_triangular_solve.gradient_for("rhs")
def banded_solve_gradient_rhs(dy: Tensor, matrix: Tensor, rhs_shape: Any, lower: bool, adjoint: bool) -> Tensor:
    return sum_to_shape(banded_triangular_solve(matrix, dy, lower=lower, adjoint=not adjoint), rhs_shape)


@banded_triangular_solve.gradient_for("matrix")
def banded_solve_gradient_matrix(
    dy: Tensor, matrix: Tensor, matrix_shape: Any, result: Tensor, lower: bool, adjoint: bool
) -> Tensor:
    back, reach = -banded_triangular_solve(matrix, dy, lower=lower, adjoint=not adjoint), length(matrix, -2) - 1
    x, y = (result, back) if adjoint else (back, result)
    return sum_to_shape(_band_of_product(x, y, reach if lower else 0, 0 if lower else reach), matrix_shape)


@matrix_op("TridiagonalSolve")
def tridiagonal_solve(
    diagonals: Array, rhs: Array, *, partial_pivoting: bool = True, perturb_singular: bool = False
) -> Array:
    """The solution of a tridiagonal system: NaN if it is singular, unless tiny pivots are to be perturbed.

    Doing without `partial_pivoting` only saves time at some risk, so rows are exchanged in either case.
    """
    factor, substitute = scipy_linalg().get_lapack_funcs(("gbtrf", "gbtrs"), (rhs,))

    def solve(bands: Array, b: Array) -> Any:
        triangles, exchanges, singular = factor(bands, 1, 1)
        if perturb_singular:
            pivots = triangles[2]
            least = np.finfo(b.dtype).eps * (np.abs(pivots).max() or 1)
            pivots[np.abs(pivots) < least] = least
        elif singular:
            return np.nan
        return substitute(triangles, 1, 1, b, exchanges)[0]

    room = np.zeros_like(diagonals[..., :1, :])  # for the diagonal that exchanging rows fills in
    return each_system(solve, np.concatenate([room, _for_lapack(diagonals, 1)], -2), rhs)


@tridiagonal_solve.shape_rule
def tridiagonal_solve_shape(diagonals: TensorType, rhs: TensorType, **attrs: Any) -> TensorType:
    batch, count, order = matrix_dims(diagonals, "`diagonals`")
    if count not in (3, None):
        raise OperandError(f"there must be 3 diagonals, got {count}")
    return solution_type(batch, order, rhs, broadcasts=False)


def adjoint_diagonals(diagonals: Tensor) -> Tensor:
    """The three diagonals of the adjoint of a tridiagonal matrix."""
    above, main, below = (diagonals[..., row, :] for row in range(3))
    return conjugated(pack([roll(below, -1, -1), main, roll(above, 1, -1)], axis=-2))


@tridiagonal_solve.gradient_for("rhs")
def tridiagonal_solve_gradient_rhs(dy: Tensor, diagonals: Tensor, perturb_singular: bool) -> Tensor:
    return tridiagonal_solve(adjoint_diagonals(diagonals), dy, perturb_singular=perturb_singular)


@tridiagonal_solve.gradient_for("diagonals")
def tridiagonal_solve_gradient_diagonals(
    dy: Tensor, diagonals: Tensor, result: Tensor, perturb_singular: bool
) -> Tensor:
    return _band_of_product(-tridiagonal_solve_gradient_rhs(dy, diagonals, perturb_singular), result, 1, 1)


banded_triangular_solve.linear_in("rhs")
tridiagonal_solve.linear_in("rhs")
batch_broadcasting(banded_triangular_solve)
