"""Attribute values in their three forms: as users give them, as ops take them, and as `AttrValue` messages.

Ops take text as `str`, lists as tuples, shapes as `Dims` and tensors as `Frozen`. A function is its name.
"""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.shapes import Dims
from tensorbrook.core.tensor import NDArray
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.lib.tensor_proto import make_ndarray, make_tensor_proto
from tensorbrook.ops.sources import Frozen

_MOST_BYTES = 1 << 31  # as many as a message can hold


def _only(allowed: Any, convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def checked(value: Any) -> Any:
        if not isinstance(value, allowed):
            raise TypeError(f"got {value!r}")
        return convert(value)

    return checked


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="surrogateescape")


def shape_proto(dims: Dims) -> dict[str, Any]:
    """The fields of a `TensorShapeProto`."""
    return {"unknown_rank": True} if dims is None else {"dim": [{"size": -1 if n is None else n} for n in dims]}


def dims_of(proto: Any) -> Dims:
    """The shape in a `TensorShapeProto`."""
    return None if proto.unknown_rank else tuple(None if dim.size < 0 else dim.size for dim in proto.dim)


def array_of(proto: Any) -> NDArray:
    """The value in a file's `TensorProto`. Its last element may stand for any number more, so there is a limit."""
    dims = tuple(dim.size for dim in proto.tensor_shape.dim)
    if min(dims, default=0) < 0 or math.prod(dims) * dtypes.as_dtype(proto.dtype).numpy.itemsize > _MOST_BYTES:
        raise ValueError(f"a constant must have a known shape and at most {_MOST_BYTES} bytes, got shape {list(dims)}")
    return make_ndarray(proto)


def _frozen(proto: Any) -> Frozen:
    return Frozen(array_of(proto))


class _Kind(NamedTuple):
    field: str
    from_user: Callable[[Any], Any]
    to_field: Callable[[Any], Any]
    from_field: Callable[[Any], Any]


_KINDS = {
    "int": _Kind("i", operator.index, int, int),
    # The shortest decimal that rounds to the stored float32, so that 0.2 is read back as 0.2.
    "float": _Kind("f", _only(numbers.Real, float), float, lambda value: float(str(np.float32(value)))),
    "bool": _Kind("b", _only(bool | np.bool_, bool), bool, bool),
    "string": _Kind("s", _only(str | bytes, _text), lambda text: text.encode(errors="surrogateescape"), _text),
    "type": _Kind("type", dtypes.as_dtype, int, dtypes.as_dtype),
    "shape": _Kind("shape", lambda shape: TensorShape(shape).as_dims, shape_proto, dims_of),
    "tensor": _Kind("tensor", lambda x: _frozen(make_tensor_proto(x)), lambda x: make_tensor_proto(x.array), _frozen),
    "func": _Kind("func", lambda function: function, lambda name: {"name": name}, lambda func: func.name),
}


def _item_kind(kind: str) -> _Kind:
    return _KINDS[kind.removeprefix("list(").removesuffix(")")]


def typed(kind: str, value: Any) -> Any:
    """A user's value, as ops take it. It raises TypeError if the value is not of that kind."""
    if kind == "object":
        return value
    if kind in _KINDS:
        return _KINDS[kind].from_user(value)
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise TypeError(f"got {value!r}")
    return tuple(map(_item_kind(kind).from_user, value))


def write(proto: Any, kind: str, value: Any) -> None:
    """Put a value in an empty `AttrValue`."""
    field, _, to_field, _ = _item_kind(kind)
    fields = {field: to_field(value)} if kind in _KINDS else {"list": {field: list(map(to_field, value))}}
    proto.CopyFrom(type(proto)(**fields))


def read(proto: Any, kind: str) -> Any:
    """The value in an `AttrValue`, as ops take it. It raises TypeError if the value is not of that kind."""
    field, _, _, from_field = _item_kind(kind)
    found = proto.WhichOneof("value")
    if found not in ((field,) if kind in _KINDS else ("list", None)):
        raise TypeError(f"got the field `{found}`")
    return from_field(getattr(proto, field)) if kind in _KINDS else tuple(map(from_field, getattr(proto.list, field)))


def plain(proto: Any) -> Any:
    """The value in an `AttrValue`, as `Operation.get_attr` gives it."""
    field = proto.WhichOneof("value")
    if field != "list":
        return dtypes.as_dtype(proto.type) if field == "type" else getattr(proto, field)
    return [dtypes.as_dtype(x) if of.name == "type" else x for of, items in proto.list.ListFields() for x in items]
