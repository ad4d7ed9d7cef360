"""Operators that convolve, which they do by Fourier transforms."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.lib import arrays, debugging
from tensorbrook.lib.linalg.operators.base import Hint, LinearOperator
from tensorbrook.lib.linalg.operators.structured import (
    Extent,
    Measure,
    Structured,
    common_dtype,
    held,
    log_abs_product,
    size_of,
    with_last,
)
from tensorbrook.lib.math.casts import cast, conj, imag, real
from tensorbrook.lib.math.elementwise import multiply, realdiv
from tensorbrook.lib.math.reductions import reduce_mean, reduce_prod
from tensorbrook.ops.fourier import COMPLEX_OF, FFT, IFFT
from tensorbrook.ops.framing import frames
from tensorbrook.ops.matmul import swap_last_axes
from tensorbrook.ops.trailing import fitted, length


def _complex(x: Any) -> Tensor:
    tensor = convert(x)
    return convert(cast(tensor, COMPLEX_OF.get(tensor.dtype.real_dtype, dtypes.complex64)))


class _Circulant(Structured):
    """Convolution on a grid that wraps round, whose points are the rows in row-major order.

    With a real `input_output_dtype` the spectrum must be Hermitian, as the imaginary parts of results are dropped.
    """

    block_depth: ClassVar[int]
    _spectrum: Any

    @property
    def spectrum(self) -> Any:
        """The Fourier transform of the kernel, as it was given."""
        return self._spectrum

    @property
    def block_shape(self) -> TensorShape:
        """The static shape of the grid."""
        return TensorShape(self._spectrum.shape[-self.block_depth :])

    def block_shape_tensor(self) -> Tensor:
        """The shape of the grid, as a tensor."""
        return arrays.shape(self._spectrum)[-self.block_depth :]

    def convolution_kernel(self, name: str = "convolution_kernel") -> Tensor:
        """The kernel, in the shape of the spectrum."""
        return convert(cast(IFFT[self.block_depth](_complex(self._spectrum)), self.dtype))

    def assert_hermitian_spectrum(self, name: str = "assert_hermitian_spectrum") -> Any:
        """Raise unless the kernel is real, up to rounding."""
        parts = imag(IFFT[self.block_depth](_complex(self._spectrum)))
        limit = cast(size_of(self, -1), parts.dtype) * float(dtypes.finfo(parts.dtype).eps)
        return debugging.assert_less(abs(parts), limit, "Spectrum was not Hermitian")

    def _facts(self) -> dict[str, Any]:
        return {"is_square": True, "is_self_adjoint": not common_dtype([self._spectrum]).is_complex or None}

    def _extent(self, measure: Measure) -> Extent:
        batch, *sizes = measure(self._spectrum, self.block_depth)
        return [batch], math.prod(sizes), math.prod(sizes)

    def _filtered(self, x: Tensor, combine: Callable[[Tensor, Tensor], Tensor], adjoint: bool) -> Tensor:
        depth, columns = self.block_depth, _complex(swap_last_axes(x))
        spectrum = arrays.expand_dims(cast(self._spectrum, columns.dtype), -depth - 1)
        grids = FFT[depth](with_last(columns, 1, *(length(spectrum, axis) for axis in range(-depth, 0))))
        result = IFFT[depth](combine(grids, conj(spectrum) if adjoint else spectrum))
        return convert(cast(swap_last_axes(with_last(result, depth, size_of(self, -1))), self.dtype))

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._filtered(x, multiply, adjoint)

    def _into(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return self._filtered(rhs, realdiv, adjoint)

    def _eigvals(self) -> Tensor:
        return with_last(_complex(self._spectrum), self.block_depth, size_of(self, -1))

    def _singular_values(self) -> Tensor:
        return abs(self._eigvals())

    def _diag_part(self) -> Tensor:
        return self._batched(cast(reduce_mean(self._eigvals(), -1, True), self.dtype), size_of(self, -1))

    def _determinant(self) -> Tensor:
        return convert(cast(reduce_prod(self._eigvals(), -1), self.dtype))

    def _log_abs_determinant(self) -> Tensor:
        return convert(cast(log_abs_product(self._eigvals()), self.dtype))

    def _assert_non_singular(self) -> Any:
        return debugging.assert_positive(self._singular_values(), "Singular operator: the spectrum has a zero.")

    def _assert_positive_definite(self) -> Any:
        return debugging.assert_positive(real(self._eigvals()), "The spectrum has a non-positive real part.")

    def _assert_self_adjoint(self) -> Any:
        return debugging.assert_equal(values := self._eigvals(), conj(values), "The spectrum is not real.")

    def _linop_adjoint(self) -> LinearOperator:
        return self._remade(spectrum=conj(self._spectrum))

    def _linop_inverse(self) -> LinearOperator:
        return self._remade(spectrum=1 / convert(self._spectrum))


class LinearOperatorCirculant(_Circulant):
    """Circular convolution over the last axis of `spectrum`, which is the kernel's Fourier transform."""

    block_depth = 1

    def __init__(
        self,
        spectrum: Any,
        input_output_dtype: Any = dtypes.complex64,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str = "LinearOperatorCirculant",
    ) -> None:
        self._spectrum = spectrum = held(spectrum, "spectrum", self.block_depth)
        self._define(locals(), input_output_dtype, **self._facts())


