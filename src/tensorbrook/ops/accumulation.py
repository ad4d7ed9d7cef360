"""Adding to part of a tensor, as a loop does that sums the gradients of slices. Each step costs only that part."""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import replace
from typing import Any

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.context import local
from tensorbrook.core.graph import Graph, Node, SymbolicTensor
from tensorbrook.core.op import Array, Indices, Static, op
from tensorbrook.core.shapes import Partial, TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import lists, rows
from tensorbrook.ops.arithmetic import add
from tensorbrook.ops.batching import Lanes
from tensorbrook.ops.filling import fill
from tensorbrook.ops.scattering import batch_unsorted_segment_sum, unsorted_segment_sum, unsorted_segment_sum_gradient
from tensorbrook.ops.slicing import Masks, over_all_lanes, select_block, strided_slice, strided_slice_grad, subscript
from tensorbrook.ops.statics import Vector
from tensorbrook.prim import Value


@op("AddToSlice", dtypes.NUMBERS)
def add_to_slice(
    total: Array, begin: Static, end: Static, strides: Static, value: Array, *, masks: Masks, in_place: bool = False
) -> Array:
    """`total`, with `value` added to a strided block."""
    result = total if in_place else total.copy()
    result[subscript(begin, end, strides, masks)] += value
    return result


@add_to_slice.shape_rule
def add_to_slice_shape(
    total: TensorType,
    begin: Partial,
    end: Partial,
    strides: Partial,
    value: TensorType,
    *,
    masks: Masks,
    in_place: bool,
) -> TensorType:
    shapes.merge(select_block(total.dims, begin, end, strides, masks)[1], value.dims, "the slice and the value")
    return total


@add_to_slice.gradient_for("value")
def add_to_slice_gradient(dy: Tensor, begin: Vector, end: Vector, strides: Vector, masks: Masks) -> Tensor:
    return strided_slice(dy, begin, end, strides, **masks._asdict())


@op("AddToRows", dtypes.NUMBERS)
def add_to_rows(total: Array, segment_ids: Indices, value: Array, *, in_place: bool = False) -> Array:
    """`total`, with each slice of `value` added to the row at its index. Negative indices are skipped."""
    result, kept = total if in_place else total.copy(), segment_ids >= 0
    rows.check_indices(segment_ids[kept], len(total))
    rows.update_rows("add", result, segment_ids[kept], value[kept])
    return result


@add_to_rows.shape_rule
def add_to_rows_shape(total: TensorType, segment_ids: TensorType, value: TensorType, *, in_place: bool) -> TensorType:
    shapes.require_rank_at_least(total.dims, 1, "the total")
    if total.dims is not None and segment_ids.dims is not None:
        shapes.merge(segment_ids.dims + total.dims[1:], value.dims, "the rows and the value")
    return total


add_to_rows.gradient_for("value")(unsorted_segment_sum_gradient)


@add_to_rows.lowering
def lower_add_to_rows(total: Value, segment_ids: Value, value: Value, *, in_place: bool) -> Any:
    if in_place:
        return NotImplemented
    ids = prim.cast(segment_ids, dtypes.int64)
    prim.check(ids < total.shape[0])
    return rows.updated_rows("add", total, ids, value)


@add_to_slice.gradient
@add_to_rows.gradient
def total_gradient(dy: Tensor) -> Tensor:
    return dy


def added(total: Tensor, part: Tensor) -> Tensor:
    """The sum of two gradients. If `part` is zeros but for a slice, an item or some rows, only those are touched."""
    node = part.node if isinstance(part, SymbolicTensor) and part.node.owner is local.context.tracer else None
    if node is None or not _is_sparse(part):
        return lists.tensor_list_add(total, part) if part.dtype is dtypes.variant else add(total, part)
    if node.op in (add, lists.tensor_list_add):
        return functools.reduce(added, node.inputs, total)
    if node.op in (lists.tensor_list_reserve, fill):
        return total
    if node.op is lists.tensor_list_add_item:
        return lists.tensor_list_add_item(added(total, node.inputs[0]), *node.inputs[1:])
    if node.op is strided_slice_grad:
        return add_to_slice(total, *node.inputs[1:], masks=Masks(**node.attrs))
    return add_to_rows(total, node.inputs[1], node.inputs[0])


def _is_sparse(x: Tensor) -> bool:
    if not isinstance(x, SymbolicTensor):
        return False
    if x.node.op is add:
        return all(y.dims == x.dims and _is_sparse(y) for y in x.node.inputs)
    return x.node.op in _SPARSE or (x.node.op is fill and x.node.inputs[1].constant == 0)


_SPARSE = frozenset({
    lists.tensor_list_add,
    lists.tensor_list_add_item,
    lists.tensor_list_reserve,
    strided_slice_grad,
    unsorted_segment_sum,
})  # fmt: skip


def updating_in_place(body: Graph) -> tuple[Graph, list[int]]:
    """A loop's body that overwrites the sums that nothing else reads, and their positions in its state."""
    uses = Counter(id(x) for x in (*(x for node in body.nodes for x in node.inputs), *body.outputs))
    positions, chosen = [], set[Node]()
    for at, (before, x) in enumerate(zip(body.inputs, body.outputs, strict=False)):
        chain = []
        while x.node.op in (add_to_slice, add_to_rows) and uses[id(x)] == 1:
            chain.append(x.node)
            x = x.node.inputs[0]
        if chain and x is before and uses[id(x)] == 1:
            positions.append(at)
            chosen.update(chain)
    nodes = (replace(node, attrs={**node.attrs, "in_place": True}) if node in chosen else node for node in body.nodes)
    return replace(body, nodes=tuple(nodes)), positions


@add_to_slice.batching
def batch_add_to_slice(
    total: Lanes, begin: Vector, end: Vector, strides: Vector, value: Lanes, *, masks: Masks, in_place: bool
) -> Tensor:
    bounds, masks = over_all_lanes(begin, end, strides, masks)
    return add_to_slice(total.stacked(), *bounds, value.stacked(), masks=masks)


@add_to_rows.batching
def batch_add_to_rows(total: Lanes, segment_ids: Lanes, value: Lanes, *, in_place: bool) -> Tensor:
    return total.tensor + batch_unsorted_segment_sum(value, segment_ids, total.shape[0])
