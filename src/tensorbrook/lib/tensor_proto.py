"""Tensors as `TensorProto` messages."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.convert import to_array
from tensorbrook.core.dtypes import DType
from tensorbrook.core.tensor import NDArray
from tensorbrook.lib.schema import message_class
from tensorbrook.ops.filling import zeros

# The field that lists each dtype's elements, and what they are viewed as there: bits, or pairs of parts.
_LISTS: dict[DType, tuple[str, DType]] = {
    **{dtype: ("int_val", dtype) for dtype in dtypes.INTEGERS},
    **{dtype: (f"{dtype.name}_val", dtype) for dtype in (dtypes.int64, dtypes.uint32, dtypes.uint64)},
    **dict.fromkeys(dtypes.HALVES, ("half_val", dtypes.uint16)),
    **dict.fromkeys(dtypes.QUARTERS, ("float8_val", dtypes.uint8)),
    dtypes.float32: ("float_val", dtypes.float32),
    dtypes.float64: ("double_val", dtypes.float64),
    dtypes.complex64: ("scomplex_val", dtypes.float32),
    dtypes.complex128: ("dcomplex_val", dtypes.float64),
    dtypes.bool_: ("bool_val", dtypes.bool_),
    dtypes.string: ("string_val", dtypes.string),
}
_AS_BYTES = dtypes.QUARTERS | dtypes.REALS - {dtypes.uint16}  # those for which TensorFlow writes `tensor_content`


def make_tensor_proto(
    values: Any, dtype: Any = None, shape: Any = None, verify_shape: bool = False, allow_broadcast: bool = False
) -> Any:
    """A `TensorProto` of `values`. If `shape` has room for more, the last one stands for the rest.

    With `verify_shape`, the values must have that shape. With `allow_broadcast`, they must fill it or be one value.
    """
    if allow_broadcast and verify_shape:
        raise ValueError("`allow_broadcast` and `verify_shape` cannot both be true")
    if isinstance(values, message_class("TensorProto")):
        return values
    array = to_array(values, None if dtype is None else dtypes.as_dtype(dtype))
    dims = array.shape if shape is None else tuple(map(int, shape))
    size, dtype = math.prod(dims), dtypes.FROM_NUMPY[array.dtype]
    if (verify_shape and dims != array.shape) or (allow_broadcast and array.size not in (1, size)):
        raise TypeError(f"Expected values of shape {dims}, got shape {array.shape}")
    if array.size > size and not allow_broadcast:
        raise ValueError(f"Shape {dims} has room for {size} values, got {array.size}")
    proto = message_class("TensorProto")(dtype=int(dtype), tensor_shape={"dim": [{"size": dim} for dim in dims]})
    if array.size == size > 1 and dtype in _AS_BYTES:
        proto.tensor_content = array.tobytes()
    elif dtype in dtypes.QUARTERS:
        proto.float8_val = array.tobytes()
    else:
        field, listed = _LISTS[dtype]
        getattr(proto, field).extend(array.ravel().view(listed.numpy).tolist())
    return proto


def make_ndarray(tensor: Any) -> NDArray:
    """The array that a `TensorProto` holds."""
    dims, dtype = tuple(dim.size for dim in tensor.tensor_shape.dim), dtypes.as_dtype(tensor.dtype)
    if dtype not in _LISTS:
        raise TypeError(f"A {dtype.name} tensor has no NumPy value")
    if content := tensor.tensor_content:
        return np.frombuffer(content, dtype.numpy).reshape(dims).copy()
    field, listed = _LISTS[dtype]
    values = np.array(list(getattr(tensor, field)), listed.numpy).view(dtype.numpy)
    size = math.prod(dims)
    if values.size == 0 or size == 0:
        return zeros(dims, dtype.numpy)
    if values.size > size:
        raise ValueError(f"A TensorProto of shape {dims} has {values.size} values")
    return np.concatenate([values, values[-1:].repeat(size - values.size)]).reshape(dims)
