"""Choosing a kernel's loop nest: which axis the vectors lie along, and how wide they are."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from tensorbrook.backends.cpu.target import Target
from tensorbrook.compiler.kernels import Kernel, Load, Store, StoreTotals
from tensorbrook.core import dtypes
from tensorbrook.prim.arithmetic import COSTS
from tensorbrook.prim.layout import Layout
from tensorbrook.prim.values import Iota, Map, ReduceRows, Value, in_order

STRIDED = (Load, Store, StoreTotals, Iota)


class Nest(NamedTuple):
    """Positions are counted as `[lines, runs, run, depth]`, and vectors of `lanes` lie along `run`.

    Every access has one stride along a run. A kernel that reduces rows has either a row to a line (`depth` is 1), or a
    row to a lane (`runs` is 1, and `depth` is the width), which suits rows that are short or strided.
    """

    lines: int
    runs: int
    run: int
    depth: int
    lanes: int
    cycles: float  # a rough cost of the whole kernel

    def stride(self, layout: Layout) -> int:
        """The distance between lanes, for an access to all positions or to one for each row."""
        if layout.size == self.lines * self.runs * self.run * self.depth:
            parts = layout.split(self.depth)
            assert parts is not None
            layout = parts[0]
        elif self.depth == 1:
            return 0
        return layout.coalesced().strides[-1] if self.run > 1 else 0


def choose_nest(kernel: Kernel, target: Target, line: int | None = None) -> Nest:
    """The cheapest nest for the kernel; or the one whose lines have `line` positions, if that is given."""
    body = in_order(kernel.effects, kernel.contracted)
    layouts = [value.layout for value in body if isinstance(value, STRIDED)]
    full = [layout for layout in layouts if layout.size == kernel.size]
    line = line or kernel.width
    run = _longest_run(line or kernel.size, full)
    nests = [Nest(kernel.size // (line or run), (line or run) // run, run, 1, 0, 0)]
    if kernel.width and not kernel.contracted:
        splits = [layout.split(kernel.width) if layout.size == kernel.size else (layout, layout) for layout in layouts]
        if all(splits):
            rows = kernel.size // kernel.width
            run = _longest_run(rows, (split[0] for split in splits if split))
            nests.append(Nest(rows // run, 1, run, kernel.width, 0, 0))
    return min((_costed(nest, kernel, body, target) for nest in nests), key=lambda nest: nest.cycles)


def _longest_run(most: int, layouts: Iterable[Layout]) -> int:
    return math.gcd(most, *(size for layout in layouts for size in layout.coalesced().shape[-1:]))


def _costed(nest: Nest, kernel: Kernel, body: list[Value], target: Target) -> Nest:
    is_double = any(value.dtype is dtypes.float64 and value.size == kernel.size for value in body)
    native = target.lanes(dtypes.float64 if is_double else dtypes.float32)
    vector = min(native, nest.run)
    cycles, instructions = 4.0 * nest.lines * nest.runs, 0
    for value in body:
        cost = COSTS[value.function] if isinstance(value, Map) else 1
        if isinstance(value, STRIDED) and nest.stride(value.layout) not in (0, 1):
            cost = 2 * vector
        size = kernel.size if isinstance(value, ReduceRows) else value.size
        cycles += cost * size / (1 if size < kernel.size and nest.depth == 1 else vector) / 2
        instructions += cost
        if isinstance(value, ReduceRows) and nest.depth == 1:
            cycles += 12 * nest.lines
    # Several registers at a time hide latency. That is not worth the compile time for a long body, or for little work.
    registers = 1 if cycles < 1000 or instructions > 120 else 4 if instructions <= 12 else 2
    while registers > 1 and nest.run < registers * native:
        registers //= 2
    return nest._replace(lanes=min(registers * native, nest.run), cycles=cycles)
