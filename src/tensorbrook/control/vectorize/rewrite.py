"""From a graph for one lane to a graph for all of them."""

from __future__ import annotations

import contextvars
import logging
from collections.abc import Sequence
from typing import Any

from tensorbrook.control import build, ops
from tensorbrook.control.functional import map_fn
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import as_tuples, constant
from tensorbrook.core.graph import Graph, Node, SymbolicTensor
from tensorbrook.core.late import late
from tensorbrook.core.op import Effect
from tensorbrook.core.spec import TensorSpec
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import Lanes
from tensorbrook.ops.list_batching import can_stack, stacked
from tensorbrook.ops.sources import const
from tensorbrook.ops.statics import Size
from tensorbrook.trace.builder import current_builder
from tensorbrook.trace.replay import replay

_log = logging.getLogger("tensorbrook")
_looped: contextvars.ContextVar[list[Node]] = contextvars.ContextVar("looped")  # by the rewrite in progress


class NeedsLoop(Exception):
    """The lanes must run one after another, from start to end."""


def over_lanes(
    graph: Graph, inputs: Sequence[Lanes], size: Size, *, may_loop: bool = True, warn: bool = False
) -> list[Tensor]:
    """The graph's outputs in each lane, stacked, in the current context."""
    looped: list[Node] = []
    token = _looped.set(looped)
    try:
        closure = build.trace(f"vectorised {graph.name}", lambda _: list(map(mapped, run(graph, inputs, size))))
    except NeedsLoop:
        closure = None
    finally:
        _looped.reset(token)
    for node in looped:
        problem = f"{node.op.name} cannot be vectorised here"
        if not may_loop:
            raise ValueError(f"{problem}. Pass fallback_to_while_loop=True to run it in a loop.\n{node.location}")
        if warn:
            _log.warning("%s, so a loop is used.\n%s", problem, node.location)
    return in_a_loop(graph, inputs, size) if closure is None else replay(closure.graph, closure.captured)


def in_a_loop(graph: Graph, inputs: Sequence[Lanes], size: Size) -> list[Tensor]:
    """Likewise, a lane at a time."""

    def lane(rows: list[Tensor]) -> list[Tensor]:
        rest = iter(rows[1:])
        return replay(graph, [next(rest) if x.mapped else x.tensor for x in inputs])

    rows = [late.range_(0, size, 1), *(x.tensor for x in inputs if x.mapped)]
    return list(map_fn(lane, rows, fn_output_signature=[TensorSpec(y.shape, y.dtype) for y in graph.outputs]))


def mapped(x: Lanes) -> Tensor:
    """The tensor with a row for each lane, or the list of such tensors."""
    if not can_stack(x):
        raise NeedsLoop
    return stacked(x)


def mapped_outputs(graph: Graph, inputs: Sequence[bool]) -> list[bool]:
    """Which outputs may differ from lane to lane, if just these inputs do."""
    varying = {id(x) for x, varies in zip(graph.inputs, inputs, strict=True) if varies}
    for node in graph.nodes:
        flags = mapped_results(node.op, node.attrs, [id(x) in varying for x in node.inputs], len(node.outputs))
        varying.update(id(y) for y, varies in zip(node.outputs, flags, strict=True) if varies and y.constant is None)
    return [id(y) in varying for y in graph.outputs]


def mapped_results(op: Any, attrs: Any, inputs: list[bool], count: int) -> list[bool]:
    """Likewise for the `count` results of an op."""
    if op in ops.BRANCHES:
        found = zip(*(mapped_outputs(branch, inputs[1:]) for branch in ops.branches_of(attrs)), strict=True)
        return [inputs[0] or any(flags) for flags in found]
    if op in ops.LOOPS:
        while not mapped_outputs(attrs["cond"], inputs)[0]:
            state = [a or b for a, b in zip(inputs, mapped_outputs(attrs["body"], inputs), strict=False)]
            if state == inputs[:count]:
                return state
            inputs = state + inputs[count:]
        return [True] * count
    return [op.infer_value is None and (any(inputs) or op.effect is Effect.WRITES)] * count


def run(graph: Graph, inputs: Sequence[Lanes], size: Size) -> list[Lanes]:
    """Trace the graph's ops for all the lanes."""
    values = dict(zip(map(id, graph.inputs), inputs, strict=True))
    builder = current_builder()
    assert builder is not None
    for node in graph.nodes:
        builder.location = node.location
        try:
            results = _results(node, [values[id(x)] for x in node.inputs], size)
        except NeedsLoop:
            _looped.get().append(node)
            raise
        for y, lanes in zip(node.outputs, results, strict=True):
            if lanes.mapped and y.constant is not None:
                lanes = lanes.shared(constant(y.constant))
            elif y.dims is not None and y.dtype.is_numpy_compatible:
                lanes.tensor.set_shape((None,) * lanes.mapped + y.dims)
            values[id(y)] = lanes
    return [values[id(y)] for y in graph.outputs]


def _results(node: Node, inputs: list[Lanes], size: Size) -> list[Lanes]:
    op = node.op
    if op is const:
        return [Lanes(constant(node.attrs["value"].array), False, size)]
    happens_in_each_lane = op.effect is Effect.WRITES or (op.effect is Effect.EXTERNAL and op.batch is None)
    if not happens_in_each_lane and not any(x.mapped for x in inputs):
        return [Lanes(y, False, size) for y in op.apply([x.tensor for x in inputs], node.attrs)]
    results = _by_rule(node, inputs, size)
    if results is not None:
        return [y if isinstance(y, Lanes) else Lanes(y, True, size) for y in results]
    stackable = all(x.dtype.is_numpy_compatible for x in (*node.outputs, *(x.tensor for x in inputs if x.mapped)))
    if op.effect is not Effect.NONE or not stackable or not all(shapes.is_known(y.dims) for y in node.outputs):
        raise NeedsLoop
    _looped.get().append(node)
    alone = build.trace(node.name, lambda xs: op.apply(xs, node.attrs), [x.type for x in node.inputs])
    return [Lanes(y, True, size) for y in in_a_loop(alone.graph, inputs, size)]


def _by_rule(node: Node, inputs: list[Lanes], size: Size) -> Sequence[Any] | None:
    op = node.op
    if op.batch is None or not inputs:
        return None
    arguments: list[Any] = []
    for operand, x in zip(op.signature.of_inputs(len(inputs)), inputs, strict=True):
        if operand.is_static and not x.mapped:
            value = x.tensor.constant if isinstance(x.tensor, SymbolicTensor) else x.tensor.array  # type: ignore[attr-defined]
            arguments.append(x.tensor if value is None else as_tuples(value))
        elif (
            (operand.is_static and not op.batches_statics)
            or (x.tensor.dims is None and op not in ops.CONTROL)
            or (x.mapped and x.tensor.dtype is dtypes.resource)
        ):
            return None
        else:
            arguments.append(x)
    returned = op.batch(*op.signature.group(arguments), **node.attrs)
    return None if returned is NotImplemented else op.signature.as_results(returned)
