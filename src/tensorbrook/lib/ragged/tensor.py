"""`RaggedTensor` and its spec."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.composite import CompositeTensor, RowSpec
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.overloads import NotDenseError
from tensorbrook.core.spec import TensorSpec, TypeSpec
from tensorbrook.core.tensor import EagerTensor, NDArray, Tensor
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.lib.ragged import padded
from tensorbrook.lib.ragged.counts import Count, as_count, count_up, length, lengths, require, typed
from tensorbrook.lib.ragged.partition import RowPartition
from tensorbrook.lib.sparse.tensor import SparseTensor, as_sparse, shaped
from tensorbrook.ops import gathering, ragged, shaping


class RaggedTensor(CompositeTensor):
    """A tensor whose rows may differ in length: `values`, which may itself be ragged, cut up by a `RowPartition`.

    Make one with `tf.ragged.constant` or a `from_*` method. Subscripts and operators are bound by the modules that
    implement them.
    """

    __array_priority__ = 100  # so that `array * ragged` comes here

    _row_partition: RowPartition

    if TYPE_CHECKING:

        def __getitem__(self, key: Any) -> Any: ...

    def __init__(self, values: Any, row_partition: RowPartition, internal: bool = False) -> None:
        if not internal:
            raise ValueError("Make a RaggedTensor with tf.ragged.constant, or a method such as from_row_splits")
        if isinstance(values, RaggedTensor) and values._row_partition.dtype is not row_partition.dtype:
            raise ValueError(
                f"The partition is {row_partition.dtype.name}, but that of the values is "
                f"{values._row_partition.dtype.name}. Convert one with with_row_splits_dtype."
            )
        if isinstance(values, RaggedTensor):
            nvals = values._row_partition.static_nrows
        elif values.dims == ():
            raise ValueError("The values of a RaggedTensor must have rank 1 or more, got a scalar")
        else:
            nvals = None if values.dims is None else values.dims[0]
        self._values, self._row_partition = values, row_partition.covering(nvals)

    @classmethod
    def _from_row_partition(cls, values: Any, row_partition: RowPartition, validate: bool = True) -> RaggedTensor:
        result = cls(as_tensor_or_ragged(values), row_partition, internal=True)
        if validate:
            given = row_count(result._values, row_partition.dtype)
            require(row_partition.value_count == given, "the rows must hold exactly as many values as there are")
        return result

    @classmethod
    def from_row_splits(
        cls, values: Any, row_splits: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Row i is `values[row_splits[i]:row_splits[i + 1]]`."""
        partition = RowPartition.from_row_splits(row_splits, validate, dtype_hint=splits_dtype(values))
        return cls._from_row_partition(values, partition, validate)

    @classmethod
    def from_row_lengths(
        cls, values: Any, row_lengths: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Row i has the next `row_lengths[i]` values."""
        partition = RowPartition.from_row_lengths(row_lengths, validate, dtype_hint=splits_dtype(values))
        return cls._from_row_partition(values, partition, validate)

    @classmethod
    def from_row_starts(
        cls, values: Any, row_starts: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Row i starts at `values[row_starts[i]]`, and ends where the next starts."""
        values, hint = as_tensor_or_ragged(values), splits_dtype(values)
        partition = RowPartition.from_row_starts(row_starts, row_count(values, hint), validate, dtype_hint=hint)
        return cls._from_row_partition(values, partition, validate=False)

    @classmethod
    def from_row_limits(
        cls, values: Any, row_limits: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Row i ends before `values[row_limits[i]]`, and starts where the previous ends."""
        partition = RowPartition.from_row_limits(row_limits, validate, dtype_hint=splits_dtype(values))
        return cls._from_row_partition(values, partition, validate)

    @classmethod
    def from_value_rowids(
        cls, values: Any, value_rowids: Any, nrows: Any = None, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """`values[i]` is in row `value_rowids[i]`. Give `nrows` to have empty rows at the end."""
        partition = RowPartition.from_value_rowids(value_rowids, nrows, validate, dtype_hint=splits_dtype(values))
        return cls._from_row_partition(values, partition, validate)

    @classmethod
    def from_uniform_row_length(
        cls, values: Any, uniform_row_length: Any, nrows: Any = None, validate: bool = True, name: str | None = None
    ) -> RaggedTensor:
        """Every row has this many values. `nrows` matters only if that is 0."""
        values, hint = as_tensor_or_ragged(values), splits_dtype(values)
        nvals = row_count(values, hint)
        partition = RowPartition.from_uniform_row_length(uniform_row_length, nvals, nrows, validate, dtype_hint=hint)
        return cls._from_row_partition(values, partition, validate=False)

    @classmethod
    def from_nested_row_splits(
        cls, flat_values: Any, nested_row_splits: Any, name: str | None = None, validate: bool = True
    ) -> Any:
        """`from_row_splits` for each ragged axis, outermost first."""
        result = as_tensor_or_ragged(flat_values)
        for splits in _innermost_first(nested_row_splits, "nested_row_splits"):
            result = cls.from_row_splits(result, splits, validate=validate)
        return result

    @classmethod
    def from_nested_row_lengths(
        cls, flat_values: Any, nested_row_lengths: Any, name: str | None = None, validate: bool = True
    ) -> Any:
        """`from_row_lengths` for each ragged axis, outermost first."""
        result = as_tensor_or_ragged(flat_values)
        for row_lengths in _innermost_first(nested_row_lengths, "nested_row_lengths"):
            result = cls.from_row_lengths(result, row_lengths, validate=validate)
        return result

    @classmethod
    def from_nested_value_rowids(
        cls,
        flat_values: Any,
        nested_value_rowids: Any,
        nested_nrows: Any = None,
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        """`from_value_rowids` for each ragged axis, outermost first."""
        result, ids = as_tensor_or_ragged(flat_values), _innermost_first(nested_value_rowids, "nested_value_rowids")
        counts = [None] * len(ids) if nested_nrows is None else _innermost_first(nested_nrows, "nested_nrows")
        if len(counts) != len(ids):
            raise ValueError(f"nested_nrows has {len(counts)} items, but nested_value_rowids has {len(ids)}")
        for value_rowids, nrows in zip(ids, counts, strict=True):
            result = cls.from_value_rowids(result, value_rowids, nrows, validate=validate)
        return result

    @classmethod
    def from_tensor(
        cls,
        tensor: Any,
        lengths: Any = None,
        padding: Any = None,
        ragged_rank: int = 1,
        name: str | None = None,
        row_splits_dtype: Any = dtypes.int64,
    ) -> RaggedTensor:
        """The rows of a dense tensor: whole, cut to `lengths`, or without the `padding` at their ends."""
        dtype = dtypes.as_dtype(row_splits_dtype)
        result: RaggedTensor = assemble(*padded.unpad(convert(tensor), lengths, padding, ragged_rank, dtype))
        return result

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        dtype: DType = self._values.dtype
        return dtype

    @property
    def shape(self) -> TensorShape:
        """The static shape, with None for each ragged axis."""
        outer = [self._row_partition.static_nrows, self._row_partition.static_uniform_row_length]
        return TensorShape(outer).concatenate(self._values.shape[1:])

    def get_shape(self) -> TensorShape:
        """The static shape."""
        return self.shape

    @property
    def ragged_rank(self) -> int:
        """The number of partitions above `flat_values`."""
        return len(self._nested_row_partitions)

    @property
    def values(self) -> Any:
        """The rows, end to end."""
        return self._values

    @property
    def flat_values(self) -> Tensor:
        """The innermost values, which are dense."""
        values: Tensor = self._values.flat_values if isinstance(self._values, RaggedTensor) else self._values
        return values

    @property
    def _nested_row_partitions(self) -> tuple[RowPartition, ...]:
        return self._row_partition, *partitions_of(self._values)

    @property
    def row_splits(self) -> Tensor:
        """Where each row starts in `values`, followed by where the last one ends."""
        return self._row_partition.row_splits()

    @property
    def nested_row_splits(self) -> tuple[Tensor, ...]:
        """The `row_splits` of each ragged axis, outermost first."""
        return tuple(partition.row_splits() for partition in self._nested_row_partitions)

    @property
    def uniform_row_length(self) -> Tensor | None:
        """The length of every row, or None unless they have one length by construction."""
        return self._row_partition.uniform_row_length()

    def value_rowids(self, name: str | None = None) -> Tensor:
        """The row of each of `values`."""
        return self._row_partition.value_rowids()

    def nested_value_rowids(self, name: str | None = None) -> tuple[Tensor, ...]:
        """The `value_rowids` of each ragged axis, outermost first."""
        return tuple(partition.value_rowids() for partition in self._nested_row_partitions)

    def nrows(self, out_type: Any = None, name: str | None = None) -> Tensor:
        """The number of rows."""
        return typed(self._row_partition.row_count, dtypes.as_dtype(out_type or self._row_partition.dtype))

    def row_starts(self, name: str | None = None) -> Tensor:
        """Where each row starts in `values`."""
        return self._row_partition.row_starts()

    def row_limits(self, name: str | None = None) -> Tensor:
        """Where each row ends in `values`."""
        return self._row_partition.row_limits()

    def row_lengths(self, axis: int = 1, name: str | None = None) -> Any:
        """The length of each row along `axis`, in the shape of the axes before it."""
        axis = positive_axis(axis, self.shape.rank)
        if axis == 0:
            return self.nrows()
        partitions = partitions_of(deepened(self, axis))
        counts = assemble(partitions[axis - 1].row_lengths(), partitions[: axis - 1])
        return shallowed(counts, self.ragged_rank)

    def nested_row_lengths(self, name: str | None = None) -> tuple[Tensor, ...]:
        """The lengths of the rows of each ragged axis, outermost first."""
        return tuple(partition.row_lengths() for partition in self._nested_row_partitions)

    def bounding_shape(self, axis: Any = None, name: str | None = None, out_type: Any = None) -> Tensor:
        """The shape of the smallest dense tensor that holds this one, or its lengths along `axis`."""
        box = padded.bounding_shape(self.flat_values, self._nested_row_partitions)
        box = typed(box, dtypes.as_dtype(out_type or box.dtype))
        return box if axis is None else gathering.gather(box, axis, 0)

    def with_values(self, new_values: Any) -> RaggedTensor:
        """The same rows over other values."""
        values = as_tensor_or_ragged(new_values)
        self._values.shape[:1].assert_is_compatible_with(values.shape.with_rank_at_least(1)[:1])
        return RaggedTensor(values, self._row_partition, internal=True)

    def with_flat_values(self, new_values: Any) -> RaggedTensor:
        """The same ragged axes over other innermost values."""
        inner = self._values
        return self.with_values(inner.with_flat_values(new_values) if isinstance(inner, RaggedTensor) else new_values)

    def with_row_splits_dtype(self, dtype: Any) -> RaggedTensor:
        """The same tensor, with its partitions encoded as int32 or int64."""
        result: RaggedTensor = assemble(self.flat_values, [x.with_dtype(dtype) for x in self._nested_row_partitions])
        return result

    def merge_dims(self, outer_axis: int, inner_axis: int) -> Any:
        """The same elements, with the axes from `outer_axis` to `inner_axis` flattened into one."""
        outer, inner = (positive_axis(axis, self.shape.rank) for axis in (outer_axis, inner_axis))
        if outer > inner:
            raise ValueError(f"outer_axis ({outer_axis}) must not come after inner_axis ({inner_axis})")
        deep = deepened(self, inner)
        partitions = partitions_of(deep)
        if outer == 0:
            return shallowed(assemble(deep.flat_values, partitions[inner:]), max(self.ragged_rank - inner, 0))
        merged = partitions[outer - 1]
        for below in partitions[outer:inner]:
            width = None if merged.width is None or below.width is None else merged.width * below.width
            merged = RowPartition(gathering.gather(below.row_splits(), merged.row_splits(), 0), width)
        result = assemble(deep.flat_values, [*partitions[: outer - 1], merged, *partitions[inner:]])
        return shallowed(result, max(self.ragged_rank - (inner - outer), min(outer, self.ragged_rank)))

    def to_tensor(self, default_value: Any = None, name: str | None = None, shape: Any = None) -> Tensor:
        """A dense tensor, with short rows filled by `default_value`. Axes given in `shape` are padded or cut to it."""
        return padded.pad(self.flat_values, self._nested_row_partitions, default_value, shape, name)

    @classmethod
    def from_sparse(cls, st_input: Any, name: str | None = None, row_splits_dtype: Any = dtypes.int64) -> RaggedTensor:
        """The rows of a sparse matrix, in each of which the values must fill the first columns, in order."""
        sparse = as_sparse(st_input)
        if sparse.shape.rank not in (2, None):
            raise ValueError(f"`st_input` must have rank 2, got shape {sparse.shape}")
        rows = sparse.dense_shape[0] if sparse.shape[0] is None else sparse.shape[0]
        partition = RowPartition.from_value_rowids(sparse.indices[:, 0], rows)
        require(partition.offsets_in_rows() == sparse.indices[:, 1], "the SparseTensor is not right-ragged")
        return cls(sparse.values, partition.with_dtype(row_splits_dtype), internal=True)

    def to_sparse(self, name: str | None = None) -> SparseTensor:
        """The same elements as a sparse tensor of the bounding shape."""
        parts = ragged.ragged_tensor_to_sparse.results(self.nested_row_splits, self.flat_values, name=name)
        return shaped(parts[0], parts[1], parts[2], self.shape.as_dims)

    def numpy(self) -> NDArray:
        """A NumPy array, of dtype object wherever rows differ in length."""
        self._require_value("numpy")
        values = self._values.numpy()
        rows = [values[start:limit] for start, limit in itertools.pairwise(self.row_splits.numpy().tolist())]  # type: ignore[attr-defined]
        if len({len(row) for row in rows}) <= 1:
            result: NDArray = values.reshape(len(rows), len(rows[0]) if rows else 0, *values.shape[1:])
            return result
        return np.fromiter(rows, object, len(rows))

    def to_list(self) -> list[Any]:
        """Nested Python lists."""
        self._require_value("to_list")
        items: list[Any] = np.asarray(self.flat_values).tolist()
        for splits in reversed(self.nested_row_splits):
            items = [items[start:limit] for start, limit in itertools.pairwise(np.asarray(splits).tolist())]
        return items

    def _is_eager(self) -> bool:
        return all(isinstance(part, EagerTensor) for part in (self.flat_values, *self.nested_row_splits))

    def _require_value(self, method: str) -> None:
        if not self._is_eager():
            raise ValueError(
                f"RaggedTensor.{method}() needs a value, which a tensor that is being traced does not have"
            )

    @property
    def _type_spec(self) -> RaggedTensorSpec:
        return RaggedTensorSpec.from_value(self)

    def _in_loop(self, invariant: Any) -> Any:
        """A step may change the lengths of uniform rows unseen, so only an invariant can fix them."""
        if not isinstance(invariant, RaggedTensorSpec):
            return assemble(self.flat_values, list(map(RowPartition, self.nested_row_splits)))
        if not self._type_spec.is_subtype_of(invariant):
            raise ValueError(f"A loop variable is {self._type_spec}, which does not fit its invariant {invariant}")
        return invariant._from_components(invariant._to_components(self))

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> NoReturn:
        raise NotDenseError(self, "Pad it with to_tensor(), or work on its values with tf.ragged.map_flat_values.")

    def __iter__(self) -> Iterator[Any]:
        rows = self._row_partition.static_nrows
        if rows is None:
            raise TypeError("Cannot iterate over a RaggedTensor whose number of rows is not known; use tf.map_fn")
        return (self[row] for row in range(rows))

    def __bool__(self) -> NoReturn:
        raise TypeError("A RaggedTensor may not be used as a boolean")

    def __hash__(self) -> NoReturn:
        raise TypeError("RaggedTensor is unhashable, because == is elementwise")

    def __repr__(self) -> str:
        if not self._is_eager():
            return f"tf.RaggedTensor(values={self._values}, row_splits={self.row_splits})"
        return f"<tf.RaggedTensor {_as_text(self.numpy())}>"


def _as_text(item: Any) -> str:
    if not isinstance(item, np.ndarray):
        return str(item)
    return np.array2string(item, separator=", ", formatter={"all": _as_text}) if item.size else str(item.tolist())


def _innermost_first(nested: Any, what: str) -> list[Any]:
    if isinstance(nested, Tensor):
        raise TypeError(f"{what} must be a list of tensors, got one tensor")
    return list(nested)[::-1]


class RaggedTensorSpec(TypeSpec, RowSpec):
    """The type of a `RaggedTensor`. With a `ragged_rank` of 0 it describes a dense row of one."""

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        ragged_rank: int | None = None,
        row_splits_dtype: Any = dtypes.int64,
        flat_values_spec: Any = None,
    ) -> None:
        if flat_values_spec is not None:
            raise NotImplementedError("`flat_values_spec` is not supported: a RaggedTensor's values are plain tensors")
        self._shape, self._dtype = TensorShape(shape), dtypes.as_dtype(dtype)
        self._row_splits_dtype, rank = dtypes.as_dtype(row_splits_dtype), self._shape.rank
        if ragged_rank is None:
            if rank is None:
                raise ValueError("A RaggedTensorSpec needs a ragged_rank, or a shape of known rank")
            ragged_rank = rank - 1
        if not isinstance(ragged_rank, int):
            raise TypeError(f"ragged_rank must be an int, got {ragged_rank!r}")
        if rank is not None and ragged_rank >= rank:
            raise ValueError(f"ragged_rank ({ragged_rank}) must be less than the rank ({rank})")
        self._ragged_rank = ragged_rank

    @classmethod
    def from_value(cls, value: RaggedTensor) -> RaggedTensorSpec:
        """The spec of a ragged tensor."""
        return cls(value.shape, value.dtype, value.ragged_rank, value.row_splits.dtype)

    @property
    def shape(self) -> TensorShape:
        """The static shape."""
        return self._shape

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._dtype

    @property
    def ragged_rank(self) -> int:
        """The number of partitions."""
        return self._ragged_rank

    @property
    def row_splits_dtype(self) -> DType:
        """The dtype of the partitions."""
        return self._row_splits_dtype

    @property
    def flat_values_spec(self) -> None:
        """None, since the values are plain tensors."""

    @property
    def value_type(self) -> type:
        """`RaggedTensor`, or `Tensor` if there are no partitions."""
        return RaggedTensor if self._ragged_rank > 0 else Tensor

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether some value fits both this spec and the given spec, or the given value's spec."""
        if self._ragged_rank == 0 and isinstance(spec_or_value, Tensor | TensorSpec):
            return TensorSpec(self._shape, self._dtype).is_compatible_with(spec_or_value)
        return super().is_compatible_with(spec_or_value)

    def _serialize(self) -> tuple[Any, ...]:
        return self._shape, self._dtype, self._ragged_rank, self._row_splits_dtype

    @property
    def _component_specs(self) -> list[TensorSpec]:
        if self._ragged_rank <= 0:
            return [TensorSpec(self._shape, self._dtype)]
        rows, splits = self._shape[0], []
        for axis in range(1, self._ragged_rank + 1):
            splits.append(TensorSpec([None if rows is None else rows + 1], self._row_splits_dtype))
            rows = shapes.size_of((rows, self._shape[axis]))
        return [TensorSpec(TensorShape([rows]).concatenate(self._shape[self._ragged_rank + 1 :]), self._dtype), *splits]

    def _to_components(self, value: Any) -> list[Tensor]:
        return [value.flat_values, *value.nested_row_splits] if isinstance(value, RaggedTensor) else [value]

    def _from_components(self, components: Sequence[Any]) -> Any:
        flat_values, *splits = (x if isinstance(x, Tensor) else convert(x) for x in components)
        return assemble(flat_values, [RowPartition(x, self._shape[axis]) for axis, x in enumerate(splits, 1)])

    @property
    def _layout(self) -> RaggedTensorSpec:
        axes = enumerate(self._shape.as_dims or ())
        widths = [width if 0 < axis <= self._ragged_rank else None for axis, width in axes]
        return self._with_shape(TensorShape(widths or None))

    def _rebuilds(self, other: RaggedTensorSpec) -> bool:
        return all(self._shape[axis] in (None, other.shape[axis]) for axis in range(1, self._ragged_rank + 1))

    # A row's pieces are the lengths along each axis up to its last ragged one, and then its flat values.

    @property
    def _piece_specs(self) -> list[TensorSpec]:
        values = TensorSpec(TensorShape([None]).concatenate(self._shape[self._ragged_rank + 1 :]), self._dtype)
        return [*[TensorSpec([None], self._row_splits_dtype)] * (self._ragged_rank + 1), values]

    def _to_pieces(self, row: Any) -> list[Tensor]:
        rows = typed([row_count(row, self._row_splits_dtype)], self._row_splits_dtype)
        return [rows, *(partition.row_lengths() for partition in partitions_of(row)), flat_values_of(row)]

    def _from_pieces(self, pieces: list[Tensor]) -> Any:
        splits = [RowPartition.of_lengths(piece).row_splits() for piece in pieces[1:-1]]
        return self._from_components([pieces[-1], *splits])

    def _cut_rows(self, rows: RaggedTensor) -> list[tuple[Tensor, Tensor]]:
        pieces = [*rows.nested_row_lengths(), rows.flat_values]
        ends = [count_up(rows._row_partition.row_count + 1, self._row_splits_dtype)]
        for splits in rows.nested_row_splits:
            ends.append(gathering.gather(splits, ends[-1], 0))
        return [(piece, typed(at[1:] - at[:-1], dtypes.int64)) for piece, at in zip(pieces, ends, strict=True)]

    def _join_rows(self, pieces: list[Tensor]) -> Any:
        return assemble(pieces[-1], list(map(RowPartition.of_lengths, pieces[:-1])))

    def _batch(self, batch_size: int | None) -> RaggedTensorSpec:
        shape = TensorShape([batch_size]).concatenate(self._shape)
        return RaggedTensorSpec(shape, self._dtype, self._ragged_rank + 1, self._row_splits_dtype)

    def _unbatch(self) -> RaggedTensorSpec:
        return RaggedTensorSpec(self._shape[1:], self._dtype, self._ragged_rank - 1, self._row_splits_dtype)

    def __repr__(self) -> str:
        return f"RaggedTensorSpec{self._serialize()!r}"


def assemble(flat_values: Any, partitions: Sequence[RowPartition]) -> Any:
    """Values under these partitions, outermost first, unchecked. With none, just the values."""
    for partition in reversed(partitions):
        flat_values = RaggedTensor(flat_values, partition, internal=True)
    return flat_values


def partitions_of(x: Any) -> tuple[RowPartition, ...]:
    """The partitions of a ragged tensor, outermost first. A dense one has none."""
    return x._nested_row_partitions if isinstance(x, RaggedTensor) else ()


def flat_values_of(x: Any) -> Tensor:
    """The innermost values of a ragged tensor, or a dense one as it is."""
    values: Tensor = x.flat_values if isinstance(x, RaggedTensor) else x
    return values


def as_tensor_or_ragged(value: Any, hint: DType | None = None) -> Any:
    """A ragged tensor as it is, and anything else as a tensor."""
    return value if isinstance(value, RaggedTensor) else convert(value, hint=hint)


def splits_dtype(*values: Any, default: DType = dtypes.int64) -> DType:
    """The dtype that the partitions of the ragged ones among `values` share, if there are any."""
    found = {x.row_splits.dtype for x in values if isinstance(x, RaggedTensor)}
    if len(found) > 1:
        raise ValueError("The ragged tensors' row_splits differ in dtype. Convert them with with_row_splits_dtype.")
    return found.pop() if found else default


def row_count(x: Any, dtype: DType) -> Count:
    """The length of the first axis of a ragged or dense tensor."""
    if isinstance(x, RaggedTensor):
        return as_count(x._row_partition.row_count, dtype)
    x.shape.with_rank_at_least(1)
    return length(x, dtype)


def positive_axis(axis: int, rank: int | None) -> int:
    """`axis` counted from the front."""
    if rank is None and axis < 0:
        raise ValueError(f"An axis may be negative only if the rank is known, got {axis}")
    if rank is not None and not -rank <= axis < rank:
        raise ValueError(f"axis={axis} is out of bounds: expected {-rank} <= axis < {rank}")
    return axis if rank is None else axis % rank


def deepened(x: Any, ragged_rank: int, dtype: DType | None = None) -> Any:
    """The same tensor with at least this many partitions, so that one algorithm serves dense and ragged axes."""
    partitions = partitions_of(x)
    if ragged_rank <= len(partitions):
        return x
    flat_values, added = padded.as_uniform(flat_values_of(x), ragged_rank - len(partitions), dtype or splits_dtype(x))
    return assemble(flat_values, [*partitions, *added])


def shallowed(x: Any, ragged_rank: int) -> Any:
    """The reverse of `deepened`: uniform innermost partitions beyond this many become dense axes."""
    partitions, values = list(partitions_of(x)), flat_values_of(x)
    while len(partitions) > ragged_rank and partitions[-1].width is not None:
        last = partitions.pop()
        values = shaping.reshape(values, [last.row_count, last.width, *lengths(values, last.dtype)[1:]])
    return assemble(values, partitions)
