"""Batching rules for lists. Lanes of lists are one list, whose items each have a row for every lane."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.op import Op
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import lists
from tensorbrook.ops.batching import Lanes, moved
from tensorbrook.ops.statics import Size, joined


def can_stack(x: Lanes) -> bool:
    """Whether the value can be given a row for each lane."""
    type = x.tensor.type
    if x.mapped or type.dtype.is_numpy_compatible:
        return True
    is_flat = type.dtype is dtypes.variant and type.element is not None and type.element.dtype.is_numpy_compatible
    return is_flat and type.element is not None and (type.blank or shapes.is_known(type.element.dims))


def stacked(x: Lanes) -> Tensor:
    """`Lanes.stacked`, for a list too."""
    element = x.tensor.type.element
    if x.mapped or element is None:
        return x.stacked()
    if x.tensor.type.blank:
        return lists.blank_list(element.dtype, lists.tensor_list_length(x.tensor))
    items = lists.tensor_list_stack(x.tensor, element.dims, element_dtype=element.dtype)
    return lists.tensor_list_from_tensor(moved(x.shared(items).stacked(), 0, 1), -1)


def _item_shape(element_shape: Any, size: Size) -> Any:
    is_unknown = element_shape.dims == () if isinstance(element_shape, Tensor) else element_shape == -1
    return element_shape if is_unknown else joined([size], element_shape)


def _batch_at_shared_positions(op: Op) -> None:
    """Give its rule to an op that reads or writes the same positions in each lane."""

    @op.batching
    def rule(*operands: Any, **attrs: Any) -> Any:
        size = next(x.size for x in operands if isinstance(x, Lanes))
        arguments = []
        for operand, x in zip(op.signature.operands, operands, strict=True):
            if operand.is_static:
                arguments.append(_item_shape(x, size) if operand.name == "element_shape" else x)
            elif x.mapped if operand.kind == "Indices" else not can_stack(x):
                return NotImplemented
            elif operand.kind == "Indices":
                arguments.append(x.tensor)
            else:
                arguments.append(moved(x.stacked(), 0, 1) if operand.name == "tensor" else stacked(x))
        result = op(*arguments, **attrs)
        gives_rows = op in (lists.tensor_list_stack, lists.tensor_list_gather)
        return NotImplemented if result.dims is None else moved(result, 1, 0) if gives_rows else result


for _op in (
    lists.tensor_list_resize,
    lists.tensor_list_get_item,
    lists.tensor_list_set_item,
    lists.tensor_list_clear_item,
    lists.tensor_list_add_item,
    lists.tensor_list_add,
    lists.tensor_list_from_tensor,
    lists.tensor_list_stack,
    lists.tensor_list_gather,
    lists.tensor_list_scatter,
):
    _batch_at_shared_positions(_op)


@lists.tensor_list_length.batching
def batch_length(input_handle: Lanes) -> Lanes:
    return input_handle.shared(lists.tensor_list_length(input_handle.tensor))
