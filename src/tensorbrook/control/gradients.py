"""The gradients of loops and branches, which are loops and branches again, and so have gradients of their own."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tensorbrook.control import build, counters, ops
from tensorbrook.control.residuals import Application, KeptBranches, KeptLoop, Pullback, Taped
from tensorbrook.control.sums import replay_adding
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.graph import Graph, SymbolicTensor, live_nodes
from tensorbrook.core.late import late
from tensorbrook.core.op import Effect
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import lists
from tensorbrook.ops.families import shape_of
from tensorbrook.trace.replay import replay


def zero_gradient(x: Tensor) -> Tensor:
    """The gradient of a tensor, list or variable on which nothing depends."""
    element = x.type.element
    if element is None:
        return late.fill(shape_of(x), convert(0, x.dtype))
    if x.dtype is dtypes.variant:
        return lists.blank_list(element.dtype, lists.tensor_list_length(x))
    dims = element.dims if shapes.is_known(element.dims) else late.shape(late.read_variable(x))
    return late.fill(dims, convert(0, element.dtype))


def branches_gradient(choice: Application, upstream: Sequence[Any], wanted: Sequence[bool]) -> list[Tensor | None]:
    """The same choice, among the gradients of the branches."""
    kept, given, (selector, *inputs) = KeptBranches.of(choice), choice.by_position(upstream), choice.inputs
    sources = [at for at, is_wanted in enumerate(wanted) if is_wanted]
    pullbacks = [branch.pullback(list(given), sources) for branch in kept.branches]
    reached = sorted({at for pullback in pullbacks for at in pullback.reached})
    if not reached:
        return [None] * len(inputs)
    values = {id(x): outer for branch in kept.branches for x, outer in zip(branch.inputs, inputs, strict=True)}
    residuals = {id(x): kept.keep(x) for pullback in pullbacks for x in pullback.needs if id(x) not in values}
    outputs = kept.outputs(choice) if residuals else ()
    values.update((key, outputs[at]) for key, at in residuals.items())

    def backward(pullback: Pullback, _: list[Tensor]) -> list[Tensor]:
        gradients = replay(pullback.graph, [*given.values(), *(values[id(x)] for x in pullback.needs)])
        found = dict(zip(pullback.reached, gradients, strict=True))
        return [found[at] if at in found else zero_gradient(inputs[at]) for at in reached]

    closures = [build.trace(each.graph.name, functools.partial(backward, each)) for each in pullbacks]
    gradients = dict(zip(reached, build.branch(selector, closures), strict=True))
    return [gradients.get(at) for at in range(len(inputs))]


def loop_gradient(loop: Application, upstream: Sequence[Any], wanted: Sequence[bool]) -> list[Tensor | None]:
    """A loop over the same steps, last first. It carries the state's gradients, and sums those of what was captured."""
    kept, given, count = KeptLoop.of(loop), loop.by_position(upstream), len(loop.attrs["body"].outputs)
    body, size = kept.body, len(kept.body.outputs)
    # The body may have gained state since the loop was recorded. That comes before what is captured.
    starts = {at if at < count else at + size - count: x for at, x in enumerate(loop.inputs)}
    asked = [at for at, is_wanted in zip(starts, wanted, strict=True) if is_wanted]
    carried, pullback = _settled_pullback(body, given, asked)
    if not carried:
        return [None] * len(loop.inputs)
    summed = [at for at in pullback.reached if at >= size]
    arguments = {at: body.inputs[at] for at in carried}
    # A gradient that the body does not hand on is zeros, in the shape that the state had at that step.
    unshaped = [x for at, x in arguments.items() if at not in pullback.reached and not _has_plain_zeros(x)]
    memory = _Memory(kept, starts, [*pullback.needs, *unshaped])
    final = kept.final_state(loop)

    def backward(state: list[Tensor]) -> list[Tensor]:
        step, dys, totals = state[0] - 1, state[1 : 1 + len(carried)], state[1 + len(carried) :]
        recall = memory.at(step, final)
        sums = {pullback.reached.index(at): total for at, total in zip(summed, totals, strict=True)}
        outputs = replay_adding(pullback.graph, [*dys, *map(recall, pullback.needs)], sums)
        found = dict(zip(pullback.reached, outputs, strict=True))
        for at, x in arguments.items():
            if at not in found:
                found[at] = late.fill(x.dims, convert(0, x.dtype)) if _has_plain_zeros(x) else zero_gradient(recall(x))
        return [step, *(found[at] for at in (*carried, *summed))]

    initial = [
        final[kept.original],
        *(given[at] if at in given else zero_gradient(final[at]) for at in carried),
        *(zero_gradient(starts[at]) for at in summed),
    ]
    results = build.repeat(lambda state: [state[0] > 0], backward, initial, pullback.graph.name)
    gradients = dict(zip([*carried, *summed], results[1:], strict=True))
    return [gradients.get(at) for at in starts]


