"""Between encoded strings and code points."""

from __future__ import annotations

import codecs
import functools
import itertools
import sys
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Indices, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.ragged import check_splits, splits_of
from tensorbrook.ops.shaping import index_dtype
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

REPLACEMENT = 0xFFFD

# No valid string decodes to a surrogate. So a malformed sequence becomes one, which also tells how long it was.
_SURROGATE = 0xD800
_MARK_ERRORS = "tensorbrook.mark"
_BYTE_ORDER_MARKS = {"utf-16": codecs.BOM_UTF16_LE, "utf-32": codecs.BOM_UTF32_LE}


def _mark(error: Any) -> tuple[str, int]:
    return chr(_SURROGATE + min(error.end - error.start, 0x7FF)), error.end


codecs.register_error(_MARK_ERRORS, _mark)


def _check_options(*, errors: str, replacement_char: int, output_encoding: str = "UTF-8", **attrs: Any) -> None:
    require_one_of(("strict", "replace", "ignore"), errors, "errors")
    require_one_of(("UTF-8", "UTF-16-BE", "UTF-32-BE"), output_encoding, "output_encoding")
    if not 0 <= replacement_char <= sys.maxunicode or _is_surrogate(replacement_char):
        raise OperandError(f"replacement_char must be the code point of a character, got {replacement_char}")


@functools.cache
def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)  # `lookup` also finds codecs that are not for text
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise OperandError(f"the encoding {encoding!r} is not known") from None


def _decode(strings: list[bytes], codec: str) -> tuple[NDArray, NDArray]:
    """All the code points, with marks for errors, and their row splits."""
    if codec in _BYTE_ORDER_MARKS:  # Without a mark Unicode is big-endian, where Python takes the machine's order.
        marks = _BYTE_ORDER_MARKS[codec], _BYTE_ORDER_MARKS[codec][::-1]
        strings = [string if string.startswith(marks) else marks[1] + string for string in strings]
    texts = list(map(bytes.decode, strings, itertools.repeat(codec), itertools.repeat(_MARK_ERRORS)))
    return np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<i4"), splits_of(lengths_of(texts))


def _is_surrogate(codes: Any) -> Any:
    return codes >> 11 == _SURROGATE >> 11


def _distinct(codes: NDArray) -> tuple[NDArray, NDArray]:
    """The code points that occur, and the index among those of each. Counting beats sorting unless they are few."""
    if codes.max(initial=0) > 64 * len(codes):
        return np.unique(codes, return_inverse=True)
    occurs = np.bincount(codes) > 0
    return np.flatnonzero(occurs), (occurs.cumsum() - 1).take(codes)


def _byte_offsets(strings: list[bytes], codec: str, codes: NDArray, splits: NDArray) -> NDArray:
    """Where each character starts. They are counted from the end, so that a byte order mark is with the first."""
    unmarked = f"{codec}-be" if codec in _BYTE_ORDER_MARKS else codec
    present, numbers = _distinct(codes)
    encoded = [chr(code).encode(unmarked, "ignore") for code in present.tolist()]
    widths = np.where(_is_surrogate(present), present - _SURROGATE, lengths_of(encoded))
    starts, counts = splits_of(widths[numbers]), np.diff(splits)
    offsets: NDArray = starts[:-1] + (lengths_of(strings) - starts[splits[1:]]).repeat(counts)
    offsets[splits[:-1][counts > 0]] = 0
    return offsets


def _mended(columns: list[NDArray], splits: NDArray, is_bad: NDArray, errors: str, replacement: int) -> list[NDArray]:
    """The splits, the code points and whatever else is listed with those, with the bad ones replaced or dropped."""
    if not is_bad.any():
        return [splits, *columns]
    if errors == "replace":
        return [splits, np.where(is_bad, replacement, columns[0]), *columns[1:]]
    return [splits_of(~is_bad)[splits], *(column[~is_bad] for column in columns)]


