"""Making matrices from diagonals, and reading and replacing those."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.dispatch import refusal
from tensorbrook.core.errors import OperandError
from tensorbrook.core.overloads import overloadable
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.math.reductions import reduce_sum
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.linalg import diagonals as ops
from tensorbrook.ops.statics import joined, product


def _padding(value: Any, like: Tensor) -> Any:
    """The default of 0 stands for the zero of any dtype."""
    if type(value) is int and value == 0 and like.dtype in (dtypes.bool_, dtypes.string):
        return False if like.dtype.is_bool else b""
    return value


def diag(
    diagonal: Any,
    name: str | None = "diag",
    k: Any = 0,
    num_rows: Any = -1,
    num_cols: Any = -1,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Matrices that have `diagonal` on diagonal `k`, or its rows on the band from `k[1]` down to `k[0]`.

    Diagonals above the main one are positive. `align` says at which end of their rows the short ones above it are, and
    then those below. The matrices are the smallest square ones that will do, unless a size is given.
    """
    x = convert(diagonal)
    return ops.matrix_diag(x, k, num_rows, num_cols, _padding(padding_value, x), align=align, name=name)


@overloadable
def diag_part(
    input: Any, name: str | None = "diag_part", k: Any = 0, padding_value: Any = 0, align: str = "RIGHT_LEFT"
) -> Tensor:
    """Diagonal `k` of each matrix, or a band of diagonals, packed as `diag` takes them."""
    x = convert(input)
    return ops.matrix_diag_part(x, k, _padding(padding_value, x), align=align, name=name)


def set_diag(input: Any, diagonal: Any, name: str | None = "set_diag", k: Any = 0, align: str = "RIGHT_LEFT") -> Tensor:
    """The matrices with diagonal `k`, or a band of diagonals, replaced by what `diag` would put there."""
    return ops.matrix_set_diag(input, diagonal, k, align=align, name=name)


@overloadable
def trace(x: Any, name: str | None = None) -> Tensor:
    """The sum of the main diagonal of each matrix."""
    return reduce_sum(ops.main_diagonal(convert(x)), -1, name=name)


def tensor_diag(diagonal: Any, name: str | None = None) -> Tensor:
    """A tensor of twice the rank, which is `diagonal[i...]` at `[i..., i...]` and zero elsewhere."""
    x = convert(diagonal)
    if x.dims == ():
        raise refusal(ops.matrix_diag, OperandError("diagonal must have rank 1 or more, got a scalar"))
    return arrays.reshape(diag(arrays.reshape(x, [-1])), joined(shape := shape_of(x), shape), name)


def tensor_diag_part(input: Any, name: str | None = None) -> Tensor:
    """The elements at `[i..., i...]` of a tensor whose shape is the same twice over."""
    x = convert(input)
    half: Any = arrays.rank(x) // 2 if x.dims is None else len(x.dims) // 2
    if x.dims is not None and not (half and x.shape[:half].is_compatible_with(x.shape[half:])):
        raise refusal(ops.matrix_diag_part, OperandError(f"the shape must be the same twice over, got {x.shape}"))
    shape = shape_of(x)[:half]
    return arrays.reshape(diag_part(arrays.reshape(x, [product(shape)] * 2)), shape, name)
