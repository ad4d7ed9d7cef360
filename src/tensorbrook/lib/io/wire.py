"""From serialised examples to columns of values, with no Python code run for each value.

Protobuf reads concatenated messages as one: it merges the singular fields and appends the repeated ones. So a whole
batch, read with a schema in which only the leaves repeat, comes out as flat lists in one call. Whatever does not have
the usual layout is read again, a message at a time.
"""

from __future__ import annotations

import functools
import itertools
import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import OperandError
from tensorbrook.core.tensor import NDArray
from tensorbrook.lib.schema import message_class
from tensorbrook.ops.strings.elements import collected, lengths_of, shown

LISTS = {dtypes.string: "bytes_list", dtypes.float32: "float_list", dtypes.int64: "int64_list"}
ABSENT = -1

_FEW = 12  # fewer messages than this do not repay the calls to NumPy
_LARGE = 1 << 13  # nor do messages of more bytes than this repay the copies
_BOUNDARY = secrets.token_hex(6).encode()  # the key of an entry put after each example, which no file can have
_OTHER, _END = -1, -2
_VARINT_LIMITS = 1 << np.arange(7, 63, 7)
_EMPTY_LISTS = {dtypes.string: b"\x0a\0", dtypes.float32: b"\x12\0", dtypes.int64: b"\x1a\0"}


class MalformedError(OperandError):
    """The message at `position` is not what it should be."""

    def __init__(self, position: int, problem: str) -> None:
        super().__init__(problem)
        self.position = position


class Column(NamedTuple):
    """The values of many features, end to end, and how many each has. That is `ABSENT` if it has no list at all."""

    values: NDArray
    counts: NDArray


def read(name: str, serialized: bytes, position: int = 0) -> Any:
    """A message of the class `name`."""
    from google.protobuf.message import DecodeError  # slow to import

    try:
        return message_class(name).FromString(serialized)
    except DecodeError:
        raise MalformedError(position, f"cannot parse {shown(serialized)}") from None


def entries(records: Sequence[bytes], keys: Sequence[bytes], field: str, absent: bytes | None) -> list[list[Any]]:
    """For each key, what each record has under it, still serialised. `field` is "features" or "feature_lists"."""
    maps = [getattr(read("ShallowExample", record, at), field).entries for at, record in enumerate(records)]
    return [[found.get(key, absent) for found in maps] for key in (key.decode(errors="replace") for key in keys)]


def features_of(records: Sequence[bytes], keys: Sequence[bytes]) -> list[list[bytes]]:
    """For each key, each example's serialised `Feature`, which is empty if it has none."""
    is_worth_merging = len(records) >= _FEW and len(records[0]) < _LARGE
    merged = _merged_features(records, keys) if is_worth_merging else None
    return entries(records, keys, "features", b"") if merged is None else merged


@functools.cache
def _boundary() -> bytes:
    example = message_class("MergedExamples")(features={"entries": {"keys": [_BOUNDARY], "values": [_BOUNDARY]}})
    return bytes(example.SerializeToString())


def _merged_features(records: Sequence[bytes], keys: Sequence[bytes]) -> list[list[bytes]] | None:
    try:
        merged = read("MergedExamples", _boundary().join([*records, b""])).features.entries
    except MalformedError:
        return None
    names, features = merged.keys[:], merged.values[:]
    count, step = len(names), len(names) // len(records)
    if count != len(features) or not step:
        return None
    if names == names[:step] * len(records) and features[step - 1 :: step] == [_BOUNDARY] * len(records):
        places = {name: at for at, name in enumerate(names[:step])}  # which every example has in this order
        return [features[places[key] :: step] if key in places else [b""] * len(records) for key in keys]
    numbers = {key: at for at, key in enumerate(keys)} | {_BOUNDARY: _END}
    codes = collected(map(numbers.get, names, itertools.repeat(_OTHER)), (count,), np.intp)
    values, is_end = collected(features, (count,)), codes == _END
    if values[is_end].tolist() != [_BOUNDARY] * len(records):  # a damaged record ran into the next
        return None
    table, wanted = np.full((len(keys), len(records)), b"", object), codes >= 0
    table[codes[wanted], is_end.cumsum()[wanted]] = values[wanted]
    return [table[numbers[key]].tolist() for key in keys]


def column(features: Sequence[bytes], dtype: DType) -> Column:
    """The values of serialised `Feature` messages, which must be of this dtype."""
    if len(features) >= _FEW and (merged := _merged_column(features, dtype)) is not None:
        return merged
    lists = [values_of(feature, dtype, at) for at, feature in enumerate(features)]
    found = [values for values in lists if values is not None]
    counts = np.array([ABSENT if values is None else len(values) for values in lists], np.int64)
    return Column(np.concatenate(found) if found else np.empty(0, dtype.numpy), counts)


def values_of(feature: bytes, dtype: DType, position: int = 0) -> NDArray | None:
    """The values of one serialised `Feature`, or None if it has no list."""
    message = read("Feature", feature, position)
    kind = message.WhichOneof("kind")
    if kind is None:
        return None
    if kind != LISTS[dtype]:
        found = next(other.name for other, name in LISTS.items() if name == kind)
        raise MalformedError(position, f"Data types don't match: expected {dtype.name}, but it holds {found}")
    values = getattr(message, kind).value
    return collected(values[:], (len(values),)) if dtype is dtypes.string else np.array(values, dtype.numpy)


def _framed(sizes: NDArray) -> NDArray:
    """The size of a field that holds so many bytes."""
    framed: NDArray = sizes + 2 + _VARINT_LIMITS.searchsorted(sizes, "right")
    return framed


def _merged_column(features: Sequence[bytes], dtype: DType) -> Column | None:
    """The column, if each feature is absent, empty, one string or one packed run of numbers."""
    try:
        runs = getattr(read("MergedFeatures", b"".join(features)), LISTS[dtype]).value[:]
    except MalformedError:
        return None
    sizes, run_sizes = lengths_of(features), lengths_of(runs)
    is_filled = sizes > len(_EMPTY_LISTS[dtype])
    if not np.array_equal(sizes[is_filled], _framed(_framed(run_sizes))):
        return None
    if len(runs) < len(features) and features.count(_EMPTY_LISTS[dtype]) != np.count_nonzero(sizes) - len(runs):
        return None
    unpacked = _unpacked(runs, run_sizes, dtype)
    if unpacked is None or len(runs) == len(features):
        return unpacked
    counts = np.where(sizes, 0, ABSENT)
    counts[is_filled] = unpacked.counts
    return Column(unpacked.values, counts)


def _unpacked(runs: list[bytes], sizes: NDArray, dtype: DType) -> Column | None:
    if dtype is dtypes.string:
        return Column(collected(runs, (len(runs),)), np.ones(len(runs), np.int64))
    packed = b"".join(runs)
    if dtype is dtypes.float32:
        return None if (sizes % 4).any() else Column(np.frombuffer(packed, np.float32), sizes // 4)
    raw = np.frombuffer(packed, np.uint8)
    if packed.isascii():  # every number is one byte
        return Column(raw.astype(np.int64), sizes)
    is_last, ends = raw < 0x80, sizes.cumsum()
    if not sizes.all() or not is_last[ends - 1].all():
        return None
    try:
        values = read("Int64List", message_class("BytesList")(value=[packed]).SerializeToString()).value
    except MalformedError:
        return None
    return Column(np.array(values, np.int64), np.add.reduceat(is_last, ends - sizes, dtype=np.int64))
