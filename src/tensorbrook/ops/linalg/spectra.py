"""Eigenvalues and singular values. A vector's sign or phase is arbitrary, and gradients assume that it doesn't matter.

Where two values are equal, their vectors are arbitrary too. The gradient leaves out their mixing, and so stays finite.
"""

from __future__ import annotations

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.op import Array
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.arithmetic import div_no_nan
from tensorbrook.ops.casts import cast
from tensorbrook.ops.families import conjugated
from tensorbrook.ops.linalg.diagonals import as_diagonal, main_diagonal
from tensorbrook.ops.linalg.matrices import (
    adj,
    adjoint_array,
    is_large,
    least,
    lower_half,
    matrix_dims,
    matrix_op,
    on_finite,
    real_part,
    scipy_linalg,
    square_dims,
    stack_of,
)
from tensorbrook.ops.linalg.solvers import matrix_solve
from tensorbrook.ops.trailing import length


def _no_vectors(input: Array) -> Array:
    return np.empty((*input.shape[:-2], 0), input.dtype)


def _gaps(values: Tensor) -> Tensor:
    """Element i, j is value j less value i."""
    return values[..., None, :] - values[..., :, None]


def _require_finite(matrices: Array) -> None:
    if not np.isfinite(matrices).all():
        raise OperandError("the decomposition was not successful: the input has NaN or infinite elements")


@matrix_op("SelfAdjointEigV2")
def self_adjoint_eig(input: Array, *, compute_v: bool = True) -> list[Array]:
    """The ascending eigenvalues of the Hermitian matrix with this lower triangle, and its eigenvectors as columns."""
    if not np.isfinite(input).all():
        _require_finite(np.tril(input))
    if not compute_v:
        return [np.linalg.eigvalsh(input), _no_vectors(input)]
    return list(
        scipy_linalg().eigh(input, driver="evd", check_finite=False) if is_large(input) else np.linalg.eigh(input)
    )


@self_adjoint_eig.shape_rule
def eigen_shape(input: TensorType, *, compute_v: bool) -> list[TensorType]:
    batch, order = square_dims(input)
    return [stack_of(input.dtype, batch, order), stack_of(input.dtype, batch, *((order, order) if compute_v else (0,)))]


@self_adjoint_eig.gradient
def self_adjoint_eig_gradient(dy: list[Tensor], input: Tensor, result: list[Tensor], compute_v: bool) -> Tensor:
    e, v = result if compute_v else self_adjoint_eig.results(input)
    middle = as_diagonal(dy[0])
    if compute_v:
        mixing = adj(v) @ dy[1]
        middle += div_no_nan(mixing - adj(mixing), 2 * _gaps(e))
    whole = v @ middle @ adj(v)
    return lower_half(whole + adj(whole))


@matrix_op("Eig", dtypes.INEXACT - dtypes.HALVES)
def eig(input: Array, *, Tout: DType, compute_v: bool = True) -> list[Array]:
    """The eigenvalues of any square matrix, and its right eigenvectors as columns of length 1.

    As in TensorFlow, those of a complex matrix ascend in magnitude, and those of a real one are in no set order.
    """
    _require_finite(input)
    e, v = np.linalg.eig(input) if compute_v else (np.linalg.eigvals(input), _no_vectors(input))
    if input.dtype.kind != "c":
        return [e, v]
    order = np.abs(e).argsort(-1, kind="stable")
    return [np.take_along_axis(e, order, -1), np.take_along_axis(v, order[..., None, :], -1) if compute_v else v]


@eig.shape_rule
def eig_shape(input: TensorType, *, Tout: DType, compute_v: bool) -> list[TensorType]:
    if not Tout.is_complex:
        raise DTypeError(f"Tout must be complex, got {Tout.name}")
    return eigen_shape(TensorType(Tout, input.dims), compute_v=compute_v)


@eig.gradient
def eig_gradient(dy: list[Tensor], input: Tensor, result: list[Tensor], Tout: DType, compute_v: bool) -> Tensor:
    e, v = result if compute_v else eig.results(input, Tout=Tout)
    middle = as_diagonal(dy[0])
    if compute_v:
        mixing = adj(v) @ dy[1]
        stretch = real_part(main_diagonal(mixing))[..., None, :]  # which normalising undoes
        middle += div_no_nan(mixing - adj(v) @ v * stretch, conjugated(_gaps(e)))
    return cast(matrix_solve(v, middle @ adj(v), adjoint=True), DstT=input.dtype)


@matrix_op("Svd")
def svd(input: Array, *, compute_uv: bool = True, full_matrices: bool = False) -> list[Array]:
    """The descending singular values s, and u and v, for which the matrix is `u @ diag(s) @ adjoint(v)`."""
    if not compute_uv:
        return [*on_finite(lambda x: [np.linalg.svdvals(x)], input), _no_vectors(input), _no_vectors(input)]
    u, s, vh = on_finite(lambda x: (scipy_linalg() if is_large(x) else np.linalg).svd(x, full_matrices), input)
    return [s, u, adjoint_array(vh)]


@svd.shape_rule
def svd_shape(input: TensorType, *, compute_uv: bool, full_matrices: bool) -> list[TensorType]:
    batch, rows, columns = matrix_dims(input)
    count = least(rows, columns)
    vectors = [((size, size if full_matrices else count) if compute_uv else (0,)) for size in (rows, columns)]
    return [stack_of(input.dtype, batch, *dims) for dims in [(count,), *vectors]]


@svd.gradient
def svd_gradient(
    dy: list[Tensor], input: Tensor, result: list[Tensor], compute_uv: bool, full_matrices: bool
) -> Tensor:
    s, u, v = result if compute_uv else svd.results(input)
    ds, du, dv = real_part(dy[0]), dy[1], dy[2]
    if not compute_uv:
        return u * ds[..., None, :] @ adj(v)
    if full_matrices:
        (u, du), (v, dv) = _thinned(u, du, length(s)), _thinned(v, dv, length(s))
    left, right = adj(u) @ du, adj(v) @ dv
    a, b = left - adj(left), right - adj(right)
    sums = s[..., None, :] + s[..., :, None]
    gradient = u @ (as_diagonal(ds) + div_no_nan(a + b, 2 * _gaps(s)) + div_no_nan(a - b, 2 * sums)) @ adj(v)
    if not _is_square(u):  # the vectors can also turn out of the space that they span
        gradient += div_no_nan(du - u @ left, s[..., None, :]) @ adj(v)
    if not _is_square(v):
        gradient += u @ adj(div_no_nan(dv - v @ right, s[..., None, :]))
    return gradient


def _is_square(x: Tensor) -> bool:
    return x.dims is not None and x.dims[-1] is not None and x.dims[-1] == x.dims[-2]


def _thinned(vectors: Tensor, gradient: Tensor, count: int | Tensor) -> tuple[Tensor, Tensor]:
    """The first `count` vectors, and a gradient for them that includes that of the one vector that they determine."""
    size = length(vectors)
    if isinstance(size, Tensor) or isinstance(count, Tensor) or size > count + 1:
        raise NotImplementedError(
            "The gradient of svd with full_matrices needs rows and columns to differ by 1 at most"
        )
    kept = vectors[..., :count]
    return kept, gradient[..., :count] - vectors[..., count:] @ (adj(gradient[..., count:]) @ kept)
