"""Operators that are given by one tensor: a matrix, a triangle, three diagonals, a reflection or a permutation."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook.core import dtypes, nest
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, debugging
from tensorbrook.lib.creation import get_static_value, range_
from tensorbrook.lib.linalg import banded, solvers
from tensorbrook.lib.linalg.diagonals import diag_part
from tensorbrook.lib.linalg.operators.base import Hint, LinearOperator
from tensorbrook.lib.linalg.operators.structured import (
    Extent,
    Measure,
    Structured,
    common_dtype,
    held,
    log_abs_product,
    size_of,
)
from tensorbrook.lib.linalg.vectors import normalize
from tensorbrook.lib.math.casts import cast, conj
from tensorbrook.lib.math.reductions import reduce_prod
from tensorbrook.lib.products import matmul
from tensorbrook.lib.sorting import argsort
from tensorbrook.ops.linalg.banded import adjoint_diagonals
from tensorbrook.ops.trailing import length, padded


class LinearOperatorFullMatrix(Structured):
    """Any matrices."""

    def __init__(
        self,
        matrix: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorFullMatrix",
    ) -> None:
        self._matrix = matrix = held(matrix, "matrix", 2)
        if common_dtype([matrix]) not in dtypes.INEXACT:
            raise TypeError(f"matrix must be floating-point or complex, got {matrix.dtype}")
        self._define(locals(), matrix.dtype)

    @property
    def matrix(self) -> Any:
        """The matrices, as they were given."""
        return self._matrix

    def _extent(self, measure: Measure) -> Extent:
        batch, rows, columns = measure(self._matrix, 2)
        return [batch], rows, columns

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return matmul(self._matrix, x, adjoint_a=adjoint)

    def _to_dense(self) -> Tensor:
        return convert(self._matrix)


class LinearOperatorLowerTriangular(Structured):
    """The lower triangles of the square matrices `tril`."""

    def __init__(
        self,
        tril: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorLowerTriangular",
    ) -> None:
        self._tril = tril = held(tril, "tril", 2)
        self._define(locals(), tril.dtype, is_square=True)

    @property
    def tril(self) -> Any:
        """The matrices, as they were given."""
        return self._tril

    def _extent(self, measure: Measure) -> Extent:
        batch, rows, columns = measure(self._tril, 2)
        return [batch], rows, columns

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return matmul(self._to_dense(), x, adjoint_a=adjoint)

    def _into(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return solvers.triangular_solve(self._tril, rhs, adjoint=adjoint)

    def _to_dense(self) -> Tensor:
        return arrays.band_part(self._tril, -1, 0)

    def _diag_part(self) -> Tensor:
        return diag_part(self._tril)

    def _determinant(self) -> Tensor:
        return reduce_prod(self._diag_part(), -1)

    def _log_abs_determinant(self) -> Tensor:
        return log_abs_product(self._diag_part())

    def _assert_non_singular(self) -> Any:
        return debugging.assert_positive(abs(self._diag_part()), "Singular operator: the diagonal has a zero.")


class LinearOperatorTridiag(Structured):
    """Tridiagonal matrices, given as `tridiagonal_solve` takes them."""

    def __init__(
        self,
        diagonals: Any,
        diagonals_format: str = "compact",
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorTridiag",
    ) -> None:
        if diagonals_format not in ("compact", "sequence", "matrix"):
            raise ValueError(f"diagonals_format must be 'compact', 'sequence' or 'matrix', got {diagonals_format!r}")
        if diagonals_format == "sequence":
            diagonals = [held(x, "A diagonal", 1) for x in diagonals]
        else:
            diagonals = held(diagonals, "diagonals", 2)
        self._diagonals, self._diagonals_format = diagonals, diagonals_format
        self._define(locals(), common_dtype(nest.flatten(diagonals)), is_square=True)

    @property
    def diagonals(self) -> Any:
        """The diagonals, as they were given."""
        return self._diagonals

    @property
    def diagonals_format(self) -> str:
        """The format of `diagonals`."""
        return self._diagonals_format

    def _extent(self, measure: Measure) -> Extent:
        if self._diagonals_format != "sequence":
            batch, _, size = measure(self._diagonals, 2)
            return [batch], size, size
        size = measure(self._diagonals[1], 1)[1]
        return [measure(x, 1)[0] for x in self._diagonals], size, size

    def _compact(self, adjoint: bool = False) -> Tensor:
        given = self._diagonals
        if self._diagonals_format == "sequence":
            given = [self._batched(x, length(convert(x))) for x in given]
        rows = banded.compact(given, self._diagonals_format)
        return adjoint_diagonals(rows) if adjoint else rows

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return banded.tridiagonal_matmul(self._compact(adjoint), x)

    def _into(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return banded.tridiagonal_solve(*solvers.with_one_batch(self._compact(adjoint), rhs))

    def _diag_part(self) -> Tensor:
        return self._compact()[..., 1, :]


class _Unitary(Structured):
    """An operator whose inverse is its adjoint."""

    def _into(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return self._times(rhs, not adjoint)

    def _log_abs_determinant(self) -> Tensor:
        return self._batched(0)

    def _singular_values(self) -> Tensor:
        return abs(self._batched(1, 1))

    def _linop_inverse(self) -> LinearOperator:
        return self.adjoint()


class LinearOperatorHouseholder(_Unitary):
    """The reflections in the planes at right angles to the vectors `reflection_axis`."""

    def __init__(
        self,
        reflection_axis: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorHouseholder",
    ) -> None:
        self._reflection_axis = reflection_axis = held(reflection_axis, "reflection_axis", 1)
        self._define(
            locals(), reflection_axis.dtype, is_non_singular=True, is_self_adjoint=True, is_positive_definite=False
        )

    @property
    def reflection_axis(self) -> Any:
        """The vectors, as they were given."""
        return self._reflection_axis

    def _extent(self, measure: Measure) -> Extent:
        batch, size = measure(self._reflection_axis, 1)
        return [batch], size, size

    def _normal(self) -> Tensor:
        return normalize(self._reflection_axis, axis=-1)[0]

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        column = self._normal()[..., None]
        return x - 2 * column * matmul(column, x, adjoint_a=True)

    def _diag_part(self) -> Tensor:
        return 1 - 2 * (normal := self._normal()) * conj(normal)

    def _determinant(self) -> Tensor:
        return self._batched(-1)

    def _assert_self_adjoint(self) -> None:
        """A reflection is, although rounding may hide that in its dense form."""

    def _eigvals(self) -> Tensor:
        return padded(self._batched(1, size_of(self, -1) - 1), 1, 0, value=-1)


class LinearOperatorPermutation(_Unitary):
    """The matrices that put row `perm[i]` of what they multiply in row i."""

    def __init__(
        self,
        perm: Any,
        dtype: Any = dtypes.float32,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorPermutation",
    ) -> None:
        self._perm = perm = held(perm, "perm", 1)
        if not common_dtype([perm]).is_integer:
            raise TypeError(f"perm must be integers, got {perm.dtype}")
        self._define(locals(), dtype, is_non_singular=True)
        known = get_static_value(perm)
        if known is not None and (np.sort(known) != np.arange(known.shape[-1])).any():
            raise ValueError(f"perm must have each number from 0 to {known.shape[-1] - 1} once")

    @property
    def perm(self) -> Any:
        """The orders of the rows, as they were given."""
        return self._perm

    def _extent(self, measure: Measure) -> Extent:
        batch, size = measure(self._perm, 1)
        return [batch], size, size

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return solvers.permuted_rows(x, argsort(self._perm) if adjoint else convert(self._perm))

    def _diag_part(self) -> Tensor:
        return convert(cast(cast(self._perm, dtypes.int32) == range_(size_of(self, -1)), self.dtype))
