"""`DynamicRaggedShape`, which `tf.shape` gives for a ragged tensor, and the functions that take one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

from tensorbrook.core import dtypes
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.overloads import NotDenseError, overload
from tensorbrook.core.spec import TensorSpec, TypeSpec, spec_of
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, creation
from tensorbrook.lib.ragged.broadcasting import broadcast
from tensorbrook.lib.ragged.counts import Count, as_count, known, require, typed
from tensorbrook.lib.ragged.partition import RowPartition
from tensorbrook.lib.ragged.rows import require_same_rows
from tensorbrook.lib.ragged.tensor import (
    RaggedTensor,
    as_tensor_or_ragged,
    assemble,
    deepened,
    flat_values_of,
    partitions_of,
    splits_dtype,
)


class DynamicRaggedShape(CompositeTensor):
    """The shape of a ragged or dense tensor: its row partitions, and the shape of its flat values."""

    def __init__(
        self,
        row_partitions: Sequence[RowPartition],
        inner_shape: Any,
        dtype: Any = None,
        validate: bool = False,
        static_inner_shape: Any = None,
    ) -> None:
        if not all(isinstance(partition, RowPartition) for partition in row_partitions):
            raise TypeError(f"`row_partitions` must be RowPartitions, got {row_partitions!r}")
        own = row_partitions[0].dtype if row_partitions else getattr(inner_shape, "dtype", dtypes.int64)
        self.dtype = dtypes.as_dtype(dtype or own)
        self.row_partitions = tuple(partition.with_dtype(self.dtype) for partition in row_partitions)
        self.inner_shape = typed(inner_shape, self.dtype)
        self.inner_shape.shape.assert_has_rank(1)
        if static_inner_shape is not None and static_inner_shape.rank is not None:
            self.inner_shape.set_shape([static_inner_shape.rank])
        if row_partitions:
            counts = [*(partition.row_count for partition in self.row_partitions[1:]), self._inner_length(0)]
            for partition, count in zip(self.row_partitions, counts, strict=True):
                fits = partition.value_count == count
                if fits is False:
                    raise ValueError(f"A partition has {partition.value_count} values, but the next axis has {count}")
                require(fits if validate else True, "each partition must have as many values as the next axis has")

    @classmethod
    def from_lengths(
        cls, lengths: Sequence[Any], num_row_partitions: int | None = None, dtype: Any = dtypes.int64
    ) -> DynamicRaggedShape:
        """From an integer for each uniform axis, and a tuple of row lengths for each ragged one."""
        if not isinstance(lengths, list) or not all(isinstance(item, int | tuple) for item in lengths):
            raise ValueError(f"`lengths` must be a list of ints and tuples of ints, got {lengths!r}")
        dtype = dtypes.as_dtype(dtype)
        needed = max((axis for axis, item in enumerate(lengths) if isinstance(item, tuple)), default=0)
        depth = needed if num_row_partitions is None else num_row_partitions
        if not needed <= depth < max(len(lengths), 1) or (lengths and isinstance(lengths[0], tuple)):
            raise ValueError(f"A shape with lengths {lengths} cannot have {depth} row partitions")
        if depth == 0:
            return cls([], lengths, dtype)
        rows, partitions = lengths[0], []
        for item in lengths[1 : depth + 1]:
            if isinstance(item, int):
                partitions.append(RowPartition.uniform(item, rows, dtype))
            elif len(item) == rows:
                partitions.append(RowPartition.from_row_lengths(item, dtype=dtype).covering(sum(item)))
            else:
                raise ValueError(f"An axis has {rows} rows, but there are {len(item)} lengths for them")
            rows = partitions[-1].value_count
        return cls(partitions, [rows, *lengths[depth + 1 :]], dtype)

    @classmethod
    def from_row_partitions(cls, row_partitions: Sequence[RowPartition], dtype: Any = None) -> DynamicRaggedShape:
        """The shape with these partitions over a vector."""
        if not row_partitions:
            raise ValueError("`row_partitions` must not be empty")
        return cls(row_partitions, [row_partitions[-1].nvals()], dtype)

    @classmethod
    def from_tensor(cls, t: Any, dtype: Any = None) -> DynamicRaggedShape:
        """The shape of a ragged or dense tensor."""
        return cls(partitions_of(t), arrays.shape(flat_values_of(t), splits_dtype(t)), dtype)

    @property
    def num_row_partitions(self) -> int:
        """The number of partitions."""
        return len(self.row_partitions)

    @property
    def inner_rank(self) -> int | None:
        """The rank of the flat values, if it is known."""
        rank: int | None = self.inner_shape.shape[0]
        return rank

    @property
    def rank(self) -> int | None:
        """The number of axes, if it is known."""
        return None if self.inner_rank is None else self.num_row_partitions + self.inner_rank

    def _inner_length(self, axis: int) -> Count:
        return as_count(self.inner_shape[axis], self.dtype)

    def _length(self, axis: int) -> Count:
        """None for a ragged axis."""
        if axis < 0 or (self.rank is not None and axis >= self.rank):
            raise IndexError(f"A shape of rank {self.rank} has no axis {axis}")
        if not self.row_partitions or axis > self.num_row_partitions:
            return self._inner_length(axis - self.num_row_partitions)
        return self.row_partitions[axis - 1].width if axis else self.row_partitions[0].row_count

    def is_uniform(self, axis: int) -> bool:
        """Whether every row along `axis` has one length by construction."""
        return self._length(axis) is not None

    def static_lengths(self, ragged_lengths: bool = True) -> list[Any]:
        """What `from_lengths` takes, with None for what is not known while tracing."""
        result: list[Any] = []
        for axis in range(self.num_row_partitions + (self.inner_rank or bool(self.row_partitions))):
            size = self._length(axis)
            rows = known(self.row_partitions[axis - 1].row_lengths()) if size is None and ragged_lengths else None
            result.append(size if isinstance(size, int) else None if rows is None else tuple(rows.tolist()))
        return result if self.rank is not None else [*result, Ellipsis]

    def with_dtype(self, dtype: Any) -> DynamicRaggedShape:
        """The same shape, encoded as int32 or int64."""
        return DynamicRaggedShape(self.row_partitions, self.inner_shape, dtype)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._sliced(index)
        size = self._length(index + self.rank if index < 0 and self.rank is not None else index)
        if size is None:
            raise ValueError(f"Axis {index} is not uniform, so it has no one length")
        return typed(size, self.dtype)

    def _sliced(self, key: slice) -> DynamicRaggedShape:
        if key.step is not None or self.rank is None:
            raise IndexError("A shape can be sliced only if its rank is known, and without a step")
        axes = range(self.rank)[key]
        if axes.start > 0 or axes.stop <= 1:
            return DynamicRaggedShape([], [self[axis] for axis in axes], self.dtype)
        if axes.stop <= self.num_row_partitions:
            return self.from_row_partitions(self.row_partitions[: axes.stop - 1])
        return DynamicRaggedShape(self.row_partitions, self.inner_shape[: axes.stop - self.num_row_partitions])

    @property
    def _type_spec(self) -> DynamicRaggedShapeSpec:
        return DynamicRaggedShapeSpec(tuple(map(spec_of, self.row_partitions)), spec_of(self.inner_shape))

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> NoReturn:
        raise NotDenseError(self, "For the shape of the padded tensor, use bounding_shape().")

    def __repr__(self) -> str:
        return f"<DynamicRaggedShape lengths={self.static_lengths()} num_row_partitions={self.num_row_partitions}>"


class DynamicRaggedShapeSpec(TypeSpec):
    """The type of a `DynamicRaggedShape`."""

    def __init__(self, row_partitions: tuple[TypeSpec, ...], inner_shape: TensorSpec) -> None:
        self._parts = row_partitions, inner_shape

    @property
    def value_type(self) -> type:
        """`DynamicRaggedShape`."""
        return DynamicRaggedShape

    def _serialize(self) -> Any:
        return self._parts

    @property
    def _component_specs(self) -> Any:
        return self._parts

    def _to_components(self, value: DynamicRaggedShape) -> Any:
        return value.row_partitions, value.inner_shape

    def _from_components(self, components: Any) -> DynamicRaggedShape:
        return DynamicRaggedShape(*components)


@overload(RaggedTensor, arrays.shape)
def _shape(input: Any, out_type: Any = None, name: str | None = None) -> DynamicRaggedShape:
    return DynamicRaggedShape.from_tensor(input, out_type or dtypes.int32)


@overload(RaggedTensor, arrays.size)
def _size(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    return arrays.size(input.flat_values, out_type)


@overload(RaggedTensor, arrays.rank)
def _rank(input: Any, name: str | None = None) -> Tensor:
    rank: Tensor = arrays.rank(input.flat_values) + input.ragged_rank
    return rank


@overload(DynamicRaggedShape, creation.fill)
def _fill(dims: Any, value: Any, name: str | None = None, layout: Any = None) -> Any:
    return assemble(creation.fill(dims.inner_shape, value), dims.row_partitions)


@overload(RaggedTensor, arrays.reshape)
@overload(DynamicRaggedShape, arrays.reshape)
def _reshape(tensor: Any, shape: Any) -> Any:
    if not isinstance(shape, DynamicRaggedShape):
        return arrays.reshape(flat_values_of(tensor), convert(shape, hint=dtypes.int32))
    return assemble(arrays.reshape(flat_values_of(tensor), shape.inner_shape), shape.row_partitions)


@overload(RaggedTensor, arrays.broadcast_to)
@overload(DynamicRaggedShape, arrays.broadcast_to)
def _broadcast_to(input: Any, shape: Any, name: str | None = None) -> Any:
    input = as_tensor_or_ragged(input)
    shape = shape if isinstance(shape, DynamicRaggedShape) else DynamicRaggedShape([], shape)
    shape = shape.with_dtype(splits_dtype(input)) if partitions_of(input) else shape
    if not shape.row_partitions and not partitions_of(input):
        return arrays.broadcast_to(input, shape.inner_shape)
    target = _fill(shape, False)
    partitions, (values, _) = broadcast(input, target)
    target = deepened(target, len(partitions), shape.dtype)
    require_same_rows(partitions, partitions_of(target), "`input`, when broadcast, and `shape`")
    return assemble(arrays.broadcast_to(values, arrays.shape(target.flat_values)), partitions)
