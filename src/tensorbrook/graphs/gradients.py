"""`tf.gradients`: show a new tape the nodes that are in the graph already."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook.autodiff.sources import UnconnectedGradients
from tensorbrook.autodiff.tape import Cotangent, Tape
from tensorbrook.control.jacobians import stacked_gradients
from tensorbrook.core import shapes
from tensorbrook.core.convert import as_tuples, convert
from tensorbrook.core.graph import Node, SymbolicTensor, live_nodes
from tensorbrook.core.indexed_slices import IndexedSlices
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.creation import zeros
from tensorbrook.lib.scopes import name_scope
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.filling import zeros_like
from tensorbrook.ops.shaping import reshape
from tensorbrook.ops.statics import joined
from tensorbrook.trace.builder import GraphBuilder, current_builder
from tensorbrook.trace.editable import EditableBuilder


class AggregationMethod:
    """How TensorFlow may add up a tensor's gradients. Here the compiler plans the sum, whichever is given."""

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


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
    if aggregation_method not in (None, 0, 1, 2):
        raise ValueError(f"`aggregation_method` must be one of tf.AggregationMethod, got {aggregation_method!r}")
    wants_zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    with name_scope(name):
        targets = [builder.capture(convert(y)) for y in _as_list(ys)]
        sources = [_source(builder, x) for x in _as_list(xs)]
        given = [None] * len(targets) if grad_ys is None else _as_list(grad_ys)
        if len(given) != len(targets):
            raise ValueError(f"There are {len(targets)} ys, but {len(given)} grad_ys")
        stops = [builder.capture(getattr(x, "handle", x)) for x in _as_list(stop_gradients)]
        tape = _tape_over(builder, targets, sources, {x.node for x in stops})
        found = tape.gradients(targets, list(map(_upstream, targets, given)), sources)
        return [zeros_like(x) if wants_zeros and dx is None else dx for x, dx in zip(_as_list(xs), found, strict=True)]


def hessians(
    ys: Any, xs: Any, gate_gradients: bool = False, aggregation_method: Any = None, name: str = "hessians"
) -> list[Tensor]:
    """The second derivatives of the sum of `ys` for each x in `xs`, in the shape `x.shape + x.shape`."""
    slopes = gradients(ys, xs, None, name, gate_gradients, aggregation_method, unconnected_gradients="zero")
    builder, found = current_builder(), []
    assert builder is not None
    for x, slope in zip(_as_list(xs), slopes, strict=True):
        target, source = builder.capture(convert(slope)), _source(builder, x)
        tape = _tape_over(builder, [target], [source], set(), persistent=True)
        (rows,) = stacked_gradients(tape, target, [source], batch_axes=0, vectorise=True, at_once=None)
        shape = joined(shape_of(target), shape_of(target))
        found.append(zeros(shape, target.dtype) if rows is None else reshape(rows, shape))
    return found


def _source(builder: GraphBuilder, x: Any) -> SymbolicTensor:
    return builder.capture(x.handle if hasattr(x, "handle") else convert(x))


def _tape_over(
    builder: GraphBuilder,
    targets: Sequence[SymbolicTensor],
    sources: Sequence[SymbolicTensor],
    stops: set[Node],
    persistent: bool = False,
) -> Tape:
    tape = Tape(persistent=persistent)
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
