"""Cutting a contraction's result into blocks, which are the units of work, and finishing each with the epilogue."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from tensorbrook.backends.cpu.elements import in_memory
from tensorbrook.backends.cpu.ir import Index, Reg
from tensorbrook.backends.cpu.loops import Body, items_for_totals
from tensorbrook.backends.cpu.nest import Nest
from tensorbrook.backends.cpu.product import Product
from tensorbrook.backends.cpu.target import Target
from tensorbrook.backends.cpu.task import Task, TaskWriter, ceil_div, digits_of, even_blocks, item_count
from tensorbrook.compiler.kernels import Kernel
from tensorbrook.prim.values import Contract

_ENOUGH_BLOCKS = 16


class Job(NamedTuple):
    """A kernel that starts with a contraction. The nest is its epilogue's, and its cycles count everything."""

    kernel: Kernel
    product: Product
    nest: Nest
    target: Target

    @property
    def needs_whole_rows(self) -> bool:
        """Whether a block must span all the columns."""
        return self.kernel.width is not None or self.nest.runs > 1


class Blocking(NamedTuple):
    """A matrix of `rows` and `columns` in blocks, each of `tiles` by `panels` tiles of `height` by `width`."""

    rows: int
    columns: int
    height: int
    width: int
    tiles: int
    panels: int

    @staticmethod
    def choose(job: Job, rows: int, tile: tuple[int, int], largest: tuple[int, int]) -> Blocking:
        """Blocks of at most the `largest` shape, made smaller until there are enough for threads to share."""
        (height, width), columns = tile, job.product.columns
        all_tiles, all_panels = ceil_div(rows, height), ceil_div(columns, width)
        tiles = even_blocks(all_tiles, largest[0] // height)
        panels = all_panels if job.needs_whole_rows else even_blocks(all_panels, largest[1] // width)
        wanted = min(item_count(job.nest.cycles), _ENOUGH_BLOCKS)
        while job.product.batch * ceil_div(all_tiles, tiles) * ceil_div(all_panels, panels) < wanted:
            if panels > 1 and not job.needs_whole_rows and (tiles == 1 or panels * width > 2 * tiles * height):
                panels = ceil_div(panels, 2)
            elif tiles > 1:
                tiles = ceil_div(tiles, 2)
            else:
                break
        return Blocking(rows, columns, height, width, tiles, panels)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of a block."""
        return self.tiles * self.height, self.panels * self.width


class Block(NamedTuple):
    """One unit of work: the matrix that it is part of, its rows and columns there, and how far its tiles reach."""

    batch: Index
    first_row: Index
    rows: Index
    tiled_rows: Index
    first_column: Index
    last_column: Index


class BlockWriter(TaskWriter):
    """The task of a contraction. A method fills scratch memory with each block, and hands its rows to `finish_row`."""

    def __init__(self, job: Job, blocking: Blocking, *, by_rows: bool = False) -> None:
        self.job, self.blocking, self.element = job, blocking, in_memory(job.product.dtype)
        left, (rows, columns) = job.product.left, blocking.shape
        self._counts = job.product.batch, ceil_div(blocking.rows, rows), ceil_div(blocking.columns, columns)
        # Threads start from opposite ends, so each reads only part of whichever operand is cut by the outer axis.
        self._order = [0, 2, 1] if blocking.columns > blocking.rows and not by_rows else [0, 1, 2]
        if 0 < max(left.batch.strides, default=0) < max(left.free.strides, default=0):
            self._order = [1, 0, 2]  # the matrices are interleaved, as the groups of a convolution are
        if columns < blocking.columns:
            self.job = job._replace(nest=job.nest._replace(lanes=math.gcd(job.nest.lanes, columns)))
        units = math.prod(self._counts)
        self._per_item = ceil_div(units, items_for_totals(job.kernel, self.job.nest, item_count(job.nest.cycles)))
        super().__init__(job.target, ceil_div(units, self._per_item))

    def blocks(self) -> Iterator[Block]:
        """`for block in f.blocks()` writes the loop over this item's blocks. Take all scratch memory before it."""
        self._body = Body(self, self.job.kernel, self.job.nest)
        blocking, grid = self.blocking, [self._counts[axis] for axis in self._order]
        rows, columns = blocking.shape
        for unit in self.loop(*self.span(self.item, self._per_item, math.prod(grid))):
            index = dict(zip(self._order, digits_of(unit, grid), strict=True))
            first, last = self.span(index[1], rows, blocking.rows)
            tiled = self.span(index[1], rows, ceil_div(blocking.rows, blocking.height) * blocking.height)[1]
            yield Block(index[0], first, last - first, tiled - first, *self.span(index[2], columns, blocking.columns))

    def panels(self, block: Block) -> Iterator[tuple[Index, Index, int]]:
        """A loop over the panels of a block: the number of each, its first column in the block, and its width."""
        width = self.blocking.width
        for column in self.loop(block.first_column, block.last_column, width):
            for count in self.widths(column // width, width, self.blocking.columns):
                yield column // width, column - block.first_column, count

    def at(self, pointer: Reg, *terms: Index) -> Reg:
        """`pointer`, moved on by each of `terms` elements of the product's dtype."""
        return self.offset(pointer, self.element, *terms)

    def prefetch_for_epilogue(self, block: Block, row: Index, column: Index, count: int) -> None:
        """Ask for the memory that the epilogue will use for one tile, while there is arithmetic to hide the wait."""
        for at in self.loop(0, self.blocking.height) if self._body.streams else ():
            line = self.job.product.line(block.batch, block.first_row + row + at)
            self._body.prefetch(line, block.first_column + column, count)

    def finish_row(self, block: Block, row: Index, sums: Reg) -> None:
        """Write the epilogue for one row of the product, whose part in `block` starts at `sums`."""
        nest, origin = self.job.nest, self.at(sums, -block.first_column)
        contract = next(value for value in self.job.kernel.values if isinstance(value, Contract))
        self._body.readers[contract] = lambda at, n: self.load(self.at(origin, at), self.element, n, changing=True)
        start, stop = (block.first_column, block.last_column) if nest.runs == 1 else (0, nest.run)
        self._body.write_line(self.job.product.line(block.batch, row), start, stop)

    def tasks(self) -> list[Task]:
        """The finished task, and any that add up its totals."""
        return [self.finish(self.job.nest.cycles), *self._body.finishing_tasks()]
