"""Running a graph on NumPy, a node at a time. This defines what every compiled program must compute."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tensorbrook.core.convert import as_tuples
from tensorbrook.core.dispatch import evaluate
from tensorbrook.core.graph import Graph, Node
from tensorbrook.ops.sources import const


class _Step(NamedTuple):
    node: Node
    inputs: list[tuple[int, bool]]  # the slot, and whether the operand is static
    outputs: list[int]
    dead: list[int]  # slots that nothing later reads


class Executor:
    """A graph, ready to be called on arrays."""

    def __init__(self, graph: Graph) -> None:
        tensors = [*graph.inputs, *(x for node in graph.nodes for x in node.outputs)]
        slots = {id(x): slot for slot, x in enumerate(tensors)}
        self._initial = [x.known if x.node.op is const else None for x in tensors[len(graph.inputs) :]]
        self._outputs = [slots[id(x)] for x in graph.outputs]
        self._steps: list[_Step] = []
        live = set(self._outputs)
        for node in reversed(graph.nodes):
            if node.op is not const:
                inputs, outputs = ([slots[id(x)] for x in xs] for xs in (node.inputs, node.outputs))
                static = (operand.is_static for operand in node.op.signature.of_inputs(len(inputs)))
                dead = [*{*inputs, *outputs} - live]
                self._steps.append(_Step(node, list(zip(inputs, static, strict=True)), outputs, dead))
                live.update(inputs)
        self._steps.reverse()

    def __call__(self, arrays: Sequence[Any], evaluate: Callable[..., list[Any]] = evaluate) -> list[Any]:
        """The graph's outputs. The profiler passes an `evaluate` that times each op."""
        values: list[Any] = [*arrays, *self._initial]
        for node, inputs, outputs, dead in self._steps:
            arguments = [as_tuples(values[slot]) if static else values[slot] for slot, static in inputs]
            for slot, result in zip(outputs, evaluate(node.op, arguments, node.attrs, node.location), strict=True):
                values[slot] = result
            for slot in dead:
                values[slot] = None
        return [values[slot] for slot in self._outputs]
