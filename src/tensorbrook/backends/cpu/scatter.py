"""Code for scatters. Threads take columns, so updates to one row still land in order."""

from __future__ import annotations

from tensorbrook.backends.cpu import elements
from tensorbrook.backends.cpu.ir import Index, Reg
from tensorbrook.backends.cpu.loops import loop_tasks
from tensorbrook.backends.cpu.target import Target
from tensorbrook.backends.cpu.task import Task, TaskWriter, ceil_div, item_count
from tensorbrook.compiler.kernels import Buffer, Kernel, Load, Store, StoreRows
from tensorbrook.prim.layout import Layout
from tensorbrook.prim.values import Value

_NARROWEST = 64  # columns to a thread: with fewer, threads would write the same cache lines


def scatter_tasks(effect: StoreRows, target: Target) -> list[Task]:
    """The tasks for a kernel that is this one effect."""
    tasks: list[Task] = []
    rows, updates = (_dense(x, target, tasks) for x in effect.operands)
    dtype, width, lanes = effect.dtype, effect.width, target.lanes(effect.dtype)
    share = ceil_div(ceil_div(width, item_count(4 * updates.size / lanes)), _NARROWEST) * _NARROWEST
    f = TaskWriter(target, max(1, width // share))
    whole = width // lanes * lanes
    is_last = f.items == 1 or f.compare("eq", f.item, f.items - 1)
    stop = f.select(is_last, whole, f.item * share + share) if isinstance(is_last, Reg) else whole

    def update(source: Index, row: Index, at: Index, count: int) -> None:
        x = elements.load(f.address(updates.buffer, 0, source * width, at), dtype, count)
        elements.update(f.address(effect.buffer, 0, row * width, at), effect.function, dtype, x, count)

    for source in f.loop(0, rows.size):
        row = f.load(f.address(rows.buffer, 0, source), "i64", 0)
        for _ in f.when(f.compare("ult", row, effect.buffer.size // width)):
            for at in f.loop(f.item * share, stop, lanes) if whole else ():
                update(source, row, at, lanes)
            for _ in f.when(whole < width and is_last):
                update(source, row, whole, width - whole)
    return [*tasks, f.finish(updates.size)]


def _dense(x: Value, target: Target, tasks: list[Task]) -> Load:
    if isinstance(x, Load) and x.layout.is_dense:
        return x
    buffer, whole = Buffer(x.dtype, x.size), Layout.dense((x.size,))
    tasks += loop_tasks(Kernel(x.size, None, [Store(x.dtype, x.shape, (x,), buffer, whole)]), target)
    return Load(x.dtype, x.shape, (), buffer, whole)
