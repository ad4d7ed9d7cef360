"""Forward mode for loops and branches: they run again with tangents beside their values, and keep nothing."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from tensorbrook.autodiff.tangents import push_forward, zero_tangent
from tensorbrook.autodiff.tape import MissingGradient
from tensorbrook.control import build, ops
from tensorbrook.core.graph import Graph
from tensorbrook.core.tensor import Tensor
from tensorbrook.trace.replay import replay


def _can_run_again(*graphs: Graph) -> bool:
    effects = (node.op for graph in graphs for node in build.effects(graph))
    return all(not op.effect.must_run or op.name in ("Assert", "CheckNumerics") for op in effects)


def _pushed(
    graph: Graph, inputs: Sequence[Tensor], tangents: Sequence[Tensor | None], carried: set[int]
) -> tuple[list[Tensor], list[Tensor]]:
    """The outputs, and the tangents of the `carried` ones, to which any other that has a tangent is added."""
    outputs, found = push_forward(graph, inputs, tangents)
    for error in (t for t in found if isinstance(t, MissingGradient)):
        raise error
    wanted = sorted(carried)
    carried.update(at for at, t in enumerate(found) if t is not None)
    return outputs, [t if isinstance(t := found[at], Tensor) else zero_tangent(outputs[at]) for at in wanted]


def loop_tangents(inputs: Sequence[Tensor], attrs: Mapping[str, Any], tangents: Sequence[Tensor | None]) -> Any:
    """The rule for While."""
    cond, body = attrs["cond"], attrs["body"]
    if not _can_run_again(cond, body):
        return NotImplemented
    count = len(body.outputs)
    carried = {at for at in range(count) if tangents[at] is not None}
    order: list[int] | None = None

    def step(state: list[Tensor]) -> list[Tensor]:
        given = dict(zip(order or (), state[count:], strict=True))
        reached = set(given)
        all_tangents = [*map(given.get, range(count)), *tangents[count:]]
        outputs, found = _pushed(body, [*state[:count], *inputs[count:]], all_tangents, reached)
        carried.update(reached)
        return [*outputs, *found]

    while order != sorted(carried):
        order = sorted(carried)
        initial = [*inputs[:count], *(zero_tangent(inputs[at]) if (t := tangents[at]) is None else t for at in order)]
        closure = build.settled(step, [x.type for x in initial], f"tangents of {body.name}")
    types = [x.type for x in closure.arguments]
    test = build.trace(cond.name, lambda state: replay(cond, [*state[:count], *inputs[count:]]), types)
    final = dict(zip(order or (), build.loop(test, closure, initial)[count:], strict=True))
    return list(map(final.get, range(count)))


def branch_tangents(inputs: Sequence[Tensor], attrs: Mapping[str, Any], tangents: Sequence[Tensor | None]) -> Any:
    """The rule for If and Case."""
    branches = ops.branches_of(attrs)
    if not _can_run_again(*branches):
        return NotImplemented
    carried: set[int] = set()
    order: list[int] | None = None

    def tangents_of(branch: Graph, _: list[Tensor]) -> list[Tensor]:
        return _pushed(branch, inputs[1:], tangents[1:], carried)[1]

    while order != sorted(carried):
        order = sorted(carried)
        closures = [build.trace(f"tangents of {each.name}", functools.partial(tangents_of, each)) for each in branches]
    found = dict(zip(order, build.branch(inputs[0], closures), strict=True)) if order else {}
    return list(map(found.get, range(len(branches[0].outputs))))


for _op in ops.CONTROL:
    _op.tangents = loop_tangents if _op in ops.LOOPS else branch_tangents
