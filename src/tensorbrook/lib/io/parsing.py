"""`tf.io.parse_example` and its kin: from the specs of features to the ops' operands, and from results to tensors."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType, as_dtype
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_shape import as_dims
from tensorbrook.lib import arrays, creation, debugging, indexing
from tensorbrook.lib.io import example_ops, features
from tensorbrook.lib.io.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.reductions import reduce_max, reduce_sum
from tensorbrook.lib.ragged.tensor import RaggedTensor
from tensorbrook.lib.sparse.conversion import merge
from tensorbrook.lib.sparse.tensor import SparseTensor
from tensorbrook.ops.comparison import maximum
from tensorbrook.ops.scans import cumsum

Specs = Mapping[str, Any]
Parsed = dict[str, Any]

_IN_EXAMPLES = FixedLenFeature, FixedLenSequenceFeature, VarLenFeature, SparseFeature, RaggedFeature
_IN_CONTEXTS = FixedLenFeature, VarLenFeature, RaggedFeature
_IN_LISTS = FixedLenSequenceFeature, VarLenFeature, RaggedFeature


def strings(values: Any) -> Tensor:
    """A string tensor, which None leaves empty."""
    return convert([] if values is None else values, dtypes.string)


def _listed(keys: Any) -> list[Any]:
    return list(keys) if isinstance(keys, list | tuple) else [keys]


class _Plan:
    """The stored features that some specs need, by the form in which the op gives them."""

    def __init__(self, specs: Specs | None, allowed: tuple[type, ...]) -> None:
        self.specs = dict(sorted((specs or {}).items()))
        self.sparse: dict[str, DType] = {}
        self.dense: dict[str, Any] = {}
        self.ragged: dict[str, tuple[DType, DType]] = {}
        for key, spec in self.specs.items():
            if not isinstance(spec, allowed):
                names = ", ".join(kind.__name__ for kind in allowed)
                raise ValueError(f"The feature {key!r} must be one of {names}; got {spec!r}")
            self._add(key, spec)

    def _add(self, key: str, spec: Any) -> None:
        if spec.dtype is None:
            raise ValueError(f"The feature {key!r} has no dtype")
        dtype = as_dtype(spec.dtype)
        if isinstance(spec, VarLenFeature):
            _need(self.sparse, key, dtype)
        elif isinstance(spec, SparseFeature):
            for index_key in _listed(spec.index_key):
                _need(self.sparse, index_key, dtypes.int64)
            _need(self.sparse, spec.value_key, dtype)
        elif isinstance(spec, RaggedFeature):
            _need(self.ragged, spec.value_key or key, (dtype, spec.row_splits_dtype))
            for partition in spec.partitions:
                if not isinstance(partition, features.UniformRowLength):
                    _need(self.ragged, partition.key, (dtypes.int64, spec.row_splits_dtype))
        else:
            dims = as_dims(spec.shape)
            if not shapes.is_known(dims):
                raise ValueError(f"The shape of the feature {key!r} must be known, got {spec.shape}")
            self.dense[key] = spec._replace(shape=dims, dtype=dtype)

    def keys(self) -> list[Tensor]:
        """The sparse, dense and ragged keys."""
        return [strings(list(kind)) for kind in (self.sparse, self.dense, self.ragged)]

    def defaults(self) -> list[Tensor]:
        """What stands for each dense feature where it is absent, or pads it."""
        return [_default(key, spec) for key, spec in self.dense.items()]

    def attrs(self, prefix: str = "", *, with_steps: bool = True) -> dict[str, Any]:
        """The dtypes and shapes of the results."""
        steps = {FixedLenSequenceFeature: (None,) * with_steps}
        return {
            f"{prefix}sparse_types": tuple(self.sparse.values()),
            f"{prefix}ragged_value_types": tuple(values for values, _ in self.ragged.values()),
            f"{prefix}ragged_split_types": tuple(splits for _, splits in self.ragged.values()),
            f"{prefix}dense_shapes": tuple(steps.get(type(x), ()) + x.shape for x in self.dense.values()),
        }

    def features(self, results: Iterator[Tensor], rank: int | None) -> Parsed:
        """Take the results for the features of examples."""
        parsed = self._sparse(results) | {key: next(results) for key in self.dense}
        rows = {key: _rows(*parts) for key, parts in _taken(results, self.ragged, 2)}
        for key, ragged in self._ragged(rows, rank):
            parsed[key] = ragged if rank else ragged.values
        return parsed

    def lists(self, results: Iterator[Tensor], rank: int | None) -> tuple[Parsed, Parsed]:
        """Take the results for feature lists. The second dict has the lengths of the dense ones."""
        parsed = self._sparse(results) | {key: next(results) for key in self.dense}
        lengths = {key: next(results) for key in self.dense}
        parts = dict(_taken(results, self.ragged, 3))
        for key, ragged in self._ragged({key: _rows(values, inner) for key, (values, _, inner) in parts.items()}, rank):
            parsed[key] = _rows(ragged, parts[self.specs[key].value_key or key][1]) if rank else ragged
        return parsed, lengths

    def _sparse(self, results: Iterator[Tensor]) -> Parsed:
        stored = {key: SparseTensor(*parts) for key, parts in _taken(results, self.sparse, 3)}
        parsed = {key: stored[key] for key, spec in self.specs.items() if isinstance(spec, VarLenFeature)}
        for key, spec in self.specs.items():
            if isinstance(spec, SparseFeature):
                ids = [stored[index_key] for index_key in _listed(spec.index_key)]
                parsed[key] = merge(ids, stored[spec.value_key], _listed(spec.size), None, spec.already_sorted)
        return parsed

    def _ragged(self, stored: Mapping[str, RaggedTensor], rank: int | None) -> Iterator[tuple[str, RaggedTensor]]:
        for key, spec in self.specs.items():
            if isinstance(spec, RaggedFeature):
                if rank is None:
                    raise ValueError("To parse a RaggedFeature, the rank of `serialized` must be known")
                rows = stored[spec.value_key or key]
                for partition in reversed(spec.partitions):
                    rows = _partitioned(rows, partition, stored, spec.validate)
                yield key, rows


def _need(stored: dict[str, Any], key: str, types: Any) -> None:
    if stored.setdefault(key, types) != types:
        raise ValueError(f"The feature {key!r} is asked for as both {stored[key]} and {types}")


def _taken(results: Iterator[Tensor], keys: Mapping[str, Any], parts: int) -> Iterable[tuple[str, Any]]:
    groups = [list(itertools.islice(results, len(keys))) for _ in range(parts)]
    return zip(keys, zip(*groups, strict=True), strict=True)


def _default(key: str, spec: Any) -> Tensor:
    given = spec.default_value
    if isinstance(spec, FixedLenFeature):
        return convert([], spec.dtype) if given is None else arrays.reshape(convert(given, spec.dtype), spec.shape)
    if not spec.allow_missing:
        raise ValueError(f"In an Example, the FixedLenSequenceFeature {key!r} needs allow_missing=True")
    return creation.zeros([], spec.dtype) if given is None else arrays.reshape(convert(given, spec.dtype), [])


def _rows(values: Any, splits: Tensor) -> RaggedTensor:
    return RaggedTensor.from_row_splits(values, splits, validate=False)


def _partitioned(
    rows: RaggedTensor, partition: Any, stored: Mapping[str, RaggedTensor], validate: bool
) -> RaggedTensor:
    """Cut each example's values into rows. A partition counts from its own example's first value."""
    values, splits = rows.values, rows.row_splits
    if isinstance(partition, features.UniformRowLength):
        length = cast(partition.length, splits.dtype)
        debugging.assert_equal(splits % length, splits * 0, "An example's values do not fill rows of the given length")
        if isinstance(values, RaggedTensor):
            return _rows(RaggedTensor.from_uniform_row_length(values, length, validate=validate), splits // length)
        return _rows(arrays.reshape(values, [-1, partition.length, *values.shape[1:]]), splits // length)
    given = stored[partition.key]
    given = given.with_values(cast(given.values, splits.dtype))
    if isinstance(partition, features.RowSplits):
        given = given[:, :-1]
    if isinstance(partition, features.ValueRowIds):
        counts = maximum(reduce_max(given, axis=1), -1) + 1
        ids = _moved(given, cumsum(counts, 0, exclusive=True))
        inner = RaggedTensor.from_value_rowids(values, ids, reduce_sum(counts), validate=validate)
        result = RaggedTensor.from_row_lengths(inner, counts, validate=False)
    elif isinstance(partition, features.RowLengths):
        result = given.with_values(RaggedTensor.from_row_lengths(values, given.values, validate=validate))
    else:
        build = (
            RaggedTensor.from_row_limits if isinstance(partition, features.RowLimits) else RaggedTensor.from_row_starts
        )
        result = given.with_values(build(values, _moved(given, splits[:-1]), validate=validate))
    if validate:
        found = indexing.gather(result.values.row_splits, result.row_splits)
        debugging.assert_equal(found, splits, f"The partition {partition.key!r} does not cover its example's values")
    return result


def _moved(rows: RaggedTensor, offsets: Tensor) -> Tensor:
    """The values, each plus the offset of its row."""
    moved: Tensor = rows.values + arrays.repeat(offsets, rows.row_lengths())
    return moved


def parse_example(serialized: Any, features: Specs, example_names: Any = None, name: str | None = None) -> Parsed:
    """A tensor for each of `features`, from a vector of serialised `Example` messages or from just one."""
    if not features:
        raise ValueError("`features` must name at least one feature")
    plan, records = _Plan(features, _IN_EXAMPLES), strings(serialized)
    operands = records, strings(example_names), *plan.keys(), plan.defaults()
    results = example_ops.parse_example.results(*operands, num_sparse=len(plan.sparse), name=name, **plan.attrs())
    return plan.features(iter(results), records.shape.rank)


def _scalar(serialized: Any) -> Tensor:
    record = strings(serialized)
    if record.shape.rank:
        raise ValueError(f"`serialized` must be a scalar, got shape {record.shape}")
    return record if record.shape.rank == 0 else arrays.ensure_shape(record, [])


def parse_single_example(
    serialized: Any, features: Specs, example_names: Any = None, name: str | None = None
) -> Parsed:
    """A tensor for each of `features`, from one serialised `Example`."""
    return parse_example(_scalar(serialized), features, example_names, name)


def parse_sequence_example(
    serialized: Any,
    context_features: Specs | None = None,
    sequence_features: Specs | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed, Parsed]:
    """The context, the feature lists, and the dense lists' lengths, from serialised `SequenceExample` messages."""
    if not (context_features or sequence_features):
        raise ValueError("`context_features` or `sequence_features` must name at least one feature")
    context, lists = _Plan(context_features, _IN_CONTEXTS), _Plan(sequence_features, _IN_LISTS)
    if any(spec.default_value is not None for spec in lists.dense.values()):
        raise ValueError("A feature list is padded with zeros, so it cannot have a `default_value`")
    records = strings(serialized)
    results = example_ops.parse_sequence_example.results(
        records,
        strings(example_names),
        *context.keys(),
        *lists.keys(),
        convert([bool(spec.allow_missing) for spec in lists.dense.values()], dtypes.bool_),
        context.defaults(),
        Ncontext_sparse=len(context.sparse),
        Nfeature_list_sparse=len(lists.sparse),
        Nfeature_list_dense=len(lists.dense),
        feature_list_dense_types=tuple(spec.dtype for spec in lists.dense.values()),
        name=name,
        **context.attrs("context_"),
        **lists.attrs("feature_list_", with_steps=False),
    )
    rest, rank = iter(results), records.shape.rank
    return context.features(rest, rank), *lists.lists(rest, rank)


def parse_single_sequence_example(
    serialized: Any,
    context_features: Specs | None = None,
    sequence_features: Specs | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed]:
    """The context and the feature lists of one serialised `SequenceExample`."""
    return parse_sequence_example(_scalar(serialized), context_features, sequence_features, example_name, name)[:2]
