"""Norms, and clipping by value or by norm."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.indexed_slices import IndexedSlices
from tensorbrook.core.late import late
from tensorbrook.core.overloads import unary_elementwise
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.math.arithmetic import abs_, add_n
from tensorbrook.lib.math.casts import cast, conj, real
from tensorbrook.lib.math.elementwise import maximum, minimum, multiply, pow_, rsqrt, sqrt
from tensorbrook.lib.math.reductions import reduce_max, reduce_sum
from tensorbrook.lib.naming import names_result
from tensorbrook.ops.comparison import select


def _sum_of_squares(x: Tensor, axis: Any = None, keepdims: bool = False) -> Tensor:
    return reduce_sum(real(x * conj(x)), axis, keepdims)


def _root(squares: Tensor, name: str | None = None) -> Tensor:
    """The square root, with a gradient of 0 at 0, so that the norm of zeros does not train into NaN."""
    return select(squares == 0, 0, sqrt(squares), name=name)


def _values(t: Any) -> Tensor:
    return convert(t.values if isinstance(t, IndexedSlices) else t)


def _with_values(t: Any, values: Tensor) -> Tensor | IndexedSlices:
    return IndexedSlices(values, t.indices, t.dense_shape) if isinstance(t, IndexedSlices) else values


@names_result
def reduce_euclidean_norm(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The square root of the sum of squared magnitudes along `axis`."""
    x = convert(input_tensor)
    wide = dtypes.float64 if x.dtype.is_integer else dtypes.float32 if x.dtype in dtypes.HALVES else x.dtype
    result: Tensor = cast(_root(_sum_of_squares(cast(x, wide), axis, keepdims), name), x.dtype)
    return result


def _spectral_norm(x: Tensor, axis: Sequence[int], keepdims: bool, name: str | None) -> Tensor:
    """The largest singular value."""
    every = late.range_(0, late.rank(x), 1)
    row, column = every[axis[0]], every[axis[1]]
    first, second = minimum(row, column), maximum(row, column)
    others = late.concat([every[:first], every[first + 1 : second], every[second + 1 :]], 0)
    values = late.svd(late.transpose(x, late.concat([others, [row, column]], 0)), compute_uv=False)
    largest = reduce_sum(real(values[..., :1]), -1, name=None if keepdims else name)
    return late.expand_dims(late.expand_dims(largest, first), second, name=name) if keepdims else largest


def norm(
    tensor: Any, ord: Any = "euclidean", axis: Any = None, keepdims: bool | None = None, name: str | None = None
) -> Tensor:
    """The norm of all the elements, of the vectors along one axis, or of the matrices along a tuple of two.

    For vectors `ord` is "euclidean" or any positive number. For matrices it is "euclidean", "fro", 1, 2 or infinity.
    """
    x, keep = convert(tensor), bool(keepdims)
    of_matrices = isinstance(axis, tuple | list) and len(axis) == 2
    if not (axis is None or isinstance(axis, int) or (of_matrices and axis[0] != axis[1])):
        raise ValueError(f"axis must be None, an integer or two different integers, got {axis}")
    if x.dtype not in dtypes.INEXACT:
        raise ValueError(f"A norm needs floating-point or complex numbers, got {x.dtype.name}")
    if ord == "euclidean" or ord == ("fro" if of_matrices else 2):
        return reduce_euclidean_norm(x, axis, keep, name)
    if of_matrices and ord == 2:
        return _spectral_norm(x, axis, keep, name)
    if isinstance(ord, str) or ord <= 0 or (of_matrices and ord not in (1, math.inf)):
        raise ValueError(f"There is no {'matrix' if of_matrices else 'vector'} norm of order {ord!r}")
    if of_matrices:
        result = reduce_max(reduce_sum(abs_(x), axis[0 if ord == 1 else 1], keepdims=True), axis, keep, name)
    elif ord in (1, math.inf):
        result = (reduce_sum if ord == 1 else reduce_max)(abs_(x), axis, keep, name)
    else:
        result = pow_(reduce_sum(abs_(x) ** ord, axis, keep), 1 / ord, name)
    return convert(cast(result, x.dtype))


def l2_normalize(x: Any, axis: Any = None, epsilon: Any = 1e-12, name: str | None = None, dim: Any = None) -> Tensor:
    """x over its Euclidean norm along `axis`, or over sqrt(epsilon) if that is larger. `dim` is the old `axis`."""
    if axis is not None and dim is not None:
        raise ValueError("Give `axis` or `dim`, not both")
    x = convert(x)
    squares = _sum_of_squares(x, axis if dim is None else dim, keepdims=True)
    return multiply(x, cast(rsqrt(maximum(squares, epsilon)), x.dtype), name)


def global_norm(t_list: Sequence[Any], name: str | None = None) -> Tensor:
    """The Euclidean norm of all the tensors and IndexedSlices together. Any None is skipped."""
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError(f"t_list must be a sequence of tensors, got {type(t_list).__name__}")
    return sqrt(add_n([_sum_of_squares(_values(t)) for t in t_list if t is not None] or [0.0]), name)


@unary_elementwise
def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Tensor | IndexedSlices:
    """`t` with each element brought within the bounds, which must broadcast to its shape."""
    values = _values(t)
    clipped = maximum(minimum(values, clip_value_max), clip_value_min, name)
    return _with_values(t, _shaped_like(values, convert(clipped)))


def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Tensor | IndexedSlices:
    """`t`, scaled down where its Euclidean norm along `axes` is above `clip_norm`."""
    values = _values(t)
    scale = _scale_to_fit(reduce_euclidean_norm(values, axes, keepdims=True), clip_norm)
    return _with_values(t, _shaped_like(values, multiply(values, scale, name)))


def _scale_to_fit(size: Tensor, limit: Any) -> Tensor:
    return select(size < limit, 1, limit / maximum(size, limit))


def _shaped_like(values: Tensor, clipped: Tensor) -> Tensor:
    if not shapes.compatible(values.dims, clipped.dims):
        raise ValueError(f"The bounds must broadcast to the shape {values.shape}, but they make it {clipped.shape}")
    return clipped


def clip_by_global_norm(
    t_list: Sequence[Any], clip_norm: Any, use_norm: Any = None, name: str | None = None
) -> tuple[list[Any], Any]:
    """The tensors, scaled alike so that their global norm is at most `clip_norm`, and that norm before scaling.

    `use_norm` gives the norm if it is already known. If it is not finite, every element becomes NaN.
    """
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError(f"t_list must be a sequence of tensors, got {type(t_list).__name__}")
    total = global_norm(t_list, name) if use_norm is None else convert(use_norm)
    scale = _scale_to_fit(total, clip_norm) + (total - total)
    return [None if t is None else _with_values(t, _values(t) * cast(scale, _values(t).dtype)) for t in t_list], total
