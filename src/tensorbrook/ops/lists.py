"""Lists of tensors, which are the values of `variant` tensors.

The gradient of a list is a list, with unwritten items for zeros. It may be longer, and what is past the end then means
nothing: a loop that appends need not keep its length at each step. A gradient rule that asks for the shape of a list
gets its length. An `element_shape` has -1 for what is not known, and gives the shape of unwritten items.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.late import late
from tensorbrook.core.op import AnyArray, Array, Indices, Static, op
from tensorbrook.core.shapes import Dim, Dims, Partial, TensorType, join_types, show
from tensorbrook.core.tensor import NDArray, Tensor, type_of
from tensorbrook.core.tensor_list import TensorList, blank_type, list_type
from tensorbrook.ops.filling import zeros
from tensorbrook.ops.statics import Vector, as_scalar


def as_element_shape(dims: Dims) -> Any:
    """A partial shape as an `element_shape`."""
    return -1 if dims is None else tuple(-1 if dim is None else dim for dim in dims)


def _declared(element_shape: Partial) -> Dims:
    if element_shape is None or element_shape == -1:
        return None
    return shapes.as_dims(tuple(None if dim == -1 else dim for dim in shapes.as_vector(element_shape, "shape") or ()))


def _element(handle: TensorType, dtype: DType) -> TensorType:
    if handle.dtype is not dtypes.variant:
        raise DTypeError(f"a list is needed, got a tensor of dtype {handle.dtype.name}")
    if handle.element is not None and handle.element.dtype is not dtype:
        raise DTypeError(f"the list holds {handle.element.dtype.name}, not {dtype.name}")
    return handle.element or TensorType(dtype, None)


def _item_type(handle: TensorType, element_shape: Partial, dtype: DType) -> TensorType:
    """What is read from a list. Where `element_shape` does not say -1, it has the last word."""
    element, given = _element(handle, dtype), _declared(element_shape)
    if dtype is dtypes.variant or element_shape == -1:
        return element
    if given is None or element.dims is None or len(given) != len(element.dims):
        return TensorType(dtype, given)
    asked = zip(shapes.as_vector(element_shape, "shape") or (), element.dims, strict=True)
    return TensorType(dtype, tuple(held if dim == -1 else dim for dim, held in asked))


def _holding(handle: TensorType, item: TensorType, length: Dim) -> TensorType:
    element = _element(handle, item.dtype)
    return list_type(item if handle.blank else join_types(element, item), length)


def _row_type(tensor: TensorType) -> TensorType:
    shapes.require_rank_at_least(tensor.dims, 1, "the tensor")
    return TensorType(tensor.dtype, None if tensor.dims is None else tensor.dims[1:])


def _stacked(item: TensorType, count: Dim) -> TensorType:
    return TensorType(item.dtype, None if item.dims is None else (count, *item.dims))


def _position(handle: TensorList, index: Any, *, grows: bool = False) -> int:
    if index < 0 or (index >= handle.length and not grows):
        raise OperandError(f"index {index} is out of range for a list of {handle.length} items")
    return int(index)


def _written(handle: TensorList, items: Mapping[int, Any]) -> TensorList:
    length = max(handle.length, max(items, default=-1) + 1)
    type = handle.type._replace(length=length)
    for item in set(map(type_of, items.values())):
        type = _holding(type, item, length)
    return handle.changed(type, items)


def _blank_dims(handle: TensorList, element_shape: Static, dtype: DType) -> tuple[int, ...]:
    dims = _item_type(handle.type, element_shape, dtype).dims
    if not shapes.is_known(dims):
        raise OperandError(
            f"nothing has been written here, and the shape of the items, {show(dims)}, is not all known. "
            "Give the TensorArray an `element_shape`."
        )
    return dims


def _read(handle: TensorList, index: int, element_shape: Static, dtype: DType) -> Any:
    item = handle[index]
    if dtype is dtypes.variant:
        return TensorList(TensorType(dtype, (), None, 0, True)) if item is None else item
    if item is None:
        return zeros(_blank_dims(handle, element_shape, dtype), dtype.numpy)
    if item.shape != element_shape:
        shapes.merge(item.shape, _declared(element_shape), f"the shape of item {index} and the element shape")
    return item


def _stack(handle: TensorList, indices: Sequence[int], element_shape: Static, dtype: DType) -> NDArray:
    if not indices:
        return zeros((0, *_blank_dims(handle, element_shape, dtype)), dtype.numpy)
    items = [_read(handle, index, element_shape, dtype) for index in indices]
    for item in items:
        if item.shape != items[0].shape:
            raise OperandError(
                f"items must have one shape to be stacked, got {show(items[0].shape)} and {show(item.shape)}"
            )
    return np.stack(items)


def blank_list(dtype: DType, length: Any) -> Tensor:
    """The zero gradient for a list."""
    return tensor_list_reserve(-1, length, element_dtype=dtype)


def item_gradient(dy: Tensor, index: Any, shape: Any, dtype: DType) -> Tensor:
    """An item of the gradient of a list. `shape` is that of the item itself."""
    if dtype is not dtypes.variant:
        return tensor_list_get_item(dy, index, shape, element_dtype=dtype)
    return tensor_list_resize(tensor_list_get_item(dy, index, -1, element_dtype=dtype), shape)


@op("TensorListReserve")
def tensor_list_reserve(element_shape: Static, num_elements: Static, *, element_dtype: DType) -> AnyArray:
    """A list of unwritten items."""
    return TensorList(reserve_shape(element_shape, num_elements, element_dtype=element_dtype))


@tensor_list_reserve.shape_rule
def reserve_shape(element_shape: Partial, num_elements: Partial, *, element_dtype: DType) -> TensorType:
    shapes.as_dims(as_scalar(num_elements, "the size"), "the size")
    return blank_type(element_dtype, () if element_dtype is dtypes.variant else _declared(element_shape), num_elements)


@op("TensorListLength")
def tensor_list_length(input_handle: AnyArray) -> Array:
    """The number of items."""
    return np.array(input_handle.length, np.int32)


@tensor_list_length.shape_rule
def length_shape(input_handle: TensorType) -> TensorType:
    _element(input_handle, (input_handle.element or input_handle).dtype)
    return TensorType(dtypes.int32, ())


@tensor_list_length.value_rule
def length_value(input_handle: TensorType) -> Dim:
    return input_handle.length


@op("TensorListResize")
def tensor_list_resize(input_handle: AnyArray, size: Static) -> AnyArray:
    """The list, cut short or extended with unwritten items."""
    type, rows = resize_shape(input_handle.type, size), input_handle.as_rows()
    if rows is not None:
        return TensorList(type, base=rows[:size])
    return input_handle.changed(type, dict.fromkeys(range(size, input_handle.length)))


@tensor_list_resize.shape_rule
def resize_shape(input_handle: TensorType, size: Partial) -> TensorType:
    length_shape(input_handle)
    shapes.as_dims(as_scalar(size, "the size"), "the size")
    return input_handle._replace(length=size)


@tensor_list_resize.gradient
def resize_gradient(dy: Tensor, input_handle_shape: Any, size: Any) -> Tensor:
    return tensor_list_resize(tensor_list_resize(dy, size), input_handle_shape)


@op("TensorListGetItem")
def tensor_list_get_item(
    input_handle: AnyArray, index: Indices, element_shape: Static, *, element_dtype: DType
) -> AnyArray:
    """One item."""
    return _read(input_handle, _position(input_handle, index), element_shape, element_dtype)


@tensor_list_get_item.shape_rule
def get_item_shape(
    input_handle: TensorType, index: TensorType, element_shape: Partial, *, element_dtype: DType
) -> TensorType:
    shapes.with_rank(index.dims, 0, "the index")
    return _item_type(input_handle, element_shape, element_dtype)


@tensor_list_get_item.gradient
def get_item_gradient(dy: Tensor, input_handle_shape: Any, index: Tensor) -> Tensor:
    return tensor_list_add_item(blank_list(dy.dtype, input_handle_shape), index, dy)


@op("TensorListSetItem")
def tensor_list_set_item(
    input_handle: AnyArray,
    index: Indices,
    item: AnyArray,
    *,
    resize_if_index_out_of_bounds: bool = False,
    spare: bool = False,
) -> AnyArray:
    """The list with one item replaced. `spare` promises that neither its length nor an unwritten item is ever used."""
    return _written(input_handle, {_position(input_handle, index, grows=resize_if_index_out_of_bounds): item})


@tensor_list_set_item.shape_rule
def set_item_shape(
    input_handle: TensorType,
    index: TensorType,
    item: TensorType,
    *,
    resize_if_index_out_of_bounds: bool = False,
    spare: bool = False,
) -> TensorType:
    shapes.with_rank(index.dims, 0, "the index")
    return _holding(input_handle, item, None if resize_if_index_out_of_bounds else input_handle.length)


@tensor_list_set_item.gradient
def set_item_gradient(dy: Tensor, index: Tensor) -> Tensor:
    return tensor_list_clear_item(dy, index)


@tensor_list_set_item.gradient_for("item")
def set_item_gradient_item(dy: Tensor, index: Tensor, item_shape: Any, item_dtype: DType) -> Tensor:
    return item_gradient(dy, index, item_shape, item_dtype)


@op("TensorListClearItem")
def tensor_list_clear_item(input_handle: AnyArray, index: Indices) -> AnyArray:
    """The list with an item unwritten. It undoes a write, in the gradient of a list."""
    return input_handle.changed(input_handle.type, {_position(input_handle, index): None})


@tensor_list_clear_item.shape_rule
def clear_item_shape(input_handle: TensorType, index: TensorType) -> TensorType:
    shapes.with_rank(index.dims, 0, "the index")
    length_shape(input_handle)
    return input_handle


tensor_list_clear_item.gradient(set_item_gradient)


def _sum(a: Any, b: Any) -> Any:
    if a is None or b is None:
        return b if a is None else a
    return tensor_list_add.kernel(a, b) if isinstance(a, TensorList) else np.asarray(a + b)


@op("TensorListAddItem")
def tensor_list_add_item(input_handle: AnyArray, index: Indices, item: AnyArray) -> AnyArray:
    """The list with a tensor added to one item."""
    at = _position(input_handle, index)
    return _written(input_handle, {at: _sum(input_handle[at], item)})


tensor_list_add_item.shape_rule(set_item_shape)
tensor_list_add_item.gradient_for("item")(set_item_gradient_item)


@op("TensorListAdd")
def tensor_list_add(a: AnyArray, b: AnyArray) -> AnyArray:
    """The sum of two lists, as long as the longer, in time that grows with the fewer written items."""
    few, many = sorted((a, b), key=TensorList.cost)
    return many.changed(add_shape(a.type, b.type), {at: _sum(many[at], few[at]) for at in few.written()})


@tensor_list_add.shape_rule
def add_shape(a: TensorType, b: TensorType) -> TensorType:
    length_shape(a)
    length_shape(b)
    return join_types(a, b)._replace(length=None if a.length is None or b.length is None else max(a.length, b.length))


@tensor_list_add.gradient_for("a", "b")
@tensor_list_add_item.gradient
def unchanged_gradient(dy: Tensor) -> Tensor:
    return dy


@op("TensorListFromTensor")
def tensor_list_from_tensor(tensor: Array, element_shape: Static) -> AnyArray:
    """The list of a tensor's rows."""
    return TensorList(from_tensor_shape(type_of(tensor), element_shape), base=tensor)


