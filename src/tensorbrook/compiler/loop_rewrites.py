"""Rewrites of a specialised loop, for which its number of steps is needed. Each traces into the current graph."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tensorbrook.compiler.trips import Progression, Trips
from tensorbrook.control import build
from tensorbrook.control.build import Closure
from tensorbrook.control.sums import terms_of, uses_in
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.graph import Graph, Node, SymbolicTensor, live_nodes
from tensorbrook.core.late import late
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_list import dense_type
from tensorbrook.ops import lists
from tensorbrook.ops.arithmetic import add
from tensorbrook.ops.matmul import mat_mul
from tensorbrook.ops.shaping import reshape
from tensorbrook.trace.builder import current_builder
from tensorbrook.trace.replay import replay

# Bytes set aside for steps that may never be taken. A user's list is cleared at each call; a spare one is not touched.
_MOST_CLEARED, _MOST_SPARE = 16 << 20, 256 << 20


class Loop(NamedTuple):
    """A loop that has not been added to the graph yet."""

    cond: Closure
    body: Closure
    initial: list[SymbolicTensor]

    @classmethod
    def traced(cls, cond: build.Flat, body: build.Flat, initial: Sequence[Tensor], name: str) -> Loop:
        """The loop, with the tightest types that fit."""
        builder = current_builder()
        assert builder is not None
        step = build.settled(body, [x.type for x in initial], name)
        test = build.trace(f"condition of {name}", cond, [x.type for x in step.arguments])
        return cls(test, step, list(map(builder.capture, initial)))

    @property
    def trips(self) -> Trips:
        """How many steps it takes."""
        return Trips(self.cond.graph, self.body.graph, self.initial)

    def uses(self) -> Counter[int]:
        """How many times each tensor of the condition and the body is read or returned, by its id."""
        return uses_in(self.cond.graph, self.body.graph)

    def run(self) -> list[Tensor]:
        """Add the loop, and give its final state. If its steps are counted, so are its counters."""
        final, trips = build.loop(self.cond, self.body, self.initial), self.trips
        for at, (first, stride) in trips.counters.items():
            if trips.exact and trips.most is not None and first is not None:
                last, dtype = first + stride * trips.most, final[at].dtype
                final[at] = convert(last, dtype) if dtype.min <= last <= dtype.max else final[at]
        return final


def _part(
    closure: Closure,
    state: Sequence[Tensor],
    outputs: Sequence[SymbolicTensor],
    given: Sequence[tuple[Node, Tensor]] = (),
) -> list[Tensor]:
    """Some of a closure's tensors for `state`, with the results of the `given` nodes replaced."""
    graph, skipped = closure.graph, {node for node, _ in given}
    nodes = live_nodes([node for node in graph.nodes if node not in skipped], outputs)
    part = Graph(graph.name, (*graph.inputs, *(node.outputs[0] for node, _ in given)), nodes, tuple(outputs))
    return replay(part, [*state[: len(closure.arguments)], *closure.captured, *(x for _, x in given)])


class _Growth(NamedTuple):
    """A list that each step writes once, and the most items that it can come to have."""

    at: int
    write: Node
    capacity: int


def with_lists_of_fixed_length(loop: Loop, run: Callable[[Loop], list[Tensor]]) -> list[Tensor]:
    """A list that grows by a bounded number of items starts at its full size, and its length is carried beside it."""
    growths, count = list(_growths(loop)), len(loop.initial)
    if not growths:
        return run(loop)

    def lengths(closure: Closure, state: list[Tensor]) -> list[tuple[Node, Tensor]]:
        pairs = zip(growths, state[count:], strict=True)
        return [(node, length) for each, length in pairs for node in _length_nodes(closure, each.at)]

    def test(state: list[Tensor]) -> list[Tensor]:
        return _part(loop.cond, state, loop.cond.graph.outputs, lengths(loop.cond, state))

    def step(state: list[Tensor]) -> list[Tensor]:
        outputs = list(loop.body.graph.outputs)
        for each in growths:
            outputs[each.at] = each.write.inputs[2]
        results = _part(loop.body, state, [*outputs, *(x.write.inputs[1] for x in growths)], lengths(loop.body, state))
        for slot, (at, write, _) in enumerate(growths, count):
            results[at] = lists.tensor_list_set_item(state[at], results[slot], results[at], spare=write.attrs["spare"])
            results[slot] = late.maximum(state[slot], late.cast(results[slot], DstT=dtypes.int32) + 1)
        return results

    initial: list[Tensor] = [*loop.initial, *(lists.tensor_list_length(loop.initial[x.at]) for x in growths)]
    for at, _, capacity in growths:
        initial[at] = lists.tensor_list_resize(initial[at], capacity)
    final = run(Loop.traced(test, step, initial, loop.body.graph.name))
    for (at, write, _), length in zip(growths, final[count:], strict=True):
        if not (loop.trips.exact or write.attrs["spare"]):
            final[at] = lists.tensor_list_resize(final[at], length)
    return final[:count]


def _length_nodes(closure: Closure, at: int) -> list[Node]:
    nodes = closure.graph.nodes
    return [node for node in nodes if node.op is lists.tensor_list_length and node.inputs[0] is closure.arguments[at]]


