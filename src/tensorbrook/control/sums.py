"""Adding a step's gradients to running totals, at a cost that follows what the step touched."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Mapping, Sequence

from tensorbrook.control import build, ops
from tensorbrook.core.graph import Graph, SymbolicTensor
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.accumulation import added
from tensorbrook.ops.arithmetic import add
from tensorbrook.ops.lists import tensor_list_add
from tensorbrook.trace.replay import replay


def uses_in(*graphs: Graph) -> Counter[int]:
    """How many times each tensor is read or returned, by its id."""
    return Counter(id(x) for each in graphs for xs in (*(n.inputs for n in each.nodes), each.outputs) for x in xs)


def terms_of(total: SymbolicTensor, uses: Counter[int]) -> list[SymbolicTensor]:
    """What was added up to make `total`, through partial sums that nothing else reads."""
    terms, pending = [], [total]
    while pending:
        x = pending.pop()
        if x.node.op in (add, tensor_list_add) and uses[id(x)] == 1 and all(y.dims == x.dims for y in x.node.inputs):
            pending += reversed(x.node.inputs)
        else:
            terms.append(x)
    return terms


def replay_adding(graph: Graph, inputs: Sequence[Tensor], totals: Mapping[int, Tensor]) -> list[Tensor]:
    """The graph's outputs, some of them added to `totals`. A term that a branch makes is added within that branch."""
    uses, sums = uses_in(graph), dict(totals)
    terms = {at: terms_of(graph.outputs[at], uses) for at in totals}
    position = {id(x): at for at in totals for x in terms[at] if uses[id(x)] == 1}
    values = dict(zip(map(id, graph.inputs), inputs, strict=True))
    for node in graph.nodes:
        operands = [values[id(x)] for x in node.inputs]
        inside = {position[id(y)]: y for y in node.outputs if id(y) in position and node.op in ops.BRANCHES}
        if inside:
            starts = {y.index: sums[at] for at, y in inside.items()}
            branches = (functools.partial(_branch, each, operands[1:], starts) for each in ops.subgraphs(node))
            results = build.branch(operands[0], [build.trace(graph.name, branch) for branch in branches])
            for at, y in inside.items():
                sums[at], terms[at] = results[y.index], [x for x in terms[at] if x is not y]
        else:
            results = replay(Graph(graph.name, node.inputs, (node,), node.outputs), operands)
        values.update(zip(map(id, node.outputs), results, strict=True))
    return [
        functools.reduce(added, (values[id(x)] for x in terms[at]), sums[at]) if at in sums else values[id(y)]
        for at, y in enumerate(graph.outputs)
    ]


def _branch(graph: Graph, inputs: Sequence[Tensor], totals: Mapping[int, Tensor], _: list[Tensor]) -> list[Tensor]:
    return replay_adding(graph, inputs, totals)