@tensor_list_from_tensor.shape_rule
def from_tensor_shape(tensor: TensorType, element_shape: Partial) -> TensorType:
    dims = shapes.merge(_row_type(tensor).dims, _declared(element_shape), "the rows' shape and the element shape")
    return list_type(TensorType(tensor.dtype, dims), tensor.dims[0] if tensor.dims else None)


@tensor_list_from_tensor.gradient
def from_tensor_gradient(dy: Tensor, tensor_shape: Vector, tensor_dtype: DType) -> Tensor:
    rows = tensor_list_stack(tensor_list_resize(dy, tensor_shape[0]), tensor_shape[1:], element_dtype=tensor_dtype)
    return late.reshape(rows, tensor_shape)


@op("TensorListStack")
def tensor_list_stack(input_handle: AnyArray, element_shape: Static, *, element_dtype: DType) -> Array:
    """The items as the rows of a tensor."""
    rows: NDArray | None = input_handle.as_rows()
    if rows is not None and shapes.compatible(rows.shape[1:], _declared(element_shape)):
        return rows
    return _stack(input_handle, range(input_handle.length), element_shape, element_dtype)


@tensor_list_stack.shape_rule
def stack_shape(input_handle: TensorType, element_shape: Partial, *, element_dtype: DType) -> TensorType:
    return _stacked(_item_type(input_handle, element_shape, element_dtype), input_handle.length)


