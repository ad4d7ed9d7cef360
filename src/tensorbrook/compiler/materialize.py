"""Choose which values go to memory. One that crosses kernels is recomputed instead, where that moves less data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tensorbrook.compiler.fuse import IN_REGISTERS, Group, from_memory, is_streamed, lined_up
from tensorbrook.compiler.loops import LoopProgram
from tensorbrook.prim.arithmetic import COSTS
from tensorbrook.prim.control import Control, Result
from tensorbrook.prim.movement import copy
from tensorbrook.prim.values import Accumulate, Assemble, Contract, Map, Scatter, Take, Value, View

_RECOMPUTE_BUDGET = 12  # instructions, about what a store and a load cost once the data has left the cache
_MOST_LOADS = 2  # as many as that store and load


def own_buffers(program: LoopProgram) -> LoopProgram:
    """Copy whatever needs a buffer to itself but has none: a view, a literal, or a result that is also another."""

    def with_sources_in_memory(value: Value) -> Value:
        count = (
            len(value.operands) if isinstance(value, Contract | Control) else isinstance(value, View | Take | Scatter)
        )
        sources = [copy(x) if isinstance(x, View) or x.is_free else x for x in value.operands[:count]]
        return value.with_operands([*sources, *value.operands[count:]]) if count else value

    program = program.rewritten(with_sources_in_memory)
    results: dict[Value, None] = {}
    for value in program.results:
        is_own = isinstance(value, (*IN_REGISTERS, Accumulate, Assemble, Scatter, Result)) and value not in results
        results[value if is_own else copy(value)] = None
    return program.with_results(list(results))


def materialize(program: LoopProgram, group_of: dict[Value, Group]) -> set[Value]:
    """The values that are written to memory. A kernel recomputes any other that it needs from another kernel."""
    stored, crossing = set(program.results), set[Value]()
    for value, group in group_of.items():
        stored.update(map(_source, from_memory(value)))
        for x in lined_up(value):
            if isinstance(x, View) and not (group.spreads(x) and group_of.get(x.operands[0]) is group):
                stored.add(x.operands[0])
            elif isinstance(x, IN_REGISTERS) and group_of[x] is not group:
                crossing.add(x)
    in_program_order = sorted(crossing - stored, key=lambda value: value.serial)
    stored.update(_shared_origins(in_program_order, stored))
    for value in in_program_order:
        recipe = _recipe(value, stored)
        if recipe.missing or sum(map(is_streamed, recipe.loads)) > _MOST_LOADS:
            stored.add(value)
        else:
            stored.update(map(_source, recipe.loads))  # a row's value, which its own kernel kept in a register
    return stored


class _Recipe(NamedTuple):
    loads: set[Value]
    missing: set[Value]  # what would have to be stored, being too costly to compute again


def _recipe(value: Value, stored: set[Value]) -> _Recipe:
    recipe, seen, stack, cost = _Recipe(set(), set()), set(), [value], 0
    while stack:
        x = stack.pop()
        if x in seen:
            continue
        seen.add(x)
        if x in stored or not isinstance(x, IN_REGISTERS):
            recipe.loads.add(x)
        elif isinstance(x, Map) and cost + COSTS[x.function] <= _RECOMPUTE_BUDGET:
            cost += COSTS[x.function]
            stack += x.operands
        else:
            recipe.missing.add(x)
    return recipe


def _shared_origins(crossing: list[Value], stored: set[Value]) -> Iterator[Value]:
    """Values from which several crossing values follow cheaply, such as the input of an activation."""
    recipes = (_recipe(value, stored) for value in crossing)
    uses = Counter(origin for recipe in recipes if len(recipe.missing) == 1 for origin in recipe.missing)
    return (origin for origin, count in uses.items() if count > 1)


def _source(x: Value) -> Value:
    return x.operands[0] if isinstance(x, View) else x
