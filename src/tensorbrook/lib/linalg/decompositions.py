"""Factorisations, eigenvalues and singular values, and functions of matrices."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.overloads import overloadable
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.indexing import boolean_mask
from tensorbrook.lib.linalg.diagonals import diag
from tensorbrook.lib.math.casts import real
from tensorbrook.ops.fourier import COMPLEX_OF
from tensorbrook.ops.linalg import factorizations, functions, spectra


class Qr(NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    q: Tensor
    r: Tensor


class Lu(NamedTuple):
    """Both triangles in one matrix, and the order of the rows."""

    lu: Tensor
    p: Tensor


@overloadable
def cholesky(input: Any, name: str | None = None) -> Tensor:
    """The lower triangle l for which `l @ adjoint(l)` is the matrix, or NaN if that is not positive definite."""
    return factorizations.cholesky(input, name=name)


def qr(input: Any, full_matrices: bool = False, name: str | None = None) -> Qr:
    """The factors `q @ r` of each matrix. With `full_matrices`, q is square."""
    return Qr(*factorizations.qr.results(input, full_matrices=bool(full_matrices), name=name))


def lu(input: Any, output_idx_type: Any = dtypes.int32, name: str | None = None) -> Lu:
    """The triangular factors of the rows `p` of each matrix. The lower one's diagonal of ones is left out."""
    return Lu(*factorizations.lu.results(input, output_idx_type=dtypes.as_dtype(output_idx_type), name=name))


def eigh(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The ascending eigenvalues of each Hermitian matrix, read from its lower triangle, and eigenvectors as columns."""
    e, v = spectra.self_adjoint_eig.results(tensor, name=name)
    return e, v


def eigvalsh(tensor: Any, name: str | None = None) -> Tensor:
    """The ascending eigenvalues of each Hermitian matrix, read from its lower triangle."""
    return spectra.self_adjoint_eig(tensor, compute_v=False, name=name)


def eig(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The complex eigenvalues of each square matrix, and its right eigenvectors as columns."""
    x = convert(tensor)
    e, v = spectra.eig.results(x, Tout=COMPLEX_OF.get(x.dtype, x.dtype), name=name)
    return e, v


def eigvals(tensor: Any, name: str | None = None) -> Tensor:
    """The complex eigenvalues of each square matrix."""
    x = convert(tensor)
    return spectra.eig(x, Tout=COMPLEX_OF.get(x.dtype, x.dtype), compute_v=False, name=name)


def eigh_tridiagonal(
    alpha: Any,
    beta: Any,
    eigvals_only: bool = True,
    select: str = "a",
    select_range: Any = None,
    tol: Any = None,
    name: str | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """The eigenvalues, and perhaps eigenvectors, of the Hermitian matrix with diagonal `alpha` and `beta` beside it.

    `select` is "a" for all, "i" for the places from `select_range[0]` to `select_range[1]`, or "v" for the values above
    the first and at most the second. They are found to full precision, which meets any `tol`.
    """
    alpha, beta = convert(alpha), convert(beta)
    if alpha.dtype is not beta.dtype or alpha.ndim not in (1, None):
        raise ValueError(f"alpha and beta must be vectors of one dtype, got {alpha.type} and {beta.type}")
    if select not in ("a", "i", "v"):
        raise ValueError(f'select must be "a", "i" or "v", got {select!r}')
    if select != "a" and (select_range[0] > select_range[1]) is True:
        raise ValueError(f"select_range is empty: {select_range}")
    e, v = spectra.self_adjoint_eig.results(diag(alpha) + diag(beta, k=-1), compute_v=not eigvals_only, name=name)
    e = real(e)
    if select == "i":
        e, v = (x[..., select_range[0] : select_range[1] + 1] for x in (e, v))
    elif select == "v":
        chosen = (e > select_range[0]) & (e <= select_range[1])
        e, v = boolean_mask(e, chosen), v if eigvals_only else boolean_mask(v, chosen, 1)
    return e if eigvals_only else (e, v)


def svd(tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None) -> Any:
    """The descending singular values s, and then u and v, for which the matrix is `u @ diag(s) @ adjoint(v)`."""
    s, u, v = spectra.svd.results(tensor, compute_uv=bool(compute_uv), full_matrices=bool(full_matrices), name=name)
    return (real(s), u, v) if compute_uv else real(s)


def expm(input: Any, name: str | None = None) -> Tensor:
    """The exponential of each square matrix."""
    return functions.matrix_exponential(input, name=name)


def logm(input: Any, name: str | None = None) -> Tensor:
    """The principal logarithm of each complex square matrix."""
    return functions.matrix_logarithm(input, name=name)


def sqrtm(input: Any, name: str | None = None) -> Tensor:
    """The principal square root of each square matrix: NaN for a real one that has no real root."""
    return functions.matrix_square_root(input, name=name)
