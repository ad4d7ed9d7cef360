"""Solutions, inverses, determinants and ranks of dense matrices."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorbrook.control.branches import cond
from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.overloads import overloadable
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.creation import eye
from tensorbrook.lib.indexing import gather
from tensorbrook.lib.linalg.decompositions import cholesky, svd
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.elementwise import maximum
from tensorbrook.lib.math.reductions import reduce_sum
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.products import convert_alike, matmul
from tensorbrook.lib.sorting import argsort
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.linalg import solvers as ops
from tensorbrook.ops.linalg.factorizations import unit_lower
from tensorbrook.ops.linalg.matrices import triu
from tensorbrook.ops.matmul import swap_last_axes
from tensorbrook.ops.statics import product
from tensorbrook.ops.trailing import length


class LogMatrixDeterminant(NamedTuple):
    """A determinant as `sign * exp(log_abs_determinant)`."""

    sign: Tensor
    log_abs_determinant: Tensor


@overloadable
def inv(input: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The inverse of each square matrix, or of its adjoint. A singular one is an `InvalidArgumentError`."""
    return ops.matrix_inverse(input, adjoint=bool(adjoint), name=name)


@overloadable
def solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The x for which `matrix @ x`, or `adjoint(matrix) @ x`, is `rhs`. The batch shapes must be equal."""
    return ops.matrix_solve(matrix, rhs, adjoint=bool(adjoint), name=name)


def with_one_batch(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Two stacks of matrices, with their batch shapes broadcast."""
    if a.ndim == b.ndim == 2:
        return a, b
    batch = arrays.broadcast_dynamic_shape(arrays.shape(a)[:-2], arrays.shape(b)[:-2])
    a, b = (arrays.broadcast_to(x, arrays.concat([batch, arrays.shape(x)[-2:]], 0)) for x in (a, b))
    return a, b


def broadcast_solve(matrix: Tensor, rhs: Tensor, adjoint: bool = False) -> Tensor:
    """As `solve`, with batch shapes that broadcast. One matrix is factored once, however many systems it has."""
    if matrix.ndim != 2 or rhs.ndim in (2, None):
        return solve(*with_one_batch(matrix, rhs), adjoint)
    columns = swap_last_axes(rhs)
    flat = arrays.reshape(columns, [product(shape_of(columns)[:-1]), length(columns)])
    solved = swap_last_axes(solve(matrix, swap_last_axes(flat), adjoint))
    return swap_last_axes(arrays.reshape(solved, shape_of(columns)))


