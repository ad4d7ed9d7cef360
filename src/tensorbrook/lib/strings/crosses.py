"""Feature crosses: for each row, every way to pick one value from each of several matrices, joined or hashed."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.indexing import gather
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.reductions import reduce_max
from tensorbrook.lib.ragged.counts import lengths, require, typed
from tensorbrook.lib.ragged.partition import RowPartition
from tensorbrook.lib.ragged.tensor import RaggedTensor, as_tensor_or_ragged, assemble
from tensorbrook.lib.sparse.tensor import SparseTensor, is_sparse
from tensorbrook.lib.strings.elementwise import as_string, fingerprint
from tensorbrook.lib.strings.joining import join
from tensorbrook.ops.bits import bitcast
from tensorbrook.ops.comparison import maximum
from tensorbrook.ops.logic import bitwise_xor, right_shift
from tensorbrook.ops.strings.hashes import DEFAULT_SEED, MASK, MURMUR_MULTIPLIER

_SEPARATOR = "_X_"

Column = tuple[Tensor, RowPartition]  # int64 or string values, and their rows


def _column(x: Any) -> Column:
    if x.shape.rank not in (None, 2):
        require(False, f"every input of a cross must have rank 2, got shape {x.shape}")
    if isinstance(x, RaggedTensor):
        values, rows = x.values, RowPartition(typed(x.row_splits, dtypes.int64))
    elif isinstance(x, SparseTensor):
        values, rows = x.values, RowPartition.from_value_rowids(x.indices[:, 0], x.dense_shape[0])
    else:
        count, width = lengths(arrays.ensure_shape(x, [None, None]), dtypes.int64)
        values, rows = arrays.reshape(x, [-1]), RowPartition.uniform(width, count, dtypes.int64)
    return values if values.dtype is dtypes.string else typed(values, dtypes.int64), rows


def _combinations(columns: Sequence[Column]) -> tuple[RowPartition, list[Tensor]]:
    """The rows of the result, and for each column the position of its value in every combination."""
    if not columns:
        raise ValueError("A cross needs at least one input")
    for _, rows in columns[1:]:
        require(rows.row_count == columns[0][1].row_count, "the inputs of a cross must have the same number of rows")
    sizes = [rows.row_lengths() for _, rows in columns]
    crossed = RowPartition.of_lengths(functools.reduce(operator.mul, sizes))
    ids, number, positions = crossed.value_rowids(), crossed.offsets_in_rows(), []
    for (_, rows), size in zip(reversed(columns), reversed(sizes), strict=True):  # The last is the lowest digit.
        base = gather(size, ids)
        positions.append(gather(rows.row_splits(), ids) + number % base)
        number //= base
    return crossed, positions[::-1]


def joined(inputs: Sequence[Any], separator: Any = _SEPARATOR) -> Column:
    """The values and rows of a cross of strings."""
    columns = list(map(_column, inputs))
    crossed, positions = _combinations(columns)
    picked = [gather(as_string(values), at) for (values, _), at in zip(columns, positions, strict=True)]
    if isinstance(separator, str):
        return join(picked, separator), crossed
    return join([part for strings in picked for part in (separator, strings)][1:]), crossed


def _word(number: int) -> Tensor:
    return convert(number & MASK, dtypes.uint64)


def _mixed(x: Tensor) -> Tensor:
    return bitwise_xor(x, right_shift(x, _word(47)))


def hashed(inputs: Sequence[Any], num_buckets: int, hash_key: int) -> Column:
    """The values and rows of a hashed cross. It folds the columns with TensorFlow's `FingerprintCat64`."""
    require(bool(num_buckets >= 0), f"num_buckets must not be negative, got {num_buckets}")
    columns = list(map(_column, inputs))
    crossed, positions = _combinations(columns)
    state, multiplier = _word(operator.index(hash_key)), _word(MURMUR_MULTIPLIER)
    for (values, _), at in zip(columns, positions, strict=True):
        words = bitcast(fingerprint(values) if values.dtype is dtypes.string else values, type=dtypes.uint64)
        state = bitwise_xor(bitwise_xor(state, multiplier), gather(_mixed(words * multiplier) * multiplier, at))
        state = _mixed(_mixed(state * multiplier) * multiplier)
    return convert(cast(state % _word(operator.index(num_buckets) or dtypes.int64.max), dtypes.int64)), crossed


def as_sparse(values: Tensor, rows: RowPartition) -> SparseTensor:
    """A cross as a sparse matrix, as wide as its longest row."""
    indices = arrays.stack([rows.value_rowids(), rows.offsets_in_rows()], 1)
    return SparseTensor(indices, values, arrays.stack([rows.nrows(), maximum(reduce_max(rows.row_lengths()), 0)]))


def _listed(inputs: Any) -> Sequence[Any]:
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"The inputs of a cross must be a list, got {type(inputs).__name__}")
    return inputs


def _sparse_first(inputs: Any) -> list[Any]:
    if not all(isinstance(x, Tensor | SparseTensor) for x in _listed(inputs)):
        raise TypeError("Every input of a sparse cross must be a Tensor or a SparseTensor")
    return sorted(inputs, key=lambda x: isinstance(x, Tensor))


def cross(inputs: Any, name: str | None = None, separator: Any = None) -> SparseTensor:
    """For each row, every combination of one value from each matrix, joined by `separator`: by default "_X_".

    As in TensorFlow, the sparse inputs come before the dense ones, wherever they are listed.
    """
    return as_sparse(*joined(_sparse_first(inputs), _SEPARATOR if separator is None else separator))


def cross_hashed(
    inputs: Any, num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> SparseTensor:
    """As `cross`, with an int64 hash of each combination, modulo `num_buckets` unless that is 0."""
    return as_sparse(*hashed(_sparse_first(inputs), num_buckets, hash_key or DEFAULT_SEED))


def _matrices(inputs: Any) -> list[Any]:
    matrices = [SparseTensor.from_value(x) if is_sparse(x) else as_tensor_or_ragged(x) for x in _listed(inputs)]
    for x in matrices:
        if (isinstance(x, RaggedTensor) and x.ragged_rank > 1) or not (x.dtype.is_integer or x.dtype is dtypes.string):
            raise ValueError(f"A cross takes matrices of integers or strings, got {x.dtype.name} of shape {x.shape}")
    return matrices


def _as_ragged(values: Tensor, rows: RowPartition, inputs: Sequence[Any]) -> Any:
    is_narrow = {x.row_splits.dtype for x in inputs if isinstance(x, RaggedTensor)} == {dtypes.int32}
    return assemble(values, [rows.with_dtype(dtypes.int32) if is_narrow else rows])


def ragged_cross(inputs: Any, name: str | None = None) -> Any:
    """For each row, every combination of one value from each ragged, sparse or dense matrix, joined by "_X_"."""
    return _as_ragged(*joined(_matrices(inputs)), inputs)


def ragged_cross_hashed(inputs: Any, num_buckets: int = 0, hash_key: int | None = None, name: str | None = None) -> Any:
    """As `cross`, with an int64 hash of each combination, modulo `num_buckets` unless that is 0."""
    return _as_ragged(*hashed(_matrices(inputs), num_buckets, DEFAULT_SEED if hash_key is None else hash_key), inputs)
