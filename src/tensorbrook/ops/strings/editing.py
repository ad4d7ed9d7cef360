"""Lengths, substrings, case and white space."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.op import Array, Indices, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.batching import batch_broadcasting
from tensorbrook.ops.ragged import splits_of
from tensorbrook.ops.strings.elements import (
    STRING,
    collected,
    lengths_of,
    listed,
    per_element,
    pieces,
    require_one_of,
    shown,
)

_CONTINUATIONS = bytes(range(0x80, 0xC0))  # in UTF-8, any other byte starts a character


def _check_unit(unit: str) -> None:
    require_one_of(("BYTE", "UTF8_CHAR"), unit, "unit")


def _check_encoding(encoding: str) -> None:
    require_one_of(("", "utf-8"), encoding, "encoding")


@per_element("StringLength", dtypes.int32, check=_check_unit)
def string_length(input: Array, *, unit: str = "BYTE") -> Array:
    """The number of bytes or characters in each string."""
    strings = listed(input)
    if unit != "BYTE" and not all(map(bytes.isascii, strings)):
        strings = [string.translate(None, _CONTINUATIONS) for string in strings]
    return collected(map(len, strings), input.shape, np.int32)


@op("Substr", STRING)
def substr(input: Array, pos: Indices, len: Indices, *, unit: str = "BYTE") -> Array:
    """`len` bytes or characters from `pos`, which may count from the end. A negative `len` takes all the rest."""
    strings = listed(input)
    if not pos.ndim and (unit == "BYTE" or all(map(bytes.isascii, strings))):
        at, count = pos.item(), len.item()
        if not at or (lengths_of(strings) >= abs(at)).all():
            cut = slice(at, None if count < 0 or at < 0 <= at + count else at + count)
            return collected(map(operator.itemgetter(cut), strings), input.shape)
    whole, splits = b"".join(strings), splits_of(lengths_of(strings))
    bounds = None
    if unit != "BYTE" and not whole.isascii():
        is_bound = np.frombuffer(whole + b" ", np.uint8) & 0xC0 != 0x80
        is_bound[splits] = True
        bounds = np.flatnonzero(is_bound)
        splits = bounds.searchsorted(splits)
    first, last = splits[:-1].reshape(input.shape), splits[1:].reshape(input.shape)
    start = np.asarray(pos + np.where(pos < 0, last, first))
    if (is_outside := (start < first) | (start > last)).any():
        string, position = (np.broadcast_to(x, start.shape).flat[is_outside.argmax()] for x in (input, pos))
        raise OperandError(f"pos {position} is out of range for the string {shown(string)}")
    end = np.asarray(start + np.where(len < 0, last - start, np.minimum(len, last - start)))
    return collected(pieces(whole, start, end) if bounds is None else pieces(whole, *bounds[[start, end]]), end.shape)


@substr.shape_rule
def substr_shape(input: TensorType, pos: TensorType, len: TensorType, *, unit: str) -> TensorType:
    _check_unit(unit)
    if pos.dtype is not len.dtype or pos.dtype not in dtypes.INDICES:
        raise DTypeError(f"pos and len must be both int32 or both int64, got {pos.dtype.name} and {len.dtype.name}")
    return TensorType(dtypes.string, shapes.broadcast(input.dims, shapes.merge(pos.dims, len.dims, "pos and len")))


batch_broadcasting(substr)


def _recased(method: str, input: NDArray, encoding: str) -> NDArray:
    strings = listed(input)
    results: Iterable[bytes]
    if encoding and not all(map(bytes.isascii, strings)):
        texts = map(bytes.decode, strings, itertools.repeat(encoding), itertools.repeat("replace"))
        results = map(str.encode, map(getattr(str, method), texts))
    else:
        results = map(getattr(bytes, method), strings)
    return collected(results, input.shape)


@per_element("StringLower", check=_check_encoding)
def string_lower(input: Array, *, encoding: str = "") -> Array:
    """Each string with its ASCII letters in lower case, or for "utf-8" all its letters."""
    return _recased("lower", input, encoding)


@per_element("StringUpper", check=_check_encoding)
def string_upper(input: Array, *, encoding: str = "") -> Array:
    """Each string with its ASCII letters in upper case, or for "utf-8" all its letters."""
    return _recased("upper", input, encoding)


@per_element("StringStrip")
def string_strip(input: Array) -> Array:
    """Each string without the ASCII white space at its ends."""
    return collected(map(bytes.strip, listed(input)), input.shape)
