"""Code for contractions: every matmul and convolution, and their gradients.

A unit of work is one block of the result. Register tiles fill it in scratch memory, and then the kernel's other values,
its epilogue, are computed from there while it is still in cache. The rows of a tile may lie anywhere, since each has its
own pointer; that is what lets one generator serve convolutions with no copy of their windows.
"""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from typing import NamedTuple

from tensorbrook.backends.cpu.elements import in_memory
from tensorbrook.backends.cpu.ir import Index, Reg
from tensorbrook.backends.cpu.loops import Body, items_for_totals, loop_tasks
from tensorbrook.backends.cpu.nest import Nest, choose_nest
from tensorbrook.backends.cpu.pack import Operand, packed
from tensorbrook.backends.cpu.target import Target
from tensorbrook.backends.cpu.task import Task, TaskWriter, ceil_div, digits_of, even_blocks, item_count, terms_of
from tensorbrook.compiler.kernels import Buffer, Kernel, Load, Store
from tensorbrook.prim.layout import Layout
from tensorbrook.prim.values import Contract, Value

_TALLEST_TILE = 8  # rows, each of which takes a general register
_BLOCK_ROWS, _BLOCK_COLUMNS = 96, 256
_WIDEST_BLOCK = 1024  # columns, for an epilogue that needs whole rows
_PANEL_BYTES = 24 << 10  # of the right operand, which stays in the first-level cache while tiles pass over it
_ENOUGH_BLOCKS = 16


class _Product(NamedTuple):
    """`[batch, rows, summed]` times `[batch, summed, columns]`, and which line of the result each row is."""

    left: Operand
    right: Operand
    batch_lines: Layout
    row_lines: Layout
    columns: int


class _Blocking(NamedTuple):
    height: int  # of a tile
    width: int
    tiles: int  # to a block
    panels: int


def contraction_tasks(kernel: Kernel, contract: Contract, target: Target, steady: Container[Buffer]) -> list[Task]:
    """The tasks for a kernel that starts with `contract`. `steady` memory needs packing only once for a whole loop."""
    product = _as_product(contract)
    if kernel.width not in (None, product.columns):
        return _apart(kernel, contract, target, steady)
    nest = choose_nest(kernel, target, product.columns)
    whole_rows = kernel.width is not None or nest.runs > 1
    if whole_rows and product.columns > _WIDEST_BLOCK:
        return _apart(kernel, contract, target, steady)
    cycles = contract.size * product.left.summed.size / (2 * target.lanes(contract.dtype)) + nest.cycles
    blocking = _choose_blocking(product, target, item_count(cycles), whole_rows)
    if blocking.panels * blocking.width < product.columns:
        nest = nest._replace(lanes=math.gcd(nest.lanes, blocking.panels * blocking.width))
    product, packs = _with_packing(product, blocking, target, steady)
    return [*packs, *_write(kernel, product, blocking, nest._replace(cycles=cycles), target)]


def _as_product(contract: Contract) -> _Product:
    left, right = contract.left, contract.right
    column = len(left.shape) - contract.summed - 1
    rows = [axis for axis in range(column) if right.strides[axis] == 0]
    batch = [axis for axis in range(column) if axis not in rows]
    summed = range(column + 1, len(left.shape))

    def operand(x: Value, layout: Layout, free: Sequence[int]) -> Operand:
        assert isinstance(x, Load)
        parts = (layout.permuted(axes)._replace(offset=0) for axes in (batch, free, summed))
        return Operand(x.buffer, layout.offset, *parts)

    a, b = contract.operands
    lines = Layout.dense(left.shape[:column])
    operands = operand(a, left, rows), operand(b, right, [column])
    return _Product(*operands, lines.permuted(batch), lines.permuted(rows), left.shape[column])


def _apart(kernel: Kernel, contract: Contract, target: Target, steady: Container[Buffer]) -> list[Task]:
    """The contraction by itself, then an epilogue that does not suit its blocks."""
    dtype, buffer, whole = contract.dtype, Buffer(contract.dtype, contract.size), Layout.dense((contract.size,))
    alone = Kernel(kernel.size, None, [Store(dtype, contract.shape, (contract,), buffer, whole)])
    new: dict[Value, Value] = {contract: Load(dtype, contract.shape, (), buffer, whole)}
    for value in kernel.values:
        if value is not contract:
            new[value] = value.with_operands(new[x] for x in value.operands)
    epilogue = Kernel(kernel.size, kernel.width, [new[effect] for effect in kernel.effects])
    return [*contraction_tasks(alone, contract, target, steady), *loop_tasks(epilogue, target)]


