"""The reverse-mode derivative of a graph, as a forward graph with residuals and a backward graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorbrook.autodiff.tangents import zero_tangent
from tensorbrook.autodiff.tape import Cotangent, Tape, rehearsing
from tensorbrook.core import dtypes, nest
from tensorbrook.core.context import recording_with
from tensorbrook.core.graph import Graph, copied
from tensorbrook.core.tensor import Tensor
from tensorbrook.trace.builder import GraphBuilder
from tensorbrook.trace.replay import replay


class Backward(NamedTuple):
    """A graph from the given upstream gradients, then the saved tensors, to the components of the input gradients."""

    graph: Graph
    saved: list[int]  # positions among the forward graph's inputs and then its outputs
    structure: list[Cotangent | None]

    def gradients(self, outputs: Sequence[Tensor]) -> Any:
        """The gradient for each input of the forward graph, from this graph's outputs."""
        parts = iter(outputs)
        flat = [None if x is None else next(parts) for x in nest.flatten(self.structure, expand_composites=True)]
        return nest.pack_sequence_as(self.structure, flat, expand_composites=True)


class Vjp:
    """`forward` returns the graph's outputs, then the residuals that `backward` needs for the `wanted` inputs.

    If the backward pass may itself be differentiated, gradients reach the residuals too. With `higher_order`, there
    are residuals enough for those.
    """

    def __init__(self, graph: Graph, wanted: Sequence[bool], *, higher_order: bool) -> None:
        self._name = graph.name
        self._builder, self._tape = GraphBuilder(f"{graph.name}, keeping residuals"), Tape(persistent=True)
        self._inputs = [self._builder.argument(x.type, x.node.name) for x in graph.inputs]
        with self._builder.tracing(), recording_with((self._tape,)):
            for x, is_wanted in zip(self._inputs, wanted, strict=True):
                if is_wanted:
                    self._tape.watch(x)
            self._outputs = replay(graph, self._inputs)
        self._backwards: dict[tuple[bool, ...], Backward] = {}
        differentiated = 0
        while differentiated < len(self._outputs) and (higher_order or not differentiated):
            differentiated = len(self._outputs)
            self._every = [x.dtype in dtypes.DIFFERENTIABLE for x in self._outputs]
            with rehearsing():
                self._trace_backward(self._every)
        self.forward = copied(self._builder.finish(self._outputs))
        self.differentiable = [x.uid in self._tape.tracked for x in self._outputs]

    def backward(self, given: tuple[bool, ...]) -> Backward:
        """The backward graph for upstream gradients of just the `given` outputs of `forward`."""
        if given not in self._backwards:
            self._backwards[given] = self._trace_backward(given)
            if len(self._outputs) > len(self.forward.outputs):  # some zeros take their shape from what was not kept
                del self._outputs[len(self.forward.outputs) :]
                self._backwards[given] = self._trace_backward(given, self._every)
            assert len(self._outputs) == len(self.forward.outputs), "the forward graph lacks a residual"
        return self._backwards[given]

    def _trace_backward(self, given: Sequence[bool], zeroed: Sequence[bool] = ()) -> Backward:
        """Whatever this captures from the forward graph becomes an output of that, if it is not yet.

        A `zeroed` output that is not `given` has zeros for its gradient.
        """
        targets = [x for x, is_given in zip(self._outputs, given, strict=True) if is_given]
        builder = GraphBuilder(f"gradient of {self._name}", self._builder)
        # Loops and branches gain residuals now, which the tape has to see.
        with self._builder.tracing(), recording_with((self._tape,)), builder.tracing():
            upstream = [builder.argument(x.type._replace(blank=False), "upstream") for x in targets]
            rest = [
                x for x, is_zeroed, is_given in zip(self._outputs, zeroed, given, strict=False) if is_zeroed > is_given
            ]
            gradients = self._tape.gradients([*targets, *rest], [*upstream, *map(zero_tangent, rest)], self._inputs)
            graph = builder.finish([x for x in nest.flatten(gradients, expand_composites=True) if x is not None])
        used = {id(x) for node in graph.nodes for x in node.inputs} | set(map(id, graph.outputs))
        captured = [(x, inner) for x in builder.captured if id(inner := builder.capture(x)) in used]
        positions = {id(x): at for at, x in reversed(list(enumerate([*self._inputs, *self._outputs])))}
        for x, _ in captured:
            if id(x) not in positions:
                positions[id(x)] = len(self._inputs) + len(self._outputs)
                self._outputs.append(x)
        graph = Graph(graph.name, (*upstream, *(inner for _, inner in captured)), graph.nodes, graph.outputs)
        return Backward(graph, [positions[id(x)] for x, _ in captured], gradients)
