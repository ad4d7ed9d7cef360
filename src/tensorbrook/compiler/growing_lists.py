"""Native code cannot allocate, so a list that a loop appends to starts at its full size, with its length beside it."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from tensorbrook.compiler.loop_rewrites import Loop
from tensorbrook.compiler.trips import Progression
from tensorbrook.control import build, ops
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.graph import Graph, Node, SymbolicTensor
from tensorbrook.core.late import late
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_list import dense_type
from tensorbrook.ops import lists
from tensorbrook.ops.shaping import identity
from tensorbrook.trace.replay import replay

# Bytes set aside for steps that may never be taken. A user's list is cleared at each call; a spare one is not touched.
_MOST_CLEARED, _MOST_SPARE = 16 << 20, 256 << 20

_AT_AN_INDEX = (lists.tensor_list_get_item, lists.tensor_list_set_item)


class _Roomy(NamedTuple):
    """A list, as the first `length` of some items."""

    items: Tensor
    length: Tensor


_Value: TypeAlias = Tensor | _Roomy


class _Escapes(Exception):
    """A list is replaced by one that has no room set aside."""


def run_with_room(loop: Loop, guess: int | None) -> list[Tensor]:
    """Add the loop. Where no bound can be proved, room is made for `guess` steps, and a write past that fails."""
    capacities = dict(_capacities(loop, guess))
    if not capacities:
        return loop.run()
    initial = [
        _Roomy(lists.tensor_list_resize(x, capacities[at]), lists.tensor_list_length(x)) if at in capacities else x
        for at, x in enumerate(loop.initial)
    ]
    parts = ((each.graph, each.captured) for each in (loop.cond, loop.body))
    try:
        roomy = Loop.traced(*_loop_functions(initial, *parts), _flat(initial), loop.body.graph.name)
    except _Escapes:
        return loop.run()
    final = _like(initial, roomy.run())
    for at in capacities:
        after = loop.body.graph.outputs[at]
        if _is_spare(after) or (loop.trips.exact and _index_written(loop, at)):
            final[at] = final[at].items
    return list(map(_plain, final))


def _capacities(loop: Loop, guess: int | None) -> Iterator[tuple[int, int]]:
    trips = loop.trips
    for at, (start, after) in enumerate(zip(loop.initial, loop.body.graph.outputs, strict=True)):
        length, element = start.type.length, after.type.element
        if length is None or after.type.length is not None or element is None or not (item := dense_type(element)):
            continue
        index, limit = _index_written(loop, at), _MOST_SPARE if _is_spare(after) else _MOST_CLEARED
        for steps in (trips.most if index else None, guess):
            if steps is not None:
                first, stride = index or (length, 1)
                capacity = max(length, (first or 0) + stride * (steps - 1) + 1 if steps else 0)
                is_all_used = trips.exact and index and element.dtype is not dtypes.variant
                if is_all_used or capacity * (shapes.size_of(item.dims) or 0) * item.dtype.size <= limit:
                    yield at, capacity
                    break


def _is_spare(items: SymbolicTensor) -> bool:
    return items.node.op is lists.tensor_list_set_item and items.node.attrs["spare"]


def _index_written(loop: Loop, at: int) -> Progression | None:
    """Where each step writes a list, if it does so once, further on each time, and otherwise only asks its length."""
    before, write = loop.body.arguments[at], loop.body.graph.outputs[at].node
    if write.op is not lists.tensor_list_set_item or write.inputs[0] is not before:
        return None
    versions = (before, write.outputs[0], loop.cond.arguments[at])
    for node in (*loop.cond.graph.nodes, *loop.body.graph.nodes):
        reads_it = any(x is version for x in node.inputs for version in versions)
        if reads_it and node is not write and node.op is not lists.tensor_list_length:
            return None
    index = write.inputs[1]
    appends = index.node.op is lists.tensor_list_length and index.node.inputs[0] is before
    found = Progression(loop.initial[at].type.length, 1) if appends else loop.trips.progression(index)
    return found if found and found.first is not None and found.stride > 0 else None


def _flat(values: Sequence[_Value]) -> list[Tensor]:
    return [part for x in values for part in (x if isinstance(x, _Roomy) else (x,))]


def _like(pattern: Sequence[_Value], tensors: Sequence[Tensor]) -> list[Any]:
    rest = iter(tensors)
    return [_Roomy(next(rest), next(rest)) if isinstance(x, _Roomy) else next(rest) for x in pattern]


def _plain(x: _Value) -> Tensor:
    return lists.tensor_list_resize(*x) if isinstance(x, _Roomy) else x


def _flat_like(pattern: Sequence[_Value], values: Sequence[_Value]) -> list[Tensor]:
    pairs = list(zip(pattern, values, strict=True))
    if any(isinstance(like, _Roomy) and not isinstance(x, _Roomy) for like, x in pairs):
        raise _Escapes
    return _flat([x if isinstance(like, _Roomy) else _plain(x) for like, x in pairs])


def _loop_functions(initial: Sequence[_Value], *parts: tuple[Graph, Sequence[_Value]]) -> tuple[build.Flat, build.Flat]:
    """A loop's condition and body on flat state, from the graph of each and what that captures."""

    def run(part: int, state: list[Tensor]) -> list[_Value]:
        graph, captured = parts[part]
        return _replay(graph, [*_like(initial, state), *captured])

    return (lambda state: _flat(run(0, state))), (lambda state: _flat_like(initial, run(1, state)))