class LinearOperatorCirculant2D(_Circulant):
    """Circular convolution over the last two axes of `spectrum`, which is the kernel's Fourier transform."""

    block_depth = 2

    def __init__(
        self,
        spectrum: Any,
        input_output_dtype: Any = dtypes.complex64,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str = "LinearOperatorCirculant2D",
    ) -> None:
        self._spectrum = spectrum = held(spectrum, "spectrum", self.block_depth)
        self._define(locals(), input_output_dtype, **self._facts())


class LinearOperatorCirculant3D(_Circulant):
    """Circular convolution over the last three axes of `spectrum`, which is the kernel's Fourier transform."""

    block_depth = 3

    def __init__(
        self,
        spectrum: Any,
        input_output_dtype: Any = dtypes.complex64,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str = "LinearOperatorCirculant3D",
    ) -> None:
        self._spectrum = spectrum = held(spectrum, "spectrum", self.block_depth)
        self._define(locals(), input_output_dtype, **self._facts())


class LinearOperatorToeplitz(Structured):
    """Square matrices that are constant along each diagonal, from their first column and `row[1:]`."""

    def __init__(
        self,
        col: Any,
        row: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorToeplitz",
    ) -> None:
        self._col, self._row = col, row = held(col, "col", 1), held(row, "row", 1)
        col.shape[-1:].assert_is_compatible_with(row.shape[-1:])
        self._define(locals(), common_dtype([col, row]), is_square=True)

    @property
    def col(self) -> Any:
        """The first column, as it was given."""
        return self._col

    @property
    def row(self) -> Any:
        """The first row, as it was given."""
        return self._row

    def _extent(self, measure: Measure) -> Extent:
        batch, size = measure(self._col, 1)
        return [batch, measure(self._row, 1)[0]], size, size

    def _line(self) -> Tensor:
        """The element of each diagonal, from the top right corner to the bottom left one."""
        col, row = (self._batched(x, size_of(self, -1)) for x in (self._col, self._row))
        return arrays.concat([row[..., :0:-1], col], -1)

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        size, line = size_of(self, -1), conj(self._line()[..., ::-1]) if adjoint else self._line()
        kernel, columns = (FFT[1](fitted(_complex(y), 2 * size)) for y in (line[..., None, :], swap_last_axes(x)))
        return convert(cast(swap_last_axes(IFFT[1](kernel * columns)[..., size - 1 : 2 * size - 1]), self.dtype))

    def _to_dense(self) -> Tensor:
        return frames(self._line(), size_of(self, -1), 1)[..., ::-1]

    def _diag_part(self) -> Tensor:
        return self._batched(convert(self._col)[..., :1], size_of(self, -1))