def _growths(loop: Loop) -> Iterator[_Growth]:
    trips, uses = loop.trips, loop.uses()
    for at, (before, after) in enumerate(zip(loop.body.arguments, loop.body.graph.outputs, strict=True)):
        write, length = after.node, loop.initial[at].type.length
        if write.op is not lists.tensor_list_set_item or not write.attrs["resize_if_index_out_of_bounds"]:
            continue
        asked = _length_nodes(loop.body, at)
        other_uses = uses[id(before)] + uses[id(after)] + uses[id(loop.cond.arguments[at])] - 2
        if write.inputs[0] is not before or other_uses != len(asked) + len(_length_nodes(loop.cond, at)):
            continue
        index = Progression(length, 1) if write.inputs[1].node in asked else trips.progression(write.inputs[1])
        item = dense_type(write.inputs[2].type)
        if trips.most is None or length is None or item is None or not index or index.first is None or index.stride < 1:
            continue
        capacity = max(length, index.first + index.stride * (trips.most - 1) + 1 if trips.most else 0)
        size = capacity * (shapes.size_of(item.dims) or 0) * item.dtype.size
        if trips.exact or size <= (_MOST_SPARE if write.attrs["spare"] else _MOST_CLEARED):
            yield _Growth(at, write, capacity)


class _Product(NamedTuple):
    """A term `a' b` of a sum over the steps. An operand that is item `index` of a list has that in `sources`."""

    at: int
    term: SymbolicTensor
    index: SymbolicTensor
    sources: list[Tensor | None]


def with_products_after(loop: Loop) -> list[Tensor]:
    """The sum over the steps of `a' b` is one product of the stacked `a` and `b`, as in the gradient of a weight.

    One of the two must be stacked already, so memory grows by a factor at most. The sum is rounded in another order.
    """
    trips, uses, count = loop.trips, loop.uses(), len(loop.initial)
    steps = trips.most if trips.exact and trips.most else 0
    terms = {at: terms_of(y, uses) for at, y in enumerate(loop.body.graph.outputs) if steps > 1}
    products = [
        product
        for at, before in enumerate(loop.body.arguments)
        if uses[id(before)] == 1 and not uses[id(loop.cond.arguments[at])] and _has(terms.get(at, ()), before)
        for term in terms[at]
        if uses[id(term)] == 1 and (product := _product(loop, trips, at, term)) is not None
    ]
    if not products:
        return loop.run()
    kept = [
        (each, x) for each in products for x, of in zip(each.term.node.inputs, each.sources, strict=True) if of is None
    ]
    deferred = [each.term for each in products]
    sums = [
        [x for x in terms[at] if not _has(deferred, x)] if any(each.at == at for each in products) else [y]
        for at, y in enumerate(loop.body.graph.outputs)
    ]

    def step(state: list[Tensor]) -> list[Tensor]:
        wanted = [*(x for parts in sums for x in parts), *(x for each, item in kept for x in (each.index, item))]
        found = iter(_part(loop.body, state, wanted))
        results = [functools.reduce(add, [next(found) for _ in parts]) for parts in sums]
        return results + [lists.tensor_list_set_item(x, next(found), next(found), spare=True) for x in state[count:]]

    initial = [*loop.initial, *(lists.tensor_list_reserve(x.dims, steps, element_dtype=x.dtype) for _, x in kept)]
    test = functools.partial(_part, loop.cond, outputs=loop.cond.graph.outputs)
    final = Loop.traced(test, step, initial, loop.body.graph.name).run()
    stacks = iter(final[count:])
    for at, term, _, sources in products:
        a, b = (_rows(next(stacks) if of is None else of, x) for x, of in zip(term.node.inputs, sources, strict=True))
        final[at] = add(final[at], mat_mul(a, b, transpose_a=True))
    return final[:count]


def _has(tensors: Sequence[Tensor], x: Tensor) -> bool:
    return any(x is y for y in tensors)


def _product(loop: Loop, trips: Trips, at: int, term: SymbolicTensor) -> _Product | None:
    node, outer = term.node, {id(inner): x for inner, x in loop.body.bindings()}
    if node.op is not mat_mul or not node.attrs["transpose_a"] or node.attrs["transpose_b"] or trips.most is None:
        return None
    if not all(shapes.size_of(x.dims) for x in node.inputs):
        return None
    index, sources = None, list[Tensor | None]()
    for x in node.inputs:
        read = (x.node.inputs[0] if x.node.op is reshape else x).node
        source = outer.get(id(read.inputs[0])) if read.op is lists.tensor_list_get_item else None
        if source is not None and source.type.length == trips.most and not source.type.blank:
            order = trips.progression(read.inputs[1])
            if order in ((0, 1), (trips.most - 1, -1)) and (index is None or order == trips.progression(index)):
                index = read.inputs[1]
                sources.append(source)
                continue
        sources.append(None)
    return None if index is None else _Product(at, term, index, sources)


def _rows(items: Tensor, item: Tensor) -> Tensor:
    assert item.dims is not None
    return reshape(lists.tensor_list_stack(items, -1, element_dtype=item.dtype), (-1, item.dims[1]))
