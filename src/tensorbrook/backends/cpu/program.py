"""A compiled graph: its tasks, laid out in tables for one native call."""

from __future__ import annotations

import contextlib
import functools
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook.backends.cpu import jit
from tensorbrook.backends.cpu.contraction import contraction_tasks
from tensorbrook.backends.cpu.loops import loop_tasks
from tensorbrook.backends.cpu.pool import Pool
from tensorbrook.backends.cpu.scatter import scatter_tasks
from tensorbrook.backends.cpu.target import Target
from tensorbrook.backends.cpu.task import STATUS, Task
from tensorbrook.compiler.kernels import Buffer, Kernel, KernelProgram, Role, StoreRows
from tensorbrook.compiler.memory import plan_memory
from tensorbrook.compiler.pipeline import shown
from tensorbrook.compiler.report import Step, describe_kernel
from tensorbrook.core import dtypes, shapes, storage
from tensorbrook.core.errors import ResourceExhaustedError
from tensorbrook.core.graph import Graph
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.prim.values import Contract

_pool = functools.cache(Pool)
_RECYCLED_BYTES = 64 << 10


def tasks_for(kernel: Kernel, target: Target) -> list[Task]:
    """Code for one kernel."""
    for value in kernel.values:
        if isinstance(value, Contract):
            return contraction_tasks(kernel, value, target)
        if isinstance(value, StoreRows):
            return scatter_tasks(value, target)
    return loop_tasks(kernel, target)


class CpuProgram:
    """Call it with the graph's inputs: arrays, and the storage of variables."""

    def __init__(self, graph: Graph, program: KernelProgram) -> None:
        tasks = [task for kernel in program.kernels for task in tasks_for(kernel, jit.host_target())]
        used = dict.fromkeys(buffer.memory for task in tasks for buffer, _ in task.buffers)
        inputs = {buffer.index: buffer for buffer in used if buffer.role is Role.INPUT}
        self._tensors = [i for i in inputs if graph.inputs[i].dtype is not dtypes.resource]
        self._written = [i for i in inputs if i in program.updated]
        self._read = [i for i in inputs if i not in self._tensors and i not in self._written]
        self._lock: Any = storage.lock if self._read or self._written else contextlib.nullcontext()
        self._outputs = [_Output(x.type) for x in graph.outputs]
        self._constants = [buffer for buffer in used if buffer.array is not None]
        self._arena_size, offsets = plan_memory([[buffer for buffer, _ in task.buffers] for task in tasks])
        passed = [
            *(x.memory for x in program.outputs),
            *(inputs[i] for i in (*self._tensors, *self._read, *self._written)),
        ]
        self._tables = _tables(tasks, passed, self._constants, offsets)
        self._plan, self._pool = self._tables[0].ctypes.data, _pool()
        summary = f"{len(program.kernels)} kernels, {self._arena_size / 1e6:.2f} MB of working memory"
        self._description = Step(True, summary, tuple(map(describe_kernel, program.kernels)))

    def __call__(self, arrays: Sequence[Any]) -> list[Any] | None:
        """The outputs; or None, with no variable changed, if a check failed."""
        try:
            outputs = [output.make() for output in self._outputs]
            passed = outputs + [arrays[i] for i in self._tensors]
            with self._lock:
                passed += [arrays[i].array for i in self._read]
                passed += [x.array if (x := arrays[i]).owned else x.own() for i in self._written]
                try:
                    succeeded = self._pool.run(self._plan, passed, self._arena_size)
                except ValueError:
                    succeeded = self._pool.run(self._plan, list(map(np.ascontiguousarray, passed)), self._arena_size)
        except MemoryError as error:
            raise ResourceExhaustedError(None, None, str(error)) from None
        return outputs if succeeded else None

    def describe(self) -> Step:
        """What it consists of."""
        return self._description


def _tables(
    tasks: list[Task], passed: list[Buffer], constants: list[Buffer], offsets: dict[Buffer, int]
) -> list[NDArray]:
    """The `%Plan` of `pool.ll`, followed by the tables that it points to."""
    arena = len(passed)
    base_of = {buffer: base for base, buffer in enumerate([*passed, None, STATUS, *constants])}
    bases = np.array([0] * (arena + 2) + [x.array.ctypes.data for x in constants if x.array is not None], np.uint64)
    slots = np.array(
        [
            (base_of.get(buffer.memory, arena), offsets.get(buffer.memory, 0) + offset * buffer.dtype.size)
            for task in tasks
            for buffer, offset in task.buffers
        ],
        np.int64,
    )
    pointers = np.zeros(len(slots), np.uint64)
    entries, first = [], pointers.ctypes.data
    for task in tasks:
        entries.append((jit.kernel_address(shown("llvm", task.code)), first, task.items))
        first += pointers.itemsize * len(task.buffers)
    table = np.array(entries, np.uint64)
    fields = arena + 2, bases, len(slots), slots, pointers, len(tasks), table
    plan = np.array([x if isinstance(x, int) else x.ctypes.data for x in fields], np.uint64)
    return [plan, bases, slots, pointers, table]


class _Output:
    """Makes the array for one output. A large one is used again once the last tensor that shared it has gone, since
    fresh memory costs a page fault every few kilobytes."""

    def __init__(self, type: TensorType) -> None:
        assert shapes.is_known(type.dims)
        self._shape, self._dtype = type.dims, type.dtype.numpy
        self._spares: list[tuple[NDArray, int, int]] = []
        is_large = math.prod(self._shape) * self._dtype.itemsize >= _RECYCLED_BYTES
        self.make = self._recycled if is_large else functools.partial(np.empty, self._shape, self._dtype)

    def _recycled(self) -> NDArray:
        with storage.lock:
            for spare in self._spares:
                if sys.getrefcount(spare[0]) == spare[2]:
                    return np.ndarray(self._shape, self._dtype, spare[0], spare[1])
            array = storage.aligned_empty(self._shape, self._dtype)
            assert array.base is not None
            users = sys.getrefcount(array.base)  # the array stands in for the list, which does not hold it yet
            self._spares = [*self._spares[-1:], (array.base, array.ctypes.data - array.base.ctypes.data, users)]
            return array
