"""The ops and attributes that only we have, in terms of TensorFlow's.

A rule takes what the op's kernel does, and returns `NotImplemented` for a node that TensorFlow can run as it is.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook.control import build
from tensorbrook.core import dtypes, nest
from tensorbrook.core.convert import convert
from tensorbrook.core.graph import Graph, Node
from tensorbrook.core.op import REGISTRY
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.creation import range_ as arange
from tensorbrook.lib.creation import zeros_like
from tensorbrook.lib.einsum import einsum
from tensorbrook.lib.math.casts import cast
from tensorbrook.ops import lists
from tensorbrook.ops.arithmetic import div_no_nan
from tensorbrook.ops.checks import assert_
from tensorbrook.ops.comparison import equal, maximum
from tensorbrook.ops.gathering import gather
from tensorbrook.ops.reductions import all_
from tensorbrook.ops.sessions import identity_n
from tensorbrook.ops.slicing import Masks, strided_slice
from tensorbrook.saving.expansions_convolution import CONVOLUTION_RULES
from tensorbrook.saving.expansions_linalg import LINALG_RULES
from tensorbrook.saving.foreign import applied_as
from tensorbrook.trace.builder import GraphBuilder


def expanded(node: Node) -> Graph | None:
    """A graph that does what `node` does, if the node needs one. Its last node gives all of its results."""
    if node.op.name not in _RULES or not _ONLY_IF.get(node.op.name, bool)(node):
        return None
    with GraphBuilder(node.name).tracing() as builder:
        inputs = [builder.argument(x.type) for x in node.inputs]
        for inner, x in zip(inputs, node.inputs, strict=True):
            inner.known = x.known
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


def _clear_item(input_handle: Tensor, index: Tensor) -> Tensor:
    item = input_handle.type.element
    if item is None or item.dtype is dtypes.variant:
        raise NotImplementedError("The gradient of a nested loop's gradient cannot be written as a GraphDef")
    present = lists.tensor_list_get_item(input_handle, index, -1, element_dtype=item.dtype)
    return lists.tensor_list_set_item(input_handle, index, zeros_like(present))


def _add_lists(a: Tensor, b: Tensor) -> Any:
    """AddN takes lists of one length."""
    length = maximum(lists.tensor_list_length(a), lists.tensor_list_length(b))
    return applied_as("AddN", lists.tensor_list_add(a, b), *(lists.tensor_list_resize(x, length) for x in (a, b)))


def _encode_one_proto(sizes: Tensor, values: list[Tensor], **attrs: Any) -> Tensor:
    """In a graph, TensorFlow takes only batches."""
    return REGISTRY["EncodeProto"](sizes[None], [x[None] for x in values], **attrs)[0]


def _is_reversed_shape(node: Node) -> bool:
    x, *_, strides = node.inputs
    return (
        x.dtype in dtypes.INDICES
        and x.ndim in (1, None)
        and strides.constant is not None
        and min(strides.constant, default=1) < 0
    )


def _hidden_slice(*operands: Tensor, **masks: Any) -> Tensor:
    """TensorFlow refuses a graph in which it finds a shape that was sliced backwards. It does not look behind a sum."""
    return strided_slice(*operands, **masks) + 0


def _carried_sum(terms: Tensor, factors: Tensor, axis: Tensor, *, reverse: bool) -> Tensor:
    count = arrays.shape(terms)[axis]
    places = arange(count)

    def earlier(x: Tensor, by: Any) -> Tensor:
        """Each item moved on by some places, with zeros behind."""
        padded = arrays.concat([x, zeros_like(x)], axis)
        return gather(padded, (places + (by if reverse else -by)) % (2 * count), axis)

    def double(state: Sequence[Tensor]) -> list[Tensor]:
        totals, spans, reach = state
        return [totals + spans * earlier(totals, reach), spans * earlier(spans, reach), 2 * reach]

    start = [earlier(terms, 1), earlier(factors, 1), convert(1)]
    return build.repeat(lambda state: [state[2] < count], double, start, "carry")[0]


def _resize_area_grad(grads: Tensor, original_image: Tensor, *, align_corners: bool) -> Tensor:
    """The resize is a matrix along each axis, which is what it makes of the identity."""
    matrices = []
    for axis in (1, 2):
        old, new = arrays.shape(original_image)[axis], arrays.shape(grads)[axis]
        unit = cast(equal(arange(old)[:, None], arange(old)), dtypes.float32)[None, :, None, :]
        matrices.append(REGISTRY["ResizeArea"](unit, arrays.stack([new, 1]), align_corners=align_corners)[0, :, 0])
    spread: Tensor = cast(einsum("nhwc,hy,wx->nyxc", cast(grads, dtypes.float32), *matrices), original_image.dtype)
    return spread


_ONLY_IF: dict[str, Callable[[Node], bool]] = {
    "AddV2": lambda node: node.inputs[0].dtype is dtypes.string,
    "EncodeProto": lambda node: node.inputs[0].ndim == 1,
    "Sign": lambda node: node.inputs[0].dtype.is_complex,
    "StridedSlice": _is_reversed_shape,
}
_RULES: dict[str, Callable[..., Any]] = {
    **CONVOLUTION_RULES,
    **LINALG_RULES,
    "AddToRows": _add_to_rows,
    "AddToSlice": _add_to_slice,
    "AddV2": lambda x, y: applied_as("Add", x + y, x, y),
    "After": lambda input, signal: input,
    "Assert": _assert,
    "CarriedSum": _carried_sum,
    "CustomGradient": lambda inputs, *, override: inputs[: override.count],
    "EncodeProto": _encode_one_proto,
    "ResizeAreaGrad": _resize_area_grad,
    "Sign": lambda x: div_no_nan(x, cast(abs(x), x.dtype)),  # TensorFlow's has no gradient
    "SoftmaxCrossEntropyWithLogits": _cross_entropy,
    "SparseSoftmaxCrossEntropyWithLogits": _cross_entropy,
    "StridedSlice": _hidden_slice,
    "TensorListAdd": _add_lists,
    "TensorListAddItem": _add_item,
    "TensorListClearItem": _clear_item,
}
