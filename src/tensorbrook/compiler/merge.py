"""Merge neighbouring kernels in the body of a loop, where each one costs the threads a wait in every turn.

This follows scheduling, which has already settled what works in place. So a write to one row of an array can join the
kernel that computes the row with no risk of costing a copy of the whole array, as it might during fusion.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace

from tensorbrook.compiler.fuse import MOST_VALUES
from tensorbrook.compiler.kernels import Buffer, Kernel, KernelProgram, Load, Role, Store, StoreRow, StoreRows
from tensorbrook.prim.layout import Layout
from tensorbrook.prim.values import Value

_FURTHEST = 8  # kernels that one may move back past
_LONG_RUN = 32  # elements, enough for any vector


def merge(program: KernelProgram) -> KernelProgram:
    """The program with each kernel moved into an earlier one of its size, where nothing between them objects."""
    kernels: list[Kernel] = []
    for kernel in map(_with_one_row, program.kernels):
        for at in reversed(range(len(kernels))[-_FURTHEST:]):
            if _can_merge(kernels[at], kernel):
                kernels[at] = _merged(kernels[at], kernel)
                break
            if _conflicts(kernels[at], kernel):
                kernels.append(kernel)
                break
        else:
            kernels.append(kernel)
    return replace(program, kernels=_without_dead_stores(kernels))


def _with_one_row(kernel: Kernel) -> Kernel:
    """A scatter of a single row, as an ordinary loop."""
    scatter = kernel.effects[0]
    if not isinstance(scatter, StoreRows) or scatter.size != scatter.width:
        return kernel
    row, update = scatter.operands
    if isinstance(row, Load):
        row = Load(row.dtype, update.shape, (), row.buffer, Layout((update.size,), (0,), row.layout.offset).coalesced())
    elif row.size != update.size:
        return kernel
    whole = Layout.dense((update.size,)).coalesced()
    store = StoreRow(update.dtype, update.shape, (update, row), scatter.buffer, whole, scatter.function)
    return Kernel(kernel.size, None, [store], kernel.origins)


def _conflicts(first: Kernel, second: Kernel) -> set[Buffer]:
    """The memory that one kernel writes and the other uses."""
    (read, written), (also_read, also_written) = (
        ({load.buffer.memory for load in kernel.loads}, {write.buffer.memory for write in kernel.writes})
        for kernel in (first, second)
    )
    return written & (also_read | also_written) | also_written & read


def _can_merge(first: Kernel, second: Kernel) -> bool:
    if first.size != second.size or not _is_plain(first) or not _is_plain(second):
        return False
    if len(first.values) + len(second.values) > MOST_VALUES or second.contracted:
        return False
    runs = _run(first), _run(second)
    if math.gcd(*runs) < min(_LONG_RUN, max(runs)):
        return False
    shared = _conflicts(first, second)
    accesses = (x for kernel in (first, second) for x in kernel.accesses if x.buffer.memory in shared)
    return all(x not in first.contracted and _is_in_step(x, first.size) for x in accesses)


def _is_plain(kernel: Kernel) -> bool:
    return kernel.width is None and all(isinstance(write, Store) for write in kernel.writes)


def _run(kernel: Kernel) -> int:
    """How many positions in a row every access crosses at one stride."""
    layouts = (x.layout for x in kernel.values if isinstance(x, Load | Store) and x not in kernel.contracted)
    return math.gcd(kernel.size, *(size for layout in layouts for size in layout.coalesced().shape[-1:]))


def _is_in_step(access: Value, size: int) -> bool:
    """Whether position i touches element i, and no other."""
    is_direct = type(access) is Store or (type(access) is Load and not access.operands)
    return is_direct and isinstance(access, Load | Store) and access.size == size and access.layout.is_dense


def _merged(first: Kernel, second: Kernel) -> Kernel:
    """A kernel loads all before it stores anything, so what `second` would load from `first` stays in registers."""
    stored = {write.buffer.memory: write.operands[0] for write in first.writes}
    new: dict[Value, Value] = {}
    for value in second.values:
        forwarded = stored.get(value.buffer.memory) if isinstance(value, Load) else None
        new[value] = value.with_operands(new[x] for x in value.operands) if forwarded is None else forwarded
    effects = [*first.effects, *(new[effect] for effect in second.effects)]
    return Kernel(first.size, None, effects, list(dict.fromkeys([*first.origins, *second.origins])))


def _without_dead_stores(kernels: list[Kernel]) -> list[Kernel]:
    uses = Counter(x.buffer.memory for kernel in kernels for x in kernel.accesses)

    def is_dead(effect: Value) -> bool:
        return type(effect) is Store and effect.buffer.memory.role is Role.TEMPORARY and uses[effect.buffer.memory] == 1

    pruned = (replace(kernel, effects=[x for x in kernel.effects if not is_dead(x)]) for kernel in kernels)
    return [kernel for kernel in pruned if kernel.effects]
