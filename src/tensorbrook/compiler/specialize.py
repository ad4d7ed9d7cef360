"""Specialise a graph to its arguments' shapes, and fold what then becomes constant."""

from __future__ import annotations

from collections.abc import Sequence

from tensorbrook.core import shapes
from tensorbrook.core.graph import Graph, Node, SymbolicTensor
from tensorbrook.core.op import Effect
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import wrap
from tensorbrook.trace.builder import GraphBuilder
from tensorbrook.trace.known_values import fold
from tensorbrook.trace.replay import replay

_LARGEST_FOLD = 1 << 16  # elements; beyond this, computing a value is cheaper than keeping it


class _Folder(GraphBuilder):
    def append(self, node: Node) -> Sequence[SymbolicTensor]:
        arrays = [x.constant for x in node.outputs]
        if any(array is None for array in arrays) and all(map(_is_worth_folding, node.outputs)):
            arrays = [*(fold(node.op, node.inputs, node.attrs) or arrays)]
        if node.op.effect is Effect.NONE and all(array is not None for array in arrays):
            return [self.constant(wrap(array)) for array in arrays]
        return super().append(node)


def _is_worth_folding(x: SymbolicTensor) -> bool:
    size = shapes.size_of(x.dims)
    return size is not None and size <= _LARGEST_FOLD and x.dtype.is_numpy_compatible


def specialize(graph: Graph, types: Sequence[TensorType], aliases: Sequence[int]) -> Graph:
    """`graph` for inputs of `types`. Input i is the same variable as input `aliases[i]`, which is often i itself."""
    with _Folder(graph.name).tracing() as builder:
        arguments = [builder.argument(type) for type in types]
        return builder.finish(replay(graph, [arguments[first] for first in aliases]))
