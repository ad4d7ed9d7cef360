"""Making arrays and rearranging them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, creation, indexing
from tensorbrook.lib.numpy.promotion import as_dtype, asarray, promoted, result_type


def as_shape(shape: Any) -> Tensor:
    """A shape, which may be given as one number."""
    return arrays.reshape(asarray(shape, dtypes.int64), [-1])


def array(val: Any, dtype: Any = None, copy: bool = True, ndmin: int = 0) -> Tensor:
    """`val` as a tensor with at least `ndmin` axes. Tensors never change, so a copy is the same as the original."""
    x = asarray(val, dtype)
    for _ in range(ndmin and ndmin - len(x.shape)):
        x = arrays.expand_dims(x, 0)
    return x


def copy(a: Any) -> Tensor:
    """`a` as a tensor."""
    return asarray(a)


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    """`fill_value`, broadcast to a shape."""
    return arrays.broadcast_to(asarray(fill_value, dtype), as_shape(shape))


def zeros(shape: Any, dtype: Any = float) -> Tensor:
    """Zeros."""
    return creation.zeros(as_shape(shape), as_dtype(dtype))


def ones(shape: Any, dtype: Any = float) -> Tensor:
    """Ones."""
    return creation.ones(as_shape(shape), as_dtype(dtype))


def zeros_like(a: Any, dtype: Any = None) -> Tensor:
    """Zeros in the shape of `a`."""
    return creation.zeros_like(asarray(a, dtype))


def ones_like(a: Any, dtype: Any = None) -> Tensor:
    """Ones in the shape of `a`."""
    return creation.ones_like(asarray(a, dtype))


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Tensor:
    """The numbers from `start`, or from 0 if it is the only bound, up to but not including the other bound."""
    start, stop, step = promoted(*((0, start) if stop is None else (start, stop)), step)
    if creation.get_static_value(step) == 0:
        raise ValueError("`step` cannot be 0")
    stop = indexing.where((stop > start) == (step > 0), stop, start)  # NumPy's range is empty where tf.range raises
    return asarray(creation.range_(start, stop, step), dtype)


def expand_dims(a: Any, axis: int) -> Tensor:
    """`a` with a new axis of length 1."""
    return arrays.expand_dims(asarray(a), axis)


def squeeze(a: Any, axis: Any = None) -> Tensor:
    """`a` without some or all of its axes of length 1."""
    return arrays.squeeze(asarray(a), axis)


def reshape(a: Any, newshape: Any, order: str = "C") -> Tensor:
    """The elements of `a` in another shape, counting along the last axis first ("C") or the first ("F")."""
    if order not in ("C", "F"):
        raise ValueError(f'`order` must be "C" or "F", got {order!r}')
    if order == "F":
        return transpose(reshape(transpose(a), as_shape(newshape)[::-1]))
    return arrays.reshape(asarray(a), as_shape(newshape))


def ravel(a: Any) -> Tensor:
    """The elements of `a` as a vector."""
    return reshape(a, -1)


def transpose(a: Any, axes: Any = None) -> Tensor:
    """`a` with its axes in another order, by default the reverse."""
    return arrays.transpose(asarray(a), axes)


def stack(arrays: Sequence[Any], axis: int = 0) -> Tensor:
    """Arrays of one shape, along a new axis."""
    return concatenate([expand_dims(x, axis) for x in promoted(*arrays)], axis)


def concatenate(arys: Sequence[Any], axis: int | None = 0) -> Tensor:
    """Arrays joined along an axis or, with none, flattened and joined."""
    parts = promoted(*arys)
    return arrays.concat([ravel(x) for x in parts], 0) if axis is None else arrays.concat(parts, axis)


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    """`x` where the condition holds and else `y`; or, without them, a vector of indices for each axis."""
    if (x is None) != (y is None):
        raise ValueError("Give both `x` and `y`, or neither")
    mask = asarray(condition, bool)
    if x is None:
        return arrays.unstack(indexing.where(mask), axis=1)
    x, y = promoted(x, y)
    return indexing.where(mask, x, y)


def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Tensor:
    """Each element from the first choice whose condition holds there, or else from `default`."""
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError(
            f"select needs as many conditions as choices, and some, got {len(condlist)} and {len(choicelist)}"
        )
    result = asarray(default, result_type(default, *choicelist))
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = convert(where(condition, choice, result))
    return result
