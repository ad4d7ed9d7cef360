"""Copying a contraction's operand into panels, which its inner loop then reads straight through."""

from __future__ import annotations

from collections.abc import Container

from tensorbrook.backends.cpu.elements import in_memory
from tensorbrook.backends.cpu.ir import Index, Reg
from tensorbrook.backends.cpu.product import Operand
from tensorbrook.backends.cpu.target import Target
from tensorbrook.backends.cpu.task import Task, TaskWriter, ceil_div, digits_of, item_count, terms_of
from tensorbrook.backends.cpu.transposes import transposed
from tensorbrook.compiler.kernels import Buffer
from tensorbrook.prim.layout import Layout

_DEPTH = 16  # steps of the sum to a unit of work
_ACROSS = 512  # and elements across them


class Packing:
    """Collects the tasks that prepare operands. Those that read only `steady` memory can leave a loop."""

    def __init__(self, target: Target, steady: Container[Buffer]) -> None:
        self.target, self.tasks = target, list[Task]()
        self._steady, self._derived = steady, set[Buffer]()

    def is_steady(self, operand: Operand) -> bool:
        """Whether the operand is the same in every turn of the loop around the contraction."""
        return operand.buffer.memory in self._steady or operand.buffer in self._derived

    def add(self, task: Task, source: Operand, result: Buffer) -> None:
        """Take a task that computes `result` from `source`."""
        self.tasks.append(task._replace(is_steady=self.is_steady(source), label="packing for "))
        if self.is_steady(source):
            self._derived.add(result)

    def copy(self, source: Operand, width: int) -> Operand:
        """`source` as `[batch, panel, summed, width]`. It must have one free axis."""
        result, task = _packed(source, width, self.target)
        self.add(task, source, result.buffer)
        return result

    def in_panels(self, source: Operand, width: int) -> Operand:
        """`source` with its free axis as `[panel, width]`, copied only if vectors cannot read it where it is."""
        if source.free.strides != (1,) or min(source.summed.strides) <= 0:
            return self.copy(source, width)
        return source._replace(free=Layout((ceil_div(source.free.size, width), width), (width, 1)))


def _packed(source: Operand, width: int, target: Target) -> tuple[Operand, Task]:
    ((count, across),), depth = source.free.axes, source.summed.size
    panels, dtype = ceil_div(count, width), source.buffer.dtype
    buffer = Buffer(dtype, source.batch.size * panels * depth * width)
    summed = source.summed.coalesced()
    outer, (length, along) = Layout.of(summed.axes[:-1]), summed.axes[-1]
    side = min(target.lanes(dtype), 8)
    transposes = along == 1 and across != 1 and length >= side
    group = max(1, (4 * side if transposes else _ACROSS) // width)
    piece = _ACROSS if transposes else _DEPTH
    grid = source.batch.size, outer.size, ceil_div(length, piece), ceil_div(panels, group)
    units = grid[0] * grid[1] * grid[2] * grid[3]
    per_item = ceil_div(units, item_count(buffer.size / 2))
    f = TaskWriter(target, ceil_div(units, per_item))
    element = in_memory(dtype)

    def copy(origin: Reg, destination: Reg, start: Index, stop: Index, lanes: int) -> None:
        if not transposes:
            for k in f.loop(start, stop):
                x = f.load(
                    f.offset(origin, element, k * along), element, lanes, [lane * across for lane in range(lanes)]
                )
                f.store(f.offset(destination, element, k * width), f.widened(x, lanes))
            return
        for step in f.loop(start, stop, side):
            k = f.least(step, length - side) if length % side else step  # the last square overlaps the one before
            for first in range(0, lanes, side):
                lines = range(first, min(first + side, lanes))
                vectors = [f.load(f.offset(origin, element, k, line * across), element, side) for line in lines]
                for row, x in enumerate(transposed(vectors)):
                    f.store(f.offset(destination, element, k * width, row * width + first), x)

    for unit in f.loop(*f.span(f.item, per_item, units)):
        batch, line, block, panel_block = digits_of(unit, grid)
        start, stop = f.span(block, piece, length)
        for panel in f.loop(*f.span(panel_block, group, panels)):
            origin = source.address(f, batch, *terms_of(outer, line), panel * (width * across))
            destination = f.address(buffer, 0, ((batch * panels + panel) * depth + line * length) * width)
            for lanes in f.widths(panel, width, count):
                copy(origin, destination, start, stop, lanes)
    batch_layout = Layout((source.batch.size,), (panels * depth * width,))
    summed = Layout(source.summed.shape, tuple(step * width for step in Layout.dense(source.summed.shape).strides))
    free = Layout((panels, width), (depth * width, 1))
    return Operand(buffer, 0, batch_layout, free, summed), f.finish(buffer.size / 2)
