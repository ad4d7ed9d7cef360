"""A program of loop primitives: a pure function from inputs and variables to outputs and new variable values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from tensorbrook.core.graph import Node
from tensorbrook.core.shapes import show
from tensorbrook.prim.values import Constant, Input, Literal, Value, in_order


def listing(values: Iterable[Value], names: dict[Value, str]) -> Iterator[str]:
    """A line for each value, which is added to `names`."""
    for value in values:
        if isinstance(value, Literal):
            names[value] = str(value.number)
            continue
        names[value] = f"%{len(names)}"
        parameters = () if isinstance(value, Constant) else value.parameters
        arguments = ", ".join([*(names[x] for x in value.operands), *map(str, parameters)])
        yield f"{names[value]}: {value.dtype.name}{show(value.shape)} = {type(value).__name__}({arguments})"


@dataclass(frozen=True)
class LoopProgram:
    """`updates` pairs the old value of each variable that changes with its new one. If a check fails, none changes."""

    outputs: tuple[Value, ...]
    updates: tuple[tuple[Input, Value], ...]
    checks: tuple[Value, ...]
    origins: dict[Value, Node]  # the graph node that each value was lowered from

    @property
    def results(self) -> tuple[Value, ...]:
        """The outputs, then the variables' new values."""
        return (*self.outputs, *(new for _, new in self.updates))

    def values(self) -> list[Value]:
        """Every value that is needed, in program order."""
        return in_order([*self.results, *self.checks])

    def rewritten(self, rewrite: Callable[[Value], Value]) -> LoopProgram:
        """The program with `rewrite` applied to each value in turn, once its operands have been."""
        new: dict[Value, Value] = {}
        origins: dict[Value, Node] = {}
        for value in self.values():
            fresh = value if isinstance(value, Input) else value.with_operands(new[x] for x in value.operands)
            new[value] = rewrite(fresh)
            if value in self.origins:
                origins.setdefault(new[value], self.origins[value])
        updates = tuple((old, new[value]) for old, value in self.updates if new[value] is not old)
        checks = tuple(dict.fromkeys(new[check] for check in self.checks))
        return LoopProgram(tuple(new[x] for x in self.outputs), updates, checks, origins)

    def with_results(self, results: list[Value]) -> LoopProgram:
        """The program with other values in place of `self.results`."""
        count = len(self.outputs)
        updates = zip((old for old, _ in self.updates), results[count:], strict=True)
        return replace(self, outputs=tuple(results[:count]), updates=tuple(updates))

    def __str__(self) -> str:
        names: dict[Value, str] = {}
        lines = list(listing(self.values(), names))
        lines += [f"variable {old.index} <- {names[new]}" for old, new in self.updates]
        return "\n".join([*lines, f"return {', '.join(names[x] for x in self.outputs)}"])
