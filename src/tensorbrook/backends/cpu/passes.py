"""A kernel that reduces rows crosses each row several times, since a reduction must end before it can be used."""

from __future__ import annotations

from dataclasses import dataclass, field

from tensorbrook.compiler.kernels import Kernel, Spread
from tensorbrook.prim.arithmetic import COSTS
from tensorbrook.prim.values import Contract, Map, ReduceRows, Value

_CHEAP = 2  # instructions that are quicker to repeat than a store and a load


@dataclass
class Pass:
    """One crossing of a row. It `keeps` costly values in scratch memory, and later passes have them as `reloads`."""

    reductions: list[ReduceRows] = field(default_factory=list)
    effects: list[Value] = field(default_factory=list)
    spreads: list[Spread] = field(default_factory=list)
    keeps: list[Value] = field(default_factory=list)
    reloads: list[Value] = field(default_factory=list)
    instructions: int = 0


def plan_passes(kernel: Kernel, most_kept: int) -> tuple[list[Pass], list[Value]]:
    """The passes, with everything in the earliest that it can be; and the values that are kept between them."""
    if kernel.width is None:
        return [], []
    passes: list[Pass] = []
    ready: dict[Value, int] = {}
    effects = set(kernel.effects)
    for value in kernel.values:
        first = max((ready[x] for x in value.operands), default=0)
        ready[value] = first + isinstance(value, ReduceRows)
        if isinstance(value, ReduceRows) or (value in effects and value.size == kernel.size):
            passes += (Pass() for _ in range(len(passes), first + 1))
            if isinstance(value, ReduceRows):
                passes[first].reductions.append(value)
            else:
                passes[first].effects.append(value)
    computed_in: dict[Value, Pass] = {}
    kept: list[Value] = []
    for step in passes:
        stack, seen = [*step.effects, *(x.operands[0] for x in step.reductions)], set()
        while stack:
            value = stack.pop()
            if value in seen:
                continue
            seen.add(value)
            if value in computed_in and value not in kept and len(kept) < most_kept and _cost(value, kept) > _CHEAP:
                kept.append(value)
                computed_in[value].keeps.append(value)
            if value in kept:
                step.reloads.append(value)
            elif isinstance(value, Spread):
                step.spreads.append(value)
            elif not isinstance(value, Contract):
                computed_in.setdefault(value, step)
                step.instructions += COSTS[value.function] if isinstance(value, Map) else 1
                stack += value.operands
    return passes, kept


def _cost(value: Value, kept: list[Value], depth: int = 0) -> int:
    """The instructions to compute `value` again, counted only far enough to tell whether it is cheap."""
    if not isinstance(value, Map) or value in kept:
        return 0
    inputs = sum(_cost(x, kept, depth + 1) for x in value.operands) if depth <= _CHEAP else 0
    return COSTS[value.function] + inputs
