"""Choosing a kernel's loop nest: which axis the vectors lie along, and how wide they are."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from operator import mul
from typing import NamedTuple

from tensorbrook.backends.cpu.target import Target
from tensorbrook.compiler.kernels import Kernel, Load, Store, StoreTotals
from tensorbrook.core import dtypes
from tensorbrook.prim.arithmetic import COSTS
from tensorbrook.prim.layout import Layout
from tensorbrook.prim.values import Iota, Map, ReduceRows, Value, in_order

STRIDED = (Load, Store, StoreTotals, Iota)
_LONGEST_PERIOD = 7


class Nest(NamedTuple):
    """Positions are counted as `[lines, runs, run, depth]`, and vectors of `lanes` lie along `run`.

    Every access has one stride along a run. A kernel that reduces rows has either a row to a line (`depth` is 1), or a
    row to a lane (`runs` is 1, and `depth` is the width), which suits rows that are short or strided.

    An innermost axis too short to fill a vector, such as an image's colours, can be taken into the run as its `period`.
    An access then has one stride from each period to the next.
    """

    lines: int
    runs: int
    run: int
    depth: int
    lanes: int
    cycles: float  # a rough cost of the whole kernel
    period: int = 1

    def stride(self, layout: Layout) -> int:
        """The distance between periods, for an access to all positions or to one for each row."""
        outer = self._around_period(layout)[0]
        return outer.strides[-1] if self.run > self.period and outer.strides else 0

    def offsets(self, layout: Layout, lanes: int) -> list[int]:
        """The distance from the first lane to each."""
        stride, inner = self.stride(layout), self._around_period(layout)[1]
        within = [sum(map(mul, index, inner.strides)) for index in itertools.product(*map(range, inner.shape))]
        return [lane // len(within) * stride + within[lane % len(within)] for lane in range(lanes)]

    def _around_period(self, layout: Layout) -> tuple[Layout, Layout]:
        if layout.size == self.lines * self.runs * self.run * self.depth:
            layout = _split(layout, self.depth)[0]
        elif self.depth == 1:
            return Layout((), ()), Layout((), ())
        return _split(layout, self.period)


def _split(layout: Layout, inner: int) -> tuple[Layout, Layout]:
    parts = layout.split(inner)
    assert parts is not None
    return parts


def choose_nest(kernel: Kernel, target: Target, line: int | None = None) -> Nest:
    """The cheapest nest for the kernel; or the one whose lines have `line` positions, if that is given."""
    body = in_order(kernel.effects, kernel.contracted)
    layouts = [value.layout for value in body if isinstance(value, STRIDED)]
    full = [layout for layout in layouts if layout.size == kernel.size]
    line = line or kernel.width
    run = _longest_run(line or kernel.size, full)
    nests = [Nest(kernel.size // (line or run), (line or run) // run, run, 1, 0, 0)]
    if line is None:
        nests += _periodic(nests[0], layouts, kernel, target)
    if kernel.width and not kernel.contracted:
        splits = [layout.split(kernel.width) if layout.size == kernel.size else (layout, layout) for layout in layouts]
        if all(splits):
            rows = kernel.size // kernel.width
            run = _longest_run(rows, (split[0] for split in splits if split))
            nests.append(Nest(rows // run, 1, run, kernel.width, 0, 0))
            nests += _periodic(nests[-1], [split[0] for split in splits if split], kernel, target)
    return min((_costed(nest, kernel, body, target) for nest in nests), key=lambda nest: nest.cycles)


def _periodic(nest: Nest, layouts: list[Layout], kernel: Kernel, target: Target) -> Iterator[Nest]:
    """`nest` with its short run made the period of a longer one. Lanes of a period must not share a total."""
    splits = [layout.split(nest.run) for layout in layouts]
    if 1 < nest.run < min(target.lanes(dtypes.float32), _LONGEST_PERIOD + 1) and all(splits):
        count = _longest_run(nest.lines, (split[0] for split in splits if split))
        totals = (x.layout for x in kernel.effects if isinstance(x, StoreTotals))
        periodic = nest._replace(lines=nest.lines // count, run=nest.run * count, period=nest.run)
        strides = ((nest.stride(layout), periodic.stride(layout)) for layout in totals)
        if count > 1 and all(within if between else within in (0, 1) for within, between in strides):
            yield periodic


def _longest_run(most: int, layouts: Iterable[Layout]) -> int:
    return math.gcd(most, *(size for layout in layouts for size in layout.coalesced().shape[-1:]))


def _costed(nest: Nest, kernel: Kernel, body: list[Value], target: Target) -> Nest:
    is_double = any(value.dtype is dtypes.float64 and value.size == kernel.size for value in body)
    native = target.lanes(dtypes.float64 if is_double else dtypes.float32)
    vector = min(native, nest.run)
    cycles, instructions = 4.0 * nest.lines * nest.runs, 0
    for value in body:
        cost = COSTS[value.function] if isinstance(value, Map) else 1
        if isinstance(value, STRIDED):
            cost = _access_cost(value, nest, vector)
        size = kernel.size if isinstance(value, ReduceRows) else value.size
        cycles += cost * size / (1 if size < kernel.size and nest.depth == 1 else vector) / 2
        instructions += cost
        if isinstance(value, ReduceRows) and nest.depth == 1:
            cycles += 12 * nest.lines
    # Several registers at a time hide latency. That is not worth the compile time for a long body, or for little work.
    registers = 1 if cycles < 1000 or instructions > 120 else 4 if instructions <= 12 else 2
    while registers > 1 and nest.run < registers * native:
        registers //= 2
    lanes = registers * native if nest.period == 1 else math.lcm(nest.period, native)
    return nest._replace(lanes=min(lanes, nest.run), cycles=cycles)


def _access_cost(access: Load | Store | StoreTotals | Iota, nest: Nest, vector: int) -> int:
    offsets = nest.offsets(access.layout, min(nest.run, 2 * nest.period))
    if offsets == list(range(len(offsets))) or not any(offsets):
        return 1
    is_near = nest.period > 1 and 0 <= nest.stride(access.layout) <= nest.period
    is_shuffled = isinstance(access, Iota) or (isinstance(access, Load) and not access.operands)
    return 4 if is_near and (is_shuffled or isinstance(access, StoreTotals)) else 2 * vector
