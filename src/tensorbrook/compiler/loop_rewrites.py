"""A specialised loop, and the rewrites for which its number of steps must be known."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tensorbrook.compiler.trips import Trips
from tensorbrook.control import build
from tensorbrook.control.build import Closure
from tensorbrook.control.sums import terms_of, uses_in
from tensorbrook.core import shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.graph import SymbolicTensor, live_nodes
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import lists
from tensorbrook.ops.arithmetic import add
from tensorbrook.ops.matmul import mat_mul
from tensorbrook.ops.shaping import reshape
from tensorbrook.trace.builder import current_builder
from tensorbrook.trace.replay import replay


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
        """Add the loop in its best form, and give its final state."""
        return _with_products_after(self)

    def add(self) -> list[Tensor]:
        """Add the loop as it is, and give its final state. If its steps are counted, so are its counters."""
        final, trips = build.loop(self.cond, self.body, self.initial), self.trips
        for at, (first, stride) in trips.counters.items():
            if trips.exact and trips.most is not None and first is not None:
                last, dtype = first + stride * trips.most, final[at].dtype
                final[at] = convert(last, dtype) if dtype.min <= last <= dtype.max else final[at]
        return final


def _part(closure: Closure, state: Sequence[Tensor], outputs: Sequence[SymbolicTensor]) -> list[Tensor]:
    """Some of a closure's tensors, for the first of `state`."""
    graph = replace(closure.graph, nodes=live_nodes(closure.graph.nodes, outputs), outputs=tuple(outputs))
    return replay(graph, [*state[: len(closure.arguments)], *closure.captured])


class _Product(NamedTuple):
    """A term `a' b` of a sum over the steps. An operand that is item `row` of a list has that in `sources`."""

    at: int
    term: SymbolicTensor
    row: SymbolicTensor
    sources: list[Tensor | None]


def _with_products_after(loop: Loop) -> list[Tensor]:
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
        return loop.add()
    kept = [
        (each, x) for each in products for x, of in zip(each.term.node.inputs, each.sources, strict=True) if of is None
    ]
    deferred = [each.term for each in products]
    sums = [
        [x for x in terms[at] if not _has(deferred, x)] if any(each.at == at for each in products) else [y]
        for at, y in enumerate(loop.body.graph.outputs)
    ]

    def step(state: list[Tensor]) -> list[Tensor]:
        wanted = [*(x for parts in sums for x in parts), *(x for each, item in kept for x in (each.row, item))]
        found = iter(_part(loop.body, state, wanted))
        results = [functools.reduce(add, [next(found) for _ in parts]) for parts in sums]
        return results + [lists.tensor_list_set_item(x, next(found), next(found), spare=True) for x in state[count:]]

    initial = [*loop.initial, *(lists.tensor_list_reserve(x.dims, steps, element_dtype=x.dtype) for _, x in kept)]
    test = functools.partial(_part, loop.cond, outputs=loop.cond.graph.outputs)
    final = Loop.traced(test, step, initial, loop.body.graph.name).add()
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