def _has_plain_zeros(x: Tensor) -> bool:
    return x.type.element is None and shapes.is_known(x.dims)


def _settled_pullback(body: Taped, given: Iterable[int], asked: Sequence[int]) -> tuple[list[int], Pullback]:
    """The state that lies between what is `asked` and what is `given`, and the body's pullback for that."""
    moving = _dependents(body, asked)
    carried = sorted(moving.intersection(given))
    while True:
        pullback = body.pullback(carried, sorted(moving))
        more = {at for at in pullback.reached if at < len(body.outputs)}.difference(carried)
        if not more:
            return carried, pullback
        carried = sorted([*carried, *more])


def _dependents(body: Taped, inputs: Iterable[int]) -> set[int]:
    """`inputs`, and the state that may depend on them differentiably after some number of steps."""
    found = set(inputs)
    while True:
        moving = {id(body.inputs[at]) for at in found}
        for node in body.builder.nodes:
            if any(id(x) in moving for x in node.inputs):
                moving.update(id(y) for y in node.outputs if y.dtype in dtypes.DIFFERENTIABLE)
        more = {at for at, y in enumerate(body.outputs) if id(y) in moving} - found
        if not more:
            return found
        found |= more


class _Memory:
    """How the backward loop gets the values of a forward step. Only those that it cannot work out are kept in lists."""

    def __init__(self, kept: KeptLoop, starts: dict[int, Tensor], needs: Sequence[SymbolicTensor]) -> None:
        body = kept.body
        size, strides = len(body.outputs), counters.strides(Graph("", tuple(body.inputs), (), tuple(body.outputs)))
        self._captured = [(x, starts[at]) for at, x in enumerate(body.inputs) if at >= size]
        self._counters = [(body.inputs[at], starts.get(at), stride) for at, stride in strides.items()]
        invariant = {id(x) for x, _ in self._captured}
        counted = {id(x) for x, _, _ in self._counters}
        for node in body.builder.nodes:
            operands = set(map(id, node.inputs))
            if node.op.effect is not Effect.NONE:
                continue
            if operands <= invariant:
                invariant.update(map(id, node.outputs))
            elif operands - invariant <= counted and all(_is_index(y) for y in (*node.inputs, *node.outputs)):
                counted.update(map(id, node.outputs))
        derived = [x for x in needs if id(x) in invariant or id(x) in counted]
        inputs = (*(x for x, _ in self._captured), *(x for x, _, _ in self._counters))
        self._derive = Graph("", inputs, live_nodes(body.builder.nodes, derived, effects=False), tuple(derived))
        self._lists = {id(x): kept.keep(x) for x in needs if id(x) not in invariant and id(x) not in counted}

    def at(self, step: Tensor, final: Sequence[Tensor]) -> Callable[[SymbolicTensor], Tensor]:
        """What each needed tensor was at `step`, given the loop's `final` state."""
        counts = []
        for x, start, stride in self._counters:
            steps = step if x.dtype is step.dtype else late.cast(step, DstT=x.dtype)
            counts.append((steps if stride == 1 else steps * stride) + (0 if start is None else start))
        derived = replay(self._derive, [*(outer for _, outer in self._captured), *counts])
        values = dict(zip(map(id, self._derive.outputs), derived, strict=True))

        def recall(x: SymbolicTensor) -> Tensor:
            if id(x) in values:
                return values[id(x)]
            return lists.tensor_list_get_item(final[self._lists[id(x)]], step, -1, element_dtype=x.dtype)

        return recall


def _is_index(x: Tensor) -> bool:
    """A scalar or the bounds of a slice, which cost less to compute than to keep."""
    return x.dtype.is_integer and (shapes.size_of(x.dims) or shapes.MAX_RANK) < shapes.MAX_RANK


def while_gradient(dy: Any, input: Any, result: Any, cond: Graph, body: Graph, *, wanted: list[bool]) -> Any:
    """The rule for While."""
    return loop_gradient(Application(input, {"cond": cond, "body": body}, result), dy, wanted)


def if_gradient(
    dy: Any, cond: Tensor, input: Any, result: Any, then_branch: Graph, else_branch: Graph, *, wanted: list[bool]
) -> Any:
    """The rule for If."""
    attrs = {"then_branch": then_branch, "else_branch": else_branch}
    return branches_gradient(Application([cond, *input], attrs, result), dy, wanted)


def case_gradient(dy: Any, branch_index: Tensor, input: Any, result: Any, branches: Any, *, wanted: list[bool]) -> Any:
    """The rule for Case."""
    return branches_gradient(Application([branch_index, *input], {"branches": branches}, result), dy, wanted)


_RULES: dict[str, Callable[..., Any]] = {"While": while_gradient, "If": if_gradient, "Case": case_gradient}
for _op in ops.CONTROL:
    _op.gradient_for("input")(_RULES[_op.name.removeprefix("Stateless")])
    _op.is_selective = True
