"""TensorFlow's matrix and Fourier ops that are plain functions of ours, in the form that `composed` describes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.linalg import banded, diagonals, solvers
from tensorbrook.lib.signal import fourier
from tensorbrook.ops.linalg.diagonals import matrix_diag, matrix_diag_part, matrix_set_diag
from tensorbrook.ops.linalg.factorizations import cholesky_gradient


def _left_aligned(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *operands: op(*operands, align="LEFT_LEFT")


def _over_axes(transform: Callable[..., Tensor], input: Tensor, fft_length: Tensor, axes: Tensor) -> Tensor:
    return transform(input, fft_length, axes)


def _tridiagonal_matmul(superdiag: Tensor, maindiag: Tensor, subdiag: Tensor, rhs: Tensor) -> Tensor:
    return banded.tridiagonal_matmul(arrays.concat([superdiag, maindiag, subdiag], -2), rhs)


COMPOSED_LINALG: dict[str, Callable[..., Any]] = {
    "CholeskyGrad": lambda factor, grad: cholesky_gradient(grad, factor),
    "Diag": diagonals.tensor_diag,
    "DiagPart": diagonals.tensor_diag_part,
    "FFTND": functools.partial(_over_axes, fourier.fftnd),
    "IFFTND": functools.partial(_over_axes, fourier.ifftnd),
    "IRFFTND": functools.partial(_over_axes, fourier.irfftnd),
    "MatrixDiag": diagonals.diag,
    "MatrixDiagPart": diagonals.diag_part,
    "MatrixDiagPartV2": _left_aligned(matrix_diag_part),
    "MatrixDiagV2": _left_aligned(matrix_diag),
    "MatrixSetDiag": diagonals.set_diag,
    "MatrixSetDiagV2": _left_aligned(matrix_set_diag),
    "MatrixSolveLs": lambda matrix, rhs, l2_regularizer, *, fast: solvers.lstsq(matrix, rhs, l2_regularizer, fast),
    "RFFTND": functools.partial(_over_axes, fourier.rfftnd),
    "TridiagonalMatMul": _tridiagonal_matmul,
}
