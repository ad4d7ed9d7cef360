"""Descriptions of how a graph runs, for `explain()`."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tensorbrook.compiler.kernels import Kernel, KernelProgram
from tensorbrook.compiler.profile import Label
from tensorbrook.core.graph import Node
from tensorbrook.prim.values import Contract


class Step(NamedTuple):
    """One native call, or a stretch of ops that run on NumPy."""

    is_native: bool
    summary: str
    details: tuple[str, ...] = ()


class Report(NamedTuple):
    """The steps of one call. `shapes` gives those of the arguments whose shapes the trace left open."""

    shapes: str
    steps: tuple[Step, ...]


def describe_kernels(program: KernelProgram) -> Iterator[str]:
    """For each kernel, the ops that were fused into it, and the line of the first."""
    for kernel in program.kernels:
        for block in kernel.blocks:
            yield "loop:" if kernel.repeats else "branch:"
            yield from (f"  {line}" for line in describe_kernels(block))
        if not kernel.blocks:
            yield str(kernel_label(kernel))


def kernel_label(kernel: Kernel) -> Label:
    """The ops that were fused into a kernel, and the line of the first."""
    counts = Counter(node.op.name for node in kernel.origins)
    ops = ", ".join(name if count == 1 else f"{name} x{count}" for name, count in counts.items())
    sums = (f", summing {x.left.size // x.size}" for x in kernel.values if isinstance(x, Contract))
    location = kernel.origins[0].location if kernel.origins else None
    return Label(f"{ops or 'copy'} over {kernel.size}{next(sums, '')}", location)


def line_of(node: Node) -> str:
    """Where the user's code made `node`, in brackets."""
    return f" ({os.path.basename(node.location.file)}:{node.location.line})" if node.location else ""  # noqa: PTH119
