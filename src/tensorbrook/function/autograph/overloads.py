"""Python's built-in functions, for tensors that have no value yet."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensorbrook.control.functional import map_fn
from tensorbrook.control.structures import located
from tensorbrook.control.tensor_array import TensorArray
from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert, first_dtype
from tensorbrook.core.dtypes import DType
from tensorbrook.core.late import late
from tensorbrook.core.tensor import Tensor
from tensorbrook.function.autograph.state import is_staged
from tensorbrook.function.autograph.steps import enumerate_, zip_
from tensorbrook.ops import filling, ranking, shaping
from tensorbrook.ops.gathering import gather_nd


def _cast(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype is dtype else late.cast(x, DstT=dtype)


def _len(value: Any, /) -> Any:
    if isinstance(value, TensorArray):
        return value.size()
    if not is_staged(value):
        return len(value)
    dims = (tensor := convert(value)).dims
    if dims == ():
        raise ValueError(located("A scalar tensor has no len()"))
    return shaping.shape(tensor)[0] if dims is None or dims[0] is None else dims[0]


def _range(*bounds: Any) -> Any:
    if not any(map(is_staged, bounds)):
        return range(*bounds)
    tensors = [convert(x) for x in (bounds if len(bounds) > 1 else (0, *bounds))]
    if not all(x.dtype.is_integer for x in tensors):
        raise TypeError(located(f"range() takes integers, got {[x.dtype.name for x in tensors]}. Use tf.range."))
    dtype = dtypes.int64 if any(x.dtype is dtypes.int64 for x in tensors) else dtypes.int32
    start, limit, delta = [*(_cast(x, dtype) for x in tensors), convert(1, dtype)][:3]
    limit = late.select(delta > 0, late.maximum(start, limit), late.minimum(start, limit))  # Python's may be empty
    return filling.range_(start, limit, delta, Tidx=dtype, name="range")


def _number(builtin: type, dtype: DType) -> Callable[..., Any]:
    def number(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs and is_staged(args[0]):
            return _cast(convert(args[0]), dtype)
        return builtin(*args, **kwargs)

    return number


def _extreme(builtin: Callable[..., Any], of_two: str, of_all: str) -> Callable[..., Any]:
    def extreme(*args: Any, **kwargs: Any) -> Any:
        items = args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args
        if kwargs or not any(map(is_staged, items)):
            return builtin(*args, **kwargs)
        is_vector = items is args and len(args) == 1
        dtype = first_dtype(items)
        tensors = [convert(x, dtype) for x in items]
        if any(x.ndim not in (None, int(is_vector)) for x in tensors):
            problem = f"{builtin.__name__}() takes scalars or one vector, got {[str(x.type) for x in tensors]}."
            raise ValueError(located(f"{problem} Use tf.{of_two} or tf.reduce_{builtin.__name__}."))
        return getattr(late, of_all)(tensors[0], 0) if is_vector else functools.reduce(getattr(late, of_two), tensors)

    return extreme


def _sorted(iterable: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    if not is_staged(iterable):
        return sorted(iterable, key=key, reverse=reverse)
    tensor = convert(iterable)
    if tensor.ndim not in (None, 1):
        raise ValueError(located(f"sorted() takes a vector, got shape {tensor.shape}. Use tf.sort."))
    keys = tensor if key is None else map_fn(key, tensor)
    count = shaping.shape(keys)[0]
    if reverse:
        order = ranking.top_k.results(keys, count)[1]
    else:  # reversing both before and after keeps equal keys in order
        order = count - 1 - ranking.top_k.results(keys[::-1], count)[1][::-1]
    return gather_nd(tensor, order[:, None])


BY_ID: dict[int, Callable[..., Any]] = {
    id(len): _len,
    id(range): _range,
    id(enumerate): enumerate_,
    id(zip): zip_,
    id(int): _number(int, dtypes.int32),
    id(float): _number(float, dtypes.float32),
    id(max): _extreme(max, "maximum", "max_"),
    id(min): _extreme(min, "minimum", "min_"),
    id(sorted): _sorted,
}
