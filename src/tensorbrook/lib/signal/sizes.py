"""Lengths that may be numbers or tensors, and the positions within them."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.creation import get_static_value, range_
from tensorbrook.lib.math.casts import cast
from tensorbrook.ops.statics import Size


def as_size(value: Any, what: str) -> Size:
    """A length as a number if it is known, and otherwise as an int32 scalar."""
    if type(value) is int:
        return value
    tensor = convert(value)
    if not tensor.dtype.is_integer or tensor.ndim not in (0, None):
        raise ValueError(f"{what} must be one integer, got {tensor.type}")
    known = get_static_value(tensor)
    return convert(cast(tensor, dtypes.int32)) if known is None else int(known)


def as_double(value: Any) -> Tensor:
    """Any real numbers as float64. Tables of weights are worked out in that, and rounded once."""
    return convert(cast(convert(value, hint=dtypes.float64), dtypes.float64))


def positions(size: Size) -> Tensor:
    """0, 1, 2 and so on below `size`, as float64."""
    return as_double(range_(size))


def float_dtype(dtype: Any) -> dtypes.DType:
    """The dtype of a table of weights, which must be floating-point."""
    dtype = dtypes.as_dtype(dtype)
    if not dtype.is_floating:
        raise ValueError(f"dtype must be floating-point, got {dtype.name}")
    result: dtypes.DType = dtype
    return result
