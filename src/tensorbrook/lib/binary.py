"""Files, and strings as bytes."""

from __future__ import annotations

import os
from typing import Any

from tensorbrook.core.dtypes import as_dtype
from tensorbrook.core.overloads import unary_elementwise
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import binary, files
from tensorbrook.trace.editable import last_operation


def _name(filename: Any) -> Any:
    return os.fsencode(filename) if isinstance(filename, str | os.PathLike) else filename


def read_file(filename: Any, name: str | None = None) -> Tensor:
    """The bytes of a file, as a scalar string."""
    return files.read_file(_name(filename), name=name)


def write_file(filename: Any, contents: Any, name: str | None = None) -> Any:
    """Write a scalar string to a file, making its folders if need be."""
    files.write_file.results(_name(filename), contents, name=name)
    return last_operation()


def decode_raw(
    input_bytes: Any, out_type: Any, little_endian: bool = True, fixed_length: Any = None, name: str | None = None
) -> Tensor:
    """The numbers in each string, along a new last axis. `fixed_length` first cuts or pads each to so many bytes."""
    attrs = {"out_type": as_dtype(out_type), "little_endian": bool(little_endian)}
    if fixed_length is None:
        return binary.decode_raw(input_bytes, name=name, **attrs)
    return binary.decode_padded_raw(input_bytes, fixed_length, name=name, **attrs)


@unary_elementwise
def encode_base64(input: Any, pad: bool = False, name: str | None = None) -> Tensor:
    """Each string in web-safe base 64, which has `-` and `_` for `+` and `/`."""
    return binary.encode_base64(input, pad=bool(pad), name=name)


@unary_elementwise
def decode_base64(input: Any, name: str | None = None) -> Tensor:
    """The inverse of `encode_base64`, with or without padding."""
    return binary.decode_base64(input, name=name)
