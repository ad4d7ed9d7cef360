"""Reading and writing a band of diagonals.

`k` is one diagonal, or the lowest and highest of a band; those above the main one are positive. A band is packed into
rows of equal length, highest first. `align` says at which end of its row a short superdiagonal goes, and then a short
subdiagonal. A single diagonal has no axis of rows.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tensorbrook import prim
from tensorbrook.core import shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Static, op
from tensorbrook.core.shapes import Dim, Dims, Partial, TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import Lanes, batch_along
from tensorbrook.ops.filling import zeros_like
from tensorbrook.ops.linalg.matrices import matrix_dims, stack_of
from tensorbrook.ops.statics import as_scalar, as_tuple
from tensorbrook.prim import Layout, Value

_ALIGNMENTS = ("RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT")


class _Band(NamedTuple):
    """The diagonals from `low` to `high` of a matrix."""

    low: int
    high: int
    rows: int
    columns: int
    align: str

    @staticmethod
    def of(k: Any, rows: int, columns: int, align: str) -> _Band:
        return _Band(as_tuple(k)[0], as_tuple(k)[-1], rows, columns, align)

    @property
    def width(self) -> int:
        """The length of the longest diagonal."""
        return min(self.rows + min(self.high, 0), self.columns - max(self.low, 0))

    @property
    def packed_shape(self) -> tuple[int, ...]:
        return (self.width,) if self.low == self.high else (self.high - self.low + 1, self.width)

    def runs(self) -> Iterator[tuple[int, int, int]]:
        """For each diagonal: where it starts in the flat matrix, where in the flat packing, and its length."""
        for row, k in enumerate(range(self.high, self.low - 1, -1)):
            size = min(self.rows + min(k, 0), self.columns - max(k, 0))
            margin = self.width - size if self.align.split("_")[k < 0] == "RIGHT" else 0
            yield max(k, 0) - min(k, 0) * self.columns, row * self.width + margin, size

    def places(self) -> Iterator[tuple[slice, slice]]:
        """For each diagonal, its elements in the flat matrix and in the flat packing."""
        step = self.columns + 1
        return ((slice(at, at + size * step, step), slice(to, to + size)) for at, to, size in self.runs())


def _limits(k: Partial, align: str) -> tuple[int, int] | None:
    """The lowest and highest diagonals, if they are known."""
    if align not in _ALIGNMENTS:
        raise OperandError(f"align must be one of {', '.join(_ALIGNMENTS)}; got {align!r}")
    ends = shapes.as_vector(k, "k")
    if ends is not None and len(ends) not in (1, 2):
        raise OperandError(f"k must be one diagonal or a pair, got {list(ends)}")
    if shapes.is_known(ends) and ends[0] > ends[-1]:
        raise OperandError(f"the first of k must not be above the second, got {list(ends)}")
    return (ends[0], ends[-1]) if shapes.is_known(ends) else None


def _packed_dims(input: TensorType, k: Partial, align: str) -> Dims:
    (batch, rows, columns), limits = matrix_dims(input), _limits(k, align)
    if batch is None or limits is None:
        return None
    low, high = limits
    if rows is None or columns is None:
        return (*batch, None) if low == high else (*batch, high - low + 1, None)
    if any(end and not -rows < end < columns for end in limits):
        raise OperandError(f"k must be above {-rows} and below {columns}, got {k}")
    return (*batch, *_Band(low, high, rows, columns, align).packed_shape)


def _unpacked_size(width: Dim, low: int, high: int, rows: Dim, columns: Dim) -> tuple[Dim, Dim]:
    """The rows and columns of the matrix for a band. Those given as -1 are the fewest, or else it is square."""
    if width is None or rows is None or columns is None:
        return None if rows == -1 else rows, None if columns == -1 else columns
    least_rows, least_columns = width - min(high, 0), width + max(low, 0)
    if rows == columns == -1:
        return (max(least_rows, least_columns),) * 2
    rows, columns = least_rows if rows == -1 else rows, least_columns if columns == -1 else columns
    if min(rows - least_rows, columns - least_columns) != 0:
        raise OperandError(f"diagonals {low} to {high} of a {rows} by {columns} matrix do not have length {width}")
    return rows, columns


def _written(matrices: Array, packed: Array, band: _Band) -> Array:
    """A new, contiguous stack of matrices, after the band has been written into it."""
    batch = matrices.shape[:-2]
    flat = matrices.reshape(*batch, band.rows * band.columns)
    packed = packed.reshape(*batch, (band.high - band.low + 1) * band.width)
    for in_matrix, in_packing in band.places():
        flat[..., in_matrix] = packed[..., in_packing]
    return matrices


def _lower_written(base: Value, packed: Value, band: _Band) -> Value:
    batch, size = base.shape[:-2], base.shape[-2:]
    row, column = prim.iota(size, 0), prim.iota(size, 1)
    k = column - row
    if band.low == band.high:  # each element is repeated along its row or column, which needs no indexed loads
        along = size[band.low < 0]
        line = prim.pad(packed, [*[(0, 0)] * len(batch), (0, along - band.width)])
        spread = prim.reshape(line, (*batch, 1, along) if band.low < 0 else (*batch, along, 1))
    else:
        spare = band.width - prim.minimum(band.rows + prim.minimum(k, 0), band.columns - prim.maximum(k, 0))
        above, below = (spare * int(end == "RIGHT") for end in band.align.split("_"))
        index = (band.high - k) * band.width + prim.minimum(row, column) + prim.select(k < 0, below, above)
        spread = prim.gather(prim.reshape(packed, (*batch, packed.shape[-2] * band.width)), index, len(batch))
    return prim.select((k >= band.low) & (k <= band.high), spread, base)


@op("MatrixDiagV3", moves_data=True)
def matrix_diag(
    diagonal: Array, k: Static, num_rows: Static, num_cols: Static, padding_value: Array, *, align: str = "RIGHT_LEFT"
) -> Array:
    """Matrices with these diagonals, and `padding_value` elsewhere."""
    shape, band = _made(diagonal, k, num_rows, num_cols, align)
    return _written(np.full(shape, padding_value, diagonal.dtype), diagonal, band)


def _made(diagonal: Array | Value, k: Any, num_rows: int, num_cols: int, align: str) -> tuple[Any, _Band]:
    low, high = as_tuple(k)[0], as_tuple(k)[-1]
    size: Any = _unpacked_size(diagonal.shape[-1], low, high, num_rows, num_cols)
    return (*diagonal.shape[: -1 if low == high else -2], *size), _Band(low, high, size[0], size[1], align)


@matrix_diag.shape_rule
def matrix_diag_shape(
    diagonal: TensorType, k: Partial, num_rows: Partial, num_cols: Partial, padding_value: TensorType, *, align: str
) -> TensorType:
    shapes.with_rank(padding_value.dims, 0, "padding_value")
    shapes.require_rank_at_least(diagonal.dims, 1, "diagonal")
    limits, dims = _limits(k, align), diagonal.dims
    if limits is None or dims is None:
        return TensorType(diagonal.dtype, None)
    low, high = limits
    if low != high and not shapes.compatible(dims[-2:], (high - low + 1, None)):
        raise OperandError(f"diagonal must have {high - low + 1} rows for k = {k}, got shape {shapes.show(dims)}")
    size = _unpacked_size(dims[-1], low, high, as_scalar(num_rows, "num_rows"), as_scalar(num_cols, "num_cols"))
    result = stack_of(diagonal.dtype, dims[: -1 if low == high else -2], *size)
    _packed_dims(result, k, align)
    return result


@matrix_diag.gradient
def matrix_diag_gradient(dy: Tensor, k: Static, align: str) -> Tensor:
    return matrix_diag_part(dy, k, 0, align=align)


@matrix_diag.lowering
def lower_matrix_diag(
    diagonal: Value, k: Static, num_rows: int, num_cols: int, padding_value: Value, *, align: str
) -> Value:
    shape, band = _made(diagonal, k, num_rows, num_cols, align)
    return _lower_written(prim.broadcast_to(padding_value, shape), diagonal, band)


@op("MatrixDiagPartV3", moves_data=True)
def matrix_diag_part(input: Array, k: Static, padding_value: Array, *, align: str = "RIGHT_LEFT") -> Array:
    """These diagonals of each matrix, with `padding_value` beside the short ones."""
    batch, band = input.shape[:-2], _Band.of(k, input.shape[-2], input.shape[-1], align)
    if band.low == band.high:
        return input.diagonal(band.low, -2, -1).copy()  # a view would keep the whole matrix alive
    flat = input.reshape(*batch, band.rows * band.columns)
    packed = np.full((*batch, band.packed_shape[0] * band.width), padding_value, input.dtype)
    for in_matrix, in_packing in band.places():
        packed[..., in_packing] = flat[..., in_matrix]
    return packed.reshape(*batch, *band.packed_shape)


@matrix_diag_part.shape_rule
def matrix_diag_part_shape(input: TensorType, k: Partial, padding_value: TensorType, *, align: str) -> TensorType:
    shapes.with_rank(padding_value.dims, 0, "padding_value")
    return TensorType(input.dtype, _packed_dims(input, k, align))


@matrix_diag_part.gradient
def matrix_diag_part_gradient(dy: Tensor, input_shape: Any, k: Static, align: str) -> Tensor:
    return matrix_diag(dy, k, input_shape[-2], input_shape[-1], 0, align=align)


@matrix_diag_part.lowering
def lower_matrix_diag_part(input: Value, k: Static, padding_value: Value, *, align: str) -> Value:
    batch, band = input.shape[:-2], _Band.of(k, input.shape[-2], input.shape[-1], align)
    leading, rows = Layout.dense(input.shape).axes[:-2], []
    for row, (start, place, size) in enumerate(band.runs()):
        margin = place - row * band.width
        run = prim.view(input, Layout.of([*leading, (size, band.columns + 1)], start))
        rows.append(prim.pad(run, [*[(0, 0)] * len(batch), (margin, band.width - size - margin)], padding_value))
    return prim.reshape(prim.concatenate(rows, len(batch)), (*batch, *band.packed_shape))


@op("MatrixSetDiagV3", moves_data=True)
def matrix_set_diag(input: Array, diagonal: Array, k: Static, *, align: str = "RIGHT_LEFT") -> Array:
    """The matrices with these diagonals replaced."""
    return _written(input.copy(), diagonal, _Band.of(k, input.shape[-2], input.shape[-1], align))


@matrix_set_diag.shape_rule
def matrix_set_diag_shape(input: TensorType, diagonal: TensorType, k: Partial, *, align: str) -> TensorType:
    shapes.merge(_packed_dims(input, k, align), diagonal.dims, "the shapes of the input's diagonals and of `diagonal`")
    return input


@matrix_set_diag.gradient_for("input")
def matrix_set_diag_gradient_input(dy: Tensor, k: Static, align: str) -> Tensor:
    return matrix_set_diag(dy, zeros_like(matrix_diag_gradient(dy, k, align)), k, align=align)


@matrix_set_diag.lowering
def lower_matrix_set_diag(input: Value, diagonal: Value, k: Static, *, align: str) -> Value:
    return _lower_written(input, diagonal, _Band.of(k, input.shape[-2], input.shape[-1], align))


@matrix_diag.batching
def batch_matrix_diag(diagonal: Lanes, k: Any, num_rows: Any, num_cols: Any, padding: Lanes, *, align: str) -> Any:
    if padding.mapped:
        return NotImplemented
    return matrix_diag(diagonal.tensor, k, num_rows, num_cols, padding.tensor, align=align)


@matrix_diag_part.batching
def batch_matrix_diag_part(input: Lanes, k: Any, padding: Lanes, *, align: str) -> Any:
    return NotImplemented if padding.mapped else matrix_diag_part(input.tensor, k, padding.tensor, align=align)


matrix_set_diag.gradient_for("diagonal")(matrix_diag_gradient)
matrix_diag.no_gradient("padding_value")
matrix_diag_part.no_gradient("padding_value")
batch_along(matrix_set_diag)


def as_diagonal(values: Tensor) -> Tensor:
    """Square matrices with `values` on the main diagonal."""
    return matrix_diag(values, 0, -1, -1, convert(0, values.dtype))


def main_diagonal(matrices: Tensor) -> Tensor:
    """The main diagonal of each matrix."""
    return matrix_diag_part(matrices, 0, convert(0, matrices.dtype))
