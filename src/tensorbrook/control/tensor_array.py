"""`tf.TensorArray`: TensorFlow's interface to a list of tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook.core import dtypes, errors, shapes
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.context import executing_eagerly
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.shapes import Dims, TensorType, show
from tensorbrook.core.spec import TensorSpec, TypeSpec
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_list import blank_type
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.ops import lists


class TensorArray(CompositeTensor):
    """A list of tensors that loops can read and write. Use the array that each write returns.

    Items that have not been written read as zeros. With `infer_shape`, all items must have one shape.
    """

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Any = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if handle is not None:
            raise NotImplementedError("tf.TensorArray does not support `handle`")
        if (size is None) == (flow is None):
            raise ValueError("A TensorArray needs a `size` or a `flow`, and not both")
        self._dtype, self._declared = dtypes.as_dtype(dtype), TensorShape(element_shape).as_dims
        self._dynamic_size, self._infer_shape = bool(dynamic_size), infer_shape
        # As in TensorFlow, only an array that is made eagerly forgets what is read.
        self._clears = clear_after_read in (None, True) and flow is None and executing_eagerly()
        self._cleared: set[int] = set()
        if flow is None:
            shape = lists.as_element_shape(self._declared)
            flow = lists.tensor_list_reserve(shape, size, element_dtype=self._dtype, name=name)
        elif not isinstance(flow, Tensor) or flow.dtype is not dtypes.variant:
            raise TypeError(f"`flow` must be a variant tensor, got {flow!r}")
        self._flow = flow

    @property
    def flow(self) -> Tensor:
        """The list, as a variant tensor."""
        return self._flow

    @property
    def dtype(self) -> DType:
        """The dtype of the items."""
        return self._dtype

    @property
    def handle(self) -> None:
        """None: the array is a value, not a resource."""

    @property
    def dynamic_size(self) -> bool:
        """Whether a write past the end extends the array."""
        return self._dynamic_size

    @property
    def element_shape(self) -> TensorShape:
        """What is known of the items' shape."""
        return TensorShape.of(self._item_dims())

    def identity(self) -> TensorArray:
        """An array with the same items."""
        return self._with(self._flow)

    def grad(self, source: Any, flow: Any = None, name: str | None = None) -> TensorArray:
        """Refused, as in TensorFlow 2."""
        raise NotImplementedError("TensorArray.grad is not supported. Use a tf.GradientTape.")

    def size(self, name: str | None = None) -> Tensor:
        """The number of items."""
        return lists.tensor_list_length(self._flow, name=name)

    def close(self, name: str | None = None) -> None:
        """Let go of the items."""
        if executing_eagerly():
            self._flow = lists.tensor_list_resize(self._flow, 0)

    def mark_used(self) -> None:
        """Say that this result of a write is meant to be dropped."""

    def read(self, index: Any, name: str | None = None) -> Tensor:
        """The item at `index`."""
        if not executing_eagerly():
            return lists.tensor_list_get_item(self._flow, index, self._shape(), element_dtype=self._dtype, name=name)
        at = self._checked(index, grows=False)
        if at in self._cleared:
            message = f"Item {at} was cleared when it was read. To read it again, pass clear_after_read=False."
            raise errors.InvalidArgumentError(None, None, message)
        if self._clears:
            self._cleared.add(at)
        return lists.tensor_list_get_item(self._flow, at, self._shape(), element_dtype=self._dtype)

    def write(self, index: Any, value: Any, name: str | None = None) -> TensorArray:
        """The array with `value` at `index`."""
        item = self._converted(value)
        self._check_shape(item.dims)
        if executing_eagerly():
            index = self._checked(index, grows=self._dynamic_size)
            self._cleared.discard(index)
        grows = self._dynamic_size
        return self._with(
            lists.tensor_list_set_item(self._flow, index, item, resize_if_index_out_of_bounds=grows, name=name)
        )

    def stack(self, name: str | None = None) -> Tensor:
        """The items as the rows of one tensor."""
        if executing_eagerly() and self._flow.type.length == 0 and not shapes.is_known(self._item_dims()):
            return convert([], self._dtype)
        return lists.tensor_list_stack(self._flow, self._shape(), element_dtype=self._dtype, name=name)

    def gather(self, indices: Any, name: str | None = None) -> Tensor:
        """The items at `indices`, as the rows of one tensor."""
        return lists.tensor_list_gather(self._flow, indices, self._shape(), element_dtype=self._dtype, name=name)

    def concat(self, name: str | None = None) -> Tensor:
        """The items, joined along their first axis."""
        none = np.zeros(0, np.int64)
        return lists.tensor_list_concat.results(self._flow, self._shape(), none, element_dtype=self._dtype, name=name)[
            0
        ]

    def unstack(self, value: Any, name: str | None = None) -> TensorArray:
        """The array whose items are the rows of `value`."""
        rows = self._converted(value)
        self._check_shape(rows.dims[1:] if rows.dims else None)
        if executing_eagerly() and not self._dynamic_size and rows.dims and len(rows) > (self._flow.type.length or 0):
            raise ValueError(f"Cannot unstack {len(rows)} rows into a TensorArray of size {self._flow.type.length}")
        self._cleared.clear()
        return self._with(lists.tensor_list_from_tensor(rows, -1, name=name))

    def scatter(self, indices: Any, value: Any, name: str | None = None) -> TensorArray:
        """The array with the rows of `value` at `indices`."""
        rows = self._converted(value)
        self._check_shape(rows.dims[1:] if rows.dims else None)
        if executing_eagerly():
            self._cleared -= {self._checked(at, grows=self._dynamic_size) for at in np.asarray(convert(indices)).flat}
        return self._with(lists.tensor_list_scatter(self._flow, rows, indices, grows=self._dynamic_size, name=name))

    def split(self, value: Any, lengths: Any, name: str | None = None) -> TensorArray:
        """The array whose items are consecutive pieces of `value`, of these lengths."""
        shape = lists.as_element_shape(self._declared)
        flow = lists.tensor_list_split(self._converted(value), shape, lengths, name=name)
        if executing_eagerly() and not self._dynamic_size and flow.type.length != self._flow.type.length:
            message = f"A TensorArray of size {self._flow.type.length} cannot hold {flow.type.length} pieces"
            raise errors.InvalidArgumentError(None, None, message)
        self._cleared.clear()
        return self._with(flow)

    def _with(self, flow: Tensor) -> TensorArray:
        """An eager array changes in place, as TensorFlow's does."""
        if not executing_eagerly():
            return self._type_spec._from_components([flow])
        self._flow = flow
        return self

    def _item_dims(self) -> Dims:
        element = self._flow.type.element
        if element is None or not self._infer_shape or not shapes.compatible(self._declared, element.dims):
            return self._declared
        return shapes.merge(self._declared, element.dims)

    def _shape(self) -> Any:
        return lists.as_element_shape(self._item_dims())

    def _check_shape(self, dims: Dims) -> None:
        if not shapes.compatible(dims, self._item_dims()):
            raise ValueError(
                f"This TensorArray holds items of shape {show(self._item_dims())}, got {show(dims)}. "
                "For items of several shapes, pass infer_shape=False."
            )

    def _converted(self, value: Any) -> Tensor:
        tensor = convert(value, hint=self._dtype)
        if tensor.dtype is not self._dtype:
            message = f"This TensorArray holds {self._dtype.name}, got {tensor.dtype.name}. Convert it with tf.cast."
            raise errors.InvalidArgumentError(None, None, message)
        return tensor

    def _checked(self, index: Any, *, grows: bool) -> int:
        at, size = int(index if isinstance(index, int) else np.asarray(convert(index))), self._flow.type.length or 0
        if at < 0 or (at >= size and not grows):
            raise errors.OutOfRangeError(None, None, f"Index {at} is out of range for a TensorArray of size {size}")
        return at

    def type_in_loop(self) -> TensorType:
        """What stays true of the flow, whatever a loop writes to it."""
        type = self._flow.type
        if not self._infer_shape:
            type = blank_type(self._dtype, self._declared, type.length)._replace(blank=False)
        return type._replace(length=None) if self._dynamic_size else type

    @property
    def _type_spec(self) -> TensorArraySpec:
        return TensorArraySpec(self._declared, self._dtype, self._dynamic_size, self._infer_shape)

    def __repr__(self) -> str:
        return f"<tf.TensorArray of {self._dtype.name}{show(self._item_dims())}>"