@tensor_list_stack.gradient
def stack_gradient(dy: Tensor) -> Tensor:
    return tensor_list_from_tensor(dy, -1)


@op("TensorListGather")
def tensor_list_gather(
    input_handle: AnyArray, indices: Indices, element_shape: Static, *, element_dtype: DType
) -> Array:
    """Some of the items, as the rows of a tensor."""
    return _stack(input_handle, [_position(input_handle, at) for at in indices], element_shape, element_dtype)


@tensor_list_gather.shape_rule
def gather_shape(
    input_handle: TensorType, indices: TensorType, element_shape: Partial, *, element_dtype: DType
) -> TensorType:
    (count,) = shapes.with_rank(indices.dims, 1, "indices")
    return _stacked(_item_type(input_handle, element_shape, element_dtype), count)


@tensor_list_gather.gradient
def gather_gradient(dy: Tensor, input_handle_shape: Any, indices: Tensor) -> Tensor:
    return tensor_list_from_tensor(late.unsorted_segment_sum(dy, indices, input_handle_shape), -1)


@op("TensorListScatterIntoExistingList")
def tensor_list_scatter(input_handle: AnyArray, tensor: Array, indices: Indices, *, grows: bool = True) -> AnyArray:
    """The list with the rows of a tensor in place of the items at `indices`."""
    rows = {_position(input_handle, at, grows=grows): tensor[row, ...] for row, at in enumerate(indices)}
    written = _written(input_handle, rows)
    return written.changed(_holding(written.type, _row_type(type_of(tensor)), written.length), {})


