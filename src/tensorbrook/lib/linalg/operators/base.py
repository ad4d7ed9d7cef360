"""`LinearOperator`: the checks of arguments, and dense ways to do whatever a subclass has no better way for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.overloads import NotDenseError
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_shape import Dimension, TensorShape
from tensorbrook.lib import arrays, debugging
from tensorbrook.lib.creation import eye
from tensorbrook.lib.linalg import decompositions, solvers
from tensorbrook.lib.linalg.diagonals import diag_part
from tensorbrook.lib.math.casts import real
from tensorbrook.lib.math.reductions import reduce_max, reduce_min, reduce_sum
from tensorbrook.lib.module import Module
from tensorbrook.ops.linalg.matrices import adj

# What the user has promised of an operator: True, False, or None for nothing. Hints are trusted, and never checked.
Hint: TypeAlias = bool | None
HINTS = ("is_non_singular", "is_self_adjoint", "is_positive_definite", "is_square")

# The built-in subclasses, by the ends of their names, for the methods here that return one.
KINDS: dict[str, Callable[..., LinearOperator]] = {}


def implied(hint: Hint, condition: Any, message: str, value: bool = True) -> Hint:
    """The hint, which `condition` settles as `value`."""
    if condition and hint is not None and bool(hint) is not value:
        raise ValueError(message)
    return value if condition else hint


class LinearOperator(Module, ABC):
    """A batch of matrices of shape `[..., range_dimension, domain_dimension]`, which need not be stored as such.

    A subclass defines `_shape`, `_matmul` and, if the shape may be unknown, `_shape_tensor`. It may define a quicker
    `_solve`, `_determinant` and so on: each public method checks its arguments and calls the one with an underscore.
    """

    def __init__(
        self,
        dtype: Any,
        graph_parents: Any = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self._name = name or type(self).__name__  # unlike a module's, it may be any text
        self._dtype: dtypes.DType = dtype and dtypes.as_dtype(dtype)
        self._graph_parents, self._parameters = list(graph_parents or ()), parameters or {}
        self._is_self_adjoint, self._is_positive_definite = is_self_adjoint, is_positive_definite
        self._is_non_singular = implied(is_non_singular, is_positive_definite, "A positive definite matrix is regular")
        self._is_square = implied(
            is_square, self._is_non_singular or is_self_adjoint, "A non-singular or self-adjoint matrix is square"
        )

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        raise NotDenseError(self, "Call its to_dense().")

    @property
    def dtype(self) -> dtypes.DType:
        """The type of the elements."""
        return self._dtype

    @property
    def parameters(self) -> dict[str, Any]:
        """The arguments with which the operator was made."""
        return dict(self._parameters)

    @property
    def graph_parents(self) -> list[Any]:
        """What was given as such."""
        return self._graph_parents

    @property
    def is_non_singular(self) -> Hint:
        """Whether the operator is said to have an inverse."""
        return self._is_non_singular

    @property
    def is_self_adjoint(self) -> Hint:
        """Whether the operator is said to equal its adjoint."""
        return self._is_self_adjoint

    @property
    def is_positive_definite(self) -> Hint:
        """Whether `adjoint(x) @ A @ x` is said to have a positive real part for every x but 0."""
        return self._is_positive_definite

    @property
    def is_square(self) -> Hint:
        """Whether the operator is said, or seen, to be square."""
        seen: Hint = self.domain_dimension == self.range_dimension
        if seen and self._is_square is False:
            raise ValueError(f"is_square is False, but the shape is {self.shape}")
        return seen if self._is_square is None else self._is_square

    @property
    def shape(self) -> TensorShape:
        """The static shape."""
        return self._shape()

    @property
    def batch_shape(self) -> TensorShape:
        """The static shape without its last two axes."""
        return TensorShape(self.shape[:-2])

    @property
    def tensor_rank(self) -> int | None:
        """The number of axes, if known."""
        return self.shape.rank

    @property
    def domain_dimension(self) -> Dimension:
        """The number of columns, as far as it is known."""
        return Dimension(self.shape[-1])

    @property
    def range_dimension(self) -> Dimension:
        """The number of rows, as far as it is known."""
        return Dimension(self.shape[-2])

    def shape_tensor(self, name: str = "shape_tensor") -> Tensor:
        """The shape, as a tensor."""
        shape = self.shape
        return convert(shape.as_list(), dtypes.int32) if shape.is_fully_defined() else self._shape_tensor()

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        """The shape without its last two axes, as a tensor."""
        return self.shape_tensor()[:-2]

    def tensor_rank_tensor(self, name: str = "tensor_rank_tensor") -> Tensor:
        """The number of axes, as a tensor."""
        return arrays.size(self.shape_tensor())

    def domain_dimension_tensor(self, name: str = "domain_dimension_tensor") -> Tensor:
        """The number of columns, as a tensor."""
        return self.shape_tensor()[-1]

    def range_dimension_tensor(self, name: str = "range_dimension_tensor") -> Tensor:
        """The number of rows, as a tensor."""
        return self.shape_tensor()[-2]

    def matmul(self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul") -> Any:
        """`A @ x`, where either may first be made adjoint. If x is an operator, so is the result."""
        x = self._argument(x, -2 if adjoint else -1, -1 if adjoint_arg else -2)
        if isinstance(x, LinearOperator):
            return (self.H if adjoint else self)._product_with(x.H if adjoint_arg else x)
        return self._matmul(x, adjoint=adjoint, adjoint_arg=adjoint_arg)

    def __matmul__(self, other: Any) -> Any:
        return self.matmul(other)

    def matvec(self, x: Any, adjoint: bool = False, name: str = "matvec") -> Any:
        """`A @ x` for vectors x."""
        return self._matvec(self._argument(x, -2 if adjoint else -1, -1), adjoint=adjoint)

    def solve(self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve") -> Any:
        """The x for which `A @ x` is `rhs`, where either may first be made adjoint. If rhs is an operator, so is x."""
        if self.is_non_singular is False or self.is_square is False:
            raise NotImplementedError("An operator that is singular or not square has no exact solutions")
        rhs = self._argument(rhs, -1 if adjoint else -2, -1 if adjoint_arg else -2)
        if isinstance(rhs, LinearOperator):
            return self.inverse().matmul(rhs, adjoint, adjoint_arg)
        return self._solve(rhs, adjoint=adjoint, adjoint_arg=adjoint_arg)

    def solvevec(self, rhs: Any, adjoint: bool = False, name: str = "solve") -> Any:
        """`solve` for vectors."""
        return self._solvevec(self._argument(rhs, -1 if adjoint else -2, -1), adjoint=adjoint)

    def determinant(self, name: str = "det") -> Tensor:
        """The determinant of each matrix."""
        self._require_square()
        return self._determinant()

    def log_abs_determinant(self, name: str = "log_abs_det") -> Tensor:
        """The logarithm of the magnitude of each determinant."""
        self._require_square()
        return self._log_abs_determinant()

    def adjoint(self, name: str = "adjoint") -> LinearOperator:
        """The conjugate transpose, as an operator."""
        return self if self.is_self_adjoint else self._linop_adjoint()

    @property
    def H(self) -> LinearOperator:
        """The conjugate transpose, as an operator."""
        return self.adjoint()

    def inverse(self, name: str = "inverse") -> LinearOperator:
        """The inverse, as an operator."""
        if self.is_non_singular is False or self.is_square is False:
            raise ValueError("An operator that is singular or not square has no inverse")
        return self._linop_inverse()

    def cholesky(self, name: str = "cholesky") -> LinearOperator:
        """The lower Cholesky factor, as an operator."""
        if not self._can_use_cholesky():
            raise ValueError("Only an operator that is self-adjoint and positive definite has a Cholesky factor")
        return self._linop_cholesky()

    def to_dense(self, name: str = "to_dense") -> Tensor:
        """The matrices, as a tensor."""
        return self._to_dense()

    def diag_part(self, name: str = "diag_part") -> Tensor:
        """The main diagonal of each matrix."""
        return self._diag_part()

    def trace(self, name: str = "trace") -> Tensor:
        """The sum of the main diagonal of each matrix."""
        return self._trace()

    def add_to_tensor(self, x: Any, name: str = "add_to_tensor") -> Tensor:
        """`A + x`."""
        return self._add_to_tensor(self._typed(convert(x)))

    def eigvals(self, name: str = "eigvals") -> Tensor:
        """The eigenvalues of a self-adjoint operator, in no set order."""
        if not self.is_self_adjoint:
            raise NotImplementedError("eigvals needs an operator that is self-adjoint")
        return self._eigvals()

    def cond(self, name: str = "cond") -> Tensor:
        """The largest singular value over the smallest."""
        return self._cond()

    def assert_non_singular(self, name: str = "assert_non_singular") -> Any:
        """Raise unless each matrix has an inverse."""
        return self._assert_non_singular()

    def assert_positive_definite(self, name: str = "assert_positive_definite") -> Any:
        """Raise unless each matrix is positive definite."""
        return self._assert_positive_definite()

    def assert_self_adjoint(self, name: str = "assert_self_adjoint") -> Any:
        """Raise unless each matrix is exactly its adjoint."""
        return self._assert_self_adjoint()

    def _typed(self, x: Any) -> Any:
        if x.dtype != self.dtype:
            raise TypeError(f"The argument must have the operator's dtype, {self.dtype.name}; got {x.dtype.name}")
        return x

    def _argument(self, x: Any, own_axis: int, axis: int) -> Any:
        x = self._typed(x if isinstance(x, LinearOperator) else convert(x))
        if not Dimension(self.shape[own_axis]).is_compatible_with(x.shape.with_rank_at_least(-axis)[axis]):
            raise ValueError(f"An operator of shape {self.shape} is incompatible with an argument of shape {x.shape}")
        return x

    def _require_square(self) -> None:
        if self.is_square is False:
            raise NotImplementedError(f"An operator that is not square has no determinant, got shape {self.shape}")

    def _can_use_cholesky(self) -> bool:
        return bool(self.is_self_adjoint and self.is_positive_definite)

    def _hints(self) -> dict[str, Hint]:
        return {hint: getattr(self, hint) for hint in HINTS}

    @abstractmethod
    def _shape(self) -> TensorShape: ...

    @abstractmethod
    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor: ...

    def _shape_tensor(self) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has a shape that is not all known, and no _shape_tensor")

    def _matvec(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return arrays.squeeze(self.matmul(arrays.expand_dims(x, -1), adjoint=adjoint), -1)

    def _solvevec(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        return arrays.squeeze(self.solve(arrays.expand_dims(rhs, -1), adjoint=adjoint), -1)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        rhs = adj(rhs) if adjoint_arg else rhs
        if self._can_use_cholesky():
            return solvers.cholesky_solve(decompositions.cholesky(self.to_dense()), rhs)
        return solvers.broadcast_solve(self.to_dense(), rhs, adjoint)

    def _determinant(self) -> Tensor:
        return solvers.det(self.to_dense())

    def _log_abs_determinant(self) -> Tensor:
        return solvers.logdet(self.to_dense())

    def _to_dense(self) -> Tensor:
        return convert(self.matmul(eye(self.domain_dimension_tensor(), None, self.batch_shape_tensor(), self.dtype)))

    def _diag_part(self) -> Tensor:
        return diag_part(self.to_dense())

    def _trace(self) -> Tensor:
        return reduce_sum(self.diag_part(), -1)

    def _add_to_tensor(self, x: Tensor) -> Tensor:
        return self.to_dense() + x

    def _eigvals(self) -> Tensor:
        return decompositions.eigvalsh(self.to_dense())

    def _singular_values(self) -> Tensor:
        """In any order."""
        return abs(self._eigvals()) if self.is_self_adjoint else decompositions.svd(self.to_dense(), compute_uv=False)

    def _cond(self) -> Tensor:
        values = self._singular_values()
        return reduce_max(values, -1) / reduce_min(values, -1)

    def _assert_non_singular(self) -> Any:
        limit = 1 / (max(100, self.shape[-1] or 0) * float(dtypes.finfo(self.dtype.real_dtype).eps))
        return debugging.assert_less(self.cond(), limit, "Singular matrix up to precision epsilon.")

    def _assert_positive_definite(self) -> Any:
        pivots = diag_part(decompositions.cholesky((dense := self.to_dense()) + adj(dense)))
        return debugging.assert_positive(real(pivots), "Matrix was not positive definite.")

    def _assert_self_adjoint(self) -> Any:
        return debugging.assert_equal(dense := self.to_dense(), adj(dense), "Matrix was not equal to its adjoint.")

    def _product_with(self, other: LinearOperator) -> LinearOperator:
        return KINDS["Composition"]([self, other])

    def _linop_adjoint(self) -> LinearOperator:
        return KINDS["Adjoint"](self)

    def _linop_inverse(self) -> LinearOperator:
        return KINDS["Inversion"](self)

    def _linop_cholesky(self) -> LinearOperator:
        factor = decompositions.cholesky(self.to_dense())
        return KINDS["LowerTriangular"](factor, is_non_singular=True, is_self_adjoint=False)
