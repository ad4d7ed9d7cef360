"""Applying a graph's ops again, through dispatch. Inlining, specialising and differentiating all start here."""

from __future__ import annotations

from collections.abc import Sequence

from tensorbrook.core.convert import constant
from tensorbrook.core.graph import Graph
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.sources import const
from tensorbrook.trace.builder import current_builder


def replay(graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    """The graph's outputs for `inputs`, in the current context. New nodes keep the old ones' source lines."""
    values = {id(placeholder): x for placeholder, x in zip(graph.inputs, inputs, strict=True)}
    builder = current_builder()
    outer_location = builder.location if builder else None
    first = len(builder.nodes) if builder else 0
    try:
        for node in graph.nodes:
            if builder:
                builder.location = node.location
            if node.op is const:
                results: Sequence[Tensor] = [constant(node.attrs["value"].array)]
            else:
                results = node.op.apply([values[id(x)] for x in node.inputs], node.attrs)
            values.update(zip(map(id, node.outputs), results, strict=True))
    finally:
        if builder:
            builder.location = outer_location
    outputs = [values[id(x)] for x in graph.outputs]
    return builder.inlined(first, outputs) if builder else outputs