@tensor_list_scatter.shape_rule
def scatter_shape(input_handle: TensorType, tensor: TensorType, indices: TensorType, *, grows: bool) -> TensorType:
    row = _row_type(tensor)
    shapes.merge(
        shapes.with_rank(indices.dims, 1, "indices"), tensor.dims and tensor.dims[:1], "the counts of indices and rows"
    )
    return _holding(input_handle, row, None if grows else input_handle.length)


@tensor_list_scatter.gradient
def scatter_gradient(dy: Tensor, indices: Tensor, tensor_shape: Vector, tensor_dtype: DType) -> Tensor:
    return tensor_list_scatter(dy, late.fill(tensor_shape, np.zeros((), tensor_dtype.numpy)), indices, grows=False)


@tensor_list_scatter.gradient_for("tensor")
def scatter_gradient_tensor(dy: Tensor, indices: Tensor, tensor_shape: Vector, tensor_dtype: DType) -> Tensor:
    return tensor_list_gather(dy, indices, tensor_shape[1:], element_dtype=tensor_dtype)


@op("TensorListConcatV2")
def tensor_list_concat(
    input_handle: AnyArray, element_shape: Static, leading_dims: Indices, *, element_dtype: DType
) -> list[Array]:
    """The items joined along their first axis, and their lengths. `leading_dims` may give those of unwritten ones."""
    wanted = as_element_shape(_item_type(input_handle.type, element_shape, element_dtype).dims)
    items = []
    for at in range(input_handle.length):
        shape = (int(leading_dims[at]), *wanted[1:]) if leading_dims.size and wanted != -1 else wanted
        items.append(_read(input_handle, at, shape, element_dtype))
        shapes.require_rank_at_least(items[-1].shape, 1, "an item")
        shapes.merge(items[0].shape[1:], items[-1].shape[1:], "the items' shapes after their first axis")
    empty = () if items else _blank_dims(input_handle, wanted if wanted == -1 else (0, *wanted[1:]), element_dtype)
    joined = np.concatenate(items) if items else zeros(empty, element_dtype.numpy)
    return [joined, np.array([len(item) for item in items], np.int64)]


@tensor_list_concat.shape_rule
def concat_shape(
    input_handle: TensorType, element_shape: Partial, leading_dims: TensorType, *, element_dtype: DType
) -> list[TensorType]:
    item = _item_type(input_handle, element_shape, element_dtype)
    rows = shapes.size_of((input_handle.length, item.dims[0])) if item.dims and leading_dims.dims == (0,) else None
    return [_stacked(_row_type(item), rows), TensorType(dtypes.int64, (input_handle.length,))]


@tensor_list_concat.gradient
def concat_gradient(dy: list[Tensor], result: list[Tensor]) -> Tensor:
    return tensor_list_split(dy[0], -1, result[1])


@op("TensorListSplit")
def tensor_list_split(tensor: Array, element_shape: Static, lengths: Indices) -> AnyArray:
    """A list of consecutive pieces of a tensor's first axis."""
    if (lengths < 0).any() or lengths.sum() != len(tensor):
        raise OperandError(f"lengths must not be negative, and must add up to {len(tensor)}, got {lengths.tolist()}")
    pieces = np.split(tensor, np.cumsum(lengths))[:-1]
    if not pieces:
        return TensorList(split_shape(type_of(tensor), element_shape, type_of(lengths)))
    return TensorList(
        list_type(functools.reduce(join_types, map(type_of, pieces)), len(pieces)), dict(enumerate(pieces))
    )


@tensor_list_split.shape_rule
def split_shape(tensor: TensorType, element_shape: Partial, lengths: TensorType) -> TensorType:
    item = _stacked(_row_type(tensor), None)
    shapes.merge(item.dims, _declared(element_shape), "the pieces' shape and the element shape")
    return list_type(item, shapes.with_rank(lengths.dims, 1, "lengths")[0])


@tensor_list_split.gradient
def split_gradient(dy: Tensor, tensor_shape: Vector, tensor_dtype: DType, lengths: Tensor) -> Tensor:
    rest = late.concat([[-1], late.cast(tensor_shape, DstT=dtypes.int32)[1:]], 0)
    dy = tensor_list_resize(dy, late.size(lengths))
    return late.reshape(tensor_list_concat.results(dy, rest, lengths, element_dtype=tensor_dtype)[0], tensor_shape)


tensor_list_set_item.linear_in("input_handle", "item")
tensor_list_add_item.linear_in("input_handle", "item")
tensor_list_clear_item.linear_in("input_handle")
tensor_list_add.linear_in("a", "b")
