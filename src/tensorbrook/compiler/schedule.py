"""Order the kernels, and let scatters, loops and variable updates work in place wherever some order allows it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from tensorbrook.compiler.extract import Extracted
from tensorbrook.compiler.kernels import Buffer, Kernel, KernelProgram, Role, Store, copy_kernel
from tensorbrook.compiler.loops import LoopProgram
from tensorbrook.compiler.order import Order
from tensorbrook.prim.control import base_of
from tensorbrook.prim.values import Input, Value


def schedule(program: LoopProgram, extracted: Extracted, *, checks_first: bool) -> KernelProgram:
    """The kernels in order. A variable changes after every read of its old value and, if so asked, every check."""
    kernels, buffers, _ = extracted
    bases = {x: base for x in extracted.copies if x.size and (base := base_of(x)) is not None}
    plan = _Schedule(kernels, {buffers[x]: buffers[base] for x, base in bases.items()}, checks_first)
    results = set(program.results)
    into_variables = {x for old, new in program.updates for x in _copies_between(old, new, results)}
    for value, base in bases.items():
        is_spare = buffers[base].memory.role is Role.TEMPORARY and base not in results
        if not ((is_spare or value in into_variables) and plan.overwrite(buffers[base], buffers[value])):
            plan.copy_first(buffers[base], buffers[value])
    for index, output in enumerate(program.outputs):
        memory = buffers[output].memory
        memory.role, memory.index = Role.OUTPUT, index
    commits = []
    for old, new in program.updates:
        variable, result = buffers[old], buffers[new]
        if result.memory is not variable and (new in bases or not plan.overwrite(variable, result)):
            commits.append(copy_kernel(result, variable))
    ordered = plan.order.sequence() + [commit for commit in commits if commit.size]
    return KernelProgram(ordered, [buffers[x] for x in program.outputs], [old.index for old, _ in program.updates])


def _copies_between(old: Input, new: Value, results: set[Value]) -> Iterator[Value]:
    """The changed copies that lead from a variable's old value to its new one, if nothing else does."""
    chain = [new]
    while (base := base_of(chain[-1])) is not None:
        chain.append(base)
    if chain[-1] is old and results.isdisjoint(chain[1:]):
        yield from chain[:-1]


class _Schedule:
    def __init__(self, kernels: list[Kernel], bases: dict[Buffer, Buffer], checks_first: bool) -> None:
        self.order = Order(kernels)
        self.checks = {kernel for kernel in kernels if checks_first and kernel.can_fail}
        self.readers: dict[Buffer, set[Kernel]] = defaultdict(set)
        self.writers: dict[Buffer, set[Kernel]] = defaultdict(set)
        self.overwritten: set[Buffer] = set()
        for kernel in kernels:
            for load in kernel.loads:
                self.readers[load.buffer].add(kernel)
            for write in kernel.writes:
                self.writers[write.buffer].add(kernel)
                if write.buffer in bases:
                    self.readers[bases[write.buffer]].add(kernel)
        for buffer, readers in self.readers.items():
            for reader in readers:
                self.order.require(self.writers[buffer], reader)

    def overwrite(self, old: Buffer, new: Buffer) -> bool:
        """Give `new` the memory of `old`, if all that needs `old` can run before `new` is written."""
        writers = self.writers[new]
        earlier = self.readers[old] - writers | (self.checks if old.memory.role is Role.INPUT else set())
        if old in self.overwritten or not all(self.order.allows(earlier, writer) for writer in writers):
            return False
        if not all(_can_work_in_place(writer, old, new) for writer in writers):
            return False
        for writer in writers:
            self.order.require(earlier, writer)
        self.overwritten.add(old)
        new.overwrites = old
        return True

    def copy_first(self, base: Buffer, result: Buffer) -> None:
        """Start a scatter's result, or a loop's state, as a copy of its base."""
        (writer,), copy = self.writers[result], copy_kernel(base, result)
        self.order.add(copy)
        self.order.require(self.writers[base], copy)
        self.order.require([copy], writer)
        self.readers[base].add(copy)


def _can_work_in_place(kernel: Kernel, old: Buffer, new: Buffer) -> bool:
    """Whether the kernel reads each element of `old` only at the moment that it writes that element of `new`."""
    loads = [load for load in kernel.loads if load.buffer is old]
    if not loads:
        return True
    writes = [write for write in kernel.writes if write.buffer is new]
    if not all(isinstance(write, Store) and write.layout.is_dense and write.size == old.size for write in writes):
        return False
    takes_passes = kernel.width is not None and old.size == kernel.size
    in_step = (x.layout.is_dense and x.size == old.size and not x.operands for x in loads)
    return not takes_passes and all(in_step) and kernel.contracted.isdisjoint(loads)
