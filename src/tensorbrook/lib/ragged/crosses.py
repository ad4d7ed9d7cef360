"""Feature crosses: in each row, every way to take one value from each input."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.math.bits import bitcast
from tensorbrook.lib.math.elementwise import right_shift
from tensorbrook.lib.ragged.counts import require, typed
from tensorbrook.lib.ragged.partition import RowPartition
from tensorbrook.lib.ragged.rows import spread, take
from tensorbrook.lib.ragged.tensor import RaggedTensor, assemble, splits_dtype
from tensorbrook.lib.sparse.tensor import SparseTensor
from tensorbrook.ops.strings.buckets import fingerprint
from tensorbrook.ops.strings.numerals import as_string

_DEFAULT_KEY = 0xDECAFCAFFE
_MULTIPLIER = np.uint64(0xC6A4A7935BD1E995)


def _feature(x: Any) -> RaggedTensor:
    if isinstance(x, SparseTensor):
        x = RaggedTensor.from_value_rowids(x.values, x.indices[:, 0], x.dense_shape[0])
    feature = x if isinstance(x, RaggedTensor) else RaggedTensor.from_tensor(x)
    if feature.shape.rank not in (2, None):
        raise ValueError(f"Each input of a cross must have rank 2, got shape {feature.shape}")
    if not feature.dtype.is_integer and feature.dtype is not dtypes.string:
        raise ValueError(f"Each input of a cross must be integers or strings, got {feature.dtype.name}")
    return feature


def _combinations(inputs: Sequence[Any]) -> tuple[RowPartition, list[Tensor]]:
    """The rows of the result, and each input's part in each of its values. The last input varies fastest."""
    if not isinstance(inputs, list | tuple) or not inputs:
        raise TypeError("`inputs` must be a list of one or more tensors")
    dtype = splits_dtype(*inputs)
    features = [_feature(x).with_row_splits_dtype(dtype) for x in inputs]
    for feature in features[1:]:
        require(feature.nrows() == features[0].nrows(), "the inputs of a cross must have the same number of rows")
    result = RowPartition.of_lengths(functools.reduce(operator.mul, (x.row_lengths() for x in features)))
    rest, parts = result.offsets_in_rows(), []
    for feature in reversed(features):
        starts, sizes = (spread(each, [result]) for each in (feature.row_starts(), feature.row_lengths()))
        parts.append(take(feature.values, starts + rest % sizes))
        rest //= sizes
    return result, parts[::-1]


def cross(inputs: Sequence[Any], name: str | None = None) -> Any:
    """The combinations of ragged, sparse or dense matrices, as strings joined by "_X_"."""
    partition, parts = _combinations(inputs)
    words = [x if x.dtype is dtypes.string else as_string(x) for x in parts]
    return assemble(functools.reduce(lambda a, b: a + "_X_" + b, words), [partition])


def _mixed(x: Tensor) -> Tensor:
    return x ^ right_shift(x, 47)


def _chained(hashed: Tensor, value: Tensor) -> Tensor:
    """TensorFlow's FingerprintCat64, on which the buckets that users have trained depend."""
    is_text = value.dtype is dtypes.string
    code = bitcast(fingerprint(value, "farmhash64") if is_text else typed(value, dtypes.int64), dtypes.uint64)
    joined = (hashed ^ _MULTIPLIER ^ _mixed(code * _MULTIPLIER) * _MULTIPLIER) * _MULTIPLIER
    return _mixed(_mixed(joined) * _MULTIPLIER)


def cross_hashed(
    inputs: Sequence[Any], num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> Any:
    """As `cross`, but each combination is an int64 hash, below `num_buckets` unless that is 0."""
    if num_buckets is not None and num_buckets < 0:
        raise ValueError(f"`num_buckets` must not be negative, got {num_buckets}")
    partition, parts = _combinations(inputs)
    key = convert(np.uint64((_DEFAULT_KEY if hash_key is None else hash_key) % 2**64))
    hashed = functools.reduce(_chained, parts, key) % np.uint64(num_buckets or dtypes.int64.max)
    return assemble(typed(hashed, dtypes.int64), [partition])
