"""A contraction as a batch of matrix products, whose rows and summed axes may be strided in any way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tensorbrook.backends.cpu.ir import Index, Reg
from tensorbrook.backends.cpu.task import TaskWriter, terms_of
from tensorbrook.compiler.kernels import Buffer, Load
from tensorbrook.core.dtypes import DType
from tensorbrook.prim.layout import Layout
from tensorbrook.prim.values import Contract, Value


class Operand(NamedTuple):
    """One side of a contraction: where it is, and its offset as a sum over three kinds of axis."""

    buffer: Buffer
    offset: int
    batch: Layout
    free: Layout  # the rows of the left operand, or the columns of the right
    summed: Layout

    def address(self, f: TaskWriter, batch: Index, *terms: Index) -> Reg:
        """A pointer into one matrix of the batch."""
        return f.address(self.buffer, self.offset, *terms_of(self.batch, batch), *terms)


class Axis(NamedTuple):
    """A summed axis, with its stride in each operand."""

    size: Index
    left: int
    right: int


class Product(NamedTuple):
    """`[batch, rows, summed]` times `[batch, summed, columns]`, and which line of the result each row is."""

    left: Operand
    right: Operand
    batch_lines: Layout
    row_lines: Layout
    columns: int

    @staticmethod
    def of(contract: Contract) -> Product:
        """The product that `contract` computes."""
        left, right = contract.left, contract.right
        column = len(left.shape) - contract.summed - 1
        rows = [axis for axis in range(column) if right.strides[axis] == 0]
        batch = [axis for axis in range(column) if axis not in rows]
        summed = range(column + 1, len(left.shape))

        def operand(x: Value, layout: Layout, free: Sequence[int]) -> Operand:
            assert isinstance(x, Load)
            parts = (layout.permuted(axes)._replace(offset=0) for axes in (batch, free, summed))
            return Operand(x.buffer, layout.offset, *parts)

        a, b = contract.operands
        lines = Layout.dense(left.shape[:column])
        operands = operand(a, left, rows), operand(b, right, [column])
        return Product(*operands, lines.permuted(batch), lines.permuted(rows), left.shape[column])

    @property
    def dtype(self) -> DType:
        """The dtype of both operands and the result."""
        return self.left.buffer.dtype

    @property
    def batch(self) -> int:
        """The number of matrix products."""
        return self.batch_lines.size

    @property
    def rows(self) -> int:
        """The number of rows in each."""
        return self.row_lines.size

    @property
    def depth(self) -> int:
        """The number of terms in each sum."""
        return self.left.summed.size

    @property
    def summed(self) -> list[tuple[int, int, int]]:
        """The fields of each summed `Axis`, with neighbours merged where both operands allow."""
        axes: list[tuple[int, int, int]] = []
        for (size, left), right in zip(self.left.summed.axes, self.right.summed.strides, strict=True):
            if axes and axes[-1][1:] == (size * left, size * right):
                size *= axes.pop()[0]
            axes.append((size, left, right))
        return axes

    def line(self, batch: Index, row: Index) -> Index:
        """The line of the result that holds a row."""
        return sum([*terms_of(self.batch_lines, batch), *terms_of(self.row_lines, row)])
