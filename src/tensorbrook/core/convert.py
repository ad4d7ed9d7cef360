"""TensorFlow's rules for turning Python and NumPy values into tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.context import local, quiet
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError
from tensorbrook.core.late import late
from tensorbrook.core.tensor import EagerTensor, NDArray, Tensor, wrap
from tensorbrook.core.tensor_shape import TensorShape

_SCALARS = frozenset({bool, int, float, complex, str, bytes})
_INT32 = np.iinfo(np.int32)

# For each kind of value, the kinds of dtype that may be asked for.
_ACCEPTED = {
    "bool": ("bool", "int", "uint", "float"),
    "int": ("int", "uint", "float", "complex"),
    "uint": ("int", "uint", "float", "complex"),
    "float": ("float", "complex"),
    "complex": ("complex",),
    "string": ("string",),
}


def convert(value: Any, dtype: DType | None = None, hint: DType | None = None) -> Tensor:
    """`value` as a tensor. It must take `dtype`; it takes `hint` if it can."""
    if not isinstance(value, Tensor):
        value = _convert_other(value, dtype, hint)
    tensor: Tensor = value
    if dtype is not None and tensor.dtype is not dtype:
        raise ValueError(
            f"A tensor of dtype {dtype.name} was needed, got {tensor.dtype.name}. Convert it with tf.cast."
        )
    return tensor


def _convert_other(value: Any, dtype: DType | None, hint: DType | None) -> Tensor:
    as_tensor: Callable[..., Tensor] | None = getattr(value, "__tf_tensor__", None)
    if as_tensor is not None:
        return as_tensor(dtype, None)
    if isinstance(value, list | tuple) and (first := first_tensor(value)) is not None:
        return _pack(value, dtype or first.dtype)
    if dtype is None and hint is not None:
        try:
            return constant(to_array(value, hint))
        except (TypeError, ValueError):
            pass
    return constant(to_array(value, dtype))


def constant(array: NDArray, name: str | None = None) -> Tensor:
    """A tensor that takes over `array`: a node of the graph being traced, if there is one."""
    tracer = local.context.tracer
    return wrap(array) if tracer is None else tracer.constant(wrap(array), name)


def is_tensor_like(value: Any) -> bool:
    """Whether `value` has a dtype of its own, which conversion will not change."""
    return isinstance(value, Tensor) or hasattr(value, "__tf_tensor__")


def first_tensor(values: list[Any] | tuple[Any, ...]) -> Any:
    """The first tensor or variable in nested lists, or None."""
    if _SCALARS.issuperset(map(type, values)):
        return None
    for value in values:
        if is_tensor_like(value):
            return value
        if isinstance(value, list | tuple) and (found := first_tensor(value)) is not None:
            return found
    return None


def _pack(values: list[Any] | tuple[Any, ...], dtype: DType) -> Tensor:
    """Stack through an op, so that gradients and symbolic elements pass through the list."""
    parts = [convert(value, None if is_tensor_like(value) else dtype) for value in values]
    if all(isinstance(part, EagerTensor) for part in parts):
        parts = [part if part.dtype is dtype else late.cast(part, DstT=dtype) for part in parts]
    return late.pack(parts, axis=0)


def to_array(value: Any, dtype: DType | None = None) -> NDArray:
    """A new array for a value that has no symbolic parts."""
    if isinstance(value, TensorShape):
        if not value.is_fully_defined():
            raise ValueError(f"Cannot convert the partly known shape {value} to a tensor")
        value, dtype = value.as_list(), dtype or (None if value.rank else dtypes.int32)
    if value is None or isinstance(value, Mapping | set):
        raise ValueError(f"Cannot convert a value of type {type(value).__name__} to a tensor")
    from_numpy = hasattr(value, "__array__")
    try:
        array = np.array(value) if not isinstance(value, str | bytes) else np.array(value, object)
    except ValueError as error:
        raise ValueError(f"Cannot convert a sequence that is not rectangular to a tensor: {error}") from None
    if array.dtype.kind in "OSUT":
        return _from_objects(array if from_numpy else np.array(value, object), dtype)
    found = dtypes.as_dtype(array.dtype)
    if dtype is None:
        dtype = found if from_numpy else _default_dtype(value, array, found)
    elif from_numpy and dtype.kind not in ("string", "opaque"):
        if found.is_floating and dtype.is_integer and array.ndim == 0:
            raise _mismatch(value, dtype)
    elif array.size and dtype.kind not in _ACCEPTED[found.kind]:
        raise _mismatch(value, dtype)
    if found.is_complex and not dtype.is_complex:
        array = array.real
    converted: NDArray = quiet().run(np.asarray, array, dtype.numpy, "C")
    return converted


def _default_dtype(value: Any, array: NDArray, found: DType) -> DType:
    """Python's numbers narrow to 32 bits. NumPy's, inside a list, keep their type."""
    while isinstance(value, list | tuple | range) and len(value):
        value = value[0]
    if hasattr(value, "dtype"):
        first = dtypes.as_dtype(value.dtype)
        return first if first.kind == found.kind and not isinstance(value, np.ndarray) else found
    if found.is_floating:
        return dtypes.float32
    if found is dtypes.int64 and _INT32.min <= array.min() and array.max() <= _INT32.max:
        return dtypes.int32
    return found


def _from_objects(array: NDArray, dtype: DType | None) -> NDArray:
    items = array.ravel().tolist()
    if all(isinstance(item, str | bytes) for item in items):
        if dtype not in (None, dtypes.string):
            raise _mismatch(array, dtype)
        strings = np.empty(len(items), object)
        strings[:] = [item.encode() if isinstance(item, str) else bytes(item) for item in items]
        return strings.reshape(array.shape)
    if dtype is not None and dtype.is_floating and all(isinstance(item, int | float) for item in items):
        return array.astype(np.float64).astype(dtype.numpy)
    kinds = ", ".join(sorted({type(item).__name__ for item in items}))
    raise ValueError(f"Cannot convert to a tensor: elements must be all strings, or all numbers in range, got {kinds}")


def _mismatch(value: Any, dtype: DType) -> TypeError:
    text = repr(value)
    return TypeError(f"Cannot convert {text if len(text) < 80 else text[:77] + '...'} to dtype {dtype.name}")


def to_static(value: Any) -> Any:
    """A shape, axis or permutation as an int or nested tuples of ints; or as a tensor, if it has symbolic parts."""
    if type(value) is int:
        return value
    if isinstance(value, list | tuple):
        items = tuple([item if type(item) is int else to_static(item) for item in value])
        return items if first_tensor(items) is None else convert(value)
    tensor = convert(value) if is_tensor_like(value) else wrap(to_array(value))
    if not tensor.dtype.is_integer and tensor.dims != (0,):
        raise DTypeError(f"shapes, axes and sizes must be integers, got {tensor.dtype.name}")
    return as_tuples(tensor.array) if isinstance(tensor, EagerTensor) else tensor


def as_tuples(array: NDArray) -> Any:
    """An array's elements as nested tuples."""
    if array.ndim > 1:
        return tuple(as_tuples(row) for row in array)
    return tuple(array.tolist()) if array.ndim else array.item()
