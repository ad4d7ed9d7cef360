"""Converting the value of an extension type's field to what its annotation says."""

from __future__ import annotations

import contextlib
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any

from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType, as_dtype
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_shape import TensorShape

_CONVERSIONS: dict[Any, Callable[[Any], Any]] = {Tensor: convert, TensorShape: TensorShape, DType: as_dtype}


def as_field(value: Any, annotation: Any, name: str) -> Any:
    """`value` as the type that `annotation` gives. It raises TypeError if there is no such conversion."""
    try:
        return _converted(value, annotation)
    except (TypeError, ValueError) as error:
        raise TypeError(f"The field `{name}` must be {annotation}, got {value!r}. {error}") from None


def _converted(value: Any, annotation: Any) -> Any:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        for part in parts:
            with contextlib.suppress(TypeError, ValueError):
                return _converted(value, part)
    elif origin is tuple and isinstance(value, list | tuple):
        parts = parts[:1] * len(value) if parts[1:] == (...,) else parts
        return tuple(_converted(item, part) for item, part in zip(value, parts, strict=True))
    elif origin in (Mapping, dict) and isinstance(value, Mapping):
        return {_converted(key, parts[0]): _converted(item, parts[1]) for key, item in value.items()}
    elif annotation in _CONVERSIONS:
        return _CONVERSIONS[annotation](value)
    elif origin is None and isinstance(value, annotation):
        return value
    raise TypeError("It does not convert to that.")
