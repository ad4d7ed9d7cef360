"""`tf.gradients`: show a new tape the nodes that are in the graph already."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook.autodiff.sources import UnconnectedGradients
from tensorbrook.autodiff.tape import Cotangent, Tape
from tensorbrook.core import shapes
from tensorbrook.core.convert import as_tuples, convert
from tensorbrook.core.graph import Node, SymbolicTensor, live_nodes
from tensorbrook.core.indexed_slices import IndexedSlices
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.scopes import name_scope
from tensorbrook.ops.filling import zeros_like
from tensorbrook.trace.builder import GraphBuilder, current_builder
from tensorbrook.trace.editable import EditableBuilder


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
) -> list[Cotangent | None]:
    """The gradient of the sum of `ys`, weighted by `grad_ys`, for each of `xs`, in a graph or a `tf.function`.

    No gradient flows back through `stop_gradients`. Nodes run one after another, so `gate_gradients` holds anyway.
    """
    builder = current_builder()
    if builder is None:
        raise RuntimeError("tf.gradients needs a graph or a tf.function. In eager code, use tf.GradientTape.")
    if aggregation_method is not None:
        raise NotImplementedError("`aggregation_method` is not supported")
    zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    with name_scope(name):
        targets = [builder.capture(convert(y)) for y in _as_list(ys)]
        sources = [builder.capture(x.handle if hasattr(x, "handle") else convert(x)) for x in _as_list(xs)]
        given = [None] * len(targets) if grad_ys is None else _as_list(grad_ys)
        if len(given) != len(targets):
            raise ValueError(f"There are {len(targets)} ys, but {len(given)} grad_ys")
        stops = [builder.capture(getattr(x, "handle", x)) for x in _as_list(stop_gradients)]
        tape = _tape_over(builder, targets, sources, {x.node for x in stops})
        found = tape.gradients(targets, list(map(_upstream, targets, given)), sources)
        return [zeros_like(x) if zeros and dx is None else dx for x, dx in zip(_as_list(xs), found, strict=True)]


def _tape_over(
    builder: GraphBuilder, targets: Sequence[SymbolicTensor], sources: Sequence[SymbolicTensor], stops: set[Node]
) -> Tape:
    tape = Tape()
    for x in sources:
        tape.watch(x)
    nodes: Sequence[Node]
    if isinstance(builder, EditableBuilder):
        nodes = builder.ordered(y.node for y in targets)
    else:
        nodes = live_nodes(builder.nodes, targets, effects=False)
    for node in nodes:
        if node not in stops:
            operands = zip(node.op.signature.of_inputs(len(node.inputs)), node.inputs, strict=True)
            inputs = [as_tuples(x.constant) if of.is_static and x.constant is not None else x for of, x in operands]
            tape.record(node.op, inputs, node.attrs, node.outputs)
    return tape


def _upstream(y: Tensor, dy: Any) -> Cotangent | None:
    if dy is None or isinstance(dy, IndexedSlices):
        return dy
    tensor = convert(dy, hint=y.dtype)
    if tensor.dtype is not y.dtype or not shapes.compatible(tensor.dims, y.dims):
        refusal = ValueError if tensor.dtype is y.dtype else TypeError
        raise refusal(f"One of `ys` is {y.type}, but its gradient in `grad_ys` is {tensor.type}")
    return tensor


def _as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
