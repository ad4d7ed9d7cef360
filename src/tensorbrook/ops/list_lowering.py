"""Lowerings for lists of a static length, whose items have one shape. Such a list is an array with a row for each."""

from __future__ import annotations

from typing import Any

from tensorbrook import prim
from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.shapes import Shape
from tensorbrook.ops import lists
from tensorbrook.ops.joining import along
from tensorbrook.ops.rows import checked_indices, updated_rows
from tensorbrook.prim import Value


def _fits(items: Value, element_shape: Any) -> bool:
    """If not, the kernel is left to say so."""
    return element_shape == -1 or (
        len(element_shape) == items.ndim - 1
        and all(asked in (-1, dim) for asked, dim in zip(element_shape, items.shape[1:], strict=True))
    )


@lists.tensor_list_reserve.lowering
def lower_reserve(element_shape: Shape, num_elements: int, *, element_dtype: DType) -> Value:
    return prim.full((num_elements, *element_shape), 0, element_dtype)


@lists.tensor_list_resize.lowering
def lower_resize(input_handle: Value, size: int) -> Value:
    if size <= input_handle.shape[0]:
        return along(input_handle, 0, range(size))
    return prim.pad(input_handle, [(0, size - input_handle.shape[0]), *[(0, 0)] * (input_handle.ndim - 1)])


@lists.tensor_list_get_item.lowering
@lists.tensor_list_gather.lowering
def lower_read(input_handle: Value, index: Value, element_shape: Any, *, element_dtype: DType) -> Any:
    if not _fits(input_handle, element_shape):
        return NotImplemented
    return prim.gather(input_handle, checked_indices(index, input_handle.shape[0]))


def _write(function: str, items: Value, index: Value, item: Value) -> Any:
    return updated_rows(function, items, checked_indices(index, items.shape[0]), item)


@lists.tensor_list_set_item.lowering
def lower_set_item(input_handle: Value, index: Value, item: Value, **attrs: bool) -> Any:
    return _write("replace", input_handle, index, item)


@lists.tensor_list_scatter.lowering
def lower_scatter(input_handle: Value, tensor: Value, indices: Value, *, grows: bool) -> Any:
    return _write("replace", input_handle, indices, tensor)


@lists.tensor_list_clear_item.lowering
def lower_clear_item(input_handle: Value, index: Value) -> Any:
    return _write("replace", input_handle, index, prim.full((), 0, input_handle.dtype))


@lists.tensor_list_add_item.lowering
def lower_add_item(input_handle: Value, index: Value, item: Value) -> Any:
    if item.dtype not in dtypes.HALVES:
        return _write("add", input_handle, index, item)
    before = prim.gather(input_handle, checked_indices(index, input_handle.shape[0]))
    return _write("replace", input_handle, index, _sum(before, item))


def _sum(a: Value, b: Value) -> Value:
    wide = dtypes.float32 if a.dtype in dtypes.HALVES else a.dtype
    return prim.cast(prim.cast(a, wide) + prim.cast(b, wide), a.dtype)


@lists.tensor_list_add.lowering
def lower_add(a: Value, b: Value) -> Any:
    length = max(a.shape[0], b.shape[0])
    return _sum(lower_resize(a, length), lower_resize(b, length))


@lists.tensor_list_from_tensor.lowering
@lists.tensor_list_stack.lowering
def lower_unchanged(rows: Value, element_shape: Any, **attrs: DType) -> Any:
    return rows if _fits(rows, element_shape) else NotImplemented


@lists.tensor_list_concat.lowering
def lower_concat(input_handle: Value, element_shape: Any, leading_dims: Value, *, element_dtype: DType) -> Any:
    if input_handle.ndim < 2 or not _fits(input_handle, element_shape):
        return NotImplemented
    count, rows, *rest = input_handle.shape
    return [prim.reshape(input_handle, (count * rows, *rest)), prim.full([count], rows, dtypes.int64)]
