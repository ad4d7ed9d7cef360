"""Transposing in registers, for elementwise kernels that read an array across its grain.

Gathering such an array would fetch a cache line for each element. So a block of it is first turned in scratch memory.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from tensorbrook.backends.cpu import elements
from tensorbrook.backends.cpu.ir import Index, Reg
from tensorbrook.backends.cpu.loops import Body, Reader, items_for_totals
from tensorbrook.backends.cpu.nest import Nest, choose_nest
from tensorbrook.backends.cpu.target import Target
from tensorbrook.backends.cpu.task import Task, TaskWriter, ceil_div, digits_of, item_count, terms_of
from tensorbrook.compiler.kernels import Kernel, Load

_SIDE = 8  # of a square in registers
_LINES, _LENGTH = 32, 128  # of a block
_MOST_LOADS = 8


def transposing_tasks(kernel: Kernel, target: Target) -> list[Task] | None:
    """The tasks for a kernel with loads that are strided along its runs and adjacent across them, if it has any."""
    if kernel.width is not None:
        return None
    nest = choose_nest(kernel, target)
    sizes = {load: size for load in kernel.loads if (size := _adjacent_lines(load, nest)) >= _SIDE}
    loads, adjacent = list(sizes)[:_MOST_LOADS], math.gcd(*sizes.values())
    if adjacent < _SIDE or nest.run < _SIDE or nest.period > 1:
        return None
    length = ceil_div(_LENGTH, nest.lanes) * nest.lanes
    grid = nest.lines // adjacent, ceil_div(adjacent, _LINES), ceil_div(nest.run, length)
    per_item = ceil_div(math.prod(grid), items_for_totals(kernel, nest, item_count(nest.cycles / 4)))
    f = TaskWriter(target, ceil_div(math.prod(grid), per_item))
    blocks = [_Turned(f, load, nest, length) for load in loads]
    body = Body(f, kernel, nest)
    for unit in f.loop(*f.span(f.item, per_item, math.prod(grid))):
        group, down, across = digits_of(unit, grid)
        (first, last), (start, stop) = f.span(down, _LINES, adjacent), f.span(across, length, nest.run)
        for block in blocks:
            for at in f.loop(start, stop, _SIDE):
                for line in f.loop(first, last, _SIDE):
                    # A last square overlaps the one before it, and so may start before the block does.
                    line, inside = f.least(line, adjacent - _SIDE), f.least(at, nest.run - _SIDE)
                    block.fill(group * adjacent + line, inside, line - first, inside - start)
        for line in f.loop(first, last):
            body.readers = {block.load: block.reader(line - first, start) for block in blocks}
            body.write_line(group * adjacent + line, start, stop)
    return [f.finish(nest.cycles), *body.finishing_tasks()]


def _adjacent_lines(load: Load, nest: Nest) -> int:
    """How many lines in a row read neighbouring elements, if the load needs a gather along each."""
    parts = load.layout.split(nest.run)
    if load.operands or parts is None or nest.stride(load.layout) <= 4 or parts[0].strides[-1:] != (1,):
        return 0
    return parts[0].shape[-1]


class _Turned:
    """One load's part of a block, with a margin before it on both axes."""

    def __init__(self, f: TaskWriter, load: Load, nest: Nest, length: int) -> None:
        self._f, self.load, self._nest = f, load, nest
        self._element, self._pitch = elements.in_memory(load.dtype), length + 2 * _SIDE
        memory = f.scratch((_LINES + _SIDE + 1) * self._pitch * load.dtype.size)
        self._start = f.offset(memory, self._element, (_SIDE + 1) * self._pitch)

    def fill(self, line: Index, at: Index, row: Index, column: Index) -> None:
        """Copy the square that starts `at` a place in a line to a row and column of the block."""
        f, layout, stride = self._f, self.load.layout, self._nest.stride(self.load.layout)
        parts = layout.split(self._nest.run)
        assert parts is not None
        source = f.address(self.load.buffer, layout.offset, *terms_of(parts[0], line), at * stride)
        square = [f.load(f.offset(source, self._element, i * stride), self._element, _SIDE) for i in range(_SIDE)]
        for i, x in enumerate(transposed(square)):
            f.store(f.offset(self._start, self._element, row * self._pitch, column, i * self._pitch), x)

    def reader(self, row: Index, start: Index) -> Reader:
        """Reads a row of the block, which begins at place `start` of its line."""
        f, dtype = self._f, self.load.dtype
        origin = f.offset(self._start, self._element, row * self._pitch, -start)
        return lambda at, lanes: elements.load(f.offset(origin, self._element, at), dtype, lanes, changing=True)


def transposed(lines: Sequence[Reg]) -> list[Reg]:
    """Vectors that hold lane 0 of every line, lane 1 of every line, and so on.

    Each round swaps one bit of the line number with that bit of the lane number, which needs only cheap shuffles.
    """
    f, side = lines[0].f, lines[0].lanes
    square = [*lines, *[lines[-1]] * (side - len(lines))]
    bit = 1
    while bit < side:
        low = [side + lane - bit if lane & bit else lane for lane in range(side)]
        high = [side + lane if lane & bit else lane + bit for lane in range(side)]
        square = [f.shuffle(square[i & ~bit], square[i | bit], high if i & bit else low) for i in range(side)]
        bit *= 2
    return square if len(lines) == side else [f.shuffle(x, x, range(len(lines))) for x in square]
