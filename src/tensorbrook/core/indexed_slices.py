"""The sparse gradient of a gather."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.convert import as_tuples, convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.graph import SymbolicTensor
from tensorbrook.core.late import late
from tensorbrook.core.spec import TensorSpec, TypeSpec
from tensorbrook.core.tensor import EagerTensor, Tensor
from tensorbrook.core.tensor_shape import TensorShape


class IndexedSlices(CompositeTensor):
    """A tensor of `dense_shape` that is zero but for `values[i]` added to row `indices[i]`."""

    def __init__(self, values: Any, indices: Any, dense_shape: Any = None) -> None:
        self.values, self.indices, self.dense_shape = values, indices, dense_shape

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return dtypes.as_dtype(self.values.dtype)

    @property
    def device(self) -> Any:
        """The device of the values."""
        return self.values.device

    @property
    def shape(self) -> TensorShape:
        """The static shape of the dense tensor."""
        if isinstance(self.dense_shape, SymbolicTensor):
            known = self.dense_shape.known
            return TensorShape(None if known is None else as_tuples(known))
        return TensorShape(self.dense_shape.array if isinstance(self.dense_shape, EagerTensor) else self.dense_shape)

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        if self.dense_shape is None:
            raise ValueError("IndexedSlices with no dense_shape cannot be converted to a tensor")
        rows = convert(self.dense_shape)[0]
        return convert(late.unsorted_segment_sum(self.values, self.indices, rows, name=name), dtype)

    def __neg__(self) -> IndexedSlices:
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def _like(self, other: IndexedSlices) -> IndexedSlices:
        def widened(mine: Any, theirs: Any) -> Any:
            is_narrower = mine is not None and theirs is not None and convert(theirs).dtype is dtypes.int64
            return late.cast(mine, DstT=dtypes.int64) if is_narrower else mine

        return IndexedSlices(
            self.values, widened(self.indices, other.indices), widened(self.dense_shape, other.dense_shape)
        )

    @property
    def _type_spec(self) -> IndexedSlicesSpec:
        values, indices = convert(self.values), convert(self.indices)
        shape = self.shape.merge_with(TensorShape([None]).concatenate(values.shape[1:]))
        shape_dtype = None if self.dense_shape is None else convert(self.dense_shape).dtype
        return IndexedSlicesSpec(shape, values.dtype, indices.dtype, shape_dtype, indices.shape)

    def __str__(self) -> str:
        dense_shape = "" if self.dense_shape is None else f", dense_shape={self.dense_shape!s}"
        return f"IndexedSlices(indices={self.indices!s}, values={self.values!s}{dense_shape})"


class IndexedSlicesSpec(TypeSpec):
    """The type of an `IndexedSlices`."""

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        indices_dtype: Any = dtypes.int64,
        dense_shape_dtype: Any = None,
        indices_shape: Any = None,
    ) -> None:
        self._shape, self._indices_shape = TensorShape(shape), TensorShape(indices_shape).with_rank(1)
        self._dtype, self._indices_dtype = dtypes.as_dtype(dtype), dtypes.as_dtype(indices_dtype)
        self._dense_shape_dtype = None if dense_shape_dtype is None else dtypes.as_dtype(dense_shape_dtype)

    @property
    def value_type(self) -> type:
        """`IndexedSlices`."""
        return IndexedSlices

    def _serialize(self) -> tuple[Any, ...]:
        return self._shape, self._dtype, self._indices_dtype, self._dense_shape_dtype, self._indices_shape

    @property
    def _component_specs(self) -> tuple[TensorSpec, ...]:
        values = TensorSpec(self._indices_shape.concatenate(self._shape[1:]), self._dtype)
        indices = TensorSpec(self._indices_shape, self._indices_dtype)
        if self._dense_shape_dtype is None:
            return values, indices
        return values, indices, TensorSpec([self._shape.rank], self._dense_shape_dtype)

    def _to_components(self, value: IndexedSlices) -> tuple[Tensor, ...]:
        return tuple(convert(part) for part in (value.values, value.indices, value.dense_shape) if part is not None)

    def _from_components(self, components: Any) -> IndexedSlices:
        return IndexedSlices(*components)
