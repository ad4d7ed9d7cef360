"""The ops and attributes that only we have, in terms of TensorFlow's.

A rule takes what the op's kernel does, and returns `NotImplemented` for a node that TensorFlow can run as it is.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook.core import dtypes, nest
from tensorbrook.core.convert import convert
from tensorbrook.core.graph import Graph, Node
from tensorbrook.core.op import REGISTRY
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.ops import lists
from tensorbrook.ops.checks import assert_
from tensorbrook.ops.reductions import all_
from tensorbrook.ops.sessions import identity_n
from tensorbrook.ops.slicing import Masks
from tensorbrook.saving.expansions_linalg import LINALG_RULES
from tensorbrook.trace.builder import GraphBuilder


def expanded(node: Node) -> Graph | None:
    """A graph that does what `node` does, if the node needs one. Its last node gives all of its results."""
    if node.op.name not in _RULES:
        return None
    with GraphBuilder(node.name).tracing() as builder:
        inputs = [builder.argument(x.type) for x in node.inputs]
        results = _RULES[node.op.name](*node.op.signature.group(inputs), **node.attrs)
        if results is NotImplemented:
            return None
        return builder.finish(identity_n.results(nest.flatten(results)) if node.outputs else [])


def _add_to_slice(
    total: Tensor, begin: Tensor, end: Tensor, strides: Tensor, value: Tensor, *, masks: Masks, in_place: bool
) -> Tensor:
    return total + REGISTRY["StridedSliceGrad"](arrays.shape(total), begin, end, strides, value, **masks._asdict())


def _add_to_rows(total: Tensor, segment_ids: Tensor, value: Tensor, *, in_place: bool) -> Tensor:
    return total + REGISTRY["UnsortedSegmentSum"](value, segment_ids, arrays.shape(total)[0])


def _assert(condition: Tensor, data: list[Tensor], *, summarize: int, text: Sequence[str]) -> None:
    parts = [part for at, x in enumerate(data) for part in (*text[at : at + 1], x)] + list(text[len(data) :])
    shown = [convert(part) for part in parts] or [convert("", dtypes.string)]
    assert_.results(all_(arrays.reshape(condition, [-1]), 0), shown, summarize=summarize)


def _cross_entropy(features: Tensor, labels: Tensor) -> Any:
    """TensorFlow's ops take a matrix of features."""
    if features.ndim == 2:
        return NotImplemented
    shape, is_sparse = arrays.shape(features), labels.dtype.is_integer
    rows = [-1, shape[-1]]
    labels = arrays.reshape(labels, [-1]) if is_sparse else arrays.reshape(arrays.broadcast_to(labels, shape), rows)
    op = REGISTRY[f"{'Sparse' * is_sparse}SoftmaxCrossEntropyWithLogits"]
    loss, backprop = op.results(arrays.reshape(features, rows), labels)
    return arrays.reshape(loss, shape[:-1]), arrays.reshape(backprop, shape)


def _add_item(input_handle: Tensor, index: Tensor, item: Tensor) -> Tensor:
    if item.dtype is dtypes.variant:
        raise NotImplementedError("The gradient of nested loops cannot be written as a GraphDef")
    present = lists.tensor_list_get_item(input_handle, index, arrays.shape(item), element_dtype=item.dtype)
    return lists.tensor_list_set_item(input_handle, index, present + item)


_RULES: dict[str, Callable[..., Any]] = {
    **LINALG_RULES,
    "AddToRows": _add_to_rows,
    "AddToSlice": _add_to_slice,
    "After": lambda input, signal: input,
    "Assert": _assert,
    "CustomGradient": lambda inputs, *, override: inputs[: override.count],
    "SoftmaxCrossEntropyWithLogits": _cross_entropy,
    "SparseSoftmaxCrossEntropyWithLogits": _cross_entropy,
    "TensorListAddItem": _add_item,
}