def _replay(graph: Graph, inputs: Sequence[_Value]) -> list[_Value]:
    values = dict(zip(map(id, graph.inputs), inputs, strict=True))
    for node in graph.nodes:
        values.update(zip(map(id, node.outputs), _apply(node, [values[id(x)] for x in node.inputs]), strict=True))
    return [values[id(y)] for y in graph.outputs]


def _apply(node: Node, operands: list[Any]) -> Sequence[_Value]:
    def plainly(tensors: Sequence[Tensor], **attrs: Any) -> list[Tensor]:
        changed = Node(node.op, node.inputs, {**node.attrs, **attrs}, node.name, node.location, None, node.outputs)
        return replay(Graph(node.name, node.inputs, (changed,), node.outputs), tensors)

    if node.op in ops.CONTROL and any(isinstance(x, _Roomy) for x in operands):
        return _nested_loop(node, operands) if node.op in ops.LOOPS else _nested_branches(node, operands)
    if not operands or not isinstance(operands[0], _Roomy):
        return plainly(list(map(_plain, operands)))
    (items, length), rest = operands[0], list(map(_plain, operands[1:]))
    if node.op is identity:
        return operands
    if node.op is lists.tensor_list_length:
        return [length]
    if node.op not in _AT_AN_INDEX:
        return plainly([_plain(operands[0]), *rest])
    index = late.cast(rest[0], DstT=dtypes.int32)
    if node.attrs.get("resize_if_index_out_of_bounds"):
        (written,) = plainly([items, *rest], resize_if_index_out_of_bounds=False)
        return [_Roomy(written, late.maximum(length, index + 1))]
    (result,) = plainly([items, late.select(index < length, rest[0], -1), *rest[1:]])
    return [result if node.op is lists.tensor_list_get_item else _Roomy(result, length)]


def _nested_loop(node: Node, operands: list[_Value]) -> list[_Value]:
    initial, captured = operands[: len(node.outputs)], operands[len(node.outputs) :]
    functions = _loop_functions(initial, *((graph, captured) for graph in ops.subgraphs(node)))
    return _like(initial, build.repeat(*functions, _flat(initial), node.name))


def _nested_branches(node: Node, operands: list[Any]) -> list[_Value]:
    patterns: list[list[_Value]] = []

    def run(graph: Graph, _: list[Tensor]) -> list[Tensor]:
        patterns.append(_replay(graph, operands[1:]))
        return _flat_like(patterns[0], patterns[-1])

    closures = [build.trace(graph.name, functools.partial(run, graph)) for graph in ops.subgraphs(node)]
    return _like(patterns[0], build.branch(operands[0], closures))
