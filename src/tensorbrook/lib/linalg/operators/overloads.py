"""What the functions of `tf.linalg` do with an operator in place of a matrix."""

from __future__ import annotations

from typing import Any

from tensorbrook.core.overloads import overload
from tensorbrook.lib import products
from tensorbrook.lib.linalg import decompositions, diagonals, solvers
from tensorbrook.lib.linalg.operators.base import LinearOperator


@overload(LinearOperator, products.matmul)
def _matmul(a: Any, b: Any, transpose_a: bool, transpose_b: bool) -> Any:
    if transpose_a or transpose_b:
        raise ValueError("A product with an operator takes adjoint_a and adjoint_b, but cannot transpose")
    return a.matmul(b) if isinstance(a, LinearOperator) else products.adjoint(b.matmul(a, True, True))


@overload(LinearOperator, solvers.solve)
def _solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Any:
    return matrix.solve(rhs, adjoint) if isinstance(matrix, LinearOperator) else NotImplemented


@overload(LinearOperator, solvers.logdet)
def _logdet(matrix: LinearOperator, name: str | None = None) -> Any:
    if not (matrix.is_positive_definite and matrix.is_self_adjoint):
        raise ValueError("logdet needs an operator that is self-adjoint and positive definite")
    return matrix.log_abs_determinant()


@overload(LinearOperator, diagonals.diag_part)
def _diag_part(input: LinearOperator, name: str | None = None, k: Any = 0, *others: Any, **options: Any) -> Any:
    return input.diag_part() if isinstance(k, int) and k == 0 else NotImplemented


overload(LinearOperator, products.adjoint)(lambda matrix, name=None: matrix.adjoint())
overload(LinearOperator, decompositions.cholesky)(lambda input, name=None: input.cholesky())
overload(LinearOperator, diagonals.trace)(lambda x, name=None: x.trace())
overload(LinearOperator, solvers.det)(lambda input, name=None: input.determinant())
overload(LinearOperator, solvers.inv)(lambda input, adjoint=False, name=None: (input.H if adjoint else input).inverse())
