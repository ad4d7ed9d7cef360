"""Ops that read strings as raw numbers, and turn them to and from base 64."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.op import Array, Static, op
from tensorbrook.core.shapes import Dim, Partial, TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.statics import as_scalar

_STRING = frozenset({dtypes.string})
_NOT_BASE64 = re.compile(rb"[^A-Za-z0-9_-]")


def _count(length: int, dtype: DType) -> int:
    if length % dtype.size:
        raise OperandError(f"a length of {length} bytes is not a multiple of {dtype.size}, the size of {dtype.name}")
    return length // dtype.size


def _numbers(rows: list[bytes], shape: tuple[int, ...], dtype: DType, little_endian: bool) -> NDArray:
    flat = np.frombuffer(b"".join(rows), np.uint8 if dtype is dtypes.bool_ else dtype.numpy)
    return (flat if little_endian else flat.byteswap()).reshape(shape)


def _with_numbers(strings: TensorType, dtype: DType, count: Dim) -> TensorType:
    if dtype not in dtypes.NUMBERS | dtypes.BOOLS:
        raise DTypeError(f"out_type must be a number or bool, got {dtype.name}")
    return TensorType(dtype, None if strings.dims is None else (*strings.dims, count))


@op("DecodeRaw", _STRING)
def decode_raw(bytes: Array, *, out_type: DType, little_endian: bool = True) -> Array:
    """The numbers in each string, along a new last axis."""
    rows = bytes.ravel().tolist()
    shortest, longest = (end(map(len, rows), default=0) for end in (min, max))
    if shortest != longest:
        raise OperandError(f"the strings must have one length, got {shortest} to {longest} bytes; give fixed_length")
    return _numbers(rows, (*bytes.shape, _count(longest, out_type)), out_type, little_endian)


@decode_raw.shape_rule
def decode_raw_shape(bytes: TensorType, *, out_type: DType, little_endian: bool) -> TensorType:
    return _with_numbers(bytes, out_type, None)


@op("DecodePaddedRaw", _STRING)
def decode_padded_raw(
    input_bytes: Array, fixed_length: Static, *, out_type: DType, little_endian: bool = True
) -> Array:
    """As DecodeRaw, with each string cut or filled with zeros to `fixed_length` bytes."""
    rows = [row[:fixed_length].ljust(fixed_length, b"\0") for row in input_bytes.flat]
    return _numbers(rows, (*input_bytes.shape, _count(fixed_length, out_type)), out_type, little_endian)


@decode_padded_raw.shape_rule
def decode_padded_raw_shape(
    input_bytes: TensorType, fixed_length: Partial, *, out_type: DType, little_endian: bool
) -> TensorType:
    length = as_scalar(fixed_length, "fixed_length")
    if length is not None and length <= 0:
        raise OperandError(f"fixed_length must be positive, got {length}")
    return _with_numbers(input_bytes, out_type, length and _count(length, out_type))


def _each(function: Callable[[bytes], bytes], strings: NDArray) -> NDArray:
    return np.fromiter(map(function, strings.flat), object, strings.size).reshape(strings.shape)


@op("EncodeBase64", _STRING)
def encode_base64(input: Array, *, pad: bool = False) -> Array:
    """Each string in the web-safe alphabet, which has `-` and `_`."""
    return _each(lambda data: base64.urlsafe_b64encode(data).rstrip(b"" if pad else b"="), input)


def _from_base64(text: bytes) -> bytes:
    digits = text if len(text) % 4 else text.removesuffix(b"=").removesuffix(b"=")
    if stray := _NOT_BASE64.search(digits):
        raise OperandError(f"web-safe base 64 has letters, digits, - and _; got {stray[0]!r} at {stray.start()}")
    if len(digits) % 4 == 1:
        raise OperandError(f"base 64 cannot have {len(digits)} digits")
    return base64.urlsafe_b64decode(digits + b"==")


@op("DecodeBase64", _STRING)
def decode_base64(input: Array) -> Array:
    """The inverse of EncodeBase64, with or without padding."""
    return _each(_from_base64, input)


@encode_base64.shape_rule
@decode_base64.shape_rule
def base64_shape(input: TensorType, **attrs: Any) -> TensorType:
    return input
