"""Making a loop or a branch keep what its gradient needs.

What that is becomes known only when the gradient is taken. The node is then given more outputs, in the graph that is
still being built, so that its effects happen once. Those outputs are differentiable like any others.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tensorbrook.autodiff.tape import MissingGradient, Tape
from tensorbrook.control import build, ops
from tensorbrook.core import dtypes
from tensorbrook.core.context import Context, local, recording_with, using
from tensorbrook.core.convert import convert
from tensorbrook.core.graph import Graph, Node, SymbolicTensor, copied, live_nodes
from tensorbrook.core.op import Op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_list import blank_type
from tensorbrook.ops import lists
from tensorbrook.ops.accumulation import added
from tensorbrook.trace.builder import GraphBuilder
from tensorbrook.trace.replay import replay


class Pullback(NamedTuple):
    """A graph from upstream gradients, and then the values of `needs`, to the gradients of the `reached` inputs."""

    graph: Graph
    needs: list[SymbolicTensor]
    reached: list[int]


class Taped:
    """A private copy of a subgraph, on a tape. It is never finished, so the loops in it can be extended in turn."""

    def __init__(self, graph: Graph) -> None:
        self.builder, self._tape = GraphBuilder(graph.name), Tape(persistent=True)
        self.inputs = [self.builder.argument(x.type) for x in graph.inputs]
        for copy, x in zip(self.inputs, graph.inputs, strict=True):
            copy.known = x.known
            self._tape.watch(copy)
        with self.tracing():
            self.outputs = list(map(self.builder.capture, replay(graph, self.inputs)))

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        """Add ops to the copy, and to its tape."""
        with self.builder.tracing(), recording_with((self._tape,)):
            yield

    def add_input(self, at: int, type: TensorType) -> SymbolicTensor:
        """Insert an input."""
        self.inputs.insert(at, self.builder.argument(type))
        self._tape.watch(self.inputs[at])
        return self.inputs[at]

    def pullback(self, given: Sequence[int], wanted: Sequence[int]) -> Pullback:
        """From the gradients of the `given` outputs to those of the `wanted` inputs."""
        targets = [self.outputs[at] for at in given]
        with self.tracing(), GraphBuilder(f"gradient of {self.builder.name}", self.builder).tracing() as builder:
            upstream = [builder.argument(x.type._replace(blank=False)) for x in targets]
            found = self._tape.gradients(targets, upstream, [self.inputs[at] for at in wanted])
            gradients = {at: _tidied(convert(dx)) for at, dx in zip(wanted, found, strict=True) if dx is not None}
        closure = build.without_unused(build.Closure(builder.finish(list(gradients.values())), builder.captured))
        needs = [x for x in closure.captured if isinstance(x, SymbolicTensor)]
        assert len(needs) == len(closure.captured)
        return Pullback(closure.graph, needs, list(gradients))

    def graph(self) -> Graph:
        """The copy as it is now."""
        nodes = live_nodes(self.builder.nodes, self.outputs)
        return copied(Graph(self.builder.name, tuple(self.inputs), nodes, tuple(self.outputs)))


def _tidied(dx: Tensor) -> Tensor:
    """A sum of lists as changes to its first term, so that reading an item costs the gradient just that item."""
    terms = []
    while isinstance(dx, SymbolicTensor) and dx.node.op is lists.tensor_list_add:
        dx, term = dx.node.inputs
        terms.append(term)
    return functools.reduce(added, reversed(terms), dx)


class Application(NamedTuple):
    """A loop or a branch, as a tape recorded it. `results` may be only some of its outputs."""

    inputs: list[Tensor]
    attrs: Mapping[str, Any]
    results: Sequence[Tensor]

    @property
    def node(self) -> Node | None:
        """Its node, unless it ran eagerly."""
        return self.results[0].node if isinstance(self.results[0], SymbolicTensor) else None

    def by_position(self, upstream: Sequence[Any]) -> dict[int, Tensor]:
        """The gradients that were given, by the positions of their outputs."""
        positions = (y.index if isinstance(y, SymbolicTensor) else at for at, y in enumerate(self.results))
        return {at: convert(dy) for at, dy in zip(positions, upstream, strict=True) if dy is not None}


class KeptLoop:
    """A loop whose state grows by a count of its steps, and a list for each residual."""

    def __init__(self, cond: Graph, body: Graph) -> None:
        self._cond, self.body, self.original = cond, Taped(body), len(body.outputs)
        self._lists: dict[int, int] = {}
        self._step = self.body.add_input(self.original, TensorType(dtypes.int32, ()))
        with self.body.tracing():
            self.body.outputs.append(self.body.builder.capture(self._step + 1))

    @classmethod
    def of(cls, loop: Application) -> KeptLoop:
        """The one that all gradients of a node share."""
        attrs = loop.attrs if loop.node is None else loop.node.attrs
        found: KeptLoop | None = attrs["body"].memo.get(loop.node)
        return found or cls(attrs["cond"], attrs["body"])

    def keep(self, x: SymbolicTensor) -> int:
        """The position in the state of the list of what `x` is at each step."""
        if id(x) not in self._lists:
            at = self._lists[id(x)] = len(self.body.outputs)
            before = self.body.add_input(at, blank_type(x.dtype, x.dims, None))
            with self.body.tracing():
                after = lists.tensor_list_set_item(
                    before, self._step, x, resize_if_index_out_of_bounds=True, spare=True
                )
            self.body.outputs.append(self.body.builder.capture(after))
        return self._lists[id(x)]

    def final_state(self, loop: Application) -> Sequence[Tensor]:
        """All of the state after the loop, with everything that has been kept."""
        body, count, node = self.body.graph(), len(loop.attrs["body"].outputs), loop.node
        extra = body.inputs[self.original : len(body.outputs)]
        inputs = _inserted(self._cond.inputs, self.original, [build.input_like(x) for x in extra])
        attrs = {"cond": replace(self._cond, inputs=inputs), "body": body}
        if node is None:
            initial = _inserted(loop.inputs, count, [_empty(x.type) for x in extra])
            return _run_again(ops.stateless_while, initial, attrs, [self._cond, body])
        present = len(node.outputs)
        with _just_before(node) as builder:
            empty = [builder.capture(_empty(x.type)) for x in body.inputs[present : len(body.outputs)]]
        node.inputs, body.memo[node] = _inserted(node.inputs, present, empty), self
        _extend(node, attrs, [x.type for x in body.outputs[present:]])
        _record(node, _inserted(loop.inputs, count, node.inputs[count : len(node.outputs)]), self.original)
        return node.outputs


class KeptBranches:
    """Branches whose outputs grow by the residuals of each. The others give a fake in its place."""

    def __init__(self, graphs: Sequence[Graph]) -> None:
        self.branches, self._original = list(map(Taped, graphs)), len(graphs[0].outputs)
        self._positions: dict[int, int] = {}

    @classmethod
    def of(cls, choice: Application) -> KeptBranches:
        """The one that all gradients of a node share."""
        graphs = ops.branches_of(choice.attrs if choice.node is None else choice.node.attrs)
        found: KeptBranches | None = graphs[0].memo.get(choice.node)
        return found or cls(graphs)

    def keep(self, x: SymbolicTensor) -> int:
        """The position of the output that is `x`."""
        if id(x) not in self._positions:
            self._positions[id(x)] = len(self.branches[0].outputs)
            for branch in self.branches:
                with branch.tracing():
                    result = x if branch.builder.owns(x) else ops.fake_param(type=x.type)
                branch.outputs.append(branch.builder.capture(result))
        return self._positions[id(x)]

    def outputs(self, choice: Application) -> Sequence[Tensor]:
        """All of the outputs, with everything that has been kept."""
        graphs, node = tuple(branch.graph() for branch in self.branches), choice.node
        attrs = ops.branch_attrs(choice.inputs[0], graphs)
        if node is None:
            return _run_again(
                ops.stateless_case if "branches" in attrs else ops.stateless_if, choice.inputs, attrs, graphs
            )
        graphs[0].memo[node] = self
        _extend(node, attrs, ops.result_types(graphs)[len(node.outputs) :])
        _record(node, choice.inputs, self._original)
        return node.outputs


def _inserted(items: Sequence[Any], at: int, new: Sequence[Any]) -> tuple[Any, ...]:
    return (*items[:at], *new, *items[at:])


def _empty(type: TensorType) -> Tensor:
    if type.element is None:
        return convert(0, type.dtype)
    return lists.tensor_list_reserve(lists.as_element_shape(type.element.dims), 0, element_dtype=type.element.dtype)


def _run_again(op: Op, inputs: Sequence[Tensor], attrs: Mapping[str, Any], graphs: Sequence[Graph]) -> Sequence[Tensor]:
    for node in (node for node in build.effects(*graphs) if node.op.effect.must_run):
        raise MissingGradient(
            f"A graph's loop or branch that ran eagerly has no gradient if it holds {node.op.name}. "
            f"Take the gradient inside a tf.function. The op was used here:\n{node.location}"
        )
    return op.apply(inputs, attrs)


@contextlib.contextmanager
def _just_before(node: Node) -> Iterator[GraphBuilder]:
    builder = node.owner
    assert isinstance(builder, GraphBuilder)
    start = len(builder.nodes)
    with builder.tracing():
        yield builder
    if made := builder.nodes[start:]:
        builder.nodes[:] = _inserted(builder.nodes[:start], builder.nodes.index(node), made)


def _extend(node: Node, attrs: Mapping[str, Any], types: Sequence[TensorType]) -> None:
    kind = type(node.outputs[0])
    node.attrs = attrs
    node.outputs += tuple(kind(node, at, of) for at, of in enumerate(types, len(node.outputs)))


def _record(node: Node, inputs: Sequence[Tensor], first: int) -> None:
    """Tell whatever watches the node's graph where the residuals came from, or second derivatives would be wrong."""
    context: Context | None = local.context
    while context is not None and context.tracer is not node.owner:
        context = context.outer
    if context is not None:
        with using(context):
            for recorder in context.recorders:
                news = [y for y in node.outputs[first:] if y.dtype in dtypes.DIFFERENTIABLE and not recorder.follows(y)]
                if news:
                    recorder.record(node.op, inputs, node.attrs, news)
