"""Operators that are made from others: adjoints, inverses, products and low-rank updates."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable
from typing import Any

from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.creation import eye
from tensorbrook.lib.linalg import solvers
from tensorbrook.lib.linalg.operators.base import Hint, LinearOperator, implied
from tensorbrook.lib.linalg.operators.diagonal import LinearOperatorDiag, LinearOperatorIdentity
from tensorbrook.lib.linalg.operators.structured import (
    Extent,
    Measure,
    Structured,
    common_dtype,
    held,
)
from tensorbrook.lib.math.casts import conj
from tensorbrook.lib.math.elementwise import add, multiply
from tensorbrook.lib.math.reductions import reduce_sum
from tensorbrook.lib.products import matmul
from tensorbrook.ops.linalg.matrices import adj
from tensorbrook.ops.trailing import length


def agreed(operators: Iterable[LinearOperator], *hints: str) -> dict[str, Any]:
    """True for each hint that all the operators have, and otherwise None."""
    return {hint: all(getattr(operator, hint) for operator in operators) or None for hint in hints}


class LinearOperatorAdjoint(Structured):
    """The conjugate transpose of an operator."""

    def __init__(
        self,
        operator: LinearOperator,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        self._operator, name = operator, name or f"{operator.name}_adjoint"
        self._define(locals(), operator.dtype, **operator._hints())

    @property
    def operator(self) -> LinearOperator:
        """The operator of which this is the adjoint."""
        return self._operator

    def _extent(self, measure: Measure) -> Extent:
        batch, rows, columns = measure(self._operator, 2)
        return [batch], columns, rows

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return convert(self._operator.matmul(x, not adjoint))

    def _into(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return convert(self._operator.solve(rhs, not adjoint))

    def _to_dense(self) -> Tensor:
        return adj(self._operator.to_dense())

    def _diag_part(self) -> Tensor:
        return conj(self._operator.diag_part())

    def _determinant(self) -> Tensor:
        return conj(self._operator.determinant())

    def _log_abs_determinant(self) -> Tensor:
        return self._operator.log_abs_determinant()

    def _linop_adjoint(self) -> LinearOperator:
        return self._operator


class LinearOperatorInversion(Structured):
    """The inverse of an operator."""

    def __init__(
        self,
        operator: LinearOperator,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        if operator.is_non_singular is False or operator.is_square is False:
            raise ValueError("An operator that is singular or not square has no inverse")
        self._operator, name = operator, name or f"{operator.name}_inv"
        self._define(locals(), operator.dtype, **operator._hints() | {"is_non_singular": True, "is_square": True})

    @property
    def operator(self) -> LinearOperator:
        """The operator of which this is the inverse."""
        return self._operator

    def _extent(self, measure: Measure) -> Extent:
        batch, rows, columns = measure(self._operator, 2)
        return [batch], columns, rows

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return convert(self._operator.solve(x, adjoint))

    def _into(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return convert(self._operator.matmul(rhs, adjoint))

    def _determinant(self) -> Tensor:
        return 1 / self._operator.determinant()

    def _log_abs_determinant(self) -> Tensor:
        return -self._operator.log_abs_determinant()

    def _eigvals(self) -> Tensor:
        return 1 / self._operator._eigvals()

    def _cond(self) -> Tensor:
        return self._operator.cond()

    def _linop_inverse(self) -> LinearOperator:
        return self._operator


def _are_adjoints(a: LinearOperator, b: LinearOperator) -> bool:
    pairs = ((a, b), (b, a))
    return bool(a is b and a.is_self_adjoint) or any(
        isinstance(x, LinearOperatorAdjoint) and x.operator is y for x, y in pairs
    )


class LinearOperatorComposition(Structured):
    """The product of operators, of which the last acts first."""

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
        name = name or "_o_".join(operator.name for operator in operators)
        self._define(locals(), common_dtype(operators), **self._facts())

    @property
    def operators(self) -> list[LinearOperator]:
        """The factors."""
        return self._operators

    def _facts(self) -> dict[str, Any]:
        factors = self._operators
        for left, right in itertools.pairwise(factors):
            if not left.domain_dimension.is_compatible_with(right.range_dimension):
                raise ValueError(f"Operators of shapes {left.shape} and {right.shape} cannot be multiplied")
        facts = agreed(factors, "is_non_singular")
        if len(factors) % 2 == 0 and all(map(_are_adjoints, factors, reversed(factors))):
            facts |= {"is_self_adjoint": True, "is_positive_definite": facts["is_non_singular"]}
        return facts

    def _extent(self, measure: Measure) -> Extent:
        batches, rows, columns = zip(*(measure(operator, 2) for operator in self._operators), strict=True)
        return batches, rows[0], columns[-1]

    def _has_square_factors(self) -> bool:
        return all(operator.is_square for operator in self._operators)

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        for operator in self._operators[:: 1 if adjoint else -1]:
            x = operator.matmul(x, adjoint)
        return x

    def _into(self, rhs: Tensor, adjoint: bool) -> Tensor:
        if not self._has_square_factors():
            return super()._into(rhs, adjoint)
        for operator in self._operators[:: -1 if adjoint else 1]:
            rhs = operator.solve(rhs, adjoint)
        return rhs

    def _determinant(self) -> Tensor:
        if not self._has_square_factors():
            return super()._determinant()
        return functools.reduce(multiply, (operator.determinant() for operator in self._operators))

    def _log_abs_determinant(self) -> Tensor:
        if not self._has_square_factors():
            return super()._log_abs_determinant()
        return functools.reduce(add, (operator.log_abs_determinant() for operator in self._operators))


class LinearOperatorLowRankUpdate(Structured):
    """`base_operator + u @ diag(diag_update) @ adjoint(v)`. By default the diagonal is ones, and v is u."""

    def __init__(
        self,
        base_operator: LinearOperator,
        u: Any,
        diag_update: Any = None,
        v: Any = None,
        is_diag_update_positive: Hint = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorLowRankUpdate",
    ) -> None:
        self._base_operator = base_operator
        self._u = u = held(u, "u", 2)
        v, diag_update = (
            None if v is None else held(v, "v", 2),
            None if diag_update is None else held(diag_update, "diag_update", 1),
        )
        self._v, self._diag_update = u if v is None else v, diag_update
        self._is_diag_update_positive = implied(
            is_diag_update_positive,
            diag_update is None,
            "With no diag_update, the diagonal is ones, which are positive",
        )
        self._define(
            locals(), common_dtype(x for x in (base_operator, u, v, diag_update) if x is not None), **self._facts()
        )

    @property
    def base_operator(self) -> LinearOperator:
        """The operator that is updated."""
        return self._base_operator

    @property
    def u(self) -> Any:
        """The left factor of the update."""
        return self._u

    @property
    def v(self) -> Any:
        """The right factor of the update, before it is made adjoint."""
        return self._v

    @property
    def diag_update(self) -> Any:
        """The diagonal between the factors, or None for ones."""
        return self._diag_update

    @property
    def is_diag_update_positive(self) -> Hint:
        """Whether that diagonal is said to be positive."""
        return self._is_diag_update_positive

    @property
    def diag_operator(self) -> LinearOperator:
        """The diagonal between the factors, as an operator."""
        if self._diag_update is None:
            return LinearOperatorIdentity(length(convert(self._u)), dtype=self.dtype)
        return LinearOperatorDiag(self._diag_update, is_positive_definite=self._is_diag_update_positive)

    def _facts(self) -> dict[str, Any]:
        base, inner = self._base_operator, self._u.shape[-1]
        self._u.shape[-2:].assert_is_compatible_with(
            [base.shape[-2], None if self._diag_update is None else self._diag_update.shape[-1]]
        )
        self._v.shape[-2:].assert_is_compatible_with([base.shape[-1], inner])
        keeps_real = self._diag_update is None or self._is_diag_update_positive or not base.dtype.is_complex
        is_hermitian = self._v is self._u and base.is_self_adjoint and keeps_real
        is_definite = is_hermitian and base.is_positive_definite and self._is_diag_update_positive
        return {"is_self_adjoint": is_hermitian or None, "is_positive_definite": is_definite or None}

    def _extent(self, measure: Measure) -> Extent:
        batch, rows, columns = measure(self._base_operator, 2)
        others = [
            measure(x, count)[0] for x, count in ((self._u, 2), (self._v, 2), (self._diag_update, 1)) if x is not None
        ]
        return [batch, *others], rows, columns

    def _factors(self, adjoint: bool = False) -> tuple[Tensor, Tensor]:
        """The update, or its adjoint, as `left @ adjoint(right)`."""
        u, v = convert(self._u), convert(self._v)
        scaled = u if self._diag_update is None else u * convert(self._diag_update)[..., None, :]
        return (v, scaled) if adjoint else (scaled, v)

    def _capacitance(self, adjoint: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """The small matrix of the Woodbury identity, the base's solution for the left factor, and the right factor."""
        left, right = self._factors(adjoint)
        solved = self._base_operator.solve(left, adjoint)
        return eye(length(left), dtype=self.dtype) + matmul(right, solved, adjoint_a=True), solved, right

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        left, right = self._factors(adjoint)
        return left @ matmul(right, x, adjoint_a=True) + convert(self._base_operator.matmul(x, adjoint))

    def _into(self, rhs: Tensor, adjoint: bool) -> Tensor:
        if self._base_operator.is_non_singular is False:
            return super()._into(rhs, adjoint)
        (small, solved, right), x = self._capacitance(adjoint), convert(self._base_operator.solve(rhs, adjoint))
        return x - solved @ solvers.broadcast_solve(small, matmul(right, x, adjoint_a=True))

    def _diag_part(self) -> Tensor:
        (left, right), base = self._factors(), self._base_operator.diag_part()
        return base + reduce_sum(left[..., : length(base), :] * conj(right[..., : length(base), :]), -1)

    def _determinant(self) -> Tensor:
        if self._base_operator.is_non_singular is False:
            return super()._determinant()
        return self._base_operator.determinant() * solvers.det(self._capacitance()[0])

    def _log_abs_determinant(self) -> Tensor:
        if self._base_operator.is_non_singular is False:
            return super()._log_abs_determinant()
        return self._base_operator.log_abs_determinant() + solvers.logdet(self._capacitance()[0])
