"""Operators that are grids of blocks: diagonal, triangular, or a Kronecker product."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tensorbrook.core import nest
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.lib import arrays
from tensorbrook.lib.linalg.operators.base import Hint, LinearOperator
from tensorbrook.lib.linalg.operators.derived import agreed
from tensorbrook.lib.linalg.operators.structured import (
    Extent,
    Measure,
    Structured,
    common_dtype,
    size_of,
    with_last,
)
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.elementwise import add, multiply, subtract
from tensorbrook.ops.matmul import swap_last_axes
from tensorbrook.ops.statics import Size, joined
from tensorbrook.ops.trailing import length

_INHERITED = ("is_non_singular", "is_self_adjoint", "is_positive_definite")


def _joined(parts: Sequence[Tensor], axis: int, kept: int) -> Tensor:
    """The parts side by side, once all but their last `kept` axes have been broadcast."""
    batch = functools.reduce(arrays.broadcast_dynamic_shape, (arrays.shape(x)[:-kept] for x in parts))
    return arrays.concat([arrays.broadcast_to(x, joined(batch, arrays.shape(x)[-kept:])) for x in parts], axis)


class _Blockwise(Structured):
    """An operator that is block-triangular. It takes an argument whole or as a list of blocks, and answers in kind."""

    _diagonal: list[LinearOperator]

    def _sizes(self, axis: int) -> list[Size]:
        return [size_of(block, axis) for block in self._diagonal]

    def _in_blocks(self, method: Callable[..., Any], x: Any, own_axis: int, axis: int, rank: int) -> Any:
        wanted = [block.shape[own_axis] for block in self._diagonal]
        parts = [convert(part) for part in x] if isinstance(x, list | tuple) and len(x) == len(wanted) else []
        if not parts or any(part.ndim in range(rank) for part in parts):
            return method(x)
        if not TensorShape([part.shape[axis] for part in parts]).is_compatible_with(wanted):
            return method(x)
        return arrays.split(method(_joined(parts, axis, rank)), self._sizes(-3 - own_axis), -rank)

    def matmul(self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul") -> Any:
        """`A @ x`, where either may first be made adjoint. x may be a list of blocks, or an operator."""
        method = functools.partial(super().matmul, adjoint=adjoint, adjoint_arg=adjoint_arg)
        return self._in_blocks(method, x, -2 if adjoint else -1, -1 if adjoint_arg else -2, 2)

    def matvec(self, x: Any, adjoint: bool = False, name: str = "matvec") -> Any:
        """`A @ x` for vectors x, which may be a list of blocks."""
        return self._in_blocks(functools.partial(super().matvec, adjoint=adjoint), x, -2 if adjoint else -1, -1, 1)

    def solve(self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve") -> Any:
        """The x for which `A @ x` is `rhs`, which may be a list of blocks, or an operator."""
        method = functools.partial(super().solve, adjoint=adjoint, adjoint_arg=adjoint_arg)
        return self._in_blocks(method, rhs, -1 if adjoint else -2, -1 if adjoint_arg else -2, 2)

    def solvevec(self, rhs: Any, adjoint: bool = False, name: str = "solve") -> Any:
        """`solve` for vectors, which may be a list of blocks."""
        return self._in_blocks(functools.partial(super().solvevec, adjoint=adjoint), rhs, -1 if adjoint else -2, -1, 1)

    def _extent(self, measure: Measure) -> Extent:
        _, rows, columns = zip(*(measure(block, 2) for block in self._diagonal), strict=True)
        return [measure(block, 2)[0] for block in nest.flatten(self._parameters["operators"])], sum(rows), sum(columns)

    def _has_square_blocks(self) -> bool:
        return all(block.is_square is not False for block in self._diagonal)

    def _diag_part(self) -> Tensor:
        if not self._has_square_blocks():
            return super()._diag_part()
        return arrays.concat([self._batched(block.diag_part(), size_of(block, -1)) for block in self._diagonal], -1)

    def _determinant(self) -> Tensor:
        return self._batched(functools.reduce(multiply, (block.determinant() for block in self._diagonal)))

    def _log_abs_determinant(self) -> Tensor:
        return self._batched(functools.reduce(add, (block.log_abs_determinant() for block in self._diagonal)))

    def _eigvals(self) -> Tensor:
        return arrays.concat([self._batched(block._eigvals(), size_of(block, -1)) for block in self._diagonal], -1)


class _Factorwise(Structured):
    """An operator whose adjoint, inverse and Cholesky factor are made of those of its parts, in the same way."""

    _operators: list[LinearOperator]

    @property
    def operators(self) -> list[LinearOperator]:
        """The parts."""
        return self._operators

    def _mapped(self, method: str, **hints: Hint) -> LinearOperator:
        parts = [getattr(operator, method)() for operator in self._operators]
        return self._remade(operators=parts, name=None, **hints)

    def _linop_adjoint(self) -> LinearOperator:
        return self._mapped("adjoint")

    def _linop_inverse(self) -> LinearOperator:
        return self._mapped("inverse")

    def _linop_cholesky(self) -> LinearOperator:
        if not all(operator._can_use_cholesky() for operator in self._operators):
            return super()._linop_cholesky()
        return self._mapped("cholesky", is_self_adjoint=None, is_positive_definite=None)


class LinearOperatorBlockDiag(_Blockwise, _Factorwise):
    """The operators down the diagonal, with zeros elsewhere."""

    def __init__(
        self,
        operators: Iterable[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str | None = None,
    ) -> None:
        self._operators = self._diagonal = operators = list(operators)
        name = name or "_ds_".join(operator.name for operator in operators)
        self._define(locals(), common_dtype(operators), **agreed(operators, *_INHERITED))

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        pairs = zip(self._diagonal, arrays.split(x, self._sizes(-2 if adjoint else -1), -2), strict=True)
        return _joined([block.matmul(part, adjoint) for block, part in pairs], -2, 2)

    def _into(self, rhs: Tensor, adjoint: bool) -> Tensor:
        pairs = zip(self._diagonal, arrays.split(rhs, self._sizes(-1), -2), strict=True)
        return _joined([block.solve(part, adjoint) for block, part in pairs], -2, 2)


class LinearOperatorBlockLowerTriangular(_Blockwise):
    """A grid of operators, given as rows that each end at a square one on the diagonal."""

    def __init__(
        self,
        operators: Iterable[Iterable[LinearOperator]],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorBlockLowerTriangular",
    ) -> None:
        self._operators = operators = [list(row) for row in operators]
        self._diagonal = self._checked_diagonal()
        self._define(
            locals(), common_dtype(nest.flatten(operators)), is_square=True, **agreed(self._diagonal, "is_non_singular")
        )

    @property
    def operators(self) -> list[list[LinearOperator]]:
        """The rows of blocks."""
        return self._operators

    def _checked_diagonal(self) -> list[LinearOperator]:
        if [len(row) for row in self._operators] != list(range(1, len(self._operators) + 1)):
            raise ValueError(f"Row i must have i + 1 blocks, got rows of {[len(row) for row in self._operators]}")
        diagonal = [row[-1] for row in self._operators]
        for row in self._operators:
            for block, below in zip(row, diagonal, strict=False):
                if not block.shape[-2:].is_compatible_with(wanted := [row[-1].shape[-1], below.shape[-2]]):
                    raise ValueError(f"A block must have the matrix shape {wanted}, got {block.shape}")
        return diagonal

    def _beside(self, at: int, parts: dict[int, Tensor], adjoint: bool) -> list[Tensor]:
        """The products of the blocks of one row, of this or of its adjoint, with whichever of `parts` they meet."""
        if adjoint:
            return [self._operators[row][at].matmul(x, True) for row, x in parts.items() if row >= at]
        return [self._operators[at][column].matmul(x) for column, x in parts.items() if column <= at]

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        parts = dict(enumerate(arrays.split(x, self._sizes(-1), -2)))
        return _joined([functools.reduce(add, self._beside(at, parts, adjoint)) for at in parts], -2, 2)

    def _into(self, rhs: Tensor, adjoint: bool) -> Tensor:
        parts, solved = arrays.split(rhs, self._sizes(-1), -2), dict[int, Tensor]()
        for at in sorted(range(len(parts)), reverse=adjoint):
            rest = functools.reduce(subtract, self._beside(at, solved, adjoint), parts[at])
            solved[at] = self._diagonal[at].solve(rest, adjoint)
        return _joined([solved[at] for at in sorted(solved)], -2, 2)


def _outer(a: Tensor, b: Tensor) -> Tensor:
    return with_last(a[..., :, None] * b[..., None, :], 2, length(a) * length(b))


class LinearOperatorKronecker(_Factorwise):
    """The Kronecker product of the operators."""

    def __init__(
        self,
        operators: Iterable[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        self._operators = operators = list(operators)
        name = name or "_x_".join(operator.name for operator in operators)
        self._define(locals(), common_dtype(operators), **agreed(operators, *_INHERITED))

    def _extent(self, measure: Measure) -> Extent:
        batches, rows, columns = zip(*(measure(operator, 2) for operator in self._operators), strict=True)
        return batches, math.prod(rows), math.prod(columns)

    def _by_factors(self, method: str, x: Tensor, adjoint: bool) -> Tensor:
        """The rows of x are an axis for each factor. Each is acted on when it is first, and then moved to the end."""
        columns = length(x)
        for operator in self._operators:
            size = size_of(operator, -2 if adjoint else -1)
            x = swap_last_axes(
                getattr(operator, method)(with_last(x, 2, size, length(x, -2) * length(x) // size), adjoint)
            )
        return swap_last_axes(with_last(x, 2, columns, size_of(self, -1 if adjoint else -2)))

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._by_factors("matmul", x, adjoint)

    def _into(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return self._by_factors("solve", rhs, adjoint)

    def _powers(self) -> list[tuple[LinearOperator, Tensor]]:
        """Each factor, and how many times its determinant is a factor of the whole one."""
        return [
            (operator, cast(size_of(self, -1) // size_of(operator, -1), self.dtype)) for operator in self._operators
        ]

    def _determinant(self) -> Tensor:
        return functools.reduce(multiply, (operator.determinant() ** power for operator, power in self._powers()))

    def _log_abs_determinant(self) -> Tensor:
        return functools.reduce(add, (operator.log_abs_determinant() * power for operator, power in self._powers()))

    def _diag_part(self) -> Tensor:
        if not all(operator.is_square for operator in self._operators):
            return super()._diag_part()
        return functools.reduce(_outer, (operator.diag_part() for operator in self._operators))

    def _eigvals(self) -> Tensor:
        if not all(operator.is_self_adjoint for operator in self._operators):
            return super()._eigvals()
        return functools.reduce(_outer, (operator.eigvals() for operator in self._operators))