def _choose_blocking(product: _Product, target: Target, items: int, whole_rows: bool) -> _Blocking:
    rows, lanes = product.row_lines.size, target.lanes(product.left.buffer.dtype)
    spare = target.registers - 2
    vectors = min(ceil_div(product.columns, lanes), max(target.registers // 8, min(8, spare // (rows + 1))))
    vectors = even_blocks(ceil_div(product.columns, lanes), vectors)
    height, width = even_blocks(rows, min(_TALLEST_TILE, spare // vectors - 1)), vectors * lanes
    all_tiles, all_panels = ceil_div(rows, height), ceil_div(product.columns, width)
    tiles = even_blocks(all_tiles, _BLOCK_ROWS // height)
    panels = all_panels if whole_rows else even_blocks(all_panels, _BLOCK_COLUMNS // width)
    while product.batch_lines.size * ceil_div(all_tiles, tiles) * ceil_div(all_panels, panels) < min(
        items, _ENOUGH_BLOCKS
    ):
        if panels > 1 and not whole_rows and (tiles == 1 or panels * width > 2 * tiles * height):
            panels = ceil_div(panels, 2)
        elif tiles > 1:
            tiles = ceil_div(tiles, 2)
        else:
            break
    return _Blocking(height, width, tiles, panels)


def _with_packing(
    product: _Product, blocking: _Blocking, target: Target, steady: Container[Buffer]
) -> tuple[_Product, list[Task]]:
    """Pack an operand that vectors cannot read, or whose long strides would crowd a few cache sets many times over."""
    left, right, tasks = product.left, product.right, []
    size = left.buffer.dtype.size
    is_readable = right.free.strides == (1,) and min(right.summed.strides) > 0
    is_steady = right.buffer.memory in steady
    is_reused = is_steady or product.row_lines.size >= 8 * blocking.height
    if not is_readable or (is_reused and right.summed.strides[-1] * size >= 512 and product.columns > blocking.width):
        right, task = packed(right, blocking.width, target)
        tasks.append(task._replace(is_steady=is_steady))
    else:
        right = right._replace(
            free=Layout((ceil_div(product.columns, blocking.width), blocking.width), (blocking.width, 1))
        )
    rows = left.free.coalesced()
    if rows.strides == (1,) and left.summed.strides[-1] * size >= 1024 and product.columns >= 8 * blocking.width:
        left, task = packed(left._replace(free=rows), blocking.height, target)
        tasks.append(task)
    return product._replace(left=left, right=right), tasks


def _write(kernel: Kernel, product: _Product, blocking: _Blocking, nest: Nest, target: Target) -> list[Task]:
    left, right, rows = product.left, product.right, product.row_lines.size
    block_rows, block_columns = blocking.tiles * blocking.height, blocking.panels * blocking.width
    # Threads start from opposite ends, so each reads only part of whichever operand is cut by the outer axis.
    by_columns = product.columns > rows
    cuts = ceil_div(rows, block_rows), ceil_div(product.columns, block_columns)
    grid = product.batch_lines.size, *(cuts[::-1] if by_columns else cuts)
    per_item = ceil_div(math.prod(grid), items_for_totals(kernel, nest, item_count(nest.cycles)))
    f = TaskWriter(target, ceil_div(math.prod(grid), per_item))
    tiler = _Tiler(f, product, blocking)
    body = Body(f, kernel, nest)
    for unit in f.loop(*f.span(f.item, per_item, math.prod(grid))):
        batch, *blocks = digits_of(unit, grid)
        row_block, column_block = blocks[::-1] if by_columns else blocks
        tiler.fill_block(batch, row_block, column_block)
        first_row, last_row = f.span(row_block, block_rows, rows)
        start, stop = f.span(column_block, block_columns, product.columns)
        for row in f.loop(first_row, last_row):
            line = sum([*terms_of(product.batch_lines, batch), *terms_of(product.row_lines, row)])
            sums = f.offset(tiler.block, tiler.element, (row - first_row) * block_columns - start)
            body.contraction = lambda place, lanes, sums=sums: tiler.read(sums, place, lanes)  # type: ignore[misc]
            body.write_line(line, *((start, stop) if nest.runs == 1 else (0, nest.run)))
    return [f.finish(nest.cycles), *body.finishing_tasks()]


class _Tiler:
    """Writes the loops that fill one block: over slices of the sum, then panels of columns, then tiles of rows."""

    def __init__(self, f: TaskWriter, product: _Product, blocking: _Blocking) -> None:
        self.f, self.product, self.blocking = f, product, blocking
        dtype = product.left.buffer.dtype
        self.element, self.lanes = in_memory(dtype), f.target.lanes(dtype)
        self.pitch = blocking.panels * blocking.width
        self.block = f.scratch(blocking.tiles * blocking.height * self.pitch * dtype.size)
        self.row_pointers = f.scratch(blocking.tiles * blocking.height * 8)
        # The sum runs whole over the `inner` axes and in slices of `length` over the next, for each of the `outer`.
        axes = _joined(product.left.summed, product.right.summed)
        room, self.inner = _PANEL_BYTES // (blocking.width * dtype.size), []
        while len(axes) > 1 and axes[-1][0] <= room:
            room //= axes[-1][0]
            self.inner.insert(0, axes.pop())
        self.cut, self.outer = axes[-1], axes[:-1]
        self.length = even_blocks(self.cut[0], room)
        self.slices = [*(size for size, _, _ in self.outer), ceil_div(self.cut[0], self.length)]

    def read(self, row: Reg, place: Index, lanes: int) -> Reg:
        """Finished sums, from a row of the block."""
        return self.f.load(self.f.offset(row, self.element, place), self.element, lanes, changing=True)

    def fill_block(self, batch: Index, row_block: Index, column_block: Index) -> None:
        """Compute one block."""
        f, (left, right, _, row_lines, columns), (height, width, tiles, panels) = self.f, self.product, self.blocking
        for row in f.loop(0, tiles * height):
            inside = f.least(row_block * (tiles * height) + row, row_lines.size - 1)  # spare rows repeat the last
            pointer = f.address(left.buffer, left.offset, *terms_of(left.batch, batch), *terms_of(left.free, inside))
            f.store(f.offset(self.row_pointers, "ptr", row), pointer)
        if math.prod(self.slices) > 1:
            for at in f.loop(0, tiles * height * self.pitch, width):
                f.store(f.offset(self.block, self.element, at), f.constant(self.element, 0, width))
        first_tile, last_tile = f.span(row_block, tiles, ceil_div(row_lines.size, height))
        first_panel, last_panel = f.span(column_block, panels, ceil_div(columns, width))
        for part in f.loop(0, math.prod(self.slices)):
            for panel in f.loop(first_panel, last_panel):
                b = f.address(right.buffer, right.offset, *terms_of(right.batch, batch), panel * right.free.strides[0])
                for count in f.widths(panel, width, columns):
                    for row in f.loop(0, (last_tile - first_tile) * height, height):
                        sums = f.offset(self.block, self.element, (panel - first_panel) * width, row * self.pitch)
                        self._tile(f.offset(self.row_pointers, "ptr", row), b, sums, count, part)

    def _tile(self, row_pointers: Reg, b: Reg, sums: Reg, columns: int, part: Index) -> None:
        f, element, lanes = self.f, self.element, self.lanes
        rows = [
            f.load(f.offset(row_pointers, "ptr", row), "ptr", 0, changing=True) for row in range(self.blocking.height)
        ]
        places = [
            f.offset(sums, element, row * self.pitch + at)
            for row in range(len(rows))
            for at in range(0, columns, lanes)
        ]

        def vector(pointer: Reg, count: int) -> Reg:
            x = f.load(pointer, element, min(count, lanes))
            if count >= lanes:
                return x
            return f.shuffle(x, f.constant(element, 0, count), [min(lane, count) for lane in range(lanes)])

        def multiply(at_a: Index, at_b: Index, totals: Sequence[Reg]) -> Sequence[Reg]:
            vectors = [vector(f.offset(b, element, at_b, at), columns - at) for at in range(0, columns, lanes)]
            scalars = (f.widened(f.load(f.offset(row, element, at_a), element, 1), lanes) for row in rows)
            so_far = iter(totals)
            return [f.intrinsic("fmuladd", x, y, next(so_far)) for x in scalars for y in vectors]

        def over(
            axes: Sequence[tuple[Index, int, int]], at_a: Index, at_b: Index, totals: Sequence[Reg]
        ) -> Sequence[Reg]:
            if not axes:
                return multiply(at_a, at_b, totals)
            count, step_a, step_b = axes[0]

            def turn(at_b: Index, at_a: Reg, *totals: Reg) -> Sequence[Reg]:
                totals = tuple(over(axes[1:], at_a, at_b, totals))
                return at_a + step_a, *totals

            return f.fold(at_b, at_b + count * step_b, step_b, [f.index(at_a), *totals], turn)[1:]

        *outer, piece = digits_of(part, self.slices)
        size, step_a, step_b = self.cut
        start, stop = f.span(piece, self.length, size)
        at_a = sum((digit * axis[1] for digit, axis in zip(outer, self.outer, strict=True)), start * step_a)
        at_b = sum((digit * axis[2] for digit, axis in zip(outer, self.outer, strict=True)), start * step_b)
        is_fresh = math.prod(self.slices) == 1
        initial = [
            f.constant(element, 0, lanes) if is_fresh else f.load(at, element, lanes, changing=True) for at in places
        ]
        totals = over([(stop - start, step_a, step_b), *self.inner], at_a, at_b, initial)
        for place, total in zip(places, totals, strict=True):
            f.store(place, total)


def _joined(left: Layout, right: Layout) -> list[tuple[int, int, int]]:
    """The size of each summed axis and its stride in both operands, with neighbours merged where both allow."""
    axes: list[tuple[int, int, int]] = []
    for size, step_a, step_b in zip(left.shape, left.strides, right.strides, strict=True):
        if axes and axes[-1][1:] == (size * step_a, size * step_b):
            size *= axes.pop()[0]
        axes.append((size, step_a, step_b))
    return axes
