"""Loop state that counts, and so is known at every step without running the loop."""

from __future__ import annotations

from typing import NamedTuple

from tensorbrook.core import dtypes
from tensorbrook.core.graph import Graph, SymbolicTensor
from tensorbrook.ops.arithmetic import add, sub
from tensorbrook.ops.shaping import identity


class Offset(NamedTuple):
    """An integer scalar, as another one plus a constant."""

    base: SymbolicTensor
    by: int


def integer(x: SymbolicTensor) -> int | None:
    """The value of a known integer scalar."""
    return int(x.constant) if x.constant is not None and x.dtype.is_integer and x.dims == () else None


def as_offset(x: SymbolicTensor) -> Offset:
    """`x`, with the constants that were added to it taken off."""
    by = 0
    while x.dtype in dtypes.INDICES and x.node.op in (identity, add, sub):
        first, last = x.node.inputs[0], x.node.inputs[-1]
        if x.node.op is identity:
            x = first
        elif (number := integer(last)) is not None:
            x, by = first, by + (number if x.node.op is add else -number)
        elif x.node.op is add and (number := integer(first)) is not None:
            x, by = last, by + number
        else:
            break
    return Offset(x, by)


def strides(body: Graph) -> dict[int, int]:
    """What each step adds to each counter, by its position in the state."""
    return {
        at: offset.by
        for at, (before, after) in enumerate(zip(body.inputs, body.outputs, strict=False))
        if before.dims == () and (offset := as_offset(after)).base is before and offset.by
    }
