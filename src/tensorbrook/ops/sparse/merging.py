"""Elementwise ops on two sparse tensors, whose result has an entry wherever either has one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.late import late
from tensorbrook.core.op import AnyArray, Array, Indices, Op, Static, op
from tensorbrook.core.shapes import Partial, TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.sparse.entries import (
    combined,
    distinct,
    entry_numbers,
    layout,
    moved_back,
    sort_keys,
    sparse_type,
    vector,
)


@op("SparseAddGrad", dtypes.NUMBERS)
def sparse_look_up(values: Array, a_indices: Indices, b_indices: Indices, indices: Indices) -> list[Array]:
    """The elements at two lists of positions, of the sparse tensor that has `values` at `indices`."""
    keys, wanted = np.split(sort_keys(np.concatenate([indices, a_indices, b_indices])), [len(indices)])
    found = np.zeros(len(wanted), values.dtype)
    if len(keys):
        order = np.argsort(keys, kind="stable")
        nearest = order.take(np.searchsorted(keys[order], wanted), mode="clip")
        np.copyto(found, values[nearest], where=keys[nearest] == wanted)
    return np.split(found, [len(a_indices)])


@sparse_look_up.shape_rule
def sparse_look_up_shape(
    values: TensorType, a_indices: TensorType, b_indices: TensorType, indices: TensorType
) -> list[TensorType]:
    _, rank = layout(indices, values, None)
    shape = None if rank is None else (None,) * rank
    return [TensorType(values.dtype, (layout(wanted, None, shape)[0],)) for wanted in (a_indices, b_indices)]


@sparse_look_up.gradient
def sparse_look_up_gradient(dy: list[Tensor], a_indices: Tensor, b_indices: Tensor, indices: Tensor) -> Tensor:
    found = sparse_look_up.results(entry_numbers(indices) + 1, a_indices, b_indices, indices)
    return moved_back(late.concat(dy, 0), late.concat(found, 0) - 1, indices)


def elements_at(wanted: Tensor, indices: Tensor, values: Tensor) -> Tensor:
    """The elements at the `wanted` positions, of a sparse tensor with no repeated entries."""
    return sparse_look_up.results(values, wanted, wanted[:0], indices)[0]


def _union_type(*operands: Any) -> list[TensorType]:
    a_indices, a_values, a_shape, b_indices, b_values, b_shape = operands
    shape = shapes.merge(shapes.as_dims(a_shape), shapes.as_dims(b_shape), "the dense shapes")
    layout(b_indices, b_values, shape)
    return sparse_type(a_values.dtype, None, layout(a_indices, a_values, shape)[1])


@op("SparseAdd", dtypes.NUMBERS, widens=True)
def sparse_add(
    a_indices: Indices,
    a_values: Array,
    a_shape: Static,
    b_indices: Indices,
    b_values: Array,
    b_shape: Static,
    thresh: AnyArray,
) -> list[Array]:
    """The sum. Where both have an entry, it is left out if its magnitude is less than `thresh`."""
    indices, groups = distinct(np.concatenate([a_indices, b_indices]))
    sums = combined(np.add, np.concatenate([a_values, b_values]), groups, len(indices))
    if thresh > 0:
        kept = ~((np.bincount(groups) > 1) & (np.abs(sums) < thresh))
        indices, sums = indices.compress(kept, 0), sums[kept]
    return [indices, sums, vector(a_shape)]


@sparse_add.shape_rule
def sparse_add_shape(*operands: Any) -> list[TensorType]:
    shapes.with_rank(operands[-1].dims, 0, "the threshold")
    return _union_type(*operands[:-1])


@sparse_add.gradient_for("a_values")
def sparse_add_gradient_a(dy: list[Tensor], a_indices: Tensor, result: list[Tensor]) -> Tensor:
    return elements_at(a_indices, result[0], dy[1])


@sparse_add.gradient_for("b_values")
def sparse_add_gradient_b(dy: list[Tensor], b_indices: Tensor, result: list[Tensor]) -> Tensor:
    return elements_at(b_indices, result[0], dy[1])


sparse_add.no_gradient("thresh")


def _extreme(name: str, function: np.ufunc, a_wins: Callable[[Tensor, Tensor], Tensor]) -> Op:
    def kernel(
        a_indices: Indices, a_values: Array, a_shape: Static, b_indices: Indices, b_values: Array, b_shape: Static
    ) -> list[Array]:
        """The indices and values of the greater or lesser elements. One with no entry is zero."""
        indices, groups = distinct(np.concatenate([a_indices, b_indices]))
        sides = zip((a_values, b_values), np.split(groups, [len(a_indices)]), strict=True)
        return [indices, function(*(combined(np.add, values, own, len(indices)) for values, own in sides))]

    def shape_rule(*operands: Partial) -> list[TensorType]:
        return _union_type(*operands)[:2]

    def gradient_a(
        dy: list[Tensor], a_indices: Tensor, a_values: Tensor, b_indices: Tensor, b_values: Tensor, result: list[Tensor]
    ) -> Tensor:
        wins = a_wins(a_values, elements_at(a_indices, b_indices, b_values))
        return late.select(wins, elements_at(a_indices, result[0], dy[1]), convert(0, a_values.dtype))

    def gradient_b(
        dy: list[Tensor], a_indices: Tensor, a_values: Tensor, b_indices: Tensor, b_values: Tensor, result: list[Tensor]
    ) -> Tensor:
        loses = a_wins(elements_at(b_indices, a_indices, a_values), b_values)
        return late.select(loses, convert(0, b_values.dtype), elements_at(b_indices, result[0], dy[1]))

    kernel.__name__ = f"sparse_{name.lower()}"
    defined = Op(f"SparseSparse{name}", kernel, dtypes=dtypes.REALS, widens=True)
    defined.shape_rule(shape_rule)
    defined.gradient_for("a_values")(gradient_a)
    defined.gradient_for("b_values")(gradient_b)
    return defined


sparse_maximum = _extreme("Maximum", np.maximum, lambda a, b: a >= b)
sparse_minimum = _extreme("Minimum", np.minimum, lambda a, b: a <= b)
