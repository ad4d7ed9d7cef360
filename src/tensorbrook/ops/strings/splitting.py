"""Cutting strings into tokens. The results are the parts of a sparse matrix, with a row for each string."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.op import Array, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.ragged import splits_of
from tensorbrook.ops.strings.elements import STRING, collected, lengths_of, listed

_BYTES = collected((bytes([code]) for code in range(256)), (256,))


def _as_sparse(tokens: NDArray, counts: NDArray) -> list[NDArray]:
    indices = np.empty((len(tokens), 2), np.int64)
    indices[:, 0] = np.arange(len(counts)).repeat(counts)
    np.subtract(np.arange(len(tokens)), splits_of(counts)[:-1].repeat(counts), out=indices[:, 1])
    return [indices, tokens, np.array([len(counts), counts.max(initial=0)])]


def _rows_as_sparse(rows: Iterable[list[bytes]]) -> list[NDArray]:
    """Each row is dropped once it is read, since many live lists would set off the garbage collector."""
    tokens: list[bytes] = []
    ends = np.fromiter(map(len, map(tokens.__iadd__, rows)), np.int64)
    ends[1:] -= ends[:-1]
    return _as_sparse(collected(tokens, (len(tokens),)), ends)


def _split_shape(input: TensorType, sep: TensorType, **attrs: Any) -> list[TensorType]:
    shapes.with_rank(input.dims, 1, "input")
    shapes.with_rank(sep.dims, 0, "the separator")
    return [TensorType(dtypes.int64, (None, 2)), TensorType(dtypes.string, (None,)), TensorType(dtypes.int64, (2,))]


@op("StringSplit", STRING)
def string_split(input: Array, delimiter: Array, *, skip_empty: bool = True) -> list[Array]:
    """Cut at each of the bytes in `delimiter` or, if it has none, into single bytes."""
    strings, cuts = listed(input), delimiter.item()
    if not cuts:
        return _as_sparse(_BYTES[np.frombuffer(b"".join(strings), np.uint8)], lengths_of(strings))
    alike = bytes.maketrans(cuts, cuts[:1] * len(cuts))
    rows: Iterable[list[bytes]] = (string.translate(alike).split(cuts[:1]) if string else [] for string in strings)
    return _rows_as_sparse((list(filter(None, row)) for row in rows) if skip_empty else rows)


@op("StringSplitV2", STRING)
def string_split_v2(input: Array, sep: Array, *, maxsplit: int = -1) -> list[Array]:
    """Cut at `sep` or, if it is empty, at runs of white space; at most `maxsplit` times, unless that is negative."""
    if not maxsplit:
        return _as_sparse(input, np.ones(len(input), np.int64))
    separator = sep.item() or None
    rows: Iterable[list[bytes]] = map(
        bytes.split, listed(input), itertools.repeat(separator), itertools.repeat(max(maxsplit, -1))
    )
    if separator is None and maxsplit > 0:  # Unlike Python, TensorFlow keeps the rest even if there is none.
        return _rows_as_sparse(row + [b""] * (len(row) == maxsplit) for row in rows)
    return _rows_as_sparse(rows)


string_split.shape_rule(_split_shape)
string_split_v2.shape_rule(_split_shape)
