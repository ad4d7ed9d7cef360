"""What the matrix ops share: shape rules, running LAPACK over a stack, and the notation of gradient formulas."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.late import late
from tensorbrook.core.op import Op
from tensorbrook.core.shapes import Dim, Dims, TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops.batching import batch_along
from tensorbrook.ops.families import Definition, conjugated
from tensorbrook.ops.filling import band_part
from tensorbrook.ops.matmul import swap_last_axes


def matrix_op(name: str, allowed: frozenset[dtypes.DType] = dtypes.INEXACT) -> Definition:
    """Define an op that treats each matrix of a stack alone, and half precision as float32."""

    def define(kernel: Callable[..., Any]) -> Op:
        op = Op(name, kernel, dtypes=allowed, widens=True)
        batch_along(op)
        return op

    return define


def matrix_dims(x: TensorType, what: str = "the input") -> tuple[Dims, Dim, Dim]:
    """The batch shape, and the numbers of rows and columns."""
    shapes.require_rank_at_least(x.dims, 2, what)
    return (None, None, None) if x.dims is None else (x.dims[:-2], x.dims[-2], x.dims[-1])


def square_dims(x: TensorType, what: str = "the input") -> tuple[Dims, Dim]:
    """The batch shape and the order of matrices that must be square."""
    batch, rows, columns = matrix_dims(x, what)
    if not shapes.compatible((rows,), (columns,)):
        raise OperandError(f"{what} must be square matrices, got shape {shapes.show(x.dims)}")
    return batch, columns if rows is None else rows


def stack_of(dtype: dtypes.DType, batch: Dims, *dims: Dim) -> TensorType:
    """The type of a stack of tensors of shape `dims`."""
    return TensorType(dtype, None if batch is None else (*batch, *dims))


def square_shape(input: TensorType, **attrs: Any) -> TensorType:
    """The shape rule of an op from square matrices to others like them."""
    batch, order = square_dims(input)
    return stack_of(input.dtype, batch, order, order)


def solution_type(batch: Dims, order: Dim, rhs: TensorType, *, broadcasts: bool) -> TensorType:
    """The type of the solutions of a stack of systems with `order` equations each."""
    others, rows, columns = matrix_dims(rhs, "`rhs`")
    if not shapes.compatible((order,), (rows,)):
        raise OperandError(f"`rhs` must have {order} rows, as the matrix does, got shape {shapes.show(rhs.dims)}")
    batch = shapes.broadcast(batch, others) if broadcasts else shapes.merge(batch, others, "the batch shapes")
    return stack_of(rhs.dtype, batch, order if rows is None else rows, columns)


def least(a: Dim, b: Dim) -> Dim:
    """The smaller of two dimensions, if both are known."""
    return None if a is None or b is None else min(a, b)


def scipy_linalg() -> Any:
    """`scipy.linalg`, which is slow to import."""
    return importlib.import_module("scipy.linalg")


def is_large(matrices: NDArray) -> bool:
    """Whether to use SciPy. NumPy is quicker over many small matrices, but works in double precision."""
    return min(matrices.shape[-2:]) >= 64 and matrices.size > 0


def each_system(solve: Callable[[NDArray, NDArray], Any], matrices: NDArray, rhs: NDArray) -> NDArray:
    """Run a solver of one system on two stacks that broadcast."""
    batch = np.broadcast_shapes(matrices.shape[:-2], rhs.shape[:-2])
    matrices, rhs = (np.broadcast_to(x, batch + x.shape[-2:]) for x in (matrices, rhs))
    result = np.empty(rhs.shape, rhs.dtype)
    for index in np.ndindex(batch) if result.size else ():
        result[index] = solve(matrices[index], rhs[index])
    return result


def on_finite(function: Callable[[NDArray], Any], matrices: NDArray) -> list[NDArray]:
    """The results of an iterative method, with NaN for each matrix that is not finite, on which it might never end."""
    finite = np.asarray(np.isfinite(matrices).all((-2, -1)))
    if finite.all():
        return list(function(matrices))
    results = list(function(np.where(finite[..., None, None], matrices, np.eye(*matrices.shape[-2:]))))
    for result in results:
        result[~finite] = np.nan
    return results


def in_double(x: NDArray) -> NDArray:
    """`x` as float64 or complex128."""
    return x.astype(np.promote_types(x.dtype, np.float64), copy=False)


def adjoint_array(x: NDArray) -> NDArray:
    """The conjugate transpose of each matrix of an array."""
    return (x.conj() if x.dtype.kind == "c" else x).swapaxes(-1, -2)


def adj(x: Tensor) -> Tensor:
    """The conjugate transpose of each matrix."""
    return swap_last_axes(conjugated(x))


def tril(x: Tensor) -> Tensor:
    """The lower triangle, with the diagonal."""
    return band_part(x, -1, 0)


def triu(x: Tensor) -> Tensor:
    """The upper triangle, with the diagonal."""
    return band_part(x, 0, -1)


def lower_half(x: Tensor) -> Tensor:
    """The lower triangle, with half the diagonal: a Hermitian matrix is the sum of this and its adjoint."""
    return tril(x) - band_part(x, 0, 0) / 2


def real_part(x: Tensor) -> Tensor:
    """`x` without its imaginary part, in the same dtype."""
    return late.cast(late.real(x), DstT=x.dtype) if x.dtype.is_complex else x
