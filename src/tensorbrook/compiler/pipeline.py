"""The passes from a specialised graph to kernels, in order."""

from __future__ import annotations

import os
import sys
from typing import TypeVar

from tensorbrook.compiler.extract import extract
from tensorbrook.compiler.fuse import fuse
from tensorbrook.compiler.kernels import KernelProgram
from tensorbrook.compiler.lower import lower
from tensorbrook.compiler.materialize import materialize, own_buffers
from tensorbrook.compiler.schedule import schedule
from tensorbrook.compiler.simplify import simplify
from tensorbrook.core.dtypes import DType
from tensorbrook.core.graph import Graph

Result = TypeVar("Result")


def to_kernels(graph: Graph, supported: frozenset[DType]) -> KernelProgram:
    """Compile a specialised graph for a device with the `supported` dtypes. Raises `NotLowered`."""
    program = shown("lower", lower(shown("specialize", graph), supported))
    program = shown("simplify", own_buffers(simplify(program)))
    groups = fuse(program)
    kernels, buffers = extract(program, groups, materialize(program, groups))
    return shown("fuse", schedule(program, kernels, buffers))


def shown(stage: str, result: Result) -> Result:
    """`result`, which is printed first if `TENSORBROOK_DUMP` lists the stage."""
    if stage in os.environ.get("TENSORBROOK_DUMP", "").split(","):
        print(f"---- {stage} ----\n{result}", file=sys.stderr)
    return result