def triangular_solve(
    matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """As `solve`, reading only the lower or upper triangle. The batch shapes broadcast."""
    return ops.triangular_solve(matrix, rhs, lower=bool(lower), adjoint=bool(adjoint), name=name)


def cholesky_solve(chol: Any, rhs: Any, name: str | None = None) -> Tensor:
    """As `solve`, given the Cholesky factor of the matrix."""
    return triangular_solve(chol, triangular_solve(chol, rhs), adjoint=True, name=name)


@overloadable
def det(input: Any, name: str | None = None) -> Tensor:
    """The determinant of each square matrix."""
    return ops.determinant(input, name=name)


def slogdet(input: Any, name: str | None = None) -> LogMatrixDeterminant:
    """The sign of each determinant and the logarithm of its magnitude, which does not overflow."""
    return LogMatrixDeterminant(*ops.log_determinant.results(input, name=name))


@overloadable
@names_result
def logdet(matrix: Any, name: str | None = None) -> Tensor:
    """The logarithm of the determinant of each positive definite matrix."""
    return slogdet(matrix).log_abs_determinant


def _matrices(a: Any) -> Tensor:
    x = convert(a) if hasattr(a, "dtype") else convert(a, hint=dtypes.float32)
    if x.dtype not in dtypes.INEXACT:
        raise TypeError(f"The matrix must be floating-point or complex, got {x.dtype.name}")
    x.shape.with_rank_at_least(2)
    return x


def _rounding_error(a: Tensor) -> Tensor:
    """The share of the largest singular value that rounding alone may give to the others."""
    real = a.dtype.real_dtype
    return convert(cast(maximum(length(a, -2), length(a)), real)) * float(dtypes.finfo(real).eps)


def pinv(a: Any, rcond: Any = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    """The pseudo-inverse, which takes singular values of at most `rcond` times the largest as zero.

    Shapes are checked whatever `validate_args` says.
    """
    a = _matrices(a)
    cutoff = 10 * _rounding_error(a) if rcond is None else convert(rcond, a.dtype.real_dtype)
    return ops.pseudo_inverse(a, cutoff, name=name)


def matrix_rank(a: Any, tol: Any = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    """How many singular values of each matrix are above `tol`. Shapes are checked whatever `validate_args` says."""
    a = _matrices(a)
    s = svd(a, compute_uv=False)
    return reduce_sum(cast(s > (_rounding_error(a) * s[..., :1] if tol is None else tol), dtypes.int32), -1, name=name)


@names_result
def lstsq(matrix: Any, rhs: Any, l2_regularizer: Any = 0.0, fast: bool = True, name: str | None = None) -> Tensor:
    """The shortest x that minimises `|matrix @ x - rhs|^2 + l2_regularizer * |x|^2`.

    The `fast` way solves the normal equations, and needs full rank or a regulariser. The other takes any matrix and, as
    in TensorFlow, does not regularise.
    """
    a, b = convert_alike(matrix, rhs)
    if not fast:
        return matmul(pinv(a, _rounding_error(a)), b)
    weight = cast(convert(l2_regularizer, hint=dtypes.float64), a.dtype)

    def normal_solve(gram: Tensor, x: Tensor) -> Tensor:
        return cholesky_solve(cholesky(gram + weight * eye(length(gram), dtype=a.dtype)), x)

    def overdetermined() -> Tensor:
        return normal_solve(matmul(a, a, adjoint_a=True), matmul(a, b, adjoint_a=True))

    def underdetermined() -> Tensor:
        return matmul(a, normal_solve(matmul(a, a, adjoint_b=True), b), adjoint_a=True)

    is_tall = length(a, -2) >= length(a)
    if isinstance(is_tall, bool):
        return overdetermined() if is_tall else underdetermined()
    return convert(cond(is_tall, overdetermined, underdetermined))


def permuted_rows(x: Tensor, rows: Tensor) -> Tensor:
    """Each matrix of `x` with its rows in the order `rows`. The batch shapes broadcast."""
    if rows.ndim == 1:
        return gather(x, rows, axis=-2)
    x, rows = with_one_batch(x, rows[..., None])
    count = product(shape_of(x)[:-2])
    flat = arrays.reshape(x, [count, length(x, -2), length(x)])
    return arrays.reshape(gather(flat, arrays.reshape(rows, [count, length(rows, -2)]), batch_dims=1), shape_of(x))


def _factors(lower_upper: Any, perm: Any) -> tuple[Tensor, Tensor]:
    packed, rows = _matrices(lower_upper), convert(perm)
    if not packed.shape[-1:].is_compatible_with(packed.shape[-2:-1]):
        raise ValueError(f"lower_upper must be square matrices, got shape {packed.shape}")
    if not packed.shape[:-1].is_compatible_with(rows.shape):
        raise ValueError(f"perm must have shape {packed.shape[:-1]}, got {rows.shape}")
    return packed, rows


def lu_solve(lower_upper: Any, perm: Any, rhs: Any, validate_args: bool = False, name: str | None = None) -> Tensor:
    """As `solve`, given what `lu` returns. Shapes are checked whatever `validate_args` says."""
    packed, rows = _factors(lower_upper, perm)
    rhs = convert(rhs, packed.dtype)
    if not rhs.shape.with_rank_at_least(2)[-2:-1].is_compatible_with(packed.shape[-1:]):
        raise ValueError(f"rhs must have a row for each of the matrix, got shapes {rhs.shape} and {packed.shape}")
    return triangular_solve(packed, triangular_solve(unit_lower(packed), permuted_rows(rhs, rows)), False, name=name)


def lu_matrix_inverse(lower_upper: Any, perm: Any, validate_args: bool = False, name: str | None = None) -> Tensor:
    """As `inv`, given what `lu` returns. Shapes are checked whatever `validate_args` says."""
    packed, rows = _factors(lower_upper, perm)
    return lu_solve(packed, rows, eye(length(packed), dtype=packed.dtype), name=name)


@names_result
def lu_reconstruct(lower_upper: Any, perm: Any, validate_args: bool = False, name: str | None = None) -> Tensor:
    """The matrices for which `lu` returned these. Shapes are checked whatever `validate_args` says."""
    packed, rows = _factors(lower_upper, perm)
    return permuted_rows(unit_lower(packed) @ triu(packed), argsort(rows))
