"""Drop the loop state, branch results and captured tensors on which nothing depends."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from tensorbrook.control import build, ops
from tensorbrook.core.graph import Graph, Node, copied


def prune(graph: Graph) -> Graph:
    """The graph, with only what its outputs and effects need, however deep in subgraphs."""
    return _pruned(graph, range(len(graph.outputs))) if any(node.op in ops.CONTROL for node in graph.nodes) else graph


def _pruned(graph: Graph, kept: Collection[int]) -> Graph:
    outputs = _only(graph.outputs, kept)
    needed, nodes = set(map(id, outputs)), []
    for node in reversed(graph.nodes):
        live = {at for at, y in enumerate(node.outputs) if id(y) in needed}
        if live or node.op.effect.must_run:
            narrow = _narrowed_loop if node.op in ops.LOOPS else _narrowed_branches if node.op in ops.BRANCHES else None
            nodes.append(narrow(node, live) if narrow else node)
            needed.update(map(id, nodes[-1].inputs))
    return copied(replace(graph, nodes=tuple(reversed(nodes)), outputs=outputs))


def _narrowed_loop(node: Node, live: set[int]) -> Node:
    cond = _pruned(node.attrs["cond"], [0])
    while True:
        body = _pruned(node.attrs["body"], live)
        read = _inputs_read([cond, body])
        state = {at for at in read if at < len(node.outputs)}
        if state <= live:
            break
        live = live | state
    read |= live
    attrs = {"cond": _taking(cond, read), "body": _taking(body, read)}
    return replace(node, inputs=_only(node.inputs, read), attrs=attrs, outputs=_only(node.outputs, live))


def _narrowed_branches(node: Node, live: set[int]) -> Node:
    branches = [_pruned(branch, live) for branch in ops.subgraphs(node)]
    read = _inputs_read(branches)
    attrs = ops.branch_attrs(node.inputs[0], [_taking(branch, read) for branch in branches])
    inputs = (node.inputs[0], *_only(node.inputs[1:], read))
    return replace(node, inputs=inputs, attrs=attrs, outputs=_only(node.outputs, live))


def _inputs_read(graphs: Sequence[Graph]) -> set[int]:
    pairs = ((graph, build.used(graph)) for graph in graphs)
    return {at for graph, used in pairs for at, x in enumerate(graph.inputs) if id(x) in used}


def _taking(graph: Graph, inputs: Collection[int]) -> Graph:
    return replace(graph, inputs=_only(graph.inputs, inputs))


def _only(items: Sequence[Any], kept: Collection[int]) -> tuple[Any, ...]:
    return tuple(item for at, item in enumerate(items) if at in kept)
