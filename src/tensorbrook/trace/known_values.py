"""What can be known of small tensors' values while tracing, so that shapes computed by ops stay static."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorbrook.core import dispatch, shapes
from tensorbrook.core.convert import as_tuples
from tensorbrook.core.errors import OpError
from tensorbrook.core.graph import SymbolicTensor
from tensorbrook.core.op import Effect, Op
from tensorbrook.core.shapes import Partial, TensorType
from tensorbrook.core.tensor import NDArray

SMALL = 256  # elements


def partial_value(tensor: SymbolicTensor) -> Partial:
    """An integer tensor's value as a shape rule sees it."""
    if tensor.known is not None:
        return as_tuples(tensor.known)
    return as_tuples(_nothing_known(tensor)) if _is_small(tensor.type) else None


def _nothing_known(tensor: SymbolicTensor) -> NDArray:
    assert shapes.is_known(tensor.dims)
    return np.full(tensor.dims, None)


def fold(op: Op, inputs: Sequence[SymbolicTensor], attrs: Mapping[str, Any]) -> list[NDArray] | None:
    """The op's results, if all its inputs are known. An error is left to be raised when the graph runs."""
    if op.effect is not Effect.NONE or not op.folds or any(x.constant is None for x in inputs):
        return None
    return _evaluate(op, [x.constant for x in inputs], attrs)


def infer_values(
    op: Op,
    inputs: Sequence[SymbolicTensor],
    described: Sequence[Any],
    attrs: Mapping[str, Any],
    types: Sequence[TensorType],
) -> Sequence[NDArray | None] | None:
    """What is known of each result. `described` is what the shape rule was given."""
    if op.infer_value is not None:
        value = op.infer_value(*op.signature.group(described), **attrs)
        return None if value is None else [_compact(np.array(value, object), types[0])]
    if not all(map(_is_small, types)):
        return None
    folded = fold(op, inputs, attrs)
    if folded is None and (op.moves_data or op.broadcasts) and any(x.known is not None for x in inputs):
        return _fold_partly(op, inputs, attrs, types)
    return folded


def _fold_partly(
    op: Op, inputs: Sequence[SymbolicTensor], attrs: Mapping[str, Any], types: Sequence[TensorType]
) -> list[NDArray] | None:
    """Run the kernel with ones for the unknown elements, then work out where those went."""
    if not all(x.dtype.is_integer and _is_small(x) for x in [*(x.type for x in inputs), *types]):
        return None
    values, masks = [], []
    for operand, x in zip(op.signature.of_inputs(len(inputs)), inputs, strict=True):
        is_data = operand.kind == "Array"
        if not is_data and x.constant is None:
            return None
        known = _nothing_known(x) if x.known is None else x.known
        unknown = np.asarray(np.equal(known, None))  # type: ignore[call-overload]
        values.append(np.where(unknown, 1, known).astype(x.dtype.numpy))
        masks.append(unknown.astype(x.dtype.numpy) if is_data else known)
    results = _evaluate(op, values, attrs)
    moved = [sum(masks)] if op.broadcasts else _evaluate(op, masks, attrs)
    if results is None or moved is None:
        return None
    return [_compact(np.where(mask, np.array(None), x), of) for x, mask, of in zip(results, moved, types, strict=True)]


def _evaluate(op: Op, arrays: Sequence[Any], attrs: Mapping[str, Any]) -> list[NDArray] | None:
    operands = op.signature.of_inputs(len(arrays))
    arguments = [as_tuples(x) if operand.is_static else x for operand, x in zip(operands, arrays, strict=True)]
    try:
        return dispatch.evaluate(op, arguments, attrs)
    except OpError:
        return None


def _compact(partial: NDArray, type: TensorType) -> NDArray:
    return partial if None in partial.ravel().tolist() else partial.astype(type.dtype.numpy)


def _is_small(type: TensorType) -> bool:
    size = shapes.size_of(type.dims)
    return size is not None and size <= SMALL and type.dtype.is_numpy_compatible
