"""The ops that parse `Example` and `SequenceExample` messages."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.op import AnyArray, Array, Mask, op
from tensorbrook.core.shapes import Dims, TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.lib.io import wire
from tensorbrook.lib.io.wire import ABSENT, Column, MalformedError
from tensorbrook.ops.batching import Lanes, unmerged
from tensorbrook.ops.filling import zeros
from tensorbrook.ops.strings.elements import STRING, lengths_of, listed, shown

DTypes: TypeAlias = tuple[DType, ...]
Shapes: TypeAlias = tuple[Any, ...]


class _Batch:
    """Serialised examples. Results have a first axis for them, unless there is just one, as a scalar."""

    def __init__(self, serialized: NDArray, names: NDArray) -> None:
        self.records, self.shape, self._names = listed(serialized), serialized.shape, listed(names)
        if self._names and len(self._names) != len(self.records):
            raise OperandError(f"there are {len(self._names)} names for {len(self.records)} examples")

    @contextlib.contextmanager
    def explaining(self, key: bytes | None = None) -> Iterator[None]:
        """Have errors say which example, and which of its features, is at fault."""
        try:
            yield
        except MalformedError as error:
            example = shown(self._names[error.position]) if self._names else error.position
            feature = "" if key is None else f", feature {shown(key)}"
            raise OperandError(f"example {example}{feature}: {error}") from None

    def columns(self, keys: Sequence[bytes], types: Sequence[DType]) -> Iterator[Column]:
        """The column of each feature."""
        if len(keys) != len(types):
            raise OperandError(f"there are {len(keys)} keys for {len(types)} features")
        with self.explaining():
            found = wire.features_of(self.records, keys)
        for key, dtype, features in zip(keys, types, found, strict=True):
            with self.explaining(key):
                column = wire.column(features, dtype)
            yield column

    def sequences(self, keys: Sequence[bytes], types: Sequence[DType]) -> Iterator[tuple[Column, NDArray]]:
        """The column of the steps of each feature list, and the number of steps in each example."""
        if len(keys) != len(types):
            raise OperandError(f"there are {len(keys)} keys for {len(types)} feature lists")
        with self.explaining():
            found = wire.entries(self.records, keys, "feature_lists", None)
        for key, dtype, lists in zip(keys, types, found, strict=True):
            with self.explaining(key):
                steps = [wire.read("BytesList", x or b"", at).value[:] for at, x in enumerate(lists)]
                lengths = lengths_of(steps)
                with _by_example(lengths):
                    values, counts = wire.column(list(itertools.chain.from_iterable(steps)), dtype)
            yield Column(values, counts.clip(0)), np.where([x is None for x in lists], ABSENT, lengths)

    def shaped(self, rows: NDArray) -> NDArray:
        """A row for each example, as a result."""
        return rows.reshape(self.shape + rows.shape[1:])

    def sparse(self, values: NDArray, *levels: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """The parts of a sparse tensor, from the lengths of the rows along each axis."""
        axes = [np.arange(len(self.records))]
        for counts in levels:
            places = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
            axes = [*(axis.repeat(counts) for axis in axes), places]
        shape = [*self.shape, *(counts.max(initial=0) for counts in levels)]
        return np.stack(axes[-len(shape) :], 1), values, np.array(shape)


@contextlib.contextmanager
def _by_example(lengths: NDArray) -> Iterator[None]:
    """Turn the position of a faulty step among all steps into that of its example."""
    try:
        yield
    except MalformedError as error:
        example = int(lengths.cumsum().searchsorted(error.position, "right"))
        raise MalformedError(example, f"at step {error.position - lengths[:example].sum()}, {error}") from None


def _splits(counts: NDArray) -> NDArray:
    return np.concatenate([[0], counts.cumsum()])


def _wrong_count(counts: NDArray, is_wrong: NDArray, wanted: str) -> None:
    if is_wrong.any():
        at = int(is_wrong.argmax())
        if counts[at] == ABSENT:
            raise MalformedError(at, "it is required but could not be found")
        raise MalformedError(at, f"Can't parse serialized Example: expected {wanted} values, but it has {counts[at]}")


def _fixed(column: Column, shape: tuple[int, ...], default: NDArray) -> NDArray:
    (values, counts), size = column, math.prod(shape)
    if default.size not in (0, size):
        raise OperandError(f"the default for a feature of shape {shapes.show(shape)} has {default.size} values")
    is_whole = counts == size
    if is_whole.all():
        return values.reshape(len(counts), *shape)
    _wrong_count(counts, ~is_whole & (counts != ABSENT) if default.size == size else ~is_whole, str(size))
    rows = np.empty((len(counts), *shape), values.dtype)
    rows[...] = default.reshape(shape)
    rows[is_whole] = values.reshape(np.count_nonzero(is_whole), *shape)
    return rows


def _padded(values: NDArray, lengths: NDArray, shape: tuple[int, ...], padding: NDArray) -> NDArray:
    longest = int(lengths.max(initial=0))
    rows = np.empty((len(lengths), longest, *shape), values.dtype)
    rows[...] = padding
    rows[np.arange(longest) < lengths[:, None]] = values.reshape(lengths.sum(), *shape)
    return rows


def _dense(column: Column, shape: Any, default: NDArray) -> NDArray:
    if None not in shape:
        return _fixed(column, shape, default)
    if default.size != 1:
        raise OperandError(f"a feature of variable length is padded with one value, got {default.size}")
    counts, size = column.counts.clip(0), math.prod(shape[1:])
    _wrong_count(counts, counts % size != 0 if size else counts != 0, f"a multiple of {size}")
    return _padded(column.values, counts // max(size, 1), shape[1:], default.reshape(()))


def _by_part(features: Sequence[Sequence[Any]]) -> list[Any]:
    """The first part of each feature, then the second of each, and so on."""
    return [part for parts in zip(*features, strict=True) for part in parts]


def _features(
    batch: _Batch,
    keys: Sequence[NDArray],
    defaults: Sequence[NDArray],
    sparse_types: DTypes,
    ragged_types: DTypes,
    dense_shapes: Shapes,
) -> list[NDArray]:
    types = [*sparse_types, *(dtypes.FROM_NUMPY[x.dtype] for x in defaults), *ragged_types]
    columns = batch.columns([key for kind in keys for key in listed(kind)], types)
    sparse = [batch.sparse(values, counts.clip(0)) for values, counts in itertools.islice(columns, len(sparse_types))]
    dense = []
    for key, shape, default in zip(listed(keys[1]), dense_shapes, defaults, strict=False):
        with batch.explaining(key):
            dense.append(batch.shaped(_dense(next(columns), shape, default)))
    ragged = [(values, _splits(counts.clip(0))) for values, counts in columns]
    return [*_by_part(sparse), *dense, *_by_part(ragged)]


def _require_parsable(*types: DType) -> None:
    for dtype in types:
        if dtype not in wire.LISTS:
            raise DTypeError(f"a feature must be float32, int64 or string, got {dtype.name}")


def _require_pairs(what: str, first: Sequence[Any], second: Sequence[Any]) -> None:
    if len(first) != len(second):
        raise OperandError(f"{what} must be equally many, got {len(first)} and {len(second)}")


def _sparse_types(batch: Dims, types: DTypes, axes: int) -> list[TensorType]:
    rank = None if batch is None else len(batch) + axes
    indices, shape = TensorType(dtypes.int64, (None, rank)), TensorType(dtypes.int64, (rank,))
    return _by_part([(indices, TensorType(dtype, (None,)), shape) for dtype in types])


def _rows_type(batch: Dims, dtype: DType, shape: Dims) -> TensorType:
    if shape is None or None in shape[1:]:
        raise OperandError(f"only the first axis of a feature may be unknown, got shape {shapes.show(shape)}")
    return TensorType(dtype, None if batch is None else batch + shape)


def _splits_type(batch: Dims, dtype: DType) -> TensorType:
    count = shapes.size_of(batch)
    return TensorType(dtype, (None if count is None else count + 1,))


def _feature_types(
    batch: Dims,
    defaults: Sequence[TensorType],
    sparse_types: DTypes,
    ragged_types: DTypes,
    split_types: DTypes,
    dense_shapes: Shapes,
) -> list[TensorType]:
    if batch is not None and len(batch) > 1:
        raise OperandError(f"`serialized` must be a scalar or a vector, got shape {shapes.show(batch)}")
    _require_parsable(*sparse_types, *(x.dtype for x in defaults), *ragged_types)
    _require_pairs("dense defaults and shapes", defaults, dense_shapes)
    _require_pairs("ragged value and split types", ragged_types, split_types)
    return [
        *_sparse_types(batch, sparse_types, 1),
        *(_rows_type(batch, x.dtype, shape) for x, shape in zip(defaults, dense_shapes, strict=True)),
        *(TensorType(dtype, (None,)) for dtype in ragged_types),
        *(_splits_type(batch, dtype) for dtype in split_types),
    ]


def _one_example(record: bytes, keys: NDArray, defaults: Sequence[NDArray], dense_shapes: Shapes) -> list[Any] | None:
    """The quick way for the commonest call: one example that has all of its fixed-length features."""
    results = []
    with contextlib.suppress(MalformedError, ValueError):
        found = wire.features_of([record], keys.tolist())
        for (feature,), default, shape in zip(found, defaults, dense_shapes, strict=True):
            values = None if None in shape else wire.values_of(feature, dtypes.FROM_NUMPY[default.dtype])
            if values is None:
                return None
            results.append(values.reshape(shape))
        return results
    return None


@op("ParseExampleV2", STRING)
def parse_example(
    serialized: Array,
    names: Array,
    sparse_keys: Array,
    dense_keys: Array,
    ragged_keys: Array,
    dense_defaults: list[AnyArray],
    *,
    num_sparse: int,
    sparse_types: DTypes,
    ragged_value_types: DTypes,
    ragged_split_types: DTypes,
    dense_shapes: Shapes,
) -> list[Array]:
    """The parts of the sparse features, the dense features, and the parts of the ragged ones.

    A dense feature with an empty default is required. One whose first axis is unknown is padded with its default.
    """
    is_plain = serialized.ndim == 0 and dense_keys.ndim == 1 and not sparse_types and not ragged_value_types
    if is_plain and (results := _one_example(serialized.item(), dense_keys, dense_defaults, dense_shapes)):
        return results
    keys = sparse_keys, dense_keys, ragged_keys
    return _features(_Batch(serialized, names), keys, dense_defaults, sparse_types, ragged_value_types, dense_shapes)


@parse_example.shape_rule
def parse_example_shape(serialized: TensorType, *operands: Any, **attrs: Any) -> list[TensorType]:
    _require_pairs("sparse features and their types", range(attrs["num_sparse"]), attrs["sparse_types"])
    kinds = ("sparse_types", "ragged_value_types", "ragged_split_types", "dense_shapes")
    return _feature_types(serialized.dims, operands[-1], *(attrs[kind] for kind in kinds))


parse_example.no_gradient()


@parse_example.batching
def batch_parse_example(serialized: Lanes, names: Lanes, *operands: Any, **attrs: Any) -> Any:
    """The examples of all the lanes are one batch, if their results have the same shapes."""
    *keys, defaults = operands
    is_fixed = not (
        attrs["sparse_types"] or attrs["ragged_value_types"] or any(None in x for x in attrs["dense_shapes"])
    )
    if names.tensor.dims != (0,) or not is_fixed or any(x.mapped for x in (*keys, *defaults)):
        return NotImplemented
    shared = [x.tensor for x in (names, *keys)]
    records = serialized.merged() if serialized.rank else serialized.stacked()
    results = parse_example.results(records, *shared, [x.tensor for x in defaults], **attrs)
    return [unmerged(x, serialized.size, serialized.shape[0]) if serialized.rank else x for x in results]


@op("ParseSequenceExampleV2", STRING)
def parse_sequence_example(
    serialized: Array,
    debug_name: Array,
    context_sparse_keys: Array,
    context_dense_keys: Array,
    context_ragged_keys: Array,
    feature_list_sparse_keys: Array,
    feature_list_dense_keys: Array,
    feature_list_ragged_keys: Array,
    feature_list_dense_missing_assumed_empty: Mask,
    context_dense_defaults: list[AnyArray],
    *,
    Ncontext_sparse: int = 0,
    context_sparse_types: DTypes = (),
    context_ragged_value_types: DTypes = (),
    context_ragged_split_types: DTypes = (),
    context_dense_shapes: Shapes = (),
    Nfeature_list_sparse: int = 0,
    Nfeature_list_dense: int = 0,
    feature_list_dense_types: DTypes = (),
    feature_list_sparse_types: DTypes = (),
    feature_list_ragged_value_types: DTypes = (),
    feature_list_ragged_split_types: DTypes = (),
    feature_list_dense_shapes: Shapes = (),
) -> list[Array]:
    """The context, as `parse_example` gives it, and then the parts of the sparse, dense and ragged feature lists."""
    batch, keys = _Batch(serialized, debug_name), (context_sparse_keys, context_dense_keys, context_ragged_keys)
    context = _features(
        batch, keys, context_dense_defaults, context_sparse_types, context_ragged_value_types, context_dense_shapes
    )
    dense_keys, are_optional = listed(feature_list_dense_keys), listed(feature_list_dense_missing_assumed_empty)
    _require_pairs("dense feature lists and their flags", dense_keys, are_optional)
    lists = batch.sequences(
        [*listed(feature_list_sparse_keys), *dense_keys, *listed(feature_list_ragged_keys)],
        [*feature_list_sparse_types, *feature_list_dense_types, *feature_list_ragged_value_types],
    )
    sparse = [
        batch.sparse(values, steps.clip(0), counts)
        for (values, counts), steps in itertools.islice(lists, Nfeature_list_sparse)
    ]
    dense = []
    for key, is_optional, shape in zip(dense_keys, are_optional, feature_list_dense_shapes, strict=False):
        ((values, counts), steps), size = next(lists), math.prod(shape)
        with batch.explaining(key):
            _wrong_count(steps, (steps == ABSENT) & (not is_optional), "")
            with _by_example(steps := steps.clip(0)):
                _wrong_count(counts, counts != size, str(size))
        dense.append((batch.shaped(_padded(values, steps, shape, zeros((), values.dtype))), batch.shaped(steps)))
    ragged = [(values, _splits(steps.clip(0)), _splits(counts)) for (values, counts), steps in lists]
    return [*context, *_by_part(sparse), *_by_part(dense), *_by_part(ragged)]


@parse_sequence_example.shape_rule
def parse_sequence_example_shape(serialized: TensorType, *operands: Any, **attrs: Any) -> list[TensorType]:
    batch, kinds = serialized.dims, ("sparse_types", "ragged_value_types", "ragged_split_types", "dense_shapes")
    context = _feature_types(batch, operands[-1], *(attrs[f"context_{kind}"] for kind in kinds))
    sparse, ragged, splits, dense_shapes, dense = (attrs[f"feature_list_{kind}"] for kind in (*kinds, "dense_types"))
    _require_parsable(*sparse, *dense, *ragged)
    _require_pairs("sparse features and their types", range(attrs["Ncontext_sparse"]), attrs["context_sparse_types"])
    _require_pairs("sparse feature lists and their types", range(attrs["Nfeature_list_sparse"]), sparse)
    _require_pairs("dense feature lists and their types", range(attrs["Nfeature_list_dense"]), dense)
    _require_pairs("dense types and shapes", dense, dense_shapes)
    _require_pairs("ragged value and split types", ragged, splits)
    steps = [None if shape is None else (None, *shape) for shape in dense_shapes]
    return [
        *context,
        *_sparse_types(batch, sparse, 2),
        *(_rows_type(batch, dtype, shape) for dtype, shape in zip(dense, steps, strict=True)),
        *(TensorType(dtypes.int64, batch) for _ in dense),
        *(TensorType(dtype, (None,)) for dtype in ragged),
        *(_splits_type(batch, dtype) for dtype in splits),
        *(TensorType(dtype, (None,)) for dtype in splits),
    ]


parse_sequence_example.no_gradient()
