"""Turning arguments into the operands and attributes of string ops."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert, is_tensor_like
from tensorbrook.core.tensor import Tensor


def as_strings(value: Any) -> Tensor:
    """`value` as a tensor. One that has another dtype of its own is left for the op to refuse."""
    return convert(value, None if is_tensor_like(value) else dtypes.string)


def as_attribute(value: Any, what: str) -> str:
    """Text or bytes as an attribute."""
    if not isinstance(value, str | bytes):
        raise TypeError(f"`{what}` must be a Python string or bytes, got {value!r}")
    return value if isinstance(value, str) else value.decode(errors="surrogateescape")
