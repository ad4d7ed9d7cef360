"""Functions that turn each string into a row of pieces, and so add a ragged axis."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.ragged.counts import count_up, length
from tensorbrook.lib.ragged.partition import RowPartition
from tensorbrook.lib.ragged.tensor import RaggedTensor, assemble, deepened, flat_values_of, partitions_of, splits_dtype
from tensorbrook.lib.sorting import searchsorted
from tensorbrook.lib.strings.arguments import as_attribute, as_strings
from tensorbrook.ops import shaping
from tensorbrook.ops.strings import splitting, unicode

# From a vector of strings: the row splits, and one or more vectors with an element for each piece.
Cutter = Callable[[Tensor], Sequence[Tensor]]


def _in_rows(input: Any, cut: Cutter) -> list[Any]:
    """Each of `cut`'s vectors, in the shape of `input` with one more axis. A scalar's row is just a vector."""
    strings = input if isinstance(input, RaggedTensor) else as_strings(input)
    rank = strings.shape.rank
    if rank == 0:
        return list(cut(shaping.reshape(strings, [1]))[1:])
    strings = strings if rank is None else deepened(strings, rank - 1)
    splits, *vectors = cut(flat_values_of(strings))
    partitions = [*partitions_of(strings), RowPartition(splits).with_dtype(splits_dtype(strings))]
    return [assemble(vector, partitions) for vector in vectors]


def _tokens(input: Any, to_sparse: Cutter) -> Any:
    def cut(strings: Tensor) -> list[Tensor]:
        indices, tokens, _ = to_sparse(strings)
        rows = count_up(length(strings, dtypes.int64) + 1, dtypes.int64)
        return [searchsorted(indices[:, 0], rows, out_type=dtypes.int64), tokens]

    return _in_rows(input, cut)[0]


def split(input: Any, sep: Any = None, maxsplit: int = -1, name: str | None = None) -> Any:
    """Cut each string at `sep`, or else at runs of white space; at most `maxsplit` times, unless that is -1."""
    separator, most = convert("" if sep is None else sep, dtypes.string), operator.index(maxsplit)
    return _tokens(
        input, lambda strings: splitting.string_split_v2.results(strings, separator, maxsplit=most, name=name)
    )


def bytes_split(input: Any, name: str | None = None) -> Any:
    """Cut each string into single bytes."""
    return _tokens(input, lambda strings: splitting.string_split.results(strings, "", skip_empty=False, name=name))


def _decoder(
    encoding: str, errors: str, replacement: int, replace_controls: bool, name: str | None, *, with_offsets: bool
) -> Cutter:
    decode = unicode.unicode_decode_with_offsets if with_offsets else unicode.unicode_decode
    return lambda strings: decode.results(
        strings,
        input_encoding=as_attribute(encoding, "input_encoding"),
        errors=as_attribute(errors, "errors"),
        replacement_char=operator.index(replacement),
        replace_control_characters=bool(replace_controls),
        name=name,
    )


def _characters(input: Any, encoding: str, errors: str, replacement: int, name: str | None, with_offsets: bool) -> Any:
    decode = _decoder(encoding, errors, replacement, False, name, with_offsets=with_offsets)

    def cut(strings: Tensor) -> list[Tensor]:
        splits, codes, *offsets = decode(strings)
        each = count_up(length(codes, dtypes.int64) + 1, dtypes.int64)
        return [
            splits,
            unicode.unicode_encode(codes, each, output_encoding=as_attribute(encoding, "encoding")),
            *offsets,
        ]

    return _in_rows(input, cut)


def unicode_decode(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = unicode.REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Any:
    """The code points of each string.

    `errors` says what to do with malformed bytes: "replace" them, "ignore" them, or be "strict" and raise. With
    `replace_control_characters`, code points below 32 count as malformed.
    """
    options = input_encoding, errors, replacement_char, replace_control_characters, name
    return _in_rows(input, _decoder(*options, with_offsets=False))[0]


def unicode_decode_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = unicode.REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> tuple[Any, ...]:
    """As `unicode_decode`, and the byte at which each character starts."""
    options = input_encoding, errors, replacement_char, replace_control_characters, name
    return tuple(_in_rows(input, _decoder(*options, with_offsets=True)))


def unicode_split(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = unicode.REPLACEMENT,
    name: str | None = None,
) -> Any:
    """Cut each string into characters."""
    return _characters(input, input_encoding, errors, replacement_char, name, with_offsets=False)[0]


def unicode_split_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = unicode.REPLACEMENT,
    name: str | None = None,
) -> tuple[Any, ...]:
    """As `unicode_split`, and the byte at which each character starts."""
    return tuple(_characters(input, input_encoding, errors, replacement_char, name, with_offsets=True))
