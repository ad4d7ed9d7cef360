"""NumPy's rules for the dtype of a result, and conversion by them."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook.core import dtypes, nest
from tensorbrook.core.convert import constant, convert, first_tensor, is_tensor_like
from tensorbrook.core.dtypes import DType
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.math.casts import cast


class Preference:
    """What `experimental_enable_numpy_behavior` was told."""

    float32 = False


def _promotable(value: Any) -> Any:
    """What NumPy promotes in place of `value`. A Python number stays, since it yields to the dtype of an array."""
    if isinstance(value, DType):
        return value.numpy
    if is_tensor_like(value):
        return dtypes.as_dtype((value if hasattr(value, "dtype") else convert(value)).dtype).numpy
    if Preference.float32 and type(value) in (float, complex):
        return np.float32 if type(value) is float else np.complex64
    return value if isinstance(value, int | float | complex | type | np.dtype) else np.asarray(value).dtype


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype that NumPy gives to a result of these operands."""
    return dtypes.as_dtype(np.result_type(*map(_promotable, nest.flatten(arrays_and_dtypes) or [float])))


def promote_types(type1: Any, type2: Any) -> np.dtype[Any]:
    """The smallest dtype that holds the values of two others."""
    return np.promote_types(as_dtype(type1).numpy, as_dtype(type2).numpy)


def as_dtype(dtype: Any) -> DType:
    """A dtype as NumPy reads it, so that `float` and `int` have 64 bits."""
    return dtype if isinstance(dtype, DType) else dtypes.as_dtype(np.dtype(dtype))


def finfo(dtype: Any) -> Any:
    """The limits of a floating-point dtype."""
    return np.finfo(as_dtype(dtype).numpy)


def asarray(a: Any, dtype: Any = None) -> Tensor:
    """`a` as a tensor, cast if need be. Python's numbers have 64 bits."""
    wanted = result_type(a) if dtype is None else as_dtype(dtype)
    if is_tensor_like(a):
        return convert(cast(convert(a), wanted))
    if isinstance(a, list | tuple) and first_tensor(a) is not None:
        return convert([asarray(item, wanted) for item in a])
    return convert(a) if wanted is dtypes.string else constant(np.asarray(a).astype(wanted.numpy, "C"))


def promoted(*values: Any) -> list[Tensor]:
    """The values as tensors of one dtype."""
    dtype = result_type(*values)
    return [asarray(value, dtype) for value in values]


def inexact(value: Any) -> Tensor:
    """`value` as a tensor, of floats if it has integers or bools."""
    x = asarray(value)
    return x if x.dtype in dtypes.INEXACT else asarray(x, result_type(1.0))
