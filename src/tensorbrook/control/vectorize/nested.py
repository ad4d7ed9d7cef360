"""Batching rules for the ops that hold graphs or gradient functions.

Where lanes disagree about a branch, or about when a loop ends, the idle lanes work on a busy lane's values and their
results are thrown away. So shapes stay static, and no lane meets an error or a NaN that its own condition rules out.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from tensorbrook.autodiff.overrides import Override, overridden
from tensorbrook.control import build, ops
from tensorbrook.control.vectorize.rewrite import NeedsLoop, mapped, mapped_outputs, mapped_results, over_lanes, run
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import constant, convert
from tensorbrook.core.graph import Graph
from tensorbrook.core.late import late
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import Lanes
from tensorbrook.ops.filling import zeros
from tensorbrook.ops.statics import Size


def _as(values: Sequence[Lanes], flags: Sequence[bool]) -> list[Tensor]:
    if any(x.mapped and not flag for x, flag in zip(values, flags, strict=True)):
        raise NeedsLoop
    return [mapped(x) if flag else x.tensor for x, flag in zip(values, flags, strict=True)]


def _lanes(tensors: Sequence[Tensor], flags: Sequence[bool], size: Size) -> list[Lanes]:
    return [Lanes(x, flag, size) for x, flag in zip(tensors, flags, strict=True)]


def _can_disagree(inputs: Sequence[Lanes], results: Sequence[Tensor]) -> bool:
    """Whether lanes can borrow each other's inputs, and choose among results."""
    can_choose = all(y.dtype.is_numpy_compatible and shapes.is_known(y.dims) for y in results)
    return can_choose and all(x.tensor.dtype.is_numpy_compatible for x in inputs if x.mapped)


def _borrowing(inputs: Sequence[Lanes], busy: Tensor, size: Size) -> list[Lanes]:
    first = late.arg_max(late.cast(busy, DstT=dtypes.int32), 0, output_type=dtypes.int32)
    lenders = late.select(busy, late.range_(0, size, 1), first)
    return [x._replace(tensor=late.gather(x.tensor, lenders, 0)) if x.mapped else x for x in inputs]


def _updated(before: Sequence[Tensor], busy: Tensor, after: Sequence[Lanes]) -> list[Tensor]:
    pairs = zip(before, after, strict=True)
    return [late.select(Lanes(busy, True, new.size).aligned(new.rank), new.tensor, old) for old, new in pairs]


def _batch_branches(selector: Lanes, input: list[Lanes], **attrs: Any) -> Any:
    branches, size = ops.branches_of(attrs), selector.size
    if not selector.mapped:
        flags = mapped_results(ops.case, attrs, [x.mapped for x in (selector, *input)], len(branches[0].outputs))
        closures = [
            build.trace(each.name, functools.partial(_whole_branch, each, input, size, flags)) for each in branches
        ]
        return _lanes(build.branch(selector.tensor, closures), flags, size)
    types = [[y.type for y in each.outputs] for each in branches]
    if any(each != types[0] for each in types) or not _can_disagree(input, branches[0].outputs):
        return NotImplemented
    index, last = selector.tensor, len(branches) - 1
    if index.dtype is dtypes.bool_:
        takers = [index, ~index]
    else:
        takers = [*(index == at for at in range(last)), (index < 0) | (index >= last)]
    results = [selector.shared(_zeros(type)).stacked() for type in types[0]]
    for branch, busy in zip(branches, takers, strict=True):
        taken = build.trace(branch.name, functools.partial(_partial_branch, branch, input, size, busy, results))
        results = build.branch(late.any_(busy, 0), [taken, build.trace("no lane", functools.partial(_same, results))])
    return results


def _zeros(type: TensorType) -> Tensor:
    return late.fill(type.dims, constant(zeros((), type.dtype.numpy)))


def _same(results: list[Tensor], _: list[Tensor]) -> list[Tensor]:
    return results


def _whole_branch(branch: Graph, inputs: list[Lanes], size: Size, flags: list[bool], _: list[Tensor]) -> list[Tensor]:
    return _as(run(branch, inputs, size), flags)


def _partial_branch(
    branch: Graph, inputs: list[Lanes], size: Size, busy: Tensor, results: list[Tensor], _: list[Tensor]
) -> list[Tensor]:
    return _updated(results, busy, run(branch, _borrowing(inputs, busy, size), size))


def _batch_loop(input: list[Lanes], *, cond: Graph, body: Graph) -> Any:
    count, size = len(body.outputs), input[0].size
    flags = mapped_results(ops.while_, {"cond": cond, "body": body}, [x.mapped for x in input], count)
    fixed = input[count:]

    def inputs(state: Sequence[Tensor]) -> list[Lanes]:
        return [*_lanes(state, flags, size), *fixed]

    if not mapped_outputs(cond, [*flags, *(x.mapped for x in fixed)])[0]:
        final = build.repeat(
            lambda state: [run(cond, inputs(state), size)[0].tensor],
            lambda state: _as(run(body, inputs(state), size), flags),
            _as(input[:count], flags),
            body.name,
        )
        return _lanes(final, flags, size)
    if not _can_disagree(input, body.inputs[:count]) or any(build.effects(cond)):
        return NotImplemented

    def with_test(state: list[Tensor]) -> list[Tensor]:
        return [late.reshape(mapped(run(cond, inputs(state), size)[0]), [size]), *state]

    def step(carried: list[Tensor]) -> list[Tensor]:
        busy, *state = carried
        return with_test(_updated(state, busy, run(body, _borrowing(inputs(state), busy, size), size)))

    return build.repeat(
        lambda carried: [late.any_(carried[0], 0)], step, with_test(_as(input[:count], flags)), body.name
    )[1:]


for _op in ops.CONTROL:
    _op.batching(_batch_loop if _op in ops.LOOPS else _batch_branches)


@overridden.batching
def batch_overridden(inputs: list[Lanes], *, override: Override) -> Any:
    """The new rule is the old one in each lane. It is vectorised only when a gradient is asked for."""
    count = override.count
    flags = [x.mapped for x in inputs[count:]]

    def rule(upstream: Sequence[Tensor], operands: Sequence[Tensor]) -> list[Tensor | None]:
        size = late.shape(upstream[0])[0] if (dims := upstream[0].dims) is None or dims[0] is None else dims[0]
        lanes = [*_lanes(upstream, [True] * count, size), *_lanes(operands, flags, size)]
        found: list[Any] = []

        def in_one_lane(xs: list[Tensor]) -> list[Tensor]:
            found[:] = override.rule(xs[:count], xs[count:])
            return [convert(dx) for dx in found if dx is not None]

        closure = build.trace("custom gradient", in_one_lane, [x.type for x in lanes])
        stacks = iter(over_lanes(closure.graph, [*lanes, *(Lanes(x, False, size) for x in closure.captured)], size))
        pairs = zip(found, flags, strict=True)
        return [None if dx is None else next(stacks) if flag else late.sum_(next(stacks), 0) for dx, flag in pairs]

    if any(x.mapped and x.tensor.dtype is dtypes.variant for x in inputs):
        return NotImplemented
    return list(overridden.results(_as(inputs, [True] * count + flags), override=Override(count, rule)))