class TensorArraySpec(TypeSpec):
    """The type of a `TensorArray`."""

    def __init__(
        self,
        element_shape: Any = None,
        dtype: Any = dtypes.float32,
        dynamic_size: bool = False,
        infer_shape: bool = True,
    ) -> None:
        self._element_shape, self._dtype = TensorShape(element_shape), dtypes.as_dtype(dtype)
        self._dynamic_size, self._infer_shape = dynamic_size, infer_shape

    @staticmethod
    def from_value(value: TensorArray) -> TensorArraySpec:
        """The spec of an array."""
        if not isinstance(value, TensorArray):
            raise TypeError(f"`value` must be a TensorArray, got {type(value).__name__}")
        return TensorArraySpec(value.element_shape, value.dtype, value.dynamic_size, value._infer_shape)

    @property
    def value_type(self) -> type:
        """`TensorArray`."""
        return TensorArray

    def _serialize(self) -> tuple[Any, ...]:
        return self._element_shape, self._dtype, self._dynamic_size, self._infer_shape

    @property
    def _component_specs(self) -> list[TensorSpec]:
        return [TensorSpec([], dtypes.variant)]

    def _to_components(self, value: TensorArray) -> list[Tensor]:
        return [value.flow]

    def _from_components(self, components: Any) -> TensorArray:
        array = object.__new__(TensorArray)  # nest also rebuilds values around things that are not tensors
        array._dtype, array._declared = self._dtype, self._element_shape.as_dims
        array._dynamic_size, array._infer_shape = self._dynamic_size, self._infer_shape
        array._flow, array._clears, array._cleared = components[0], False, set()
        return array
