"""Operators that are zero off the main diagonal."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert, to_static
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import debugging
from tensorbrook.lib.creation import zeros_like
from tensorbrook.lib.linalg.operators.base import HINTS, Hint, LinearOperator
from tensorbrook.lib.linalg.operators.structured import (
    Extent,
    Measure,
    Structured,
    common_dtype,
    held,
    log_abs_product,
)
from tensorbrook.lib.math.casts import cast, conj, real
from tensorbrook.lib.math.elementwise import minimum, sqrt
from tensorbrook.lib.math.reductions import reduce_prod
from tensorbrook.ops.linalg.diagonals import as_diagonal
from tensorbrook.ops.trailing import fitted


def _count(value: Any, what: str, rank: int = 0) -> Any:
    """A length, or a shape, as Python numbers if it is known."""
    if not hasattr(value, "as_list") and not (x := convert(value, hint=dtypes.int32)).dtype.is_integer:
        raise TypeError(f"{what} must be integers, got {x.dtype.name}")
    known = to_static(value.as_list() if hasattr(value, "as_list") else value)
    if isinstance(known, Tensor):
        known.shape.assert_has_rank(rank)
        return cast(known, dtypes.int32)
    if isinstance(known, tuple) != bool(rank) or min((*known, 0) if rank else (known,)) < 0:
        raise ValueError(f"{what} must be a {'vector' if rank else 'scalar'} that is not negative, got {known}")
    return known


class _Diagonal(Structured):
    """A square operator that is defined by its `_diag_part`."""

    @abstractmethod
    def _mapped(self, function: Callable[[Tensor], Tensor], **hints: Hint) -> LinearOperator:
        """An operator of this kind, whose diagonal is a function of each element of this one's."""

    def _factors(self, adjoint: bool) -> Tensor:
        return (conj(self._diag_part()) if adjoint else self._diag_part())[..., None]

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._factors(adjoint) * x

    def _into(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return rhs / self._factors(adjoint)

    def _determinant(self) -> Tensor:
        return reduce_prod(self._diag_part(), -1)

    def _log_abs_determinant(self) -> Tensor:
        return log_abs_product(self._diag_part())

    def _to_dense(self) -> Tensor:
        return as_diagonal(self._diag_part())

    def _eigvals(self) -> Tensor:
        return self._diag_part()

    def _singular_values(self) -> Tensor:
        return abs(self._diag_part())

    def _assert_non_singular(self) -> Any:
        return debugging.assert_positive(abs(self._diag_part()), "Singular operator: the diagonal has a zero.")

    def _assert_positive_definite(self) -> Any:
        return debugging.assert_positive(real(self._diag_part()), "The diagonal has a non-positive real part.")

    def _assert_self_adjoint(self) -> Any:
        return debugging.assert_equal(part := self._diag_part(), conj(part), "The diagonal is not real.")

    def _linop_adjoint(self) -> LinearOperator:
        return self._mapped(conj, **self._hints())

    def _linop_inverse(self) -> LinearOperator:
        return self._mapped(lambda x: 1 / x, **self._hints())

    def _linop_cholesky(self) -> LinearOperator:
        return self._mapped(sqrt, **self._hints())

    def _product_with(self, other: LinearOperator) -> LinearOperator:
        if not isinstance(other, _Diagonal):
            return super()._product_with(other)
        hints = {
            hint: (getattr(self, hint) and getattr(other, hint)) or None
            for hint in ("is_non_singular", "is_self_adjoint")
        }
        hints["is_positive_definite"] = (self._can_use_cholesky() and other._can_use_cholesky()) or None
        if isinstance(self, LinearOperatorScaledIdentity) and isinstance(other, LinearOperatorScaledIdentity):
            return self._mapped(lambda x: x * other.multiplier, **hints)
        return LinearOperatorDiag(self.diag_part() * other.diag_part(), name="LinearOperatorDiag", **hints)


class LinearOperatorDiag(_Diagonal):
    """The matrices that have the last axis of `diag` on their main diagonal."""

    def __init__(
        self,
        diag: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorDiag",
    ) -> None:
        self._diag = diag = held(diag, "diag", 1)
        self._define(locals(), diag.dtype, is_square=True, is_self_adjoint=not common_dtype([diag]).is_complex or None)

    @property
    def diag(self) -> Any:
        """The diagonal, as it was given."""
        return self._diag

    def _extent(self, measure: Measure) -> Extent:
        batch, size = measure(self._diag, 1)
        return [batch], size, size

    def _diag_part(self) -> Tensor:
        return convert(self._diag)

    def _mapped(self, function: Callable[[Tensor], Tensor], **hints: Any) -> LinearOperator:
        return LinearOperatorDiag(function(convert(self._diag)), **hints)


class LinearOperatorScaledIdentity(_Diagonal):
    """An identity matrix times each number of `multiplier`. Shapes are checked whatever `assert_proper_shapes` says."""

    def __init__(
        self,
        num_rows: Any,
        multiplier: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorScaledIdentity",
    ) -> None:
        self._size = num_rows = _count(num_rows, "num_rows")
        self._multiplier = multiplier = held(multiplier, "multiplier", 0)
        self._define(
            locals(),
            multiplier.dtype,
            is_square=True,
            is_self_adjoint=not common_dtype([multiplier]).is_complex or None,
        )

    @property
    def multiplier(self) -> Any:
        """The numbers on the diagonals, as they were given."""
        return self._multiplier

    def _extent(self, measure: Measure) -> Extent:
        return measure(self._multiplier, 0), self._size, self._size

    def _diag_part(self) -> Tensor:
        return self._batched(convert(self._multiplier)[..., None], self._size)

    def _mapped(self, function: Callable[[Tensor], Tensor], **hints: Any) -> LinearOperator:
        return LinearOperatorScaledIdentity(self._size, function(convert(self._multiplier)), **hints)


class LinearOperatorIdentity(_Diagonal):
    """Identity matrices. Shapes are checked whatever `assert_proper_shapes` says."""

    def __init__(
        self,
        num_rows: Any,
        batch_shape: Any = None,
        dtype: Any = None,
        is_non_singular: Hint = True,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = True,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorIdentity",
    ) -> None:
        self._size = num_rows = _count(num_rows, "num_rows")
        self._batch = batch_shape = _count(() if batch_shape is None else batch_shape, "batch_shape", 1)
        self._define(locals(), dtype or dtypes.float32, **dict.fromkeys(HINTS, True))

    def _extent(self, measure: Measure) -> Extent:
        return [self._batch], self._size, self._size

    def _diag_part(self) -> Tensor:
        return self._batched(1, self._size)

    def _mapped(self, function: Callable[[Tensor], Tensor], **hints: Any) -> LinearOperator:
        return self

    def _product_with(self, other: LinearOperator) -> LinearOperator:
        return other if self.tensor_rank == 2 else super()._product_with(other)


class LinearOperatorZeros(Structured):
    """Matrices of zeros. Shapes are checked whatever `assert_proper_shapes` says."""

    def __init__(
        self,
        num_rows: Any,
        num_columns: Any = None,
        batch_shape: Any = None,
        dtype: Any = None,
        is_non_singular: Hint = False,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = False,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorZeros",
    ) -> None:
        self._rows = num_rows = _count(num_rows, "num_rows")
        self._columns = num_columns = _count(num_rows if num_columns is None else num_columns, "num_columns")
        self._batch = batch_shape = _count(() if batch_shape is None else batch_shape, "batch_shape", 1)
        self._define(
            locals(),
            dtype or dtypes.float32,
            is_non_singular=False,
            is_positive_definite=False,
            is_self_adjoint=is_square or None,
        )
        if is_square and (self.range_dimension == self.domain_dimension) is False:
            raise ValueError(f"is_square is True, but the shape is {self.shape}")

    def _extent(self, measure: Measure) -> Extent:
        return [self._batch], self._rows, self._columns

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._batched(0, self._columns if adjoint else self._rows, 1) + zeros_like(fitted(x, 1, -2))

    def _diag_part(self) -> Tensor:
        return self._batched(0, minimum(self._rows, self._columns))

    def _eigvals(self) -> Tensor:
        return self._diag_part()

    def _determinant(self) -> Tensor:
        return reduce_prod(self._diag_part(), -1)