def _decoded(
    input: NDArray, encoding: str, errors: str, replacement: int, replace_controls: bool, *, with_offsets: bool = False
) -> list[NDArray]:
    strings, codec = listed(input), _codec(encoding)
    codes, splits = _decode(strings, codec)
    is_bad = _is_surrogate(codes) | (codes < 0x20) if replace_controls else _is_surrogate(codes)
    if errors == "strict" and is_bad.any():
        string = strings[splits.searchsorted(is_bad.argmax(), "right") - 1]
        raise OperandError(
            f"{shown(string)} is not valid {encoding}" + " without control characters" * replace_controls
        )
    columns = [codes, _byte_offsets(strings, codec, codes, splits)] if with_offsets else [codes]
    return _mended(columns, splits, is_bad, errors, replacement)


def _encoded(splits: NDArray, codes: NDArray, encoding: str) -> NDArray:
    if len(codes) == len(splits) - 1 and np.diff(splits).all():  # Single characters recur, so each is encoded once.
        present, numbers = _distinct(codes)
        return collected((chr(code).encode(encoding) for code in present.tolist()), present.shape)[numbers]
    text = codes.astype("<i4", copy=False).tobytes().decode("utf-32-le")
    if encoding == "UTF-8" and text.isascii():
        return collected(pieces(text.encode(), splits[:-1], splits[1:]), (len(splits) - 1,))
    rows = pieces(text, splits[:-1], splits[1:])
    return collected(map(str.encode, rows, itertools.repeat(encoding)), (len(rows),))


@op("UnicodeDecode", STRING)
def unicode_decode(
    input: Array,
    *,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = REPLACEMENT,
    replace_control_characters: bool = False,
    Tsplits: DType = dtypes.int64,
) -> list[Array]:
    """Row splits, and the code points of all the strings."""
    return _decoded(input, input_encoding, errors, replacement_char, replace_control_characters)


@unicode_decode.shape_rule
def unicode_decode_shape(input: TensorType, *, Tsplits: DType, **attrs: Any) -> list[TensorType]:
    _check_options(**attrs)
    count = shapes.size_of(input.dims)
    return [
        TensorType(index_dtype(Tsplits), (None if count is None else count + 1,)),
        TensorType(dtypes.int32, (None,)),
    ]


@op("UnicodeDecodeWithOffsets", STRING)
def unicode_decode_with_offsets(
    input: Array,
    *,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = REPLACEMENT,
    replace_control_characters: bool = False,
    Tsplits: DType = dtypes.int64,
) -> list[Array]:
    """As `UnicodeDecode`, and the byte at which each character starts in its string."""
    return _decoded(input, input_encoding, errors, replacement_char, replace_control_characters, with_offsets=True)


@unicode_decode_with_offsets.shape_rule
def unicode_decode_with_offsets_shape(input: TensorType, **attrs: Any) -> list[TensorType]:
    return [*unicode_decode_shape(input, **attrs), TensorType(dtypes.int64, (None,))]


@op("UnicodeEncode", frozenset({dtypes.int32}))
def unicode_encode(
    input_values: Array,
    input_splits: Indices,
    *,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = REPLACEMENT,
) -> Array:
    """A string for each row of code points."""
    check_splits(input_splits, len(input_values))
    is_bad = (input_values < 0) | (input_values > sys.maxunicode) | _is_surrogate(input_values)
    if errors == "strict" and is_bad.any():
        raise OperandError(f"{input_values[is_bad][0]} is not the code point of a character")
    splits, codes = _mended([input_values], input_splits, is_bad, errors, replacement_char)
    return _encoded(splits, codes, output_encoding)


@unicode_encode.shape_rule
def unicode_encode_shape(input_values: TensorType, input_splits: TensorType, **attrs: Any) -> TensorType:
    _check_options(**attrs)
    shapes.with_rank(input_values.dims, 1, "input_values")
    (count,) = shapes.with_rank(input_splits.dims, 1, "input_splits")
    return TensorType(dtypes.string, (count - 1 if count else None,))


@per_element("UnicodeTranscode", check=_check_options)
def unicode_transcode(
    input: Array,
    *,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = REPLACEMENT,
    replace_control_characters: bool = False,
) -> Array:
    """Each string in another encoding."""
    splits, codes = _decoded(input, input_encoding, errors, replacement_char, replace_control_characters)
    return _encoded(splits, codes, output_encoding).reshape(input.shape)
