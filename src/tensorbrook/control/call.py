"""Calling a graph: inlined when tracing, and otherwise run whole, as one entry on each tape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tensorbrook.autodiff.tape import Cotangent, Tape
from tensorbrook.autodiff.vjp import Vjp
from tensorbrook.core.context import local
from tensorbrook.core.convert import convert
from tensorbrook.core.dispatch import value_of
from tensorbrook.core.graph import Graph
from tensorbrook.core.tensor import EagerTensor, Tensor, wrap
from tensorbrook.trace.replay import replay

Run: TypeAlias = Callable[[Sequence[Any]], list[Any]]


class Subroutine:
    """A graph that can be called on tensors. `prepare` gives the means of running it, and its derivatives, on arrays."""

    def __init__(self, graph: Graph, prepare: Callable[[Graph], Run]) -> None:
        self.graph, self._prepare = graph, prepare
        self.run = prepare(graph)
        self._vjps: dict[tuple[tuple[bool, ...], bool], Vjp] = {}
        self._derived: dict[Graph, Subroutine] = {}

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """The graph's outputs, in the current context."""
        context = local.context
        if context.tracer is not None:
            return replay(self.graph, inputs)
        tapes = [tape for tape in context.recorders if isinstance(tape, Tape)]
        if tapes and any(wanted := tuple(any(x.uid in tape.tracked for tape in tapes) for x in inputs)):
            return self._call_on_tapes(inputs, wanted, tapes)
        return self._call_plainly(inputs)

    def family(self) -> list[Subroutine]:
        """This, and every forward and backward graph that has been derived from it."""
        return [self, *(member for derived in self._derived.values() for member in derived.family())]

    def _call_plainly(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        return [wrap(array) for array in self.run([x.array if type(x) is EagerTensor else value_of(x) for x in inputs])]

    def _call_on_tapes(self, inputs: Sequence[Tensor], wanted: tuple[bool, ...], tapes: list[Tape]) -> list[Tensor]:
        key = wanted, len(tapes) > 1 or tapes[0].persistent
        if key not in self._vjps:
            self._vjps[key] = Vjp(self.graph, wanted, higher_order=key[1])
        vjp = self._vjps[key]
        outputs = self._subroutine(vjp.forward)._call_plainly(inputs)
        tensors = [*inputs, *outputs]

        def backward(upstream: list[Cotangent | None]) -> Any:
            given = iter(upstream)
            dys = [next(given) if is_differentiable else None for is_differentiable in vjp.differentiable]
            found = vjp.backward(tuple(dy is not None for dy in dys))
            arguments = [*(convert(dy) for dy in dys if dy is not None), *(tensors[at] for at in found.saved)]
            return found.gradients(self._subroutine(found.graph)(arguments))

        results = [x for x, is_differentiable in zip(outputs, vjp.differentiable, strict=True) if is_differentiable]
        for tape in tapes:
            tape.record_function(inputs, results, backward)
        return outputs[: len(self.graph.outputs)]

    def _subroutine(self, graph: Graph) -> Subroutine:
        if graph not in self._derived:
            self._derived[graph] = Subroutine(graph, self._prepare)
        return self._derived[graph]
