"""Which of a graph's `NodeDef`s are needed, and in what order. An input is "x", "x:1", "x:output:1" or "^x"."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any


def producer(name: str) -> str:
    """The node that an input names."""
    return name.removeprefix("^").partition(":")[0]


def in_full(name: str) -> str:
    """An input with its port, which a graph may leave out for the first output."""
    return name if ":" in name or name.startswith("^") else f"{name}:0"


def in_order(
    nodes: Sequence[Any], known: Container[str], sources_of: Callable[[Any], Iterable[str]] | None = None
) -> Iterator[Any]:
    """Each node after the nodes that it waits for, by default those of its inputs, and otherwise as listed."""
    positions = {node.name: at for at, node in enumerate(nodes)}
    if len(positions) < len(nodes):
        repeated = next(node.name for at, node in enumerate(nodes) if positions[node.name] != at)
        raise ValueError(f"The graph has several nodes called {repeated!r}")
    waits, followers = [0] * len(nodes), defaultdict(list)
    for at, node in enumerate(nodes):
        for source in set(sources_of(node) if sources_of else map(producer, node.input)):
            if source in positions:
                waits[at] += 1
                followers[source].append(at)
            elif source not in known:
                raise ValueError(f"The node {node.name!r} has the input {source!r}, which is not in the graph")
    ready = [at for at, count in enumerate(waits) if not count]
    while ready:
        node = nodes[heapq.heappop(ready)]
        yield node
        for later in followers[node.name]:
            waits[later] -= 1
            if not waits[later]:
                heapq.heappush(ready, later)
    if any(waits):
        raise ValueError(f"The graph has a cycle, for which {nodes[waits.index(max(waits))].name!r} waits")


def reached(roots: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """`roots`, their neighbours, and so on."""
    found, stack = set[str](), list(roots)
    while stack:
        if (name := stack.pop()) not in found:
            found.add(name)
            stack += neighbours(name)
    return found


def needed(nodes: Sequence[Any], wanted: Iterable[str], fed: Container[str] = ()) -> list[Any]:
    """The nodes that it takes to get the inputs `wanted` when those in `fed` are given."""
    inputs = {node.name: node.input for node in nodes}

    def producers(names: Iterable[str]) -> list[str]:
        return [producer(name) for name in names if in_full(name) not in fed]

    kept = reached(producers(wanted), lambda name: producers(inputs.get(name, ())))
    return [node for node in nodes if node.name in kept]


def independent_of(nodes: Sequence[Any], names: Iterable[str]) -> list[Any]:
    """The nodes other than those named, and other than all that wait for them."""
    followers = defaultdict(list)
    for node in nodes:
        for name in node.input:
            followers[producer(name)].append(node.name)
    dropped = reached(names, followers.__getitem__)
    return [node for node in nodes if node.name not in dropped]
