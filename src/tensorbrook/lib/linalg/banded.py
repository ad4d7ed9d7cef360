"""Solving and multiplying by banded matrices."""

from __future__ import annotations

from typing import Any

from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.linalg.diagonals import diag_part
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.products import convert_alike
from tensorbrook.ops.families import conjugated
from tensorbrook.ops.linalg import banded as ops
from tensorbrook.ops.matmul import swap_last_axes
from tensorbrook.ops.trailing import length, padded


def banded_triangular_solve(
    bands: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """As `triangular_solve`, given the diagonals that are not zero, as `diag_part` gives them with "LEFT_RIGHT"."""
    return ops.banded_triangular_solve(bands, rhs, lower=bool(lower), adjoint=bool(adjoint), name=name)


def compact(diagonals: Any, diagonals_format: str) -> Tensor:
    """The diagonals above, on and below the main one as three rows, with each element in the column of its row."""
    if diagonals_format == "sequence":
        if not isinstance(diagonals, tuple | list) or len(diagonals) != 3:
            raise ValueError("In the format 'sequence', diagonals must be a list or tuple of three")
        above, main, below = convert_alike(*diagonals)
        spare = [length(main) - length(x) for x in (above, below)]
        if any(isinstance(count, int) and count not in (0, 1) for count in spare):
            got = f"{above.shape}, {main.shape} and {below.shape}"
            raise ValueError(f"The outer diagonals must be as long as the main one, or one shorter; got shapes {got}")
        return arrays.stack([padded(above, 0, spare[0]), main, padded(below, spare[1], 0)], -2)
    if diagonals_format not in ("compact", "matrix"):
        raise ValueError(f"diagonals_format must be 'compact', 'sequence' or 'matrix', got {diagonals_format!r}")
    x = convert(diagonals)
    rows, columns = x.shape.with_rank_at_least(2)[-2:-1], x.shape[-1:]
    if not rows.is_compatible_with([3] if diagonals_format == "compact" else columns):
        raise ValueError(f"diagonals in the format {diagonals_format!r} cannot have shape {x.shape}")
    if diagonals_format == "compact":
        return x
    return compact([diag_part(padded(x, 0, 1), k=1), diag_part(x), diag_part(padded(x, 1, 0))], "sequence")


def _require_rows(diagonals: Tensor, rhs: Tensor) -> None:
    if not diagonals.shape[-1:].is_compatible_with(rhs.shape[-2:-1]):
        raise ValueError(
            f"rhs must have a row for each column of diagonals, got shapes {rhs.shape} and {diagonals.shape}"
        )


@names_result
def tridiagonal_solve(
    diagonals: Any,
    rhs: Any,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: str | None = None,
    partial_pivoting: bool = True,
    perturb_singular: bool = False,
) -> Tensor:
    """The solution of each tridiagonal system: NaN if it is singular, unless `perturb_singular`.

    The matrix comes as three rows ("compact"), three tensors ("sequence") or itself ("matrix"), highest diagonal first.
    `rhs` may be vectors.
    """
    if perturb_singular and not partial_pivoting:
        raise ValueError("perturb_singular needs partial_pivoting")
    a, b = convert_alike(compact(diagonals, diagonals_format), rhs)
    of_vectors = a.ndim is not None and b.ndim == a.ndim - 1
    b = b[..., None] if of_vectors else swap_last_axes(b) if transpose_rhs else b
    if not a.shape[:-2].is_compatible_with(b.shape[:-2]):
        raise ValueError(f"The batch shapes of diagonals and rhs must match, got shapes {a.shape} and {b.shape}")
    _require_rows(a, b)
    options = {"partial_pivoting": bool(partial_pivoting), "perturb_singular": bool(perturb_singular)}
    x = ops.tridiagonal_solve(a, conjugated(b) if conjugate_rhs else b, name=None, **options)
    return x[..., 0] if of_vectors else x


@names_result
def tridiagonal_matmul(diagonals: Any, rhs: Any, diagonals_format: str = "compact", name: str | None = None) -> Tensor:
    """The product of tridiagonal matrices, given as `tridiagonal_solve` takes them, and `rhs`."""
    a, b = convert_alike(compact(diagonals, diagonals_format), rhs)
    _require_rows(a, b)
    above, below = a[..., 0, :-1, None] * b[..., 1:, :], a[..., 2, 1:, None] * b[..., :-1, :]
    return padded(above, 0, 1, -2) + a[..., 1, :, None] * b + padded(below, 1, 0, -2)
